"""`geomoat score`: how good a model is on the held-out items, and how sure that is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from geomoat.compute.sparse import join_groupings
from geomoat.ingest import match_ids, read_manifest
from geomoat.ingest.assignments import FOLD_NAME, of_one_kind, partition_of_manifest
from geomoat.model.arrays import Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, option
from geomoat.model.errors import InputError
from geomoat.model.figures import Figures
from geomoat.model.options import Request
from geomoat.model.outcome import Outcome
from geomoat.model.partition import Partition
from geomoat.model.stages import GivenSplitOptions, Needs, OutputOptions, SeparationOptions
from geomoat.model.stored import MANIFEST, repeat_name
from geomoat.problem.separation import Links
from geomoat.report.scores import SCORE_REPORT, score_sections
from geomoat.store.inheritance import inherited_options
from geomoat.store.record import Record, record_beside
from geomoat.store.writing import Contents, write_tables
from geomoat.verify.scoring import summary
from geomoat.verify.scoring.options import ScoreOptions
from geomoat.verify.scoring.predictions import read_predictions
from geomoat.verify.scoring.scores import Split, score_models
from geomoat.workflows.commands import WITHHOLD
from geomoat.workflows.inputs import read_inputs
from geomoat.workflows.result import Result, with_report

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TABLES = ("scores", "differences", "by_distance")


class Scores(Result):
    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the score against the distance from training."""
        from geomoat.report.figure import plot

        chart = next((each.chart for each in score_sections(self.outcome) if each.chart), None)
        if chart is None:
            raise InputError("There is nothing to plot: the scored items have no range of distances from training.")
        return plot(self.outcome, ax, chart)

    def write(self, folder: str | PathLike[str], **options: Any) -> Path:
        _refuse_split_folder(Path(folder).expanduser())
        return super().write(folder, **options)


def run(inputs: Sequence[object], request: Request) -> Result:
    manifest, options = request.options(GivenSplitOptions).manifest, request.options(ScoreOptions)
    if manifest is None or not options.predictions:
        raise InputError(
            f"score needs {option('manifest')}, the split's folder, and {option('predictions')}, a table of ids with "
            "the model's predictions."
        )
    _refuse_split_folder(request.options(OutputOptions).output_dir)
    given = frozenset(request.given)
    record = Record.of(manifest.outcome) if isinstance(manifest, Result) else record_beside(manifest)
    if record and record.command != WITHHOLD.name:  # whose options describe its plots, not any file of its
        request = request.inheriting(inherited_options(record, request))
    catalog = read_inputs(inputs, request, Needs(scenes=True), writes_manifest=False)
    target, models = read_predictions(catalog, options, request.given["predictions"], given)

    repeats = np.unique(np.concatenate([model.repeats for model in models])).tolist() or [1]
    partitions = {repeat: _partition(catalog, _manifest_of(repeat, manifest, record)) for repeat in repeats}
    first = partitions[repeats[0]]
    groups = Links.of(catalog, request.options(SeparationOptions)).groups()
    if record and "group" in first.columns and not first.columns["group"].null_count:
        groups = join_groupings(groups, np.asarray(first.columns["group"].dictionary_encode().indices))
    buffer = record.figures.get("buffer") if record else None
    found = score_models(catalog, Split(partitions, groups, buffer), target, models)

    figures = Figures(own=found)
    rows = figures.as_json()
    outcome = Outcome(
        request,
        catalog,
        tuple(summary.verdict(found)),
        figures,
        misses=tuple(summary.misses(found, catalog)),
        notes=(*summary.notes(found, catalog), *_notes(record, first, repeats)),
        listings=tuple(summary.listings(found, catalog)),
        tables={stem: pa.Table.from_pylist(rows[stem]) for stem in TABLES if rows[stem]},
    )
    contents = with_report(Contents((write_tables,), has_manifest=False), SCORE_REPORT)
    return Scores(outcome, contents).write_if_requested()


def _refuse_split_folder(folder: Path | None) -> None:
    if folder and (folder / MANIFEST).exists():
        raise InputError(
            f"{folder} holds a split, which scores never replace. "
            f"Choose another folder, such as {option('output_dir', f'{folder.resolve()}_score')}."
        )


def _manifest_of(repeat: int, manifest: object, record: Record | None) -> object:
    if repeat == 1:
        return manifest
    if isinstance(manifest, Result) and 1 < repeat <= len(manifest.repeats):
        return manifest.repeats[repeat - 1]
    if record and isinstance(manifest, Path) and (folder := record.folder / repeat_name(repeat)).is_dir():
        return folder
    raise InputError(f"The predictions have a repeat {repeat}, so {option('manifest')} must be a split with as many.")


def _partition(catalog: Catalog, manifest: object) -> Partition:
    """The split of a result, of an output folder, or of a table of ids and splits."""
    table = manifest.manifest if isinstance(manifest, Result) else manifest
    table = of_one_kind(read_manifest(table, catalog.options.encoding, catalog.ids), catalog)
    items = match_ids(catalog.ids, table["id"])
    if isinstance(manifest, Result) and (made := manifest.outcome.partition):
        ours = match_ids(catalog.ids, manifest.outcome.catalog.ids)
        if (ours < 0).all() and (by_row := _same_places(catalog, manifest.outcome.catalog)) is not None:
            items = ours = by_row
        moved = {name: ours[each.excluded] for name, each in made.folds.items()}
        exclusions = {name: each[each >= 0] for name, each in moved.items()}
        return partition_of_manifest(catalog, table, items, made.splits, made.training[0], exclusions)
    if record := record_beside(manifest):
        return partition_of_manifest(catalog, table, items, record.splits, record.training, record.exclusions(catalog))
    return partition_of_manifest(catalog, table, items, exclusions=_bare_folds(table))


def _same_places(catalog: Catalog, other: Catalog) -> Ints | None:
    """The item for each of the other's, if both have the same place in every row, as a splitter has of its table."""
    ours, theirs = np.concatenate(catalog.row_items), np.concatenate(other.row_items)
    if (
        catalog.footprints is None
        or other.footprints is None
        or not len(catalog) == len(ours) == len(other) == len(theirs)
    ):
        return None
    is_same = np.array_equal(catalog.footprints.centres[ours], other.footprints.centres[theirs])
    return ours[np.argsort(theirs)] if is_same else None


def _bare_folds(table: pa.Table) -> dict[str, Ints]:
    """The splits that are named as folds, with nothing cut from their training. Two bare numbers are not folds."""
    folds = sorted(filter(FOLD_NAME.fullmatch, table["split"].unique().to_pylist()))
    return dict.fromkeys(folds if len(folds) > 2 or not all(map(str.isdigit, folds)) else (), np.empty(0, np.int64))


def _notes(record: Record | None, partition: Partition, repeats: list[int]) -> Iterator[Diagnostic]:
    if record is None and partition.folds:
        template = (
            "The manifest has no split.json, so the baseline and the distances take each fold to train on all others."
        )
        yield Diagnostic("bare_folds", template)
    if record and record.content and repeats == [1] and (record.folder / repeat_name(2)).is_dir():
        yield Diagnostic("first_repeat", "Only the first set of folds was scored. A column 'repeat' names the others.")
