"""The class mix of folds, and the training data that the same buffer costs them, beside verde and scikit-learn.

python benchmarks/folds.py [TREES.csv]

TREES.csv is the Open Forest Observatory's tree table (tree_lon, tree_lat, species_code). Each rival is run with
blocks of several sizes and several seeds, and each row is the mean over the seeds.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from landscapes import at, field
from pyproj import Transformer
from scipy.spatial import KDTree
from sklearn.model_selection import StratifiedGroupKFold
from verde import BlockKFold

import geomoat

FOLDS = 5
SEEDS = range(3)
BLOCKS_IN_BUFFERS = (2, 5, 10, 20)


def clustered_classes(seed, count=10_000, side=10_000):
    """Six classes of falling frequency, each in patches about a tenth of the side across."""
    rng = np.random.default_rng(seed)
    points = rng.random((count, 2))
    scores = np.column_stack([2 * at(field(rng, 0.1), points) - 0.7 * rank for rank in range(6)])
    return points * side, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def trees(path, commonest=None):
    """Trees in metres. Beyond the commonest species, the rest are one class."""
    table = pd.read_csv(path).dropna(subset=["tree_lon", "tree_lat", "species_code"])
    species = table.species_code
    species = species.where(species.isin(species.value_counts().index[:commonest]), "other")
    points = Transformer.from_crs(4326, 3310, always_xy=True).transform(table.tree_lon, table.tree_lat)
    return np.column_stack(points), pd.factorize(species)[0]


def score(points, classes, buffer, splits):
    """The mean relative miss of each fold's size and class counts, and the share of training data within the buffer."""
    totals, lost = [], []
    for _, test in splits:
        totals.append([len(test), *np.bincount(classes[test], minlength=classes.max() + 1)])
        lost.append(np.mean(KDTree(points[test]).query(np.delete(points, test, axis=0))[0] < buffer))
    return np.abs(totals / np.mean(totals, axis=0) - 1).mean(), np.mean(lost)


def methods(points, classes, buffer, seed):
    yield "geomoat", geomoat.SpatialKFold(points, FOLDS, crs="none", buffer=buffer, seed=seed).split(y=classes)
    for side in np.multiply(BLOCKS_IN_BUFFERS, buffer):
        blocks = np.unique((points - points.min(axis=0)) // side, axis=0, return_inverse=True)[1]
        if blocks.max() + 1 >= 2 * FOLDS:
            verde = BlockKFold(spacing=side, n_splits=FOLDS, shuffle=True, random_state=seed)
            yield f"BlockKFold, {side:,} m", verde.split(points)
            stratified = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed)
            yield f"StratifiedGroupKFold, {side:,} m", stratified.split(points, classes, blocks)


def compare(title, dataset, buffer):
    scores = {}
    for seed in SEEDS:
        points, classes = dataset(seed)
        for name, splits in methods(points, classes, buffer, seed):
            scores.setdefault(name, []).append(score(points, classes, buffer, splits))
    print(f"{title}, {buffer:,} m buffer")
    for name, each in scores.items():
        mix_error, lost = np.mean(each, axis=0)
        print(f"  {name:<34} mix error {mix_error:.3f}, training lost {lost:.2%}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    compare("Clustered classes", clustered_classes, 200)
    for path in sys.argv[1:]:
        compare("Trees, the 10 commonest species and the rest", lambda _, path=path: trees(path, 10), 100)
        compare("Trees, every species", lambda _, path=path: trees(path), 100)
