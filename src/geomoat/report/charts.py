"""Curves over distance, as plain data for the page's SVG or for Matplotlib."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from geomoat.model.arrays import Floats
from geomoat.model.outcome import Outcome
from geomoat.report.style import SERIES, split_colours
from geomoat.report.ticks import round_ticks

if TYPE_CHECKING:
    from geomoat.geometry.variogram import Curve

MOST_DISTANCE_CURVES = 6
MOST_VARIOGRAMS = 4
WITHOUT_RANGE = {"no_sill": "does not level off", "no_structure": "no spatial structure"}
DASH_PATTERNS = ("", "8 6", "1 5")


class Line(NamedTuple):
    name: str
    colour: str
    x: Floats
    y: Floats
    dots: bool = False
    dashes: str = ""


class Axis(NamedTuple):
    title: str
    ticks: dict[float, str]
    """Each tick's value and label. The least and the greatest are the ends of the axis."""
    logarithmic: bool = False

    def shares(self, values: Floats | float) -> Floats:
        """How far along the axis each value lies, from 0 to 1."""
        low, high = min(self.ticks), max(self.ticks)
        values = np.clip(values, low, high)
        along = np.log(values / low) / np.log(high / low) if self.logarithmic else (values - low) / (high - low)
        return np.asarray(along)


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    lines: list[Line]
    rule: tuple[float, str] | None = None
    """A distance to mark, and its name."""

    def points(self, line: Line) -> list[tuple[str, str]]:
        """The line's points in per cent of the chart's width and height, from its top left corner."""
        across, down = 100 * self.x.shares(line.x), 100 * (1 - self.y.shares(line.y))
        return [(f"{x:.2f}", f"{y:.1f}") for x, y in zip(across, down, strict=True)]


def distance_chart(outcome: Outcome) -> Chart | None:
    """The cumulative distributions of nearest distances. Of many curves, the nearest are shown."""
    footprints, partition, spacing = outcome.catalog.footprints, outcome.partition, outcome.figures.spacing
    curves = [
        each._replace(distances=each.distances[np.isfinite(each.distances)].clip(0)) for each in outcome.distances
    ]
    curves = [each for each in curves if len(each.distances)]
    if not (footprints and partition and spacing and any(each.distances.any() for each in curves)):
        return None
    ranks = [(each.source in partition.folds, np.median(each.distances)) for each in curves]
    shown = sorted(sorted(range(len(curves)), key=ranks.__getitem__)[:MOST_DISTANCE_CURVES])
    colours, spare = split_colours(partition.splits), cycle((SERIES[3], SERIES[6]))
    lines, shares = [], np.linspace(0, 1, 201)
    for curve, dashes in zip((curves[index] for index in shown), cycle(DASH_PATTERNS), strict=False):
        gaps = np.quantile(curve.distances, shares, method="inverted_cdf")
        lines.append(Line(curve.title, colours.get(curve.source) or next(spare), gaps, shares, dashes=dashes))
    show, buffer = footprints.show, spacing.buffer
    distances = np.concatenate([line.x for line in lines])
    x = distance_axis("Distance to the nearest item", distances, show, span=50, marked=buffer or 0)
    y = Axis("Share of items", {share: f"{share:.0%}" for share in (0, 0.25, 0.5, 0.75, 1)})
    return Chart("Nearest distances", x, y, lines, (buffer, f"buffer {show(buffer)}") if buffer else None)


def ranked_curves(outcome: Outcome) -> list[Curve]:
    """The variograms: the one that set the range, then the whole dataset's and the projects', longest first."""
    if outcome.range is None:
        return []
    leader = outcome.range.leader
    return sorted(
        outcome.range.curves,
        key=lambda curve: (curve is not leader, curve.project is not None, -curve.fitted_range * curve.structured),
    )


def variogram_charts(outcome: Outcome) -> list[Chart]:
    footprints = outcome.catalog.footprints
    if not footprints:
        return []
    curves = ranked_curves(outcome)
    name = "alone:" if len(curves) > 1 else "range"  # the range is then pooled from them all
    return [_variogram(curve, footprints.show, name) for curve in curves[:MOST_VARIOGRAMS]]


def _variogram(curve: Curve, show: Callable[[float], str], range_name: str) -> Chart:
    title = curve.title + ("" if curve.range else f": {WITHOUT_RANGE[curve.status]}")
    highest = float(np.clip(np.ceil(2 * curve.empirical.max()) / 2, 1.5, 2))
    y = Axis("Semivariance", {tick: f"{tick:g}" for tick in np.arange(0, highest + 0.1, 0.5).tolist()})
    lines = [
        Line("fitted", SERIES[1], curve.lags, curve.fitted),
        Line("measured", SERIES[2], curve.lags, curve.empirical, dots=True),
    ]
    rule = (curve.range, f"{range_name} {show(curve.range)}") if curve.range else None
    return Chart(title, distance_axis("Distance between items", curve.lags, show, span=10), y, lines, rule)


def distance_axis(title: str, distances: Floats, show: Callable[[float], str], span: float, marked: float = 0) -> Axis:
    """An axis that holds the distances and `marked`. It is logarithmic if they vary by over a factor of `span`."""
    high = max(float(distances.max()), marked) or 1.0
    positive = distances[distances > 0]
    if len(positive) and high > span * np.quantile(positive, 0.1):
        last = int(np.ceil(np.log10(high)))
        first = max(int(np.floor(np.log10(min(positive.min(), marked or high)))), last - 6)
        ticks = {10.0**power: show(10.0**power) for power in range(first, last + 1)}
        if distances.min() < 10.0**first:
            ticks[10.0**first] = f"\N{LESS-THAN OR EQUAL TO} {ticks[10.0**first]}"
        return Axis(title, ticks, logarithmic=True)
    return Axis(title, {tick: show(tick) for tick in round_ticks(0, high)})
