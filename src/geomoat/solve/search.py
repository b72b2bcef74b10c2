"""The search for any problem: keep islands whole where that serves, and cut them where it does not."""

from collections.abc import Sequence

import numpy as np

from geomoat.model.arrays import Flags, Ints
from geomoat.model.diagnostics import working
from geomoat.problem import ITEMS, Goal, Problem
from geomoat.problem.goal import with_exact_sizes
from geomoat.solve import swap_search
from geomoat.solve.candidate import Candidate
from geomoat.solve.units import Units

SMALL_ISLAND = 1 / 10
"""As a share of the smallest split. Islands this small can be balanced without cutting any."""


def search_pooled(
    problem: Problem, seed: np.random.SeedSequence, effort: float, given: Sequence[Ints] = ()
) -> Candidate:
    islands = components_of(problem)
    units = island_units(problem, islands)
    placeable = units.allowed.any(axis=1)
    free = placeable & (units.sizes() <= max(1, SMALL_ISLAND * problem.goal.target[:, ITEMS].min()))
    in_conflict = len(units) <= problem.separation.groups.max()
    whole = None
    if placeable.all():
        working("Balancing")
        found = swap_search.search(
            units, goal_for(problem, units), seed, effort if free.all() or not in_conflict else effort / 8
        )
        whole = Candidate(problem, found.labels[islands], found.bound, found.optimal)
        cost = whole.cost
        # With nothing in conflict, a drop can only help where a group is barred from a split by some of its items.
        may_cut = in_conflict or (
            problem.restrictions.allowed is not None and problem.drop_cost > 0 and len(units) < len(problem)
        )
        sound = cost[:2] == (0, 0) or (free.all() and not cost.breach and len(units) > 2000)
        if not may_cut or (sound and (free.all() or not in_conflict or cost.error == 0)):
            return whole if not in_conflict or cost.error == 0 else Candidate(problem, whole.assignment)
        free &= sound or not free.all()
    free &= _unrestricted(problem, islands, units)
    if problem.restrictions.previous is not None:
        given = [*given, problem.restrictions.previous]

    from geomoat.solve import patch_search

    return Candidate(
        problem,
        patch_search.search(
            problem, islands, free[islands], given, [whole.assignment] if whole else [], seed, effort
        ).labels,
    )


def components_of(problem: Problem) -> Ints:
    """The sets of items that links and conflicts chain together."""
    if problem.separation.footprints is not None:
        working("Finding what lies too near")
    return problem.separation.components()


def island_units(problem: Problem, islands: Ints) -> Units:
    items = Units.of_items(problem)
    in_order = len(islands) == islands.max() + 1 and (np.diff(islands) == 1).all()
    return items if in_order else items.merged(islands, int(islands.max()) + 1)


def goal_for(problem: Problem, units: Units) -> Goal:
    """Independent items get their sizes exactly, where sizes are asked for and nothing fixed stands in the way."""
    goal, sizes = problem.goal, problem.goal.target[:, ITEMS]
    asked = np.isfinite(goal.high[:, ITEMS]).all() and (sizes % 1 == 0).all()
    forced = units.allowed[units.allowed.sum(axis=1) == 1].sum(axis=0)
    possible = ((forced <= sizes) & (sizes <= units.allowed.sum(axis=0))).all()
    return (
        with_exact_sizes(goal)
        if len(units) == len(problem) and asked and possible and problem.restrictions.previous is None
        else goal
    )


def _unrestricted(problem: Problem, islands: Ints, units: Units) -> Flags:
    """The islands whose items all have the same splits open, so that keeping them whole forgoes none."""
    if problem.restrictions.allowed is None:
        return np.ones(len(units), bool)
    narrowed = (problem.restrictions.allowed != units.allowed[islands]).any(axis=1)
    return np.asarray(np.bincount(islands, narrowed, len(units)) == 0)
