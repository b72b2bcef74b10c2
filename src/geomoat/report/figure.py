"""A run as one Matplotlib picture: its map, or for `range` its variogram, or without locations its balance."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from geomoat.model.errors import InputError, import_extra
from geomoat.model.outcome import Outcome
from geomoat.report.charts import Chart, variogram_charts
from geomoat.report.item_map import ItemMap, MapLayer, map_of
from geomoat.report.marks import Marks
from geomoat.report.style import INK, LAND, LAND_EDGE, split_colours
from geomoat.report.tables import MOST_ROWS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from geomoat.geometry import Footprints

MOST_IN_LEGEND = 12


def plot(outcome: Outcome, ax: Axes | None = None, chart: Chart | None = None) -> Axes:
    """Draw the run, or one chart of it, on `ax` or on a new pyplot figure, and return the axes."""
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        ax = pyplot.figure(figsize=(8, 6), layout="constrained").add_subplot()
    footprints = outcome.catalog.footprints
    if chart:
        _draw_chart(ax, chart)
    elif outcome.partition is None and (variograms := variogram_charts(outcome)):
        _draw_chart(ax, variograms[0])
    elif footprints is not None and (item_map := map_of(outcome)):
        _draw_map(ax, item_map)
        _draw_scale_bar(ax, item_map, footprints)
    else:
        _draw_balance(ax, outcome)
    return ax


def _escaped(name: str) -> str:
    """The name with its dollar signs escaped, since Matplotlib reads text between them as mathematics."""
    return name.replace("$", r"\$")


def _legend(ax: Axes, colours: dict[str, str]) -> None:
    from matplotlib.patches import Patch

    if len(colours) <= MOST_IN_LEGEND:
        patches = [Patch(color=colour) for colour in colours.values()]
        style: dict[str, Any] = {"frameon": False, "handlelength": 0.9, "columnspacing": 1.2, "handletextpad": 0.4}
        ax.legend(patches, map(_escaped, colours), loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, **style)


def _draw_map(ax: Axes, item_map: ItemMap) -> None:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Polygon

    for ring in (ring for rings in item_map.land.values() for ring in rings):
        ax.add_artist(Polygon(ring, facecolor=LAND, edgecolor=LAND_EDGE, linewidth=0.5, zorder=-1))
    for guide in item_map.projection.guides():
        ax.add_artist(Line2D(*guide.line.T, color="#C5CED6", linewidth=0.6, zorder=0))
        offset = (-18, 0) if guide.beside else (0, -10)
        ax.annotate(guide.label, tuple(guide.at), offset, textcoords="offset points", size=7, ha="center", va="center")
    for layer in item_map.bottom_up:
        _draw_layer(ax, item_map.marks, layer)
    ax.set(xticks=[], yticks=[])
    ax.set_aspect("equal", adjustable="datalim")
    lowest, size = item_map.marks.extent[0], np.ptp(item_map.marks.extent, axis=0).max()
    ax.update_datalim([lowest - [0, size / 16]])  # room for the scale bar
    ax.set_frame_on(False)
    _legend(ax, {f"{layer.name} ({layer.size:,})": layer.colour for layer in item_map.layers})


def _draw_layer(ax: Axes, marks: Marks, layer: MapLayer) -> None:
    """Draw marks as shapes where they are large enough to see, and otherwise as dots."""
    from matplotlib.collections import PolyCollection

    is_visible = marks.sides[layer.marks] > np.ptp(marks.extent, axis=0).max() / 300
    large, small = layer.marks[is_visible], layer.marks[~is_visible]
    if marks.outlines:
        paths = np.split(marks.outlines.vertices, marks.outlines.ends[:-1])
        shapes = [paths[mark] for mark in large]
    else:
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
        shapes = list(marks.centres[large, None] + corners * marks.sides[large, None, None])
    fills = [layer.colour if not marks.outlines or (shape[0] == shape[-1]).all() else "none" for shape in shapes]
    ax.add_collection(PolyCollection(shapes, closed=False, facecolors=fills, edgecolors=layer.colour, linewidths=0.4))
    area = float(np.clip(20_000 / len(marks.items), 1.5, 16))
    ax.scatter(marks.centres[small, 0], marks.centres[small, 1], s=area, color=layer.colour, marker="s", linewidths=0)


def _draw_scale_bar(ax: Axes, item_map: ItemMap, footprints: Footprints) -> None:
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    extent = item_map.marks.extent
    scale = float(item_map.projection.scale_factor(extent.mean(axis=0, keepdims=True))[0])
    if longest := float(np.ptp(extent, axis=0).max()) / scale / 4:
        power = 10 ** np.floor(np.log10(longest))
        length = next(times * power for times in (5, 2, 1) if times * power <= longest * 1.001)
        where = " at the centre" if any(guide.label for guide in item_map.projection.guides()) else ""
        text = footprints.show(length) + where
        ax.add_artist(AnchoredSizeBar(ax.transData, length * scale, text, "lower left", frameon=False, color=INK))


def _draw_chart(ax: Axes, chart: Chart) -> None:
    for line in chart.lines:
        ax.plot(line.x, line.y, "o" if line.dots else "-", color=line.colour, label=_escaped(line.name))
    if chart.rule:
        ax.axvline(chart.rule[0], color=INK, linestyle="--", linewidth=1, label=chart.rule[1])
    ax.set(title=_escaped(chart.title), xlabel=chart.x.title, ylabel=_escaped(chart.y.title))
    ax.set_ylim(min(chart.y.ticks), max(chart.y.ticks))
    ax.set_xscale("log" if chart.x.logarithmic else "linear")
    ax.set_xticks(list(chart.x.ticks), list(chart.x.ticks.values()))
    ax.legend(frameon=False, loc="lower right")


def _draw_balance(ax: Axes, outcome: Outcome) -> None:
    """How the commonest measures are divided among the splits, with a tick where the targets would divide them."""
    if outcome.balance is None or outcome.partition is None:
        raise InputError("There is nothing to plot: this result has neither locations nor a balance.")
    balance, colours = outcome.balance, split_colours(outcome.partition.splits)
    shown = np.r_[0, 1 + np.argsort(-balance.actual[:, 1:].sum(axis=0), kind="stable")[:MOST_ROWS]]
    actual, target = (
        100 * each / np.maximum(each.sum(axis=0), 1e-300)
        for each in np.abs([balance.actual[:, shown], balance.target[:, shown]])  # a summed value may be negative
    )
    rows = np.arange(len(shown))
    for share, end, colour in zip(actual, actual.cumsum(axis=0), colours.values(), strict=True):
        ax.barh(rows, share, left=end - share, color=colour, height=0.7)
    for end in target.cumsum(axis=0)[:-1]:
        ax.vlines(end, rows - 0.45, rows + 0.45, color=INK, linewidth=1)
    ax.set_yticks(rows, [_escaped(balance.measures[measure]) for measure in shown])
    ax.set(xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5), xlabel="Per cent in each split; lines mark the targets")
    ax.xaxis.set(ticks_position="top", label_position="top")
    _legend(ax, colours)
