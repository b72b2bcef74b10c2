"""What must stay together and what must stay apart, from a catalogue and settings."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import coo_array, csr_array

from geomoat import ground
from geomoat.arrays import Flags, Ints
from geomoat.catalog import Catalog
from geomoat.errors import InputError
from geomoat.problem.problem import Separation
from geomoat.settings import Settings
from geomoat.settings.options import flag


@dataclass(frozen=True)
class Links:
    """The direct links between items, of which groups are chains: a shared key, or a gap of at most the distance."""

    catalog: Catalog
    distance: float | None

    @classmethod
    def of(cls, catalog: Catalog, settings: Settings) -> Self:
        footprints, within = catalog.footprints, settings.link_within
        return cls(catalog, None if footprints is None or within is None else footprints.measure(within))

    def groups(self, kept: Ints | None = None) -> Ints:
        """With `kept`, each other item links nothing, and is a group of its own."""
        keys, footprints, count = self.catalog.links, self.catalog.footprints, len(self.catalog)
        groups: Ints = np.arange(count)
        if kept is not None and not len(kept):
            return groups
        found = [] if keys is None else [sharing(keys if kept is None else keys[kept])]
        if footprints is not None and self.distance is not None:
            found.append(self._chained(footprints, self.distance, kept))
        if not found:
            return groups
        if kept is None:
            return join(*found)
        groups[kept] = count + join(*found)
        return join(groups)

    def reached(self, items: Ints, others: Ints) -> Flags:
        """Which items are linked directly to one of the others."""
        keys, footprints, found = self.catalog.links, self.catalog.footprints, np.zeros(len(items), bool)
        if keys is not None:
            found |= keys[items] @ keys[others].sum(axis=0) > 0
        if footprints is not None and self.distance is not None and len(items) and len(others):
            found |= self._near(footprints, self.distance, items, others)
        return found

    @staticmethod
    def _chained(footprints: ground.Footprints, distance: float, kept: Ints | None) -> Ints:
        return ground.link_components(footprints, distance, kept)

    @staticmethod
    def _near(footprints: ground.Footprints, distance: float, items: Ints, others: Ints) -> Flags:
        return ground.nearest(footprints, items, others, distance)[1] >= 0


def separation_of(catalog: Catalog, settings: Settings, kept: Ints | None = None) -> Separation:
    """The buffer is the one that was given, or 0. With `kept`, the other items link nothing."""
    footprints = catalog.footprints
    if footprints is None:
        refuse_distances(settings)
    buffer = footprints.measure(settings.buffer) if footprints is not None and settings.buffer else 0.0
    return Separation(Links.of(catalog, settings).groups(kept), footprints, buffer, catalog.features)


def join(*groupings: Ints) -> Ints:
    """The groups that several groupings make together, numbered in order of first item."""
    count, ties = len(groupings[0]), []
    for grouping in groupings:
        ties.append(_first_with(np.asarray(grouping), np.arange(count)))
    return _components(count, np.tile(np.arange(count), len(ties)), np.concatenate(ties))


def sharing(keys: csr_array) -> Ints:
    """The groups of items that are chained by shared keys, from items by keys."""
    items, held = keys.nonzero()
    return _components(keys.shape[0], items, _first_with(held, items))


def _first_with(keys: Ints, items: Ints) -> Ints:
    """For each entry, the first item that has the same key."""
    first = np.full(int(keys.max(initial=0)) + 1, np.iinfo(np.int64).max)
    np.minimum.at(first, keys, items.astype(np.int64))
    return first[keys]


def _components(count: int, items: Ints, partners: Ints) -> Ints:
    from scipy.sparse.csgraph import connected_components

    ties = coo_array((np.ones(len(items), bool), (items, partners)), shape=(count, count))
    return np.asarray(connected_components(ties, directed=False)[1], np.int64)  # numbered as they are met


def refuse_distances(settings: Settings) -> None:
    """For items without locations."""
    buffer = settings.buffer if settings.buffer and settings.buffer.amount else None
    for name, distance in (("buffer", buffer), ("link_within", settings.link_within)):
        if distance is not None:
            raise InputError(
                f"{flag(name)} {distance} needs locations, and the items have none. Name them with --xy, --bbox, "
                f"--geometry, --tile-id or --images, or leave {flag(name)} out."
            )
