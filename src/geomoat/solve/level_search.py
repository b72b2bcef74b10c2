"""Simulated annealing on the patches of one level, from one layout or from generations of them."""

from collections.abc import Sequence

import numpy as np

from geomoat.compute.workers import checkpoint, on_threads
from geomoat.model.arrays import Floats, Ints
from geomoat.problem import ITEMS, Problem
from geomoat.problem.cost import Cost, cost_of
from geomoat.solve.annealing import BestSoFar, SearchResult, cooling_schedule, new_rng_state
from geomoat.solve.candidate import by_priority
from geomoat.solve.layouts import disc_layout
from geomoat.solve.patch_kernel import anneal, initialise
from geomoat.solve.patch_levels import PatchLevel
from geomoat.solve.patch_state import PatchState, patch_graph

GENERATIONS, LAYOUTS_IN_GENERATION = 5, 56
SURVIVING_SHARE, FINALISTS = 0.25, 4
HEAT, POLISH_HEAT = 1.5, 0.1
"""First temperatures, as multiples of the cost of moving a typical patch."""
COOLING, POLISH_COOLING = 5, 10
"""The factors by which they fall."""
POLISH_SHARE = 0.2
CONTIGUITY_LIMIT, CONTIGUITY_LIMIT_FOLDS = 0.25, 0.07
"""The highest temperature at which regions stay contiguous, in costs of dropping a patch's neighbours."""
LENIENCY = 10
FIRST_ERROR_WEIGHT_FOLDS = 0.3
"""Folds can be balanced almost anywhere, so their borders first settle where they cut least."""
UNBALANCED = 0.05
"""The mean relative miss from which folds are also tried with no regard to their borders."""
DUPLICATE_DIFFERENCE = 0.2
"""Layouts are duplicates if their training sets differ by less than this share of the other items."""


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
        """A schedule at low temperatures, with the true cost."""
        warm = self._temperature(POLISH_HEAT)
        return cooling_schedule(self.problem.goal, work, warm, warm / POLISH_COOLING)

    def cooling(self, work: float) -> list[Floats]:
        """A whole schedule, which ends by polishing."""
        problem, hot = self.problem, self._temperature(HEAT)
        leniency = LENIENCY if problem.regions == 1 else 1  # a place that has melted away does not come back
        error_weight = FIRST_ERROR_WEIGHT_FOLDS if problem.folds else 1
        stages = cooling_schedule(problem.goal, (1 - POLISH_SHARE) * work, hot, hot / COOLING, leniency, error_weight)
        return stages + self.polishing(POLISH_SHARE * work)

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
            starts = [disc_layout(problem, patches, random, parent) for parent in parents]
            found = survivors + self.anneal_each(starts, work / GENERATIONS, seed)
            survivors = self.best_distinct(found, max(FINALISTS, int(count * SURVIVING_SHARE)))
        return survivors
