"""Choosing one annotation for each image, in a dataset that holds several versions of its labels."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

from geomoat.io.datasets.pairing import folder_of, pairing_key
from geomoat.io.tree import base_name, split_of_path
from geomoat.model.diagnostics import listing, tell
from geomoat.model.errors import InputError

_VERSION_FOLDER = re.compile(r"(?i).*labeltxt.*|dota[-_]?v?\d.*|.*task\d.*|(horizontal|oriented) bounding boxes")
_VERSION_WORD = re.compile(r"(?i)(^|[-_ .]+)(v\d+(\.\d+)*|[ho]bb|old|new|orig(inal)?|backup|bak|copy)(?=$|[-_ .])")
_HORIZONTAL = re.compile(r"(?i)hbb|horizontal|reclabel|task2")


def newest_version(images: Sequence[str], annotations: Sequence[str]) -> list[str]:
    """For each image, the annotation with the highest version number; oriented boxes win over horizontal ones."""
    unused = {
        path
        for versions in _versions_by_image(images, annotations).values()
        for path in sorted(versions, key=_rank)[:-1]
    }
    return _without(unused.__contains__, annotations)


def usual_version(root: Path, images: Sequence[str], annotations: Sequence[str]) -> list[str]:
    """The annotations in the usual folder for their images. Any others must be in folders named as versions of it."""
    unused: set[str] = set()
    for key, versions in _versions_by_image(images, annotations).items():
        others = [path for path in versions if pairing_key(path) != key]
        if len(others) == len(versions) or any(_unversioned_key(path) != key for path in others):
            raise InputError(
                f"{root} has several annotations of one image: {listing(versions)}. "
                "Move all but one of their folders out of the dataset."
            )
        unused.update(map(folder_of, others))
    return _without(lambda path: folder_of(path) in unused, annotations)


def _versions_by_image(images: Sequence[str], annotations: Sequence[str]) -> dict[str, list[str]]:
    """The annotations of each image that has several, by the image's key."""
    if len(set(map(base_name, annotations))) == len(annotations):
        return {}
    keys = set(map(pairing_key, images))
    by_name: dict[str, list[str]] = {}
    for key in keys:
        by_name.setdefault(base_name(key), []).append(key)
    with_images = {folder_of(path) for path in annotations if pairing_key(path) in keys}

    def image_of(path: str) -> str:
        if folder_of(path) in with_images:
            return pairing_key(path)
        key, split = _unversioned_key(path), _split(folder_of(path))
        alike = [each for each in by_name.get(base_name(key), ()) if split in (None, _split(folder_of(each)) or split)]
        return alike[0] if len(alike) == 1 else key

    found: dict[str, list[str]] = {}
    for path in annotations:
        found.setdefault(image_of(path), []).append(path)
    return {key: paths for key, paths in found.items() if len(paths) > 1}


_split = lru_cache(4096)(split_of_path)


def _unversioned_key(path: str) -> str:
    """The key that an annotation would have if its folders named no version."""
    return pairing_key(f"{_unversioned_folder(folder_of(path))}/{base_name(path)}")


@lru_cache(4096)
def _unversioned_folder(folder: str) -> str:
    return "/".join(_VERSION_WORD.sub("", part) for part in folder.split("/") if not _VERSION_FOLDER.fullmatch(part))


def _rank(path: str) -> tuple[float, bool]:
    numbers = re.findall(r"(?i)(?:v|txt[-_]?)(\d+(?:\.\d+)?)", folder_of(path))
    return max(map(float, numbers), default=0), not _HORIZONTAL.search(folder_of(path))


def _without(is_unused: Callable[[str], bool], annotations: Sequence[str]) -> list[str]:
    """The annotations that are used. The user is told of the folders of the others."""
    if folders := sorted({folder_of(path) for path in annotations if is_unused(path)}):
        tell(f"The labels in {listing(folders)} are taken for other versions of the same, and are not read.")
    return [path for path in annotations if not is_unused(path)]
