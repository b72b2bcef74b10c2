"""What is decided before the search: the splits that are open to each item, its pin, and where it was before."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.model.arrays import DROPPED, NOBODY, Flags, Ints
from geomoat.model.errors import InfeasibleError
from geomoat.problem.separation import Links, Separation

UNDECIDED = -2


@dataclass(frozen=True)
class Restrictions:
    """The limits on where each item may go. A field that is None restricts nothing."""

    allowed: Flags | None = None
    """Items by splits: the splits that are open to each. An item with none open is dropped."""
    pinned: Ints | None = None
    """The split that each item must be in, or -1."""
    previous: Ints | None = None
    """The split that each item was in, or -1. Leaving it has a cost."""
    reasons: pa.Array | None = None
    """Why an item is pinned, or has no split open; otherwise null."""
    ids: pa.Array | None = None
    splits: tuple[str, ...] = ()
    """With `ids`, the names that `pin` and `limit` use when they refuse."""

    def __post_init__(self) -> None:
        for array in (self.allowed, self.pinned):
            if array is not None:
                array.setflags(write=False)  # the checker reads them after the solver has

    def open_splits(self) -> Flags:
        """A writable copy of `allowed`, with every split open if it is None."""
        return np.ones((len(self.ids or ()), len(self.splits)), bool) if self.allowed is None else self.allowed.copy()

    def pins(self) -> Ints:
        """A writable copy of `pinned`, with no pins if it is None."""
        return np.full(len(self.ids or ()), -1) if self.pinned is None else self.pinned.copy()

    def pin(self, items: Ints, splits: Ints | int, reason: str, source: str) -> Restrictions:
        """Fix each item in a split. `source` names the request, should it contradict an earlier one."""
        limited, pins = self.limit(items, np.eye(len(self.splits), dtype=bool)[splits], reason, source), self.pins()
        if (closed := ~limited.open_splits()[items, splits]).any():
            item, split = items[closed.argmax()], np.broadcast_to(splits, len(items))[closed.argmax()]
            raise InfeasibleError(f"{source} puts {self._name(item)} in {self.splits[split]}, which is closed to it.")
        reasons = limited._with_reason(items[pins[items] < 0], reason)
        pins[items] = splits
        return replace(limited, pinned=pins, reasons=reasons) if len(items) else limited

    def limit(self, items: Ints, splits: Flags | bool, reason: str, source: str) -> Restrictions:
        """Leave only these splits open to the items; False leaves none."""
        allowed = self.open_splits()
        was_open = allowed[items].any(axis=1)
        allowed[items] &= splits
        closed = items[was_open & ~allowed[items].any(axis=1)]
        if self.pinned is not None and self.reasons is not None and len(pinned := closed[self.pinned[closed] >= 0]):
            raise InfeasibleError(
                f"{self._fixed(pinned[0])} ({self.reasons[pinned[0]]}), but {source} rules that out. "
                "Change one of the two."
            )
        return replace(self, allowed=allowed, reasons=self._with_reason(closed, reason))

    def take(self, items: Ints) -> Restrictions:
        """What the solver needs, for these items alone."""
        return Restrictions(
            None if self.allowed is None else self.allowed[items],
            None if self.pinned is None else self.pinned[items],
            None if self.previous is None else self.previous[items],
        )

    def closed_by_pins(self, separation: Separation, count: int, folds: int) -> Restrictions:
        """With only a pin's split, of the `count`, open to its item and to whatever conflicts with it.

        An item near a fold's pin may still be in any fold, unless the two are of one group.
        """
        if (pins := self.pinned) is None:
            return self
        splits, free, groups = np.arange(count), np.flatnonzero(pins < 0), Separation(separation.groups)
        allowed = np.ones((len(pins), count), bool) if self.allowed is None else self.allowed.copy()
        for split in np.unique(pins[pins >= 0]):
            own = np.flatnonzero(pins == split)
            allowed[free[groups.conflicts(free, own)]] &= splits == split
            if folds < count:
                allowed[free[separation.conflicts(free, own)]] &= splits < folds if split < folds else splits == split
        allowed[pins >= 0] = splits == pins[pins >= 0, None]
        return replace(self, allowed=allowed)

    def refuse_conflicting_pins(self, separation: Separation, folds: int = 0) -> None:
        """Raise if two pinned items would leak, naming one such pair."""
        if self.pinned is None:
            return
        pinned, groups = self.pinned, separation.groups
        if len(mixed := _mixed_groups(groups, pinned)):
            members = np.flatnonzero((groups == mixed[0]) & (pinned >= 0))
            other = members[np.argmax(pinned[members] != pinned[members[0]])]
            raise self._conflict(members[0], other, "they are linked into one group", separation)
        sides = np.where(pinned < 0, -1, np.maximum(pinned, folds - 1))  # folds may conflict with each other
        for rule in separation.rules:
            for side in np.unique(sides[sides >= 0])[:-1]:
                items = np.flatnonzero(sides > side)
                others, gaps = rule.counterparts(items, np.flatnonzero(sides == side))
                if (others != NOBODY).any():
                    worst = np.where(others == NOBODY, np.inf, np.nan_to_num(gaps)).argmin()
                    raise self._conflict(items[worst], others[worst], rule.describe(gaps[worst]), separation)

    def _name(self, item: int) -> str:
        return str(item if self.ids is None else self.ids[item])

    def _fixed(self, item: int) -> str:
        return f"{self._name(item)} is fixed in {self.splits[self.pins()[item]]}"

    def _conflict(self, item: int, other: int, cause: str, separation: Separation) -> InfeasibleError:
        other_way = (
            "or make a new split" if separation.time else "'geomoat audit --repair' mends a split with few changes"
        )
        return InfeasibleError(
            f"{self._fixed(item)} and {self._fixed(other)}, but {cause}. Release one of the two; {other_way}."
        )

    def _with_reason(self, items: Ints, reason: str) -> pa.Array | None:
        if not len(items):
            return self.reasons
        is_chosen = np.zeros(len(self.ids or ()), bool)
        is_chosen[items] = True
        return pc.if_else(is_chosen, reason, pa.scalar(None, pa.string()) if self.reasons is None else self.reasons)


def items_linking_splits(links: Links, groups: Ints, restrictions: Restrictions) -> Flags:
    """The items to drop, so that every group that remains has a split open to all its members.

    An item with one split open acts as a pin, unless it is linked directly to a pin of another split.
    """
    allowed, pins = restrictions.open_splits(), restrictions.pins()
    dropped, has_one = np.asarray(~allowed.any(axis=1)), (pins < 0) & (allowed.sum(axis=1) == 1)
    for split in reversed(range(allowed.shape[1])):  # the held-out splits come last, and have the first claim
        confined = np.flatnonzero(has_one & allowed[:, split])
        is_linked = links.reached(confined, np.flatnonzero((pins >= 0) & (pins != split)))
        dropped[confined[is_linked]], pins[confined[~is_linked]] = True, split
    dropped[_between_pins(links, groups, allowed & ~dropped[:, None], pins)] = True
    return dropped


def _between_pins(links: Links, groups: Ints, allowed: Flags, pins: Ints) -> Ints:
    """The items to drop from groups that hold pins of two splits.

    Each split spreads from its pins a link at a time, and the items where they meet are dropped.
    """
    items = np.flatnonzero(np.isin(groups, _mixed_groups(groups, pins)))
    assignment = np.where(pins[items] >= 0, pins[items], np.where(allowed[items].any(axis=1), UNDECIDED, DROPPED))
    fronts = {int(split): items[assignment == split] for split in np.unique(assignment[assignment >= 0])}
    while fronts:
        for split, front in list(fronts.items()):
            free = np.flatnonzero(assignment == UNDECIDED)
            met = free[links.reached(items[free], front)]
            barred = links.reached(items[met], items[(assignment >= 0) & (assignment != split)])
            barred |= ~allowed[items[met], split]
            assignment[met] = np.where(barred, DROPPED, split)
            fronts[split] = items[met[~barred]]
        fronts = {split: front for split, front in fronts.items() if len(front)}
    return np.compress(assignment == DROPPED, items)


def _mixed_groups(groups: Ints, pins: Ints) -> Ints:
    """The groups that hold pins of more than one split."""
    groups, splits = groups[pins >= 0], pins[pins >= 0]
    one_of = np.full(int(groups.max(initial=0)) + 1, -1)
    one_of[groups] = splits
    return np.unique(groups[one_of[groups] != splits])
