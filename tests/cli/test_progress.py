"""A step that has a total shows how far it is and the time left."""

import re
import time

from geomoat.cli import progress
from geomoat.model.diagnostics import as_flag, tell, working


def shown_during_step(capsys, until, total=100):
    """What is printed while a step goes from a tenth to four tenths, once it matches the pattern."""
    shown = ""
    with progress.showing_progress(as_flag):
        for done in (10, 20, 30, 40):
            working("Reading [red] images", done, total)
            time.sleep(0.02)
        for _ in range(500):
            shown += re.sub(r"\x1b\[[\d;?]*\w", "", capsys.readouterr().err)
            if re.search(until, shown):
                return shown
            time.sleep(0.02)
    raise AssertionError(shown)


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    shown_during_step(capsys, until=r"Reading \[red\] images ━.* 40% \d:\d\d:\d\d left")
    shown_during_step(capsys, until=r"Reading \[red\] images *\r", total=None)


def test_the_time_left_counts_the_wait_for_the_first_results():
    step = progress.Step()
    for now, done in ((0, 0), (59, 25), (60, 50)):
        step = step.then("Reading", done, 100, now)
    assert step.left.total_seconds() == 60
    assert step.then("Reading", 0, 100, 61).left is None


def test_a_log_gets_each_step_once(capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.01)
    shown = ""
    with progress.showing_progress(as_flag):
        for step in ("Reading", "Trying", "Reading", "Writing"):
            working(step)
            time.sleep(0.05)
            while step not in (shown := shown + capsys.readouterr().err):
                time.sleep(0.01)
    assert shown == "Reading...\nTrying...\nWriting...\n"


def test_advice_that_was_followed_is_not_given(capsys):
    with progress.showing_progress(as_flag, {"labels": "folder"}):
        tell("Give labels.", unless="labels")
        tell("Give masks.", unless="masks")
    assert capsys.readouterr().err == "Give masks.\n"
