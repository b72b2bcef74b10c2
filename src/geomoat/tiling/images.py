"""How a tile's pixels become a file: its bands, its stretch and its format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError, UnclearInputError
from geomoat.tiling.grid import Grid
from geomoat.tiling.options import TileOptions
from geomoat.tiling.pixels import Pixels, read_tiles, valid_pixels
from geomoat.tiling.rasters import Raster, opened

JPEG_QUALITY = 95
PERCENTILES = (2, 98)
TILES_SAMPLED, PIXELS_SAMPLED = 64, 1 << 14
RGB = ("red", "green", "blue")


@dataclass(frozen=True)
class ImageFormat:
    suffix: str
    bands: tuple[int, ...] | None
    """Those that the user chose."""
    stretch: Floats | None = None
    """Bands by the values that become 0 and 255."""

    @classmethod
    def of(cls, rasters: Sequence[Raster], options: TileOptions) -> "ImageFormat":
        """Raises if the rasters cannot be written in this way."""
        found = cls(options.image_format, options.bands)
        counts = {len(found.bands_of(raster)) for raster in rasters}
        if found.suffix == "tif":
            if options.stretch:
                raise InputError(
                    f"TIFF keeps its values, so {option('stretch')} needs {option('image_format', 'png')} or jpg."
                )
            if len(counts) > 1 and "yolo" in options.formats:
                raise UnclearInputError(
                    f"The rasters have {min(counts)} to {max(counts)} bands, but YOLO needs the same in every tile. "
                    "Leave out any that is no image, such as a height model, or choose the bands.",
                    {"bands": ",".join(map(str, range(1, min(counts) + 1)))},
                )
        elif len(counts) > 1 or len({raster.dtype == "uint8" for raster in rasters}) > 1:
            raise UnclearInputError(
                "The rasters differ in bands or depth, so no one stretch fits.", {"image_format": "tif"}
            )
        return replace(found, stretch=np.tile(options.stretch, (counts.pop(), 1))) if options.stretch else found

    def bands_of(self, raster: Raster) -> tuple[int, ...]:
        every = tuple(range(1, len(raster.colours) + 1))
        if self.bands and max(self.bands) > len(every):
            raise InputError(
                f"{raster.path} has no band {max(self.bands)}: it has {len(every)}. Correct {option('bands')}."
            )
        if self.suffix == "tif":
            return self.bands or every
        if not self.bands and set(RGB) <= set(raster.colours):
            return tuple(raster.colours.index(name) + 1 for name in RGB)
        bands = self.bands or tuple(band for band in every if raster.colours[band - 1] != "alpha")
        if len(bands) not in (1, 3):
            choices = [{"bands": each} for each in (("3,2,1", "1,2,3") if len(every) > 2 else ("1",))]
            cause = f"{self.suffix} holds one band or three, not the {len(bands)} of {raster.name}."
            raise UnclearInputError(cause, {"image_format": "tif"}, *choices)
        return bands

    def fitted(self, grid: Grid, training: Ints) -> "ImageFormat":
        """With a stretch from some of these tiles, if deeper data is to be written in 8 bits."""
        if self.suffix == "tif" or self.stretch is not None or grid.rasters[0].dtype == "uint8":
            return self
        samples, random = [], np.random.default_rng(0)
        for tile in random.permutation(training)[:TILES_SAMPLED].tolist():
            raster = grid.rasters[grid.sources[tile]]
            for pixels, mask in read_tiles(raster, grid.windows[[tile]], self.bands_of(raster)):
                values = pixels[valid_pixels(raster, pixels, mask)]
                values = values[:: len(values) // PIXELS_SAMPLED + 1]
                samples.append(np.where(np.isfinite(values) & (values != raster.nodata), values, np.nan))
        if np.isnan(values := np.concatenate(samples)).all(axis=0).any():
            raise InputError(
                f"A band has no values in the training tiles. Give {option('bands')} or {option('stretch')}."
            )
        return replace(self, stretch=np.nanpercentile(values, PERCENTILES, axis=0).T)

    def write(
        self, raster: Raster, window: Sequence[int], pixels: Pixels, mask: Flags | None, palette: Any, path: Path
    ) -> None:
        if self.suffix == "tif":
            colours = [raster.colours[band - 1] for band in self.bands_of(raster)]
            write_tiff(
                raster, window, pixels, path, raster.nodata, colours, None if "alpha" in colours else mask, palette
            )
        elif palette:
            write_picture(np.array(list(palette.values()), np.uint8)[pixels[..., 0], :3], path)
        elif self.stretch is None:
            write_picture(pixels, path)
        else:
            low, high = self.stretch.T
            scaled = np.nan_to_num(((pixels - low) * (255 / np.where(high > low, high - low, 1))).clip(0, 255))
            write_picture((scaled.round() * valid_pixels(raster, pixels, mask)[..., None]).astype(np.uint8), path)


def palette_of(raster: Raster) -> Any:
    if raster.colours != ("palette",):
        return None
    with opened(raster.path) as file:
        return file.colormap(1)


def write_picture(pixels: Pixels, path: Path) -> None:
    from PIL import Image

    settings = {"quality": JPEG_QUALITY} if path.suffix == ".jpg" else {"compress_level": 1}
    Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(path, None, **settings)


def write_tiff(
    raster: Raster,
    window: Sequence[int],
    pixels: Pixels,
    path: Path,
    nodata: float | None,
    colours: Sequence[str] = ("gray",),
    mask: Flags | None = None,
    palette: Any = None,
) -> None:
    """It is made in memory, since GDAL does not report every failure of a full disk."""
    import rasterio

    height, width, count = pixels.shape
    layout = {"width": width, "height": height, "count": count, "dtype": pixels.dtype, "nodata": nodata}
    place = {"crs": raster.crs, "transform": raster.transform_at(window[0], window[1])}
    photometric = "RGB" if tuple(colours[:3]) == RGB or (count == 3 and pixels.dtype == np.uint8) else "MINISBLACK"
    coding = {"compress": "deflate", "zlevel": 1, "predictor": 1 if pixels.dtype.kind == "f" else 2}
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.MemoryFile() as memory:
        with memory.open(
            "GTiff", photometric="PALETTE" if palette else photometric, **layout, **place, **coding
        ) as file:
            if "alpha" in colours:
                file.colorinterp = [rasterio.enums.ColorInterp[name] for name in colours]
            if palette:
                file.write_colormap(1, palette)
            file.write(pixels.transpose(2, 0, 1))
            if mask is not None and not mask.all():
                file.write_mask(mask)
        path.write_bytes(memory.read())
