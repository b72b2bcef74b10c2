"""Solving a problem at one buffer, and finding the widest buffer that it affords."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from geomoat.arrays import DROPPED, Ints
from geomoat.check.balance import imbalance
from geomoat.errors import InfeasibleError
from geomoat.problem import Problem, Solution
from geomoat.solve import solve
from geomoat.solve.exactly import fold_exclusions, rank

QUICK = 0.06
"""The share of the effort that goes into trying one buffer."""
POOR_BALANCE = 0.2
"""Beyond this imbalance, a held-out split says little about the whole dataset."""
CLOSE_ENOUGH = 1.15
NARROWEST = 1e-5
"""As a share of the first buffer tried."""


class Attempt(NamedTuple):
    problem: Problem
    solution: Solution
    exclusions: list[Ints]
    """For each fold, the items that are cut from its training side."""
    lost: float
    """The share of items that is dropped, or cut from the average fold's training side."""
    breach: float
    """How far sizes and places are from what was asked; 0 if they hold."""
    imbalance: float

    @property
    def buffer(self) -> float:
        return self.problem.separation.buffer

    @classmethod
    def of(cls, problem: Problem, solution: Solution) -> "Attempt":
        labels, folds = solution.labels, problem.folds
        exclusions = fold_exclusions(problem.separation, labels, folds) if folds else []
        cuts = list(map(len, exclusions))
        sizes = np.bincount(labels[labels != DROPPED], minlength=folds)[:folds]
        for fold in np.flatnonzero(sizes + cuts == sizes.sum()):
            raise InfeasibleError(
                f"{problem.splits[fold]} would have nothing to train on: every item of the other folds is too near it, "
                "or shares a feature with it."
            )
        lost = (int((labels == DROPPED).sum()) + sum(cuts) / max(1, folds)) / len(labels)
        return cls(
            problem,
            solution,
            exclusions,
            lost,
            rank(replace(problem, max_drop=1.0, folds=0), labels).breach,
            imbalance(problem, problem.totals(labels)),
        )

    def affords(self, max_drop: float, breach: float = 0.0) -> bool:
        return self.lost <= max_drop + 1e-12 and self.breach <= breach


Trial = Callable[[float, float], Attempt]
"""From a buffer and a share of the effort to an attempt. Raises InfeasibleError where there is no split at all."""


def attempt(problem: Problem, method: str, seed: int, effort: float) -> Attempt:
    return Attempt.of(problem, solve(problem, method, seed, effort))


def tried(trial: Trial, buffer: float, effort: float = QUICK) -> Attempt | None:
    try:
        return trial(buffer, effort)
    except InfeasibleError:
        return None


def widest_below(trial: Trial, too_wide: float, max_drop: float, most_imbalance: float = np.inf) -> Attempt:
    """The widest buffer within these limits. Sizes and balance may be as poor as they are with no buffer at all."""
    best = trial(0.0, QUICK)
    most_imbalance = max(most_imbalance, 1.5 * best.imbalance)
    breach, floor = best.breach * 1.1, too_wide * NARROWEST
    while best.lost <= max_drop and too_wide > max(best.buffer * CLOSE_ENOUGH, floor):
        buffer = round_figure((best.buffer * too_wide) ** 0.5 if best.buffer else too_wide / 4)
        if not best.buffer < buffer < too_wide:
            break
        found = tried(trial, buffer)
        if found and found.affords(max_drop, breach) and found.imbalance <= most_imbalance:
            best = found
        else:
            too_wide = buffer
    return best


def round_figure(distance: float) -> float:
    """Up to two significant digits, so that the buffer that is shown is the one that was used."""
    step = 10.0 ** (np.floor(np.log10(distance)) - 1)
    return float(f"{np.ceil(distance / step - 1e-9) * step:.2g}")
