"""What must stay together and what must stay apart, from a catalogue and settings."""

import numpy as np
from scipy.sparse import coo_array, csr_array

from geomoat.arrays import Ints
from geomoat.catalog import Catalog
from geomoat.errors import InputError
from geomoat.problem.problem import Separation
from geomoat.settings import Settings
from geomoat.settings.options import flag


def separation_of(catalog: Catalog, settings: Settings, kept: Ints | None = None) -> Separation:
    """The buffer is the one that was given, or 0. With `kept`, the other items link nothing."""
    footprints, buffer = catalog.footprints, 0.0
    groups: Ints = np.arange(len(catalog))
    groupings = [] if catalog.links is None else [sharing(catalog.links if kept is None else catalog.links[kept])]
    if footprints is None:
        _refuse_distances(settings)
    else:
        buffer = footprints.measure(settings.buffer) if settings.buffer else 0.0
        if settings.link_within is not None:
            from geomoat.ground import link_components

            groupings.append(link_components(footprints, footprints.measure(settings.link_within), kept))
    if groupings and kept is None:
        groups = join(*groupings)
    elif groupings:
        groups[kept] = len(catalog) + join(*groupings)
        groups = join(groups)
    return Separation(groups, footprints, buffer, catalog.features)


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


def _refuse_distances(settings: Settings) -> None:
    buffer = settings.buffer if settings.buffer and settings.buffer.amount else None
    for name, distance in (("buffer", buffer), ("link_within", settings.link_within)):
        if distance is not None:
            raise InputError(
                f"{flag(name)} {distance} needs locations, and the items have none. Name them with --xy, --bbox, "
                f"--geometry, --tile-id or --images, or leave {flag(name)} out."
            )
