"""Shapes other than boxes, as vertices in space, prepared for exact distance tests."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geomoat.compute.compiled import inner, kernel
from geomoat.geometry.paths import END, HOLE, SHELL
from geomoat.geometry.vectors import cross, distance, dot, minus, moved, row, unit, upward
from geomoat.model.arrays import Floats, Ints

BLOCK = 16
"""Edges that share one bounding sphere."""
INSET = 0.005
"""Areas overlap only if they still meet when each is shrunk by this much: the 1 cm tolerance."""
LONGEST_MITRE = 10.0


class Outlines(NamedTuple):
    first: Ints
    """Each item's first vertex, and one past the end."""
    vertices: Floats
    edges: Ints
    """The kind of edge that leaves each vertex: END, LINE, SHELL or HOLE."""
    inward: Floats
    """The offset from each vertex to the outline of its area's core: the area shrunk by the inset."""
    first_block: Ints
    spheres: Floats
    """For each block of an item's edges, x, y, z and radius: a sphere about one of its vertices that holds them."""

    @classmethod
    def prepare(cls, vertices: Floats, edges: Ints, first: Ints, reach: Floats, on_earth: bool) -> Outlines:
        first_block = _offsets(-(-np.diff(first) // BLOCK))
        inward = np.zeros(vertices.shape, np.float32)
        outlines = cls(first, vertices, edges, inward, first_block, np.zeros((first_block[-1], 4)))
        _prepare(outlines, reach, on_earth)
        return outlines

    def take(self, items: Ints) -> Outlines:
        (first, vertices), (first_block, blocks) = _ragged(self.first, items), _ragged(self.first_block, items)
        return Outlines(
            first,
            self.vertices[vertices],
            self.edges[vertices],
            self.inward[vertices],
            first_block,
            self.spheres[blocks],
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Outlines]) -> Outlines:
        return cls(
            _offsets(np.concatenate([np.diff(part.first) for part in parts])),
            np.concatenate([part.vertices for part in parts]),
            np.concatenate([part.edges for part in parts]),
            np.concatenate([part.inward for part in parts]),
            _offsets(np.concatenate([np.diff(part.first_block) for part in parts])),
            np.concatenate([part.spheres for part in parts]),
        )


def _offsets(sizes: Ints) -> Ints:
    return np.concatenate([[0], sizes.cumsum()])


def _ragged(first: Ints, items: Ints) -> tuple[Ints, Ints]:
    """For a selection from a ragged array: its new offsets, and the old indices of its elements."""
    sizes = first[items + 1] - first[items]
    offsets = _offsets(sizes)
    return offsets, np.arange(offsets[-1]) + (first[items] - offsets[:-1]).repeat(sizes)


@inner
def inset_of(reach: float, on_earth: bool) -> float:
    """How far an area is shrunk to its core. A plane's unit may be anything, so there it is at most a sliver."""
    return min(INSET, reach * (0.1 if on_earth else 0.001))


@inner
def _shrink_ring(outlines: Outlines, start: int, end: int, inset: float, on_earth: bool) -> None:
    """Fill in `inward` for one ring, with mitred corners."""
    vertices, origin = outlines.vertices, row(outlines.vertices, start)
    area = 0.0
    for v in range(start, end):
        here = row(vertices, v)
        area += dot(cross(minus(here, origin), minus(row(vertices, v + 1), here)), upward(here, on_earth))
    leftward = inset if (area > 0) != (outlines.edges[start] == HOLE) else -inset
    for v in range(start, end + 1):
        here = row(vertices, v)
        arriving = unit(minus(here, row(vertices, v - 1 if v > start else end - 1)))
        leaving = unit(minus(row(vertices, v + 1 if v < end else start + 1), here))
        left = cross(upward(here, on_earth), moved(arriving, leaving, 1.0))
        scale = 2 * leftward / max(dot(left, left), 4 / LONGEST_MITRE**2)
        for axis in range(3):
            outlines.inward[v, axis] = left[axis] * scale


@kernel
def _prepare(outlines: Outlines, reach: Floats, on_earth: bool) -> None:
    """Fill in `inward` and `spheres`."""
    for item in range(len(reach)):
        start, stop = outlines.first[item], outlines.first[item + 1]
        inset = inset_of(reach[item], on_earth)
        path = start
        for v in range(start, stop):
            if outlines.edges[v] == END:
                if outlines.edges[path] >= SHELL:
                    _shrink_ring(outlines, path, v, inset, on_earth)
                path = v + 1
        for block in range(outlines.first_block[item], outlines.first_block[item + 1]):
            end = min(start + BLOCK + 1, stop)
            centre, radius = row(outlines.vertices, (start + end) // 2), 0.0
            for v in range(start, end):
                radius = max(radius, distance(centre, row(outlines.vertices, v)))
            for axis in range(3):
                outlines.spheres[block, axis] = centre[axis]
            outlines.spheres[block, 3] = radius + LONGEST_MITRE * inset
            start += BLOCK
