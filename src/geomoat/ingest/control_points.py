"""Where an image lies that has ground control points or rational polynomial coefficients, but no transform."""

from typing import Any

import numpy as np

from geomoat.geometry import earth, poles
from geomoat.model.arrays import Floats
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError

PIECES_A_SIDE = 16
POINTS_FOR_A_CURVE = 10
POLAR_LATITUDE = 75.0


def by_control_points(raster: Any) -> tuple[Floats, str | None]:
    """Points whose convex hull is the footprint, and their CRS: the image's border as fitted, and the points in it."""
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
        for terms in (6, 3) if len(points) >= POINTS_FOR_A_CURVE else (3,):
            fit, _, rank, _ = np.linalg.lstsq(_powers(pixels)[:, :terms], ground - ground[0], rcond=1e-6)
            if rank == terms:
                is_inside = ((pixels >= 0) & (pixels <= 1)).all(axis=1)
                border = _border(1 if terms == 3 else PIECES_A_SIDE)
                return np.vstack([_powers(border)[:, :terms] @ fit + ground[0], ground[is_inside]]), crs
    raise InputError(
        f"The control points of {raster.name} do not say where it lies: it needs three that are not in a line. "
        f"Add some, or pass {option('no_locations', True)}."
    )


def by_coefficients(raster: Any) -> tuple[Floats, str]:
    """The same from RPCs. The terrain is unknown, so the border is placed at the lowest and the highest ground."""
    from rasterio.transform import RPCTransformer

    model = raster.rpcs
    columns, rows = np.tile(_border(PIECES_A_SIDE) * [raster.width, raster.height], (2, 1)).T
    heights = np.repeat(model.height_off + np.array([-1, 1]) * model.height_scale, len(rows) // 2)
    with RPCTransformer(model) as transformer:
        lon, lat = transformer.xy(rows, columns, heights, offset="ul")
    if not np.isfinite([lon, lat]).all():
        raise InputError(
            f"The RPCs of {raster.name} do not say where it lies. Correct them, or pass {option('no_locations', True)}."
        )
    return np.column_stack([model.long_off + earth.wrapped(np.asarray(lon) - model.long_off), lat]), earth.LON_LAT


def _border(pieces: int) -> Floats:
    """Points round a square from 0 to 1."""
    grid = np.mgrid[: pieces + 1, : pieces + 1].reshape(2, -1).T / pieces
    return np.asarray(grid[(grid % 1 == 0).any(axis=1)])


def _powers(pixels: Floats) -> Floats:
    x, y = pixels.T
    return np.column_stack([np.ones(len(x)), x, y, x * x, x * y, y * y])
