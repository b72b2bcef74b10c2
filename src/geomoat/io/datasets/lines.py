"""Many small text files with an object on each line."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.compute.workers import on_threads
from geomoat.io.datasets.small_files import read_joined
from geomoat.model.arrays import Ints
from geomoat.model.errors import InputError

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_FILES_A_PIECE = 1024
_FILES_WORTH_COMPILING = 5000


def any_starts_like(files: Iterable[str], pattern: str) -> bool:
    """Whether one of the first few files with content has a line like this near its start."""
    tried = 0
    for file in files:
        with open(file, "rb") as stream:  # noqa: PTH123
            head = stream.read(4096).removeprefix(BOM_UTF8).replace(b"\0", b"").decode(errors="ignore")
        if any(re.match(pattern, line.strip()) for line in head.splitlines()[:5]):
            return True
        tried += bool(head.strip())
        if tried == 20:
            break
    return False


@dataclass(frozen=True)
class Lines:
    """The lines that are not blank, trimmed."""

    files: Sequence[str | None]
    texts: pa.Array
    owners: Ints
    """Each line's file."""

    @classmethod
    def read(cls, files: Sequence[str | None]) -> "Lines":
        present = np.flatnonzero(np.fromiter(map(bool, files), bool, len(files)))
        compiled = len(present) >= _FILES_WORTH_COMPILING

        def read_piece(owners: Ints) -> tuple[pa.Array, Ints]:
            texts, positions = _lines_of([files[at] or "" for at in owners.tolist()], compiled)
            return texts, owners[positions]

        pieces = on_threads(read_piece, np.split(present, range(_FILES_A_PIECE, len(present), _FILES_A_PIECE)))
        texts, owners = zip(*pieces, strict=True)
        return cls(files, pa.concat_arrays(texts), np.concatenate(owners))

    def where(self, keep: pa.Array) -> "Lines":
        return Lines(self.files, self.texts.filter(keep), self.owners[keep.to_numpy(zero_copy_only=False)])

    def require(self, good: pa.Array, remedy: str) -> None:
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


def _lines_of(files: Sequence[str], compiled: bool) -> tuple[pa.Array, Ints]:
    joined, offsets = read_joined(files, compiled=compiled)
    joined = joined.replace(b"\r", b"\n")
    if not joined.isascii():
        joined = joined.replace(BOM_UTF8, b" " * len(BOM_UTF8))
        for file, (start, end) in zip(files, pairwise(offsets), strict=True):
            try:
                joined[start:end].decode()
            except UnicodeDecodeError as error:
                raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    contents = pa.LargeStringArray.from_buffers(len(files), pa.py_buffer(offsets), pa.py_buffer(joined))
    split = pc.split_pattern(contents, "\n")
    texts = pc.ascii_trim_whitespace(split.flatten())
    filled = np.flatnonzero(pc.binary_length(texts))
    return texts.take(filled), np.asarray(pc.list_parent_indices(split))[filled]
