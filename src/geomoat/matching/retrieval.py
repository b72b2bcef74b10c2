"""Candidate pairs from two nearest-neighbour indexes: one of keypoints, and one of hashes of whole images.

Faiss is held to one thread, so that no sum depends on the number of cores. The queries run on several.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import faiss
import numpy as np
from numpy.typing import NDArray

from geomoat.matching.features import Features
from geomoat.model.arrays import Ints

MOST_INDEXED = 24_000_000
"""Keypoints, at 32 bytes each. Beyond this, only the strongest of each image are indexed."""
TRAINING_IMAGES = 400
NEIGHBOURS, PROBES, MOST_SCANNED = 5, 8, 1000
MOST_KNOWN = 250
"""How many known images a query looks past."""
FEWEST_VOTES, MOST_CANDIDATES = 4, 12
HASH_SIDE, HASH_NEIGHBOURS, MOST_DIFFERING_BITS = 16, 4, 108
HASHES_IN_LIST, HASH_PROBES = 1000, 16

# The 64 bits by which the index knows a keypoint. The last bit of "image" says whether it was mirrored.
_LABEL = np.dtype([("x", "u1"), ("y", "u1"), ("angle", "u1"), ("scale", "u1"), ("image", "<i4")])


class KeypointIndex:
    """Finds images that show part of the same ground, at any angle, scale or handedness."""

    def __init__(self, images: Sequence[Features]) -> None:
        sample = [images[at] for at in np.unique(np.linspace(0, len(images) - 1, TRAINING_IMAGES).astype(int))]
        self.per_image = MOST_INDEXED // len(images)
        changing = np.concatenate([each.descriptors[1] for each in sample]).astype(float)
        self.handedness = np.rint(100 * np.linalg.eigh(changing.T @ changing)[1][:, -1]).astype(np.float32)
        vectors = np.concatenate([self._vectors(each)[0] for each in sample])
        total = min(MOST_INDEXED, len(vectors) * len(images) / len(sample))
        bits = int(np.clip(np.log2(max(1, total) / 16) / 2, 1, 10))
        self.index = faiss.index_factory(128, f"PCAR48,IMI2x{bits},SQ4" if len(vectors) > 4000 else "IDMap,Flat")
        if not self.index.is_trained:
            lists = faiss.extract_index_ivf(self.index)
            lists.nprobe, lists.max_codes, lists.by_residual = PROBES, MOST_SCANNED, False
            self.index.train(vectors)
        for image, features in enumerate(images):
            vectors, labels = self._vectors(features, image)
            self.index.add_with_ids(vectors[: self.per_image], labels[: self.per_image].view(np.int64))

    def _vectors(self, features: Features, image: int = 0) -> tuple[NDArray[np.float32], NDArray[np.void]]:
        """Each descriptor or its mirror image, whichever is right-handed, so that one search finds both."""
        (fixed, changing), keypoints = features.descriptors, features.keypoints
        is_left = changing @ self.handedness < 0
        labels = np.empty(len(keypoints), _LABEL)
        labels["x"], labels["y"] = (keypoints["xy"] * 255).T
        labels["angle"], labels["scale"], labels["image"] = keypoints["angle"], keypoints["scale"], 2 * image + is_left
        return np.hstack([fixed, np.where(is_left[:, None], -changing, changing)]), labels

    def candidates(self, image: int, features: Features, known: Ints) -> Ints:
        """The images, but for the known ones, with the most near descriptors that agree in rotation and scale."""
        faiss.omp_set_num_threads(1)  # the setting is the thread's own
        vectors, own = self._vectors(features, image)
        if not len(vectors):
            return np.empty(0, np.int64)
        found = self.index.search(vectors, NEIGHBOURS + min(len(known), MOST_KNOWN))[1].view(_LABEL)
        own = np.broadcast_to(own[:, None], found.shape)
        # What keeps its place in the frame may be burnt into it. Images that do not move are found by their hashes.
        has_moved = (abs(found["x"] - own["x"].astype(int)) > 1) | (abs(found["y"] - own["y"].astype(int)) > 1)
        is_new = (found["image"] >= 0) & ~np.isin(found["image"] // 2, known)
        is_vote = is_new & (is_new.cumsum(axis=1) <= NEIGHBOURS) & has_moved
        voters, found, own = np.nonzero(is_vote)[0], found[is_vote], own[is_vote]
        is_mirrored = (found["image"] ^ own["image"]) & 1
        turn = np.where(is_mirrored, found["angle"] + own["angle"], found["angle"] - own["angle"]).astype(np.int64)
        zoom = found["scale"].astype(np.int64) - own["scale"] + 256
        pose = (found["image"] & ~1 | is_mirrored).astype(np.int64) * 1024
        # Each vote goes to the two nearest bins of each axis, so that no cluster is lost to a bin's edge.
        ballots = np.array([pose + (turn // 16 + a) % 16 * 64 + zoom // 10 + b for a in (0, 1) for b in (0, 1)])
        bins, votes = np.unique(np.unique(ballots * len(vectors) + voters) // len(vectors), return_counts=True)
        ranked = (bins // 2048)[np.argsort(-votes, kind="stable")[: np.count_nonzero(votes >= FEWEST_VOTES)]]
        return np.asarray(ranked[np.sort(np.unique(ranked, return_index=True)[1])[:MOST_CANDIDATES]])


def symmetric(square: NDArray[Any], symmetry: int) -> NDArray[Any]:
    """One of the eight flips and turns: its bits say whether to transpose, then to flip across and to flip down."""
    square = square.T if symmetry & 4 else square
    return np.ascontiguousarray(square[:: -1 if symmetry & 2 else 1, :: -1 if symmetry & 1 else 1])


class HashIndex:
    """Finds images that nearly coincide, flipped or turned by quarters."""

    def __init__(self, images: Sequence[Features]) -> None:
        hashes, bits = np.array([_hashes(each)[0] for each in images]), HASH_SIDE**2
        self.index = faiss.IndexBinaryIVF(faiss.IndexBinaryFlat(bits), bits, len(images) // HASHES_IN_LIST + 1)
        self.index.nprobe, self.index.cp.min_points_per_centroid = HASH_PROBES, 1
        self.index.train(hashes)
        self.index.add(hashes)

    def candidates(self, features: Features, known: Ints) -> list[tuple[int, int]]:
        """The images, other than the known ones, with the nearest hashes; each with the symmetry that makes it so."""
        faiss.omp_set_num_threads(1)
        differing, others = self.index.search(_hashes(features), HASH_NEIGHBOURS + min(len(known), MOST_KNOWN))
        symmetries, ranks = np.nonzero((differing <= MOST_DIFFERING_BITS) & (others >= 0) & ~np.isin(others, known))
        nearest = np.argsort(differing[symmetries, ranks], kind="stable")[:HASH_NEIGHBOURS]
        return list(zip(others[symmetries, ranks][nearest].tolist(), symmetries[nearest].tolist(), strict=True))


def _hashes(features: Features) -> NDArray[np.uint8]:
    """For each symmetry, the signs of the thumbnail's lowest cosine frequencies."""
    lowest = cv2.dct(features.thumbnail.astype(np.float32))[1 : HASH_SIDE + 1, 1 : HASH_SIDE + 1]
    flips = [np.ones(HASH_SIDE), (-1) ** np.arange(1, HASH_SIDE + 1)]
    signs = [each * np.outer(down, across) > 0 for each in (lowest, lowest.T) for down in flips for across in flips]
    return np.packbits(np.reshape(signs, (8, -1)), axis=1)
