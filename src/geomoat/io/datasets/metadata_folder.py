"""A Hugging Face image folder: images, and a `metadata` table with a row for each."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from geomoat.io.cells import find_column, header_key
from geomoat.io.datasets.annotated import Entry, EntryObject, OutputEntry, RecordDataset, own_split, with_unlabelled
from geomoat.io.datasets.documents import Record, as_list, as_text
from geomoat.io.datasets.hub_card import DatasetCard
from geomoat.io.datasets.image_folder import ImageFolder
from geomoat.io.datasets.image_search import image_at
from geomoat.io.datasets.metadata_file import SUFFIXES, MetadataFile, pooled_column, write_metadata
from geomoat.io.datasets.pairing import folder_of
from geomoat.io.datasets.samples import Samples
from geomoat.io.links import place_files
from geomoat.io.tree import FileTree, base_name, split_of_folder
from geomoat.model.arrays import Flags, Ints
from geomoat.model.errors import InputError

_FILE_NAMES = re.compile(r"(?i)\s*((.*[_ ])?file[_ ]names?|filename)\s*")
_OBJECTS = ("objects", "annotations")
_CLASSES = ("category", "categories", "label", "labels", "category_id", "class", "class_name", "class_id")


class MetadataFolder(RecordDataset):
    format = "Hugging Face image folder"

    def __init__(self, path: Path, files: Sequence[MetadataFile], entries: Sequence[Entry]) -> None:
        """The entries are the files' rows in order, and then any images without a row."""
        self.metadata = files
        names = (name for file in files for name in file.source.columns if name not in (*_OBJECTS, "split"))
        columns = {name: partial(pooled_column, files, name, len(entries)) for name in names}
        location = {
            name: value for name, value in files[0].source.layout.options.items() if name in ("geometry", "crs")
        }
        super().__init__(path, entries, (), columns, **location)
        self._layout = replace(self._layout, known=False)  # its columns mean what they do in any table

    def has_labels(self) -> Flags:
        """For each image, whether it has a class or, if no image has one, a row. `datasets` writes -1 for no class."""
        named = [[entry.fields.get(key) for key in _CLASSES] for entry in self.entries]
        has_class = super().has_labels() | [any(as_text(v) not in (None, "", "-1") for v in each) for each in named]
        return has_class if has_class.any() else np.array([bool(entry.annotation) for entry in self.entries])

    @classmethod
    def in_folder(cls, tree: FileTree) -> Self | None:
        splits = _metadata_paths(tree)
        found = {path: MetadataFile(tree.root / path) for path in splits}
        files = {path: file for path, file in found.items() if any(map(_FILE_NAMES.fullmatch, file.source.columns))}
        entries = [
            _entry(tree, file, number, row, splits[path])
            for path, file in files.items()
            for number, row in enumerate(file.rows(), 1)
        ]
        if not any(entry.file for entry in entries):
            return None
        columns = {name for file in files.values() for name in file.source.columns}
        has_classes = any(find_column(columns, name) for name in (*_OBJECTS, *_CLASSES))
        named = {file for entry in entries for file in entry.companions}
        plain = ImageFolder(Samples(tree, named))
        entries = _as_image_folder(plain, entries, with_classes=not has_classes)
        images = [name.path for sample in plain.samples for name in sample.photographs]
        return cls(tree.root, list(files.values()), with_unlabelled(tree, entries, images))

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        rows = {}
        for split in cls.entries_by_split(parts, folder):
            place_files(split.files.items(), split.folder, copy=copy)
            if split.outputs:
                rows[split.folder] = [_row(each, split.files) for each in split.outputs]
        write_metadata(rows, [file for source, _ in parts for file in source.metadata])


def _metadata_paths(tree: FileTree) -> dict[str, str | None]:
    """The metadata files, each with any split that the card gives it. If the card has configs, only those of one."""
    paths = [path for path in tree.having(*SUFFIXES) if base_name(path).lower().rpartition(".")[0] == "metadata"]
    declared = DatasetCard.read(tree.root / "README.md").for_files(paths).files(paths) if paths else []
    return {path: split and (split_of_folder(split) or split) for split, path in declared} or dict.fromkeys(paths)


def _file_keys(row: Record) -> list[str]:
    """The columns that name files, with `file_name` first, since it names the item."""
    return sorted(filter(_FILE_NAMES.fullmatch, row), key=lambda key: header_key(key) not in ("file_name", "filename"))


def _without_splits(name: str) -> str:
    """A path without its split folders, so that it does not name the old split within the new one."""
    return "/".join(part for part in name.split("/") if not split_of_folder(part))


def _entry(tree: FileTree, metadata: MetadataFile, number: int, row: Record, split: str | None) -> Entry:
    path = metadata.path
    given = (as_text(name) or "" for key in _file_keys(row) for name in as_list(row[key]))
    if not (names := [name.strip().replace("\\", "/") for name in given if name.strip()]):
        raise InputError(f"{path}, data row {number} has no file_name. Fill it in.")
    name, *others = names
    companions = {file: _without_splits(other) for other in others if (file := image_at(path.parent, other))}
    file, objects = image_at(path.parent, name), list(_objects(row, f"{path}, data row {number}"))
    objects = [each._replace(label=metadata.object_names.get(each.label, each.label)) for each in objects]
    image = posixpath.normpath(path.parent / name).removeprefix(posixpath.normpath(tree.root) + "/")
    return Entry(image, _without_splits(name), file, str(path), row, own_split(row) or split, row, objects, companions)


def _as_image_folder(plain: ImageFolder, entries: Sequence[Entry], with_classes: bool) -> list[Entry]:
    """The entries with what a plain image folder would give them: their other files and their folder's class."""
    tree, listed = plain.tree, {entry.id for entry in entries}
    classes = {
        name.path: label
        for at, label in plain.classes.items()
        if with_classes
        for name in plain.samples[at].photographs
    }
    unlisted = {}
    for sample in plain.samples:
        if first := next((name.path for name in sample.photographs if name.path in listed), None):
            unlisted[first] = [name.path for name in sample.files if name.path not in listed]
    completed = []
    for entry in entries:
        home = folder_of(str(entry.annotation).removeprefix(tree.full("")))
        paths = unlisted.get(entry.id, ())
        companions = {tree.full(path): _without_splits(path.removeprefix(f"{home}/")) for path in paths}
        if label := classes.get(entry.id):
            name = f"{label}/{entry.name}" if split_of_folder(label) else entry.name  # a class named 'train'
            entry = replace(entry, name=name, objects=[EntryObject(label, {})])
        completed.append(replace(entry, companions=companions | dict(entry.companions)))
    return completed


def _object_key(row: Record) -> str | None:
    """The column with a row's objects, or with a list of its classes."""
    return next((key for key in (*_OBJECTS, *_CLASSES) if isinstance(row.get(key), list | dict)), None)


def _objects(row: Record, location: str) -> Iterator[EntryObject]:
    if (key := _object_key(row)) is None:
        if name := (as_text(row.get("class")) or "").strip():
            yield EntryObject(name, {})
        return
    objects = row[key]
    if isinstance(objects, dict):
        lists = {name: values for name, values in objects.items() if isinstance(values, list) and values}
        if len(set(map(len, lists.values()))) > 1:
            raise InputError(f"{location}: the lists in {key!r} differ in length. Give each a value for every object.")
        objects = [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]
    for each in objects:
        fields = each if isinstance(each, dict) else {}
        names = map(as_text, [fields.get(name) for name in (*_CLASSES, "category_name", "name")] if fields else [each])
        yield EntryObject(next(filter(None, names), "object"), {n: v for n, v in fields.items() if n not in _CLASSES})


def _row(output: OutputEntry, names: Mapping[str, str]) -> Record:
    """The row with the new names of its files and the objects that --where left."""
    _, entry, _, kept = output
    row, home = dict(entry.record), Path(str(entry.annotation)).parent

    def renamed(old: Any) -> Any:
        return old and names.get(image_at(home, str(old)) or "", old)

    def subset(values: Any) -> Any:
        if not isinstance(values, list) or not values:
            return values
        return [value for value, is_kept in zip(values, kept, strict=True) if is_kept]

    for key in _file_keys(row):
        row[key] = list(map(renamed, row[key])) if isinstance(row[key], list) else renamed(row[key])
    if not all(kept) and (column := _object_key(row)):
        objects = row[column]
        row[column] = {n: subset(v) for n, v in objects.items()} if isinstance(objects, dict) else subset(objects)
    return row
