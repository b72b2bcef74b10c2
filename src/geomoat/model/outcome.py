"""What a run found, as plain data for the terminal, the output folder and the report."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from geomoat.model.arrays import Floats
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic
from geomoat.model.figures import Figures
from geomoat.model.options import Method, Request
from geomoat.model.partition import Partition

if TYPE_CHECKING:
    from geomoat.geometry.variogram import RangeEstimate

LEAKS, IDS_ONLY = 1, 4
"""The exit statuses of an audit that found a leak, and of one that could check nothing but ids."""


@dataclass(frozen=True)
class Balance:
    """Splits by measures. The first measure is 'items', and the classes follow it."""

    measures: tuple[str, ...]
    actual: Floats
    target: Floats


class DistanceCurve(NamedTuple):
    """A sample of the distances from one set of places to the nearest of another, as from 'test' to 'train'."""

    source: str
    target: str
    distances: Floats

    @property
    def title(self) -> str:
        return f"{self.source} to {self.target}"


class ConflictKind(NamedTuple):
    """One way in which two items can conflict, with all the words that speak of it."""

    reason: str
    """As the manifest and leaks.csv name it."""
    verb: str
    """Completes 'Some test items ... train items'."""
    sought: str
    """Completes 'We looked for ...'."""
    absent: str
    """Completes 'No leak: ...'. It may hold {sides}, which are splits, or a fold and its training side."""
    why_dropped: str
    """Says why an item was dropped."""


class Origin(NamedTuple):
    """How a split was made, as far as that is known."""

    method: Method | None = None
    seed: object = None
    figures: Mapping[str, Any] | None = None
    """Those that an earlier run recorded, for a split that this run only copies."""


@dataclass(frozen=True)
class Outcome:
    request: Request
    catalog: Catalog
    verdict: tuple[Diagnostic, ...]
    """The result, in a sentence or two."""
    figures: Figures
    partition: Partition | None = None
    balance: Balance | None = None
    misses: tuple[Diagnostic, ...] = ()
    """Promises and requests that were not met. They lead every summary."""
    notes: tuple[Diagnostic, ...] = ()
    listings: tuple[str, ...] = ()
    """Lines laid out for the terminal alone, below the notes. Any figures in them are also in `tables`."""
    tables: Mapping[str, pa.Table] = field(default_factory=dict)
    """More tables for people to read, by file stem, such as 'leaks' or 'histograms'."""
    distances: tuple[DistanceCurve, ...] = ()
    conflicts: tuple[ConflictKind, ...] = ()
    """What the splits were checked for."""
    range: RangeEstimate | None = None
    origin: Origin = field(default_factory=Origin)
    exit_status: int = 0

    def sentences(self, diagnostics: Iterable[Diagnostic]) -> list[str]:
        """In the words of the command that was run, as the terminal and every written file show them."""
        return [each.sentence(self.request.command.spell_option) for each in diagnostics]

    @property
    def leaks(self) -> bool:
        return self.exit_status == LEAKS

    @property
    def verdict_text(self) -> str:
        return " ".join(self.sentences(self.verdict))

    @property
    def all_notes(self) -> tuple[Diagnostic, ...]:
        return (*self.catalog.notes, *self.notes)
