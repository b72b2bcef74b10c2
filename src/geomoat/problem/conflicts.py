"""The rules that say which items may not be in different splits. CONTRIBUTING.md says how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, hstack

from geomoat import geometry
from geomoat.compute.sparse import components_of_keys
from geomoat.model.arrays import NOBODY, Flags, Floats, Ints
from geomoat.model.catalog import Catalog, ImagePairs, Scenes
from geomoat.model.diagnostics import joined, option
from geomoat.model.outcome import ConflictKind

OVERLAP = ConflictKind(
    "overlap",
    verb="overlap",
    sought="footprints of different splits that overlap",
    absent="no footprints overlap",
    why_dropped="Overlaps an item of another split",
)
BUFFER = OVERLAP._replace(
    reason="buffer", verb="lie within the buffer of", why_dropped="Within the buffer of another split"
)
SHARED_FEATURE = ConflictKind(
    "shared_feature",
    verb="share a feature with",
    sought="objects seen in two splits",
    absent="no feature is in two splits",
    why_dropped="Shows an object that another split shows too",
)
SAME_SCENE = ConflictKind(
    "same_scene",
    verb="show the same ground as",
    sought="images of different splits that show the same ground",
    absent="no shared ground was found between {sides}",
    why_dropped="Shows the same ground as an item of another split",
)


def rules_of(catalog: Catalog, buffer: float) -> Iterator["ConflictRule"]:
    """The rules that apply to a catalogue. An item that breaks several is reported under the first."""
    if catalog.footprints_to_separate is not None:
        yield TooNear(catalog.footprints_to_separate, buffer)
    if catalog.features is not None:
        yield SharedKey(catalog.features, SHARED_FEATURE)
    if catalog.scenes:
        yield SameScene.of(catalog.scenes)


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

    def components(self) -> Ints:
        """Each item's connected component under this rule, numbered in order of first item."""
        return components_of_keys(self.as_keys())

    @abstractmethod
    def take(self, items: Ints) -> Self:
        """The rule among these items alone."""

    def as_keys(self) -> csr_array | None:
        """Items by keys, where those that share a key conflict. That is how the annealer learns of a rule.

        None for distance, where it works with the footprints themselves, and for time, which it is never given.
        """
        return None

    def narrower(self) -> tuple["ConflictRule", ...]:
        """Special cases of this rule that have a name of their own."""
        return ()

    def describe(self, gap: float) -> str:
        """A clause for a message, saying how two items with this gap conflict."""
        return f"they {self.kind.verb} each other"

    def evidence(self, items: Ints, counterparts: Ints) -> pa.Array:
        """Why each item is taken to conflict with its counterpart; null where the kind says it all."""
        return pa.nulls(len(items), pa.string())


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

    def take(self, items: Ints) -> Self:
        return replace(self, keys=self.keys[items])

    def as_keys(self) -> csr_array:
        return self.keys


@dataclass(frozen=True)
class SameScene(SharedKey):
    """Items that show the same ground, by their names or their pixels."""

    matches: csr_array
    """Items by items, where their images were matched directly: one more than the most inliers."""
    reasons: tuple[str, ...]
    key_reasons: Ints
    """For each key, the index of what sharing it says of two items that were not matched directly."""

    @classmethod
    def of(cls, scenes: Sequence[Scenes]) -> Self:
        scenes = sorted(scenes, key=lambda each: each.pairs is not None)  # the more direct reason first
        keys, bases = hstack([each.keys for each in scenes], "csr"), joined(sorted({each.basis for each in scenes}))
        kind = SAME_SCENE._replace(
            sought=f"{SAME_SCENE.sought} (by their {bases})", absent=f"{SAME_SCENE.absent} by comparing {bases}"
        )
        return cls(
            keys,
            kind,
            _match_matrix([each.pairs for each in scenes if each.pairs is not None], keys.shape[0]),
            tuple(each.evidence for each in scenes),
            np.repeat(np.arange(len(scenes)), [each.keys.shape[1] for each in scenes]),
        )

    def counterparts(self, items: Ints, others: Ints) -> tuple[Ints, Floats]:
        found, gaps = super().counterparts(items, others)
        direct = self.matches[items][:, others].tocoo()
        best = np.lexsort((direct.col, -direct.data, direct.row))
        rows, first = np.unique(direct.row[best], return_index=True)
        found[rows] = others[direct.col[best[first]]]
        return found, gaps

    def evidence(self, items: Ints, counterparts: Ints) -> pa.Array:
        rows, keys = self.keys[items].multiply(self.keys[counterparts]).nonzero()
        codes = np.full(len(items), len(self.reasons))
        np.minimum.at(codes, rows, self.key_reasons[keys])
        strengths, direct = np.unique_inverse(self.matches[items, counterparts])
        texts = [*self.reasons, None, *(describe_match(each - 1) for each in strengths.tolist())]
        return pa.array(texts, pa.string()).take(np.where(strengths[direct], len(self.reasons) + 1 + direct, codes))

    def take(self, items: Ints) -> Self:
        return replace(self, keys=self.keys[items], matches=self.matches[items][:, items])


def describe_match(inliers: int) -> str:
    return f"{inliers:,} keypoints match" if inliers else "the images are alike as a whole"


def _match_matrix(found: Sequence[ImagePairs], count: int) -> csr_array:
    """`SameScene.matches`. Two items with several images each may be listed more than once."""
    rows = np.concatenate([np.empty((0, 3), np.int64), *(np.c_[each.items, each.inliers + 1] for each in found)])
    rows = np.concatenate([rows, rows[:, [1, 0, 2]]])
    rows = rows[np.argsort(-rows[:, 2])]
    rows = rows[np.unique(rows[:, 0] * count + rows[:, 1], return_index=True)[1]]
    return csr_array((rows[:, 2], (rows[:, 0], rows[:, 1])), shape=(count, count))
