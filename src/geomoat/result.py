"""What the Python functions return."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from geomoat import output
from geomoat.arrays import Ints
from geomoat.errors import InputError
from geomoat.outcome import Assignment, Outcome
from geomoat.output import tables
from geomoat.workers import cluster

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Result:
    """A split, an audit or a range. Its tables are Arrow's: see their `to_pandas()` and `to_pylist()`."""

    def __init__(self, outcome: Outcome, extra: Callable[[Path], None] | None = None) -> None:
        self.outcome = outcome
        self._extra = extra

    @property
    def figures(self) -> Mapping[str, Any]:
        """What `--json` prints."""
        return self.outcome.figures

    @property
    def tables(self) -> Mapping[str, pa.Table]:
        """The command's own tables, such as an audit's leaks, by the stem of their files."""
        return self.outcome.tables

    @cached_property
    def manifest(self) -> pa.Table:
        """Every item's id, split, reason and group, sorted by id."""
        return tables.manifest(self.outcome.catalog, self._assignment)

    @cached_property
    def summary(self) -> pa.Table:
        """Each split's items, objects and classes, beside their targets."""
        return tables.summary(self.outcome.catalog, self._assignment, self.outcome.balance)

    @cached_property
    def indices(self) -> dict[str, Ints]:
        """Each split's row positions in the input, for `table.iloc[...]`. Several inputs count on from each other.

        A fold has two entries, as in 'fold_1_train' and 'fold_1_test'. The rows of dropped items are in none.
        """
        catalog = self.outcome.catalog
        sources = tables.rows(catalog, self._assignment)
        starts = np.cumsum([0, *map(len, catalog.row_items[:-1])])
        return {
            name: np.concatenate([rows[name] + start for rows, start in zip(sources, starts, strict=True)])
            for name in sources[0]
        }

    def plot(self, ax: Axes | None = None) -> Any:
        """Draw the result with Matplotlib, and return the axes."""
        from geomoat.report import plot

        return plot(self.outcome, ax)

    def write(
        self,
        folder: str | PathLike[str],
        *,
        overwrite: bool | None = None,
        to: str | Sequence[str] | None = None,
        copy: bool | None = None,
        no_report: bool | None = None,
        extra: Callable[[Path], None] | None = None,
    ) -> Path:
        """Write the output folder, whole or not at all. Options that are not given stay as the run had them."""
        path = Path(folder).expanduser()
        targets = [to] if isinstance(to, str) else to
        options = {"overwrite": overwrite, "to": targets and tuple(targets), "copy": copy, "no_report": no_report}
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        settings = replace(self.outcome.settings, output_dir=path, **given)
        output.check_destination(settings)
        with cluster(settings.scheduler):
            output.write(replace(self.outcome, settings=settings), path, extra or self._extra)
        return path

    @property
    def _assignment(self) -> Assignment:
        if self.outcome.assignment is None:
            raise InputError(f"{self.outcome.settings.command} made no split. What it found is in `figures`.")
        return self.outcome.assignment

    def __repr__(self) -> str:
        outcome = self.outcome
        lines = [f"geomoat {outcome.settings.command}: {outcome.catalog.description}", *outcome.misses, outcome.verdict]
        if outcome.assignment is None:
            return "\n".join([*lines, "See .figures, .tables, .plot() and .write(folder)."])
        sizes = zip(self.summary["split"].to_pylist(), self.summary["items"].to_pylist(), strict=True)
        lines.append("Items: " + ", ".join(f"{name} {size:,}" for name, size in sizes))
        return "\n".join([*lines, "See .manifest, .summary, .indices, .figures, .plot() and .write(folder)."])


def finish(outcome: Outcome, extra: Callable[[Path], None] | None = None) -> Result:
    """The last step of every command: the folder is written if the settings name one."""
    result = Result(outcome, extra)
    if outcome.settings.output_dir:
        result.write(outcome.settings.output_dir)
    return result
