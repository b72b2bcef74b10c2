"""Footprints of images: from their georeferencing, or from the names of XYZ tiles and DOTA's crops."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.compute.workers import on_threads
from geomoat.geometry import Footprints, earth
from geomoat.ingest.control_points import by_coefficients, by_control_points
from geomoat.ingest.items import encode
from geomoat.io.links import sidecars
from geomoat.io.tile_ids import NAME_END, OAM_TILE, all_match, captures, tile_bounds
from geomoat.io.tree import IMAGE_DRIVERS, TIFF_SUFFIXES, find_rasters, suffix_of
from geomoat.model.arrays import Floats
from geomoat.model.diagnostics import listing, option, tell, working
from geomoat.model.errors import InputError, UnclearInputError, import_extra

Result = TypeVar("Result")

_FILES_PER_BATCH = 32
_FILES_SAMPLED = 100
USUAL_CROP_WIDTH = 1024

CROP = r"(?P<scene>[^/\\]+?)__(?P<scale>\d{1,6}(?:\.\d{1,20})?)__(?P<left>\d{1,9})___(?P<top>\d{1,9})" + NAME_END + "$"


class Header(NamedTuple):
    points: Floats
    """The footprint is their convex hull."""
    crs: str | None


def find_images(ids: pa.Array, folder: Path) -> list[Path]:
    """Each item's image. Folders and suffixes need not agree, as long as only one file fits."""
    names = ids.to_pylist()
    found = find_rasters(names, folder)
    if missing := [name for name, path in zip(names, found, strict=True) if path is None]:
        raise InputError(
            f"{folder} has no image for {len(missing):,} of {len(names):,} items: {listing(missing)}. "
            "Images must be named like the ids."
        )
    return [path for path in found if path]


def image_footprints(paths: Sequence[Path], crs: str | None = None) -> Footprints | None:
    """The footprint of each image, or None if none is georeferenced. `crs` is for those that state none on Earth."""
    headers = read_rasters(_header, paths)
    return _footprints(paths, headers, crs) if any(headers) else None


def implied_footprints(ids: pa.Array, image_files: pa.Array | None, crs: str | None = None) -> Footprints | None:
    """The items' footprints where no column gives them: from their own images or from unmistakable names, else None."""
    files = [] if image_files is None else image_files.to_pylist()
    present = list(filter(None, files))
    sample = present[:: len(present) // _FILES_SAMPLED + 1]
    has_sidecars = any(Path(name).exists() for image in sample for name in sidecars(image))
    rasters = [file for file in present if has_sidecars or suffix_of(file) in TIFF_SUFFIXES]
    headers = dict(zip(rasters, read_rasters(_header, list(map(Path, rasters))), strict=True)) if rasters else {}
    if any(headers.values()):
        return _footprints(ids.to_pylist(), list(map(headers.get, files)), crs)
    named = hot_tile_footprints(ids)
    return crop_footprints(ids) if named is None else named


def read_rasters(read: Callable[[Any], Result], paths: Sequence[Path]) -> list[Result]:
    """The result of `read` on each raster, opened on several threads."""
    rasterio = import_extra("rasterio", "raster")
    working(f"Reading {len(paths):,} rasters")

    def read_one(path: Path) -> Result:
        try:
            with rasterio.open(path.absolute(), driver=IMAGE_DRIVERS.get(suffix_of(path.name), "GTiff")) as raster:
                return read(raster)
        except (rasterio.errors.RasterioError, rasterio.errors.CRSError) as error:
            raise InputError(f"{path} cannot be read as an image ({error}). Replace or remove it.") from error

    def read_batch(start: int) -> list[Result]:
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"):  # or each file would list its whole folder
            return [read_one(path) for path in paths[start : start + _FILES_PER_BATCH]]

    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
        batches = on_threads(read_batch, range(0, len(paths), _FILES_PER_BATCH))
    return [result for batch in batches for result in batch]


def _header(raster: Any) -> Header | None:
    if raster.transform.is_identity:
        if raster.gcps[0]:
            return Header(*by_control_points(raster))
        return Header(*by_coefficients(raster)) if raster.rpcs else None
    pixels = np.array([[0, 0, 1], [raster.width, 0, 1], [raster.width, raster.height, 1], [0, raster.height, 1]])
    return Header(pixels @ np.reshape(raster.transform[:6], (2, 3)).T, raster.crs.to_wkt() if raster.crs else None)


def _footprints(names: Sequence[object], headers: Sequence[Header | None], crs: str | None) -> Footprints:
    headers = [header._replace(crs=crs) if header and crs and not _on_earth(header) else header for header in headers]
    on_earth = any(map(_on_earth, headers))
    if any(header and not header.crs for header in headers) and not on_earth:
        tell(
            "The images state no CRS, so distances are in the units of their coordinates. "
            f"{option('crs')} can name one."
        )
    by_crs: dict[str | None, dict[int, Floats]] = {}
    for item, header in enumerate(headers):
        if header is None or on_earth != _on_earth(header):
            raise UnclearInputError(
                f"{names[item]} has no georeferenced image, so it cannot be kept apart from the other items. "
                f"Only {sum(each is not None and on_earth == _on_earth(each) for each in headers):,} of "
                f"{len(headers):,} have one. Georeference or remove the rest, or go without locations.",
                {"no_locations": True},
            )
        by_crs.setdefault(header.crs, {})[item] = header.points
    parts = [_outlines(list(points.values()), own) for own, points in by_crs.items()]
    return Footprints.concatenate(parts).take(np.argsort([item for points in by_crs.values() for item in points]))


def _on_earth(header: Header | None) -> bool:
    return header is not None and header.crs is not None and not earth.is_local(header.crs)


def _outlines(points: Sequence[Floats], crs: str | None) -> Footprints:
    """The convex hull of each set of points, as plain boxes if all are upright rectangles."""
    sizes = np.array([len(each) for each in points])
    if (sizes == 4).all():
        corners = np.array(points)
        if ((corners[:, 0, 1] == corners[:, 1, 1]) & (corners[:, 1, 0] == corners[:, 2, 0])).all():
            (west, south), (east, north) = corners.min(axis=1).T, corners.max(axis=1).T
            return Footprints.from_boxes(west, south, east, north, crs)
    import shapely

    clouds = shapely.multipoints(np.concatenate(points), indices=np.arange(len(sizes)).repeat(sizes))
    return Footprints.from_geometries(shapely.convex_hull(clouds), crs)


def hot_tile_footprints(ids: pa.Array) -> Footprints | None:
    """The tiles' boxes, or None unless every name is like 'OAM-x-y-z'. Other triples of numbers could be dates."""
    bounds = tile_bounds(ids) if all_match(ids, OAM_TILE) else None
    return None if bounds is None else Footprints.from_boxes(*bounds, "EPSG:4326")


def crop_footprints(ids: pa.Array) -> Footprints | None:
    """Boxes in each scene's pixels, or None unless every name is like 'P0001__1024__824___0'."""
    parts = captures(ids, CROP)
    if parts is None:
        return None
    scale, left, top = (pc.cast(part, pa.float64()).to_numpy() for part in parts[1:])
    if not scale.all():
        return None
    # Ultralytics and MMRotate name the crop's width. DOTA's own kit names the rate at which it resized the scene.
    is_rate = scale < 16
    if is_rate.any():
        tell(f"Crop names give no width, so it is taken to be {USUAL_CROP_WIDTH} px, as DOTA's kit cuts them.")
    rate, width = np.where(is_rate, scale, 1), np.where(is_rate, USUAL_CROP_WIDTH, scale)
    frames = encode(parts[0])[1].astype(np.int64)
    return Footprints.from_boxes(left / rate, top / rate, (left + width) / rate, (top + width) / rate, None, frames)
