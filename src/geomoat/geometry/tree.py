"""A k-d tree over the centres of footprints. It is sorted once, and then serves every subset of them.

Node 1 is the root, and node k has the children 2k and 2k + 1. A *position* is an item's place in the tree's order.
"""

from __future__ import annotations

from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from geomoat.compute.compiled import inner, kernel
from geomoat.compute.workers import on_threads
from geomoat.model.arrays import Flags, Floats, Ints

LEAF, LARGE_TREE = 16, 1 << 22
"""The most items in a leaf. In a tree of more than so many items it is twice that, which halves the nodes' memory."""
SUBTREE = 1 << 16
"""The most items in a subtree that one thread builds."""
AXIS_SAMPLES = 24
"""About how many points are sampled to choose the axis to split on."""


class KDTree(NamedTuple):
    order: Ints
    """The item at each position."""
    positions: Ints
    levels: int
    """The number of levels below the root."""

    @classmethod
    def over(cls, centres: Floats) -> KDTree:
        count = len(centres)
        levels = (max(count - 1, 0) // LEAF).bit_length() - (count > LARGE_TREE)
        top = (count // SUBTREE).bit_length()
        order, keys = np.arange(count, dtype=np.int32), np.empty(count)
        for level in range(top + 1):  # the top levels one at a time, then each subtree whole
            divide = partial(_divide, centres, order, keys, levels, level, level + 1 if level < top else levels)
            on_threads(divide, range(1 << level, 2 << level))
        positions = np.empty(count, np.int32)
        positions[order] = np.arange(count, dtype=np.int32)
        return cls(order, positions, levels)

    def members(self, items: Ints) -> Flags:
        """For each position, whether it holds one of the items."""
        flags = np.zeros(len(self.order), bool)
        flags[self.positions[items]] = True
        return flags


@inner
def leaf_start(leaf: int, levels: int, count: int) -> int:
    """The first position in a leaf."""
    return (leaf - (1 << levels)) * count >> levels


@inner
def _widest_axis(centres: Floats, order: Ints, start: int, stop: int) -> int:
    widest, width = 0, -1.0
    for axis in range(3):
        low, high = inf, -inf
        for position in range(start, stop, 1 + (stop - start) // AXIS_SAMPLES):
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
def _divide(centres: Floats, order: Ints, keys: Floats, levels: int, own_level: int, until: int, root: int) -> None:
    """Split `root` and its descendants at their medians, from `own_level` down to the level before `until`."""
    count = len(order)
    for level in range(own_level, until):
        height = levels - level
        for node in range(root << (level - own_level), (root + 1) << (level - own_level)):
            start, stop = leaf_start(node << height, levels, count), leaf_start((node + 1) << height, levels, count)
            axis = _widest_axis(centres, order, start, stop)
            for position in range(start, stop):
                keys[position] = centres[order[position], axis]
            _select(keys, order, start, stop - 1, leaf_start((2 * node + 1) << (height - 1), levels, count))
