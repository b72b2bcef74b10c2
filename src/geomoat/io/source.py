"""The interface of every input format: it is read as a table, and written back by split."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from geomoat.io.storage import checksum
from geomoat.io.tree import image_file
from geomoat.model.arrays import Ints
from geomoat.model.errors import InputError

HEAD_ROWS = 1000
IDS_SAMPLED = 200


@dataclass(frozen=True)
class TableLayout:
    """What a format declares about the columns of its table, so that their roles need not be inferred."""

    options: Mapping[str, object] = field(default_factory=dict)
    """Defaults for the user's options, such as id, label, counts, geometry, bbox, crs, frame, within, split_column."""
    known: bool = False
    """Whether `options` is complete, so that no other column's role is inferred or warned of."""
    classes: tuple[str, ...] = ()
    """Classes that the format declares, with or without objects."""
    copies: str | None = None
    """A column whose value is the same for copies of one image; null for the rest."""
    image_file: str | None = None
    """A column with the path of each row's image on disk."""
    unlabelled: str | None = None
    """A column that is true for the rows of a split that was published without its labels; null for the rest."""


class Source(ABC):
    """One input. A row is an item, or one of its objects; an item without objects has one row, with a null label."""

    format: ClassVar[str]
    path: Path | None
    columns: tuple[str, ...]
    """The names exactly as the user has them."""
    layout: TableLayout = TableLayout()
    by_column: ClassVar[bool] = True
    """Whether reading some columns costs less than reading them all."""

    @classmethod
    @abstractmethod
    def open(cls, path: Path) -> Self | None:
        """The source at a path, or None if the path is not in this format."""

    @abstractmethod
    def read(self, columns: Sequence[str]) -> pa.Table:
        """These columns of every row, in the same order on every call. Geometries are WKB; text formats give text."""

    @classmethod
    @abstractmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        """Write each split in this format into the folder, pooling the sources.

        `parts` pairs each source with the rows, in ascending order, that each split takes from it. Splits may share
        rows, as the training sides of folds do.
        """

    def head(self) -> pa.Table:
        """The first rows of the columns that hold text or numbers, from which their roles are inferred."""
        table = self.read(self.columns).slice(0, HEAD_ROWS)
        return table.select(plain_columns(table.schema))

    @property
    def has_photographs(self) -> bool:
        return self.layout.image_file is not None

    def photographs(self, rows: Ints) -> tuple[Ints, Sequence[str | bytes]]:
        """The photographs of these rows, as paths or as the content of files, and the row of each. Masks are none."""
        files = self.read([str(self.layout.image_file)]).column(0).take(rows)
        return rows[np.asarray(files.is_valid())], files.drop_null().to_pylist()

    def write_with(self, columns: Mapping[str, pa.Array], folder: Path, stem: str) -> None:
        """Write every row in this format, with these columns added or replaced."""
        raise InputError(f"A column cannot be added to {self}. Save it as CSV, Parquet or GeoPackage.")

    def examples(self) -> tuple[pa.Schema, Callable[[], Iterable[pa.RecordBatch]]] | None:
        """Its rows as those of a Hugging Face dataset, for a format that has a layout of its own for them."""
        return None

    def with_ids(self, ids: pa.Array, row_items: Ints) -> Self:
        """The source with the item id of each row attached. Only formats that write lists of ids need it."""
        return self

    def __str__(self) -> str:
        return str(self.path or "the table")

    def files(self) -> Sequence[Path]:
        """The files whose checksums identify this input."""
        return [] if self.path is None else [self.path]

    def checksums(self) -> list[str]:
        return [checksum(path) for path in self.files()]

    def pieces(self) -> "Sequence[tuple[Source, slice]]":
        """Each shard as a source that a worker can read, with its rows; nothing for a format that has no shards."""
        return ()


def images_beside(table: Path | None, ids: pa.Array, items: Ints) -> tuple[Ints, list[str]]:
    """Those of the items whose id names an image file beside the table or in images/ there, and the files."""

    def find(name: str) -> str | None:
        homes = [table.parent / "images", table.parent] if table else []
        return next(filter(None, (image_file(home, name.replace("\\", "/")) for home in homes)), None)

    if not any(map(find, ids.take(items[:: len(items) // IDS_SAMPLED + 1]).to_pylist())):
        return items[:0], []
    items = np.unique(items)
    files = list(map(find, ids.take(items).to_pylist()))
    return items[np.flatnonzero(list(map(bool, files)))], list(filter(None, files))


def plain_columns(schema: pa.Schema) -> list[str]:
    """The columns that are neither nested nor binary, and so cannot be images."""
    binary = (pa.binary(), pa.large_binary(), pa.binary_view())
    return [
        column.name
        for column in schema
        if not (pa.types.is_nested(column.type) or column.type in binary or hasattr(column.type, "storage_type"))
    ]
