"""What the command shows: progress on standard error, then the verdict and a table of actual against target."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.status import Status
from rich.table import Table
from rich.text import Text

from geomoat.outcome import Balance, Outcome
from geomoat.progress import logger

MOST_ROWS = 16
MOST_SPLITS_ACROSS = 5
QUIET_SECONDS = 5


class _Progress(logging.Handler):
    """Facts are printed. The current step spins on a terminal; in a log it is printed only if it lasts."""

    def __init__(self) -> None:
        super().__init__()
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self.spinner = Status("", console=self.console)
        self.step = ""
        self.done = threading.Event()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.DEBUG:
            self.console.print(record.getMessage())
        else:
            self.step = record.getMessage()
            self.spinner.update(Text(self.step))

    def log_long_steps(self) -> None:
        shown = ""
        while not self.done.wait(QUIET_SECONDS):
            if self.step != shown and not self.console.is_terminal:
                shown = self.step
                self.console.print(f"{shown}...")


@contextmanager
def showing_progress() -> Iterator[None]:
    progress, level = _Progress(), logger.level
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
    for miss in outcome.misses:
        console.print(miss, style="yellow", soft_wrap=True)
    console.print(outcome.verdict, style="bold red" if outcome.exit_status else "bold", soft_wrap=True)
    if outcome.assignment and outcome.balance:
        console.print(_balance_table(outcome.assignment.names, outcome.balance))
    for note in (*outcome.catalog.notes, *outcome.notes):
        console.print(note, soft_wrap=True)
    if folder:
        console.print(f"Written to {folder}", soft_wrap=True)


def _balance_table(splits: tuple[str, ...], balance: Balance) -> Table:
    cells = [
        [f"{actual:,.0f} / {target:,.0f}" for actual, target in zip(*pair, strict=True)]
        for pair in zip(balance.actual.T[:MOST_ROWS], balance.target.T, strict=False)
    ]
    rows, columns = balance.measures[:MOST_ROWS], splits
    if len(splits) > MOST_SPLITS_ACROSS:
        rows, columns = splits, balance.measures[:3]
        cells = [list(row) for row in zip(*cells[:3], strict=True)]
    table = Table(box=None, padding=(0, 0, 0, 2))
    table.add_column("actual / target")
    for name in columns:
        table.add_column(Text(name), justify="right")
    for name, row in zip(rows, cells, strict=True):
        table.add_row(Text(name), *row)
    if len(balance.measures) > len(rows if columns is splits else columns):
        table.caption = f"All {len(balance.measures):,} measures are in split_summary.csv."
    return table
