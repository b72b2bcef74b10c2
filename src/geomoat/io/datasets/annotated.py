"""Datasets in which a record describes each image: the exports of annotation tools, and metadata files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from geomoat.io.datasets.dataset import Columns, Dataset, ImageTable, ObjectTable, output_splits, texts
from geomoat.io.datasets.documents import Record, as_text, plain_columns
from geomoat.io.datasets.pairing import folder_of, splits_of
from geomoat.io.links import safe_path, unique_names
from geomoat.io.tree import (
    FileTree,
    base_name,
    is_output,
    split_of_file,
    split_of_folder,
    split_of_path,
    without_suffix,
)
from geomoat.model.arrays import Ints
from geomoat.model.diagnostics import listing, tell
from geomoat.model.errors import InputError


class EntryObject(NamedTuple):
    """One labelled object of an entry."""

    label: str
    fields: Record


@dataclass(frozen=True)
class Entry:
    """What one record says about one image. An image may have several entries."""

    id: str
    name: str
    """The path that the image should have in its split's folder."""
    file: str | None
    annotation: str | None = None
    """The file that holds the record. An image without a record has none."""
    record: Any = None
    split: str | None = None
    fields: Record = field(default_factory=dict)
    objects: Sequence[EntryObject] = ()
    companions: Mapping[str, str] = field(default_factory=dict)
    """Other files that go with the image, each with the path that it should have."""


class OutputEntry(NamedTuple):
    """An entry to be written to one split."""

    source: Any
    entry: Entry
    name: str
    """The entry's name, with a number before it if another image has that name."""
    kept: list[bool]
    """For each object, whether --where kept it."""


class OutputSplit(NamedTuple):
    """The folder of one split, and what to write there."""

    folder: Path
    outputs: list[OutputEntry]
    """The entries that have a record to write."""
    files: dict[str, str]
    """The new name of each image and companion."""


class RecordDataset(Dataset):
    """A dataset that is made from a list of entries."""

    def __init__(
        self,
        path: Path,
        entries: Sequence[Entry],
        classes: Sequence[str] = (),
        columns: Columns | None = None,
        **options: object,
    ) -> None:
        """The images' columns are the entries' fields, unless `columns` are given."""
        _refuse_duplicates(entries)
        self.entries = entries
        self._starts = list(accumulate((len(entry.objects) for entry in entries), initial=0))
        splits: dict[str, list[int]] = {}
        for at, entry in enumerate(entries):
            if entry.split:
                splits.setdefault(entry.split, []).append(at)
        images = ImageTable(
            [entry.id for entry in entries],
            [entry.file for entry in entries],
            splits,
            plain_columns([entry.fields for entry in entries], path) if columns is None else columns,
            [entry.annotation for entry in entries],
        )
        found = [each for entry in entries for each in entry.objects]
        objects = ObjectTable(
            np.repeat(np.arange(len(entries)), np.diff(self._starts)),
            texts([each.label for each in found], path),
            plain_columns([each.fields for each in found], path),
        )
        super().__init__(path, images, objects if found or columns is None else None, classes, **options)
        self.companions = {entry.id: list(entry.companions) for entry in entries if entry.companions}

    @classmethod
    def entries_by_split(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path) -> Iterator[OutputSplit]:
        """What to write for each split that has images. It creates the split's folder."""
        for name in output_splits(parts):
            outputs = [each for source, rows in parts if name in rows for each in source._entries_of(rows[name])]
            if outputs:
                (folder / name).mkdir(exist_ok=True)
                outputs, files = _with_distinct_names(outputs)
                yield OutputSplit(folder / name, [each for each in outputs if each.entry.annotation], files)

    def _entries_of(self, rows: Ints) -> Iterator[OutputEntry]:
        images, objects = self.images_and_objects(rows)
        kept = np.isin(np.arange(len(self.owners)), objects).tolist()
        for at in images.tolist():
            entry = self.entries[at]
            yield OutputEntry(self, entry, safe_path(entry.name), kept[self._starts[at] : self._starts[at + 1]])


def _with_distinct_names(outputs: Sequence[OutputEntry]) -> tuple[list[OutputEntry], dict[str, str]]:
    """The entries with a distinct name for each image, and each file's name. A companion takes its image's number."""
    keys = [each.entry.file or f"{each.source}/{each.entry.id}" for each in outputs]
    wanted = {key: each.name for key, each in zip(keys, outputs, strict=True)}
    stems = unique_names(list(map(without_suffix, wanted.values())))  # tools match images by stem
    numbered = {
        key: stem + name.removeprefix(without_suffix(name))
        for (key, name), stem in zip(wanted.items(), stems, strict=True)
    }
    for key, each in zip(keys, outputs, strict=True):
        number = base_name(numbered[key]).removesuffix(base_name(wanted[key]))
        for file, name in each.entry.companions.items():
            numbered.setdefault(file, safe_path(f"{folder_of(name)}/{number}{base_name(name)}"))
    names = dict(zip(numbered, unique_names(list(numbered.values())), strict=True))
    files = (file for each in outputs for file in (each.entry.file, *each.entry.companions) if file)
    renamed = [each._replace(name=names[key]) for key, each in zip(keys, outputs, strict=True)]
    return renamed, {file: names[file] for file in files}


def _refuse_duplicates(entries: Sequence[Entry]) -> None:
    """Raise an error if two files describe one image in the same split, since one is then a version of the other."""
    seen: dict[tuple[str, str | None], str | None] = {}
    for entry in entries:
        if (other := seen.setdefault((entry.id, entry.split), entry.annotation)) != entry.annotation:
            raise InputError(f"Both {listing([other, entry.annotation])} describe {entry.id!r}. Move one away.")


def own_split(fields: Record, name: str = "split") -> str | None:
    """The split that a record's field names, with 'Validation' as 'val'."""
    found = next((as_text(value) for key, value in fields.items() if key.strip().lower() == name), None) or ""
    return split_of_folder(found.strip()) or found.strip() or None


def with_splits(tree: FileTree, entries: Sequence[Entry]) -> list[Entry]:
    """The entries, each with the split that its record names, or else the path of its annotation or its image."""
    by_image = {at: split for split, members in splits_of(tree, [e.id for e in entries]).items() for at in members}
    in_output = is_output(tree.root)  # where a field may still name the earlier split
    by_file = {}
    for file in {entry.annotation for entry in entries if entry.annotation}:
        path = file.removeprefix(tree.full(""))
        top = folder_of(path).partition("/")[0] if in_output else None
        by_file[file] = top or split_of_path(folder_of(path)) or split_of_file(base_name(path))
    placed = []
    for at, entry in enumerate(entries):
        by_path = by_file.get(entry.annotation or "") or by_image.get(at)
        placed.append(replace(entry, split=by_path if in_output else entry.split or by_path))
    return placed


def with_unlabelled(tree: FileTree, entries: Sequence[Entry], images: Iterable[str]) -> list[Entry]:
    """The entries in their splits, and the images of any split that has no records, such as a test set."""
    described = {file for entry in entries for file in (entry.file, *entry.companions)}
    others = [Entry(image, base_name(image), tree.full(image)) for image in images if tree.full(image) not in described]
    placed = with_splits(tree, [*entries, *others])
    recorded = {entry.split for entry in placed if entry.annotation} | {None}
    if left_out := [entry.id for entry in placed if not entry.annotation and entry.split in recorded]:
        example = base_name(entries[0].annotation or "")
        tell(f"{example} does not list {len(left_out):,} of the images, so they are not items: {listing(left_out, 3)}.")
    return [entry for entry in placed if entry.annotation or entry.split not in recorded]
