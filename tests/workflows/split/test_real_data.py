"""Real datasets, with the flags that they need and with none."""

import shlex

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from support.brute_force import to_lon_lat
from support.splits import assert_sizes, assert_sound, boxes_of, labels_of

import geomoat

pytestmark = pytest.mark.slow

QUICK = {"effort": 0.2}
TILE_BOUNDS = ["tile_xmin", "tile_ymin", "tile_xmax", "tile_ymax"]
DELMARVA = [f"delmarva-poultry/delmarva_{part}_set_tiles.geojson" for part in ("training", "testing")]


def test_reforestree_by_tile(data):
    trees = pd.read_csv(path := data / "reforestree/final_dataset.csv")
    result = geomoat.split(path, id="img_path", label="group", independent=True, **QUICK)
    labels = pd.Series(labels_of(result, trees.img_path.unique()), trees.img_path.unique())
    assert np.bincount(labels).tolist() == [80, 10, 10]
    assert (pd.crosstab(labels[trees.img_path].to_numpy(), trees.group) > 0).all(axis=None)


@pytest.mark.parametrize("buffer", ["0", None])
def test_reforestree_with_overlapping_tiles_apart(data, buffer):
    tiles = pd.read_csv(path := data / "reforestree/final_dataset.csv").drop_duplicates("img_path")
    result = geomoat.split(
        path, id="img_path", label="group", frame="img_name", bbox=TILE_BOUNDS, buffer=buffer, **QUICK
    )
    labels = labels_of(result, tiles.img_path)
    assert_sound(shapely.box(*tiles[TILE_BOUNDS].to_numpy().T), labels, result.figures["buffer"], frames=tiles.img_name)
    assert_sizes(labels)


@pytest.mark.parametrize("buffer", ["200m", None])
def test_urban_trees(data, buffer):
    tiles = pd.read_csv(path := data / "urban-trees/tiles.csv")
    result = geomoat.split(
        path, id="name", bbox="minx,miny,maxx,maxy", crs="epsg", counts="n_trees", buffer=buffer, **QUICK
    )
    boxes, labels = boxes_of(tiles), labels_of(result, tiles.name)
    for code in tiles.epsg.unique():
        boxes[tiles.epsg == code] = to_lon_lat(boxes[tiles.epsg == code], int(code))
    assert_sound(boxes, labels, result.figures["buffer"], step=None)
    assert_sizes(labels)


def test_delmarva(data):
    tiles = pd.concat(gpd.read_file(data / name) for name in DELMARVA)
    barns = [data / name.replace("tiles", "polygons") for name in DELMARVA]
    result = geomoat.split([data / name for name in DELMARVA], id="url", labels=barns, buffer=0, **QUICK)
    labels = labels_of(result, tiles.url)
    assert_sound(tiles.geometry.to_numpy(), labels, 0, planar=True)
    assert_sizes(labels)
    assert result.figures["mix_error"] < 0.1


def test_dronedeploy(data):
    tiles = pd.read_csv(path := data / "dronedeploy-tiles/train_metadata.csv")
    result = geomoat.split(path, xy="x,y", frame="source_file", size="512px", counts="count_*", buffer=0, **QUICK)
    labels = labels_of(result, tiles.tile_id)
    assert_sound(shapely.box(tiles.x, tiles.y, tiles.x + 512, tiles.y + 512), labels, 0, frames=tiles.source_file)
    assert_sizes(labels)
    assert result.figures["mix_error"] < 0.05


def test_biomass_plots(data):
    plots = pd.read_csv(path := data / "agb-plots-global/SamplePlots.csv")
    result = geomoat.split(
        path, id="none", xy="POINT_X,POINT_Y", crs="EPSG:4326", value="AGB_T_HA", buffer="50km", **QUICK
    )
    labels = np.full(len(plots), -1)
    for split, name in enumerate(["train", "val", "test"]):
        labels[result.indices[name]] = split
    assert_sound(shapely.points(plots.POINT_X, plots.POINT_Y), labels, 50_000)
    assert_sizes(labels)
    assert plots.AGB_T_HA[labels == 2].mean() == pytest.approx(plots.AGB_T_HA.mean(), rel=0.15)


@pytest.mark.parametrize(
    "names",
    [
        ["reforestree/final_dataset.csv"],
        ["urban-trees/tiles.csv"],
        DELMARVA,
        ["dronedeploy-tiles/train_metadata.csv"],
        ["agb-plots-global/SamplePlots.csv"],
    ],
)
def test_with_no_flags_it_stops_and_the_commands_that_it_prints_lead_to_a_split(cli, data, names):
    run = cli("split", *(data / name for name in names), "--effort", "0.1", "--no-report")
    assert run.status == 2
    for _ in range(3):
        if run.status == 2:
            run = cli(*shlex.split(run.err.split("Run:\n")[1].splitlines()[0])[1:])
    assert run.status == 0
    assert "No leak" in run.out
