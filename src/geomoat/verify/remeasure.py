"""The closest pairs between splits, measured a second time with Shapely and pyproj.

The solver and the other checks share one search for neighbours and one formula for gaps. A fault in either would pass
unseen without this.
"""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.compute.points import nearest_within
from geomoat.model.arrays import Floats, Ints
from geomoat.model.partition import Partition

if TYPE_CHECKING:
    from geomoat.geometry import Footprints

MOST_PAIRS = 100
MOST_VERTICES = 200_000
FARTHEST = 5e6
"""Metres. Ground distances are accurate only this far."""
ACCURACY = 0.002
MOST_CELLS = 100_000
BLOCK_ITEMS = 1 << 15
CELL_HASH = np.array([1, 1 << 21, 1 << 42])


class Remeasured(NamedTuple):
    """Bounds on the least gap. Both are negative for an overlap."""

    low: float
    """From the pair that the search calls closest: infinity if there is none, and minus infinity if it is too far."""
    high: float
    """From the closest among all the pairs that were measured."""


def remeasure(footprints: Footprints, partition: Partition, limit: float) -> Remeasured:
    """Bounds on the least gap between splits, from the pairs whose gap may be at most the limit."""
    claimed, found = _closest_pairs(footprints, partition, limit)
    low = _bounds(footprints, claimed)[0].max(initial=-np.inf) if len(claimed) else np.inf
    return Remeasured(low, highest_gap(footprints, np.concatenate([claimed, found])))


def highest_gap(footprints: Footprints, pairs: Ints) -> float:
    """An upper bound on the least gap among the pairs, from those whose centres are closest for their size."""
    apart = np.linalg.norm(np.subtract(*footprints.centres[pairs.T]), axis=1) - footprints.reach[pairs].sum(axis=1)
    closest = np.sort(np.argsort(apart, kind="stable")[: MOST_PAIRS + 1])
    return float(_bounds(footprints, pairs[closest])[1].min(initial=np.inf))


def _bounds(footprints: Footprints, pairs: Ints) -> tuple[Floats, Floats]:
    """Lower and upper bounds on the gaps of those pairs that are not too far apart or too detailed to measure."""
    reach = footprints.reach[pairs].sum(axis=1)
    apart = np.linalg.norm(np.subtract(*footprints.centres[pairs.T]), axis=1)
    is_measured = (apart + reach < FARTHEST) | (not footprints.on_earth)
    if footprints.outlines is not None:
        vertices = np.diff(footprints.outlines.first)[pairs].sum(axis=1)
        is_measured &= np.cumsum(vertices) - vertices < MOST_VERTICES
    if not is_measured.any():
        return np.empty(0), np.empty(0)
    slack = 0.05 + 2e-4 * reach[is_measured]  # the tolerance for touching, and the bend of long edges
    gaps = _gaps(footprints, pairs[is_measured], slack)
    return gaps * (1 - ACCURACY) - slack, np.where(gaps < 0, gaps, gaps * (1 + ACCURACY) + slack)


def _closest_pairs(footprints: Footprints, partition: Partition, limit: float) -> tuple[Ints, Ints]:
    """The one pair that the search calls closest, and those whose centres are closest for their size."""
    from geomoat.geometry import nearest

    centres, reach = footprints.centres, footprints.reach
    radius = (limit + 2 * reach.max()) * (1 + ACCURACY) + 1e-3
    cells = np.empty(len(centres), np.int64)
    for start in range(0, len(centres), BLOCK_ITEMS):
        block = slice(start, start + BLOCK_ITEMS)
        cells[block] = np.floor(centres[block] / radius).astype(np.int64) @ CELL_HASH
    claimed, found = [], []
    for name in partition.held_out:
        items = partition.members[name]
        others = _in_adjacent_cells(cells, partition.opposite(name), items)
        items = _in_adjacent_cells(cells, items, others)
        if len(items):
            gaps, partners = nearest(footprints, items, others, limit)
            claimed.append(_least(gaps, items, partners, 1))
            apart, which = nearest_within(centres[items], centres[others], radius)
            partners = others[which]
            found.append(_least(apart - reach[items] - reach[partners], items, partners, MOST_PAIRS))
    return _pooled(claimed, 1), _pooled(found, MOST_PAIRS)


def _in_adjacent_cells(cells: Ints, items: Ints, others: Ints) -> Ints:
    """The items in or next to a grid cell that holds one of the others, or all if those cells are very many."""
    occupied = np.asarray(pc.unique(cells[others]))
    if len(occupied) > MOST_CELLS:
        return items
    around = occupied[:, None] + np.array(list(product((-1, 0, 1), repeat=3))) @ CELL_HASH
    return np.compress(pc.is_in(cells[items], pa.array(around.ravel())), items)


def _least(gaps: Floats, items: Ints, partners: Ints, count: int) -> Floats:
    """The `count` least finite gaps, as rows of a gap and its two items."""
    chosen = np.argsort(gaps, kind="stable")[: min(count, np.isfinite(gaps).sum())]
    return np.column_stack([gaps[chosen], items[chosen], partners[chosen]])


def _pooled(parts: list[Floats], count: int) -> Ints:
    """The pairs of items with the `count` least gaps in all the parts."""
    gaps, items, partners = np.concatenate([np.empty((0, 3)), *parts]).T
    return _least(gaps, items, partners, count)[:, 1:].astype(np.int64)


def _gaps(footprints: Footprints, pairs: Ints, slack: Floats) -> Floats:
    """Each pair's gap, edge to edge, or -1 where the two still meet after each area is shrunk by the slack."""
    import shapely

    first, second = (footprints.take(items).geometries() for items in pairs.T)
    if footprints.on_earth:
        if footprints.outlines is None:  # the edges of a box follow parallels, which are curves on the ground
            first, second = (
                shapely.segmentize(boxes, np.clip(shapely.length(boxes) / 200, 1e-4, 0.5)) for boxes in (first, second)
            )
        first, second = _projected(first, second)
    gaps = shapely.length(_shortest_lines(first, second))
    meet = np.flatnonzero(gaps == 0)
    cores = (
        np.where(shapely.area(shapes) > 0, shapely.buffer(shapely.make_valid(shapes), -slack[meet]), shapes)
        for shapes in (first[meet], second[meet])
    )
    gaps[meet[shapely.intersects(*cores)]] = -1
    return np.asarray(gaps)


def _projected(first: Any, second: Any) -> tuple[Any, Any]:
    """Each pair in metres, on the azimuthal equidistant plane about the point where the first is nearest the second."""
    import pyproj
    import shapely

    earth = pyproj.Geod(ellps="WGS84")

    def about(shapes: Any, origins: Floats) -> Any:
        points, owners = shapely.get_coordinates(shapes, return_index=True)
        azimuths, _, metres = earth.inv(*origins[owners].T, *points.T)
        directions = np.column_stack([np.sin(np.radians(azimuths)), np.cos(np.radians(azimuths))])
        return shapely.set_coordinates(shapes.copy(), metres[:, None] * directions)

    points, owners = shapely.get_coordinates(first, return_index=True)
    origins = points[np.unique(owners, return_index=True)[1]]
    x, y = shapely.get_coordinates(_shortest_lines(about(first, origins), about(second, origins)))[::2].T
    origins = np.column_stack(earth.fwd(origins[:, 0], origins[:, 1], np.degrees(np.arctan2(x, y)), np.hypot(x, y))[:2])
    return about(first, origins), about(second, origins)


def _shortest_lines(first: Any, second: Any) -> Any:
    import shapely

    shapely.prepare(first)  # or the time would grow with the product of their vertices
    return shapely.shortest_line(first, second)
