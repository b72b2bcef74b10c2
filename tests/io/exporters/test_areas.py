"""`--to areas`: the polygons are each split's ground, whole, and as far apart as its items."""

import itertools
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from support import brute_force
from support.trainer_datasets import split

from geomoat.geometry import Footprints, areas

pytestmark = pytest.mark.usefixtures("short_searches")


def grid(count, side, x=700_000, y=6_000_000, step=None, stagger=0):
    column, row = np.divmod(np.arange(count**2), count)
    west, south = x + column * (step or side) + row % 2 * stagger, y + row * (step or side)
    return shapely.box(west, south, west + side, south + side)


def save(shapes, crs, stored=None):
    tiles = geopandas.GeoDataFrame({"id": [f"t{at}" for at in range(len(shapes))]}, geometry=shapes, crs=crs)
    tiles.to_crs(stored or crs).to_file("tiles.gpkg")
    return tiles.set_index("id").geometry


def read(crs):
    layer = geopandas.read_file("splits/areas.gpkg")
    assert layer.is_valid.all() and set(layer.geom_type) == {"Polygon"}
    assert np.abs(layer.total_bounds[::2]).max() <= 180
    return {name: rows.to_crs(crs).union_all() for name, rows in layer.groupby("split")}


@pytest.mark.parametrize(
    ("shapes", "crs", "stored"),
    [
        (grid(10, 100), 32633, None),
        (grid(10, 100, stagger=37), 32633, 4326),
        (grid(10, 100, step=75), 32633, 4326),
        (grid(10, 3000, stagger=1000), 32633, None),
        (grid(10, 100, 705_500, 5_765_000), 32660, None),
    ],
    ids=["abutting", "staggered in degrees", "overlapping", "large", "antimeridian"],
)
def test_areas_are_the_ground_of_their_items_and_keep_the_buffer(cli, shapes, crs, stored):
    tiles = save(shapes, crs, stored)
    members = split(cli, "tiles.gpkg", "--buffer", "90m", "--to", "areas", "--effort", 0.1)
    found = read(crs)
    assert found.keys() == {"train", "val", "test"}
    for name, area in found.items():
        expected = tiles[sorted(members[name])].union_all()
        assert expected.buffer(0.005).covers(area) and area.buffer(0.005).covers(expected)
        if crs != 32660:
            assert area.covers(expected.buffer(-0.005, join_style="mitre"))
        own = geopandas.read_file(f"splits/areas/{name}.geojson")
        assert own.crs == "EPSG:4326" and own.to_crs(crs).area.sum() == pytest.approx(expected.area, rel=1e-4)
    assert brute_force.leaks(brute_force.to_lon_lat(list(found.values()), crs), range(3), 90, step=None) == []


@pytest.mark.parametrize("step", [50, 40])
def test_many_chunks_of_rounded_tiles_merge_into_one_polygon(monkeypatch, step):
    monkeypatch.setattr(areas, "CHUNK_SIDE", 4)
    shapes = grid(20, 50, step=step, stagger=20)
    rounded = shapely.transform(brute_force.to_lon_lat(shapes, 32633), lambda xy: xy.round(6))
    (polygon,) = areas.covered_ground(Footprints.from_geometries(np.append(rounded, rounded[:3]), "EPSG:4326"))
    assert not polygon.interiors
    area = geopandas.GeoSeries([polygon], crs=4326).to_crs(32633).area[0]
    assert area == pytest.approx(shapely.union_all(shapes).area, rel=1e-3)


def test_a_missing_tile_stays_a_hole():
    (polygon,) = areas.covered_ground(Footprints.from_geometries(np.delete(grid(3, 10), 4), None))
    assert (polygon.area, len(polygon.interiors)) == (pytest.approx(800), 1)


def test_each_fold_has_both_sides_and_export_writes_the_same(cli):
    tiles = save(grid(8, 100), 32633)
    split(cli, "tiles.gpkg", "--buffer", "90m", "--folds", 3, "--effort", 0.1)
    assert cli("export", "tiles.gpkg", "--manifest", "splits", "--to", "areas", "-o", "splits").status == 0
    found = read(32633)
    assert len(found) == 6
    for name, area in found.items():
        assert area.area == pytest.approx(tiles[pd.read_csv(f"splits/fold_ids/{name}.csv").id].area.sum(), rel=1e-4)
    assert all(found[f"fold_{k}_train"].distance(found[f"fold_{k}_test"]) > 90 for k in (1, 2, 3))


def test_frames_have_their_own_areas(cli):
    rows = [(f"{scene}{at}", scene, 10 * at, 0, 10 * at + 10, 10) for scene, at in itertools.product("ab", range(10))]
    table = pd.DataFrame(rows, columns=["id", "scene", "w", "s", "e", "n"])
    table.to_csv("crops.csv", index=False)
    members = split(cli, "crops.csv", "--bbox", "w,s,e,n", "--frame", "scene", "--buffer", "5px", "--to", "areas")
    layer = geopandas.read_file("splits/areas.gpkg")
    assert layer.crs is None and not Path("splits/areas").exists()
    for (name, scene), own in layer.groupby(["split", "frame"]):
        crops = table[table.id.isin(members[name]) & (table.scene == scene)]
        expected = shapely.union_all(shapely.box(crops.w, crops.s, crops.e, crops.n))
        assert own.union_all().symmetric_difference(expected).area < 1e-6
    assert layer.area.sum() == pytest.approx(100 * (20 - len(members.get("dropped", ()))))


def test_points_and_shared_ground_are_refused(cli):
    points = pd.DataFrame({"id": range(20), "lon": np.arange(20) / 100, "lat": 1, "year": np.arange(2000, 2020)})
    points.to_csv("points.csv", index=False)
    run = cli("split", "points.csv", "--to", "areas")  # the search would stop for want of a buffer
    assert run.status == 2 and "--size 100m" in run.err
    run = cli("split", "points.csv", "--size", "10m", "--time", "year", "--to", "areas")
    assert run.status == 2 and "share their ground" in run.err
    points.assign(split=["train", "test"] * 10)[["id", "split"]].to_csv("parts.csv", index=False)
    run = cli("export", "points.csv", "--size", "2km", "--manifest", "parts.csv", "--to", "areas")
    assert run.status == 2 and "overlaps" in run.err and not Path("export").exists()
