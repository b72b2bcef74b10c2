"""A lower bound on the cost: each measure at its best, were it the only one."""

import numpy as np
from scipy.sparse import csr_array

from geomoat.model.arrays import Floats, Ints
from geomoat.problem import Goal
from geomoat.problem.cost import Cost

MOST_STATES = 250_000
MOST_HOLDERS = 200
MOST_WORK = 300_000_000


def lower_bound(measures: csr_array, goal: Goal) -> tuple[Cost, float]:
    """The least possible cost, and the least error whatever the coverage.

    Only rare measures count, since the targets of common ones can usually be met.
    """
    columns, uncovered, error, least_error, work = measures.tocsc(), 0.0, 0.0, 0.0, 0.0
    holders = np.diff(columns.indptr)
    for measure in np.argsort(holders, kind="stable"):
        amounts = columns.data[columns.indptr[measure] : columns.indptr[measure + 1]]
        if holders[measure] > MOST_HOLDERS or work > MOST_WORK:
            break
        if (amounts % 1).any():
            continue
        totals = reachable_totals(amounts.astype(int), len(goal.target))
        if totals is not None:
            work += totals.size * (holders[measure] + 20)
            errors = np.abs(totals - goal.target[:, measure]) @ goal.weight[:, measure]
            absences = (totals == 0) @ goal.needed[:, measure]
            uncovered += absences.min()
            error += errors[absences == absences.min()].min()
            least_error += errors.min()
    return Cost.rounded(0.0, float(uncovered), float(error)), float(least_error)


def reachable_totals(amounts: Ints, splits: int) -> Floats | None:
    """Every way in which the splits can share these amounts, a row each; None if there are too many."""
    unit = max(1, int(np.gcd.reduce(amounts)))
    amounts, side = amounts // unit, int(amounts.sum()) // unit + 1
    if splits ** len(amounts) <= min(MOST_STATES // splits, side ** (splits - 1)):
        totals = np.zeros((1, splits))
        for amount in amounts:
            totals = (totals[:, None] + amount * np.eye(splits)).reshape(-1, splits)
        return totals * unit
    if side ** (splits - 1) > MOST_STATES or splits > 8:
        return None
    # A table of what the other splits can hold; the first split has the rest.
    reached = np.zeros((side,) * (splits - 1), bool)
    reached.flat[0] = True
    for amount in amounts[amounts > 0]:
        before = reached.copy()
        for axis in range(splits - 1):
            reached.swapaxes(0, axis)[amount:] |= before.swapaxes(0, axis)[:-amount]
    others = np.argwhere(reached)
    return np.column_stack([side - 1 - others.sum(axis=1), others]) * float(unit)
