"""Both methods against every possible assignment of a few images."""

from itertools import product

import numpy as np
import pytest
from support.splits import box_rows, labels_of

import geomoat
from geomoat.problem.goal import largest_remainder
from geomoat.solve.bound import reachable_totals

SHARES = [0.5, 0.25, 0.25]
EVERY = np.eye(3, dtype=int)[np.array(list(product(range(3), repeat=8)))]


def small_case(seed):
    counts = np.random.default_rng(seed).poisson([3, 1, 0.4], (8, 3)) + np.array([1, 0, 0])
    counts[0, 1:] += 1
    targets = np.array([largest_remainder(total, SHARES) for total in counts.sum(axis=0)]).T
    totals = np.einsum("ais,ic->asc", EVERY[(EVERY.sum(axis=1) == [4, 2, 2]).all(axis=1)], counts)
    return counts, targets, totals, (np.abs(totals - targets) / np.maximum(1, targets)).sum(axis=(1, 2))


@pytest.mark.parametrize("method", ["search", "exact"])
@pytest.mark.parametrize("seed", range(6))
def test_targets_are_met_as_well_as_they_can_be(seed, method):
    counts, targets, _, errors = small_case(seed)
    assignment = geomoat.optimize_split(counts, [4, 2, 2], targets, method=method)
    assert np.bincount(assignment).tolist() == [4, 2, 2]
    error = (np.abs(np.eye(3)[assignment].T @ counts - targets) / np.maximum(1, targets)).sum()
    assert error == pytest.approx(errors.min())


@pytest.mark.parametrize("method", ["search", "exact"])
@pytest.mark.parametrize("seed", range(6))
def test_with_ratios_coverage_comes_first_and_the_bound_is_true(seed, method):
    counts, targets, totals, errors = small_case(seed)
    rows = box_rows(counts)
    result = geomoat.split(rows, ratios="50/25/25", method=method)
    absent = ((totals == 0) * (targets > 0) * np.array([[100], [1], [1]])).sum(axis=(1, 2))
    least = errors[absent == absent.min()].min()
    assert result.figures["error"] == pytest.approx(least)
    assert result.figures["bound"] <= least + 1e-9
    assert result.figures["optimal"] or method == "search"
    assert np.bincount(labels_of(result, rows.filename.unique())).tolist() == [4, 2, 2]


def test_exact_mends_a_search_that_had_no_time():
    counts, targets, _, errors = small_case(1)
    assignment = geomoat.optimize_split(counts, [4, 2, 2], targets, method="exact", effort=0)
    assert (np.abs(np.eye(3)[assignment].T @ counts - targets) / np.maximum(1, targets)).sum() == pytest.approx(
        errors.min()
    )


@pytest.mark.parametrize("amounts", [[2, 6], [1, 1, 2, 2, 3, 1, 1, 2]])
def test_reachable_totals(amounts):
    every = np.eye(3, dtype=int)[np.array(list(product(range(3), repeat=len(amounts))))]
    assert {*map(tuple, reachable_totals(np.array(amounts), 3))} == {
        *map(tuple, np.einsum("ais,i->as", every, amounts))
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[1], [2]], [1, 2], [[1], [2]]), "3 images and the data has 2"),
        (([[1], [2]], [1, 1], [[1, 1], [2, 1]]), "shapes"),
        (([[1], [-2]], [1, 1], [[1], [2]]), "negative"),
        (([["a"], [2]], [1, 1], [[1], [2]]), "numbers"),
    ],
)
def test_bad_arrays_are_refused(arguments, cause):
    with pytest.raises(geomoat.InputError, match=cause):
        geomoat.optimize_split(*arguments)


@pytest.mark.parametrize("seed", range(3))
def test_few_images_with_large_counts_meet_targets_that_can_be_met(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.gamma(1.5, [14, 10, 5, 1, 1, 0.5], (100, 6)))
    hidden = np.eye(3, dtype=int)[rng.permutation(np.repeat([0, 1, 2], [60, 20, 20]))]
    assignment = geomoat.optimize_split(counts, [60, 20, 20], hidden.T @ counts, effort=0.2)
    assert (np.eye(3)[assignment].T @ counts == hidden.T @ counts).all()
