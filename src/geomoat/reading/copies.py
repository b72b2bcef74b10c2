"""Links between copies of one image."""

# pathlib would cost several times what the system calls do.
# ruff: noqa: PTH116, PTH123

import hashlib
import os
from collections.abc import Callable, Hashable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from geomoat.arrays import Ints
from geomoat.progress import tell, working
from geomoat.reading.items import encode, tally
from geomoat.workers import on_threads

_ROBOFLOW = r"(?P<original>[^/\\]+)\.rf\.[0-9A-Za-z]{20,32}(?:\.\w+)?$"
_HEAD_BYTES = 1 << 14
_FILES_A_PIECE = 64


def copy_links(ids: pa.Array, image_files: pa.Array | None, located: bool) -> csr_array | None:
    """Items by originals, or None if nothing is a copy.

    Located items are not compared by their bytes: real copies overlap anyway, and blank tiles are not copies.
    """
    found = {"Roboflow's copies of another image": _augmented(ids)}
    if image_files is not None and not located:
        found["identical to another image file"] = _identical(image_files)
    links = []
    for what, (items, originals) in found.items():
        if len(items):
            tell(f"{len(items):,} images are {what}. Copies share a split.")
            links.append(tally(items, originals, (len(ids), int(originals.max()) + 1)).astype(bool))
    return csr_array(hstack(links)) if links else None


def _augmented(ids: pa.Array) -> tuple[Ints, Ints]:
    items = pc.indices_nonzero(pc.match_substring(ids, ".rf."))
    originals = pc.struct_field(pc.extract_regex(ids.take(items), _ROBOFLOW), "original")
    codes = encode(originals.drop_null())[1]
    return _shared(items.filter(originals.is_valid()).to_numpy().astype(np.int64), codes)


def _identical(image_files: pa.Array) -> tuple[Ints, Ints]:
    """Each test is dearer than the one before, and is made only on the files that are still alike."""
    working("Looking for identical images")
    files = image_files.to_pylist()
    items: Ints = np.flatnonzero([file is not None for file in files])
    for test in (_size, _head, _content):
        pieces = np.split(items, range(_FILES_A_PIECE, len(items), _FILES_A_PIECE))
        keys = [key for piece in on_threads(partial(_test_files, test, files), pieces) for key in piece]
        numbers: dict[Hashable, int] = {}
        items, codes = _shared(items, np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64))
    return items, codes


def _test_files(test: Callable[[str], Hashable], files: list[str], items: Ints) -> list[Hashable]:
    return [test(files[item]) for item in items.tolist()]


def _size(file: str) -> Hashable:
    """A missing or empty file is like no other."""
    try:
        return os.stat(file).st_size or file
    except OSError:
        return file


def _head(file: str) -> Hashable:
    with open(file, "rb", buffering=0) as stream:
        return os.fstat(stream.fileno()).st_size, hashlib.sha256(stream.read(_HEAD_BYTES)).digest()


def _content(file: str) -> Hashable:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _shared(items: Ints, codes: Ints) -> tuple[Ints, Ints]:
    """The items whose code another has too, with those codes numbered afresh."""
    is_shared = np.bincount(codes)[codes] > 1
    return items[is_shared], np.unique_inverse(codes[is_shared]).inverse_indices
