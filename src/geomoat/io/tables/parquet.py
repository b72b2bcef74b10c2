"""Reading and writing Parquet and GeoParquet. The work on a shard is a plain function, so that a worker can do it."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import cached_property, partial
from itertools import accumulate, chain
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa

from geomoat.compute.workers import Answer, Piece, on_workers
from geomoat.io.cells import as_array
from geomoat.io.source import HEAD_ROWS, Source, TableLayout, plain_columns
from geomoat.io.storage import Stored, as_path, checksum, open_file
from geomoat.io.tables import geoparquet
from geomoat.io.tables.batches import conformed, numbered, pooled_schema, rows_within, split_batches, with_columns
from geomoat.io.tables.embedded_images import EmbeddedImages, photograph_columns
from geomoat.io.tables.geoparquet import GeometryColumn
from geomoat.io.tables.hive import PartitionValues, partitions, with_partition
from geomoat.io.tables.hub_features import object_classes, object_counts
from geomoat.model.arrays import Ints
from geomoat.model.errors import InputError

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

SUFFIXES = (".parquet", ".geoparquet", ".pq", ".parq")
BATCH_BYTES = 16 << 20
BUFFER_BYTES = 48 << 20
"""As much again may be waiting to be encoded."""


@contextmanager
def open_parquet(shard: Stored) -> Iterator["ParquetFile"]:
    """Open a Parquet file. A failure while it is open becomes an InputError."""
    from pyarrow.parquet import ParquetFile

    try:
        with open_file(shard) as file:
            yield ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{shard} cannot be read as Parquet: {str(error).strip()} Copy or export it again.") from error


def _read_shard(schema: pa.Schema, partitioned: tuple[Stored, PartitionValues]) -> pa.Table:
    """Read the schema's columns from a shard, with nulls for those that it lacks."""
    shard, partition = partitioned
    with open_parquet(shard) as file:
        table = file.read([name for name in schema.names if name in file.schema_arrow.names], use_threads=False)
    table = with_partition(table, {name: value for name, value in partition.items() if name in schema.names})
    if table.schema == schema:
        return table
    return pa.concat_tables([table, schema.empty_table()], promote_options="permissive").select(schema.names)


def _read_field(column: str, field: str, shard: Stored) -> pa.Table:
    """Read one field of a nested column, and not the others, which may be images."""
    with open_parquet(shard) as file:
        leaves = (leaf.path for leaf in file.schema if leaf.path.startswith(f"{column}."))
        wanted = [path for path in leaves if field in path.split(".")[1:]]
        return file.read(wanted, use_threads=False)


def _shard_batches(shard: Stored, first_group: int = 0) -> Iterator[pa.RecordBatch]:
    """Every column of every row, some megabytes at a time, however large the images and the row groups are."""
    with open_parquet(shard) as file:
        for number in range(first_group, file.num_row_groups):
            group = file.metadata.row_group(number)
            size = min(1 << 17, max(1, group.num_rows * BATCH_BYTES // max(1, group.total_byte_size)))
            yield from file.iter_batches(size, [number], use_threads=False)


def write_shards(pieces: Iterable[tuple[str, pa.RecordBatch]], schema: pa.Schema, targets: Mapping[str, Path]) -> None:
    """Write each (split, batch) to that split's file, buffering up to BUFFER_BYTES to make large row groups."""
    from pyarrow.parquet import ParquetWriter

    buffered: dict[str, list[pa.RecordBatch]] = {split: [] for split in targets}
    sizes = dict.fromkeys(targets, 0)
    with ExitStack() as stack:
        writers = {split: stack.enter_context(ParquetWriter(path, schema)) for split, path in targets.items()}
        encoder = stack.enter_context(ThreadPoolExecutor(1))  # encodes one row group while the next is read
        written = encoder.submit(lambda: None)

        def flush(split: str) -> None:
            nonlocal written
            written.result()
            written = encoder.submit(writers[split].write_table, pa.Table.from_batches(buffered[split], schema))
            buffered[split], sizes[split] = [], 0

        for split, batch in pieces:
            buffered[split].append(conformed(batch, schema))
            sizes[split] += batch.nbytes
            if sum(sizes.values()) > BUFFER_BYTES:
                flush(max(sizes, key=sizes.__getitem__))
        for split in filter(buffered.get, targets):
            flush(split)
        written.result()


class ParquetSource(Source):
    """One file, or the shards of one table. Its columns include any Hive partitions and the counts of its objects."""

    format = "parquet"
    schema: pa.Schema
    geometry: GeometryColumn | None
    sizes: tuple[int, ...] = ()
    """The rows of each shard."""
    partitions: Sequence[PartitionValues] = ()
    """The partition of each shard."""

    def __init__(self, path: Stored, shards: Sequence[Stored] = ()) -> None:
        self.path = as_path(path)
        # Absolute, since a worker has its own working folder.
        self.shards = tuple(each.absolute() if isinstance(each, Path) else each for each in shards or [path])
        schemas, geometries, self.sizes = zip(*_map_shards(_describe_shard, self.shards), strict=True)
        if len(set(geometries)) > 1:
            raise InputError(f"The shards of {path} differ in their geometry or CRS. Give them as separate inputs.")
        root = as_path(path.absolute() if isinstance(path, Path) else path)
        self.partitions = partitions(root, [*map(as_path, self.shards)], [schema.names for schema in schemas])
        complete = [
            pa.schema([*schema, *((name, value.type) for name, value in partition.items())], schema.metadata)
            for schema, partition in zip(schemas, self.partitions, strict=True)
        ]
        self._declare(pooled_schema(complete), geometries[0])

    def _declare(self, schema: pa.Schema, geometry: GeometryColumn | None) -> None:
        """Set the schema and the geometry column, refusing repeated column names."""
        self.schema, self.geometry, names = schema, geometry, schema.names
        if len(set(names)) < len(names):
            raise InputError(f"{self} has two columns named {max(names, key=names.count)!r}. Rename one.")

    @cached_property
    def derived(self) -> dict[str, pa.Array]:
        """Columns that can be read, but are neither stored nor written."""
        found = object_classes(self.schema)
        return object_counts(self._nested(*found), self.schema, *found) if found else {}

    @cached_property
    def columns(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(dict.fromkeys([*self.schema.names, *self.derived]))

    @cached_property
    def layout(self) -> TableLayout:  # type: ignore[override]
        options = self.geometry.options() if self.geometry else {}
        if (found := object_classes(self.schema)) and self.derived:
            options["counts"] = (f"{found[0]}.*",)
        return TableLayout(options)

    def _nested(self, column: str, field: str) -> pa.Array:
        """A nested column with at least this field, which is null in the shards that lack it."""
        if not self.shards:
            return as_array(self._stored([column])[column])
        tables = _map_shards(partial(_read_field, column, field), self.shards)
        filled = [
            table if table.num_columns else pa.table({column: pa.nulls(size)})
            for table, size in zip(tables, self.sizes, strict=True)
        ]
        return as_array(pa.concat_tables(filled, promote_options="permissive")[column])

    @classmethod
    def open(cls, path: Path) -> Self | None:
        return cls(path) if path.suffix.lower() in SUFFIXES and path.is_file() else None

    def read(self, columns: Sequence[str]) -> pa.Table:
        stored = [name for name in columns if name not in self.derived]
        table = self._stored(stored) if stored else pa.table({})
        found = dict(zip(stored, table.columns, strict=True)) | self.derived
        if self.geometry and self.geometry.name in columns:
            found[self.geometry.name] = geoparquet.as_wkb(found[self.geometry.name], self.geometry.encoding)
        return pa.table([found[name] for name in columns], list(columns))

    def _stored(self, columns: Sequence[str]) -> pa.Table:
        """Read columns of the schema as they are stored, with no geometry converted."""
        schema = pa.schema(map(self.schema.field, columns))
        return pa.concat_tables(
            _map_shards(partial(_read_shard, schema), self._partitioned()), promote_options="permissive"
        )

    def _partitioned(self) -> list[tuple[Stored, PartitionValues]]:
        return list(zip(self.shards, self.partitions, strict=True))

    def head(self) -> pa.Table:
        for shard, partition in self._partitioned():
            with open_parquet(shard) as file:
                plain = plain_columns(file.schema_arrow)
                for batch in file.iter_batches(HEAD_ROWS, columns=plain, use_threads=False):
                    return pa.table(with_partition(batch.select(plain), partition))
        return self.schema.empty_table().select(plain_columns(self.schema))

    def batches(self) -> Iterator[pa.RecordBatch]:
        for shard, partition in self._partitioned():
            yield from (with_partition(batch, partition) for batch in _shard_batches(shard))

    def _batches_from(self, row: int) -> Iterator[tuple[int, pa.RecordBatch]]:
        """The batches from the row group that holds this row to the end, each with the number of its first row."""
        for shard, end, size in zip(self.shards, accumulate(self.sizes), self.sizes, strict=True):
            if end > row:
                with open_parquet(shard) as file:
                    groups = (file.metadata.row_group(number).num_rows for number in range(file.num_row_groups))
                    starts = list(accumulate(groups, initial=end - size))
                first = max(0, bisect_right(starts, row) - 1)
                yield from numbered(_shard_batches(shard, first), starts[first])

    @property
    def has_photographs(self) -> bool:
        return bool(photograph_columns(self.schema))

    def photographs(self, rows: Ints) -> tuple[Ints, EmbeddedImages]:
        columns, rows, path = photograph_columns(self.schema), np.sort(rows), self.path or Path()
        home = path if path.is_dir() else path.parent
        return rows.repeat(len(columns)), EmbeddedImages(self._batches_from, columns, rows, home)

    def checksums(self) -> list[str]:
        return _map_shards(checksum, self.shards)

    def pieces(self) -> list[tuple[Self, slice]]:
        ends = list(accumulate(self.sizes))
        return [(self.piece(number, rows), rows) for number, rows in enumerate(map(slice, [0, *ends], ends))]

    def piece(self, number: int, rows: slice) -> Self:
        """A source for one shard, which holds these rows of the whole table."""
        # Copies, since a slice is pickled with all that it was cut from.
        derived = {name: pa.concat_arrays([values[rows]]) for name, values in self.derived.items()}
        piece, shard = copy(self), self.shards[number]
        piece.shards, piece.sizes, piece.partitions = (shard,), (self.sizes[number],), (self.partitions[number],)
        piece.path, piece.derived = as_path(shard) if len(self.shards) > 1 else self.path, derived
        return piece

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        write_pooled(parts, {split: folder / f"{split}.parquet" for _, rows in parts for split in rows})

    def write_with(self, columns: Mapping[str, pa.Array], folder: Path, stem: str) -> None:
        stream = with_columns(self.batches(), columns)
        first = next(stream)
        schema = geoparquet.with_geo_metadata(first.schema.with_metadata(self.schema.metadata or {}), self.geometry)
        write_shards((("", batch) for batch in chain([first], stream)), schema, {"": folder / f"{stem}.parquet"})


SourceRows = tuple[ParquetSource, Mapping[str, Ints]]
"""A source, and the rows that each split takes from it."""


def write_pooled(parts: Sequence[SourceRows], targets: Mapping[str, Path]) -> None:
    """Write each split's rows of all the sources to its target, in the first source's CRS."""
    _write_parts(*_output_schema(parts), parts, targets)


def write_sharded(parts: Sequence[SourceRows], folder: Path, stems: Mapping[str, str]) -> dict[str, list[str]]:
    """Write a file for each input shard and each split that takes rows from it. Returns the files' names by split."""
    pieces = (
        (piece, {split: own for split, taken in rows.items() if len(own := rows_within(taken, span))})
        for source, rows in parts
        for piece, span in source.pieces()
    )
    # A worker that dies leaves half a file, and one that is presumed dead may keep writing. So each attempt has a
    # folder of its own, and only the files of the attempt that returned are kept.
    with TemporaryDirectory(dir=folder.absolute()) as attempts:
        written = on_workers(partial(_write_piece, *_output_schema(parts), attempts), pieces)
        names = {}
        for split, stem in stems.items():
            files = [each[split] for each in written if split in each]
            names[split] = [f"{stem}-{number:05}-of-{len(files):05}.parquet" for number in range(len(files))]
            for file, name in zip(files, names[split], strict=True):
                file.rename(folder / name)
    return names


def _write_piece(
    schema: pa.Schema, geometry: GeometryColumn | None, attempts: str, piece: SourceRows
) -> dict[str, Path]:
    folder = Path(mkdtemp(dir=attempts))
    targets = {split: folder / str(number) for number, split in enumerate(piece[1])}
    _write_parts(schema, geometry, [piece], targets)
    return targets


def _output_schema(parts: Sequence[SourceRows]) -> tuple[pa.Schema, GeometryColumn | None]:
    """The schema and the geometry column of a file that pools these sources."""
    geometry = parts[0][0].geometry
    return geoparquet.with_geo_metadata(pooled_schema([source.schema for source, _ in parts]), geometry), geometry


def _write_parts(
    schema: pa.Schema, geometry: GeometryColumn | None, parts: Sequence[SourceRows], targets: Mapping[str, Path]
) -> None:
    pieces = (
        (split, _with_target_geometry(batch, source, geometry))
        for source, rows in parts
        for split, batch in split_batches(source.batches(), rows)
    )
    write_shards(pieces, schema, targets)


def _with_target_geometry(
    batch: pa.RecordBatch, source: ParquetSource, target: GeometryColumn | None
) -> pa.RecordBatch:
    """The batch with its geometry column in the target's CRS and under the target's name."""
    own = source.geometry
    if own is None or target is None or own == target:
        return batch
    if own.encoding != "wkb" or target.encoding != "wkb":
        raise InputError(f"{source} differs from the first input in its geometry or CRS. Save both with WKB geometry.")
    return geoparquet.reprojected(batch, own.name, own.crs, target.crs).rename_columns({own.name: target.name})


def _map_shards(work: Callable[[Piece], Answer], shards: Sequence[Piece]) -> list[Answer]:
    """Apply a function to each shard, on the workers unless there is only one."""
    return on_workers(work, shards) if len(shards) > 1 else [*map(work, shards)]


def _describe_shard(shard: Stored) -> tuple[pa.Schema, GeometryColumn | None, int]:
    """A shard's schema, geometry column and number of rows."""
    with open_parquet(shard) as file:
        try:
            geometry = geoparquet.declared_geometry(file.schema_arrow) or geoparquet.typed_geometry(file)
            return file.schema_arrow, geometry, file.metadata.num_rows
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{shard} has damaged GeoParquet metadata ({error!r}). Export it again.") from error
