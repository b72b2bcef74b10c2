"""Assignments of items, with every conflict tested exactly: making one sound, and ranking it."""

import numpy as np

from geomoat.arrays import DROPPED, Flags, Ints
from geomoat.problem import Problem, Separation
from geomoat.problem.cost import Cost, cost_of, traded

DROP_BREACH = 0.5
"""The breach of dropping more than is allowed, for each share of the items. Sizes come first."""


def clashing(separation: Separation, items: Ints, others: Ints) -> Flags:
    """Which of the items may not be in another split than the others."""
    taken = np.zeros(int(separation.groups.max()) + 1, bool)
    taken[separation.groups[others]] = True
    clashes = taken[separation.groups[items]]
    if separation.features is not None:
        clashes |= separation.features[items] @ (separation.features[others].sum(axis=0) > 0).astype(float) > 0
    if separation.footprints is not None and len(items) and len(others):
        from geomoat.ground import conflicting

        clashes |= conflicting(separation.footprints, items, others, separation.buffer)
    return clashes


def fold_exclusions(separation: Separation, labels: Ints, folds: int) -> list[Ints]:
    """For each fold: the items of the other folds that conflict with it, and so may not train for it."""
    in_folds, cuts = np.flatnonzero((labels >= 0) & (labels < folds)), []
    for fold in range(folds):
        tested, rest = in_folds[labels[in_folds] == fold], in_folds[labels[in_folds] != fold]
        cuts.append(rest[clashing(separation, rest, tested)])
    return cuts


def places_among(separation: Separation, items: Ints, most: int) -> int:
    """How many of the items could each be in a different split, counting no further than `most`."""
    places = 0
    while len(items) and places < most:
        items, places = items[1:][~clashing(separation, items[1:], items[:1])], places + 1
    return places


def by_priority(problem: Problem) -> list[int]:
    """Small splits first, since losing an item matters most to them, and train last."""
    sizes = problem.goal.target[:, 0]
    return sorted(range(len(sizes)), key=lambda split: (split == problem.main, sizes[split], -split))


def settle(problem: Problem, labels: Ints) -> Ints:
    """Drop what is too near a split of higher priority, then give back every item that some split can take."""
    labels, ranked = labels.copy(), by_priority(problem)
    if problem.pinned is not None:
        labels = np.where(problem.pinned >= 0, problem.pinned, labels)
    higher = np.flatnonzero(labels == ranked[0])
    for split in ranked[1:]:
        items = np.flatnonzero(labels == split)
        clashes = clashing(problem.separation, items, higher)
        labels[items[clashes]] = DROPPED
        higher = np.concatenate([higher, items[~clashes]])
    # Items that join one split together cannot conflict with each other, so one pass leaves no needless drop.
    for split in reversed(ranked):
        waiting = labels == DROPPED if problem.allowed is None else (labels == DROPPED) & problem.allowed[:, split]
        items, others = np.flatnonzero(waiting), np.flatnonzero((labels != split) & (labels != DROPPED))
        labels[items[~clashing(problem.separation, items, others)]] = split
    return labels


def rank(problem: Problem, labels: Ints) -> Cost:
    """The whole cost, with drops, cuts and changes added to the error."""
    lost = int((labels == DROPPED).sum())
    breach, uncovered, error = cost_of(problem.goal, problem.totals(labels), 1 - lost / len(problem))
    breach += DROP_BREACH * max(0.0, lost / len(problem) - problem.max_drop)
    for fold in range(problem.folds):
        lost += int(clashing(problem.separation, np.flatnonzero(labels != fold), np.flatnonzero(labels == fold)).sum())
    error = traded.py_func(error, problem.drop_cost * lost)  # type: ignore[attr-defined]
    if problem.previous is not None:
        error += problem.change_cost * int(((problem.previous >= 0) & (problem.previous != labels)).sum())
    return Cost.rounded(breach + _places_lacking(problem, labels), uncovered, error)


def _places_lacking(problem: Problem, labels: Ints) -> float:
    footprints = problem.separation.footprints
    if problem.regions < 2 or footprints is None:
        return 0.0
    from geomoat.ground import places

    held_out = (np.flatnonzero(labels == split) for split in range(len(problem.splits)) if split != problem.main)
    counts = (len(np.unique(places(footprints, items, problem.separation.buffer))) for items in held_out)
    return sum(max(0, problem.regions - count) for count in counts) / problem.regions
