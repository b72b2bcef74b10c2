"""What the command shows on standard error while it works."""

from __future__ import annotations

import logging
import sys
import threading
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple

from geomoat.cli.terminal import console_on, say
from geomoat.model.diagnostics import Spelling, logger, spell

if TYPE_CHECKING:
    from rich.console import RenderableType

QUIET_SECONDS = 5


class Step(NamedTuple):
    name: str = ""
    done: int = 0
    total: int | None = None
    began: tuple[float, int] = (0, 0)
    """When it was first heard of, and how much was done by then."""
    left: timedelta | None = None

    def then(self, name: str, done: int, total: int | None, now: float) -> Step:
        """This step further on, or else a new one."""
        if (name, total) != (self.name, self.total) or done < self.done:
            return Step(name, done, total, (now, done))
        seconds, advance = now - self.began[0], done - self.began[1]
        left = timedelta(seconds=round((total - done) * seconds / advance)) if total and advance else None
        return self._replace(done=done, left=left)


class _Progress(logging.Handler):
    """Facts are printed. The current step spins on a terminal; in a log it is printed once, if it lasts."""

    def __init__(self, spelling: Spelling, given: Container[str]) -> None:
        super().__init__()
        self.spelling, self.given, self.console, self.step = spelling, given, console_on(sys.stderr), Step()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno <= logging.DEBUG:
            counts = getattr(record, "done", 0), getattr(record, "total", None)
            self.step = self.step.then(record.getMessage(), *counts, time.monotonic())
        elif getattr(record, "unless", None) not in self.given:
            say(self.console, spell(getattr(record, "unspelt", record.getMessage()), self.spelling))

    def __rich__(self) -> RenderableType:
        """The current step, with a bar if it has a total."""
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        if not (step := self.step).total:
            return step.name
        line, left = Table.grid(padding=(0, 1)), "" if step.left is None else f" {step.left} left"
        line.add_row(step.name, ProgressBar(step.total, step.done, 30), f"{step.done / step.total:.0%}{left}")
        return line

    @contextmanager
    def logging_long_steps(self) -> Iterator[None]:
        def log() -> None:
            shown = {""}
            while not is_over.wait(QUIET_SECONDS):
                if (step := self.step).name not in shown:
                    shown.add(step.name)
                    say(self.console, f"{step.name}...{f' about {step.left} left' if step.left else ''}")

        is_over = threading.Event()
        threading.Thread(target=log, daemon=True).start()
        try:
            yield
        finally:
            is_over.set()


@contextmanager
def showing_progress(spelling: Spelling, given: Container[str] = ()) -> Iterator[None]:
    progress, level = _Progress(spelling, given), logger.level
    console = progress.console
    spinner = "line" if console.options.ascii_only else "dots"
    logger.addHandler(progress)
    logger.setLevel(logging.DEBUG)
    try:
        with console.status(progress, spinner=spinner) if console.is_terminal else progress.logging_long_steps():
            yield
    finally:
        logger.removeHandler(progress)
        logger.setLevel(level)
