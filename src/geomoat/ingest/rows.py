"""Open the inputs and read them as one table, whose errors name the file, the row and the column."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa

from geomoat.ingest.items import encode
from geomoat.io import cells
from geomoat.io.cells import CellError, Column, find_column
from geomoat.io.formats import open_source
from geomoat.io.source import HEAD_ROWS, Source
from geomoat.io.tables.batches import rows_within
from geomoat.io.tables.hub_features import class_names, object_classes
from geomoat.io.tables.parquet import ParquetSource
from geomoat.io.text import ASCII, pooled_encoding
from geomoat.io.tree import split_of_file
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.model.diagnostics import listing, suggestion
from geomoat.model.errors import InputError

Converted = TypeVar("Converted")
Opener = Callable[[object, str | None], Source]


class Part:
    """The rows of one source that are in use: all of them, or those in `kept`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.kept: Ints | None = None

    @cached_property
    def head(self) -> pa.Table:
        return self.source.head() if self.source.by_column else self._whole_table.slice(0, HEAD_ROWS)

    @cached_property
    def plain(self) -> list[str]:
        """The columns of text and numbers."""
        return list(self.head.column_names)

    @cached_property
    def _whole_table(self) -> pa.Table:
        return self.source.read(self.source.columns)

    @cached_property
    def total(self) -> int:
        """How many rows the source has, in use or not."""
        cheap: Sequence[object]  # the columns that are quickest to read
        if self.source.layout.known:
            cheap = [self.source.layout.options.get("id")]
        else:
            cheap = sorted(self.plain, key=lambda name: cells.is_text(self.head[name]))
        return len(self._stored(next(name for name in (*cheap, *self.source.columns) if isinstance(name, str))))

    def __len__(self) -> int:
        return self.total if self.kept is None else len(self.kept)

    def _stored(self, column: str) -> Column:
        stored = (self.source.read([column]) if self.source.by_column else self._whole_table)[column]
        self.total = len(stored)
        return stored

    def find(self, name: str) -> str | None:
        """The source's own spelling of a column's name, or None if it has no such column."""
        return find_column(self.source.columns, name)

    def column(self, name: str) -> Column:
        found, known = self.find(name), self.source.columns
        if found is None:
            raise InputError(
                f"{self.source} has no column {name!r}.{suggestion(name, known)} It has {listing(known, 12)}."
            )
        return self._stored(found) if self.kept is None else self._stored(found).take(self.kept)

    def converted(self, name: str, convert: Callable[[Column], Converted]) -> Converted:
        """A column after `convert`, whose errors are given the file, the row and the column."""
        try:
            return convert(self.column(name))
        except CellError as error:
            raise InputError(f"{self.place(error.row)}, column {name!r}: {error.complaint}.") from error
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            fault = "more than 2 GiB of text" if "overflow" in str(error) else "neither text nor numbers"
            raise InputError(f"{self.source}, column {name!r} holds {fault}. Name another.") from error

    def declared_classes(self, label: str | None) -> list[str]:
        """The classes that the format lists, or that Hugging Face's features list for the objects or for `label`."""
        declared = list(self.source.layout.classes)
        if isinstance(self.source, ParquetSource):
            schema, column = self.source.schema, self.find(label) if label else None
            declared += class_names(schema, object_classes(schema) or ()) + class_names(schema, [column or ""])
        return declared

    def numbers(self, name: str) -> Floats:
        return self.converted(name, cells.as_numbers)

    def place(self, row: int) -> str:
        """The file and the row, for a message. Rows count from 1, without the header."""
        return f"{self.source}, data row {(row if self.kept is None else self.kept[row]) + 1}"


class Rows:
    """The rows in use of all the sources, one after another."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.parts = [Part(source) for source in sources]
        self.columns = tuple(dict.fromkeys(column for source in sources for column in source.columns))
        self._last_encoded: dict[str, tuple[pa.Array, Ints]] = {}

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def __str__(self) -> str:
        return str(self.parts[0].source) + (" (with the other inputs)" if len(self.parts) > 1 else "")

    def has(self, name: str) -> bool:
        return any(part.find(name) for part in self.parts)

    def keep(self, wanted: Flags) -> None:
        """Use only these rows from now on. It is called once, with a flag for every row."""
        for part, flags in zip(self.parts, self.divided(wanted), strict=True):
            part.kept = np.flatnonzero(flags)
        self._last_encoded = {}

    def divided(self, values: Flags | Ints) -> list[Ints]:
        """An array with one value per row, cut into an array for each part."""
        return np.split(values, np.cumsum([len(part) for part in self.parts[:-1]], dtype=int))

    def shards(self) -> list[tuple["Rows", slice]]:
        """Each shard's rows, and their slice of all the rows. Empty unless every input has shards and all columns."""
        found, start = [], 0
        for part in self.parts:
            pieces = part.source.pieces()
            if not pieces or part.source.columns != self.columns:
                return []
            for piece, span in pieces:
                rows = Rows([piece])
                rows.parts[0].total = span.stop - span.start
                rows.parts[0].kept = None if part.kept is None else rows_within(part.kept, span)
                found.append((rows, slice(start, start + len(rows))))
                start += len(rows)
        return [shard for shard in found if len(shard[0])]

    def each(self, name: str, convert: Callable[[Column], Converted], optional: bool = False) -> list[Converted]:
        """The converted column of each part. An optional one is null in the parts that lack it, if any has it."""
        optional = optional and self.has(name)
        return [
            convert(pa.nulls(len(part))) if optional and not part.find(name) else part.converted(name, convert)
            for part in self.parts
        ]

    def text(self, name: str, optional: bool = False) -> pa.Array:
        return cells.as_array(pa.chunked_array(self.each(name, cells.as_text, optional)))

    def encoded(self, name: str) -> tuple[pa.Array, Ints]:
        """A column's distinct texts and each row's index. The last is kept, since finding the ids also sorts them."""
        if name not in self._last_encoded:
            self._last_encoded = {name: encode(self.text(name))}
        return self._last_encoded[name]

    def names(self, name: str, optional: bool = False) -> pa.Array:
        return cells.as_array(pa.chunked_array(self.each(name, cells.as_names, optional)))

    def layout_column(self, role: str) -> pa.Array | None:
        """The column that a format sets aside for a role such as 'image_file', if any input's format has one."""
        name = next(filter(None, (getattr(part.source.layout, role) for part in self.parts)), None)
        return self.text(name, optional=True) if name else None

    def numbers(self, name: str, optional: bool = False) -> Floats:
        return np.concatenate(self.each(name, cells.as_numbers, optional))

    def factors(self, name: str) -> list[str]:
        """The columns of `A*B`, or the one column that is meant."""
        return [name] if self.has(name) else [factor.strip() for factor in name.split("*")]

    def keys(self, name: str) -> list[pa.Array]:
        """The names in a column, or in each column of `A*B`."""
        return list(map(self.names, self.factors(name)))

    def place(self, row: int) -> str:
        """The file and the row, for a message."""
        for part in self.parts[:-1]:
            if row < len(part):
                return part.place(row)
            row -= len(part)
        return self.parts[-1].place(row)


def open_inputs(
    inputs: Sequence[object], encoding: str | None = None, opener: Opener = open_source
) -> tuple[list[Source], list[str | None]]:
    """The sources, and the split that each one is, if the user or the names of all the files say so."""
    named = list(_flattened(inputs))
    if not named:
        raise InputError("There is no input. Give a file, a folder or a table.")
    sources, splits = [opener(thing, encoding) for _, thing in named], [name for name, _ in named]
    pooled_encoding(getattr(source, "encoding", ASCII) for source in sources)  # refuses guesses that disagree
    if not any(splits):
        paths = [source.path.resolve() for source in sources if source.path]
        if len(set(paths)) < len(paths):
            raise InputError(f"{max(paths, key=paths.count)} is given twice. Give each input once.")
        splits = [split_of_file(source.path.stem) if source.path else None for source in sources]
        if not all(splits) or len(set(splits)) < 2:
            splits = [None] * len(sources)
    return sources, splits


def _flattened(inputs: Sequence[object]) -> Iterator[tuple[str | None, object]]:
    """Each single input, with the name of its split if the user gave one."""
    for thing in inputs:
        if isinstance(thing, list | tuple):
            yield from _flattened(thing)
        elif isinstance(thing, Mapping) and all(map(_is_input, thing.values())):
            yield from ((str(name), member) for name, member in thing.items())
        elif isinstance(thing, str) and (found := re.fullmatch(r"([\w.-]+)=(.+)", thing)) and not Path(thing).exists():
            yield found[1], found[2]
        else:
            yield None, thing


def _is_input(thing: object) -> bool:
    """Whether a dict's value is a path or a table. Otherwise it is a column, and the dict itself is the table."""
    return isinstance(thing, str | Path) or hasattr(thing, "columns") or hasattr(thing, "column_names")
