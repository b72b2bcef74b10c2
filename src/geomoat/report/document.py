"""report.html: one file with its styles, scripts and data inside."""

from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geomoat.outcome import Outcome
from geomoat.report import charts, tables
from geomoat.report.map_data import map_data
from geomoat.report.methods import methods_paragraph
from geomoat.report.palette import split_colours
from geomoat.report.sheet import sheet_of
from geomoat.version import __version__


class Headline(NamedTuple):
    value: str
    meaning: str


def write_report(outcome: Outcome, path: Path) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("geomoat.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": tables.number, "percent": tables.percent}
    page = environment.get_template("report.html").render(_contents(outcome) | _map(outcome), asset=_asset)
    path.write_text(page, encoding="utf-8", errors="replace")


def _contents(outcome: Outcome) -> dict[str, Any]:
    return {
        "version": __version__,
        "outcome": outcome,
        "figures": outcome.figures,
        "command": outcome.settings.command,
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
        "extras": {stem: tables.extra_table(stem, table) for stem, table in outcome.tables.items() if len(table)},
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
        "show": footprints.show,
        "map_shape": float(np.clip(width / height if height else 2, 1.3, 2)),
        "map_data": map_data(sheet, outcome.catalog.ids, footprints.unit),
    }


def _headlines(outcome: Outcome) -> list[Headline]:
    figures, footprints = outcome.figures, outcome.catalog.footprints
    found = [Headline(f"{len(outcome.catalog):,}", "items")]
    if footprints is not None and (gap := figures.get("gap")) is not None:
        found.append(Headline("overlap" if gap < 0 else footprints.show(gap), "least gap between splits"))
    if (dropped := figures.get("dropped_share")) is not None:
        found.append(Headline(tables.percent(dropped), "of items dropped"))
    return found


def _asset(name: str) -> str:
    """Leaflet comes from its installed package with its copyright notice, less the pointer to its source map."""
    folder = files("xstatic.pkg.leaflet") / "data" if name.startswith("leaflet") else files("geomoat.report") / "page"
    return (folder / name).read_text(encoding="utf-8").partition("//# sourceMappingURL")[0]
