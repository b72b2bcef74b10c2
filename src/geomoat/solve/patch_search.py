"""The search where items conflict: many cheap layouts on coarse patches, the best refined on ever finer ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from geomoat.compute.workers import on_threads
from geomoat.model.arrays import DROPPED, Flags, Ints
from geomoat.model.diagnostics import working
from geomoat.problem import ITEMS, Problem
from geomoat.problem.cost import Cost, cost_of, terms_of
from geomoat.solve import swap_search
from geomoat.solve.annealing import Annealed, Best, Lists, cooling, dice_from
from geomoat.solve.candidate import Candidate, by_priority, resolve_conflicts
from geomoat.solve.discs import disc_layout
from geomoat.solve.patch_kernel import EXPOSED, LOST, Land, Layout, anneal, lay_out
from geomoat.solve.patches import Ladder, Level, first_of, ladder, largest_usual

MOST_WORK = 1_600_000_000
GENERATIONS, LAYOUTS_IN_GENERATION = 5, 96
MOST_SETTLED = 2_000_000
"""Items in all the finalists but the first. Among so many items, the patches have ranked them well already."""
SURVIVORS, FINALISTS = 24, 4
COARSE_HEAT, FINE_HEAT, POLISH_HEAT, COLD = 1.0, 3.0, 0.1, 0.1
"""Temperatures, in what one patch is worth."""
MELTING, MELTING_FOLDS = 0.25, 0.03
FIRMNESS = 0.1
ALIKE = 0.2
"""Layouts are repeats if their training sets differ by less than this share of the rest."""
TRADE = 0.33
"""The least cost of an unoptimised layout's drops, as a share of the cost of its error."""
TYPICAL_LAYOUTS = 128
MOST_RARE_CLASSES = 100
SLIGHT_LOSS = 0.04
"""A share of items that is not worth much imbalance to save."""
CORRECTIONS, MOST_CORRECTIONS = 2, 8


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
        melting = MELTING_FOLDS if problem.folds else MELTING
        self.melting = melting * max(1, neighbours) * self.land.drop_cost * typical[ITEMS] or np.inf

    def laid_out(self, wanted: Ints) -> Layout:
        layout = Layout.empty(self.land)
        lay_out(self.land, layout, wanted.astype(np.int32), np.argsort(self.priority[wanted], kind="stable"))
        return layout

    def improved(self, layout: Layout, work: float, heat: float, random: np.random.Generator) -> Annealed:
        best, dice = Best.starting_at(layout.labels), dice_from(random)
        hot = max(min(heat * self.worth, self.melting), 1e-12)
        for stages in cooling(self.problem.goal, work, hot, hot * min(1, COLD / heat), FIRMNESS):
            anneal(self.land, layout, best, stages, dice)
        return Annealed(Cost.rounded(*best.cost), best.labels)

    def all_improved(
        self, starts: Sequence[Ints], work: float, heat: float, seed: np.random.SeedSequence
    ) -> list[Annealed]:
        def run(start: tuple[Ints, np.random.SeedSequence]) -> Annealed:
            return self.improved(self.laid_out(start[0]), work / len(starts), heat, np.random.default_rng(start[1]))

        return on_threads(run, zip(starts, seed.spawn(len(starts)), strict=True))

    def varied(self, found: list[Annealed], keep: int) -> list[Annealed]:
        """The best few, passing over repeats: coarse patches rank too roughly to stake everything on one layout."""
        sizes, trainings = self.level.patches.sizes, np.empty((0, len(self.level.patches)), bool)
        chosen: list[Annealed] = []
        repeats: list[Annealed] = []
        for each in sorted(found, key=lambda each: each.cost):
            training = each.labels == self.land.main
            if ((trainings != training) @ sizes < ALIKE * (sizes @ ~training)).any():
                repeats.append(each)
            elif len(chosen) < keep:
                chosen.append(each)
                trainings = np.vstack([trainings, training])
        return (chosen + repeats)[:keep]

    def evolved(self, work: float, effort: float, seed: np.random.SeedSequence) -> list[Annealed]:
        """Fresh layouts, then generations drawn from the best: one split's good place is kept while another moves."""
        problem, patches, random = self.problem, self.level.patches, np.random.default_rng(seed.spawn(1)[0])
        count = int(np.clip(LAYOUTS_IN_GENERATION * effort, 6, len(problem)))
        survivors: list[Annealed] = []
        for _ in range(GENERATIONS):
            parents = [
                survivors[int(len(survivors) * random.random() ** 2)].labels if survivors else None
                for _ in range(count)
            ]
            starts = [disc_layout(problem, patches, random, parent) for parent in parents]
            found = survivors + self.all_improved(starts, work, COARSE_HEAT, seed)
            survivors = self.varied(found, max(FINALISTS, count * SURVIVORS // LAYOUTS_IN_GENERATION))
        return survivors


def search(
    problem: Problem,
    islands: Ints,
    free: Flags,
    given: Sequence[Ints],
    sound: Sequence[Ints],
    seed: np.random.SeedSequence,
    effort: float,
) -> Annealed:
    """A sound assignment of the items. `given` are assignments to start from, beside fresh layouts."""
    working("Gathering items into patches")
    problem = _without_hollow_coverage(problem) if problem.folds else problem
    patches = ladder(problem, islands, free)
    work = effort * min(MOST_WORK, 20_000 * len(problem) ** 1.5) / (len(patches.levels) + 2)
    problem = _with_fair_trade(Search(problem, patches.levels[0]), seed)
    searches = [Search(problem, level) for level in patches.levels]

    working("Trying layouts")
    survivors = searches[0].evolved(work * 0.8, effort, seed)
    for number, (coarser, finer) in enumerate(zip([searches[0], *searches], searches, strict=False), 1):
        working(f"Refining layouts ({number} of {len(searches)})")
        inside = first_of(finer.level.owners)
        starts = [each.labels[coarser.level.owners[inside]] for each in survivors]
        if finer is searches[-1]:  # coarse patches would blur these
            starts += [labels[first_of(patches.owners)[inside]] for labels in (*given, *sound)]
        if problem.folds:  # a dense site that holds most of a class pays back its cuts only once every fold has a part
            starts.append(swap_search.search(finer.level.patches.units, problem.goal, seed, effort / 100).labels)
        found = finer.all_improved(starts, work, COARSE_HEAT if finer is coarser else FINE_HEAT, seed)
        survivors = finer.varied(found, FINALISTS if finer is searches[-1] else max(FINALISTS, len(found) * 2 // 3))

    working("Measuring the buffer item by item")
    survivors = survivors[: 1 + MOST_SETTLED // len(problem)]
    finish = partial(_finished, searches[-1], patches, work / FINALISTS / CORRECTIONS)
    found = on_threads(finish, zip((each.labels for each in survivors), seed.spawn(len(survivors)), strict=True))
    found += [Annealed(Candidate(problem, labels).cost, labels) for labels in sound]
    return min(found, key=lambda each: each.cost)


def _without_hollow_coverage(problem: Problem) -> Problem:
    """A class in fewer places than folds is not spread over them all: its own cuts would leave none to train on."""
    needed, holders = problem.goal.needed.copy(), problem.measures.tocsc()
    rarest = [measure for measure in np.argsort(np.diff(holders.indptr), kind="stable") if needed[:, measure].any()]
    for measure in rarest[:MOST_RARE_CLASSES]:
        if problem.separation.count_apart(holders[:, [measure]].indices, problem.folds) < problem.folds:
            needed[:, measure] = 0
    return replace(problem, goal=problem.goal._replace(needed=needed))


def _with_fair_trade(search: Search, seed: np.random.SeedSequence) -> Problem:
    """Where every layout has a large error, as with rare classes, drops must cost more or they would hardly count."""
    problem, errors, losses = search.problem, [], []
    random = np.random.default_rng(seed.spawn(1)[0])
    for _ in range(TYPICAL_LAYOUTS):
        layout = search.laid_out(disc_layout(problem, search.level.patches, random))
        errors.append(cost_of(problem.goal, layout.totals, 1 - layout.sums[LOST] / len(problem)).error)
        losses.append(layout.sums[EXPOSED if problem.folds else LOST] * search.level.true_width)
    loss = max(float(np.median(losses)), SLIGHT_LOSS * len(problem) * max(1, problem.folds))
    fair = TRADE * float(np.median(errors)) / loss
    return replace(
        problem, drop_cost=min(max(fair, problem.drop_cost), problem.drop_cost * (2 if problem.folds else 3))
    )


def _finished(search: Search, patches: Ladder, work: float, start: tuple[Ints, np.random.SeedSequence]) -> Annealed:
    """Settle the items, tell the patches how far off they were, and let them make up for it."""
    problem, owners = search.problem, search.level.owners[patches.owners]
    labels, random, found = start[0], np.random.default_rng(start[1]), []
    corrections = CORRECTIONS if len(problem) <= MOST_SETTLED else 1
    for attempt in range(MOST_CORRECTIONS + 1):
        exact = labels[owners] if problem.folds else resolve_conflicts(problem, _without_giants(search, labels[owners]))
        found.append(Annealed(Candidate(problem, exact).cost, exact))
        found = [min(found, key=lambda each: each.cost)]
        if attempt == MOST_CORRECTIONS or (attempt >= corrections and not found[0].cost.breach):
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
        problem.training,
        problem.regions,
    )
