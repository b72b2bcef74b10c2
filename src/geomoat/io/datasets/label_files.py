"""Fast reading of many small label files, and their lines as one Arrow array."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.compute.workers import on_threads
from geomoat.model.arrays import Ints
from geomoat.model.errors import InputError

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
MOST_BYTES = 1 << 27
_FIRST_READ = 1 << 14
_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)  # a named pipe must not block
_FILES_PER_BATCH = 1024


def read_small(file: str) -> bytes:
    """The bytes of a small file.

    It uses `os.open` and `os.read` because Python's `open` made reading a dataset of 118,000 YOLO label files twice as
    slow.
    """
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
    return content


def write_small(file: str, content: bytes) -> None:
    """Write a file that must not exist yet."""
    with open(file, "xb") as stream:  # noqa: PTH123
        stream.write(content)


def read_utf8(file: str) -> bytes:
    """A small text file as valid UTF-8, without a byte order mark."""
    content = read_small(file)
    if content.isascii():  # nearly every file, and much cheaper than decoding
        return content
    try:
        return content.decode("utf-8-sig").replace("\ufeff", " ").encode()  # joining files leaves marks within
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error


def read_joined(files: Sequence[str]) -> tuple[bytes, Ints]:
    """Text files end to end, with the offset of each and of the end."""
    contents = list(map(read_utf8, files))
    return b"".join(contents), np.array([0, *accumulate(map(len, contents))], np.int64)


def any_starts_like(files: Iterable[str], pattern: str) -> bool:
    """Whether one of the first few files with content has a line like this near its start."""
    tried = 0
    for file in files:
        with open(file, "rb") as stream:  # noqa: PTH123
            head = stream.read(4096).replace(b"\0", b"").decode("utf-8-sig", "ignore")
        if any(re.match(pattern, line.strip()) for line in head.splitlines()[:5]):
            return True
        tried += bool(head.strip())
        if tried == 20:
            break
    return False


@dataclass(frozen=True)
class Lines:
    """The lines of many text files, trimmed and without the blank ones."""

    files: Sequence[str | None]
    texts: pa.Array
    owners: Ints
    """For each line, the position of its file."""

    @classmethod
    def read(cls, files: Sequence[str | None]) -> "Lines":
        present = np.flatnonzero(np.fromiter(map(bool, files), bool, len(files)))

        def read_batch(owners: Ints) -> tuple[pa.Array, Ints]:
            texts, positions = _lines_of([files[at] or "" for at in owners.tolist()])
            return texts, owners[positions]

        batches = on_threads(read_batch, np.split(present, range(_FILES_PER_BATCH, len(present), _FILES_PER_BATCH)))
        texts, owners = zip(*batches, strict=True)
        return cls(files, pa.concat_arrays(texts), np.concatenate(owners))

    def where(self, keep: pa.Array) -> "Lines":
        return Lines(self.files, self.texts.filter(keep), self.owners[keep.to_numpy(zero_copy_only=False)])

    def require(self, good: pa.Array, remedy: str) -> None:
        """Raise an error for the first line that is not `good`."""
        if good.false_count:
            self.refuse(pc.index(good, False).as_py(), remedy)

    def refuse(self, line: int, remedy: str) -> NoReturn:
        raise InputError(f"{self.files[self.owners[line]]} has the line {self.texts[line].as_py()[:80]!r}. {remedy}")

    def numbers(self, start: int, stop: int | None = None) -> pa.Array:
        """Some fields of each line, as a list of numbers."""
        fields = pc.list_slice(pc.ascii_split_whitespace(self.texts), start, stop)
        is_number = pc.match_substring_regex(fields.flatten(), f"^{NUMBER}$")
        if is_number.false_count:
            line = pc.list_parent_indices(fields)[pc.index(is_number, False).as_py()].as_py()
            self.refuse(line, "Coordinates must be numbers with a decimal point.")
        return fields.cast(pa.list_(pa.float64()))


def _lines_of(files: Sequence[str]) -> tuple[pa.Array, Ints]:
    """The trimmed lines that are not blank, and the position of each one's file."""
    joined, offsets = read_joined(files)
    joined = joined.replace(b"\r", b"\n")
    contents = pa.LargeStringArray.from_buffers(len(files), pa.py_buffer(offsets), pa.py_buffer(joined))
    split = pc.split_pattern(contents, "\n")
    texts = pc.ascii_trim_whitespace(split.flatten())
    filled = np.flatnonzero(pc.binary_length(texts))
    return texts.take(filled), np.asarray(pc.list_parent_indices(split))[filled]
