"""One piece of the work: neighbouring tiles of a raster, written with their labels. It may run on another machine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import shapely

from geomoat.geometry.paths import Geometries
from geomoat.model.arrays import Ints
from geomoat.tiling import annotations
from geomoat.tiling.images import ImageFormat, palette_of, write_picture, write_tiff
from geomoat.tiling.objects import Objects, as_areas, clipped
from geomoat.tiling.pixels import NO_CLASS, read_classes, read_tiles, valid_pixels
from geomoat.tiling.rasters import Raster, bounded_cache
from geomoat.tiling.survey import Sightings


@dataclass(frozen=True)
class Settings:
    """What is the same for every piece."""

    folder: Path
    images: ImageFormat
    formats: frozenset[str]
    yolo_shape: str
    mask: Raster | None
    background: int
    """The class of ground without an object."""
    ignore: int


class Piece(NamedTuple):
    raster: Raster
    tiles: Ints
    """Their numbers in the catalogue."""
    ids: Sequence[str]
    splits: Sequence[str]
    windows: Ints
    area: shapely.Geometry | None
    objects: Objects | None = None
    seen: Sightings | None = None
    """Its tiles and objects are numbered within the piece."""
    annotation_ids: Ints = np.empty(0, int)
    label_width: float = 0.0


@bounded_cache()
def cut(settings: Settings, piece: Piece) -> pa.Array | None:
    """Write the tiles, and return each one's annotations if COCO is asked for."""
    raster, images, coco = piece.raster, settings.images, None
    masks: Iterator[Ints | None] = repeat(None)
    if piece.objects is not None and piece.seen is not None:
        areas = as_areas(piece.objects.shapes(raster.crs), raster, piece.label_width)
        parts = clipped(areas[piece.seen.objects], piece.windows[piece.seen.tiles])
        classes = piece.objects.codes[piece.seen.objects]
        coco = _write_objects(settings, piece, piece.seen, parts, classes)
        if "masks" in settings.formats:
            sizes = shapely.area(areas)[piece.seen.objects]
            masks = _drawn(piece.windows, piece.seen.tiles, parts, classes + 1, sizes, settings.background)
    elif settings.mask is not None:
        masks = read_classes(settings.mask, raster, piece.windows)
    palette, tiles = palette_of(raster), read_tiles(raster, piece.windows, images.bands_of(raster))
    for (pixels, valid), name, split, window in zip(
        tiles, piece.ids, piece.splits, piece.windows.tolist(), strict=True
    ):
        images.write(
            raster, window, pixels, valid, palette, settings.folder / split / "images" / f"{name}.{images.suffix}"
        )
        if (codes := next(masks)) is None:
            continue
        is_known = (codes != NO_CLASS) & valid_pixels(raster, pixels, valid)
        if piece.area is not None:
            is_known &= _burnt(clipped(np.array([piece.area]), np.array([window])), np.ones(1, int), window, 0) > 0
        band = np.where(is_known, codes, settings.ignore).astype(np.min_scalar_type(settings.ignore))[..., None]
        if images.suffix == "tif":
            write_tiff(raster, window, band, settings.folder / split / "masks" / f"{name}.tif", settings.ignore)
        else:
            write_picture(band, settings.folder / split / "masks" / f"{name}.png")
    return coco


def _write_objects(
    settings: Settings, piece: Piece, seen: Sightings, parts: Geometries, classes: Ints
) -> pa.Array | None:
    tiles, count = seen.tiles[seen.is_labelled], len(piece.tiles)
    labels = parts[seen.is_labelled], piece.windows[tiles], classes[seen.is_labelled]
    if "yolo" in settings.formats:
        files = annotations.joined_by(tiles, count, annotations.yolo_lines(*labels, settings.yolo_shape), "")
        for name, split, text in zip(piece.ids, piece.splits, files.cast(pa.large_binary()).to_pylist(), strict=True):
            (settings.folder / split / "labels" / f"{name}.txt").write_bytes(text)
    if "coco" not in settings.formats:
        return None
    texts = annotations.coco_annotations(*labels, piece.annotation_ids[seen.is_labelled], piece.tiles[tiles] + 1)
    return annotations.joined_by(tiles, count, texts, ",\n")


def _drawn(windows: Ints, tiles: Ints, parts: Geometries, codes: Ints, sizes: Ints, background: int) -> Iterator[Ints]:
    """Each window's mask. Smaller objects are drawn over larger ones."""
    order = np.lexsort((codes, -sizes, tiles))
    for window, own in zip(
        windows.tolist(), np.split(order, np.searchsorted(tiles, np.arange(1, len(windows)))), strict=True
    ):
        yield _burnt(parts[own], codes[own], window, background)


def _burnt(parts: Geometries, codes: Ints, window: Sequence[int], background: int) -> Ints:
    """The code of the last part that holds each pixel's centre."""
    from rasterio import Affine
    from rasterio.features import rasterize

    left, top, right, bottom = window
    mask, drawn = np.full((bottom - top, right - left), background, np.int32), ~shapely.is_empty(parts)
    if drawn.any():
        rasterize(
            zip(parts[drawn], codes[drawn].tolist(), strict=True), out=mask, transform=Affine(1, 0, left, 0, 1, top)
        )
    return mask
