"""Items gathered into patches of ground, from a few hundred large ones down to the items themselves.

A wide buffer gives each item thousands of neighbours but each patch only a few, so the search works on patches.
Their conflicts are estimates; `resolve_conflicts` makes the answer exact.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.sparse import csr_array

from geomoat import geometry
from geomoat.compute.sparse import one_hot, sum_rows
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.problem import ITEMS, Problem
from geomoat.solve.units import Units

MOST_CELLS = 60_000
MOST_PAIRS = 2_500_000
MOST_SINGLE_ITEMS = 150_000
SIDE_BY_SIDE = 1.4
"""Times the spreads of two cells: how far apart their centres are when they lie side by side, and a little more."""
ACROSS_MOAT = 0.7
"""Times the spreads of two cells: what to add to the buffer for moats of cells to be as wide as real ones."""
FEWEST_CELLS_IN_SPLIT = 70
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Patches:
    units: Units
    sizes: Floats
    centres: Floats
    variances: Floats
    """The mean squared distance of the items from the patch's centre."""
    margins: Floats
    """The mean half-width of the items."""
    kinds: Ints
    """Only patches of one kind may merge."""
    free: Flags
    """Small islands, which are never cut and so conflict with nothing."""
    ties: csr_array
    """Patches by the groups and features that they have a part of."""

    def __len__(self) -> int:
        return len(self.sizes)

    def merged(self, owners: Ints) -> Patches:
        count = int(owners.max()) + 1
        sizes, one = np.bincount(owners, self.sizes).astype(float), first_of(owners)

        def mean(values: Floats) -> Floats:
            return np.asarray(np.bincount(owners, values * self.sizes) / sizes)

        centres = np.column_stack([mean(axis) for axis in self.centres.T])
        offsets = sum((self.centres[:, axis] - centres[owners, axis]) ** 2 for axis in range(3))
        variances, ties = mean(self.variances + offsets), sum_rows(self.ties, owners, count)
        units = self.units.merged(owners, count)
        return Patches(units, sizes, centres, variances, mean(self.margins), self.kinds[one], self.free[one], ties)


@dataclass(frozen=True)
class Level:
    """Patches of one size. Zones are the cells, then the ties that span patches."""

    patches: Patches
    owners: Ints
    """The patch that each of the finest patches lies in."""
    zones: csr_array
    reach: csr_array
    true_width: float
    """How much of the moat's width here is real, since a moat is at least one patch wide."""
    exact: bool = False


@dataclass(frozen=True)
class Ladder:
    levels: list[Level]
    owners: Ints
    """The finest patch of each item."""


def ladder(problem: Problem, islands: Ints, free: Flags) -> Ladder:
    """Levels from coarse to fine. `free` marks the items of islands that stay whole."""
    items = _item_patches(problem, free)
    tie_radii = _tie_radii(items)
    sides = _cell_sides(items.centres, problem)
    pairs = _exact_conflicts(problem, free)
    owners = numbered(np.where(free, -1 - islands, _finest_keys(problem, items, sides[-1], tie_radii)))
    finest = items.merged(owners)
    levels = []
    for side in sides:
        level = _cell_level(problem, finest, side, tie_radii > side)
        if level is None or (pairs is not None and 2 * len(level.patches) > len(finest)):
            break
        levels.append(level)
    if pairs is not None:
        levels.append(_level(finest, np.arange(len(finest)), *_item_zones(owners, pairs, free), 1.0, exact=True))
    side = sides[0]
    while not levels:  # the buffer is so wide that even the largest cells have too many neighbours
        side *= 2
        levels += filter(None, [_cell_level(problem, finest, side, tie_radii > side)])
    return Ladder(levels, owners)


def _finest_keys(problem: Problem, items: Patches, side: float, tie_radii: Floats) -> Ints:
    if problem.folds:
        return problem.separation.groups
    if len(problem) <= MOST_SINGLE_ITEMS:
        return np.arange(len(problem))
    return _patch_keys(items, _cell_keys(items, side), tie_radii > side)


def _sample(values: Floats, most: int) -> Floats:
    """Drawn at random, since ids that alternate between places would fool a stride."""
    return values if len(values) <= most else values[np.random.default_rng(0).choice(len(values), most, replace=False)]


def numbered(keys: Ints) -> Ints:
    """Equal keys get equal numbers, in order of first appearance."""
    return np.asarray(pa.array(keys).dictionary_encode().indices.to_numpy())


def first_of(owners: Ints) -> Ints:
    first = np.empty(int(owners.max()) + 1, int)
    first[owners[::-1]] = np.arange(len(owners) - 1, -1, -1)
    return first


def _item_patches(problem: Problem, free: Flags) -> Patches:
    separation, count = problem.separation, len(problem)
    units, groups = Units.of_items(problem), separation.groups
    shared_groups = np.where(np.bincount(groups)[groups] > 1, groups, -1)
    ties = one_hot(shared_groups, int(shared_groups.max()) + 1)
    if keys := [each.astype(float) for rule in separation.rules if (each := rule.as_keys()) is not None]:
        ties = sparse.hstack([ties, *keys], "csr")
    kinds: Ints = free.astype(np.uint8)
    if problem.restrictions.allowed is not None:
        kinds = _hashed(kinds, *np.packbits(problem.restrictions.allowed, axis=1).T)
    if problem.restrictions.previous is not None:
        kinds = _hashed(kinds, problem.restrictions.previous)
    footprints, zeros = separation.footprints, np.broadcast_to(0.0, count)
    centres = _along_ties(ties) if footprints is None else _upright(footprints)
    margins = zeros if footprints is None else np.minimum(footprints.reach, largest_usual(footprints.reach)) * 0.8
    return Patches(units, np.broadcast_to(1.0, count), centres, zeros, margins, kinds, free, ties)


def largest_usual(reach: Floats) -> float:
    """The reach beyond which a footprint is too unlike the rest for a patch to stand for it."""
    return 4 * float(np.quantile(_sample(reach, 10_000), 0.9))


def _upright(footprints: geometry.Footprints) -> Floats:
    """Centres turned so that the ground lies along the first two axes, and a grid cuts it into squares."""
    if not footprints.on_earth:
        return footprints.centres
    middle = footprints.centres.mean(axis=0)
    axes = np.linalg.qr(np.column_stack([middle, [0, 0, 1], [1, 0, 0]]))[0][:, ::-1]
    centres: Floats = footprints.centres @ axes
    centres -= middle @ axes
    return centres


def _along_ties(ties: csr_array) -> Floats:
    """Places on a line for items without locations, such that tied items lie close together."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    order = reverse_cuthill_mckee(sparse.block_array([[None, ties], [ties.T, None]], format="csr"), True)
    centres = np.zeros((ties.shape[0], 3))
    centres[order[order < len(centres)], 0] = np.arange(len(centres))
    return centres


def _tie_radii(items: Patches) -> Floats:
    members = items.ties.tocsc()
    counts, radii = np.diff(members.indptr), np.zeros(members.shape[1])
    used = np.flatnonzero(counts)
    for axis in items.centres.T if len(used) else ():
        along, starts = axis[members.indices], members.indptr[used]
        radii[used] = np.maximum(radii[used], np.maximum.reduceat(along, starts) - np.minimum.reduceat(along, starts))
    return radii


def _cell_sides(centres: Floats, problem: Problem) -> list[float]:
    """Halving sides, from one that gives the smallest split a few dozen cells."""
    sample = _sample(centres, 200_000)
    sizes = problem.goal.target[:, ITEMS]
    wanted = min(FEWEST_CELLS_IN_SPLIT * sizes.sum() / max(1, sizes.min()), MOST_CELLS / 4, len(sample) / 4)
    side, counted = max(float(np.ptp(sample[:, :2], axis=0).max()), 1e-6), 0
    sides: list[float] = []
    finest = side * 1e-7
    while side > finest:
        cells = int(numbered(_hashed(*np.rint(sample / side).T)).max()) + 1
        if sides and (cells > MOST_CELLS or counted > len(sample) / 2):
            break
        if cells >= max(wanted, 2 * counted):
            sides.append(side)
            counted = cells
        side /= 2 if sides else 2**0.5
    return sides or [side]


def _hashed(*columns: Floats | Ints | Flags) -> Ints:
    keys = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        keys += column.astype(np.int64).view(np.uint64)
        keys *= GOLDEN
        keys ^= keys >> np.uint64(29)
    return keys


def _cell_keys(patches: Patches, side: float) -> Ints:
    return _hashed(*(np.rint(axis / side) for axis in patches.centres.T))


def _patch_keys(patches: Patches, cells: Ints, wide: Flags) -> Ints:
    """A cell is divided by kind, and by the ties that reach far beyond it, so that a road takes only its own items."""
    marks = _hashed(np.arange(1, len(wide) + 1), np.zeros(len(wide))) * wide
    ties = csr_array(
        (np.ones(patches.ties.nnz, np.uint64), patches.ties.indices, patches.ties.indptr), patches.ties.shape
    )
    return (_hashed(cells, patches.kinds, ties @ marks) >> np.uint64(1)).astype(np.int64)


def _cell_level(problem: Problem, finest: Patches, side: float, wide: Flags) -> Level | None:
    cell_keys = _cell_keys(finest, side)
    owners = numbered(_patch_keys(finest, cell_keys, wide))
    patches = finest.merged(owners)
    if problem.separation.footprints is None:
        nowhere = csr_array((len(patches), 0))
        return _level(patches, owners, nowhere, nowhere.T.tocsr(), 1.0)
    cell_of = numbered(_hashed(cell_keys[first_of(owners)], patches.free))
    cells = patches.merged(cell_of)
    touching = _touching(cells, problem.separation.buffer, side)
    if touching is None:
        return None
    members = one_hot(np.where(patches.free, -1, cell_of), len(cells))
    moat = problem.separation.buffer + 2 * float(np.average(cells.margins, weights=cells.sizes))
    return _level(patches, owners, members, touching @ members.T, min(1.0, moat / side))


def _touching(cells: Patches, buffer: float, side: float) -> csr_array | None:
    """Which cells conflict, taking each as a disc. None if that is too many, unless the cells could be no larger."""
    from scipy.spatial import KDTree

    def limit(margins: Floats, spreads: Floats) -> Floats:
        """Cells side by side conflict however narrow the buffer is."""
        return np.asarray(margins + np.maximum(buffer + ACROSS_MOAT * spreads, SIDE_BY_SIDE * spreads))

    spreads = np.minimum(np.sqrt(cells.variances), side * 0.7)
    tree, widest = KDTree(cells.centres), float(limit(2 * cells.margins.max(), 2 * spreads.max()))
    sample = cells.centres[:: 1 + len(cells) // 500]
    if (
        len(cells) > 3000
        and tree.query_ball_point(sample, widest, return_length=True).mean() * len(cells) > 2 * MOST_PAIRS
    ):
        return None
    first, second = tree.query_pairs(widest, output_type="ndarray").astype(np.int32).T
    squares = sum((axis[first] - axis[second]) ** 2 for axis in np.ascontiguousarray(cells.centres.T))
    near = squares < limit(cells.margins[first] + cells.margins[second], spreads[first] + spreads[second]) ** 2
    half = csr_array((np.ones(near.sum(), np.float32), (first[near], second[near])), shape=(len(cells), len(cells)))
    return half + half.T + sparse.eye_array(len(cells), dtype=np.float32)


def _exact_conflicts(problem: Problem, free: Flags) -> csr_array | None:
    separation = problem.separation
    if len(problem) > MOST_SINGLE_ITEMS:
        return None
    if separation.footprints is None:
        return csr_array((len(problem), len(problem)))
    bound = np.flatnonzero(~free)
    footprints = separation.footprints.take(bound) if free.any() else separation.footprints
    if (
        len(footprints) > 10_000
    ):  # a sixteenth of the items have a 256th of the pairs, and tell quickly if there is hope
        few = footprints.take(np.random.default_rng(0).random(len(footprints)) < 1 / 16)
        if geometry.conflict_pairs(few, separation.buffer, MOST_PAIRS // 200) is None:
            return None
    pairs = geometry.conflict_pairs(footprints, separation.buffer, MOST_PAIRS)
    spread = one_hot(bound, len(problem), np.float32)
    return None if pairs is None else spread.T @ pairs @ spread


def _item_zones(owners: Ints, pairs: csr_array, free: Flags) -> tuple[csr_array, csr_array]:
    """Each patch is its own zone, and reaches the patches that its items conflict with."""
    count = int(owners.max()) + 1
    members = one_hot(np.where(free, -1, owners), count, np.float32)
    own = members.T @ members
    return own.tocsr(), (members.T @ pairs @ members + own).tocsr()


def _level(
    patches: Patches, owners: Ints, cells: csr_array, reach: csr_array, true_width: float, exact: bool = False
) -> Level:
    ties = (sparse.diags_array((~patches.free).astype(float)) @ patches.ties).tocsr()
    ties.eliminate_zeros()
    ties = ties[:, np.flatnonzero(np.bincount(ties.indices, minlength=ties.shape[1]) > 1)]
    zones, reach = sparse.hstack([cells, ties], "csr"), sparse.vstack([reach.tocsr(), ties.T.tocsr()], "csr")
    return Level(patches, owners, zones, reach, true_width, exact)
