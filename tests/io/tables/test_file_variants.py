"""Compressed tables, JSON Lines, zipped shapefiles and curves."""

import bz2
import gzip
import json
import sqlite3
import struct
import zipfile
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyogrio
import pytest
import shapely
from support.table_builders import facts, read, saved

from geomoat.io.formats import open_source
from geomoat.model.errors import InputError

ROWS = {"train": np.array([0, 2]), "test": np.array([1]), "val": np.array([], int)}
PLOTS = pd.DataFrame({"id": ["01", "02", "03"], "class": ["é", "b", "é"], "lon": [8.5, 8.6, 8.7], "lat": 47.5})
LAYER = gpd.GeoDataFrame(PLOTS[["id", "class"]], geometry=gpd.points_from_xy(PLOTS.lon, PLOTS.lat), crs=4326)


def written(path):
    source, folder = open_source(path), Path(path).parent / "out"
    folder.mkdir()
    source.write([(source, ROWS)], folder, copy=False)
    return folder


@pytest.mark.parametrize(
    ("suffix", "compress", "decompress"),
    [
        (".gz", gzip.compress, gzip.decompress),
        (".bz2", bz2.compress, bz2.decompress),
        (
            ".zst",
            lambda data: pa.compress(data, "zstd", True),
            lambda data: pa.input_stream(pa.py_buffer(data), "zstd").read(),
        ),
    ],
)
@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".csv", PLOTS.to_csv(index=False).encode("utf-16")),
        (".jsonl", PLOTS.to_json(orient="records", lines=True).encode()),
        (".geojson", LAYER.to_json().encode()),
    ],
    ids=["csv", "jsonl", "geojson"],
)
def test_compressed_text(tmp_path, suffix, compress, decompress, name, content):
    packed, plain = saved(tmp_path / f"a{name}{suffix}", compress(content)), saved(tmp_path / f"b/a{name}", content)
    assert facts(read(packed)) == facts(read(PLOTS))
    assert (
        decompress((written(packed) / f"train{name}{suffix}").read_bytes())
        == (written(plain) / f"train{name}").read_bytes()
    )


def test_records_go_back_as_they_were(tmp_path):
    lines = [
        '{"id": "2021-01-01", "n": 1.50, "tags": {"a": [1]}}\n',
        '{"id": 7}\n',
        '{"n": "x\u2028y", "id": "\\u00e9"}\n',
    ]
    path = saved(tmp_path / "a.jsonl", "\ufeff" + "\r\n".join(lines))
    assert read(path).ids.to_pylist() == ["2021-01-01", "7", "é"]
    assert (written(path) / "train.jsonl").read_text("utf-8") == lines[0] + lines[2]
    open_source(path).write_with({"held": pa.array([True, False, True])}, tmp_path, "flagged")
    assert pd.read_json(tmp_path / "flagged.jsonl", lines=True).held.tolist() == [True, False, True]


def test_a_record_may_hold_a_geometry(tmp_path):
    records = [each["properties"] | {"geometry": each["geometry"]} for each in LAYER.iterfeatures()]
    assert facts(read(saved(tmp_path / "a.ndjson", "\n".join(map(json.dumps, records))))) == facts(read(LAYER))


@pytest.mark.parametrize("suffix", [".geojsonl", ".geojsons", ".jsonl"])
def test_sequences_of_features(tmp_path, suffix):
    LAYER.to_file(path := tmp_path / f"a{suffix}", driver="GeoJSONSeq")
    assert facts(read(path)) == facts(read(LAYER))
    assert (written(path) / f"train{suffix}").read_bytes() == b"".join(path.read_bytes().splitlines(True)[::2])


def zipped(path, *stems):
    with zipfile.ZipFile(path, "w") as archive:
        for stem in stems:
            LAYER.to_file(path.with_name("loose.shp"))
            for part in path.parent.glob("loose.*"):
                archive.write(part, f"survey/{stem}{part.suffix.upper()}")
                archive.writestr(f"__MACOSX/survey/._{stem}{part.suffix}", "")
    return path


def test_a_zipped_shapefile(tmp_path):
    path = zipped(tmp_path / "a.zip", "plots")
    assert facts(read(path)) == facts(read(LAYER))
    folder = written(path)
    assert sorted(file.name for file in folder.iterdir()) == ["test.zip", "train.zip", "val.zip"]
    pd.testing.assert_frame_equal(gpd.read_file(folder / "train.zip"), LAYER[::2].reset_index(drop=True))


def test_an_archive_of_two_shapefiles_is_not_guessed_at(tmp_path):
    path = zipped(tmp_path / "a.zip", "plots", "roads")
    with pytest.raises(InputError, match=r"a.zip:plots"):
        read(path)
    assert len(read(f"{path}:roads")) == 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv.gz", "id,class\n1,a\n", "damaged"),
        ("a.csv.gz", gzip.compress(b"id,class\n" * 99, mtime=0)[:-12], "damaged"),
        ("a.jsonl", '{"id": 1}\n\n{"id": \n', "line 3.*not valid JSON"),
        ("a.jsonl", "[1, 2]\n", "line 1.*not a JSON object"),
        ("a.jsonl", '{"a":' * 5000, "nested"),
        ("a.zip", "text", "zip archive"),
        ("a.zip", b"PK\5\6" + bytes(18), "no shapefile"),
    ],
    ids=range(7),
)
def test_refusals(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path / name, content))


def circle(x):
    """A CurvePolygon of radius 100, whose vertices are not its highest and lowest points."""
    points = [(x - 100, 5e6), (x + 60, 5e6 + 80), (x + 100, 5e6), (x + 60, 5e6 - 80), (x - 100, 5e6)]
    return struct.pack("<BIIBII", 1, 10, 1, 1, 8, 5) + np.array(points, "<f8").tobytes()


@pytest.mark.parametrize(
    ("suffix", "kind", "around"),
    [(".gpkg", "CURVEPOLYGON", None), (".gpkg", "MULTISURFACE", 12), (".gpkg", "GEOMETRY", 12), (".fgb", None, 12)],
)
def test_curves_are_measured_and_kept(tmp_path, suffix, kind, around):
    centres, path = [5e5, 5.01e5, 5.02e5], tmp_path / f"a{suffix}"
    curves = [(struct.pack("<BII", 1, around, 1) if around else b"") + circle(x) for x in centres]
    table = pa.table({"id": ["a", "b", "c"], "geom": curves})
    pyogrio.write_arrow(
        table, path, geometry_name="geom", geometry_type="Unknown", crs="EPSG:32633", SPATIAL_INDEX="NO"
    )
    if kind:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("update gpkg_geometry_columns set geometry_type_name = ?", [kind])
    discs = shapely.buffer(shapely.points(centres, 5e6), 100, quad_segs=200)
    expected = read(gpd.GeoDataFrame({"id": ["a", "b", "c"]}, geometry=discs, crs=32633)).footprints.bounds
    assert np.allclose(read(path).footprints.bounds, expected, rtol=0, atol=1e-7)
    assert pyogrio.read_arrow(written(path) / f"train{suffix}")[1].columns[-1].to_pylist() == curves[::2]
