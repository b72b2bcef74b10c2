from dataclasses import replace

import numpy as np
import pytest
import shapely
from scipy.sparse import csr_array
from sklearn.cluster import KMeans

from geomoat import InfeasibleError, InputError
from geomoat.compute.clustering import k_means
from geomoat.geometry import Footprints
from geomoat.problem import Goal, Problem, Restrictions, Separation
from geomoat.problem.conflicts import SHARED_FEATURE, SharedKey, TooNear
from geomoat.recipes.hot.options import RegionOptions
from geomoat.recipes.hot.regions import hold_out_regions

TRAIN, VAL, TEST = range(3)


def grid(columns=20, rows=15, side=10):
    x, y = (axis.ravel() * 10.0 for axis in np.meshgrid(np.arange(columns), np.arange(rows), indexing="ij"))
    return Footprints.from_boxes(x, y, x + side, y + side, None)


def problem_of(footprints, buffer=0, shares=(0.8, 0.1, 0.1), groups=None, features=None, **extras):
    count = len(footprints)
    rules = TooNear(footprints, buffer), *([] if features is None else [SharedKey(features, SHARED_FEATURE)])
    separation = Separation(np.arange(count) if groups is None else groups, rules)
    names = ("train", "test") if len(shares) == 2 else ("train", "val", "test", "spare")[: len(shares)]
    goal = Goal.of_totals(np.array(shares)[:, None] * count)
    return Problem(names, csr_array(np.ones((count, 1))), goal, separation, **extras)


def recipe(problem, seed, *counts):
    return hold_out_regions(problem, np.random.SeedSequence(seed), 1, RegionOptions(frozenset(), *counts))


def gaps(footprints):
    shapes = footprints.geometries()
    return shapely.distance(shapes[:, None], shapes)


def test_k_means_is_as_tight_as_scikit_learns():
    points = np.random.default_rng(0).normal(size=(600, 2)) * [5, 1]
    clusters = k_means(points, 10, seed=0)
    squares = sum(((points[clusters == c] - points[clusters == c].mean(0)) ** 2).sum() for c in range(10))
    assert squares <= 1.03 * KMeans(10, n_init=10, random_state=0).fit(points).inertia_
    assert (clusters == k_means(points, 10, seed=0)).all()


def test_k_means_makes_no_more_clusters_than_there_are_distinct_points():
    clusters = k_means(np.array([[0.0], [5], [0], [9]]), 8, seed=0)
    assert sorted(set(clusters)) == [0, 1, 2] and clusters[0] == clusters[2]


@pytest.mark.parametrize("seed", range(4))
def test_drops_are_measured_from_whole_regions_and_a_tile_at_the_buffer_stays(seed):
    footprints, projects = grid(), np.repeat([0, 1], 150)
    regions = recipe(problem_of(footprints, projects=projects), seed).assignment
    labels = recipe(problem_of(footprints, 20, projects=projects), seed).assignment

    gap = gaps(footprints)
    to_higher = np.where(regions[None, :] > regions[:, None], gap, np.inf).min(axis=1)
    assert (labels == np.where(to_higher < 20, -1, regions)).all()
    assert (to_higher == 20).any()
    assert all(set(regions[projects == project]) == {TRAIN, VAL, TEST} for project in (0, 1))


@pytest.mark.parametrize(
    ("shares", "counts", "sizes"),
    [
        ((0.8, 0.1, 0.1), (None, None), [8, 1, 1]),
        ((0.5, 0.2, 0.3), (None, None), [5, 2, 3]),
        ((0.8, 0.1, 0.1), (3, 2), [5, 3, 2]),
        ((0.8, 0.2), (None, None), [8, 2]),
    ],
)
def test_region_counts(shares, counts, sizes):
    villages = np.repeat(np.arange(10) * 1000.0, 5) + np.tile(np.arange(5), 10)
    labels = recipe(
        problem_of(Footprints.from_points(villages, villages * 0, None), shares=shares), 0, 10, *counts
    ).assignment
    assert (np.bincount(labels) / 5).tolist() == sizes


def test_a_shared_feature_stays_in_the_highest_split():
    footprints = grid()
    regions = recipe(problem_of(footprints), 0).assignment
    train, val, test = (np.flatnonzero(regions == split) for split in (TRAIN, VAL, TEST))
    features = np.zeros((300, 3))
    features[[train[0], val[0], test[0]], 0] = features[[train[1], val[1]], 1] = features[train[2:4], 2] = 1
    labels = recipe(problem_of(footprints, features=csr_array(features)), 0).assignment
    assert set(np.flatnonzero(labels < 0)) == {train[0], val[0], train[1]}


@pytest.mark.parametrize("seed", range(4))
def test_groups_and_overlaps_never_leak(seed):
    footprints, groups = grid(side=15), np.arange(300) // 3
    labels = recipe(problem_of(footprints, groups=groups, projects=np.arange(300) // 151), seed).assignment
    shapes = footprints.geometries()
    apart = (labels[:, None] != labels) & (labels[:, None] >= 0) & (labels >= 0)
    overlap = shapely.area(shapely.intersection(shapes[:, None], shapes, where=apart, out=np.full(apart.shape, None)))
    assert not (overlap > 0).any()
    assert not (apart & (groups[:, None] == groups)).any()


@pytest.mark.parametrize(
    ("extras", "cause"),
    [
        ({"folds": 2}, "folds="),
        ({"restrictions": Restrictions(pinned=np.r_[0, np.full(299, -1)])}, "pin="),
        ({"regions": 2}, "regions="),
        ({"shares": (0.7, 0.1, 0.1, 0.1)}, "more than three splits"),
        ({"shares": (0.02, 0.49, 0.49)}, "none for training"),
    ],
)
def test_what_the_recipe_cannot_honour_is_refused(extras, cause):
    with pytest.raises(InputError, match=cause):
        recipe(problem_of(grid(), **extras), 0)


def test_requests_that_cannot_be_met():
    problem = problem_of(grid())
    with pytest.raises(InputError, match="needs locations"):
        recipe(replace(problem, separation=Separation(np.arange(300))), 0)
    with pytest.raises(InfeasibleError, match="only 4 places"):
        recipe(replace(problem, projects=np.arange(300) // 4), 0)
    with pytest.raises(InfeasibleError, match="leaves nothing in val"):
        recipe(problem.with_buffer(1000), 0)
