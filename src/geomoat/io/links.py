"""Linking or copying the user's images and their sidecar files into an output folder, under safe names."""

# pathlib would cost several times what the system calls do.
# ruff: noqa: PTH113, PTH114, PTH118, PTH122, PTH123, PTH208, PTH211

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from geomoat.io.tree import base_name, without_suffix

_AFTER_NAME = (".aux.xml", ".aux", ".ovr", ".msk")
_AFTER_STEM = (".wld", ".prj", ".tab", ".aux", ".rpb", ".rpc", ".imd", "_rpc.txt")
_ANY_SIDECAR = re.compile(rf"(\.\w+w|{'|'.join(map(re.escape, _AFTER_NAME + _AFTER_STEM))})$", re.IGNORECASE)


def _sidecar_names(image: str) -> list[tuple[str, str]]:
    """An image's possible sidecars, each as (start, ending). The world file of a .jpg is .jgw, .jpgw or .jpw."""
    stem, suffix = os.path.splitext(image)
    suffix = suffix.lower()
    world_files = f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", f"{suffix[:3]}w"
    return [(image, ending) for ending in _AFTER_NAME] + [(stem, ending) for ending in (*world_files, *_AFTER_STEM)]


def sidecars(image: str) -> list[str]:
    """The paths at which GDAL looks for an image's georeferencing, overviews and mask."""
    return [start + spelt for start, ending in _sidecar_names(image) for spelt in (ending, ending.upper())]


class Sidecars:
    """Finds the sidecars that images have, in any letter case. Each folder is listed once."""

    def __init__(self) -> None:
        self._in_folder = cache(self._list_folder)

    @staticmethod
    def _list_folder(folder: str) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        with suppress(OSError):
            for name in sorted(filter(_ANY_SIDECAR.search, os.listdir(folder or "."))):
                found.setdefault(name.lower(), []).append(name)
        return found

    def of(self, image: str, renamed: str = "") -> dict[str, str]:
        """The path of each of an image's sidecars, mapped to the path that it needs beside the renamed image."""
        folder, name = os.path.split(image)
        present = self._in_folder(folder)
        if not present:
            return {}
        found = {}
        for start, ending in _sidecar_names(name):
            alike = present.get(start.lower() + ending, [])
            for old in [each for each in alike if each.startswith(start)] or alike:
                new_start = renamed if start == name else os.path.splitext(renamed)[0]
                found[os.path.join(folder, old)] = new_start + old[-len(ending) :]
        return found


def place_files(files: Iterable[tuple[str | Path, str]], folder: Path, *, copy: bool) -> None:
    """Link or copy each file, with its sidecars, to its name below the folder. Nothing there is ever replaced."""
    real_folder, make_folder, beside = cache(os.path.realpath), cache(partial(os.makedirs, exist_ok=True)), Sidecars()
    for file, name in files:
        home, base = os.path.split(file)
        source, target = os.path.join(real_folder(home), base), f"{folder}/{safe_path(name)}"
        make_folder(target.rpartition("/")[0])
        _place(source, target, copy)
        for old, new in beside.of(source, target).items():  # GDAL looks beside the link, not beside its target
            if not os.path.lexists(new) and os.path.isfile(old):
                _place(old, new, copy)


def _place(source: str, target: str, copy: bool) -> None:
    if copy:
        with open(source, "rb") as old, open(target, "xb") as new:
            shutil.copyfileobj(old, new)
    else:  # to the real file, since the input may itself be an output that is replaced later
        os.symlink(os.path.realpath(source) if os.path.islink(source) else source, target)


def safe_path(name: str) -> str:
    """A relative path that cannot lead out of a folder, on any system."""
    parts = name.replace("\\", "/").replace(":", "_").replace("\0", "_").split("/")
    return "/".join(part for part in parts if part.strip(". ")) or "_"


def unique_names(names: Sequence[str]) -> list[str]:
    """The names made unique in any letter case: a repeat gets '2_', '3_' and so on before its last part."""
    given = {name.casefold() for name in names}
    seen: Counter[str] = Counter()
    made = []
    for name in names:
        key, unique = name.casefold(), name
        folder, slash, base = name.rpartition("/")
        seen[key] += 1
        if seen[key] > 1:
            while (unique := f"{folder}{slash}{seen[key]}_{base}").casefold() in given:
                seen[key] += 1
            given.add(unique.casefold())
        made.append(unique)
    return made


def flat_stems(ids: Sequence[str]) -> list[str]:
    """A stem for each id in a single folder. Ids that share one keep their folders in it: 'batch_1_0006'."""
    paths = [safe_path(without_suffix(name)) for name in ids]
    uses = Counter(base_name(path).casefold() for path in paths)
    return unique_names([base_name(p) if uses[base_name(p).casefold()] == 1 else p.replace("/", "_") for p in paths])
