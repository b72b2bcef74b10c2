"""What GeoParquet 0.4 to 2.0 adds to Parquet: which column is the geometry, its encoding and its CRS."""

import json
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.io.cells import CellError, Column, as_array
from geomoat.io.geometries import read_geometries
from geomoat.model.errors import InputError

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

LON_LAT = "OGC:CRS84"


class GeometryColumn(NamedTuple):
    """A table's geometry column, as the file declares it."""

    name: str
    encoding: str
    crs: str | None
    """None where the file says that it is unknown."""

    def options(self) -> dict[str, object]:
        return {"geometry": self.name, "crs": self.crs} if self.crs else {"geometry": self.name}


def declared_geometry(schema: pa.Schema, active: str | None = None) -> GeometryColumn | None:
    """The geometry that the `geo` metadata or a GeoArrow field declares."""
    if b"geo" in (schema.metadata or {}):
        geo = json.loads(schema.metadata[b"geo"])
        name = geo["primary_column"]
        if name in schema.names:
            column = geo["columns"][name]
            return GeometryColumn(name, column["encoding"].lower(), _crs_text(column.get("crs", LON_LAT)))
    for column in schema:
        metadata = column.metadata or {}
        family, _, encoding = metadata.get(b"ARROW:extension:name", b"").decode().partition(".")
        if family == "geoarrow" and active in (None, column.name):
            crs = json.loads(metadata.get(b"ARROW:extension:metadata") or "{}").get("crs")
            return GeometryColumn(column.name, encoding, _crs_text(crs))
    return None


def typed_geometry(file: "ParquetFile") -> GeometryColumn | None:
    """The first column of Parquet's own geometry types, which need no `geo` metadata."""
    for column in file.schema:
        logical = json.loads(column.logical_type.to_json())
        if logical["Type"] in ("Geometry", "Geography"):
            crs = logical.get("crs") or LON_LAT
            scheme, _, key = crs.partition(":")
            if scheme == "projjson":
                crs = file.metadata.metadata[key.encode()].decode()
            return GeometryColumn(column.name, "wkb", f"EPSG:{key}" if scheme == "srid" else crs)
    return None


def _crs_text(crs: Any) -> str | None:
    return json.dumps(crs) if isinstance(crs, dict) else crs


def as_wkb(column: Column, encoding: str) -> Column:
    """A column in one of GeoArrow's native encodings as WKB. WKB and WKT are returned as they are."""
    if encoding in ("wkb", "wkt"):
        return column
    import shapely

    nested, offsets = as_array(column), list[np.ndarray[Any, Any]]()
    missing = nested.is_null().to_numpy(zero_copy_only=False)
    while pa.types.is_list(nested.type) or pa.types.is_large_list(nested.type):
        offsets.insert(0, np.append(0, np.cumsum(nested.value_lengths().fill_null(0).to_numpy())))
        nested = nested.flatten()
    if pa.types.is_struct(nested.type):
        axes = nested.flatten()[:2]
    else:
        axes = [pc.list_element(nested, axis) for axis in (0, 1)]
    points = np.column_stack([axis.to_numpy(zero_copy_only=False) for axis in axes])
    shapes = shapely.from_ragged_array(shapely.GeometryType[encoding.upper()], points, offsets or None)
    return pa.array(shapely.to_wkb(shapes), pa.binary(), mask=missing)


def reprojected(batch: pa.RecordBatch, name: str, crs: str | None, target: str | None) -> pa.RecordBatch:
    """The batch with its WKB column in the target CRS, since one file has one CRS."""
    if crs == target or crs is None or target is None:
        return batch
    import shapely

    from geomoat.geometry import earth

    def move(x: Any, y: Any, *heights: Any) -> tuple[Any, ...]:
        return *earth.from_lon_lat(*earth.lon_lat(x, y, crs), target), *heights

    try:
        shapes = read_geometries(batch[name])
    except CellError as error:
        raise InputError(f"Column {name!r} cannot be put in the first input's CRS: {error.complaint}.") from error
    moved = shapely.to_wkb(shapely.transform(shapes, move, include_z=None, interleaved=False))
    return batch.set_column(batch.schema.get_field_index(name), batch.field(name), pa.array(moved, batch[name].type))


def with_geo_metadata(schema: pa.Schema, geometry: GeometryColumn | None) -> pa.Schema:
    """The schema with `geo` metadata that is true of any choice of rows from any of the inputs."""
    if geometry is None:
        return schema
    metadata = dict(schema.metadata or {})
    if b"geo" in metadata:
        geo = json.loads(metadata[b"geo"])
    else:
        import pyproj

        encoding = "WKB" if geometry.encoding == "wkb" else geometry.encoding
        crs = geometry.crs and pyproj.CRS(geometry.crs).to_json_dict()
        geo = {"primary_column": geometry.name, "columns": {geometry.name: {"encoding": encoding, "crs": crs}}}
    if not geo.get("version", "").startswith(("0.", "1.")):
        geo["version"] = "1.1.0"  # the column is written as plain binary, which 2.0 does not allow
    for column in geo["columns"].values():
        column.pop("bbox", None)
        column["geometry_types"] = []
    return schema.with_metadata(metadata | {b"geo": json.dumps(geo)})
