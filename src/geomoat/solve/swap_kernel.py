"""The compiled annealing loop of the swap search. A step costs only the measures that it touches."""

from typing import NamedTuple, Self

import numpy as np

from geomoat.compute.compiled import inner, kernel, wide
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.problem.cost import NOISE, TARGET, WEIGHT, term, total_cost
from geomoat.solve.annealing import (
    BestSoFar,
    RngState,
    SparseRows,
    accepts,
    energy,
    is_better,
    keep_if_best,
    mark_changed,
    random_below,
    random_member,
    stage_at,
)

STEP_OVERHEAD = 4
"""The work of proposing a step, in terms evaluated."""


class SwapProblem(NamedTuple):
    """The fixed input of the kernel."""

    measures: SparseRows
    values: Floats
    """With `measures`, the sparse matrix of units by measures."""
    holders: SparseRows
    """For each measure, the units that have some of it."""
    allowed: Flags
    savings: Floats
    terms: Floats
    exact_sizes: bool


class Exchange(NamedTuple):
    """Working space for one step, in which up to four units change places between two splits."""

    units: Ints
    """Those at even positions leave the source split, and those at odd positions enter it."""
    flow: Floats
    """For each measure, the net amount that goes from the source to the destination."""
    touched: Ints
    scratch: Floats

    @classmethod
    def empty(cls, measures: int) -> Self:
        return cls(np.empty(4, np.int64), np.zeros(measures), np.empty(4 * measures, np.int64), np.empty(4 * measures))


@kernel
def anneal(
    problem: SwapProblem,
    assignment: Ints,
    totals: Floats,
    best: BestSoFar,
    stop_cost: tuple[float, float, float],
    stages: Floats,
    rng: RngState,
    step: Exchange,
) -> tuple[float, float, float]:
    """Run these stages, or until the cost is down to `stop_cost`. Returns the running cost of `assignment`."""
    cost = 0.0, 0.0, 0.0
    for row in range(len(stages)):
        stage, cost = stage_at(stages, row), total_cost(problem.terms, totals, 1.0)
        cost = cost[0], cost[1], cost[2] + _cost_of_changes(problem, assignment)
        keep_if_best(best, assignment, cost)
        work, unfinished = 0, is_better(stop_cost, best.cost)
        while work < stage.work and unfinished:
            work += STEP_OVERHEAD
            source, destination, count = _propose(problem, assignment, totals, cost[0] > NOISE, step, rng)
            if count == 0:
                continue
            touched, saved = _compute_flow(problem, assignment, step, count, source, destination)
            work += touched
            rise = _cost_change(problem, totals, step, touched, source, destination)
            rise = rise[0], rise[1], rise[2] - saved
            accepted = accepts(stage, energy(stage, rise), rng)
            for position in range(touched):
                measure = step.touched[position]
                if accepted:
                    totals[source, measure] -= step.flow[measure]
                    totals[destination, measure] += step.flow[measure]
                step.flow[measure] = 0
            if accepted:
                for position in range(count):
                    assignment[step.units[position]] = source + destination - assignment[step.units[position]]
                    mark_changed(best, step.units[position])
                cost = cost[0] + rise[0], cost[1] + rise[1], cost[2] + rise[2]
                keep_if_best(best, assignment, cost)
                unfinished = is_better(stop_cost, best.cost)
    return cost


@inner
def _cost_of_changes(problem: SwapProblem, assignment: Ints) -> float:
    lost = 0.0
    for unit in range(len(problem.savings)):
        for split in range(problem.savings.shape[1]):
            if split != assignment[unit]:
                lost += problem.savings[unit, split]
    return lost


@inner
def _propose(
    problem: SwapProblem, assignment: Ints, totals: Floats, breached: bool, step: Exchange, rng: RngState
) -> tuple[int, int, int]:
    """Draw a step into `step.units`. Returns the two splits and the number of units, which is 0 if the draw failed."""
    splits, measures = totals.shape
    kind = random_below(rng, wide(64))  # its low bits choose how units are drawn, and its size how many
    measure = random_below(rng, measures)
    source = random_below(rng, splits)
    destination = random_below(rng, splits - 1)
    destination += destination >= source
    if kind & 1:  # aim at a total that is off its target; rare classes would otherwise hardly be touched
        for _ in range(16):
            miss = totals[source, measure] - problem.terms[source, measure, TARGET]
            if abs(miss) * problem.terms[source, measure, WEIGHT] > NOISE:
                if miss < 0:
                    source, destination = destination, source
                break
            measure = random_below(rng, measures)
    elif kind & 2:
        measure = 0
    count = 2
    if kind >= 56:
        count = 4
    elif (breached or not problem.exact_sizes) and kind < 24:
        count = 1 if kind < 16 else 3
    for position in range(count):
        leaving, entering = (destination, source) if position & 1 else (source, destination)
        unit = _draw_unit(problem, assignment, measure if position == 0 or kind & 4 else 0, leaving, rng)
        if unit < 0 or not problem.allowed[unit, entering] or (position > 1 and unit == step.units[position - 2]):
            return source, destination, 0
        step.units[position] = unit
    return source, destination, count


@inner
def _draw_unit(problem: SwapProblem, assignment: Ints, measure: int, split: int, rng: RngState) -> int:
    """A unit of the split that has the measure, or -1 if a few draws meet none."""
    holders = problem.holders.starts[measure + 1] - problem.holders.starts[measure]
    for _ in range(min(2 * holders, 8 * problem.allowed.shape[1])):
        unit = random_member(problem.holders, measure, rng) if measure else random_below(rng, len(assignment))
        if assignment[unit] == split:
            return unit
    return -1


@inner
def _compute_flow(
    problem: SwapProblem, assignment: Ints, step: Exchange, count: int, source: int, destination: int
) -> tuple[int, float]:
    """Fill `step.flow`. Returns how many measures `step.touched` lists, and the cost of change that is saved."""
    touched, saved = 0, 0.0
    for position in range(count):
        unit, sign = step.units[position], -1.0 if position & 1 else 1.0
        for entry in range(problem.measures.starts[unit], problem.measures.starts[unit + 1]):
            step.flow[problem.measures.members[entry]] += sign * problem.values[entry]
            step.touched[touched] = problem.measures.members[entry]
            touched += 1
        if len(problem.savings):
            saved += sign * (problem.savings[unit, destination] - problem.savings[unit, source])
    # Keep each measure once: set its flow aside on first sight, so that a repeat finds nothing.
    with_repeats, touched = touched, 0
    for position in range(with_repeats):
        measure = step.touched[position]
        step.touched[touched], step.scratch[touched] = measure, step.flow[measure]
        touched += step.flow[measure] != 0
        step.flow[measure] = 0
    for position in range(touched):
        step.flow[step.touched[position]] = step.scratch[position]
    return touched, saved


@inner
def _cost_change(
    problem: SwapProblem, totals: Floats, step: Exchange, touched: int, source: int, destination: int
) -> tuple[float, float, float]:
    """How much the step would raise each tier of the cost."""
    breach = uncovered = error = 0.0
    for position in range(touched):
        measure = step.touched[position]
        for split, sign in ((source, -1.0), (destination, 1.0)):
            before = term(problem.terms, split, measure, totals[split, measure], 1.0, 1.0)
            after = term(problem.terms, split, measure, totals[split, measure] + sign * step.flow[measure], 1.0, 1.0)
            breach += after[0] - before[0]
            uncovered += after[1] - before[1]
            error += after[2] - before[2]
    return breach, uncovered, error
