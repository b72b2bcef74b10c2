"""Hashes of rows, which serve as ids where no column does, and reveal repeated rows."""

from collections.abc import Collection
from hashlib import md5

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.ingest.columns import USUAL_SPLITS, rows_are_named_by_hash
from geomoat.ingest.ids import with_slashes
from geomoat.ingest.items import encode
from geomoat.ingest.rows import Part, Rows
from geomoat.io import cells
from geomoat.io.cells import Column
from geomoat.model.catalog import Catalog
from geomoat.model.stages import ReadOptions

HASH_DIGITS = 16
ROWS_AT_ONCE = 1 << 16
_SPELLED_NUMBER = r"^-?(0|[1-9]\d{0,14})([.,]\d+)?([eE][+-]?\d{1,2})?$"


def row_hashes(rows: Rows, options: ReadOptions) -> pa.Array:
    """An id for each row, from all its values but its split. A repeated row's id ends in a counter, as in '-2'."""
    ignored = [*USUAL_SPLITS, options.split_column or "split"]
    hashes = cells.as_array(pa.chunked_array([_hashes(part, ignored) for part in rows.parts]))
    distinct, codes = encode(hashes)
    if len(distinct) == len(hashes):
        return hashes
    order, repeat = np.argsort(codes, kind="stable"), np.empty(len(codes), np.int64)
    repeat[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    counters = pa.array(repeat + 1, mask=repeat == 0).cast(pa.string())
    return pc.binary_join_element_wise(hashes, counters, "-", null_handling="skip")


def _hashes(part: Part, ignored: Collection[str]) -> pa.Array:
    skipped = {part.find(name) for name in ignored}
    plain = [name for name in part.plain if name not in skipped]
    plain.sort(key=lambda name: (cells.header_key(name), name))
    values = [part.converted(name, _canonical_text) for name in plain]
    nothing = pa.repeat("", len(part))
    texts = pc.binary_join_element_wise(nothing, *values, "\x1f", null_handling="skip")
    geometry = part.source.layout.options.get("geometry")
    shapes = cells.as_array(part.column(geometry)) if isinstance(geometry, str) and geometry not in plain else nothing
    batches = pa.table({"text": texts, "shape": shapes}).to_batches(ROWS_AT_ONCE)
    return cells.as_array(pa.chunked_array(map(_ids_of, batches), pa.string()))


def _ids_of(batch: pa.RecordBatch) -> pa.Array:
    texts, shapes = (column.cast(pa.large_binary()).to_pylist() for column in batch.columns)
    digests = {shape: b"" if shape is None else _md5(shape).encode() for shape in set(shapes)}
    hashes = (_md5(text + digests[shape]) for text, shape in zip(texts, shapes, strict=True))
    # The letter keeps spreadsheets from taking an id such as 12e34 for a number.
    return pa.array([f"r{each[:HASH_DIGITS]}" for each in hashes], pa.string())


def _md5(content: bytes) -> str:
    return md5(content, usedforsecurity=False).hexdigest()


def _canonical_text(column: Column) -> pa.Array:
    """A column as text in which 1,50 and 1.5 are equal, so that saving a table again keeps its ids."""
    encoded = cells.as_text(column).dictionary_encode()
    text = encoded.dictionary
    numbers = pc.if_else(pc.match_substring_regex(text, _SPELLED_NUMBER), pc.replace_substring(text, ",", "."), None)
    canonical = pc.coalesce(numbers.cast(pa.float64()).cast(pa.string()), cells.as_nfc(with_slashes(text)))
    return canonical.take(encoded.indices)


def repeated_rows(catalog: Catalog) -> int:
    """How many rows equal an earlier one in all but their split."""
    if rows_are_named_by_hash(catalog.options):
        hashes = catalog.ids
    else:  # only rows of one item can be equal
        items = np.concatenate(catalog.row_items)
        candidates = (items >= 0) & (np.bincount(items + 1)[items + 1] > 1)
        if not candidates.any():
            return 0
        rows = Rows(catalog.sources)
        rows.keep(candidates)
        hashes = row_hashes(rows, catalog.options)
    return int(pc.match_substring(hashes, "-").true_count)  # only a repeat has a counter
