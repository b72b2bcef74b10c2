"""The report's tables, with every cell as text and never more rows than a reader would go through."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from geomoat.geometry.variogram import curve_figures
from geomoat.model.diagnostics import as_flag
from geomoat.model.outcome import Outcome
from geomoat.report.charts import WITHOUT_RANGE, ranked_curves
from geomoat.report.style import brief, number, percent

MOST_ROWS = 20
MOST_ACROSS = 5
MOST_PANELS = 12
MOST_BINS = 10


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    text_columns: Sequence[int] = (0,)
    """The columns that hold text. The others hold numbers."""


class Comparison(NamedTuple):
    """One cell of the balance table."""

    actual: str
    target: str
    miss: float
    """The difference, as a share of the target."""


def balance_table(outcome: Outcome) -> Table | None:
    """Each split's totals against its targets, with a row for each measure, or for each split if there are many."""
    balance, partition = outcome.balance, outcome.partition
    if balance is None or partition is None:
        return None
    are_counts = (balance.actual % 1 == 0).all(axis=0)  # the sums of a value may be small or negative
    misses = (balance.actual - balance.target) / np.maximum(np.abs(balance.target), np.where(are_counts, 1, 1e-300))
    rounded = np.where(np.abs(balance.target) < 10, balance.target.round(1), balance.target.round())
    targets = np.where(are_counts, rounded, balance.target)
    splits, transposed = partition.splits, len(partition.splits) > MOST_ACROSS
    most = MOST_ACROSS if transposed else MOST_ROWS + 1
    commonest = 1 + np.argsort(-np.abs(balance.target[:, 1:]).sum(axis=0), kind="stable")
    worst = np.abs(misses).max(axis=0)
    furthest = np.argsort(-worst, kind="stable")[: np.count_nonzero(worst)]
    chosen = list(dict.fromkeys([0, *commonest[: most // 2], *furthest, *commonest]))[:most]
    whole = len(chosen) == len(balance.measures)
    chosen = sorted(chosen) if whole else chosen
    cells = [
        [Comparison(brief(balance.actual[s, m]), brief(targets[s, m]), misses[s, m]) for m in chosen]
        for s in range(len(splits))
    ]
    measures = [balance.measures[measure] for measure in chosen]
    caption = (
        f"Of {len(balance.measures) - 1:,} classes and other measures, these are the commonest and those furthest "
        "from their targets."
    )
    if not outcome.figures.audit:
        caption += " split_summary.csv has them all."
    down, across = (splits, measures) if transposed else (measures, splits)
    rows = [[name, *row] for name, row in zip(down, cells if transposed else zip(*cells, strict=True), strict=True)]
    return Table(["", *across], rows, "" if whole else caption)


def gap_table(outcome: Outcome) -> Table | None:
    """The least gap of each pair of splits, nearest first. Folds count as one: only exclusions keep them apart."""
    footprints, partition, spacing = outcome.catalog.footprints, outcome.partition, outcome.figures.spacing
    if footprints is None or partition is None or spacing is None:
        return None
    gaps, least = spacing.gaps, dict[str, float]()
    for pair in combinations(gaps, 2):
        first, second = ("the folds" if partition.folds and name in partition.training else name for name in pair)
        title = "a fold and its training side" if first == second else f"{first} and {second}"
        if (gap := gaps[pair[0]][pair[1]]) is not None:
            least[title] = min(gap, least.get(title, gap))
    nearest = sorted(least, key=least.__getitem__)[: MOST_ROWS // 2]
    rows = [[title, "they overlap" if least[title] < 0 else footprints.show(least[title])] for title in nearest]
    caption = f"The {len(rows)} nearest of {len(least):,} pairs." if len(rows) < len(least) else ""
    return Table(["Between", "Least gap, edge to edge"], rows, caption) if rows else None


def fold_table(outcome: Outcome) -> Table | None:
    if outcome.partition is None or not outcome.partition.folds or outcome.partition.has_too_many_to_show:
        return None
    sizes, rows = outcome.partition.sizes, []
    for name, each in outcome.partition.folds.items():
        cut = len(each.excluded)
        counts = sizes[name], len(outcome.partition.trained_on(name)), cut
        rows.append([name, *map(number, counts), percent(cut / len(outcome.catalog))])
    return Table(["Fold", "Tests on", "Trains on", "Cut from training", "Cut, of all items"], rows)


def drop_table(outcome: Outcome) -> Table | None:
    counts = outcome.figures.tally.drop_reasons if outcome.figures.tally else {}
    why = {"not_allowed": "No split was open to it"} | {kind.reason: kind.why_dropped for kind in outcome.conflicts}
    rows = [
        [why.get(reason, reason), reason, number(count), percent(count / len(outcome.catalog))]
        for reason, count in sorted(counts.items(), key=lambda entry: -entry[1])
    ]
    return Table(["Why", "In the manifest", "Items", "Share"], rows, text_columns=(0, 1)) if rows else None


def range_table(outcome: Outcome) -> Table | None:
    curves, footprints = ranked_curves(outcome), outcome.catalog.footprints
    if not curves or footprints is None:
        return None
    rows = []
    for curve in curves[:MOST_ROWS]:
        found, show = curve_figures(curve), footprints.show
        interval = f"{show(found['low'])} to {show(found['high'])}" if curve.range else ""
        fit = [curve.model, f"{found['nugget']:.0%}"] if curve.structured else ["", ""]
        rows.append([curve.title, WITHOUT_RANGE.get(curve.status) or show(found["range"]), interval, *fit])
    caption = f"The first {len(rows)} of {len(curves):,} variograms." if len(rows) < len(curves) else ""
    return Table(["Variogram of", "Range", "Likely within", "Model", "Nugget"], rows, caption)


def buffer_table(outcome: Outcome) -> Table | None:
    footprints = outcome.catalog.footprints
    if footprints is None or "buffers" not in outcome.tables:
        return None
    rows = [
        [
            footprints.show(row["buffer"]),
            percent(row["dropped_share"]) if row["feasible"] else "no split of the right sizes",
            f"{row['correlation_left']:.0%}",
        ]
        for row in outcome.tables["buffers"].to_pylist()
    ]
    caption = "From a quick search; a full one drops somewhat less."
    return Table(["Buffer", "Items dropped", "Spatial correlation left"], rows, caption)


def histogram_panels(outcome: Outcome) -> dict[str, list[dict[str, Any]]]:
    """The bins of the histograms that `withhold` matched, by title; those of one variable before interactions."""
    panels: dict[str, list[dict[str, Any]]] = {}
    for row in outcome.tables["histograms"].to_pylist() if "histograms" in outcome.tables else ():
        panels.setdefault(f"{row['variable']}, {row['population']}", []).append(row)
    titles = sorted(panels, key=lambda title: "*" in title)[:MOST_PANELS]
    return {title: _fullest_bins(panels[title]) for title in titles}


def _fullest_bins(bins: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return bins if len(bins) <= MOST_BINS else sorted(bins, key=lambda row: -row["catalogue"])[:MOST_BINS]


def extra_table(stem: str, table: pa.Table) -> Table:
    """The top of a table that the run also wrote as a file, less its empty columns."""
    table = table.select([name for name in table.column_names if table[name].null_count < len(table)])
    columns = [column.to_pylist() for column in table.slice(0, MOST_ROWS // 2).columns]
    rows = [[_text(value) for value in row] for row in zip(*columns, strict=True)]
    numeric = [pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in table.schema.types]
    caption = f"The first {len(rows)} of {len(table):,} rows of {stem}.csv." if len(rows) < len(table) else ""
    header = [re.sub(" (m|px)$", r" (\1)", name.replace("_", " ")).capitalize() for name in table.column_names]
    return Table(header, rows, caption, [column for column, is_numeric in enumerate(numeric) if not is_numeric])


def options_table(outcome: Outcome) -> Table:
    recorded, inferred = outcome.request.record(), outcome.catalog.inferred
    given = {name: value for name, value in recorded.items() if name in outcome.request.given}
    rows = [
        [as_flag(name), _text(value), "given" if name in given else "inferred"]
        for name, value in {**inferred, **given}.items()
    ]
    defaults = ", ".join(f"{as_flag(name)[2:]} {_text(value)}" for name, value in recorded.items() if name not in given)
    caption = f"Left at their defaults: {defaults}." if defaults else ""
    return Table(["Option", "Value", "Source"], rows, caption, text_columns=(0, 1, 2))


def _text(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return number(value)
        case dict():
            return _text([f"{name}={member}" for name, member in value.items()])
        case list() | tuple():
            more = [f"and {len(value) - MOST_ROWS:,} more"] if len(value) > MOST_ROWS else []
            return ", ".join(map(_text, [*value[:MOST_ROWS], *more]))
    return str(value)
