"""OFO's search: in one population after another, withhold the group that best matches the histograms, one at a time."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from geomoat.model.arrays import Flags, Ints
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError
from geomoat.problem import ITEMS, Problem
from geomoat.recipes.ofo.problem import TRAIN, WITHHELD, Population, Size, Withholding, group_size, pose
from geomoat.solve.candidate import Candidate

MOST_GROUPS = 10_000
"""Every step weighs every group, so the time grows with the square of their number."""
ROUNDING = 1e-9


def withhold_greedily(problem: Withholding, seed: np.random.SeedSequence, effort: float) -> Candidate:
    """Choose the groups to withhold by OFO's search. It is deterministic, and ignores the seed and the effort."""
    groups, forced = problem.separation.groups, problem.restrictions.pins()
    for population in problem.populations:
        chosen = add_groups(_problem_of(population, problem, forced))
        forced = np.where(np.isin(groups, groups[population.members][chosen]), WITHHELD, forced)
    return Candidate(problem, np.where(forced == WITHHELD, WITHHELD, TRAIN))


def _problem_of(population: Population, problem: Withholding, forced: Ints) -> Problem:
    """The problem of one population alone. Its items are the base of every share."""
    members = np.flatnonzero(population.members)
    groups = problem.separation.take(members).groups
    sizes = [
        Size(size.name, size.amounts[members]) if size.has_floor else group_size(groups, members >= 0)
        for size in problem.sizes
        if size.amounts[members].any()
    ]
    variables = tuple(replace(each, counts=each.counts[members]) for each in population.variables)
    alone = Population(population.name, np.ones(len(members), bool), variables)
    return pose(groups, forced[members], sizes, [alone], problem.band)


def add_groups(problem: Problem) -> Flags:
    """The items to withhold: the pinned groups, and more until the target is met or each would pass an upper limit."""
    groups, goal, pins = problem.separation.groups, problem.goal, problem.restrictions.pins()
    count = int(groups.max()) + 1
    if count > MOST_GROUPS:
        raise InputError(
            f"{option('method', 'greedy')} takes at most {MOST_GROUPS:,} groups, not {count:,}. "
            f"Use {option('method', 'search')}."
        )
    members = csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    totals = (members @ problem.measures).toarray()

    # Scaling the reference to the withheld total is linear, so each group has a fixed excess in each bin.
    bins = goal.population >= 0
    excess = totals[:, bins] - totals[:, goal.population[bins]] * goal.target[WITHHELD, bins]
    sizes, limits = totals[:, ~bins], goal.high[WITHHELD, ~bins] + ROUNDING

    chosen, closed = (np.isin(np.arange(count), groups[pins == split]) for split in (WITHHELD, TRAIN))
    while totals[chosen, ITEMS].sum() < goal.target[WITHHELD, ITEMS] - ROUNDING:
        fitting = np.flatnonzero(~chosen & ~closed & (sizes[chosen].sum(axis=0) + sizes <= limits).all(axis=1))
        if not len(fitting):
            break
        distances = np.abs(excess[chosen].sum(axis=0) + excess[fitting]) @ goal.weight[WITHHELD, bins]
        chosen[fitting[distances.round(12).argmin()]] = True
    return np.asarray(chosen[groups])
