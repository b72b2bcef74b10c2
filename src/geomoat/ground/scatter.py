"""Points spread evenly over the ground that a layer covers."""

import numpy as np

from geomoat.arrays import Floats
from geomoat.ground import earth
from geomoat.ground.footprints import Footprints
from geomoat.ground.paths import Geometries

DETAIL = 1e-3
"""Outlines are simplified by this share of the side of a square of their area."""
STEP_DEGREES = 0.5


def scatter(layer: Footprints, count: int, rng: np.random.Generator) -> Floats:
    """Points in the space of `centres`, whatever the layer's order: over its polygons, or else among its centres."""
    import shapely

    if not (layer.bounds[:, :2] == layer.bounds[:, 2:]).all():
        shapes = layer.geometries()
        polygons = shapes[shapely.area(shapes) > 0]
        if len(polygons) and layer.on_earth:
            lon, sine = _within(
                shapely.transform(shapely.segmentize(polygons, STEP_DEGREES), _equal_area), count, rng
            ).T
            return earth.earth_centred(np.degrees(lon), np.degrees(np.arcsin(sine.clip(-1, 1))))
        if len(polygons):
            return np.column_stack([_within(polygons, count, rng), np.zeros(count)])
    centres = layer.centres[np.lexsort(layer.centres.T)]
    return centres[rng.choice(len(centres), min(count, len(centres)), replace=False)]


def _equal_area(lon_lat: Floats) -> Floats:
    lon, lat = np.radians(lon_lat).T
    return np.column_stack([lon, np.sin(lat)])


def _within(polygons: Geometries, count: int, rng: np.random.Generator) -> Floats:
    """Triangles take points in turn by their area, so thin and scattered shapes cost no more than others."""
    import shapely

    parts = shapely.get_parts(shapely.normalize(shapely.disjoint_subset_union_all(shapely.make_valid(polygons))))
    parts = shapely.simplify(parts, DETAIL * np.sqrt(shapely.area(parts)))
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(parts))
    covered = np.cumsum(shapely.area(triangles))
    chosen = triangles[np.searchsorted(covered, (np.arange(count) + rng.random(count)) / count * covered[-1])]
    corners = shapely.get_coordinates(chosen).reshape(count, 4, 2)[:, :3]
    return np.asarray(np.einsum("pc,pcd->pd", rng.dirichlet(np.ones(3), count), corners))
