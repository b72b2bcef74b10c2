"""Tables in memory: pandas, GeoPandas, Polars, Arrow and Hugging Face. They are written as Parquet."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from geomoat.io.source import HEAD_ROWS, plain_columns
from geomoat.io.tables import geoparquet
from geomoat.io.tables.batches import numbered
from geomoat.io.tables.parquet import BATCH_BYTES, ParquetSource
from geomoat.model.errors import InputError


class DataFrameSource(ParquetSource):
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
        without_views = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
        fields = [column.with_type(without_views.get(column.type, column.type)) for column in table.schema]
        geometry = geoparquet.declared_geometry(table.schema, getattr(thing, "active_geometry_name", None))
        self._declare(pa.schema(fields, table.schema.metadata), geometry)
        self.table = table.cast(self.schema)

    def _stored(self, columns: Sequence[str]) -> pa.Table:
        return self.table.select(list(columns))

    def head(self) -> pa.Table:
        return self.table.select(plain_columns(self.schema)).slice(0, HEAD_ROWS)

    def batches(self) -> Iterator[pa.RecordBatch]:
        yield from self.table.to_batches(max(1, len(self.table) * BATCH_BYTES // max(1, self.table.nbytes)))

    def _batches_from(self, row: int) -> Iterator[tuple[int, pa.RecordBatch]]:
        return numbered(self.table[row:].to_batches(), row)


def _arrow_table(thing: Any) -> pa.Table:
    if hasattr(thing, "with_format"):  # Hugging Face; slicing applies any shuffle or selection
        return thing.with_format("arrow")[:]
    if hasattr(thing, "iloc"):
        return _from_pandas(thing if thing.ndim == 2 else thing.to_frame(thing.name or "geometry"))
    if hasattr(thing, "collect_schema"):  # Polars, lazy or not
        return thing.lazy().collect().to_arrow()
    return pa.table(thing)


def _from_pandas(frame: Any) -> pa.Table:
    # A named index holds ids. Any other is left over from sorting or filtering.
    has_ids = any(name and name not in frame.columns for name in frame.index.names)
    frame = frame.reset_index(drop=not has_ids)
    for name in frame.columns[frame.dtypes == "object"]:
        try:
            pa.array(frame[name], from_pandas=True)
        except pa.ArrowException:  # paths, Shapely geometries, or numbers among text
            frame[name] = frame[name].map(str, na_action="ignore")
    return pa.table(frame.to_arrow(index=False) if hasattr(frame, "active_geometry_name") else frame)
