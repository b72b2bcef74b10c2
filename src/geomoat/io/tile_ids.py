"""The bounds of XYZ tile ids and quadkeys."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.model.arrays import Floats, Ints
from geomoat.model.errors import InputError

MOST_ZOOM = 30

NAME_END = r"(?:_[a-zA-Z]{3,4}\.rf\.\w+)?(?:\.[a-zA-Z][a-zA-Z0-9]*)?"
_SEPARATOR = r"(?:[-_/\\,]\s*|\s+)"
_THREE_NUMBERS = rf"(?:^|\D)(?P<a>\d{{1,10}}){_SEPARATOR}(?P<b>\d{{1,10}}){_SEPARATOR}(?P<c>\d{{1,10}})\)?{NAME_END}$"
_QUADKEY = rf"(?:^|[/\\])(?P<key>[0-3]{{1,{MOST_ZOOM}}}){NAME_END}$"
OAM_TILE = rf"(?:^|[/\\])OAM-\d+-\d+-\d+{NAME_END}$"

Tiles = tuple[Ints, Ints, Ints]
"""Columns, rows and zooms."""


def tile_bounds(texts: pa.Array) -> tuple[Floats, Floats, Floats, Floats] | None:
    """West, south, east and north in degrees, or None unless every text is a tile id, or every one a quadkey."""
    texts = pc.utf8_trim_whitespace(texts)
    tiles = _numbered_tiles(texts) or _quadkey_tiles(texts)
    if tiles is None:
        return None
    x, y, zoom = tiles
    across = 2.0**zoom
    return x / across * 360 - 180, _latitude((y + 1) / across), (x + 1) / across * 360 - 180, _latitude(y / across)


def _latitude(southward: Floats) -> Floats:
    """The latitude at a fraction of the way down the Web Mercator map."""
    latitude: Floats = np.degrees(np.arctan(np.sinh(np.pi * (1 - 2 * southward))))
    return latitude


def all_match(texts: pa.Array, pattern: str) -> bool:
    """Whether every text matches, and none is null. The first is tried alone, to fail fast."""

    def matches(some: pa.Array) -> bool:
        return bool(pc.all(pc.match_substring_regex(some, pattern), skip_nulls=False).as_py())

    return matches(texts[:1]) and matches(texts)


def captures(texts: pa.Array, pattern: str) -> list[pa.Array] | None:
    """An array for each of the pattern's groups, or None unless every text matches."""
    return list(pc.extract_regex(texts, pattern).flatten()) if all_match(texts, pattern) else None


def _numbered_tiles(texts: pa.Array) -> Tiles | None:
    """The tiles of ids with three numbers, as zoom/x/y or x/y/zoom; None if the texts are not such ids."""
    parts = captures(texts, _THREE_NUMBERS)
    if parts is None:
        return None
    a, b, c = (pc.cast(part, pa.int64()).to_numpy() for part in parts)
    orders = [(a, b, c)] if all_match(texts, OAM_TILE) else [(b, c, a), (a, b, c)]
    possible = [(x, y, z) for x, y, z in orders if z.max() <= MOST_ZOOM and not (np.maximum(x, y) >> z).any()]
    if len(possible) < 2:
        return possible[0] if possible else None
    if all_match(texts, r"\d[/\\]\d+[/\\]\d"):
        return possible[0]
    at_one_zoom = [tiles for tiles in possible if not np.ptp(tiles[2])]
    if len(at_one_zoom) != 1:
        raise InputError(
            f"Tile ids such as {texts[0].as_py()!r} could have the zoom first or last. Write them as zoom/x/y."
        )
    return at_one_zoom[0]


def _quadkey_tiles(texts: pa.Array) -> Tiles | None:
    parts = captures(texts, _QUADKEY)
    if parts is None:
        return None
    zoom = pc.binary_length(parts[0]).to_numpy().astype(np.int64)
    width = int(zoom.max())
    padded = pc.ascii_lpad(parts[0], width, "0").cast(pa.binary(width))
    digits = np.frombuffer(padded.buffers()[1], np.uint8, len(zoom) * width, padded.offset * width).reshape(-1, width)
    x, y = np.zeros_like(zoom), np.zeros_like(zoom)
    for digit in digits.T:  # the character '0' has its two lowest bits clear
        x, y = x << 1 | digit & 1, y << 1 | digit >> 1 & 1
    return x, y, zoom
