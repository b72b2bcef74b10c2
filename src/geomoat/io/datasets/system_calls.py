"""A loop of the C library's open, read and close. Python's own would hold the interpreter lock between calls."""

from typing import Any

from numba import types

from geomoat.compute.compiled import kernel
from geomoat.model.arrays import Ints

_open: Any = types.ExternalFunction("open", types.int32(types.uintp, types.int32))
_read: Any = types.ExternalFunction("read", types.intp(types.int32, types.uintp, types.intp))
_close: Any = types.ExternalFunction("close", types.int32(types.int32))


@kernel
def read_files(names: Ints, flags: int, buffer: Ints, offsets: Ints) -> bool:
    """Fill the buffer and offsets from the files whose names each end in a zero. False if one fails or does not fit."""
    start = 0
    for file in range(len(offsets) - 1):
        descriptor = _open(names[start:].ctypes.data, flags)
        if descriptor < 0:
            return False
        room = len(buffer) - offsets[file]
        size = _read(descriptor, buffer[offsets[file] :].ctypes.data, room)
        _close(descriptor)
        if size < 0 or size == room:
            return False
        offsets[file + 1] = offsets[file] + size
        while names[start]:
            start += 1
        start += 1
    return True
