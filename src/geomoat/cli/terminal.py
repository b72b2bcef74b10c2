"""What the command shows: progress on standard error, then the answer, what to do next, and the details."""

import logging
import sys
import threading
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.status import Status

from geomoat.cli.table import balance_lines
from geomoat.model.diagnostics import Spelling, logger, spell
from geomoat.model.outcome import Outcome
from geomoat.model.stored import MANIFEST, REPORT, SUMMARY

QUIET_SECONDS = 5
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


class _Progress(logging.Handler):
    """Facts are printed. The current step spins on a terminal; in a log it is printed once, if it lasts.

    A step that has a total gets a bar, or in a log the time that is left.
    """

    def __init__(self, spelling: Spelling, given: Container[str] = ()) -> None:
        super().__init__()
        self.spelling, self.given, self.console = spelling, given, console_on(sys.stderr)
        self.spinner = Status("", console=self.console, spinner="line" if self.console.options.ascii_only else "dots")
        self.bar = self._new_bar("", 0, None)
        self.done = threading.Event()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.DEBUG:
            if getattr(record, "unless", None) not in self.given:
                say(self.console, spell(getattr(record, "unspelt", record.getMessage()), self.spelling))
            return
        name, done, total = record.getMessage(), getattr(record, "done", 0), getattr(record, "total", None)
        step = self.bar.tasks[0]
        if (name, total) == (step.description, step.total) and done >= step.completed:
            self.bar.update(step.id, completed=done)
        else:
            self.bar = self._new_bar(name, done, total)
            self.spinner.update(self.bar)

    def _new_bar(self, name: str, done: int, total: int | None) -> Progress:
        counters = (BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), "left") if total else ()
        name_column = TextColumn("{task.description}", markup=False)
        bar = Progress(name_column, *counters, console=self.console, speed_estimate_period=600)
        # Rich measures speed from the first advance, which would leave out the wait for the first piece of work.
        bar.advance(bar.add_task(name, total=total, completed=done), 0)
        return bar

    def log_long_steps(self) -> None:
        shown = {""}
        while not (self.console.is_terminal or self.done.wait(QUIET_SECONDS)):
            step = self.bar.tasks[0]
            if step.description not in shown:
                shown.add(step.description)
                left = f" about {timedelta(seconds=seconds)} left" if (seconds := step.time_remaining) else ""
                say(self.console, f"{step.description}...{left}")


@contextmanager
def showing_progress(spelling: Spelling, given: Container[str] = ()) -> Iterator[None]:
    progress, level = _Progress(spelling, given), logger.level
    logger.addHandler(progress)
    logger.setLevel(logging.DEBUG)
    threading.Thread(target=progress.log_long_steps, daemon=True).start()
    try:
        with progress.spinner:
            yield
    finally:
        progress.done.set()
        logger.removeHandler(progress)
        logger.setLevel(level)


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
