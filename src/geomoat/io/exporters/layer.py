"""Items as a map layer: each one's footprint, split and label counts."""

import json
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray

from geomoat.geometry.areas import map_shapes
from geomoat.io import manifest
from geomoat.io.gdal import write_layer
from geomoat.model.arrays import Flags, Floats
from geomoat.model.catalog import Catalog
from geomoat.model.outcome import Outcome

Shapes = NDArray[np.object_]

GEOMETRY = "geometry"
CHUNK_ITEMS = 100_000
"""Shapely's objects are several times the size of their WKB, so only this many exist at once."""
_WKB = {
    "Point": (struct.pack("<BI", 1, 1), (0, 1)),
    "Polygon": (struct.pack("<BIII", 1, 3, 1, 5), (2, 1, 2, 3, 0, 3, 0, 1, 2, 1)),
}
"""The bytes before the coordinates (byte order, type, rings and vertices), and which of the bounds each one is."""


class FeatureLayer(NamedTuple):
    """A table of features, with the bounds of each."""

    table: pa.Table
    """Its last column is the geometry, as WKB."""
    bounds: Floats
    geometry_types: tuple[str, ...]
    on_earth: bool

    def filter(self, chosen: Flags) -> "FeatureLayer":
        return self._replace(table=self.table.filter(chosen), bounds=self.bounds[chosen])


def layer_of(table: pa.Table, pieces: Iterable[Shapes], *, on_earth: bool = True) -> FeatureLayer:
    """A layer from a table and its rows' geometries, which come in chunks."""
    chunks, bounds, kinds = [], [], set[str]()
    for shapes in pieces:
        chunks.append(pa.array(shapely.to_wkb(shapes, output_dimension=2), pa.binary()))
        bounds.append(shapely.bounds(shapes))
        one_of_each = shapes[np.unique(shapely.get_type_id(shapes), return_index=True)[1]]
        kinds.update(shape.geom_type for shape in one_of_each if shape is not None)
    table = table.append_column(GEOMETRY, pa.chunked_array(chunks))
    return FeatureLayer(table, np.concatenate(bounds), tuple(sorted(kinds)), on_earth)


def item_layer(outcome: Outcome) -> FeatureLayer:
    """A layer with a feature for each item of the manifest, dropped ones included."""
    catalog, footprints = outcome.catalog, outcome.catalog.footprints
    assert outcome.partition and footprints
    table = manifest.manifest(catalog, outcome.partition)
    columns = {}
    if catalog.classes:
        columns = {"objects": pa.array(catalog.counts.sum(axis=1)), "class_counts": json_counts(catalog)}
    if footprints.frames is not None:
        columns["frame"] = pa.array(footprints.frames)
    taken = {name.lower() for name in (*table.column_names, *columns, GEOMETRY, "bbox", "fid")}
    for name, values in catalog.values.items():
        columns[f"value_{name}" if name.lower() in taken else name] = pa.array(values, mask=np.isnan(values))
    for name, column in columns.items():
        table = table.append_column(name, column)
    if footprints.outlines is None and (plain := _plain_layer(table, footprints.bounds, footprints.on_earth)):
        return plain
    pieces = np.split(np.arange(len(catalog)), range(CHUNK_ITEMS, len(catalog), CHUNK_ITEMS))
    return layer_of(table, (map_shapes(footprints.take(items)) for items in pieces), on_earth=footprints.on_earth)


def _plain_layer(table: pa.Table, bounds: Floats, on_earth: bool) -> FeatureLayer | None:
    """A layer of points, or of boxes that end before the antimeridian, or else None."""
    west, south, east, north = bounds.T
    if on_earth and east.max() > 180:
        return None
    if ((west < east) & (south < north)).all():
        kind = "Polygon"
    elif ((west == east) & (south == north)).all():
        kind = "Point"
    else:
        return None
    header, sides = _WKB[kind]
    chunks = []
    for some in np.split(bounds, range(CHUNK_ITEMS, len(bounds), CHUNK_ITEMS)):
        records = np.empty(len(some), [("header", f"V{len(header)}"), ("coordinates", "<f8", len(sides))])
        records["header"], records["coordinates"] = header, some.take(sides, axis=1)
        buffers = [None, pa.py_buffer(records.view(np.uint8))]
        chunks.append(pa.Array.from_buffers(pa.binary(records.itemsize), len(some), buffers).cast(pa.binary()))
    return FeatureLayer(table.append_column(GEOMETRY, pa.chunked_array(chunks)), bounds, (kind,), on_earth)


def write_with_gdal(layer: FeatureLayer, path: Path, driver: str) -> None:
    kind = layer.geometry_types[0] if len(layer.geometry_types) == 1 else "Unknown"
    crs = "EPSG:4326" if layer.on_earth else None
    write_layer(layer.table, path, driver, GEOMETRY, geometry_type=kind, crs=crs)


def json_counts(catalog: Catalog) -> pa.Array:
    """Each item's class counts as a JSON object. A column per class would be dense, and a GeoPackage allows 2,000."""
    counts = catalog.counts.sorted_indices()
    names = pa.array([json.dumps(name) for name in catalog.classes]).take(counts.indices)
    text = pa.large_string()
    pairs = pc.binary_join_element_wise(names.cast(text), pa.array(counts.data).cast(text), pa.scalar(": ", text))
    members = pc.binary_join(pa.LargeListArray.from_arrays(counts.indptr, pairs), pa.scalar(", ", text))
    return pc.binary_join_element_wise(pa.scalar("{", text), members, pa.scalar("}", text), pa.scalar("", text))
