"""`geomoat split`: read, pose the problem, solve it, check the answer, write it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import option, working
from geomoat.model.errors import InputError
from geomoat.model.figures import Figures, Optimality, Tally
from geomoat.model.options import Request, is_unset
from geomoat.model.outcome import Origin, Outcome
from geomoat.model.partition import Partition
from geomoat.model.stages import (
    GoalOptions,
    Needs,
    RestrictionOptions,
    SearchOptions,
    SeparationOptions,
)
from geomoat.problem import Problem, Restrictions, Separation
from geomoat.problem.build import build_problem, fold_count, for_extension, split_names_of
from geomoat.problem.pins import restrictions_of
from geomoat.problem.separation import Links, separation_of
from geomoat.report.methods import SPLIT_REPORT
from geomoat.solve import shortfalls
from geomoat.solve.background import background_items, measured_on, with_background
from geomoat.solve.buffer import BufferSearch
from geomoat.solve.solver import Solver
from geomoat.store.extension import Extension
from geomoat.store.inheritance import extension_request
from geomoat.store.labels import label_notes
from geomoat.store.record import StoredSplit
from geomoat.store.writing import Contents
from geomoat.verify.balance import check_balance, unscored_classes, with_unbalanced
from geomoat.verify.check import check
from geomoat.verify.timing import measure_times
from geomoat.workflows import leave_one_out, split_notes
from geomoat.workflows.choice import choose
from geomoat.workflows.commands import method_of
from geomoat.workflows.inputs import read_inputs, split_to_extend
from geomoat.workflows.repeats import with_repeats
from geomoat.workflows.result import Result, with_report

INCOMPATIBLE = {
    "time": ("target_area", "method", "within", "regions", "repeats", "background", "leave_one_out"),
    "leave_one_out": (
        *("folds", "ratios", "targets", "repeats", "regions", "within", "balance", "size_by"),
        *("target_area", "method", "pin", "keep", "only", "extend", "to"),
    ),
    "background": ("targets", "method"),
}
"""For an option, those that it rules out. 'method' stands for the published ones."""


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
    _refuse_contradictions(request)
    goal = request.options(GoalOptions)
    if goal.leave_one_out:
        return leave_one_out.plan(catalog, request)
    first = _plan_one(catalog, request, earlier)
    if goal.repeats in (None, 1):
        return first
    return with_repeats(first, lambda each, fixed: _plan_one(catalog, each, split_to_extend(each), fixed))


def _plan_one(
    catalog: Catalog, request: Request, earlier: StoredSplit | None, first: Partition | None = None
) -> Result:
    """One split, or one set of folds. `first` is the set that it repeats."""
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

    if first is not None and folds < len(splits):
        base_restrictions = _fixed_as_in(first, base_restrictions)

    @cache
    def rules_at(buffer: float) -> tuple[Separation, Restrictions]:
        """What vanished items reserve depends on the buffer, and so does whether two pins conflict."""
        separation, restrictions = base_separation.with_buffer(buffer), base_restrictions
        if extension:
            separation, restrictions = extension.reserve(separation, restrictions, links)
        restrictions.refuse_conflicting_pins(separation, folds)
        return separation, restrictions

    # Background points, and unlabelled items that no split may take, are no part of the problem: they have no targets.
    is_background = background_items(catalog, goal.background)
    is_posed = ~is_background
    if catalog.unlabelled is not None:
        is_posed &= ~catalog.unlabelled | base_restrictions.open_splits().any(axis=1)
    items = None if is_posed.all() else np.flatnonzero(is_posed)
    posed = catalog if items is None else catalog.take(items)
    problem = build_problem(posed, goal, base_separation if items is None else base_separation.take(items))
    if extension:
        problem = for_extension(problem, float(np.mean(extension.items.assignment[is_posed] >= 0)))

    def pose(buffer: float) -> Problem:
        separation, restrictions = rules_at(buffer)
        if is_background.any():  # its pins bind the presences too
            restrictions = restrictions.closed_by_pins(separation, len(splits), folds)
        if items is not None:
            separation, restrictions = separation.take(items), restrictions.take(items)
        return replace(problem, separation=separation, restrictions=restrictions)

    method, search = method_of(request), request.options(SearchOptions)
    solver = Solver.of(method, search, request.options(method.options) if method.options else None)
    shortfalls.refuse_impossible(problem, shortfalls.describe_links(catalog, separation_options))
    measured = measured_on(catalog, groups, items, is_background)
    choice = choose(*measured, request, pose(base_separation.buffer), BufferSearch(pose, solver, problem.max_drop))

    working("Checking the split")
    found = choice.candidate
    separation, restrictions = rules_at(found.buffer)
    partition = found.partition() if items is None else found.partition().expanded(items, len(catalog))
    balanced = check_balance(found.problem, found.assignment)
    if items is not None and is_background.any():
        whole = with_background(found, items, separation, restrictions)
        partition, restrictions = whole.partition(), replace(restrictions, allowed=whole.problem.restrictions.allowed)
        balanced = balanced._replace(
            balance=with_unbalanced(balanced.balance, catalog, whole.assignment, is_background)
        )
    checked = check(
        separation,
        replace(partition, groups=separation.groups),
        restrictions,
        links,
        allow_needless_drops=method.is_published,
    )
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
        (checked.verdict, *unscored_classes(catalog, checked.partition, balanced.balance)),
        figures,
        checked.partition,
        balanced.balance,
        misses=(*catalog.misses, *split_notes.idle_options(catalog, request), *misses),
        notes=(
            *split_notes.on_figures(catalog, found.problem, figures, restriction_options),
            *split_notes.on_proof(found.optimal, request),
            *split_notes.on_background(is_background),
            *label_notes(catalog, checked.partition),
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


def _fixed_as_in(first: Partition, restrictions: Restrictions) -> Restrictions:
    """With the splits beside the folds exactly as they are in the first set of folds."""
    folds, source = len(first.folds), option("repeats")
    is_fixed = first.assignment >= folds
    restrictions = restrictions.pin(np.flatnonzero(is_fixed), first.assignment[is_fixed], "pinned", source)
    return restrictions.limit(np.flatnonzero(~is_fixed), np.arange(len(first.splits)) < folds, "not_allowed", source)


def _refuse_contradictions(request: Request) -> None:
    chosen = {name for name, value in request.parsed.items() if value is not False and not is_unset(value)}
    chosen -= {name for name in ("regions", "repeats") if request.parsed.get(name) == 1}
    chosen -= set() if method_of(request).is_published else {"method"}
    for name, others in INCOMPATIBLE.items():
        if name in chosen and (other := next(filter(chosen.__contains__, others), None)):
            raise InputError(f"{option(name)} does not go with {option(other)}. Leave one out.")
    if "repeats" in chosen and "folds" not in chosen:
        raise InputError(
            f"{option('repeats')} needs {option('folds')}. For another plain split, give another {option('seed')}."
        )
