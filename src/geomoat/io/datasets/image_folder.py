"""A folder of images: GeoTIFF chips, images beside their masks, or a folder for each class."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from geomoat.io.datasets.dataset import Dataset, ImageTable, ObjectTable, OutputImage, images_by_split, texts
from geomoat.io.datasets.pairing import IMAGE_FOLDER, folder_of, item_images, splits_of
from geomoat.io.links import place_files, unique_names
from geomoat.io.tree import (
    IMAGE_SUFFIXES,
    MASK_ENDING,
    FileTree,
    base_name,
    is_output,
    split_of_folder,
    split_of_path,
    without_suffix,
)
from geomoat.model.arrays import Ints
from geomoat.model.diagnostics import listing, option, tell

_MASK_ENDING = re.compile(f"{MASK_ENDING}$")
_LABEL_SUFFIXES = ("json", "geojson", "xml", "txt", "csv", "gpkg")


class ImageFolder(Dataset):
    format = "image folder"

    def __init__(self, tree: FileTree, ids: list[str]) -> None:
        self.tree = tree
        folders = list(map(folder_of, ids))
        found = set(map(split_of_path, set(folders)))
        self._is_output = is_output(tree.root)
        self._has_split_folders = len(found) != 2 or None not in found  # a lone 'train' beside 'bus' is a class
        splits = splits_of(tree, ids) if self._has_split_folders or self._is_output else {}
        classes = {folder: self._class_of(folder) for folder in set(folders)}
        has_classes = len(set(classes.values()) - {None}) > 1
        self.classes = {at: name for at, folder in enumerate(folders) if has_classes and (name := classes[folder])}
        """By position, for the images in class folders."""
        labels = texts(list(self.classes.values()), tree.root)
        objects = ObjectTable(np.array(list(self.classes)), labels) if has_classes else None
        super().__init__(tree.root, ImageTable(ids, list(map(tree.full, ids)), splits), objects)
        self.companions = self._companions()

    @classmethod
    def in_folder(cls, tree: FileTree) -> Self | None:
        ids = images_without_masks(tree)
        return cls(tree, ids) if ids else None

    def _without_split(self, path: str) -> str:
        parts = path.split("/")
        places = (at for at, part in enumerate(parts) if self._has_split_folders and split_of_folder(part))
        at = 0 if self._is_output else next(places, None)
        return "/".join(part for position, part in enumerate(parts) if position != at)

    def _class_of(self, folder: str) -> str | None:
        parts = self._without_split(folder).split("/")
        return next((part for part in parts if part and not IMAGE_FOLDER.fullmatch(part)), None)

    def _keys(self, path: str, stem: str) -> list[object]:
        """The keys by which a companion finds its image, the best first.

        It is beside the image, or at the same place in another top folder, or else the only file of that name.
        """
        folder = folder_of(path)
        split = folder.partition("/")[0] if self._is_output else split_of_path(folder)
        return [(folder, stem), (split, self._without_split(folder).partition("/")[2], stem), stem]

    def _companions(self) -> dict[str, list[str]]:
        """Each image's masks and label files, which go where it goes."""
        ids = set(self.images.ids)
        others = [path for path in self.tree.having(*IMAGE_SUFFIXES, *_LABEL_SUFFIXES) if path not in ids]
        owners: dict[object, list[str]] = {}
        for image in self.images.ids if others else ():
            for key in self._keys(image, without_suffix(base_name(image))):
                owners.setdefault(key, []).append(image)
        companions: dict[str, list[str]] = {}
        for path in others:
            stem = without_suffix(base_name(path))
            keys = self._keys(path, stem) + self._keys(path, _MASK_ENDING.sub("", stem))
            if owner := next((owners[key][0] for key in keys if len(owners.get(key, ())) == 1), None):
                companions.setdefault(owner, []).append(path)
        if companions:
            examples = listing((paths[0] for paths in companions.values()), 2)
            tell(
                f"Files such as {examples} go with their images. "
                f"To balance on them, pass {option('labels')} or {option('masks')}."
            )
        return companions

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        for split, members in images_by_split(parts):
            (folder / split).mkdir()
            stems = unique_names([without_suffix(member.source._without_split(member.id)) for member in members])
            files = (file for member, stem in zip(members, stems, strict=True) for file in _files(member, stem))
            place_files(files, folder / split, copy=copy)


def images_without_masks(tree: FileTree) -> list[str]:
    """The images, without masks such as 'a_mask.png' beside 'a.png'."""
    ids = item_images(tree)
    stems = set(map(without_suffix, ids))
    masks = {mask for mask in stems if (stem := _MASK_ENDING.sub("", mask)) != mask and stem in stems}
    return [image for image in ids if without_suffix(image) not in masks] if masks else ids


def _files(member: OutputImage, stem: str) -> Iterator[tuple[str, str]]:
    """An image and its companions, all with the same number in front if the image's name was taken."""
    source = member.source
    number = base_name(stem).removesuffix(without_suffix(base_name(member.id)))
    for path in (member.id, *source.companions.get(member.id, ())):
        yield source.tree.full(path), f"{folder_of(source._without_split(path))}/{number}{base_name(path)}"
