"""The search where items conflict: many cheap layouts on coarse patches, the best of them refined on ever finer ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from geomoat.arrays import DROPPED, Flags, Floats, Ints
from geomoat.problem import ITEMS, Problem
from geomoat.problem.cost import Cost, cost_of, terms_of
from geomoat.progress import working
from geomoat.solve import swaps
from geomoat.solve.annealing import Best, Lists, cooling, dice_from
from geomoat.solve.exactly import by_priority, rank, settle
from geomoat.solve.moat_kernel import LOST, Land, Layout, anneal, lay_out
from geomoat.solve.patches import Ladder, Level, Patches, first_of, ladder, largest_usual
from geomoat.workers import on_threads

MOST_WORK = 1_000_000_000
STARTS, SURVIVORS, FINALISTS = 480, 48, 4
SCREENING_WORK = 3
"""Trying the starts gets this many times the work of refining on one level."""
COARSE_HEAT, FINE_HEAT, POLISH_HEAT, COLD = 1.0, 3.0, 0.1, 0.1
"""Temperatures, in what one patch is worth."""
MELTING = 0.25
FIRMNESS = 0.1
ALIKE = 0.2
EXTRA_DISCS = (0, 0, 1, 1, 2)
TRADE = 0.44
TYPICAL_LAYOUTS = 128
SLIGHT_LOSS = 0.04
"""A share of items that is not worth much imbalance to save."""
CORRECTIONS = 2
LAST_CORRECTION = 8


class Found(NamedTuple):
    cost: Cost
    labels: Ints


class Search:
    """Annealing on one level."""

    def __init__(self, problem: Problem, level: Level) -> None:
        self.problem, self.level, self.land = problem, level, land_of(problem, level)
        self.priority = np.append(np.argsort(by_priority(problem)), len(problem.splits))  # DROPPED comes last
        patches = level.patches
        typical = patches.sizes @ patches.units.measures / patches.sizes.sum()
        self.worth = float(problem.goal.weight.max(axis=0) @ typical + self.land.drop_cost * typical[ITEMS])
        # Above this, entropy beats the cost of a moat, and regions melt into specks.
        neighbours = level.reach.nnz / max(1, np.count_nonzero(np.diff(level.reach.indptr)))
        self.melting = MELTING * max(1, neighbours) * self.land.drop_cost * typical[ITEMS] or np.inf

    def laid_out(self, wanted: Ints) -> Layout:
        layout = Layout.empty(self.land)
        lay_out(self.land, layout, wanted.astype(np.int32), np.argsort(self.priority[wanted], kind="stable"))
        return layout

    def improved(self, layout: Layout, work: float, heat: float, random: np.random.Generator) -> Found:
        best, dice = Best.starting_at(layout.labels), dice_from(random)
        hot = max(min(heat * self.worth, self.melting), 1e-12)
        for stages in cooling(self.problem.goal, work, hot, hot * min(1, COLD / heat), FIRMNESS):
            anneal(self.land, layout, best, stages, dice)
        return Found(Cost.rounded(*best.cost), best.labels)

    def best_from(
        self, starts: Sequence[Ints], work: float, heat: float, keep: int, seed: np.random.SeedSequence
    ) -> list[Ints]:
        """The best few of the layouts that these starts lead to."""

        def run(start: tuple[Ints, np.random.SeedSequence]) -> Found:
            return self.improved(self.laid_out(start[0]), work / len(starts), heat, np.random.default_rng(start[1]))

        found = on_threads(run, zip(starts, seed.spawn(len(starts)), strict=True))
        return self.varied([each.labels for each in sorted(found, key=lambda each: each.cost)], keep)

    def varied(self, ranked: list[Ints], keep: int) -> list[Ints]:
        """The first few, passing over repeats: coarse patches rank too roughly to stake everything on one layout."""
        sizes, chosen, repeats = self.level.patches.sizes, [], []  # type: ignore[var-annotated]
        for labels in ranked:
            if len(chosen) < keep:
                differences = (sizes @ ((labels == self.land.main) != (other == self.land.main)) for other in chosen)
                repeated = min(differences, default=np.inf) < ALIKE * (sizes @ (labels != self.land.main))
                (repeats if repeated else chosen).append(labels)
        return (chosen + repeats)[:keep]


def search(
    problem: Problem,
    islands: Ints,
    free: Flags,
    given: Sequence[Ints],
    sound: Sequence[Ints],
    seed: np.random.SeedSequence,
    effort: float,
) -> Found:
    """A sound assignment of the items. `given` are assignments to start from, beside fresh layouts."""
    working("Gathering items into patches")
    patches = ladder(problem, islands, free)
    work = effort * min(MOST_WORK, 20_000 * len(problem) ** 1.5) / (len(patches.levels) + 2)
    random = np.random.default_rng(seed.spawn(1)[0])
    count = int(np.clip(STARTS * effort, 8, 2 * len(problem)))

    working("Trying layouts")
    starts = [fresh_layout(problem, patches.levels[0].patches, random) for _ in range(max(count, TYPICAL_LAYOUTS))]
    problem = _with_fair_trade(Search(problem, patches.levels[0]), starts[:TYPICAL_LAYOUTS])
    searches = [Search(problem, level) for level in patches.levels]
    coarsest, starts = searches[0], starts[:count]
    survivors = coarsest.best_from(
        starts, work * SCREENING_WORK, COARSE_HEAT, max(FINALISTS, count * SURVIVORS // STARTS), seed
    )
    finest = [labels[coarsest.level.owners] for labels in survivors]
    for number, each in enumerate(searches, 1):
        working(f"Refining layouts ({number} of {len(searches)})")
        if number == len(searches):  # coarse patches would blur these
            finest += [labels[first_of(patches.owners)] for labels in (*given, *sound)]
        keep = FINALISTS if number == len(searches) else max(FINALISTS, len(finest) // 2)
        starts = [labels[first_of(each.level.owners)] for labels in finest]
        if problem.folds:  # a dense site that holds most of a class pays back its cuts only once every fold has a part
            starts.append(swaps.search(each.level.patches.units, problem.goal, seed, effort / 100).labels)
        survivors = each.best_from(starts, work, COARSE_HEAT if number == 1 else FINE_HEAT, keep, seed)
        finest = [labels[each.level.owners] for labels in survivors]

    working("Measuring the buffer item by item")
    finish = partial(_finished, searches[-1], patches, work / FINALISTS / CORRECTIONS)
    found = on_threads(finish, zip(survivors, seed.spawn(FINALISTS), strict=True))
    found += [Found(rank(problem, labels), labels) for labels in sound]
    return min(found, key=lambda each: each.cost)


def _with_fair_trade(search: Search, starts: Sequence[Ints]) -> Problem:
    """Weigh drops against balance by what layouts that nobody optimised lose of each, so that both improve on those."""
    problem, errors, losses = search.problem, [], []
    if problem.folds:
        return problem
    for layout in map(search.laid_out, starts):
        errors.append(cost_of(problem.goal, layout.totals, 1 - layout.sums[LOST] / len(problem)).error)
        losses.append(layout.sums[LOST] * search.level.true_width)
    loss = max(float(np.median(losses)), SLIGHT_LOSS * len(problem))
    fair = TRADE * float(np.median(errors)) / loss
    return replace(problem, drop_cost=min(max(fair, problem.drop_cost / 2), problem.drop_cost * 3))


def _finished(search: Search, patches: Ladder, work: float, start: tuple[Ints, np.random.SeedSequence]) -> Found:
    """Settle the items, tell the patches how far off they were, and let them make up for it."""
    problem, owners = search.problem, search.level.owners[patches.owners]
    labels, random, found = start[0], np.random.default_rng(start[1]), []
    for attempt in range(LAST_CORRECTION + 1):
        exact = labels[owners] if problem.folds else settle(problem, _without_giants(search, labels[owners]))
        found.append(Found(rank(problem, exact), exact))
        found = [min(found, key=lambda each: each.cost)]
        if attempt == LAST_CORRECTION or (attempt >= CORRECTIONS and not found[0].cost.breach):
            break
        layout = search.laid_out(labels)
        layout.totals[:], layout.sums[LOST] = problem.totals(exact), (exact == DROPPED).sum()
        labels = search.improved(layout, work / max(1, attempt), POLISH_HEAT, random).labels
    return found[0]


def _without_giants(search: Search, labels: Ints) -> Ints:
    """A footprint far larger than its patch must yield to the rest, and is given back if it can be."""
    footprints = search.problem.separation.footprints
    if search.level.exact or footprints is None:
        return labels
    return np.where(footprints.reach > largest_usual(footprints.reach) + 1e-6, DROPPED, labels)


def land_of(problem: Problem, level: Level) -> Land:
    units = level.patches.units
    return Land(
        Lists.of(level.zones),
        Lists.of(level.reach),
        Lists.of(units.measures),
        units.measures.data.astype(float, copy=False),
        Lists.of(units.measures.tocsc()),
        level.patches.sizes,
        np.array(units.allowed, order="C"),
        units.savings(),
        terms_of(problem.goal),
        float(len(problem)),
        float(problem.drop_cost * level.true_width),
        float(problem.max_drop / max(level.true_width, 0.01)),
        problem.folds > 0,
        problem.main,
        problem.regions,
    )


def fresh_layout(problem: Problem, patches: Patches, random: np.random.Generator) -> Ints:
    """Held-out splits as discs. A disc about a point outside the data cuts off an edge, where a moat is short."""
    labels, open_ = np.full(len(patches), problem.main, np.int32), np.ones(len(patches), bool)
    middle = np.average(patches.centres, axis=0, weights=patches.sizes)
    distances = _from_outside(patches.centres, middle, random)
    for split in by_priority(problem)[:-1]:
        discs = problem.regions + random.choice(EXTRA_DISCS)
        for disc, share in enumerate(random.dirichlet(np.full(discs, 2.0 * problem.regions**2))):
            if disc or random.random() < 0.7:  # otherwise it lies behind the last one, and they share a moat
                distances = _from_outside(patches.centres, middle, random)
            candidates = np.flatnonzero(open_ & patches.units.allowed[:, split])
            order = candidates[np.argsort(distances[candidates], kind="stable")]
            sizes = patches.sizes[order]
            taken = order[np.cumsum(sizes) - sizes / 2 <= problem.goal.target[split, ITEMS] * share]
            labels[taken], open_[taken] = split, False
    return labels


def _from_outside(centres: Floats, middle: Floats, random: np.random.Generator) -> Floats:
    outward = centres[random.integers(len(centres), size=random.integers(1, 5))] - middle
    direction = outward[(outward**2).sum(axis=1).argmax()]
    return np.asarray(((centres - middle - direction * (1 + random.exponential(0.7))) ** 2).sum(axis=1))
