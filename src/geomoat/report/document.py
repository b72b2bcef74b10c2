"""report.html: one file with its styles, scripts and data inside."""

import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from geomoat.model.outcome import Outcome
from geomoat.model.stored import REPORT
from geomoat.report import balance, charts, tables, verdict
from geomoat.report.image_pairs import leaking_pairs
from geomoat.report.item_map import map_of
from geomoat.report.items import Listing
from geomoat.report.map_data import map_data
from geomoat.report.methods import ReportKind
from geomoat.report.scores import score_sections
from geomoat.report.style import DROPPED_GREY, Headline, left_out_name, number, percent, split_colours
from geomoat.verify.balance import absences
from geomoat.version import __version__

if TYPE_CHECKING:
    from jinja2 import Environment

TABLES_WITH_OWN_SECTION = ("ranges", "buffers", "histograms", "scores", "by_distance", "leaks")
FLAG = re.compile(r"(?<!\S)(--[a-z][a-z-]*(?: (?:\d(?:[\w./]*\w)?%?|[A-Z]{3,}\b|auto\b|none\b))?)")
"""A flag, with its value if that cannot be a word of the sentence."""


def write_report(outcome: Outcome, kind: ReportKind, folder: Path) -> None:
    page = _environment().get_template("report.html").render(_contents(outcome, kind) | _items(outcome))
    (folder / REPORT).write_text(page, encoding="utf-8", errors="replace")


@cache
def _environment() -> "Environment":
    """Shared by all reports, since it keeps the compiled templates."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("geomoat.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        optimized=False,  # folding constants takes longer than it saves in one rendering
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "percent": percent, "around_flags": FLAG.split}
    environment.globals |= {"asset": _asset, "first_rows": tables.FIRST_ROWS}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _contents(outcome: Outcome, kind: ReportKind) -> dict[str, Any]:
    """The template's variables, except for those of the map and the search."""
    colours = split_colours(outcome.partition.splits if outcome.partition else ())
    own_headlines = kind.headlines(outcome) if kind.headlines else ()
    return {
        "version": __version__,
        "outcome": outcome,
        "figures": outcome.figures,
        "title": kind.title,
        "has_ratios": "ratios" in outcome.request.given,
        "inputs": [
            path.absolute().name
            for each in outcome.catalog.sources
            for path in ([each.path] if each.path else each.files())
        ],
        "statements": list(verdict.statements(outcome)),
        "leak_definition": verdict.leak_definition(outcome),
        "headlines": [
            Headline(f"{len(outcome.catalog):,}", "items"),
            *own_headlines,
            *verdict.common_headlines(outcome),
        ],
        "colours": {left_out_name(outcome): DROPPED_GREY} | colours,
        "scores": score_sections(outcome),
        "pairs": list(leaking_pairs(outcome)),
        "balance": balance.balance_table(outcome),
        "absences": absences(outcome),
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
        "histograms": list(kind.histograms(outcome)) if kind.histograms else [],
        "notes": outcome.sentences(sorted(outcome.all_notes, key=lambda note: not note.remedies)),
        "options": tables.options_table(outcome),
        "methods": " ".join(kind.methods(outcome)),
    }


def _items(outcome: Outcome) -> dict[str, Any]:
    """The template's variables for the search and the map."""
    listing, item_map, footprints = Listing(outcome), map_of(outcome), outcome.catalog.footprints
    found = {"listing": listing, "item_map": item_map}
    if item_map is None or footprints is None:
        return found
    width, height = np.ptp(item_map.marks.extent, axis=0)
    is_one_place = footprints.on_earth and not (item_map.land or item_map.sites)
    return found | {
        "map_shape": float(np.clip(width / height if height else 2, 1.3, 2)),
        "map_data": map_data(item_map, listing, footprints.unit),
        "sites": tables.site_table(outcome, item_map.sites),
        "place": is_one_place and item_map.projection.name(item_map.positions, item_map.marks.items),
    }


def _asset(name: str) -> str:
    """The text of a script or style sheet. Leaflet's come from its package, less the pointer to the source map."""
    folder = files("xstatic.pkg.leaflet") / "data" if name.startswith("leaflet") else files("geomoat.report") / "page"
    return (folder / name).read_text(encoding="utf-8").partition("//# sourceMappingURL")[0]
