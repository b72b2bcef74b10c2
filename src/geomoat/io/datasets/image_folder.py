"""A folder of images: GeoTIFF chips, images with their masks and other dates, or a folder for each class."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from geomoat.io.datasets.dataset import (
    MASK_PIXELS,
    Dataset,
    ImageTable,
    ObjectTable,
    OutputImage,
    images_by_split,
    texts,
)
from geomoat.io.datasets.file_names import HEIGHT_WORD, Name, Words
from geomoat.io.datasets.pairing import IMAGE_FOLDER, folder_of, splits_of
from geomoat.io.datasets.samples import Sample, Samples, are_numbered, grouped
from geomoat.io.links import place_files, unique_names
from geomoat.io.masks import MOST_FOUND_CLASSES, Content, count_masks
from geomoat.io.tree import (
    IMAGE_SUFFIXES,
    FileTree,
    base_name,
    is_output,
    split_of_file,
    split_of_folder,
    split_of_path,
    suffix_of,
    without_suffix,
)
from geomoat.model.arrays import Flags, Ints
from geomoat.model.diagnostics import counted, listing, option, tell, working

_LABEL_SUFFIXES = ("json", "geojson", "xml", "txt", "csv", "gpkg")
_INSTANCES = re.compile(r"(?!.*(semantic|class))(.* )?(instances?|inst|object)( .*)?")


class ImageFolder(Dataset):
    format = "image folder"

    def __init__(self, found: Samples) -> None:
        tree = self.tree = found.tree
        self.found, self.samples = found, found.samples
        ids = [sample.id for sample in self.samples]
        in_paths = set(map(split_of_path, set(map(folder_of, ids))))
        self._is_output = is_output(tree.root)
        self._has_split_folders = len(in_paths) != 2 or None not in in_paths  # a lone 'train' beside 'bus' is a class
        splits = self._splits_of_samples() if self._has_split_folders or self._is_output else {}
        self.classes = self._classes()
        """By position, for the images in class folders."""
        labels = texts(list(self.classes.values()), tree.root)
        objects = ObjectTable(np.array(list(self.classes)), labels) if self.classes else None
        columns, options = {}, {}
        if any(sample.masks for sample in self.samples):
            columns[MASK_PIXELS] = lambda: self._mask_pixels
            options = {"counts": (MASK_PIXELS,), "label": "class" if objects else None}
        if found.links:
            columns["namesake"] = lambda: texts(
                [found.links.get(each) and tree.full(found.links[each]) for each in ids], tree.root
            )
        super().__init__(tree.root, ImageTable(ids, list(map(tree.full, ids)), splits, columns), objects, (), **options)
        self._layout = replace(self._layout, copies="namesake" if found.links else None)
        self.companions = {each.id: [name.path for name in rest] for each in self.samples if (rest := each.files[1:])}

    @classmethod
    def in_folder(cls, tree: FileTree) -> Self | None:
        if not tree.having(*IMAGE_SUFFIXES):
            return None
        folder = cls(Samples(tree))
        folder._describe()
        return folder

    def _describe(self) -> None:
        if self.companions:
            image, others = max(self.companions.items(), key=lambda each: len(each[1]))
            tell(f"Files with matching names are one item, as {image!r} with {listing(others, 4)}.")
        labels = (name.path for sample in self.samples for name in sample.others)
        if folders := {folder_of(path) for path in labels if suffix_of(path) in _LABEL_SUFFIXES}:
            advice = f"put those of one format in a folder of their own, and give it as {option('labels')}."
            if len(folders) == 1 and not any(sample.id.startswith(min(folders)) for sample in self.samples):
                advice = f"add {option('labels', self.tree.root / min(folders))}"
            tell(f"To balance on the label files, {advice}", unless="labels")
        if links := self.found.links:
            examples = listing(next(iter(grouped(links, links.get).values())), 2)
            tell(f"Images of one name, as {examples}, may show one place, so they share a split.")
        if left_out := self.found.left_out:
            tell(f"Files that belong to no single image are part of no item: {listing(left_out)}.")

    def _splits_of_samples(self) -> dict[str, list[int]]:
        """A sample is in every split that any of its photographs is in."""
        owners = [at for at, sample in enumerate(self.samples) for _ in sample.photographs]
        splits = splits_of(self.tree, [name.path for sample in self.samples for name in sample.photographs])
        return {split: [owners[at] for at in members] for split, members in splits.items()}

    def _without_split(self, path: str) -> str:
        parts = path.split("/")
        places = (at for at, part in enumerate(parts) if self._has_split_folders and split_of_folder(part))
        at = 0 if self._is_output else next(places, None)
        return "/".join(part for position, part in enumerate(parts) if position != at)

    def _classes(self) -> dict[int, str]:
        """Each sample's outermost folder that names no split, no role and no single sample."""
        has_roles = any(len(sample.photographs) + len(sample.masks) > 1 for sample in self.samples)

        def is_class(part: str) -> bool:
            if has_roles and (split_of_file(part) not in (None, part) or not self.found.reader.folder(part)[0]):
                return False
            return bool(part) and not IMAGE_FOLDER.fullmatch(part)

        def shared_folder(sample: Sample) -> str:
            paths = [name.path.split("/")[: -1 if name.depth is None else name.depth] for name in sample.photographs]
            return "/".join(part for part in paths[0] if split_of_folder(part) or all(part in path for path in paths))

        folders = list(map(shared_folder, self.samples))
        names = {each: next(filter(is_class, self._without_split(each).split("/")), "") for each in set(folders)}
        distinct = set(names.values()) - {""}
        if len(distinct) < 2 or (any(sample.masks for sample in self.samples) and are_numbered(distinct)):
            return {}
        return {at: names[folder] for at, folder in enumerate(folders) if names[folder]}

    @cached_property
    def _mask_pixels(self) -> pa.Array:
        """Each sample's pixels by class, as JSON. Where a sample has several masks, a class is named after its mask."""
        masks = [(at, name) for at, sample in enumerate(self.samples) for name in sample.masks]
        kinds = grouped(masks, lambda mask: _kind(self.samples[mask[0]], mask[1]))
        counts = {kind: each for kind in kinds if (each := self._count(kind, [name for _, name in kinds[kind]]))}
        owners = [{at for at, _ in kinds[kind]} for kind in counts]
        are_several = sum(map(len, owners)) > len(set().union(*owners))
        totals: list[Counter[str]] = [Counter() for _ in self.samples]
        for kind, of_masks in counts.items():
            own = [word for word in kind if are_several and not all(word in other for other in counts)]
            for (at, _), pixels in zip(kinds[kind], of_masks, strict=True):
                totals[at].update({" ".join([*own, value]): count for value, count in pixels.items()})
        return pa.array(map(json.dumps, totals), pa.string())

    def _count(self, kind: Words, masks: Sequence[Name]) -> list[Counter[str]] | None:
        """The pixels of each mask of one kind by class, or None if these masks hold no classes."""
        is_named_otherwise = masks[0].has(HEIGHT_WORD) or _INSTANCES.fullmatch(" ".join(kind))
        content = None if is_named_otherwise else self.found.content(masks)
        if content in (Content.CLASSES, Content.BLURRED_BINARY, Content.BLANK):
            working(f"Reading {len(masks):,} masks")
            files = [self.tree.full(name.path) for name in masks]
            counts = count_masks(files, blurred=content == Content.BLURRED_BINARY)
            if len(set().union(*filter(None, counts))) <= MOST_FOUND_CLASSES:
                if unread := [name.path for name, each in zip(masks, counts, strict=True) if each is None]:
                    tell(f"No classes can be read from {counted(len(unread), 'mask')}: {listing(unread, 3)}.")
                return [each or Counter() for each in counts]
        tell(f"Masks such as {masks[0].path!r} hold no classes, so they go with their images but are not balanced.")
        return None

    def has_labels(self) -> Flags:
        """For each sample, whether it has a class, a label file or a mask other than heights."""
        return np.array(
            [
                at in self.classes
                or any(not name.has(HEIGHT_WORD) for name in sample.masks)
                or any(suffix_of(name.path) in _LABEL_SUFFIXES for name in sample.others)
                for at, sample in enumerate(self.samples)
            ]
        )

    def photographs(self, rows: Ints) -> tuple[Ints, Sequence[str | bytes]]:
        own = [self.samples[at].photographs for at in self.row_images[rows]]
        return rows.repeat(list(map(len, own))), [self.tree.full(name.path) for names in own for name in names]

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        for split, members in images_by_split(parts):
            (folder / split).mkdir()
            stems = unique_names([_stem(member) for member in members])
            files = [file for member, stem in zip(members, stems, strict=True) for file in _files(member, stem)]
            names = unique_names([name for _, name in files])
            place_files(zip((file for file, _ in files), names, strict=True), folder / split, copy=copy)


def _kind(sample: Sample, mask: Name) -> Words:
    """The words that tell a sample's masks apart, and are the same for every sample."""
    own = {word for name in sample.photographs for word in name.scope}
    words = (*(word for word in mask.scope if word not in own), *mask.role, *mask.ending)
    return tuple(dict.fromkeys(word for word in words if word in mask.role or word.isalpha() or len(word) < 5))


def _divided(source: ImageFolder, name: Name) -> tuple[str, str]:
    """A file's path in its split, cut after the part that names the sample: the file's own name, or its folder's."""
    if name.depth is None:
        return source._without_split(name.path), ""
    *parts, rest = name.path.split("/", name.depth + 1)
    return source._without_split("/".join(parts)), f"/{rest}"


def _stem(member: OutputImage) -> str:
    return without_suffix(_divided(member.source, member.source.samples[member.image].photographs[0])[0])


def _files(member: OutputImage, stem: str) -> Iterator[tuple[str, str]]:
    """A sample's files, all with the same number in front if its name was taken."""
    number = base_name(stem).removesuffix(base_name(_stem(member)))
    for name in member.source.samples[member.image].files:
        path, rest = _divided(member.source, name)
        yield member.source.tree.full(name.path), f"{folder_of(path)}/{number}{base_name(path)}{rest}"
