"""Each table format is read, and written back with its own rows, values and column names."""

import csv
import json
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely
from support.table_builders import facts, read, saved

from geomoat.io.formats import open_source
from geomoat.io.tables import parquet
from geomoat.model.errors import InputError

LAYERS = [".geojson", ".gpkg", ".shp", ".fgb", ".parquet"]
SPLITS = {"train": np.array([0, 2]), "test": np.array([1]), "val": np.array([], int)}


def plots(crs=32633):
    boxes = shapely.box(500_000.123456789 + np.arange(3) * 100, 5e6, 500_050 + np.arange(3) * 100, 5_000_050)
    columns = {"plot_id": ["0001", "NA", "091_197"], "label": ["é", None, "b"], "big": pd.array([2**53 + 1, None, 3])}
    return gpd.GeoDataFrame(columns, geometry=boxes, crs=32633).to_crs(crs)


def save(frame, path):
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    else:
        frame.to_file(path, **({"SPATIAL_INDEX": "NO"} if path.suffix == ".fgb" else {}))
    return path


def load(path):
    if path.suffix == ".parquet":
        return gpd.read_parquet(path)
    return gpd.read_file(
        path, use_arrow=True, arrow_to_pandas_kwargs={"types_mapper": {pa.int64(): pd.Int64Dtype()}.get}
    )


def write(folder, *parts):
    folder.mkdir()
    sources = [(open_source(thing), rows) for thing, rows in parts]
    type(sources[0][0]).write(sources, folder, copy=False)
    return folder


def test_csv_keeps_its_values_and_separator(tmp_path):
    text = ';xmin;Xmin;note\n0;0001;1,50; a \n1;NA;1e5;"two\nlines"\n2;=1+1;;"say ""x;y"""\n'
    out = write(tmp_path / "out", (saved(tmp_path / "a.csv", text), SPLITS))
    assert (out / "train.csv").read_text() == ';xmin;Xmin;note\n0;0001;1,50; a \n2;=1+1;;"say ""x;y"""\n'
    assert (out / "test.csv").read_text() == ';xmin;Xmin;note\n1;NA;1e5;"two\nlines"\n'
    assert (out / "val.csv").read_text() == ";xmin;Xmin;note\n"


def test_csv_files_with_other_columns_are_pooled(tmp_path):
    first = saved(tmp_path / "a.csv", "filename,class\na.jpg,é\n")
    second = saved(tmp_path / "b.tsv", "Class\tscore\tFILENAME\n2\t0,5\tb.jpg\n")
    out = write(tmp_path / "out", (first, {"train": np.array([0])}), (second, {"train": np.array([0])}))
    rows = list(csv.reader((out / "train.csv").read_text().splitlines()))
    assert rows == [["filename", "class", "score"], ["a.jpg", "é", ""], ["b.jpg", "2", "0,5"]]
    assert read(first, second).classes == ("2", "é")


@pytest.mark.parametrize("suffix", LAYERS)
def test_layers_round_trip(tmp_path, suffix):
    path = save(plots(), tmp_path / f"plots{suffix}")
    assert facts(read(path)) == facts(read(plots()))
    out = write(tmp_path / "out", (path, SPLITS))
    pd.testing.assert_frame_equal(load(out / f"train{suffix}"), load(path).iloc[[0, 2]].reset_index(drop=True))
    assert load(out / f"train{suffix}").crs == "EPSG:32633"
    assert len(load(out / f"val{suffix}")) == 0


@pytest.mark.parametrize("suffix", [".gpkg", ".parquet"])
def test_layers_in_two_crss_are_pooled_in_the_first(tmp_path, suffix):
    first = save(plots()[:1], tmp_path / f"a{suffix}")
    second = save(plots(4326)[1:][["geometry", "big", "label", "plot_id"]], tmp_path / f"b{suffix}")
    assert np.allclose(read(first, second).footprints.bounds, read(plots()).footprints.bounds, rtol=0, atol=1e-8)
    out = write(tmp_path / "out", (first, {"train": np.array([0])}), (second, {"train": np.array([0, 1])}))
    pooled = load(out / f"train{suffix}")
    assert pooled.plot_id.tolist() == ["0001", "NA", "091_197"]
    assert np.allclose(pooled.bounds, plots().bounds, rtol=0, atol=1e-4)


def test_geojson_features_are_written_back_as_they_were(tmp_path):
    properties = [
        {"day": "2020-01-02T03:04:05.6789", "tags": {"a": [1]}, "mixed": 1},
        {"mixed": "x", "n": 1.0},
        {"n": 2},
    ]
    features = [
        {"type": "Feature", "id": 7 + i, "properties": each, "geometry": {"type": "Point", "coordinates": [0.1 + i, 2]}}
        for i, each in enumerate(properties)
    ]
    path = saved(tmp_path / "a.geojson", json.dumps({"type": "FeatureCollection", "features": features}))
    assert (
        json.loads((write(tmp_path / "out", (path, SPLITS)) / "train.geojson").read_text())["features"] == features[::2]
    )
    assert read(path).ids.to_pylist() == ["7", "8", "9"]


def test_a_geopackage_keeps_its_feature_ids(tmp_path):
    plots().assign(fid=[5, 9, 12]).to_file(tmp_path / "a.gpkg")
    out = write(tmp_path / "out", (tmp_path / "a.gpkg", SPLITS))
    assert gpd.read_file(out / "train.gpkg", fid_as_index=True).index.tolist() == [5, 12]


@pytest.mark.parametrize("suffix", [*LAYERS, ".csv", ".xlsx"])
def test_a_column_is_added_to_the_whole_table(tmp_path, suffix):
    frame, path = plots().drop(columns="big"), tmp_path / f"plots{suffix}"
    if suffix in LAYERS:
        save(frame, path)
    else:
        pyogrio.write_dataframe(pd.DataFrame(frame.drop(columns="geometry")), path)
    added = {"held": pa.array([True, False, True]), "label": pa.array(["x", "y", "z"])}
    open_source(path).write_with(added, tmp_path, "flagged")
    table = open_source(tmp_path / f"flagged{suffix}").read(["plot_id", "label", "held"])
    assert table["plot_id"].to_pylist() == ["0001", "NA", "091_197"]
    assert table["label"].to_pylist() == ["x", "y", "z"]
    assert table["held"].cast(pa.bool_()).to_pylist() == [True, False, True]


def test_a_workbook_is_answered_with_id_lists(tmp_path):
    cells = [
        ["Survey", None, None],
        ["filename", "class", "n"],
        ["0001", "1", "2"],
        ["b", "1", "3"],
        ["0001", "2", "4"],
    ]
    pyogrio.write_dataframe(pd.DataFrame(cells[1:], columns=["Survey", " ", "  "]), tmp_path / "a.xlsx")
    catalog = read(tmp_path / "a.xlsx")
    assert catalog.counts.toarray().tolist() == [[1, 1], [1, 0]]
    assert (write(tmp_path / "out", (catalog.sources[0], SPLITS)) / "train.txt").read_text() == "0001\n"


def test_every_geoparquet_of_the_specification(data, tmp_path):
    paths = sorted((data / "geoparquet-spec").rglob("*.parquet"))
    assert len(paths) == 22
    for number, path in enumerate(paths):
        source, expected = open_source(path), gpd.read_parquet(path).geometry
        shapes = shapely.from_wkb(source.read(["geometry"])["geometry"].to_numpy())
        present = ~(expected.isna() | expected.is_empty).to_numpy()
        assert shapely.equals_exact(shapes, expected.to_numpy())[present].all()
        assert np.isnan(shapely.bounds(shapes[~present])).all()
        out = write(tmp_path / str(number), (path, {"train": np.array([0])}))
        assert gpd.read_parquet(out / "train.parquet").geometry[0] == expected[0]


def test_independent_images_are_not_read_to_choose_the_split_and_are_streamed_out(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    table = pa.table({"image": [{"bytes": rng.bytes(1000), "path": None} for _ in range(300)], "label": range(300)})
    pq.write_table(table, tmp_path / "a.parquet")
    monkeypatch.setattr(parquet, "BATCH_BYTES", 20_000)
    monkeypatch.setattr(parquet, "BUFFER_BYTES", 50_000)
    out = write(tmp_path / "out", (tmp_path / "a.parquet", {"train": np.arange(0, 300, 2)}))
    assert pq.read_table(out / "train.parquet").equals(table[::2])
    assert pq.read_metadata(out / "train.parquet").num_row_groups > 1
    content = bytearray((tmp_path / "a.parquet").read_bytes())
    content[4:200_000] = bytes(200_000 - 4)
    assert len(read(saved(tmp_path / "holed.parquet", bytes(content)), independent=True)) == 300


@pytest.mark.parametrize(
    "convert",
    [
        pa.table,
        pd.DataFrame,
        pl.DataFrame,
        pl.LazyFrame,
        dict,
        lambda columns: pd.DataFrame(columns).set_index("filename").astype({"class": "category"}),
        lambda columns: pd.DataFrame(columns, index=[7, 3, 5]).astype({"class": float}),
        lambda columns: pd.DataFrame(columns | {"filename": map(Path, columns["filename"]), "class": [1, "2", 1.0]}),
        lambda columns: pl.DataFrame(columns).cast({"filename": pl.Categorical}),
    ],
)
def test_tables_in_memory(tmp_path, convert):
    columns = {"filename": ["b.jpg", "a.jpg", "b.jpg"], "class": [1, 2, 1], "lon": [1.5, 2.5, 1.5], "lat": [3, 4, 3]}
    pd.DataFrame(columns).to_csv(tmp_path / "a.csv", index=False)
    for id in (None, "none"):
        assert facts(read(convert(columns), id=id)) == facts(read(tmp_path / "a.csv", id=id))
    out = write(tmp_path / "out", (convert(columns), SPLITS))
    assert pq.read_table(out / "train.parquet")["filename"].to_pylist() == ["b.jpg", "b.jpg"]


def test_a_geodataframe_is_written_as_geoparquet_and_its_active_geometry_is_used(tmp_path):
    frame = plots().assign(outline=plots().translate(1000)).set_geometry("outline")
    assert facts(read(frame))[3] == facts(read(plots().set_geometry(frame.outline.values)))[3]
    written = gpd.read_parquet(write(tmp_path / "out", (frame, SPLITS)) / "test.parquet")
    assert (written.crs, written.geometry[0]) == ("EPSG:32633", frame.outline[1])


def test_a_series_of_geometries():
    assert sorted(facts(read(plots().geometry))[3]) == sorted(facts(read(plots()))[3])


def test_a_folder_of_shards(tmp_path):
    (tmp_path / "shards").mkdir()
    for number in range(3):
        plots()[number : number + 1].to_parquet(tmp_path / f"shards/part-{number}.parquet", index=False)
    assert facts(read(tmp_path / "shards")) == facts(read(plots()))


def test_a_hugging_face_table_is_read_in_its_own_order():
    datasets = pytest.importorskip("datasets")
    table = datasets.Dataset.from_dict({"filename": ["a", "b", "c"], "label": [0, 1, 1]}).select([2, 0])
    assert read(table).row_items[0].tolist() == [1, 0]
    assert read(datasets.DatasetDict(train=table)).split_names == ("train",)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.parquet", "filename,class\n", "cannot be read as Parquet"),
        ("a.geojson", '{"type": "FeatureCollection", "features": [{', "not valid JSON"),
        ("a.gpkg", "<OGRVRTDataSource></OGRVRTDataSource>", "not a GPKG file"),
        ("a.docx", "text", "no format that geomoat reads"),
    ],
)
def test_files_that_are_not_what_they_say(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path / name, content))


def test_a_geopackage_of_two_layers_is_not_guessed_at(tmp_path):
    for layer in ("plots", "roads"):
        plots().to_file(tmp_path / "a.gpkg", layer=layer)
    with pytest.raises(InputError, match=r"2 layers.*a.gpkg:plots"):
        read(tmp_path / "a.gpkg")
    assert len(read(f"{tmp_path}/a.gpkg:roads")) == 3
