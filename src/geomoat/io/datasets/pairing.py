"""Pairing images with their annotation files, and finding the split that each came in."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from geomoat.io.datasets.dataset import ImageTable
from geomoat.io.tree import (
    IMAGE_SUFFIXES,
    FileFinder,
    FileTree,
    base_name,
    is_output,
    split_of_folder,
    split_of_path,
    without_suffix,
)
from geomoat.model.diagnostics import listing, tell
from geomoat.model.errors import InputError

IMAGE_FOLDER = re.compile(r"(?i)(jpeg)?images?|imgs?|chips|tiles")
LABEL_FOLDER = re.compile(r"(?i)labels?|labeltxt.*|annotations?|annfiles|anns?|xmls?")
_MASK_FOLDER = re.compile(r"(?i)(.*[-_])?(masks|labels|annotations|gt|ann_dir)|segmentation(class|object).*")
_MASK_OR_CLASS_FOLDER = re.compile(rf"{_MASK_FOLDER.pattern}|(.*[-_])?(mask|label|annotation)")

Pair = tuple[str | None, str | None]
"""The paths below the root of an image and its annotation; one may be missing."""


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


@lru_cache(4096)
def is_in(kind: re.Pattern[str], folder: str) -> bool:
    """Whether any part of a folder's path matches a pattern."""
    return any(map(kind.fullmatch, folder.split("/")))


@lru_cache(4096)
def _common_part(folder: str) -> str:
    """A folder's path without parts such as 'images' and 'labels'."""
    parts = filter(None, folder.split("/"))
    return "".join(f"{part}/" for part in parts if not (IMAGE_FOLDER.fullmatch(part) or LABEL_FOLDER.fullmatch(part)))


def pairing_key(path: str) -> str:
    """What an image's path and its annotation's have in common: 'train/a' for 'labels/train/a.txt'."""
    folder, _, name = path.rpartition("/")
    return _common_part(folder) + without_suffix(name)


def item_images(tree: FileTree) -> list[str]:
    """The images that are not masks."""
    images = tree.having(*IMAGE_SUFFIXES)
    folders = set(map(folder_of, images))
    named_for_images = {folder for folder in folders if is_in(IMAGE_FOLDER, folder)}
    pattern = _MASK_OR_CLASS_FOLDER if named_for_images else _MASK_FOLDER
    of_masks = {folder for folder in folders - named_for_images if is_in(pattern, folder)}
    if of_masks and of_masks != folders:
        tell(f"The images in {listing(sorted(of_masks))} are taken for masks, not items.")
        return [image for image in images if folder_of(image) not in of_masks]
    return images


def pair_up(root: Path, images: Sequence[str], annotations: Sequence[str]) -> list[Pair]:
    """Pair images with their annotations. Every annotation is kept, with or without an image.

    An image without one is kept if it is beside annotated images, in a sibling split or in a folder named for images.
    """
    if not images:
        return [(None, annotation) for annotation in annotations]
    by_key = dict(zip(map(pairing_key, annotations), annotations, strict=True))
    if len(by_key) < len(annotations):
        one = next(path for path in annotations if by_key[pairing_key(path)] != path)
        raise InputError(
            f"{root} has two annotations of one image: {one} and {by_key[pairing_key(one)]}. Move one away."
        )
    found = list(map(by_key.get, map(pairing_key, images)))
    if unpaired := set(annotations).difference(found):
        unpaired -= _pair_by_name(images, found, unpaired)
    annotated = {folder_of(image) for image, annotation in zip(images, found, strict=True) if annotation}
    above_splits = {folder_of(folder) for folder in annotated if split_of_folder(base_name(folder))}
    wanted = annotated | {
        folder
        for folder in set(map(folder_of, images))
        if is_in(IMAGE_FOLDER, folder) or (split_of_folder(base_name(folder)) and folder_of(folder) in above_splits)
    }
    pairs = [(image, annotation) for image, annotation in zip(images, found, strict=True) if folder_of(image) in wanted]
    if len(pairs) < len(images):
        others = sorted(set(images).difference(image for image, _ in pairs))
        tell(f"Images in folders without annotations are not items: {listing(others, 3)}.")
    return pairs + [(None, annotation) for annotation in sorted(unpaired)]


def _pair_by_name(images: Sequence[str], found: list[str | None], unpaired: set[str]) -> set[str]:
    """Fill `found` where just one unpaired image and one unpaired annotation share a name. Gives those annotations."""
    alike: dict[str, tuple[list[int], list[str]]] = {}
    for annotation in unpaired:
        alike.setdefault(without_suffix(base_name(annotation)), ([], []))[1].append(annotation)
    for at, image in enumerate(images):
        if not found[at] and (group := alike.get(without_suffix(base_name(image)))):
            group[0].append(at)
    used = set()
    for lone, annotations in alike.values():
        if len(lone) == len(annotations) == 1:
            splits = {split_of_path(folder_of(path)) for path in (images[lone[0]], annotations[0])}
            if len(splits - {None}) < 2:
                found[lone[0]] = annotations[0]
                used.add(annotations[0])
    return used


def images_of(tree: FileTree, pairs: Sequence[Pair]) -> ImageTable:
    ids = [image or annotation or "" for image, annotation in pairs]
    files = [image and tree.full(image) for image, _ in pairs]
    return ImageTable(ids, files, splits_of(tree, ids), {}, [path and tree.full(path) for _, path in pairs])


def splits_of(tree: FileTree, ids: Sequence[str]) -> dict[str, list[int]]:
    """The dataset's own splits: by its lists if it has any, otherwise by its folders."""
    lists = split_lists(tree)
    return splits_from_lists(ids, lists) or splits_from_folders(tree.root, ids)


def splits_from_folders(root: Path, ids: Sequence[str]) -> dict[str, list[int]]:
    """The positions of the ids in each split, by the folders in their paths."""
    folders = list(map(folder_of, ids))
    if is_output(root):  # whose splits may have any name
        named = {folder: folder.partition("/")[0] or None for folder in set(folders)}
    else:
        named = {folder: split_of_path(folder) or split_of_folder(root.name) for folder in set(folders)}
    splits: dict[str, list[int]] = {}
    if not any(named.values()):
        return splits
    for at, folder in enumerate(folders):
        if split := named[folder]:
            splits.setdefault(split, []).append(at)
    return splits


def split_lists(tree: FileTree) -> dict[str, list[str]]:
    """The names in train.txt and its like, at the root or in VOC's ImageSets/Main."""
    lists: dict[str, list[str]] = {}
    if is_output(tree.root):
        return lists
    for path in [path for path in tree.having("txt") if "/" not in path or "ImageSets/Main/" in path]:
        base, _, name = path.rpartition("ImageSets/Main/")
        stem = without_suffix(name)
        if split := "trainval" if stem == "trainval" else split_of_folder(stem):
            lists.setdefault(split, []).extend(base + line for line in read_list(tree.root / path))
    if union := lists.pop("trainval", None):
        lists.setdefault("train", sorted(set(union).difference(lists.get("val", ()))))
    return lists


def splits_from_lists(ids: Sequence[str], lists: Mapping[str, Iterable[str]]) -> dict[str, list[int]]:
    """The positions of the ids that each split's list names."""
    if not lists:
        return {}
    by_key: dict[str, list[int]] = {}
    for at, name in enumerate(ids):
        by_key.setdefault(pairing_key(name), []).append(at)
    finder = FileFinder(by_key)
    splits = {
        split: [at for name in names for at in by_key.get(finder.find(pairing_key(name)) or "", ())]
        for split, names in lists.items()
    }
    return {split: members for split, members in splits.items() if members}


def read_list(path: Path) -> list[str]:
    """The lines that are not blank, with forward slashes."""
    return [line.replace("\\", "/") for line in read_lines(path) if line]


def read_lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in path.read_text("utf-8-sig").split("\n")]
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
