"""Any image as a small 8-bit picture."""

import io
import re
import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]
Size = tuple[int, int]

# By their first bytes. Pillow reads few of the band counts and sample types that these two formats allow.
_GDAL_DRIVERS = {"GTiff": rb"II[*+]\0|MM\0[*+]", "JP2OpenJPEG": rb"\0\0\0\x0cjP|\xffO\xffQ"}
_PILLOW_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "PPM", "AVIF")


class UndecodableError(Exception):
    """The file is missing or damaged, or is no image."""


def decode(image: str | bytes, longest: int, *, colour: bool = False) -> tuple[Pixels, Size]:
    """The pixels of a path or a file's content, grey or RGB and at most `longest` across; and its own size."""
    mode = "RGB" if colour else "L"
    try:
        with io.BytesIO(image) if isinstance(image, bytes) else Path(image).open("rb") as stream:
            start = stream.read(8)
            driver = next((name for name, signature in _GDAL_DRIVERS.items() if re.match(signature, start)), None)
            picture, size = _by_gdal(image, driver, longest) if driver else _by_pillow(stream, mode, longest)
    except (OSError, ValueError, SyntaxError, RuntimeError, Image.DecompressionBombError) as error:
        raise UndecodableError(str(error)) from error
    picture.info.pop("transparency", None)
    picture = picture.convert(mode)
    picture.thumbnail((longest, longest), Image.Resampling.BILINEAR)
    return np.asarray(picture), size


def _reduced(size: Size, longest: int) -> Size:
    factor = min(1, longest / max(size))
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def _by_pillow(stream: BinaryIO, mode: str, longest: int) -> tuple[Image.Image, Size]:
    picture = Image.open(stream, formats=_PILLOW_FORMATS)
    size = picture.size
    picture.draft(mode, _reduced(size, longest))  # a JPEG then decodes at a half, a quarter or an eighth
    picture.load()
    is_deep = picture.mode.startswith(("I", "F"))
    return _stretched(np.asarray(picture, np.float32)[None]) if is_deep else picture, size


def _by_gdal(image: str | bytes, driver: str, longest: int) -> tuple[Image.Image, Size]:
    import rasterio

    warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)
    source = io.BytesIO(image) if isinstance(image, bytes) else Path(image).absolute()
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"), rasterio.open(source, driver=driver) as raster:
        size = raster.width, raster.height
        bands = [band for band, kind in enumerate(raster.colorinterp, 1) if kind.name != "alpha"] or [1]
        shape = len(bands), *_reduced(size, longest)[::-1]
        values = raster.read(bands, out_shape=shape, resampling=rasterio.enums.Resampling.average)
        values = np.abs(values) if np.iscomplexobj(values) else values
        return _stretched(np.where(values == raster.nodata, np.nan, values.astype(np.float32))), size


def _stretched(bands: NDArray[np.float32]) -> Image.Image:
    """Each band from its 1st to its 99th percentile. Three are colours, others are averaged, and nodata is black."""
    scaled = np.zeros(bands.shape, np.float32)
    for band, values in zip(scaled, bands, strict=True):
        if (is_known := np.isfinite(values)).any():
            low, high = np.percentile(values[is_known], (1, 99))
            band[is_known] = 255 * np.clip((values[is_known] - low) / (high - low or 1), 0, 1)
    merged = np.dstack(list(scaled)) if len(scaled) == 3 else scaled.mean(axis=0)
    return Image.fromarray(merged.round().astype(np.uint8))
