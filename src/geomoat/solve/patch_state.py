"""The arrays that the patch kernel works on: its fixed input, and the state that it changes."""

from typing import NamedTuple, Self

import numpy as np

from geomoat.model.arrays import DROPPED, Flags, Floats, Ints
from geomoat.problem import Problem
from geomoat.problem.cost import terms_of
from geomoat.solve.annealing import SparseRows
from geomoat.solve.patch_levels import PatchLevel

DROPPED_ITEMS, EXCLUDED_ITEMS, CHANGE_COST = range(3)
"""Positions in `PatchState.sums`."""
DROPPED_COUNT, QUEUE_LENGTH, UNDO_LENGTH, WORK = range(4)
"""Positions in `PatchState.counts`: the lengths of `dropped`, `queue` and `undo_log`, and the work done."""


class PatchGraph(NamedTuple):
    """The fixed input of the kernel. A patch belongs to zones, and conflicts with every patch that they reach.

    A zone is a cell, a group or a shared feature.
    """

    zones: SparseRows
    """For each patch, its zones."""
    reach: SparseRows
    """For each zone, the patches that conflict with it."""
    measures: SparseRows
    values: Floats
    """With `measures`, the sparse matrix of patches by measures."""
    holders: SparseRows
    """For each measure, the patches that have some of it."""
    sizes: Floats
    allowed: Flags
    savings: Floats
    terms: Floats
    items: float
    drop_cost: float
    max_drop: float
    has_folds: bool
    training: int
    regions: int


class PatchState(NamedTuple):
    """An assignment of patches, with the running totals that make a step cheap to score and to undo."""

    assignment: Ints
    zone_counts: Ints
    """Splits by zones: how many of the zone's patches are in the split."""
    near: Ints
    """Splits by patches: how many zones that hold the split reach the patch."""
    totals: Floats
    sums: Floats
    """The items dropped, the items excluded summed over folds, and the cost of changes from the previous split."""
    dropped: Ints
    """The dropped patches, in no order."""
    dropped_position: Ints
    queue: Ints
    """Dropped patches that may no longer conflict."""
    is_queued: Flags
    undo_log: Ints
    """The patches that this step moved, each with the split that it left."""
    counts: Ints
    scratch: Ints
    """Two rows of working space for counting places."""

    @classmethod
    def empty(cls, graph: PatchGraph) -> Self:
        """The state in which every patch is dropped."""
        (patches, splits), zones = graph.allowed.shape, len(graph.reach.starts) - 1
        return cls(
            np.full(patches, DROPPED, np.int32),
            np.zeros((splits, zones), np.int32),
            np.zeros((splits, patches), np.int32),
            np.zeros(graph.terms.shape[:2]),
            np.array([graph.sizes.sum(), 0, graph.savings.sum()]),
            np.arange(patches, dtype=np.int32),
            np.arange(patches, dtype=np.int32),
            np.empty(patches, np.int32),
            np.zeros(patches, bool),
            np.empty((4 * patches + 4, 2), np.int32),
            np.array([patches, 0, 0, 0]),
            np.empty((2, patches), np.int32),
        )


def patch_graph(problem: Problem, level: PatchLevel) -> PatchGraph:
    """A level in the form that the kernel takes."""
    units = level.patches.units
    return PatchGraph(
        SparseRows.of(level.zones),
        SparseRows.of(level.reach),
        SparseRows.of(units.measures),
        units.measures.data.astype(float, copy=False),
        SparseRows.of(units.measures.tocsc()),
        level.patches.sizes,
        np.array(units.allowed, order="C"),
        units.savings(),
        terms_of(problem.goal),
        float(len(problem)),
        float(problem.drop_cost * level.drop_scale),
        float(problem.max_drop / max(level.drop_scale, 0.01)),
        problem.folds > 0,
        problem.training,
        problem.regions,
    )
