"""Where features are kept during a run, in a temporary file; and the user's cache, of features and of matches."""

import functools
import hashlib
import os
import sqlite3
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import diskcache
from platformdirs import user_cache_path

from geomoat.matching.decoding import UndecodableError
from geomoat.matching.features import VERSION, Features

CACHE_BYTES = 8 << 30
_CACHE_FAULTS = OSError, sqlite3.Error, diskcache.Timeout
"""A cache that is full, damaged or read-only only costs time."""


class FeatureFile(Sequence[Features]):
    """The features of a run's images, which need not fit in memory."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._ends, self._lock = file, [0], threading.Lock()
        self.hash = hashlib.sha256()

    def append(self, stored: bytes) -> None:
        self.hash.update(stored)
        self._ends.append(self._ends[-1] + self._file.write(stored))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, image: Any) -> Any:
        start, end = self._ends[image], self._ends[image + 1]
        with self._lock:
            self._file.seek(start)
            return Features.from_bytes(self._file.read(end - start))


def stored_features(images: Sequence[str | bytes]) -> list[bytes | None]:
    """Each image's features, from the cache or else computed and cached; None for one that cannot be decoded."""
    with suppress(*_CACHE_FAULTS), _cache() as cache:
        return [_features(image, cache) for image in images]
    return [_features(image, {}) for image in images]


def cached(key: str, compute: Callable[[], bytes]) -> bytes:
    """What the cache has under the key, or else what is computed and then cached."""
    with suppress(*_CACHE_FAULTS), _cache() as cache:
        if (stored := cache.get(key)) is not None:
            return bytes(stored)
    computed = compute()
    with suppress(*_CACHE_FAULTS), _cache() as cache:
        cache[key] = computed
    return computed


def _cache() -> Any:
    return _cache_in(Path(os.environ.get("GEOMOAT_CACHE") or user_cache_path("geomoat")))


@functools.cache
def _cache_in(folder: Path) -> Any:
    """Opening it takes several transactions, so that is done once."""
    return diskcache.Cache(folder / "features", size_limit=CACHE_BYTES)


def _features(image: str | bytes, cache: Any) -> bytes | None:
    try:
        key = f"{VERSION} {_digest(image, cache)}"
        if (stored := cache.get(key)) is None:
            stored = cache[key] = bytes(Features.of_image(image))
    except UndecodableError:
        return None
    return bytes(stored)


def _digest(image: str | bytes, cache: Any) -> str:
    """A hash of the content. A file that has not been touched since it was hashed is not read again."""
    if isinstance(image, bytes):
        return hashlib.sha256(image).hexdigest()
    if not os.access(image, os.R_OK) or not (file := Path(image).absolute()).is_file():
        raise UndecodableError(image)
    status = file.stat()
    key = f"{file!r} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    if (digest := cache.get(key)) is None:
        with file.open("rb") as stream:
            digest = cache[key] = hashlib.file_digest(stream, "sha256").hexdigest()
    return str(digest)
