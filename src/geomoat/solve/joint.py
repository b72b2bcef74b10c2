"""The search for any problem: keep islands whole where that serves, and cut them where it does not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geomoat.arrays import Flags, Ints
from geomoat.problem import ITEMS, Goal, Problem, Solution
from geomoat.problem.goal import with_exact_sizes
from geomoat.problem.separation import join, sharing
from geomoat.progress import working
from geomoat.solve import swaps
from geomoat.solve.exactly import rank
from geomoat.solve.units import Units

SMALL_ISLAND = 1 / 10
"""As a share of the smallest split. Islands this small can be balanced without cutting any."""


def search(problem: Problem, seed: np.random.SeedSequence, effort: float, given: Sequence[Ints] = ()) -> Solution:
    islands = islands_of(problem)
    units = island_units(problem, islands)
    placeable = units.allowed.any(axis=1)
    free = placeable & (units.sizes() <= max(1, SMALL_ISLAND * problem.goal.target[:, ITEMS].min()))
    in_conflict = len(units) <= problem.separation.groups.max()
    whole = None
    if placeable.all():
        working("Balancing")
        found = swaps.search(
            units, goal_for(problem, units), seed, effort if free.all() or not in_conflict else effort / 8
        )
        whole = replace(found, labels=found.labels[islands])
        cost = rank(problem, whole.labels)
        # With nothing in conflict, a drop can only help where a group is barred from a split by some of its items.
        may_cut = in_conflict or (problem.allowed is not None and problem.drop_cost > 0 and len(units) < len(problem))
        sound = cost[:2] == (0, 0) or (free.all() and not cost.breach and len(units) > 2000)
        if not may_cut or (sound and (free.all() or not in_conflict or cost.error == 0)):
            return whole if not in_conflict or cost.error == 0 else Solution(whole.labels)
        free &= sound or not free.all()
    free &= _unrestricted(problem, islands, units)
    if problem.previous is not None:
        given = [*given, problem.previous]

    from geomoat.solve import moats

    return Solution(
        moats.search(problem, islands, free[islands], given, [whole.labels] if whole else [], seed, effort).labels
    )


def islands_of(problem: Problem) -> Ints:
    """The sets of items that links and conflicts chain together."""
    separation = problem.separation
    groupings = []
    if separation.footprints is not None:
        from geomoat.ground import conflict_components

        working("Finding what lies too near")
        groupings.append(conflict_components(separation.footprints, separation.buffer))
    if separation.features is not None:
        groupings.append(sharing(separation.features))
    if not groupings or separation.groups.max() + 1 < len(problem):
        groupings.append(separation.groups)
    return groupings[0] if len(groupings) == 1 else join(*groupings)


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
        if len(units) == len(problem) and asked and possible and problem.previous is None
        else goal
    )


def _unrestricted(problem: Problem, islands: Ints, units: Units) -> Flags:
    """The islands whose items all have the same splits open, so that keeping them whole forgoes none."""
    if problem.allowed is None:
        return np.ones(len(units), bool)
    narrowed = (problem.allowed != units.allowed[islands]).any(axis=1)
    return np.asarray(np.bincount(islands, narrowed, len(units)) == 0)
