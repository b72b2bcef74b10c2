"""Which footprints are near which. Items are index arrays into one Footprints, and distances are in its unit."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from geomoat.arrays import Flags, Floats, Ints
from geomoat.ground import earth
from geomoat.ground.footprints import FRAME_GAP, Footprints
from geomoat.ground.outlines import INSET
from geomoat.ground.search import ANY, JOIN, LEAST, NEAREST, PAIRS, Forest, Index, search
from geomoat.workers import on_threads

CHUNK = 1 << 14
"""Queries in one piece of work. They are neighbours in the tree's order, and so on the ground."""
NO_FOREST = Forest(np.empty(0, np.int32), np.empty(0, np.int32))


def conflicting(footprints: Footprints, items: Ints, others: Ints, buffer: float) -> Flags:
    """For each item: whether it overlaps one of the others, or is nearer than the buffer to one."""
    return _Search(footprints, others).each(ANY, items, _below(footprints, buffer))[1] >= 0


def nearest(footprints: Footprints, items: Ints, others: Ints, limit: float = np.inf) -> tuple[Floats, Ints]:
    """For each item: the gap to the nearest of the others, negative for an overlap, and which that is.

    Beyond the limit, and where a frame has none of the others, they are infinity and -1.
    """
    gaps, which = _Search(footprints, others).each(NEAREST, items, _up_to(footprints, limit))
    return _on_the_ground(footprints, gaps), which


def least_gap(footprints: Footprints, items: Ints, others: Ints) -> float:
    fewer, more = sorted([items, others], key=len)
    return float(least_gaps(footprints, [fewer], more)[0])


def least_gaps(footprints: Footprints, sets: list[Ints], others: Ints) -> Floats:
    """The least gap from each of several sets of items to the others."""
    among = _Search(footprints, others)
    return _on_the_ground(footprints, np.array(on_threads(among.least, sets)))


def conflict_components(footprints: Footprints, buffer: float) -> Ints:
    """Each item's component when conflicts are chained, numbered in order of first item."""
    return _components(footprints, np.arange(len(footprints)), _below(footprints, buffer))


def link_components(footprints: Footprints, distance: float, items: Ints | None = None) -> Ints:
    """Each item's component when gaps up to the distance are chained, numbered in order of first item."""
    items = np.arange(len(footprints)) if items is None else items
    return _components(footprints, items, _up_to(footprints, distance))


def conflict_pairs(footprints: Footprints, buffer: float, most: int) -> csr_array | None:
    """Items by items, symmetric; None if over `most` pairs conflict."""
    count, items = len(footprints), np.arange(len(footprints))
    listed, room = [], 2 * most + count  # each pair is met from both sides, and each item meets itself
    for pairs in _Search(footprints, items).pairs(items, _below(footprints, buffer), room):
        room -= len(pairs)
        if room < 0:
            return None
        listed.append(pairs[pairs[:, 0] != pairs[:, 1]])
    rows, columns = np.concatenate(listed).T
    return csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(count, count))


def intersecting(a: Footprints, b: Footprints) -> tuple[Ints, Ints]:
    """The pairs that share ground, sorted. Areas that only touch do not, but a point on an area's edge does."""
    both, theirs = Footprints.concatenate([a, b]), len(a) + np.arange(len(b))
    listed = []
    for points_of_a in (False, True):
        items = np.flatnonzero((a.reach < 1e-8) == points_of_a)
        for points_of_b in (False, True):
            others = theirs[(b.reach < 1e-8) == points_of_b]
            limit = _up_to(both, 0) if points_of_a != points_of_b else 0.0
            listed += _Search(both, others).pairs(items, limit)
    left, right = np.concatenate(listed).astype(np.int64).T
    order = np.lexsort([right, left])
    return left[order], right[order] - len(a)


def _straight(footprints: Footprints, distance: float) -> float:
    """The distance as the search measures it: through the Earth, or never as far as another frame."""
    if footprints.on_earth:
        return earth.chord(distance)
    return float(distance if footprints.frames is None else min(distance, FRAME_GAP / 2))


def _below(footprints: Footprints, buffer: float) -> float:
    """The limit that leaves out a gap of exactly the buffer, whichever way it was rounded."""
    return _straight(footprints, buffer * (1 - (1e-5 if footprints.on_earth else 1e-9)))


def _up_to(footprints: Footprints, distance: float) -> float:
    """The limit that takes in a gap of exactly the distance."""
    return _straight(footprints, distance * (1 + 1e-9) + (INSET if footprints.on_earth else 1e-8))


def _on_the_ground(footprints: Footprints, gaps: Floats) -> Floats:
    return earth.arcs(gaps) if footprints.on_earth else gaps


def _components(footprints: Footprints, items: Ints, limit: float) -> Ints:
    among, count = _Search(footprints, items), len(footprints)
    forest = Forest(np.arange(count, dtype=np.int32), np.full(2 * among.tree.leaves, -1, np.int32))
    queries = forest.parents[among.index.members]
    for chunk in _chunks(len(queries)):
        among.run(JOIN, queries[chunk], limit, np.empty(0), np.empty(0, np.int32), forest)
    roots = forest.parents
    while not np.array_equal(roots, above := roots[roots]):
        roots = above
    roots, turns, first = (
        roots[among.positions(items)],
        np.arange(len(items), dtype=np.int32),
        np.full_like(roots, count),
    )
    np.minimum.at(first, roots, turns)
    first = first[roots]
    return np.asarray((first == turns).cumsum()[first] - 1)


def _chunks(count: int) -> list[slice]:
    return [slice(start, start + CHUNK) for start in range(0, max(count, 1), CHUNK)]


class _Search:
    """Searches among one set of footprints."""

    def __init__(self, footprints: Footprints, others: Ints) -> None:
        self.footprints, self.tree = footprints, footprints.tree
        shapes = footprints.bounds, footprints.centres, footprints.reach
        members = self.tree.members(np.asarray(others, np.intp))
        nodes = self.tree.fit(members, footprints.centres, footprints.reach, footprints.bounds)
        self.index = Index(footprints.on_earth, *shapes, self.tree.order, members, nodes)

    def run(self, task: int, queries: Ints, limit: float, gaps: Floats, found: Ints, forest: Forest = NO_FOREST) -> int:
        stack = np.empty((64, 2), np.int64)
        return search(self.index, self.footprints.outlines, task, queries, limit, gaps, found, forest, stack)

    def positions(self, items: Ints) -> Ints:
        return self.tree.positions[np.asarray(items, np.intp)]

    def each(self, task: int, items: Ints, limit: float) -> tuple[Floats, Ints]:
        positions = self.positions(items)
        order = np.argsort(positions)
        gaps, found = np.empty(len(order)), np.empty(len(order), np.int32)

        def answer(chunk: slice) -> None:
            asked = order[chunk]
            gaps[asked], found[asked] = self.answers(task, positions[asked], limit)

        on_threads(answer, _chunks(len(order)))
        return gaps, found

    def answers(self, task: int, queries: Ints, limit: float) -> tuple[Floats, Ints]:
        gaps, found = np.full(len(queries), np.inf), np.full(len(queries), -1, np.int32)
        self.run(task, queries, limit, gaps, found)
        return gaps, found

    def least(self, items: Ints) -> float:
        queries, least = np.sort(self.positions(items)), np.inf
        sample = queries[:: 1 + len(queries) // 256].copy()  # a good limit at the start spares most of the work
        for part in (sample, *(queries[chunk] for chunk in _chunks(len(queries)))):
            if least >= 0:
                limit = min(least, _straight(self.footprints, np.inf))
                least = self.answers(LEAST, part, limit)[0].min(initial=least)
        return float(least)

    def pairs(self, items: Ints, limit: float, most: float = np.inf) -> Iterator[Ints]:
        """The pairs of each chunk of items. A chunk's list may stop short once it is longer than `most`."""
        queries, size = np.sort(self.positions(items)), 16 * CHUNK
        for chunk in _chunks(len(queries)):
            while True:
                found = np.empty(size, np.int32)
                filled = self.run(PAIRS, queries[chunk], limit, np.empty(0), found)
                if filled <= size or size > 2 * most:
                    break
                size = 2 * int(min(2 * size, most + 1))
            yield found[:filled].reshape(-1, 2).copy()
