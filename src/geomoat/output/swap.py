"""What the operating system offers for replacing a folder safely: a lock, and an exchange of two names."""

import ctypes
import errno
import os
import sys
from collections.abc import Iterator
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


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[bool]:
    """Hold a lock that ends with this process, however it ends. Yields whether the lock was had."""
    held = False
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                held = True
        yield held
