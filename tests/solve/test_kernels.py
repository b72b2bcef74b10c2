"""The kernels' running costs against a recomputation that shares no code with them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from geomoat.geometry import Footprints
from geomoat.problem import Goal, Problem, Restrictions, Separation
from geomoat.problem.conflicts import TooNear
from geomoat.problem.cost import cost_of
from geomoat.problem.goal import largest_remainder, proportional_targets, require_coverage, set_size_band
from geomoat.solve import level_search, patch_kernel, swap_kernel, swap_search
from geomoat.solve.annealing import BestSoFar, new_rng_state
from geomoat.solve.patch_levels import build_hierarchy
from geomoat.solve.units import Units, components_of

WARM = np.array([[40_000, 0.3, 3.0, 1.0, 0.5]] * 3)


def recomputed(goal, totals, kept=1.0):
    middle = np.where(np.isfinite(goal.high), (goal.low + goal.high) / 2, goal.low) * kept
    low, high = np.minimum(goal.low * kept, middle - goal.slack), np.maximum(goal.high * kept, middle + goal.slack)
    breach = (np.maximum(low - totals, totals - high).clip(0) / np.maximum(1, goal.target)).sum()
    base = np.where(goal.population < 0, kept, totals[:, goal.population]).clip(1e-9)
    error = (goal.weight * np.abs(totals / base - goal.target)).sum()
    return np.array([breach + 1000 * (totals[:, 0] == 0).sum(), goal.needed[totals == 0].sum(), error])


def random_problem(rng, count=80, splits=3):
    measures = np.column_stack([np.ones(count), rng.poisson([2, 0.5, 0.08, 1], (count, 4))])
    shares = rng.dirichlet(np.full(splits, 6))
    goal = Goal.of_totals(proportional_targets(measures.sum(axis=0), shares))
    set_size_band(goal, 0, shares * count, 1)
    require_coverage(goal, slice(1, 5), 0)
    allowed = rng.random((count, splits)) < 0.9
    allowed[:, 0] = True
    names, previous = tuple("abcdef"[:splits]), rng.integers(-1, splits, count)
    return Problem(
        names,
        csr_array(measures),
        goal,
        Separation(np.arange(count)),
        Restrictions(allowed, None, previous),
        change_cost=0.01,
    )


def test_a_case_worked_by_hand():
    goal = Goal.of_totals(np.array([[3, 10, 2], [1, 4, 0]]))
    set_size_band(goal, 0, np.array([3.0, 1.0]), 0)
    require_coverage(goal, slice(1, 3), 0)
    cost = cost_of(goal, np.array([[2, 12, 0], [2, 2, 2]]))
    assert cost.error == pytest.approx(1 / 3 + 2 / 10 + 2 / 2 + 1 / 1 + 2 / 4 + 2 / 1)
    assert cost.breach == pytest.approx((2.85 - 2) / 3 + (2 - 1.05) / 1)
    assert cost.uncovered == 100


def test_largest_remainder_gives_a_tie_to_the_earlier_split():
    assert largest_remainder(4438, [0.6, 0.2, 0.2]).tolist() == [2663, 888, 887]
    assert largest_remainder(3735, [0.6, 0.2, 0.2]).tolist() == [2241, 747, 747]


@pytest.mark.parametrize("seed", range(8))
def test_swaps_keep_their_cost(seed):
    rng = np.random.default_rng(seed)
    problem = random_problem(rng, splits=2 + seed % 4)
    units = Units.of_items(problem)
    assignment = swap_search.random_assignment(units, problem.goal.target[:, 0], rng)
    start, totals, best = assignment.copy(), problem.totals(assignment), BestSoFar.starting_at(assignment)
    swaps = swap_search.swap_problem(units, problem.goal)
    step = swap_kernel.Exchange.empty(totals.shape[1])
    running = swap_kernel.anneal(swaps, assignment, totals, best, (0.0, 0.0, 0.0), WARM, new_rng_state(rng), step)
    assert (assignment != start).any()
    for found, cost in ((assignment, running), (best.assignment, best.cost)):
        changes = 0.01 * ((problem.restrictions.previous >= 0) & (problem.restrictions.previous != found)).sum()
        assert cost == pytest.approx(
            recomputed(problem.goal, problem.totals(found)) + np.array([0, 0, changes]), abs=1e-7
        )
        assert problem.restrictions.allowed[np.arange(len(found)), found].all()


@pytest.mark.parametrize("seed", range(8))
def test_patches_keep_their_cost_and_their_promises(seed):
    rng, folds = np.random.default_rng(seed), 3 * (seed % 2)
    points = rng.random((80, 2)) * 100
    groups = np.arange(80) if folds else np.unique(rng.integers(0, 200, 80), return_inverse=True)[1]
    separation = Separation(groups, (TooNear(Footprints.from_points(*points.T, None), 13.0),))
    problem = replace(random_problem(rng), separation=separation, drop_cost=0.05, folds=folds)
    level = build_hierarchy(problem, components_of(problem), np.zeros(80, bool)).levels[-1]
    search = level_search.LevelSearch(problem, level)
    state = search.state_of(rng.integers(0, 3, 80))
    best = BestSoFar.starting_at(state.assignment)
    patch_kernel.anneal(search.graph, state, best, WARM, new_rng_state(rng))

    assignment = best.assignment
    near = (np.hypot(*(points[:, None] - points).T) < 13) | (groups[:, None] == groups)
    near_split = np.column_stack([near[:, assignment == split].any(axis=1) for split in range(3)])
    dropped = assignment < 0
    if folds:
        assert not dropped.any()
    else:
        assert (near_split[~dropped].sum(axis=1) == 1).all()
        open_to = problem.restrictions.allowed & (near_split.sum(axis=1, keepdims=True) - near_split == 0)
        assert not open_to[dropped].any()
    lost = near_split.sum() - 80 if folds else dropped.sum()
    expected = recomputed(problem.goal, problem.totals(assignment), 1 - dropped.mean())
    expected[2] = (
        np.hypot(expected[2], 0.05 * lost)
        + 0.01 * ((problem.restrictions.previous >= 0) & (problem.restrictions.previous != assignment)).sum()
    )
    assert best.cost == pytest.approx(expected, abs=1e-7)
    assert state.totals == pytest.approx(problem.totals(state.assignment))
