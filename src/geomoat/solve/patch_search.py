"""The search where items conflict: many cheap layouts on coarse patches, the best refined on ever finer ones.

A layout is an assignment of patches, which says where on the ground each split lies.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from geomoat.compute.workers import on_threads
from geomoat.model.arrays import DROPPED, Flags, Floats, Ints
from geomoat.model.diagnostics import working
from geomoat.problem import ITEMS, Problem
from geomoat.problem.cost import Cost, cost_of
from geomoat.solve import swap_search
from geomoat.solve.annealing import BestSoFar, SearchResult, cooling_schedule, new_rng_state
from geomoat.solve.candidate import Candidate, by_priority, resolve_conflicts
from geomoat.solve.patch_kernel import anneal, initialise
from geomoat.solve.patch_state import DROPPED_ITEMS, EXCLUDED_ITEMS, PatchState, patch_graph
from geomoat.solve.patches import Patches, PatchHierarchy, PatchLevel, build_hierarchy, first_members, outlier_reach

MOST_WORK = 1_600_000_000
FIRST_EFFORT, LITTLE_TO_GAIN = 0.1, 0.05
"""A search with this share of the steps comes first. It is enough if it costs no more than losing that share of the
items would: ten times the steps take about a tenth off the cost."""
GENERATIONS, LAYOUTS_IN_GENERATION = 5, 96
MOST_ITEMS_CHECKED = 2_000_000
"""The most items that are checked exactly beyond the first finalist. With more, the patches rank well enough."""
SURVIVORS, FINALISTS = 24, 4
COARSE_HEAT, FINE_HEAT, POLISH_HEAT, COLD = 1.0, 3.0, 0.1, 0.1
"""Temperatures, as multiples of the cost of moving a typical patch."""
CONTIGUITY_LIMIT, CONTIGUITY_LIMIT_FOLDS = 0.25, 0.03
"""The highest temperature at which regions stay contiguous, in costs of dropping a patch's neighbours."""
INITIAL_STRICTNESS = 0.1
DUPLICATE_DIFFERENCE = 0.2
"""Layouts are duplicates if their training sets differ by less than this share of the other items."""
LEAST_DROP_COST = 0.33
"""The least cost of an unoptimised layout's drops, as a share of the cost of its error."""
TYPICAL_LAYOUTS = 128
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

    def anneal_from(self, state: PatchState, work: float, heat: float, random: np.random.Generator) -> SearchResult:
        """The best result of one annealing run from this state."""
        best, rng_state = BestSoFar.starting_at(state.assignment), new_rng_state(random)
        hot = max(min(heat * self.patch_cost, self.max_temperature), 1e-12)
        for stages in cooling_schedule(self.problem.goal, work, hot, hot * min(1, COLD / heat), INITIAL_STRICTNESS):
            anneal(self.graph, state, best, stages, rng_state)
        return SearchResult(Cost.rounded(*best.cost), best.assignment)

    def anneal_each(
        self, starts: Sequence[Ints], work: float, heat: float, seed: np.random.SeedSequence
    ) -> list[SearchResult]:
        """One annealing run from each start, in parallel. They share the work equally."""

        def run(start: tuple[Ints, np.random.SeedSequence]) -> SearchResult:
            return self.anneal_from(self.state_of(start[0]), work / len(starts), heat, np.random.default_rng(start[1]))

        return on_threads(run, zip(starts, seed.spawn(len(starts)), strict=True))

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

    def evolve(self, work: float, effort: float, seed: np.random.SeedSequence) -> list[SearchResult]:
        """The best layouts of an evolutionary search, in which a child redraws a part of one of its parent's splits."""
        problem, patches, random = self.problem, self.level.patches, np.random.default_rng(seed.spawn(1)[0])
        count = int(np.clip(LAYOUTS_IN_GENERATION * effort, 6, len(problem)))
        survivors: list[SearchResult] = []
        for _ in range(GENERATIONS):
            parents = [
                survivors[int(len(survivors) * random.random() ** 2)].assignment if survivors else None
                for _ in range(count)
            ]
            starts = [_disc_layout(problem, patches, random, parent) for parent in parents]
            found = survivors + self.anneal_each(starts, work, COARSE_HEAT, seed)
            survivors = self.best_distinct(found, max(FINALISTS, count * SURVIVORS // LAYOUTS_IN_GENERATION))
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
    """The best conflict-free assignment of the items that is found.

    `uncut` marks the items of components that stay whole. `initial` are assignments to start from, beside fresh
    layouts. `conflict_free` are too, and may also be returned as they are.
    """
    working("Gathering items into patches")
    problem = _relax_rare_coverage(problem) if problem.folds else problem
    search_at = partial(_search, problem, build_hierarchy(problem, components, uncut), initial, conflict_free)
    if effort > 2 * FIRST_EFFORT:
        first = search_at(np.random.SeedSequence(seed.generate_state(4)), FIRST_EFFORT * effort)
        if first.cost <= (
            0,
            0,
            problem.drop_cost * len(problem) * max(1, problem.folds) * LITTLE_TO_GAIN / max(1, effort),
        ):
            return first
    return search_at(seed, effort)


def _search(
    problem: Problem,
    hierarchy: PatchHierarchy,
    initial: Sequence[Ints],
    conflict_free: Sequence[Ints],
    seed: np.random.SeedSequence,
    effort: float,
) -> SearchResult:
    work = effort * min(MOST_WORK, 20_000 * len(problem) ** 1.5) / (len(hierarchy.levels) + 2)
    problem = _scale_drop_cost(LevelSearch(problem, hierarchy.levels[0]), effort, seed)
    searches = [LevelSearch(problem, level) for level in hierarchy.levels]

    working("Trying layouts")
    survivors = searches[0].evolve(work * 0.8, effort, seed)
    for number, (coarser, finer) in enumerate(zip([searches[0], *searches], searches, strict=False), 1):
        working(f"Refining layouts ({number} of {len(searches)})")
        inside = first_members(finer.level.owners)
        starts = [each.assignment[coarser.level.owners[inside]] for each in survivors]
        if finer is searches[-1]:  # coarse patches would blur these
            starts += [assignment[first_members(hierarchy.owners)[inside]] for assignment in (*initial, *conflict_free)]
        if problem.folds:  # dividing a dense site pays off only once every fold has a part, which steps seldom reach
            starts.append(swap_search.search(finer.level.patches.units, problem.goal, seed, effort / 100).assignment)
        found = finer.anneal_each(starts, work, COARSE_HEAT if finer is coarser else FINE_HEAT, seed)
        survivors = finer.best_distinct(
            found, FINALISTS if finer is searches[-1] else max(FINALISTS, len(found) * 2 // 3)
        )

    working("Measuring the buffer item by item")
    survivors = survivors[: 1 + MOST_ITEMS_CHECKED // len(problem)]
    finish = partial(_finish, searches[-1], hierarchy, work / FINALISTS / CORRECTIONS)
    found = on_threads(finish, zip((each.assignment for each in survivors), seed.spawn(len(survivors)), strict=True))
    found += [SearchResult(Candidate(problem, assignment).cost, assignment) for assignment in conflict_free]
    return min(found, key=lambda each: each.cost)


def _disc_layout(problem: Problem, patches: Patches, random: np.random.Generator, parent: Ints | None = None) -> Ints:
    """A layout with the held-out splits as discs, or the parent with a part of one split redrawn elsewhere."""
    assignment, splits = np.full(len(patches), problem.training, np.int32), by_priority(problem)[:-1]
    middle = patches.sizes @ patches.centres / patches.sizes.sum()
    distances = _distances_to_outer_point(patches.centres, middle, random)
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
                distances = _distances_to_outer_point(patches.centres, middle, random)
            open_ = np.flatnonzero((assignment == problem.training) & patches.units.allowed[:, split])
            order = open_[np.argsort(distances[open_], kind="stable")]
            sizes = patches.sizes[order]
            assignment[order[np.cumsum(sizes) - sizes / 2 <= room * share]] = split
    return assignment


def _distances_to_outer_point(centres: Floats, middle: Floats, random: np.random.Generator) -> Floats:
    """Squared distances to a random point towards or beyond the edge of the data, where a disc has a short border."""
    outward = centres[random.integers(len(centres), size=random.integers(1, 5))] - middle
    direction = outward[(outward**2).sum(axis=1).argmax()]
    return np.asarray(((centres - middle - direction * (1 + random.exponential(0.7))) ** 2).sum(axis=1))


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


def _scale_drop_cost(search: LevelSearch, effort: float, seed: np.random.SeedSequence) -> Problem:
    """The problem with a higher cost of drops if typical layouts have a large error, as with rare classes.

    Drops would otherwise hardly count.
    """
    problem, errors, losses = search.problem, [], []
    random = np.random.default_rng(seed.spawn(1)[0])
    for _ in range(int(TYPICAL_LAYOUTS * np.clip(effort, 1 / 8, 1))):
        state = search.state_of(_disc_layout(problem, search.level.patches, random))
        errors.append(cost_of(problem.goal, state.totals, 1 - state.sums[DROPPED_ITEMS] / len(problem)).error)
        losses.append(state.sums[EXCLUDED_ITEMS if problem.folds else DROPPED_ITEMS] * search.level.drop_scale)
    loss = max(float(np.median(losses)), SLIGHT_LOSS * len(problem) * max(1, problem.folds))
    scaled = LEAST_DROP_COST * float(np.median(errors)) / loss
    highest = problem.drop_cost * (2 if problem.folds else 3)
    return replace(problem, drop_cost=min(max(scaled, problem.drop_cost), highest))


def _finish(
    search: LevelSearch, hierarchy: PatchHierarchy, work: float, start: tuple[Ints, np.random.SeedSequence]
) -> SearchResult:
    """An exact assignment of items from one of patches, annealed again with the exact item totals."""
    problem, owners = search.problem, search.level.owners[hierarchy.owners]
    assignment, random, found = start[0], np.random.default_rng(start[1]), []
    corrections = CORRECTIONS if len(problem) <= MOST_ITEMS_CHECKED else 1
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
        assignment = search.anneal_from(state, work / max(1, attempt), POLISH_HEAT, random).assignment
    return found[0]


def _drop_outsized(search: LevelSearch, assignment: Ints) -> Ints:
    """The assignment with footprints far larger than their patch dropped. They are restored later if they fit."""
    footprints = search.problem.separation.footprints
    if search.level.exact or footprints is None:
        return assignment
    return np.where(footprints.reach > outlier_reach(footprints.reach) + 1e-6, DROPPED, assignment)
