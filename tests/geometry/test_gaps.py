"""Every kind of footprint against the brute-force gaps."""

import numpy as np
import pytest
import shapely
from scipy.sparse.csgraph import connected_components
from support.brute_force import Ground, to_lon_lat

from geomoat import geometry
from geomoat.geometry import Footprints, searcher

COUNT = 40


def random_shapes(rng, extent):
    """Stars, rings, lines, points and several parts, some of them within others."""
    shapes = []
    for kind in rng.integers(6, size=COUNT):
        centre, size = rng.uniform(-extent, extent, 2), extent * rng.choice([0.02, 0.1, 0.4])
        turns = np.linspace(0, 2 * np.pi, rng.integers(5, 60), endpoint=False)[:: rng.choice([1, -1])]
        star = centre + size * rng.uniform(0.6, 1, (len(turns), 1)) * np.column_stack([np.cos(turns), np.sin(turns)])
        hole = centre + (star - centre) * 0.7
        parts = [shapely.Polygon(star), shapely.Polygon(hole + 2 * size)]
        choices = shapely.Polygon(star), shapely.Polygon(star, [hole]), shapely.MultiPolygon(parts)
        shapes.append((*choices, shapely.LineString(star[:4]), shapely.Point(centre), shapely.MultiPoint(star))[kind])
    return np.array(shapes)


def random_boxes(rng, extent):
    """Boxes and points on a lattice, so that many touch or coincide."""
    corners = rng.integers(-8, 8, (COUNT, 2))
    sides = rng.integers(1, 4, (COUNT, 2)) * rng.choice([0, 1, 1], (COUNT, 1))
    boxes = np.hstack([corners, corners + sides]) * extent / 10
    return np.where(sides[:, 0] > 0, shapely.box(*boxes.T), shapely.points(boxes[:, :2]))


PLACES = {
    "plane": (None, (0, 0), 1000),
    "equator": ("EPSG:4326", (0, 0), 0.01),
    "antimeridian": ("EPSG:4326", (180, -17), 0.01),
    "arctic": ("EPSG:4326", (25, 84), 0.02),
    "utm": ("EPSG:32633", (300_000, 6_600_000), 1000),
    "feet": ("EPSG:2263", (1_000_000, 200_000), 2000),
    "mercator": ("EPSG:3857", (1_000_000, 9_000_000), 1000),
    "south pole": ("EPSG:3031", (0, 0), 1000),
}


@pytest.fixture(scope="module", params=[(place, make) for place in PLACES for make in (random_boxes, random_shapes)])
def case(request):
    place, make = request.param
    crs, origin, extent = PLACES[place]
    shapes = shapely.transform(make(np.random.default_rng(len(place)), extent), lambda xy: xy + origin)
    if crs in (None, "EPSG:4326"):
        truth = Ground(shapes, planar=crs is None)
    else:
        truth = Ground(to_lon_lat(shapes, crs), step=None)
    return Footprints.from_geometries(shapes, crs), truth.all_gaps()


def test_every_gap_is_right(case):
    footprints, truth = case
    gaps = [geometry.nearest(footprints, np.arange(COUNT), [other])[0] for other in range(COUNT)]
    assert np.array(gaps) == pytest.approx(truth, rel=1e-4, abs=0.003)


def test_nearest_and_least_gap(case):
    footprints, truth = case
    items, others = np.arange(COUNT - 1, 9, -1), np.arange(10)
    gaps, which = geometry.nearest(footprints, items, others)
    assert gaps == pytest.approx(truth[items][:, others].min(axis=1), rel=1e-4, abs=0.003)
    assert gaps == pytest.approx(truth[items, which], rel=1e-4, abs=0.003)
    assert geometry.least_gap(footprints, items[gaps > 1], others) == pytest.approx(gaps[gaps > 1].min())
    assert np.array_equal(geometry.nearest(footprints, items, others, 77)[1] >= 0, gaps <= 77)


@pytest.mark.parametrize("buffer", [0, 13, 171, 777])
def test_conflicts_pairs_and_components(case, buffer):
    footprints, truth = case
    conflicts = (truth < buffer) & ~np.eye(COUNT, dtype=bool)
    items, others = np.arange(0, COUNT, 2), np.arange(1, COUNT, 2)
    assert np.array_equal(geometry.conflicting(footprints, items, others, buffer), conflicts[items][:, others].any(1))
    assert np.array_equal(geometry.conflict_pairs(footprints, buffer, conflicts.sum() // 2).toarray(), conflicts)
    assert geometry.conflict_pairs(footprints, buffer, conflicts.sum() // 2 - 1) is None
    assert np.array_equal(geometry.conflict_components(footprints, buffer), connected_components(conflicts)[1])
    linked = connected_components(truth <= buffer + 0.004)[1]
    assert np.array_equal(geometry.link_components(footprints, buffer), linked)


def test_taking_and_joining_keep_the_gaps(case):
    footprints, truth = case
    items = np.random.default_rng(0).permutation(COUNT)
    joined = Footprints.concatenate([footprints.take(items[:7]), footprints.take(items[7:])])
    gaps = geometry.nearest(joined, np.arange(5, COUNT), np.arange(5))[0]
    assert gaps == pytest.approx(truth[items[5:]][:, items[:5]].min(axis=1), rel=1e-4, abs=0.003)


@pytest.mark.parametrize("seed", range(6))
def test_dense_towns_join_by_their_edges_and_by_stray_points(seed):
    rng = np.random.default_rng(seed)
    towns = rng.uniform(0, 45, (6, 2)).repeat([900, 400, 200, 200, 100, 100], axis=0)
    x, y = np.vstack([towns + rng.uniform(0, 4, towns.shape), rng.uniform(0, 45, (8, 2))]).T
    items = rng.permutation(len(x))[:1800]
    near = np.hypot(*(axis[items] - axis[items, None] for axis in (x, y))) <= 9
    found = geometry.link_components(Footprints.from_points(x, y, None), 9, items)
    assert np.array_equal(found, connected_components(near)[1])


@pytest.mark.parametrize("buffer", [0.5, 1.2, 2.0, 30.0])
def test_components_are_joined_across_partitions(buffer, monkeypatch):
    monkeypatch.setattr(searcher, "PARTITION", 100)
    x, y = np.random.default_rng(0).uniform(0, 40, (2, 1501))
    items = np.flatnonzero(np.arange(len(x)) % 7)
    near = np.hypot(*(axis[items] - axis[items, None] for axis in (x, y))) <= buffer
    found = geometry.link_components(Footprints.from_points(x, y, None), buffer, items)
    assert np.array_equal(found, connected_components(near)[1])
