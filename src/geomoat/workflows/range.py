"""`geomoat range`: how far the spatial correlation reaches, and what several buffers would drop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from geomoat.geometry import Footprints
from geomoat.geometry.variogram import FEWEST_ITEMS, Curve, RangeEstimate, curve_figures, estimate
from geomoat.model.diagnostics import Diagnostic, option, working
from geomoat.model.errors import InputError, needs_locations
from geomoat.model.figures import Figures
from geomoat.model.options import Request
from geomoat.model.outcome import Outcome
from geomoat.model.stages import GoalOptions, Needs, SearchOptions, SeparationOptions
from geomoat.problem.build import build_problem
from geomoat.problem.separation import separation_of
from geomoat.report.methods import RANGE_REPORT
from geomoat.solve.buffer import buffer_costs, round_up
from geomoat.store.writing import Contents, write_tables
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
    catalog = read_inputs(inputs, request, Needs("required", positions=True), writes_manifest=False)
    footprints, seed = catalog.footprints, request.options(SearchOptions).seed
    if footprints is None:
        raise needs_locations("A range")
    working("Measuring the spatial correlation")
    found = estimate(catalog, seed)
    if found.status == "nothing_to_measure":
        raise InputError(
            f"There is nothing to measure: a range needs at least {FEWEST_ITEMS} items in different places, with "
            "labels or values that vary. Name what the model will predict with "
            f"{option('label')}, {option('counts')} or {option('value')}."
        )
    scale, shares = (found.range, SHARES_OF_RANGE) if found.range else (found.longest_lag, SHARES_OF_LONGEST_LAG)
    problem = build_problem(catalog, request.options(GoalOptions), separation_of(catalog, SeparationOptions()))
    costs = buffer_costs(problem, [share and round_up(scale * share) for share in shares], seed)

    left = [found.correlation_at(each.buffer) for each in costs]
    buffers = [each._asdict() | {"correlation_left": share} for each, share in zip(costs, left, strict=True)]
    rows = CurveTables(footprints.unit, list(map(curve_figures, found.curves)), buffers)
    lines = [*_curve_lines(found.curves, footprints), "What a buffer would cost, by a quick search:"]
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
        tables={"ranges": pa.Table.from_pylist(rows.curves), "buffers": pa.Table.from_pylist(buffers)},
        range=found,
    )
    return Result(
        outcome, with_report(Contents((write_tables,), has_manifest=False), RANGE_REPORT)
    ).write_if_requested()


def _verdict(found: RangeEstimate, footprints: Footprints) -> Diagnostic:
    show = footprints.show
    if found.leader is None:
        template = "No spatial structure was found: near items are no more alike than chance would make them."
        return Diagnostic(found.status, template)
    if found.interval is None:
        template = "The spatial correlation of {name} does not level off within {lag}: no range is supported."
        return Diagnostic(found.status, template, name=found.leader.title, lag=show(found.longest_lag))
    low, high = map(show, found.interval)
    template = "The range is {range} (likely {low} to {high}), set by {name}."
    return Diagnostic(found.status, template, range=show(found.supported), low=low, high=high, name=found.leader.title)


def _curve_lines(curves: Sequence[Curve], footprints: Footprints) -> Iterator[str]:
    shown = sorted(curves, key=lambda curve: -curve.fitted_range * curve.structured)[:MOST_CURVES_SHOWN]
    width, show = max(len(curve.title) for curve in shown), footprints.show
    yield "Each curve alone (one that is in doubt counts for less):"
    for curve in shown:
        figures, finding = curve_figures(curve), curve.status.replace("_", " ")
        if curve.range:
            finding = f"{show(curve.range)} ({show(figures['low'])} to {show(figures['high'])}), {curve.model}"
            finding += f", nugget {figures['nugget']:.0%}"
        yield f"  {curve.title:<{width}}  {finding}"
    if len(shown) < len(curves):
        yield f"  and {len(curves) - len(shown)} more, in {option('json', True)}"
