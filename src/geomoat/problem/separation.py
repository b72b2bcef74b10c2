"""What must stay together (groups) and what must stay apart (conflict rules)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from geomoat import geometry
from geomoat.compute.sparse import components_of_keys, join_groupings, one_hot
from geomoat.model.arrays import Flags, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError, needs_locations
from geomoat.model.outcome import ConflictKind
from geomoat.model.stages import SeparationOptions
from geomoat.problem.conflicts import ConflictRule, SharedKey, TooNear, rules_of
from geomoat.problem.time import TooNearInTime

GROUP = ConflictKind(
    "group",
    verb="share a group with",
    sought="groups of linked items that span splits",
    absent="no group spans two splits",
    why_dropped="Linked to an item that had to be dropped, or to items of two splits",
)


@dataclass(frozen=True)
class Separation:
    """The groups and the conflict rules that define a leak. The solver and the checker each start from this."""

    groups: Ints
    """Each item's group, numbered from 0 in order of first item."""
    rules: tuple[ConflictRule, ...] = ()

    @property
    def footprints(self) -> geometry.Footprints | None:
        return next((rule.footprints for rule in self.rules if isinstance(rule, TooNear)), None)

    @property
    def buffer(self) -> float:
        return next((rule.buffer for rule in self.rules if isinstance(rule, TooNear)), 0.0)

    @property
    def time(self) -> TooNearInTime | None:
        return next((rule for rule in self.rules if isinstance(rule, TooNearInTime)), None)

    @cached_property
    def has_groups(self) -> bool:
        return bool(self.groups.max(initial=-1) + 1 < len(self.groups))

    @cached_property
    def rules_and_groups(self) -> tuple[ConflictRule, ...]:
        """The rules, and last the groups as one more."""
        if not self.has_groups:
            return self.rules
        return (*self.rules, SharedKey(self._group_keys, GROUP))

    @property
    def _group_keys(self) -> csr_array:
        return one_hot(self.groups, int(self.groups.max()) + 1, bool)

    @property
    def kinds(self) -> tuple[ConflictKind, ...]:
        return tuple(rule.kind for rule in self.rules_in_detail)

    @property
    def rules_in_detail(self) -> list[ConflictRule]:
        """A rule for each reason that can be reported, in the order in which they are tried."""
        return [each for rule in self.rules_and_groups for each in (*rule.narrower(), rule)]

    def conflicts(self, items: Ints, others: Ints) -> Flags:
        """Which of the items may not be in another split than the others."""
        taken = np.zeros(int(self.groups.max()) + 1, bool)
        taken[self.groups[others]] = True
        found: Flags = taken[self.groups[items]]
        for rule in self.rules:
            found |= rule.conflicts(items, others)
        return found

    def barred_from_training(self, items: Ints, tested: Ints) -> Flags:
        """Which of the items a model may not learn from, if it is scored on `tested`."""
        return self.conflicts(items, tested) | self.out_of_order(items, tested[:0], tested)

    def out_of_order(self, items: Ints, earlier: Ints, later: Ints) -> Flags:
        """Which of the items do not lie between `earlier` and `later` in time, where the order must be forward."""
        if self.time is None:
            return np.zeros(len(items), bool)
        return self.time.too_early(items, earlier) | self.time.too_late(items, later)

    def components(self) -> Ints:
        """Each item's connected component: the set that groups and conflicts chain it to."""
        groupings = [rule.components() for rule in self.rules]
        if not groupings or self.has_groups:
            groupings.append(self.groups)
        return groupings[0] if len(groupings) == 1 else join_groupings(*groupings)

    def count_apart(self, items: Ints, most: int) -> int:
        """How many of the items could each be in a different split, counting no further than `most`."""
        count = 0
        while len(items) and count < most:
            items, count = items[1:][~self.conflicts(items[1:], items[:1])], count + 1
        return count

    def take(self, items: Ints) -> Separation:
        groups = np.unique(self.groups[items], return_inverse=True)[1]
        return Separation(groups, tuple(rule.take(items) for rule in self.rules))

    def without_time(self) -> Separation:
        return Separation(self.groups, tuple(rule for rule in self.rules if rule is not self.time))

    def for_folds(self) -> Separation:
        """Folds in time are periods, which a group may outlast. It is then cut from training, as any conflict is."""
        if self.time is None or not self.has_groups:
            return self
        kind = GROUP._replace(absent="no group is shared between {sides}")
        return Separation(np.arange(len(self.groups)), (*self.rules, SharedKey(self._group_keys, kind)))

    def with_buffer(self, buffer: float) -> Separation:
        rules = (replace(rule, buffer=buffer) if isinstance(rule, TooNear) else rule for rule in self.rules)
        return Separation(self.groups, tuple(rules))


@dataclass(frozen=True)
class Links:
    """The direct links between items, of which groups are chains: a shared key, or a gap of at most the distance."""

    catalog: Catalog
    distance: float | None

    @classmethod
    def of(cls, catalog: Catalog, options: SeparationOptions) -> Self:
        footprints, within = catalog.footprints, options.link_within
        return cls(catalog, None if footprints is None or within is None else footprints.measure(within))

    def groups(self, kept: Ints | None = None) -> Ints:
        """Each item's group. With `kept`, every other item links nothing, and is a group of its own."""
        keys, footprints, count = self.catalog.links, self.catalog.footprints, len(self.catalog)
        groups: Ints = np.arange(count)
        if kept is not None and not len(kept):
            return groups
        found = [] if keys is None else [components_of_keys(keys if kept is None else keys[kept])]
        if footprints is not None and self.distance is not None:
            found.append(self._chained(footprints, self.distance, kept))
        if not found:
            return groups
        if kept is None:
            return join_groupings(*found)
        groups[kept] = count + join_groupings(*found)
        return join_groupings(groups)

    def reached(self, items: Ints, others: Ints) -> Flags:
        """Which items are linked directly to one of the others."""
        keys, footprints, found = self.catalog.links, self.catalog.footprints, np.zeros(len(items), bool)
        if keys is not None:
            found |= keys[items] @ keys[others].sum(axis=0) > 0
        if footprints is not None and self.distance is not None and len(items) and len(others):
            found |= self._near(footprints, self.distance, items, others)
        return found

    @staticmethod
    def _chained(footprints: geometry.Footprints, distance: float, kept: Ints | None) -> Ints:
        return geometry.link_components(footprints, distance, kept)

    @staticmethod
    def _near(footprints: geometry.Footprints, distance: float, items: Ints, others: Ints) -> Flags:
        return geometry.nearest(footprints, items, others, distance)[1] >= 0


def separation_of(catalog: Catalog, options: SeparationOptions, kept: Ints | None = None) -> Separation:
    """The separation that the options ask for, with a buffer of 0 if none is given. For `kept`, see `Links.groups`."""
    footprints = catalog.footprints
    if footprints is None:
        refuse_distances(options)
    buffer = footprints.measure(options.buffer) if footprints is not None and options.buffer else 0.0
    if catalog.times is None and (options.time_gap or options.time_order):
        unused = option("time_gap" if options.time_gap else "time_order")
        raise InputError(f"{unused} needs {option('time')}, the column that holds the dates.")
    in_time = () if catalog.times is None else (TooNearInTime.of(catalog.times, options),)
    return Separation(Links.of(catalog, options).groups(kept), (*in_time, *rules_of(catalog, buffer)))


def refuse_distances(options: SeparationOptions) -> None:
    """Raise if the options give a distance. Call it for items that have no locations."""
    buffer = options.buffer if options.buffer and options.buffer.amount else None
    for name, distance in (("buffer", buffer), ("link_within", options.link_within)):
        if distance is not None:
            raise needs_locations(option(name, distance), f"Or leave {option(name)} out.")
