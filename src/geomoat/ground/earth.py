"""From any CRS to longitude and latitude, and on to Earth-centred metres, where there is no seam and no pole."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from geomoat.arrays import Flags, Floats
from geomoat.errors import InputError

if TYPE_CHECKING:
    from pyproj import Transformer

LON_LAT = "EPSG:4326"
EQUATORIAL_RADIUS = 6378137.0
POLAR_RADIUS = 6356752.314245
MEAN_RADIUS = 6371008.8
SQUASH = (POLAR_RADIUS / EQUATORIAL_RADIUS) ** 2
METRES_PER_DEGREE = MEAN_RADIUS * np.pi / 180


class FootprintError(InputError):
    """One footprint cannot be placed. A caller that knows the rows can name it by `index`."""

    def __init__(self, index: int, fault: str) -> None:
        super().__init__(index, fault)
        self.index, self.fault = index, fault

    def __str__(self) -> str:
        return f"Footprint {self.index + 1:,} {self.fault}"


def refuse(faulty: Flags, fault: str) -> None:
    if faulty.any():
        raise FootprintError(int(faulty.argmax()), fault)


@cache
def transformer(crs: str) -> Transformer | None:
    """What takes the CRS to longitude and latitude; None if it is that already."""
    if crs.upper() in (LON_LAT, "OGC:CRS84"):
        return None
    import pyproj

    try:
        if pyproj.CRS(crs).equals(LON_LAT, ignore_axis_order=True):
            return None
        return pyproj.Transformer.from_crs(crs, LON_LAT, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(
            f"The CRS {crs[:80]!r} is unknown or not on Earth. Give a code, as in --crs EPSG:32633, "
            "or --crs none for a plane."
        ) from error


def in_degrees(crs: str) -> bool:
    found = transformer(crs)
    return found is None or (found.source_crs is not None and found.source_crs.is_geographic)


def lon_lat(x: Floats, y: Floats, crs: str) -> tuple[Floats, Floats]:
    found = transformer(crs)
    return (x, y) if found is None else found.transform(x, y)


def off_earth(lon: Floats, lat: Floats) -> Flags:
    return ~((np.abs(lon) <= 540) & (np.abs(lat) <= 90))


OFF_EARTH = "is not on Earth in its CRS. Check the order of the coordinates, and give the right --crs."


def earth_centred(lon: Floats, lat: Floats) -> Floats:
    lon, lat = np.radians(lon), np.radians(lat)
    sine = np.sin(lat)
    normal = EQUATORIAL_RADIUS / np.sqrt(1 - (1 - SQUASH) * sine**2)
    from_axis = normal * np.cos(lat)
    return np.column_stack([from_axis * np.cos(lon), from_axis * np.sin(lon), normal * SQUASH * sine])


def lon_lat_of(points: Floats) -> Floats:
    """The inverse of `earth_centred`, as (n, 2)."""
    x, y, z = points.T
    return np.column_stack([np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, SQUASH * np.hypot(x, y)))])


def wrapped(degrees: Floats) -> Floats:
    """The same longitudes, from -180 to 180."""
    return np.asarray(degrees - 360 * np.round(degrees / 360))


def chord(arc: float) -> float:
    """The straight distance through the Earth between two places this far apart on the ground."""
    return float(2 * MEAN_RADIUS * np.sin(arc / (2 * MEAN_RADIUS))) if arc < np.pi * MEAN_RADIUS else np.inf


def arcs(chords: Floats) -> Floats:
    """The inverse of `chord`. What is negative or infinite stays as it is."""
    ground = 2 * MEAN_RADIUS * np.arcsin(np.minimum(chords / (2 * MEAN_RADIUS), 1))
    return np.where((chords > 0) & (chords < np.inf), ground, chords)


def half_sides(x: Floats, y: Floats, crs: str, side: float) -> tuple[Floats, Floats]:
    """Half the side of a square on the ground about each point, in the CRS's units along each of its axes."""
    found = transformer(crs)
    unit = found.source_crs.axis_info[0].unit_conversion_factor if found and found.source_crs else 1.0
    angular = in_degrees(crs)
    step = 1e-5 if angular else 1 / unit
    here = earth_centred(*lon_lat(x, y, crs))

    def half(there: tuple[Floats, Floats]) -> Floats:
        metres = np.linalg.norm(earth_centred(*lon_lat(*there, crs)) - here, axis=1)
        if not angular:  # a grid that is true to 0.1% is taken at its word, so that chips cut from it still abut
            metres[np.abs(metres - 1) < 1e-3] = 1
        return np.asarray(side / 2 * step / np.maximum(metres, 1e-12))

    return half((x + step, y)), half((x, y - np.copysign(step, y)))
