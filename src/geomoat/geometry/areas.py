"""Footprints as map shapes, and the polygons that many of them cover together."""

from dataclasses import replace

import numpy as np
import shapely

from geomoat.compute.workers import on_threads
from geomoat.geometry import earth, paths
from geomoat.geometry.footprints import Footprints
from geomoat.geometry.paths import Geometries, Paths
from geomoat.model.arrays import Flags, Ints

LONGEST_EDGE = 200.0
"""Metres. An edge this short takes the same course in degrees and in any usual projection, to a millimetre or two."""
SLIVER_SHARE = 0.02
WIDEST_SLIVER = 0.5
"""A gap is closed if it is narrower than both this many metres, and that share of the narrowest footprint's width."""
CHUNK_SIDE = 64
"""Footprints are first merged in chunks of about this many by this many."""


def have_area(footprints: Footprints) -> Flags:
    """Which footprints are more than points and lines."""
    if (outlines := footprints.outlines) is None:
        return np.asarray((footprints.bounds[:, 2:] > footprints.bounds[:, :2]).all(axis=1))
    return np.asarray(np.maximum.reduceat(outlines.edges, outlines.first[:-1]) >= paths.SHELL)


def map_shapes(footprints: Footprints) -> Geometries:
    """The footprints as Shapely geometries, cut at the antimeridian where they cross it."""
    shapes = footprints.geometries()
    if footprints.on_earth and footprints.outlines is not None:
        shapes = shapely.simplify(shapes, 1e-9)  # long edges were given more vertices, to follow the Earth's curve
    if footprints.on_earth and (across := footprints.bounds[:, 2] > 180).any():
        whole = shapely.make_valid(shapes[across])
        west, east = (shapely.intersection(whole, shapely.box(x, -90, x + 360, 90)) for x in (-180, 180))
        shapes[across] = shapely.union(west, shapely.transform(east, lambda xy: xy - (360, 0)))
    return shapes


def covered_ground(footprints: Footprints) -> Geometries:
    """The separate polygons that the footprints of one frame cover, with no slivers between those that abut."""
    if not len(footprints):
        return np.empty(0, object)
    chunks = on_threads(lambda items: _merged(footprints.take(items)), _chunks(footprints))
    margin = min(width for _, width in chunks) * SLIVER_SHARE / 2
    if footprints.on_earth:
        margin = min(margin, WIDEST_SLIVER / 2 / earth.METRES_PER_DEGREE)
    grown = shapely.buffer(np.concatenate([parts for parts, _ in chunks]), margin, join_style="mitre")
    joined = shapely.get_parts(shapely.disjoint_subset_union_all(grown))
    polygons = _polygons(shapely.buffer(joined, -margin, join_style="mitre"))
    if footprints.on_earth:
        polygons = shapely.transform(polygons, lambda xy: xy.clip((-180, -90), (180, 90)))
        polygons = _polygons(shapely.segmentize(polygons, LONGEST_EDGE / earth.METRES_PER_DEGREE))
    return polygons[np.lexsort(shapely.bounds(polygons).T)]


def _chunks(footprints: Footprints) -> list[Ints]:
    """The items in compact groups: strips from west to east, each cut from south to north."""
    west, south = footprints.bounds[:, :2].T
    strips = np.array_split(np.argsort(west, kind="stable"), int(len(west) ** 0.5 / CHUNK_SIDE) + 1)
    return [
        chunk
        for strip in strips
        for chunk in np.array_split(strip[np.argsort(south[strip], kind="stable")], len(strip) // CHUNK_SIDE**2 + 1)
    ]


def _merged(footprints: Footprints) -> tuple[Geometries, float]:
    """The polygons of the footprints' union, and the width of the narrowest footprint."""
    shapes = exact_shapes(footprints)
    width = float((4 * shapely.area(shapes) / shapely.length(shapes)).min())
    pieces = _polygons(shapes)
    try:  # many times faster, but right only for polygons that meet at shared vertices and never overlap
        union = shapely.coverage_union_all(pieces)
        is_right = union.is_valid and np.isclose(union.area, shapely.area(pieces).sum(), rtol=1e-7, atol=0)
    except shapely.errors.GEOSException:
        is_right = False
    return shapely.get_parts(union if is_right else shapely.disjoint_subset_union_all(pieces)), width


def exact_shapes(footprints: Footprints) -> Geometries:
    """As `map_shapes`, with more vertices on long edges, which are straight on the ground and so curved in degrees."""
    if not footprints.on_earth or (outlines := footprints.outlines) is None:
        return map_shapes(footprints)
    lengths = np.linalg.norm(np.diff(outlines.vertices, axis=0, append=outlines.vertices[-1:]), axis=1)
    pieces = np.where(outlines.edges == paths.END, 1, lengths // LONGEST_EDGE + 1).astype(np.int64)
    owners = np.arange(len(footprints)).repeat(np.diff(outlines.first))
    vertices, edges, items = paths.subdivided(Paths(outlines.vertices, outlines.edges, owners), pieces)
    first = np.searchsorted(items, np.arange(len(footprints) + 1))
    return map_shapes(replace(footprints, outlines=outlines._replace(first=first, vertices=vertices, edges=edges)))


def _polygons(shapes: Geometries) -> Geometries:
    """The valid polygons among the parts of these shapes."""
    invalid = ~shapely.is_valid(shapes)
    parts, _ = paths.simple_parts(np.append(shapes[~invalid], shapely.make_valid(shapes[invalid], method="structure")))
    return np.asarray(parts[shapely.area(parts) > 0])
