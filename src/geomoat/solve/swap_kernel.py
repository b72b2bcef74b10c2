"""Annealing by moves and swaps, for units that do not conflict. A step costs only the measures that it touches."""

from typing import NamedTuple

import numpy as np

from geomoat.compute.compiled import inner, kernel
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.problem.cost import NOISE, POPULATION, TARGET, WEIGHT, term, whole_cost
from geomoat.solve.annealing import (
    Best,
    Dice,
    Lists,
    Stage,
    any_of,
    energy,
    keep_if_best,
    note_change,
    outranks,
    roll,
    tolerates,
)

STEP_OVERHEAD = 4
"""The work of proposing a step, in terms evaluated."""


class Pool(NamedTuple):
    """What is fixed during the search."""

    measures: Lists
    values: Floats
    holders: Lists
    """For each measure, the units that have some of it."""
    allowed: Flags
    savings: Floats
    terms: Floats
    exact_sizes: bool
    has_shares: bool
    """Whether a population can change, and with it terms of measures that a step does not touch."""


class Step(NamedTuple):
    """Units that trade places between two splits, and what that takes from the first split to the second."""

    units: Ints
    flow: Floats
    touched: Ints
    aside: Floats


@kernel
def anneal(pool: Pool, labels: Ints, totals: Floats, best: Best, goal: Floats, stages: Floats, dice: Dice) -> Floats:
    """These stages, or until the cost is down to `goal`. Returns the running cost of `labels`."""
    measures = totals.shape[1]
    step = Step(np.empty(4, np.int64), np.zeros(measures), np.empty(4 * measures, np.int64), np.empty(4 * measures))
    running = np.empty(3)
    for row in stages:
        _anneal(pool, labels, totals, best, goal, Stage(row[0], row[1], row[2], row[3]), dice, step, running)
    return running


@inner
def _anneal(
    pool: Pool,
    labels: Ints,
    totals: Floats,
    best: Best,
    goal: Floats,
    stage: Stage,
    dice: Dice,
    step: Step,
    out: Floats,
) -> None:
    cost = whole_cost(pool.terms, totals, 1.0)
    cost = cost[0], cost[1], cost[2] + _cost_of_changes(pool, labels)
    keep_if_best(best, labels, cost)
    work, unfinished = 0, outranks((goal[0], goal[1], goal[2]), best.cost)
    while work < stage.work and unfinished:
        work += STEP_OVERHEAD
        source, target, count = _propose(pool, labels, totals, cost[0] > NOISE, step, dice)
        if count == 0:
            continue
        touched, saved = _gather(pool, labels, step, count, source, target)
        work += touched
        rise = _rise(pool, totals, step, touched, source, target)
        rise = rise[0], rise[1], rise[2] - saved
        accepted = tolerates(stage, energy(stage, rise), dice)
        for position in range(touched):
            measure = step.touched[position]
            if accepted:
                totals[source, measure] -= step.flow[measure]
                totals[target, measure] += step.flow[measure]
            step.flow[measure] = 0
        if accepted:
            for position in range(count):
                labels[step.units[position]] = source + target - labels[step.units[position]]
                note_change(best, step.units[position])
            cost = cost[0] + rise[0], cost[1] + rise[1], cost[2] + rise[2]
            keep_if_best(best, labels, cost)
            unfinished = outranks((goal[0], goal[1], goal[2]), best.cost)
    out[0], out[1], out[2] = cost


@inner
def _cost_of_changes(pool: Pool, labels: Ints) -> float:
    lost = 0.0
    for unit in range(len(pool.savings)):
        for split in range(pool.savings.shape[1]):
            if split != labels[unit]:
                lost += pool.savings[unit, split]
    return lost


@inner
def _propose(pool: Pool, labels: Ints, totals: Floats, breached: bool, step: Step, dice: Dice) -> tuple[int, int, int]:
    """Fill `step.units`. Returns the two splits and the number of units, which is 0 if no step came of it."""
    splits, measures = totals.shape
    kind = roll(dice, 64)
    measure = roll(dice, measures)
    source = roll(dice, splits)
    target = roll(dice, splits - 1)
    target += target >= source
    if kind & 1:  # aim at a total that is off its target; rare classes would otherwise hardly be touched
        for _ in range(16):
            miss = totals[source, measure] - pool.terms[source, measure, TARGET]
            if abs(miss) * pool.terms[source, measure, WEIGHT] > NOISE:
                if miss < 0:
                    source, target = target, source
                break
            measure = roll(dice, measures)
    elif kind & 2:
        measure = 0
    count = 2
    if kind >= 56:
        count = 4
    elif (breached or not pool.exact_sizes) and kind < 24:
        count = 1 if kind < 16 else 3
    for position in range(count):
        leaving, entering = (target, source) if position & 1 else (source, target)
        unit = _find(pool, labels, measure if position == 0 or kind & 4 else 0, leaving, dice)
        if unit < 0 or not pool.allowed[unit, entering] or (position > 1 and unit == step.units[position - 2]):
            return source, target, 0
        step.units[position] = unit
    return source, target, count


@inner
def _find(pool: Pool, labels: Ints, measure: int, split: int, dice: Dice) -> int:
    """A unit of the split that has the measure, or -1 if a few draws meet none."""
    holders = pool.holders.starts[measure + 1] - pool.holders.starts[measure]
    for _ in range(min(2 * holders, 8 * pool.allowed.shape[1])):
        unit = any_of(pool.holders, measure, dice) if measure else roll(dice, len(labels))
        if labels[unit] == split:
            return unit
    return -1


@inner
def _gather(pool: Pool, labels: Ints, step: Step, count: int, source: int, target: int) -> tuple[int, float]:
    """Fill `step.flow`. Returns how many measures `step.touched` lists, and the cost of change that is saved."""
    touched, saved = 0, 0.0
    for position in range(count):
        unit, sign = step.units[position], -1.0 if position & 1 else 1.0
        for entry in range(pool.measures.starts[unit], pool.measures.starts[unit + 1]):
            step.flow[pool.measures.members[entry]] += sign * pool.values[entry]
            step.touched[touched] = pool.measures.members[entry]
            touched += 1
        if len(pool.savings):
            saved += sign * (pool.savings[unit, target] - pool.savings[unit, source])
    if pool.has_shares:
        touched = len(step.flow)
        for measure in range(touched):
            step.touched[measure] = measure
        return touched, saved
    # Keep each measure once: set its flow aside on first sight, so that a repeat finds nothing.
    listed, touched = touched, 0
    for position in range(listed):
        measure = step.touched[position]
        step.touched[touched], step.aside[touched] = measure, step.flow[measure]
        touched += step.flow[measure] != 0
        step.flow[measure] = 0
    for position in range(touched):
        step.flow[step.touched[position]] = step.aside[position]
    return touched, saved


@inner
def _rise(pool: Pool, totals: Floats, step: Step, touched: int, source: int, target: int) -> tuple[float, float, float]:
    breach = uncovered = error = 0.0
    for position in range(touched):
        measure = step.touched[position]
        population = int(pool.terms[source, measure, POPULATION])
        for split, sign in ((source, -1.0), (target, 1.0)):
            total, base, new_base = totals[split, measure], 1.0, 1.0
            if population >= 0:
                base = totals[split, population]
                new_base = base + sign * step.flow[population]
            before = term(pool.terms, split, measure, total, base, 1.0)
            after = term(pool.terms, split, measure, total + sign * step.flow[measure], new_base, 1.0)
            breach += after[0] - before[0]
            uncovered += after[1] - before[1]
            error += after[2] - before[2]
    return breach, uncovered, error
