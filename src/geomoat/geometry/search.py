"""The compiled traversal of the k-d tree that answers every neighbour query."""

from math import inf, sqrt
from typing import NamedTuple, cast

import numpy as np

from geomoat.compute.compiled import inner, kernel, wide
from geomoat.geometry.gaps import box_at, box_gap, outline_gap, touch_tolerance
from geomoat.geometry.index import DEVIATION, HIGH, LOW, REPRESENTATIVE, Index
from geomoat.geometry.outlines import Outlines, inset_of
from geomoat.geometry.tree import leaf_start
from geomoat.geometry.vectors import Vector, distance, dot, minus, row
from geomoat.model.arrays import Floats, Ints

ANY, NEAREST, LEAST, PAIRS, JOIN = range(5)
"""The tasks: what to do with the members whose gap to a query is below the limit.

ANY stops at the first. NEAREST keeps the nearest. LEAST does too, and lowers the limit for later queries.
PAIRS lists them all. JOIN merges the query's component with those of the members that come before it.
"""
INEXACT = cast(bool, np.False_)
"""Numba would compile a function again for a literal False."""
DONE = -inf
"""The limit of a search that has nothing more to find."""


class Forest(NamedTuple):
    """The connected components found so far by a JOIN."""

    parents: Ints
    """Union-find over positions."""
    whole: Ints
    """For each node that is known to lie in one component, a position in it; otherwise -1."""
    lowest: int
    highest: int
    """Only siblings at heights in range(lowest, highest) are searched, so that threads can take a subtree each."""


class Work(NamedTuple):
    """A batch of queries, with the arrays that receive their answers."""

    task: int
    queries: Ints
    """Positions, ascending."""
    gaps: Floats
    """Each query's limit, which is lowered to the gap of what is found."""
    found: Ints
    """An item for each query, or the pairs end to end."""
    filled: Ints
    """The length of the pairs, which is more than `found` holds if they ran over."""
    forest: Forest


@inner
def _root(parents: Ints, position: int) -> int:
    while parents[position] != position:
        parents[position] = parents[parents[position]]
        position = parents[position]
    return position


@inner
def _already_joined(index: Index, forest: Forest, node: int, start: int, stop: int, query: int) -> bool:
    """Whether all the node's members are known to be in the query's component."""
    parents, whole = forest.parents, forest.whole
    root = _root(parents, query)
    if whole[node] >= 0:
        return _root(parents, wide(whole[node])) == root
    if stop > query:
        return False
    if 2 * node >= len(whole):
        for position in range(start, stop):
            if index.members[position] and _root(parents, position) != root:
                return False
    else:
        for child in (2 * node, 2 * node + 1):
            if index.nodes[child, REPRESENTATIVE] >= 0 and (
                whole[child] < 0 or _root(parents, wide(whole[child])) != root
            ):
                return False
    whole[node] = root
    return True


@inner
def _to_node(nodes: Floats, node: int, point: Vector) -> float:
    """The distance from a point to a node's bounding box."""
    squared = 0.0
    for axis in range(3):
        beyond = max(nodes[node, LOW + axis] - point[axis], point[axis] - nodes[node, HIGH + axis], 0.0)
        squared += beyond * beyond
    return sqrt(squared)


@inner
def _gap(index: Index, outlines: Outlines | None, a: int, b: int, limit: float, exact: bool) -> float:
    """The gap between two items if it is below the limit, else any value that is not.

    Unless `exact`, any value below the limit may stand for a gap that is below it.
    """
    on_earth, reach = index.on_earth, index.reach
    between, spread = distance(row(index.centres, a), row(index.centres, b)), reach[a] + reach[b]
    if between - spread > limit + touch_tolerance(on_earth):
        return inf
    if between + spread < limit and not exact:
        return 0.0
    if outlines is not None:
        return outline_gap(outlines, index.centres, reach, a, b, limit, exact, on_earth)
    a_inset, b_inset = inset_of(reach[a], on_earth), inset_of(reach[b], on_earth)
    return box_gap(box_at(index.bounds, a), a_inset, box_at(index.bounds, b), b_inset, on_earth)


@inner
def _push(stack: Floats, depth: int, node: int, height: int, away: float) -> int:
    stack[depth, 0], stack[depth, 1], stack[depth, 2] = node, height, away
    return depth + 1


@inner
def _closest_member(index: Index, start: int, stop: int, point: Vector) -> int:
    closest, least = start, inf
    for position in range(start, stop):
        if index.members[position]:
            between = minus(row(index.centres, index.order[position]), point)
            if dot(between, between) < least:
                closest, least = position, dot(between, between)
    return closest


@inner
def _duplicates_are_beyond(index: Index, outlines: Outlines | None, node: int, item: int, limit: float) -> bool:
    """Whether the node's members are near-duplicates that all lie at least the limit from the item."""
    representative, deviation = int(index.nodes[node, REPRESENTATIVE]), index.nodes[node, DEVIATION]
    return bool(
        deviation < inf and _gap(index, outlines, item, representative, limit + deviation, INEXACT) >= limit + deviation
    )


@inner
def _scan_leaf(
    index: Index, outlines: Outlines | None, work: Work, k: int, start: int, stop: int, limit: float
) -> float:
    """Do the task for the k-th query among these positions. Returns the limit for the rest of its search."""
    task, query, parents = work.task, wide(work.queries[k]), work.forest.parents
    item, exact = wide(index.order[query]), task in (NEAREST, LEAST)
    first = _closest_member(index, start, stop, row(index.centres, item)) if exact and limit > 0 else start
    for step in range(first, first + stop - start):
        position = step if step < stop else step - stop + start
        if not index.members[position] or (task == JOIN and _root(parents, position) == _root(parents, query)):
            continue
        other = wide(index.order[position])
        gap = _gap(index, outlines, item, other, limit, exact)
        if not gap < limit:
            continue
        if task == JOIN:
            a, b = _root(parents, position), _root(parents, query)
            parents[max(a, b)] = min(a, b)
        elif task == PAIRS:
            filled = work.filled[0]
            work.filled[0] += 2
            if filled >= len(work.found):
                return DONE
            work.found[filled], work.found[filled + 1] = item, other
        else:
            work.gaps[k], work.found[k], limit = gap, other, gap
            if task == ANY or gap < 0:
                return DONE
    return limit


@kernel
def search(index: Index, outlines: Outlines | None, work: Work, stack: Floats, siblings: Floats) -> None:
    """Answer each query of `work`. `stack` and `siblings` are scratch space.

    A query is in the tree itself, so its search starts at its own leaf and climbs, trying each sibling on the way. The
    distances to the siblings are measured once for all the queries in a leaf.
    """
    nodes, levels, count, least = index.nodes, index.levels, len(index.order), inf
    leaf, leaf_first, leaf_stop, anchor = 0, 0, 0, (0.0, 0.0, 0.0)
    joining = work.task == JOIN
    lowest, highest = (work.forest.lowest, work.forest.highest) if joining else (0, levels)
    for k in range(len(work.queries)):
        query = wide(work.queries[k])
        item, limit = wide(index.order[query]), min(work.gaps[k], least)
        centre, reach = row(index.centres, item), index.reach[item] + touch_tolerance(index.on_earth)
        if not leaf_first <= query < leaf_stop:
            leaf, anchor = (1 << levels) + (((query + 1) << levels) - 1) // count, centre
            leaf_first, leaf_stop = leaf_start(leaf, levels, count), leaf_start(leaf + 1, levels, count)
            for height in range(lowest, highest):
                sibling = (leaf >> height) ^ 1
                siblings[height] = inf if joining and sibling & 1 else _to_node(nodes, sibling, anchor)
        depth = 0 if lowest else _push(stack, wide(0), leaf, wide(0), _to_node(nodes, leaf, centre))
        climbed, drift = lowest, distance(centre, anchor)
        while limit > DONE and (depth or climbed < highest):
            if not depth:
                if siblings[climbed] - drift < reach + limit:
                    sibling = (leaf >> climbed) ^ 1
                    depth = _push(stack, depth, sibling, climbed, _to_node(nodes, sibling, centre))
                climbed += 1
                continue
            depth -= 1
            if not stack[depth, 2] < reach + limit:
                continue
            node, height = int(stack[depth, 0]), int(stack[depth, 1])
            start, stop = leaf_start(node << height, levels, count), leaf_start((node + 1) << height, levels, count)
            if joining and (start >= query or _already_joined(index, work.forest, node, start, stop, query)):
                continue
            if not height:
                limit = _scan_leaf(index, outlines, work, k, start, min(stop, query) if joining else stop, limit)
            elif not _duplicates_are_beyond(index, outlines, node, item, limit):
                left, right = _to_node(nodes, 2 * node, centre), _to_node(nodes, 2 * node + 1, centre)
                depth = _push(stack, depth, 2 * node + (left <= right), height - 1, max(left, right))
                depth = _push(stack, depth, 2 * node + (left > right), height - 1, min(left, right))
        if limit == DONE and work.task in (LEAST, PAIRS):
            return
        if work.task == LEAST:
            least = limit
