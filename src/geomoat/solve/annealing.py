"""What the swap search and the patch search share: the cooling schedule, random numbers and the best result so far."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from geomoat.compute.compiled import inner, wide
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.problem import Goal
from geomoat.problem.cost import NOISE, Cost

FIRST_EFFORT = 1 / 16
"""The effort of the first, short search where items conflict."""
STAGES = 24
"""The fewest temperatures in a cooling schedule."""
MOST_WORK_AT_ONCE = 8_000_000
"""The work in one call of a kernel, small enough that Ctrl-C is noticed within a fraction of a second."""

RngState = NDArray[np.uint64]
"""The state of the kernels' random number generator: one integer, changed in place."""


class SparseRows(NamedTuple):
    """A list of integers for each row: the structure of a CSR matrix, in a form that Numba takes."""

    starts: Ints
    members: Ints

    @classmethod
    def of(cls, matrix: csr_array) -> Self:
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False))


class CoolingStage(NamedTuple):
    """One step of a cooling schedule: its length, its temperature, and the weights of the cost's three tiers."""

    work: float
    temperature: float
    breach_weight: float
    uncovered_weight: float
    error_weight: float


class SearchResult(NamedTuple):
    """The best assignment that a search found, with its cost and a lower bound on the error."""

    cost: Cost
    assignment: Ints
    bound: float = 0.0
    optimal: bool = False
    is_settled: bool = False
    """Whether a longer search would not have paid."""


class BestSoFar(NamedTuple):
    """The best assignment seen in a run. An update copies only the entries that changed since the last one."""

    assignment: Ints
    cost: Floats
    changed: Ints
    """Its first `changed_count[0]` entries are the units or patches that have moved since the last update."""
    is_changed: Flags
    changed_count: Ints

    @classmethod
    def starting_at(cls, assignment: Ints) -> Self:
        nodes = len(assignment)
        return cls(
            assignment.copy(), np.full(3, np.inf), np.empty(nodes, np.int32), np.zeros(nodes, bool), np.zeros(1, int)
        )


def cooling_schedule(
    goal: Goal, work: float, hot: float, cold: float, leniency: float = 1.0, first_error_weight: float = 1.0
) -> list[Floats]:
    """A geometric cooling schedule, as tables with a `CoolingStage` in each row, one table for each kernel call.

    The weights of the upper tiers rise as it cools, until they act as hard constraints. With a `leniency` above 1, a
    breach starts that many times cheaper and stays cheap for longer, so that a whole border can move.
    """
    calls = max(1, int(work / MOST_WORK_AT_ONCE))
    progress = np.linspace(0, 1, max(STAGES, calls))
    scale = max(float((goal.weight * goal.target).sum(axis=1).max()), 0.1)
    columns = (
        work / len(progress),
        hot * (cold / hot) ** progress,
        2 * scale / leniency * (1e4 * leniency) ** (progress ** (2 + np.log(leniency))),
        4 * 100**progress,
        first_error_weight ** (1 - progress),
    )
    return np.array_split(np.column_stack(np.broadcast_arrays(*columns)), calls)


def new_rng_state(random: np.random.Generator) -> RngState:
    return random.integers(0, 2**64, 1, np.uint64)


@inner
def random_below(rng: RngState, limit: int) -> int:
    """A random integer below `limit`, by SplitMix64, which is several times faster than NumPy's generators here."""
    rng[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = rng[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))  # type: ignore[return-value]


@inner
def random_member(rows: SparseRows, row: int, rng: RngState) -> int:
    """A random member of a row that is not empty."""
    return wide(rows.members[rows.starts[row] + random_below(rng, rows.starts[row + 1] - rows.starts[row])])


@inner
def stage_at(stages: Floats, row: int) -> CoolingStage:
    return CoolingStage(stages[row, 0], stages[row, 1], stages[row, 2], stages[row, 3], stages[row, 4])


@inner
def energy(stage: CoolingStage, tiers: tuple[float, float, float]) -> float:
    """The three tiers of a cost as one number, weighted for this stage."""
    return stage.breach_weight * tiers[0] + stage.uncovered_weight * tiers[1] + tiers[2]


@inner
def accepts(stage: CoolingStage, rise: float, rng: RngState) -> bool:
    """Whether to accept a step that raises the energy by `rise`, by the Metropolis rule."""
    if rise <= 0 or rise > 20 * stage.temperature:
        return rise <= 0
    return bool(random_below(rng, wide(1 << 30)) < np.exp(-rise / stage.temperature) * (1 << 30))


@inner
def is_better(cost: tuple[float, float, float], other: Floats) -> bool:
    """Whether `cost` is lower than `other`, tier by tier, ignoring rounding noise."""
    if abs(cost[0] - other[0]) > NOISE:
        return bool(cost[0] < other[0])
    if abs(cost[1] - other[1]) > NOISE:
        return bool(cost[1] < other[1])
    return bool(cost[2] < other[2] - NOISE)


@inner
def mark_changed(best: BestSoFar, node: int) -> None:
    if not best.is_changed[node]:
        best.is_changed[node] = True
        best.changed[best.changed_count[0]] = node
        best.changed_count[0] += 1


@inner
def keep_if_best(best: BestSoFar, assignment: Ints, cost: tuple[float, float, float]) -> None:
    if is_better(cost, best.cost):
        best.cost[0], best.cost[1], best.cost[2] = cost
        for position in range(best.changed_count[0]):
            node = best.changed[position]
            best.assignment[node], best.is_changed[node] = assignment[node], False
        best.changed_count[0] = 0
