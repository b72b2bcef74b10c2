"""Overlapping tiles for training alone. The split is made of tiles that abut, and these fill its training ground."""

import numpy as np
import pyarrow.compute as pc
import shapely

from geomoat.model.arrays import DROPPED, Flags, Ints
from geomoat.model.partition import Partition
from geomoat.tiling.catalog import Tiling


def overlapping_in_training(tiling: Tiling, partition: Partition, is_free: Flags) -> Ints:
    """The assignment, with the free extra tiles that lie on training tiles alone, and no held-out tile on another."""
    grid, assignment = tiling.grid, partition.assignment.copy()
    training, is_extra = partition.splits.index(partition.training[0]), grid.is_extra
    may_join = is_free & np.asarray(pc.equal(tiling.left_out, "overlap").fill_null(False))
    for _, tiles in grid.by_raster():
        abutting = tiles[~is_extra[tiles]]
        above, below = shapely.STRtree(grid.boxes(abutting)).query(grid.boxes(tiles, -0.25))
        above, below = tiles[above], abutting[below]
        may_join[above[assignment[below] != training]] = False
        # Along the raster's edges, the last tile was moved onto the one before it.
        places = grid.windows[:, 1] * (1 << 31) + grid.windows[:, 0]
        is_held_out = (assignment != training) & (assignment != DROPPED)
        twice = is_held_out[above] & is_held_out[below] & (places[above] > places[below]) & is_free[above]
        assignment[above[twice]] = DROPPED
    assignment[may_join] = training
    return assignment
