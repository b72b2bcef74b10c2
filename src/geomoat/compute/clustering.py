"""k-means with several starts, for HOT's regions and OFO's composition classes."""

import warnings

import numpy as np

from geomoat.model.arrays import Floats, Ints

STEPS = 30


def k_means(points: Floats, k: int, seed: int | np.random.SeedSequence, starts: int = 10) -> Ints:
    """Each point's cluster in the tightest of several starts, numbered from 0 without gaps.

    There are fewer than k clusters where there are fewer distinct points.
    """
    from scipy.cluster.vq import kmeans2

    if not len(points):
        return np.zeros(0, np.int64)
    centred, rng = points - points.mean(axis=0), np.random.default_rng(seed)
    k = min(k, len(np.unique(centred, axis=0)))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a cluster that lost all its points
        fits = [kmeans2(centred, k, STEPS, minit="++", seed=rng) for _ in range(starts)]
    _, clusters = min(fits, key=lambda fit: np.square(centred - fit[0][fit[1]]).sum())
    return np.unique(clusters, return_inverse=True)[1]
