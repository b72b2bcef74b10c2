"""Divide the scored items into the blocks that the jackknife leaves out: compact clusters of places, and periods."""

from typing import NamedTuple

import numpy as np

from geomoat import geometry
from geomoat.compute.sparse import components_of_keys, join_groupings
from geomoat.model.arrays import Floats, Ints
from geomoat.model.catalog import Catalog
from geomoat.verify.scoring.interval import effective_count
from geomoat.verify.spacing import sample

FEWEST = 4
FEWEST_EFFECTIVE = 3
MOST_CLUSTERS = 200
SPREAD_WITHIN = 1 / 8
"""The share of the variance of the places' positions that may lie within blocks. It was chosen by simulation."""
BLOCKS_WITHOUT_LOCATIONS = 20
MOST_PERIODS = 8


class Blocks(NamedTuple):
    """Each item's block in each way of dividing them. A way is None where it gives too few blocks."""

    places: Ints | None
    periods: Ints | None

    @property
    def ways(self) -> list[Ints]:
        return [each for each in self if each is not None]


def blocks_of(catalog: Catalog, items: Ints, groups: Ints, buffer: float | None) -> Blocks:
    """`groups` has the group of every item, and the buffer is taken for the distance that the errors are alike over."""
    places = _place_blocks(catalog, items, groups, buffer or 0.0)
    if catalog.times is None:
        return Blocks(places, None)
    periods = _in_runs(np.unique(catalog.times.first[items], return_inverse=True)[1], MOST_PERIODS)
    # Periods alone are enough only if the same places are trained on, so that the score is about those places.
    tests_new_places = buffer is not None or groups.max() + 1 < len(groups)
    return Blocks(places, None if places is None and tests_new_places else periods)


def _place_blocks(catalog: Catalog, items: Ints, groups: Ints, buffer: float) -> Ints | None:
    footprints = catalog.footprints
    linked = [each.keys for each in catalog.scenes] if footprints is None else []
    linked += [catalog.features] if footprints is None and catalog.features is not None else []
    units = join_groupings(groups[items], *(components_of_keys(keys[items]) for keys in linked))
    if footprints is None:
        return _in_runs(units, BLOCKS_WITHOUT_LOCATIONS)
    if len(items) * 2 < len(catalog):
        sites = geometry.places(footprints, np.arange(len(catalog)), 0)
        scored = np.unique(sites[items])
        if len(scored) < FEWEST and np.isin(sites, scored).mean() < 0.5:
            return None  # the differences between a few sites say too little of those between all
    centres = footprints.centres[items]
    units = join_groupings(units, np.unique(centres, axis=0, return_inverse=True)[1].ravel())
    sizes = np.bincount(units)
    middles = np.column_stack([np.bincount(units, axis) for axis in centres.T]) / sizes[:, None]
    clusters = _clusters(middles, sizes, buffer)
    return None if clusters is None else clusters[units]


def _in_runs(units: Ints, most: int) -> Ints | None:
    """Blocks of consecutive units, about equal in size."""
    sizes = np.bincount(units)
    blocks = units
    if len(sizes) > most:
        blocks = np.unique((sizes.cumsum() - sizes / 2) * most // len(units), return_inverse=True)[1][units]
    return blocks if are_enough(np.bincount(blocks)) else None


def are_enough(sizes: Ints | Floats) -> bool:
    return int(np.count_nonzero(sizes)) >= FEWEST and effective_count(sizes) >= FEWEST_EFFECTIVE


def _clusters(points: Floats, sizes: Ints, buffer: float) -> Ints | None:
    """Ward's clusters, as few as leave little of the spread within them. Samples from a few sites thus get few."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial import KDTree

    chosen = points[sample(np.arange(len(points)))]
    most = _count_apart(chosen, buffer)
    if most < FEWEST:
        return None
    tree, nearest = linkage(chosen - chosen.mean(axis=0), "ward"), KDTree(chosen).query(points)[1]
    spread = np.cumsum(tree[:, 2] ** 2)
    fewest = int(np.clip(1 + np.count_nonzero(spread > spread[-1] * SPREAD_WITHIN), FEWEST, most))
    for count in range(fewest, MOST_CLUSTERS + 1):  # a few remote places would leave all the others in one cluster
        clusters = fcluster(tree, count, "maxclust")[nearest] - 1
        if are_enough(np.bincount(clusters, sizes)):
            return np.asarray(clusters)
    return None


def _count_apart(points: Floats, buffer: float) -> int:
    """How many of the points are over the buffer from each other, if the farthest is always taken next."""
    count, farthest = 0, int(np.square(points - points.mean(axis=0)).sum(axis=1).argmax())
    gaps = np.full(len(points), np.inf)
    while gaps[farthest] > buffer and count < MOST_CLUSTERS:
        gaps = np.minimum(gaps, np.linalg.norm(points - points[farthest], axis=1))
        count, farthest = count + 1, int(gaps.argmax())
    return count
