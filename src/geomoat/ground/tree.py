"""A k-d tree over the centres of footprints. It is sorted once, and then serves every subset of them.

Node 1 is the root, and node k has the children 2k and 2k + 1. A *position* is an item's place in the tree's order.
"""

from __future__ import annotations

from math import inf
from typing import NamedTuple

import numpy as np

from geomoat.arrays import Flags, Floats, Ints
from geomoat.compiled import inner, kernel
from geomoat.workers import on_threads

LEAF = 16
SUBTREE = 1 << 16
SAMPLE = 24


class Tree(NamedTuple):
    order: Ints
    """The item at each position."""
    positions: Ints
    leaves: int

    @classmethod
    def over(cls, centres: Floats) -> Tree:
        count = len(centres)
        leaves = 1 << (max(count - 1, 0) // LEAF).bit_length()
        order, keys = np.arange(count, dtype=np.int32), np.empty(count)
        width = 1
        while count > width * SUBTREE:
            on_threads(lambda node: _divide(centres, order, keys, leaves, node, 2 * node), range(width, 2 * width))
            width *= 2
        on_threads(lambda node: _divide(centres, order, keys, leaves, node, leaves), range(width, 2 * width))
        positions = np.empty(count, np.int32)
        positions[order] = np.arange(count, dtype=np.int32)
        return cls(order, positions, leaves)

    def members(self, items: Ints) -> Flags:
        """By position: whether it holds one of the items."""
        flags = np.zeros(len(self.order), bool)
        flags[self.positions[items]] = True
        return flags


@inner
def leaf_start(leaf: int, leaves: int, count: int) -> int:
    return (leaf - leaves) * count // leaves


@inner
def _widest_axis(centres: Floats, order: Ints, start: int, stop: int) -> int:
    widest, width = 0, -1.0
    for axis in range(3):
        low, high = inf, -inf
        for position in range(start, stop, 1 + (stop - start) // SAMPLE):
            value = centres[order[position], axis]
            low, high = min(low, value), max(high, value)
        if high - low > width:
            widest, width = axis, high - low
    return widest


@inner
def _select(keys: Floats, order: Ints, low: int, high: int, middle: int) -> None:
    """Hoare's selection: no key before `middle` ends up greater than one after it."""
    draw = high
    while low < high:
        draw = (draw * 1103515245 + 12345) & 0x7FFFFFFF
        pivot, left, right = keys[low + draw % (high - low + 1)], low, high
        while left <= right:
            while keys[left] < pivot:
                left += 1
            while keys[right] > pivot:
                right -= 1
            if left <= right:
                keys[left], keys[right] = keys[right], keys[left]
                order[left], order[right] = order[right], order[left]
                left, right = left + 1, right - 1
        if right < middle:
            low = left
        if middle < left:
            high = right


@kernel
def _divide(centres: Floats, order: Ints, keys: Floats, leaves: int, root: int, until: int) -> None:
    """Halve the root and those of its descendants that are numbered below `until`."""
    span, width = leaves, 1
    while root * span >= 2 * leaves:
        span //= 2
    while root * width < until:
        for node in range(root * width, (root + 1) * width):
            start, stop = leaf_start(node * span, leaves, len(order)), leaf_start((node + 1) * span, leaves, len(order))
            axis = _widest_axis(centres, order, start, stop)
            for position in range(start, stop):
                keys[position] = centres[order[position], axis]
            _select(keys, order, start, stop - 1, leaf_start(node * span + span // 2, leaves, len(order)))
        span, width = span // 2, width * 2
