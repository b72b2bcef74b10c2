"""The cost that searches minimise. Each of its three tiers outranks the next: bands, class coverage, then the error."""

from typing import NamedTuple

import numpy as np

from geomoat.compute.compiled import inner, kernel
from geomoat.model.arrays import Floats
from geomoat.problem.problem import ITEMS, Goal

TARGET, WEIGHT, LOW, HIGH, NEEDED, SLACK, POPULATION, MIDDLE = range(8)
"""Positions along the last axis of `terms_of`: the fields of a Goal, then the middle of its band."""
EMPTY_SPLIT = 1000.0
"""The breach of a split with no items, beyond any other."""
NOISE = 1e-9
"""Differences below this are rounding error."""


class Cost(NamedTuple):
    """The three tiers, in order of rank, so that `<` compares costs."""

    breach: float
    """How far totals are outside their bands."""
    uncovered: float
    """The summed weight of the classes that are missing from a split that needs them."""
    error: float
    """The weighted distance of the totals from their targets."""

    @classmethod
    def rounded(cls, breach: float, uncovered: float, error: float) -> "Cost":
        return cls(round(breach, 9), round(uncovered, 9), round(error, 11))


def terms_of(goal: Goal) -> Floats:
    """The goal as one array, splits by measures by its fields, so that each term lies in one cache line."""
    return np.ascontiguousarray(np.stack(np.broadcast_arrays(*goal, goal.middle), axis=-1), float)


def cost_of(goal: Goal, totals: Floats, kept: float = 1.0) -> Cost:
    """The cost of these totals, where `kept` is the share of items that was not dropped."""
    return Cost.rounded(*_total_cost(terms_of(goal), np.ascontiguousarray(totals, float), float(kept)))


@inner
def term(terms: Floats, split: int, measure: int, total: float, base: float, kept: float) -> tuple[float, float, float]:
    """One total's three tiers. `base` is what the total is divided by: `kept`, or its population in the split."""
    target, slack = terms[split, measure, TARGET], terms[split, measure, SLACK]
    middle = terms[split, measure, MIDDLE] * kept
    low = min(terms[split, measure, LOW] * kept, middle - slack)
    high = max(terms[split, measure, HIGH] * kept, middle + slack)
    outside = max(low - total, total - high)
    breach = outside / max(1.0, target) if outside > NOISE else 0.0
    uncovered = 0.0
    if total < NOISE:
        uncovered = terms[split, measure, NEEDED]
        if measure == ITEMS and target > 0:
            breach += EMPTY_SPLIT
    return breach, uncovered, terms[split, measure, WEIGHT] * abs(total / max(base, NOISE) - target)


@inner
def total_cost(terms: Floats, totals: Floats, kept: float) -> tuple[float, float, float]:
    """The three tiers, summed over splits and measures."""
    breach = uncovered = error = 0.0
    kept = max(kept, NOISE)
    for split in range(totals.shape[0]):
        for measure in range(totals.shape[1]):
            population = int(terms[split, measure, POPULATION])
            base = kept if population < 0 else totals[split, population]
            tiers = term(terms, split, measure, totals[split, measure], base, kept)
            breach, uncovered, error = breach + tiers[0], uncovered + tiers[1], error + tiers[2]
    return breach, uncovered, error


@inner
def combined_error(error: float, loss: float) -> float:
    """The error together with the cost of the items lost. Whichever is the larger counts more, so neither runs away."""
    return float(np.sqrt(error * error + loss * loss))


@kernel
def _total_cost(terms: Floats, totals: Floats, kept: float) -> tuple[float, float, float]:
    """`total_cost`, for calls from Python."""
    return total_cost(terms, totals, kept)
