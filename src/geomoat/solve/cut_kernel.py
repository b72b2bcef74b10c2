"""The compiled branch and bound of `cuts`: it lists the assignments that drop a given number of items.

Splits are decided one to a level, the largest first. A level divides its region into the split's part, the rest that
is left for later levels, and the dropped items between the two. The rest is the small side, so it is what grows: each
branch puts an item in the rest or bars it from there. The rest grows in pieces, which share no dropped item.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from geomoat.compute.bitsets import NO_MEMBER, Bits, add, first_shared, lowest, remove, shared
from geomoat.compute.compiled import inner, kernel
from geomoat.model.arrays import Floats, Ints
from geomoat.problem.cost import NOISE, TARGET, WEIGHT, combined_error, term

POSSIBLE, REST, BARRED, CHECKED = range(4)
"""A node's sets: what the split may still take, the rest, what may not join it, and the drops known to be needed."""
DROPS, FRONTIER, SPARE = range(3)
"""The sets in `Tree.scratch`. The frontier is what the split cannot take, and is not yet dropped or in the rest."""
BUDGET, LEAST, MOST = range(3)
"""A level's limits: the drops that are left, and the size of its split."""
NODES, STEPS, FIRST_SEED = range(3)
DEAD_END = -2


class Graph(NamedTuple):
    """A problem with one number of drops. Its splits are in the order of the levels."""

    near: Bits
    """For each item: itself and what conflicts with it."""
    two_steps: Bits
    """For each item: all that is near those."""
    allowed: Bits
    measures: Floats
    largest: Floats
    """The most that one item has of each measure."""
    terms: Floats
    kept: float
    loss: float
    """The cost of the drops."""
    low: Ints
    high: Ints
    """With `low`, each split's size."""
    fewest_drops: Ints
    """Items by counts: a rest that starts with this item, and takes so many from the first split, drops this many."""


class Tree(NamedTuple):
    """The open nodes, as a stack, and what each level has decided on the way to the top one."""

    nodes: Bits
    levels: Ints
    counts: Ints
    regions: Bits
    parts: Bits
    limits: Ints
    totals: Floats
    """The measures of each level's region."""
    tiers: Floats
    """The cost of the splits before each level."""
    seen_drops: Ints
    """As `Graph.fewest_drops`, for the pieces that were met."""
    scratch: Bits
    reach: Bits


@kernel
def plant(graph: Graph, tree: Tree, drops: int) -> bool:
    """Make the root, and say whether the sizes can hold."""
    return _open_level(graph, tree, 0, drops)


@kernel
def explore(graph: Graph, tree: Tree, best: Floats, last_step: int) -> bool:
    """Go on until `tree.parts` may cost less than `best`, which gives True, or until the nodes or steps run out."""
    return _explore(graph, tree, best, last_step)


@partial(kernel, allocates=True)
def of_many_pieces(single: Ints) -> Ints:
    """`Graph.fewest_drops`, from the same table for single pieces."""
    table, later = single.copy(), np.full(single.shape[1], len(single))
    for seed in range(len(single) - 1, -1, -1):
        for count in range(single.shape[1] - 1, 0, -1):
            for own in range(1, count):
                table[seed, count] = min(table[seed, count], single[seed, own] + later[count - own])
            later[count] = min(later[count], table[seed, count])
    return table


@inner
def _explore(graph: Graph, tree: Tree, best: Floats, last_step: int) -> bool:
    while tree.counts[NODES] and tree.counts[STEPS] < last_step:
        tree.counts[STEPS] += 1
        top = tree.counts[NODES] - 1
        node, level = tree.nodes[top], tree.levels[top]
        item = _next_item(graph, tree, node, level)
        if item >= 0:
            child = tree.nodes[top + 1]
            for place in range(node.shape[1]):
                child[POSSIBLE, place] = node[POSSIBLE, place] & ~graph.near[item, place]
                child[CHECKED, place] = node[CHECKED, place] & ~graph.two_steps[item, place]
                child[REST, place], child[BARRED, place] = node[REST, place], node[BARRED, place]
            add(child[REST], item)
            add(node[BARRED], item)
            tree.levels[top + 1], tree.counts[NODES] = level, top + 2
        else:
            tree.counts[NODES] = top
            if item == NO_MEMBER and _close_level(graph, tree, node, level, best):
                return True
    return False


@inner
def _next_item(graph: Graph, tree: Tree, node: Bits, level: int) -> int:
    """The item to branch on, after all that follows from the node; NO_MEMBER if the level is decided, or DEAD_END."""
    possible, drops, frontier = node[POSSIBLE], tree.scratch[DROPS], tree.scratch[FRONTIER]
    region, size = tree.regions[level], shared(possible, possible)
    room = size - tree.limits[level, LEAST]
    if room < 0 or not _drops_are_needed(graph, node, region, tree.scratch[SPARE]):
        return DEAD_END
    for place in range(len(region)):
        frontier[place] = region[place] & ~(possible[place] | node[REST, place] | node[BARRED, place])
    item = _costliest(graph, node, frontier, room)
    for place in range(len(region)):
        drops[place] = node[BARRED, place] & ~possible[place]
    dropped = shared(drops, drops)
    left = tree.limits[level, BUDGET] - dropped
    if left < 0:
        return DEAD_END
    if item != NO_MEMBER:
        return item if _can_close(graph, tree, node, shared(frontier, frontier) - left, room) else DEAD_END

    taken = len(graph.near) - size
    if level == 0 and taken:
        seed = tree.counts[FIRST_SEED]
        tree.seen_drops[seed, taken] = min(tree.seen_drops[seed, taken], dropped)
    _beside_drops(graph, node, drops, frontier)
    item = _costliest(graph, node, frontier, room)
    if item == NO_MEMBER:
        item = _next_seed(graph, node, level, max(1, size - tree.limits[level, MOST]), room, left)
        if level == 0 and not taken:
            tree.counts[FIRST_SEED] = item
    return DEAD_END if item == NO_MEMBER and size > tree.limits[level, MOST] else item


@inner
def _drops_are_needed(graph: Graph, node: Bits, region: Bits, common: Bits) -> bool:
    """Whether every dropped item can still conflict with the split. Items that would end that are barred."""
    for place in range(len(region)):
        unchecked = node[BARRED, place] & ~(node[POSSIBLE, place] | node[CHECKED, place])
        node[CHECKED, place] |= unchecked
        while unchecked:
            near = graph.near[lowest(unchecked, place)]
            unchecked &= unchecked - 1
            if first_shared(near, node[POSSIBLE]) == NO_MEMBER:
                return False
            _bar_common_neighbours(graph, node, region, near, common)
    return True


@inner
def _bar_common_neighbours(graph: Graph, node: Bits, region: Bits, near: Bits, common: Bits) -> None:
    """Bar what conflicts with every item of `near` that the split may take."""
    for place in range(len(region)):
        common[place] = region[place] & ~(node[BARRED, place] | node[REST, place])
    for place in range(len(region)):
        word = near[place] & node[POSSIBLE, place]
        while word:
            item, remaining = lowest(word, place), 0
            word &= word - 1
            for other in range(len(region)):
                common[other] &= graph.near[item, other]
                remaining |= common[other]
            if not remaining:
                return
    for place in range(len(region)):
        node[BARRED, place] |= common[place]


@inner
def _costliest(graph: Graph, node: Bits, items: Bits, room: int) -> int:
    """The item that would take most from the split by joining the rest. Those with no choice are decided."""
    chosen, most = NO_MEMBER, 0
    for place in range(len(items)):
        word = items[place]
        while word:
            item = lowest(word, place)
            word &= word - 1
            taken = shared(graph.near[item], node[POSSIBLE])
            if taken == 0 or taken > room:
                add(node[BARRED if taken else REST], item)
                remove(items, item)
            elif taken > most:
                chosen, most = item, taken
    return chosen


@inner
def _can_close(graph: Graph, tree: Tree, node: Bits, absorbed: int, room: int) -> bool:
    """Whether `absorbed` items of the frontier may join the rest, with no drop beyond them.

    Disjoint connected sets grow from the frontier's items in turn. Each either holds a drop or joins the rest whole,
    which one with a barred item cannot. So the smallest must fit into the room.
    """
    if absorbed <= 0:
        return True
    frontier, free, reach, growing = tree.scratch[FRONTIER], tree.scratch[SPARE], tree.reach, 0
    for place in range(len(free)):
        free[place], word = node[POSSIBLE, place], frontier[place]
        while word:
            item = lowest(word, place)
            word &= word - 1
            for other in range(len(free)):
                reach[growing, other] = graph.near[item, other]
            growing += 1
    while growing >= absorbed:
        before, growing = growing, 0
        for each in range(before):
            item, is_barred = _next_member(reach[each], free, node[BARRED])
            if item == NO_MEMBER:
                absorbed -= 1
                if not absorbed:
                    return True
                continue
            remove(free, item)
            if not is_barred:
                for place in range(len(free)):
                    reach[growing, place] = reach[each, place] | graph.near[item, place]
                growing += 1
        room -= absorbed
        if room < 0:
            break
    return False


@inner
def _next_member(reach: Bits, free: Bits, barred: Bits) -> tuple[int, bool]:
    """A free item within reach, a barred one if there is any, and whether it is barred."""
    for place in range(len(free)):
        word = reach[place] & free[place] & barred[place]
        if word:
            return lowest(word, place), True
    return first_shared(reach, free), False


@inner
def _beside_drops(graph: Graph, node: Bits, drops: Bits, found: Bits) -> None:
    """Add to `found` the undecided items that conflict with a dropped one. They would extend a piece."""
    for place in range(len(drops)):
        word = drops[place]
        while word:
            item = lowest(word, place)
            word &= word - 1
            for other in range(len(drops)):
                found[other] |= graph.near[item, other] & node[POSSIBLE, other] & ~node[BARRED, other]


@inner
def _next_seed(graph: Graph, node: Bits, level: int, least: int, most: int, drops: int) -> int:
    """The first item from which new pieces may take `least` to `most` items. Those before it are barred."""
    for place in range(node.shape[1]):
        word = node[POSSIBLE, place] & ~node[BARRED, place]
        while word:
            item = lowest(word, place)
            word &= word - 1
            for count in range(least, most + 1):
                if level or graph.fewest_drops[item, count] <= drops:
                    return item
            add(node[BARRED], item)
    return NO_MEMBER


@inner
def _open_level(graph: Graph, tree: Tree, level: int, drops: int) -> bool:
    """Push the first node of a level, if the sizes can hold."""
    region, top = tree.regions[level], tree.counts[NODES]
    least = most = shared(region, region) - drops
    for later in range(level + 1, len(graph.low)):
        least, most = least - graph.high[later], most - graph.low[later]
    least, most = max(least, graph.low[level]), min(most, graph.high[level])
    tree.limits[level, BUDGET], tree.limits[level, LEAST], tree.limits[level, MOST] = drops, least, most
    if least > most:
        return False
    for place in range(len(region)):
        tree.nodes[top, POSSIBLE, place] = region[place] & graph.allowed[level, place]
        tree.nodes[top, REST, place] = tree.nodes[top, BARRED, place] = tree.nodes[top, CHECKED, place] = 0
    tree.levels[top], tree.counts[NODES] = level, top + 1
    return True


@inner
def _close_level(graph: Graph, tree: Tree, node: Bits, level: int, best: Floats) -> bool:
    """Give the split its part, and open the next level unless the cost is too high. True for a whole assignment."""
    part, rest, last = tree.parts[level], tree.regions[level + 1], len(graph.low) - 1
    drops = tree.limits[level, BUDGET] - shared(tree.regions[level], tree.regions[level])
    for place in range(len(part)):
        part[place] = node[POSSIBLE, place]
        rest[place] = node[REST, place] & (graph.allowed[last, place] if level + 1 == last else -1)
        tree.parts[last, place] = rest[place]
    drops += shared(part, part) + shared(rest, rest)
    if level + 1 == last and drops:
        return False
    tree.counts[STEPS] += graph.measures.shape[1]
    own = tree.totals[last + 1]
    _sum_measures(graph, tree.regions[level], rest, part, tree.totals[level + 1], own)
    breach, uncovered, error = tree.tiers[level, 0], tree.tiers[level, 1], tree.tiers[level, 2]
    later_error = 0.0
    for measure in range(len(own)):
        total, later = tree.totals[level, measure] - own[measure], tree.totals[level + 1, measure]
        tiers = term(graph.terms, level, measure, total, graph.kept, graph.kept)
        breach, uncovered, error = breach + tiers[0], uncovered + tiers[1], error + tiers[2]
        if level + 1 == last:
            tiers = term(graph.terms, last, measure, later, graph.kept, graph.kept)
            breach, uncovered, error = breach + tiers[0], uncovered + tiers[1], error + tiers[2]
        else:
            later_error += _least_error(graph, level + 1, measure, later, drops)
    if not _is_below(breach, uncovered, combined_error(error + later_error, graph.loss), best):
        return False
    if level + 1 < last:
        tree.tiers[level + 1, 0], tree.tiers[level + 1, 1], tree.tiers[level + 1, 2] = breach, uncovered, error
        _open_level(graph, tree, level + 1, drops)
    return level + 1 == last


@inner
def _sum_measures(graph: Graph, region: Bits, rest: Bits, part: Bits, of_rest: Floats, outside_part: Floats) -> None:
    """Total the rest, and all of the region but the part, which is less work than the part itself."""
    for measure in range(len(of_rest)):
        of_rest[measure] = outside_part[measure] = 0
    for place in range(len(region)):
        word = region[place] & ~part[place]
        while word:
            item, is_in_rest = lowest(word, place), (rest[place] & word & -word) != 0
            word &= word - 1
            for measure in range(len(of_rest)):
                outside_part[measure] += graph.measures[item, measure]
                of_rest[measure] += is_in_rest * graph.measures[item, measure]


@inner
def _least_error(graph: Graph, level: int, measure: int, total: float, drops: int) -> float:
    """The least error of the splits from this level on, if they share this total, less so many items."""
    target, weight = 0.0, np.inf
    for later in range(level, len(graph.low)):
        target, weight = target + graph.terms[later, measure, TARGET], min(weight, graph.terms[later, measure, WEIGHT])
    miss = max(0.0, target - total / graph.kept, (total - drops * graph.largest[measure]) / graph.kept - target)
    return float(weight * miss)


@inner
def _is_below(breach: float, uncovered: float, error: float, best: Floats) -> bool:
    if abs(breach - best[0]) > 2 * NOISE:
        return bool(breach < best[0])
    if abs(uncovered - best[1]) > 2 * NOISE:
        return bool(uncovered < best[1])
    return bool(error < best[2] - NOISE)
