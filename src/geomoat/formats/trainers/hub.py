"""A Hugging Face dataset: a folder of Parquet shards, with a README.md that may say which split each is in."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.arrays import Ints
from geomoat.errors import InputError, listing
from geomoat.formats.cells import find_column, whole
from geomoat.formats.parquet import ParquetSource, opened, write_sharded
from geomoat.formats.source import HEAD_ROWS, Layout
from geomoat.formats.storage import Stored
from geomoat.formats.trainers.hub_card import Card, accepted_names, class_names
from geomoat.formats.tree import IMAGE_SUFFIXES, Tree, base_name, split_of_file, split_of_folder, split_of_path
from geomoat.workers import on_workers

_SHARD_NUMBER = re.compile(r"(.+?)-\d{5}-of-\d{5}")
_OBJECT_CLASSES = ("category", "categories", "label", "labels", "category_id", "class")


class HubFolder(ParquetSource):
    """Besides the stored columns, it shows each row's split, its image's name and the counts of its `objects`."""

    format = "Hugging Face parquet"

    def __init__(self, path: Stored, shards: Mapping[str, str | None], card: Card) -> None:
        super().__init__(path, [path / shard for shard in shards])
        self.card = card
        self._shown = dict(self._image_names()) | dict(self._object_counts())
        options = dict(self.layout.options)
        if any(name.startswith("objects.") for name in self._shown):
            options["counts"] = ("objects.*",)
        if any(shards.values()):
            options["split_column"] = name = "shard_split" if find_column(self.columns, "split") else "split"
            self._shown[name] = pa.array(shards.values(), pa.string()).take(np.repeat(range(len(shards)), self.sizes))
        self.columns, self.layout = (*self.columns, *self._shown), Layout(options)

    @classmethod
    def open(cls, path: Path) -> Self | None:
        return cls.in_folder(Tree(path)) if path.is_dir() else None

    @classmethod
    def in_folder(cls, tree: Tree) -> Self | None:
        paths = _data(tree.having("parquet"))
        is_beside_images = len(tree.having(*IMAGE_SUFFIXES)) > len(paths) and not any(map(_split_of, paths))
        return cls.of_shards(tree.root, tree.having("parquet")) if paths and not is_beside_images else None

    @classmethod
    def of_shards(cls, root: Stored, paths: list[str]) -> Self:
        card = Card.read(root / "README.md")
        shards = _declared_shards(card, paths) or {path: _split_of(path) for path in _data(paths)}
        if any(shards.values()) and (strays := [path for path, split in shards.items() if not split]):
            raise InputError(
                f"In {root}, some Parquet files are named for a split but {listing(strays)} are not. "
                "Give the files to use in place of their folder."
            )
        return cls(root, shards, card)

    def piece(self, shard: Stored, rows: slice) -> Self:
        piece = super().piece(shard, rows)
        # Copies, since a slice is pickled with all that it was cut from.
        piece._shown = {name: pa.concat_arrays([values[rows]]) for name, values in self._shown.items()}
        return piece

    def _field(self, column: str, field: str) -> pa.Array | None:
        """One field of a struct in every shard, read without the other fields, which may be images."""
        chunks = []
        for table in on_workers(partial(_read_field, f"{column}.{field}"), self.shards):
            if column not in table.column_names:
                return None
            chunks += pc.struct_field(table[column], field).chunks
        return whole(pa.chunked_array(chunks)) if chunks else None

    def _fields_of(self, column: str) -> list[str]:
        is_struct = column in self.schema.names and pa.types.is_struct(self.schema.field(column).type)
        return [field.name for field in self.schema.field(column).type] if is_struct else []

    def _image_names(self) -> Iterator[tuple[str, pa.Array]]:
        """The images' own names make the steadiest ids, where each has its own and no column names them."""
        is_named = any(re.search("(?i)id$|file|path", column) for column in self.columns)
        if not is_named and "path" in self._fields_of("image"):
            names = self._field("image", "path")
            if names is not None and pc.count_distinct(names).as_py() == len(names):
                yield "filename", names

    def _object_counts(self) -> Iterator[tuple[str, pa.Array]]:
        field = next((name for name in _OBJECT_CLASSES if name in self._fields_of("objects")), "")
        lists = self._field("objects", field) if field else None
        if lists is None or not hasattr(lists, "flatten") or pa.types.is_nested(lists.type.value_type):
            return
        labels = self._named(lists.flatten(), "objects", field)
        rows = np.asarray(pc.list_parent_indices(lists).filter(labels.is_valid()))
        encoded = labels.drop_null().dictionary_encode()
        for code, name in enumerate(encoded.dictionary.to_pylist()):
            counts = np.bincount(rows[np.asarray(encoded.indices) == code], minlength=len(lists))
            yield f"objects.{name}", pa.array(counts.astype(np.int32))

    def _named(self, numbers: Any, *column: str) -> Any:
        """Class names in place of a ClassLabel's numbers, of which -1 stands for no label."""
        names = class_names(self.schema, column) if pa.types.is_integer(numbers.type) else []
        if not names or (pc.max(numbers).as_py() or 0) >= len(names):
            return numbers
        return pa.array(names, pa.string()).take(pc.if_else(pc.less(numbers, 0), None, numbers))

    def read(self, columns: Sequence[str]) -> pa.Table:
        stored = [name for name in columns if name not in self._shown]
        table = super().read(stored) if stored else {}
        return pa.table({n: self._shown[n] if n in self._shown else self._named(table[n], n) for n in columns})

    def head(self) -> pa.Table:
        table = super().head()
        rows = len(table) if table.num_columns else HEAD_ROWS
        stored = {name: self._named(table[name], name) for name in table.column_names}
        return pa.table(stored | {name: values[:rows] for name, values in self._shown.items()})

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        names = accepted_names(dict.fromkeys(split for _, rows in parts for split in rows if len(rows[split])))
        (folder / "data").mkdir()
        written = write_sharded(parts, folder / "data", names)
        shards = {name: [f"data/{file}" for file in written[split]] for split, name in names.items()}
        parts[0][0].card.write(shards, folder / "README.md")


def _read_field(field: str, shard: Stored) -> pa.Table:
    with opened(shard) as file:
        return file.read([field], use_threads=False)


def _data(paths: list[str]) -> list[str]:
    return [path for path in paths if path.startswith("data/")] or paths


def _split_of(path: str) -> str | None:
    numbered = _SHARD_NUMBER.match(base_name(path))
    if numbered and "/" in path:
        return split_of_path(path) or split_of_folder(numbered[1]) or numbered[1]
    return split_of_path(path) or split_of_file(base_name(path))


def _declared_shards(card: Card, paths: list[str]) -> dict[str, str | None]:
    """Only files in the folder are matched, so that a pattern can name nothing else."""
    shards: dict[str, str | None] = {}
    for split, pattern in card.patterns():
        for path in paths:
            if fnmatchcase(path, pattern.removeprefix("./").replace("**/", "*")):
                name = split_of_folder(split) or split
                if shards.setdefault(path, name) != name:
                    raise InputError(f"{card.path} puts {path} in both {shards[path]} and {name}.")
    return shards
