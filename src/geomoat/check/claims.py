"""The ways in which other items keep an item out of a split: a shared group, a shared feature, or nearness."""

import numpy as np
from scipy.sparse import csr_array

from geomoat.arrays import Flags, Ints
from geomoat.problem import Separation

NOBODY = -1


def group_mates(groups: Ints, items: Ints, others: Ints) -> Ints:
    """For each item: one of the others in its group, or NOBODY."""
    mates = np.full(len(groups), NOBODY, np.int32)
    np.maximum.at(mates, groups[others], others.astype(np.int32))
    return mates[groups[items]]


def feature_mates(features: csr_array | None, items: Ints, others: Ints) -> Ints:
    """For each item: one of the others that shows one of its features, or NOBODY."""
    mates = np.full(len(items), NOBODY)
    if features is not None:
        holders = np.full(features.shape[1], NOBODY)
        rows, shown = features[others].nonzero()
        np.maximum.at(holders, shown, others[rows].astype(np.int64))
        rows, shown = features[items].nonzero()
        np.maximum.at(mates, rows, holders[shown])
    return mates


def too_near(separation: Separation, items: Ints, others: Ints, buffer: float) -> Flags:
    if separation.footprints is None or not len(items):
        return np.zeros(len(items), bool)
    from geomoat.ground import conflicting

    return conflicting(separation.footprints, items, others, buffer)
