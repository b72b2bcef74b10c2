"""An answer to a problem, from any method, with its scores. Every conflict is tested exactly here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from geomoat import geometry
from geomoat.model.arrays import DROPPED, Flags, Floats, Ints
from geomoat.model.partition import TRAIN, Partition, rounds_of
from geomoat.problem import ITEMS, Problem
from geomoat.problem.cost import Cost, combined_error, cost_of

MOST_SAMPLED = 200_000
DROP_BREACH = 0.5
"""The penalty for each share of the items that is dropped beyond the limit. It is less than that for a size."""
FAR_LESS = 0.75
"""A measure is depleted only if training keeps less of it than this times its share of the items."""
LEAST_LOSS = 0.25
"""And only if this share of the whole is lost: what is tested is not lost, and may leave little to train on."""
FEWEST_HOLDERS, RARE = 10, 0.01
"""A class or bin in fewer items than this number, or this share, is lost or kept by chance."""


@dataclass(frozen=True)
class Candidate:
    """An assignment of a problem's items. Its scores are computed when first asked for."""

    problem: Problem
    assignment: Ints
    """Each item's split, or DROPPED."""
    bound: float = 0.0
    """No assignment that keeps the same promises has a lower error."""
    optimal: bool = False
    reasons: pa.Array | None = None
    """Why items were dropped, where the method has reasons of its own."""
    is_settled: bool = False
    """Whether the search stopped because a longer one would not have paid."""

    @property
    def buffer(self) -> float:
        return self.problem.separation.buffer

    @cached_property
    def totals(self) -> Floats:
        return self.problem.totals(self.assignment)

    @cached_property
    def dropped(self) -> int:
        return int(np.count_nonzero(self.assignment == DROPPED))

    @cached_property
    def exclusions(self) -> dict[str, Ints]:
        """For each fold: the items of the other folds that conflict with it, and so may not train for it."""
        problem, found = self.problem, dict[str, Ints]()
        for fold, name in enumerate(problem.splits[: problem.folds]):
            if name != TRAIN:
                is_tested = self.assignment == fold
                rest = np.flatnonzero(~is_tested & (self.assignment != DROPPED) & (self.assignment < problem.folds))
                found[name] = rest[problem.separation.barred_from_training(rest, np.flatnonzero(is_tested))]
        return found

    @property
    def lost_share(self) -> float:
        """The share of items that is dropped, or excluded from the average fold's training side."""
        excluded = sum(map(len, self.exclusions.values())) / max(1, len(self.exclusions))
        return (self.dropped + excluded) / len(self.problem)

    @cached_property
    def breach(self) -> float:
        """How far the sizes and the numbers of places are from what was asked; 0 if they hold."""
        return round(self._goal_cost.breach + self._region_shortfall, 9)

    @cached_property
    def cost(self) -> Cost:
        """The whole cost, with drops, exclusions, and depleted measures or changes added to the error."""
        problem, previous = self.problem, self.problem.restrictions.previous
        breach, uncovered, error = self._goal_cost
        breach += DROP_BREACH * max(0.0, self.dropped / len(problem) - problem.max_drop)
        lost_count = self.dropped + sum(map(len, self.exclusions.values()))
        error = combined_error.py_func(error, problem.drop_cost * lost_count)  # type: ignore[attr-defined]
        if previous is None:
            error += len(problem.splits) * sum(self.depleted.values())
        else:
            error += problem.change_cost * np.count_nonzero((previous >= 0) & (previous != self.assignment))
        return Cost.rounded(breach + self._region_shortfall, uncovered, error)

    @cached_property
    def imbalance(self) -> float:
        """The worst split's mean relative miss. Each measure counts by the items that have it, so rare ones little."""
        problem, totals = self.problem, self.totals
        sample = problem.measures[:: 1 + len(problem) // MOST_SAMPLED]
        holders = np.bincount(sample.indices, minlength=totals.shape[1])[1:]
        target = problem.goal.target * totals[:, ITEMS].sum() / len(problem)
        misses = (np.abs(totals - target) / np.maximum(1, target))[:, 1:]
        return float((misses @ holders).max() / max(1, holders.sum()))

    @cached_property
    def depleted(self) -> dict[int, float]:
        """The classes and bins that training loses most of, and far more of than of the items, with the share lost.

        With folds it is the worst fold's. In time, what is lost is set by the order and the gap, and is not counted.
        """
        problem, totals = self.problem, self.totals
        if problem.separation.time or totals.shape[1] == 1 or not self.lost_share:
            return {}
        dropped = self._total_of(self.assignment == DROPPED)
        kept, lost = totals[[problem.training]], dropped
        if self.exclusions:
            cut = np.array([self._total_of(items) for items in self.exclusions.values()])
            folds = [fold for fold, name in enumerate(problem.splits) if name in self.exclusions]
            kept, lost = totals[: problem.folds].sum(axis=0) - totals[folds] - cut, dropped + cut
        shares = np.divide(kept, kept + lost, out=np.ones(kept.shape), where=kept + lost > 1e-9)
        is_biased = (shares < FAR_LESS * shares[:, [ITEMS]]) & (lost > LEAST_LOSS * (totals.sum(axis=0) + dropped))
        least = np.where(is_biased, shares, 1).min(axis=0)
        measures = [int(each) for each in np.flatnonzero(least < 0.5) if each not in problem.summed_values]
        if not measures:
            return {}
        holders = np.bincount(problem.measures.indices, minlength=len(least))
        fewest = max(FEWEST_HOLDERS, RARE * len(problem))
        return {each: 1 - float(least[each]) for each in measures if holders[each] >= fewest}

    def _total_of(self, items: Ints | Flags) -> Floats:
        in_first_split = np.full(len(self.problem), DROPPED, np.int32)
        in_first_split[items] = 0
        return np.asarray(self.problem.totals(in_first_split)[0])

    def affords(self, max_drop: float, breach: float = 0.0) -> bool:
        """Whether it loses at most `max_drop` of the items, and its breach is at most `breach`."""
        return self.lost_share <= max_drop + 1e-12 and self.breach <= breach

    def partition(self) -> Partition:
        problem = self.problem
        rounds = rounds_of(problem.splits, problem.splits[problem.training], self.exclusions)
        return Partition(problem.splits, self.assignment, rounds, self.reasons, groups=problem.separation.groups)

    @cached_property
    def _goal_cost(self) -> Cost:
        return cost_of(self.problem.goal, self.totals, 1 - self.dropped / len(self.problem))

    @cached_property
    def _region_shortfall(self) -> float:
        problem, separation = self.problem, self.problem.separation
        if problem.regions < 2 or separation.footprints is None:
            return 0.0
        lacking = 0
        for split in set(range(len(problem.splits))) - {problem.training}:
            places = geometry.places(separation.footprints, np.flatnonzero(self.assignment == split), self.buffer)
            lacking += max(0, problem.regions - len(np.unique(places)))
        return lacking / problem.regions


def by_priority(problem: Problem) -> list[int]:
    """The splits in order of precedence: small ones first, since an item matters most to them, and training last."""
    sizes = problem.goal.target[:, ITEMS]
    return sorted(range(len(sizes)), key=lambda split: (split == problem.training, sizes[split], -split))


def resolve_conflicts(problem: Problem, assignment: Ints) -> Ints:
    """Drop what conflicts with a split of higher priority, then restore every item that some split can take."""
    pinned, separation = problem.restrictions.pinned, problem.separation
    assignment = assignment.copy() if pinned is None else np.where(pinned >= 0, pinned, assignment)
    ranked = by_priority(problem)
    higher = np.flatnonzero(assignment == ranked[0])
    for split in ranked[1:]:
        items = np.flatnonzero(assignment == split)
        conflicts = separation.conflicts(items, higher)
        assignment[items[conflicts]] = DROPPED
        higher = np.concatenate([higher, items[~conflicts]])
    return restore_drops(problem, assignment)


def restore_drops(problem: Problem, assignment: Ints) -> Ints:
    """The assignment, changed in place, with every dropped item that some split can take."""
    allowed, separation = problem.restrictions.allowed, problem.separation
    turns = np.arange(len(problem.splits))  # each split's place in a forward order
    turns[problem.training] = -1
    # Items that join one split together cannot conflict with each other, so one pass leaves no needless drop.
    for split in reversed(by_priority(problem)):
        waiting = assignment == DROPPED if allowed is None else (assignment == DROPPED) & allowed[:, split]
        items, others = np.flatnonzero(waiting), np.flatnonzero((assignment != split) & (assignment != DROPPED))
        if separation.time:
            is_earlier = turns[assignment[others]] < turns[split]
            items = items[~separation.out_of_order(items, others[is_earlier], others[~is_earlier])]
        assignment[items[~separation.conflicts(items, others)]] = split
    return assignment
