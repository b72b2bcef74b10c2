"""The bare library on the same bytes as geomoat's readers and writers.

geomoat keeps no rows in memory, so a writer reads its input again, and so do these.
"""

import json
import os
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq

from benchmarks.speed.child import start_clock

IMAGES = (".jpg", ".png", ".tif")


def _pyogrio():
    import pyogrio

    return pyogrio


def _files(source):
    return [Path(folder, name) for folder, _, names in os.walk(source) for name in names] or [source]


def _read_layer(path):
    return _pyogrio().read_arrow(path)[1]


def _write_layer(table, path):
    column = next((name for name in ("geom", "wkb_geometry") if name in table.column_names), None)
    geometry = {"geometry_name": column, "geometry_type": "Polygon", "crs": "EPSG:4326"} if column else {}
    _pyogrio().write_arrow(table, path, **geometry)


def _read_json(path):
    return json.loads(path.read_bytes())


def _write_json(document, path):
    path.write_text(json.dumps(document))


def _write_text(words, path):
    path.write_text("\n".join(map(" ".join, words)))


BY_SUFFIX = {
    ".csv": (pyarrow.csv.read_csv, pyarrow.csv.write_csv),
    ".parquet": (pq.read_table, pq.write_table),
    ".geoparquet": (pq.read_table, pq.write_table),
    ".gpkg": (_read_layer, _write_layer),
    ".shp": (_read_layer, _write_layer),
    ".xlsx": (_read_layer, _write_layer),
    ".json": (_read_json, _write_json),
    ".geojson": (_read_json, _write_json),
    ".xml": (ElementTree.parse, ElementTree.ElementTree.write),
    ".txt": (lambda path: [line.split() for line in path.read_text().splitlines()], _write_text),
}


def read(source, _):
    return [BY_SUFFIX[file.suffix][0](file) for file in _files(source) if file.suffix in BY_SUFFIX]


def write(source, folder):
    folder.mkdir()
    for number, file in enumerate(_files(source)):
        copy = folder / f"{number}{file.suffix}"
        if file.suffix in IMAGES:
            copy.symlink_to(file)
        else:
            reader, writer = BY_SUFFIX[file.suffix]
            writer(reader(file), copy)


def geotiff_bounds(source, _):
    import rasterio

    for path in _files(source):
        with rasterio.open(path) as file:
            file.bounds, file.crs  # noqa: B018


def write_target(source, folder, name):
    """What geomoat wrote, from memory."""
    from benchmarks.speed import jobs

    jobs.write_target(source, folder, name)
    libraries = BY_SUFFIX | {".geojson": (_read_layer, _write_layer)}
    contents = {file: libraries[file.suffix][0](file) for file in _files(folder) if file.suffix in libraries}
    start_clock()
    for file, content in contents.items():
        libraries[file.suffix][1](content, file.with_stem(f"{file.stem}-again"))


def read_and_write(source, folder):
    """What `split` must read and write for a Parquet file: the splits, the manifest and the held-out footprints."""
    table = pq.read_table(source)
    rows = np.arange(len(table))
    splits = np.maximum(0, rows * 10 // len(table) - 7)
    folder.mkdir()
    for split in range(3):
        pq.write_table(table.filter(splits == split), folder / f"{split}.parquet")
    names = pa.array(["train", "val", "test"]).take(splits)
    manifest = {"id": table["id"], "split": names, "reason": pa.nulls(len(table), pa.string()), "group": rows}
    pyarrow.csv.write_csv(pa.table(manifest), folder / "manifest.csv")
    pyarrow.feather.write_feather(table.select(range(5)).filter(splits > 0), folder / "held_out.arrow", "zstd")
