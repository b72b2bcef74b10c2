"""`geomoat export`: the files of a saved manifest, written again or in another format."""

from collections.abc import Sequence
from dataclasses import dataclass

from geomoat.ingest import match_ids, read_manifest
from geomoat.ingest.assignments import of_one_kind, partition_of_manifest
from geomoat.model.diagnostics import Diagnostic, joined, listing, option
from geomoat.model.errors import InputError
from geomoat.model.figures import Figures
from geomoat.model.options import Request
from geomoat.model.outcome import Origin, Outcome
from geomoat.model.stages import EXPORTS, GivenSplitOptions, Needs, OutputOptions
from geomoat.model.values import MOST_SPLITS
from geomoat.store.inheritance import inherited_options
from geomoat.store.labels import label_notes
from geomoat.store.record import Record, record_beside
from geomoat.store.writing import Contents, write_splits
from geomoat.workflows.commands import METHODS, SPLIT, WITHHOLD
from geomoat.workflows.inputs import read_inputs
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
        request = request.changed(**inherited_options(record, request))
    needs_locations = any(EXPORTS[name] for name in request.options(OutputOptions).to)
    catalog = read_inputs(
        inputs, request, Needs(separation=False, locations=needs_locations, positions=needs_locations)
    )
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
        sizes=joined(f"{size:,} in {name}" for name, size in sizes.items()),
    )
    template = "The input lacks {count:,} of the manifest's ids: {ids}."
    notes = [Diagnostic("absent_ids", template, count=len(absent), ids=listing(absent))] * bool(absent)
    notes += label_notes(catalog, partition)
    kept = sum(sizes.values())
    figures = Figures(own=ExportFigures(len(catalog), kept, len(catalog) - kept, sizes))
    outcome = Outcome(request, catalog, (verdict,), figures, partition, notes=tuple(notes), origin=_origin(record))
    return Result(outcome, Contents((write_splits,), is_copy=True, copy_of=record)).write_if_requested()


def _origin(record: Record | None) -> Origin:
    chosen = record.options if record and record.command == SPLIT.name else {}
    return Origin(METHODS.get(str(chosen.get("method"))), chosen.get("seed"), record.figures if record else None)
