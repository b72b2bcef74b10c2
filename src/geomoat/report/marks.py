"""The shapes that stand for items on the map. However many items there are, the shapes fit in a few megabytes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from geomoat.geometry import Footprints
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.report.projection import Projection

MOST_OUTLINES = 20_000
MOST_VERTICES = 200_000
MOST_SQUARES = 160_000
GRID_BITS = 31


class MarkOutlines(NamedTuple):
    vertices: Floats
    ends: Ints
    """For each mark, one past its last vertex."""


class Cells(NamedTuple):
    items: Ints
    """All items, cell after cell."""
    sizes: Ints


@dataclass(frozen=True)
class Marks:
    """Squares on the map, or outlines within them."""

    items: Ints
    centres: Floats
    sides: Floats
    outlines: MarkOutlines | None = None
    cells: Cells | None = None

    @property
    def merged(self) -> bool:
        """Whether each square is a cell of a grid, and shows one of the items in it."""
        return self.cells is not None

    def by_item(self, values: Ints) -> Ints:
        """From a value for each mark, that of the mark which stands for each item."""
        items, values = (self.cells.items, values.repeat(self.cells.sizes)) if self.cells else (self.items, values)
        found = np.empty(items.max() + 1, values.dtype)
        found[items] = values
        return found

    @cached_property
    def extent(self) -> Floats:
        """The lower left and upper right corners."""
        if self.outlines:
            return np.array([self.outlines.vertices.min(axis=0), self.outlines.vertices.max(axis=0)])
        return extent_of(self.centres, self.sides)


def extent_of(centres: Floats, sides: Floats) -> Floats:
    return np.array([(centres - sides[:, None] / 2).min(axis=0), (centres + sides[:, None] / 2).max(axis=0)])


def marks_of(footprints: Footprints, positions: Floats, projection: Projection, priority: Flags) -> Marks:
    """Outlines for few items, squares for more, and grid cells for very many.

    A cell that holds a `priority` item shows it rather than another.
    """
    items = np.arange(len(footprints))
    centres = projection.project(positions, items, positions)
    reach = footprints.reach * projection.scale_factor(centres)
    if len(items) <= MOST_OUTLINES and reach.any() and (traced := _traced(footprints)):
        vertices, paths, owners = traced
        placed = projection.project(vertices, owners[paths], positions[owners[paths]])
        ends = np.cumsum(np.bincount(paths, minlength=len(owners)))
        return Marks(owners, centres[owners], 2 * reach[owners], MarkOutlines(placed, ends))
    squares = Marks(items, centres, np.sqrt(2) * reach)
    return squares if len(items) <= MOST_SQUARES else _merged(squares, priority)


def _traced(footprints: Footprints) -> tuple[Floats, Ints, Ints] | None:
    """Vertices, the path of each, and the item of each path; None if there are too many even when simplified."""
    if footprints.outlines is None:  # importing Shapely would take longer than the rest of a small report
        items = np.arange(len(footprints))
        return footprints.bounds[:, [0, 1, 2, 1, 2, 3, 0, 3, 0, 1]].reshape(-1, 2), items.repeat(5), items
    import shapely

    parts, owners = shapely.get_parts(footprints.geometries(), return_index=True)
    rings = shapely.get_exterior_ring(parts)
    lines = np.where(shapely.is_missing(rings), parts, rings)
    if shapely.get_num_coordinates(lines).sum() > MOST_VERTICES:
        lines = shapely.simplify(lines, shapely.length(lines) / 200, preserve_topology=False)
    if shapely.get_num_coordinates(lines).sum() > MOST_VERTICES or len(lines) > 2 * MOST_OUTLINES:
        return None
    return *shapely.get_coordinates(lines, return_index=True), owners


def _merged(squares: Marks, priority: Flags) -> Marks:
    """One square for each occupied cell, on the finest level of a quadtree that has few enough."""
    corner = squares.centres.min(axis=0)
    step = (np.ptp(squares.centres, axis=0).max() or 1) / (2**GRID_BITS - 1)
    cells = ((squares.centres - corner) / step).astype(np.int64)
    keys = _spread_bits(cells[:, 0]) | _spread_bits(cells[:, 1]) << 1
    order = np.argsort(keys)
    differences = keys[order[1:]] ^ keys[order[:-1]]
    level = (int(np.partition(differences, -MOST_SQUARES)[-MOST_SQUARES]).bit_length() + 1) // 2
    starts = np.r_[0, np.flatnonzero(differences >> 2 * level) + 1]
    # At random, so that each split gets its fair share of the cells.
    draws = np.random.default_rng(0).integers(2**20, size=len(keys)) + priority * 2**20
    shown = np.maximum.reduceat((draws * len(keys) + squares.items)[order], starts) % len(keys)
    centres = corner + ((cells[shown] >> level) + 0.5) * 2**level * step
    members = Cells(order, np.diff(starts, append=len(order)))
    return Marks(shown, centres, np.maximum(squares.sides[shown], 2**level * step), cells=members)


def _spread_bits(numbers: Ints) -> Ints:
    """The numbers with each bit moved to twice its place, for Morton codes."""
    for shift in (16, 8, 4, 2, 1):
        numbers = (numbers | numbers << shift) & (2**64 - 1) // (2**shift + 1)
    return numbers
