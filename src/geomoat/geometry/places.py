"""Separate places: what a person looking at the map would count as one patch of items."""

import numpy as np

from geomoat.geometry.footprints import Footprints
from geomoat.geometry.neighbours import link_components, nearest
from geomoat.model.arrays import Ints

PROBES = 500
SPACINGS_APART = 4


def places(footprints: Footprints, items: Ints, buffer: float) -> Ints:
    """The place of each item, numbered in order of first item."""
    return link_components(footprints, place_distance(footprints, buffer), items)


def place_distance(footprints: Footprints, buffer: float) -> float:
    """Places are further apart than the buffer, and than a few times the usual gap between neighbours."""
    count = len(footprints)
    probes = np.random.default_rng(0).choice(count, min(PROBES, (count + 3) // 4), replace=False)
    gaps = nearest(footprints, probes, np.delete(np.arange(count), probes))[0]
    repeated_point = (gaps < 0) & (footprints.reach[probes] == 0)
    gaps = gaps[np.isfinite(gaps) & ~repeated_point]
    return max(buffer, SPACINGS_APART * float(np.median(gaps)) if len(gaps) else 0.0)
