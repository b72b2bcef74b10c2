"""A Hugging Face dataset card in Markdown, which says how the split was made."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from geomoat.io import manifest
from geomoat.io.datasets.hub_card import configs
from geomoat.model.diagnostics import joined
from geomoat.model.outcome import Origin, Outcome
from geomoat.version import __version__

MOST_MEASURES = 100


def escape(text: object) -> str:
    """The text on one line, escaped so that Markdown shows it as it is."""
    escaped = re.sub(r"[\\`*_\[\]<>|#&~$]", r"\\\g<0>", " ".join(str(text).split()))
    return re.sub(r"^(\d*)([-+=]|(?<=\d)[.)](?= ))", r"\1\\\2", escaped)


def table(rows: Sequence[Sequence[object]]) -> str:
    """A Markdown table, whose header is the first row."""
    lines = ["| " + " | ".join(map(escape, row)) + " |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])


def write_card(metadata: Mapping[str, Any], shards: Mapping[str, str], blocks: Iterable[str], path: Path) -> None:
    """Write a dataset card: YAML metadata, then Markdown blocks. The shards must already be in its folder."""
    header = yaml.safe_dump({**metadata, "configs": configs(shards, path.parent)}, sort_keys=False, allow_unicode=True)
    path.write_text(f"---\n{header}---\n\n" + "\n\n".join(blocks) + "\n", "utf-8", "backslashreplace")


def made_by(origin: Origin) -> str:
    """A sentence that gives the method and the seed of a split."""
    if origin.method is None:
        return f"The splits were read from a saved list, and written by geomoat {__version__}."
    return (
        f"Split by geomoat with method '{origin.method.name}' and seed {origin.seed}, by {origin.method.description}."
    )


def about_split(outcome: Outcome, method: str) -> list[str]:
    """The Markdown blocks that give the method, the verdict and the figures."""
    assert outcome.partition
    summary = manifest.summary(outcome.catalog, outcome.partition, None)
    counts = [["", *summary["split"].to_pylist()]]
    counts += [[name, *(f"{n:,}" for n in summary[name].to_pylist())] for name in summary.column_names[1:]]
    blocks = ["## Splits", escape(method), *map(escape, (*outcome.sentences(outcome.misses), outcome.verdict_text))]
    blocks.append(table(counts[: MOST_MEASURES + 1]))
    if len(counts) > MOST_MEASURES + 1:
        blocks.append(f"Not shown: {len(counts) - MOST_MEASURES - 1:,} more.")
    figures: Mapping[str, Any] = outcome.figures.as_json()
    if outcome.origin.figures is not None:
        blocks.append("These figures were recorded when the split was made.")
        figures = outcome.origin.figures
    if rows := list(_figure_rows(figures)):
        blocks.append(table([("Figure", "Value"), *rows]))
    return blocks


def _figure_rows(figures: Mapping[str, Any]) -> Iterable[tuple[str, str]]:
    distance = f"{{:,.1f}} {figures.get('unit') or ''}"
    for key, title, form in (
        ("buffer", "Buffer", distance),
        ("gap", "Least gap between two splits", distance),
        ("range_m", "Autocorrelation range", distance),
        ("dropped_share", "Items dropped", "{:.1%}"),
        ("mix_error", "Error of the class mix", "{:.1%}"),
    ):
        if figures.get(key) is not None:
            yield title, form.format(figures[key])
    if bases := [each for each in figures.get("checked", ()) if each in ("names", "pixels")]:
        yield "Compared to find shared ground", joined(bases)
