"""The compiled annealing loop for a target area: it assigns cells of items to splits so as to lower W.

W is the Wasserstein distance between two distributions of nearest-neighbour distances: from held-out items to training,
and from the area to the data. It does not add up over items, so the other searches cannot lower it. Here it is
estimated on a sample of items (probes) that each know their nearest cells. The result is only a proposal: the solver
enforces pins, drops and exact limits.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from geomoat.compute.compiled import inner, kernel
from geomoat.compute.sparse import sum_rows
from geomoat.model.arrays import DROPPED, Flags, Floats, Ints
from geomoat.problem.cost import cost_of, term, terms_of
from geomoat.problem.problem import ITEMS, Goal, Problem
from geomoat.solve.annealing import SparseRows

MOST_PROBES = 5000
NEAR_CELLS = 16
MOST_MEMBERS = 400
"""Distances to a larger cell are measured to only so many of its items, drawn at random."""
QUANTILES = 48
STEPS_PER_CELL = 120
MOST_STEPS = 400_000
HEAT = 0.3
# What the parts of the balance weigh beside W, the mismatch of the distances.
BREACH_WEIGHT, ANY_BREACH_WEIGHT = 3.0, 0.03
"""For each unit by which a size leaves its band, and once for leaving it at all."""
UNCOVERED_WEIGHT = 0.5
"""For missing every class."""
ERROR_WEIGHT = 0.03
"""For missing every total by its target. It is small, since folds with alike outcomes make scores optimistic."""


class SplitRoles(NamedTuple):
    """For each split, whether it trains, and which distribution of distances it adds to."""

    curve: Ints
    """The index of that distribution, or -1. Folds share one."""
    trains: Flags

    @classmethod
    def of(cls, problem: Problem) -> Self:
        splits = np.arange(len(problem.splits))
        if problem.folds:
            return cls(np.maximum(splits - problem.folds + 1, 0), splits < problem.folds)
        trains = splits == problem.training
        return cls(np.where(trains, -1, splits - (splits > problem.training)), trains)


class _Probes(NamedTuple):
    """The sample of items on which W is estimated."""

    near: Ints
    """Probes by cells: the probe's own, then the nearest others in order."""
    bins: Ints
    """The histogram bin of the distance to each."""
    probes_near: SparseRows
    """The probes that list each cell."""
    widths: Floats
    """The width of each bin, as a share of `AreaTarget.scale`."""
    target_cdf: Floats
    """The share of the area's distances up to each bin."""


class _CellMeasures(NamedTuple):
    """The cells' measures and open splits, with the terms of the goal."""

    rows: SparseRows
    amounts: Floats
    """With `rows`, cells by measures."""
    terms: Floats
    allowed: Flags


class _AreaState(NamedTuple):
    """An assignment of cells, with its totals and a histogram of distances for each curve."""

    assignment: Ints
    totals: Floats
    histograms: Floats
    counted: Ints
    """Per probe: the curve and the bin that it is counted in."""


class AreaTarget(NamedTuple):
    """The distances to match, and the items' centres that they are measured between."""

    points: Floats
    distances: Floats
    """The distances from the target area to the nearest item."""
    scale: float
    """The W that costs 1."""


def cluster_cells(points: Floats, groups: Ints, count: int, rng: np.random.Generator) -> Ints:
    """About `count` compact cells of whole groups, numbered from 0. They are smaller where items are denser."""
    centres = _means(points, groups)
    if count >= len(centres):
        return groups
    drawn = centres[rng.choice(len(centres), min(len(centres), 30 * count), replace=False)]
    seeds = drawn[:count]
    for _ in range(2):
        seeds = _means(drawn, _nearest_seed(drawn, seeds))
    return _nearest_seed(centres, seeds)[groups]


def propose_assignment(
    problem: Problem, target: AreaTarget, cells: Ints, start: Ints | None, effort: float, rng: np.random.Generator
) -> Ints:
    """Each item's proposed split, from a random start or from an earlier proposal."""
    count, roles = int(cells.max()) + 1, SplitRoles.of(problem)
    measures = _measures(problem, cells, count)
    probes, assignment = _probes(target, cells, rng), np.empty(count, np.int64)
    if start is None:
        order, shares = rng.permutation(count), np.cumsum(problem.goal.target[:, ITEMS])
        sizes = np.bincount(cells)[order]
        assignment[order] = np.searchsorted(shares / shares[-1], (np.cumsum(sizes) - sizes / 2) / len(cells))
    else:
        assignment[cells] = start
    closed = ~measures.allowed[np.arange(count), assignment]
    assignment[closed] = measures.allowed[closed].argmax(axis=1)
    steps = max(1, int(effort * min(STEPS_PER_CELL * count, MOST_STEPS)))
    # A third number beyond the last split stands for a swap, so half of the moves are swaps.
    moves = rng.integers((count, count, 2 * len(problem.splits)), size=(steps, 3))
    tolerated = HEAT / count * np.linspace(1, 0, steps) ** 2 * rng.exponential(size=steps)
    histograms = np.zeros((roles.curve.max() + 1, len(probes.widths)))
    state = _AreaState(assignment, np.zeros(problem.goal.target.shape), histograms, np.full((len(probes.near), 2), -1))
    _anneal(state, measures, probes, roles, moves, tolerated)
    return assignment[cells]


def balance_penalty(problem: Problem, assignment: Ints) -> float:
    """The penalty that is added to W for sizes, class coverage and balance."""
    totals = sum_rows(problem.measures, assignment, len(problem.splits)).toarray()
    breach, uncovered, error = cost_of(_scaled_to_w(problem.goal), totals, float(np.mean(assignment != DROPPED)))
    return BREACH_WEIGHT * breach + ANY_BREACH_WEIGHT * (breach > 0) + uncovered + error


def _scaled_to_w(goal: Goal) -> Goal:
    """The goal with its weights scaled to be comparable with W."""
    weight = goal.weight * ERROR_WEIGHT / np.sum(goal.weight * goal.target)
    return goal._replace(weight=weight, needed=goal.needed * UNCOVERED_WEIGHT / max(1, goal.needed.sum()))


def _nearest_seed(points: Floats, seeds: Floats) -> Ints:
    nearest = KDTree(seeds).query(points)[1]
    return np.asarray(np.cumsum(np.bincount(nearest) > 0)[nearest] - 1)


def _means(points: Floats, owners: Ints) -> Floats:
    return np.column_stack([np.bincount(owners, axis) for axis in points.T]) / np.bincount(owners)[:, None]


def _measures(problem: Problem, cells: Ints, count: int) -> _CellMeasures:
    rows, splits = sum_rows(problem.measures, cells, count), np.arange(len(problem.splits))
    allowed = np.ones((count, len(splits)), bool)
    if problem.restrictions.allowed is not None:
        np.logical_and.at(allowed, cells, problem.restrictions.allowed)
    if problem.restrictions.pinned is not None:
        pinned = problem.restrictions.pinned >= 0
        allowed[cells[pinned]] = problem.restrictions.pinned[pinned, None] == splits
    return _CellMeasures(SparseRows.of(rows), rows.data.astype(float), terms_of(_scaled_to_w(problem.goal)), allowed)


def _probes(target: AreaTarget, cells: Ints, rng: np.random.Generator) -> _Probes:
    points, target_distances, shuffled = target.points, target.distances, rng.permutation(len(cells))
    probes = shuffled[:MOST_PROBES]
    count, own = int(cells.max()) + 1, cells[probes][:, None]
    near = KDTree(_means(points, cells)).query(points[probes], range(1, min(NEAR_CELLS, count) + 1))[1]
    near[:, -1:] = np.where((near == own).any(axis=1, keepdims=True), near[:, -1:], own)
    members = points[shuffled[np.argsort(cells[shuffled], kind="stable")]]
    distances = np.empty(near.shape)
    _measure_distances(points[probes], near, members, np.r_[0, np.cumsum(np.bincount(cells))], distances)
    order = np.argsort(np.where(near == own, -1, distances), axis=1, kind="stable")
    near, distances = np.take_along_axis(near, order, 1), np.take_along_axis(distances, order, 1)
    levels = np.linspace(0, 1, QUANTILES)
    quantiles = np.unique(np.r_[np.quantile(target_distances, levels), np.quantile(distances[:, 1:], levels)])
    edges = (quantiles[1:] + quantiles[:-1]) / 2
    listing = csr_array((np.ones(near.size), (near.ravel(), np.arange(near.size) // near.shape[1])), (count, len(near)))
    return _Probes(
        near,
        np.searchsorted(edges, distances),
        SparseRows.of(listing),
        np.r_[np.diff(quantiles), 0] / target.scale,
        np.r_[np.searchsorted(np.sort(target_distances), edges, side="right") / len(target_distances), 1],
    )


@kernel
def _measure_distances(points: Floats, near: Ints, members: Floats, starts: Ints, distances: Floats) -> None:
    """Fill `distances` with each probe's distance to the nearest member of each of its near cells."""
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
def _add(state: _AreaState, measures: _CellMeasures, cell: int, sign: float) -> float:
    """Add a cell's measures to its split, or take them away. Returns the change in the penalty for imbalance."""
    split, change = state.assignment[cell], 0.0
    for entry in range(measures.rows.starts[cell], measures.rows.starts[cell + 1]):
        measure = measures.rows.members[entry]
        before = term(measures.terms, split, measure, state.totals[split, measure], 1.0, 1.0)
        state.totals[split, measure] += sign * measures.amounts[entry]
        after = term(measures.terms, split, measure, state.totals[split, measure], 1.0, 1.0)
        change += BREACH_WEIGHT * (after[0] - before[0]) + ANY_BREACH_WEIGHT * (int(after[0] > 0) - int(before[0] > 0))
        change += after[1] - before[1] + after[2] - before[2]
    return change


@inner
def _move(state: _AreaState, measures: _CellMeasures, cell: int, split: int) -> float:
    change = _add(state, measures, cell, -1.0)
    state.assignment[cell] = split
    return change + _add(state, measures, cell, 1.0)


@inner
def _recount(state: _AreaState, probes: _Probes, roles: SplitRoles, cell: int) -> None:
    """Bring the histograms up to date for the probes near a cell."""
    for entry in range(probes.probes_near.starts[cell], probes.probes_near.starts[cell + 1]):
        probe = probes.probes_near.members[entry]
        if state.counted[probe, 0] >= 0:
            state.histograms[state.counted[probe, 0], state.counted[probe, 1]] -= 1
        own, rank = state.assignment[probes.near[probe, 0]], 1
        while rank < probes.near.shape[1] - 1:
            split = state.assignment[probes.near[probe, rank]]
            if split != own and roles.trains[split]:
                break
            rank += 1
        state.counted[probe, 0], state.counted[probe, 1] = roles.curve[own], probes.bins[probe, rank]
        if roles.curve[own] >= 0:
            state.histograms[roles.curve[own], probes.bins[probe, rank]] += 1


@inner
def _recount_both(state: _AreaState, probes: _Probes, roles: SplitRoles, first: int, second: int) -> None:
    for cell in (first, second):
        if cell >= 0:
            _recount(state, probes, roles, cell)


@inner
def _estimate_w(state: _AreaState, probes: _Probes) -> float:
    """W, averaged over the curves."""
    area = 0.0
    for curve in range(len(state.histograms)):
        total, running = 1e-9, 0.0
        for each in range(len(probes.widths)):
            total += state.histograms[curve, each]
        for each in range(len(probes.widths)):
            running += state.histograms[curve, each]
            area += abs(running / total - probes.target_cdf[each]) * probes.widths[each]
    return area / len(state.histograms)


@kernel
def _anneal(
    state: _AreaState, measures: _CellMeasures, probes: _Probes, roles: SplitRoles, moves: Ints, tolerated: Floats
) -> None:
    """Try each move: two cells and a split. The first cell goes there, or if there is no such split the two swap."""
    for cell in range(len(state.assignment)):
        _add(state, measures, cell, 1.0)
        _recount(state, probes, roles, cell)
    mismatch = _estimate_w(state, probes)
    for step in range(len(moves)):
        first, second, destination = moves[step, 0], moves[step, 1], moves[step, 2]
        source = state.assignment[first]
        second_destination = second_source = state.assignment[second]
        if destination >= len(roles.curve):
            destination, second_destination = second_source, source
        if (
            destination == source
            or first == second
            or not (measures.allowed[first, destination] and measures.allowed[second, second_destination])
        ):
            continue
        change = _move(state, measures, first, destination) + _move(state, measures, second, second_destination)
        may_improve = change < mismatch + tolerated[step]  # W cannot fall below 0
        moved = second if second_destination != second_source else -1
        if may_improve:
            _recount_both(state, probes, roles, first, moved)
            trial = _estimate_w(state, probes)
            if change + trial - mismatch <= tolerated[step]:
                mismatch = trial
                continue
        _move(state, measures, first, source)
        _move(state, measures, second, second_source)
        if may_improve:
            _recount_both(state, probes, roles, first, moved)
