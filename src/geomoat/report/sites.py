"""Sites: clusters of items too small to see on the whole map, which the page lists and lets a reader jump to."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from geomoat.geometry import Footprints, link_components
from geomoat.model.arrays import Floats, Ints
from geomoat.model.catalog import Catalog
from geomoat.report.marks import Marks, extent_of
from geomoat.report.projection import Projection

MOST_SITES = 24
CELLS_ACROSS = 80
LARGEST_SITE = 0.25
"""A site that spans more of the map than this can be seen without a jump."""


class Site(NamedTuple):
    name: str
    extent: Floats
    items: Ints


def sites_of(
    catalog: Catalog, positions: Floats, projection: Projection, marks: Marks, *, has_land: bool
) -> list[Site]:
    """The largest sites, in order of size. Scattered items make none; every frame is one.

    A single spot has nothing to jump to, and is a site only on a map of countries, where it has a name.
    """
    assert catalog.footprints is not None
    frames = catalog.footprints.frames
    clusters = _clusters(marks) if frames is None else frames[marks.items]
    sizes, width = np.bincount(clusters), np.ptp(marks.extent, axis=0).max()
    largest = np.argsort(-sizes, kind="stable")[: min(MOST_SITES, np.count_nonzero(sizes))]
    extents = {}
    for cluster in largest:
        extent = extent_of(marks.centres[clusters == cluster], marks.sides[clusters == cluster])
        is_spot = frames is None and not np.ptp(marks.centres[clusters == cluster], axis=0).any()
        if np.ptp(extent, axis=0).max() < LARGEST_SITE * width and (has_land or not is_spot):
            extents[cluster] = extent
    if not extents or (frames is None and sizes[list(extents)].sum() < len(clusters) / 2):
        return []
    of_items = marks.by_item(clusters) if frames is None else frames
    members = {cluster: np.flatnonzero(of_items == cluster) for cluster in extents}
    sites = [
        Site(_name(catalog, positions, projection, items), extents[cluster], items)
        for cluster, items in members.items()
        if len(items)
    ]
    return sorted(sites, key=lambda site: -len(site.items))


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
    place = projection.name(positions, items)
    if catalog.projects is None:
        return place
    projects = pc.unique(catalog.projects.take(items)).drop_null()
    return f"{projects[0].as_py()}: {place}" if len(projects) == 1 else place
