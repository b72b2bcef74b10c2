"""How near an assignment comes to its goal, worked out from the manifest alone."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from geomoat.compute.sparse import split_totals
from geomoat.model.arrays import DROPPED, Flags, Floats, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, listing
from geomoat.model.figures import BalanceErrors
from geomoat.model.outcome import Balance
from geomoat.problem import ITEMS, Problem
from geomoat.problem.cost import cost_of

MOST_NAMED = 5


class Balanced(NamedTuple):
    balance: Balance
    errors: BalanceErrors
    misses: tuple[Diagnostic, ...]


def check_balance(problem: Problem, assignment: Ints) -> Balanced:
    """Each split's totals against its targets, the errors, and the targets that were missed."""
    goal, actual, kept = problem.goal, problem.totals(assignment), float((assignment != DROPPED).mean())
    # What each split would hold, had it the whole dataset's mix.
    ideal = np.outer(goal.target[:, ITEMS] / len(problem), problem.measures.sum(axis=0, dtype=float)) * kept
    relative = np.abs(actual - ideal) / np.where(ideal > 0, ideal, np.nan)
    mix_error, size_error = (np.nanmean(relative), np.nanmax(relative[:, ITEMS])) if kept else (1, 1)
    error = cost_of(goal, actual, kept).error
    misses = *_off_size(problem, actual, kept), *_missing_classes(problem, actual)
    target, sums = goal.target * kept, {}
    for measure, (column, values) in problem.summed_values.items():  # the measure is shifted and scaled
        totals = np.bincount(assignment - DROPPED, np.nan_to_num(values), len(problem.splits) + 1)
        actual[:, measure] = totals[1:]
        sums[column] = dict(zip(problem.splits, totals[1:].tolist(), strict=True))
        target[:, measure] *= totals.sum() / goal.target[:, measure].sum()
    errors = BalanceErrors(error, float(mix_error), float(size_error), sums or None)
    return Balanced(Balance(problem.measure_names, actual, target), errors, misses)


def with_unbalanced(balance: Balance, catalog: Catalog, assignment: Ints, is_extra: Flags) -> Balance:
    """The balance with items that had no target, added alike to what each split holds and to what it should."""
    measures = hstack([csr_array(np.ones((len(catalog), 1))), catalog.counts], "csr")
    extra = split_totals(measures, np.where(is_extra, assignment, DROPPED), len(balance.actual))
    extra = np.pad(extra, ((0, 0), (0, len(balance.measures) - extra.shape[1])))
    return Balance(balance.measures, balance.actual + extra, balance.target + extra)


def _off_size(problem: Problem, actual: Floats, kept: float) -> Iterator[Diagnostic]:
    """A miss for each measure of size whose shares are outside the tolerance."""
    goal = problem.goal
    for measure in np.flatnonzero(np.isfinite(goal.high).any(axis=0)):
        if cost_of(goal.only(int(measure)), actual[:, [measure]], kept).breach:
            got, asked = (values[:, measure] / max(values[:, measure].sum(), 1e-12) for values in (actual, goal.low))
            worst = np.sort(np.argsort(-np.abs(got - asked) / np.maximum(asked, 1e-12), kind="stable")[:4])
            shares = ", ".join(f"{problem.splits[s]} {got[s]:.1%} for {asked[s]:.1%}" for s in worst)
            template = "The shares of {measure} are more than 5% off: {shares}."
            yield Diagnostic("off_size", template, measure=problem.measure_names[measure], shares=shares)


def _missing_classes(problem: Problem, actual: Floats) -> Iterator[Diagnostic]:
    absent = (problem.goal.needed > 0) & (problem.goal.target > 0) & (actual == 0)
    for split in np.flatnonzero(absent.any(axis=1))[:MOST_NAMED]:
        classes = [problem.measure_names[measure] for measure in np.flatnonzero(absent[split])]
        more = f" and {len(classes) - MOST_NAMED:,} more classes" if len(classes) > MOST_NAMED else ""
        named = listing(classes[:MOST_NAMED]) + more
        yield Diagnostic("missing_classes", "{split} has no {classes}.", split=problem.splits[split], classes=named)
