"""Parsing users' WKB, WKT and GeoJSON into Shapely geometries."""

import re
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from geomoat.io import cells
from geomoat.io.cells import CellError, Column

WKT = r"(?i)^(SRID=\d+;)?(multi)?(point|polygon|linestring|geometrycollection)\s*(z|m|zm)?\s*(\(|empty)"
MOST_DEPTH = 1000
"""GEOS reads by recursion, so many thousands of parts inside each other would end the process."""
SAFE_BYTES = 9 * MOST_DEPTH
"""No geometry of this many bytes is too deep: a level takes nine in WKB, and more as text."""

_POINT, _LINE, _POLYGON, _ARC = 1, 2, 3, 8
_HAS_Z, _HAS_M, _HAS_SRID = 1 << 31, 1 << 30, 1 << 29
_QUOTED = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"([{)]}"))


def read_geometries(column: Column) -> NDArray[Any]:
    """Shapely geometries from WKB, or from text in WKT, hexadecimal WKB or GeoJSON. None where a cell is empty.

    Raises CellError at the first cell that is not a whole geometry.
    """
    import shapely

    parse: Any = shapely.from_wkb
    depth: Callable[[bytes], int] = _wkb_depth
    if cells.is_text(column):
        column = cells.as_text(column)
        if pc.starts_with(column, "{").true_count:
            parse, depth = shapely.from_geojson, _text_depth
        elif pc.match_substring_regex(column, WKT).true_count:
            parse, depth = shapely.from_wkt, _text_depth
            if cells.may_contain(column, ";"):  # PostGIS puts a code in front, which GEOS cannot read
                column = pc.replace_substring_regex(column, r"(?i)^SRID=\d+;", "")
    elif pa.types.is_nested(column.type) or pa.types.is_primitive(column.type):
        raise CellError(0, "it holds no geometries in WKT or WKB; name another column")
    raw = column.cast(pa.large_binary())
    for row in np.flatnonzero(pc.binary_length(raw).fill_null(0).to_numpy() > SAFE_BYTES).tolist():
        if depth(raw[row].as_py()) > MOST_DEPTH:
            raise CellError(row, f"it has geometry collections over {MOST_DEPTH:,} levels deep; flatten it")
    shapes = _parse(parse, raw.to_numpy(zero_copy_only=False))
    unreadable = shapely.is_missing(shapes) & raw.is_valid().to_numpy(zero_copy_only=False)
    if unreadable.any():
        row = int(unreadable.argmax())
        raise CellError(
            row, f"{str(column[row])[:60]!r} is not a whole geometry; correct it, and end each ring where it starts"
        )
    return shapes


def _parse(parse: Any, values: NDArray[Any], first_row: int = 0) -> NDArray[Any]:
    """The values as geometries, with None for invalid ones. Bisects to find the row of a curve, which is an error."""
    import shapely

    try:
        with np.errstate(all="ignore"):
            parts = shapes = np.asarray(parse(values, on_invalid="ignore"))
        while len(parts := parts[shapely.get_type_id(parts) == shapely.GeometryType.GEOMETRYCOLLECTION]):
            parts = shapely.get_parts(parts)  # curves within a collection are noticed only when it is opened
        return shapes
    except NotImplementedError:  # Shapely does not say which value has curves
        if len(values) == 1:
            raise CellError(first_row, "it has curves; convert them, as with ogr2ogr -nlt CONVERT_TO_LINEAR") from None
    half = len(values) // 2
    return np.concatenate([_parse(parse, values[:half], first_row), _parse(parse, values[half:], first_row + half)])


def _text_depth(text: bytes) -> int:
    """The deepest nesting of brackets in WKT or GeoJSON."""
    brackets = np.frombuffer(_QUOTED.sub(b"", text).translate(None, _NOT_BRACKETS), np.uint8)
    return int(np.where(np.isin(brackets, list(b"([{")), 1, -1).cumsum().max(initial=0))


def _wkb_depth(wkb: bytes) -> int:
    """The deepest nesting of collections in ISO or extended WKB. Walks the headers as GEOS does."""
    unread, deepest, at, order = [1], 0, 0, "<I"  # the parts that each open collection has still to give
    try:
        wkb = bytes.fromhex(wkb.decode()) if wkb[0] in b"01" else wkb
        while unread and deepest <= MOST_DEPTH:
            if not unread[-1]:
                unread.pop()
                continue
            unread[-1] -= 1
            order = {0: ">I", 1: "<I"}.get(wkb[at], order)
            (code,) = struct.unpack_from(order, wkb, at + 1)
            axes, kind = divmod(code & 0xFFFF, 1000)
            vertex = 8 * (2 + bool(code & _HAS_Z or axes in (1, 3)) + bool(code & _HAS_M or axes in (2, 3)))
            at += 9 if code & _HAS_SRID else 5
            if kind == _POINT:
                at += vertex
                continue
            (count,) = struct.unpack_from(order, wkb, at)
            at += 4
            if kind in (_LINE, _ARC):
                at += count * vertex
            elif kind == _POLYGON:
                for _ in range(count):
                    at += 4 + struct.unpack_from(order, wkb, at)[0] * vertex
            else:
                unread.append(count)
                deepest = max(deepest, len(unread) - 1)
    except (struct.error, IndexError, ValueError):
        pass  # GEOS stops here too, and the cell is reported as unreadable
    return deepest
