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
from geomoat.model.arrays import Flags, Ints
from geomoat.tiling import annotations
from geomoat.tiling.contents import Intersections
from geomoat.tiling.images import ImageFormat, palette_of, write_picture, write_tiff
from geomoat.tiling.objects import Objects, as_areas, clipped
from geomoat.tiling.pixels import NO_CLASS, Pixels, read_classes, read_tiles, valid_pixels
from geomoat.tiling.rasters import Raster, bounded_cache

TILES_A_BATCH = 128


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


class Labels(NamedTuple):
    """Some tiles' objects. The tiles and objects of `seen` are numbered among these."""

    objects: Objects
    seen: Intersections
    annotation_ids: Ints
    """One for each intersection."""

    def of_tiles(self, tiles: Ints) -> "Labels":
        starts, ends = np.searchsorted(self.seen.tiles, np.array([tiles, tiles + 1], self.seen.tiles.dtype))
        pairs = np.concatenate([np.arange(start, end) for start, end in zip(starts, ends, strict=True)])
        rows, members = np.unique_inverse(self.seen.objects[pairs])
        seen = self.seen.take(pairs)._replace(tiles=np.arange(len(tiles)).repeat(ends - starts), objects=members)
        return Labels(self.objects.take(rows), seen, self.annotation_ids[pairs])


class Piece(NamedTuple):
    raster: Raster
    tiles: Ints
    """Their numbers in the catalogue."""
    ids: Sequence[str]
    splits: Sequence[str]
    windows: Ints
    area: shapely.Geometry | None
    labels: Labels | None
    label_width: float

    def batches(self) -> Iterator["Piece"]:
        """A few of the tiles at a time, since clipped shapes and their text take far more memory than stored ones."""
        for start in range(0, len(self.tiles), TILES_A_BATCH):
            part = slice(start, start + TILES_A_BATCH)
            labels = self.labels and self.labels.of_tiles(np.arange(len(self.tiles))[part])
            own = self.tiles[part], self.ids[part], self.splits[part], self.windows[part]
            yield Piece(self.raster, *own, self.area, labels, self.label_width)


@bounded_cache()
def cut(settings: Settings, piece: Piece) -> pa.Array | None:
    """Write the tiles, and return each one's annotations if COCO is asked for."""
    raster, coco = piece.raster, []
    tiles = read_tiles(raster, piece.windows, settings.images.bands_of(raster))
    masks: Iterator[Ints | None] = repeat(None)
    if settings.mask is not None:
        masks = read_classes(settings.mask, raster, piece.windows)
    for batch in piece.batches():
        if batch.labels is not None:
            objects, seen, _ = batch.labels
            areas = as_areas(objects.shapes(raster.crs), raster, batch.label_width)
            parts, classes = clipped(areas[seen.objects], batch.windows[seen.tiles]), objects.codes[seen.objects]
            coco.append(_write_objects(settings, batch, batch.labels, parts, classes))
            if "masks" in settings.formats:
                sizes = shapely.area(areas)[seen.objects]
                masks = _drawn(batch.windows, seen.tiles, parts, classes + 1, sizes, settings.background)
        _write_images(settings, batch, tiles, masks)
    for reader in (tiles, masks):
        next(reader, None)  # which ends it, and so closes its file while GDAL's settings still hold
    return pa.concat_arrays(coco) if "coco" in settings.formats else None


def _write_images(
    settings: Settings, piece: Piece, tiles: Iterator[tuple[Pixels, Flags | None]], masks: Iterator[Ints | None]
) -> None:
    """Write the next of the tiles, and of the masks, for each of the piece's ids."""
    raster, images = piece.raster, settings.images
    palette = palette_of(raster)
    for name, split, window in zip(piece.ids, piece.splits, piece.windows.tolist(), strict=True):
        pixels, valid = next(tiles)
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


def _write_objects(
    settings: Settings, piece: Piece, labels: Labels, parts: Geometries, classes: Ints
) -> pa.Array | None:
    seen = labels.seen
    tiles, count = seen.tiles[seen.is_labelled], len(piece.tiles)
    shown = parts[seen.is_labelled], piece.windows[tiles], classes[seen.is_labelled]
    if "yolo" in settings.formats:
        files = annotations.joined_by(tiles, count, annotations.yolo_lines(*shown, settings.yolo_shape), "")
        for name, split, text in zip(piece.ids, piece.splits, files.cast(pa.large_binary()).to_pylist(), strict=True):
            (settings.folder / split / "labels" / f"{name}.txt").write_bytes(text)
    if "coco" not in settings.formats:
        return None
    texts = annotations.coco_annotations(*shown, labels.annotation_ids[seen.is_labelled], piece.tiles[tiles] + 1)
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
