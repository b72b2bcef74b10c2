"""Splitting within projects: each one that is large enough gives to every split, and the others go whole."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from geomoat.compute.sparse import join_groupings, one_hot
from geomoat.compute.workers import on_threads
from geomoat.model.arrays import DROPPED, Flags, Ints
from geomoat.problem import ITEMS, Goal, Problem
from geomoat.problem.cost import EMPTY_SPLIT, cost_of
from geomoat.problem.goal import join_goals
from geomoat.solve.candidate import Candidate, resolve_conflicts
from geomoat.solve.search import search_all
from geomoat.solve.units import merged_units

MOST_DROPPED = 0.35
"""A project that would lose more than this share to buffers within it is too small to divide."""
LEEWAY = 0.5
"""How far a project's part in a split may be from its share, so that the parts can make up for whole projects."""


def search_within(problem: Problem, projects: Ints, seed: np.random.SeedSequence, effort: float) -> Candidate:
    """Split each project alone, then search over all projects together from that start."""
    order = np.argsort(projects, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(projects[order])) + 1)
    problem, whole = replace(problem, projects=None), problem.measures.sum(axis=0)
    if len(members) == 1:
        return search_all(problem, seed, effort)

    def split_alone(task: tuple[Ints, np.random.SeedSequence]) -> Ints | None:
        items = task[0]
        goal = problem.goal.scaled(problem.measures[items].sum(axis=0) / np.maximum(whole, 1e-12))
        part = replace(problem.take(items, goal._replace(needed=0 * goal.needed)), regions=1)
        return _split_project(part, task[1], effort * (len(items) / len(problem)) ** 0.5 / 2)

    start, large = np.full(len(problem), problem.training), np.full(len(problem), -1)
    divisions = on_threads(split_alone, zip(members, seed.spawn(len(members)), strict=True))
    count = 0
    for items, assignment in zip(members, divisions, strict=True):
        if assignment is not None:
            start[items], large[items], count = assignment, count, count + 1
    problem, starts = _with_project_measures(problem, large, count), [start] if count else []
    found = search_all(_with_small_projects_whole(problem, projects, large < 0), seed, effort, starts).assignment
    if count == len(members):
        return Candidate(problem, found)
    # Keeping a project whole is only a preference: it must not drop an item, empty a split or break a restriction.
    assignment = found if problem.folds else resolve_conflicts(problem, found)
    breach = Candidate(problem, assignment).cost.breach
    if breach >= EMPTY_SPLIT or (breach and (problem.restrictions.allowed is not None or (assignment != found).any())):
        divided = search_all(problem, seed, effort, [assignment]).assignment
        assignment = divided if Candidate(problem, divided).cost.breach < breach else assignment
    return Candidate(problem, assignment)


def _with_small_projects_whole(problem: Problem, projects: Ints, small: Flags) -> Problem:
    """The problem with the small projects as groups, but for those that no one split is open to."""
    groups, allowed = problem.separation.groups, problem.restrictions.allowed
    wholes = join_groupings(groups, np.where(small, projects, projects.max() + 1 + np.arange(len(problem))))
    if allowed is not None:
        common = merged_units(problem, wholes).allowed[wholes]
        small = np.isin(wholes, wholes[small]) & common.any(axis=1)
        wholes = join_groupings(np.where(small, len(problem) + wholes, groups))
        allowed = np.where(small[:, None], common, allowed)
    return replace(problem, separation=replace(problem.separation, groups=wholes)).restricted(allowed=allowed)


def _split_project(part: Problem, seed: np.random.SeedSequence, effort: float) -> Ints | None:
    """A project's own split, or None if it is too small to have one."""
    if part.goal.target[:, ITEMS].min() < 1:
        return None
    most = min(MOST_DROPPED, part.max_drop)
    assignment = search_all(replace(part, max_drop=most), seed, effort).assignment
    dropped = float((assignment == DROPPED).mean())
    breach = cost_of(part.goal.only(ITEMS), part.totals(assignment)[:, :1], 1 - dropped).breach
    return assignment if dropped <= most and breach < LEEWAY / 2 else None


def _with_project_measures(problem: Problem, large: Ints, count: int) -> Problem:
    """The problem with a measure for each large project, which asks that it gives to every split."""
    if not count:
        return problem
    target = np.outer(problem.goal.target[:, ITEMS] / len(problem), np.bincount(large[large >= 0]))
    parts = Goal.of_totals(target)
    parts = parts._replace(weight=parts.weight / count, low=target * (1 - LEEWAY), needed=parts.needed + 1)
    measures = sparse.hstack([problem.measures, one_hot(large, count, problem.measures.dtype)], "csr")
    return replace(problem, measures=measures, goal=join_goals(problem.goal, parts))
