"""Splitting within projects: each one that is large enough gives to every split, and the others go whole."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from geomoat.arrays import DROPPED, Ints
from geomoat.problem import ITEMS, Goal, Problem, Solution
from geomoat.problem.cost import cost_of
from geomoat.problem.goal import side_by_side
from geomoat.problem.separation import join
from geomoat.problem.sums import one_hot
from geomoat.solve import joint
from geomoat.workers import on_threads

MOST_DROPPED = 0.35
"""A project that would lose more than this to its own moats is too small to divide."""
LEEWAY = 0.5
"""How far a project's part in a split may be from its share, so that the parts can make up for whole projects."""


def search(problem: Problem, projects: Ints, seed: np.random.SeedSequence, effort: float) -> Solution:
    order = np.argsort(projects, kind="stable")
    members = [items for items in np.split(order, np.flatnonzero(np.diff(projects[order])) + 1)]
    problem, whole = replace(problem, projects=None), problem.measures.sum(axis=0)
    if len(members) == 1:
        return joint.search(problem, seed, effort)

    def alone(task: tuple[Ints, np.random.SeedSequence]) -> Ints | None:
        items = task[0]
        goal = problem.goal.scaled(problem.measures[items].sum(axis=0) / np.maximum(whole, 1e-12))
        part = replace(problem.take(items, goal._replace(needed=0 * goal.needed)), regions=1)
        return _divided(part, task[1], effort * (len(items) / len(problem)) ** 0.5 / 2)

    start, large, groups = np.full(len(problem), problem.main), np.full(len(problem), -1), np.arange(len(problem))
    divisions = on_threads(alone, zip(members, seed.spawn(len(members)), strict=True))
    count = 0
    for items, labels in zip(members, divisions, strict=True):
        if labels is None:
            groups[items] = items[0]
        else:
            start[items], large[items], count = labels, count, count + 1
    separation = replace(problem.separation, groups=join(problem.separation.groups, groups))
    problem = _giving_to_every_split(replace(problem, separation=separation), large, count)
    return Solution(joint.search(problem, seed, effort, [start] if count else []).labels)


def _divided(part: Problem, seed: np.random.SeedSequence, effort: float) -> Ints | None:
    """A project's own split, or None if it is too small to have one."""
    if part.goal.target[:, ITEMS].min() < 1:
        return None
    most = min(MOST_DROPPED, part.max_drop)
    labels = joint.search(replace(part, max_drop=most), seed, effort).labels
    dropped = float((labels == DROPPED).mean())
    sizes = Goal(*(field[..., :1] for field in part.goal))
    breach = cost_of(sizes, part.totals(labels)[:, :1], 1 - dropped).breach
    return labels if dropped <= most and breach < LEEWAY / 2 else None


def _giving_to_every_split(problem: Problem, large: Ints, count: int) -> Problem:
    """The problem with a measure for each large project."""
    if not count:
        return problem
    target = np.outer(problem.goal.target[:, ITEMS] / len(problem), np.bincount(large[large >= 0]))
    parts = Goal.of_totals(target)
    parts = parts._replace(weight=parts.weight / count, low=target * (1 - LEEWAY), needed=parts.needed + 1)
    measures = sparse.hstack([problem.measures, one_hot(large, count, problem.measures.dtype)], "csr")
    return replace(problem, measures=measures, goal=side_by_side(problem.goal, parts))
