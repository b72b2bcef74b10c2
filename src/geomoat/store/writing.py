"""Writes a run's files into its output folder."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from geomoat.compute.workers import on_threads
from geomoat.io import manifest as tables
from geomoat.io.exporters import check_exports, export
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import working
from geomoat.model.options import Request
from geomoat.model.outcome import Outcome
from geomoat.model.stages import OutputOptions
from geomoat.model.stored import EXCLUSIONS, FOLD_IDS, HISTORY, MANIFEST, RECORD, REPORT, SUMMARY, VANISHED
from geomoat.store.csv import read_assignments, write_exact, write_for_reading
from geomoat.store.folder import check_folder, check_inputs, replacing
from geomoat.store.history import write_history
from geomoat.store.inputs import inputs_of
from geomoat.store.labels import write_labels
from geomoat.store.record import Record, describe_source, write_record

Writer = Callable[[Outcome, OutputOptions, Path], None]
"""Writes some of a run's files into a folder."""


def write_splits(outcome: Outcome, options: OutputOptions, folder: Path) -> None:
    """Write each split in the format of the input, with its labels, and in the formats that were asked for."""
    catalog, partition = outcome.catalog, outcome.partition
    assert partition is not None
    # Training comes first, which tells a format with fixed roles what a split of another name is for.
    rows = (
        dict(sorted(each.items(), key=lambda part: part[0] not in partition.training))
        for each in tables.rows_by_split(catalog, partition)
    )
    parts = list(zip(catalog.sources, rows, strict=True))
    for kind in dict.fromkeys(type(source) for source in catalog.sources):
        kind.write([part for part in parts if type(part[0]) is kind], folder, copy=options.copy)
    write_labels(catalog, partition, folder, copy=options.copy)
    for name in dict.fromkeys(options.to):
        export(name, outcome, options, folder)


def write_tables(outcome: Outcome, options: OutputOptions, folder: Path) -> None:
    for stem, table in outcome.tables.items():
        write_for_reading(table, folder / f"{stem}.csv")


@dataclass(frozen=True)
class Contents:
    """What one command's folder holds, beside the record of the run."""

    writers: tuple[Writer, ...] = (write_splits, write_tables)
    has_manifest: bool = True
    lists_folds: bool = True
    """Whether each side of each fold gets a file of its ids."""
    vanished: pa.Table | None = None
    """For an extended split: the history of the items that its input no longer has."""
    dropped_as: str | None = None
    """The split under which dropped items were published, and so are stored in the history."""
    is_copy: bool = False
    """Whether the split was made by another run, whose history is carried over."""
    copy_of: Record | None = None

    def all_writers(self) -> Iterator[Writer]:
        yield from self.writers
        if self.has_manifest:
            yield _write_manifest
        if self.has_manifest and self.lists_folds:
            yield _write_fold_ids
        if self.has_manifest and not self.is_copy:
            yield lambda outcome, _, folder: write_history(outcome, self.vanished, self.dropped_as, folder)


def check_destination(request: Request, catalog: Catalog | None = None, *, writes_manifest: bool = True) -> None:
    """Fail before the work, where it is already known that the result could not be written."""
    if folder := request.options(OutputOptions).output_dir:
        check_folder(folder)
        check_inputs(folder, partial(inputs_of, request, catalog), keeps_manifest=writes_manifest)
    if catalog is not None:
        check_exports(request.options(OutputOptions).to, catalog)


def write_folder(outcome: Outcome, contents: Contents, options: OutputOptions, folder: Path) -> None:
    """Write the whole output folder, or nothing."""
    working(f"Writing {folder}")
    inputs = partial(inputs_of, outcome.request, outcome.catalog)
    extends = partial(_extends, outcome, contents.vanished)
    with replacing(folder, overwrite=options.overwrite, inputs=inputs, extends=extends) as staged:
        write_files(outcome, contents, options, staged)


def write_files(outcome: Outcome, contents: Contents, options: OutputOptions, folder: Path) -> None:
    """Fill an empty folder."""
    sources: list[dict[str, Any]] = []
    jobs: list[Callable[[], None]] = [partial(write, outcome, options, folder) for write in contents.all_writers()]
    jobs.append(lambda: sources.extend(map(describe_source, outcome.catalog.sources)))
    on_threads(lambda job: job(), jobs)
    write_record(outcome, sources, folder, contents.copy_of)
    if contents.copy_of:
        _copy_original_files(contents.copy_of, sources, folder)


def _write_manifest(outcome: Outcome, options: OutputOptions, folder: Path) -> None:
    catalog, partition = outcome.catalog, outcome.partition
    assert partition is not None
    write_exact(tables.manifest(catalog, partition), folder / MANIFEST)
    write_for_reading(tables.summary(catalog, partition, outcome.balance), folder / SUMMARY)
    if partition.folds:
        write_exact(tables.exclusions(catalog, partition), folder / EXCLUSIONS)


def _write_fold_ids(outcome: Outcome, options: OutputOptions, folder: Path) -> None:
    catalog, partition = outcome.catalog, outcome.partition
    if partition and partition.folds:
        (folder / FOLD_IDS).mkdir()
        for name, items in partition.subsets().items():
            write_exact(pa.table({"id": catalog.ids.filter(items)}), folder / FOLD_IDS / f"{name}.csv")


def _extends(outcome: Outcome, vanished: pa.Table | None, manifest: Path) -> bool:
    """Whether each item of the manifest keeps its split or is in the history. Another run may have changed it."""
    if vanished is None or outcome.partition is None or (earlier := read_assignments(manifest)) is None:
        return False
    earlier = earlier.filter(pc.not_equal(earlier["split"], "dropped"))
    ids, now = tables.qualified_ids(earlier), tables.split_names(outcome.partition)
    stays = pc.equal(now.take(pc.index_in(ids, outcome.catalog.ids.cast(pa.string()))), earlier["split"])
    is_in_history = pc.is_in(ids, vanished["id"].combine_chunks())  # its id may now be another image's
    return bool(pc.all(pc.or_kleene(stays.fill_null(False), is_in_history)).as_py())


def _copy_original_files(original: Record, sources: list[dict[str, Any]], folder: Path) -> None:
    """Copy the original run's history, and its record, summary and report if they are still true."""
    is_same = original.describes(sources, folder / MANIFEST)
    for name in (HISTORY, VANISHED, *([RECORD, SUMMARY, REPORT] if is_same else [])):
        if (original.folder / name).is_file():
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(original.folder / name, folder / name)
