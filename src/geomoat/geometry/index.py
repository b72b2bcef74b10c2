"""Bounding boxes on the k-d tree's nodes for a subset of the footprints, the members. They take one pass to fit."""

from math import hypot, inf
from typing import NamedTuple

from geomoat.compute.compiled import inner, kernel, wide
from geomoat.geometry.earth import METRES_PER_DEGREE
from geomoat.geometry.outlines import Outlines
from geomoat.geometry.tree import leaf_start
from geomoat.geometry.vectors import distance, row
from geomoat.model.arrays import Flags, Floats, Ints

LOW, HIGH, REPRESENTATIVE, DEVIATION, COLUMNS = 0, 3, 6, 7, 8
"""The columns of a node: the corners of its members' bounding box, one of the members (-1 if none), and a deviation.

Bounding boxes cannot separate near-duplicate shapes. If all of a node's members are near-duplicates, the deviation is
how far any strays from the representative, so that one exact test can rule them all out. Otherwise it is infinite.
"""
MOST_DEVIATION = 0.25
"""The largest deviation of a near-duplicate, as a share of the representative's reach."""


class Index(NamedTuple):
    on_earth: bool
    bounds: Floats
    centres: Floats
    reach: Floats
    order: Ints
    levels: int
    members: Flags
    """For each position in the tree, whether its item is searched among."""
    nodes: Floats


@inner
def _deviation(index: Index, outlines: Outlines | None, a: int, b: int) -> float:
    """An upper bound on the Hausdorff distance between two footprints; infinite unless they are much alike."""
    if distance(row(index.centres, a), row(index.centres, b)) > MOST_DEVIATION * index.reach[a]:
        return inf
    if outlines is None:
        bounds = index.bounds
        across = max(abs(bounds[a, 0] - bounds[b, 0]), abs(bounds[a, 2] - bounds[b, 2]))
        along = max(abs(bounds[a, 1] - bounds[b, 1]), abs(bounds[a, 3] - bounds[b, 3]))
        return hypot(across, along) * (1.01 * METRES_PER_DEGREE if index.on_earth else 1.0)
    offset, deviation = outlines.first[b] - outlines.first[a], 0.0
    if outlines.first[b + 1] - outlines.first[a + 1] != offset:
        return inf
    for v in range(outlines.first[a], outlines.first[a + 1]):
        if outlines.edges[v] != outlines.edges[v + offset]:
            return inf
        deviation = max(deviation, distance(row(outlines.vertices, v), row(outlines.vertices, v + offset)))
    return deviation


@inner
def _add_member(index: Index, outlines: Outlines | None, node: int, item: int, deviation: float) -> None:
    """Update the node's representative and deviation for an item, or for a child's representative."""
    nodes, representative = index.nodes, int(index.nodes[node, REPRESENTATIVE])
    if representative < 0:
        nodes[node, REPRESENTATIVE], nodes[node, DEVIATION] = item, deviation
    elif nodes[node, DEVIATION] < inf:
        deviation += _deviation(index, outlines, representative, item) if deviation < inf else 0.0
        is_duplicate = deviation <= MOST_DEVIATION * index.reach[representative]
        nodes[node, DEVIATION] = max(nodes[node, DEVIATION], deviation) if is_duplicate else inf


@kernel
def fit(index: Index, outlines: Outlines | None, first: int, stop: int) -> None:
    """Fill in this range of `index.nodes`, from the last to the first, as parents need their children."""
    nodes, count = index.nodes, len(index.order)
    leaves = len(nodes) // 2
    for node in range(stop - 1, first - 1, -1):
        for axis in range(3):
            nodes[node, LOW + axis], nodes[node, HIGH + axis] = inf, -inf
        nodes[node, REPRESENTATIVE], nodes[node, DEVIATION] = -1, 0
        if node < leaves:
            for child in range(2 * node, 2 * node + 2):
                if nodes[child, REPRESENTATIVE] >= 0:
                    _add_member(index, outlines, node, int(nodes[child, REPRESENTATIVE]), nodes[child, DEVIATION])
                    for axis in range(3):
                        nodes[node, LOW + axis] = min(nodes[node, LOW + axis], nodes[child, LOW + axis])
                        nodes[node, HIGH + axis] = max(nodes[node, HIGH + axis], nodes[child, HIGH + axis])
            continue
        for position in range(leaf_start(node, index.levels, count), leaf_start(node + 1, index.levels, count)):
            if index.members[position]:
                item = wide(index.order[position])
                _add_member(index, outlines, node, item, 0.0)
                for axis in range(3):
                    middle, reach = index.centres[item, axis], index.reach[item]
                    nodes[node, LOW + axis] = min(nodes[node, LOW + axis], middle - reach)
                    nodes[node, HIGH + axis] = max(nodes[node, HIGH + axis], middle + reach)
