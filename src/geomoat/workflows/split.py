"""`geomoat split`: read, pose the problem, solve it, check the answer, write it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from geomoat.geometry import Footprints, variogram
from geomoat.ingest import rasters, read_footprints
from geomoat.model.arrays import Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, option, working
from geomoat.model.errors import InputError, needs_locations
from geomoat.model.figures import Figures, Optimality, Tally
from geomoat.model.options import Request
from geomoat.model.outcome import Origin, Outcome
from geomoat.model.stages import (
    GoalOptions,
    Needs,
    ReadOptions,
    RestrictionOptions,
    SearchOptions,
    SeparationOptions,
)
from geomoat.problem import Problem, Restrictions, Separation
from geomoat.problem.build import build_problem, fold_count, split_names_of
from geomoat.problem.pins import restrictions_of
from geomoat.problem.separation import Links, separation_of
from geomoat.report.methods import SPLIT_REPORT
from geomoat.solve import shortfalls
from geomoat.solve.buffer import BufferSearch, Choice, choose_buffer, default_max_drop
from geomoat.solve.solver import Solver
from geomoat.store.extension import Extension
from geomoat.store.inheritance import extension_request
from geomoat.store.record import StoredSplit
from geomoat.store.writing import Contents
from geomoat.verify.balance import check_balance
from geomoat.verify.check import check
from geomoat.verify.timing import measure_times
from geomoat.workflows import split_notes
from geomoat.workflows.commands import SEARCH, method_of
from geomoat.workflows.inputs import read_inputs, split_to_extend
from geomoat.workflows.result import Result, with_report


def run(inputs: Sequence[object], request: Request) -> Result:
    earlier = split_to_extend(request)
    if earlier:
        request = extension_request(request, earlier)
    return plan(read(inputs, request), request, earlier).write_if_requested()


def read(inputs: Sequence[object], request: Request) -> Catalog:
    needs = Needs("optional" if "buffer" in request.given else "or_buffer", scenes=True)
    return read_inputs(inputs, request, needs._replace(goal=request.options(GoalOptions)))


def plan(catalog: Catalog, request: Request, earlier: StoredSplit | None = None) -> Result:
    """A checked split of a catalogue."""
    goal, separation_options = request.options(GoalOptions), request.options(SeparationOptions)
    restriction_options = request.options(RestrictionOptions)
    base_separation, links = separation_of(catalog, separation_options), Links.of(catalog, separation_options)
    groups = base_separation.groups
    if goal.folds:
        base_separation = base_separation.for_folds()
    splits = split_names_of(catalog, goal, base_separation)
    folds = fold_count(splits, goal)
    extension = Extension.read(catalog, earlier, splits, restriction_options, folds) if earlier else None
    base_restrictions = restrictions_of(
        catalog, restriction_options, splits, folds, extension.items if extension else None
    )

    @cache
    def rules_at(buffer: float) -> tuple[Separation, Restrictions]:
        """What vanished items reserve depends on the buffer, and so does whether two pins conflict."""
        separation, restrictions = base_separation.with_buffer(buffer), base_restrictions
        if extension:
            separation, restrictions = extension.reserve(separation, restrictions, links)
        restrictions.refuse_conflicting_pins(separation, folds)
        return separation, restrictions

    # Unlabelled items that no split may take are no part of the problem: they have no targets, and are not drops.
    items = None
    if catalog.unlabelled is not None:
        items = np.flatnonzero(~catalog.unlabelled | base_restrictions.open_splits().any(axis=1))
    usable = catalog if items is None else catalog.take(items)
    problem = build_problem(usable, goal, base_separation if items is None else base_separation.take(items))

    def pose(buffer: float) -> Problem:
        separation, restrictions = rules_at(buffer)
        if items is not None:
            separation, restrictions = separation.take(items), restrictions.take(items)
        return replace(problem, separation=separation, restrictions=restrictions)

    method, search = method_of(request), request.options(SearchOptions)
    solver = Solver.of(method, search, request.options(method.options) if method.options else None)
    shortfalls.refuse_impossible(problem, shortfalls.describe_links(catalog, separation_options))
    groups = groups if items is None else np.unique(groups[items], return_inverse=True)[1]
    choice = _solve(usable, groups, request, pose(base_separation.buffer), BufferSearch(pose, solver, problem.max_drop))

    working("Checking the split")
    found = choice.candidate
    separation, restrictions = rules_at(found.buffer)
    partition = found.partition() if items is None else found.partition().expanded(items, len(catalog))
    checked = check(
        separation,
        replace(partition, groups=separation.groups),
        restrictions,
        links,
        allow_needless_drops=method.is_published,
    )
    balanced = check_balance(found.problem, found.assignment)
    figures = Figures(
        Tally.of(checked.partition),
        spacing=checked.spacing,
        timing=None if catalog.times is None else measure_times(catalog.times, partition),
        balance=balanced.errors,
        range=choice.range.figures_at(found.buffer) if choice.range else None,
        area=choice.area,
        optimality=Optimality(min(found.bound, balanced.errors.error), found.optimal or not balanced.errors.error),
    )
    misses = *choice.misses, *balanced.misses, *shortfalls.explain_misses(found, checked.spacing.places or {})
    outcome = Outcome(
        request,
        catalog,
        (checked.verdict,),
        figures,
        checked.partition,
        balanced.balance,
        misses=(*catalog.misses, *split_notes.idle_options(catalog, request), *misses),
        notes=(
            *split_notes.on_figures(found.problem, figures),
            *(extension.notes() if extension else ()),
            *choice.notes,
            *split_notes.on_score(choice, figures, request),
        ),
        distances=choice.distances or checked.distances,
        conflicts=separation.kinds,
        range=choice.range,
        origin=Origin(method, search.seed),
    )
    return Result(outcome, with_report(Contents(vanished=extension and extension.vanished), SPLIT_REPORT))


def _solve(catalog: Catalog, groups: Ints, request: Request, problem: Problem, search: BufferSearch) -> Choice:
    """In one of the three ways to choose the separation: a target area, a given buffer, or the range."""
    separation_options, max_drop = request.options(SeparationOptions), request.options(GoalOptions).max_drop
    if problem.separation.time:
        _refuse_beside_time(request, problem)
    if separation_options.target_area is not None:
        from geomoat.solve.target_area import match_area

        if catalog.footprints is None:
            raise needs_locations(option("target_area"))
        if separation_options.buffer is not None or method_of(request) != SEARCH:
            raise InputError(
                f"{option('target_area')} chooses the separation: leave out {option('buffer')} and {option('method')}."
            )
        choice = match_area(problem, _read_area(separation_options.target_area, request), search.solver)
    elif problem.separation.footprints is None or separation_options.buffer is not None:
        return shortfalls.at_given_buffer(problem, search, shortfalls.describe_links(catalog, separation_options))
    else:
        lost_to_time = search.unbuffered().lost_share if problem.separation.time else 0.0
        search = replace(search, max_drop=default_max_drop(problem, lost_to_time) if max_drop is None else max_drop)
        choice = _at_automatic_buffer(catalog, groups, problem, search)
    is_limit = max_drop is not None and not search.solver.is_published
    too_many = shortfalls.too_many_drops(choice.candidate, search.max_drop, is_limit=is_limit)
    return choice._replace(misses=(*choice.misses, *too_many))


def _read_area(area: object, request: Request) -> Footprints:
    if rasters.is_raster(area):
        return rasters.valid_cells(Path(str(area)).expanduser())
    return read_footprints(area, request.options(ReadOptions))


def _at_automatic_buffer(catalog: Catalog, groups: Ints, problem: Problem, search: BufferSearch) -> Choice:
    """The range is that of the labels and values, or else of the `sample` columns."""
    assert catalog.footprints is not None
    working("Measuring the spatial correlation")
    found = variogram.estimate(catalog, groups)
    if found.status == "nothing_to_measure" and catalog.options.sample:
        found = variogram.estimate(variogram.with_sampled_values(catalog), groups)
    if found.status != "nothing_to_measure":
        return choose_buffer(found, catalog.footprints, search)
    if not catalog.by_cameras:  # a folder of photos needs no flags
        raise shortfalls.ask_for_buffer(catalog, problem, catalog.footprints)
    template = "There are too few labels to measure the spatial correlation on, so only overlap is kept apart."
    return Choice(search.solve(0.0), notes=(Diagnostic("overlap_only", template, f"{option('buffer')} adds a gap."),))


def _refuse_beside_time(request: Request, problem: Problem) -> None:
    """Raise for the options that choose a split by its places alone."""
    unusable = {
        option("target_area"): request.options(SeparationOptions).target_area is not None,
        option("method", method_of(request).name): method_of(request).is_published,
        option("within"): "within" in request.given,
        option("regions"): problem.regions > 1,
    }
    if name := next(filter(unusable.get, unusable), None):
        raise InputError(f"{option('time')} divides the items into periods, so leave out {name}.")
