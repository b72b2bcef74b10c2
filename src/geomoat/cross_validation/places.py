"""The catalogue of the rows of X: from places that were given apart, or from the columns of X."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from geomoat.cross_validation.alignment import Alignment
from geomoat.cross_validation.columns import SIDES, columns_of, comparable, geometry_of, index_of
from geomoat.ingest.locations import PLACE_OPTIONS
from geomoat.ingest.rows import Rows
from geomoat.io.cells import find_column
from geomoat.io.geometries import read_geometries
from geomoat.model.arrays import Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import listing
from geomoat.model.errors import InputError
from geomoat.model.options import Request
from geomoat.model.stages import ReadOptions
from geomoat.problem.histograms import interaction_columns
from geomoat.workflows.split import read

COORDINATES = {2: ("xy", ("x", "y")), 4: ("bbox", SIDES)}


class GivenPlaces:
    """Places that are read once, and that each X is aligned with."""

    def __init__(self, places: Any, request: Request) -> None:
        table, columns = _as_table(places)
        self.request = request.changed(**(columns | dict(request.given)))
        catalog = read([table], self.request)
        self.items = np.concatenate(catalog.row_items)
        self.alignment = _alignment(places, catalog, self.items)
        self.catalog = replace(catalog, sources=())

    def catalog_of(self, X: Any) -> Catalog:
        items = self.items if X is None else self.items[self.alignment.rows_of(X)]
        kept, row_items = np.unique(items, return_inverse=True)
        catalog = self.catalog if len(kept) == len(self.catalog) else self.catalog.take(kept)
        return replace(catalog, row_items=(row_items,))


class PlacesInX:
    """Places that are read from each X. Only the columns that the options name are read, so features change nothing."""

    def __init__(self, request: Request) -> None:
        self.request = request if "id" in request.given else request.changed(id="none")

    def catalog_of(self, X: Any) -> Catalog:
        options = self.request.options(ReadOptions)
        is_named = any(getattr(options, name) for name in PLACE_OPTIONS)
        geometry = geometry_of(X)
        if X is None or not (is_named or geometry is not None or options.time or options.no_locations):
            raise InputError(
                "SpatialKFold has no places. Give it some, pass a GeoDataFrame as X, or name the columns of X that "
                "hold them, as in xy=('lon', 'lat') or xy=(0, 1)."
            )
        columns, chosen = columns_of(X), {}
        for name in _named_columns(options):
            if found := find_column(columns, name) or _at_position(list(columns), name):
                chosen[name] = columns[found]
        if missing := [name for name in options.xy or options.bbox or () if name not in chosen]:
            raise InputError(f"X has no column {missing[0]!r}. It has {listing(list(columns), 12)}.")
        if geometry is not None and (options.geometry or not is_named):
            table = geometry.to_frame(geometry.name).assign(**{name: each.array for name, each in chosen.items()})
            table = table.reset_index(drop=True)
        else:
            table = pa.table({name: _as_arrow(column) for name, column in chosen.items()})
        return replace(read([table], self.request), sources=())


def _named_columns(options: ReadOptions) -> Iterator[str]:
    """The names that the options may mean as columns."""
    yield from options.xy or options.bbox or ()
    single = options.id, options.geometry, options.tile_id, options.crs, options.frame, options.time, options.within
    several = *options.group, options.feature_id, *options.balance, *options.size_by, *options.value, options.label
    for name in filter(None, (*single, *several, *(each.column for each in options.only))):
        yield from interaction_columns(name)


def _at_position(names: list[str], name: str) -> str | None:
    is_position = name.removeprefix("-").isdecimal() and -len(names) <= int(name) < len(names)
    return names[int(name)] if is_position else None


def _as_arrow(column: Any) -> Any:
    if hasattr(column, "to_arrow"):
        return column.to_arrow()
    return column if isinstance(column, pa.Array | pa.ChunkedArray) else pa.array(column, from_pandas=True)


def _as_table(places: Any) -> tuple[Any, dict[str, Any]]:
    """Something that can be read, and the options that say how."""
    if hasattr(places, "to_frame") and hasattr(places, "crs"):
        return places.to_frame("geometry").reset_index(drop=True), {"id": "none"}
    if not isinstance(places, np.ndarray | list | tuple):
        return places, {}
    array = np.asarray(places)
    if array.ndim == 1 and len(array) and hasattr(array[0], "wkb"):
        import shapely

        return pa.table({"geometry": shapely.to_wkb(array)}), {"id": "none", "geometry": "geometry"}
    if array.ndim != 2 or array.shape[1] not in COORDINATES:
        raise InputError(
            f"places has the shape {array.shape}. Give a row for each item: x and y, or west, south, east and north."
        )
    option, columns = COORDINATES[array.shape[1]]
    return pa.table(dict(zip(columns, array.T, strict=True))), {"id": "none", option: columns}


def _alignment(places: Any, catalog: Catalog, items: Ints) -> Alignment:
    """What X can be compared with: the places' index, and their columns as they were given."""
    options, footprints, source = catalog.options, catalog.footprints, catalog.sources[0]
    names = {found for name in _named_columns(options) if (found := find_column(source.columns, name))}
    columns = columns_of(source.read(sorted(names))) if names and len(catalog.sources) == 1 else {}
    shapes = find_column(columns, options.geometry or "")
    if shapes:
        coordinates = comparable({}, read_geometries(columns.pop(shapes)))
        west, south, east, north = coordinates.values()
        are_points = np.array_equal(west, east) and np.array_equal(south, north)
        coordinates = dict(islice(coordinates.items(), 2 if are_points else 4))
    else:
        sides = [find_column(columns, name) for name in options.xy or options.bbox or ()]
        part = Rows(catalog.sources).parts[0]
        coordinates = comparable({name: part.numbers(name) for name in sides if name})
    is_all_of_it = bool(coordinates) and footprints is not None and footprints.outlines is None and not catalog.scenes
    tells_apart = catalog.times, catalog.links, catalog.features, catalog.frames
    ties_are_alike = is_all_of_it and all(each is None for each in tells_apart)
    others = comparable({name: column for name, column in columns.items() if name not in coordinates})
    return Alignment(len(items), index_of(places), coordinates, others, bool(shapes), ties_are_alike)
