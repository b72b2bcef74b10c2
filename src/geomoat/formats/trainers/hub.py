"""A Hugging Face dataset: a folder of Parquet shards, with a README.md that may say which split each is in."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.arrays import Ints
from geomoat.errors import InputError, listing
from geomoat.formats.cells import find_column, whole
from geomoat.formats.parquet import ParquetSource, opened, write_pooled
from geomoat.formats.source import HEAD_ROWS, Layout
from geomoat.formats.trainers.hub_card import Card, class_names, shard_names
from geomoat.formats.tree import IMAGE_SUFFIXES, Tree, base_name, split_of_file, split_of_folder, split_of_path

_SHARD_NUMBER = re.compile(r"(.+?)-\d{5}-of-\d{5}")
_OBJECT_CLASSES = ("category", "categories", "label", "labels", "category_id", "class")


class HubFolder(ParquetSource):
    """Besides the stored columns, it shows each row's split, its image's name and the counts of its `objects`."""

    format = "Hugging Face parquet"

    def __init__(self, path: Path, shards: Mapping[str, str | None], card: Card) -> None:
        super().__init__(path, [path / shard for shard in shards])
        self.card = card
        self._shown = dict(self._image_names()) | dict(self._object_counts())
        options = dict(self.layout.options)
        if any(name.startswith("objects.") for name in self._shown):
            options["counts"] = ("objects.*",)
        if any(shards.values()):
            options["split_column"] = name = "shard_split" if find_column(self.columns, "split") else "split"
            self._shown[name] = pa.array(shards.values(), pa.string()).take(np.repeat(range(len(shards)), self._sizes))
        self.columns, self.layout = (*self.columns, *self._shown), Layout(options)

    @classmethod
    def open(cls, path: Path) -> Self | None:
        return cls.in_folder(Tree(path)) if path.is_dir() else None

    @classmethod
    def in_folder(cls, tree: Tree) -> Self | None:
        paths = tree.having("parquet")
        paths = [path for path in paths if path.startswith("data/")] or paths
        is_beside_images = len(tree.having(*IMAGE_SUFFIXES)) > len(paths) and not any(map(_split_of, paths))
        if not paths or is_beside_images:
            return None
        card = Card.read(tree.root / "README.md")
        shards = _declared_shards(card, tree) or {path: _split_of(path) for path in paths}
        if any(shards.values()) and (strays := [path for path, split in shards.items() if not split]):
            raise InputError(
                f"In {tree.root}, some Parquet files are named for a split but {listing(strays)} are not. "
                "Give the files to use in place of their folder."
            )
        return cls(tree.root, shards, card)

    @cached_property
    def _sizes(self) -> list[int]:
        sizes = []
        for shard in self.shards:
            with opened(shard) as file:
                sizes.append(file.metadata.num_rows)
        return sizes

    def _field(self, column: str, field: str) -> pa.Array | None:
        """One field of a struct in every shard, read without the other fields, which may be images."""
        chunks = []
        for shard in self.shards:
            with opened(shard) as file:
                table = file.read([f"{column}.{field}"], use_threads=False)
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
        splits = dict.fromkeys(split for _, rows in parts for split in rows if len(rows[split]))
        shards = shard_names(splits)
        (folder / "data").mkdir()
        write_pooled(parts, {split: folder / shard for split, (_, shard) in shards.items()})
        parts[0][0].card.write(dict(shards.values()), folder / "README.md")


def _split_of(path: str) -> str | None:
    numbered = _SHARD_NUMBER.match(base_name(path))
    if numbered and "/" in path:
        return split_of_path(path) or split_of_folder(numbered[1]) or numbered[1]
    return split_of_path(path) or split_of_file(base_name(path))


def _declared_shards(card: Card, tree: Tree) -> dict[str, str | None]:
    """Only files in the folder are matched, so that a pattern can name nothing else."""
    paths, shards = tree.having("parquet"), dict[str, str | None]()
    for split, pattern in card.patterns():
        for path in paths:
            if fnmatchcase(path, pattern.removeprefix("./").replace("**/", "*")):
                name = split_of_folder(split) or split
                if shards.setdefault(path, name) != name:
                    raise InputError(f"{tree.root / 'README.md'} puts {path} in both {shards[path]} and {name}.")
    return shards
