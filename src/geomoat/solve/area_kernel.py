"""Deal cells of items to splits so that held-out items lie as far from training as a target area lies from the data.

W does not add up over items, so the main search cannot lower it. This one anneals W beside the balance, on a sample
of items (probes) that each know their nearest cells. It proposes; pins, drops and exact limits are the solver's.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from geomoat.compute.compiled import inner, kernel
from geomoat.compute.sparse import sum_rows
from geomoat.model.arrays import DROPPED, Flags, Floats, Ints
from geomoat.problem.cost import cost_of, term, terms_of
from geomoat.problem.problem import ITEMS, Goal, Problem
from geomoat.solve.annealing import Lists

MOST_PROBES = 5000
NEAR_CELLS = 16
MOST_MEMBERS = 400
"""Of a larger cell only so many items, drawn at random, are measured to."""
QUANTILES = 48
STEPS_PER_CELL = 120
MOST_STEPS = 400_000
HEAT = 0.3
BREACH, ANY_BREACH, UNCOVERED, ERROR = 3.0, 0.03, 0.5, 0.03
"""What the cost's tiers weigh beside W. The last two are for missing every class, and every total by its target.
The error weighs little: folds that are chosen for having alike outcomes make scores optimistic."""


class Roles(NamedTuple):
    """Per split."""

    curve: Ints
    """The curve that its items' distances go to, or -1. Folds share one."""
    trains: Flags

    @classmethod
    def of(cls, problem: Problem) -> "Roles":
        splits = np.arange(len(problem.splits))
        if problem.folds:
            return cls(np.maximum(splits - problem.folds + 1, 0), splits < problem.folds)
        return cls(
            np.where(splits == problem.training, -1, splits - (splits > problem.training)), splits == problem.training
        )


class _Probes(NamedTuple):
    near: Ints
    """Probes by cells: the probe's own, then the nearest others in order."""
    bins: Ints
    """The histogram bin of the distance to each."""
    watchers: Lists
    """The probes that list each cell."""
    widths: Floats
    wanted: Floats
    """The share of the area's distances up to each bin."""


class _Measures(NamedTuple):
    rows: Lists
    amounts: Floats
    """With `rows`, cells by measures."""
    terms: Floats
    allowed: Flags


class _State(NamedTuple):
    labels: Ints
    totals: Floats
    histograms: Floats
    counted: Ints
    """Per probe: the curve and the bin that it is counted in."""


class Aim(NamedTuple):
    """What is to be matched, in the space of the items' centres."""

    points: Floats
    wanted: Floats
    """The distances from the target area to the nearest item."""
    scale: float
    """The W that costs 1."""


def cells_of(points: Floats, groups: Ints, count: int, rng: np.random.Generator) -> Ints:
    """About `count` compact cells of whole groups, numbered from 0. They are smaller where items are denser."""
    centres = _means(points, groups)
    if count >= len(centres):
        return groups
    drawn = centres[rng.choice(len(centres), min(len(centres), 30 * count), replace=False)]
    seeds = drawn[:count]
    for _ in range(2):
        seeds = _means(drawn, _nearest_seed(drawn, seeds))
    return _nearest_seed(centres, seeds)[groups]


def deal(problem: Problem, aim: Aim, cells: Ints, start: Ints | None, effort: float, rng: np.random.Generator) -> Ints:
    """Each item's proposed split, from a random start or from an earlier proposal."""
    count, roles = int(cells.max()) + 1, Roles.of(problem)
    measures = _measures(problem, cells, count)
    probes, labels = _probes(aim, cells, rng), np.empty(count, np.int64)
    if start is None:
        order, shares = rng.permutation(count), np.cumsum(problem.goal.target[:, ITEMS])
        sizes = np.bincount(cells)[order]
        labels[order] = np.searchsorted(shares / shares[-1], (np.cumsum(sizes) - sizes / 2) / len(cells))
    else:
        labels[cells] = start
    closed = ~measures.allowed[np.arange(count), labels]
    labels[closed] = measures.allowed[closed].argmax(axis=1)
    steps = max(1, int(effort * min(STEPS_PER_CELL * count, MOST_STEPS)))
    moves = rng.integers((count, count, 2 * len(problem.splits)), size=(steps, 3))
    tolerated = HEAT / count * np.linspace(1, 0, steps) ** 2 * rng.exponential(size=steps)
    histograms = np.zeros((roles.curve.max() + 1, len(probes.widths)))
    state = _State(labels, np.zeros(problem.goal.target.shape), histograms, np.full((len(probes.near), 2), -1))
    _anneal(state, measures, probes, roles, moves, tolerated)
    return labels[cells]


def imbalance(problem: Problem, labels: Ints) -> float:
    """What is added to W for sizes, class coverage and balance."""
    totals = sum_rows(problem.measures, labels, len(problem.splits)).toarray()
    breach, uncovered, error = cost_of(_beside_w(problem.goal), totals, float(np.mean(labels != DROPPED)))
    return BREACH * breach + ANY_BREACH * (breach > 0) + uncovered + error


def _beside_w(goal: Goal) -> Goal:
    weight = goal.weight * ERROR / np.sum(goal.weight * goal.target)
    return goal._replace(weight=weight, needed=goal.needed * UNCOVERED / max(1, goal.needed.sum()))


def _nearest_seed(points: Floats, seeds: Floats) -> Ints:
    nearest = KDTree(seeds).query(points)[1]
    return np.asarray(np.cumsum(np.bincount(nearest) > 0)[nearest] - 1)


def _means(points: Floats, labels: Ints) -> Floats:
    return np.column_stack([np.bincount(labels, axis) for axis in points.T]) / np.bincount(labels)[:, None]


def _measures(problem: Problem, cells: Ints, count: int) -> _Measures:
    rows, splits = sum_rows(problem.measures, cells, count), np.arange(len(problem.splits))
    allowed = np.ones((count, len(splits)), bool)
    if problem.restrictions.allowed is not None:
        np.logical_and.at(allowed, cells, problem.restrictions.allowed)
    if problem.restrictions.pinned is not None:
        pinned = problem.restrictions.pinned >= 0
        allowed[cells[pinned]] = problem.restrictions.pinned[pinned, None] == splits
    return _Measures(Lists.of(rows), rows.data.astype(float), terms_of(_beside_w(problem.goal)), allowed)


def _probes(aim: Aim, cells: Ints, rng: np.random.Generator) -> _Probes:
    points, wanted, shuffled = aim.points, aim.wanted, rng.permutation(len(cells))
    probes = shuffled[:MOST_PROBES]
    count, own = int(cells.max()) + 1, cells[probes][:, None]
    near = KDTree(_means(points, cells)).query(points[probes], range(1, min(NEAR_CELLS, count) + 1))[1]
    near[:, -1:] = np.where((near == own).any(axis=1, keepdims=True), near[:, -1:], own)
    members = points[shuffled[np.argsort(cells[shuffled], kind="stable")]]
    distances = np.empty(near.shape)
    _measure(points[probes], near, members, np.r_[0, np.cumsum(np.bincount(cells))], distances)
    order = np.argsort(np.where(near == own, -1, distances), axis=1, kind="stable")
    near, distances = np.take_along_axis(near, order, 1), np.take_along_axis(distances, order, 1)
    levels = np.linspace(0, 1, QUANTILES)
    marks = np.unique(np.r_[np.quantile(wanted, levels), np.quantile(distances[:, 1:], levels)])
    edges = (marks[1:] + marks[:-1]) / 2
    listing = csr_array((np.ones(near.size), (near.ravel(), np.arange(near.size) // near.shape[1])), (count, len(near)))
    return _Probes(
        near,
        np.searchsorted(edges, distances),
        Lists.of(listing),
        np.r_[np.diff(marks), 0] / aim.scale,
        np.r_[np.searchsorted(np.sort(wanted), edges, side="right") / len(wanted), 1],
    )


@kernel
def _measure(points: Floats, near: Ints, members: Floats, starts: Ints, distances: Floats) -> None:
    for probe in range(len(near)):
        for rank in range(near.shape[1]):
            cell, least = near[probe, rank], np.inf
            for member in range(starts[cell], min(starts[cell + 1], starts[cell] + MOST_MEMBERS)):
                square = 0.0
                for axis in range(3):
                    square += (points[probe, axis] - members[member, axis]) ** 2
                least = min(least, square)
            distances[probe, rank] = np.sqrt(least)


@inner
def _add(state: _State, measures: _Measures, cell: int, sign: float) -> float:
    """Add a cell's measures to its split, or take them away. The change in the cost of imbalance."""
    split, change = state.labels[cell], 0.0
    for entry in range(measures.rows.starts[cell], measures.rows.starts[cell + 1]):
        measure = measures.rows.members[entry]
        before = term(measures.terms, split, measure, state.totals[split, measure], 1.0, 1.0)
        state.totals[split, measure] += sign * measures.amounts[entry]
        after = term(measures.terms, split, measure, state.totals[split, measure], 1.0, 1.0)
        change += BREACH * (after[0] - before[0]) + ANY_BREACH * (int(after[0] > 0) - int(before[0] > 0))
        change += after[1] - before[1] + after[2] - before[2]
    return change


@inner
def _move(state: _State, measures: _Measures, cell: int, split: int) -> float:
    change = _add(state, measures, cell, -1.0)
    state.labels[cell] = split
    return change + _add(state, measures, cell, 1.0)


@inner
def _recount(state: _State, probes: _Probes, roles: Roles, cell: int) -> None:
    """Bring the histograms up to date for the probes near a cell."""
    for entry in range(probes.watchers.starts[cell], probes.watchers.starts[cell + 1]):
        probe = probes.watchers.members[entry]
        if state.counted[probe, 0] >= 0:
            state.histograms[state.counted[probe, 0], state.counted[probe, 1]] -= 1
        own, rank = state.labels[probes.near[probe, 0]], 1
        while rank < probes.near.shape[1] - 1:
            split = state.labels[probes.near[probe, rank]]
            if split != own and roles.trains[split]:
                break
            rank += 1
        state.counted[probe, 0], state.counted[probe, 1] = roles.curve[own], probes.bins[probe, rank]
        if roles.curve[own] >= 0:
            state.histograms[roles.curve[own], probes.bins[probe, rank]] += 1


@inner
def _recount_both(state: _State, probes: _Probes, roles: Roles, first: int, second: int) -> None:
    for cell in (first, second):
        if cell >= 0:
            _recount(state, probes, roles, cell)


@inner
def _mismatch(state: _State, probes: _Probes) -> float:
    """W, averaged over the curves."""
    area = 0.0
    for curve in range(len(state.histograms)):
        total, running = 1e-9, 0.0
        for each in range(len(probes.widths)):
            total += state.histograms[curve, each]
        for each in range(len(probes.widths)):
            running += state.histograms[curve, each]
            area += abs(running / total - probes.wanted[each]) * probes.widths[each]
    return area / len(state.histograms)


@kernel
def _anneal(state: _State, measures: _Measures, probes: _Probes, roles: Roles, moves: Ints, tolerated: Floats) -> None:
    """Each move is two cells and a split: the first cell goes there, or if there is no such split the two swap."""
    for cell in range(len(state.labels)):
        _add(state, measures, cell, 1.0)
        _recount(state, probes, roles, cell)
    mismatch = _mismatch(state, probes)
    for step in range(len(moves)):
        first, second, to = moves[step, 0], moves[step, 1], moves[step, 2]
        source = state.labels[first]
        other = back = state.labels[second]
        if to >= len(roles.curve):
            to, other = back, source
        if to == source or first == second or not (measures.allowed[first, to] and measures.allowed[second, other]):
            continue
        change = _move(state, measures, first, to) + _move(state, measures, second, other)
        hopeful = change < mismatch + tolerated[step]  # W cannot fall below 0
        moved = second if other != back else -1
        if hopeful:
            _recount_both(state, probes, roles, first, moved)
            trial = _mismatch(state, probes)
            if change + trial - mismatch <= tolerated[step]:
                mismatch = trial
                continue
        _move(state, measures, first, source)
        _move(state, measures, second, back)
        if hopeful:
            _recount_both(state, probes, roles, first, moved)
