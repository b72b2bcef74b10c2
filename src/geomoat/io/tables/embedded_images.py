"""Images inside a table, as Hugging Face stores them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from geomoat.io.tables.batches import rows_within
from geomoat.model.arrays import Ints

_MASK_NAME = re.compile(r"(?i)mask|label|annot|segm|target|(^|_)(gt|seg)($|_)")


def image_columns(schema: pa.Schema) -> list[str]:
    """The columns that hold images or masks: as bytes with a path, or as bytes under a usual name."""

    def holds_images(column: pa.Field) -> bool:
        if pa.types.is_struct(column.type):
            return {member.name for member in column.type} == {"bytes", "path"}
        return column.type in (pa.binary(), pa.large_binary()) and column.name.lower() in ("image", "img", "mask")

    return [column.name for column in schema if holds_images(column)]


def photograph_columns(schema: pa.Schema) -> list[str]:
    return [name for name in image_columns(schema) if not _MASK_NAME.search(name)]


class EmbeddedImages(Sequence[str | bytes]):
    """The images in some columns of some rows, row by row. They are read only when asked for, a batch at a time."""

    def __init__(
        self,
        batches_from: Callable[[int], Iterable[tuple[int, pa.RecordBatch]]],
        columns: Sequence[str],
        rows: Ints,
        home: Path,
    ) -> None:
        """`batches_from(row)` gives each batch with its first row, and may skip those that end before `row`.

        `rows` ascend, and `home` is the folder of the images that are stored as a path alone.
        """
        self.batches_from, self.columns, self.rows, self.home = batches_from, columns, rows, home

    def __len__(self) -> int:
        return len(self.rows) * len(self.columns)

    def __iter__(self) -> Iterator[str | bytes]:
        return self._of(self.rows, self.columns)

    def __getitem__(self, image: Any) -> Any:
        row, column = divmod(image, len(self.columns))
        return next(self._of(self.rows[[row]], [self.columns[column]]))

    def _of(self, rows: Ints, columns: Sequence[str]) -> Iterator[str | bytes]:
        for start, batch in self.batches_from(int(rows[0])) if len(rows) else ():
            for row in rows_within(rows, slice(start, start + len(batch))):
                for name in columns:
                    cell = batch[name][row].as_py() if name in batch.schema.names else None
                    if isinstance(cell, dict):
                        cell = cell["bytes"] or (cell["path"] and str(self.home / cell["path"]))
                    yield cell or b""
