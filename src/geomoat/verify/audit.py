"""The audit: the checker's measurements of a split made elsewhere, where a leak is a finding and not a fault."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.geometry.variogram import RangeEstimate
from geomoat.ingest.assignments import GivenSplit
from geomoat.ingest.hashes import repeated_rows
from geomoat.model.arrays import DROPPED
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, joined, listing, option, titled, working
from geomoat.model.figures import AuditFigures, BaselineScore, Figures, RangeFigures
from geomoat.model.options import Request
from geomoat.model.outcome import IDS_ONLY, LEAKS, Outcome
from geomoat.model.partition import Partition
from geomoat.problem import Problem
from geomoat.problem.conflicts import TooNear
from geomoat.verify.balance import absent_classes, check_balance, unlearnt_classes, unscored_classes
from geomoat.verify.baseline import baseline_scores
from geomoat.verify.check import checkable, clean_verdict, measure
from geomoat.verify.leaks import MOST_NAMED, find_leaks
from geomoat.verify.timing import measure_times

NOTHING_BUT_IDS = Diagnostic(
    "ids_only",
    "Only ids could be checked. No item is in two splits, but the splits may still show the same ground.",
    f"To check more, audit the folder that holds the images, or give locations ({option('xy')}, {option('bbox')} or "
    f"{option('images')}) or groups ({option('group')} or {option('group_pattern')}).",
    f"If the items are unrelated, say so with {option('independent', True)}.",
)


def lacks_evidence(catalog: Catalog) -> bool:
    """Whether nothing but ids can be checked, and the user has not said that there is nothing else to find."""
    return checkable(catalog) == ("ids",) and not catalog.options.independent


def audit_split(
    request: Request, catalog: Catalog, given: GivenSplit, problem: Problem, estimate: RangeEstimate | None
) -> Outcome:
    """The leaks, balance and spacing of a given split, against the rules and targets of `problem`."""
    partition, separation, footprints = given.partition, problem.separation, catalog.footprints
    working("Looking for leaks")
    leaks = find_leaks(separation, partition)
    spacing, distances = measure(separation, partition)
    spacing = replace(spacing, checked=checkable(catalog))
    if len(leaks):
        compared = Diagnostic("checked", "Checked: {what}.", what=joined(checkable(catalog)))
        verdict, status = [leaks.verdict(), *([compared] if catalog.scenes else [])], LEAKS
    elif lacks_evidence(catalog):
        verdict, status = [NOTHING_BUT_IDS], IDS_ONLY
    else:
        verdict, status = [clean_verdict(separation, partition, spacing.gap)], 0
    # Every missing class is reported below, however rare.
    goal = problem.goal._replace(needed=np.zeros_like(problem.goal.needed))
    balanced = check_balance(replace(problem, goal=goal), partition.assignment)
    absent = absent_classes(catalog, partition, balanced.balance)
    found = AuditFigures(
        items=len(catalog),
        sizes=partition.sizes,
        leaking={name: len(each.items) for name, each in leaks.into_training.items()},
        leaking_by_kind={name: leaks.by_kind(each) for name, each in leaks.into_training.items()},
        offending=len(leaks),
        missing_classes={name: sorted(classes) for name, classes in absent.items()},
        copy_nearest=baseline_scores(catalog, partition),
        repeated_rows=repeated_rows(catalog),
        repeated_entries=given.repeats,
        unlisted=int(given.unlisted.sum()),
        unknown_ids=len(given.unknown),
        dropped=int(np.sum(partition.assignment == DROPPED) - given.unlisted.sum()),
    )
    range_figures = _range_figures(catalog, partition, estimate)
    timing = None if catalog.times is None else measure_times(catalog.times, partition)
    tables = {
        "leaks": leaks.table(catalog.ids, "" if footprints is None else footprints.unit),
        "unlisted_ids": pa.table({"id": pc.filter(catalog.ids, given.unlisted)}),
        "unknown_ids": given.unknown,
    }
    return Outcome(
        request,
        catalog,
        (*verdict, *unscored_classes(catalog, partition, balanced.balance)),
        Figures(audit=found, spacing=spacing, timing=timing, balance=balanced.errors, range=range_figures),
        replace(partition, groups=separation.groups),
        balanced.balance,
        misses=(*catalog.misses, *_misses(catalog, given, absent), *balanced.misses),
        notes=(*_nearness(catalog, found.copy_nearest, range_figures), *_repeats(found)),
        tables={stem: table for stem, table in tables.items() if len(table)},
        distances=distances,
        conflicts=leaks.kinds,
        range=estimate,
        exit_status=status,
    )


def _range_figures(catalog: Catalog, partition: Partition, estimate: RangeEstimate | None) -> RangeFigures | None:
    """The range, with how many items of each held-out split lie within it of the training data."""
    if not (estimate and estimate.range) or catalog.footprints is None:
        return estimate.figures if estimate else None
    rule, members = TooNear(catalog.footprints, estimate.range), partition.members
    near = {name: int(rule.conflicts(members[name], partition.trained_on(name)).sum()) for name in partition.held_out}
    return replace(estimate.figures, within_range=near)


def _misses(catalog: Catalog, given: GivenSplit, absent: dict[str, list[str]]) -> Iterator[Diagnostic]:
    yield from (unlearnt_classes(name, absent[name]) for name in absent if name not in given.partition.held_out)
    if len(unknown := given.unknown["id"]):
        template = "Listed but not in the data, and so not checked: {ids}."
        yield Diagnostic("unknown_ids", template, ids=listing(unknown, 3), count=len(unknown))
    if len(unlisted := catalog.ids.filter(given.unlisted)):
        template = "In the data but in no split: {ids}."
        yield Diagnostic("unlisted", template, ids=listing(unlisted, 3), count=len(unlisted))


def on_nearness(catalog: Catalog, partition: Partition, estimate: RangeEstimate | None) -> Iterator[Diagnostic]:
    """What lying near the training data is worth in this split, and how many items do."""
    return _nearness(catalog, baseline_scores(catalog, partition), _range_figures(catalog, partition, estimate))


def _nearness(
    catalog: Catalog, baseline: dict[str, BaselineScore], range_figures: RangeFigures | None
) -> Iterator[Diagnostic]:
    if scores := sorted(baseline.items(), key=lambda entry: -entry[1].r2):
        each = (f"{score.r2:z.2f} in {titled('split', name)}" for name, score in scores)
        template = "Copying the nearest training item predicts {of} with R² {scores}. "
        template += "The training mean scores {mean:z.2f} at best."
        values = {"of": scores[0][1].of, "mean": max(score.r2_of_training_mean for _, score in scores)}
        yield Diagnostic("baseline", template, scores=joined(each, most=MOST_NAMED), **values)
    if range_figures:
        yield from _within_range(catalog, range_figures)


def _repeats(found: AuditFigures) -> Iterator[Diagnostic]:
    if found.repeated_rows:
        yield Diagnostic("repeated_rows", "Rows that repeat another row: {count:,}.", count=found.repeated_rows)
    if found.repeated_entries:
        template = "Entries that list an item for the same split again: {count:,}."
        yield Diagnostic("repeated_entries", template, count=found.repeated_entries)


def _within_range(catalog: Catalog, figures: RangeFigures) -> Iterator[Diagnostic]:
    counts = sorted((figures.within_range or {}).items(), key=lambda entry: -entry[1])
    near = [f"{count:,} in {titled('split', name)}" for name, count in counts if count]
    if near and figures.range_m and catalog.footprints is not None:
        buffer = catalog.footprints.as_option(float(f"{figures.range_m:.3g}"))
        yield Diagnostic(
            "within_range",
            "Spatial correlation reaches {range}. Items nearer than that to training data: {items}.",
            f"To count them as leaks, add {option('buffer', buffer)}.",
            range=catalog.footprints.show(figures.range_m),
            items=joined(near, most=MOST_NAMED),
        )
