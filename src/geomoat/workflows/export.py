"""`geomoat export`: the files of a saved manifest, written again or in another format."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from geomoat.ingest import match_ids, read_manifest
from geomoat.ingest.assignments import of_one_kind, partition_of_manifest
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, joined, listing, option, titled
from geomoat.model.errors import InputError
from geomoat.model.figures import Figures
from geomoat.model.options import Request
from geomoat.model.outcome import Origin, Outcome
from geomoat.model.stages import EXPORTS, GivenSplitOptions, Needs, OutputOptions
from geomoat.model.stored import repeat_name
from geomoat.model.values import MOST_SPLITS
from geomoat.store.inheritance import inherited_options
from geomoat.store.labels import label_notes
from geomoat.store.record import Record, record_beside
from geomoat.store.writing import Contents, write_splits
from geomoat.workflows.commands import METHODS, SPLIT, WITHHOLD
from geomoat.workflows.inputs import read_inputs
from geomoat.workflows.repeats import with_later
from geomoat.workflows.result import Result


@dataclass(frozen=True)
class ExportFigures:
    items: int
    kept: int
    dropped: int
    sizes: dict[str, int]


def run(inputs: Sequence[object], request: Request) -> Result:
    manifest = request.options(GivenSplitOptions).manifest
    if manifest is None:
        raise InputError(f"export needs {option('manifest')}: an output folder, or a file of ids and their splits.")
    record = record_beside(manifest)
    if record and record.command != WITHHOLD.name:  # whose options describe its plots, not any file of its
        request = request.inheriting(inherited_options(record, request))
    needs_locations = any(EXPORTS[name] for name in request.options(OutputOptions).to)
    catalog = read_inputs(
        inputs, request, Needs(separation=False, locations=needs_locations, positions=needs_locations)
    )
    folders, lacking = _later_repeats(record)
    first = _divided(catalog, request, manifest, record, lacking)
    later = [_divided(catalog, request, folder, record_beside(folder)) for folder in folders]
    return (with_later(first, later) if later else first).write_if_requested()


def _later_repeats(record: Record | None) -> tuple[list[Path], tuple[Diagnostic, ...]]:
    """The folders of the later sets of folds, up to the first that is missing, and a miss for that one."""
    if record is None:
        return [], ()
    folders = [record.folder / repeat_name(number) for number in range(2, int(record.options.get("repeats") or 1) + 1)]
    present = list(takewhile(Path.is_dir, folders))
    template = "The split had {repeats} sets of folds, but {folder} is missing, so only those before it are divided."
    return present, tuple(
        Diagnostic("missing_repeat", template, repeats=1 + len(folders), folder=str(folder))
        for folder in folders[len(present) :][:1]
    )


def _divided(
    catalog: Catalog, request: Request, manifest: object, record: Record | None, misses: tuple[Diagnostic, ...] = ()
) -> Result:
    """The catalogue, divided as one manifest says."""
    table = of_one_kind(read_manifest(manifest, catalog.options.encoding, catalog.ids), catalog)
    items = match_ids(catalog.ids, table["id"])
    known = (record.splits, record.training, record.exclusions(catalog)) if record else ()
    partition = partition_of_manifest(catalog, table, items, *known)

    if len(partition.splits) > MOST_SPLITS:
        raise InputError(f"The manifest has {len(partition.splits):,} folds, and at most {MOST_SPLITS:,} are written.")

    sizes, absent = partition.sizes, table["id"].filter(items < 0)
    verdict = Diagnostic(
        "exported",
        "Divided as the manifest says: {sizes}. Separation not checked again; 'geomoat audit' does that.",
        sizes=joined(f"{size:,} in {titled('split', name)}" for name, size in sizes.items()),
    )
    template = "The input lacks {count:,} of the manifest's ids: {ids}."
    notes = [Diagnostic("absent_ids", template, count=len(absent), ids=listing(absent))] * bool(absent)
    notes += label_notes(catalog, partition)
    kept = sum(sizes.values())
    figures = Figures(own=ExportFigures(len(catalog), kept, len(catalog) - kept, sizes))
    outcome = Outcome(
        request, catalog, (verdict,), figures, partition, misses=misses, notes=tuple(notes), origin=_origin(record)
    )
    return Result(outcome, Contents((write_splits,), is_copy=True, copy_of=record))


def _origin(record: Record | None) -> Origin:
    chosen = record.options if record and record.command == SPLIT.name else {}
    return Origin(METHODS.get(str(chosen.get("method"))), chosen.get("seed"), record.figures if record else None)
