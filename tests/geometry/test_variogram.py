from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array
from support.fields import CORRELATIONS, clustered, field_at

from geomoat.geometry import Footprints, variogram
from geomoat.geometry.variogram import estimation
from geomoat.geometry.variogram.curve import sums_of
from geomoat.geometry.variogram.pairs import sample_pairs
from geomoat.model.catalog import Catalog

SIDE = 10_000


def catalog_of(points, values=None, counts=None, crs=None, frames=None, **more):
    counts = np.zeros((len(points), 0)) if counts is None else np.column_stack(counts)
    return Catalog(
        pa.array(np.arange(len(points))),
        tuple(f"c{index}" for index in range(counts.shape[1])),
        csr_array(counts),
        {} if values is None else {"v": values},
        footprints=Footprints.from_points(*points.T, crs, frames=frames),
        **more,
    )


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def points(rng):
    return rng.uniform(0, SIDE, (4000, 2))


def counts_of(rng, points, practical_range, mean=3):
    return rng.poisson(mean * np.exp(field_at(rng, points, "gaussian", practical_range)))


@pytest.mark.parametrize("model", CORRELATIONS)
def test_known_range_and_nugget(rng, points, model):
    found = variogram.estimate(catalog_of(points, field_at(rng, points, model, 700) + rng.normal(size=len(points))))
    assert found.range == pytest.approx(700, rel=0.25)
    assert found.interval[0] < 700 < found.interval[1]
    assert found.leader.nugget == pytest.approx(0.5, abs=0.12)
    assert found.correlation_at(0) == 1
    assert found.correlation_at(found.range) == pytest.approx(0.05, abs=0.001)


@pytest.mark.parametrize("model", ["exponential", "gaussian"])
def test_the_model_is_told_from_the_shape(rng, points, model):
    assert variogram.estimate(catalog_of(points, field_at(rng, points, model, 700))).leader.model == model


@pytest.mark.parametrize("seed", range(5))
def test_noise_has_no_structure(seed):
    rng = np.random.default_rng(seed)
    counts = [rng.poisson(mean, 400) for mean in (5, 1, 0.1, 0.02, 0.01)]
    found = variogram.estimate(catalog_of(rng.uniform(0, SIDE, (400, 2)), rng.lognormal(size=400), counts))
    assert (found.status, found.range, found.interval, found.correlation_at(0)) == ("no_structure", 0, None, 0)


def test_a_trend_has_no_sill(rng, points):
    found = variogram.estimate(catalog_of(points, points[:, 0] / 3000 + rng.normal(size=len(points))))
    assert (found.status, found.figures.range_m) == ("no_sill", None)
    assert found.correlation_at(found.longest_lag) > 0.05


def test_sparse_counts(rng, points):
    found = variogram.estimate(catalog_of(points, counts=[counts_of(rng, points, 800, mean=0.1)]))
    assert 800 / 1.5 < found.range < 800 * 1.5
    assert found.interval[0] < 800 < found.interval[1]


def test_clustered_sites(rng):
    points = clustered(rng, 3000, 25, 400)
    found = variogram.estimate(catalog_of(points, field_at(rng, points, "exponential", 400)))
    assert found.range == pytest.approx(400, rel=0.35)


def test_rare_classes_do_not_set_the_range(rng, points):
    rare = [rng.poisson(0.003, len(points)) for _ in range(20)]
    found = variogram.estimate(catalog_of(points, counts=[counts_of(rng, points, 500), *rare]))
    assert found.leader.name == "c0"
    assert found.range == pytest.approx(500, rel=0.25)


def test_a_class_of_one_site_has_no_range_beyond_that_site(rng):
    sites = np.repeat(rng.uniform(0, 100 * SIDE, (40, 2)), 100, axis=0)
    local = (np.arange(4000) < 100) & (rng.random(4000) < 0.5)
    found = variogram.estimate(catalog_of(sites + rng.uniform(0, 100, (4000, 2)), counts=[local]))
    assert found.range < 10_000


def test_the_longest_of_truly_different_ranges_leads(rng, points):
    found = variogram.estimate(catalog_of(points, counts=[counts_of(rng, points, each) for each in (300, 1200, 300)]))
    assert found.figures.range_of == "c1"
    assert found.range == pytest.approx(1200, rel=0.3)


def test_missing_values_and_outliers_change_little(rng, points):
    values = field_at(rng, points, "gaussian", 700)
    values[::3], values[1::200] = np.nan, -9999
    assert variogram.estimate(catalog_of(points, values)).range == pytest.approx(700, rel=0.25)


def test_each_project_has_its_own_curve(rng, points):
    east = np.arange(len(points)) % 2 == 0
    values = np.where(east, field_at(rng, points, "gaussian", 1200) + 5, field_at(rng, points, "gaussian", 400))
    points = points + east[:, None] * [SIDE, 0]
    found = variogram.estimate(catalog_of(points, values, projects=pa.array(np.where(east, "east", "west"))))
    ranges = {curve.project: curve.range for curve in found.curves}
    assert ranges["east"] == pytest.approx(1200, rel=0.3)
    assert ranges["west"] == pytest.approx(400, rel=0.3)
    assert found.leader.project == "east"


def test_frames_are_never_compared(rng, points):
    frames = rng.integers(4, size=len(points))
    values = np.choose(frames, [field_at(rng, points, "gaussian", 800) + frame for frame in range(4)])
    found = variogram.estimate(catalog_of(points, values, frames=frames))
    assert found.range == pytest.approx(800, rel=0.25)
    assert found.longest_lag < SIDE


def test_metres_across_the_antimeridian_in_the_far_north(rng, points):
    degrees = points / 111_600 / [np.cos(np.radians(78)), 1] + [179.8, 78]
    degrees[:, 0] = (degrees[:, 0] + 180) % 360 - 180
    found = variogram.estimate(catalog_of(degrees, field_at(rng, points, "gaussian", 700), crs="EPSG:4326"))
    assert found.range == pytest.approx(700, rel=0.2)


def test_nothing_to_measure(rng, points):
    catalogs = [
        catalog_of(points),
        catalog_of(points, counts=[np.ones(len(points))]),
        catalog_of(points, np.full(len(points), np.nan)),
        catalog_of(points[:10], rng.normal(size=10)),
        catalog_of(points * 0, rng.normal(size=len(points))),
        catalog_of(points[:50], rng.normal(size=50), frames=np.arange(50)),
        replace(catalog_of(points, rng.normal(size=len(points))), footprints=None),
    ]
    assert {(found.status, found.range) for found in map(variogram.estimate, catalogs)} == {
        ("nothing_to_measure", None)
    }


def test_work_is_bounded_by_the_commonest_classes(rng, points):
    counts = [rng.poisson(0.05, 200) for _ in range(999)] + [counts_of(rng, points[:200], 3000)]
    found = variogram.estimate(catalog_of(points[:200], counts=counts))
    assert len(found.curves) == estimation.MOST_CLASSES
    assert found.leader.name == "c999"
    assert "64 largest of 1,000 classes" in str(found.notes[0])


def test_the_empirical_variogram_is_that_of_scikit_gstat(rng, points):
    import skgstat

    points, edges = points[:300], np.linspace(0, 5000, 11)
    values = field_at(rng, points, "exponential", 2000)
    theirs = skgstat.Variogram(points, values, bin_func=edges[1:], fit_method=None)
    pairs = sample_pairs(np.c_[points, np.zeros(300)], np.zeros(300, int), estimation.PAIRS, rng, edges)
    sums = sums_of(pairs, values[pairs.items])
    assert sums.pairs.sum(axis=1).tolist() == theirs.bin_count.tolist()
    assert (sums.squares - sums.products).sum(axis=1) / sums.pairs.sum(axis=1) == pytest.approx(theirs.experimental)
