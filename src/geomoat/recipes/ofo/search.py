"""The search of `withhold`: several chains anneal side by side, and the worst keep restarting from the best.

A mismatch has many local minima, so the number of steps decides its size. With two splits it depends on one sum over
the withheld groups, which makes a step far cheaper than in the general search.
"""

from copy import deepcopy
from functools import partial

import numpy as np

from geomoat.compute.workers import checkpoint, on_threads
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.problem import ITEMS, Goal, Problem
from geomoat.problem.cost import EMPTY_SPLIT
from geomoat.recipes.ofo.problem import TRAIN, WITHHELD
from geomoat.recipes.ofo.search_kernel import BREACH, ERROR, Blocks, Chain, Groups, Totals, anneal
from geomoat.solve.annealing import RngState, new_rng_state
from geomoat.solve.candidate import Candidate
from geomoat.solve.units import Units, merged_units

CHAINS, RESTARTED, STAGES = 32, 4, 40
MOST_WORK, STEP_OVERHEAD = 15_000_000_000, 500
"""In bins that are summed."""
STEPS_PER_PAIR, STEPS_PER_MEASURE = 250, 200_000
"""A problem with few groups or few measures needs fewer steps."""
HOT, COLD, FIRST_PENALTY = 0.08, 0.01, 1.0
"""As multiples of the error that a typical group can make."""
PENALTY_GROWTH = 1.6
"""A low penalty lets the chains cross the bands. It grows after each stage that leaves few of them inside."""
MOST_CELLS = 4_000_000
"""Of the table of groups by bins. Groups beyond it keep the side that they drew at random."""


def search(problem: Problem, seed: np.random.SeedSequence, effort: float) -> Candidate:
    """The withheld set with the least error that is found, within the bands if possible."""
    goal, random = problem.goal, np.random.default_rng(seed)
    units = merged_units(problem, problem.separation.groups)
    chances = _chances(units, goal)
    is_withheld = ~units.allowed[:, TRAIN] | units.allowed[:, WITHHELD] & (random.random(len(units)) < chances)
    if len(movable := _movable(units, goal, random)):
        is_withheld[movable] = False
        groups, blocks, fixed = _kernel_input(units, goal, movable, is_withheld)
        measures = len(goal.slack)
        steps = effort * min(
            STEPS_PER_PAIR * (len(movable) + 10) ** 2,
            STEPS_PER_MEASURE * measures,
            MOST_WORK / (measures + STEP_OVERHEAD),
        )
        starts = random.random((CHAINS, len(movable))) < chances[movable]
        chains = [_chain(groups, blocks, fixed, start) for start in starts]
        is_withheld[movable] = _best_of(chains, groups, _totals(goal, len(problem)), blocks, steps, random)
    return Candidate(problem, np.where(is_withheld, WITHHELD, TRAIN)[problem.separation.groups])


def _best_of(
    chains: list[Chain], groups: Groups, totals: Totals, blocks: Blocks, steps: float, random: np.random.Generator
) -> Flags:
    """The best withheld set that the chains pass through as they cool."""
    unit = _typical_error(groups, totals, blocks)
    penalty, rngs = FIRST_PENALTY * unit, [new_rng_state(random) for _ in chains]

    def advance(temperature: float, penalty: float, pair: tuple[Chain, RngState]) -> None:
        anneal(groups, totals, blocks, pair[0], int(steps / STAGES / CHAINS) + 1, temperature, penalty, pair[1])

    for temperature in np.geomspace(HOT * unit, COLD * unit, STAGES):
        checkpoint()
        on_threads(partial(advance, temperature, penalty), zip(chains, rngs, strict=True))
        chains.sort(key=lambda chain: penalty * chain.cost[BREACH] + chain.cost[ERROR])
        if sum(not chain.cost[BREACH] for chain in chains) < CHAINS / 4:
            penalty *= PENALTY_GROWTH
        for better, worse in zip(chains[:RESTARTED], range(-RESTARTED, 0), strict=True):
            chains[worse] = deepcopy(better)._replace(best=chains[worse].best, best_cost=chains[worse].best_cost)
    return min(chains, key=lambda chain: chain.best_cost.round(9).tolist()).best


def _chances(units: Units, goal: Goal) -> Floats:
    """Each free group's chance of being withheld at the start, such that every population is near its target."""
    is_population = (goal.population < 0) & (goal.weight[WITHHELD] > 0)
    members = units.measures[:, is_population].toarray().astype(float)
    lacking = goal.target[WITHHELD, is_population] - ~units.allowed[:, TRAIN] @ members
    shares = np.clip(lacking / np.maximum(1, units.allowed.all(axis=1) @ members), 0, 1)
    return np.asarray(members @ shares / np.maximum(1, members.sum(axis=1)))


def _movable(units: Units, goal: Goal, random: np.random.Generator) -> Ints:
    """The groups that the chains may move, those of one population together. Of too many, large ones are likelier."""
    free = np.flatnonzero(units.allowed.all(axis=1))
    amounts = units.measures[:, goal.population < 0][free].toarray()
    largest_share = (amounts / np.maximum(1e-12, amounts.sum(axis=0))).max(axis=1)
    draws = random.exponential(size=len(free)) / largest_share
    chosen = free[np.argsort(draws, kind="stable")[: MOST_CELLS // len(goal.slack)]]
    return chosen[np.argsort(_populations(units, goal)[chosen], kind="stable")]


def _populations(units: Units, goal: Goal) -> Ints:
    """For each group, the first total that it has some of and that bins are shares of; 0 if there is none."""
    is_base = np.isin(np.flatnonzero(goal.population < 0), goal.population)
    return np.asarray(((units.measures[:, goal.population < 0].toarray() > 0) & is_base).argmax(axis=1))


def _kernel_input(
    units: Units, goal: Goal, movable: Ints, is_fixed: Flags
) -> tuple[Groups, Blocks, tuple[Ints, Floats]]:
    """The movable groups, the blocks of their bins, and the excess and the amounts of what is withheld anyway."""
    totals, bins = np.flatnonzero(goal.population < 0), np.flatnonzero(goal.population >= 0)
    bins = bins[np.argsort(goal.population[bins], kind="stable")]
    bases, starts, block_of = np.unique(goal.population[bins], return_index=True, return_inverse=True)
    shares, weights, scales = goal.target[WITHHELD, bins], goal.weight[WITHHELD, bins], _scales(goal)

    rows = np.vstack([units.measures[movable].toarray(), np.zeros(len(scales)), is_fixed @ units.measures])
    excess = (rows[:, bins] - rows[:, bases[block_of]] * shares) * (weights / scales[bases[block_of]])
    resolution = float(np.abs(excess).sum(axis=0).max(initial=1e-12)) / 2**30  # so that no sum overflows
    whole = np.ascontiguousarray(np.rint(excess / resolution), np.int32)
    amounts = np.ascontiguousarray(rows[:, totals] / scales[totals])

    _, first, population, counts = np.unique(
        _populations(units, goal)[movable], return_index=True, return_inverse=True, return_counts=True
    )
    groups = Groups(whole[:-1], resolution, amounts[:-1], np.column_stack([first[population], counts[population]]))
    empty_errors = np.bincount(block_of, shares * weights).astype(float)
    blocks = Blocks(np.append(starts, len(bins)), np.searchsorted(totals, bases), empty_errors)
    return groups, blocks, (whole[-1], amounts[-1])


def _scales(goal: Goal) -> Floats:
    """The unit of each total in the kernel: its target, so that rounding errors are small beside every band."""
    return np.asarray(np.maximum(1, goal.target[WITHHELD]))


def _totals(goal: Goal, items: int) -> Totals:
    is_total = goal.population < 0
    scales = _scales(goal)[is_total]
    target, weight, low, high = (each[WITHHELD, is_total] for each in (goal.target, goal.weight, goal.low, goal.high))
    breach_weight = np.ones(len(scales))
    low[ITEMS], high[ITEMS], breach_weight[ITEMS] = 1, items - 1, EMPTY_SPLIT * scales[ITEMS]
    return Totals(target / scales, weight * scales, low / scales, high / scales, breach_weight)


def _typical_error(groups: Groups, totals: Totals, blocks: Blocks) -> float:
    """The mean error that one group can add to a withheld set of the right size."""
    bases = np.repeat(totals.target[blocks.bases], np.diff(blocks.starts))
    of_bins = (np.abs(groups.excess).mean(axis=0) * groups.resolution / bases).sum()
    return float(of_bins + (groups.amounts.mean(axis=0) * totals.weight).sum()) or 1.0


def _chain(groups: Groups, blocks: Blocks, fixed: tuple[Ints, Floats], chosen: Flags) -> Chain:
    """A chain that starts with these movable groups withheld."""
    is_withheld = np.append(chosen, False)
    return Chain(
        is_withheld,
        np.argsort(~chosen, kind="stable"),
        np.array([np.count_nonzero(chosen)]),
        fixed[0] + groups.excess[is_withheld].sum(axis=0, dtype=np.int32),
        fixed[1] + groups.amounts[is_withheld].sum(axis=0),
        np.zeros((2, len(blocks.bases))),
        np.zeros(2),
        chosen.copy(),
        np.full(2, np.inf),
    )
