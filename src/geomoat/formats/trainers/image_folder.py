"""A folder of images: GeoTIFF chips, images beside their masks, or a folder for each class."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from geomoat.arrays import Ints
from geomoat.errors import listing
from geomoat.formats.links import distinct, place_files
from geomoat.formats.trainers.dataset import Dataset, Images, Objects, members_by_split, texts
from geomoat.formats.trainers.pairing import IMAGE_FOLDER, folder_of, pictures, splits_of
from geomoat.formats.tree import IMAGE_SUFFIXES, MASK_ENDING, Tree, base_name, split_of_folder, without_suffix
from geomoat.progress import tell

_LABEL_SUFFIXES = ("json", "geojson", "xml", "txt", "csv", "gpkg")


class ImageFolder(Dataset):
    format = "image folder"

    def __init__(self, tree: Tree, ids: list[str]) -> None:
        self.tree = tree
        self.is_own_output = (tree.root / "split_manifest.csv").exists()
        folders = list(map(folder_of, ids))
        classes = {folder: self._class_of(folder) for folder in set(folders)}
        objects = None
        if all(classes.values()) and len(set(classes.values())) > 1:
            objects = Objects(np.arange(len(ids)), texts([classes[folder] for folder in folders], tree.root))
        super().__init__(tree.root, Images(ids, list(map(tree.full, ids)), splits_of(tree, ids)), objects)
        self.companions = self._companions()

    @classmethod
    def in_folder(cls, tree: Tree) -> Self | None:
        ids = pictures(tree)
        return cls(tree, ids) if ids else None

    def _without_split(self, path: str) -> str:
        parts = path.split("/")
        at = 0 if self.is_own_output else next((at for at, part in enumerate(parts) if split_of_folder(part)), None)
        return "/".join(part for position, part in enumerate(parts) if position != at)

    def _class_of(self, folder: str) -> str | None:
        parts = self._without_split(folder).split("/")
        return next((part for part in parts if not IMAGE_FOLDER.fullmatch(part)), None)

    def _companions(self) -> dict[str, list[str]]:
        """Each image's masks and label files, which go where it goes."""
        ids = set(self.images.ids)
        others = [path for path in self.tree.having(*IMAGE_SUFFIXES, *_LABEL_SUFFIXES) if path not in ids]
        by_stem: dict[str, list[str]] = {}
        for image in self.images.ids if others else ():
            by_stem.setdefault(without_suffix(base_name(image)), []).append(image)
        companions: dict[str, list[str]] = {}
        for path in others:
            stem = without_suffix(base_name(path))
            if owners := by_stem.get(stem) or by_stem.get(re.sub(f"(?:{MASK_ENDING})$", "", stem)):
                nearest = max(owners, key=lambda image: len(set(image.split("/")) & set(path.split("/"))))
                companions.setdefault(nearest, []).append(path)
        if companions:
            examples = listing((paths[0] for paths in companions.values()), 2)
            tell(f"Files such as {examples} go with their images. To balance on them, pass --labels or --masks.")
        return companions

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        for split, members in members_by_split(parts):
            (folder / split).mkdir()
            names = distinct([member.source._without_split(member.id) for member in members])
            files = []
            for member, name in zip(members, names, strict=True):
                source = member.source
                number = base_name(name).removesuffix(base_name(member.id))
                for path in (member.id, *source.companions.get(member.id, ())):
                    files.append(
                        (source.tree.full(path), f"{folder_of(source._without_split(path))}/{number}{base_name(path)}")
                    )
            place_files(files, folder / split, copy=copy)
