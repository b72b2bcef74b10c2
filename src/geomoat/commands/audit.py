"""`audit`: measure the leaks and the balance of a split made elsewhere."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat import output, reading
from geomoat.arrays import DROPPED
from geomoat.catalog import Catalog
from geomoat.check.balance import judge_balance
from geomoat.check.claims import too_near
from geomoat.check.copying import copy_scores
from geomoat.check.layout import Layout
from geomoat.check.leaks import Leaks, find_leaks
from geomoat.check.promises import clean_verdict, measure
from geomoat.commands.given_split import GivenSplit, given_split, with_stored, withheld_catalog
from geomoat.errors import InputError, joined, listing
from geomoat.outcome import Assignment, Balance, Outcome
from geomoat.output.record import stored_beside
from geomoat.problem import Separation
from geomoat.problem.build import build_problem
from geomoat.problem.separation import separation_of
from geomoat.progress import working
from geomoat.reading.repeats import repeated_rows
from geomoat.result import Result, finish
from geomoat.settings import Settings
from geomoat.settings.roles import training_split
from geomoat.workers import cluster

if TYPE_CHECKING:
    from geomoat.variogram import RangeEstimate

MOST_TOLD = 4
"""Splits that a summary speaks of one by one."""
HOW_THEY_LEAK = {
    "same_id": "are also",
    "overlap": "overlap",
    "buffer": "lie within the buffer of",
    "group": "share a group with",
    "shared_feature": "share a feature with",
}


def audit(*inputs: object, **options: Any) -> Result:
    """Measure the leaks and balance of a split. The keywords are the flags of `geomoat audit`.

    `figures["leaking"]` counts each held-out split's items that leak against train, and `tables["leaks"]` lists them.
    With `repair=True` the result is the mended split.
    """
    return run(inputs, Settings.parse("audit", options))


def run(inputs: Sequence[object], settings: Settings) -> Result:
    with cluster(settings.scheduler):
        return _run(inputs, settings)


def _run(inputs: Sequence[object], settings: Settings) -> Result:
    if settings.repair_test and not settings.repair:
        settings = settings.changed(repair=True)
    if len(settings.given.keys() & {"manifest", "list", "split_column"}) > 1:
        raise InputError("Give the split in one way: --split-column, --manifest or --list.")
    stored = stored_beside(settings.manifest)
    settings = with_stored(settings, stored)
    output.check_destination(settings)
    if stored and stored.command == "withhold":
        if settings.repair:
            raise InputError("To mend a split of plots and missions, run geomoat withhold again with --extend.")
        catalog, settings = withheld_catalog(inputs, settings, stored), settings.changed(balance=None)
    else:
        catalog = reading.read_catalog(inputs, settings)
    output.check_destination(settings, catalog)
    given = given_split(catalog, settings, stored)
    separation = separation_of(catalog, settings, np.flatnonzero(given.layout.labels != DROPPED))
    shares = _shares(given.layout, settings)
    given = given._replace(layout=replace(given.layout, chosen=training_split(shares)))
    outcome = _examined(catalog, settings, separation, given, shares)
    if settings.repair:
        from geomoat.commands.repair import repaired

        outcome = repaired(outcome, separation, given, shares)
    return finish(outcome)


def _shares(layout: Layout, settings: Settings) -> dict[str, float]:
    """What each split was meant to hold: --ratios, matched by name or else by order, or what it does hold."""
    sizes = {name: len(items) for name, items in layout.members.items()}
    if settings.ratios is None:
        return {name: size / sum(sizes.values()) for name, size in sizes.items()}
    if settings.ratios.keys() == sizes.keys():
        return {name: settings.ratios[name] for name in sizes}
    has_names = isinstance(settings.given["ratios"], Mapping) or "=" in str(settings.given["ratios"])
    if has_names or len(settings.ratios) != len(sizes):
        raise InputError(f"--ratios must give a share to each of the splits, which are {listing(sizes, 12)}.")
    return dict(zip(sizes, settings.ratios.values(), strict=True))


def _examined(
    catalog: Catalog, settings: Settings, separation: Separation, given: GivenSplit, shares: dict[str, float]
) -> Outcome:
    layout, footprints = given.layout, catalog.footprints
    working("Looking for leaks")
    leaks = find_leaks(separation, layout)
    spacing, distances = measure(separation, layout)
    problem, measures = build_problem(catalog, settings, separation, shares)
    problem.goal.needed[:] = 0  # every missing class is told below, however rare
    balance = judge_balance(problem, measures, layout.labels)
    missing = _missing_classes(catalog, layout, balance.balance)
    estimate = _estimate(catalog, settings)
    figures = {
        "items": len(catalog),
        "sizes": {name: len(items) for name, items in layout.members.items()},
        "leaking": {name: len(found.items) for name, found in leaks.into_training.items()},
        "leaking_by_kind": {name: found.by_kind() for name, found in leaks.into_training.items()},
        "offending": len(leaks),
        **spacing,
        **balance.figures,
        **(_nearness(separation, layout, estimate) if estimate else {}),
        "missing_classes": missing,
        "copy_nearest": copy_scores(catalog, layout),
        "repeated_rows": repeated_rows(catalog, settings),
        "repeated_entries": given.repeats,
        "unlisted": int(given.unlisted.sum()),
        "unknown_ids": len(given.unknown),
        "dropped": int(np.sum(layout.labels == DROPPED) - given.unlisted.sum()),
    }
    tables = {
        "leaks": leaks.table(catalog.ids, footprints.unit if footprints is not None else ""),
        "unlisted_ids": pa.table({"id": pc.filter(catalog.ids, given.unlisted)}),
        "unknown_ids": given.unknown,
    }
    return Outcome(
        settings,
        catalog,
        _leak_verdict(leaks) if len(leaks) else clean_verdict(separation, layout, spacing["gap"]),
        figures,
        Assignment(
            tuple(layout.members),
            layout.labels,
            groups=separation.groups,
            exclusions=layout.cuts,
            training=layout.train[0],
        ),
        balance.balance,
        misses=(*_misses(catalog, given, missing), *balance.misses),
        notes=tuple(_notes(catalog, figures)),
        tables={stem: table for stem, table in tables.items() if len(table)},
        distances=distances,
        range=estimate,
        exit_status=int(len(leaks) > 0),
    )


def _estimate(catalog: Catalog, settings: Settings) -> RangeEstimate | None:
    if settings.buffer is not None or catalog.footprints is None or not (catalog.classes or catalog.values):
        return None
    from geomoat import variogram

    return variogram.estimate(catalog, settings.seed)


def _nearness(separation: Separation, layout: Layout, estimate: RangeEstimate) -> dict[str, Any]:
    if not (reach := estimate.range):
        return estimate.figures
    near = {name: too_near(separation, layout.members[name], layout.training(name), reach) for name in layout.held_out}
    return estimate.figures | {"within_range": {name: int(flags.sum()) for name, flags in near.items()}}


def _leak_verdict(leaks: Leaks) -> str:
    layout = leaks.layout
    found = {name: each for name, each in leaks.into_training.items() if len(each.items)}
    others = "their fold's training items" if layout.cuts else f"{layout.train[0]} items"
    if not found:
        found = {name: each for name, each in leaks.of_split.items() if len(each.items)}
        others = "items of another held-out split"
    counts = [f"{len(each.items):,} of {len(layout.members[name]):,} {name} items" for name, each in found.items()]
    counts[MOST_TOLD:] = [f"items of {len(counts) - MOST_TOLD:,} more splits"] * (len(counts) > MOST_TOLD)
    ways = [phrase for kind, phrase in HOW_THEY_LEAK.items() if any(kind in each.by_kind() for each in found.values())]
    return f"The split leaks: {joined(counts)} {joined(ways, 'or')} {others}."


def _missing_classes(catalog: Catalog, layout: Layout, balance: Balance) -> dict[str, list[str]]:
    counts = balance.actual[:, 1 : 1 + len(catalog.classes)]
    absent = dict(zip(layout.members, (counts == 0) & counts.any(axis=0), strict=True))
    return {name: [catalog.classes[c] for c in np.flatnonzero(flags)] for name, flags in absent.items() if flags.any()}


def _misses(catalog: Catalog, given: GivenSplit, missing: dict[str, list[str]]) -> Iterator[str]:
    for name, classes in list(missing.items())[:MOST_TOLD]:
        yield f"{name} has no {listing(classes)}."
    if len(given.unknown):
        ids = listing(given.unknown["id"][:4], 3)
        yield f"Listed but not in the data, and so not checked: {ids} ({len(given.unknown):,} in all)."
    if given.unlisted.any():
        ids = listing(catalog.ids.take(np.flatnonzero(given.unlisted)[:4]), 3)
        yield f"In the data but in no split: {ids} ({given.unlisted.sum():,} in all)."


def _notes(catalog: Catalog, figures: dict[str, Any]) -> Iterator[str]:
    for name, score in list(figures["copy_nearest"].items())[:MOST_TOLD]:
        yield (
            f"Copying the nearest training item predicts {score['of']} in {name} with R² {score['r2']:.2f}; "
            f"the training mean scores {round(score['r2_of_training_mean'], 2) + 0:.2f}."
        )
    near = [f"{count:,} of {name}" for name, count in figures.get("within_range", {}).items() if count]
    if near and catalog.footprints is not None:
        buffer = catalog.footprints.as_option(float(f"{figures['range_m']:.3g}"))
        yield (
            f"Items within the estimated range, {catalog.footprints.show(figures['range_m'])}, of training data: "
            f"{', '.join(near[:MOST_TOLD])}. That fails the audit only with --buffer {buffer}."
        )
    if figures["repeated_rows"]:
        yield f"Rows that repeat another row: {figures['repeated_rows']:,}."
    if figures["repeated_entries"]:
        yield f"Entries that list an item for the same split again: {figures['repeated_entries']:,}."
