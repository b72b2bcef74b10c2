"""Groups for `withhold`, where nearness links items in place of dropping them."""

from dataclasses import dataclass

import numpy as np

from geomoat import ground
from geomoat.arrays import Flags, Ints
from geomoat.catalog import Catalog
from geomoat.problem.fixed import bridges
from geomoat.problem.problem import Separation
from geomoat.problem.separation import join, separation_of, sharing
from geomoat.problem.withholding import TRAIN, WITHHELD
from geomoat.settings import Settings

OFO_LINK_METRES = 20.0


@dataclass(frozen=True)
class Links:
    """Items are linked by a shared key, or by a conflict of their footprints at this distance."""

    catalog: Catalog
    distance: float

    @classmethod
    def of(cls, catalog: Catalog, settings: Settings) -> "Links":
        footprints = catalog.footprints
        if footprints is None:
            return cls(catalog, separation_of(catalog, settings).buffer)  # which refuses any distance but 0
        given = [footprints.measure(each) for each in (settings.link_within, settings.buffer) if each is not None]
        usual = OFO_LINK_METRES if footprints.on_earth and settings.link_within is None else 0.0
        return cls(catalog, max([usual, *given]))

    def separation(self, groups: Ints) -> Separation:
        return Separation(groups, self.catalog.footprints, self.distance)

    def groups(self, kept: Flags) -> Ints:
        """An item that is not kept links nothing, and is a group of its own."""
        keys, footprints, items = self.catalog.links, self.catalog.footprints, np.flatnonzero(kept)
        found = [] if keys is None else [sharing(keys[items])]
        if footprints is not None and len(items):
            found.append(
                ground.conflict_components(footprints if kept.all() else footprints.take(items), self.distance)
            )
        groups = np.arange(len(kept)) + len(kept)
        if found:
            groups[items] = join(*found)
        return join(groups)

    def reached(self, items: Ints, others: Ints) -> Flags:
        """Which items are linked directly to one of the others."""
        keys, footprints, found = self.catalog.links, self.catalog.footprints, np.zeros(len(items), bool)
        if keys is not None:
            found |= keys[items] @ keys[others].sum(axis=0) > 0
        if footprints is not None and len(items) and len(others):
            found |= ground.conflicting(footprints, items, others, self.distance)
        return found


def open_to_group(groups: Ints, allowed: Flags) -> Flags:
    """Items by splits: those that are open to every member of the item's group."""
    return np.column_stack([~np.isin(groups, groups[~column]) for column in allowed.T])


def cut(links: Links, groups: Ints, allowed: Flags, pins: Ints) -> Flags:
    """The items to drop, so that every group that remains has a split open to all its members.

    An item with one split open acts as a pin, unless it is linked directly to a pin of the other split.
    """
    pins, dropped = pins.copy(), np.asarray(~allowed.any(axis=1))
    for split, other in ((WITHHELD, TRAIN), (TRAIN, WITHHELD)):
        bound = np.flatnonzero((pins < 0) & allowed[:, split] & ~allowed[:, other])
        clashing = links.reached(bound, np.flatnonzero(pins == other))
        dropped[bound[clashing]], pins[bound[~clashing]] = True, split
    dropped[bridges(links.reached, groups, allowed & ~dropped[:, None], pins)] = True
    return dropped
