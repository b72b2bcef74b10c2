"""How near an assignment comes to its goal, worked out from the manifest alone."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from geomoat.compute.sparse import split_totals
from geomoat.model.arrays import DROPPED, Flags, Floats, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, counted, joined, listing, titled
from geomoat.model.figures import BalanceErrors
from geomoat.model.outcome import Balance, Outcome
from geomoat.model.partition import TRAIN, Partition
from geomoat.problem import ITEMS, Problem
from geomoat.problem.cost import cost_of
from geomoat.problem.goal import SIZE_TOLERANCE

MOST_SPLITS_NAMED = 3
MOST_UNSCORED_SPLITS = 2


class Balanced(NamedTuple):
    balance: Balance
    errors: BalanceErrors
    misses: tuple[Diagnostic, ...]


def check_balance(problem: Problem, assignment: Ints) -> Balanced:
    """Each split's totals against its targets, the errors, and the targets that were missed."""
    goal, actual, kept = problem.goal, problem.totals(assignment), float((assignment != DROPPED).mean())
    # What each split would hold, had it the whole dataset's mix.
    ideal = np.outer(goal.target[:, ITEMS] / len(problem), problem.totals(np.zeros(len(problem), np.int32))[0]) * kept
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
            errors = np.abs(got - asked) / np.maximum(asked, 1e-12)
            worst = np.argsort(-errors, kind="stable")[: max(1, np.count_nonzero(errors > SIZE_TOLERANCE))]
            shares = (
                f"{titled('split', problem.splits[s])} has {got[s]:.1%} in place of {asked[s]:.1%}" for s in worst
            )
            values = {"measure": problem.measure_names[measure], "shares": joined(shares, most=MOST_SPLITS_NAMED)}
            yield Diagnostic("off_size", "The shares of {measure} are more than 5% off: {shares}.", **values)


def _missing_classes(problem: Problem, actual: Floats) -> Iterator[Diagnostic]:
    """Those of training only, since the verdict names what a held-out split lacks."""
    goal, training = problem.goal, problem.splits[problem.training]
    is_absent = (goal.needed > 0) & (goal.target > 0) & (actual == 0)
    absent = _by_split(is_absent, problem.splits, problem.measure_names, goal.target.sum(axis=0))
    if training in absent and (training == TRAIN or not problem.folds):
        yield unlearnt_classes(training, absent[training])


def unlearnt_classes(split: str, classes: Sequence[str]) -> Diagnostic:
    """The miss of a training split that lacks these classes."""
    template = "A model cannot learn the classes that {split} lacks: {classes}."
    return Diagnostic("missing_classes", template, split=titled("split", split), classes=listing(classes))


def absent_classes(catalog: Catalog, partition: Partition, balance: Balance) -> dict[str, list[str]]:
    """For each split that lacks some of the dataset's classes: those classes, the commonest first."""
    classes = slice(1, 1 + len(catalog.classes))
    totals = balance.target[:, classes].sum(axis=0)
    return _by_split((balance.actual[:, classes] == 0) & (totals > 0), partition.splits, catalog.classes, totals)


def absences(outcome: Outcome) -> dict[str, list[str]]:
    """For each split that lacks some classes: those classes, the commonest first."""
    if outcome.balance is None or outcome.partition is None or outcome.partition.has_too_many_to_show:
        return {}
    return absent_classes(outcome.catalog, outcome.partition, outcome.balance)


def unscored_classes(catalog: Catalog, partition: Partition, balance: Balance) -> Iterator[Diagnostic]:
    """The part of a verdict that names the classes which a held-out split lacks, however small their targets."""
    absent = absent_classes(catalog, partition, balance)
    total = int(balance.target[:, 1 : 1 + len(catalog.classes)].any(axis=0).sum())
    lacking = (name for name in partition.held_out if name in absent)
    worst = sorted(lacking, key=lambda name: (name != "test", name in partition.folds, -len(absent[name])))
    for position, name in enumerate(worst[:MOST_UNSCORED_SPLITS]):
        template = "{count:,} of {total} cannot be scored in {split}, which has no {classes}."
        template = "In {split}, {count:,} cannot be scored: {classes}." if position else template
        values = {
            "count": len(absent[name]),
            "total": counted(total, "class", "classes") + " in use" * (total < len(catalog.classes)),
            "split": titled("split", name),
        }
        yield Diagnostic("unscored_classes", template, classes=listing(absent[name]), **values)
    if others := worst[MOST_UNSCORED_SPLITS:]:
        template = "Classes are missing from {splits} too."
        yield Diagnostic(
            "unscored_classes",
            template,
            splits=joined((titled("split", name) for name in others), most=MOST_SPLITS_NAMED),
        )


def _by_split(flags: Flags, splits: Sequence[str], names: Sequence[str], totals: Floats) -> dict[str, list[str]]:
    """The names of each split's flagged measures, those with the largest totals first."""
    order = np.argsort(-totals, kind="stable")
    rows = zip(splits, flags[:, order], strict=True)
    return {split: [names[measure] for measure in order[row]] for split, row in rows if row.any()}
