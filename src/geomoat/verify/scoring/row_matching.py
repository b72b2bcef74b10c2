"""Find the item of each row of predictions: by its id, by the input's columns, or by its position."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.ingest import columns
from geomoat.ingest.hashes import HASH_DIGITS
from geomoat.ingest.items import encode
from geomoat.ingest.rows import Rows
from geomoat.ingest.spelling import find_ids
from geomoat.io import cells
from geomoat.model.arrays import Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import listing, option
from geomoat.model.errors import InputError, UnclearInputError

MANTISSA = 2.0**32
"""Numbers are compared to about ten digits, since reading and saving a table may change the last ones."""


def by_position(count: int, catalog: Catalog, name: str) -> Ints:
    items = np.concatenate(catalog.row_items)
    if count != len(items):
        raise InputError(
            f"{name} has {count:,} rows and the input has {len(items):,}. Give one for each row of the input, "
            "empty or NaN where there is no prediction, or give a table with ids."
        )
    return items


def items_of(rows: Rows, catalog: Catalog, id_column: str | None, predicted: Collection[str], repeats: Ints) -> Ints:
    """The item of each row, or -1. `predicted` has the columns that hold predictions, which name nothing."""
    is_hashed = columns.rows_are_named_by_hash(catalog.options)
    others = [name for name in rows.parts[0].plain if name not in predicted]
    usual = [str(catalog.options.id), "id", *columns.USUAL_IDS, *columns.OTHER_IMAGE_IDS]
    for name in [id_column] if id_column else columns.in_every_input(rows, ["id"] if is_hashed else usual):
        if ((items := find_ids(catalog.ids, rows.text(name))) >= 0).any():
            return items
        if id_column:
            raise InputError(
                f"None of the ids in {rows}, such as {listing(rows.text(name)[:2])}, is among the input's, such as "
                f"{listing(catalog.ids[:2])}."
            )
    own, splits = Rows(catalog.sources), columns.in_every_input(rows, columns.USUAL_SPLITS)
    shared = [name for name in others if name not in splits and columns.in_every_input(own, [name])]
    if is_hashed and shared:
        return _by_columns(rows, own, shared, catalog, repeats)
    fitting = [name for name in others if (find_ids(catalog.ids, rows.text(name)) >= 0).mean() > 0.5]
    if choices := fitting[:3] or ["none"] * (len(rows) == sum(map(len, catalog.row_items))):
        doubt = "Which holds the ids?" if fitting else "Are its rows in the order of the input's?"
        raise UnclearInputError(
            f"{rows} has no column of ids under a usual name. {doubt}", *({"predictions_id": name} for name in choices)
        )
    also = ", or the input's own columns" if is_hashed else ""
    raise InputError(f"{rows} needs a column 'id' with the manifest's ids, such as {listing(catalog.ids[:2])}{also}.")


def _by_columns(rows: Rows, own: Rows, shared: list[str], catalog: Catalog, repeats: Ints) -> Ints:
    """For an input without ids: the item that has the same values. Identical rows are paired in their order."""
    items = np.concatenate(catalog.row_items)
    keys: Ints = np.zeros(len(items) + len(rows), np.int64)
    for name in shared:
        codes = _codes(own.text(name), rows.text(name))
        keys = np.unique(keys * (codes.max() + 1) + codes, return_inverse=True)[1]
    own_keys, keys, items = keys[: len(items)][items >= 0], keys[len(items) :], items[items >= 0]
    contents = encode(pc.utf8_slice_codeunits(catalog.ids, 0, HASH_DIGITS + 1))[1][items]  # without a copy's counter
    order = np.lexsort((items, own_keys))
    own_keys, contents, items = own_keys[order], contents[order], items[order]
    if np.isin(own_keys[1:][(np.diff(own_keys) == 0) & (np.diff(contents) != 0)], keys).any():
        raise InputError(
            f"{rows} shares {listing(shared)} with the input, which does not tell its rows apart. Add the input's "
            f"other columns or the manifest's ids, or keep its order and pass {option('predictions_id', 'none')}."
        )
    first, end = (np.searchsorted(own_keys, keys, side) for side in ("left", "right"))
    within = np.unique(repeats, return_inverse=True)[1] * (keys.max() + 1) + keys
    order, copy = np.argsort(within, kind="stable"), np.empty(len(keys), np.int64)
    copy[order] = np.arange(len(keys)) - np.searchsorted(within[order], within[order])
    return np.where(end > first, items[np.minimum(first + copy, end - 1)], -1)


def _codes(first: pa.Array, second: pa.Array) -> Ints:
    """A number from 0 for each value of two columns, the same for the same value."""
    numbers = [each for each in map(cells.numbers_or_none, (first, second)) if each is not None]
    if len(numbers) < 2:
        return encode(pc.utf8_lower(cells.as_names(pa.concat_arrays([first, second]))))[1] + 1
    exact = np.concatenate(numbers)
    mantissa, exponent = np.frexp(exact)
    rounded = np.where(np.floor(exact) == exact, exact, np.ldexp(np.round(mantissa * MANTISSA) / MANTISSA, exponent))
    return np.unique(rounded, return_inverse=True)[1]
