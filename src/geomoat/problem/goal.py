"""Building a Goal: targets from shares, bands on sizes, and class coverage."""

import numpy as np
from numpy.typing import ArrayLike

from geomoat.model.arrays import Floats, Ints
from geomoat.problem.problem import ITEMS, Goal

SIZE_TOLERANCE = 0.05
"""How far a split's size may be from its ideal, as a share of that ideal."""
MOST_WHOLE = 1e15
"""Beyond this every float is a whole number, for lack of precision."""
TRAIN_FIRST = 100.0
"""How much more it matters that a class reaches train than another split."""


def largest_remainder(total: int, shares: ArrayLike) -> Ints:
    """Whole numbers that add up to `total`, as near to the shares as they can be. A tie goes to the earlier split."""
    quotas = np.round(np.asarray(shares) * total, 9)
    counts: Ints = quotas.astype(np.int64)
    counts[np.argsort(np.round(counts - quotas, 9), kind="stable")[: total - counts.sum()]] += 1
    return counts


def proportional_targets(totals: Floats, shares: Floats) -> Floats:
    """Targets as splits by measures: whole totals by largest remainder, others in proportion. No split gets 0 items."""
    target = np.outer(shares, totals)
    for measure in np.flatnonzero((totals == np.round(totals)) & (totals < MOST_WHOLE)):
        target[:, measure] = largest_remainder(int(totals[measure]), shares)
    for split in np.flatnonzero(target[:, ITEMS] == 0):
        target[target[:, ITEMS].argmax(), ITEMS] -= 1
        target[split, ITEMS] = 1
    return target


def set_size_band(goal: Goal, measure: int, ideal: Floats, slack: float) -> None:
    """Keep a measure within the size tolerance of `ideal`, or within `slack` of it."""
    goal.low[:, measure], goal.high[:, measure] = ideal * (1 - SIZE_TOLERANCE), ideal * (1 + SIZE_TOLERANCE)
    goal.slack[measure] = slack


def with_exact_sizes(goal: Goal) -> Goal:
    """The goal for independent items, whose counts need no tolerance."""
    low, high, slack = goal.low.copy(), goal.high.copy(), goal.slack.copy()
    low[:, ITEMS] = high[:, ITEMS] = goal.target[:, ITEMS]
    slack[ITEMS] = 0
    return goal._replace(low=low, high=high, slack=slack)


def require_coverage(goal: Goal, measures: slice, training: int) -> None:
    """Ask that these measures reach every split where their target is above 0, and train first."""
    goal.needed[:, measures] = goal.target[:, measures] > 0
    goal.needed[training, measures] = TRAIN_FIRST * (goal.target[:, measures].sum(axis=0) > 0)


def join_goals(first: Goal, second: Goal) -> Goal:
    """One goal with the measures of the first, then those of the second."""
    return Goal._make(np.concatenate(pair, axis=-1) for pair in zip(first, second, strict=True))
