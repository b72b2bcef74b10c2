"""--target-area: the separation that puts held-out items as far from training as that area lies from the data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geomoat.arrays import DROPPED, Floats, Ints
from geomoat.check import fold_exclusions
from geomoat.errors import InfeasibleError, InputError
from geomoat.ground import Footprints
from geomoat.ground.earth import arcs
from geomoat.ground.scatter import scatter
from geomoat.problem.problem import ITEMS, Problem, Solution
from geomoat.problem.separation import join
from geomoat.progress import working
from geomoat.solve import solve
from geomoat.solve.matching import Aim, Roles, cells_of, deal, imbalance
from geomoat.workers import on_threads

SAMPLE = 20_000
"""The most points of the area, and the most held-out items, that W is measured on."""
CELLS_PER_SPLIT = (2, 2, 3, 3, 4, 6, 10, 20, 50, 150, 500)
REFINED = 3
"""So many of the best layouts are cut into finer cells and searched again."""
USUAL_MAX_DROP = 0.3
ALIKE = 1.25
"""Mean distances that differ by less than this factor pass without remark."""
AREA = "target area to data"


@dataclass(frozen=True)
class Matched:
    problem: Problem
    """The candidate that won: its groups are cells of the original groups."""
    solution: Solution
    figures: Mapping[str, Any]
    distances: Mapping[str, Floats]
    notes: tuple[str, ...]


class _Layout(NamedTuple):
    cost: float
    cells: Ints
    labels: Ints


class _Candidate(NamedTuple):
    cost: float
    problem: Problem
    labels: Ints
    curves: dict[str, Floats]


def match_area(problem: Problem, area: Footprints, seed: int = 0, effort: float = 1.0) -> Matched:
    """Layouts are proposed at every scale and solved, best first, until none that is left can win."""
    footprints = _comparable(problem.separation.footprints, area)
    working("Matching distances to the target area")
    rng, tree = np.random.default_rng(seed), KDTree(footprints.centres)
    wanted = tree.query(scatter(area, SAMPLE, rng))[0]
    spacing = tree.query(footprints.centres[_sample(np.arange(len(problem)))], 2)[0][:, 1]
    aim = Aim(footprints.centres, wanted, max(wanted.mean(), spacing.mean()) or 1.0)
    best = None
    for layout in _layouts(problem, aim, effort, rng):
        if best and layout.cost >= best.cost:
            break
        candidate = replace(problem, separation=replace(problem.separation, groups=join(layout.cells)))
        with suppress(InfeasibleError):
            found = _judged(candidate, aim, solve(_keeping(candidate, layout.labels), seed=seed, effort=effort))
            best = found if not best or found.cost < best.cost else best
    # With no layout, the plain search succeeds or says why nothing can.
    best = best or _judged(problem, aim, solve(problem, seed=seed, effort=effort))
    return _matched(best.problem, best.labels, {AREA: wanted} | best.curves, footprints)


def wasserstein(first: Floats, second: Floats) -> float:
    """The area between the cumulative distributions of two samples."""
    marks = np.sort(np.r_[first, second])
    below = [np.searchsorted(np.sort(each), marks[:-1], side="right") / len(each) for each in (first, second)]
    return float(np.sum(np.abs(below[0] - below[1]) * np.diff(marks)))


def _comparable(footprints: Footprints | None, area: Footprints) -> Footprints:
    if footprints is None or footprints.frames is not None:
        raise InputError(
            "--target-area needs items with locations on one map. Name them with --xy, --bbox or --geometry, "
            "without --frame; or use --buffer."
        )
    if not len(area):
        raise InputError("--target-area has no polygons or points. Give a layer of where the model will be used.")
    if area.unit != footprints.unit:
        raise InputError("Of the items and --target-area only one has a CRS. Give both a CRS, or neither.")
    return footprints


def _layouts(problem: Problem, aim: Aim, effort: float, rng: np.random.Generator) -> list[_Layout]:
    """Proposals from whole sites down to single groups, the best first."""
    groups, splits = problem.separation.groups, len(problem.splits)
    sizes = problem.goal.target[:, ITEMS]
    smallest_shares = int(min(sizes.sum() / max(1, sizes.min()), len(problem)))

    def propose(job: tuple[int, _Layout | None, np.random.Generator]) -> _Layout:
        count, coarser, rng = job
        cells = cells_of(aim.points, groups, count, rng)
        if coarser:
            cells = np.unique(cells * splits + coarser.labels, return_inverse=True)[1]
        if cells.max() + 1 < splits:
            return _Layout(np.inf, cells, cells)
        labels = deal(problem, aim, cells, coarser.labels if coarser else None, effort, rng)
        return _Layout(_cost(problem, aim, labels, _curves(problem, aim, labels, [])), cells, labels)

    def ranked(jobs: list[tuple[int, _Layout | None]]) -> Iterator[_Layout]:
        seeded = [(*job, each) for job, each in zip(jobs, rng.spawn(len(jobs)), strict=True)]
        return (layout for layout in on_threads(propose, seeded) if layout.cost < np.inf)

    counts = [each * smallest_shares for each in CELLS_PER_SPLIT if each * smallest_shares <= groups.max()]
    layouts = sorted(ranked([(count, None) for count in [*counts, len(problem)]]), key=lambda layout: layout.cost)
    for finer in (2, 3):
        layouts += ranked([(finer * int(layout.cells.max()), layout) for layout in layouts[:REFINED]])
        layouts.sort(key=lambda layout: layout.cost)
    return layouts


def _keeping(problem: Problem, labels: Ints) -> Problem:
    """The solver changes a layout only where a promise demands it: balance has been weighed against W already."""
    goal = problem.goal._replace(weight=problem.goal.weight * 1e-3, needed=problem.goal.needed * 0)
    return replace(problem, goal=goal, previous=labels, change_cost=1.0)


def _judged(problem: Problem, aim: Aim, solution: Solution) -> _Candidate:
    labels = solution.labels
    cuts = fold_exclusions(problem.separation, labels, problem.folds) if problem.folds else []
    curves = _curves(problem, aim, labels, cuts)
    return _Candidate(_cost(problem, aim, labels, curves), problem, labels, curves)


def _sample(items: Ints, most: int = SAMPLE) -> Ints:
    return items if len(items) <= most else np.random.default_rng(0).choice(items, most, replace=False)


def _curves(problem: Problem, aim: Aim, labels: Ints, cuts: list[Ints]) -> dict[str, Floats]:
    """For each held-out split, and for the folds together, the distances to the nearest training item."""
    roles, parts = Roles.of(problem), dict[str, list[Floats]]()
    trains = roles.trains[labels] & (labels != DROPPED)
    for split in np.flatnonzero(roles.curve >= 0):
        training = trains & (labels != split)
        if split < len(cuts):
            training[cuts[split]] = False
        tested = _sample(np.flatnonzero(labels == split), SAMPLE // max(1, problem.folds))
        tree = KDTree(aim.points[training], balanced_tree=False)
        name = "test fold" if split < problem.folds else problem.splits[split]
        parts.setdefault(f"{name} to train", []).append(tree.query(aim.points[tested])[0])
    return {name: np.concatenate(distances) for name, distances in parts.items()}


def _cost(problem: Problem, aim: Aim, labels: Ints, curves: Mapping[str, Floats]) -> float:
    if not all(len(curve) and np.isfinite(curve).all() for curve in curves.values()):
        return np.inf
    dropped = float(np.mean(labels == DROPPED))
    too_many = max(0, dropped - (USUAL_MAX_DROP if problem.max_drop == 1 else problem.max_drop))
    mismatch = np.mean([wasserstein(curve, aim.wanted) for curve in curves.values()]) / aim.scale
    return float(mismatch + imbalance(problem, labels) + dropped + 1000 * too_many)


def _matched(problem: Problem, labels: Ints, chords: Mapping[str, Floats], footprints: Footprints) -> Matched:
    distances = {name: arcs(curve) if footprints.on_earth else curve for name, curve in chords.items()}
    wanted, *curves = distances.values()
    w = float(np.mean([wasserstein(curve, wanted) for curve in curves]))
    held_out, target = float(np.mean([curve.mean() for curve in curves])), float(wanted.mean())
    fit = "too_near" if held_out * ALIKE < target else "too_far" if held_out > target * ALIKE else "matched"
    note = (
        f"Held-out items lie {footprints.show(held_out)} from training on average, and the target area lies "
        f"{footprints.show(target)} from the data (W = {footprints.show(w)})."
    )
    remark = {
        "matched": "",
        "too_near": " The split is too near: expect its scores to be optimistic for that area. "
        "No split of these items reaches as far as the area does.",
        "too_far": " The split is too far apart: expect its scores to be pessimistic for that area. "
        "Groups, overlap or the spacing of the items keep it from being nearer.",
    }
    figures = {"W": w, "area_distance": target, "held_out_distance": held_out, "area_fit": fit}
    return Matched(problem, Solution(labels), figures, distances, (note + remark[fit],))
