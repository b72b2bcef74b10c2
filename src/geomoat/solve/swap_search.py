"""The search where nothing conflicts: ever longer annealing runs, until one proves optimal or the effort is spent."""

from functools import partial

import numpy as np

from geomoat.compute.sparse import sum_rows
from geomoat.compute.workers import on_threads
from geomoat.model.arrays import Floats, Ints
from geomoat.problem import ITEMS, Goal
from geomoat.problem.cost import NOISE, Cost, cost_of, terms_of
from geomoat.solve.annealing import Annealed, Best, Lists, cooling, dice_from
from geomoat.solve.bound import lower_bound
from geomoat.solve.completion import completed, may_complete
from geomoat.solve.swap_kernel import Pool, anneal
from geomoat.solve.units import Units

FIRST_WORK = 400_000
MOST_WORK = 110_000_000
CHAINS = 2
AGREEING_RUNS = 4
"""When this many long runs in a row end at the best cost, more are unlikely to beat it."""


def search(units: Units, goal: Goal, seed: np.random.SeedSequence, effort: float) -> Annealed:
    """A split for each unit."""
    pool = pool_of(units, goal)
    budget = effort * min(MOST_WORK + 200 * len(units), 15_000 * len(units) ** 2)
    heat = temperatures(units, goal)
    bound, any_error = Cost(0, 0, 0), 0.0
    longest = min(max(budget / 2, 1), 800 * len(units) ** 1.5)
    work, spent, agreeing = min(FIRST_WORK, longest), 0.0, 0
    run = partial(_run, units, goal, pool, heat)
    cost, labels = run(work, bound, seed.spawn(1)[0])
    if cost > bound:
        bound, any_error = lower_bound(units.measures, goal)
    while spent < budget and agreeing < AGREEING_RUNS * max(1, effort) and not _reaches(cost, bound):
        work = min(4 * work, longest)
        runs = on_threads(partial(run, work, bound), seed.spawn(CHAINS))
        agreed = work >= longest / 16 and all(_reaches(cost, found) and _reaches(found, cost) for found, _ in runs)
        agreeing = agreeing + CHAINS if agreed else 0
        cost, labels = min((cost, labels), *runs, key=lambda found: found[0])
        spent += work
    return Annealed(cost, labels, bound.error if cost[:2] == bound[:2] else any_error, _reaches(cost, bound))


def _reaches(cost: Cost, bound: Cost) -> bool:
    return cost[:2] <= bound[:2] and cost.error <= bound.error + 10 * NOISE


def pool_of(units: Units, goal: Goal) -> Pool:
    return Pool(
        Lists.of(units.measures),
        units.measures.data.astype(float, copy=False),
        Lists.of(units.measures.tocsc()),
        np.array(units.allowed, order="C"),
        units.savings(),
        terms_of(goal),
        bool((goal.low[:, ITEMS] == goal.high[:, ITEMS]).all()),
        bool((goal.population >= 0).any()),
    )


def temperatures(units: Units, goal: Goal) -> tuple[float, float]:
    """From what one unit is worth to the rarest measures, down to below what it is worth to the commonest."""
    totals, holders = (
        units.measures.sum(axis=0),
        np.maximum(1, np.bincount(units.measures.indices, minlength=len(goal.slack))),
    )
    bases = np.where(goal.population < 0, 1, np.maximum(1, totals[goal.population] * _least_share(goal)))
    worth = goal.weight.max(axis=0) * totals / holders / bases
    if units.staying is not None:
        worth = np.append(worth, units.staying.max())
    worth = worth[worth > 0] if worth.any() else np.ones(1)
    return 0.5 * float(worth.max()), 0.1 * float(worth.min()) / float((totals / holders).max()) ** 0.5


def _least_share(goal: Goal) -> float:
    return float(goal.target[:, ITEMS].min() / goal.target[:, ITEMS].sum())


def _run(
    units: Units,
    goal: Goal,
    pool: Pool,
    heat: tuple[float, float],
    work: float,
    bound: Cost,
    seed: np.random.SeedSequence,
) -> tuple[Cost, Ints]:
    random = np.random.default_rng(seed)
    labels = dealt(units, goal.target[:, ITEMS], random)
    totals = sum_rows(units.measures, labels, len(goal.target)).toarray()
    best, dice, floor = Best.starting_at(labels), dice_from(random), np.array(bound, float)
    for stages in cooling(goal, work, *heat):
        anneal(pool, labels, totals, best, floor, stages, dice)
    found = Cost.rounded(*best.cost), best.labels
    if found[0].error and not bound.error and work > FIRST_WORK and may_complete(units, goal):
        labels = completed(units, goal, best.labels, random)
        cost = cost_of(goal, sum_rows(units.measures, labels, len(goal.target)).toarray())
        return min(found, (cost, labels), key=lambda each: each[0])
    return found


def dealt(units: Units, sizes: Floats, random: np.random.Generator) -> Ints:
    """A random assignment of about the right sizes. Units with a previous split, or only one, start there."""
    labels = np.full(len(units), -1, np.int32)
    choices, unit_sizes = units.allowed.sum(axis=1), units.sizes()
    if units.staying is not None:
        stays = (units.staying * units.allowed).any(axis=1)
        labels[stays] = (units.staying * units.allowed)[stays].argmax(axis=1)
    labels[choices == 1] = units.allowed[choices == 1].argmax(axis=1)
    order = random.permutation(len(units))
    for split in np.argsort(sizes, kind="stable"):
        room = sizes[split] - unit_sizes[labels == split].sum()
        waiting = order[(labels[order] < 0) & units.allowed[order, split]]
        labels[waiting[np.cumsum(unit_sizes[waiting]) - unit_sizes[waiting] / 2 <= room]] = split
    labels[labels < 0] = (units.allowed[labels < 0] * (sizes + 1)).argmax(axis=1)
    return labels
