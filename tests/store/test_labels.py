"""Each split's labels are written beside its items."""

import json
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from support import trainer_datasets as trainers
from support.trainer_datasets import snapshot, split

from geomoat.io.formats import open_source

pytestmark = pytest.mark.usefixtures("short_searches")

X, Y = 500_000, 3_000_000


@pytest.fixture
def tiles(cli):
    """A row of twenty tiles of 100 m."""
    west = X + 100 * np.arange(20)
    shapes = shapely.box(west, Y, west + 100, Y + 100)
    layer = geopandas.GeoDataFrame({"id": [f"t{at}" for at in range(20)]}, geometry=shapes, crs=32617)
    layer.to_file("tiles.gpkg")
    return layer.set_index("id").geometry


def objects(*more):
    """A house in each tile."""
    west = X + 100 * np.arange(20) + 40
    shapes = [*shapely.box(west, Y + 10, west + 20, Y + 30), *more]
    columns = {"class": "house", "code": [f"0{at}" for at in range(len(shapes))]}
    return geopandas.GeoDataFrame(columns, geometry=shapes, crs=32617)


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "shp", "fgb", "parquet", "csv"])
def test_an_object_in_several_splits_is_cut_to_the_ground_of_each(cli, tiles, suffix):
    layer, file = objects(shapely.box(X, Y + 50, X + 2000, Y + 60)), f"objects.{suffix}"
    if suffix == "csv":
        layer.set_geometry(layer.segmentize(100)).to_crs(4326).to_wkt(rounding_precision=-1).to_csv(file, index=False)
    else:
        (layer.to_parquet if suffix == "parquet" else layer.to_file)(file)
    members = split(cli, "tiles.gpkg", "--labels", file, "--buffer", "50m")
    assert "several splits: 1." in " ".join(json.loads(Path("splits/split.json").read_text())["notes"])
    for name in ("train", "val", "test"):
        (path,) = Path("splits/split_labels").glob(f"{name}.{'parquet' if suffix == 'csv' else suffix}")
        written = (geopandas.read_parquet if path.suffix == ".parquet" else geopandas.read_file)(path)
        assert written.crs.equals(layer.crs) or suffix == "csv"
        assert set(written.code) == {f"0{id[1:]}" for id in members[name]} | {"020"}
        expected = layer.set_index("code").intersection(tiles[sorted(members[name])].union_all())
        for code, shape in zip(written.code, written.to_crs(32617).geometry, strict=True):
            assert shape.buffer(0.003).covers(expected[code]) and expected[code].buffer(0.003).covers(shape)


def test_folds_export_reruns_and_inputs(cli, tiles):
    objects().to_file("houses.gpkg")
    arguments = "tiles.gpkg", "--labels", "houses.gpkg", "--buffer", "50m", "--folds", 3
    assert split(cli, *arguments) == split(cli, *arguments)
    assert cli("export", "tiles.gpkg", "--manifest", "splits").status == 0
    for folder in ("splits", "export"):
        files = list(Path(folder, "split_labels").iterdir())
        assert len(files) == 6
        for file in files:
            ids = pd.read_csv(f"splits/fold_ids/{file.stem}.csv").id
            assert sorted(geopandas.read_file(file).code) == sorted("0" + ids.str[1:])
    before = snapshot(Path("splits"))
    run = cli("split", "tiles.gpkg", "--labels", "splits/split_labels/fold_1_train.gpkg", "--buffer", 0, "--overwrite")
    assert run.status == 2 and "is an input of this run" in run.err and snapshot(Path("splits")) == before
    split(cli, "tiles.gpkg", "--buffer", 0, "--overwrite")
    assert not Path("splits/split_labels").exists()


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_several_files_by_id_keep_their_columns(cli, tiles, suffix):
    trees = pd.DataFrame({"tile": tiles.index.repeat(2), "class": "oak", "note": [f"00{at}" for at in range(40)]})
    trees.to_csv("shrubs.csv", index=False)
    pyogrio.write_dataframe(trees, f"trees.{suffix}")
    labels = "--labels", f"trees.{suffix}", "--labels", "shrubs.csv", "--labels-id", "tile"
    members = split(cli, "tiles.gpkg", *labels, "--buffer", 0)
    for number in "12":
        (file,) = Path("splits/split_labels", number).glob("test.*")
        written = pd.read_csv(file, dtype=str) if file.suffix == ".csv" else pd.read_parquet(file)
        assert written.to_dict("records") == trees[trees.tile.isin(members["test"])].to_dict("records")


@pytest.mark.parametrize("suffix", ["txt", "geojson"])
def test_a_file_for_each_chip_goes_with_its_chip(cli, suffix):
    for number in range(20):
        trainers.chip(Path(f"chips/{number}.tif"), 1000 * number)
        feature = {"type": "Feature", "properties": {"n": number}, "geometry": {"type": "Point", "coordinates": [0, 0]}}
        document = json.dumps({"type": "FeatureCollection", "features": [feature]})
        trainers.put(Path(f"marks/{number}.{suffix}"), trainers.yolo_labels(number) if suffix == "txt" else document)
    members = split(cli, "chips", "--labels", "marks", "--buffer", "200m", "--to", "areas")
    for name, ids in members.items():
        written = {file.name: file.read_bytes() for file in Path("splits/split_labels", name).rglob(f"*.{suffix}")}
        files = [Path("marks", id).with_suffix(f".{suffix}") for id in ids]
        assert written == {file.name: file.read_bytes() for file in files}
    again = open_source("splits")
    assert again.format == open_source("chips").format and len(again.images.ids) == 20
