"""report.html: one file with its styles, scripts and data inside."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from geomoat.model.outcome import Outcome
from geomoat.model.stored import REPORT
from geomoat.report import charts, tables
from geomoat.report.image_pairs import leaking_pairs
from geomoat.report.item_map import map_of
from geomoat.report.map_data import map_data
from geomoat.report.methods import ReportKind
from geomoat.report.scores import score_sections
from geomoat.report.style import Headline, number, percent, split_colours
from geomoat.version import __version__

TABLES_WITH_OWN_SECTION = ("ranges", "buffers", "histograms", "scores", "by_distance")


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
    """The template's variables, except for the map's."""
    return {
        "version": __version__,
        "outcome": outcome,
        "figures": outcome.figures,
        "title": kind.title,
        "has_ratios": "ratios" in outcome.request.given,
        "inputs": [source.path.absolute().name for source in outcome.catalog.sources if source.path],
        "headlines": _headlines(outcome, kind),
        "colours": split_colours(outcome.partition.splits if outcome.partition else ()),
        "scores": score_sections(outcome),
        "pairs": list(leaking_pairs(outcome)),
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
            if len(table) and stem not in TABLES_WITH_OWN_SECTION
        },
        "buffers": tables.buffer_table(outcome),
        "histograms": tables.histogram_panels(outcome),
        "notes": outcome.sentences(outcome.all_notes),
        "options": tables.options_table(outcome),
        "methods": " ".join(kind.methods(outcome)),
    }


def _map(outcome: Outcome) -> dict[str, Any]:
    item_map, footprints = map_of(outcome), outcome.catalog.footprints
    if item_map is None or footprints is None:
        return {"item_map": None}
    width, height = np.ptp(item_map.marks.extent, axis=0)
    return {
        "item_map": item_map,
        "map_shape": float(np.clip(width / height if height else 2, 1.3, 2)),
        "map_data": map_data(item_map, outcome.catalog.ids, footprints.unit),
    }


def _headlines(outcome: Outcome, kind: ReportKind) -> Iterator[Headline]:
    figures, footprints = outcome.figures, outcome.catalog.footprints
    yield Headline(f"{len(outcome.catalog):,}", "items")
    if kind.headlines:
        yield from kind.headlines(outcome)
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
    """The text of a script or style sheet. Leaflet's come from its package, less the pointer to the source map."""
    folder = files("xstatic.pkg.leaflet") / "data" if name.startswith("leaflet") else files("geomoat.report") / "page"
    return (folder / name).read_text(encoding="utf-8").partition("//# sourceMappingURL")[0]
