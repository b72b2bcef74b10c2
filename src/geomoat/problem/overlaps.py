"""Groups for `withhold`, where nearness links items in place of dropping them."""

from typing import Self

import numpy as np

from geomoat import ground
from geomoat.arrays import Flags, Ints
from geomoat.catalog import Catalog
from geomoat.problem.fixed import bridges
from geomoat.problem.problem import Separation
from geomoat.problem.separation import Links, refuse_distances
from geomoat.settings import Settings

OFO_LINK_METRES = 20.0


class ConflictLinks(Links):
    """Footprints are linked where they conflict at the distance, so one that is exactly so far away is not."""

    @classmethod
    def of(cls, catalog: Catalog, settings: Settings) -> Self:
        footprints = catalog.footprints
        if footprints is None:
            refuse_distances(settings)
            return cls(catalog, None)
        given = [footprints.measure(each) for each in (settings.link_within, settings.buffer) if each is not None]
        usual = OFO_LINK_METRES if footprints.on_earth and settings.link_within is None else 0.0
        return cls(catalog, max([usual, *given]))

    def separation(self, groups: Ints) -> Separation:
        return Separation(groups, self.catalog.footprints, self.distance or 0.0)

    @staticmethod
    def _chained(footprints: ground.Footprints, distance: float, kept: Ints | None) -> Ints:
        return ground.conflict_components(footprints if kept is None else footprints.take(kept), distance)

    @staticmethod
    def _near(footprints: ground.Footprints, distance: float, items: Ints, others: Ints) -> Flags:
        return ground.conflicting(footprints, items, others, distance)


def open_to_group(groups: Ints, allowed: Flags) -> Flags:
    """Items by splits: those that are open to every member of the item's group."""
    return np.column_stack([~np.isin(groups, groups[~column]) for column in allowed.T])


def cut(links: Links, groups: Ints, allowed: Flags, pins: Ints) -> Flags:
    """The items to drop, so that every group that remains has a split open to all its members.

    An item with one split open acts as a pin, unless it is linked directly to a pin of another split.
    """
    pins, dropped = pins.copy(), np.asarray(~allowed.any(axis=1))
    has_one = (pins < 0) & (allowed.sum(axis=1) == 1)
    for split in reversed(range(allowed.shape[1])):  # the held-out splits come last, and have the first claim
        bound = np.flatnonzero(has_one & allowed[:, split])
        clashing = links.reached(bound, np.flatnonzero((pins >= 0) & (pins != split)))
        dropped[bound[clashing]], pins[bound[~clashing]] = True, split
    dropped[bridges(links, groups, allowed & ~dropped[:, None], pins)] = True
    return dropped
