"""Coordinate conversions: any CRS to longitude and latitude, and those to Earth-centred (ECEF) metres."""

from __future__ import annotations

import warnings
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from geomoat.model.arrays import Flags, Floats
from geomoat.model.diagnostics import Spelling, option, spell
from geomoat.model.errors import InputError

if TYPE_CHECKING:
    from pyproj import CRS, Transformer

LON_LAT = "EPSG:4326"
EQUATORIAL_RADIUS = 6378137.0
POLAR_RADIUS = 6356752.314245
MEAN_RADIUS = 6371008.8
AXIS_RATIO_SQUARED = (POLAR_RADIUS / EQUATORIAL_RADIUS) ** 2
METRES_PER_DEGREE = MEAN_RADIUS * np.pi / 180
OFF_EARTH = f"is not on Earth in its CRS. Check the order of the coordinates, and give the right {option('crs')}."


class FootprintError(InputError):
    """One footprint cannot be placed. A caller that knows the rows can name it by `index`."""

    def __init__(self, index: int, fault: str) -> None:
        super().__init__(index, fault)
        self.index, self.fault = index, fault

    @property
    def cause(self) -> str:
        return f"Footprint {self.index + 1:,} {self.fault}"

    def at(self, place: object) -> InputError:  # type: ignore[override]
        return InputError(self.cause).at(place)

    def sentence(self, spelling: Spelling) -> str:
        return spell(self.cause, spelling)


def refuse(faulty: Flags, fault: str) -> None:
    """Raise FootprintError for the first footprint that is flagged, if any is."""
    if faulty.any():
        raise FootprintError(int(faulty.argmax()), fault)


@cache
def _horizontal_crs(crs: str) -> CRS | None:
    """The CRS without its heights; None for longitude and latitude on WGS 84, which need no library."""
    if crs.upper() in (LON_LAT, "OGC:CRS84"):
        return None
    import pyproj

    try:
        found = pyproj.CRS(crs)
    except pyproj.exceptions.ProjError as error:
        raise _unknown_crs(crs) from error
    found = found.sub_crs_list[0] if found.is_compound and found.sub_crs_list else found
    return None if found.equals(LON_LAT, ignore_axis_order=True) else found


def _unknown_crs(crs: str) -> InputError:
    return InputError(
        f"The CRS {crs[:80]!r} is unknown or not on Earth. Give a code, as in {option('crs', 'EPSG:32633')}, "
        f"or {option('crs', 'none')} for a plane."
    )


def is_lon_lat(crs: str) -> bool:
    return _horizontal_crs(crs) is None


def in_degrees(crs: str) -> bool:
    return (found := _horizontal_crs(crs)) is None or found.is_geographic


def is_local(crs: str) -> bool:
    """Whether it is an engineering CRS, such as a site's own grid: a plane that is not tied to the Earth."""
    return (found := _horizontal_crs(crs)) is not None and found.is_engineering


def unit_metres(crs: str) -> float | None:
    """The length of the CRS's unit, if it states one."""
    found = _horizontal_crs(crs)
    if found is None or found.is_geographic or found.axis_info[0].unit_name == "unknown":
        return None
    return float(found.axis_info[0].unit_conversion_factor)


@cache
def _transformers(crs: str) -> tuple[Transformer, ...]:
    """The steps from the CRS to longitude and latitude on WGS 84: the inverse projection, then a datum shift."""
    found = _horizontal_crs(crs)
    if found is None:
        return ()
    import pyproj

    # A bound CRS states its own shift.
    datum = pyproj.CRS(LON_LAT) if found.is_bound else found.geodetic_crs
    if datum is None:
        raise _unknown_crs(crs)
    try:
        unproject = pyproj.Transformer.from_crs(found, datum, always_xy=True)
        return (unproject,) if datum.equals(LON_LAT, ignore_axis_order=True) else (unproject, _datum_shift(datum))
    except pyproj.exceptions.ProjError as error:
        raise _unknown_crs(crs) from error


def _datum_shift(datum: CRS) -> Transformer:
    """The one shift for all data on this datum: that with the largest area of use, and then the most accurate.

    Left to itself, PROJ chooses a regional shift for each point, and neighbours on either side of a region's border
    move metres apart. Shifts by grid are passed over, since they end at the grid's edge and few machines have them.
    """
    import pyproj

    def rank(shift: Transformer) -> tuple[float, float, str]:
        west, south, east, north = shift.area_of_use.bounds if shift.area_of_use else (0, 0, 0, 0)
        area = ((east - west) % 360 or 360) * (north - south)
        return -area, shift.accuracy, shift.definition

    with warnings.catch_warnings(action="ignore"):  # of missing grids
        shifts = pyproj.transformer.TransformerGroup(datum, LON_LAT, always_xy=True).transformers
    known = [shift for shift in shifts if shift.accuracy >= 0 and "grids=" not in shift.definition]
    best = min(known, key=rank) if known else pyproj.Transformer.from_crs(datum, LON_LAT, always_xy=True)
    if "proj=" not in best.definition:  # PROJ found several by way of other datums: take that for the datum's middle
        west, south, east, north = datum.area_of_use.bounds if datum.area_of_use else (0, 0, 0, 0)
        best.transform(west + (east - west) % 360 / 2, (south + north) / 2)
        best = best.get_last_used_operation()
    return pyproj.Transformer.from_pipeline(best.definition)  # the group's own cannot be shared by threads


def lon_lat(x: Floats, y: Floats, crs: str) -> tuple[Floats, Floats]:
    """Coordinates in the CRS as longitude and latitude on WGS 84."""
    for transformer in _transformers(crs):
        x, y = transformer.transform(x, y)
    return x, y


def from_lon_lat(lon: Floats, lat: Floats, crs: str) -> tuple[Floats, Floats]:
    """The inverse of `lon_lat`."""
    for transformer in reversed(_transformers(crs)):
        lon, lat = transformer.transform(lon, lat, direction="INVERSE")
    return lon, lat


def off_earth(lon: Floats, lat: Floats) -> Flags:
    return ~((np.abs(lon) <= 540) & (np.abs(lat) <= 90))


def earth_centred(lon: Floats, lat: Floats) -> Floats:
    """Points on the WGS 84 ellipsoid as (n, 3) Earth-centred metres, which have no antimeridian and no pole."""
    return np.column_stack(earth_centred_axes(lon, lat))


def earth_centred_axes(lon: Floats, lat: Floats) -> tuple[Floats, Floats, Floats]:
    """The same as x, y and z, for longitudes and latitudes that broadcast."""
    lon, lat = np.radians(lon), np.radians(lat)
    sine = np.sin(lat)
    normal = EQUATORIAL_RADIUS / np.sqrt(1 - (1 - AXIS_RATIO_SQUARED) * sine**2)
    from_axis = normal * np.cos(lat)
    return from_axis * np.cos(lon), from_axis * np.sin(lon), normal * AXIS_RATIO_SQUARED * sine


def lon_lat_of(points: Floats) -> Floats:
    """The inverse of `earth_centred`, as (n, 2)."""
    x, y, z = points.T
    return np.column_stack(
        [np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, AXIS_RATIO_SQUARED * np.hypot(x, y)))]
    )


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
    angular = in_degrees(crs)
    step = 1e-5 if angular else 1 / (unit_metres(crs) or 1.0)
    here = earth_centred(*lon_lat(x, y, crs))

    def half(there: tuple[Floats, Floats]) -> Floats:
        metres = np.linalg.norm(earth_centred(*lon_lat(*there, crs)) - here, axis=1)
        if not angular:  # a grid that is true to 0.1% is taken at its word, so that chips cut from it still abut
            metres[np.abs(metres - 1) < 1e-3] = 1
        return np.asarray(side / 2 * step / np.maximum(metres, 1e-12))

    return half((x + step, y)), half((x, y - np.copysign(step, y)))
