"""Which sets of items are meant to be apart. Plain splits and folds, ours or anybody's, take this one form."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from geomoat.arrays import DROPPED, Ints
from geomoat.outcome import Assignment
from geomoat.settings.roles import training_split


@dataclass(frozen=True)
class Layout:
    count: int
    members: Mapping[str, Ints]
    """Each split's items, ascending. A split from elsewhere may have an item in several."""
    cuts: Mapping[str, Ints] = field(default_factory=dict)
    """For each fold: the items of other folds that it does not train on."""
    chosen: str | None = None
    """The training split, if it is not to be told from the sizes."""

    @classmethod
    def of(cls, assignment: Assignment) -> Layout:
        labels = assignment.labels
        order = np.argsort(labels.astype(np.int16), kind="stable")
        ends = np.bincount(labels + 1, minlength=len(assignment.names) + 1).cumsum()
        members = dict(zip(assignment.names, np.split(order, ends[:-1])[1:], strict=True))
        return cls(len(labels), members, assignment.exclusions, assignment.training)

    @cached_property
    def train(self) -> tuple[str, ...]:
        sizes = {name: len(items) for name, items in self.members.items()}
        return tuple(self.cuts) or (self.chosen or training_split(sizes),)

    @property
    def held_out(self) -> list[str]:
        """The splits that a model is scored on, which every fold is."""
        return [name for name in self.members if name in self.cuts or name not in self.train]

    @cached_property
    def labels(self) -> Ints:
        """One split for each item. Of several, it is the last that is held out."""
        labels, names = np.full(self.count, DROPPED, np.int32), list(self.members)
        for name in sorted(names, key=lambda name: name not in self.train):
            labels[self.members[name]] = names.index(name)
        return labels

    def facing(self, name: str, others: tuple[str, ...] | None = None) -> Ints:
        """The items of the other splits, or of all of them, that this split must be apart from."""
        chosen = np.zeros(self.count, bool)
        for other in others or self.members:
            if other != name:
                chosen[self.members[other]] = True
        if name in self.cuts:
            chosen[self.cuts[name]] = False
        return np.flatnonzero(chosen)

    def training(self, name: str) -> Ints:
        """The items that the model scored on this split has learnt from."""
        return self.facing(name, self.train)
