"""The split for `target_area`: held-out items lie as far from training as that area lies from the data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import wasserstein_distance

from geomoat.compute.sparse import join_groupings
from geomoat.compute.workers import on_threads
from geomoat.geometry import Footprints
from geomoat.geometry.earth import arcs
from geomoat.geometry.scatter import scatter
from geomoat.model.arrays import DROPPED, Floats, Ints
from geomoat.model.diagnostics import Diagnostic, option, working
from geomoat.model.errors import InfeasibleError, InputError
from geomoat.model.figures import AreaFit, AreaMatch
from geomoat.model.outcome import DistanceCurve
from geomoat.problem import ITEMS, Problem
from geomoat.solve.area_kernel import AreaTarget, SplitRoles, balance_penalty, cluster_cells, propose_assignment
from geomoat.solve.buffer import Choice, default_max_drop
from geomoat.solve.candidate import Candidate
from geomoat.solve.patches import fixed_sample
from geomoat.solve.search import SMALL_COMPONENT
from geomoat.solve.solver import Solver, refuse_empty_training
from geomoat.solve.units import components_of

SAMPLE = 20_000
"""The most points of the area, and the most held-out items, that W is measured on."""
CELLS_PER_SPLIT = (2, 2, 3, 3, 4, 6, 10, 20, 50, 150, 500)
REFINED = 3
"""How many of the best proposals are cut into finer cells and searched again."""
MOST_REPAIRED = 4
REPAIR_EFFORT = 0.1
MATCH_FACTOR = 1.25
"""Mean distances that differ by less than this factor pass without remark."""
NEIGHBOURS = 8
"""A model leans on several training items, and not on the nearest alone."""
AREA = "target area"


class _Proposal(NamedTuple):
    """An assignment with its cost, its distances to training by held-out split, and how many cells it was made of."""

    cost: float
    assignment: Ints
    curves: dict[str, Floats]
    cells: int


def match_area(problem: Problem, area: Footprints, solver: Solver) -> Choice:
    """The split that best matches the area.

    Proposals are made at every scale, and the best are repaired by the solver until none that is left can win.
    """
    if problem.projects is not None or problem.regions > 1:
        raise InputError(
            f"{option('target_area')} decides where the held-out items lie: "
            f"leave out {option('within')} and {option('regions')}."
        )
    footprints = _comparable_footprints(problem.separation.footprints, area)
    components = components_of(problem)
    working("Matching distances to the target area")
    rng, tree = np.random.default_rng(solver.seed), KDTree(footprints.centres)
    wanted, surrounding = _distances(tree, scatter(area, SAMPLE, rng))
    spacing = tree.query(footprints.centres[fixed_sample(np.arange(len(problem)), SAMPLE)], 2)[0][:, 1]
    target = AreaTarget(footprints.centres, wanted, max(wanted.mean(), spacing.mean()) or 1.0)
    search = _AreaSearch(problem, target, surrounding.mean(), components, solver)
    best = None
    for tried, proposal in enumerate(search.proposals(rng)):
        if best and (proposal.cost >= best.cost or tried >= MOST_REPAIRED):
            break
        with suppress(InfeasibleError):
            repaired = search.repaired(proposal)
            best = repaired if not best or repaired.cost < best.cost else best
    # With no proposal, the plain search succeeds or says why nothing can.
    best = best or search.scored(solver.solve(problem).assignment, 0)
    if not best.curves:
        raise InfeasibleError(
            f"Every held-out split overlaps all the rest. Check the coordinates, or give a smaller {option('size')}."
        )
    return _choice_of(problem, best.assignment, {AREA: wanted} | best.curves, footprints)


def _distances(tree: KDTree, points: Floats) -> Floats:
    """Two rows: each point's distance to the nearest item, and its mean distance to the nearest few."""
    distances = tree.query(points, range(1, min(NEIGHBOURS, tree.n) + 1))[0]
    return np.array([distances[:, 0], distances.mean(axis=1)])


def _comparable_footprints(footprints: Footprints | None, area: Footprints) -> Footprints:
    """The items' footprints, or an error if distances between them and the area cannot be measured."""
    if footprints is None or footprints.frames is not None:
        raise InputError(
            f"{option('target_area')} needs items with locations on one map. "
            f"Name them with {option('xy')}, {option('bbox')} or {option('geometry')}, "
            f"without {option('frame')}; or use {option('buffer')}."
        )
    if not len(area):
        raise InputError(
            f"{option('target_area')} has no polygons or points. Give a layer of where the model will be used."
        )
    if area.unit != footprints.unit:
        raise InputError(f"Of the items and {option('target_area')} only one has a CRS. Give both a CRS, or neither.")
    return footprints


@dataclass(frozen=True)
class _AreaSearch:
    """Makes, repairs and scores proposals for one problem."""

    problem: Problem
    target: AreaTarget
    surrounding: float
    """The area's mean distance to its nearest few items."""
    components: Ints
    solver: Solver

    def proposals(self, rng: np.random.Generator) -> list[_Proposal]:
        """Proposals from whole sites down to single groups, the best first. Small components are never cut."""
        problem, splits = self.problem, len(self.problem.splits)
        smallest = max(1, problem.goal.target[:, ITEMS].min())
        small = np.bincount(self.components)[self.components] <= SMALL_COMPONENT * smallest
        units = join_groupings(np.where(small, self.components, len(problem) + problem.separation.groups))

        def propose(job: tuple[tuple[int, Ints | None], np.random.Generator]) -> _Proposal | None:
            (count, start), rng = job
            cells = cluster_cells(self.target.points, units, count, rng)
            if start is not None:
                cells = np.unique(cells * splits + start, return_inverse=True)[1]
            count = int(cells.max()) + 1
            if count < splits:
                return None
            return self.scored(propose_assignment(problem, self.target, cells, start, self.solver.effort, rng), count)

        def with_more(proposals: list[_Proposal], jobs: Sequence[tuple[int, Ints | None]]) -> list[_Proposal]:
            proposed = on_threads(propose, zip(jobs, rng.spawn(len(jobs)), strict=True))
            return sorted([*proposals, *filter(None, proposed)], key=attrgetter("cost"))

        counts = [int(each * len(problem) / smallest) for each in CELLS_PER_SPLIT]
        found = with_more([], [(count, None) for count in counts if count <= units.max()] + [(len(problem), None)])
        for finer in (2, 3):
            found = with_more(found, [(finer * proposal.cells, proposal.assignment) for proposal in found[:REFINED]])
        return found

    def repaired(self, proposal: _Proposal) -> _Proposal:
        """The proposal, changed only where a hard constraint demands it: balance was weighed against W already."""
        problem, assignment = self.problem, proposal.assignment
        allowed, pinned = problem.restrictions.allowed, problem.restrictions.pinned
        barred = allowed is not None and not allowed[np.arange(len(assignment)), assignment].all()
        unpinned = pinned is not None and ((pinned >= 0) & (pinned != assignment)).any()
        must_drop = problem.folds < len(problem.splits) and self.cuts_components(assignment)
        if not (barred or unpinned or must_drop or Candidate(problem, assignment).breach):
            return proposal
        goal = problem.goal._replace(weight=problem.goal.weight * 1e-3, needed=problem.goal.needed * 0)
        candidate = replace(problem, goal=goal, change_cost=1.0, projects=None).restricted(previous=assignment)
        return self.scored(self.solver.solve(candidate, REPAIR_EFFORT).assignment, proposal.cells)

    def cuts_components(self, assignment: Ints) -> bool:
        of_component = np.empty(len(assignment), assignment.dtype)
        of_component[self.components] = assignment
        return bool((of_component[self.components] != assignment).any())

    def scored(self, assignment: Ints, cells: int) -> _Proposal:
        """An assignment with its cost and its distances: a curve for each held-out split, and one for all folds.

        Items that conflict with a held-out split do not count as its training data.
        """
        problem, points, roles = self.problem, self.target.points, SplitRoles.of(self.problem)
        trains, overlaps = roles.trains[assignment] & (assignment != DROPPED), self.cuts_components(assignment)
        lost, parts = float(np.mean(assignment == DROPPED)), dict[str, list[Floats]]()
        for split in np.flatnonzero(roles.curve >= 0):
            training, tested = np.flatnonzero(trains & (assignment != split)), np.flatnonzero(assignment == split)
            name, rounds = ("test fold", problem.folds) if split < problem.folds else (problem.splits[split], 1)
            if overlaps:
                cut = problem.separation.conflicts(training, tested)
                training, lost = training[~cut], lost + cut.sum() / len(assignment) / rounds
            if not (len(training) and len(tested)):
                return _Proposal(np.inf, assignment, {}, cells)
            tree = KDTree(points[training], balanced_tree=False)
            parts.setdefault(name, []).append(_distances(tree, points[fixed_sample(tested, SAMPLE // rounds)]))
        joined = {name: np.hstack(distances) for name, distances in parts.items()}
        curves = {name: distances[0] for name, distances in joined.items()}
        # A held-out item among training items on all sides is easier than its nearest distance says.
        misses = [
            wasserstein_distance(nearest, self.target.distances) + max(0, self.surrounding - surrounding.mean())
            for nearest, surrounding in joined.values()
        ]
        mismatch = np.mean(misses) / self.target.scale
        too_many = max(0, lost - (default_max_drop(problem) if problem.max_drop == 1 else problem.max_drop))
        return _Proposal(
            float(mismatch + balance_penalty(problem, assignment) + lost + 1000 * too_many), assignment, curves, cells
        )


def _choice_of(problem: Problem, assignment: Ints, chords: Mapping[str, Floats], footprints: Footprints) -> Choice:
    """The chosen assignment, with its figures and a note on how well it matches."""
    distances = {name: arcs(curve) if footprints.on_earth else curve for name, curve in chords.items()}
    wanted, *curves = distances.values()
    w = float(np.mean([wasserstein_distance(curve, wanted) for curve in curves]))
    held_out, target = float(np.mean([curve.mean() for curve in curves])), float(wanted.mean())
    fit: AreaFit = "matched"
    if held_out * MATCH_FACTOR < target:
        fit = "too_near"
    elif held_out > target * MATCH_FACTOR:
        fit = "too_far"
    template = (
        "Held-out items lie {held_out} from training on average, "
        "and the target area lies {area} from the data (W = {w})."
    )
    template += {
        "matched": "",
        "too_near": " The split is too near: expect its scores to be optimistic for that area. "
        "No split of these items reaches as far as the area does.",
        "too_far": " The split is too far apart: expect its scores to be pessimistic for that area. "
        "Groups, overlap or the spacing of the items keep it from being nearer.",
    }[fit]
    show, found = footprints.show, Candidate(problem, assignment)
    refuse_empty_training(found)
    return Choice(
        found,
        notes=(Diagnostic(f"area_{fit}", template, held_out=show(held_out), area=show(target), w=show(w)),),
        area=AreaMatch(w, target, held_out, fit),
        distances=tuple(
            DistanceCurve(name, "data" if name == AREA else "train", each) for name, each in distances.items()
        ),
    )
