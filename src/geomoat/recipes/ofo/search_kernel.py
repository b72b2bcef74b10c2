"""The compiled annealing loop of the withholding search. A step withholds a group, releases one, or does both."""

from typing import NamedTuple

import numpy as np

from geomoat.compute.compiled import inner, kernel, wide
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.problem.cost import NOISE
from geomoat.solve.annealing import RngState, random_below

BREACH, ERROR = range(2)
"""Positions in a cost."""


class Groups(NamedTuple):
    """The fixed input of the kernel: a row for each group that it may move, and a last row of zeros for no group."""

    excess: Ints
    """Groups by bins: the weighted count, less the bin's share of the group's own total, in steps of `resolution`.

    It adds up over groups. Whole numbers can be summed in any order, and so quickly, with one result on every machine.
    """
    resolution: float
    amounts: Floats
    """Groups by totals."""
    peers: Ints
    """For each group, the first row and the number of the groups that belong to the same population."""


class Totals(NamedTuple):
    """What the withheld set should hold of each total, in the units of `Groups.amounts`."""

    target: Floats
    weight: Floats
    low: Floats
    high: Floats
    breach_weight: Floats


class Blocks(NamedTuple):
    """Runs of bins whose counts are shares of one total."""

    starts: Ints
    bases: Ints
    """That total."""
    empty_errors: Floats
    """The error while it is zero."""


class Chain(NamedTuple):
    """A withheld set, with its running sums, and the best one that it has passed through."""

    is_withheld: Flags
    withheld: Ints
    """Its first `size[0]` entries are the withheld groups."""
    size: Ints
    excess: Ints
    amounts: Floats
    distances: Floats
    """The summed absolute excess of each block: now, and in a second row after the step that is being tried."""
    cost: Floats
    best: Flags
    best_cost: Floats


@kernel
def anneal(
    groups: Groups,
    totals: Totals,
    blocks: Blocks,
    chain: Chain,
    steps: int,
    temperature: float,
    penalty: float,
    rng: RngState,
) -> None:
    """Take these steps at one temperature. `penalty` is the weight of the breach beside the error."""
    nobody = len(groups.amounts) - 1
    for step in range(steps + 1):
        # The first step moves nothing and is always taken, which gives a new chain its cost.
        position, entering = _propose(groups, chain, rng) if step else (-1, nobody)
        if chain.is_withheld[entering]:
            continue
        leaving = wide(chain.withheld[position]) if position >= 0 else nobody
        breach, error = _cost_after(groups, totals, blocks, chain, leaving, entering)
        rise = penalty * (breach - chain.cost[BREACH]) + error - chain.cost[ERROR] if step else 0.0
        if rise > 0 and (rise > 20 * temperature or random_below(rng, 1 << 30) >= np.exp(-rise / temperature) * 2**30):
            continue
        _exchange(groups, chain, position, leaving, entering)
        chain.cost[BREACH], chain.cost[ERROR] = breach, error
        gain = chain.best_cost[BREACH] - breach
        if gain > NOISE or (gain > -NOISE and error < chain.best_cost[ERROR] - NOISE):
            chain.best_cost[BREACH], chain.best_cost[ERROR] = breach, error
            for group in range(nobody):
                chain.best[group] = chain.is_withheld[group]


@inner
def _propose(groups: Groups, chain: Chain, rng: RngState) -> tuple[int, int]:
    """The position in `chain.withheld` of the group that leaves, or -1, and the row of the group that enters."""
    nobody, kind = len(groups.amounts) - 1, random_below(rng, 16)
    if kind == 0 or chain.size[0] == 0:
        return -1, random_below(rng, nobody)
    position = random_below(rng, chain.size[0])
    if kind < 3:
        return position, nobody if kind == 1 else random_below(rng, nobody)
    leaving = chain.withheld[position]  # a swap between two populations upsets both, and is seldom accepted
    return position, groups.peers[leaving, 0] + random_below(rng, groups.peers[leaving, 1])


@inner
def _cost_after(
    groups: Groups, totals: Totals, blocks: Blocks, chain: Chain, leaving: int, entering: int
) -> tuple[float, float]:
    """The breach and the error after an exchange. Fills the second row of `chain.distances`."""
    breach = error = 0.0
    gained, lost = groups.amounts[entering], groups.amounts[leaving]
    for total in range(len(gained)):
        amount = chain.amounts[total] + gained[total] - lost[total]
        outside = max(totals.low[total] - amount, amount - totals.high[total])
        breach += totals.breach_weight[total] * outside if outside > NOISE else 0.0
        error += totals.weight[total] * abs(amount - totals.target[total])
    for block in range(len(blocks.bases)):
        base, start, end = blocks.bases[block], blocks.starts[block], blocks.starts[block + 1]
        distance = chain.distances[0, block]
        if gained[base] + lost[base] > 0 or leaving == entering:
            distance = groups.resolution * _distance(
                chain.excess[start:end], groups.excess[entering, start:end], groups.excess[leaving, start:end]
            )
        chain.distances[1, block] = distance
        amount = chain.amounts[base] + gained[base] - lost[base]
        error += distance / amount if amount > NOISE else blocks.empty_errors[block]
    return breach, error


@inner
def _distance(excess: Ints, gained: Ints, lost: Ints) -> int:
    distance = 0
    for each in range(len(excess)):  # the casts keep Numba from widening the terms, which would halve the speed
        distance += wide(np.uint32(abs(np.int32(excess[each] + gained[each] - lost[each]))))
    return distance


@inner
def _exchange(groups: Groups, chain: Chain, position: int, leaving: int, entering: int) -> None:
    for each in range(len(chain.excess)):
        chain.excess[each] += groups.excess[entering, each] - groups.excess[leaving, each]
    for total in range(len(chain.amounts)):
        chain.amounts[total] += groups.amounts[entering, total] - groups.amounts[leaving, total]
    for block in range(chain.distances.shape[1]):
        chain.distances[0, block] = chain.distances[1, block]
    if position >= 0:
        chain.size[0] -= 1
        chain.withheld[position], chain.is_withheld[leaving] = chain.withheld[chain.size[0]], False
    if entering < len(groups.amounts) - 1:
        chain.withheld[chain.size[0]], chain.is_withheld[entering] = entering, True
        chain.size[0] += 1
