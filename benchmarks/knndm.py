"""kNNDM (Linnenbrink et al. 2024), written from its published description, as a rival."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial import KDTree
from scipy.stats import ks_2samp, wasserstein_distance
from sklearn.model_selection import PredefinedSplit

LARGEST_FOLD = 0.5


def w_of(points, area, splits):
    """The Wasserstein distance between test-to-train distances and those from the area to the sample."""
    held_out = [KDTree(points[train]).query(points[test])[0] for train, test in splits]
    return wasserstein_distance(np.concatenate(held_out), KDTree(points).query(area)[0])


def knndm(points, area, k, rng):
    """Training and test indices of each fold."""
    tree = KDTree(points)
    spacing = tree.query(points, 2)[0][:, 1]
    if ks_2samp(spacing, tree.query(area)[0], alternative="greater", method="asymp").pvalue >= 0.05:
        return list(PredefinedSplit(rng.permutation(len(points)) % k).split())
    centred = points - points.mean(axis=0)
    along = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
    hierarchy = ward(points)
    counts = np.unique(np.geomspace(k, len(points) - 2, 100).round())
    layouts = (_deal(fcluster(hierarchy, count, "maxclust") - 1, along, k) for count in counts)
    usable = (folds for folds in layouts if np.bincount(folds).max() <= LARGEST_FOLD * len(points))
    return min((list(PredefinedSplit(folds).split()) for folds in usable), key=lambda each: w_of(points, area, each))


def _deal(clusters, along, k):
    """A cluster as large as a fold is one; the others take turns along the first principal component."""
    sizes = np.bincount(clusters)
    order = np.argsort(np.bincount(clusters, along) / sizes)
    large = order[sizes[order] >= len(clusters) / k][: k - 1]
    small = order[~np.isin(order, large)]
    folds = np.empty(len(sizes), int)
    folds[large] = np.arange(len(large))
    folds[small] = len(large) + np.arange(len(small)) % (k - len(large))
    return folds[clusters]
