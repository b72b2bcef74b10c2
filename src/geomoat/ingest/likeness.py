"""Whether items that are numbered next to each other are alike, by their labels or their pixels, and how far."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from geomoat.compute.sparse import largest_columns, one_hot
from geomoat.model.arrays import Floats, Ints

MOST_CLASSES = 16
LEAST_CORRELATION = 0.2
"""Photos that one person took in a row are a little alike without showing the same ground."""
LEAST_Z = 4.5
"""In standard errors: chance passes it less than once in 10,000 datasets."""


@dataclass(frozen=True)
class Arrangement:
    """Some items, each in a cell of a scene. A video is a scene with a single row."""

    items: Ints
    scenes: Ints
    cells: Ints
    """Items by 2: row and column, from 0."""
    what: str
    """As in 'frames'."""
    spans: Ints | None = None
    """Items by 2: how many further cells each one reaches into, where that is known."""
    reason: str = ""
    """A clause that says what bears out names which could be mere numbering."""

    @property
    def is_grid(self) -> bool:
        return bool(self.cells[:, 0].any())

    def take(self, chosen: Ints) -> Self:
        spans = None if self.spans is None else self.spans[chosen]
        return replace(
            self, items=self.items[chosen], scenes=self.scenes[chosen], cells=self.cells[chosen], spans=spans
        )

    @cached_property
    def _occupied(self) -> tuple[Ints, Ints, int]:
        """A sorted number for each occupied cell, its first item, and what one row adds to that number."""
        height, width = 2 * self.cells.max(axis=0, initial=0) + 2
        numbers = (self.scenes.astype(np.int64) * height + self.cells[:, 0]) * width + self.cells[:, 1]
        numbers, first = np.unique(numbers, return_index=True)
        return numbers, self.items[first], int(width)

    def pairs(self, down: int, across: int) -> tuple[Ints, Ints]:
        """The pairs of items that lie so many cells apart. Of several copies in a cell, one counts."""
        numbers, items, width = self._occupied
        if 2 * across >= width or down > self.cells[:, 0].max(initial=0):
            return items[:0], items[:0]
        wanted = numbers + down * width + across
        found = np.minimum(np.searchsorted(numbers, wanted), len(numbers) - 1)
        is_there = numbers[found] == wanted
        return items[is_there], items[found[is_there]]


@dataclass(frozen=True)
class Likeness:
    """What is known of the items' content."""

    counts: csr_array
    values: Sequence[Floats] = ()
    matches: csr_array | None = None
    """Items by keys, where items that share one match in their pixels. None if pixels were not compared."""

    @cached_property
    def _labels(self) -> Floats:
        """Items by the commonest classes and the values, on scales that no outlier dominates."""
        holders = np.bincount(self.counts.indices, self.counts.data > 0, self.counts.shape[1])
        commonest = np.argsort(-holders, kind="stable")[:MOST_CLASSES]
        ranks = [np.unique_inverse(np.nan_to_num(each)).inverse_indices for each in self.values]
        columns = [
            np.log1p(self.counts[:, commonest].toarray().clip(0)),
            *(2 * each / (each.max() + 1) for each in ranks),
        ]
        return np.column_stack(columns).astype(np.float32)

    @cached_property
    def _within_classes(self) -> Floats:
        """The labels less the mean of each item's main class, so that numbering class by class leaves no trace."""
        labels = _centred(self._labels, np.zeros(len(self._labels), int))
        if self.counts.nnz:
            # The main class is the commonest in the item, or else the one that it has the greatest share of.
            for amounts in (self.counts, csr_array(self.counts / np.maximum(1, self.counts.sum(axis=0)))):
                labels = _centred(labels, largest_columns(amounts) + 1)
        return labels

    def are_classes(self, found: Arrangement) -> bool:
        """Whether most classes lie mostly in one scene each, so that to hold out a scene would hold out a class."""
        by_scene = one_hot(found.scenes, int(found.scenes.max()) + 1).T @ (self.counts[found.items] > 0)
        return bool(by_scene.nnz and 2 * by_scene.max(axis=0).sum() > by_scene.sum())

    def by_pixels(self, pairs: tuple[Ints, Ints]) -> bool:
        """Whether the pairs match far more often than the same items do when paired by chance."""
        first, second = pairs
        matched, by_chance = self._matched(first, second), self._matched(first, np.roll(second, len(second) // 2))
        return matched >= max(5, len(first) / 10, 3 * by_chance)

    def _matched(self, first: Ints, second: Ints) -> int:
        if self.matches is None:
            return 0
        return int(np.count_nonzero(self.matches[first].multiply(self.matches[second]).sum(axis=1)))

    def by_labels(self, found: Arrangement) -> bool:
        """Whether next neighbours' labels are clearly more alike than chance, and than those of items further on."""
        pairs, far_pairs = found.pairs(0, 1), found.pairs(0, max(10, len(found.items) // 40))
        near, z = _correlation(self._within_classes, pairs)
        far = _correlation(self._within_classes, far_pairs)[0] if 2 * len(far_pairs[0]) > len(pairs[0]) else 0
        return near >= max(LEAST_CORRELATION, 1.5 * far) and z >= LEAST_Z

    def by_axis(self, found: Arrangement) -> tuple[bool, bool]:
        """Whether neighbours are alike down the columns, and along the rows."""
        rows = np.zeros(len(self._labels), int)
        rows[found.items] = (
            np.unique(np.column_stack([found.scenes, found.cells[:, 0]]), axis=0, return_inverse=True)[1] + 1
        )
        labels, pairs = _centred(self._labels, rows), (found.pairs(1, 0), found.pairs(0, 1))
        (down, down_z), (across, across_z) = (_correlation(labels, each) for each in pairs)
        return (
            self.by_pixels(pairs[0]) or (down_z >= 3 and down >= max(0.1, across / 2)),
            self.by_pixels(pairs[1]) or across_z >= LEAST_Z,
        )

    def _by_lag(self, found: Arrangement, most: int) -> Iterator[tuple[float, float]]:
        """The correlation within scenes and its z, for items 1, 2 and up to `most` cells apart."""
        scenes = np.zeros(len(self._labels), int)
        scenes[found.items] = found.scenes + 1
        labels = _centred(self._labels, scenes)
        for lag in range(1, most + 1):
            first, second = map(np.concatenate, zip(found.pairs(0, lag), found.pairs(lag, 0), strict=True))
            yield _correlation(labels, (first, second))

    def reach(self, found: Arrangement, most: int) -> int:
        """Over how many cells the labels keep a quarter of the likeness that next neighbours have."""
        nearest = 0.0
        for lag, (correlation, z) in enumerate(self._by_lag(found, most)):
            nearest = nearest or correlation
            if z < 2 or correlation < nearest / 4:
                return lag
        return most

    def row_length(self, found: Arrangement, most: int) -> int:
        """The lag at which likeness returns, as it does where a grid is numbered row by row; or else 0."""
        correlations, z = np.reshape(list(self._by_lag(found, most)), (-1, 2)).T
        rise = correlations - np.minimum.accumulate(correlations)
        lags = np.flatnonzero((z >= LEAST_Z) & (rise >= correlations[:1] / 2))
        return int(lags[-1]) + 1 if len(lags) else 0


def _centred(labels: Floats, groups: Ints) -> Floats:
    members = one_hot(groups, int(groups.max()) + 1)
    means = (members.T @ labels) / np.maximum(1, members.sum(axis=0))[:, None]
    return np.asarray(labels - means[groups], np.float32).round(5)


def _correlation(labels: Floats, pairs: tuple[Ints, Ints]) -> tuple[float, float]:
    """The correlation of centred labels within the pairs, and how many standard errors it lies above 0."""
    first, second = (labels[each[:: 1 + len(each) // 100_000]].astype(float) for each in pairs)
    products = (first * second).sum(axis=1)
    if not products.any():
        return 0.0, 0.0
    spread = ((first**2).sum() + (second**2).sum()) / 2
    return float(products.sum() / spread), float(products.sum() / np.sqrt((products**2).sum()))
