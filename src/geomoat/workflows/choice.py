"""How `split` chooses the separation: from a target area, a given buffer, or the range."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from geomoat.geometry import Footprints, variogram
from geomoat.ingest import rasters, read_footprints
from geomoat.model.arrays import Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, option, variable_name, working
from geomoat.model.errors import InputError, needs_locations
from geomoat.model.options import Command, Request
from geomoat.model.stages import GoalOptions, ReadOptions, SeparationOptions
from geomoat.problem import Problem
from geomoat.solve import shortfalls
from geomoat.solve.buffer import BufferSearch, Choice, choose_buffer, default_max_drop
from geomoat.workflows.commands import SEARCH, method_of


def choose(catalog: Catalog, groups: Ints, request: Request, problem: Problem, search: BufferSearch) -> Choice:
    """The problem, solved at the separation that is asked for. A range is measured on `catalog` and `groups`."""
    separation_options, max_drop = request.options(SeparationOptions), request.options(GoalOptions).max_drop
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
        choice = _at_automatic_buffer(catalog, groups, problem, search, request.command)
    is_limit = max_drop is not None and not search.solver.is_published
    too_many = shortfalls.too_many_drops(choice.candidate, search.max_drop, is_limit=is_limit)
    return choice._replace(misses=(*choice.misses, *too_many))


def _range_note(found: variogram.RangeEstimate, buffer: float, footprints: Footprints) -> Iterator[Diagnostic]:
    """How three figures relate: the range, that of the one variogram which sets it, and the buffer."""
    local, show = found.about_trend or found, footprints.show
    if not (local.leader and local.range):
        return
    template = "The range of spatial correlation{trend} is {range}, "
    template += "the weighted mean of {count} variograms that agree" if local.agreeing else "set by {name}"
    if not local.agreeing and show(local.leader.fitted_range) != show(local.range):
        template += " ({own} alone, before it is pooled with the other variograms)"
    template += ". The buffer of {buffer} is the next round figure." if buffer > local.range else "."
    yield Diagnostic(
        "range",
        template,
        trend=" about the trend" * (local is not found),
        range=show(local.range),
        count=local.agreeing,
        name=variable_name(local.leader.name, found.ranked, local.leader.project),
        own=show(local.leader.fitted_range),
        buffer=show(buffer),
    )


def _read_area(area: object, request: Request) -> Footprints:
    if rasters.is_raster(area):
        return rasters.valid_cells(Path(str(area)).expanduser())
    return read_footprints(area, request.options(ReadOptions))


def _at_automatic_buffer(
    catalog: Catalog, groups: Ints, problem: Problem, search: BufferSearch, command: Command
) -> Choice:
    """The range is that of the labels and values, or else of the `sample` columns."""
    assert catalog.footprints is not None
    working("Measuring the spatial correlation")
    found = variogram.estimate(catalog, groups)
    if found.status == "nothing_to_measure" and catalog.options.sample:
        found = variogram.estimate(variogram.with_sampled_values(catalog), groups)
    if found.status != "nothing_to_measure":
        choice = choose_buffer(found, catalog.footprints, search)
        return choice._replace(notes=(*_range_note(found, choice.candidate.buffer, catalog.footprints), *choice.notes))
    if not catalog.by_cameras:  # a folder of photos needs no flags
        raise shortfalls.ask_for_buffer(catalog, problem, catalog.footprints, command)
    template = "There are {few} labels to measure the spatial correlation on, so only overlap is kept apart."
    few = "too few" if catalog.classes or catalog.values else "no"
    note = Diagnostic("overlap_only", template, f"{option('buffer')} adds a gap.", few=few)
    return Choice(search.solve(0.0), notes=(note,))
