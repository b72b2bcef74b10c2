"""A division of items into splits, and the rounds of training and testing that use them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from geomoat.model.arrays import DROPPED, Flags, Ints

TRAIN = "train"
"""Beside folds, the split of this name is never tested, as the first period of forward chaining."""
MOST_SHOWN = 100
_HELD_OUT = re.compile(r"(?i)(val(id|idation)?|test(ing)?|withheld)(?![a-z])")


def training_split(sizes: Mapping[str, float]) -> str:
    """The largest whose name starts with 'train'; else the largest not named as held out. A tie goes to the first."""
    return max(sizes, key=lambda name: (name.lower().startswith("train"), not _HELD_OUT.match(name), sizes[name]))


class Round(NamedTuple):
    """One model: the splits that it trains on, and those that it is scored on."""

    training: tuple[str, ...]
    """The same in every round: a fold is among them, though its own model leaves it out."""
    tested: tuple[str, ...]
    fold: str | None = None
    """The name of a round of cross-validation. Its two sides are written as files of their own."""
    excluded: Ints = np.empty(0, np.int64)
    """Items of the training splits that it may not train on, since they conflict with what it is scored on."""


def rounds_of(splits: Sequence[str], training: str, exclusions: Mapping[str, Ints]) -> tuple[Round, ...]:
    """A round for each fold in `exclusions`, and one that tests the other splits. Without folds, `training` trains."""
    trains = tuple(name for name in splits if name in exclusions or name == TRAIN) if exclusions else (training,)
    rounds = [Round(trains, (fold,), fold, excluded) for fold, excluded in exclusions.items()]
    tested = tuple(filterfalse(set(trains).__contains__, splits))
    return (*rounds, Round(trains, tested)) if tested or not rounds else tuple(rounds)


@dataclass(frozen=True)
class Partition:
    """The manifest as arrays, in the catalogue's order."""

    splits: tuple[str, ...]
    assignment: Ints
    """Each item's index into `splits`, or DROPPED."""
    rounds: tuple[Round, ...]
    reasons: pa.Array | None = None
    """Why an item was dropped or had no choice, as in 'buffer' or 'pinned'; otherwise null."""
    groups: Ints | None = None
    columns: Mapping[str, pa.Array] = field(default_factory=dict)
    """More columns for the manifest, such as `kind`. One named `id` replaces the catalogue's ids."""
    listed: Mapping[str, Ints] | None = None
    """Each split's items, for a split made elsewhere, which may have an item in several."""

    @classmethod
    def of_lists(cls, count: int, members: Mapping[str, Ints], rounds: tuple[Round, ...]) -> Partition:
        """An item that is listed for several splits is assigned to the last of them that does not train."""
        assignment, splits = np.full(count, DROPPED, np.int32), tuple(members)
        for name in sorted(splits, key=lambda name: name not in rounds[0].training):
            assignment[members[name]] = splits.index(name)
        return cls(splits, assignment, rounds, listed=members)

    def __len__(self) -> int:
        return len(self.assignment)

    @cached_property
    def members(self) -> Mapping[str, Ints]:
        """Each split's items, ascending."""
        if self.listed is not None:
            return self.listed
        order = np.argsort(self.assignment.astype(np.int16), kind="stable")
        ends = np.bincount(self.assignment - DROPPED, minlength=len(self.splits) + 1).cumsum()
        return dict(zip(self.splits, np.split(order, ends[:-1])[1:], strict=True))

    @property
    def sizes(self) -> dict[str, int]:
        return {name: len(items) for name, items in self.members.items()}

    @property
    def training(self) -> tuple[str, ...]:
        """The splits that some model trains on."""
        return self.rounds[0].training

    @cached_property
    def held_out(self) -> dict[str, Round]:
        """The splits that some model is scored on, each with its round."""
        tested = {name: each for each in self.rounds for name in each.tested}
        return {name: tested[name] for name in self.splits if name in tested}

    @cached_property
    def folds(self) -> dict[str, Round]:
        return {each.fold: each for each in self.rounds if each.fold is not None}

    @property
    def has_too_many_to_show(self) -> bool:
        """Whether no reader would go through its splits one by one, as with leave-one-out."""
        return len(self.splits) > MOST_SHOWN

    def expanded(self, items: Ints, count: int) -> Partition:
        """This partition of some of the items as one of all `count`, with the others dropped and no groups."""
        positions = np.full(count, -1)
        positions[items] = np.arange(len(items))
        rounds = tuple(each._replace(excluded=items[each.excluded]) for each in self.rounds)
        reasons = self.reasons and self.reasons.take(pa.array(positions, mask=positions < 0))
        return Partition(self.splits, np.append(self.assignment, DROPPED)[positions], rounds, reasons)

    def flags(self, splits: Iterable[str], tested: str | None = None) -> Flags:
        """The items of these splits, less any that the round of the tested split excludes."""
        chosen = np.zeros(len(self), bool)
        for name in splits:
            chosen[self.members[name]] = True
        if tested in self.held_out:
            chosen[self.held_out[tested].excluded] = False
        return chosen

    def trained_on(self, tested: str) -> Ints:
        """The items that the model scored on this split has learnt from."""
        return np.flatnonzero(self.training_side(tested))

    def training_side(self, tested: str) -> Flags:
        """The same as flags, in a time that does not grow with the number of folds."""
        listings = self._training_listings.copy()
        listings[self.members[tested]] -= tested in self.folds
        listings[self.held_out[tested].excluded] = 0
        return listings > 0

    @cached_property
    def _training_listings(self) -> Ints:
        """How many of the training splits list each item."""
        items = np.concatenate([self.members[name] for name in self.training])
        return np.bincount(items, minlength=len(self)).astype(np.int16)

    def opposite(self, split: str, among: Iterable[str] | None = None) -> Ints:
        """The items of the other splits, or of some of them, that this split must be apart from."""
        others = (name for name in (self.splits if among is None else among) if self.faces(split, name))
        return np.flatnonzero(self.flags(others, split))

    def faces(self, split: str, other: str) -> bool:
        """Whether a split must be apart from another. What only trains is cut by each fold, and need not avoid it."""
        return other != split and (other not in self.folds or split in self.held_out)

    def before(self, tested: str) -> Ints:
        """The items that come before a held-out split in a forward order: training, and splits tested before it."""
        each = self.held_out[tested]
        return np.flatnonzero(self.training_side(tested) | self.flags(each.tested[: each.tested.index(tested)]))

    def subsets(self) -> dict[str, Flags]:
        """The items of each file that is written: a split, or the training side or the test side of a fold."""
        found = {}
        for name in self.splits:
            if name in self.folds:
                found[f"{name}_train"] = self.training_side(name)
                found[f"{name}_test"] = self.flags([name])
            elif name in self.held_out or not self.folds:
                found[name] = self.flags([name])
        return found
