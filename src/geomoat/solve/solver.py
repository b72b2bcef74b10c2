"""Runs a method, after what every method needs: pins turned into open splits, and items with none set aside."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pkgutil import resolve_name
from typing import Self

import numpy as np

from geomoat.model.arrays import DROPPED
from geomoat.model.diagnostics import option
from geomoat.model.errors import InfeasibleError
from geomoat.model.options import Method, OptionSet
from geomoat.model.stages import SearchOptions
from geomoat.problem import ITEMS, Goal, Problem, Restrictions
from geomoat.solve.candidate import Candidate
from geomoat.solve.periods import split_in_time
from geomoat.solve.projects import search_within
from geomoat.solve.search import search_all


def search(problem: Problem, seed: np.random.SeedSequence, effort: float) -> Candidate:
    """The default method."""
    if problem.projects is None:
        return search_all(problem, seed, effort)
    return search_within(problem, problem.projects, seed, effort)


@dataclass(frozen=True)
class Solver:
    """A method, with its seed and its effort."""

    method: Callable[[Problem, np.random.SeedSequence, float], Candidate] = search
    seed: int = 0
    effort: float = 1.0
    is_published: bool = False
    """Whether the method reproduces a published procedure, whose misses are reported and never stop a run."""
    prepares: bool = True
    """False if the method gets the problem just as it was posed."""

    @classmethod
    def of(cls, method: Method, options: SearchOptions, own_options: OptionSet | None = None) -> Self:
        function = resolve_name(method.function)
        function = function if own_options is None else partial(function, options=own_options)
        return cls(function, options.seed, options.effort, method.is_published, prepares=not method.is_published)

    def solve(self, problem: Problem, share_of_effort: float = 1.0) -> Candidate:
        """An assignment with no leak, no broken pin and no needless drop, as near to the goal as was found."""
        solver = replace(self, effort=self.effort * share_of_effort)
        found = replace(solver._prepare_and_run(problem), problem=problem) if self.prepares else solver._run(problem)
        refuse_empty_training(found)
        return found

    def _run(self, problem: Problem) -> Candidate:
        return self.method(problem, np.random.SeedSequence(self.seed), self.effort)

    def _prepare_and_run(self, problem: Problem) -> Candidate:
        """Run the method on the items that have a split open to them, and drop the rest."""
        if 0 < problem.folds < len(problem.splits):
            return self._folds_beside_fixed_splits(problem)
        if problem.separation.time:
            return split_in_time(replace(problem, projects=None), self._prepare_and_run)
        if problem.restrictions.pinned is not None:
            closed = problem.restrictions.closed_by_pins(problem.separation, len(problem.splits), problem.folds)
            problem = replace(problem, restrictions=closed)
        allowed = problem.restrictions.allowed
        if allowed is None or allowed.any(axis=1).all():
            found = self._run(problem)
        else:
            items, assignment = np.flatnonzero(allowed.any(axis=1)), np.full(len(problem), DROPPED)
            if len(items):
                kept = len(items) / len(problem)
                rest = problem.take(items, problem.goal.scaled(kept))
                rest = replace(rest, max_drop=max(0, 1 - (1 - problem.max_drop) / kept))
                assignment[items] = self._run(rest).assignment
            found = Candidate(problem, assignment)
        _refuse_empty_splits(problem, found)
        return found

    def _folds_beside_fixed_splits(self, problem: Problem) -> Candidate:
        """First set the fixed splits apart from all the folds together, then divide what is left into folds."""
        folds, goal, restrictions = problem.folds, problem.goal, problem.restrictions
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
            restrictions=Restrictions(
                None if restrictions.allowed is None else np.logical_or.reduceat(restrictions.allowed, starts, axis=1),
                None if restrictions.pinned is None else pooled[restrictions.pinned],
                None if restrictions.previous is None else pooled[restrictions.previous],
            ),
            drop_cost=problem.drop_cost * folds,
            folds=0,
            folds_in_places=False,
        )
        assignment = self._prepare_and_run(first).assignment
        training = np.flatnonzero(assignment == 0)
        of_folds = Goal._make([*(field[:folds] for field in goal[:5]), *goal[5:]])
        second = problem.take(training, of_folds.scaled(first.totals(assignment)[0] / np.maximum(target[0], 1e-12)))
        restrictions = second.restrictions
        second = replace(second, splits=problem.splits[:folds]).restricted(
            allowed=None if restrictions.allowed is None else restrictions.allowed[:, :folds],
            previous=None
            if restrictions.previous is None
            else np.where(restrictions.previous < folds, restrictions.previous, -1),
        )
        assignment = np.where(assignment > 0, assignment + folds - 1, assignment)
        assignment[training] = self._prepare_and_run(second).assignment
        return Candidate(problem, assignment)


def refuse_empty_training(found: Candidate) -> None:
    """Raise if a fold's exclusions leave it nothing to train on."""
    if not found.exclusions:
        return
    sizes = dict(zip(found.problem.splits, found.totals[: found.problem.folds, ITEMS], strict=False))
    total = sum(sizes.values())
    for fold, excluded in found.exclusions.items():
        if sizes[fold] + len(excluded) == total:
            time = found.problem.separation.time
            cause = "within its time gap" if time else "shares a feature with it"
            raise InfeasibleError(
                f"{fold} would have nothing to train on: every item of the other folds is too near it, or {cause}.",
                *[f"Shorten {option('time_gap')}, or ask for fewer {option('folds')}."] * bool(time and time.gap),
            )


def _refuse_empty_splits(problem: Problem, found: Candidate) -> None:
    allowed, sizes = problem.restrictions.allowed, np.bincount(found.assignment + 1, minlength=len(problem.splits) + 1)
    for split in np.flatnonzero((sizes[1:] == 0) & (problem.goal.target[:, ITEMS] > 0)):
        empty = f"{problem.splits[split]} would be empty."
        if allowed is not None and not allowed[:, split].any():
            raise InfeasibleError(
                f"{empty} No item is open to it: loosen {option('only')}, or pin fewer items to the other splits."
            )
        cause = "The items are too closely linked, or too near each other, for this many splits."
        raise InfeasibleError(f"{empty} {cause}", *fewer_splits(problem))


def fewer_splits(problem: Problem) -> list[str]:
    """The remedy of asking for fewer splits, unless there are only two, or an earlier choice has fixed them."""
    if len(problem.splits) < 3 or problem.restrictions.pinned is not None or problem.restrictions.previous is not None:
        return []
    return [f"Fewer splits may fit: try {option('folds', 2) if problem.folds > 2 else option('ratios', '80/20')}."]
