"""Replaces files in a folder safely: they are written to a hidden staging folder, and moved in under a lock."""

import glob
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from geomoat.model.errors import GeomoatError
from geomoat.store.system import flush, locked

PARTIAL = ".geomoat-partial"
"""Part of the name of every staging folder."""


@contextmanager
def staging(parent: Path, prefix: str, commit: Callable[[Path], None], *, exclusive: bool = False) -> Iterator[Path]:
    """Yield an empty folder in `parent`, and pass it to `commit` if the block ends without an error. Then remove it.

    `parent` is locked while the folder is made and while `commit` runs. With `exclusive` it is locked throughout, so
    other runs wait, and the folder's name is `prefix` alone.
    """
    staged = parent / (prefix if exclusive else prefix + secrets.token_hex(4))
    with ExitStack() as stack:
        if exclusive:
            stack.enter_context(locked(parent))
        stack.callback(shutil.rmtree, staged, ignore_errors=True)
        with nullcontext() if exclusive else locked(parent):
            _remove_abandoned(parent, prefix)
            shutil.rmtree(staged, ignore_errors=True)  # a leftover of the same name goes even where locks do not work
            staged.mkdir()
            stack.enter_context(locked(staged))
        yield staged
        with nullcontext() if exclusive else locked(parent):
            commit(staged)
            flush([parent])


def _remove_abandoned(parent: Path, prefix: str) -> None:
    """Remove the staging folders of killed runs. One that is in use is locked."""
    for leftover in parent.glob(glob.escape(prefix) + "*"):
        with locked(leftover, wait=False) as is_abandoned:
            if is_abandoned:
                shutil.rmtree(leftover, ignore_errors=True)


def move_in(staged: Path, folder: Path, leaving: Iterable[str], coming: Iterable[str]) -> None:
    """Remove `leaving` from a folder, then move `coming` into it in the order given, so that two splits never mix.

    Both are relative paths. One that ends with a slash is a folder, which is removed only if it is empty by then.
    """
    for name in sorted(leaving, reverse=True):  # a folder's files come before it
        if name.endswith("/"):
            with suppress(OSError):
                (folder / name).rmdir()
        else:
            (folder / name).unlink()
    for name in coming:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if not name.endswith("/"):
            (staged / name).replace(folder / name)


@contextmanager
def explaining_os_errors(failure: str, remedy: str) -> Iterator[None]:
    """Turn an OSError into a GeomoatError that gives the cause, and the file unless it is a staged one."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        if files := [name for name in (error.filename, error.filename2) if name and PARTIAL not in str(name)]:
            cause += f": {files[0]}"
        raise GeomoatError(f"{failure} ({cause}). {remedy}") from error
