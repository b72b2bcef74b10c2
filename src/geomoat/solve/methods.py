"""What every method needs first: pins turned into limits, hopeless items set aside, and folds solved on their own."""

from collections.abc import Callable
from dataclasses import replace
from pkgutil import resolve_name

import numpy as np

from geomoat.arrays import DROPPED
from geomoat.errors import InfeasibleError, InputError
from geomoat.problem import ITEMS, Goal, Problem, Separation, Solution
from geomoat.settings.methods import METHODS
from geomoat.solve import joint, projects
from geomoat.solve.exactly import clashing

Solver = Callable[[Problem, np.random.SeedSequence, float], Solution]


def search(problem: Problem, seed: np.random.SeedSequence, effort: float) -> Solution:
    if problem.projects is not None:
        return projects.search(problem, problem.projects, seed, effort)
    return joint.search(problem, seed, effort)


def solve(problem: Problem, method: str = "search", seed: int = 0, effort: float = 1.0) -> Solution:
    """No leak, every pin and no needless drop, then the rest of the goal as far as it can be met."""
    solvers = {name: each.solver for name, each in METHODS.items() if each.solver}
    if method not in solvers:
        raise InputError(f"--method {method} does not apply here. Use one of {', '.join(solvers)}.")
    if 0 < problem.folds < len(problem.splits):
        return _folds_beside_fixed_splits(problem, method, seed, effort)
    solver: Solver = resolve_name(f"geomoat.solve.{solvers[method]}")
    problem = _limited_by_pins(problem)
    if problem.allowed is None or problem.allowed.any(axis=1).all():
        solution = solver(problem, np.random.SeedSequence(seed), effort)
    else:
        items, solution = np.flatnonzero(problem.allowed.any(axis=1)), Solution(np.full(len(problem), DROPPED))
        if len(items):
            kept = len(items) / len(problem)
            rest = problem.take(items, problem.goal.scaled(kept))
            rest = replace(rest, max_drop=max(0, 1 - (1 - problem.max_drop) / kept))
            solution.labels[items] = solver(rest, np.random.SeedSequence(seed), effort).labels
    _refuse_empty_splits(problem, solution)
    return solution


def _limited_by_pins(problem: Problem) -> Problem:
    """Whatever clashes with a pinned item has only that item's split open, so no search can displace a pin."""
    if problem.pinned is None:
        return problem
    shape, everything = (len(problem), len(problem.splits)), np.arange(len(problem))
    allowed = np.ones(shape, bool) if problem.allowed is None else problem.allowed.copy()
    separation = Separation(problem.separation.groups) if problem.folds else problem.separation
    loose, pinned = everything[problem.pinned < 0], everything[problem.pinned >= 0]
    for split in np.unique(problem.pinned[pinned]):
        near = loose[clashing(separation, loose, np.flatnonzero(problem.pinned == split))]
        allowed[near] &= np.arange(shape[1]) == split
    allowed[pinned] = np.arange(shape[1]) == problem.pinned[pinned, None]
    return replace(problem, allowed=allowed)


def _folds_beside_fixed_splits(problem: Problem, method: str, seed: int, effort: float) -> Solution:
    """First set the fixed splits apart from all the folds together, then divide what is left for training."""
    folds, goal = problem.folds, problem.goal
    pooled = np.append(np.maximum(0, np.arange(len(problem.splits)) - folds + 1), DROPPED)  # indexed by split
    starts = np.r_[0, folds : len(problem.splits)]
    target, low, high, needed = (
        np.add.reduceat(field, starts) for field in (goal.target, goal.low, goal.high, goal.needed)
    )
    weight = goal.weight[starts] * np.maximum(1, goal.target[starts]) / np.maximum(1, target)
    first = replace(
        problem,
        splits=("train", *problem.splits[folds:]),
        goal=goal._replace(target=target, weight=weight, low=low, high=high, needed=needed),
        allowed=None if problem.allowed is None else np.logical_or.reduceat(problem.allowed, starts, axis=1),
        pinned=None if problem.pinned is None else pooled[problem.pinned],
        previous=None if problem.previous is None else pooled[problem.previous],
        drop_cost=problem.drop_cost * folds,
        folds=0,
    )
    labels = solve(first, method, seed, effort).labels
    training = np.flatnonzero(labels == 0)
    of_folds = Goal._make([*(field[:folds] for field in goal[:5]), *goal[5:]])
    second = problem.take(training, of_folds.scaled(first.totals(labels)[0] / np.maximum(target[0], 1e-12)))
    second = replace(
        second,
        splits=problem.splits[:folds],
        allowed=None if second.allowed is None else second.allowed[:, :folds],
        previous=None if second.previous is None else np.where(second.previous < folds, second.previous, -1),
    )
    labels = np.where(labels > 0, labels + folds - 1, labels)
    labels[training] = solve(second, method, seed, effort).labels
    return Solution(labels)


def _refuse_empty_splits(problem: Problem, solution: Solution) -> None:
    sizes = np.bincount(solution.labels + 1, minlength=len(problem.splits) + 1)[1:]
    for split in np.flatnonzero((sizes == 0) & (problem.goal.target[:, ITEMS] > 0)):
        if problem.allowed is not None and not problem.allowed[:, split].any():
            cause = "No item is open to it: loosen --only, or pin fewer items to the other splits."
        else:
            cause = "The items are too closely linked, or too near each other, for this many splits."
        raise InfeasibleError(f"{problem.splits[split]} would be empty. {cause}")
