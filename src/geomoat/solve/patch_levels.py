"""Patches of several sizes, from a few hundred large ones down to the items themselves, with their conflicts.

Conflicts between cells are estimates; `resolve_conflicts` makes the answer exact.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from geomoat import geometry
from geomoat.compute.points import mean_neighbours, pairs_within
from geomoat.compute.sparse import one_hot
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.problem import ITEMS, Problem
from geomoat.solve.patches import (
    Patches,
    cell_keys,
    first_members,
    fixed_sample,
    hashed,
    item_patches,
    numbered,
    patch_keys,
)

MOST_CELLS = 60_000
MOST_PAIRS = 2_500_000
MOST_SINGLE_ITEMS = 150_000
SIDE_BY_SIDE = 1.4
"""The distance between the centres of adjacent cells, and a little more, as a multiple of their summed spreads."""
BUFFER_ALLOWANCE = 0.7
"""What to add to the buffer, as a multiple of two cells' summed spreads, so that cells drop as much as items do."""
FEWEST_CELLS_IN_SPLIT, FEWEST_CELLS_IN_FOLD = 70, 40
FEW_ITEMS = 600
"""So few items are searched as they are, unless into folds: cells would misjudge what they drop."""
MOST_FAR_TIES = 500
"""Each tie that is wider than a cell makes patches of its own. Cells leave the smaller ones beyond this number out."""


@dataclass(frozen=True)
class PatchLevel:
    """Patches of one size, with their conflicts."""

    patches: Patches
    owners: Ints
    """The patch that each of the finest patches lies in."""
    zones: csr_array
    """Patches by zones. The zones are the cells, then the ties that span patches."""
    reach: csr_array
    """Zones by the patches that conflict with them."""
    drop_scale: float
    """Real drops for each drop at this level, where a buffer is never less than one patch wide."""
    exact: bool = False
    """Whether the conflicts are those of the items, not estimates."""


@dataclass(frozen=True)
class PatchHierarchy:
    """The levels, from coarse to fine."""

    levels: list[PatchLevel]
    owners: Ints
    """The finest patch of each item."""


def build_hierarchy(problem: Problem, components: Ints, uncut: Flags) -> PatchHierarchy:
    """The patches at every level. `uncut` marks the items of components that stay whole."""
    items = item_patches(problem, uncut)
    tie_extents = _tie_extents(items)
    sides = _cell_sides(items.grid.levelled(fixed_sample(items.centres, 200_000)), problem)
    pairs = _exact_conflicts(problem, uncut)
    kept = _ties_in_cells(items.ties, tie_extents > sides[0])
    in_cells, tie_extents = replace(items, ties=items.ties[:, kept]), tie_extents[kept]
    keys = _finest_keys(problem, in_cells, sides[-1], tie_extents)
    keys[uncut] = -1 - components[uncut]
    owners = numbered(keys)
    del keys
    finest = items.merged(owners)
    cell_level = partial(_cell_level, problem, replace(finest, ties=finest.ties[:, kept]), tie_extents)
    levels = []
    for side in sides if pairs is None or problem.folds or len(finest) > FEW_ITEMS else ():
        level = cell_level(side)
        if level is None or (pairs is not None and 2 * len(level.patches) > len(finest)):
            break
        levels.append(level)
    if pairs is not None:
        levels.append(_level(finest, np.arange(len(finest)), *_item_zones(owners, pairs, uncut), 1.0, exact=True))
    side = sides[0]
    while not levels:  # the buffer is so wide that even the largest cells have too many neighbours
        side *= 2
        if level := cell_level(side):
            levels.append(level)
    return PatchHierarchy(levels, owners)


def _ties_in_cells(ties: csr_array, is_far: Flags) -> Ints | slice:
    """The ties that cells take into account. What the rest drop is found when conflicts are resolved item by item."""
    far = np.flatnonzero(is_far)
    if len(far) <= 4 * MOST_FAR_TIES:
        return slice(None)
    sizes = np.bincount(ties.indices, minlength=len(is_far))[far]
    return np.delete(np.arange(len(is_far)), far[sizes <= np.sort(sizes)[-MOST_FAR_TIES]])


def _finest_keys(problem: Problem, items: Patches, side: float, tie_extents: Floats) -> Ints:
    """A key for each item's finest patch: its group with folds, else itself, or its cell if items are many."""
    if problem.folds:
        return problem.separation.groups.copy()
    if len(problem) <= MOST_SINGLE_ITEMS:
        return np.arange(len(problem))
    return patch_keys(items, side, tie_extents > side)


def _tie_extents(items: Patches) -> Floats:
    """How far each tie extends along its longest axis."""
    members = items.ties.tocsc()
    counts, extents = np.diff(members.indptr), np.zeros(members.shape[1])
    used = np.flatnonzero(counts)
    if not len(used):
        return extents
    for axis in items.centres.T:
        along, starts = axis[members.indices], members.indptr[used]
        extents[used] = np.maximum(
            extents[used], np.maximum.reduceat(along, starts) - np.minimum.reduceat(along, starts)
        )
    return extents


def _cell_sides(sample: Floats, problem: Problem) -> list[float]:
    """The side of a cell at each level, halving from one that gives the smallest split a few dozen cells."""
    sizes = problem.goal.target[:, ITEMS]
    fewest = FEWEST_CELLS_IN_FOLD if problem.folds else FEWEST_CELLS_IN_SPLIT
    wanted = min(fewest * sizes.sum() / max(1, sizes.min()), MOST_CELLS / 4, len(sample) / 4)
    side, counted = max(float(np.ptp(sample[:, :2], axis=0).max()), 1e-6), 0
    sides: list[float] = []
    finest = side * 1e-7
    while side > finest:
        cells = int(numbered(hashed(*np.rint(sample / side).T)).max()) + 1
        if sides and (cells > MOST_CELLS or counted > len(sample) / 2):
            break
        if cells >= max(wanted, 2 * counted):
            sides.append(side)
            counted = cells
        side /= 2 if sides else 2**0.5
    return sides or [side]


def _cell_level(problem: Problem, finest: Patches, tie_extents: Floats, side: float) -> PatchLevel | None:
    """The level with cells of this side, or None if it has too many conflicts to list."""
    owners = numbered(patch_keys(finest, side, tie_extents > side))
    patches = finest.merged(owners)
    if problem.separation.footprints is None:
        nowhere = csr_array((len(patches), 0))
        return _level(patches, owners, nowhere, nowhere.T.tocsr(), 1.0)
    cell_of = numbered(hashed(cell_keys(finest, side, first_members(owners)), patches.uncut))
    cells = patches.merged(cell_of)
    conflicts = _cell_conflicts(cells, problem.separation.buffer, side)
    if conflicts is None:
        return None
    members = one_hot(np.where(patches.uncut, -1, cell_of), len(cells))
    gap = problem.separation.buffer + 2 * float(np.average(cells.margins, weights=cells.sizes))
    return _level(patches, owners, members, conflicts @ members.T, min(1.0, gap / side))


def _cell_conflicts(cells: Patches, buffer: float, side: float) -> csr_array | None:
    """Which cells conflict, taking each as a disc. None if that is too many, unless the cells could be no larger."""

    def limit(margins: Floats, spreads: Floats) -> Floats:
        """Cells side by side conflict however narrow the buffer is."""
        return np.asarray(margins + np.maximum(buffer + BUFFER_ALLOWANCE * spreads, SIDE_BY_SIDE * spreads))

    spreads = np.minimum(np.sqrt(cells.variances), side * 0.7)
    widest = float(limit(2 * cells.margins.max(), 2 * spreads.max()))
    if len(cells) > 3000 and mean_neighbours(cells.centres, widest) * len(cells) > 2 * MOST_PAIRS:
        return None
    first, second = pairs_within(cells.centres, widest)
    squares = sum((axis[first] - axis[second]) ** 2 for axis in np.ascontiguousarray(cells.centres.T))
    near = squares < limit(cells.margins[first] + cells.margins[second], spreads[first] + spreads[second]) ** 2
    half = csr_array((np.ones(near.sum(), np.float32), (first[near], second[near])), shape=(len(cells), len(cells)))
    return half + half.T + sparse.eye_array(len(cells), dtype=np.float32)


def _exact_conflicts(problem: Problem, uncut: Flags) -> csr_array | None:
    """Items by the items that are too near them, or None if there are too many to list."""
    separation = problem.separation
    if len(problem) > MOST_SINGLE_ITEMS:
        return None
    if separation.footprints is None:
        return csr_array((len(problem), len(problem)))
    cuttable = np.flatnonzero(~uncut)
    footprints = separation.footprints.take(cuttable) if uncut.any() else separation.footprints
    if len(footprints) > 10_000:  # a 16th of the items have a 256th of the pairs, which gives a quick estimate
        few = footprints.take(np.random.default_rng(0).random(len(footprints)) < 1 / 16)
        if geometry.conflict_pairs(few, separation.buffer, MOST_PAIRS // 200) is None:
            return None
    pairs = geometry.conflict_pairs(footprints, separation.buffer, MOST_PAIRS)
    spread = one_hot(cuttable, len(problem), np.float32)
    return None if pairs is None else spread.T @ pairs @ spread


def _item_zones(owners: Ints, pairs: csr_array, uncut: Flags) -> tuple[csr_array, csr_array]:
    """Zones and their reach for the exact level: each patch is a zone, and reaches what its items conflict with."""
    count = int(owners.max()) + 1
    members = one_hot(np.where(uncut, -1, owners), count, np.float32)
    own = members.T @ members
    return own.tocsr(), (members.T @ pairs @ members + own).tocsr()


def _level(
    patches: Patches, owners: Ints, cells: csr_array, reach: csr_array, drop_scale: float, exact: bool = False
) -> PatchLevel:
    """A level whose zones are these cells and the ties that span patches."""
    ties = (sparse.diags_array((~patches.uncut).astype(float)) @ patches.ties).tocsr()
    ties.eliminate_zeros()
    ties = ties[:, np.flatnonzero(np.bincount(ties.indices, minlength=ties.shape[1]) > 1)]
    zones, reach = sparse.hstack([cells, ties], "csr"), sparse.vstack([reach.tocsr(), ties.T.tocsr()], "csr")
    return PatchLevel(patches, owners, zones, reach, drop_scale, exact)
