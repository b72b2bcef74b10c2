"""The search where nothing conflicts: ever longer annealing runs, until one proves optimal or the effort is spent."""

from functools import partial

import numpy as np

from geomoat.compute.workers import checkpoint, on_threads
from geomoat.model.arrays import Floats, Ints
from geomoat.problem import ITEMS, Goal
from geomoat.problem.cost import NOISE, Cost, cost_of, terms_of
from geomoat.solve.annealing import BestSoFar, SearchResult, SparseRows, cooling_schedule, new_rng_state
from geomoat.solve.bound import lower_bound
from geomoat.solve.swap_kernel import Exchange, SwapProblem, anneal
from geomoat.solve.units import Units

FIRST_WORK = 400_000
MOST_WORK = 110_000_000
CHAINS = 2
AGREEING_RUNS = 4
"""When this many long runs in a row end at the best cost, more are unlikely to beat it."""
EXCHANGE_CANDIDATES, MOST_EXCHANGED = 48, 4
MOST_MEASURES, MOST_UNITS = 12, 5000
"""Limits of the exact exchange: with more measures a match is unlikely, and with more units it is not needed."""


def search(units: Units, goal: Goal, seed: np.random.SeedSequence, effort: float) -> SearchResult:
    """The best assignment of the units that is found, with a lower bound on its error."""
    swaps = swap_problem(units, goal)
    budget = effort * min(MOST_WORK + 200 * len(units), 15_000 * len(units) ** 2)
    heat = temperatures(units, goal)
    bound, least_error = Cost(0, 0, 0), 0.0
    longest = min(max(budget / 2, 1), 800 * len(units) ** 1.5)
    work, spent, agreeing = min(FIRST_WORK, longest), 0.0, 0
    run = partial(_run, units, goal, swaps, heat)
    cost, assignment = run(work, bound, seed.spawn(1)[0])
    if cost > bound:
        bound, least_error = lower_bound(units.measures, goal)
    while spent < budget and agreeing < AGREEING_RUNS * max(1, effort) and not _reaches(cost, bound):
        work = min(4 * work, longest)
        runs = on_threads(partial(run, work, bound), seed.spawn(CHAINS))
        agreed = work >= longest / 16 and all(_reaches(cost, found) and _reaches(found, cost) for found, _ in runs)
        agreeing = agreeing + CHAINS if agreed else 0
        cost, assignment = min((cost, assignment), *runs, key=lambda found: found[0])
        spent += work
    return SearchResult(cost, assignment, bound.error if cost[:2] == bound[:2] else least_error, _reaches(cost, bound))


def _reaches(cost: Cost, bound: Cost) -> bool:
    """Whether the cost is no higher than the bound, ignoring rounding noise."""
    return cost[:2] <= bound[:2] and cost.error <= bound.error + 10 * NOISE


def swap_problem(units: Units, goal: Goal) -> SwapProblem:
    """Units and a goal in the form that the kernel takes."""
    return SwapProblem(
        SparseRows.of(units.measures),
        units.measures.data.astype(float, copy=False),
        SparseRows.of(units.measures.tocsc()),
        np.array(units.allowed, order="C"),
        units.savings(),
        terms_of(goal),
        bool((goal.low[:, ITEMS] == goal.high[:, ITEMS]).all()),
    )


def temperatures(units: Units, goal: Goal) -> tuple[float, float]:
    """The first and last temperature: from one unit's effect on the rarest measure to below that on the commonest."""
    totals = units.measures.sum(axis=0)
    holders = np.maximum(1, np.bincount(units.measures.indices, minlength=len(goal.slack)))
    unit_cost = goal.weight.max(axis=0) * totals / holders
    if units.staying is not None:
        unit_cost = np.append(unit_cost, units.staying.max())
    unit_cost = unit_cost[unit_cost > 0] if unit_cost.any() else np.ones(1)
    return 0.5 * float(unit_cost.max()), 0.1 * float(unit_cost.min()) / float((totals / holders).max()) ** 0.5


def _run(
    units: Units,
    goal: Goal,
    swaps: SwapProblem,
    heat: tuple[float, float],
    work: float,
    bound: Cost,
    seed: np.random.SeedSequence,
) -> tuple[Cost, Ints]:
    """One annealing run from a random start, then an exact exchange where that may help."""
    random = np.random.default_rng(seed)
    assignment = random_assignment(units, goal.target[:, ITEMS], random)
    totals = units.totals(assignment)
    best, rng_state, step = BestSoFar.starting_at(assignment), new_rng_state(random), Exchange.empty(totals.shape[1])
    stop_cost = float(bound.breach), float(bound.uncovered), float(bound.error)
    for stages in cooling_schedule(goal, work, *heat):
        checkpoint()
        anneal(swaps, assignment, totals, best, stop_cost, stages, rng_state, step)
    found = Cost.rounded(*best.cost), best.assignment
    if found[0].error and not bound.error and work > FIRST_WORK and _may_exchange(units, goal):
        assignment = _exchange_exactly(units, goal, best.assignment, random)
        cost = cost_of(goal, units.totals(assignment))
        return min(found, (cost, assignment), key=lambda each: each[0])
    return found


def random_assignment(units: Units, sizes: Floats, random: np.random.Generator) -> Ints:
    """A random assignment of about the right sizes. Units with a previous split, or only one, start there."""
    assignment = np.full(len(units), -1, np.int32)
    choices, unit_sizes = units.allowed.sum(axis=1), units.sizes()
    if units.staying is not None:
        stays = (units.staying * units.allowed).any(axis=1)
        assignment[stays] = (units.staying * units.allowed)[stays].argmax(axis=1)
    assignment[choices == 1] = units.allowed[choices == 1].argmax(axis=1)
    order = random.permutation(len(units))
    for split in np.argsort(sizes, kind="stable"):
        room = sizes[split] - unit_sizes[assignment == split].sum()
        waiting = order[(assignment[order] < 0) & units.allowed[order, split]]
        assignment[waiting[np.cumsum(unit_sizes[waiting]) - unit_sizes[waiting] / 2 <= room]] = split
    assignment[assignment < 0] = (units.allowed[assignment < 0] * (sizes + 1)).argmax(axis=1)
    return assignment


def _may_exchange(units: Units, goal: Goal) -> bool:
    """Whether `_exchange_exactly` applies: few units, few measures, and only whole numbers."""
    small = len(units) <= MOST_UNITS and len(goal.slack) <= MOST_MEASURES
    whole = not (goal.target % 1).any() and not (units.measures.data % 1).any()
    return small and whole and units.staying is None


def _exchange_exactly(units: Units, goal: Goal, assignment: Ints, random: np.random.Generator) -> Ints:
    """The assignment with each split brought exactly to its targets, if an exchange with the largest does that.

    Where a few units hold large counts, annealing meets targets only by luck. This matches every set of up to four
    units on one side against every such set on the other, by a hash that adds up as the measures do, which tries some
    ten billion exchanges for the price of one sort.
    """
    assignment, largest = assignment.copy(), int(goal.target[:, ITEMS].argmax())
    salt = random.integers(0, 2**62, len(goal.slack))
    hashes = units.measures.toarray().astype(np.int64) @ salt  # overflow keeps it additive
    lacking = (goal.target - units.totals(assignment)).astype(np.int64)
    for split in np.flatnonzero(lacking.any(axis=1) & (np.arange(len(lacking)) != largest)):
        entering = random.permutation(np.flatnonzero((assignment == largest) & units.allowed[:, split]))[
            :EXCHANGE_CANDIDATES
        ]
        leaving = random.permutation(np.flatnonzero((assignment == split) & units.allowed[:, largest]))[
            :EXCHANGE_CANDIDATES
        ]
        (gains, gained), (losses, lost) = _subsets(hashes[entering]), _subsets(hashes[leaving])
        _, first, second = np.intersect1d(gains, losses + lacking[split] @ salt, return_indices=True)
        if not len(first):
            break
        assignment[entering[gained[first[0]] >> np.arange(len(entering)) & 1 == 1]] = split
        assignment[leaving[lost[second[0]] >> np.arange(len(leaving)) & 1 == 1]] = largest
    return assignment


def _subsets(hashes: Ints) -> tuple[Ints, Ints]:
    """The sum of each small subset, and its members as bits."""
    sums, members = np.zeros(1, np.int64), np.zeros(1, np.int64)
    for position, value in enumerate(hashes):
        room = np.bitwise_count(members) < MOST_EXCHANGED
        sums, members = np.append(sums, sums[room] + value), np.append(members, members[room] | 1 << position)
    return sums, members
