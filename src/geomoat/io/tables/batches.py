"""Streams of record batches: dividing them among splits, and giving several inputs one schema."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from geomoat.io.cells import find_column
from geomoat.model.arrays import Ints
from geomoat.model.errors import InputError


def split_batches(batches: Iterable[pa.RecordBatch], rows: Mapping[str, Ints]) -> Iterator[tuple[str, pa.RecordBatch]]:
    """Yield (split, its rows of a batch), given the ascending rows that each split takes from the whole stream."""
    for start, batch in numbered(batches):
        for split, taken in rows.items():
            if len(own := rows_within(taken, slice(start, start + len(batch)))):
                yield split, _ascending_rows(batch, own)


def _ascending_rows(batch: pa.RecordBatch, rows: Ints) -> pa.RecordBatch:
    """A filter on each column copies whole runs of rows, which `take` and the batch's own filter do not."""
    flags = np.zeros(len(batch), bool)
    flags[rows] = True
    wanted = pa.array(flags)
    return pa.record_batch([column.filter(wanted) for column in batch.columns], schema=batch.schema)


def rows_within(rows: Ints, span: slice) -> Ints:
    """The ascending rows that lie in a span, counted from its start."""
    first, last = np.searchsorted(rows, np.array([span.start, span.stop], rows.dtype))
    return rows[first:last] - int(span.start)


def pooled_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Every column of every input, spelled and ordered as in the first one that has it."""
    pooled = schemas[0]
    for schema in schemas[1:]:
        respelled = [
            column.with_name(_counterpart(column.name, schema.names, pooled.names) or column.name) for column in schema
        ]
        try:
            pooled = pa.unify_schemas([pooled, pa.schema(respelled)], promote_options="permissive")
        except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
            raise InputError(f"The inputs cannot share a file ({error}). Give that column one type.") from error
        pooled = pa.schema([column.with_nullable(True) for column in pooled], pooled.metadata)
    return pooled


def conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The batch with the schema's columns, empty where it lacks one."""
    if batch.schema.equals(schema, check_metadata=True):
        return batch
    found = [_counterpart(name, schema.names, batch.schema.names) for name in schema.names]
    columns = [
        pa.nulls(len(batch), column.type) if name is None else batch[name].cast(column.type)
        for name, column in zip(found, schema, strict=True)
    ]
    return pa.record_batch(columns, schema=schema)


def _counterpart(name: str, own: Sequence[str], others: Sequence[str]) -> str | None:
    """The column among `others` that matches one of `own`, exactly or by a spelling that `own` does not also have."""
    return name if name in others else find_column(set(others) - set(own), name)


def with_columns(batches: Iterable[pa.RecordBatch], columns: Mapping[str, pa.Array]) -> Iterator[pa.RecordBatch]:
    """The stream with more columns. Each takes the place of one with the same name."""
    start = 0
    for batch in batches:
        for name, values in columns.items():
            part, place = values.slice(start, len(batch)), batch.schema.get_field_index(name)
            batch = batch.append_column(name, part) if place < 0 else batch.set_column(place, name, part)
        yield batch
        start += len(batch)


def numbered(batches: Iterable[pa.RecordBatch], start: int = 0) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Each batch with the number of its first row."""
    for batch in batches:
        yield start, batch
        start += len(batch)
