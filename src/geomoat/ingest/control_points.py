"""Locate an image that has ground control points or rational polynomial coefficients (RPCs), but no transform."""

from typing import Any

import numpy as np

from geomoat.geometry import earth, poles
from geomoat.model.arrays import Floats
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError

SEGMENTS_PER_SIDE = 16
POINTS_FOR_QUADRATIC = 10
POLAR_LATITUDE = 75.0


def by_control_points(raster: Any) -> tuple[Floats, str | None]:
    """Points whose convex hull is the image's footprint, and their CRS.

    They are the image's border under a polynomial fitted to the control points, and the control points within it.
    """
    points, stated = raster.gcps
    crs = stated.to_wkt() if stated else None
    pixels = np.array([(point.col / raster.width, point.row / raster.height) for point in points])
    ground = np.array([(point.x, point.y) for point in points])
    if crs and earth.in_degrees(crs):
        if np.abs(ground[:, 1]).max() > POLAR_LATITUDE:
            lon, lat = earth.lon_lat(ground[:, 0], ground[:, 1], crs)
            crs = poles.PLANES[1 if lat[0] > 0 else -1]
            ground = np.column_stack(earth.from_lon_lat(lon, lat, crs))
        else:
            ground[:, 0] = ground[0, 0] + earth.wrapped(ground[:, 0] - ground[0, 0])
    if np.isfinite([pixels, ground]).all():
        for terms in (6, 3) if len(points) >= POINTS_FOR_QUADRATIC else (3,):
            fit, _, rank, _ = np.linalg.lstsq(_polynomial_terms(pixels)[:, :terms], ground - ground[0], rcond=1e-6)
            if rank == terms:
                is_inside = ((pixels >= 0) & (pixels <= 1)).all(axis=1)
                border = _border(1 if terms == 3 else SEGMENTS_PER_SIDE)
                return np.vstack([_polynomial_terms(border)[:, :terms] @ fit + ground[0], ground[is_inside]]), crs
    raise InputError(
        f"The control points of {raster.name} do not say where it lies: it needs three that are not in a line. "
        f"Add some, or pass {option('no_locations', True)}."
    )


def by_coefficients(raster: Any) -> tuple[Floats, str]:
    """Points whose convex hull is the image's footprint, and their CRS, from its RPCs.

    The terrain is unknown, so the border is projected at both the lowest and the highest ground.
    """
    from rasterio.transform import RPCTransformer

    model = raster.rpcs
    columns, rows = np.tile(_border(SEGMENTS_PER_SIDE) * [raster.width, raster.height], (2, 1)).T
    heights = np.repeat(model.height_off + np.array([-1, 1]) * model.height_scale, len(rows) // 2)
    with RPCTransformer(model) as transformer:
        lon, lat = transformer.xy(rows, columns, heights, offset="ul")
    if not np.isfinite([lon, lat]).all():
        raise InputError(
            f"The RPCs of {raster.name} do not say where it lies. Correct them, or pass {option('no_locations', True)}."
        )
    return np.column_stack([model.long_off + earth.wrapped(np.asarray(lon) - model.long_off), lat]), earth.LON_LAT


def _border(segments: int) -> Floats:
    """Points along the edge of the unit square."""
    grid = np.mgrid[: segments + 1, : segments + 1].reshape(2, -1).T / segments
    return np.asarray(grid[(grid % 1 == 0).any(axis=1)])


def _polynomial_terms(pixels: Floats) -> Floats:
    x, y = pixels.T
    return np.column_stack([np.ones(len(x)), x, y, x * x, x * y, y * y])
