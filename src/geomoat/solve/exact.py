"""The exact method: an integer program over whole components, and branch and bound where they may have to be cut."""

import numpy as np

from geomoat.model.diagnostics import option, working
from geomoat.model.errors import InputError
from geomoat.problem import Problem
from geomoat.problem.cost import cost_of
from geomoat.solve import milp, swap_search
from geomoat.solve.candidate import Candidate
from geomoat.solve.search import goal_for, may_drop, search_all
from geomoat.solve.units import components_of, merged_units

MOST_ITEMS = 500
"""Of a problem whose components are cut."""
STEPS = 150_000_000
"""Of branch and bound. A limit in seconds would make the answer depend on the machine's load."""


def solve_exactly(problem: Problem, seed: np.random.SeedSequence, effort: float) -> Candidate:
    """The assignment of least cost, proven optimal unless a limit on the work is reached."""
    if problem.projects is not None or problem.regions > 1:
        raise InputError(
            f"{option('method', 'exact')} does not go with {option('within')} or {option('regions')}. "
            f"Use {option('method', 'search')}."
        )
    components, whole = components_of(problem), None
    units = merged_units(problem, components)
    goal, in_conflict = goal_for(problem, units), len(units) <= problem.separation.groups.max()
    can_cut = not problem.folds and len(problem) <= MOST_ITEMS
    found = swap_search.search(units, goal, seed, effort) if units.allowed.any(axis=1).all() else None
    if found and not (in_conflict and cost_of(goal, units.totals(found.assignment)).breach):
        working("Solving the integer program")
        found = found if found.optimal else milp.improved(units, goal, found, effort)
        whole = Candidate(problem, found.assignment[components], found.bound, found.optimal)
        no_drop_can_pay = whole.optimal and whole.cost <= (0, 0, problem.drop_cost)
        if no_drop_can_pay or not may_drop(problem, components, units):
            return whole
        if not can_cut:
            return Candidate(problem, whole.assignment)
    if not can_cut:
        limit = f"for {option('folds')}" if problem.folds else f"among more than {MOST_ITEMS} items"
        raise InputError(
            f"Conflicting items chain into sets too large for the sizes, and {option('method', 'exact')} "
            f"does not cut the chains {limit}. Use {option('method', 'search')}, which does."
        )

    from geomoat.solve.cuts import best_cut

    start = min(filter(None, [whole, search_all(problem, seed, effort)]), key=lambda each: each.cost)
    working("Trying every cut")
    proof = best_cut(start, int(STEPS * max(effort, 0.1)))
    return Candidate(problem, proof.best.assignment, optimal=proof.is_complete)
