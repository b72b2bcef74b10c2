"""OFO's search: withhold the group that best matches the histograms, one at a time."""

import numpy as np
from scipy.sparse import csr_array

from geomoat.errors import InputError
from geomoat.problem import ITEMS, Problem, Solution
from geomoat.problem.withholding import TRAIN, WITHHELD

MOST_GROUPS = 10_000
"""Every step weighs every group, so the time grows with the square of their number."""
ROUNDING = 1e-9


def greedy(problem: Problem) -> Solution:
    """Add groups to the pinned ones until the items reach their target, or every addition would pass an upper limit."""
    groups, goal = problem.separation.groups, problem.goal
    count = int(groups.max()) + 1
    if count > MOST_GROUPS:
        raise InputError(f"--method greedy takes at most {MOST_GROUPS:,} groups, not {count:,}. Use --method search.")
    members = csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    totals = (members @ problem.measures).toarray()

    # Scaling the reference to the withheld total is linear, so each group has a fixed excess in each bin.
    bins = goal.population >= 0
    excess = totals[:, bins] - totals[:, goal.population[bins]] * goal.target[WITHHELD, bins]
    sizes, limits = totals[:, ~bins], goal.high[WITHHELD, ~bins] + ROUNDING

    chosen, closed = np.zeros(count, bool), np.zeros(count, bool)
    if problem.pinned is not None:
        chosen[groups[problem.pinned == WITHHELD]] = True
        closed[groups[problem.pinned == TRAIN]] = True
    if problem.allowed is not None:
        closed[groups[~problem.allowed[:, WITHHELD]]] = True
    while totals[chosen, ITEMS].sum() < goal.target[WITHHELD, ITEMS] - ROUNDING:
        fitting = np.flatnonzero(~chosen & ~closed & (sizes[chosen].sum(axis=0) + sizes <= limits).all(axis=1))
        if not len(fitting):
            break
        distances = np.abs(excess[chosen].sum(axis=0) + excess[fitting]) @ goal.weight[WITHHELD, bins]
        chosen[fitting[distances.round(12).argmin()]] = True
    return Solution(np.where(chosen[groups], WITHHELD, TRAIN))
