"""COCO: one JSON file, or a folder with one for each split."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from geomoat.io.datasets.coco_file import CocoFile, MergedCoco
from geomoat.io.datasets.dataset import Dataset, ImageTable, ObjectTable, output_splits, texts
from geomoat.io.datasets.documents import Record, as_text, plain_columns
from geomoat.io.datasets.pairing import LABEL_FOLDER, folder_of, is_in
from geomoat.io.documents import too_deep
from geomoat.io.links import place_files
from geomoat.io.tree import IMAGE_SUFFIXES, FileTree, base_name, image_file, split_of_file
from geomoat.model.arrays import Ints
from geomoat.model.diagnostics import counted, listing, tell
from geomoat.model.errors import InputError

_MOST_FILES_TRIED = 50


class Coco(Dataset):
    format = "COCO"

    def __init__(self, path: Path, parts: Sequence[CocoFile]) -> None:
        self.parts = parts
        self.starts = np.cumsum([0, *(len(part.images) for part in parts)])
        annotations = [annotation for part in parts for annotation in part.annotations]
        categories = [part.categories[kind] for part in parts for kind in part.category_positions.tolist()]
        objects = ObjectTable(
            np.concatenate([part.owners + start for part, start in zip(parts, self.starts, strict=False)]),
            pa.concat_arrays([texts(part.classes, part.path).take(part.category_positions) for part in parts]),
            {
                "supercategory": lambda: texts(list(map(_supercategory, categories)), path),
                "bbox": lambda: _boxes(annotations, path),
                **plain_columns(annotations, path),
            },
        )
        super().__init__(path, self._images(path), objects, [name for part in parts for name in part.classes])

    def _images(self, path: Path) -> ImageTable:
        ids, splits = [], dict[str, Sequence[int]]()
        has_several_folders = len({part.folder for part in self.parts} - {None}) > 1
        for part, start in zip(self.parts, self.starts, strict=False):
            folder = part.folder if has_several_folders and part.folder else Path(part.path.root)
            is_below = folder.is_relative_to(path.absolute()) and folder != path.absolute()
            prefix = f"{folder.relative_to(path.absolute()).as_posix()}/" if is_below else ""
            ids += [prefix + name for name in part.names]
            if part.split or len(self.parts) > 1:
                split = part.split or part.path.stem
                splits[split] = [*splits.get(split, ()), *range(start, start + len(part.images))]
        files = [image_file(part.folder, name) for part in self.parts for name in part.names]
        return ImageTable(
            ids, files, splits, plain_columns([image for part in self.parts for image in part.images], path)
        )

    @classmethod
    def in_file(cls, path: Path) -> Self | None:
        part = CocoFile.open(path)
        return cls(path, [part]) if part else None

    @classmethod
    def in_folder(cls, tree: FileTree) -> Self | None:
        paths = [path for path in tree.having("json") if path.count("/") < 3 and path != "split.json"]
        if any(base_name(path).startswith("instances") for path in paths):
            paths = [path for path in paths if base_name(path).startswith(("instances", "image_info"))]
        if len(paths) > _MOST_FILES_TRIED:  # most are some other file for each image
            paths = [path for path in paths if split_of_file(base_name(path)) or "annotations" in base_name(path)]
        paths = [path for path in paths if "trainval" not in path] or paths
        parts = _without_repeats([part for path in paths if (part := CocoFile.open(tree.root / path))])
        if not any(part.annotations for part in parts) and _has_other_labels(tree):
            return None  # as in DOTA's download, which lists its test images in COCO's format
        _refuse_duplicates(parts)
        if not parts:
            return None
        coco = cls(tree.root, parts)
        listed = set(coco.images.files)
        if others := [path for path in tree.having(*IMAGE_SUFFIXES) if tree.full(path) not in listed]:
            tell(f"No split gets {counted(len(others), 'image')} that no COCO file lists: {listing(others, 3)}.")
        return coco

    def files(self) -> Sequence[Path]:
        return [part.path for part in self.parts]

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        merged = MergedCoco([part for source, _ in parts for part in source.parts])
        files = [file for source, _ in parts for file in source.images.files]
        names = merged.image_names(files) if copy or len({part.folder for part in merged.parts} - {None}) > 1 else {}
        used: set[str | None] = set()
        for split in output_splits(parts):
            images, objects = _positions_in_split(parts, split)
            used.update(files[image] for image in images)
            document = merged.subset({image: names.get(files[image] or "") for image in images}, objects)
            try:
                (folder / f"{split}.json").write_text(json.dumps(document, separators=(",", ":")), "ascii")
            except RecursionError as error:
                raise too_deep(parts[0][0].path) from error
        place_files(((file, name) for file, name in names.items() if file in used), folder / "images", copy=copy)


def _supercategory(category: Record) -> str:
    """A category's supercategory, or its own name if it has none. Roboflow writes 'none' for that."""
    name = as_text(category.get("supercategory"))
    return name if name and name != "none" else as_text(category.get("name")) or str(category["id"])


def _boxes(annotations: Sequence[Record], path: Path) -> pa.Array:
    try:
        boxes = [list(map(float, each["bbox"])) if each.get("bbox") else None for each in annotations]
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"In {path}, each 'bbox' must be a list of numbers.") from error
    return pa.array(boxes, pa.list_(pa.float64()))


def _has_other_labels(tree: FileTree) -> bool:
    return any(is_in(LABEL_FOLDER, folder_of(path)) for path in tree.having("txt", "xml"))


def _without_repeats(parts: Sequence[CocoFile]) -> list[CocoFile]:
    """The files, less any without annotations whose images are all in another of its split, as test-dev's are."""
    kept: list[CocoFile] = []
    for part in sorted(parts, key=lambda part: (not part.annotations, -len(part.names))):
        alike = (other for other in kept if other.split == part.split and part.folder in (other.folder, None))
        if part.annotations or not any(set(part.names) <= set(other.names) for other in alike):
            kept.append(part)
    return [part for part in parts if part in kept]


def _refuse_duplicates(parts: Sequence[CocoFile]) -> None:
    """Raise an error if two files share an image and are not different splits: one is then a version of the other."""
    seen: dict[tuple[Path | None, str], CocoFile] = {}
    for part in parts:
        for name in part.names:
            other = seen.setdefault((part.folder, name), part)
            if other is not part and not (part.split and other.split and part.split != other.split):
                raise InputError(
                    f"Both {listing([other.path, part.path])} annotate {name!r}. "
                    "Give the COCO files to use in place of their folder."
                )


def _positions_in_split(parts: Sequence[tuple[Coco, Mapping[str, Ints]]], split: str) -> tuple[list[int], list[int]]:
    """A split's images and annotations, counted through all the sources."""
    images, objects = [], []
    images_before = objects_before = 0
    for source, rows in parts:
        own_images, own_objects = source.images_and_objects(rows.get(split, np.empty(0, np.int64)))
        images += (own_images + images_before).tolist()
        objects += (own_objects + objects_before).tolist()
        images_before += len(source.images.ids)
        objects_before += len(source.owners)
    return images, objects
