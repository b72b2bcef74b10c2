"""`geomoat split`: read, pose the problem, solve it, check the answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from geomoat.arrays import DROPPED, Floats, Ints
from geomoat.catalog import Catalog
from geomoat.check import guard, tally
from geomoat.check.balance import judge_balance
from geomoat.commands import growth, shortfalls
from geomoat.commands.attempts import Attempt, Trial, attempt
from geomoat.errors import InfeasibleError, InputError
from geomoat.outcome import Assignment, Outcome
from geomoat.output import check_destination
from geomoat.problem import Problem
from geomoat.problem.build import build_problem, split_names_of
from geomoat.problem.separation import Links, separation_of
from geomoat.progress import working
from geomoat.reading import read_catalog, read_footprints
from geomoat.result import Result, finish
from geomoat.settings import Settings
from geomoat.workers import cluster


@dataclass(frozen=True)
class Solved:
    """An attempt, with what the way of choosing its buffer adds to the outcome."""

    attempt: Attempt
    misses: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    figures: dict[str, Any] = field(default_factory=dict)
    distances: dict[str, Floats] = field(default_factory=dict)
    range: Any = None


def split(*inputs: object, **options: Any) -> Result:
    """Split files or tables in memory. The keywords are the flags of `geomoat split`, with `_` for `-`."""
    return run(inputs, Settings.parse("split", options))


def run(inputs: Sequence[object], settings: Settings) -> Result:
    settings = growth.inherit(settings)
    check_destination(settings)
    with cluster(settings.scheduler):
        catalog = read_catalog(inputs, settings)
        check_destination(settings, catalog)
        return finish(plan(catalog, settings))


def plan(catalog: Catalog, settings: Settings) -> Outcome:
    """A checked split of a catalogue."""
    separation = separation_of(catalog, settings)
    splits = split_names_of(catalog, settings)

    @cache
    def fixed_at(buffer: float) -> growth.Fixed:
        return growth.fix(catalog, settings, splits, replace(separation, buffer=buffer))

    # Unlabelled items that no split may take are no part of the problem: they have no targets, and are not drops.
    items, allowed = None, None if catalog.unlabelled is None else fixed_at(separation.buffer).allowed
    if catalog.unlabelled is not None and allowed is not None:
        items = np.flatnonzero(~catalog.unlabelled | allowed.any(axis=1))
    usable = catalog if items is None else catalog.take(items)
    problem, measure_names = build_problem(usable, settings, separation if items is None else separation.take(items))
    shortfalls.refuse_hopeless(problem, settings)

    def posed(buffer: float) -> Problem:
        fixed = fixed_at(buffer) if items is None else fixed_at(buffer).take(items)
        return replace(problem, separation=fixed.separation, allowed=fixed.allowed, pinned=fixed.pinned)

    solved = _solved(usable, settings, posed(separation.buffer), posed)
    return _checked(catalog, settings, solved, measure_names, fixed_at(solved.attempt.buffer), items)


def _solved(catalog: Catalog, settings: Settings, problem: Problem, posed: Callable[[float], Problem]) -> Solved:
    def trial(buffer: float, effort: float, max_drop: float = problem.max_drop) -> Attempt:
        limited = replace(posed(buffer), max_drop=max_drop)
        if settings.method != "regions":
            return attempt(limited, settings.method, settings.seed, settings.effort * effort)
        from geomoat.solve.regions import recipe

        counts = settings.regions_per_project, settings.validation_regions, settings.test_regions
        return Attempt.of(limited, recipe(limited, settings.seed, *counts))

    if settings.target_area is not None:
        return _matching_area(problem, settings)
    if catalog.footprints is None or settings.buffer is not None:
        return _at_given_buffer(problem, settings, trial)
    from geomoat.commands.choose_buffer import choose_buffer, default_max_drop

    most = default_max_drop(problem) if settings.max_drop is None else settings.max_drop
    chosen, found, misses = choose_buffer(catalog, problem, partial(trial, max_drop=most), most, settings.seed)
    if chosen.lost > most:
        misses += (shortfalls.too_many_drops(chosen, settings, most),)
    figures = found.figures | {"correlation_at_gap": found.correlation_at(chosen.buffer)}
    return Solved(chosen, misses, found.notes, figures, range=found)


def _at_given_buffer(problem: Problem, settings: Settings, trial: Trial) -> Solved:
    try:
        found = trial(problem.separation.buffer, 1.0)
    except InfeasibleError as error:
        raise InfeasibleError(f"{error}{shortfalls.narrower_buffer(problem, trial)}") from error
    if found.lost > problem.max_drop:
        remedy = "" if settings.as_published else shortfalls.narrower_buffer(problem, trial)
        return Solved(found, (shortfalls.too_many_drops(found, settings, problem.max_drop, remedy),))
    is_off = found.breach and not settings.as_published
    return Solved(found, shortfalls.off_size(found, settings, trial) if is_off else ())


def _matching_area(problem: Problem, settings: Settings) -> Solved:
    from geomoat.commands.target_area import match_area

    if settings.buffer is not None or settings.method != "search" or problem.separation.footprints is None:
        raise InputError("--target-area chooses the separation of located items: leave out --buffer and --method.")
    if settings.within or settings.regions > 1:
        raise InputError("--target-area decides where the held-out items lie: leave out --within and --regions.")
    matched = match_area(problem, read_footprints(settings.target_area, settings), settings.seed, settings.effort)
    found = Attempt.of(matched.problem, matched.solution)
    if found.lost > problem.max_drop:
        shortfalls.too_many_drops(found, settings, problem.max_drop)
    return Solved(found, (), tuple(matched.notes), dict(matched.figures), dict(matched.distances))


def _checked(
    catalog: Catalog,
    settings: Settings,
    solved: Solved,
    measure_names: tuple[str, ...],
    fixed: growth.Fixed,
    items: Ints | None,
) -> Outcome:
    working("Checking the split")
    problem, solution = solved.attempt.problem, solved.attempt.solution
    separation, labels = fixed.separation, solution.labels
    cuts, by_feature = solved.attempt.exclusions, solution.by_feature
    if items is not None:
        labels, cuts = np.full(len(catalog), DROPPED), [items[cut] for cut in cuts]
        labels[items] = solution.labels
        by_feature = None if by_feature is None else np.isin(np.arange(len(catalog)), items[by_feature])
    assignment = Assignment(
        problem.splits,
        labels,
        None,
        separation.groups,
        dict(zip(problem.splits, cuts, strict=False)),
        training=problem.splits[problem.main],
    )
    findings = guard(
        fixed.separation,
        assignment,
        fixed.allowed,
        fixed.pinned,
        Links.of(catalog, settings),
        as_published=settings.as_published,
    )
    reasons = findings.reasons if fixed.reasons is None else pc.coalesce(fixed.reasons, findings.reasons)
    if by_feature is not None:
        reasons = pc.if_else(by_feature, "shared_feature", reasons)
    judged = judge_balance(problem, measure_names, solution.labels)
    assignment = replace(assignment, reasons=reasons)
    figures: dict[str, Any] = {**tally(assignment), **findings.figures, **judged.figures, **solved.figures}
    figures |= {
        "bound": min(solution.bound, judged.figures["error"]),
        "optimal": bool(solution.optimal or not judged.figures["error"]),
    }
    if problem.folds:
        figures["cut_share"] = sum(map(len, cuts)) / problem.folds / len(problem)
    misses = (
        *shortfalls.idle_options(catalog, settings),
        *solved.misses,
        *judged.misses,
        *shortfalls.poor_balance(solved.attempt),
        *shortfalls.rare_classes(problem, measure_names, judged.balance.actual),
        *shortfalls.few_places(problem, figures["places"]),
    )
    return Outcome(
        settings,
        catalog,
        findings.verdict,
        figures,
        assignment,
        judged.balance,
        misses,
        (*_remarks(problem, figures), *fixed.notes, *solved.notes),
        distances=solved.distances or findings.distances,
        range=solved.range,
        vanished=fixed.vanished,
    )


def _remarks(problem: Problem, figures: dict[str, Any]) -> list[str]:
    quality = "proven optimal" if figures["optimal"] else f"lower bound {figures['bound']:.4g}, not proven optimal"
    remarks = [
        f"Totals miss their targets by {figures['error'] / np.count_nonzero(problem.goal.target):.1%} on average "
        f"(summed error {figures['error']:.4g}; {quality})."
    ]
    if figures["dropped"]:
        causes = ", ".join(f"{cause} {count:,}" for cause, count in figures["drop_reasons"].items())
        remarks.append(f"Dropped {figures['dropped']:,} items ({figures['dropped_share']:.1%}). Reasons: {causes}.")
    if figures.get("cut_share"):
        remarks.append(f"Each fold's training side loses {figures['cut_share']:.1%} of the items on average.")
    if count := figures["drop_reasons"].get("unlabelled"):
        remarks.append(
            f"{count:,} items were published without labels, so they are left out and not taken for background. "
            "If they are the input's test set, --keep test keeps them as that."
        )
    held_out = figures["places"]
    if held_out and not problem.folds:
        remarks.append("Separate places: " + ", ".join(f"{name} {count:,}" for name, count in held_out.items()) + ".")
    if held_out.get("test") == 1 and problem.regions == 1:
        remarks.append("The test set is a single place, so its score may be peculiar to it. --regions 3 asks for more.")
    return remarks
