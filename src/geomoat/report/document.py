"""report.html: one file with its styles, scripts and data inside."""

from collections.abc import Iterator
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geomoat.outcome import Outcome
from geomoat.report import charts, tables
from geomoat.report.map_data import map_data
from geomoat.report.methods import methods_paragraph
from geomoat.report.palette import split_colours
from geomoat.report.sheet import only_audited, sheet_of
from geomoat.report.wording import number, percent
from geomoat.version import __version__

MOST_HEADLINES = 4
SHOWN_OTHERWISE = ("ranges", "buffers", "histograms")


class Headline(NamedTuple):
    value: str
    meaning: str


def write_report(outcome: Outcome, path: Path) -> None:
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
    page = environment.get_template("report.html").render(_contents(outcome) | _map(outcome), asset=_asset)
    path.write_text(page, encoding="utf-8", errors="replace")


def _contents(outcome: Outcome) -> dict[str, Any]:
    return {
        "version": __version__,
        "outcome": outcome,
        "figures": outcome.figures,
        "command": outcome.settings.command,
        "audited": only_audited(outcome),
        "inputs": [source.path.absolute().name for source in outcome.catalog.sources if source.path],
        "headlines": _headlines(outcome),
        "colours": split_colours(outcome.assignment.names if outcome.assignment else ()),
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
        "notes": (*outcome.catalog.notes, *outcome.notes),
        "settings": tables.settings_table(outcome),
        "methods": methods_paragraph(outcome),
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


def _headlines(outcome: Outcome) -> Iterator[Headline]:
    figures, footprints = outcome.figures, outcome.catalog.footprints
    yield Headline(f"{len(outcome.catalog):,}", "items")
    for name, share in islice(figures.get("shares", {}).items(), MOST_HEADLINES):
        yield Headline(percent(share), f"of {name} withheld")
    if outcome.exit_status:
        leaking = sum(figures["leaking"].values()) / max(1, sum(figures["sizes"][name] for name in figures["leaking"]))
        yield Headline(percent(leaking), "of held-out items leak into training")
    if footprints is not None and (gap := figures.get("gap")) is not None and gap >= 0:
        yield Headline(footprints.show(gap), "least gap between splits")
    if footprints is not None and figures.get("range_m"):
        yield Headline(footprints.show(figures["range_m"]), "autocorrelation range")
    if footprints is not None and "W" in figures:
        yield Headline(footprints.show(figures["W"]), "from the target area's distances (W)")
    if figures.get("cut_share"):
        yield Headline(percent(figures["cut_share"]), "of items cut from each fold's training")
    if figures.get("dropped_share"):
        yield Headline(percent(figures["dropped_share"]), "of items dropped")


def _asset(name: str) -> str:
    """Leaflet comes from its installed package with its copyright notice, less the pointer to its source map."""
    folder = files("xstatic.pkg.leaflet") / "data" if name.startswith("leaflet") else files("geomoat.report") / "page"
    return (folder / name).read_text(encoding="utf-8").partition("//# sourceMappingURL")[0]
