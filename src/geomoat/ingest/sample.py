"""Sample a raster's value or a polygon layer's attribute at each item's centroid, for --sample."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.geometry import earth
from geomoat.io import formats
from geomoat.io.cells import CellError, as_names, find_column
from geomoat.io.geometries import read_geometries
from geomoat.model.arrays import Floats
from geomoat.model.diagnostics import listing, option, tell
from geomoat.model.errors import InputError, import_extra

if TYPE_CHECKING:
    from geomoat.geometry import Footprints

# Named outright, since some of GDAL's other drivers follow addresses inside a file.
RASTER_DRIVERS = {
    ".tif": "GTiff",
    ".tiff": "GTiff",
    ".bil": "EHdr",
    ".asc": "AAIGrid",
    ".img": "HFA",
    ".nc": "netCDF",
}
WINDOW_SIDE = 1024
"""A raster is read in squares of this many pixels, and only where there are items."""


def sample_layer(footprints: Footprints, name: str, path: Path, encoding: str | None = None) -> pa.Array:
    """One value per item, null outside the layer. `FILE:PART` picks a layer's column or a raster's band."""
    part = None
    if not path.exists() and ":" in path.name:
        file, _, part = path.name.rpartition(":")
        path = path.with_name(file)
    if not path.exists():
        raise InputError(f"{option('sample', name)}: {path} does not exist.")
    if path.suffix.lower() in RASTER_DRIVERS:
        sampled = _sample_raster(footprints, path, part)
    else:
        sampled = _sample_polygons(footprints, path, part, name, encoding)
    if sampled.null_count == len(sampled):
        raise InputError(
            f"{option('sample', name)}: {path} has no value at any item. Check its extent and the CRS of both."
        )
    if sampled.null_count:
        tell(f"{name} is missing for {sampled.null_count:,} of {len(sampled):,} items: {path.name} has no value there.")
    return sampled


def _centroids(footprints: Footprints) -> Floats:
    if footprints.outlines is None:
        return footprints.positions()
    import shapely

    return np.asarray(shapely.get_coordinates(shapely.centroid(footprints.geometries())))


def _positions_in(footprints: Footprints, crs: Any, path: Path) -> tuple[Floats, Floats]:
    """The items' centroids in a layer's own coordinates, where its edges and pixels are exact."""
    crs = crs if crs and not earth.is_local(crs) else None
    x, y = _centroids(footprints).T
    if footprints.unit == "" and not crs:
        return x, y
    if footprints.unit != "m":
        raise InputError(
            f"The items have no CRS, so they cannot be placed on {path}. Give theirs with {option('crs')}."
        )
    if not crs:
        raise InputError(f"{path} has no CRS, so the items cannot be placed on it. Save it with one.")
    return earth.from_lon_lat(x, y, crs)


@contextmanager
def open_raster(path: Path) -> Iterator[Any]:
    """A rasterio dataset, whose errors become InputError."""
    rasterio = import_extra("rasterio", "raster")
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    try:
        with (
            warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning),
            rasterio.open(path, driver=RASTER_DRIVERS[path.suffix.lower()]) as raster,
        ):
            if not raster.count:
                raise InputError(f"{path} has no bands of its own. Save one of its variables as a GeoTIFF.")
            yield raster
    except rasterio.errors.RasterioError as error:
        raise InputError(f"Cannot read {path} as a raster: {error}") from error


def sample_bands(footprints: Footprints, path: Path) -> list[Floats]:
    """Every band's value at each item."""
    with open_raster(path) as raster:
        x, y = _positions_on(footprints, raster, path)
        return [_pixels_at(raster, band, x, y) for band in raster.indexes]


def _sample_raster(footprints: Footprints, path: Path, band: str | None) -> pa.Array:
    with open_raster(path) as raster:
        if (band or "1") not in map(str, raster.indexes) or (band is None and raster.count > 1):
            raise InputError(f"{path} has {raster.count} bands. Name one, as in {path.name}:1.")
        return pa.array(_pixels_at(raster, int(band or 1), *_positions_on(footprints, raster, path)), from_pandas=True)


def _positions_on(footprints: Footprints, raster: Any, path: Path) -> tuple[Floats, Floats]:
    x, y = _positions_in(footprints, raster.crs.to_wkt() if raster.crs else None, path)
    if raster.crs and raster.crs.is_geographic:  # climate grids often run from 0 to 360 degrees
        x = np.where(x < raster.bounds.left, x + 360, x)
    return x, y


def _pixels_at(raster: Any, band: int, x: Floats, y: Floats) -> Floats:
    """A band's scaled value at each point; NaN outside the raster and where it has no data."""
    with np.errstate(invalid="ignore"):  # a place that the raster's projection cannot show is infinite
        columns, rows, _ = np.floor(np.reshape(~raster.transform, (3, 3)) @ [x, y, np.ones(len(x))])
    inside = np.flatnonzero((rows >= 0) & (rows < raster.height) & (columns >= 0) & (columns < raster.width))
    values = np.full(len(x), np.nan)
    if not len(inside):
        return values
    windows = rows[inside] // WINDOW_SIDE * raster.width + columns[inside] // WINDOW_SIDE
    order = np.argsort(windows)
    for items in np.split(inside[order], np.flatnonzero(np.diff(windows[order])) + 1):
        row, column = rows[items].astype(int), columns[items].astype(int)
        window = (row.min(), row.max() + 1), (column.min(), column.max() + 1)
        pixels = raster.read(band, window=window, masked=True)
        values[items] = pixels[row - row.min(), column - column.min()].astype(float).filled(np.nan)
    return np.asarray(values * raster.scales[band - 1] + raster.offsets[band - 1])


def _sample_polygons(footprints: Footprints, path: Path, part: str | None, name: str, encoding: str | None) -> pa.Array:
    import shapely

    source = formats.open_source(path, encoding)
    geometry = source.layout.options.get("geometry")
    if not isinstance(geometry, str):
        raise InputError(
            f"{option('sample', name)}: {path} is neither a polygon layer nor a raster ({', '.join(RASTER_DRIVERS)})."
        )
    others = [column for column in source.columns if column != geometry]
    column = find_column(others, part or name) or (others[0] if len(others) == 1 and not part else None)
    if column is None:
        raise InputError(
            f"{path} has no column {part or name!r}. Name one of {listing(others, 12)}, as in {name}={path}:COLUMN."
        )
    layer = source.read([column, geometry])
    try:
        polygons = read_geometries(layer[geometry])
    except CellError as error:
        raise InputError(f"{path}, row {error.row + 1:,}: {error.complaint}.") from error
    # Sorted, so that where polygons overlap the order of their rows does not decide. Those without a value come last.
    order = pc.sort_indices(layer[column]).to_numpy()
    layer, polygons = layer.take(order), polygons[order]
    crs = source.layout.options.get("crs")
    points = shapely.points(*_positions_in(footprints, None if crs == "none" else crs, path))
    holders, items = shapely.STRtree(points).query(polygons, "intersects")
    first = np.full(len(points), len(polygons))
    np.minimum.at(first, items, holders)
    values = layer[column].combine_chunks().take(pa.array(first, mask=first == len(polygons)))
    # Integer fields of polygons are codes, such as an ecoregion's, and so categories.
    return values.cast(pa.float64()) if pa.types.is_floating(values.type) else as_names(values)
