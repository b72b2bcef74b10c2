"""What the command says at the end: the answer, what to do next, and the details."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from shutil import get_terminal_size
from typing import TYPE_CHECKING, TextIO

from geomoat.cli.table import balance_lines
from geomoat.model.diagnostics import Spelling, spell
from geomoat.model.outcome import Outcome
from geomoat.model.stored import MANIFEST, REPORT, SUMMARY

if TYPE_CHECKING:
    from rich.console import Console

FILES_TO_OPEN = {
    REPORT: "the report, for a browser",
    "data.yaml": "the dataset, for a YOLO trainer",
    MANIFEST: "each item's split",
    SUMMARY: "every count beside its target",
    "leaks.csv": "each leaking item, and what it leaks against",
    "changes.csv": "what the repair moved or dropped",
}


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() or bool(os.environ.get("FORCE_COLOR"))


@cache
def console_on(terminal: TextIO) -> Console:
    """One for each terminal, so that what is said appears above its spinner."""
    from rich.console import Console

    return Console(file=terminal, markup=False, highlight=False, emoji=False)


def say(stream: TextIO, text: str, style: str | None = None) -> None:
    """A terminal gets styles, and lines that break between words, but for an indented command or table row."""
    if not is_terminal(stream):
        print(text, file=stream, flush=True)
        return
    for line in text.split("\n"):
        console_on(stream).print(line, style=style, soft_wrap=line.startswith(" "))


def summarise(outcome: Outcome, spelling: Spelling, folder: Path | None, stream: TextIO) -> None:
    """The answer, what to do next, and the details, with a blank line before each part."""
    for miss in outcome.misses:
        say(stream, miss.sentence(spelling), "yellow")
    style = "bold red" if outcome.leaks else "bold yellow" if outcome.exit_status else "bold"
    for each in outcome.verdict:
        say(stream, each.sentence(spelling), style)
    table = []
    if outcome.partition and outcome.balance:
        width = get_terminal_size().columns
        table = balance_lines(outcome.partition.splits, outcome.catalog.classes, outcome.balance, width)
    notes = [(each.sentence(spelling), spell(each.cause, spelling)) for each in outcome.all_notes]
    advice = [sentence for sentence, cause in notes if sentence != cause]
    details = [sentence for sentence, cause in notes if sentence == cause]
    listings = [spell(line, spelling) for line in outcome.listings]
    for part in (
        table,
        listings,
        list(_files_to_open(folder, outcome.partition.splits if outcome.partition else ())),
        advice,
        details,
    ):
        if part:
            say(stream, "\n" + "\n".join(part).strip("\n"))


def _files_to_open(folder: Path | None, splits: Sequence[str]) -> Iterator[str]:
    if folder:
        yield f"Written to {folder}"
        present = {name: meaning for name, meaning in FILES_TO_OPEN.items() if (folder / name).is_file()}
        data = (
            path
            for split in splits[:1]
            if MANIFEST in present
            for path in folder.iterdir()
            if path.stem in (split, f"{split}_train")
        )
        if first := min(data, default=None):
            present[f"{first.name}{'/' * first.is_dir()} ..."] = "the data of each split"
        width = max(map(len, [MANIFEST, *present]))
        yield from (f"  {name:<{width}}  {meaning}" for name, meaning in present.items())
