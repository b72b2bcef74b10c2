"""The places of a dataset. Repeat visits to one place are one piece of evidence, however many rows they fill."""

from dataclasses import dataclass

import numpy as np

from geomoat.model.arrays import Floats, Ints

FEWEST_PLACES = 20
COMPACT = 0.25
"""A group is one place if its radius is at most this share of the distance between neighbouring groups."""


@dataclass(frozen=True)
class Places:
    """They are numbered by location alone, so that their order does not depend on that of the items."""

    of_item: Ints
    points: Floats
    strata: Ints

    def __len__(self) -> int:
        return len(self.strata)

    @classmethod
    def of(cls, points: Floats, strata: Ints, groups: Ints | None = None) -> "Places":
        """Items share a place if they coincide, or are of one compact group. Too few groups are left as they are."""
        if groups is not None and FEWEST_PLACES <= groups.max() + 1 < len(groups):
            points = _gathered(points, _numbered(groups, strata)[0])
        of_item, some_item = _numbered(*(points + 0.0).view(np.int64).T, strata)  # adding 0.0 turns -0.0 into 0.0
        return cls(of_item, points[some_item], strata[some_item])

    def members(self, places: Ints) -> tuple[Ints, Ints]:
        """The items at these places, and for each the position of its place among them."""
        positions = np.full(len(self), -1)
        positions[places] = np.arange(len(places))
        owners = positions[self.of_item]
        return np.flatnonzero(owners >= 0), owners[owners >= 0]


def means(values: Floats, owners: Ints) -> Floats:
    """Each owner's mean of its known values; NaN if it has none."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.bincount(owners, np.where(known, values, 0)) / np.bincount(owners, known))


def _numbered(*columns: Ints) -> tuple[Ints, Ints]:
    """A number for each distinct row of the columns, and one row of each. Sorting a hash is quicker than the rows."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes = (hashes ^ column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    distinct, numbers = np.unique(hashes, return_inverse=True)
    rows = np.empty(len(distinct), np.int64)
    rows[numbers] = np.arange(len(numbers))
    return numbers, rows


def _gathered(points: Floats, groups: Ints) -> Floats:
    """The points, with those of each compact group moved to the middle of its bounding box."""
    from scipy.spatial import KDTree

    ordered, starts = points[np.argsort(groups)], np.r_[0, np.cumsum(np.bincount(groups))[:-1]]
    low, high = np.minimum.reduceat(ordered, starts), np.maximum.reduceat(ordered, starts)
    middles, radii = (low + high) / 2, np.linalg.norm(high - low, axis=1) / 2
    distinct = middles[_numbered(*middles.view(np.int64).T)[1]]
    if len(distinct) < FEWEST_PLACES:
        return points
    spacing = KDTree(distinct).query(middles, [2])[0][:, 0]
    is_compact = radii <= COMPACT * np.maximum(spacing, np.median(spacing))
    return np.where(is_compact[groups, None], middles[groups], points)
