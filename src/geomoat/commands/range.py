"""`geomoat range`: how far the spatial correlation reaches, and what several buffers would drop."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from geomoat.catalog import Catalog
from geomoat.commands.attempts import round_figure
from geomoat.commands.choose_buffer import drop_line, drop_table
from geomoat.errors import InputError, needs_locations
from geomoat.ground import Footprints
from geomoat.outcome import Outcome
from geomoat.output import check_destination
from geomoat.problem.build import build_problem
from geomoat.problem.separation import separation_of
from geomoat.progress import working
from geomoat.reading import read_catalog
from geomoat.result import Result, finish
from geomoat.settings import Settings
from geomoat.variogram import Curve, RangeEstimate, curve_figures, estimate
from geomoat.variogram.survey import FEWEST_ITEMS

SHARES_OF_RANGE = (0, 0.25, 0.5, 1, 2)
SHARES_OF_LONGEST_LAG = (0, 0.01, 0.03, 0.1, 0.3)
MOST_CURVES_SHOWN = 12


def estimate_range(*inputs: object, **options: Any) -> Result:
    """The range is `figures["range_m"]`. The keywords are the flags of `geomoat range`, with `_` for `-`."""
    return run(inputs, Settings.parse("range", options))


def run(inputs: Sequence[object], settings: Settings) -> Result:
    check_destination(settings)
    catalog = read_catalog(inputs, settings)
    check_destination(settings, catalog)
    footprints = catalog.footprints
    if footprints is None:
        raise needs_locations("A range")
    working("Measuring the spatial correlation")
    found = estimate(catalog, settings.seed)
    if found.status == "nothing_to_measure":
        raise InputError(
            f"There is nothing to measure: a range needs at least {FEWEST_ITEMS} items in different places, with "
            "labels or values that vary. Name what the model will predict with --label, --counts or --value."
        )
    curves, drops = list(map(curve_figures, found.curves)), _drops(catalog, settings, found)
    figures = found.figures | {"unit": footprints.unit, "curves": curves, "buffers": drops.to_pylist()}
    listings = (*_curve_lines(found.curves, footprints), *_drop_lines(drops, footprints))
    tables = {"ranges": pa.Table.from_pylist(curves), "buffers": drops}
    verdict = _verdict(found, footprints)
    return finish(
        Outcome(settings, catalog, verdict, figures, notes=found.notes, listings=listings, tables=tables, range=found)
    )


def _drops(catalog: Catalog, settings: Settings, found: RangeEstimate) -> pa.Table:
    scale, shares = (found.range, SHARES_OF_RANGE) if found.range else (found.reach, SHARES_OF_LONGEST_LAG)
    buffers = [share and round_figure(scale * share) for share in shares]
    problem, _ = build_problem(catalog, settings, separation_of(catalog, settings))
    drops = drop_table(problem, buffers, settings.seed)
    return drops.append_column("correlation_left", pa.array(map(found.correlation_at, buffers), pa.float64()))


def _verdict(found: RangeEstimate, footprints: Footprints) -> str:
    show = footprints.show
    if found.leader is None:
        return "No spatial structure was found: near items are no more alike than chance would make them."
    name = found.leader.title
    if found.interval is None:
        return (
            f"The spatial correlation of {name} does not level off within {show(found.reach)}: no range is supported."
        )
    low, high = found.interval
    return f"The range is {show(found.supported)} (likely {show(low)} to {show(high)}), set by {name}."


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
        yield f"  and {len(curves) - len(shown)} more, in --json"


def _drop_lines(drops: pa.Table, footprints: Footprints) -> Iterator[str]:
    yield "What a buffer would cost, by a quick search:"
    for row in drops.to_pylist():
        yield f"{drop_line(row, footprints)}; {row['correlation_left']:.0%} of the correlation left"
