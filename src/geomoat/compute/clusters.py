"""k-means, for HOT's regions and OFO's composition classes."""

import numpy as np

from geomoat.model.arrays import Floats, Ints

MOST_STEPS = 300
SETTLED = 1e-4
"""Centres have settled when they move by this share of the points' variance."""


def k_means(points: Floats, k: int, seed: int | np.random.SeedSequence, starts: int = 10) -> Ints:
    """Each point's cluster in the tightest of several starts, numbered from 0 without gaps.

    There are fewer than k clusters where there are fewer distinct points.
    """
    if not len(points):
        return np.zeros(0, np.int64)
    centred = np.ascontiguousarray(points - points.mean(axis=0), np.float64)
    random = np.random.default_rng(seed)
    fits = (_settle(centred, _spread_centres(centred, k, random)) for _ in range(starts))
    clusters, _ = min(fits, key=lambda fit: fit[1])
    return np.unique(clusters, return_inverse=True)[1]


def _spread_centres(points: Floats, k: int, random: np.random.Generator) -> Floats:
    """Greedy k-means++: each next centre is the best of a few points drawn by squared distance from the others."""

    def squares_to(centre: Floats) -> Floats:
        offsets = points - centre
        return np.asarray(np.einsum("ij,ij->i", offsets, offsets))

    centres = [points[random.integers(len(points))]]
    squares = squares_to(centres[0])
    while len(centres) < k and squares.any():
        drawn = points[random.choice(len(points), 2 + int(np.log(k)), p=squares / squares.sum())]
        trials = ((centre, np.minimum(squares, squares_to(centre))) for centre in drawn)
        centre, squares = min(trials, key=lambda trial: trial[1].sum())
        centres.append(centre)
    return np.array(centres)


def _settle(points: Floats, centres: Floats) -> tuple[Ints, float]:
    """Lloyd's iteration: the clusters, and the sum of squared distances to their centres."""
    from scipy.cluster.vq import vq

    tolerance = SETTLED * points.var(axis=0).mean()
    for _ in range(MOST_STEPS):
        clusters, _ = vq(points, centres, check_finite=False)
        sizes = np.bincount(clusters, minlength=len(centres))[:, None]
        sums = np.column_stack([np.bincount(clusters, axis, len(centres)) for axis in points.T])
        before, centres = centres, np.where(sizes, sums / np.maximum(1, sizes), centres)
        if np.square(centres - before).sum() <= tolerance:
            break
    clusters, distances = vq(points, centres, check_finite=False)
    return clusters, float(np.square(distances).sum())
