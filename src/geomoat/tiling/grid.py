"""The windows of the tiles, and their division into pieces of work."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from geomoat.geometry.paths import Geometries
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError, UnclearInputError
from geomoat.model.values import Distance
from geomoat.tiling.options import TileOptions
from geomoat.tiling.rasters import Raster

FEWEST_TILES, ENOUGH_TILES, MOST_TILES = 16, 48, 10_000_000
TILES_A_PIECE = 1024
STRIP_BYTES = 32 << 20
"""The size of one row of a piece's tiles. It is four times this where blocks are as wide as the raster."""


@dataclass(frozen=True)
class Grid:
    """The tiles of all rasters, sorted by id."""

    rasters: Sequence[Raster]
    ids: pa.Array
    sources: Ints
    """Each tile's raster."""
    windows: Ints
    """Left, top, right and bottom, in pixels."""
    steps: Ints
    """The width and height up to the next tiles, in which each pixel lies once. 0 for an extra tile."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def is_extra(self) -> Flags:
        """The tiles that are added to training after the split, since only training tiles may overlap."""
        return np.asarray(self.steps.min(axis=1) == 0)

    def by_raster(self) -> Iterator[tuple[Raster, Ints]]:
        order = np.argsort(self.sources, kind="stable")
        return zip(self.rasters, np.split(order, np.bincount(self.sources).cumsum()[:-1]), strict=True)

    def boxes(self, tiles: Ints, margin: float | Floats = 0.0) -> Geometries:
        """The windows as polygons, in pixels. The margin may differ across and down."""
        return np.asarray(shapely.box(*(self.windows[tiles] + np.resize(margin, 4) * [-1, -1, 1, 1]).T))

    def pieces(self, chosen: Flags) -> list[tuple[Raster, Ints]]:
        """The chosen tiles in large rectangles, each in reading order. Only blocks along their seams are read twice."""
        cores, found = os.cpu_count() or 1, []
        count = max(1, int(chosen.sum()))
        most = math.ceil(count / (cores * math.ceil(count / (cores * TILES_A_PIECE))))
        for raster, tiles in self.by_raster():
            if not len(tiles := tiles[chosen[tiles]]):
                continue
            left, top, _, bottom = self.windows[tiles].T
            column_bytes = (bottom[0] - top[0]) * len(raster.colours) * np.dtype(raster.dtype).itemsize
            widest = STRIP_BYTES * (4 if raster.block[1] >= raster.width else 1) / column_bytes
            columns = left * math.ceil(raster.width / widest) // raster.width
            order = np.lexsort((left, top, columns))
            for column in np.split(tiles[order], np.flatnonzero(np.diff(columns[order])) + 1):
                found += [(raster, each) for each in np.array_split(column, math.ceil(len(column) / most))]
        return found


def grid_of(rasters: Sequence[Raster], options: TileOptions) -> Grid:
    sizes = [raster.in_pixels(options.size).round().clip(1).astype(int) for raster in rasters]
    if "size" not in options.given and _count(rasters, options.size) < FEWEST_TILES:
        if smaller := size_for_enough_tiles(rasters, options.size):
            raise UnclearInputError(f"Tiles of {options.size} are too few to split.", {"size": str(smaller)})
        raise InputError(f"{rasters[0].path} is too small to cut into tiles. 'geomoat split' splits whole images.")
    if _count(rasters, options.size) / (1 - options.overlap) ** 2 > MOST_TILES:
        raise InputError(f"That would be over {MOST_TILES:,} tiles. Give a larger {option('size')}.")
    ids, parts = [], []
    for number, (raster, size) in enumerate(zip(rasters, sizes, strict=True)):
        overlaps = (0.0, options.overlap) if options.overlap_train_only else (options.overlap,)
        rows = np.concatenate(
            [_windows(raster, size, each) * [1, 1, 1, 1, not at, not at] for at, each in enumerate(overlaps)]
        )
        rows = rows[np.unique(rows[:, 0] * raster.height + rows[:, 1], return_index=True)[1]]
        # DOTA's form, from which an audit can tell the windows of tiles that have no georeference.
        left, top = (pa.array(rows[:, axis]).cast(pa.string()) for axis in (0, 1))
        ids.append(pc.binary_join_element_wise(f"{raster.name}__{size[0]}__", left, "___", top, ""))
        parts.append(np.column_stack([rows, np.full(len(rows), number)]))
    names = pa.concat_arrays(ids)
    order = pc.sort_indices(names).to_numpy()
    rows = np.concatenate(parts)[order]
    return Grid(rasters, names.take(order), rows[:, 6], rows[:, :4], rows[:, 4:6])


def size_for_enough_tiles(rasters: Sequence[Raster], size: Distance) -> Distance | None:
    """The largest usual size that gives enough tiles to split, and more than this one does."""
    fewest = max(ENOUGH_TILES, _count(rasters, size) + 1)
    usual = (Distance(side, "px") for side in (256, 128, 64, 32, 16, 8))
    return next((each for each in usual if _count(rasters, each) >= fewest), None)


def _count(rasters: Sequence[Raster], size: Distance) -> float:
    return float(sum(np.ceil(np.array([each.width, each.height]) / each.in_pixels(size)).prod() for each in rasters))


def _windows(raster: Raster, size: Ints, overlap: float) -> Ints:
    """Each tile's window and steps."""
    across, down = _spans(raster.width, size[0], overlap), _spans(raster.height, size[1], overlap)
    pairs = np.stack([np.tile(across, (len(down), 1)), down.repeat(len(across), axis=0)], axis=2)
    return pairs.reshape(-1, 6)


def _spans(length: int, size: int, overlap: float) -> Ints:
    """Along one axis: each tile's start, end and step. The last is moved inwards, to end at the edge.

    >>> _spans(10, 4, 0).tolist()
    [[0, 4, 4], [4, 8, 2], [6, 10, 4]]
    """
    size = min(size, length)
    starts = np.append(np.arange(0, length - size, max(1, round(size * (1 - overlap)))), length - size)
    return np.column_stack([starts, starts + size, np.diff(starts, append=length)])
