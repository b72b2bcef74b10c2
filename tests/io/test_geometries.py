"""Geometries in every encoding, with those that once ended the process read in a process of their own."""

import json
import struct
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from geomoat.io.cells import CellError
from geomoat.io.geometries import read_geometries

LEVELS = 200_000
POINT = shapely.Point(19, 52)
RUN_EACH = """
import sys
from geomoat.cli import main
print([main(["split", path, "--buffer", "0", "--id", "id", "-o", path + ".out"]) for path in sys.argv[1:]])
"""


def nested_wkb(code, order="<", srid=b"", mark=None, levels=LEVELS):
    header = bytes([order == "<" if mark is None else mark]) + struct.pack(f"{order}I", code)
    return (header + srid + struct.pack(f"{order}I", 1)) * levels + POINT.wkb


def nested_wkt(word, levels=LEVELS):
    return f"{word} (" * levels + POINT.wkt + ")" * levels


def nested_geojson(levels=LEVELS):
    return (
        '{"note":"]}","type":"GeometryCollection","geometries":[' * levels + shapely.to_geojson(POINT) + "]}" * levels
    )


@pytest.mark.slow
def test_deep_nesting_is_refused_with_its_row(tmp_path):
    after_a_polygon = struct.pack("<BII", 1, 7, 2) + shapely.force_3d(POINT.buffer(1)).wkb + nested_wkb(6, ">")
    cells = [
        *((POINT.wkb, nested_wkb(code, order)) for code in (4, 5, 6, 7, 9, 12, 1007, 3006) for order in "<>"),
        (POINT.wkb, nested_wkb(0xE0000007, srid=struct.pack("<I", 4326))),
        (POINT.wkb, nested_wkb(7, mark=2)),
        (POINT.wkb, after_a_polygon),
        (POINT.wkb, nested_wkb(7, ">").hex().encode()),
        (POINT.wkb_hex, nested_wkb(4, ">").hex()),
        *((POINT.wkt, nested_wkt(word)) for word in ("GEOMETRYCOLLECTION Z", "MULTISURFACE", "COMPOUNDCURVE")),
        (shapely.to_geojson(POINT), nested_geojson()),
        (shapely.to_geojson(POINT), '{"type":"Point","coordinates":' + "[" * LEVELS + "]" * LEVELS + "}"),
    ]
    paths = [tmp_path / f"{number}.parquet" for number in range(len(cells))]
    for path, pair in zip(paths, cells, strict=True):
        pq.write_table(pa.table({"id": ["a", "b"], "geometry": pair}), path)
    run = subprocess.run([sys.executable, "-c", RUN_EACH, *paths], capture_output=True, text=True)
    assert run.returncode == 0
    assert json.loads(run.stdout) == [2] * len(cells)
    assert run.stderr.count("row 2") == run.stderr.count("levels deep") == len(cells)


@pytest.mark.parametrize(
    "write",
    [
        shapely.to_wkb,
        lambda shapes: shapely.to_wkb(shapely.force_3d(shapes), byte_order=0, flavor="iso"),
        lambda shapes: shapely.to_wkb(shapely.set_srid(shapely.force_3d(shapes), 4326), hex=True, include_srid=True),
        shapely.to_wkt,
        lambda shapes: [text and f"SRID=4326;{text}" for text in shapely.to_wkt(shapes)],
        shapely.to_geojson,
    ],
)
def test_thousands_of_parts_are_read(write):
    x = np.arange(3000.0)
    squares = shapely.box(x, 0, x + 0.5, 1)
    collections = shapely.geometrycollections(shapely.multipolygons(squares[:, None])[:, None])
    shapes = [shapely.multipolygons(squares), None, shapely.geometrycollections(collections), POINT]
    read = shapely.force_2d(read_geometries(pa.array(write(shapes))))
    assert read.tolist() == shapes


@pytest.mark.parametrize(
    "bad",
    [
        "POLYGON ((0 0, 1 0, 1 1))",
        "CIRCULARSTRING (0 0, 1 1, 2 0)",
        "GEOMETRYCOLLECTION (CIRCULARSTRING (0 0, 1 1, 2 0))",
        "POINT (" + "1" * 10_000,
    ],
)
def test_an_unreadable_cell_is_named(bad):
    with pytest.raises(CellError) as error:
        read_geometries(pa.chunked_array([[POINT.wkt, None], [POINT.wkt, bad, POINT.wkt]]))
    assert error.value.row == 3
