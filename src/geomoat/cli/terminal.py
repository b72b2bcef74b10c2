"""What the command says at the end: the answer, what to do next, and the details."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

from rich.console import Console

from geomoat.cli.table import balance_lines
from geomoat.model.diagnostics import Spelling, spell
from geomoat.model.outcome import Outcome
from geomoat.model.stored import MANIFEST, REPORT, SUMMARY

FILES_TO_OPEN = {
    REPORT: "the report, for a browser",
    "data.yaml": "the dataset, for a YOLO trainer",
    MANIFEST: "each item's split",
    SUMMARY: "every count beside its target",
    "leaks.csv": "each leaking item, and what it leaks against",
    "changes.csv": "what the repair moved or dropped",
}


def console_on(stream: TextIO) -> Console:
    return Console(file=stream, markup=False, highlight=False, emoji=False)


def say(console: Console, text: str, style: str | None = None) -> None:
    """A terminal gets lines that break between words. A log does not, nor does an indented command or table row."""
    for line in text.split("\n"):
        console.print(line, style=style, soft_wrap=line.startswith(" ") or not console.is_terminal)


def summarise(outcome: Outcome, spelling: Spelling, folder: Path | None, stream: TextIO) -> None:
    """The answer, what to do next, and the details, with a blank line before each part."""
    console = console_on(stream)
    for miss in outcome.misses:
        say(console, miss.sentence(spelling), "yellow")
    style = "bold red" if outcome.leaks else "bold yellow" if outcome.exit_status else "bold"
    for each in outcome.verdict:
        say(console, each.sentence(spelling), style)
    table = []
    if outcome.partition and outcome.balance:
        table = balance_lines(outcome.partition.splits, outcome.catalog.classes, outcome.balance, console.width)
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
            say(console, "\n" + "\n".join(part).strip("\n"))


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
