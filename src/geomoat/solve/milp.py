"""The best assignment of whole units: a mixed-integer program on HiGHS, with equal units merged."""

from typing import Any

import numpy as np
from scipy import sparse

from geomoat.model.arrays import Floats, Ints
from geomoat.problem import Goal
from geomoat.problem.cost import cost_of
from geomoat.solve.annealing import SearchResult
from geomoat.solve.units import Units

NODES = 2000
"""Of branch and bound. A limit in seconds would make the answer depend on the machine's load."""
UNCOVERED = 1000.0
"""The weight of class coverage in the objective, large enough to outrank the error."""


def improved(units: Units, goal: Goal, start: SearchResult, effort: float) -> SearchResult:
    """The result of HiGHS, started from the swap search's."""
    import highspy

    kinds, splits, totals = _kinds(units), len(goal.target), units.totals(start.assignment)
    examples = np.unique(kinds, return_index=True)[1]
    copies, held = np.bincount(kinds), np.zeros((splits, len(examples)))
    np.add.at(held, (start.assignment, kinds), 1)
    costs, upper, rows, low, high = _program(units, examples, copies, goal, totals)
    miss = (totals - goal.target).ravel()
    values = np.concatenate([held.ravel(), miss.clip(0), (-miss).clip(0), ((totals == 0) & (goal.needed > 0)).ravel()])
    is_integer = np.r_[np.ones(held.size), np.zeros(2 * totals.size), np.ones(totals.size)].astype(np.uint8)

    highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
    highs.HandleKeyboardInterrupt = True
    options = {"output_flag": False, "mip_max_nodes": int(NODES * max(effort, 0.1)), "mip_rel_gap": 0.0, "threads": 1}
    for name, value in options.items():
        highs.setOptionValue(name, value)
    columns = np.arange(len(costs), dtype=np.int32)
    highs.addVars(len(costs), np.zeros(len(costs)), upper)
    highs.changeColsCost(len(costs), columns, costs)
    highs.changeColsIntegrality(len(costs), columns, is_integer)
    highs.addRows(len(low), low, high, rows.nnz, rows.indptr, rows.indices, rows.data)
    highs.setSolution(len(costs), columns, values)
    highs.solve()
    if highs.getModelStatus() == highspy.HighsModelStatus.kInterrupt:
        raise KeyboardInterrupt

    chosen = np.rint(highs.getSolution().col_value[: held.size]).astype(int).reshape(held.shape)
    assignment = np.empty_like(start.assignment)
    assignment[np.lexsort([start.assignment, kinds])] = np.repeat(
        np.tile(np.arange(splits), len(examples)), chosen.T.ravel()
    )
    cost = cost_of(goal, units.totals(assignment))
    if highs.getModelStatus() == highspy.HighsModelStatus.kOptimal and not cost.breach:  # a widened band proves nothing
        return SearchResult(cost, assignment, cost.error, True)
    return SearchResult(cost, assignment, max(start.bound, highs.getInfo().mip_dual_bound - UNCOVERED * cost.uncovered))


def _kinds(units: Units) -> Ints:
    """A number for each unit, shared by units with the same measures and open splits."""
    rows = sparse.hstack([units.measures, sparse.csr_array(units.allowed)], "csr").sorted_indices()
    numbers: dict[tuple[bytes, bytes], int] = {}
    spans = (slice(*rows.indptr[unit : unit + 2]) for unit in range(len(units)))
    return np.array(
        [numbers.setdefault((rows.indices[s].tobytes(), rows.data[s].tobytes()), len(numbers)) for s in spans]
    )


def _program(
    units: Units, examples: Ints, copies: Ints, goal: Goal, totals: Floats
) -> tuple[Floats, Floats, sparse.csr_array, Floats, Floats]:
    """The program's costs, upper bounds, constraint matrix, and lower and upper limits of the rows.

    Its columns are the units of each kind in each split, then each total's surplus, shortfall and absence.
    """
    splits, identity = len(goal.target), sparse.eye_array(totals.size)
    sums = sparse.kron(sparse.eye_array(splits), units.measures[examples].T)
    least = np.tile(np.minimum(1, units.measures.data.min()), totals.size) * (goal.needed > 0).ravel()
    rows = sparse.block_array(
        [
            [sparse.kron(np.ones((1, splits)), sparse.eye_array(len(examples))), None, None, None],
            [sums, -identity, identity, None],
            [sums, None, None, None],
            [sums, None, None, identity],
        ],
        format="csr",
    )
    # A band that the search could not meet is widened to what it reached.
    band_low = np.minimum(totals, np.minimum(goal.low, goal.middle - goal.slack))
    band_low[:, 0] = np.maximum(band_low[:, 0], np.minimum(1, totals[:, 0]))
    band_high = np.maximum(totals, np.maximum(goal.high, goal.middle + goal.slack))
    low = np.concatenate([copies, goal.target.ravel(), band_low.ravel(), least])
    high = np.concatenate([copies, goal.target.ravel(), band_high.ravel(), np.full(totals.size, np.inf)])
    weights = goal.weight.ravel()
    costs = np.concatenate([np.zeros(splits * len(examples)), weights, weights, UNCOVERED * goal.needed.ravel()])
    upper = np.concatenate(
        [(units.allowed[examples].T * copies).ravel(), np.full(2 * totals.size, np.inf), np.ones(totals.size)]
    )
    return costs, upper, rows.astype(float), low, high
