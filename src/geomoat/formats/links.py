"""Putting the user's images into an output folder, as links or as copies."""

# pathlib would cost several times what the system calls do.
# ruff: noqa: PTH114, PTH118, PTH122, PTH123, PTH208, PTH211

import os
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path

from geomoat.formats.tree import base_name, without_suffix

_AUXILIARY = ".aux.xml"
_WORLD_FILES = (".tfw", ".jgw", ".pgw", ".j2w", ".wld", ".prj")


def sidecars(image: str) -> list[str]:
    """The files that may hold an image's georeferencing."""
    stem = os.path.splitext(image)[0]
    return [image + _AUXILIARY, *(stem + suffix for suffix in _WORLD_FILES)]


def place_files(files: Iterable[tuple[str | Path, str]], folder: Path, *, copy: bool) -> None:
    """Link or copy each file, with its sidecars, to its name below the folder. Nothing there is ever replaced."""
    real_folder, make_folder = cache(os.path.realpath), cache(partial(os.makedirs, exist_ok=True))

    @cache
    def sidecars_in(home: str) -> set[str]:
        return {os.path.join(home, name) for name in os.listdir(home) if name.endswith((_AUXILIARY, *_WORLD_FILES))}

    for file, name in files:
        home, base = os.path.split(file)
        home = real_folder(home)
        source, target = os.path.join(home, base), f"{folder}/{safe_path(name)}"
        make_folder(target.rpartition("/")[0])
        _place(source, target, copy)
        if present := sidecars_in(home):  # GDAL looks for them beside the link, not beside its target
            for old, new in zip(sidecars(source), sidecars(target), strict=True):
                if old in present and not os.path.lexists(new):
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


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with '2_' or '3_' before the last part of those that an earlier one has, in any letter case."""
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
    return distinct([base_name(p) if uses[base_name(p).casefold()] == 1 else p.replace("/", "_") for p in paths])
