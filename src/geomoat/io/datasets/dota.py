"""DOTA: a text file of four-cornered objects for each image. Splits are written as lists of ids."""

from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from geomoat.io.datasets.dataset import Dataset, ObjectTable
from geomoat.io.datasets.label_files import NUMBER, Lines, any_starts_like
from geomoat.io.datasets.pairing import folder_of, images_of, item_images, pair_up
from geomoat.io.datasets.versions import newest_version
from geomoat.io.tree import FileTree

_LINE = rf"(?:{NUMBER}\s+){{8}}(?P<label>[^\s\d.+-].*?|\S+)(?:\s+(?P<difficult>\d+))?$"
_HEADER = r"(?i)^(imagesource|gsd|acquisition dates?):"


class Dota(Dataset):
    format = "DOTA"
    has_label_files_only = True

    @classmethod
    def in_folder(cls, tree: FileTree) -> Self | None:
        by_folder: dict[str, list[str]] = {}
        for file in tree.having("txt"):
            by_folder.setdefault(folder_of(file), []).append(file)
        groups = (group for group in by_folder.values() if any_starts_like(map(tree.full, group), _LINE))
        files = [file for group in groups for file in group]
        if not files:
            return None
        scenes = item_images(tree)
        images = images_of(tree, pair_up(tree.root, scenes, newest_version(scenes, files)))
        lines = Lines.read(images.annotations)
        lines = lines.where(pc.invert(pc.match_substring_regex(lines.texts, _HEADER)))
        fields = pc.extract_regex(lines.texts, f"^{_LINE}")
        lines.require(fields.is_valid(), "Each line must be eight coordinates, a class and perhaps a difficulty.")
        labels, difficult = (field.cast(pa.string()) for field in fields.flatten())
        columns = {
            "coordinates": lambda: lines.numbers(0, 8),
            "difficult": lambda: pc.if_else(pc.equal(difficult, ""), "0", difficult),
        }
        return cls(tree.root, images, ObjectTable(lines.owners, labels, columns))
