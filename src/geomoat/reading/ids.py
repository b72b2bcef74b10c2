"""Ids: how they are read, and how those in a list find their items."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.arrays import Ints
from geomoat.errors import InputError
from geomoat.formats import cells
from geomoat.formats.tree import IMAGE_SUFFIXES, MOST_DEPTH
from geomoat.reading.rows import Rows

TOTALS = ("total", "totals", "grand total", "sum")
_SUFFIX = rf"(?i)\.({'|'.join(sorted(IMAGE_SUFFIXES))}|txt|xml|json|geojson|0+)$"


def read_ids(rows: Rows, column: str) -> pa.Array:
    ids = rows.text(column)
    if ids.null_count:
        raise InputError(
            f"{rows.place(pc.index(ids.is_null(), True).as_py())} has no {column}. "
            "Fill it in, remove the row, or pass --id none to make each row an item."
        )
    if ids[-1].as_py().lower().rstrip(":") in TOTALS:
        raise InputError(f"{rows.place(len(ids) - 1)} is a row of totals, not an item. Remove it.")
    return with_slashes(ids)


def with_slashes(ids: pa.Array) -> pa.Array:
    """A file has one id, whether it was listed on Windows or elsewhere."""
    return pc.replace_substring_regex(ids, r"\\+", "/") if cells.holds(ids, "\\") else ids


def match_ids(catalog_ids: pa.Array, listed_ids: cells.Column) -> Ints:
    """The item of each listed id, or -1. A suffix or leading folders may be missing, if only one item then fits."""
    listed = cells.as_text(listed_ids).dictionary_encode()
    known, wanted = catalog_ids.cast(pa.string()), listed.dictionary
    found = _places(wanted, known).copy()
    if (found < 0).any():
        _forgive(cells.composed(with_slashes(known)), cells.composed(with_slashes(wanted)), found)
    return np.append(found, -1)[listed.indices.fill_null(-1).to_numpy()]  # type: ignore[no-any-return]


def _places(wanted: pa.Array, known: pa.Array) -> Ints:
    return np.asarray(pc.index_in(wanted, known).fill_null(-1).to_numpy())


def _forgive(known: pa.Array, wanted: pa.Array, found: Ints) -> None:
    found[found < 0] = _places(wanted, known)[found < 0]
    for ending in ("$", _SUFFIX):
        missing = np.flatnonzero(found < 0)
        if not len(missing):
            return
        # Every pair of an item and an id in which one is the end of the other's path.
        items, listed = (pc.replace_substring_regex(ids, ending, "") for ids in (known, wanted.take(missing)))
        pairs = [*_equal(items, _tails(listed)), *((item, place) for place, item in _equal(listed, _tails(items)))]
        item, place = np.unique(np.hstack([np.stack(pair) for pair in pairs]), axis=1)
        fits_one = np.bincount(place)[place] == 1
        item, place = item[fits_one], place[fits_one]
        is_clear = (np.bincount(item)[item] == 1) & ~np.isin(item, found)
        found[missing[place[is_clear]]] = item[is_clear]


def _tails(paths: pa.Array) -> Iterator[pa.Array]:
    """'a/b/c', then 'b/c', then 'c'."""
    for _ in range(MOST_DEPTH):
        yield paths
        if not pc.match_substring(paths, "/").true_count:
            return
        paths = pc.replace_substring_regex(paths, "^[^/]*/", "", max_replacements=1)


def _equal(whole: pa.Array, shortened: Iterator[pa.Array]) -> Iterator[tuple[Ints, Ints]]:
    for tails in shortened:
        places = _places(tails, whole)
        yield places[places >= 0], np.flatnonzero(places >= 0)
