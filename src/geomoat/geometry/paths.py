"""Shapes as one array of vertices in their own CRS: from boxes, from Shapely, and back to Shapely."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geomoat.geometry import earth
from geomoat.model.arrays import Floats, Ints

Geometries = NDArray[Any]

END, LINE, SHELL, HOLE = range(4)
"""The edge that leaves a vertex: none (a point, or a path's last vertex), or part of a line or of a ring."""

MOST_VERTICES = 1_000_000
SHORT_EDGE = 150.0
"""Metres. No edge this short strays from its chord by more than MOST_BEND."""
LONGEST_EDGE = 4000.0
MOST_BEND = 0.002
POLAR_LATITUDE = 85.0
MOST_POLAR_BEND = 0.05
"""Metres. Near a pole, edges are also cut until a line in degrees between their ends strays no further than this."""


class Paths(NamedTuple):
    xy: Floats
    edges: Ints
    owners: Ints
    """Each vertex's item, ascending."""


def of_boxes(boxes: Floats) -> Paths:
    has_area = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    edges = np.outer(np.where(has_area, SHELL, LINE), [1, 1, 1, 1, END]).astype(np.uint8).ravel()
    corners = boxes[:, [0, 1, 2, 1, 2, 3, 0, 3, 0, 1]].reshape(-1, 2)
    return _without_repeats(Paths(corners, edges, np.arange(len(boxes)).repeat(5)))


def of_geometries(geometries: Geometries) -> Paths:
    import shapely

    parts, owners = simple_parts(_made_valid(geometries))
    is_area = shapely.get_type_id(parts) == shapely.GeometryType.POLYGON
    has_holes = shapely.get_num_interior_rings(parts) > 0
    rings, polygons = shapely.get_rings(parts[has_holes], return_index=True)
    paths = np.concatenate([parts[~has_holes], rings])
    owners = np.concatenate([owners[~has_holes], owners[has_holes][polygons]])
    ring_kinds = np.where(np.diff(polygons, prepend=-1) > 0, SHELL, HOLE)
    kinds = np.concatenate([np.where(is_area[~has_holes], SHELL, LINE), ring_kinds]).astype(np.uint8)

    order = np.argsort(owners, kind="stable")
    xy, path = shapely.get_coordinates(paths[order], return_index=True)
    edges = kinds[order][path]
    edges[np.diff(path, append=-1) != 0] = END
    return _without_repeats(Paths(xy, edges, owners[order][path]))


def _without_repeats(paths: Paths) -> Paths:
    keep = (paths.edges == END) | (paths.xy != np.roll(paths.xy, -1, axis=0)).any(axis=1)
    return paths if keep.all() else Paths(paths.xy[keep], paths.edges[keep], paths.owners[keep])


def _made_valid(geometries: Geometries) -> Geometries:
    """The same ground, with no area covered twice, so that inside and outside are well defined."""
    import shapely

    geometries = geometries.copy()
    invalid = ~shapely.is_valid(geometries)
    geometries[invalid] = shapely.make_valid(geometries[invalid], method="structure")
    mixed = shapely.get_type_id(geometries) == shapely.GeometryType.GEOMETRYCOLLECTION
    if mixed.any():
        geometries[mixed] = shapely.union_all(geometries[mixed, None], axis=1)
    return geometries


def simple_parts(geometries: Geometries) -> tuple[Geometries, Ints]:
    """The points, lines and polygons that the geometries consist of, and the geometry that each came from."""
    import shapely

    owners = np.arange(len(geometries))
    while (several := shapely.get_type_id(geometries) >= shapely.GeometryType.MULTIPOINT).any():
        parts, whole = shapely.get_parts(geometries[several], return_index=True)
        geometries = np.concatenate([geometries[~several], parts])
        owners = np.concatenate([owners[~several], owners[several][whole]])
    return geometries, owners


def unwrapped(geometries: Geometries) -> Geometries:
    """Shapes in degrees, with those that jump or are cut at the antimeridian made to run on past 180."""
    import shapely

    west, _, east, _ = shapely.bounds(geometries).T
    geometries = geometries.copy()
    wide = np.flatnonzero(east - west > 180)
    moved = shapely.transform(geometries[wide], lambda xy: xy + (xy < 0) * [360, 0])
    west, _, east, _ = shapely.bounds(moved).T
    narrow = (west < east) & (east - west < 90)
    geometries[wide[narrow]] = moved[narrow]
    return geometries


def on_earth(paths: Paths, crs: str) -> Paths:
    """The paths in longitude and latitude, with vertices added until chords follow the edges that the CRS draws."""
    for _ in range(5):  # an edge that bends unevenly needs more than one round
        lon, lat = earth.lon_lat(paths.xy[:, 0], paths.xy[:, 1], crs)
        if (off_earth := earth.off_earth(lon, lat)).any():
            raise earth.FootprintError(int(paths.owners[off_earth.argmax()]), earth.OFF_EARTH)
        placed = paths._replace(xy=np.column_stack([lon, lat]))
        pieces = _pieces(paths, placed.xy, crs)
        if (pieces == 1).all():
            break
        paths = subdivided(paths, pieces)
    return placed


def _pieces(paths: Paths, lon_lat: Floats, crs: str) -> Ints:
    """How many pieces each edge needs."""
    span = np.hypot(*np.diff(lon_lat, axis=0).T) * earth.METRES_PER_DEGREE
    long = np.flatnonzero((span > SHORT_EDGE) & (paths.edges[:-1] != END))
    start, stop = earth.earth_centred(*lon_lat[long].T), earth.earth_centred(*lon_lat[long + 1].T)
    x, y = (paths.xy[long] + paths.xy[long + 1]).T / 2
    middle = earth.earth_centred(*earth.lon_lat(x, y, crs))
    across = np.cross(start, stop - start)
    across /= np.maximum(np.linalg.norm(across, axis=1, keepdims=True), 1)
    bend = np.abs(((middle - start) * across).sum(axis=1)) / MOST_BEND
    polar = np.flatnonzero(np.abs(lon_lat[long, 1]) > POLAR_LATITUDE)
    lon, lat = (lon_lat[long[polar]] + earth.wrapped(lon_lat[long[polar] + 1] - lon_lat[long[polar]]) / 2).T
    stray = np.abs(((earth.earth_centred(lon, lat) - start[polar]) * across[polar]).sum(axis=1))
    bend[polar] = np.fmax(bend[polar], stray / MOST_POLAR_BEND)
    length = np.linalg.norm(middle - start, axis=1) + np.linalg.norm(stop - middle, axis=1)
    pieces = np.ones(len(lon_lat), np.int64)
    pieces[long] = np.ceil(np.fmax(1, np.fmax(np.sqrt(bend), length / LONGEST_EDGE)))
    return pieces


def subdivided(paths: Paths, pieces: Ints) -> Paths:
    """The paths with each edge cut into its number of equal pieces."""
    source = np.arange(len(pieces)).repeat(pieces)
    along = (np.arange(len(source)) - (pieces.cumsum() - pieces)[source]) / pieces[source]
    steps = np.diff(paths.xy, axis=0, append=paths.xy[-1:])
    return Paths(paths.xy[source] + along[:, None] * steps[source], paths.edges[source], paths.owners[source])


def to_geometries(paths: Paths) -> Geometries:
    import shapely

    first = np.roll(paths.edges == END, 1)
    path, kinds = first.cumsum() - 1, paths.edges[first]
    made = np.empty(len(kinds), object)
    made[kinds == END] = shapely.points(paths.xy[first][kinds == END])
    for chosen, make in ((kinds == LINE, shapely.linestrings), (kinds >= SHELL, shapely.linearrings)):
        if chosen.any():
            make(paths.xy[chosen[path]], indices=path[chosen[path]], out=made)
    if (is_ring := kinds >= SHELL).any():
        made[kinds == SHELL] = shapely.polygons(made[is_ring], indices=(kinds[is_ring] == SHELL).cumsum() - 1)
    return _assembled(made[kinds != HOLE], kinds[kinds != HOLE], paths.owners[first][kinds != HOLE])


def _assembled(parts: Geometries, kinds: Ints, owners: Ints) -> Geometries:
    """One geometry for each item: its only part, or a collection of its parts."""
    import shapely

    first = np.flatnonzero(np.diff(owners, prepend=-1))
    whole, several = parts[first], np.bincount(owners) > 1
    alike = np.minimum.reduceat(kinds, first) == np.maximum.reduceat(kinds, first)
    for chosen, make in (
        (alike[owners] & (kinds == END), shapely.multipoints),
        (alike[owners] & (kinds == LINE), shapely.multilinestrings),
        (alike[owners] & (kinds == SHELL), shapely.multipolygons),
        (~alike[owners], shapely.geometrycollections),
    ):
        if (chosen := chosen & several[owners]).any():
            make(parts[chosen], indices=owners[chosen], out=whole)
    return whole
