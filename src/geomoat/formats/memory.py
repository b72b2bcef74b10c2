"""Tables in memory: pandas, GeoPandas, Polars, Arrow and Hugging Face. They are written as Parquet."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from geomoat.errors import InputError
from geomoat.formats import geoparquet
from geomoat.formats.parquet import BATCH_BYTES, ParquetSource
from geomoat.formats.source import HEAD_ROWS, plain_columns


class MemorySource(ParquetSource):
    def __init__(self, thing: Any) -> None:
        self.path, self.shards = None, ()
        try:
            table = _arrow_table(thing)
        except (TypeError, ValueError, pa.ArrowException) as error:
            raise InputError(
                f"This {type(thing).__name__} cannot be read as a table ({error}). Give a path, or a pandas, "
                "GeoPandas, Polars, Arrow or Hugging Face table whose columns each hold one type."
            ) from error
        # Polars gives views, which most of Arrow's functions do not take.
        copies = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
        fields = [column.with_type(copies.get(column.type, column.type)) for column in table.schema]
        geometry = geoparquet.declared_geometry(table.schema, getattr(thing, "active_geometry_name", None))
        self._declare(pa.schema(fields, table.schema.metadata), geometry)
        self.table = table.cast(self.schema)

    def _stored(self, columns: Sequence[str]) -> pa.Table:
        return self.table.select(list(columns))

    def head(self) -> pa.Table:
        return self.table.select(plain_columns(self.schema)).slice(0, HEAD_ROWS)

    def batches(self) -> Iterator[pa.RecordBatch]:
        yield from self.table.to_batches(max(1, len(self.table) * BATCH_BYTES // max(1, self.table.nbytes)))


def _arrow_table(thing: Any) -> pa.Table:
    if hasattr(thing, "with_format"):  # Hugging Face; slicing applies any shuffle or selection
        return thing.with_format("arrow")[:]
    if hasattr(thing, "iloc"):  # a named index holds ids; any other is left over from sorting or filtering
        is_named = any(name is not None and name not in getattr(thing, "columns", ()) for name in thing.index.names)
        thing = (
            thing.reset_index(drop=not is_named)
            if thing.ndim == 2 or not hasattr(thing, "crs")
            else thing.to_frame("geometry")
        )
        if hasattr(thing, "active_geometry_name"):
            return pa.table(thing.to_arrow(index=False))
    if hasattr(thing, "collect_schema"):  # Polars, lazy or not
        return thing.lazy().collect().to_arrow()
    return pa.table(thing)
