"""A Hugging Face dataset: a folder of Parquet shards, with a README.md that may say which split each is in."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.io.cells import find_column
from geomoat.io.datasets.hub_card import DatasetCard, accepted_names
from geomoat.io.source import HEAD_ROWS
from geomoat.io.storage import Stored
from geomoat.io.tables.hub_features import class_names, with_class_names
from geomoat.io.tables.parquet import ParquetSource, write_sharded
from geomoat.io.tree import IMAGE_SUFFIXES, FileTree, base_name, split_of_file, split_of_folder, split_of_path
from geomoat.model.arrays import Ints
from geomoat.model.diagnostics import listing
from geomoat.model.errors import InputError

_SHARD_NUMBER = re.compile(r"(.+?)-\d{5}-of-\d{5}")
_UNLABELLED = "unlabelled_split"


class HubFolder(ParquetSource):
    """Parquet shards as one table, with each row's split, its image's name and the names of its classes added."""

    format = "Hugging Face parquet"

    def __init__(self, path: Stored, shards: Mapping[str, str | None], card: DatasetCard) -> None:
        super().__init__(path, [path / shard for shard in shards])
        self.card = card
        layout, counts = self.layout, self.derived
        self.derived = dict(self._image_names()) | counts
        has_column = find_column(self.schema.names, "split") is not None
        # Where every shard is in one split, a column or a partition says more.
        if len(set(shards.values()) - {None}) >= (2 if has_column else 1):
            name = "shard_split" if has_column else "split"
            splits = pa.array(shards.values(), pa.string()).take(np.repeat(range(len(shards)), self.sizes))
            self.derived[name] = splits
            layout = replace(layout, options={**layout.options, "split_column": name})
            if self._lacks_labels(is_test := pc.equal(splits, "test"), counts):
                self.derived[_UNLABELLED] = pc.if_else(is_test, True, None)
                layout = replace(layout, unlabelled=_UNLABELLED)
        self.layout = layout

    @classmethod
    def open(cls, path: Path) -> Self | None:
        return cls.in_folder(FileTree(path)) if path.is_dir() else None

    @classmethod
    def in_folder(cls, tree: FileTree) -> Self | None:
        paths = _data_files(tree.having("parquet"))
        is_beside_images = len(tree.having(*IMAGE_SUFFIXES)) > len(paths) and not any(map(_split_of, paths))
        return cls.of_shards(tree.root, tree.having("parquet")) if paths and not is_beside_images else None

    @classmethod
    def of_shards(cls, root: Stored, paths: list[str]) -> Self:
        card = DatasetCard.read(root / "README.md").for_files(paths)
        shards = _declared_shards(card, paths) or {path: _split_of(path) for path in _data_files(paths)}
        if any(shards.values()) and (unnamed := [path for path, split in shards.items() if not split]):
            raise InputError(
                f"In {root}, some Parquet files are named for a split but {listing(unnamed)} are not. "
                "Give the files to use in place of their folder."
            )
        return cls(root, shards, card)

    def _image_names(self) -> Iterator[tuple[str, pa.Array]]:
        """A `filename` column of the images' paths, to serve as ids, if they are distinct and no column names them."""
        is_named = any(re.search("(?i)id$|file|path", column) for column in self.schema.names)
        kind = self.schema.field("image").type if "image" in self.schema.names else pa.null()
        if not is_named and pa.types.is_struct(kind) and kind.get_field_index("path") >= 0:
            names = pc.struct_field(self._nested("image", "path"), "path")
            if pc.count_distinct(names).as_py() == len(names):
                yield "filename", names

    def _lacks_labels(self, is_test: pa.Array, counts: Mapping[str, pa.Array]) -> bool:
        """Whether the test set was published without the objects or ClassLabels that the other splits have."""
        labels = () if counts else [name for name in self.schema.names if class_names(self.schema, [name])]
        present = [pc.greater(each, 0) for each in counts.values()] or [*map(pc.is_valid, self.read(labels).columns)]
        in_test = (pc.any(each.filter(is_test)).as_py() for each in present)
        return bool(is_test.true_count) and not any(in_test) and any(pc.any(each).as_py() for each in present)

    def read(self, columns: Sequence[str]) -> pa.Table:
        return self._with_class_names(super().read(columns))

    def head(self) -> pa.Table:
        table = self._with_class_names(super().head())
        rows = len(table) if table.num_columns else HEAD_ROWS
        derived = {name: values[:rows] for name, values in self.derived.items() if name != _UNLABELLED}
        return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | derived)

    def _with_class_names(self, table: pa.Table) -> pa.Table:
        return pa.table({name: with_class_names(table[name], self.schema, name) for name in table.column_names})

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        names = accepted_names(dict.fromkeys(split for _, rows in parts for split in rows if len(rows[split])))
        (folder / "data").mkdir()
        written = write_sharded(parts, folder / "data", names)
        shards = {name: [f"data/{file}" for file in written[split]] for split, name in names.items()}
        columns = {name for source, _ in parts for name in source.schema.names}
        parts[0][0].card.write(shards, columns, folder / "README.md")


def _data_files(paths: list[str]) -> list[str]:
    """The paths in data/, or all of them if it has none."""
    return [path for path in paths if path.startswith("data/")] or paths


def _split_of(path: str) -> str | None:
    """The split that a shard's path names."""
    numbered = _SHARD_NUMBER.match(base_name(path))
    if numbered and "/" in path:
        return split_of_path(path) or split_of_folder(numbered[1]) or numbered[1]
    return split_of_path(path) or split_of_file(base_name(path))


def _declared_shards(card: DatasetCard, paths: list[str]) -> dict[str, str | None]:
    """The split of each shard that the card lists. If it names no splits, the shards' names do, if all have one."""
    shards: dict[str, str | None] = {}
    for split, path in card.files(paths):
        name = split and (split_of_folder(split) or split)
        if shards.setdefault(path, name) != name:
            raise InputError(f"{card.path} puts {path} in both {shards[path]} and {name}.")
    if any(shards.values()):
        return shards
    by_name = {path: _split_of(path) for path in shards}
    return by_name if all(by_name.values()) else shards
