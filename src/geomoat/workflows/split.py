"""`geomoat split`: read, pose the problem, solve it, check the answer, write it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from geomoat.ingest import read_footprints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, option, working
from geomoat.model.errors import InputError, needs_locations
from geomoat.model.figures import Figures, Optimality, Tally
from geomoat.model.options import Request
from geomoat.model.outcome import Origin, Outcome
from geomoat.model.stages import (
    GoalOptions,
    Needs,
    OutputOptions,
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
from geomoat.solve.buffer import QUICK, BufferSearch, Choice, choose_buffer, default_max_drop
from geomoat.solve.solver import Solver
from geomoat.store.extension import Extension
from geomoat.store.inheritance import extension_request
from geomoat.store.record import StoredSplit
from geomoat.store.writing import Contents
from geomoat.verify.balance import check_balance
from geomoat.verify.check import check
from geomoat.verify.timing import measure_times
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
    choice = _solve(usable, request, pose(base_separation.buffer), BufferSearch(pose, solver, problem.max_drop))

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
        misses=(*catalog.misses, *_idle_options(catalog, request), *misses),
        notes=(*_notes(found.problem, figures), *(extension.notes() if extension else ()), *choice.notes),
        distances=choice.distances or checked.distances,
        conflicts=separation.kinds,
        range=choice.range,
        origin=Origin(method, search.seed),
    )
    return Result(outcome, with_report(Contents(vanished=extension and extension.vanished), SPLIT_REPORT))


def _solve(catalog: Catalog, request: Request, problem: Problem, search: BufferSearch) -> Choice:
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
        choice = match_area(
            problem, read_footprints(separation_options.target_area, request.options(ReadOptions)), search.solver
        )
    elif problem.separation.footprints is None or separation_options.buffer is not None:
        return shortfalls.at_given_buffer(problem, search, shortfalls.describe_links(catalog, separation_options))
    else:
        lost_to_time = search.solve(0.0, QUICK).lost_share if problem.separation.time else 0.0
        search = replace(search, max_drop=default_max_drop(problem, lost_to_time) if max_drop is None else max_drop)
        choice = choose_buffer(catalog, problem, search)
    is_limit = max_drop is not None and not search.solver.is_published
    too_many = shortfalls.too_many_drops(choice.candidate, search.max_drop, is_limit=is_limit)
    return choice._replace(misses=(*choice.misses, *too_many))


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


def _idle_options(catalog: Catalog, request: Request) -> Iterator[Diagnostic]:
    """Options that the user gave in vain."""
    read, output, known = catalog.options, request.options(OutputOptions), request.command.options
    needs = {
        "labels_id": (option("labels"), bool(read.labels)),
        "datetime": (option("to", "stac"), "stac" in output.to),
    }
    for method in request.command.methods:
        own = method.options.declared() if method.options else ()
        needs = dict.fromkeys(own, (option("method", method.name), method == method_of(request))) | needs
    for name, (other, is_given) in needs.items():
        if not is_given and name in request.parsed and request.parsed[name] != known[name].default:
            yield Diagnostic("idle_option", "{idle} has no effect without {other}.", idle=option(name), other=other)
    columns = {option("within", read.within): catalog.projects}
    columns |= {option("size_by", name): catalog.attributes.get(name) for name in read.size_by}
    columns |= {option("balance", name): catalog.attributes.get(name) for name in read.balance}
    empty = [name for name, column in columns.items() if column is not None and column.null_count == len(column)]
    if "feature_id" in read.given and catalog.features is not None and not catalog.features.nnz:
        empty.append(option("feature_id", read.feature_id))
    for name in empty:
        yield Diagnostic("empty_column", "{idle} has no effect, as it is empty for every item.", idle=name)


def _notes(problem: Problem, figures: Figures) -> Iterator[Diagnostic]:
    tally, spacing, errors, optimality = figures.tally, figures.spacing, figures.balance, figures.optimality
    assert tally and spacing and errors and optimality
    yield Diagnostic(
        "balance",
        "Totals miss their targets by {mean:.1%} on average (summed error {error:.4g}; {proof}).",
        mean=errors.error / np.count_nonzero(problem.goal.target),
        error=errors.error,
        proof="proven optimal" if optimality.optimal else f"lower bound {optimality.bound:.4g}, not proven optimal",
    )
    if tally.dropped:
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in tally.drop_reasons.items())
        template = "Dropped {count:,} items ({share:.1%}). Reasons: {reasons}."
        yield Diagnostic("dropped", template, count=tally.dropped, share=tally.dropped_share, reasons=reasons)
    if figures.timing:
        periods = "; ".join(f"{name} {first} to {last}" for name, (first, last) in figures.timing.periods.items())
        remedies = [f"For new places as well, add {option('buffer', 'auto')}."] * (spacing.unit is None)
        yield Diagnostic("periods", "Periods: {periods}.", *remedies, periods=periods)
    if tally.cut_share:
        template = "Each fold's training side loses {share:.1%} of the items on average{later}."
        later = ", all later ones included" if problem.separation.time and problem.separation.time.is_forward else ""
        yield Diagnostic("excluded", template, share=tally.cut_share, later=later)
    if count := tally.drop_reasons.get("unlabelled"):
        template = "{count:,} items were published without labels, so they are left out and not taken for background."
        remedy = f"If they are the input's test set, {option('keep', 'test')} keeps them as that."
        yield Diagnostic("unlabelled", template, remedy, count=count)
    if spacing.places and not problem.folds:
        places = ", ".join(f"{name} {count:,}" for name, count in spacing.places.items())
        yield Diagnostic("places", "Separate places: {places}.", places=places)
    if spacing.places and spacing.places.get("test") == 1 and problem.regions == 1:
        template = "The test set is a single place, so its score may be peculiar to it."
        yield Diagnostic("one_place", template, f"{option('regions', 3)} asks for more.")
