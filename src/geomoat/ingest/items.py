"""Which rows make up each item, and ways to turn a value per row into one per item."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from geomoat.io.cells import text_bytes
from geomoat.model.arrays import Floats, Ints
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError

MOST_SORTED_BYTES = 64
_BLOCK_ROWS = 1 << 15
"""Few enough to stay in the processor's cache."""


def encode(texts: pa.Array) -> tuple[pa.Array, Ints]:
    """The distinct texts, sorted, and the index of each text among them; -1 for null."""
    if (keys := _sort_keys(texts)) is not None:
        if (keys[1:] > keys[:-1]).all():
            return texts, np.arange(len(texts), dtype=np.int32)
        order = np.argsort(keys)
        keys = keys[order]
        is_new = np.append(True, keys[1:] != keys[:-1])
        codes = np.empty(len(texts), np.int32)
        codes[order] = np.cumsum(is_new, dtype=np.int32) - 1
        return texts.take(order[is_new]), codes
    encoded = texts.dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    codes = np.full(len(order) + 1, -1, np.int32)
    codes[order] = np.arange(len(order), dtype=np.int32)
    return encoded.dictionary.take(order), codes[encoded.indices.fill_null(-1).to_numpy()]


def _sort_keys(texts: pa.Array) -> Ints | None:
    """Integers that sort as the texts do, or None unless the texts differ in few characters, as most ids do.

    NumPy sorts numbers several times faster than Arrow sorts text.
    """
    if texts.null_count or len(texts[:1000].unique()) < 500:
        return None
    shortest, width = pc.min_max(pc.binary_length(texts)).as_py().values()
    if width > MOST_SORTED_BYTES:
        return None
    padded = texts if shortest == width else pc.ascii_rpad(texts.cast(pa.large_string()), width, "\0")
    characters = text_bytes(padded).reshape(-1, width)
    columns = np.empty((width, len(texts)), np.uint8)
    blocks = [slice(start, start + _BLOCK_ROWS) for start in range(0, len(texts), _BLOCK_ROWS)]
    for block in blocks:
        columns[:, block] = characters[block].T
    lows = columns.min(axis=1)
    spans = (columns.max(axis=1).astype(int) - lows + 1).tolist()
    if prod(spans) >= 2**63:
        return None
    keys = np.zeros(len(texts), np.int64)
    for block in blocks:
        for column, low, span in zip(columns[:, block], lows, spans, strict=True):
            if span > 1:
                keys[block] *= span
                keys[block] += column - low
    return keys


def tally(items: Ints, codes: Ints, shape: tuple[int, int], amounts: Ints | None = None) -> csr_array:
    """Items by codes: how often each pair occurs, or the sum of its amounts. A negative code counts for nothing."""
    valid = codes >= 0
    amounts = np.ones(np.count_nonzero(valid), np.int32) if amounts is None else amounts[valid]
    matrix = csr_array((amounts, (items[valid], codes[valid])), shape=shape)
    matrix.eliminate_zeros()
    return matrix


@dataclass(frozen=True)
class Items:
    """The sorted ids of the items, and the item of each row."""

    ids: pa.Array
    of_row: Ints

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def are_rows(self) -> bool:
        """Whether each item has exactly one row."""
        return len(self.ids) == len(self.of_row)

    @cached_property
    def some_row(self) -> Ints:
        """One row of each item."""
        rows = np.empty(len(self), np.int32)
        rows[self.of_row] = np.arange(len(self.of_row), dtype=np.int32)
        return rows

    @cached_property
    def are_rows_in_order(self) -> bool:
        """Whether each item is the row of the same number."""
        return self.are_rows and bool((self.of_row[1:] > self.of_row[:-1]).all())

    def name(self, item: int) -> str:
        return repr(self.ids[int(item)].as_py())

    def agree(self, values: Floats | Ints) -> bool:
        """Whether all the rows of each item have the same value."""
        return self.are_rows or np.array_equal(values[self.some_row][self.of_row], values, equal_nan=True)

    def total(self, numbers: Floats) -> Floats:
        """The sum over each item's rows, NaN if none has a number. Sorted first, so row order changes no digit."""
        order = np.argsort(numbers)[: np.count_nonzero(~np.isnan(numbers))]
        totals = np.bincount(self.of_row[order], numbers[order], len(self))
        return np.where(np.bincount(self.of_row[order], minlength=len(self)), totals, np.nan)

    def mean(self, numbers: Floats) -> Floats:
        if self.agree(numbers):
            return numbers[self.some_row]
        return self.total(numbers) / np.maximum(1, np.bincount(self.of_row[~np.isnan(numbers)], minlength=len(self)))

    def having(self, texts: pa.Array) -> tuple[pa.Array, csr_array]:
        """The distinct texts, and items by texts: the number of rows."""
        distinct, codes = encode(texts)
        return distinct, tally(self.of_row, codes, (len(self), len(distinct)))

    def commonest(self, texts: pa.Array) -> pa.Array:
        """Each item's most frequent text; the first in order where there is a tie."""
        if self.are_rows:
            return texts.take(self.some_row)
        distinct, rows = self.having(texts)
        cells = rows.tocoo()
        order = np.lexsort((cells.col, -cells.data, cells.row))
        has_one = np.diff(rows.indptr) > 0
        codes = np.zeros(len(self), np.int64)
        codes[has_one] = cells.col[order[rows.indptr[:-1][has_one]]]
        return distinct.take(pa.array(codes, mask=~has_one))

    def only(self, texts: pa.Array, column: str) -> pa.Array:
        """The one text that each item's rows have, null if they have none. Two different texts are an error."""
        chosen = self.commonest(texts)
        row = -1 if self.are_rows else pc.index(pc.not_equal(chosen.take(self.of_row), texts), True).as_py()
        if row >= 0:
            item = self.of_row[row]
            raise InputError(
                f"The rows of {self.name(item)} have both {chosen[item].as_py()!r} and {texts[row].as_py()!r} as "
                f"{column}. An item has only one: give different items different ids, or choose another {option('id')}."
            )
        return chosen
