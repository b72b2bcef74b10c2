"""Finding the images that an export names. Tools store a name or an address, and users keep the files anywhere."""

import os
from collections.abc import Sequence
from pathlib import Path

from geomoat.io.datasets.pairing import IMAGE_FOLDER, LABEL_FOLDER, folder_of
from geomoat.io.tree import IMAGE_SUFFIXES, FileFinder, FileTree, image_file, suffix_of, without_suffix
from geomoat.model.diagnostics import listing, tell

_MEDIA_FOLDERS = ("media", "upload", "uploads", "files", "photos", "frames", "data")


def image_at(folder: Path, name: str) -> str | None:
    """The image at a relative path, if there is one. '..' is resolved, unless a link gives it another meaning."""
    file = image_file(folder, name.strip().replace("\\", "/"))
    if file and ".." in file and os.path.realpath(tidy := os.path.normpath(file)) == os.path.realpath(file):
        return tidy
    return file


def images_near(export: Path, names: Sequence[str]) -> list[str]:
    """The images beside a file and in the usual folders there. Other folders are skipped: they may be a whole disk."""
    home = export.absolute().parent
    named = {*_MEDIA_FOLDERS, *(part.lower() for name in names for part in folder_of(name).split("/"))}
    found = []
    for base in (home, home.parent) if LABEL_FOLDER.fullmatch(home.name) else (home,):
        for path in base.iterdir():
            if suffix_of(path.name) in IMAGE_SUFFIXES and path.is_file():
                found.append(str(path))
            elif (IMAGE_FOLDER.fullmatch(path.name) or path.name.lower() in named) and path.is_dir():
                tree = FileTree(path)
                found += map(tree.full, tree.having(*IMAGE_SUFFIXES))
    return sorted(set(found))


def find_images(
    export: Path, names: Sequence[str], files: Sequence[str], other_names: Sequence[str] = ()
) -> list[str | None]:
    """The file for each name, or else for its other name. Files below the export's own folder come first."""
    home = f"{export.absolute().parent}/"
    known, finder = set(files), FileFinder([file for file in files if file.startswith(home)] or files)
    found = {}
    for name, other in zip(names, other_names or names, strict=True):
        usual = next((file for file in (f"{home}images/{name}", f"{home}{name}") if file in known), None)
        found[name] = usual or finder.find(name) or finder.find(other)
    # Where 'a/1.jpg' is on disk and 'b/1.jpg' is not, the second must not take the first one's file.
    exact = {name for name, file in found.items() if without_suffix(file or "").endswith(f"/{without_suffix(name)}")}
    taken = {found[name] for name in exact}
    found = {name: file if name in exact or file not in taken else None for name, file in found.items()}
    if missing := [name for name, file in found.items() if not file]:
        tell(f"Named in {export.name} but not found near it: {listing(missing, 3)}.")
    return [found[name] for name in names]


def image_id(root: Path, export: Path, name: str, file: str | None) -> str:
    """The image's path below the root, or else its name in the export's folder."""
    prefix = f"{root}/"
    return (file if file and file.startswith(prefix) else f"{export.absolute().parent}/{name}").removeprefix(prefix)
