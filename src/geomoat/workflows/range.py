"""`geomoat range`: how far the spatial correlation reaches, and what several buffers would drop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from geomoat.geometry import Footprints
from geomoat.geometry.variogram import FEWEST_PLACES, Curve, RangeEstimate, curve_figures, estimate, with_sampled_values
from geomoat.ingest import rasters
from geomoat.ingest.response import ask_for_response
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, option, titled, working
from geomoat.model.errors import InputError, needs_locations
from geomoat.model.figures import Figures
from geomoat.model.options import Request
from geomoat.model.outcome import Outcome
from geomoat.model.stages import GoalOptions, Needs, ReadOptions, SearchOptions, SeparationOptions
from geomoat.problem.build import build_problem
from geomoat.problem.separation import separation_of
from geomoat.report.charts import WITHOUT_RANGE
from geomoat.report.methods import RANGE_REPORT
from geomoat.solve.buffer import round_up
from geomoat.solve.buffer_costs import buffer_costs
from geomoat.store.writing import Contents, check_destination, write_tables
from geomoat.workflows.inputs import read_inputs
from geomoat.workflows.result import Result, with_report

SHARES_OF_RANGE = (0, 0.25, 0.5, 1, 2)
SHARES_OF_LONGEST_LAG = (0, 0.01, 0.03, 0.1, 0.3)
MOST_CURVES_SHOWN = 12


@dataclass(frozen=True)
class CurveTables:
    """The rows of ranges.csv and buffers.csv."""

    unit: str
    curves: list[dict[str, Any]]
    buffers: list[dict[str, Any]]


def run(inputs: Sequence[object], request: Request) -> Result:
    of_rasters = any(map(rasters.is_raster, inputs))
    catalog = _read_rasters(inputs, request) if of_rasters else _read_items(inputs, request)
    footprints, goal = catalog.footprints, request.options(GoalOptions)
    if footprints is None:
        raise needs_locations("A range")
    separation = separation_of(catalog, request.options(SeparationOptions))
    working("Measuring the spatial correlation")
    found = estimate(with_sampled_values(catalog), separation.groups)
    if found.status == "nothing_to_measure":
        needed = f"There is nothing to measure: a range needs at least {FEWEST_PLACES} different places, with "
        raise InputError(f"{needed}labels or values that vary.", *[ask_for_response([])] * (not of_rasters))
    costs, local = [], found.about_trend or found
    if not of_rasters:  # cells are not what will be split
        scale, shares = (local.range, SHARES_OF_RANGE) if local.range else (found.longest_lag, SHARES_OF_LONGEST_LAG)
        problem = build_problem(catalog, goal, separation.for_folds() if goal.folds else separation)
        distances = [share and round_up(scale * share) for share in shares]
        costs = buffer_costs(problem, distances, request.options(SearchOptions).seed)

    left = [local.correlation_at(each.buffer) for each in costs]
    buffers = [each._asdict() | {"correlation_left": share} for each, share in zip(costs, left, strict=True)]
    rows = CurveTables(footprints.unit, list(map(curve_figures, found.curves)), buffers)
    heading = f"What a buffer would cost, by a quick search{', with the trend left aside' * (local is not found)}:"
    lines = [*_curve_lines(found.curves, footprints), *[heading] * bool(costs)]
    lines += [
        f"{each.describe(footprints)}; {share:.0%} of the correlation left"
        for each, share in zip(costs, left, strict=True)
    ]
    outcome = Outcome(
        request,
        catalog,
        (_verdict(found, footprints),),
        Figures(range=found.figures, own=rows),
        notes=found.notes,
        listings=tuple(lines),
        tables={
            name: pa.Table.from_pylist(each) for name, each in (("ranges", rows.curves), ("buffers", buffers)) if each
        },
        range=found,
    )
    return Result(
        outcome, with_report(Contents((write_tables,), has_manifest=False), RANGE_REPORT)
    ).write_if_requested()


def _read_items(inputs: Sequence[object], request: Request) -> Catalog:
    return read_inputs(inputs, request, Needs("required", positions=True), writes_manifest=False)


def _read_rasters(inputs: Sequence[object], request: Request) -> Catalog:
    for_tables = {*ReadOptions.declared(), *SeparationOptions.declared(), *GoalOptions.declared()}
    rasters.refuse_tables_beside(inputs, sorted(for_tables.intersection(request.given)))
    check_destination(request, writes_manifest=False)
    return rasters.read_covariates([Path(str(each)).expanduser() for each in inputs])


def _verdict(found: RangeEstimate, footprints: Footprints) -> Diagnostic:
    show = footprints.show
    if found.leader is None:
        template = "No spatial structure was found: near items are no more alike than chance would make them."
        return Diagnostic(found.status, template)
    name = titled("class", found.leader.title)
    if found.about_trend:
        template = (
            "The spatial correlation of {name} does not level off, as it follows a trend. Without the trend, {rest}."
        )
        short = found.about_trend.range
        rest = "no range is supported" if short is None else f"the range is {show(short)}" if short else "none is left"
        return Diagnostic(found.status, template, name=name, rest=rest)
    if found.interval is None:
        template = "The spatial correlation of {name} does not level off within {lag}: no range is supported."
        return Diagnostic(found.status, template, name=name, lag=show(found.longest_lag))
    low, high = map(show, found.interval)
    source = f"the weighted mean of {found.agreeing} variograms that agree" if found.agreeing else f"set by {name}"
    template = "The range is {range} (likely {low} to {high}), {source}."
    return Diagnostic(found.status, template, range=show(found.supported), low=low, high=high, source=source)


def _curve_lines(curves: Sequence[Curve], footprints: Footprints) -> Iterator[str]:
    shown = sorted(curves, key=lambda curve: -curve.fitted_range * curve.structured)[:MOST_CURVES_SHOWN]
    width, show = max(len(titled("class", curve.title)) for curve in shown), footprints.show
    yield "Each variogram alone, before they are pooled:"
    for curve in shown:
        figures, finding = curve_figures(curve), WITHOUT_RANGE.get(curve.status, "")
        if curve.range:
            finding = f"{show(curve.range)} ({show(figures['low'])} to {show(figures['high'])}), {curve.model}"
            finding += f", nugget {figures['nugget']:.0%}"
        yield f"  {titled('class', curve.title):<{width}}  {finding}"
    if len(shown) < len(curves):
        yield f"  and {len(curves) - len(shown)} more, in {option('json', True)}"
