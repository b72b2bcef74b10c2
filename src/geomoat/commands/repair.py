"""`audit --repair`: the split that keeps the promises and differs least from the given one."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from geomoat import check
from geomoat.arrays import DROPPED, Flags, Ints
from geomoat.check.balance import judge_balance
from geomoat.check.layout import Layout
from geomoat.commands.given_split import GivenSplit
from geomoat.errors import InfeasibleError, InputError
from geomoat.formats.tree import split_of_folder
from geomoat.outcome import Assignment, Outcome
from geomoat.problem import Problem, Separation
from geomoat.problem.build import build_problem
from geomoat.problem.separation import Links, separation_of
from geomoat.progress import working
from geomoat.settings.values import split_names
from geomoat.solve import solve
from geomoat.solve.exactly import clashing, fold_exclusions

DROP_SHARE = 0.01
"""A drop costs this much more than a move, so that of two equal repairs the one that keeps more wins."""
LEAST_KEPT = 0.5
"""A repair that leaves a smaller share of the training items is worse than a new split."""


def repaired(audit: Outcome, separation: Separation, given: GivenSplit, shares: dict[str, float]) -> Outcome:
    """The audit's outcome, with the mended split in place of the given one."""
    settings, catalog, layout = audit.settings, audit.catalog, given.layout
    names, previous = _file_names(layout), layout.labels
    frozen = None if settings.repair_test else _test_split(layout)
    allowed = np.repeat(~given.unlisted[:, None], len(names), axis=1)
    pinned = None
    if audit.exit_status:  # items that were dropped may come back, and bring their links
        separation = separation_of(catalog, settings, np.flatnonzero(~given.unlisted))
    if frozen is not None:
        previous = previous.copy()
        previous[layout.members[names[frozen]]] = frozen
        allowed[:, frozen], pinned = previous == frozen, np.where(previous == frozen, frozen, -1)
    problem, measures = build_problem(catalog, settings, separation, _reachable(shares, separation, allowed, pinned))
    problem = replace(problem, allowed=allowed, pinned=pinned, previous=previous, folds=len(layout.cuts))

    working("Mending the leaks")
    labels = _fewest_changes(problem, settings.seed, settings.effort) if audit.exit_status else previous
    cuts = dict(zip(layout.cuts, fold_exclusions(separation, labels, len(layout.cuts)), strict=True))
    assignment = Assignment(names, labels, groups=separation.groups, exclusions=cuts, training=layout.train[0])
    if audit.exit_status:
        _refuse_hopeless(layout, Layout.of(assignment), None if frozen is None else names[frozen])
    links = Links.of(catalog, settings)
    findings = check.guard(separation, assignment, allowed, pinned, links, as_published=not audit.exit_status)
    balance, changes = judge_balance(problem, measures, labels), _changes(catalog.ids, names, previous, labels)
    assignment = replace(assignment, reasons=findings.reasons)
    moved = int(np.sum((labels != previous) & (labels != DROPPED)))
    figures = {
        **check.tally(assignment),
        "changes": len(changes),
        "moved": moved,
        **findings.figures,
        **balance.figures,
    }
    untouched = "" if frozen is None else f"; {names[frozen]} is untouched"
    done = f"Repaired: {moved:,} moved, {len(changes) - moved:,} dropped{untouched}."
    return Outcome(
        settings,
        catalog,
        f"{done if audit.exit_status else 'Nothing needed repair.'} {findings.verdict}",
        figures | {"leaking": audit.figures["leaking"], "before": audit.figures},
        assignment,
        balance.balance,
        misses=balance.misses,
        notes=(f"Before the repair: {audit.verdict}", *audit.notes) if audit.exit_status else audit.notes,
        tables={**audit.tables, "changes": changes},
        distances=findings.distances,
        range=audit.range,
    )


def _file_names(layout: Layout) -> tuple[str, ...]:
    try:
        return split_names(list(layout.members))
    except ValueError as error:
        raise InputError(f"--repair writes a file for each split, but {error}. Rename it.") from error


def _test_split(layout: Layout) -> int | None:
    """The split named so, or the only one that is held out."""
    candidates = [name for name in layout.members if name not in layout.train]
    named = [name for name in candidates if split_of_folder(name) == "test"] or candidates
    return list(layout.members).index(named[0]) if len(named) == 1 else None


def _reachable(
    shares: dict[str, float], separation: Separation, allowed: Flags, pinned: Ints | None
) -> dict[str, float]:
    """A test set that stays as it is grows as a share of what is kept. The other splits divide the rest."""
    if pinned is None:
        return shares
    test, loose = np.flatnonzero(pinned >= 0), np.flatnonzero((pinned < 0) & allowed.any(axis=1))
    name, left = list(shares)[pinned.max()], int(np.sum(~clashing(separation, loose, test)))
    if left < len(shares) - 1:
        raise InfeasibleError(
            f"Nearly every other item leaks against {name}, so it cannot stay as it is. "
            "Pass --repair-test to let it change, or make a new split with geomoat split."
        )
    own = len(test) / (len(test) + left)
    return {split: own if split == name else share / (1 - shares[name]) * (1 - own) for split, share in shares.items()}


def _refuse_hopeless(given: Layout, mended: Layout, frozen: str | None) -> None:
    before, after = (min(len(layout.training(name)) for name in given.held_out) for layout in (given, mended))
    if after < LEAST_KEPT * before:
        other = f" Or pass --repair-test to let {frozen} change too." if frozen else ""
        raise InfeasibleError(
            f"This split is beyond repair: ending its leaks would leave {after:,} of {before:,} training items. "
            f"Make a new split with geomoat split.{other}"
        )


def _fewest_changes(problem: Problem, seed: int, effort: float) -> Ints:
    """Balance only breaks ties: all of it is worth less than one change."""
    goal = problem.goal._replace(weight=problem.goal.weight / problem.goal.weight.size / 10)
    return solve(replace(problem, goal=goal, change_cost=1.0, drop_cost=DROP_SHARE), "search", seed, effort).labels


def _changes(ids: pa.Array, names: tuple[str, ...], previous: Ints, labels: Ints) -> pa.Table:
    changed, splits = np.flatnonzero(previous != labels), pa.array(["dropped", *names])
    before, after = (splits.take(each[changed] + 1) for each in (previous, labels))
    return pa.table({"id": ids.take(changed), "before": before, "after": after})
