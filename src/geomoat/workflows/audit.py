"""`geomoat audit`: measure the leaks and the balance of a split made elsewhere, and on request repair it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from geomoat.geometry import variogram
from geomoat.ingest.assignments import GivenSplit, read_given_split
from geomoat.model.arrays import DROPPED
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, joined, listing, option, working
from geomoat.model.errors import InputError
from geomoat.model.figures import Figures, RepairFigures, Tally
from geomoat.model.options import Request
from geomoat.model.outcome import IDS_ONLY, Outcome
from geomoat.model.partition import training_split
from geomoat.model.stages import GivenSplitOptions, GoalOptions, Needs, SearchOptions, SeparationOptions
from geomoat.model.values import split_names
from geomoat.problem.build import build_problem
from geomoat.problem.separation import Links, separation_of
from geomoat.report.methods import AUDIT_REPORT, REPAIR_REPORT
from geomoat.solve import repair
from geomoat.solve.candidate import Candidate
from geomoat.solve.solver import Solver
from geomoat.store.inheritance import audit_request
from geomoat.store.labels import label_notes
from geomoat.store.record import record_beside
from geomoat.store.writing import Contents, write_tables
from geomoat.verify.audit import NOTHING_BUT_IDS, audit_split, lacks_evidence, on_nearness
from geomoat.verify.balance import check_balance, unscored_classes
from geomoat.verify.check import check
from geomoat.workflows import withhold
from geomoat.workflows.commands import WITHHOLD
from geomoat.workflows.inputs import read_inputs
from geomoat.workflows.result import Result, with_report


def run(inputs: Sequence[object], request: Request) -> Result:
    if request.options(GivenSplitOptions).repair_test:
        request = request.changed(repair=True)
    if len(request.given.keys() & (ways := ("split_column", "manifest", "list"))) > 1:
        raise InputError(f"Give the split in one way: {joined(map(option, ways), 'or')}.")
    options = request.options(GivenSplitOptions)
    record = record_beside(options.manifest)
    if record and record.command == WITHHOLD.name:
        catalog, request = withhold.read_for_audit(inputs, request, record)
    else:
        request = audit_request(request, record) if record else request
        catalog = read(inputs, request)
    if options.repair and catalog.times is not None:
        raise InputError(f"A split by time cannot be repaired. Make a new one with geomoat split and {option('time')}.")
    given = read_given_split(catalog, request.options(GivenSplitOptions), record.exclusions(catalog) if record else {})
    shares = _shares(given.partition.sizes, request)
    given = given.training_on(training_split(shares))
    audited = _audit(catalog, request, given, shares)
    if options.repair:
        return Result(_repair(audited, given, shares), with_report(Contents(), REPAIR_REPORT)).write_if_requested()
    if audited.leaks and catalog.times is None and not (record and record.command == WITHHOLD.name):
        remedy = f"Add {option('repair', True)} to end them by moving or dropping as few items as possible."
        audited = replace(audited, notes=(Diagnostic("repairable", "Leaks inflate a score.", remedy), *audited.notes))
    return Result(
        audited, with_report(Contents((write_tables,), has_manifest=False), AUDIT_REPORT)
    ).write_if_requested()


def read(inputs: Sequence[object], request: Request) -> Catalog:
    return read_inputs(
        inputs,
        request,
        Needs("optional", scenes=True),
        writes_manifest=request.options(GivenSplitOptions).repair,
    )


def _shares(sizes: Mapping[str, int], request: Request) -> dict[str, float]:
    """What each split was meant to hold: the ratios, matched by name or else by order, or what it does hold."""
    ratios = request.options(GoalOptions).ratios
    if ratios is None:
        return {name: size / sum(sizes.values()) for name, size in sizes.items()}
    if ratios.keys() == sizes.keys():
        return {name: ratios[name] for name in sizes}
    has_names = isinstance(request.given["ratios"], Mapping) or "=" in str(request.given["ratios"])
    if has_names or len(ratios) != len(sizes):
        raise InputError(f"{option('ratios')} must give a share to each of the splits, which are {listing(sizes, 12)}.")
    return dict(zip(sizes, ratios.values(), strict=True))


def _audit(catalog: Catalog, request: Request, given: GivenSplit, shares: Mapping[str, float]) -> Outcome:
    separation_options, estimate = request.options(SeparationOptions), None
    separation = separation_of(catalog, separation_options, np.flatnonzero(given.partition.assignment != DROPPED))
    if separation_options.buffer is None and separation.footprints is not None and (catalog.classes or catalog.values):
        estimate = variogram.estimate(catalog, separation.groups)
    separation = separation.for_folds() if given.partition.folds else separation
    problem = build_problem(catalog, request.options(GoalOptions), separation, shares)
    return audit_split(request, catalog, given, problem, estimate)


def _repair(audited: Outcome, given: GivenSplit, shares: Mapping[str, float]) -> Outcome:
    """The audit's outcome, with the mended split in place of the given one."""
    request, catalog, leaks = audited.request, audited.catalog, audited.leaks
    try:
        split_names(list(given.partition.splits))
    except ValueError as error:
        raise InputError(f"{option('repair', True)} writes a file for each split, but {error}. Rename it.") from error
    frozen = None if request.options(GivenSplitOptions).repair_test else repair.final_test_split(given.partition)
    restrictions = repair.repair_restrictions(given.partition, given.unlisted, frozen)
    separation_options = request.options(SeparationOptions)
    # In a repair, items that were dropped may come back, and bring their links.
    separation = separation_of(
        catalog, separation_options, np.flatnonzero(~given.unlisted if leaks else given.partition.assignment >= 0)
    )
    problem = build_problem(
        catalog, request.options(GoalOptions), separation, repair.reachable_shares(shares, separation, restrictions)
    )
    folds = len(given.partition.training) if given.partition.folds else 0  # with any split that only trains
    problem = replace(problem, restrictions=restrictions, folds=folds)
    if leaks:
        working("Mending the leaks")
        search = request.options(SearchOptions)
        mended = repair.with_fewest_changes(
            problem, Solver(seed=search.seed, effort=search.effort), given.partition, frozen
        )
    else:
        mended = Candidate(problem, given.partition.assignment).partition()

    checked = check(
        separation, mended, restrictions, Links.of(catalog, separation_options), allow_needless_drops=not leaks
    )
    balanced, changes = (
        check_balance(problem, mended.assignment),
        repair.changes_table(catalog.ids, restrictions, mended),
    )
    moved = sum(split != "dropped" for split in changes["after"].to_pylist())
    assert audited.figures.audit
    changed = RepairFigures(len(changes), moved, audited.figures.audit.leaking, audited.figures)
    template = "Repaired: {moved:,} moved, {dropped:,} dropped{untouched}." if leaks else "Found nothing to repair."
    untouched = f"; {frozen} is untouched" if frozen else ""
    done = Diagnostic("repaired", template, moved=moved, dropped=len(changes) - moved, untouched=untouched)
    before = [Diagnostic("before_repair", "Before the repair: {verdict}", verdict=audited.verdict[0].cause)] * leaks
    notes = [*on_nearness(catalog, checked.partition, audited.range)]
    notes += [each for each in audited.notes if each.code not in ("baseline", "within_range")]
    verdict, status = (NOTHING_BUT_IDS, IDS_ONLY) if lacks_evidence(catalog) else (checked.verdict, 0)
    return replace(
        audited,
        verdict=(done, verdict, *unscored_classes(catalog, checked.partition, balanced.balance)),
        figures=Figures(Tally.of(checked.partition), repair=changed, spacing=checked.spacing, balance=balanced.errors),
        partition=checked.partition,
        balance=balanced.balance,
        misses=(*catalog.misses, *balanced.misses),
        notes=(*before, *notes, *label_notes(catalog, checked.partition)),
        tables={**audited.tables, "changes": changes},
        distances=checked.distances,
        exit_status=status,
    )
