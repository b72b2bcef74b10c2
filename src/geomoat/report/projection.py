"""The map's projections. They are conformal, so that a scale bar holds in every direction."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from geomoat.geometry import Footprints
from geomoat.geometry.earth import MEAN_RADIUS, wrapped
from geomoat.model.arrays import Floats, Ints
from geomoat.model.diagnostics import joined
from geomoat.report.land import countries, countries_near

if TYPE_CHECKING:
    from pyproj import Proj

POLAR_LATITUDE = 80
LAST_LATITUDE = 89.9
GRATICULE_STEPS = (0.5, 1, 2, 5, 10, 20, 30, 60)
MOST_FRAME_OUTLINES = 2000
LEAST_WIDTH_FOR_LAND = 150_000
"""Metres. On a smaller map, coarse outlines would put coastal items in the sea."""
MOST_NAMING_ITEMS = 16


class Guide(NamedTuple):
    """A line behind the items: a meridian, a parallel or the edge of a frame."""

    line: Floats
    label: str = ""
    at: Floats = np.zeros(2)
    beside: bool = False
    """Whether the label goes to the left of that point, or below it."""


@dataclass(frozen=True)
class Globe:
    """Mercator, cut at the widest gap in the data's longitudes; or polar stereographic, for data at one pole."""

    meridian: float
    pole: int
    """1 or -1 for the pole that the map is centred on, and otherwise 0."""
    span: Floats
    """West, south, east and north of the items' centres. East may exceed 180."""

    @classmethod
    def around(cls, positions: Floats) -> Globe:
        """The projection that suits these longitudes and latitudes."""
        degrees = np.flatnonzero(np.bincount(np.floor(positions[:, 0] + 180).astype(int) % 360))
        gaps = np.diff(degrees, prepend=degrees[-1] - 360)
        meridian = float(wrapped(degrees[gaps.argmax()] - 180 + (361 - gaps.max()) / 2))
        longitudes, latitudes = meridian + wrapped(positions[:, 0] - meridian), positions[:, 1]
        south, north = latitudes.min(), latitudes.max()
        pole = int(south > 0 and north > POLAR_LATITUDE) - int(north < 0 and south < -POLAR_LATITUDE)
        return cls(meridian, pole, np.array([longitudes.min(), south, longitudes.max(), north]))

    @property
    def kind(self) -> str:
        return "polar" if self.pole else "mercator"

    def project(self, points: Floats, items: Ints, centres: Floats) -> Floats:
        """The points' map coordinates. Each stays beside its item's centre, so that no outline is torn at the cut."""
        east = wrapped(centres[:, 0] - self.meridian) + wrapped(points[:, 0] - centres[:, 0])
        return self._projected(east, points[:, 1])

    def _projected(self, east: Floats, latitudes: Floats) -> Floats:
        """Map coordinates, from degrees east of the central meridian and latitudes."""
        if not self.pole:
            latitudes = np.clip(latitudes, -LAST_LATITUDE, LAST_LATITUDE)
        return np.column_stack(_spherical_projection(self.pole)(east, latitudes))

    def scale_factor(self, placed: Floats) -> Floats:
        """Map units per ground metre."""
        if self.pole:
            return np.asarray(1 + np.square(placed / (2 * MEAN_RADIUS)).sum(axis=1))
        return np.asarray(np.cosh(placed[:, 1] / MEAN_RADIUS))

    def name(self, positions: Floats, items: Ints) -> str:
        """Where these items are: the coordinates of one, and the countries that a sample lies in or beside."""
        x, y = _central(positions, items)
        place = f"{_degrees(y, 'NS', '.2f')} {_degrees(wrapped(x), 'EW', '.2f')}"
        sample = _sample(positions, items)
        near = countries_near(np.c_[wrapped(sample[:, 0]), sample[:, 1]])
        return f"{joined(near, most=2)} ({place})" if near else place

    def land(self, extent: Floats) -> dict[str, list[Floats]]:
        """The rings of each country that lies on or around this extent, in map coordinates."""
        middle, width = extent.mean(axis=0), np.ptp(extent, axis=0).max()
        if width < LEAST_WIDTH_FOR_LAND * self.scale_factor(middle[None])[0]:
            return {}
        found: dict[str, list[Floats]] = {}
        reach = width / 2 + min(width, 2 * MEAN_RADIUS)  # the window is wider than the items
        turns = [0] if self.pole else 2 * np.pi * MEAN_RADIUS * np.array([-1, 0, 1])  # Mercator repeats sideways
        for country in countries():
            for ring in (ring for ring in country.rings if not self.pole or (self.pole * ring[:, 1]).max() > 0):
                projected = self._projected(ring[:, 0] - self.meridian, ring[:, 1])
                for placed in (projected + np.array([turn, 0]) for turn in turns):
                    if (placed.min(axis=0) < middle + reach).all() and (placed.max(axis=0) > middle - reach).all():
                        found.setdefault(country.name, []).append(placed)
        return found

    def guides(self) -> Iterator[Guide]:
        """A graticule, where the data is wide enough to need one."""
        west, south, east, north = self.span
        width = max(east - west, north - south)
        if width < GRATICULE_STEPS[0]:
            return
        longitudes = _graticule_angles(west, east, width)
        latitudes = _graticule_angles(south, north, north - south if self.pole else min(width, 160))
        limit = 90 if self.pole else LAST_LATITUDE
        latitudes = latitudes[np.abs(latitudes) < limit]
        ends = np.array([0, self.pole * limit] if self.pole else [-limit, limit])
        rim = north if self.pole < 0 else south
        for longitude in longitudes[(longitudes >= self.meridian - 180) & (longitudes < self.meridian + 180)]:
            *line, at = self._projected(np.full(3, longitude - self.meridian), np.r_[ends, rim])
            label = _degrees(wrapped(longitude), "EW", "g") if west <= longitude <= east else ""
            yield Guide(np.array(line), label, at)
        around = np.r_[np.linspace(-180, 180, 121 if self.pole else 2), west - self.meridian]
        for latitude in latitudes:
            *line, at = self._projected(around, np.full(len(around), latitude))
            label = _degrees(latitude, "NS", "g") if south <= latitude <= north else ""
            yield Guide(np.array(line), label, at, beside=True)


@dataclass(frozen=True)
class Plane:
    """Coordinates as they are. Frames are laid side by side like a contact sheet, each with its top row up."""

    shifts: Floats | None = None
    """How far each item moves to reach its frame's place."""
    edges: tuple[Guide, ...] = ()
    kind = "plane"

    @classmethod
    def of_frames(cls, frames: Ints, bounds: Floats) -> Plane:
        frames = (np.cumsum(np.bincount(frames) > 0) - 1)[frames]
        count = frames.max() + 1
        lows, highs = np.full((2, count), np.inf), np.full((2, count), -np.inf)
        for axis in (0, 1):
            np.minimum.at(lows[axis], frames, bounds[:, axis])
            np.maximum.at(highs[axis], frames, bounds[:, axis + 2])
        sizes = (highs - lows).T
        pitch = sizes.max(axis=0) + (sizes.max() or 1) / 8
        across = int(np.ceil(np.sqrt(1.5 * count * pitch[1] / pitch[0])))
        corners = np.column_stack(np.divmod(np.arange(count), across)[::-1]) * pitch
        square = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
        outlined = range(count if count <= MOST_FRAME_OUTLINES else 0)
        edges = tuple(Guide((corners[frame] + square * sizes[frame]) * [1, -1]) for frame in outlined)
        return cls((corners - lows.T)[frames], edges)

    def project(self, points: Floats, items: Ints, centres: Floats) -> Floats:
        return points if self.shifts is None else (points + self.shifts[items]) * [1, -1]

    def scale_factor(self, placed: Floats) -> Floats:
        return np.ones(len(placed))

    def name(self, positions: Floats, items: Ints) -> str:
        x, y = _central(positions, items)
        return f"x {x:,.6g}, y {y:,.6g}"

    def land(self, extent: Floats) -> dict[str, list[Floats]]:
        return {}

    def guides(self) -> Iterator[Guide]:
        return iter(self.edges)


Projection = Globe | Plane


def projection_for(footprints: Footprints, positions: Floats) -> Projection:
    if footprints.on_earth:
        return Globe.around(positions)
    return Plane() if footprints.frames is None else Plane.of_frames(footprints.frames, footprints.bounds)


def _sample(positions: Floats, items: Ints) -> Floats:
    return positions[items[:: len(items) // MOST_NAMING_ITEMS + 1]]


def _central(positions: Floats, items: Ints) -> Floats:
    """The position of one of the items, near their middle."""
    sample = _sample(positions, items)
    return np.asarray(sample[np.abs(sample - np.median(sample, axis=0)).sum(axis=1).argmin()])


@cache
def _spherical_projection(pole: int) -> Proj:
    """Stereographic about this pole, or Mercator for 0. `over` lets longitudes run on past 180."""
    from pyproj import Proj

    if pole:
        return Proj(proj="stere", lat_0=90 * pole, R=MEAN_RADIUS)
    return Proj(proj="merc", over=True, R=MEAN_RADIUS)


def _graticule_angles(low: float, high: float, width: float) -> Floats:
    step = next((step for step in GRATICULE_STEPS if width / step <= 8), GRATICULE_STEPS[-1])
    return np.asarray(np.arange(np.floor(low / step) - 1, np.floor(high / step) + 3) * step)


def _degrees(angle: Floats | float, sides: str, form: str) -> str:
    return f"{abs(angle):{form}}°{'' if angle % 180 == 0 else sides[int(angle < 0)]}"
