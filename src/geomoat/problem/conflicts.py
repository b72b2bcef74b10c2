"""The rules that say which items may not be in different splits.

To add one, subclass `ConflictRule` and list it in `rules_of`. A rule that is a list of pairs or sets needs no class: it
is a `SharedKey` with a key for each pair.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array, hstack

from geomoat import geometry
from geomoat.compute.sparse import components_of_keys
from geomoat.model.arrays import NOBODY, Flags, Floats, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import option
from geomoat.model.outcome import ConflictKind

OVERLAP = ConflictKind(
    "overlap",
    verb="overlap",
    sought="footprints of different splits that overlap",
    absent="no footprints overlap",
    dropped="Overlaps an item of another split",
)
BUFFER = OVERLAP._replace(
    reason="buffer", verb="lie within the buffer of", dropped="Within the buffer of another split"
)
SHARED_FEATURE = ConflictKind(
    "shared_feature",
    verb="share a feature with",
    sought="objects seen in two splits",
    absent="no feature is in two splits",
    dropped="Shows an object that another split shows too",
)
SAME_SCENE = ConflictKind(
    "same_scene",
    verb="show the same ground as",
    sought="images of different splits that show the same ground",
    absent="no two splits were found to show the same ground",
    dropped="Shows the same ground as an item of another split",
)


def rules_of(catalog: Catalog, buffer: float) -> Iterator["ConflictRule"]:
    """The rules that apply to a catalogue. An item that breaks several is reported under the first."""
    if catalog.footprints is not None:
        yield TooNear(catalog.footprints, buffer)
    if catalog.features is not None:
        yield SharedKey(catalog.features, SHARED_FEATURE)
    if catalog.scenes:
        yield SharedKey(hstack([each.keys for each in catalog.scenes], "csr"), SAME_SCENE)


class ConflictRule(ABC):
    """A reason why two items may not be in different splits. Methods take items as arrays of indices."""

    @property
    @abstractmethod
    def kind(self) -> ConflictKind: ...

    @abstractmethod
    def conflicts(self, items: Ints, others: Ints) -> Flags:
        """Which of the items conflict with any of the others."""

    @abstractmethod
    def counterparts(self, items: Ints, others: Ints) -> tuple[Ints, Floats]:
        """For each item: one of the others that it conflicts with, or NOBODY; and their gap, or NaN."""

    @abstractmethod
    def components(self) -> Ints:
        """Each item's connected component under this rule, numbered in order of first item."""

    @abstractmethod
    def take(self, items: Ints) -> Self:
        """The rule among these items alone."""

    def as_keys(self) -> csr_array | None:
        """Items by keys, where those that share a key conflict. The annealer needs that of all but `TooNear`."""
        return None

    def narrower(self) -> tuple["ConflictRule", ...]:
        """Special cases of this rule that have a name of their own."""
        return ()

    def describe(self, gap: float) -> str:
        """A clause for a message, saying how two items with this gap conflict."""
        return f"they {self.kind.verb} each other"


@dataclass(frozen=True)
class TooNear(ConflictRule):
    """Footprints that overlap, or are nearer than the buffer."""

    footprints: geometry.Footprints
    buffer: float
    """In the footprints' unit. At 0 only overlap is a conflict."""

    @property
    def kind(self) -> ConflictKind:
        sought = f"{OVERLAP.sought} or lie within {self.footprints.show(self.buffer)} of each other"
        return BUFFER._replace(sought=sought) if self.buffer else OVERLAP

    def conflicts(self, items: Ints, others: Ints) -> Flags:
        if not (len(items) and len(others)):
            return np.zeros(len(items), bool)
        return geometry.conflicting(self.footprints, items, others, self.buffer)

    def counterparts(self, items: Ints, others: Ints) -> tuple[Ints, Floats]:
        gaps, nearest = geometry.nearest_conflicts(self.footprints, items, others, self.buffer)
        return nearest, np.where(nearest == NOBODY, np.nan, gaps)

    def components(self) -> Ints:
        return geometry.conflict_components(self.footprints, self.buffer)

    def take(self, items: Ints) -> Self:
        return replace(self, footprints=self.footprints.take(items))

    def narrower(self) -> tuple[ConflictRule, ...]:
        return (replace(self, buffer=0.0),) if self.buffer else ()

    def describe(self, gap: float) -> str:
        if gap < 0:
            return "they overlap"
        show = self.footprints.show
        return f"they are {show(gap)} apart, within the buffer of {show(self.buffer)} (see {option('buffer')})"


@dataclass(frozen=True)
class SharedKey(ConflictRule):
    """Items that have a key in common, such as the id of an object that both show."""

    keys: csr_array
    """Items by keys."""
    conflict_kind: ConflictKind

    @property
    def kind(self) -> ConflictKind:
        return self.conflict_kind

    def conflicts(self, items: Ints, others: Ints) -> Flags:
        return np.asarray(self.keys[items] @ (self.keys[others].sum(axis=0) > 0).astype(float) > 0)

    def counterparts(self, items: Ints, others: Ints) -> tuple[Ints, Floats]:
        holders, found = np.full(self.keys.shape[1], NOBODY), np.full(len(items), NOBODY)
        rows, keys = self.keys[others].nonzero()
        np.maximum.at(holders, keys, others[rows].astype(np.int64))
        rows, keys = self.keys[items].nonzero()
        np.maximum.at(found, rows, holders[keys])
        return found, np.full(len(items), np.nan)

    def components(self) -> Ints:
        return components_of_keys(self.keys)

    def take(self, items: Ints) -> Self:
        return replace(self, keys=self.keys[items])

    def as_keys(self) -> csr_array:
        return self.keys
