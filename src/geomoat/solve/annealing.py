"""What both searches share: the cooling schedule, random numbers and keeping the best assignment met."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from geomoat.compute.compiled import inner
from geomoat.compute.workers import checkpoint
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.problem import Goal
from geomoat.problem.cost import NOISE, Cost

STAGES = 24
MOST_WORK_AT_ONCE = 8_000_000
"""In one call of a kernel, so that Ctrl-C is noticed within a fraction of a second."""

Dice = NDArray[np.uint64]


class Lists(NamedTuple):
    """A list of integers for each row, as in a CSR matrix."""

    starts: Ints
    members: Ints

    @classmethod
    def of(cls, matrix: csr_array) -> "Lists":
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False))


class Stage(NamedTuple):
    work: float
    temperature: float
    breach_weight: float
    uncovered_weight: float


class Annealed(NamedTuple):
    """The best that annealing found: a split for each of the units or patches that it moved."""

    cost: Cost
    labels: Ints
    bound: float = 0.0
    optimal: bool = False


class Best(NamedTuple):
    """The best assignment met. Only the nodes that changed since it was met are copied into it."""

    labels: Ints
    cost: Floats
    changed: Ints
    is_changed: Flags
    changes: Ints

    @classmethod
    def starting_at(cls, labels: Ints) -> "Best":
        nodes = len(labels)
        return cls(
            labels.copy(), np.full(3, np.inf), np.empty(nodes, np.int32), np.zeros(nodes, bool), np.zeros(1, int)
        )


def cooling(goal: Goal, work: float, hot: float, cold: float, firmness: float = 0.0) -> Iterator[Floats]:
    """Tables of stages, a row each. The upper tiers start as firm as asked, from 0 to 1, and end as walls."""
    progress = np.linspace(0, 1, max(STAGES, int(work / MOST_WORK_AT_ONCE)))
    firm = firmness + (1 - firmness) * progress
    scale = max(float((goal.weight * goal.target).sum(axis=1).max()), 0.1)
    share = np.full(len(progress), work / len(progress))
    stages = np.column_stack([share, hot * (cold / hot) ** progress, 2 * scale * 1e4 ** (firm**2), 4 * 100**firm])
    for table in np.array_split(stages, max(1, int(work / MOST_WORK_AT_ONCE))):
        checkpoint()
        yield table


def dice_from(random: np.random.Generator) -> Dice:
    return random.integers(0, 2**64, 1, np.uint64)


@inner
def roll(dice: Dice, sides: int) -> int:
    """A random integer below `sides`, by SplitMix64, which is several times faster than NumPy's generators here."""
    dice[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = dice[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(((bits >> np.uint64(32)) * np.uint64(sides)) >> np.uint64(32))  # type: ignore[return-value]


@inner
def any_of(lists: Lists, row: int, dice: Dice) -> int:
    """A random member of a row that is not empty."""
    return int(lists.members[lists.starts[row] + roll(dice, lists.starts[row + 1] - lists.starts[row])])


@inner
def energy(stage: Stage, tiers: tuple[float, float, float]) -> float:
    return stage.breach_weight * tiers[0] + stage.uncovered_weight * tiers[1] + tiers[2]


@inner
def tolerates(stage: Stage, rise: float, dice: Dice) -> bool:
    """The Metropolis rule."""
    if rise <= 0 or rise > 20 * stage.temperature:
        return rise <= 0
    return bool(roll(dice, 1 << 30) < np.exp(-rise / stage.temperature) * (1 << 30))


@inner
def outranks(cost: tuple[float, float, float], other: Floats) -> bool:
    if abs(cost[0] - other[0]) > NOISE:
        return bool(cost[0] < other[0])
    if abs(cost[1] - other[1]) > NOISE:
        return bool(cost[1] < other[1])
    return bool(cost[2] < other[2] - NOISE)


@inner
def note_change(best: Best, node: int) -> None:
    if not best.is_changed[node]:
        best.is_changed[node] = True
        best.changed[best.changes[0]] = node
        best.changes[0] += 1


@inner
def keep_if_best(best: Best, labels: Ints, cost: tuple[float, float, float]) -> None:
    if outranks(cost, best.cost):
        best.cost[0], best.cost[1], best.cost[2] = cost
        for position in range(best.changes[0]):
            node = best.changed[position]
            best.labels[node], best.is_changed[node] = labels[node], False
        best.changes[0] = 0
