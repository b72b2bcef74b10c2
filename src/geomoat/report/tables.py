"""The report's tables, with every cell as text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pyarrow as pa

from geomoat.geometry.variogram import Curve, curve_figures
from geomoat.model.arrays import DROPPED
from geomoat.model.diagnostics import as_flag
from geomoat.model.outcome import Outcome
from geomoat.report.charts import WITHOUT_RANGE, ranked_curves
from geomoat.report.reasons import reason_in_words
from geomoat.report.sites import Site
from geomoat.report.style import left_out_name, number, percent

MOST_ROWS = 20
FIRST_ROWS = 16
"""A longer table shows this many until the reader asks for all. report.css has the same number."""
MOST_SITE_COLUMNS = 6


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    text_columns: Sequence[int] = (0,)
    """The columns that hold text. The others hold numbers."""
    sort_keys: Sequence[Sequence[float]] = ()
    """For a table that the reader can sort: each row's numbers, from the second column on."""


def site_table(outcome: Outcome, sites: Sequence[Site]) -> Table | None:
    """Each site's items by split, and last those that are in no listed site."""
    if not sites:
        return None
    partition, titles = outcome.partition, [f"{position}. {site.name}" for position, site in enumerate(sites, 1)]
    if partition is None or partition.has_too_many_to_show:
        names, codes = [], np.zeros(len(outcome.catalog), np.int64)
    else:
        names = [*partition.splits, *[left_out_name(outcome)] * bool((partition.assignment == DROPPED).any())]
        codes = np.where(partition.assignment == DROPPED, len(partition.splits), partition.assignment)
    counts = np.array([np.bincount(codes[site.items], minlength=len(names)) for site in sites])
    if (rest := np.bincount(codes, minlength=len(names)) - counts.sum(axis=0)).any():
        titles, counts = [*titles, "Elsewhere"], np.vstack([counts, rest])
    if len(names) > MOST_SITE_COLUMNS:
        parts = (
            ", ".join(f"{name} {count:,}" for name, count in zip(names, row, strict=True) if count) for row in counts
        )
        rows = [list(row) for row in zip(titles, map(number, counts.sum(axis=1)), parts, strict=True)]
        return Table(["Site, in or near", "Items", "By split"], rows, text_columns=(0, 2))
    keys = np.c_[counts.sum(axis=1), counts[:, : len(names)]].tolist()
    rows = [[title, *map(number, row)] for title, row in zip(titles, keys, strict=True)]
    return Table(["Site, in or near", "Items", *names], rows, sort_keys=keys)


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
    rows = [
        [reason_in_words(outcome.conflicts, reason), reason, number(count), percent(count / len(outcome.catalog))]
        for reason, count in sorted(counts.items(), key=lambda entry: -entry[1])
    ]
    return Table(["Why", "In the manifest", "Items", "Share"], rows, text_columns=(0, 1)) if rows else None


def range_table(outcome: Outcome) -> Table | None:
    """The range that the variograms give together, and then each one's own."""
    curves, footprints, found = ranked_curves(outcome), outcome.catalog.footprints, outcome.range
    if not curves or footprints is None or found is None:
        return None
    show, local, rows = footprints.show, found.about_trend or found, []

    def row_of(title: str, curve: Curve) -> list[str]:
        own = curve_figures(curve)
        interval = f"{show(own['low'])} to {show(own['high'])}" if curve.range else ""
        fit = [curve.model.replace("gaussian", "Gaussian"), f"{own['nugget']:.0%}"] if curve.structured else ["", ""]
        return [title, WITHOUT_RANGE.get(curve.status) or show(own["range"]), interval, *fit]

    if len(curves) > 1 and local.interval:
        title = "All pooled" + ", about the trend" * (local is not found)
        rows.append([title, show(local.supported), " to ".join(map(show, local.interval)), "", ""])
    for curve in curves[:MOST_ROWS]:
        rows.append(row_of(curve.title + " alone" * (len(curves) > 1), curve))
        if curve.about_trend:
            rows.append(row_of(f"{curve.title}, about its trend", curve.about_trend))
    caption = f"The first {MOST_ROWS} of {len(curves):,} variograms." if len(curves) > MOST_ROWS else ""
    return Table(["Variogram", "Range", "Likely within", "Model", "Nugget"], rows, caption)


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
