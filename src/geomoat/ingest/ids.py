"""Read the items' ids, and match the ids in another file to them."""

import os
import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.ingest.items import Items, encode
from geomoat.ingest.rows import Rows
from geomoat.io import cells
from geomoat.io.tree import IMAGE_SUFFIXES, MOST_DEPTH
from geomoat.model.arrays import Ints
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError

TOTALS = ("total", "totals", "grand total", "sum")
MOST_PREFIXES = 8
LONGEST_PREFIX = 200
_SUFFIX = rf"(?i)\.({'|'.join(sorted(IMAGE_SUFFIXES))}|txt|xml|json|geojson|0+)$"
_UPLOAD_PREFIX = r"^[0-9a-f]{8}-"  # Label Studio puts it before the name of each upload


def read_items(rows: Rows, column: str) -> Items:
    """The items that a column names. An empty id or a final row of totals is an error."""
    ids, of_row = rows.encoded(column)
    if of_row.min() < 0:
        raise InputError(
            f"{rows.place(int(of_row.argmin()))} has no {column}. "
            f"Fill it in, remove the row, or pass {option('id', 'none')} to make each row an item."
        )
    if ids[of_row[-1]].as_py().lower().rstrip(":") in TOTALS:
        raise InputError(f"{rows.place(len(of_row) - 1)} is a row of totals, not an item. Remove it.")
    if (portable := with_slashes(ids)) is ids:
        return Items(ids, of_row)
    ids, of_id = encode(portable)
    return Items(ids, of_id[of_row])


def with_slashes(ids: pa.Array) -> pa.Array:
    """The ids with backslashes as slashes, so that a file has the same id on Windows as elsewhere."""
    return pc.replace_substring_regex(ids, r"\\+", "/") if cells.may_contain(ids, "\\") else ids


def match_ids(catalog_ids: pa.Array, wanted_ids: cells.Column) -> Ints:
    """The item of each wanted id, or -1. A suffix or leading folders may be missing, if only one item then fits.

    If no id matches at all, a prefix that every id of one side has, such as 'chip_', may be missing too.
    """
    encoded = cells.as_text(wanted_ids).dictionary_encode()
    known, wanted = catalog_ids.cast(pa.string()), encoded.dictionary
    found = _index_in(wanted, known).copy()
    if (found < 0).any():
        known, wanted = (cells.as_nfc(with_slashes(ids)) for ids in (known, wanted))
        _match_loosely(known, wanted, found)
        if (found < 0).all():
            _match_without_prefix(known, wanted, found)
    return np.append(found, -1)[encoded.indices.fill_null(-1).to_numpy()]  # type: ignore[no-any-return]


def _index_in(wanted: pa.Array, known: pa.Array) -> Ints:
    return np.asarray(pc.index_in(wanted, known).fill_null(-1).to_numpy())


def _match_loosely(known: pa.Array, wanted: pa.Array, found: Ints) -> None:
    """Fill in `found` for the ids that match exactly one item once folders, suffixes or upload prefixes are ignored."""
    found[found < 0] = _index_in(wanted, known)[found < 0]
    for ending in ("$", _SUFFIX, _UPLOAD_PREFIX):
        missing = np.flatnonzero(found < 0)
        if not len(missing):
            return
        # Every pair of an item and an id in which one is the end of the other's path.
        items, sought = (pc.replace_substring_regex(ids, ending, "") for ids in (known, wanted.take(missing)))
        pairs = list(_equal_pairs(items, _tails(sought)))
        pairs += [(item, index) for index, item in _equal_pairs(sought, _tails(items))]
        item, index = np.unique(np.hstack([np.stack(pair) for pair in pairs]), axis=1)
        fits_one = np.bincount(index)[index] == 1
        item, index = item[fits_one], index[fits_one]
        is_clear = (np.bincount(item)[item] == 1) & ~np.isin(item, found)
        found[missing[index[is_clear]]] = item[is_clear]


def _match_without_prefix(known: pa.Array, wanted: pa.Array, found: Ints) -> None:
    """Fill in `found` if removing exactly one common prefix makes most of the shorter list match."""
    pairs = chain(((ids, wanted) for ids in _unprefixed(known)), ((known, ids) for ids in _unprefixed(wanted)))
    fitting = []
    for items, sought in pairs:
        _match_loosely(items, sought, trial := found.copy())
        if np.count_nonzero(trial >= 0) * 2 > min(len(known), len(wanted)):
            fitting.append(trial)
    if len(fitting) == 1:
        found[:] = fitting[0]


def _unprefixed(ids: pa.Array) -> Iterator[pa.Array]:
    """The ids without each prefix that all their base names share. A prefix ends with a word, never inside a number."""
    ends = pc.min_max(pc.replace_substring_regex(ids, "^.*/", "") if cells.may_contain(ids, "/") else ids).as_py()
    shared = os.path.commonprefix([ends["min"] or "", ends["max"] or ""])  # noqa: RUF071
    start = (ends["min"] or "")[: min(len(shared), LONGEST_PREFIX) + 1]
    for cut in islice(re.finditer(r"(?<=[_ :-])(?=[^\W_])|(?<=[^\W\d_])(?=\d)", start), MOST_PREFIXES):
        yield pc.replace_substring_regex(ids, rf"^(.*/)?[^/]{{{cut.start()}}}", r"\1", max_replacements=1)


def _tails(paths: pa.Array) -> Iterator[pa.Array]:
    """The paths with ever fewer leading folders: 'a/b/c', then 'b/c', then 'c'."""
    for _ in range(MOST_DEPTH):
        yield paths
        if not pc.match_substring(paths, "/").true_count:
            return
        paths = pc.replace_substring_regex(paths, "^[^/]*/", "", max_replacements=1)


def _equal_pairs(whole: pa.Array, shortened: Iterator[pa.Array]) -> Iterator[tuple[Ints, Ints]]:
    """For each array of `shortened`, the indices in `whole` and in that array at which the two are equal."""
    for tails in shortened:
        indices = _index_in(tails, whole)
        yield indices[indices >= 0], np.flatnonzero(indices >= 0)
