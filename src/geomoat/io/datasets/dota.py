"""DOTA: a text file of four-cornered objects for each image. A split is answered with lists of ids."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from geomoat.io.datasets.dataset import Dataset, Objects, write_id_lists
from geomoat.io.datasets.lines import NUMBER, Lines, any_starts_like
from geomoat.io.datasets.pairing import folder_of, images_of, pair_up, pictures
from geomoat.io.datasets.versions import newest_version
from geomoat.io.tree import Tree
from geomoat.model.arrays import Ints

_LINE = rf"(?:{NUMBER}\s+){{8}}(?P<label>[^\s\d.+-].*?|\S+)(?:\s+(?P<difficult>\d+))?$"
_HEADER = r"(?i)^(imagesource|gsd|acquisition dates?):"


class Dota(Dataset):
    format = "DOTA"

    @classmethod
    def in_folder(cls, tree: Tree) -> Self | None:
        by_folder: dict[str, list[str]] = {}
        for file in tree.having("txt"):
            by_folder.setdefault(folder_of(file), []).append(file)
        files = [
            file for files in by_folder.values() if any_starts_like(map(tree.full, files), _LINE) for file in files
        ]
        if not files:
            return None
        scenes = pictures(tree)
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
        return cls(tree.root, images, Objects(lines.owners, labels, columns))

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        write_id_lists(parts, folder)
