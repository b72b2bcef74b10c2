"""Hashes that identify files by their bytes. Output folders store them, so their definition must not change."""

import hashlib
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.compute.workers import on_threads
from geomoat.model.arrays import Flags

SAMPLE_BYTES = 1 << 12
_FILES_PER_TASK = 256
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)  # a pipe must not block


@dataclass(frozen=True)
class Fingerprints:
    """The hashes of a list of files, computed on first use. A missing or empty file has nulls."""

    files: pa.Array

    @cached_property
    def samples(self) -> pa.Array:
        """Each file's size with a checksum of its middle, where headers and blank margins are not."""
        return _measure_files(_sample, self.files)

    @cached_property
    def digests(self) -> pa.Array:
        """A hash of the whole file where another has the same sample; null for the rest."""
        counts = pc.value_counts(self.samples.drop_null())
        shared = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
        return self.digests_of(np.asarray(pc.is_in(self.samples, shared)))

    def digests_of(self, chosen: Flags) -> pa.Array:
        """A hash of the whole of each chosen file; null for the rest."""
        digests = _measure_files(_digest, self.files.filter(chosen))
        return digests.take(pa.array(chosen.cumsum() - 1, mask=~chosen))


def _measure_files(measure: Callable[[str], int | None], files: pa.Array) -> pa.Array:
    def of_piece(start: int) -> list[int | None]:
        return [measure(file) if file else None for file in files[start : start + _FILES_PER_TASK].to_pylist()]

    pieces = on_threads(of_piece, range(0, len(files), _FILES_PER_TASK))
    return pa.array([value for piece in pieces for value in piece], pa.uint64())


def _sample(file: str) -> int | None:
    try:
        descriptor = os.open(file, _OPEN_FLAGS)
        try:
            size = os.lseek(descriptor, 0, os.SEEK_END)
            os.lseek(descriptor, max(0, size - SAMPLE_BYTES) // 2, os.SEEK_SET)
            middle = os.read(descriptor, SAMPLE_BYTES)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    return (size % 2**32) << 32 | zlib.crc32(middle) if middle else None


def _digest(file: str) -> int:
    with open(file, "rb") as stream:  # noqa: PTH123
        return int.from_bytes(hashlib.file_digest(stream, "sha256").digest()[:8])
