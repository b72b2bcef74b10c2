"""--target-area: the separation that puts held-out items as far from training as that area lies from the data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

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
from geomoat.solve.area_kernel import Aim, Roles, cells_of, deal, imbalance
from geomoat.solve.buffer import Choice, default_max_drop
from geomoat.solve.candidate import Candidate
from geomoat.solve.search import SMALL_ISLAND, components_of
from geomoat.solve.solver import Solver, refuse_empty_training

SAMPLE = 20_000
"""The most points of the area, and the most held-out items, that W is measured on."""
CELLS_PER_SPLIT = (2, 2, 3, 3, 4, 6, 10, 20, 50, 150, 500)
REFINED = 3
"""So many of the best layouts are cut into finer cells and searched again."""
MOST_MENDED = 4
MENDING_EFFORT = 0.1
ALIKE = 1.25
"""Mean distances that differ by less than this factor pass without remark."""
AREA = "target area"


class _Layout(NamedTuple):
    cost: float
    labels: Ints
    curves: dict[str, Floats]
    cells: int


def match_area(problem: Problem, area: Footprints, solver: Solver) -> Choice:
    """Layouts are proposed at every scale, and the best are mended by the solver until none that is left can win."""
    if problem.projects is not None or problem.regions > 1:
        raise InputError(
            f"{option('target_area')} decides where the held-out items lie: "
            f"leave out {option('within')} and {option('regions')}."
        )
    footprints = _comparable(problem.separation.footprints, area)
    islands = components_of(problem)
    working("Matching distances to the target area")
    rng, tree = np.random.default_rng(solver.seed), KDTree(footprints.centres)
    wanted = tree.query(scatter(area, SAMPLE, rng))[0]
    spacing = tree.query(footprints.centres[_sample(np.arange(len(problem)), SAMPLE)], 2)[0][:, 1]
    search = _Search(
        problem, Aim(footprints.centres, wanted, max(wanted.mean(), spacing.mean()) or 1.0), islands, solver
    )
    best = None
    for tried, layout in enumerate(search.layouts(rng)):
        if best and (layout.cost >= best.cost or tried >= MOST_MENDED):
            break
        with suppress(InfeasibleError):
            mended = search.mended(layout)
            best = mended if not best or mended.cost < best.cost else best
    # With no layout, the plain search succeeds or says why nothing can.
    best = best or search.judged(solver.solve(problem).assignment, 0)
    if not best.curves:
        raise InfeasibleError(
            f"Every held-out split overlaps all the rest. Check the coordinates, or give a smaller {option('size')}."
        )
    return _matched(problem, best.labels, {AREA: wanted} | best.curves, footprints)


def wasserstein(first: Floats, second: Floats) -> float:
    """The area between the cumulative distributions of two samples."""
    marks = np.sort(np.r_[first, second])
    below = [np.searchsorted(np.sort(each), marks[:-1], side="right") / len(each) for each in (first, second)]
    return float(np.sum(np.abs(below[0] - below[1]) * np.diff(marks)))


def _comparable(footprints: Footprints | None, area: Footprints) -> Footprints:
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
class _Search:
    problem: Problem
    aim: Aim
    islands: Ints
    solver: Solver

    def layouts(self, rng: np.random.Generator) -> list[_Layout]:
        """Proposals from whole sites down to single groups, the best first. Small islands are never cut."""
        problem, splits = self.problem, len(self.problem.splits)
        smallest = max(1, problem.goal.target[:, ITEMS].min())
        small = np.bincount(self.islands)[self.islands] <= SMALL_ISLAND * smallest
        units = join_groupings(np.where(small, self.islands, len(problem) + problem.separation.groups))

        def propose(job: tuple[tuple[int, Ints | None], np.random.Generator]) -> _Layout | None:
            (count, start), rng = job
            cells = cells_of(self.aim.points, units, count, rng)
            if start is not None:
                cells = np.unique(cells * splits + start, return_inverse=True)[1]
            count = int(cells.max()) + 1
            if count < splits:
                return None
            return self.judged(deal(problem, self.aim, cells, start, self.solver.effort, rng), count)

        def with_more(layouts: list[_Layout], jobs: Sequence[tuple[int, Ints | None]]) -> list[_Layout]:
            proposed = on_threads(propose, zip(jobs, rng.spawn(len(jobs)), strict=True))
            return sorted([*layouts, *filter(None, proposed)], key=attrgetter("cost"))

        counts = [int(each * len(problem) / smallest) for each in CELLS_PER_SPLIT]
        found = with_more([], [(count, None) for count in counts if count <= units.max()] + [(len(problem), None)])
        for finer in (2, 3):
            found = with_more(found, [(finer * layout.cells, layout.labels) for layout in found[:REFINED]])
        return found

    def mended(self, layout: _Layout) -> _Layout:
        """The layout, changed only where a promise demands it: balance has been weighed against W already."""
        problem, labels = self.problem, layout.labels
        barred = (
            problem.restrictions.allowed is not None
            and not problem.restrictions.allowed[np.arange(len(labels)), labels].all()
        )
        unpinned = (
            problem.restrictions.pinned is not None
            and ((problem.restrictions.pinned >= 0) & (problem.restrictions.pinned != labels)).any()
        )
        must_drop = problem.folds < len(problem.splits) and self.cuts_islands(labels)
        if not (barred or unpinned or must_drop or Candidate(problem, labels).breach):
            return layout
        goal = problem.goal._replace(weight=problem.goal.weight * 1e-3, needed=problem.goal.needed * 0)
        candidate = replace(problem, goal=goal, change_cost=1.0, projects=None).restricted(previous=labels)
        return self.judged(self.solver.solve(candidate, MENDING_EFFORT).assignment, layout.cells)

    def cuts_islands(self, labels: Ints) -> bool:
        of_island = np.empty(len(labels), labels.dtype)
        of_island[self.islands] = labels
        return bool((of_island[self.islands] != labels).any())

    def judged(self, labels: Ints, cells: int) -> _Layout:
        """With a curve for each held-out split, and one for the folds together. What overlaps it does not train."""
        problem, points, roles = self.problem, self.aim.points, Roles.of(self.problem)
        trains, overlaps = roles.trains[labels] & (labels != DROPPED), self.cuts_islands(labels)
        lost, parts = float(np.mean(labels == DROPPED)), dict[str, list[Floats]]()
        for split in np.flatnonzero(roles.curve >= 0):
            training, tested = np.flatnonzero(trains & (labels != split)), np.flatnonzero(labels == split)
            name, rounds = ("test fold", problem.folds) if split < problem.folds else (problem.splits[split], 1)
            if overlaps:
                cut = problem.separation.conflicts(training, tested)
                training, lost = training[~cut], lost + cut.sum() / len(labels) / rounds
            if not (len(training) and len(tested)):
                return _Layout(np.inf, labels, {}, cells)
            tree = KDTree(points[training], balanced_tree=False)
            parts.setdefault(name, []).append(tree.query(points[_sample(tested, SAMPLE // rounds)])[0])
        curves = {name: np.concatenate(distances) for name, distances in parts.items()}
        mismatch = np.mean([wasserstein(curve, self.aim.wanted) for curve in curves.values()]) / self.aim.scale
        too_many = max(0, lost - (default_max_drop(problem) if problem.max_drop == 1 else problem.max_drop))
        return _Layout(float(mismatch + imbalance(problem, labels) + lost + 1000 * too_many), labels, curves, cells)


def _sample(items: Ints, most: int) -> Ints:
    return items if len(items) <= most else np.random.default_rng(0).choice(items, most, replace=False)


def _matched(problem: Problem, labels: Ints, chords: Mapping[str, Floats], footprints: Footprints) -> Choice:
    distances = {name: arcs(curve) if footprints.on_earth else curve for name, curve in chords.items()}
    wanted, *curves = distances.values()
    w = float(np.mean([wasserstein(curve, wanted) for curve in curves]))
    held_out, target = float(np.mean([curve.mean() for curve in curves])), float(wanted.mean())
    fit: AreaFit = "too_near" if held_out * ALIKE < target else "too_far" if held_out > target * ALIKE else "matched"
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
    show, found = footprints.show, Candidate(problem, labels)
    refuse_empty_training(found)
    return Choice(
        found,
        notes=(Diagnostic(f"area_{fit}", template, held_out=show(held_out), area=show(target), w=show(w)),),
        area=AreaMatch(w, target, held_out, fit),
        distances=tuple(
            DistanceCurve(name, "data" if name == AREA else "train", each) for name, each in distances.items()
        ),
    )
