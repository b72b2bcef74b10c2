"""The pixels of masks: telling a mask from a photograph, and counting its classes."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from geomoat.compute.workers import on_threads
from geomoat.io.tree import IMAGE_DRIVERS, suffix_of
from geomoat.model.errors import InputError, import_extra

Result = TypeVar("Result")

MOST_VALUES = 1000
MOST_FOUND_CLASSES = 200
"""Masks that nobody named as such, and that have more values, hold something else than classes."""
_FEW_VALUES = 16
_PIXELS_A_READ = 1 << 22
_ROWS_SAMPLED = 256


class Content(Enum):
    """What a set of like images holds."""

    PHOTOGRAPH = auto()
    GREY = auto()
    """One band of 8 bits with many values: a photograph, or scaled heights."""
    MEASUREMENTS = auto()
    """One band of many values beyond 8 bits: heights, or one band of a sensor."""
    BLANK = auto()
    BLURRED_BINARY = auto()
    """Black and white, blurred by JPEG or by resizing."""
    CLASSES = auto()
    INSTANCES = auto()


@contextmanager
def reading_rasters() -> Iterator[None]:
    """The context for `read_or_none`. Warning filters are shared by all threads, so it goes around them."""
    rasterio = import_extra("rasterio", "raster")
    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
        yield


def read_or_none(read: Callable[[Any], Result], file: str) -> Result | None:
    """The result of `read` on a raster, or None if it fails."""
    import rasterio

    try:
        with (
            rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"),  # or each file would list its whole folder
            rasterio.open(file, driver=IMAGE_DRIVERS.get(suffix_of(file), "GTiff")) as raster,
        ):
            return read(raster)
    except (rasterio.errors.RasterioError, rasterio.errors.CRSError, InputError):
        return None


def content_of(files: Sequence[str]) -> Content:
    """What these few like images hold. Those that cannot be read are passed over."""
    seen, is_blurred = [], False
    with reading_rasters():
        for pixels in map(partial(read_or_none, _some_rows), files):
            if pixels is None:
                continue
            codes = _codes(pixels)
            values = np.unique(codes)
            is_flat = len(values) <= MOST_VALUES and np.count_nonzero(np.diff(codes)) <= codes.size / 5
            if len(values) > 2 and _is_black_and_white(pixels) and (suffix_of(files[0])[0] == "j" or len(values) > 32):
                is_blurred = True
            elif not (is_flat or len(values) <= min(_FEW_VALUES, codes.size / 4)):
                if len(pixels) > 1:
                    return Content.PHOTOGRAPH
                return Content.GREY if pixels.dtype == np.uint8 else Content.MEASUREMENTS
            seen.append(codes)
    if is_blurred:
        return Content.BLURRED_BINARY
    if all(len(np.unique(codes)) == 1 for codes in seen):
        return Content.BLANK if seen else Content.PHOTOGRAPH
    if any((codes % 1 > 0).any() for codes in seen):
        return Content.MEASUREMENTS
    return Content.INSTANCES if _are_instances(seen) else Content.CLASSES


def _some_rows(raster: Any) -> NDArray[Any]:
    bands = [1, 2, 3] if raster.count >= 3 and raster.dtypes[0] == "uint8" else [1]
    shape = len(bands), min(raster.height, _ROWS_SAMPLED), raster.width
    pixels: NDArray[Any] = np.nan_to_num(raster.read(bands, out_shape=shape).real)
    return pixels


def _codes(pixels: NDArray[Any]) -> NDArray[Any]:
    """One number for each pixel of one band, or of red, green and blue."""
    codes: NDArray[Any] = pixels[0]
    if len(pixels) > 1:
        red, green, blue = pixels.astype(np.uint32)
        codes = red << 16 | green << 8 | blue
    return codes


def _is_black_and_white(pixels: NDArray[Any]) -> bool:
    is_dark, is_light = (pixels < 32).all(axis=0), (pixels > 223).all(axis=0)
    return bool(pixels.dtype == np.uint8 and is_light.any() and (is_dark | is_light).mean() > 0.9)


def _are_instances(masks: Sequence[NDArray[Any]]) -> bool:
    """Whether the values number the objects: they count up from 1 in every mask, and nearly each is one patch."""
    from scipy.ndimage import label

    numbers = [np.unique(mask[mask > 0]) for mask in masks]
    if len(set(map(len, numbers))) < 3 or any(len(each) and each[-1] != len(each) for each in numbers):
        return False
    is_one_patch = [label(mask == n)[1] == 1 for mask, each in zip(masks, numbers, strict=True) for n in each[:8]]
    return bool(np.mean(is_one_patch) >= 0.9)


def count_masks(files: Sequence[str], *, blurred: bool) -> list[Counter[str] | None]:
    """The pixels of each class in each mask, or None for a file that is no mask of classes."""
    with reading_rasters():
        return on_threads(partial(read_or_none, partial(pixel_counts, blurred=blurred)), files)


def pixel_counts(raster: Any, *, blurred: bool = False) -> Counter[str]:
    """The pixels of each value, or of each colour such as '#ff0000'. Blurred pixels are rounded to 0 or 255."""
    is_colour = raster.count >= 3 and not blurred
    if is_colour and (raster.count > 4 or raster.dtypes[0] != "uint8"):
        raise InputError(f"{raster.name} has {raster.count} bands. A mask has one band of classes, or is 8-bit RGB.")
    counts: Counter[str] = Counter()
    rows = max(1, _PIXELS_A_READ // raster.width)
    for top in range(0, raster.height, rows):
        window = (top, min(top + rows, raster.height)), (0, raster.width)
        pixels = _codes(raster.read([1, 2, 3] if is_colour else [1], window=window))
        pixels = pixels[raster.dataset_mask(window=window) > 0]
        values, totals = np.unique_counts(255 * (pixels > 127) if blurred else pixels)
        check_values(max(len(values), len(counts)), raster.name)
        for value, total in zip(values.tolist(), totals.tolist(), strict=True):
            if np.isfinite(value):
                counts[f"#{value:06x}" if is_colour else f"{value:.12g}"] += total
    return counts


def check_values(count: int, where: object) -> None:
    if count > MOST_VALUES:
        raise InputError(
            f"{where} has more than {MOST_VALUES:,} different pixel values. "
            "A mask must hold class codes or flat colours, saved without loss (PNG or TIFF)."
        )
