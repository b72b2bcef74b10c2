"""Calls to GDAL, with its errors translated and every written file read back."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from geomoat.io.cells import Column
from geomoat.model.errors import InputError

EMPTY_WKB_BYTES = 9
NAN_ENDING = b"\xf8\x7f"
"""An empty point has NaN for its coordinates."""


@contextmanager
def using_gdal(path: object, failure: str, kind: type[Exception] = InputError) -> Iterator[Any]:
    """Yield pyogrio with its warnings silenced. Its errors are raised as `kind`, with the path and `failure`."""
    import pyogrio

    errors = (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, pa.ArrowException, UnicodeError, OSError)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield pyogrio
    except errors as error:
        raise kind(f"{path} {failure}: {error}") from error


def write_layer(table: pa.Table, path: Path, driver: str, geometry_name: str | None = None, **options: Any) -> None:
    """Write a table and read it back, since several drivers report no error when the disk takes only part of it."""
    failure = "cannot be written whole; check the disk's space and any limit on file size"
    with using_gdal(path.name, failure, OSError) as gdal:
        gdal.write_arrow(table, path, driver=driver, geometry_name=geometry_name, **options)
        rows = shapes = 0
        reading = {"HEADERS": "FORCE"} if driver == "XLSX" else {}
        with gdal.open_arrow(path.resolve(), use_pyarrow=True, **reading) as (meta, batches):
            for batch in batches:
                rows += len(batch)
                shapes += _count_geometries(batch[meta["geometry_name"] or "wkb_geometry"]) if geometry_name else 0
        if rows != len(table) or (geometry_name and shapes != _count_geometries(table[geometry_name])):
            raise OSError("some of its rows are missing")
        if driver == "GPKG" and not gdal.read_info(path.resolve())["capabilities"]["fast_spatial_filter"]:
            raise OSError("its spatial index is missing")


def _count_geometries(column: Column) -> int:
    """How many geometries are neither missing nor empty. Some formats store the one as the other."""
    wkb = column.cast(pa.large_binary())
    present = pc.and_not(pc.greater(pc.binary_length(wkb), EMPTY_WKB_BYTES), pc.ends_with(wkb, NAN_ENDING))
    return int(pc.sum(present, min_count=0).as_py())
