"""Pairs of items at every scale, at a cost that does not grow with the square of their number."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geomoat.model.arrays import Floats, Ints

BLOCKS = 32
"""The parts of the area that the block bootstrap resamples."""
MOST_LAGS = 72
LAGS_PER_DOUBLING = 3
FEWEST_PAIRS = 10
BITS = 21
PAIRS_AT_ONCE = 1 << 13
"""So few that the terms of a sum stay in the processor's cache."""


@dataclass(frozen=True)
class Pairs:
    """Pairs of items, each in one lag and one block. `first` and `second` index `items`."""

    items: Ints
    first: Ints
    second: Ints
    cells: Ints
    """Each pair's lag times BLOCKS, plus its block."""
    lags: Floats
    """The mean distance of each lag's pairs."""

    @cached_property
    def counts(self) -> Floats:
        """Lags by blocks: the number of pairs."""
        return self.totals(np.ones(len(self.cells)))

    def totals(self, amounts: Floats) -> Floats:
        """Lags by blocks: the sum of an amount that each pair has."""
        return np.asarray(np.bincount(self.cells, amounts, len(self.lags) * BLOCKS), float).reshape(-1, BLOCKS)


def sample_pairs(
    points: Floats, strata: Ints, most: int, rng: np.random.Generator, edges: Floats | None = None
) -> Pairs:
    """About `most` pairs, or all if there are fewer, never across strata. They depend on locations alone.

    Items are put in order along a space-filling curve, where steps of every order of magnitude lead to distances of
    every order of magnitude. Lags lie between `edges`, which by default grow evenly up to half the extent.
    """
    order = np.lexsort((_morton_codes(points), strata))
    strata, (start, end) = strata[order], _steps(len(order), most, rng)
    if strata[0] != strata[-1]:
        together = strata[start] == strata[end]
        start, end = start[together], end[together]
    distances = _distances(np.ascontiguousarray(points[order].T), start, end)
    edges = _lag_edges(distances) if edges is None else edges
    lag = np.searchsorted(edges, distances, side="right")
    usable = np.bincount(lag, minlength=len(edges) + 1) >= FEWEST_PAIRS
    usable[[0, -1]] = False
    kept = np.flatnonzero(usable[lag])
    lag = (np.cumsum(usable) - 1)[lag[kept]]
    start, end, is_used = start[kept], end[kept], np.zeros(len(order), bool)
    is_used[start] = is_used[end] = True
    used, positions = np.flatnonzero(is_used), np.cumsum(is_used) - 1
    first, second = positions[start], positions[end]
    # Either end may name the block, or the long lags would all belong to the first blocks.
    block = np.where(rng.random(len(lag)) < 0.5, first, second) * BLOCKS // max(1, len(used))
    return Pairs(order[used], first, second, lag * BLOCKS + block, np.bincount(lag, distances[kept]) / np.bincount(lag))


def _distances(axes: Floats, start: Ints, end: Ints) -> Floats:
    distances = np.empty(len(start))
    for first in range(0, len(start), PAIRS_AT_ONCE):
        some = slice(first, first + PAIRS_AT_ONCE)
        distances[some] = np.sqrt(sum((axis[start[some]] - axis[end[some]]) ** 2 for axis in axes))
    return distances


def _morton_codes(points: Floats) -> Ints:
    """Each point's position along a Z-order curve: the bits of its three coordinates, interleaved."""
    third = BITS // 3
    spread = np.sum([(np.arange(2**third) >> bit & 1) << 3 * bit for bit in range(third)], axis=0)
    scale = (2**BITS - 1) / (max(np.ptp(axis) for axis in points.T) or 1)
    codes = np.zeros(len(points), np.int64)
    for offset, axis in enumerate(points.T):
        cells = ((axis - axis.min()) * scale).astype(np.int32)
        for lowest in range(0, BITS, third):
            codes |= (spread << 3 * lowest + offset)[cells >> lowest & 2**third - 1]
    return codes


def _steps(count: int, most: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Distinct pairs of positions whose differences are spread evenly on a logarithmic scale."""
    if count * (count - 1) // 2 <= most:
        start, end = np.triu_indices(count, 1)
        return start, end
    step = (count ** rng.random(most)).astype(np.int64)
    start = rng.integers(count - step)
    keys = np.sort(start * count + start + step)
    return np.divmod(keys[np.diff(keys, prepend=-1) > 0], count)


def _lag_edges(distances: Floats) -> Floats:
    """Log-spaced bin edges, from the shortest distances above 0 to half the extent, beyond which only rims pair."""
    apart = distances[distances > 0]
    if not len(apart):
        return np.ones(1)
    shortest, longest = np.quantile(apart, [0.002, 1]) * [1, 0.5]
    # Edges at fixed powers stay where they are when a few items come or go.
    first, last = np.log2([shortest, longest]) * LAGS_PER_DOUBLING
    return np.asarray(2 ** (np.arange(np.floor(first), round(last) + 1)[-MOST_LAGS - 1 :] / LAGS_PER_DOUBLING))
