"""Parquet and GeoParquet. Reading and writing are plain functions of a shard, so that they can run anywhere."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq

from geomoat.arrays import Ints
from geomoat.errors import InputError
from geomoat.formats import geoparquet
from geomoat.formats.batches import conformed, dealt, pooled_schema, with_columns
from geomoat.formats.geoparquet import GeometryColumn
from geomoat.formats.source import HEAD_ROWS, Layout, Source, plain_columns

SUFFIXES = (".parquet", ".geoparquet", ".pq", ".parq")
BATCH_BYTES = 16 << 20
HELD_BYTES = 96 << 20

Shard = str | Path
"""A local path, or a URI that PyArrow's file systems know."""


def _located(shard: Shard) -> tuple[pyarrow.fs.FileSystem, str]:
    if "://" in str(shard):
        return pyarrow.fs.FileSystem.from_uri(shard)  # type: ignore[no-any-return]
    return pyarrow.fs.LocalFileSystem(), str(shard)


@contextmanager
def opened(shard: Shard) -> Iterator[pq.ParquetFile]:
    system, path = _located(shard)
    try:
        with system.open_input_file(path) as file:
            yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{shard} cannot be read as Parquet: {str(error).strip()} Copy or export it again.") from error


def read_shard(shard: Shard, columns: Sequence[str]) -> pa.Table:
    with opened(shard) as file:
        return file.read(list(columns), use_threads=False).select(list(columns))


def batches(shard: Shard) -> Iterator[pa.RecordBatch]:
    """Every column of every row, some megabytes at a time, however large the images and the row groups are."""
    with opened(shard) as file:
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            size = min(1 << 17, max(1, group.num_rows * BATCH_BYTES // max(1, group.total_byte_size)))
            yield from file.iter_batches(size, [number], use_threads=False)


def write_shards(pieces: Iterable[tuple[str, pa.RecordBatch]], schema: pa.Schema, targets: Mapping[str, Shard]) -> None:
    """Write each piece to its split's target, holding a bounded number of bytes back to make row groups of."""
    held: dict[str, list[pa.RecordBatch]] = {split: [] for split in targets}
    sizes = dict.fromkeys(targets, 0)
    with ExitStack() as stack:
        writers = {}
        for split, (system, path) in zip(targets, map(_located, targets.values()), strict=True):
            writers[split] = stack.enter_context(pq.ParquetWriter(path, schema, system))

        def flush(split: str) -> None:
            writers[split].write_table(pa.Table.from_batches(held[split], schema))
            held[split], sizes[split] = [], 0

        for split, batch in pieces:
            held[split].append(conformed(batch, schema))
            sizes[split] += batch.nbytes
            if sum(sizes.values()) > HELD_BYTES:
                flush(max(sizes, key=sizes.__getitem__))
        for split in filter(held.get, targets):
            flush(split)


class ParquetSource(Source):
    """One file, or the shards of one table."""

    format = "parquet"
    schema: pa.Schema
    geometry: GeometryColumn | None

    def __init__(self, path: Path, shards: Sequence[Shard] = ()) -> None:
        self.path, self.shards = path, tuple(shards) or (path,)
        schemas, geometries = zip(*map(_described, self.shards), strict=True)
        if len(set(geometries)) > 1:
            raise InputError(f"The shards of {path} differ in their geometry or CRS. Give them as separate inputs.")
        self._declare(pooled_schema(schemas), geometries[0])
        self._names = [schema.names for schema in schemas]

    def _declare(self, schema: pa.Schema, geometry: GeometryColumn | None) -> None:
        self.schema, self.geometry, self.columns = schema, geometry, tuple(schema.names)
        self.layout = Layout(geometry.options() if geometry else {})
        if len(set(self.columns)) < len(self.columns):
            raise InputError(f"{self} has two columns named {max(self.columns, key=self.columns.count)!r}. Rename one.")

    @classmethod
    def open(cls, path: Path) -> Self | None:
        return cls(path) if path.suffix.lower() in SUFFIXES and path.is_file() else None

    def read(self, columns: Sequence[str]) -> pa.Table:
        table = self._stored(columns)
        if self.geometry and self.geometry.name in columns:
            name = self.geometry.name
            table = table.set_column(columns.index(name), name, geoparquet.as_wkb(table[name], self.geometry.encoding))
        return table

    def _stored(self, columns: Sequence[str]) -> pa.Table:
        tables = [
            read_shard(shard, [column for column in columns if column in names])
            for shard, names in zip(self.shards, self._names, strict=True)
        ]
        return pa.concat_tables(tables, promote_options="permissive").select(list(columns))

    def head(self) -> pa.Table:
        for shard in self.shards:
            with opened(shard) as file:
                plain = plain_columns(file.schema_arrow)
                for batch in file.iter_batches(HEAD_ROWS, columns=plain, use_threads=False):
                    return pa.table(batch.select(plain))
        return self.schema.empty_table().select(plain_columns(self.schema))

    def batches(self) -> Iterator[pa.RecordBatch]:
        return chain.from_iterable(map(batches, self.shards))

    def files(self) -> Sequence[Path]:
        return [shard for shard in self.shards if isinstance(shard, Path)]

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        write_pooled(parts, {split: folder / f"{split}.parquet" for _, rows in parts for split in rows})

    def write_with(self, columns: Mapping[str, pa.Array], folder: Path, stem: str) -> None:
        stream = with_columns(self.batches(), columns)
        first = next(stream)
        schema = geoparquet.declaring(first.schema.with_metadata(self.schema.metadata or {}), self.geometry)
        write_shards((("", batch) for batch in chain([first], stream)), schema, {"": folder / f"{stem}.parquet"})


def write_pooled(parts: Sequence[tuple[ParquetSource, Mapping[str, Ints]]], targets: Mapping[str, Shard]) -> None:
    """Write each split's rows of all the sources to its target, in the first source's CRS."""
    geometry = parts[0][0].geometry
    schema = geoparquet.declaring(pooled_schema([source.schema for source, _ in parts]), geometry)
    pieces = (
        (split, _in_geometry_of(batch, source, geometry))
        for source, rows in parts
        for split, batch in dealt(source.batches(), rows)
    )
    write_shards(pieces, schema, targets)


def _in_geometry_of(batch: pa.RecordBatch, source: ParquetSource, target: GeometryColumn | None) -> pa.RecordBatch:
    own = source.geometry
    if own is None or target is None or own == target:
        return batch
    if own.encoding != "wkb" or target.encoding != "wkb":
        raise InputError(f"{source} differs from the first input in its geometry or CRS. Save both with WKB geometry.")
    return geoparquet.reprojected(batch, own.name, own.crs, target.crs).rename_columns({own.name: target.name})


def _described(shard: Shard) -> tuple[pa.Schema, GeometryColumn | None]:
    with opened(shard) as file:
        try:
            return file.schema_arrow, geoparquet.declared_geometry(file.schema_arrow) or geoparquet.typed_geometry(file)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{shard} has damaged GeoParquet metadata ({error!r}). Export it again.") from error
