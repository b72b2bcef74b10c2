"""Reading pixels: the tiles of an image, its nodata, and a mask on another grid."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geomoat.compute.workers import checkpoint
from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.model.errors import InputError
from geomoat.tiling.rasters import Raster, bounded_cache, opened

Pixels = NDArray[Any]

NO_CLASS = -1
MOST_CODE = 65_534
NODATA_SAMPLES = 32
"""A tile's share of nodata is measured on this many rows and columns, so that overviews can serve."""
TALLEST_BLOCK = 1024
ANY_PLANE = "EPSG:3857"
"""GDAL warps only between rasters with a CRS. Given to both, this one changes nothing."""


class Strip(NamedTuple):
    top: int
    pixels: Pixels
    """Rows by columns by bands."""
    mask: Pixels | None


def read_tiles(raster: Raster, windows: Ints, bands: Sequence[int]) -> Iterator[tuple[Pixels, Flags | None]]:
    """Each window's pixels, and which the mask band calls valid. Windows come from the top down.

    Rows are read in whole blocks and held for as long as a window needs them, so none is decoded twice.
    """
    first, last = int(windows[:, 0].min()), int(windows[:, 2].max())
    block = raster.block[0] if raster.block[0] <= TALLEST_BLOCK else 1
    strips: list[Strip] = []
    with opened(raster.path) as file:
        for left, top, right, bottom in windows.tolist():
            strips = [each for each in strips if each.top + len(each.pixels) > top]
            start = strips[-1].top + len(strips[-1].pixels) if strips else top
            if start < bottom:
                checkpoint()
                end = min(raster.height, -(-bottom // block) * block)
                pixels, window = (
                    np.empty((end - start, last - first, len(bands)), raster.dtype),
                    ((start, end), (first, last)),
                )
                file.read(list(bands), window=window, out=pixels.transpose(2, 0, 1))
                strips.append(Strip(start, pixels, file.read_masks(1, window=window) if raster.has_mask else None))
            spans = [np.s_[max(0, top - each.top) : bottom - each.top, left - first : right - first] for each in strips]
            masks = [each.mask[span] for each, span in zip(strips, spans, strict=True) if each.mask is not None]
            tile = np.concatenate([each.pixels[span] for each, span in zip(strips, spans, strict=True)])
            yield tile, np.concatenate(masks) > 0 if masks else None


def valid_pixels(raster: Raster, pixels: Pixels, mask: Flags | None) -> Flags:
    """Where some band has a value."""
    has_value = np.isfinite(pixels) if raster.nodata is None else np.isfinite(pixels) & (pixels != raster.nodata)
    return np.asarray(has_value.any(axis=2) & (True if mask is None else mask))


def border_colours(raster: Raster) -> list[int]:
    """Black or white, if a corner of a colour image is purely so. Many mosaics leave their border undeclared."""
    if raster.has_mask or raster.nodata is not None or len(raster.colours) < 3:
        return []
    white = [] if raster.is_float else [np.iinfo(raster.dtype).max]
    with opened(raster.path) as file:
        corners = [
            file.read(window=((y, y + 1), (x, x + 1))) for y in (0, raster.height - 1) for x in (0, raster.width - 1)
        ]
    return [colour for colour in (0, *white) if any((corner == colour).all() for corner in corners)]


@bounded_cache()
def nodata_shares(piece: tuple[Raster, Ints, Sequence[int]]) -> Floats:
    """The share of each window that is nodata or of a border's colour, from a coarse reading of the raster."""
    raster, windows, borders = piece
    start, end = windows[:, :2].min(axis=0), windows[:, 2:].max(axis=0)
    size = windows[0, 2:] - windows[0, :2]
    shape = np.ceil((end - start) / np.maximum(1, size // NODATA_SAMPLES)).astype(int)
    cells = ((windows - np.tile(start, 2)) * np.tile(shape / (end - start), 2)).round().astype(int)
    valid, rows = np.empty(shape[::-1], bool), np.linspace(start[1], end[1], shape[1] + 1)
    with opened(raster.path) as file:
        for top in range(0, shape[1], NODATA_SAMPLES):  # by strips, so that one band's blocks serve the next
            checkpoint()
            bottom = min(top + NODATA_SAMPLES, shape[1])
            part = {"window": ((rows[top], rows[bottom]), (start[0], end[0])), "out_shape": (bottom - top, shape[0])}
            valid[top:bottom] = file.read_masks([1] if raster.has_mask else None, **part).any(axis=0)
            if raster.is_float or borders:
                pixels = file.read(**part).transpose(1, 2, 0)
                valid[top:bottom] &= valid_pixels(raster, pixels, None)
                for colour in borders:
                    valid[top:bottom] &= (pixels != colour).any(axis=2)
    return np.array([1 - valid[top:bottom, left:right].mean() for left, top, right, bottom in cells.tolist()])


def read_classes(mask: Raster, raster: Raster, windows: Ints) -> Iterator[Ints]:
    """The mask's nearest value at each pixel of each window of a raster, or NO_CLASS."""
    from rasterio.vrt import WarpedVRT

    crs = raster.crs or ANY_PLANE
    placed = {"src_crs": (raster.crs and mask.crs) or crs, "crs": crs, "transform": raster.transform}
    if mask.transform.is_identity:  # it lies on the raster's own grid
        plain = type(mask.transform)(1, 0, 0, 0, -1, 1)
        placed |= {"src_transform": plain, "transform": plain}
    size = {"width": raster.width, "height": raster.height}
    with opened(mask.path) as file, WarpedVRT(file, add_alpha=True, tolerance=1e-4, **placed, **size) as warped:
        for left, top, right, bottom in windows.tolist():
            checkpoint()
            codes, alpha = warped.read(window=((top, bottom), (left, right)))
            known = (alpha != 0) & np.isfinite(codes)
            found = codes[known]
            if (
                found.min(initial=0) < 0
                or found.max(initial=0) > MOST_CODE
                or (found.dtype.kind == "f" and (found % 1).any())
            ):
                raise InputError(
                    f"{mask.path} must hold whole class codes from 0 to {MOST_CODE:,}, or its nodata value."
                )
            classes = np.full(codes.shape, NO_CLASS, np.int32)
            classes[known] = found
            yield classes
