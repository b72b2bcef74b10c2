"""What the command shows: progress on standard error, then the verdict and a table of actual against target."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.status import Status
from rich.table import Table
from rich.text import Text

from geomoat.model.arrays import Floats
from geomoat.model.diagnostics import Spelling, logger, spell
from geomoat.model.outcome import Balance, Outcome

MOST_ROWS = 16
MOST_SPLITS_ACROSS = 5
MOST_MEASURES_ACROSS = 3
QUIET_SECONDS = 5
REPEAT_SECONDS = 30


class _Progress(logging.Handler):
    """Facts are printed. The current step spins on a terminal; in a log it is printed only if it lasts.

    A step that has a total gets a bar, and in a log is printed again as it goes on.
    """

    def __init__(self, spelling: Spelling) -> None:
        super().__init__()
        self.spelling = spelling
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self.spinner = Status("", console=self.console, spinner="line" if self.console.options.ascii_only else "dots")
        self.bar = self._new_bar("", 0, None)
        self.done = threading.Event()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.DEBUG:
            self.console.print(spell(getattr(record, "unspelt", record.getMessage()), self.spelling))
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
        shown, due = "", 0.0
        while not (self.console.is_terminal or self.done.wait(QUIET_SECONDS)):
            step = self.bar.tasks[0]
            if step.description != shown or (step.total and time.monotonic() >= due):
                shown, due = step.description, time.monotonic() + REPEAT_SECONDS
                share = f" {step.percentage:.0f}% done" if step.total else ""
                left = f", {timedelta(seconds=seconds)} left" if (seconds := step.time_remaining) else ""
                self.console.print(f"{shown}...{share}{left}")


@contextmanager
def showing_progress(spelling: Spelling) -> Iterator[None]:
    progress, level = _Progress(spelling), logger.level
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


def summarise(outcome: Outcome, folder: Path | None, stream: TextIO) -> None:
    console = Console(file=stream, markup=False, highlight=False, emoji=False)
    for miss in outcome.sentences(outcome.misses):
        console.print(miss, style="yellow", soft_wrap=True)
    style = "bold red" if outcome.leaks else "bold yellow" if outcome.exit_status else "bold"
    console.print(outcome.verdict_text, style=style, soft_wrap=True)
    if outcome.partition and outcome.balance:
        console.print(_balance_table(outcome.partition.splits, outcome.balance))
    for note in (*outcome.sentences(outcome.all_notes), *outcome.listings):
        console.print(spell(note, outcome.request.command.spelling), soft_wrap=True)
    if folder:
        console.print(f"Written to {folder}", soft_wrap=True)


def _balance_table(splits: tuple[str, ...], balance: Balance) -> Table:
    splits_across = len(splits) <= MOST_SPLITS_ACROSS
    shown = _largest(balance, MOST_ROWS if splits_across else MOST_MEASURES_ACROSS)
    measures = [balance.measures[measure] for measure in shown]
    cells = [_beside_targets(balance.actual[:, measure], balance.target[:, measure]) for measure in shown]
    table = Table(box=None, padding=(0, 0, 0, 2))
    table.add_column("actual / target")
    for name in splits if splits_across else measures:
        table.add_column(Text(name), justify="right")
    rows = zip(measures, cells, strict=True) if splits_across else zip(splits, zip(*cells, strict=True), strict=True)
    for name, row in rows:
        table.add_row(Text(name), *row)
    if len(shown) < len(balance.measures):
        table.caption = f"All {len(balance.measures):,} measures are in split_summary.csv."
    return table


def _largest(balance: Balance, most: int) -> list[int]:
    """The items, and the other measures with the largest totals, in their own order."""
    totals = balance.target.sum(axis=0)
    return [0, *sorted(sorted(range(1, len(totals)), key=lambda measure: -totals[measure])[: most - 1])]


def _beside_targets(actual: Floats, target: Floats) -> list[str]:
    """Counts of pixels are given in millions, so that a row fits a terminal."""
    largest = abs(target).max()
    unit, form = (1e6, "{:,.1f}M") if largest >= 1e7 else (1, "{:,.0f}")
    if (actual % 1).any() and largest < 1000:  # the sums of a --value
        form = "{:.4g}"
    return [" / ".join(map(form.format, pair)) for pair in zip(actual / unit, target / unit, strict=True)]
