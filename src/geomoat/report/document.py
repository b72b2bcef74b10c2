"""report.html: one file with its styles, scripts and data inside."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from geomoat.model.outcome import Outcome
from geomoat.model.stored import REPORT
from geomoat.report import charts, tables
from geomoat.report.map_data import map_data
from geomoat.report.methods import ReportKind
from geomoat.report.palette import split_colours
from geomoat.report.sheet import sheet_of
from geomoat.report.wording import Headline, number, percent
from geomoat.version import __version__

SHOWN_OTHERWISE = ("ranges", "buffers", "histograms")


def write_report(outcome: Outcome, kind: ReportKind, folder: Path) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("geomoat.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        optimized=False,  # folding constants takes longer than it saves in one rendering
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "percent": percent}
    page = environment.get_template("report.html").render(_contents(outcome, kind) | _map(outcome), asset=_asset)
    (folder / REPORT).write_text(page, encoding="utf-8", errors="replace")


def _contents(outcome: Outcome, kind: ReportKind) -> dict[str, Any]:
    return {
        "version": __version__,
        "outcome": outcome,
        "figures": outcome.figures,
        "title": kind.title,
        "has_ratios": "ratios" in outcome.request.given,
        "inputs": [source.path.absolute().name for source in outcome.catalog.sources if source.path],
        "headlines": _headlines(outcome, kind),
        "colours": split_colours(outcome.partition.splits if outcome.partition else ()),
        "balance": tables.balance_table(outcome),
        "distances": charts.distance_chart(outcome),
        "gaps": tables.gap_table(outcome),
        "variograms": charts.variogram_charts(outcome),
        "ranges": tables.range_table(outcome),
        "drops": tables.drop_table(outcome),
        "folds": tables.fold_table(outcome),
        "extras": {
            stem: tables.extra_table(stem, table)
            for stem, table in outcome.tables.items()
            if len(table) and stem not in SHOWN_OTHERWISE
        },
        "buffers": tables.buffer_table(outcome),
        "histograms": tables.histogram_panels(outcome),
        "notes": outcome.sentences(outcome.all_notes),
        "settings": tables.settings_table(outcome),
        "methods": " ".join(kind.methods(outcome)),
    }


def _map(outcome: Outcome) -> dict[str, Any]:
    sheet, footprints = sheet_of(outcome), outcome.catalog.footprints
    if sheet is None or footprints is None:
        return {"sheet": None}
    width, height = np.ptp(sheet.marks.extent, axis=0)
    return {
        "sheet": sheet,
        "map_shape": float(np.clip(width / height if height else 2, 1.3, 2)),
        "map_data": map_data(sheet, outcome.catalog.ids, footprints.unit),
    }


def _headlines(outcome: Outcome, kind: ReportKind) -> Iterator[Headline]:
    figures, footprints = outcome.figures, outcome.catalog.footprints
    yield Headline(f"{len(outcome.catalog):,}", "items")
    yield from kind.headlines(outcome) if kind.headlines else ()
    if figures.audit and figures.audit.offending:
        held_out = sum(figures.audit.sizes[name] for name in figures.audit.leaking)
        leaking = sum(figures.audit.leaking.values()) / max(1, held_out)
        yield Headline(percent(leaking), "of held-out items leak into training")
    distances = {
        "least gap between splits": figures.spacing.gap if figures.spacing else None,
        "autocorrelation range": (figures.range.range_m or None) if figures.range else None,
        "from the target area's distances (W)": figures.area.W if figures.area else None,
    }
    for meaning, distance in distances.items():
        if footprints is not None and distance is not None and distance >= 0:
            yield Headline(footprints.show(distance), meaning)
    if figures.tally and figures.tally.cut_share:
        yield Headline(percent(figures.tally.cut_share), "of items cut from each fold's training")
    if figures.tally and figures.tally.dropped:
        yield Headline(percent(figures.tally.dropped_share), "of items dropped")


def _asset(name: str) -> str:
    """Leaflet comes from its installed package with its copyright notice, less the pointer to its source map."""
    folder = files("xstatic.pkg.leaflet") / "data" if name.startswith("leaflet") else files("geomoat.report") / "page"
    return (folder / name).read_text(encoding="utf-8").partition("//# sourceMappingURL")[0]
