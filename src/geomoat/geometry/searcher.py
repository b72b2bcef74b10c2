"""The Python side of the neighbour search: it batches the queries and runs them on all cores."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from geomoat.compute.workers import on_threads
from geomoat.geometry.footprints import Footprints
from geomoat.geometry.index import COLUMNS, HIGH, LOW, REPRESENTATIVE, Index, fit
from geomoat.geometry.search import ANY, JOIN, LEAST, NEAREST, PAIRS, Forest, Work, search
from geomoat.geometry.tree import LEAF
from geomoat.model.arrays import Flags, Floats, Ints

CHUNK = 1 << 14
"""Queries in one piece of work. They are neighbours in the tree's order, and so on the ground."""
PARTITION = 1 << 18
"""The most footprints in a subtree that one worker takes."""
NO_FOREST = Forest(np.empty(0, np.int32), np.empty(0, np.int32), 0, 0)


def _chunks(count: int) -> list[slice]:
    return [slice(start, start + CHUNK) for start in range(0, max(count, 1), CHUNK)]


class Searcher:
    """Finds neighbours among `others`. Distances are straight lines in space, not along the ground."""

    def __init__(self, footprints: Footprints, others: Ints) -> None:
        self.footprints, self.tree = footprints, footprints.tree
        shapes = footprints.bounds, footprints.centres, footprints.reach
        members = self.tree.members(np.asarray(others, np.intp))
        nodes = np.empty((2 << self.tree.levels, COLUMNS))
        self.index = Index(footprints.on_earth, *shapes, self.tree.order, self.tree.levels, members, nodes)
        leaves, fill = len(nodes) // 2, partial(fit, self.index, footprints.outlines)
        on_threads(lambda first: fill(first, min(first + CHUNK, 2 * leaves)), range(leaves, 2 * leaves, CHUNK))
        fill(1, leaves)

    def _run(self, task: int, queries: Ints, gaps: Floats, found: Ints, forest: Forest = NO_FOREST) -> int:
        """Run the compiled search, and return the length of the pairs that it found."""
        work, levels = Work(task, queries, gaps, found, np.zeros(1, np.int64), forest), self.tree.levels
        search(self.index, self.footprints.outlines, work, np.empty((levels + 2, 3)), np.empty(levels))
        return int(work.filled[0])

    def positions(self, items: Ints) -> Ints:
        return self.tree.positions[np.asarray(items, np.intp)]

    def any_near(self, items: Ints, limit: float) -> Flags:
        """For each item: whether its gap to some member is below the limit."""
        flags = self.tree.members(np.asarray(items, np.intp))

        def answer(chunk: slice) -> None:
            if len(queries := (chunk.start + np.flatnonzero(flags[chunk])).astype(np.int32)):
                flags[queries] = self._answers(ANY, queries, limit)[1] >= 0

        on_threads(answer, _chunks(len(flags)))
        return flags[self.positions(items)]

    def nearest(self, items: Ints, limit: float) -> tuple[Floats, Ints]:
        """For each item: the gap to the nearest member below the limit, and that member; else infinity and -1."""
        positions = self.positions(items)
        order = np.argsort(positions)
        gaps, found = np.empty(len(order)), np.empty(len(order), np.int32)

        def answer(chunk: slice) -> None:
            asked = order[chunk]
            gaps[asked], found[asked] = self._answers(NEAREST, positions[asked], limit)

        on_threads(answer, _chunks(len(order)))
        return gaps, found

    def _answers(self, task: int, queries: Ints, limit: float) -> tuple[Floats, Ints]:
        gaps, found = np.full(len(queries), limit), np.full(len(queries), -1, np.int32)
        self._run(task, queries, gaps, found)
        return np.where(found < 0, np.inf, gaps), found

    def least(self, items: Ints, limit: float) -> float:
        """The least gap from any of the items to any member; infinity if none is below the limit."""
        queries, least = np.sort(self.positions(items)), np.inf
        sample = queries[:: 1 + len(queries) // 256].copy()  # a good limit at the start spares most of the work
        for part in (sample, *(queries[chunk] for chunk in _chunks(len(queries)))):
            if least >= 0:
                least = self._answers(LEAST, part, min(least, limit))[0].min(initial=least)
        return float(least)

    def pairs(self, items: Ints, limits: float | Floats, most: float = np.inf) -> Iterator[Ints]:
        """The (item, member) pairs below the limits, in chunks. A chunk may stop short once it exceeds `most`."""
        positions, size = self.positions(items), 2 * int(min(32 * CHUNK, most + 1))
        order = np.argsort(positions)
        for chunk in _chunks(len(order)):
            queries, gaps = positions[order[chunk]], np.broadcast_to(limits, len(order))[order[chunk]]
            while True:
                found = np.empty(size, np.int32)
                filled = self._run(PAIRS, queries, gaps, found)
                if filled <= size or size > 2 * most:
                    break
                size = 2 * int(min(2 * size, most + 1))
            yield found[:filled].reshape(-1, 2).copy()

    def partitions(self, items: Ints) -> list[Ints]:
        """The indices into `items` of those in each subtree of a worker's size."""
        count = len(self.footprints)
        subtrees = (self.positions(items).astype(np.int64) << (count // PARTITION).bit_length()) // max(1, count)
        order = np.argsort(subtrees, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(subtrees[order])) + 1)

    def around(self, items: Ints, margin: float) -> Ints:
        """Every member that comes within the margin of the items' box in space, and a few more."""
        centres, reach = self.footprints.centres[items], self.footprints.reach[items, None] + margin
        low, high = (centres - reach).min(axis=0, initial=np.inf), (centres + reach).max(axis=0, initial=-np.inf)
        nodes, levels = np.array([1]), self.tree.levels
        for _ in range(levels):
            nodes = (2 * nodes[:, None] + [0, 1]).ravel()
            boxes = self.index.nodes[nodes]
            nodes = nodes[((boxes[:, LOW : LOW + 3] <= high) & (boxes[:, HIGH : HIGH + 3] >= low)).all(axis=1)]
        starts, stops = ((nodes[:, None] + end - (1 << levels)) * len(self.footprints) >> levels for end in (0, 1))
        positions = starts + np.arange(2 * LEAF)
        positions = positions[positions < stops]
        return np.asarray(self.tree.order[positions[self.index.members[positions]]])

    def representatives(self, limit: float) -> Ints:
        """For each position, a member that is surely in its component: one for a whole leaf narrower than the limit."""
        leaves = self.index.nodes[1 << self.tree.levels :]
        is_wide = np.linalg.norm(leaves[:, HIGH : HIGH + 3] - leaves[:, LOW : LOW + 3], axis=1) >= limit
        sizes = np.diff(np.arange(len(leaves) + 1) * len(self.footprints) >> self.tree.levels)
        of_leaves = np.where(is_wide, -1, leaves[:, REPRESENTATIVE]).astype(np.int32).repeat(sizes)
        return np.where(of_leaves < 0, self.tree.order, of_leaves)

    def roots(self, items: Ints, limit: float) -> Ints:
        """For each item, a position that stands for its connected component. The items must be the members."""
        count, levels = len(self.footprints), self.tree.levels
        roots, whole = np.arange(count, dtype=np.int32), np.full(2 << levels, -1, np.int32)
        queries, top = roots[self.index.members], (count // PARTITION).bit_length()

        def join(lowest: int, highest: int, queries: Ints) -> None:
            forest = Forest(roots, whole, lowest, highest)
            for chunk in _chunks(len(queries)):
                self._run(JOIN, queries[chunk], np.full(CHUNK, limit), np.empty(0, np.int32), forest)

        subtrees = np.split(queries, np.searchsorted(queries, (np.arange(1, 1 << top) * count >> top).astype(np.int32)))
        on_threads(partial(join, 0, levels - top), subtrees)
        if top:
            join(levels - top, levels, queries)
        while not np.array_equal(roots, above := roots[roots]):
            roots = above
        return roots[self.positions(items)]


def components(footprints: Footprints, items: Ints, limit: float) -> Ints:
    """Each item's connected component, numbered in order of first item."""
    roots, indices = _roots(footprints, items, limit), np.arange(len(items), dtype=np.int32)
    first = np.full(len(footprints), len(items), np.int32)
    np.minimum.at(first, roots, indices)
    first = first[roots]
    return np.asarray((first == indices).cumsum(dtype=np.int32)[first] - 1)


def _roots(footprints: Footprints, items: Ints, limit: float) -> Ints:
    """As `Searcher.roots`, which is spared the items that a few representatives show to be one large component."""
    searcher = Searcher(footprints, items)
    representatives = searcher.representatives(limit)[searcher.positions(items)]
    few = items[representatives == items]
    if not 0 < 8 * len(few) < len(items):
        return searcher.roots(items, limit)
    del searcher  # its nodes are large
    roots = np.empty(len(footprints), np.int32)
    roots[few] = Searcher(footprints, few).roots(few, limit)
    roots = roots[representatives]
    del representatives
    return _completed(footprints, items, roots, limit)


def _completed(footprints: Footprints, items: Ints, roots: Ints, limit: float) -> Ints:
    """The roots of whole components, from those of connected parts. A large part is not joined again."""
    sample = np.unique_counts(roots[:: 1 + len(roots) // 1000])
    if 3 * sample.counts.max() < sample.counts.sum():
        return Searcher(footprints, items).roots(items, limit)
    is_rest = roots != (largest := sample.values[sample.counts.argmax()])
    if is_rest.any():
        apart = _completed(footprints, items[is_rest], roots[is_rest], limit)
        is_touching = Searcher(footprints, items[~is_rest]).any_near(items[is_rest], limit)
        roots[is_rest] = np.where(np.isin(apart, apart[is_touching]), largest, apart)
    return roots
