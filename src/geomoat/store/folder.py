"""Replaces an output folder whole or not at all, and removes nothing but what geomoat wrote."""

import filecmp
import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from geomoat.model.diagnostics import listing, option
from geomoat.model.errors import InputError
from geomoat.model.stored import EXCLUSIONS, HIDDEN, INVENTORY, MANIFEST, PREVIOUS_MANIFEST, RECORD, VANISHED
from geomoat.store.csv import read_assignments
from geomoat.store.inputs import protect_inputs
from geomoat.store.staging import PARTIAL, explaining_os_errors, move_in, staging
from geomoat.store.system import exchange, flush

CLUTTER = {".DS_Store", ".gitignore", ".gitkeep", ".ipynb_checkpoints", "Thumbs.db", "desktop.ini", "lost+found"}
"""A folder with nothing else in it counts as empty."""
STAGING = f"{PARTIAL}-"
IRREPLACEABLE = (MANIFEST, PREVIOUS_MANIFEST, RECORD, EXCLUSIONS, VANISHED, f"{HIDDEN}/")
"""What `export` cannot write again."""

Inputs = Callable[[Collection[str]], Iterable[str | Path]]
"""Lists the files that a run reads, given the names of those that it would replace."""


@contextmanager
def replacing(
    folder: Path,
    *,
    overwrite: bool = False,
    inputs: Inputs = lambda _: (),
    extends: Callable[[Path], bool] = lambda _: False,
) -> Iterator[Path]:
    """Yield an empty folder to fill, which takes the place of `folder` if the block ends without an error.

    It lies beside `folder`, so relative links out of it stay right. A different split is replaced only with
    `overwrite`, or if `extends` says of its manifest that the new split carries it on.
    """

    def commit(staged: Path) -> None:
        check_folder(folder)  # another run may have come first
        is_split = (staged / MANIFEST).exists()
        check_inputs(folder, lambda leaving: [*inputs(leaving), staged], keeps_manifest=is_split)
        _commit(staged, target, lambda manifest: overwrite or extends(manifest))

    remedy = f"Mend that, or choose another folder with {option('output_dir')}."
    with explaining_os_errors(f"Cannot write {folder}", remedy):
        check_folder(folder)
        target = folder.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with staging(target.parent, f".{target.name[:50]}{STAGING}", commit) as staged:
            yield staged


def check_folder(folder: Path) -> None:
    """Refuse an output folder that is an address, a file, not writable, or full of files that are not geomoat's."""
    if re.match(r"[\w+.-]{2,}:/", folder.as_posix()):
        raise InputError(
            f"{option('output_dir')} takes a path, not an address: only a file system can replace a folder in one step."
        )
    above = next(parent for parent in (*folder.resolve().parents, folder) if parent.exists())
    if not above.is_dir() or (folder.exists() and not folder.is_dir()):
        raise InputError(
            f"{folder if above.is_dir() else above} is a file. Choose another folder with {option('output_dir')}."
        )
    if not os.access(above, os.W_OK):
        raise InputError(
            f"{folder} is prepared in {above}, which is not writable. "
            f"Choose a folder inside one that is, such as {option('output_dir', folder / 'splits')}."
        )
    if folder.is_dir() and not (folder / INVENTORY).is_file():
        others = sorted(path.name for path in folder.iterdir() if path.name not in CLUTTER and STAGING not in path.name)
        if others:
            raise InputError(
                f"{folder} holds files that geomoat did not write ({listing(others, 3)}), so it is never replaced. "
                f"Choose a new or empty folder, such as {option('output_dir', folder / 'splits')}."
            )


def check_inputs(folder: Path, inputs: Inputs, *, keeps_manifest: bool) -> None:
    """Refuse to replace a folder from which the run reads. A split may carry on from the manifest, which it keeps."""
    written = _inventory(folder) - ({MANIFEST} if keeps_manifest else set())
    if leaving := {name for name in written if not name.endswith("/")}:
        remedy = (
            f"Write to another folder, such as {option('output_dir', f'{folder.resolve()}_new')}, "
            "or give the original data as the input."
        )
        protect_inputs(inputs(leaving), folder, leaving, remedy)


def _commit(staged: Path, folder: Path, may_replace: Callable[[Path], bool]) -> None:
    """Put the staged files in the folder, keeping the user's own files and the manifest of the previous split."""
    present = _entries(folder)
    old = present & _inventory(folder)
    differs = MANIFEST in old and not _same_split(folder / MANIFEST, staged / MANIFEST)
    if differs and not may_replace(folder / MANIFEST):
        raise InputError(
            f"{folder} holds a different split. Add {option('overwrite', True)} to replace it (its manifest is kept), "
            f"or choose another folder with {option('output_dir')}.",
            f"To add new items to it, give {option('extend', folder)}.",
        )
    if (previous := MANIFEST if differs else PREVIOUS_MANIFEST) in old:
        shutil.copyfile(folder / previous, staged / PREVIOUS_MANIFEST)
    new = _entries(staged) | {INVENTORY, f"{Path(INVENTORY).parent}/"}
    _protect_users_files(folder, staged, new, present - old)
    (staged / INVENTORY).parent.mkdir(exist_ok=True)
    (staged / INVENTORY).write_text(json.dumps(sorted(new), indent=0) + "\n")
    _flush_irreplaceable(staged, new)
    if not folder.exists():
        staged.rename(folder)
    elif not _try_exchange(staged, folder, old):
        _replace_file_by_file(staged, folder, old, new)
    flush([folder])


def _flush_irreplaceable(folder: Path, names: set[str]) -> None:
    chosen = (name for name in names if re.sub(r"^repeat_\d+/", "", name).startswith(IRREPLACEABLE))
    flush([*(folder / name for name in sorted(chosen, reverse=True)), folder])


def _entries(folder: Path, prefix: str = "") -> set[str]:
    """Everything under a folder. Folders end with a slash, and links are not followed."""
    found = set()
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                found |= {f"{prefix}{entry.name}/", *_entries(Path(entry), f"{prefix}{entry.name}/")}
            else:
                found.add(prefix + entry.name)
    return found


def _inventory(folder: Path) -> set[str]:
    """The entries that geomoat wrote into a folder, as it listed them there."""
    try:
        return set(map(str, json.loads((folder / INVENTORY).read_bytes())))
    except FileNotFoundError:
        return set()
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{folder / INVENTORY} is damaged. Choose another folder with {option('output_dir')}."
        ) from error


def _same_bytes(first: Path, second: Path) -> bool:
    """Whether two files have the same bytes, or two links the same target. A link never equals a file."""
    if first.is_symlink() or second.is_symlink():
        return first.is_symlink() and second.is_symlink() and first.readlink() == second.readlink()
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)


def _same_split(first: Path, second: Path) -> bool:
    """Whether two manifests give the same items the same splits. Reasons and groups may differ.

    The files themselves are compared, not their recorded checksums, since a user may have edited one.
    """
    if _same_bytes(first, second):
        return True
    old, new = read_assignments(first), read_assignments(second)
    return old is not None and new is not None and old.equals(new)


def _protect_users_files(folder: Path, staged: Path, new: set[str], foreign: set[str]) -> None:
    """Refuse to change an entry that geomoat did not write."""
    for name in sorted(foreign):
        if name.endswith("/") and name.rstrip("/") not in new:
            continue
        if {name.rstrip("/"), f"{name}/"} & new and not _same_bytes(folder / name, staged / name):
            raise InputError(
                f"{folder / name} was not written by geomoat, and would be replaced. "
                f"Move it, or choose another folder with {option('output_dir')}."
            )


def _try_exchange(staged: Path, folder: Path, old: set[str]) -> bool:
    """Try to replace the folder in one step, with the user's own files linked into the new one beforehand."""
    if Path.cwd().is_relative_to(folder):  # the user's shell would be left in a deleted folder
        return False
    try:
        _link(_entries(folder) - old, folder, staged)
        shutil.copymode(folder, staged)
        exchange(staged, folder)
    except OSError:
        return False
    _link(_entries(staged) - old, staged, folder)  # what the user added meanwhile
    return True


def _link(names: set[str], source: Path, target: Path) -> None:
    """Hard-link the named files of `source` into `target`, except those that it already has."""
    for name in sorted(names):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            if name.endswith("/"):
                (target / name).mkdir()
                shutil.copymode(source / name, target / name)
            else:
                os.link(source / name, target / name, follow_symlinks=False)


def _replace_file_by_file(staged: Path, folder: Path, old: set[str], new: set[str]) -> None:
    """Replace the files of a folder that cannot be exchanged, such as a mount point.

    Nothing is removed until all the new files are on its disk. The inventory comes first and the manifest last.
    """
    arrived = folder / STAGING
    shutil.rmtree(arrived, ignore_errors=True)
    try:
        shutil.move(staged, arrived)
        _flush_irreplaceable(arrived, new)  # it may have been copied from another disk
        if PREVIOUS_MANIFEST in new:
            (arrived / PREVIOUS_MANIFEST).replace(folder / PREVIOUS_MANIFEST)
        coming = sorted(new - {PREVIOUS_MANIFEST}, key=lambda name: (name != INVENTORY, name == MANIFEST, name))
        move_in(arrived, folder, old - {INVENTORY, PREVIOUS_MANIFEST}, coming)
    finally:
        shutil.rmtree(arrived, ignore_errors=True)
