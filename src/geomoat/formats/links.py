"""Putting the user's images into an output folder, as links or as copies."""

import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from geomoat.formats.tree import base_name, without_suffix

_WORLD_FILES = (".tfw", ".jgw", ".pgw", ".j2w", ".wld", ".prj")


def sidecars(image: Path) -> list[str]:
    """The names of the files that may hold an image's georeferencing."""
    return [f"{image.name}.aux.xml", *(image.stem + suffix for suffix in _WORLD_FILES)]


def place_files(files: Iterable[tuple[str, str]], folder: Path, *, copy: bool) -> None:
    """Link or copy each file, with its sidecars, to its name below the folder. Nothing there is ever replaced."""

    @cache
    def names_in(source: Path) -> frozenset[str]:
        return frozenset(path.name for path in source.iterdir())

    @cache
    def make(target: Path) -> None:
        target.mkdir(parents=True, exist_ok=True)

    for file, name in files:
        source, target = Path(file), folder / safe_path(name)
        make(target.parent)
        _place(source, target, copy)
        beside = names_in(source.parent)
        for old, new in zip(sidecars(source), sidecars(target), strict=True):  # GDAL looks beside the link
            if old in beside and not target.with_name(new).exists():
                _place(source.with_name(old), target.with_name(new), copy)


def _place(source: Path, target: Path, copy: bool) -> None:
    if copy:
        with source.open("rb") as old, target.open("xb") as new:
            shutil.copyfileobj(old, new)
    else:
        target.symlink_to(source.resolve())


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
