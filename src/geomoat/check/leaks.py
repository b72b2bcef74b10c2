"""Every leak of a split, item by item."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from geomoat.arrays import Floats, Ints
from geomoat.check.claims import NOBODY, feature_mates, group_mates
from geomoat.check.layout import Layout
from geomoat.check.promises import has_groups
from geomoat.problem import Separation

KINDS = ("same_id", "overlap", "buffer", "group", "shared_feature")
"""An item that leaks in several ways is listed under the first."""
SAME_ID, OVERLAP, BUFFER, GROUP, SHARED_FEATURE = range(5)


class Offenders(NamedTuple):
    items: Ints
    kinds: Ints
    counterparts: Ints
    gaps: Floats
    """NaN where the leak is not one of distance."""

    @classmethod
    def joined(cls, parts: list[Offenders]) -> Offenders:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def by_kind(self) -> dict[str, int]:
        counts = np.bincount(self.kinds, minlength=len(KINDS))
        return {kind: int(count) for kind, count in zip(KINDS, counts, strict=True) if count}


@dataclass(frozen=True)
class Leaks:
    layout: Layout
    into_training: dict[str, Offenders]
    """For each held-out split: its items that leak against what its model trains on."""
    of_split: dict[str, Offenders]
    """For each split: its items that leak against any other."""

    def __len__(self) -> int:
        return sum(len(each.items) for each in self.of_split.values())

    def table(self, ids: pa.Array, unit: str) -> pa.Table:
        """A row for each offending item of each split, the held-out splits first."""
        layout, names = self.layout, list(self.layout.members)
        order = sorted(names, key=lambda name: name not in layout.held_out)
        found = Offenders.joined([self.of_split[name] for name in order])
        splits = np.repeat([names.index(name) for name in order], [len(self.of_split[name].items) for name in order])
        other_splits = np.concatenate([self._other_splits(name) for name in order])
        return pa.table(
            {
                "id": ids.take(found.items),
                "split": pa.array(names).take(splits),
                "leak": pa.array(KINDS).take(found.kinds),
                "counterpart": ids.take(found.counterparts),
                "counterpart_split": pa.array(names).take(other_splits),
                f"distance_{unit}".rstrip("_"): pa.array(found.gaps.clip(0).round(3 if unit else 9), from_pandas=True),
            }
        )

    def _other_splits(self, name: str) -> Ints:
        """The split of each counterpart, which is in several if it is the item itself."""
        layout = self.layout
        labels = np.zeros(layout.count, np.int16)
        for split, other in sorted(enumerate(layout.members), key=lambda entry: entry[1] in layout.train):
            if other != name:
                labels[layout.members[other]] = split
        return labels[self.of_split[name].counterparts]


def find_leaks(separation: Separation, layout: Layout) -> Leaks:
    into_training, of_split = {}, {}
    for name, items in layout.members.items():
        parts, rest = [], tuple(layout.members)
        if name in layout.held_out:  # the leak that matters most is the one that an item is listed for
            into_training[name] = _offenders(separation, items, layout.training(name))
            parts = [into_training[name]]
            items = np.delete(items, np.searchsorted(items, parts[0].items))
            rest = tuple(other for other in rest if other not in layout.train) or (name,)
        of_split[name] = Offenders.joined([*parts, _offenders(separation, items, layout.facing(name, rest))])
    return Leaks(layout, into_training, of_split)


def _offenders(separation: Separation, items: Ints, others: Ints) -> Offenders:
    kinds, gaps = np.full(len(items), SHARED_FEATURE, np.int8), np.full(len(items), np.nan)
    counterparts = feature_mates(separation.features, items, others)
    if has_groups(separation):
        mates = group_mates(separation.groups, items, others)
        kinds[mates != NOBODY], counterparts[mates != NOBODY] = GROUP, mates[mates != NOBODY]
    if separation.footprints is not None:
        from geomoat.ground import nearest_conflicts

        distances, nearest = nearest_conflicts(separation.footprints, items, others, separation.buffer)
        near = nearest != NOBODY
        kinds[near] = np.where(distances[near] < 0, OVERLAP, BUFFER)
        counterparts[near], gaps[near] = nearest[near], distances[near]
    twice = np.isin(items, others, kind="table")
    kinds[twice], counterparts[twice] = SAME_ID, items[twice]
    leaks = counterparts != NOBODY
    return Offenders(items[leaks], kinds[leaks], counterparts[leaks], gaps[leaks])
