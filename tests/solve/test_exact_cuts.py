"""The exact method where items must be dropped, against every possible assignment."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from support.splits import assert_sizes, assert_sound, boxes_of, labels_of, mosaic, split_plane

import geomoat
from geomoat.geometry import Footprints
from geomoat.problem import ITEMS, Goal, Problem, Restrictions, Separation
from geomoat.problem.conflicts import TooNear
from geomoat.problem.goal import proportional_targets, require_coverage, set_size_band
from geomoat.solve.candidate import Candidate, resolve_conflicts
from geomoat.solve.cuts import best_cut

SHARES = [0.7, 0.3], [0.5, 0.25, 0.25], [0.2, 0.8], [0.6, 0.15, 0.25], [0.4, 0.2, 0.2, 0.2]


def problem_of(points, buffer, shares, rng, groups=None):
    count, shares = len(points), np.array(shares)
    measures = np.column_stack([np.ones(count), rng.poisson([4, 0.7], (count, 2))])
    goal = Goal.of_totals(proportional_targets(measures.sum(axis=0), shares))
    set_size_band(goal, ITEMS, shares * count, 1)
    require_coverage(goal, slice(1, 3), shares.argmax())
    rule = TooNear(Footprints.from_points(*points.T, None), buffer)
    separation = Separation(np.arange(count) if groups is None else groups, (rule,))
    drop_cost = rng.choice([0.1, 0.65]) * goal.target.size / count
    return Problem(tuple("abcd"[: len(shares)]), csr_array(measures), goal, separation, drop_cost=drop_cost)


def tiny_case(seed, counts=(12, 9, 7)):
    """A problem, some with groups, closed splits or a limit on drops, and its items' conflicts."""
    rng, shares = np.random.default_rng(seed), SHARES[seed % len(SHARES)]
    count = counts[len(shares) - 2]
    points, buffer = rng.random((count, 2)) * [2, 1], rng.uniform(0.3, 0.6)
    groups = np.arange(count).clip(2 * (seed % 4 == 0)) - 2 * (seed % 4 == 0)
    problem = problem_of(points, buffer, shares, rng, groups)
    if seed % 3 == 0:
        problem = replace(problem, restrictions=Restrictions(rng.random((count, len(shares))) < 0.8))
    near = (np.linalg.norm(points[:, None] - points, axis=2) < buffer) | (groups[:, None] == groups)
    return replace(problem, max_drop=0.1 if seed % 7 == 0 else 1.0), near


def every_assignment(problem, near):
    """All that have no leak, no item in a closed split and no needless drop."""
    splits, found = np.arange(len(problem.splits)), np.zeros((1, 0), np.int8)
    allowed = problem.restrictions.allowed
    allowed = np.ones((len(near), len(splits)), bool) if allowed is None else allowed
    for item in range(len(near)):
        beside = found[:, near[item, :item]]
        fits = {split: ((beside < 0) | (beside == split)).all(axis=1) for split in splits[allowed[item]]}
        parts = (np.insert(found[rows], item, label, axis=1) for label, rows in (fits | {-1: slice(None)}).items())
        found = np.concatenate(list(parts))
    claims = np.stack([(found == split) @ near for split in splits], axis=2)
    could_join = ((claims.sum(axis=2, keepdims=True) == claims) & allowed).any(axis=2)
    return found[~(could_join & (found < 0)).any(axis=1)].astype(int)


def poor_start(problem):
    return Candidate(problem, resolve_conflicts(problem, np.full(len(problem), -1)))


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.slow
def test_the_best_cut_is_the_best_of_all_assignments(seed):
    problem, near = tiny_case(seed)
    every = every_assignment(problem, near)
    proof = best_cut(poor_start(problem), 10**7)
    assert proof.is_complete
    assert proof.best.cost == pytest.approx(min(Candidate(problem, each).cost for each in every))
    assert (every == proof.best.assignment).all(axis=1).any()


def test_a_ring_of_many_items_is_cut_at_its_best_two_places():
    angles = np.linspace(0, 2 * np.pi, 140, endpoint=False)
    points = 140 / (2 * np.pi) * np.column_stack([np.cos(angles), np.sin(angles)])
    problem = replace(problem_of(points, 1.5, [0.8, 0.2], np.random.default_rng(0)), drop_cost=1.0)
    arcs = (np.repeat([-1, 1, -1, 0], [1, size, 1, 138 - size]) for size in range(26, 30))
    least = min(Candidate(problem, np.roll(arc, turn)).cost for arc in arcs for turn in range(140))
    assert least < (0, 0, 3)
    assert best_cut(poor_start(problem), 10**7).best.cost == least


def test_a_proof_that_is_cut_short_gives_a_true_bound():
    points = np.mgrid[:7, :7].reshape(2, -1).T
    problem = problem_of(points, 1.5, [0.8, 0.2], np.random.default_rng(1))
    whole = best_cut(poor_start(problem), 10**7)
    short = best_cut(whole.best, 300)
    assert (whole.is_complete, short.is_complete) == (True, False)
    assert 0 < short.bound < whole.bound == whole.best.cost.error


def test_exact_cuts_a_mosaic_and_keeps_its_pins():
    table = mosaic(7)
    pins = {"id": [table.id[6], table.id[24]], "split": ["test", "train"]}
    result = split_plane(table, buffer=5, method="exact", ratios="train=75,test=25", pin=pins)
    labels = labels_of(result, table.id)
    assert (labels[[6, 24]].tolist(), result.figures["optimal"]) == ([1, 0], True)
    assert result.figures["dropped"] > 0
    assert "This split is proven the best." in [note.cause for note in result.outcome.notes]
    assert_sound(boxes_of(table), labels, 5, planar=True)
    assert_sizes(labels, (0.75, 0.25))


@pytest.mark.parametrize(("side", "options", "limit"), [(23, {}, "more than 500 items"), (7, {"folds": 3}, "folds")])
def test_exact_refuses_what_it_cannot_cut(side, options, limit):
    with pytest.raises(geomoat.InputError, match=f"{limit}.*method='search'"):
        split_plane(mosaic(side), buffer=15, method="exact", **options)
