"""From images to the pairs that show the same ground, and the tracks that relate them all."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice
from tempfile import TemporaryFile
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack
from threadpoolctl import threadpool_limits

from geomoat.compute.sparse import one_hot
from geomoat.compute.workers import streamed
from geomoat.matching.features import Features
from geomoat.matching.retrieval import HashIndex, KeypointIndex
from geomoat.matching.storage import FeatureFile, cached, stored_features
from geomoat.matching.tracks import tracks_of
from geomoat.matching.verification import Match, as_a_whole, by_keypoints
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.model.diagnostics import working
from geomoat.version import __version__

VERSION = f"1 {__version__}"
"""Part of the cache's keys. Raise the number with any change to how matches are found or confirmed."""
BATCH = 16
ROUNDS = 3
CROWDED = 4
"""With so many images of the same ground, an image's nearest neighbours may hide others."""
_MATCH = np.dtype([("pair", int, 2), ("transform", float, (3, 3)), ("inliers", int)])

Pair = tuple[int, int]
Value = TypeVar("Value")
Answer = TypeVar("Answer")


class Overlaps(NamedTuple):
    pairs: Ints
    transforms: Floats
    inliers: Ints
    """With `transforms`, each pair's `Match`."""
    tracks: csr_array
    """Images by the ground points that they show."""
    is_decoded: Flags


def find_overlaps(images: Iterable[str | bytes], items: Ints) -> Overlaps:
    """`images` are paths or the contents of files, and `items` their owners. Those of one item are not compared."""
    with TemporaryFile() as file, _one_thread_each():
        features, is_decoded = FeatureFile(file), np.zeros(len(items), bool)
        for image, stored in enumerate(_each("Reading images", stored_features, images, len(items), remote=True)):
            if stored is not None:
                is_decoded[image] = True
                features.append(stored)
        owners = items[is_decoded]
        features.hash.update(owners.astype(np.int64).tobytes())
        key = f"matches {VERSION} {features.hash.hexdigest()}"
        found = np.frombuffer(cached(key, lambda: _as_array(_matches(features, owners)).tobytes()), _MATCH)
    pairs, transforms, inliers = found["pair"].copy(), found["transform"].copy(), found["inliers"].copy()
    tracks = tracks_of(len(owners), pairs, transforms) if len(pairs) else csr_array((len(owners), 0), dtype=bool)
    to_images = one_hot(np.flatnonzero(is_decoded), len(items), bool).T.tocsr()
    return Overlaps(np.flatnonzero(is_decoded)[pairs], transforms, inliers, to_images @ tracks, is_decoded)


def _matches(features: Sequence[Features], items: Ints) -> dict[Pair, Match]:
    """First every image is a query. Then one in each crowd is again, looking past what it is known to overlap."""
    matches = dict[Pair, Match]()
    if len(items) < 2:
        return matches
    working("Indexing the images")
    keypoints, hashes = KeypointIndex(features), HashIndex(features)
    owners, tried = one_hot(items, int(items.max()) + 1, bool), set[Pair]()
    queries, related = list(range(len(items))), owners

    def candidates(shown_by: csr_array, shows: csr_array, images: Sequence[int]) -> list[list[tuple[int, int]]]:
        found = []
        for image in images:
            own, known = features[image], (shows[[image]] @ shown_by).indices
            found.append([(other, -1) for other in keypoints.candidates(image, own, known).tolist()])
            found[-1] += hashes.candidates(own, known)
        return found

    for _ in range(ROUNDS):
        symmetries: dict[Pair, set[int]] = {}
        search = partial(candidates, related.T.tocsr(), related)
        for image, found in zip(queries, _each("Looking for overlaps", search, queries, len(queries)), strict=True):
            for other, symmetry in found:
                if (pair := (min(image, other), max(image, other))) not in tried:
                    symmetries.setdefault(pair, set()).add(symmetry if image < other else _inverse(symmetry))
        tried |= symmetries.keys()
        work = sorted(symmetries.items())
        verified = _each("Confirming overlaps", partial(_verified, features), work, len(work))
        new = {pair: match for (pair, _), match in zip(work, verified, strict=True) if match}
        if not new:
            break
        matches |= new
        so_far = _as_array(matches)
        related = hstack([owners, tracks_of(len(items), so_far["pair"], so_far["transform"])], "csr")
        queries = _one_of_each_crowd(so_far["pair"], len(items))
    return matches


def _inverse(symmetry: int) -> int:
    """Quarter turns undo each other, and every other symmetry undoes itself."""
    return {5: 6, 6: 5}.get(symmetry, symmetry)


def _verified(features: Sequence[Features], candidates: Sequence[tuple[Pair, set[int]]]) -> list[Match | None]:
    """The match of each pair. The symmetry -1 stands for a pair that its keypoints proposed."""
    load = cache(features.__getitem__)

    def verify(first: Features, second: Features, symmetry: int) -> Match | None:
        return by_keypoints(first, second) if symmetry < 0 else as_a_whole(first, second, symmetry)

    attempts = ((verify(load(a), load(b), each) for each in sorted(symmetries)) for (a, b), symmetries in candidates)
    return [next(filter(None, matches), None) for matches in attempts]


def _one_of_each_crowd(pairs: Ints, count: int) -> list[int]:
    """Images with many matches, of which no two match each other."""
    matched = csr_array((np.ones(pairs.size, bool), (pairs.ravel(), pairs[:, ::-1].ravel())), shape=(count, count))
    is_open, chosen = np.diff(matched.indptr) >= CROWDED, []
    for image in range(count):
        if is_open[image]:
            chosen.append(image)
            is_open[matched.indices[matched.indptr[image] : matched.indptr[image + 1]]] = False
    return chosen


def _as_array(matches: dict[Pair, Match]) -> NDArray[np.void]:
    return np.array([(pair, *match) for pair, match in matches.items()], _MATCH)


def _each(
    step: str,
    work: Callable[[Sequence[Value]], list[Answer]],
    values: Iterable[Value],
    total: int,
    remote: bool = False,
) -> Iterator[Answer]:
    """The answer for each value, in order. They are worked out in batches, and the progress is logged."""
    rest, done = iter(values), 0
    working(step, done, total)
    for answers in streamed(work, iter(lambda: list(islice(rest, BATCH)), []), remote=remote):
        working(step, done := done + len(answers), total)
        yield from answers


@contextmanager
def _one_thread_each() -> Iterator[None]:
    """The libraries' own threads would only contend with ours. The caller gets its settings back."""
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(opencv_threads)
