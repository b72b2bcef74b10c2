"""Infer which columns hold coordinates, and whether their numbers are degrees."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow.compute as pc

from geomoat.geometry.earth import in_degrees
from geomoat.ingest.columns import is_none
from geomoat.ingest.rows import Part
from geomoat.io import cells
from geomoat.io.tile_ids import OAM_TILE, all_match
from geomoat.model.arrays import Floats

USUAL_BOXES = (("bbox_west", "bbox_south", "bbox_east", "bbox_north"), ("west", "south", "east", "north"))
USUAL_POINTS = (
    ("lon", "lat"),
    ("longitude", "latitude"),
    ("long", "lat"),
    ("lng", "lat"),
    ("decimallongitude", "decimallatitude"),
)
USUAL_GEOMETRIES = ("geometry", "geom", "the_geom", "wkt", "wkb", "wkb_geometry", ".geo")
USUAL_CRS = ("crs", "epsg", "srid", "epsg_code", "proj:epsg", "proj:code")
GEOJSON = r'^\{.*"coordinates"'
PAIR = r"^\W?-?\d{1,3}\.\d{3,}[,; ]+-?\d{1,3}\.\d{3,}\W?$"
LEAST_EASTING = 1e5

# The word for each direction east, with its partner to the north.
_AXES = (
    ("longitude", "latitude"),
    ("longitud", "latitud"),
    ("long", "lat"),
    ("lon", "lat"),
    ("lng", "lat"),
    ("easting", "northing"),
    ("east", "north"),
    ("west", "south"),
    ("left", "top"),
    ("right", "bottom"),
    ("col_off", "row_off"),
    ("utm_e", "utm_n"),
    ("utme", "utmn"),
    ("rechtswert", "hochwert"),
    ("ostwert", "nordwert"),
    ("este", "norte"),
    ("leste", "norte"),
    ("längengrad", "breitengrad"),
    ("laengengrad", "breitengrad"),
    ("lengtegraad", "breedtegraad"),
    ("boylam", "enlem"),
    ("bujur", "lintang"),
    ("долгота", "широта"),
    ("经度", "纬度"),
    ("經度", "緯度"),
    ("経度", "緯度"),
    ("경도", "위도"),
    ("x", "y"),
)
_CORNER = re.compile("(?i)left|right|west|off|min|max")
_FAR_SIDES = (("min", "max"), ("west", "east"), ("left", "right"), ("1", "2"), ("0", "1"), ("ul", "lr"), ("ll", "ur"))


def usual_place(part: Part, crs: str | None = None) -> dict[str, Any]:
    """The location option that the column names imply, if any.

    A `crs` from the user means that there are coordinates, so unusual names count too if only one set fits.
    """
    usual = _by_usual_names(part)
    if crs is None or usual.keys() & {"geometry", "tile_id"} or (usual and not _is_projected(part, crs)):
        return usual
    found = [names for names in candidate_columns(part) if len(names) == 4 or not _CORNER.search(names[0])]
    if _is_projected(part, crs):
        found = [names for names in found if not _are_degrees(part, names)]
    return {"bbox" if len(found[0]) == 4 else "xy": ",".join(found[0])} if len(found) == 1 else usual


def _is_projected(part: Part, crs: str) -> bool:
    return not (is_none(crs) or part.find(crs) or in_degrees(crs_code(crs)))


def _are_degrees(part: Part, names: Sequence[str]) -> bool:
    x, y = (cells.numbers_or_none(part.head[name]) for name in names[:2])
    return named_as_degrees(names[0]) and (x is None or y is None or fit_degrees(x, y))


def crs_code(crs: str) -> str:
    """The CRS as given, with 'EPSG:' before a bare number."""
    return f"EPSG:{crs.strip()}" if crs.strip().isdigit() else crs


def _by_usual_names(part: Part) -> dict[str, Any]:
    for name in filter(None, map(part.find, USUAL_GEOMETRIES)):
        if name not in part.plain or cells.numbers_or_none(part.head[name]) is None:
            return {"geometry": name}
    if box := _first_present(part, USUAL_BOXES):
        return {"bbox": box}
    tile = cells.find_column(part.plain, "tile_id")
    if tile and len(part.head) and all_match(cells.as_text(part.head[tile]), OAM_TILE):
        return {"tile_id": tile}
    point = _first_present(part, USUAL_POINTS)
    is_only_a_centre = point and any(
        len(names) == 4 and named_as_degrees(names[0]) for names in candidate_columns(part)
    )
    return {"xy": point} if point and not is_only_a_centre else {}


def _first_present(part: Part, candidates: Sequence[Sequence[str]]) -> str | None:
    found = ([part.find(name) or "" for name in names] for names in candidates)
    return next((",".join(columns) for columns in found if all(columns)), None)


def crs_column(part: Part) -> str | None:
    return next(filter(None, map(part.find, USUAL_CRS)), None)


def candidate_columns(part: Part) -> list[tuple[str, ...]]:
    """The sets of numeric columns that are named like boxes (west, south, east, north), then those like points."""
    names = part.plain
    pairs = {name: partner for name in names if (partner := _partner_column(name, _AXES, names))}
    pairs = {
        x: y for x, y in pairs.items() if named_as_degrees(x) or (_mostly_numbers(part, x) and _mostly_numbers(part, y))
    }
    boxes = [(x, y, far, pairs[far]) for x, y in pairs.items() if (far := _partner_column(x, _FAR_SIDES, list(pairs)))]
    points = [pair for pair in pairs.items() if not any(pair[0] in box for box in boxes)]
    return [*(_south_first(part, box) for box in boxes), *points]


def pairs_by_value(part: Part) -> list[tuple[str, ...]]:
    """Adjacent columns whose numbers look like a place whatever their names, as x and y in each order that fits."""
    numeric = [name for name in part.plain if _may_be_coordinate(cells.numbers_or_none(part.head[name]))]
    for pair in pairwise(numeric):
        if part.plain.index(pair[1]) - part.plain.index(pair[0]) == 1:
            first, second = (part.converted(name, cells.numbers_or_none) for name in pair)
            if first is not None and second is not None:
                orders = ((pair[::-1], second, first), (pair, first, second))  # latitude is usually written first
                if found := [names for names, x, y in orders if _look_like_a_survey(x, y)]:
                    return list(found)
    return []


def _may_be_coordinate(first_rows: Floats | None) -> bool:
    """Small whole numbers, as counts are, can be neither fine degrees nor a map's metres."""
    return first_rows is not None and not (cells.are_whole(first_rows) and (first_rows < LEAST_EASTING).any())


def _look_like_a_survey(x: Floats, y: Floats) -> bool:
    """Whether the numbers are fine degrees or a map's metres, in an area that is small beside its way to the origin."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    if len(x) < 10:
        return False
    narrow, wide = sorted(map(float, (np.ptp(x), np.ptp(y))))
    if not 0 < wide <= 10 * narrow:
        return False
    if fit_degrees(x, y):
        are_fine = all(np.mean(np.abs(axis - axis.round(3)) > 1e-6) > 0.5 for axis in (x, y))
        return are_fine and wide <= 15 and max(np.abs(x).min(), np.abs(y).min()) >= max(2, 4 * wide)
    return bool(x.min() >= LEAST_EASTING and y.min() >= max(x.max(), 4 * wide) and y.max() <= 1e7)


def _mostly_numbers(part: Part, name: str) -> bool:
    """Whether at least half the first rows hold numbers, so that one bad cell does not hide a coordinate."""
    numeric = pc.match_substring_regex(cells.as_text(part.head[name]), r"^\W?\d[\d.,\pZ']*([eE][+-]?\d+)?$")
    return bool(numeric.true_count >= numeric.false_count)


def _partner_column(name: str, words: Sequence[tuple[str, str]], columns: Sequence[str]) -> str | None:
    """The column whose name is this one's with a word exchanged for its partner."""
    for word, partner in words:
        for found in re.finditer(word, name, re.IGNORECASE):
            cased = partner.upper() if found[0].isupper() else partner
            other = cells.find_column(columns, name[: found.start()] + cased + name[found.end() :])
            if other and other != name:
                return other
    return None


def _south_first(part: Part, box: tuple[str, str, str, str]) -> tuple[str, ...]:
    """A box's columns with the smaller y first: `top` is north on a map, but the smaller number in an image."""
    west, south, east, north = box
    is_upside_down = (part.numbers(south) > part.numbers(north)).all()
    return (west, north, east, south) if is_upside_down else box


def columns_like(part: Part, pattern: str) -> list[str]:
    """The text columns in whose first rows some value matches the pattern."""
    texts = {name: cells.as_text(part.head[name]) for name in part.plain if cells.is_text(part.head[name])}
    return [name for name, text in texts.items() if pc.match_substring_regex(text, pattern).true_count]


def _words(name: str) -> set[str]:
    """The words of a name such as 'minLon' or 'tree_lat_dd', without affixes such as 'min' and 'gps'."""
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return {re.sub("^(min|max|gps|decimal|cent(er|re|roid))|(min|max|dd|deg)$", "", word) for word in words}


def named_as_latitude(name: str) -> bool:
    return bool(_words(name) & {"lat", "latitud", "latitude"})


def named_as_degrees(name: str) -> bool:
    return named_as_latitude(name) or bool(_words(name) & {"lon", "lng", "long", "longitud", "longitude", "west"})


def fit_degrees(x: Floats, y: Floats) -> bool:
    """Whether the numbers are within the range of longitudes and latitudes."""
    return not ((x < -180).any() or (x > 360).any() or (np.abs(y) > 90).any())


def look_like_degrees(x: Floats, y: Floats) -> bool:
    """Whether the numbers fit degrees, and look neither like a grid nor like offsets from a plot's corner or centre."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    if not len(x) or not fit_degrees(x, y) or (cells.are_whole(x) and cells.are_whole(y)):
        return False
    from_origin = (min(abs(axis.min()), abs(axis.min() + axis.max()) / 2) <= 0.15 * np.ptp(axis) for axis in (x, y))
    return not (all(from_origin) and np.abs(x).max() <= 100)
