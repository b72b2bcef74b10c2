"""The search where items conflict: many cheap layouts on coarse patches, the best refined on ever finer ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from geomoat.compute.workers import on_threads
from geomoat.model.arrays import DROPPED, Flags, Ints
from geomoat.model.diagnostics import working
from geomoat.problem import Problem
from geomoat.problem.cost import Cost, cost_of
from geomoat.solve import swap_search
from geomoat.solve.annealing import FIRST_EFFORT, SearchResult
from geomoat.solve.candidate import Candidate, resolve_conflicts
from geomoat.solve.layouts import disc_layout
from geomoat.solve.level_search import FINALISTS, LevelSearch
from geomoat.solve.patch_levels import PatchHierarchy, build_hierarchy
from geomoat.solve.patch_state import DROPPED_ITEMS, EXCLUDED_ITEMS
from geomoat.solve.patches import first_members, outlier_reach

GROWTH = 4
"""Each search is so many times as long as the last."""
FIRST_GAIN = 0.1
"""About what share of a first search's cost the longer ones take off."""
LITTLE_TO_GAIN, LITTLE_TO_GAIN_FOLDS = 0.005, 0.01
"""A gain is not worth a longer search if it is no more than that of keeping this share of the items."""
LEAST_WORK, MOST_WORK = 60_000_000, 1_600_000_000
"""The least and most work of a full search."""
MOST_ITEMS_CHECKED = 4_000_000
"""The most items that a full search checks exactly beyond its first finalist. With more, patches rank well enough."""
LEAST_DROP_COST = 0.33
"""The least cost of an unoptimised layout's drops, as a share of the cost of its error."""
FEWEST_TYPICAL_LAYOUTS, MOST_TYPICAL_LAYOUTS = 16, 128
MOST_RARE_CLASSES = 100
SLIGHT_LOSS = 0.04
"""A share of items that is not worth much imbalance to save."""
CORRECTIONS, MOST_CORRECTIONS = 2, 8
"""Rounds of annealing with the exact item totals: usually, and at most while a band is breached."""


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
    for turn, share in enumerate(_efforts(effort)):
        work = share * np.clip(20_000 * len(problem) ** 1.5, LEAST_WORK, MOST_WORK) / (len(searches) + 2)
        working("Trying layouts")
        layouts = searches[0].evolve(layouts, 4 * work, share, seed)
        finalists = _refine(searches, hierarchy, layouts, [*initial, *conflict_free], work, share, seed)
        working("Measuring the buffer item by item")
        checks = int(share * MOST_ITEMS_CHECKED / len(problem))
        finalists = finalists[: 1 + checks // (1 + CORRECTIONS)]
        corrections = 0 if hierarchy.levels[-1].exact else min(checks, CORRECTIONS)
        finish = partial(_finish, searches[-1], hierarchy, work / FINALISTS / CORRECTIONS, corrections)
        before = found[0].cost if turn else None
        found += on_threads(finish, zip(finalists, seed.spawn(len(finalists)), strict=True))
        found = [min(found, key=lambda each: each.cost)]
        if _little_to_gain(problem, found[0].cost, before, effort):
            return found[0]._replace(is_settled=True)
    return found[0]


def _efforts(effort: float) -> list[float]:
    """The effort of each search in turn. The last takes what is left."""
    first = FIRST_EFFORT * max(1, effort)
    shorter = [first * GROWTH**each for each in range(round(np.log(effort / first) / np.log(GROWTH)))]
    return [*shorter, effort - sum(shorter)]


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
            state = search.state_of(disc_layout(problem, search.level.patches, random))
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
