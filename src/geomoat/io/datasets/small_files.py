"""Many small files, read at the cost of three system calls each."""

import os
from codecs import BOM_UTF8
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from geomoat.model.arrays import Ints
from geomoat.model.errors import InputError

MOST_BYTES = 1 << 27
_FIRST_READ = 1 << 14
_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)  # a named pipe must not block


def read_small(file: str) -> bytes:
    """A file's bytes after any byte order mark. Python's own `open` makes twice as many system calls."""
    descriptor = os.open(file, _FLAGS)
    try:
        content = os.read(descriptor, _FIRST_READ)
        if len(content) == _FIRST_READ:
            size = os.fstat(descriptor).st_size
            if size > MOST_BYTES:
                raise InputError(f"{file} is larger than the {MOST_BYTES >> 20} MB that one image's labels may have.")
            content += os.read(descriptor, size)
    finally:
        os.close(descriptor)
    return content.removeprefix(BOM_UTF8)


def write_small(file: str, content: bytes) -> None:
    with open(file, "xb") as stream:  # noqa: PTH123
        stream.write(content)


def read_joined(files: Sequence[str], *, compiled: bool) -> tuple[bytes, Ints]:
    """The files end to end, with the offset of each and of the end. A byte order mark may remain."""
    if compiled and os.name == "posix":
        from geomoat.io.datasets.system_calls import read_files

        names = np.frombuffer(os.fsencode("\0".join(files) + "\0"), np.uint8)
        buffer, offsets = np.empty(len(files) * _FIRST_READ, np.uint8), np.zeros(len(files) + 1, np.int64)
        if read_files(names, _FLAGS, buffer, offsets):
            return buffer[: offsets[-1]].tobytes(), offsets
    contents = list(map(read_small, files))  # which also says what is wrong with a file
    return b"".join(contents), np.array([0, *accumulate(map(len, contents))], np.int64)
