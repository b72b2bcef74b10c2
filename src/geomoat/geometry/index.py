"""The tree, fitted to some of the footprints: the members. Fitting takes one pass and no sorting."""

from math import hypot, inf
from typing import NamedTuple

from geomoat.compute.compiled import inner, kernel
from geomoat.geometry.earth import METRES_PER_DEGREE
from geomoat.geometry.outlines import Outlines
from geomoat.geometry.tree import leaf_start
from geomoat.geometry.vectors import distance, row
from geomoat.model.arrays import Flags, Floats, Ints

LOW, HIGH, SAMPLE, SCATTER, COLUMNS = 0, 3, 6, 7, 8
"""A node holds the corners of a box in space about its members, and one of them, or -1 if it has none.

Members that are all but the same shape are a pile, which no box can tell apart. Then the scatter is how far any of them
strays from the sample, so that one exact test can rule them all out. Otherwise it is infinite.
"""
PILE = 0.25
"""The most scatter in a pile, as a share of the sample's reach."""


class Index(NamedTuple):
    on_earth: bool
    bounds: Floats
    centres: Floats
    reach: Floats
    order: Ints
    levels: int
    members: Flags
    """By position."""
    nodes: Floats


@inner
def _shift(index: Index, outlines: Outlines | None, a: int, b: int) -> float:
    """No part of either footprint is further than this from the other."""
    if distance(row(index.centres, a), row(index.centres, b)) > PILE * index.reach[a]:
        return inf
    if outlines is None:
        bounds = index.bounds
        across = max(abs(bounds[a, 0] - bounds[b, 0]), abs(bounds[a, 2] - bounds[b, 2]))
        along = max(abs(bounds[a, 1] - bounds[b, 1]), abs(bounds[a, 3] - bounds[b, 3]))
        return hypot(across, along) * (1.01 * METRES_PER_DEGREE if index.on_earth else 1.0)
    offset, shift = outlines.first[b] - outlines.first[a], 0.0
    if outlines.first[b + 1] - outlines.first[a + 1] != offset:
        return inf
    for v in range(outlines.first[a], outlines.first[a + 1]):
        if outlines.edges[v] != outlines.edges[v + offset]:
            return inf
        shift = max(shift, distance(row(outlines.vertices, v), row(outlines.vertices, v + offset)))
    return shift


@inner
def _add_to_pile(index: Index, outlines: Outlines | None, node: int, item: int, scatter: float) -> None:
    nodes, sample = index.nodes, int(index.nodes[node, SAMPLE])
    if sample < 0:
        nodes[node, SAMPLE], nodes[node, SCATTER] = item, scatter
    elif nodes[node, SCATTER] < inf:
        scatter += _shift(index, outlines, sample, item) if scatter < inf else 0.0
        nodes[node, SCATTER] = max(nodes[node, SCATTER], scatter) if scatter <= PILE * index.reach[sample] else inf


@kernel
def fit(index: Index, outlines: Outlines | None) -> None:
    nodes, count = index.nodes, len(index.order)
    leaves = len(nodes) // 2
    for node in range(len(nodes) - 1, 0, -1):
        for axis in range(3):
            nodes[node, LOW + axis], nodes[node, HIGH + axis] = inf, -inf
        nodes[node, SAMPLE], nodes[node, SCATTER] = -1, 0
        if node < leaves:
            for child in range(2 * node, 2 * node + 2):
                if nodes[child, SAMPLE] >= 0:
                    _add_to_pile(index, outlines, node, int(nodes[child, SAMPLE]), nodes[child, SCATTER])
                    for axis in range(3):
                        nodes[node, LOW + axis] = min(nodes[node, LOW + axis], nodes[child, LOW + axis])
                        nodes[node, HIGH + axis] = max(nodes[node, HIGH + axis], nodes[child, HIGH + axis])
            continue
        for position in range(leaf_start(node, index.levels, count), leaf_start(node + 1, index.levels, count)):
            if index.members[position]:
                item = int(index.order[position])
                _add_to_pile(index, outlines, node, item, 0.0)
                for axis in range(3):
                    middle, reach = index.centres[item, axis], index.reach[item]
                    nodes[node, LOW + axis] = min(nodes[node, LOW + axis], middle - reach)
                    nodes[node, HIGH + axis] = max(nodes[node, HIGH + axis], middle + reach)
