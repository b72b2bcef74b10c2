"""What a run found: plain data for the terminal, the output folder and the report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from geomoat.arrays import DROPPED, Floats, Ints
from geomoat.catalog import Catalog
from geomoat.settings import Settings

if TYPE_CHECKING:
    from geomoat.variogram import RangeEstimate


@dataclass(frozen=True)
class Assignment:
    """The manifest as arrays, in the catalogue's order."""

    names: tuple[str, ...]
    labels: Ints
    """An index into `names`, or DROPPED."""
    reasons: pa.Array | None = None
    """Why an item was dropped or had no choice, as in 'buffer' or 'pinned'; otherwise null."""
    groups: Ints | None = None
    exclusions: Mapping[str, Ints] = field(default_factory=dict)
    """For each split that is a fold, the items cut from its training side: the other folds."""
    columns: Mapping[str, pa.Array] = field(default_factory=dict)
    """More columns for the manifest, such as `kind`. One named `id` replaces the catalogue's ids."""
    training: str | None = None
    """The split that was meant to train, where the sizes that came out might suggest another."""

    @property
    def sizes(self) -> dict[str, int]:
        counts = np.bincount(self.labels - DROPPED, minlength=len(self.names) + 1)
        return dict(zip(self.names, counts[1:].tolist(), strict=True))


@dataclass(frozen=True)
class Balance:
    """Splits by measures. The first measure is 'items', and the classes follow it."""

    measures: tuple[str, ...]
    actual: Floats
    target: Floats


@dataclass(frozen=True)
class Outcome:
    settings: Settings
    catalog: Catalog
    verdict: str
    """The result in a sentence or two of plain words."""
    figures: Mapping[str, Any]
    """What --json prints and split.json stores."""
    assignment: Assignment | None = None
    balance: Balance | None = None
    misses: tuple[str, ...] = ()
    """Promises and requests that were not met. They lead every summary."""
    notes: tuple[str, ...] = ()
    listings: tuple[str, ...] = ()
    """Lines laid out for the terminal alone, below the notes. Any figures in them are also in `tables`."""
    tables: Mapping[str, pa.Table] = field(default_factory=dict)
    """More tables for people to read, by file stem, such as 'leaks' or 'histograms'."""
    distances: Mapping[str, Floats] = field(default_factory=dict)
    """Curves to plot, by title: nearest distances, or a sample of them, as in 'test to train'."""
    range: RangeEstimate | None = None
    vanished: pa.Table | None = None
    """What --extend remembers of items that the input no longer has as they were. See `output.memory.SCHEMA`."""
    exit_status: int = 0
