"""Shapes at the poles, where a straight line in degrees is not straight on the ground."""

from __future__ import annotations

from typing import Any

import numpy as np

from geomoat.geometry import earth, paths
from geomoat.geometry.paths import END, HOLE, LINE, SHELL, Geometries, Paths
from geomoat.model.arrays import Flags, Floats, Ints

PLANES = {1: "EPSG:32661", -1: "EPSG:32761"}
"""The polar stereographic CRS of each pole."""
BESIDE_POLE = 89.0
HIGH_LATITUDE = 60.0


def pole_of(geometries: Geometries, bounds: Floats) -> Ints:
    """For shapes in degrees: 1 or -1 where the edges are straight on the map of the north or south pole, else 0.

    These go round a pole, or lie beside one without following the graticule.
    """
    import shapely

    west, south, east, north = bounds.T
    is_beside = (north > BESIDE_POLE) | (south < -BESIDE_POLE)
    found = np.zeros(len(bounds), np.int8)
    for item in np.flatnonzero((is_beside | (east - west > 180)) & (south * north > 0)):
        parts = paths.simple_parts(geometries[item : item + 1])[0]
        rings = [*shapely.get_rings(parts), *parts[shapely.get_dimensions(parts) == 1]]
        if any(_is_polar(shapely.get_coordinates(ring)) for ring in rings):
            found[item] = np.sign(north[item])
    return found


def _is_polar(ring: Floats) -> bool:
    """Whether a ring goes round a pole, or lies beside one with edges that are neither meridians nor parallels."""
    across, up = np.diff(ring, axis=0).T
    latitude = np.abs(ring[:, 1])
    runs_along_pole = (latitude[1:] == 90) & (up == 0) & (across != 0)
    spans_map = (np.abs(across) == 360) & ((np.roll(across, 1) == 0) & (np.roll(up, 1) != 0))
    if runs_along_pole.any() or spans_map.any() or latitude.max() > 90:
        return False
    goes_round = abs(earth.wrapped(across).sum()) > 180 and (ring[0] == ring[-1]).all()
    is_beside = latitude.max() > BESIDE_POLE or (np.abs(across).max() > 180 and latitude.min() > HIGH_LATITUDE)
    return bool(goes_round or (is_beside and ((across != 0) & (up != 0)).any()))


def on_plane(geometries: Geometries, crs: str, pole: int) -> Geometries:
    """The geometries in the pole's stereographic projection."""
    import shapely

    def move(xy: Floats) -> Floats:
        lon, lat = earth.lon_lat(xy[:, 0], xy[:, 1], crs)
        return np.column_stack(earth.from_lon_lat(lon % 360, lat, PLANES[pole]))

    return np.asarray(shapely.transform(geometries, move))


def seam_edges(traced: Paths) -> Flags:
    """The edges whose longitude jumps by a turn. Only a path that goes round a pole cannot be drawn without one."""
    return np.asarray((np.abs(np.diff(traced.xy[:, 0], append=0)) > 180) & (traced.edges != END))


def to_geometry(traced: Paths) -> Any:
    """One item's paths as a valid geometry from -180 to 180 degrees, closed along the pole that it goes round."""
    import shapely

    starts = np.flatnonzero(np.roll(traced.edges == END, 1))
    parts: list[Any] = []
    for xy, kind in zip(np.split(traced.xy, starts[1:]), traced.edges[starts], strict=True):
        if kind == END:
            parts.append(shapely.Point(xy[0]))
        elif kind == LINE:
            parts.append(_wrapped_to_map(shapely.LineString(_unwrapped(xy))))
        elif kind == SHELL:
            parts.append(_polygon_of(xy))
        elif kind == HOLE:
            parts[-1] = parts[-1].difference(_polygon_of(xy))
    return shapely.union_all(parts)


def _unwrapped(xy: Floats) -> Floats:
    return np.column_stack([np.unwrap(xy[:, 0], period=360), xy[:, 1]])


def _polygon_of(ring: Floats) -> Any:
    import shapely

    start = np.abs(ring[:-1, 1]).argmax()  # no edge lies between this vertex and the pole
    xy = _unwrapped(np.vstack([ring[start:-1], ring[: start + 1]]))
    if abs(xy[-1, 0] - xy[0, 0]) > 180:
        pole = np.copysign(90, xy[0, 1])
        xy = np.vstack([xy, [xy[-1, 0], pole], [xy[0, 0], pole]])
    return _wrapped_to_map(shapely.make_valid(shapely.Polygon(xy), method="structure", keep_collapsed=False))


def _wrapped_to_map(shape: Any) -> Any:
    """The shape cut at the antimeridian, with all its pieces moved between -180 and 180 degrees."""
    import shapely

    # The grid lets the two ends of a ring meet again after one of them is moved by a turn.
    turns = [shapely.transform(shape, lambda xy, turn=turn: xy + np.array([turn, 0])) for turn in (-360, 0, 360)]
    pieces = shapely.get_parts(shapely.intersection(turns, shapely.box(-180, -90, 180, 90), grid_size=1e-10))
    return shapely.union_all(pieces[shapely.get_dimensions(pieces) == shapely.get_dimensions(shape)], grid_size=1e-10)
