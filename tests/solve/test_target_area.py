import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance
from support.fields import clustered

import geomoat
from geomoat.geometry import Footprints
from geomoat.geometry.earth import lon_lat_of
from geomoat.geometry.scatter import scatter

SIDE = 10_000


def square(side=SIDE):
    return pa.table({"geometry": [shapely.box(0, 0, side, side).wkb]})


def split(points, area, columns=None, **options):
    table = pd.DataFrame({"x": points[:, 0], "y": points[:, 1], **(columns or {})})
    return geomoat.split(table, id="none", xy="x,y", crs="none", target_area=area, effort=0.4, **options)


def fold_distances(points, result, folds):
    sides = [(result.indices[f"fold_{k}_test"], result.indices[f"fold_{k}_train"]) for k in range(1, folds + 1)]
    return np.concatenate([cdist(points[test], points[train]).min(axis=1) for test, train in sides])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_an_area_is_sampled_evenly_on_the_ground(rng):
    north = Footprints.from_geometries([shapely.box(0, 0, 10, 90), shapely.box(0, 0, 10, 20)], "EPSG:4326")
    assert np.mean(lon_lat_of(scatter(north, 5000, rng))[:, 1] < 30) == pytest.approx(0.5, abs=0.02)


def test_holes_are_not_sampled_and_thin_shapes_are(rng):
    ring = shapely.box(0, 0, 100, 100) - shapely.box(0.01, 0.01, 99.99, 99.99)
    points = scatter(Footprints.from_geometries([ring], None), 500, rng)
    assert shapely.dwithin(ring, shapely.points(points[:, :2]), 1e-9).all()
    assert points[:, :2].mean(axis=0) == pytest.approx([50, 50], abs=5)


def test_lines_and_multipoints_are_not_reduced_to_their_centres(rng):
    road = Footprints.from_geometries([shapely.LineString([(0, 0), (30, 40)])], None)
    assert np.quantile(scatter(road, 500, rng)[:, 0], [0.1, 0.9]) == pytest.approx([3, 27], abs=0.5)
    pair = Footprints.from_geometries([shapely.MultiPoint([(0, 0), (30, 40)])], None)
    assert sorted(scatter(pair, 500, rng)[:, 0]) == [0, 30]


@pytest.mark.parametrize("sites", [None, 25])
def test_folds_match_the_area_and_keep_sizes_and_classes(rng, sites):
    points = clustered(rng, 400, sites, 600) if sites else rng.uniform(0, SIDE, (400, 2))
    result = split(points, square(), {"label": rng.choice(["a", "b"], 400)}, folds=4)
    wanted = cdist(rng.uniform(0, SIDE, (8000, 2)), points).min(axis=1)
    w = wasserstein_distance(fold_distances(points, result, 4), wanted)
    assert w < 0.12 * wanted.mean()
    assert result.figures["W"] == pytest.approx(w, abs=0.03 * wanted.mean())
    assert result.figures["area_fit"] == "matched"
    assert all(95 <= size <= 105 for size in result.figures["sizes"].values())
    assert result.figures["mix_error"] < 0.08
    assert [curve.title for curve in result.outcome.distances] == ["target area to data", "test fold to train"]


def test_too_near(rng):
    result = split(rng.uniform(0, 1000, (100, 2)), square(), folds=3)
    assert result.figures["area_fit"] == "too_near"
    assert "optimistic" in " ".join(map(str, result.outcome.notes))


def test_links_hold_and_can_make_it_too_far(rng):
    points = rng.uniform(0, SIDE, (300, 2))
    sites = (points // 2500) @ [4, 1]
    result = split(points, square(), {"site": sites}, folds=3, group="site")
    assert result.figures["area_fit"] == "too_far"
    assert "too far apart" in " ".join(map(str, result.outcome.notes))
    assert not set(sites[result.indices["fold_1_test"]]) & set(sites[result.indices["fold_1_train"]])


def test_overlapping_tiles_stay_apart_within_the_usual_drops():
    points = np.mgrid[:24, :24].reshape(2, -1).T * 50.0
    result = split(points, square(1150), size=100, ratios="80/20")
    assert cdist(points[result.indices["train"]], points[result.indices["test"]], "chebyshev").min() >= 100
    assert 0 < result.figures["dropped_share"] <= 0.3


def test_the_command_on_earth_with_points_as_the_area(cli, tmp_path, rng):
    origin = np.array([500_000, 5_000_000])
    points, grid = clustered(rng, 400, 30, 500) + origin, np.mgrid[:40, :40].reshape(2, -1).T * 250 + origin
    gpd.GeoDataFrame(geometry=shapely.points(points), crs=32632).to_file(tmp_path / "plots.gpkg")
    gpd.GeoDataFrame(geometry=shapely.points(grid), crs=32632).to_crs(4326).to_file(tmp_path / "grid.geojson")
    run = cli("split", "plots.gpkg", "--target-area", "grid.geojson", "--json", "--no-report")
    figures = json.loads(run.out)
    assert figures["area_distance"] == pytest.approx(cdist(grid, points).min(axis=1).mean(), rel=0.01)
    assert figures["W"] < 0.25 * figures["area_distance"]
    assert figures["dropped"] == 0
    assert "W = " in run.err


def test_it_needs_locations():
    with pytest.raises(geomoat.InputError, match="target_area="):
        geomoat.split(pa.table({"filename": list("abcdefghijkl")}), target_area=square())
