"""Repeated cross-validation: more sets of folds, at the buffer and beside the fixed splits of the first."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from geomoat.model.diagnostics import Diagnostic, option, working
from geomoat.model.options import Request
from geomoat.model.outcome import Outcome
from geomoat.model.partition import Partition
from geomoat.model.stages import GoalOptions, OutputOptions, RestrictionOptions, SearchOptions
from geomoat.model.stored import MANIFEST, repeat_name
from geomoat.store.writing import Writer, write_files
from geomoat.workflows.result import Result

ATTEMPTS = 3
SAME_FOLDS = 0.9
"""Two sets of folds count as the same if, under other names, they agree on this share of the items."""

Plan = Callable[[Request, Partition], Result]
"""Makes one set of folds, and keeps what the partition has outside its folds."""


def with_repeats(first: Result, plan: Plan) -> Result:
    """The first set of folds, with the others that were asked for."""
    outcome, found, alike = first.outcome, [first], []
    assert outcome.partition is not None
    count = outcome.request.options(GoalOptions).repeats or 1
    for number in range(2, count + 1):
        working("Repeating the folds", number - 1, count)
        for request in _requests(outcome, number):
            repeat = plan(request, outcome.partition)
            if not any(_are_alike(repeat.outcome, each.outcome) for each in found):
                break
        else:
            alike.append(number)
        found.append(repeat)
    template = "The places leave little choice: another set nearly matches {count} of the {repeats} sets of folds."
    miss = Diagnostic("alike_repeats", template, f"Ask for fewer {option('repeats')}.", count=len(alike), repeats=count)
    outcome = replace(outcome, misses=(*outcome.misses, *[miss] * bool(alike)))
    return with_later(Result(outcome, first.contents), found[1:])


def with_later(first: Result, later: list[Result]) -> Result:
    """The first set of folds, with the later ones as its `repeats` and as folders inside its own."""
    template = "These are the first of {repeats} sets of folds. The next is in the folder {second}."
    note = Diagnostic("repeats", template, repeats=1 + len(later), second=repeat_name(2))
    outcome = replace(first.outcome, notes=(note, *first.outcome.notes))
    writers: tuple[Writer, ...] = (*first.contents.writers, partial(_write_repeats, later))
    return Result(outcome, replace(first.contents, writers=writers), tuple(later))


def _requests(first: Outcome, number: int) -> Iterator[Request]:
    """The request for one repeat, with each of the seeds that it may try."""
    request, footprints, spacing = first.request, first.catalog.footprints, first.figures.spacing
    if first.range and footprints and spacing:
        request = request.changed(buffer=footprints.as_option(spacing.buffer or 0.0))
    request = request.changed(repeats=None, extend=_earlier_repeat(request.options(RestrictionOptions).extend, number))
    for seed in np.random.SeedSequence([request.options(SearchOptions).seed, number]).generate_state(ATTEMPTS):
        yield request.changed(seed=int(seed))


def _earlier_repeat(earlier: object, number: int) -> object:
    """The same repeat of the split that is being extended, if it has one."""
    if isinstance(earlier, Result):
        return earlier.repeats[number - 1] if number <= len(earlier.repeats) else None
    if isinstance(earlier, Path):
        folder = (earlier.parent if earlier.name == MANIFEST else earlier) / repeat_name(number)
        return folder if folder.is_dir() else None
    return None


def _are_alike(first: Outcome, second: Outcome) -> bool:
    assert first.partition and second.partition
    folds, in_folds = len(first.partition.folds), first.partition.flags(first.partition.folds)
    pairs = first.partition.assignment[in_folds] * folds + second.partition.assignment[in_folds] % folds
    common = np.bincount(pairs, minlength=folds**2).reshape(folds, folds)
    return bool(common.max(axis=1).sum() > SAME_FOLDS * len(pairs))


def _write_repeats(repeats: list[Result], _: Outcome, options: OutputOptions, folder: Path) -> None:
    for number, each in enumerate(repeats, 2):
        (own := folder / repeat_name(number)).mkdir()
        write_files(each.outcome, each.contents, options, own)
