"""Where items lie: on Earth, on a plane, or in the pixel frames of scenes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from geomoat.compute.workers import on_threads
from geomoat.geometry import earth, paths, poles
from geomoat.geometry.earth import FootprintError, refuse
from geomoat.geometry.outlines import Outlines
from geomoat.geometry.paths import Geometries, Paths
from geomoat.geometry.tree import KDTree
from geomoat.model.arrays import Floats, Ints
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError
from geomoat.model.values import Distance, Unit

FRAME_GAP = 1e9
"""Each frame is a plane of its own. They lie this far apart along z, so that no search reaches from one to another."""
HEMISPHERE_REACH = 8.9e6
BATCH = 1 << 15
MISSING = f"is missing or empty. Give it a location, or leave its row out with {option('where')}."


@dataclass(frozen=True, eq=False)
class Footprints:
    """The shape of each item, with a bounding sphere for the neighbour search."""

    unit: Unit
    """'m' on Earth, 'px' in frames, and '' on a plane without a CRS."""
    bounds: Floats
    """West, south, east, north: degrees on Earth, where east runs on past 180 across the antimeridian."""
    centres: Floats
    """Earth-centred metres; on a plane x, y and a z that keeps frames apart."""
    reach: Floats
    """The radius about the centre that holds the footprint."""
    frames: Ints | None = None
    outlines: Outlines | None = None
    """None if every footprint is exactly its bounds."""
    unit_metres: float | None = None
    """The length of a plane's unit, where a local CRS states it."""

    def __len__(self) -> int:
        return len(self.reach)

    @property
    def on_earth(self) -> bool:
        return self.unit == "m"

    @property
    def extent(self) -> float:
        """The diagonal of the box about the centres, or 1 if they all coincide."""
        return float(np.linalg.norm(np.ptp(self.centres[:, : 3 if self.on_earth else 2], axis=0))) or 1.0

    @cached_property
    def tree(self) -> KDTree:
        return KDTree.over(self.centres)

    @classmethod
    def from_boxes(
        cls, west: Any, south: Any, east: Any, north: Any, crs: str | None, frames: Ints | None = None
    ) -> Footprints:
        """Rectangles along the axes of the CRS. In degrees, west greater than east crosses the antimeridian."""
        if crs is not None and earth.is_local(crs):
            return cls.from_boxes(west, south, east, north, None, frames)._in_units_of(crs)
        boxes = np.stack([west, south, east, north], axis=1, dtype=float, casting="unsafe")
        if not np.isfinite(boxes).all():  # far quicker than row by row
            refuse(~np.isfinite(boxes).all(axis=1), MISSING)
        if crs is not None and earth.in_degrees(crs):
            boxes[boxes[:, 0] > boxes[:, 2], 2] += 360
        for low, high in ((0, 2), (1, 3)):
            swapped = boxes[:, low] > boxes[:, high]
            boxes[swapped, low], boxes[swapped, high] = boxes[swapped, high], boxes[swapped, low]
        if crs is None or earth.is_lon_lat(crs):
            return _of_boxes(boxes, crs is not None, frames)
        if crs.upper() == "EPSG:3857" or (boxes[:, :2] == boxes[:, 2:]).all():  # these stay boxes in degrees
            corners = (*earth.lon_lat(boxes[:, 0], boxes[:, 1], crs), *earth.lon_lat(boxes[:, 2], boxes[:, 3], crs))
            refuse(earth.off_earth(*corners[:2]) | earth.off_earth(*corners[2:]), earth.OFF_EARTH)
            return cls.from_boxes(*corners, earth.LON_LAT)
        return _of_paths_in_batches(lambda batch: paths.of_boxes(boxes[batch]), np.full(len(boxes), 5), crs, frames)

    @classmethod
    def from_points(cls, x: Any, y: Any, crs: str | None, size: float = 0.0, frames: Ints | None = None) -> Footprints:
        """Points, or squares about them along the axes of the CRS. `size` is in metres or the plane's unit."""
        x, y = np.asarray(x, float), np.asarray(y, float)
        if crs is None or not size or earth.is_local(crs):
            return cls.from_boxes(x - size / 2, y - size / 2, x + size / 2, y + size / 2, crs, frames)
        refuse(~np.isfinite(x + y), MISSING)
        refuse(earth.off_earth(*earth.lon_lat(x, y, crs)), earth.OFF_EARTH)
        across, up = earth.half_sides(x, y, crs, size)
        south, north = y - up, y + up
        if earth.in_degrees(crs):
            across = np.where(np.abs(y) + up < 90, np.minimum(across, 180), 180)
            south, north = south.clip(-90), north.clip(max=90)
        return cls.from_boxes(x - across, south, x + across, north, crs)

    @classmethod
    def from_geometries(cls, geometries: Any, crs: str | None, frames: Ints | None = None) -> Footprints:
        """Any Shapely geometries. Heights are ignored, and invalid polygons are read as the area that they enclose."""
        import shapely

        if crs is not None and earth.is_local(crs):
            return cls.from_geometries(geometries, None, frames)._in_units_of(crs)
        geometries = np.asarray(geometries, object)
        sizes = shapely.get_num_coordinates(geometries)
        refuse(sizes > paths.MOST_VERTICES, f"has over {paths.MOST_VERTICES:,} vertices. Simplify it.")
        boxes = shapely.bounds(geometries)
        refuse(~np.isfinite(boxes).all(axis=1), MISSING)
        if crs is not None and earth.in_degrees(crs) and (boxes[:, 2] - boxes[:, 0] > 180).any():
            geometries = paths.unwrapped(geometries)
            boxes = shapely.bounds(geometries)
        west, south, east, north = boxes.T
        area = (east - west) * (north - south)
        if sizes.max(initial=0) <= 5:
            fills_box = (area > 0) & (shapely.area(geometries) >= area * (1 - 1e-12))
            if (fills_box | (sizes == 1)).all():
                return cls.from_boxes(west, south, east, north, crs, frames)
        if crs is not None and earth.in_degrees(crs) and (pole := poles.pole_of(geometries, boxes)).any():
            return _with_polar(geometries, pole, crs)
        return _of_paths_in_batches(lambda batch: paths.of_geometries(geometries[batch]), sizes, crs, frames)

    def _in_units_of(self, crs: str) -> Footprints:
        return replace(self, unit_metres=earth.unit_metres(crs))

    @classmethod
    def concatenate(cls, parts: Sequence[Footprints]) -> Footprints:
        """The parts' footprints, end to end. Frame codes must mean the same in every part."""
        if len({part.unit for part in parts}) > 1:
            raise InputError("Some footprints are on Earth and some in pixels or without a CRS. Give all a CRS.")
        if len(parts) == 1:
            return parts[0]
        units = {part.unit_metres for part in parts} - {None}
        if len(units) > 1:
            raise InputError("The inputs' local CRSs have different units. Save them all in one.")
        all_boxes = all(part.outlines is None for part in parts)
        return cls(
            parts[0].unit,
            np.concatenate([part.bounds for part in parts]),
            np.concatenate([part.centres for part in parts]),
            np.concatenate([part.reach for part in parts]),
            None if parts[0].frames is None else np.concatenate([np.asarray(part.frames) for part in parts]),
            None if all_boxes else Outlines.concatenate([part.as_outlines() for part in parts]),
            next(iter(units), None),
        )

    def take(self, items: Any) -> Footprints:
        return Footprints(
            self.unit,
            self.bounds[items],
            self.centres[items],
            self.reach[items],
            None if self.frames is None else self.frames[items],
            None if self.outlines is None else self.outlines.take(np.arange(len(self))[items]),
            self.unit_metres,
        )

    def as_outlines(self) -> Outlines:
        """The outlines, which are traced now if the footprints are plain boxes."""
        if self.outlines is not None:
            return self.outlines
        crs = earth.LON_LAT if self.on_earth else None
        sizes = np.full(len(self), 5)
        return _of_paths_in_batches(
            lambda batch: paths.of_boxes(self.bounds[batch]), sizes, crs, self.frames
        ).as_outlines()

    def positions(self) -> Floats:
        """The centres as longitude and latitude, or as x and y."""
        return earth.lon_lat_of(self.centres) if self.on_earth else self.centres[:, :2]

    def geometries(self) -> Geometries:
        """Shapely geometries, in the coordinates of `bounds`. One that holds a pole is closed along latitude 90."""
        import shapely

        if not len(self):
            return np.empty(0, object)
        if self.outlines is None:
            west, south, east, north = self.bounds.T
            flat = (west == east) | (south == north)
            shapes: Geometries = np.empty(len(self), object)
            shapes[~flat] = shapely.box(*self.bounds[~flat].T)
            if flat.any():
                shapes[flat] = paths.to_geometries(paths.of_boxes(self.bounds[flat]))
            return shapes
        owners = np.arange(len(self)).repeat(np.diff(self.outlines.first))
        if not self.on_earth:
            return paths.to_geometries(Paths(self.outlines.vertices[:, :2], self.outlines.edges, owners))
        xy = earth.lon_lat_of(self.outlines.vertices)
        middle = self.bounds[:, ::2].mean(axis=1)[owners]
        xy[:, 0] = middle + earth.wrapped(xy[:, 0] - middle)
        traced = Paths(xy.round(12), self.outlines.edges, owners)  # undoes the rounding errors of the conversion
        shapes = paths.to_geometries(traced)
        for item in np.unique(owners[poles.seam_edges(traced)]):
            own = slice(*self.outlines.first[item : item + 2])
            shapes[item] = poles.to_geometry(Paths(traced.xy[own], traced.edges[own], owners[own]))
        return shapes

    def measure(self, distance: Distance) -> float:
        """The distance in these footprints' unit."""
        if distance.unit == "m" and self.unit_metres:
            return distance.amount / self.unit_metres
        if distance.amount and distance.unit == "m" and not self.on_earth:
            remedy = "give pixels, as in 512px" if self.unit else f"give {option('crs')}, or a number without a unit"
            raise InputError(f"{distance} is a ground distance, but the coordinates are not on the ground: {remedy}.")
        if distance.amount and distance.unit == "px" and self.on_earth:
            raise InputError(f"{distance} is in pixels, but the footprints are on the ground: give metres, as in 900m.")
        return distance.amount

    def as_option(self, amount: float) -> str:
        """A distance as a user would give it."""
        if self.on_earth and amount >= 1000 and round(amount / 1000, 1) * 1000 == amount:
            return f"{amount / 1000:g}km"
        return str(Distance(amount, self.unit))

    def show(self, amount: float) -> str:
        """A distance for people to read."""
        unit: str = self.unit
        if self.on_earth and amount >= 999.5:
            amount, unit = amount / 1000, "km"
        digits = f"{amount:,.0f}" if amount >= 100 else f"{round(amount, 3) if unit else amount:.3g}"
        return f"{digits} {unit}".strip()


def _unit(on_earth: bool, frames: Ints | None) -> Unit:
    if on_earth:
        return "m"
    return "" if frames is None else "px"


def _in_space(xy: Floats, frames: Ints | None) -> Floats:
    """Points on a plane as (n, 3), with a z for each frame."""
    return np.column_stack([xy, np.zeros(len(xy)) if frames is None else frames * FRAME_GAP])


def _wrap_west(bounds: Floats) -> None:
    """Bring west between -180 and 180, in place."""
    outside = np.abs(bounds[:, 0]) > 180
    bounds[outside, ::2] -= 360 * np.round(bounds[outside, :1] / 360)


def _of_boxes(boxes: Floats, on_earth: bool, frames: Ints | None) -> Footprints:
    if not on_earth:
        halves = (boxes[:, 2:] - boxes[:, :2]) / 2
        centres = _in_space(boxes[:, :2] + halves, frames)
        return Footprints(_unit(False, frames), boxes, centres, np.hypot(*halves.T), frames)
    refuse(earth.off_earth(boxes[:, 0], boxes[:, 1]) | earth.off_earth(boxes[:, 2], boxes[:, 3]), earth.OFF_EARTH)
    _wrap_west(boxes)
    centres, reach = np.empty((len(boxes), 3)), np.empty(len(boxes))

    def enclose(start: int) -> None:
        batch = slice(start, start + BATCH)
        west, south, east, north = boxes[batch].T
        centre = earth.earth_centred_axes((west + east) / 2, (south + north) / 2)
        centres[batch].T[:] = centre
        x, y, z = map(np.subtract, earth.earth_centred_axes(west, np.stack([south, north])), centre)
        to_corner = np.sqrt(np.maximum(*(x * x + y * y + z * z)))
        beyond_corners = (east - west > 180) & (np.abs(south + north) < 90)
        reach[batch] = np.where(beyond_corners, 2 * earth.EQUATORIAL_RADIUS, to_corner)

    on_threads(enclose, range(0, len(boxes), BATCH))
    return Footprints("m", boxes, centres, reach)


def _with_polar(geometries: Geometries, pole: Ints, crs: str) -> Footprints:
    """Footprints of shapes in degrees. Those at a pole are read in its stereographic projection."""
    parts = []
    for side in np.unique(pole).tolist():
        items = np.flatnonzero(pole == side)
        shapes = poles.on_plane(geometries[items], crs, side) if side else geometries[items]
        try:
            parts.append(Footprints.from_geometries(shapes, poles.PLANES.get(side, crs)))
        except FootprintError as error:
            raise FootprintError(int(items[error.index]), error.fault) from None
    return Footprints.concatenate(parts).take(np.argsort(np.argsort(pole, kind="stable")))


def _of_paths_in_batches(
    trace: Callable[[slice], Paths], sizes: Ints, crs: str | None, frames: Ints | None
) -> Footprints:
    """Footprints from the paths of each batch of items. Batches keep the temporary arrays small."""

    def build(batch: slice) -> Footprints:
        try:
            return _of_paths(trace(batch), crs, None if frames is None else frames[batch])
        except FootprintError as error:
            raise FootprintError(batch.start + error.index, error.fault) from None

    starts = np.flatnonzero(np.diff(sizes.cumsum() // BATCH, prepend=-1)).tolist() or [0]
    return Footprints.concatenate(on_threads(build, map(slice, starts, [*starts[1:], None])))


def _of_paths(traced: Paths, crs: str | None, frames: Ints | None) -> Footprints:
    on_earth = crs is not None
    xy, edges, owners = traced if crs is None else paths.on_earth(traced, crs)
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    vertices = earth.earth_centred(*xy.T) if on_earth else _in_space(xy, None if frames is None else frames[owners])
    centres = (np.minimum.reduceat(vertices, starts) + np.maximum.reduceat(vertices, starts)) / 2
    if on_earth:  # a sphere about a point of the surface that holds an outline also holds the ground within it
        lon, lat = earth.lon_lat_of(centres).T
        centres = earth.earth_centred(lon, lat)
        xy[:, 0] -= 360 * np.round((xy[:, 0] - lon[owners]) / 360)
    reach = np.maximum.reduceat(np.linalg.norm(vertices - centres[owners], axis=1), starts)
    bounds = np.hstack([np.minimum.reduceat(xy, starts), np.maximum.reduceat(xy, starts)])
    if on_earth:
        _wrap_west(bounds)
        seams = poles.seam_edges(Paths(xy, edges, owners))
        bounds[owners[seams], ::2] = -180, 180
        holds_pole = np.bincount(owners[seams & (edges >= paths.SHELL)], minlength=len(starts)) % 2 == 1
        bounds[holds_pole & (lat < 0), 1], bounds[holds_pole & (lat > 0), 3] = -90, 90
        is_area = np.maximum.reduceat(edges, starts) >= paths.SHELL
        refuse(is_area & (reach > HEMISPHERE_REACH), "spans more than a hemisphere. Cut it into parts.")
    outlines = Outlines.prepare(vertices, edges, np.append(starts, len(owners)), reach, on_earth)
    return Footprints(_unit(on_earth, frames), bounds, centres, reach, None if on_earth else frames, outlines)
