"""Labelled objects: read from layers, put in a raster's pixels, and clipped to its tiles.

They are held as WKB, since Shapely's objects are several times the size.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely

from geomoat.geometry import earth
from geomoat.geometry.paths import Geometries
from geomoat.ingest import columns, counts, spelling
from geomoat.ingest.coordinates import crs_code
from geomoat.ingest.locations import place_options
from geomoat.ingest.objects import ONE_CLASS
from geomoat.ingest.rows import Part, Rows
from geomoat.io.cells import CellError
from geomoat.io.formats import RASTER_SUFFIXES, open_source
from geomoat.io.geometries import read_geometries
from geomoat.model.arrays import Floats, Ints
from geomoat.model.diagnostics import option, tell
from geomoat.model.errors import InputError, UnclearInputError
from geomoat.model.stages import ReadOptions
from geomoat.tiling.options import TileOptions
from geomoat.tiling.rasters import Raster

LONGEST_EDGE_METRES = 500
"""Longer edges get more vertices before they are reprojected, since they bend."""


@dataclass(frozen=True)
class Layer:
    """Geometries in one CRS. Without a CRS, they are in the raster's coordinates."""

    name: str
    cells: pa.ChunkedArray
    crs: str | None

    def take(self, rows: Ints) -> "Layer":
        """These ascending rows. Arrow's own `take` would first join all chunks, which copies the whole layer."""
        ends = np.cumsum([len(chunk) for chunk in self.cells.chunks])
        owns = zip(self.cells.chunks, np.split(rows, np.searchsorted(rows, ends[:-1])), ends, strict=True)
        return replace(self, cells=pa.chunked_array([chunk.take(own - end + len(chunk)) for chunk, own, end in owns]))

    def shapes(self, crs: str | None) -> Geometries:
        """The geometries in this CRS. None for one that is missing, or that the CRS cannot hold."""
        try:
            shapes = read_geometries(self.cells)
        except CellError as error:
            raise InputError(f"A geometry of {self.name} cannot be read: {error.complaint}.") from error
        shapes[~np.isfinite(shapely.bounds(shapes)).all(axis=1)] = None
        own = self.crs
        if own is None or crs is None or own == crs or earth.is_local(own) or earth.is_local(crs):
            return shapes
        longest = LONGEST_EDGE_METRES / (earth.METRES_PER_DEGREE if earth.in_degrees(own) else 1)
        lengths = shapely.length(shapes)
        is_long = (lengths > longest) & (lengths < 1e6 * longest)
        shapes[is_long] = shapely.segmentize(shapes[is_long], longest)
        xy, owners = shapely.get_coordinates(shapes, return_index=True)
        xy = np.column_stack(earth.from_lon_lat(*earth.lon_lat(xy[:, 0], xy[:, 1], own), crs))
        shapely.set_coordinates(shapes, np.nan_to_num(xy, posinf=0, neginf=0))
        shapes[owners[~np.isfinite(xy).all(axis=1)]] = None
        return shapes


@dataclass(frozen=True)
class Objects:
    """The rows of all layers, numbered on from each other."""

    layers: Sequence[Layer]
    classes: tuple[str, ...]
    codes: Ints
    """Each object's class."""
    features: Ints | None = None
    """A number that is the same for the rows of one object, if a column says which those are."""

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Ints) -> "Objects":
        """These ascending rows."""
        ends = np.cumsum([len(layer.cells) for layer in self.layers])
        owns = zip(self.layers, np.split(rows, np.searchsorted(rows, ends[:-1])), ends, strict=True)
        return Objects(
            [layer.take(own - end + len(layer.cells)) for layer, own, end in owns], self.classes, self.codes[rows]
        )

    def shapes(self, crs: str | None) -> Geometries:
        return np.concatenate([layer.shapes(crs) for layer in self.layers])


def read_objects(options: TileOptions, encoding: str | None, raster: Raster) -> Objects:
    for path in options.labels:
        if isinstance(path, Path) and path.suffix.lower() in RASTER_SUFFIXES:
            raise InputError(f"{path} is a raster. Give it as {option('masks', path)}, in place of {option('labels')}.")
    rows = Rows([open_source(table, encoding) for table in options.labels])
    if not len(rows):
        raise InputError(f"{rows} has no rows.")
    layers = [layer_of(part, raster) for part in rows.parts if len(part)]
    features = None
    if options.feature_id and not columns.is_none(options.feature_id):
        count, keys = spelling.encode_keys(rows.keys(options.feature_id), spelling.same_id, options.feature_id)
        features = np.where(keys < 0, count + np.arange(len(rows)), keys)
    return Objects(layers, *_classes(rows, options.label), features)


def layer_of(part: Part, raster: Raster) -> Layer:
    """The geometries of a layer, or the points of a table."""
    place = ReadOptions(is_second_file=True)
    place = place.adopting(place_options(part, place))
    crs = place.crs
    if crs and part.find(crs):
        if len(stated := Rows([part.source]).text(crs).drop_null().unique()) != 1:
            raise InputError(f"The rows of {part.source} are not in one CRS. Save them as a layer.")
        crs = stated[0].as_py()
    if place.geometry:
        cells = part.column(place.geometry)
    elif place.xy:
        xy = np.column_stack([part.numbers(name) for name in place.xy])
        cells = pa.array(shapely.to_wkb(shapely.points(xy)), pa.large_binary(), mask=np.isnan(xy).any(axis=1))
        if crs is None and raster.on_earth and (abs(xy) <= 180).all(axis=1).any():
            crs = earth.LON_LAT
    else:
        raise InputError(f"{part.source} has no geometries. Give a layer, such as a GeoPackage or GeoJSON.")
    chunks = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
    return Layer(str(part.source), chunks, crs_code(crs) if crs else raster.crs)


def _classes(rows: Rows, label: str | None) -> tuple[tuple[str, ...], Ints]:
    column = label or columns.label_options(rows).get("label")
    if column is None or columns.is_none(column):
        if column is None:
            tell(f"All labels are of one class, {ONE_CLASS!r}. {option('label')} names a column of classes.")
        return (ONE_CLASS,), np.zeros(len(rows), np.int32)
    classes, by_row = counts.unified(counts.of_labels(rows, column, np.arange(len(rows)), len(rows)), ())
    held = np.diff(by_row.indptr)
    if held.max() > 1:
        raise UnclearInputError(f"{rows.place(int(held.argmax()))} has several classes in {column}.", {"label": "none"})
    names = list(classes)
    if not held.all():
        tell(f"Labels with no {column} ({np.count_nonzero(held == 0):,}) are given the class {ONE_CLASS!r}.")
        names = list({*classes, ONE_CLASS})
    names.sort(key=lambda name: (int(name) if name.isdecimal() else math.inf, name))
    numbers = {name: at for at, name in enumerate(names)}
    codes = np.full(len(rows), numbers.get(ONE_CLASS, 0), np.int32)
    codes[held > 0] = np.array([numbers[name] for name in classes], int)[by_row.indices]
    return tuple(names), codes


def beside(shapes: Geometries, raster: Raster) -> Geometries:
    """Shapes in the raster's CRS, with their longitudes running past 180 degrees where the raster's do."""
    west, _, east, _ = raster.bounds()
    if not (raster.crs and earth.in_degrees(raster.crs)) or max(-west, east) <= 180:
        return shapes
    xy, owners = shapely.get_coordinates(shapes, return_index=True)
    firsts = xy[np.searchsorted(owners, owners), 0]
    firsts -= 360 * np.round((firsts - (west + east) / 2) / 360)
    xy[:, 0] -= 360 * np.round((xy[:, 0] - firsts) / 360)
    return np.asarray(shapely.set_coordinates(shapes.copy(), xy))


def as_areas(shapes: Geometries, raster: Raster, width: float) -> Geometries:
    """Shapes in the raster's CRS as valid polygons in its pixels. Points and lines are given this width."""
    areas: Geometries = shapely.transform(beside(shapes, raster), raster.to_pixels)
    is_area = np.isin(shapely.get_type_id(areas), (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON))
    broken = is_area & ~shapely.is_valid(areas)
    areas[broken] = shapely.make_valid(areas[broken], method="structure", keep_collapsed=False)
    is_thin = shapely.get_dimensions(areas) < 2
    areas[~is_area] = shapely.buffer(areas[~is_area], width / 2 * is_thin[~is_area], quad_segs=4)
    return areas


def clipped(areas: Geometries, windows: Ints) -> Geometries:
    """The part of each area in its window. Equal windows come together, and take one call."""
    bounds, parts = shapely.bounds(areas), areas.copy()
    cut = np.flatnonzero((bounds[:, :2] < windows[:, :2]).any(axis=1) | (bounds[:, 2:] > windows[:, 2:]).any(axis=1))
    for run in _runs(cut, windows[cut]):
        window = windows[run[0]].tolist()
        try:
            parts[run] = shapely.clip_by_rect(areas[run], *window)
        except shapely.errors.GEOSException:  # the quick method fails where a sliver collapses
            parts[run] = shapely.buffer(shapely.intersection(areas[run], shapely.box(*window)), 0)
    return parts


def _runs(members: Ints, keys: Ints | Floats) -> Iterator[Ints]:
    if len(members):
        yield from np.split(members, np.flatnonzero(np.diff(keys, axis=0).any(axis=1)) + 1)
