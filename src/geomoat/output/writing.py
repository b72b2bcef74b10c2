"""What a run writes."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from geomoat.catalog import Catalog
from geomoat.outcome import Assignment, Outcome
from geomoat.output import tables
from geomoat.output.csv import read_assignments, write_exact, write_for_reading
from geomoat.output.folder import check_folder, check_inputs, replacing
from geomoat.output.inputs import inputs_of
from geomoat.output.memory import write_memory
from geomoat.output.record import described, stored_beside, write_record
from geomoat.output.targets import check_targets, write_target
from geomoat.progress import working
from geomoat.settings import Settings
from geomoat.settings.stored import EXCLUSIONS, FOLD_IDS, MANIFEST, MEMORY, RECORD, REPORT, SUMMARY, VANISHED
from geomoat.workers import on_threads

Writer = Callable[[Path], None]


def check_destination(settings: Settings, catalog: Catalog | None = None) -> None:
    """Fail before the work, where it is already known that the result could not be written."""
    check_targets(settings.to)
    if settings.output_dir:
        check_folder(settings.output_dir)
        check_inputs(settings.output_dir, partial(inputs_of, settings, catalog), keeps_manifest=_makes_split(settings))


def _makes_split(settings: Settings) -> bool:
    return settings.repair or settings.command not in ("audit", "range")


def write(outcome: Outcome, folder: Path, extra: Writer | None = None) -> None:
    """Write the output folder. `extra` writes a command's own files, in place of the per-split ones."""
    settings = outcome.settings
    working(f"Writing {folder}")
    inputs = partial(inputs_of, settings, outcome.catalog)
    with replacing(folder, overwrite=settings.overwrite, inputs=inputs, extends=partial(_extends, outcome)) as staged:
        sources: list[dict[str, Any]] = []
        jobs: list[Writer] = [
            *_writers(outcome, extra),
            lambda _: sources.extend(map(described, outcome.catalog.sources)),
        ]
        on_threads(lambda job: job(staged), jobs)
        write_record(outcome, sources, staged)
        if settings.command == "export":
            _carry_over(settings.manifest, sources, staged)


def _extends(outcome: Outcome, manifest: Path) -> bool:
    """Whether each item of the manifest keeps its split or is remembered. Another run may have changed it since."""
    if outcome.vanished is None or outcome.assignment is None or (earlier := read_assignments(manifest)) is None:
        return False
    earlier = earlier.filter(pc.not_equal(earlier["split"], "dropped"))
    ids, now = tables.qualified_ids(earlier), tables.split_names(outcome.assignment)
    stays = pc.equal(now.take(pc.index_in(ids, outcome.catalog.ids.cast(pa.string()))), earlier["split"])
    is_remembered = pc.is_in(ids, outcome.vanished["id"].combine_chunks())  # its id may now be another image's
    return bool(pc.all(pc.or_kleene(stays.fill_null(False), is_remembered)).as_py())


def _writers(outcome: Outcome, extra: Writer | None) -> Iterator[Writer]:
    """Jobs that can run side by side, the longest first."""
    assignment = outcome.assignment if _makes_split(outcome.settings) else None
    if extra:
        yield extra
    elif assignment:
        yield partial(_write_splits, outcome, assignment)
    if not outcome.settings.no_report and outcome.settings.command != "export":
        yield partial(_write_report, outcome)
    if assignment:
        yield partial(_write_manifest, outcome, assignment)
        yield partial(write_memory, outcome, assignment)
    yield partial(_write_tables, outcome)


def _write_splits(outcome: Outcome, assignment: Assignment, folder: Path) -> None:
    catalog, settings = outcome.catalog, outcome.settings
    # Training comes first, which tells a format with fixed roles what a split of another name is for.
    ordered = [
        dict(sorted(rows.items(), key=lambda part: part[0] != assignment.training))
        for rows in tables.rows(catalog, assignment)
    ]
    parts = list(zip(catalog.sources, ordered, strict=True))
    for kind in dict.fromkeys(type(source) for source in catalog.sources):
        kind.write([part for part in parts if type(part[0]) is kind], folder, copy=settings.copy)
    for name in dict.fromkeys(settings.to):
        write_target(name, outcome, folder)


def _write_report(outcome: Outcome, folder: Path) -> None:
    from geomoat.report import write_report

    write_report(outcome, folder / REPORT)


def _write_manifest(outcome: Outcome, assignment: Assignment, folder: Path) -> None:
    catalog = outcome.catalog
    write_exact(tables.manifest(catalog, assignment), folder / MANIFEST)
    write_for_reading(tables.summary(catalog, assignment, outcome.balance), folder / SUMMARY)
    if assignment.exclusions:
        write_exact(tables.exclusions(catalog, assignment), folder / EXCLUSIONS)
        (folder / FOLD_IDS).mkdir()
        for name, items in tables.parts(assignment).items():
            write_exact(pa.table({"id": catalog.ids.filter(items)}), folder / FOLD_IDS / f"{name}.csv")


def _write_tables(outcome: Outcome, folder: Path) -> None:
    for stem, table in outcome.tables.items():
        write_for_reading(table, folder / f"{stem}.csv")


def _carry_over(manifest: object, sources: list[dict[str, Any]], folder: Path) -> None:
    """An export keeps what --extend needs. It keeps the first run's figures and report only while they are true."""
    if stored := stored_beside(manifest):
        kept = [MEMORY, VANISHED]
        if stored.describes(sources, folder / MANIFEST):
            kept += [RECORD, SUMMARY, REPORT]
        for name in kept:
            if (stored.folder / name).is_file():
                (folder / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(stored.folder / name, folder / name)
