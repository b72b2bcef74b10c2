"""Points that lie near each other in a straight line."""

import numpy as np

from geomoat.model.arrays import Floats, Ints

FEW_PAIRS = 1 << 18
"""So many are all measured in far less time than SciPy's k-d tree takes to import."""


def pairs_within(points: Floats, radius: float) -> tuple[Ints, Ints]:
    """Each pair of points that are at most the radius apart, once, with the lower index first."""
    if len(points) ** 2 <= FEW_PAIRS:
        first, second = np.nonzero(np.triu(_distances(points, points) <= radius, 1))
    else:
        from scipy.spatial import KDTree

        first, second = KDTree(points).query_pairs(radius, output_type="ndarray").T
    return first.astype(np.int32), second.astype(np.int32)


def mean_neighbours(points: Floats, radius: float) -> float:
    """About how many points lie within the radius of one, judged by some hundreds."""
    from scipy.spatial import KDTree

    return float(KDTree(points).query_ball_point(points[:: 1 + len(points) // 500], radius, return_length=True).mean())


def nearest_within(points: Floats, others: Floats, radius: float) -> tuple[Floats, Ints]:
    """Each point's distance to the nearest of the others, and its index. Beyond the radius: infinity, and any index."""
    if len(points) * len(others) <= FEW_PAIRS:
        distances = _distances(points, others)
        least = distances.min(axis=1)
        return np.where(least < radius, least, np.inf), distances.argmin(axis=1)
    from scipy.spatial import KDTree

    least, which = KDTree(others, balanced_tree=False).query(points, distance_upper_bound=radius)
    return least, which % len(others)


def _distances(points: Floats, others: Floats) -> Floats:
    return np.asarray(np.sqrt(sum(np.subtract.outer(*axes) ** 2 for axes in zip(points.T, others.T, strict=True))))
