"""The best assignment where items may be dropped, by branch and bound.

An integer program cannot prove this: its relaxation puts a share of every item in every split, and so drops nothing.
Here the assignments are listed by their number of drops, from none upwards. That number fixes the sizes and the cost of
the drops, and the listing ends when the drops alone cost more than the best assignment does.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from geomoat.compute.bitsets import packed, unpacked
from geomoat.model.arrays import DROPPED, Flags, Ints
from geomoat.problem import ITEMS, Problem
from geomoat.problem.cost import NOISE, terms_of
from geomoat.solve.candidate import DROP_BREACH, Candidate, by_priority, restore_drops
from geomoat.solve.cut_kernel import LEAST, NODES, STEPS, Graph, Tree, explore, of_many_pieces, plant

STEPS_AT_ONCE = 500_000
"""Compiled code cannot be interrupted, so it returns this often."""
STEPS_OF_SCORING = 5000
"""What scoring one assignment in full counts as."""


class Proof(NamedTuple):
    """The best assignment that was found, and how much better any can be."""

    best: Candidate
    bound: float
    """No assignment that does as well on sizes and coverage has a lower `cost.error`."""
    is_complete: bool
    steps: int


def best_cut(start: Candidate, most_steps: int) -> Proof:
    """The assignment of least `Candidate.cost` with no leak and no needless drop, or the best within the steps."""
    problem, best, count = start.problem, start, len(start.problem)
    near, splits = _conflict_matrix(problem), np.array(by_priority(problem)[::-1])
    # In this order the items sweep over the ground, so what earlier branches have ruled out lies together.
    items = reverse_cuthill_mckee(csr_array(near), symmetric_mode=True)
    graph = _graph_of(problem, near[items][:, items], items, splits)
    tree = _tree_for(graph)
    for drops in range(count):
        loss, excess = problem.drop_cost * drops, DROP_BREACH * max(0.0, drops / count - problem.max_drop)
        if (round(excess, 9), 0, loss) >= best.cost:
            break
        low, high = _size_limits(problem, 1 - drops / count, best.cost.breach - excess)
        graph = graph._replace(kept=1 - drops / count, loss=loss, low=low[splits], high=high[splits])
        if not plant(graph, tree, drops):
            continue
        tree.seen_drops[:] = drops + 1
        while tree.counts[NODES]:
            if (steps := int(tree.counts[STEPS])) >= most_steps:
                return Proof(best, min(loss, best.cost.error), False, steps)
            if explore(graph, tree, np.subtract(best.cost, (excess, 0, 0)), min(most_steps, steps + STEPS_AT_ONCE)):
                assignment, (levels, members) = np.full(count, DROPPED), unpacked(tree.parts, count).nonzero()
                assignment[items[members]] = splits[levels]
                best = min(best, Candidate(problem, restore_drops(problem, assignment)), key=lambda each: each.cost)
                tree.counts[STEPS] += STEPS_OF_SCORING
        if (graph.allowed[0] == tree.regions[0]).all():  # otherwise not every piece was met
            known = slice(count - tree.limits[0, LEAST] + 1)
            graph.fewest_drops[:] = 0
            graph.fewest_drops[:, known] = of_many_pieces(tree.seen_drops[:, known].copy())
    return Proof(best, best.cost.error, True, int(tree.counts[STEPS]))


def _conflict_matrix(problem: Problem) -> Flags:
    """Items by items: which may not be in different splits."""
    items = np.arange(len(problem))
    near = np.array([problem.separation.conflicts(items, items[[item]]) for item in items])
    return np.asarray(near | near.T)


def _size_limits(problem: Problem, kept: float, breach: float) -> tuple[Ints, Ints]:
    """Each split's least and greatest number of items, if it may be outside its band by this breach."""
    goal = problem.goal.only(ITEMS)
    margin = max(0.0, breach and breach + 2 * NOISE) * np.maximum(1, goal.target) + NOISE
    low = np.minimum(goal.low * kept, goal.middle * kept - goal.slack) - margin
    high = np.maximum(goal.high * kept, goal.middle * kept + goal.slack) + margin
    return np.ceil(low.clip(0)).astype(int).ravel(), high.clip(max=len(problem)).astype(int).ravel()


def _graph_of(problem: Problem, near: Flags, items: Ints, splits: Ints) -> Graph:
    """The problem with its items and splits in these orders, before the number of drops is chosen."""
    measures = problem.measures[items].toarray().astype(float)
    return Graph(
        near=packed(near),
        two_steps=packed((csr_array(near) @ csr_array(near)).toarray()),
        allowed=packed(problem.open_splits[items].T[splits]),
        measures=measures,
        largest=measures.max(axis=0),
        terms=terms_of(problem.goal)[splits],
        kept=1.0,
        loss=0.0,
        low=splits,
        high=splits,
        fewest_drops=np.zeros((len(items), len(items) + 1), int),
    )


def _tree_for(graph: Graph) -> Tree:
    (count, words), splits = graph.near.shape, len(graph.allowed)
    depth = (count + 1) * splits
    return Tree(
        nodes=np.zeros((depth, 4, words), np.int64),
        levels=np.zeros(depth, int),
        counts=np.zeros(3, int),
        regions=packed(np.ones((splits, count), bool)),
        parts=np.zeros((splits, words), np.int64),
        limits=np.zeros((splits, 3), int),
        totals=np.tile(graph.measures.sum(axis=0), (splits + 1, 1)),
        tiers=np.zeros((splits, 3)),
        seen_drops=np.zeros_like(graph.fewest_drops),
        scratch=np.zeros((3, words), np.int64),
        reach=np.zeros((count, words), np.int64),
    )
