"""What the operating system offers for replacing a folder safely: a lock, a flush, and an exchange of two names."""

import ctypes
import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

AT_FDCWD = -100
EXCHANGE = 2  # RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS


def exchange(first: Path, second: Path) -> None:
    """Give each folder the other's name in one step. Raises OSError where the system cannot."""
    library = None if sys.platform == "win32" else ctypes.CDLL(None, use_errno=True)
    call = getattr(library, "renameat2", None) or getattr(library, "renameatx_np", None)
    if call is None:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    if call(AT_FDCWD, bytes(first), AT_FDCWD, bytes(second), EXCHANGE):  # absolute paths ignore the descriptors
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def flush(paths: Iterable[Path]) -> None:
    """Wait until the files, and the folders' lists of names, are on the disk. Else a power cut can leave them empty."""
    for path in paths:
        is_folder = path.is_dir()
        try:
            descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EINVAL) or not is_folder:  # Windows and SMB flush no folder
                raise


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[bool]:
    """Lock a folder until the block or the process ends, however it ends. Yields whether the lock was acquired."""
    held = False
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                # Not a lock library: those need a lock file, which would be left among the user's files.
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                held = True
        yield held
