"""Points spread evenly over the ground that a layer covers."""

import numpy as np

from geomoat.geometry import earth
from geomoat.geometry.footprints import Footprints
from geomoat.geometry.paths import Geometries
from geomoat.model.arrays import Floats

DETAIL = 1e-3
"""Outlines are simplified by this share of the side of a square of their area."""
STEP_DEGREES = 0.5


def scatter(layer: Footprints, count: int, rng: np.random.Generator) -> Floats:
    """Up to `count` points over the layer's polygons, or else its lines and points, in the space of `centres`.

    They do not depend on the order of the layer.
    """
    import shapely

    xy = layer.bounds[:, :2]
    if (xy != layer.bounds[:, 2:]).any():
        shapes = layer.geometries()
        polygons = shapes[shapely.area(shapes) > 0]
        if not len(polygons):
            xy = shapely.get_coordinates(shapely.segmentize(shapes, shapely.length(shapes).sum() / count or np.inf))
        elif layer.on_earth:
            flattened = shapely.transform(shapely.segmentize(polygons, STEP_DEGREES), _equal_area)
            lon, sine = _within(flattened, count, rng).T
            xy = np.degrees(np.column_stack([lon, np.arcsin(sine.clip(-1, 1))]))
        else:
            xy = _within(polygons, count, rng)
    x, y = xy[np.lexsort(xy.T)[rng.choice(len(xy), min(count, len(xy)), replace=False)]].T
    return earth.earth_centred(x, y) if layer.on_earth else np.column_stack([x, y, np.zeros(len(x))])


def _equal_area(lon_lat: Floats) -> Floats:
    lon, lat = np.radians(lon_lat).T
    return np.column_stack([lon, np.sin(lat)])


def _within(polygons: Geometries, count: int, rng: np.random.Generator) -> Floats:
    """A stratified sample of the polygons' area, by triangulation, so that thin shapes cost no more than others."""
    import shapely

    parts = shapely.get_parts(shapely.normalize(shapely.disjoint_subset_union_all(shapely.make_valid(polygons))))
    parts = shapely.simplify(parts, DETAIL * np.sqrt(shapely.area(parts)))
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(parts))
    covered = np.cumsum(shapely.area(triangles))
    chosen = triangles[np.searchsorted(covered, (np.arange(count) + rng.random(count)) / count * covered[-1])]
    corners = shapely.get_coordinates(chosen).reshape(count, 4, 2)[:, :3]
    return np.asarray(np.einsum("pc,pcd->pd", rng.dirichlet(np.ones(3), count), corners))
