"""Datasets in which a record describes each image: the exports of annotation tools, and metadata files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from geomoat.io.datasets.dataset import Columns, Dataset, Images, Objects, texts
from geomoat.io.datasets.documents import Record, as_text, plain_columns
from geomoat.io.datasets.pairing import folder_of, splits_of
from geomoat.io.links import distinct, safe_path
from geomoat.io.tree import Tree, base_name, is_output, split_of_file, split_of_folder, split_of_path, without_suffix
from geomoat.model.arrays import Ints
from geomoat.model.diagnostics import listing, tell
from geomoat.model.errors import InputError


class Object(NamedTuple):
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
    objects: Sequence[Object] = ()
    companions: Mapping[str, str] = field(default_factory=dict)
    """Other files that go with the image, each with the path that it should have."""


class Chosen(NamedTuple):
    """An entry on its way into one split."""

    source: Any
    entry: Entry
    name: str
    """The entry's name, with a number before it if another image has that name."""
    kept: list[bool]
    """For each object, whether --where left it in."""


class Split(NamedTuple):
    folder: Path
    chosen: list[Chosen]
    """The entries that have a record to write."""
    files: dict[str, str]
    """The new name of each image and companion."""


class Annotated(Dataset):
    def __init__(
        self,
        path: Path,
        entries: Sequence[Entry],
        classes: Sequence[str] = (),
        columns: Columns | None = None,
        **options: object,
    ) -> None:
        """`columns` stand in for the entries' fields."""
        _refuse_rivals(entries)
        self.entries = entries
        self._starts = list(accumulate((len(entry.objects) for entry in entries), initial=0))
        splits: dict[str, list[int]] = {}
        for at, entry in enumerate(entries):
            if entry.split:
                splits.setdefault(entry.split, []).append(at)
        images = Images(
            [entry.id for entry in entries],
            [entry.file for entry in entries],
            splits,
            plain_columns([entry.fields for entry in entries], path) if columns is None else columns,
            [entry.annotation for entry in entries],
        )
        found = [each for entry in entries for each in entry.objects]
        objects = Objects(
            np.repeat(np.arange(len(entries)), np.diff(self._starts)),
            texts([each.label for each in found], path),
            plain_columns([each.fields for each in found], path),
        )
        super().__init__(path, images, objects if found or columns is None else None, classes, **options)
        self.companions = {entry.id: list(entry.companions) for entry in entries if entry.companions}

    @classmethod
    def named_by_split(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path) -> Iterator[Split]:
        """Each split that has images, with its folder made."""
        for name in dict.fromkeys(split for _, rows in parts for split in rows):
            chosen = [each for source, rows in parts if name in rows for each in source._entries_of(rows[name])]
            if chosen:
                (folder / name).mkdir(exist_ok=True)
                chosen, files = _named_apart(chosen)
                yield Split(folder / name, [each for each in chosen if each.entry.annotation], files)

    def _entries_of(self, rows: Ints) -> Iterator[Chosen]:
        images, objects = self.chosen(rows)
        kept = np.isin(np.arange(len(self.owners)), objects).tolist()
        for at in images.tolist():
            entry = self.entries[at]
            yield Chosen(self, entry, safe_path(entry.name), kept[self._starts[at] : self._starts[at + 1]])


def _named_apart(chosen: Sequence[Chosen]) -> tuple[list[Chosen], dict[str, str]]:
    """The entries with a name for each image, and the name of each file. A companion takes its image's number."""
    keys = [each.entry.file or f"{each.source}/{each.entry.id}" for each in chosen]
    wanted = {key: each.name for key, each in zip(keys, chosen, strict=True)}
    stems = distinct(list(map(without_suffix, wanted.values())))  # tools match images by stem
    numbered = {
        key: stem + name.removeprefix(without_suffix(name))
        for (key, name), stem in zip(wanted.items(), stems, strict=True)
    }
    for key, each in zip(keys, chosen, strict=True):
        number = base_name(numbered[key]).removesuffix(base_name(wanted[key]))
        for file, name in each.entry.companions.items():
            numbered.setdefault(file, safe_path(f"{folder_of(name)}/{number}{base_name(name)}"))
    names = dict(zip(numbered, distinct(list(numbered.values())), strict=True))
    files = (file for each in chosen for file in (each.entry.file, *each.entry.companions) if file)
    return [each._replace(name=names[key]) for key, each in zip(keys, chosen, strict=True)], {
        f: names[f] for f in files
    }


def _refuse_rivals(entries: Sequence[Entry]) -> None:
    """Two files may share an image only as different splits. Otherwise one is a version of the other."""
    seen: dict[tuple[str, str | None], str | None] = {}
    for entry in entries:
        if (other := seen.setdefault((entry.id, entry.split), entry.annotation)) != entry.annotation:
            raise InputError(f"Both {listing([other, entry.annotation])} describe {entry.id!r}. Move one away.")


def own_split(fields: Record, name: str = "split") -> str | None:
    """The split that a record's field names, with 'Validation' as 'val'."""
    found = next((as_text(value) for key, value in fields.items() if key.strip().lower() == name), None) or ""
    return split_of_folder(found.strip()) or found.strip() or None


def in_splits(tree: Tree, entries: Sequence[Entry]) -> list[Entry]:
    """Where a record names no split, the path of its file or of its image may."""
    by_image = {at: split for split, members in splits_of(tree, [e.id for e in entries]).items() for at in members}
    by_file = {}
    for file in {entry.annotation for entry in entries if entry.annotation}:
        path = file.removeprefix(tree.full(""))
        top = folder_of(path).partition("/")[0] if is_output(tree.root) else None
        by_file[file] = top or split_of_path(folder_of(path)) or split_of_file(base_name(path))
    outranks = is_output(tree.root)  # a field there may still name the split of before
    placed = []
    for at, entry in enumerate(entries):
        by_path = by_file.get(entry.annotation or "") or by_image.get(at)
        placed.append(replace(entry, split=by_path if outranks else entry.split or by_path))
    return placed


def with_unlisted(tree: Tree, entries: Sequence[Entry], images: Iterable[str]) -> list[Entry]:
    """The entries in their splits, and the images of any split that has no records, such as a test set."""
    listed = {file for entry in entries for file in (entry.file, *entry.companions)}
    others = [Entry(image, base_name(image), tree.full(image)) for image in images if tree.full(image) not in listed]
    placed = in_splits(tree, [*entries, *others])
    recorded = {entry.split for entry in placed if entry.annotation} | {None}
    if strays := [entry.id for entry in placed if not entry.annotation and entry.split in recorded]:
        example = base_name(entries[0].annotation or "")
        tell(f"{example} does not list {len(strays):,} of the images, so they are not items: {listing(strays, 3)}.")
    return [entry for entry in placed if entry.annotation or entry.split not in recorded]
