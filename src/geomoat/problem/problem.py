"""The problem that every command poses, as arrays: give each item a split, or drop it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geomoat.compute.sparse import split_totals
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.model.partition import training_split
from geomoat.problem.restrictions import Restrictions
from geomoat.problem.separation import Separation

ITEMS = 0
"""The first measure is always the number of items."""


class Goal(NamedTuple):
    """What each split should hold of each measure. Arrays are splits by measures unless they say otherwise.

    The error is the sum of weight x |actual - target|. Targets and bands are stated for the whole dataset, and
    shrink with the share of items that is kept.
    """

    target: Floats
    weight: Floats
    low: Floats
    high: Floats
    """With `low`, the hard band. Leaving it outranks any error."""
    needed: Floats
    """How much it matters that the total is above zero. It ranks below the bands and above the error."""
    slack: Floats
    """Per measure: the band reaches at least this far from its middle."""
    population: Ints
    """Per measure: -1 for a total; otherwise actual and target are shares of this measure's total in the same split."""

    @classmethod
    def of_totals(cls, target: Floats) -> Goal:
        """The relative miss of every total, with no band."""
        target = np.array(target, float, order="C")
        zeros, measures = np.zeros(target.shape), target.shape[1]
        weight = 1 / np.maximum(1, target)
        return cls(target, weight, zeros, zeros + np.inf, zeros.copy(), np.zeros(measures), np.full(measures, -1))

    @property
    def middle(self) -> Floats:
        """The middle of each band, or its lower end if it has no upper one."""
        return np.where(np.isfinite(self.high), (self.low + self.high) / 2, self.low)

    def only(self, measure: int) -> Goal:
        """The goal for one measure alone."""
        return Goal._make(each[..., [measure]] for each in self)

    def scaled(self, factor: Floats | float) -> Goal:
        """The goal for a part of the dataset, which has this share of every measure or of each."""
        factor = np.where(self.population < 0, np.maximum(factor, 1e-12), 1)
        weight = np.minimum(self.weight / factor, np.maximum(1, self.weight))
        return self._replace(target=self.target * factor, weight=weight, low=self.low * factor, high=self.high * factor)


@dataclass(frozen=True)
class Problem:
    """The items' measures, the goal for each split, and the constraints on an assignment."""

    splits: tuple[str, ...]
    measures: csr_array
    """Items by measures, none negative."""
    goal: Goal
    separation: Separation
    restrictions: Restrictions = field(default_factory=Restrictions)
    measure_names: tuple[str, ...] = ()
    summed_values: Mapping[int, tuple[str, Floats]] = field(default_factory=dict)
    """For each measure that is the sum of a regression target: its column, and each item's true value."""
    change_cost: float = 0.0
    """Added to the error for each item that leaves its previous split, by a move or a drop."""
    drop_cost: float = 0.0
    """The cost of each item that is dropped, or excluded from a fold's training side."""
    max_drop: float = 1.0
    folds: int = 0
    """The first splits are this many folds. Conflicts between folds exclude items from training and drop nothing.

    With time, the first of them may be 'train', which is never tested.
    """
    folds_in_places: bool = False
    """Whether each fold in time tests only its own share of the places."""
    regions: int = 1
    """The fewest separate places in each split but the largest."""
    projects: Ints | None = None
    """Each item's project. One that is large enough gives to every split, and the others go whole."""

    def __len__(self) -> int:
        return len(self.separation.groups)

    @cached_property
    def training(self) -> int:
        """The split that trains."""
        return self.splits.index(training_split(dict(zip(self.splits, self.goal.target[:, ITEMS], strict=True))))

    @property
    def open_splits(self) -> Flags:
        """Items by splits: the splits that are open to each. It may not be written to."""
        allowed = self.restrictions.allowed
        return np.broadcast_to(True, (len(self), len(self.splits))) if allowed is None else allowed

    def totals(self, assignment: Ints) -> Floats:
        """Splits by measures: what each split holds under this assignment."""
        return split_totals(self.measures, assignment, len(self.splits))

    def take(self, items: Ints, goal: Goal) -> Problem:
        """The problem of these items alone. Dropping the same share of them costs as much as before."""
        return replace(
            self,
            measures=self.measures[items],
            goal=goal,
            separation=self.separation.take(items),
            drop_cost=self.drop_cost * len(self) / len(items),
            restrictions=self.restrictions.take(items),
            projects=None if self.projects is None else self.projects[items],
        )

    def with_buffer(self, buffer: float) -> Problem:
        return replace(self, separation=self.separation.with_buffer(buffer))

    def restricted(self, **changes: Any) -> Problem:
        """The problem with these fields of its restrictions replaced."""
        return replace(self, restrictions=replace(self.restrictions, **changes))
