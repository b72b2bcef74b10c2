"""The one walk through the tree that answers every question about neighbours."""

from math import inf, sqrt
from typing import NamedTuple

from geomoat.arrays import Floats, Ints
from geomoat.compiled import inner, kernel
from geomoat.ground.gaps import box_at, box_gap, outline_gap, touch
from geomoat.ground.index import HIGH, LOW, SAMPLE, SCATTER, Index
from geomoat.ground.outlines import Outlines, inset_of
from geomoat.ground.tree import leaf_start
from geomoat.ground.vectors import Vector, distance, row

ANY, NEAREST, LEAST, PAIRS, JOIN = range(5)
"""What to do with members whose gap is below the limit: stop at the first; keep the nearest; keep the nearest and lower
the limit for later queries; list them all; or join the components of those that come before the query."""


class Forest(NamedTuple):
    parents: Ints
    """Union-find over positions."""
    whole: Ints
    """For each node that is known to lie in one component, a position in it; otherwise -1."""


@inner
def _root(parents: Ints, position: int) -> int:
    while parents[position] != position:
        parents[position] = parents[parents[position]]
        position = parents[position]
    return position


@inner
def _already_joined(index: Index, forest: Forest, node: int, start: int, stop: int, query: int) -> bool:
    """Whether all the node's members are known to be in the query's component."""
    parents, whole = forest
    root = _root(parents, query)
    if whole[node] >= 0:
        return _root(parents, whole[node]) == root
    if stop > query:
        return False
    if 2 * node >= len(whole):
        for position in range(start, stop):
            if index.members[position] and _root(parents, position) != root:
                return False
    else:
        for child in (2 * node, 2 * node + 1):
            if index.nodes[child, SAMPLE] >= 0 and (whole[child] < 0 or _root(parents, whole[child]) != root):
                return False
    whole[node] = root
    return True


@inner
def _to_node(nodes: Floats, node: int, point: Vector) -> float:
    squared = 0.0
    for axis in range(3):
        beyond = max(nodes[node, LOW + axis] - point[axis], point[axis] - nodes[node, HIGH + axis], 0.0)
        squared += beyond * beyond
    return sqrt(squared)


@inner
def _gap(index: Index, outlines: Outlines | None, a: int, b: int, limit: float, exact: bool) -> float:
    """The gap if it is below the limit, else something that is not. Unless exact, any value below the limit will do."""
    on_earth, reach = index.on_earth, index.reach
    between, spread = distance(row(index.centres, a), row(index.centres, b)), reach[a] + reach[b]
    if between - spread > limit + touch(on_earth):
        return inf
    if between + spread < limit and not exact:
        return 0.0
    if outlines is not None:
        return outline_gap(outlines, index.centres, reach, a, b, limit, exact, on_earth)
    a_inset, b_inset = inset_of(reach[a], on_earth), inset_of(reach[b], on_earth)
    return box_gap(box_at(index.bounds, a), a_inset, box_at(index.bounds, b), b_inset, on_earth)


@kernel
def search(
    index: Index,
    outlines: Outlines | None,
    task: int,
    queries: Ints,
    gaps: Floats,
    found: Ints,
    forest: Forest,
    stack: Ints,
) -> int:
    """For each query, a position, `gaps` holds its limit, and is lowered to the gap of the item put in `found`.

    For PAIRS `found` takes the pairs and their length is returned; one above what it can hold means that it ran over.
    """
    order, nodes = index.order, index.nodes
    leaves, filled, least = len(nodes) // 2, 0, inf
    for k in range(len(queries)):
        query = queries[k]
        item, best = int(order[query]), min(gaps[k], least)
        centre, reach = row(index.centres, item), index.reach[item] + touch(index.on_earth)
        stack[0, 0], stack[0, 1], depth = 1, leaves, 1
        while depth:
            depth -= 1
            node, span = stack[depth, 0], stack[depth, 1]
            if not _to_node(nodes, node, centre) < reach + best:
                continue
            start, stop = leaf_start(node * span, leaves, len(order)), leaf_start((node + 1) * span, leaves, len(order))
            if task == JOIN and (start >= query or _already_joined(index, forest, node, start, stop, query)):
                continue
            if nodes[node, SCATTER] < inf and node < leaves:
                beyond = best + nodes[node, SCATTER]
                if _gap(index, outlines, item, int(nodes[node, SAMPLE]), beyond, False) >= beyond:
                    continue
            if node < leaves:
                near = 2 * node + (_to_node(nodes, 2 * node + 1, centre) < _to_node(nodes, 2 * node, centre))
                stack[depth, 0], stack[depth + 1, 0] = near ^ 1, near
                stack[depth, 1] = stack[depth + 1, 1] = span // 2
                depth += 2
                continue
            for position in range(start, min(stop, query) if task == JOIN else stop):
                if not index.members[position]:
                    continue
                if task == JOIN and _root(forest.parents, position) == _root(forest.parents, query):
                    continue
                gap = _gap(index, outlines, item, int(order[position]), best, task in (NEAREST, LEAST))
                if not gap < best:
                    continue
                if task == JOIN:
                    a, b = _root(forest.parents, position), _root(forest.parents, query)
                    forest.parents[max(a, b)] = min(a, b)
                elif task == PAIRS:
                    if filled == len(found):
                        return filled + 2
                    found[filled], found[filled + 1] = item, order[position]
                    filled += 2
                else:
                    best = gaps[k] = gap
                    found[k] = order[position]
                    if task == ANY or gap < 0:
                        depth = 0
                        break
        if task == LEAST:
            least = best
            if best < 0:
                break
    return filled
