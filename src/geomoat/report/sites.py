"""Sites: clusters of items too small to see on the whole map, which the page lets a reader jump to."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from geomoat.geometry import Footprints, link_components
from geomoat.model.arrays import Floats, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import counted
from geomoat.report.marks import Marks, extent_of
from geomoat.report.projection import Projection

MOST_SITES = 24
CELLS_ACROSS = 80
LARGEST_SITE = 0.25
"""A site that spans more of the map than this can be seen without a jump."""


class Site(NamedTuple):
    name: str
    extent: Floats


def sites_of(catalog: Catalog, positions: Floats, projection: Projection, marks: Marks) -> list[Site]:
    """The largest sites, from left to right. Scattered items make none; every frame is one."""
    assert catalog.footprints is not None
    frames = catalog.footprints.frames
    clusters = _clusters(marks) if frames is None else frames[marks.items]
    sizes, width = np.bincount(clusters), np.ptp(marks.extent, axis=0).max()
    largest = np.argsort(-sizes, kind="stable")[: min(MOST_SITES, np.count_nonzero(sizes))]
    sites, in_sites = [], 0
    for members in (np.flatnonzero(clusters == cluster) for cluster in np.sort(largest)):
        extent = extent_of(marks.centres[members], marks.sides[members])
        if np.ptp(extent, axis=0).max() < LARGEST_SITE * width:
            items = np.unique(marks.items[members])
            size = "" if marks.merged else f" ({counted(len(items), 'item')})"
            sites.append(Site(_name(catalog, positions, projection, items) + size, extent))
            in_sites += len(members)
    scattered = frames is None and in_sites < len(clusters) / 2
    return [] if scattered else sites


def _clusters(marks: Marks) -> Ints:
    """Each mark's cluster: the connected occupied cells of a coarse grid."""
    corner, width = marks.centres.min(axis=0), np.ptp(marks.extent, axis=0).max() or 1
    side = max(width / CELLS_ACROSS, 2 * np.median(marks.sides))
    used, cells = np.unique(((marks.centres - corner) // side) @ [CELLS_ACROSS + 1, 1], return_inverse=True)
    x, y = np.divmod(used, CELLS_ACROSS + 1)
    return link_components(Footprints.from_points(x, y, None), 1.5)[cells]


def _name(catalog: Catalog, positions: Floats, projection: Projection, items: Ints) -> str:
    assert catalog.footprints is not None
    if catalog.footprints.frames is not None:
        return f"the frame of {catalog.ids[items.min()].as_py()}"
    place = projection.name(positions[items[len(items) // 2]])
    if catalog.projects is None:
        return place
    projects = pc.unique(catalog.projects.take(items)).drop_null()
    return f"{projects[0].as_py()}, {place}" if len(projects) == 1 else place
