"""Every leak of a split, item by item."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.model.arrays import NOBODY, Floats, Ints
from geomoat.model.diagnostics import Diagnostic, counted, joined, titled
from geomoat.model.outcome import ConflictKind
from geomoat.model.partition import Partition
from geomoat.problem import Separation
from geomoat.problem.conflicts import ConflictRule
from geomoat.problem.time import OUT_OF_ORDER, TooNearInTime

MOST_NAMED = 4
"""The most splits that a summary names."""
SAME_ID = ConflictKind("same_id", "are also", "items listed in two splits", absent="", why_dropped="")


class LeakingItems(NamedTuple):
    """Items that leak, each with the item that it leaks against."""

    items: Ints
    kinds: Ints
    """Indices into `Leaks.kinds`."""
    counterparts: Ints
    gaps: Floats
    """NaN where the leak is not one of distance."""

    @classmethod
    def concatenate(cls, parts: list[LeakingItems]) -> LeakingItems:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Leaks:
    partition: Partition
    rules: list[ConflictRule]
    into_training: dict[str, LeakingItems]
    """For each held-out split: its items that leak against what its model trains on."""
    of_split: dict[str, LeakingItems]
    """For each split: its items that leak against any other."""

    def __len__(self) -> int:
        return sum(len(each.items) for each in self.of_split.values())

    @property
    def kinds(self) -> tuple[ConflictKind, ...]:
        """An item that leaks in several ways is listed under the first."""
        is_forward = any(isinstance(rule, TooNearInTime) and rule.is_forward for rule in self.rules)
        return (SAME_ID, *(rule.kind for rule in self.rules), *[OUT_OF_ORDER] * is_forward)

    def by_kind(self, leaking: LeakingItems) -> dict[str, int]:
        counts = np.bincount(leaking.kinds, minlength=len(self.kinds))
        return {kind.reason: int(count) for kind, count in zip(self.kinds, counts, strict=True) if count}

    def verdict(self) -> Diagnostic:
        partition = self.partition
        found = {name: each for name, each in self.into_training.items() if len(each.items)}
        others = (
            "items that their fold trains on"
            if partition.folds
            else f"items in {titled('split', partition.training[0])}"
        )
        if not found:
            found = {name: each for name, each in self.of_split.items() if len(each.items)}
            others = "items of another held-out split"
        sizes = partition.sizes
        worst = sorted(found, key=lambda name: -len(found[name].items) / sizes[name])
        counts = [
            f"{len(found[name].items):,} of {counted(sizes[name], 'item')} in {titled('split', name)}" for name in worst
        ]
        if len(counts) > MOST_NAMED:
            counts[MOST_NAMED:] = [f"items in {counted(len(counts) - MOST_NAMED, 'more split')}"]
        verbs = (self.kinds[kind].verb for kind in np.unique(LeakingItems.concatenate(list(found.values())).kinds))
        template = "The split leaks: {items} {leak} {others}."
        return Diagnostic("leak", template, items=joined(counts), leak=joined(verbs, "or"), others=others)

    def table(self, ids: pa.Array, unit: str) -> pa.Table:
        """A row for each leaking item of each split, the held-out splits first."""
        names = self.partition.splits
        order = sorted(names, key=lambda name: name not in self.partition.held_out)
        found = LeakingItems.concatenate([self.of_split[name] for name in order])
        splits = np.repeat([names.index(name) for name in order], [len(self.of_split[name].items) for name in order])
        return pa.table(
            {
                "id": ids.take(found.items),
                "split": pa.array(names).take(splits),
                "leak": pa.array([kind.reason for kind in self.kinds]).take(found.kinds),
                "counterpart": ids.take(found.counterparts),
                "counterpart_split": pa.array(names).take(np.concatenate(list(map(self._counterpart_splits, order)))),
                f"distance_{unit}".rstrip("_"): pa.array(found.gaps.clip(0).round(3 if unit else 9), from_pandas=True),
                "evidence": self._evidence(found),
            }
        )

    def _evidence(self, found: LeakingItems) -> pa.Array:
        evidence = pa.nulls(len(found.items), pa.string())
        for kind, rule in enumerate([*self.rules, *self.rules[:1]], 1):  # time comes first, and explains the order too
            if (rows := found.kinds == kind).any():
                texts = rule.evidence(found.items[rows], found.counterparts[rows])
                evidence = pc.replace_with_mask(evidence, pa.array(rows), texts)
        return evidence

    def _counterpart_splits(self, name: str) -> Ints:
        """The split of each counterpart of this split's leaks. Of several, a training split is named."""
        partition = self.partition
        splits = np.zeros(len(partition), np.int16)
        for split, other in sorted(enumerate(partition.splits), key=lambda entry: entry[1] in partition.training):
            if other != name:
                splits[partition.members[other]] = split
        return splits[self.of_split[name].counterparts]


def find_leaks(separation: Separation, partition: Partition) -> Leaks:
    """Each split's items that are also in another split, or that break a rule against one."""
    rules = separation.rules_in_detail

    def leaking(items: Ints, others: Ints, earlier: Ints) -> LeakingItems:
        twice = np.isin(items, others, kind="table")
        kinds, counterparts = np.zeros(len(items), np.int8), np.where(twice, items, NOBODY)
        gaps = np.full(len(items), np.nan)
        for kind, rule in enumerate(rules, 1):
            left = np.flatnonzero(counterparts == NOBODY)
            kinds[left], (counterparts[left], gaps[left]) = kind, rule.counterparts(items[left], others)
        if separation.time and len(earlier):
            is_early = (counterparts == NOBODY) & separation.time.too_early(items, earlier)
            kinds[is_early], counterparts[is_early] = len(rules) + 1, earlier[separation.time.ends[earlier].argmax()]
        leaks = counterparts != NOBODY
        return LeakingItems(items[leaks], kinds[leaks], counterparts[leaks], gaps[leaks])

    into_training, of_split = {}, {}
    for name, items in partition.members.items():
        parts, rest, earlier = [], list(partition.splits), items[:0]
        if name in partition.held_out:  # a leak into training matters most, so an item is listed for that first
            training = partition.trained_on(name)
            into_training[name] = leaking(items, training, training)
            earlier = partition.before(name) if separation.time else earlier
            parts.append(into_training[name])
            items = np.delete(items, np.searchsorted(items, into_training[name].items))
            rest = [other for other in rest if other not in partition.training]
        of_split[name] = LeakingItems.concatenate([*parts, leaking(items, partition.opposite(name, rest), earlier)])
    return Leaks(partition, rules, into_training, of_split)
