"""What every command returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from geomoat.compute.workers import using_scheduler
from geomoat.io import manifest as tables
from geomoat.io.datasets.dataset import Dataset
from geomoat.model.arrays import Ints
from geomoat.model.errors import InputError
from geomoat.model.outcome import Outcome
from geomoat.model.partition import Partition
from geomoat.model.stages import OutputOptions
from geomoat.report.methods import ReportKind
from geomoat.store.history import history_of, with_all_columns
from geomoat.store.record import Record, StoredSplit
from geomoat.store.writing import Contents, write_folder

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Result:
    """A split, an audit or a range. Its tables are Arrow's: see their `to_pandas()` and `to_pylist()`."""

    def __init__(self, outcome: Outcome, contents: Contents | None = None, later: Sequence[Result] = ()) -> None:
        self.outcome, self.contents, self._later = outcome, contents or Contents(), later

    @property
    def repeats(self) -> tuple[Result, ...]:
        """Each set of folds that `repeats=` asked for, this one first."""
        return (self, *self._later)

    @cached_property
    def figures(self) -> Mapping[str, Any]:
        """What the command line prints as JSON."""
        return self.outcome.figures.as_json()

    @property
    def tables(self) -> Mapping[str, pa.Table]:
        """The command's own tables, such as an audit's leaks, by the stem of their files."""
        return self.outcome.tables

    @cached_property
    def manifest(self) -> pa.Table:
        """Every item's id, split, reason and group, sorted by id."""
        return tables.manifest(self.outcome.catalog, self._partition)

    @cached_property
    def summary(self) -> pa.Table:
        """Each split's items, objects and classes, beside their targets."""
        return tables.summary(self.outcome.catalog, self._partition, self.outcome.balance)

    @cached_property
    def indices(self) -> dict[str, Ints]:
        """Each split's row positions in the input, for `table.iloc[...]`. Several inputs count on from each other.

        A fold has two entries, as in 'fold_1_train' and 'fold_1_test'. The rows of dropped items are in none.
        """
        catalog = self.outcome.catalog
        sources = tables.rows_by_split(catalog, self._partition)
        starts = np.cumsum([0, *map(len, catalog.row_items[:-1])])
        return {
            name: np.concatenate([rows[name] + start for rows, start in zip(sources, starts, strict=True)])
            for name in sources[0]
        }

    @cached_property
    def item_ids(self) -> list[str]:
        """Each item's id once, in the input's order: that of a dataset's images, or of the first row of each item."""
        ids: list[str] = self.outcome.catalog.ids.take(self._items_in_input_order).to_pylist()
        return ids

    @cached_property
    def item_indices(self) -> dict[str, list[int]]:
        """Each split's positions in `item_ids`, one for each item, as PyTorch's `Subset` takes them.

        A fold has two entries, as in 'fold_1_train' and 'fold_1_test'. Dropped items are in none.
        """
        order = self._items_in_input_order
        return {name: np.flatnonzero(flags[order]).tolist() for name, flags in self._partition.subsets().items()}

    @cached_property
    def _items_in_input_order(self) -> Ints:
        catalog = self.outcome.catalog
        listed = [
            items[np.argsort(source.row_images)] if isinstance(source, Dataset) else items
            for source, items in zip(catalog.sources, catalog.row_items, strict=True)
        ]
        # An item that no row stands for comes last.
        items, first = np.unique(np.concatenate([*listed, np.arange(len(catalog))]), return_index=True)
        return np.argsort(first[items >= 0])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the map, or for a range the variogram, or without locations the balance.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.
        """
        from geomoat.report.figure import plot

        return plot(self.outcome, ax)

    def write(
        self,
        folder: str | PathLike[str],
        *,
        overwrite: bool | None = None,
        to: str | Sequence[str] | None = None,
        copy: bool | None = None,
        no_report: bool | None = None,
    ) -> Path:
        """Write the output folder, whole or not at all, and return its path.

        Parameters
        ----------
        folder : str or path
            A new or empty folder, or one that geomoat wrote.
        overwrite, to, copy, no_report : optional
            As for `geomoat.split`. Those that are not given stay as the run had them.
        """
        given = {"overwrite": overwrite, "to": to, "copy": copy, "no_report": no_report}
        options = self.outcome.request.options(OutputOptions)
        options = options.adopting({name: value for name, value in given.items() if value is not None})
        with using_scheduler(options.scheduler):
            write_folder(self.outcome, self.contents, options, path := Path(folder).expanduser())
        return path

    def write_if_requested(self) -> Result:
        """The last step of a command: the folder is written if the options name one."""
        if folder := self.outcome.request.options(OutputOptions).output_dir:
            self.write(folder)
        return self

    def as_stored(self) -> StoredSplit:
        """What the output folder would hand on to a run that extends it."""
        history = partial(history_of, self.outcome, self.contents.vanished, self.contents.dropped_as)
        return StoredSplit(self.manifest, Record.of(self.outcome), lambda: with_all_columns(history()))

    @property
    def _partition(self) -> Partition:
        if self.outcome.partition is None:
            raise InputError(f"{self.outcome.request.command.name} made no split. What it found is in `figures`.")
        return self.outcome.partition

    def __repr__(self) -> str:
        outcome = self.outcome
        lines = [f"geomoat {outcome.request.command.name}: {outcome.catalog.description}", *map(str, outcome.misses)]
        lines.append(" ".join(map(str, outcome.verdict)))
        if outcome.partition is None:
            return "\n".join([*lines, "See .figures, .tables, .plot() and .write(folder)."])
        sizes = zip(self.summary["split"].to_pylist(), self.summary["items"].to_pylist(), strict=True)
        if not outcome.partition.has_too_many_to_show:
            lines.append("Items: " + ", ".join(f"{name} {size:,}" for name, size in sizes))
        return "\n".join(
            [*lines, "See .manifest, .summary, .indices, .item_indices, .figures, .plot() and .write(folder)."]
        )


def with_report(contents: Contents, kind: ReportKind) -> Contents:
    return replace(contents, writers=(*contents.writers, partial(_write_report, kind)))


def _write_report(kind: ReportKind, outcome: Outcome, options: OutputOptions, folder: Path) -> None:
    if not options.no_report:
        from geomoat.report.document import write_report

        write_report(outcome, kind, folder)
