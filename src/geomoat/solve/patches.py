"""Items gathered into patches of ground.

A wide buffer gives each item thousands of neighbours but each patch only a few, so the search works on patches. A patch
is a square cell, or the part of one whose items have the same restrictions.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from geomoat.compute.sparse import one_hot, sum_rows
from geomoat.compute.workers import streamed
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.problem import Problem
from geomoat.solve.units import Units

BLOCK = 1 << 18
"""Rows at a time. Whole columns would make large temporary arrays."""
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Grid(NamedTuple):
    """Coordinates in which the ground lies along the first two axes, so that cubes cut it into squares."""

    origin: Floats
    axes: Floats

    @classmethod
    def on(cls, centres: Floats, on_earth: bool) -> Grid:
        if not on_earth:
            return cls(np.zeros(3), np.eye(3))
        middle = fixed_sample(centres, 200_000).mean(axis=0)
        return cls(middle, np.linalg.qr(np.column_stack([middle, [0, 0, 1], [1, 0, 0]]))[0][:, ::-1])

    def levelled(self, centres: Floats) -> Floats:
        return np.asarray((centres - self.origin) @ self.axes)


@dataclass(frozen=True)
class Patches:
    """Sets of items that move together, each summarised as a disc."""

    units: Units
    sizes: Floats
    centres: Floats
    variances: Floats
    """The mean squared distance of the items from the patch's centre."""
    margins: Floats
    """The mean half-width of the items."""
    kinds: Ints
    """A hash of each patch's restrictions. Only patches of one kind may merge."""
    uncut: Flags
    """Patches of small components, which stay whole and so conflict with nothing."""
    ties: csr_array
    """Patches by ties, where a tie is a group or a shared feature: which ties each patch has a part of."""
    grid: Grid

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def from_middle(self) -> tuple[Floats, Floats]:
        """Each centre's offset from the middle of all items, and its squared length."""
        offsets = self.centres - np.average(self.centres, axis=0, weights=self.sizes)
        return offsets, (offsets**2).sum(axis=1)

    def merged(self, owners: Ints) -> Patches:
        """One patch for each owner, where `owners` gives each present patch's."""
        count = int(owners.max()) + 1

        def total(values: Callable[[slice], Floats | float]) -> Floats:
            parts = _in_blocks(
                lambda rows: np.bincount(owners[rows], values(rows) * self.sizes[rows], count), len(self), 4 * count
            )
            return np.asarray(sum(parts), float)

        def squared_offsets(rows: slice) -> Floats:
            offsets = self.centres[rows] - centres.take(owners[rows], axis=0)
            return np.asarray(self.variances[rows] + np.einsum("ij,ij->i", offsets, offsets))

        sizes, one = total(lambda _: 1.0), first_members(owners)
        centres = np.column_stack([total(axis.__getitem__) / sizes for axis in self.centres.T])
        return replace(
            self,
            units=self.units.merged(owners, count),
            sizes=sizes,
            centres=centres,
            variances=total(squared_offsets) / sizes,
            margins=total(self.margins.__getitem__) / sizes,
            kinds=self.kinds[one],
            uncut=self.uncut[one],
            ties=sum_rows(self.ties, owners, count),
        )


def item_patches(problem: Problem, uncut: Flags) -> Patches:
    """A patch for each item."""
    separation, count = problem.separation, len(problem)
    units, groups = Units.of_items(problem), separation.groups
    ties = csr_array((count, 0))
    if separation.has_groups:
        ties = one_hot(np.where(np.bincount(groups)[groups] > 1, groups, -1), int(groups.max()) + 1)
    if keys := [each.astype(float) for rule in separation.rules if (each := rule.as_keys()) is not None]:
        ties = sparse.hstack([ties, *keys], "csr")
    kinds: Ints = uncut.astype(np.uint8)
    if problem.restrictions.allowed is not None:
        kinds = hashed(kinds, *np.packbits(problem.restrictions.allowed, axis=1).T)
    if problem.restrictions.previous is not None:
        kinds = hashed(kinds, problem.restrictions.previous)
    footprints, zeros = separation.footprints, np.broadcast_to(0.0, count)
    centres = _centres_from_ties(ties) if footprints is None else footprints.centres
    margins = zeros if footprints is None else np.minimum(footprints.reach, outlier_reach(footprints.reach)) * 0.8
    grid = Grid.on(centres, footprints is not None and footprints.on_earth)
    return Patches(units, np.broadcast_to(1.0, count), centres, zeros, margins, kinds, uncut, ties, grid)


def outlier_reach(reach: Floats) -> float:
    """The reach beyond which a footprint is too unlike the rest for a patch to stand for it."""
    return 4 * float(np.quantile(fixed_sample(reach, 10_000), 0.9))


def _centres_from_ties(ties: csr_array) -> Floats:
    """Places on a line for items without locations, such that tied items lie close together."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    order = reverse_cuthill_mckee(sparse.block_array([[None, ties], [ties.T, None]], format="csr"), True)
    centres = np.zeros((ties.shape[0], 3))
    centres[order[order < len(centres)], 0] = np.arange(len(centres))
    return centres


def cell_keys(patches: Patches, side: float, rows: slice | Ints) -> Ints:
    return hashed(*np.rint(patches.grid.levelled(patches.centres[rows]) / side).T)


def patch_keys(patches: Patches, side: float, wide: Flags) -> Ints:
    """A key for each part of a cell. Cells are divided by kind and by wide ties, so a road takes only its own items."""
    ties = csr_array(
        (np.ones(patches.ties.nnz, np.uint64), patches.ties.indices, patches.ties.indptr), patches.ties.shape
    )
    marks = ties @ (hashed(np.arange(1, len(wide) + 1), np.zeros(len(wide))) * wide)

    def keys(rows: slice) -> Ints:
        whole = hashed(cell_keys(patches, side, rows), patches.kinds[rows], marks[rows])
        return (whole >> np.uint64(1)).astype(np.int64)

    return np.concatenate(list(_in_blocks(keys, len(patches))))


def hashed(*columns: Floats | Ints | Flags) -> Ints:
    keys = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        keys += column.astype(np.int64).view(np.uint64)
        keys *= HASH_MULTIPLIER
        keys ^= keys >> np.uint64(29)
    return keys


def numbered(keys: Ints) -> Ints:
    """The keys as numbers from 0, in order of first appearance."""
    return np.asarray(pa.array(keys).dictionary_encode().indices.to_numpy())


def first_members(owners: Ints) -> Ints:
    """The index of each owner's first member."""
    first = np.empty(int(owners.max()) + 1, int)
    first[owners[::-1]] = np.arange(len(owners) - 1, -1, -1)
    return first


def fixed_sample(values: NDArray[Any], most: int) -> NDArray[Any]:
    """At most so many of the values, the same on every call. A stride would be fooled by ids that alternate."""
    return values if len(values) <= most else values[np.random.default_rng(0).choice(len(values), most, replace=False)]


def _in_blocks(work: Callable[[slice], NDArray[Any]], count: int, least: int = 0) -> Iterator[NDArray[Any]]:
    """The answer for each block of `count` rows, with at least `least` in a block."""
    size = max(BLOCK, least)
    return streamed(work, (slice(start, start + size) for start in range(0, count, size)), remote=False)
