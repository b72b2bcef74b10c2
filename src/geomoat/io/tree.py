"""Listing and finding the files under a folder, and reading their names. Paths are POSIX strings, for speed."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from pathlib import Path

from geomoat.model.diagnostics import listing
from geomoat.model.errors import InputError
from geomoat.model.stored import AREAS, HIDDEN, LABELS

TIFF_SUFFIXES = frozenset({"tif", "tiff"})
IMAGE_SUFFIXES = TIFF_SUFFIXES | {"jpg", "jpeg", "png", "bmp", "webp", "jp2", "gif", "avif", "heic", "dng", "mpo"}
_KNOWN_SUFFIXES = IMAGE_SUFFIXES | {"txt", "xml", "json", "geojson", "gpkg", "shp", "csv"}
# Left to choose, GDAL would follow a virtual raster under any of these suffixes to other files, or to the network.
IMAGE_DRIVERS = {"tif": "GTiff", "tiff": "GTiff", "png": "PNG", "jpg": "JPEG", "jpeg": "JPEG", "jp2": "JP2OpenJPEG"}
IMAGE_DRIVERS |= {"bmp": "BMP", "gif": "GIF", "webp": "WEBP"}
MOST_DEPTH = 32
MASK_ENDING = r"[-_.](?i:masks?|labels?|gt|seg)"

_SPLIT = r"(train|val|test)(?:(?<=train)ing|(?<=val)id(?:ation)?|(?<=test)(?:ing|-dev))?"
_SPLIT_FOLDER = re.compile(rf"{_SPLIT}(?:[_-]?(?:\d+|set|data|images))?", re.IGNORECASE)
_SPLIT_WORD = re.compile(rf"(?<![a-z]){_SPLIT}(?![a-z])", re.IGNORECASE)


class FileTree:
    """Every visible file under a folder, listed once."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self._prefix = os.path.join(self.root, "")  # noqa: PTH118
        self._by_suffix: dict[str, list[str]] = {}
        self._walk("", ())
        for paths in self._by_suffix.values():
            paths.sort()  # once, which makes every later sorting cheap

    def _walk(self, folder: str, ancestors: tuple[str, ...]) -> None:
        real = os.path.realpath(self.full(folder))
        if real in ancestors:  # a link that leads back up
            return
        if len(ancestors) > MOST_DEPTH:
            raise InputError(f"{self.root} has folders nested more than {MOST_DEPTH} deep. Give a folder further down.")
        if ancestors and is_output(Path(real)):  # an earlier run wrote it inside the dataset
            return
        with os.scandir(real) as entries:
            visible = [entry for entry in entries if entry.name[0] != "."]
        # An output folder's areas and labels are no part of the dataset that it holds.
        skipped = ("__MACOSX", AREAS, LABELS) if not ancestors and is_output(self.root) else ("__MACOSX",)
        for entry in visible:
            name = entry.name
            if not entry.is_dir():
                self._by_suffix.setdefault(name.rpartition(".")[2].lower(), []).append(folder + name)
            elif name not in skipped:
                self._walk(f"{folder}{name}/", (*ancestors, real))

    def files(self) -> list[str]:
        """The paths below the root of all files, sorted."""
        return self.having(*self._by_suffix)

    def having(self, *suffixes: str) -> list[str]:
        """The paths below the root of files with these suffixes, sorted."""
        return sorted(chain.from_iterable(self._by_suffix.get(suffix, ()) for suffix in suffixes))

    def named(self, name: str) -> list[str]:
        """The paths below the root of files with exactly this name, sorted."""
        alike = (path for path in self._by_suffix.get(suffix_of(name), ()) if path.endswith(name))
        return sorted(path for path in alike if base_name(path) == name)

    def full(self, path: str) -> str:
        """The absolute form of a path below the root."""
        return self._prefix + path


def is_output(folder: Path) -> bool:
    """Whether geomoat wrote this folder."""
    return (folder / HIDDEN).is_dir()


def suffix_of(path: str) -> str:
    return path.rpartition(".")[2].lower()


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def without_suffix(path: str) -> str:
    """The path without a known file suffix. Other dots are part of the name, as in 'scene_1.5' or 'a_jpg.rf.07'."""
    stem, _, suffix = path.rpartition(".")
    return stem if stem and suffix.lower() in _KNOWN_SUFFIXES else path


def split_of_folder(name: str) -> str | None:
    """'train', 'val' or 'test' for a folder named like 'valid' or 'train2017'."""
    found = _SPLIT_FOLDER.fullmatch(name)
    return found[1].lower() if found else None


def split_of_path(folder: str) -> str | None:
    """The split of the outermost split folder in a path."""
    return next(filter(None, map(split_of_folder, folder.split("/"))), None)


def split_of_file(name: str) -> str | None:
    """The split of a file named like 'instances_val2017.json'."""
    found = _SPLIT_WORD.findall(name)
    return found[-1].lower() if found else None


def without_split(name: str) -> str:
    """What the files of one dataset's splits have in common: 'instances_2017.json'."""
    return _SPLIT_WORD.sub("", name)


class FileFinder:
    """An index that finds a file by its name, whatever folders precede either and whatever their suffixes."""

    def __init__(self, paths: Iterable[str], ending: str | None = None, preferred: Collection[str] = ()) -> None:
        """Index the paths. `ending` is a pattern that may follow the name in a stem; `preferred` suffixes win ties."""
        self._preferred = preferred
        self._by_tail: dict[str, list[str]] = {}
        for path in paths:
            stem = without_suffix(path)
            for form in {stem, re.sub(f"(?:{ending})$", "", stem)} if ending else (stem,):
                for tail in _tails(form):
                    self._by_tail.setdefault(tail, []).append(path)

    def find(self, name: str) -> str | None:
        name = name.replace("\\", "/")
        for tail in _tails(without_suffix(name)):
            if found := self._by_tail.get(tail):
                return found[0] if len(found) == 1 else self._choose(name, tail, found)
        return None

    def _choose(self, name: str, tail: str, found: list[str]) -> str:
        found = [path for path in found if without_suffix(path) == tail] or found
        found = [path for path in found if suffix_of(path) in self._preferred] or found
        found = [path for path in found if suffix_of(path) == suffix_of(name)] or found
        if len(found) > 1:
            raise InputError(f"{name!r} could mean any of {listing(found)}. Give a folder that holds only one of them.")
        return found[0]


def image_file(folder: Path | None, name: str) -> str | None:
    """The path of an image in a folder, if it exists. Only images count, so a name cannot bring in any other file."""
    if not folder or suffix_of(name) not in IMAGE_SUFFIXES:
        return None
    try:
        return str(folder / name) if (folder / name).is_file() else None
    except (OSError, ValueError):  # not a possible file name
        return None


def find_rasters(names: Sequence[str], folder: Path, ending: str | None = None) -> list[Path | None]:
    """The image below the folder for each name, or None. No two names may match one file."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the files.")
    finder = FileFinder(FileTree(folder).having(*IMAGE_SUFFIXES), ending, TIFF_SUFFIXES)
    found = [finder.find(name) for name in names]
    owners: dict[str, str] = {}
    for name, path in zip(names, found, strict=True):
        if path and owners.setdefault(path, name) != name:
            raise InputError(
                f"{folder / path} fits both {owners[path]!r} and {name!r}. Put the files in folders like the ids'."
            )
    return [folder / path if path else None for path in found]


def _tails(path: str) -> Iterable[str]:
    """The path with ever fewer leading folders: 'a/b/c', 'b/c', 'c'."""
    path = path.lstrip("/")
    while path:
        yield path
        path = path.partition("/")[2]
