"""The search where items conflict: many cheap layouts on coarse patches, the best refined on ever finer ones.

A layout is an assignment of patches, which says where on the ground each split lies.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from geomoat.compute.workers import checkpoint, on_threads
from geomoat.model.arrays import DROPPED, Flags, Floats, Ints
from geomoat.model.diagnostics import working
from geomoat.problem import ITEMS, Problem
from geomoat.problem.cost import Cost, cost_of
from geomoat.solve import swap_search
from geomoat.solve.annealing import FIRST_EFFORT, BestSoFar, SearchResult, cooling_schedule, new_rng_state
from geomoat.solve.candidate import Candidate, by_priority, resolve_conflicts
from geomoat.solve.patch_kernel import anneal, initialise
from geomoat.solve.patch_state import DROPPED_ITEMS, EXCLUDED_ITEMS, PatchState, patch_graph
from geomoat.solve.patches import Patches, PatchHierarchy, PatchLevel, build_hierarchy, first_members, outlier_reach

GROWTH = 4
"""Each search is so many times as long as the last."""
FIRST_GAIN = 0.1
"""About what share of a first search's cost the longer ones take off."""
LITTLE_TO_GAIN, LITTLE_TO_GAIN_FOLDS = 0.005, 0.01
"""A gain is not worth a longer search if it is no more than that of keeping this share of the items."""
LEAST_WORK, MOST_WORK = 60_000_000, 1_600_000_000
"""The least and most work of a full search."""
GENERATIONS, LAYOUTS_IN_GENERATION = 5, 56
MOST_ITEMS_CHECKED = 4_000_000
"""The most items that a full search checks exactly beyond its first finalist. With more, patches rank well enough."""
SURVIVING_SHARE, FINALISTS = 0.25, 4
HEAT, POLISH_HEAT, COOLING = 1.5, 0.1, 5
"""Temperatures, as multiples of the cost of moving a typical patch, and the factor by which the first one falls."""
CONTIGUITY_LIMIT, CONTIGUITY_LIMIT_FOLDS = 0.25, 0.07
"""The highest temperature at which regions stay contiguous, in costs of dropping a patch's neighbours."""
LENIENCY = 10
FIRST_ERROR_WEIGHT_FOLDS = 0.3
"""Folds can be balanced almost anywhere, so their borders first settle where they cut least."""
UNBALANCED = 0.05
"""The mean relative miss from which folds are also tried with no regard to their borders."""
DUPLICATE_DIFFERENCE = 0.2
"""Layouts are duplicates if their training sets differ by less than this share of the other items."""
LEAST_DROP_COST = 0.33
"""The least cost of an unoptimised layout's drops, as a share of the cost of its error."""
FEWEST_TYPICAL_LAYOUTS, MOST_TYPICAL_LAYOUTS = 16, 128
MOST_RARE_CLASSES = 100
SLIGHT_LOSS = 0.04
"""A share of items that is not worth much imbalance to save."""
CORRECTIONS, MOST_CORRECTIONS = 2, 8
"""Rounds of annealing with the exact item totals: usually, and at most while a band is breached."""
EXTRA_DISCS = (0, 0, 1, 1, 2)
"""A split starts as `regions` discs, and one of these numbers more."""
NEW_CENTRE = 0.7
"""The chance that a split gets a centre of its own. Otherwise it lies behind the last one, and they share a buffer."""


class LevelSearch:
    """Simulated annealing on the patches of one level."""

    def __init__(self, problem: Problem, level: PatchLevel) -> None:
        self.problem, self.level, self.graph = problem, level, patch_graph(problem, level)
        self.priority = np.append(np.argsort(by_priority(problem)), len(problem.splits))  # DROPPED comes last
        patches = level.patches
        typical = patches.sizes @ patches.units.measures / patches.sizes.sum()
        self.patch_cost = float(problem.goal.weight.max(axis=0) @ typical + self.graph.drop_cost * typical[ITEMS])
        neighbours = level.reach.nnz / max(1, np.count_nonzero(np.diff(level.reach.indptr)))
        limit = CONTIGUITY_LIMIT_FOLDS if problem.folds else CONTIGUITY_LIMIT
        self.max_temperature = limit * max(1, neighbours) * self.graph.drop_cost * typical[ITEMS] or np.inf

    def state_of(self, wanted: Ints) -> PatchState:
        """The conflict-free state nearest to the wanted assignment. Smaller splits take precedence."""
        state = PatchState.empty(self.graph)
        initialise(self.graph, state, wanted.astype(np.int32), np.argsort(self.priority[wanted], kind="stable"))
        return state

    def polishing(self, work: float) -> list[Floats]:
        """A schedule at one low temperature, with the true cost."""
        return cooling_schedule(self.problem.goal, work, self._temperature(POLISH_HEAT), self._temperature(POLISH_HEAT))

    def cooling(self, work: float) -> list[Floats]:
        """A whole schedule, which ends by polishing."""
        problem, hot = self.problem, self._temperature(HEAT)
        leniency = LENIENCY if problem.regions == 1 else 1  # a place that has melted away does not come back
        error_weight = FIRST_ERROR_WEIGHT_FOLDS if problem.folds else 1
        stages = cooling_schedule(problem.goal, 0.9 * work, hot, hot / COOLING, leniency, error_weight)
        return stages + self.polishing(0.1 * work)

    def _temperature(self, heat: float) -> float:
        return max(heat * min(self.patch_cost, self.max_temperature / HEAT), 1e-12)

    def anneal_from(self, state: PatchState, schedule: list[Floats], random: np.random.Generator) -> SearchResult:
        """The best result of one annealing run from this state."""
        best, rng_state = BestSoFar.starting_at(state.assignment), new_rng_state(random)
        for stages in schedule:
            checkpoint()
            anneal(self.graph, state, best, stages, rng_state)
        return SearchResult(Cost.rounded(*best.cost.tolist()), best.assignment)

    def anneal_each(self, starts: Sequence[Ints], work: float, seed: np.random.SeedSequence) -> list[SearchResult]:
        """One annealing run from each start, in parallel. They share the work equally."""
        schedule = self.cooling(work / len(starts))

        def run(start: tuple[Ints, np.random.SeedSequence]) -> SearchResult:
            return self.anneal_from(self.state_of(start[0]), schedule, np.random.default_rng(start[1]))

        return on_threads(run, zip(starts, seed.spawn(len(starts)), strict=True))

    def is_unbalanced(self, assignment: Ints) -> bool:
        """Whether a split breaches its band, lacks a class, or is far from its targets."""
        goal = self.problem.goal
        return cost_of(goal, self.state_of(assignment).totals) > (0, 0, UNBALANCED * np.count_nonzero(goal.target))

    def best_distinct(self, found: list[SearchResult], keep: int) -> list[SearchResult]:
        """The best results, with near-duplicates last: coarse patches rank too roughly to rely on one layout."""
        sizes, trainings = self.level.patches.sizes, np.empty((0, len(self.level.patches)), bool)
        chosen: list[SearchResult] = []
        duplicates: list[SearchResult] = []
        for each in sorted(found, key=lambda each: each.cost):
            training = each.assignment == self.graph.training
            if ((trainings != training) @ sizes < DUPLICATE_DIFFERENCE * (sizes @ ~training)).any():
                duplicates.append(each)
            elif len(chosen) < keep:
                chosen.append(each)
                trainings = np.vstack([trainings, training])
        return (chosen + duplicates)[:keep]

    def evolve(
        self, survivors: list[SearchResult], work: float, effort: float, seed: np.random.SeedSequence
    ) -> list[SearchResult]:
        """The best of these layouts and of new generations, in which a child redraws a part of a parent's split."""
        problem, patches, random = self.problem, self.level.patches, np.random.default_rng(seed.spawn(1)[0])
        count = int(np.clip(LAYOUTS_IN_GENERATION * effort**0.5, 4, len(problem)))
        for generation in range(GENERATIONS):
            parents = [
                survivors[int(len(survivors) * random.random() ** 2)].assignment if generation else None
                for _ in range(count)
            ]
            starts = [_disc_layout(problem, patches, random, parent) for parent in parents]
            found = survivors + self.anneal_each(starts, work / GENERATIONS, seed)
            survivors = self.best_distinct(found, max(FINALISTS, int(count * SURVIVING_SHARE)))
        return survivors


def search(
    problem: Problem,
    components: Ints,
    uncut: Flags,
    initial: Sequence[Ints],
    conflict_free: Sequence[Ints],
    seed: np.random.SeedSequence,
    effort: float,
) -> SearchResult:
    """The best conflict-free assignment of the items that ever longer searches find, until they no longer pay.

    `uncut` marks the items of components that stay whole. `initial` are assignments to start from, beside fresh
    layouts. `conflict_free` are too, and may also be returned as they are.
    """
    working("Gathering items into patches")
    problem = _relax_rare_coverage(problem) if problem.folds else problem
    hierarchy = build_hierarchy(problem, components, uncut)
    problem = _scale_drop_cost(LevelSearch(problem, hierarchy.levels[0]), seed)
    searches = [LevelSearch(problem, level) for level in hierarchy.levels]
    found = [SearchResult(Candidate(problem, assignment).cost, assignment) for assignment in conflict_free]
    layouts: list[SearchResult] = []
    for share in _efforts(effort):
        work = share * np.clip(20_000 * len(problem) ** 1.5, LEAST_WORK, MOST_WORK) / (len(searches) + 2)
        working("Trying layouts")
        layouts = searches[0].evolve(layouts, 4 * work, share, seed)
        finalists = _refine(searches, hierarchy, layouts, [*initial, *conflict_free], work, share, seed)
        working("Measuring the buffer item by item")
        checks = int(share * MOST_ITEMS_CHECKED / len(problem))
        finalists, corrections = (
            finalists[: 1 + checks // (1 + CORRECTIONS)],
            0 if hierarchy.levels[-1].exact else min(checks, CORRECTIONS),
        )
        finish = partial(_finish, searches[-1], hierarchy, work / FINALISTS / CORRECTIONS, corrections)
        before = min((each.cost for each in found), default=None) if share > FIRST_EFFORT else None
        found += on_threads(finish, zip(finalists, seed.spawn(len(finalists)), strict=True))
        found = [min(found, key=lambda each: each.cost)]
        if _little_to_gain(problem, found[0].cost, before, effort):
            return found[0]._replace(is_settled=True)
    return found[0]


def _efforts(effort: float) -> list[float]:
    """The effort of each search in turn. The last is the whole."""
    rounds = max(0, round(np.log(effort / FIRST_EFFORT) / np.log(GROWTH)))
    return [FIRST_EFFORT * GROWTH**each for each in range(rounds)] + [effort]


def _little_to_gain(problem: Problem, cost: Cost, before: Cost | None, effort: float) -> bool:
    """Whether a longer search would not pay, judged by what the last one gained over the cost `before` it."""
    if cost[:2] != (0, before.uncovered if before else 0) or (before and before.breach):
        return False
    gain = before.error - cost.error if before else FIRST_GAIN * cost.error
    items = LITTLE_TO_GAIN_FOLDS * problem.folds * len(problem) if problem.folds else LITTLE_TO_GAIN * len(problem)
    return gain <= problem.drop_cost * items / max(1, effort) ** 2


def _refine(
    searches: Sequence[LevelSearch],
    hierarchy: PatchHierarchy,
    survivors: list[SearchResult],
    initial: Sequence[Ints],
    work: float,
    effort: float,
    seed: np.random.SeedSequence,
) -> list[Ints]:
    """The best of the coarsest level's layouts and of the `initial` assignments, annealed on each finer level."""
    working("Refining layouts")
    coarser, problem = searches[0], searches[0].problem
    for finer in searches[1:] or searches:
        inside = first_members(finer.level.owners)
        starts = [each.assignment[coarser.level.owners[inside]] for each in survivors]
        if finer is searches[-1]:  # coarse patches would blur these
            starts += [assignment[first_members(hierarchy.owners)[inside]] for assignment in initial]
        if problem.folds and finer.is_unbalanced(starts[0]):
            # Dividing a dense site pays off only once every fold has a part, which steps seldom reach.
            starts.append(swap_search.search(finer.level.patches.units, problem.goal, seed, effort / 100).assignment)
        found, coarser = finer.anneal_each(starts, 2 * work, seed), finer
        survivors = finer.best_distinct(found, max(FINALISTS, len(found) * 2 // 3))
    return [each.assignment for each in survivors[:FINALISTS]]


def _disc_layout(problem: Problem, patches: Patches, random: np.random.Generator, parent: Ints | None = None) -> Ints:
    """A layout with the held-out splits as discs, or the parent with a part of one split redrawn elsewhere."""
    assignment, splits = np.full(len(patches), problem.training, np.int32), by_priority(problem)[:-1]
    distances = _distances_to_outer_point(patches, random)
    if parent is not None:
        assignment, splits = np.where(parent == DROPPED, problem.training, parent), [random.choice(splits)]
        held = np.flatnonzero(assignment == splits[0])
        cleared = held[np.argsort(distances[held], kind="stable")][: int(len(held) * random.uniform(0.1, 1.5))]
        assignment[cleared] = problem.training
    for split in splits:
        room = problem.goal.target[split, ITEMS] - patches.sizes[assignment == split].sum()
        discs = problem.regions + EXTRA_DISCS[random.integers(len(EXTRA_DISCS))] if parent is None else 1
        for disc, share in enumerate(random.dirichlet(np.full(discs, 2.0 * problem.regions**2))):
            if disc or parent is not None or random.random() < NEW_CENTRE:
                distances = _distances_to_outer_point(patches, random)
            open_ = np.flatnonzero((assignment == problem.training) & patches.units.allowed[:, split])
            order = open_[np.argsort(distances[open_], kind="stable")]
            sizes = patches.sizes[order]
            assignment[order[np.cumsum(sizes) - sizes / 2 <= room * share]] = split
    return assignment


def _distances_to_outer_point(patches: Patches, random: np.random.Generator) -> Floats:
    """Squared distances, less a constant, to a random point towards or beyond the edge of the data.

    A disc about such a point has a short border.
    """
    offsets, squares = patches.from_middle
    drawn = random.integers(len(squares), size=random.integers(1, 5))
    point = offsets[drawn[squares[drawn].argmax()]] * (1 + random.exponential(0.7))
    return np.asarray(squares - offsets @ (2 * point))


def _relax_rare_coverage(problem: Problem) -> Problem:
    """The problem without the demand that every fold has a class, for classes in fewer places than folds.

    Spreading such a class over all folds would exclude all of its items from training.
    """
    needed, holders = problem.goal.needed.copy(), problem.measures.tocsc()
    rarest = [measure for measure in np.argsort(np.diff(holders.indptr), kind="stable") if needed[:, measure].any()]
    for measure in rarest[:MOST_RARE_CLASSES]:
        if problem.separation.count_apart(holders[:, [measure]].indices, problem.folds) < problem.folds:
            needed[:, measure] = 0
    return replace(problem, goal=problem.goal._replace(needed=needed))


def _scale_drop_cost(search: LevelSearch, seed: np.random.SeedSequence) -> Problem:
    """The problem with a higher cost of drops if typical layouts have a large error, as with rare classes.

    Drops would otherwise hardly count.
    """
    problem, errors, losses = search.problem, list[float](), list[float]()
    random = np.random.default_rng(seed.spawn(1)[0])
    for count in (FEWEST_TYPICAL_LAYOUTS, min(MOST_TYPICAL_LAYOUTS, len(problem) ** 0.5 / 2)):
        while len(errors) < count:
            state = search.state_of(_disc_layout(problem, search.level.patches, random))
            errors.append(cost_of(problem.goal, state.totals, 1 - state.sums[DROPPED_ITEMS] / len(problem)).error)
            losses.append(state.sums[EXCLUDED_ITEMS if problem.folds else DROPPED_ITEMS] * search.level.drop_scale)
        loss = max(float(np.median(losses)), SLIGHT_LOSS * len(problem) * max(1, problem.folds))
        scaled = LEAST_DROP_COST * float(np.median(errors)) / loss
        if scaled < 0.7 * problem.drop_cost:  # more layouts would not change the answer
            break
    highest = problem.drop_cost * (2 if problem.folds else 3)
    return replace(problem, drop_cost=min(max(scaled, problem.drop_cost), highest))


def _finish(
    search: LevelSearch,
    hierarchy: PatchHierarchy,
    work: float,
    corrections: int,
    start: tuple[Ints, np.random.SeedSequence],
) -> SearchResult:
    """An exact assignment of items from one of patches, annealed again with the exact item totals."""
    problem, owners = search.problem, search.level.owners[hierarchy.owners]
    assignment, random, found = start[0], np.random.default_rng(start[1]), []
    for attempt in range(MOST_CORRECTIONS + 1):
        exact = (
            assignment[owners]
            if problem.folds
            else resolve_conflicts(problem, _drop_outsized(search, assignment[owners]))
        )
        found.append(SearchResult(Candidate(problem, exact).cost, exact))
        found = [min(found, key=lambda each: each.cost)]
        if attempt == MOST_CORRECTIONS or (attempt >= corrections and not found[0].cost.breach):
            break
        state = search.state_of(assignment)
        state.totals[:], state.sums[DROPPED_ITEMS] = problem.totals(exact), (exact == DROPPED).sum()
        assignment = search.anneal_from(state, search.polishing(work / max(1, attempt)), random).assignment
    return found[0]


def _drop_outsized(search: LevelSearch, assignment: Ints) -> Ints:
    """The assignment with footprints far larger than their patch dropped. They are restored later if they fit."""
    footprints = search.problem.separation.footprints
    if search.level.exact or footprints is None:
        return assignment
    return np.where(footprints.reach > outlier_reach(footprints.reach) + 1e-6, DROPPED, assignment)
