"""How near an assignment comes to its goal, worked out from the manifest alone."""

from typing import Any, NamedTuple

import numpy as np

from geomoat.arrays import DROPPED, Floats, Ints
from geomoat.errors import listing
from geomoat.outcome import Balance
from geomoat.problem import ITEMS, Problem
from geomoat.problem.build import ValueSum
from geomoat.problem.cost import cost_of


class BalanceFindings(NamedTuple):
    balance: Balance
    figures: dict[str, Any]
    misses: tuple[str, ...]


def judge_balance(problem: Problem, measure_names: tuple[str, ...], labels: Ints) -> BalanceFindings:
    goal, actual, kept = problem.goal, problem.totals(labels), float((labels != DROPPED).mean())
    # What each split would hold, had it the whole dataset's mix.
    ideal = np.outer(goal.target[:, ITEMS] / len(problem), problem.measures.sum(axis=0, dtype=float)) * kept
    relative = np.abs(actual - ideal) / np.where(ideal > 0, ideal, np.nan)
    figures: dict[str, Any] = {
        "error": cost_of(goal, actual, kept).error,
        "mix_error": float(np.nanmean(relative)) if kept else 1.0,
        "size_error": float(np.nanmax(relative[:, ITEMS])) if kept else 1.0,
    }
    misses = (*_off_size(problem, measure_names, actual, kept), *_absent_classes(problem, measure_names, actual))
    target = goal.target * kept
    for measure, name in enumerate(measure_names):
        if isinstance(name, ValueSum):
            sums = np.bincount(labels - DROPPED, np.nan_to_num(name.values), len(problem.splits) + 1)
            actual[:, measure] = sums[1:]
            target[:, measure] *= sums.sum() / goal.target[:, measure].sum()
            figures.setdefault("sums", {})[name.column] = dict(zip(problem.splits, sums[1:].tolist(), strict=True))
    return BalanceFindings(Balance(tuple(map(str, measure_names)), actual, target), figures, misses)


def imbalance(problem: Problem, totals: Floats) -> float:
    """The worst split's mean relative miss, each measure counting by the items that have it: rare classes hardly do."""
    holders = np.bincount(problem.measures[:: 1 + len(problem) // 200_000].indices, minlength=totals.shape[1])[1:]
    target = problem.goal.target * totals[:, ITEMS].sum() / len(problem)
    misses = (np.abs(totals - target) / np.maximum(1, target))[:, 1:]
    return float((misses @ holders).max() / max(1, holders.sum()))


def _off_size(problem: Problem, names: tuple[str, ...], actual: Floats, kept: float) -> list[str]:
    goal, misses = problem.goal, []
    for measure in np.flatnonzero(np.isfinite(goal.high).any(axis=0)):
        if cost_of(goal.only(int(measure)), actual[:, [measure]], kept).breach:
            got, asked = (values[:, measure] / max(values[:, measure].sum(), 1e-12) for values in (actual, goal.low))
            worst = np.sort(np.argsort(-np.abs(got - asked) / np.maximum(asked, 1e-12), kind="stable")[:4])
            shares = ", ".join(f"{problem.splits[s]} {got[s]:.1%} for {asked[s]:.1%}" for s in worst)
            misses.append(f"The shares of {names[measure]} are more than 5% off: {shares}.")
    return misses


def _absent_classes(problem: Problem, names: tuple[str, ...], actual: Floats) -> list[str]:
    absent = (problem.goal.needed > 0) & (problem.goal.target > 0) & (actual == 0)
    misses = []
    for split in np.flatnonzero(absent.any(axis=1))[:5]:
        classes = [names[measure] for measure in np.flatnonzero(absent[split])]
        more = f" and {len(classes) - 5:,} more classes" if len(classes) > 5 else ""
        misses.append(f"{problem.splits[split]} has no {listing(classes[:5])}{more}.")
    return misses
