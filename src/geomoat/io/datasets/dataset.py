"""The base class of the dataset formats, which shows images, their objects and their splits as one table."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa

from geomoat.io.source import HEAD_ROWS, Source, TableLayout
from geomoat.io.tree import FileTree, split_of_file
from geomoat.model.arrays import Flags, Ints
from geomoat.model.errors import InputError

MASK_PIXELS = "mask_pixels"
_COSTLY_COLUMNS = ("bbox", "coordinates", "geometry", MASK_PIXELS)
_BACKGROUND = re.compile(r"(?i)background|negative|empty")

Columns = Mapping[str, Callable[[], pa.Array]]
"""Columns by name. Each is computed only if it is asked for."""


@dataclass(frozen=True)
class ImageTable:
    """The images of a dataset, by column."""

    ids: Sequence[str]
    files: Sequence[str | None]
    """The path of each image, or None if it is not on disk."""
    splits: Mapping[str, Sequence[int]]
    """The images of each split of the input. An image may be in several, or in none."""
    columns: Columns = field(default_factory=dict)
    annotations: Sequence[str | None] = ()
    """The annotation file of each image, if there is one."""


@dataclass(frozen=True)
class ObjectTable:
    """The labelled objects of a dataset, by column."""

    images: Ints
    """For each object, the position of its image."""
    labels: pa.Array
    columns: Columns = field(default_factory=dict)


class Dataset(Source):
    """An image dataset as a table.

    It has a row for each object, then one for each image without objects, then one for each further split that an image
    is in.
    """

    has_label_files_only: ClassVar[bool] = False
    """Whether the format is just a file of labels for each image, with no layout of its own to write."""

    def __init__(
        self,
        path: Path,
        images: ImageTable,
        objects: ObjectTable | None,
        classes: Sequence[str] = (),
        **options: object,
    ) -> None:
        self.path, self.images = path, images
        self.companions: Mapping[str, list[str]] = {}
        """By id, the masks and other files of labels that go where an image goes."""
        self.owners = np.empty(0, np.int64) if objects is None else objects.images
        self.row_images, row_splits = _rows(images, self.owners)
        self._of_images = {"filename": lambda: texts(images.ids, path)}
        self._of_objects: dict[str, Callable[[], pa.Array]] = {}
        self._splits = texts(list(images.splits), path), row_splits
        options = {"id": "filename", **options}
        if objects is not None:
            self._of_objects["class"] = lambda: objects.labels
            if "counts" not in options:
                options["label"] = "class"
        if images.splits:
            options["split_column"] = "split"
        has_files = any(images.files)
        if has_files:
            self._of_images["image_file"] = lambda: texts(images.files, path)
        self._of_images["unlabelled"] = partial(self._unlabelled, path)
        taken = {"filename", "class", "split", "image_file", "unlabelled"}
        self._of_images |= _renamed(images.columns, taken, "image")
        self._of_objects |= _renamed({} if objects is None else objects.columns, taken, "object")
        self.columns = (*self._of_images, *self._of_objects, *(["split"] if images.splits else []))
        self._layout = TableLayout(
            options, True, tuple(dict.fromkeys(classes)), None, "image_file" if has_files else None
        )

    @cached_property
    def layout(self) -> TableLayout:  # type: ignore[override]
        """What is known of the table. Only a dataset with labels names the column `unlabelled`.

        That column is then read from every input.
        """
        return replace(self._layout, unlabelled="unlabelled" if self.has_labels().any() else None)

    def has_labels(self) -> Flags:
        """For each image, whether it has objects or a companion file such as a mask."""
        has_objects = np.bincount(self.owners, minlength=len(self.images.ids)) > 0
        if not self.companions:
            return has_objects
        return has_objects | [name in self.companions for name in self.images.ids]

    def _unlabelled(self, path: Path) -> pa.Array:
        marks = _in_unlabelled_sets(self.images, self.has_labels(), path)
        return pa.array(marks, mask=~marks)

    @classmethod
    def open(cls, path: Path) -> Self | None:
        return cls.in_folder(FileTree(path)) if path.is_dir() else cls.in_file(path)

    @classmethod
    @abstractmethod
    def in_folder(cls, tree: FileTree) -> Self | None:
        """The dataset in a folder, or None if the folder is not in this format."""

    @classmethod
    def in_file(cls, path: Path) -> Self | None:
        """The dataset that one file describes, or None. The file has one of the format's suffixes in `FORMATS`."""
        return None

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        """Write a list of image ids for each split. A format with a folder layout of its own overrides this."""
        for split in output_splits(parts):
            ids = {
                source.images.ids[at]
                for source, rows in parts
                if split in rows
                for at in source.images_and_objects(rows[split])[0]
            }
            write_lines(folder / f"{split}.txt", sorted(ids))

    def read(self, columns: Sequence[str]) -> pa.Table:
        return pa.table({name: self._column(name) for name in columns})

    def head(self) -> pa.Table:
        return self.read([name for name in self.columns if name not in _COSTLY_COLUMNS]).slice(0, HEAD_ROWS)

    def _column(self, name: str) -> pa.Array:
        if name in self._of_images:
            return self._of_images[name]().take(self.row_images)
        if name in self._of_objects:
            values = self._of_objects[name]()
            return pa.concat_arrays([values, pa.nulls(len(self.row_images) - len(values), values.type)])
        names, codes = self._splits
        return names.take(pa.array(codes, mask=codes < 0))

    def files(self) -> Sequence[Path]:
        return [Path(file) for file in dict.fromkeys(self.images.annotations) if file]

    def images_and_objects(self, rows: Ints) -> tuple[Ints, Ints]:
        """The images and the objects that these rows stand for."""
        return np.unique(self.row_images[rows]), rows[rows < len(self.owners)]


def _rows(images: ImageTable, owners: Ints) -> tuple[Ints, Ints]:
    """The image and the split (or -1) of each row."""
    first = np.full(len(images.ids), -1)
    repeats = []
    for code, positions in enumerate(images.splits.values()):
        members = np.unique(np.asarray(positions, np.int64))
        is_new = first[members] < 0
        repeats.append((members[~is_new], np.full(np.count_nonzero(~is_new), code)))
        first[members[is_new]] = code
    rows = np.concatenate([owners, np.flatnonzero(np.bincount(owners, minlength=len(first)) == 0)])
    row_images, row_splits = zip((rows, first[rows]), *repeats, strict=True)
    return np.concatenate(row_images), np.concatenate(row_splits)


def _in_unlabelled_sets(images: ImageTable, has_labels: Flags, path: Path) -> Flags:
    """For each image, whether it is only in sets without any labels. Other images without labels are background."""
    if has_labels.all():
        return np.zeros_like(has_labels)
    sets = _published_sets(images)
    if not sets and not any(images.annotations):
        sets = {path.name: range(len(has_labels))}
    unlabelled, labelled = np.zeros((2, len(has_labels)), bool)
    for name, positions in sets.items():
        members = np.asarray(positions, np.int64)
        if has_labels[members].any() or _BACKGROUND.search(name):
            labelled[members] = True
        else:
            unlabelled[members] = True
    return np.logical_and(unlabelled, ~labelled)


def _published_sets(images: ImageTable) -> dict[str, Sequence[int]]:
    """The splits, and other folders that are named for a set, such as 'test-challenge' or 'unlabeled'."""
    by_folder: dict[str, list[int]] = {}
    for at in set(range(len(images.ids))).difference(*images.splits.values()):
        by_folder.setdefault(images.ids[at].rpartition("/")[0], []).append(at)
    others: dict[str, list[int]] = {}
    for folder, members in by_folder.items():
        names = [part for part in folder.split("/") if split_of_file(part) or "unlabel" in part.lower()]
        if names:
            others.setdefault(f"{names[0]}/", []).extend(members)
    return {**images.splits, **others}


def _renamed(columns: Columns, taken: set[str], owner: str) -> dict[str, Callable[[], pa.Array]]:
    """The user's columns, with `owner` before any name that is taken. Their names are added to `taken`."""
    renamed = {}
    for name, values in columns.items():
        while name.lower() in taken:
            name = f"{owner}_{name}"
        taken.add(name.lower())
        renamed[name] = values
    return renamed


def texts(values: Sequence[Any], path: Path) -> pa.Array:
    """The values as an Arrow array of strings. `path` is for the error message."""
    try:
        return pa.array(values, pa.string())
    except UnicodeEncodeError as error:
        raise InputError(f"{path} holds the name {error.object!a}, which is not valid Unicode. Rename it.") from error


class OutputImage(NamedTuple):
    """One image to be written to one split."""

    source: Any
    image: int
    objects: Ints | None
    """The positions, among the image's own objects, of those that --where kept; None for all of them."""

    @property
    def id(self) -> str:
        return str(self.source.images.ids[self.image])

    @property
    def file(self) -> str | None:
        file: str | None = self.source.images.files[self.image]
        return file

    @property
    def suffix(self) -> str:
        return "." + self.file.rpartition(".")[2] if self.file else ""

    @property
    def annotation(self) -> str | None:
        file: str | None = self.source.images.annotations[self.image]
        return file


Parts = Sequence[tuple[Dataset, Mapping[str, Ints]]]
"""Each input, with the rows that each split takes from it."""


def output_splits(parts: Parts) -> list[str]:
    """The names of the splits to write, in order."""
    return list(dict.fromkeys(split for _, rows in parts for split in rows))


def images_by_split(parts: Parts) -> Iterator[tuple[str, list[OutputImage]]]:
    """Each split that has images, with those images. The sources' objects must be in the order of their images."""
    for split in output_splits(parts):
        members = [member for source, rows in parts if split in rows for member in _output_images(source, rows[split])]
        # Two inputs may list the same file.
        if distinct := {member.file or (id(member.source), member.image): member for member in members}:
            yield split, list(distinct.values())


def _output_images(source: Dataset, rows: Ints) -> Iterator[OutputImage]:
    images, objects = source.images_and_objects(rows)
    first, last = np.searchsorted(source.owners, [images, images + 1]).tolist()
    start, end = np.searchsorted(source.owners[objects], [images, images + 1]).tolist()
    for at, image in enumerate(images.tolist()):
        is_whole = end[at] - start[at] == last[at] - first[at]
        yield OutputImage(source, image, None if is_whole else objects[start[at] : end[at]] - first[at])


def write_lines(path: Path, lines: Sequence[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8", newline="\n")
