"""The choice between the two searches: keep connected components whole if that serves, and otherwise cut them."""

from collections.abc import Sequence

import numpy as np

from geomoat.model.arrays import Flags, Ints
from geomoat.model.diagnostics import working
from geomoat.problem import ITEMS, Goal, Problem
from geomoat.problem.goal import with_exact_sizes
from geomoat.solve import swap_search
from geomoat.solve.annealing import FIRST_EFFORT
from geomoat.solve.candidate import Candidate
from geomoat.solve.units import Units, components_of, merged_units

SMALL_COMPONENT = 1 / 10
"""Components up to this share of the smallest split can be balanced without cutting any."""


def search_all(
    problem: Problem, seed: np.random.SeedSequence, effort: float, initial: Sequence[Ints] = ()
) -> Candidate:
    """The best assignment found for all items together, whatever their projects. `initial` are starts to try."""
    components = components_of(problem)
    units = merged_units(problem, components)
    placeable = units.allowed.any(axis=1)
    uncut = placeable & (units.sizes() <= max(1, SMALL_COMPONENT * problem.goal.target[:, ITEMS].min()))
    in_conflict = len(units) <= problem.separation.groups.max()
    whole = None
    if placeable.all() and not (in_conflict and _is_mostly_one(units, problem.goal)):
        working("Balancing")
        swap_effort = effort if uncut.all() or not in_conflict else min(effort, FIRST_EFFORT)
        found = swap_search.search(units, goal_for(problem, units), seed, swap_effort)
        whole = Candidate(problem, found.assignment[components], found.bound, found.optimal)
        cost = whole.cost
        # With nothing in conflict, a drop can only help where a group is barred from a split by some of its items.
        may_cut = in_conflict or (
            problem.restrictions.allowed is not None and problem.drop_cost > 0 and len(units) < len(problem)
        )
        good_enough = cost[:2] == (0, 0) or (uncut.all() and not cost.breach and len(units) > 2000)
        if not may_cut or (good_enough and (uncut.all() or not in_conflict or cost.error == 0)):
            is_bound_valid = cost.error == 0 or not may_drop(problem, components, units)
            return whole if is_bound_valid else Candidate(problem, whole.assignment)
        if uncut.all() and not good_enough:  # even small components must be cut
            uncut[:] = False
    uncut &= _unrestricted(problem, components, units)
    if problem.restrictions.previous is not None:
        initial = [*initial, problem.restrictions.previous]

    from geomoat.solve import patch_search

    conflict_free = [whole.assignment] if whole else []
    found = patch_search.search(problem, components, uncut[components], initial, conflict_free, seed, effort)
    return Candidate(problem, found.assignment, is_settled=found.is_settled)


def may_drop(problem: Problem, components: Ints, units: Units) -> bool:
    """Whether a drop can part a component, or open a split to one. If so, a bound on whole ones proves nothing."""
    return bool(len(units) <= problem.separation.groups.max() or not _unrestricted(problem, components, units).all())


def _is_mostly_one(units: Units, goal: Goal) -> bool:
    """Whether the largest component leaves the other splits less than half of their items."""
    sizes, targets = units.sizes(), goal.target[:, ITEMS]
    return bool(sizes.sum() - sizes.max() < (targets.sum() - targets.max()) / 2)


def goal_for(problem: Problem, units: Units) -> Goal:
    """The problem's goal, with exact sizes if items are independent, sizes are asked for and restrictions allow."""
    goal, sizes = problem.goal, problem.goal.target[:, ITEMS]
    asked = np.isfinite(goal.high[:, ITEMS]).all() and (sizes % 1 == 0).all()
    forced = units.allowed[units.allowed.sum(axis=1) == 1].sum(axis=0)
    possible = ((forced <= sizes) & (sizes <= units.allowed.sum(axis=0))).all()
    if len(units) == len(problem) and asked and possible and problem.restrictions.previous is None:
        return with_exact_sizes(goal)
    return goal


def _unrestricted(problem: Problem, components: Ints, units: Units) -> Flags:
    """The components whose items all have the same splits open, so that keeping them whole closes none."""
    if problem.restrictions.allowed is None:
        return np.ones(len(units), bool)
    narrowed = (problem.restrictions.allowed != units.allowed[components]).any(axis=1)
    return np.asarray(np.bincount(components, narrowed, len(units)) == 0)
