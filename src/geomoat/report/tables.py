"""The report's tables, with every cell as text and never more rows than a reader would go through."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from geomoat.outcome import Outcome
from geomoat.report.charts import ranked_curves
from geomoat.settings.options import flag

MOST_ROWS = 20
MOST_ACROSS = 5
REASONS = {
    "buffer": "Within the buffer of another split",
    "overlap": "Overlaps an item of another split",
    "shared_feature": "Shows an object that another split shows too",
    "group": "Linked to an item that had to be dropped, or to items of two splits",
    "not_allowed": "No split was open to it",
}


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    words: Sequence[int] = (0,)
    """The columns that hold words. The others hold figures."""


class Comparison(NamedTuple):
    """One cell of the balance table."""

    actual: str
    target: str
    miss: float
    """As a share of the target."""


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value % 1 == 0 else f"{value:.3g}"


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")


def balance_table(outcome: Outcome) -> Table | None:
    """Measures down the page, or splits if there are many."""
    balance, assignment = outcome.balance, outcome.assignment
    if balance is None or assignment is None:
        return None
    misses = (balance.actual - balance.target) / np.maximum(balance.target, 1)
    splits, turned = assignment.names, len(assignment.names) > MOST_ACROSS
    most = MOST_ACROSS if turned else MOST_ROWS + 1
    commonest = 1 + np.argsort(-balance.target[:, 1:].sum(axis=0), kind="stable")
    furthest = np.argsort(-np.abs(misses).max(axis=0), kind="stable")
    chosen = list(dict.fromkeys([0, *commonest[: most // 2], *furthest]))[:most]
    whole = len(chosen) == len(balance.measures)
    chosen = sorted(chosen) if whole else chosen
    cells = [
        [Comparison(number(balance.actual[s, m]), number(round(balance.target[s, m], 1)), misses[s, m]) for m in chosen]
        for s in range(len(splits))
    ]
    measures = [balance.measures[measure] for measure in chosen]
    caption = (
        f"Of {len(balance.measures) - 1:,} classes and other measures, these are the {most // 2} commonest and then "
        "those furthest from their targets. split_summary.csv has them all."
    )
    down, across = (splits, measures) if turned else (measures, splits)
    rows = [[name, *row] for name, row in zip(down, cells if turned else zip(*cells, strict=True), strict=True)]
    return Table(["", *across], rows, "" if whole else caption)


def gap_table(outcome: Outcome) -> Table | None:
    """Each split with its nearest neighbour, the nearest first if there are too many to list."""
    footprints, gaps = outcome.catalog.footprints, outcome.figures.get("gaps")
    if footprints is None or outcome.assignment is None or not gaps:
        return None
    names = outcome.assignment.names
    pairs = {
        tuple(sorted((first, second), key=names.index)): gap
        for first, others in gaps.items()
        for second, gap in others.items()
        if gap is not None and first != second
    }
    nearest = sorted(pairs, key=pairs.__getitem__)[: MOST_ROWS // 2]
    rows = [[" and ".join(pair), "overlap" if pairs[pair] < 0 else footprints.show(pairs[pair])] for pair in nearest]
    caption = f"The {len(rows)} nearest of {len(pairs):,} pairs." if len(rows) < len(pairs) else ""
    return Table(["Between", "Least gap, edge to edge"], rows, caption) if rows else None


def fold_table(outcome: Outcome) -> Table | None:
    assignment = outcome.assignment
    if assignment is None or not assignment.exclusions:
        return None
    sizes = {name: int(np.sum(assignment.labels == assignment.names.index(name))) for name in assignment.exclusions}
    rows = []
    for name, cut in assignment.exclusions.items():
        others = sum(sizes.values()) - sizes[name]
        counts = sizes[name], others - len(cut), len(cut)
        rows.append([name, *map(number, counts), percent(len(cut) / max(others, 1))])
    return Table(["Fold", "Tests on", "Trains on", "Cut from training", "Share cut"], rows)


def drop_table(outcome: Outcome) -> Table | None:
    reasons = {reason: count for reason, count in outcome.figures.get("drop_reasons", {}).items() if count}
    rows = [
        [REASONS.get(reason, reason), reason, number(count), percent(count / len(outcome.catalog))]
        for reason, count in sorted(reasons.items(), key=lambda entry: -entry[1])
    ]
    return Table(["Why", "In the manifest", "Items", "Share"], rows, words=(0, 1)) if rows else None


def range_table(outcome: Outcome) -> Table | None:
    curves, footprints = ranked_curves(outcome), outcome.catalog.footprints
    if len(curves) < 2 or footprints is None:
        return None
    said = {"no_structure": "no spatial structure", "no_sill": "does not level off"}
    rows = [
        [
            curve.name if curve.project is None else f"{curve.name} in {curve.project}",
            said.get(curve.status) or footprints.show(curve.fitted_range),
            curve.model if curve.structured else "",
            f"{1 - curve.nugget / curve.sill:.0%}" if curve.structured else "",
        ]
        for curve in curves[:MOST_ROWS]
    ]
    caption = f"The first {len(rows)} of {len(curves):,} variograms." if len(rows) < len(curves) else ""
    return Table(["Variogram of", "Range", "Model", "Spatial share of variance"], rows, caption)


def extra_table(stem: str, table: pa.Table) -> Table:
    """The top of a table that the run also wrote as a file."""
    columns = [column.to_pylist() for column in table.slice(0, MOST_ROWS).columns]
    rows = [[_text(value) for value in row] for row in zip(*columns, strict=True)]
    numeric = [pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in table.schema.types]
    caption = f"The first {len(rows)} of {len(table):,} rows of {stem}.csv." if len(rows) < len(table) else ""
    header = [name.replace("_", " ").capitalize() for name in table.column_names]
    return Table(header, rows, caption, [column for column, figures in enumerate(numeric) if not figures])


def settings_table(outcome: Outcome) -> Table:
    settings, inferred = outcome.settings, outcome.catalog.inferred
    rows = [
        [flag(name), _text(value), "inferred" if name in inferred else "given" if name in settings.given else "default"]
        for name, value in (settings.record() | dict(inferred)).items()
    ]
    return Table(["Option", "Value", "Source"], sorted(rows, key=lambda row: row[2] == "default"), words=(0, 1, 2))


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
            more = [f"and {len(value) - MOST_ROWS:,} more"] * (len(value) > MOST_ROWS)
            return ", ".join(map(_text, [*value[:MOST_ROWS], *more]))
    return str(value)
