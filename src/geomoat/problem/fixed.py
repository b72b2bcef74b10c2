"""What is decided before the search: the splits that are open to each item, and the pins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from geomoat.arrays import DROPPED, Flags, Ints
from geomoat.errors import InfeasibleError
from geomoat.problem.problem import Separation
from geomoat.problem.separation import Links

FREE = -2


@dataclass(frozen=True)
class Fixed:
    separation: Separation
    """An item that would link two splits is dropped, and is a group of its own here."""
    allowed: Flags | None = None
    pinned: Ints | None = None
    reasons: pa.Array | None = None
    """Why an item is pinned, or has no split open; otherwise null."""
    vanished: pa.Table | None = None
    notes: tuple[str, ...] = ()
    folds: int = 0

    def __post_init__(self) -> None:
        for array in (self.allowed, self.pinned, self.separation.groups):
            if array is not None:
                array.setflags(write=False)  # the checker reads them after the solver has

    def take(self, items: Ints) -> Fixed:
        allowed = None if self.allowed is None else self.allowed[items]
        return Fixed(self.separation.take(items), allowed, None if self.pinned is None else self.pinned[items])


class Limits:
    """Collects pins and restrictions, each with its reason, and refuses those that contradict each other."""

    def __init__(self, ids: pa.Array, splits: Sequence[str]) -> None:
        self.ids, self.splits = ids, splits
        self.allowed = np.ones((len(ids), len(splits)), bool)
        self.pinned = np.full(len(ids), -1)
        self._reasons: list[str] = []
        self._reason_of = np.full(len(ids), -1)

    def pin(self, items: Ints, labels: Ints | int, reason: str, source: str) -> None:
        self.allow(items, np.eye(len(self.splits), dtype=bool)[labels], reason, source)
        if (closed := ~self.allowed[items, labels]).any():
            item, label = items[closed.argmax()], np.broadcast_to(labels, len(items))[closed.argmax()]
            raise InfeasibleError(f"{source} puts {self.ids[item]} in {self.splits[label]}, which is closed to it.")
        self._explain(items[self.pinned[items] < 0], reason)
        self.pinned[items] = labels

    def allow(self, items: Ints, splits: Flags, reason: str, source: str) -> None:
        """Leave only these splits open to the items."""
        was_open = self.allowed[items].any(axis=1)
        self.allowed[items] &= splits
        shut = items[was_open & ~self.allowed[items].any(axis=1)]
        if len(pinned := shut[self.pinned[shut] >= 0]):
            item, why = pinned[0], self._reasons[self._reason_of[pinned[0]]]
            raise InfeasibleError(
                f"{self.ids[item]} is fixed in {self.splits[self.pinned[item]]} ({why}), "
                f"but {source} rules that out. Change one of the two."
            )
        self._explain(shut, reason)

    @property
    def reasons(self) -> pa.Array:
        return pa.array(self._reasons, pa.string()).take(pa.array(self._reason_of, mask=self._reason_of < 0))

    def _explain(self, items: Ints, reason: str) -> None:
        self._reason_of[items] = len(self._reasons)
        self._reasons.append(reason)


def bridges(links: Links, groups: Ints, allowed: Flags, pinned: Ints) -> Ints:
    """The items to drop so that no group holds pins of two splits.

    In such a group each split spreads from its pins, a link at a time. What two splits reach is dropped.
    """
    torn = np.flatnonzero(np.isin(groups, mixed_groups(groups, pinned)))
    labels = np.where(pinned[torn] >= 0, pinned[torn], np.where(allowed[torn].any(axis=1), FREE, DROPPED))
    fronts = {int(split): torn[labels == split] for split in np.unique(labels[labels >= 0])}
    while fronts:
        for split, front in list(fronts.items()):
            free = np.flatnonzero(labels == FREE)
            met = free[links.reached(torn[free], front)]
            barred = links.reached(torn[met], torn[(labels >= 0) & (labels != split)]) | ~allowed[torn[met], split]
            labels[met] = np.where(barred, DROPPED, split)
            fronts[split] = torn[met[~barred]]
        fronts = {split: front for split, front in fronts.items() if len(front)}
    return np.compress(labels == DROPPED, torn)


def mixed_groups(groups: Ints, pinned: Ints) -> Ints:
    """The groups that hold pins of more than one split."""
    groups, splits = groups[pinned >= 0], pinned[pinned >= 0]
    one_of = np.full(int(groups.max(initial=0)) + 1, -1)
    one_of[groups] = splits
    return np.unique(groups[one_of[groups] != splits])
