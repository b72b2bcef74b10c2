"""What is known of a raster without reading its pixels."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from geomoat.geometry import earth
from geomoat.ingest.coordinates import crs_code
from geomoat.io.formats import RASTER_SUFFIXES, is_address
from geomoat.model.arrays import Floats
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError, import_extra
from geomoat.model.values import Distance

CACHE_BYTES = 64 << 20
"""GDAL's own limit is a twentieth of the machine's memory."""


@dataclass(frozen=True)
class Raster:
    name: str
    path: str
    width: int
    height: int
    transform: Any
    crs: str | None
    dtype: str
    nodata: float | None
    has_mask: bool
    """Whether an alpha band or a mask band says which pixels are valid."""
    colours: tuple[str, ...]
    """What each band shows, as in 'red' or 'alpha'."""
    block: tuple[int, int]
    """The height and width of what is decoded at once."""

    @classmethod
    def at(cls, path: str, name: str = "", crs: str | None = None) -> "Raster":
        with opened(path) as file:
            if not file.count:
                raise InputError(f"{path} holds several rasters or none. Save one as a GeoTIFF or a VRT.")
            if file.transform.is_identity and (file.gcps[0] or file.rpcs):
                raise InputError(f"{path} is placed by control points or RPCs. Rectify it first, as with gdalwarp.")
            if len(set(file.dtypes)) > 1 or "complex" in file.dtypes[0] or file.transform.is_degenerate:
                raise InputError(f"{path} has complex values, bands of several types or pixels of no size. Convert it.")
            own = file.crs.to_string() if file.crs else crs and crs_code(crs)
            return cls(
                name,
                path if is_address(path) else str(Path(path).absolute()),
                file.width,
                file.height,
                file.transform,
                None if file.transform.is_identity else own,
                file.dtypes[0],
                file.nodata,
                any(flag.name == "per_dataset" for flag in file.mask_flag_enums[0]),
                tuple(each.name for each in file.colorinterp),
                file.block_shapes[0],
            )

    @property
    def on_earth(self) -> bool:
        return self.crs is not None and not earth.is_local(self.crs)

    @property
    def is_float(self) -> bool:
        return self.dtype.startswith("float")

    def to_ground(self, xy: Floats) -> Floats:
        return _applied(self.transform, xy)

    def to_pixels(self, xy: Floats) -> Floats:
        return _applied(~self.transform, xy)

    def transform_at(self, left: int, top: int) -> Any:
        """The transform of a window."""
        a, b, _, d, e, _ = self.transform[:6]
        x, y = self.to_ground(np.array([[left, top]], float))[0].tolist()
        return type(self.transform)(a, b, x, d, e, y)

    def bounds(self, margin: float = 0.0) -> Floats:
        """West, south, east and north, with a margin in pixels."""
        xs, ys = (-margin, self.width + margin), (-margin, self.height + margin)
        corners = self.to_ground(np.array([(x, y) for x in xs for y in ys]))
        return np.concatenate([corners.min(axis=0), corners.max(axis=0)])

    def pixel_metres(self) -> Floats | None:
        """The width and height of the middle pixel on the ground, if they are known."""
        if self.crs is None:
            return None
        points = self.to_ground(np.array([(0, 0), (1, 0), (0, 1)]) + np.array([self.width, self.height]) / 2)
        if self.on_earth:
            points = earth.earth_centred(*earth.lon_lat(points[:, 0], points[:, 1], self.crs))
        else:
            points = points * (earth.unit_metres(self.crs) or 1.0)
        return np.asarray(np.linalg.norm(points[1:] - points[0], axis=1))

    def in_pixels(self, length: Distance) -> Floats:
        """A length as a number of columns and of rows."""
        if length.unit == "px":
            return np.full(2, length.amount)
        if (metres := self.pixel_metres()) is None:
            raise InputError(
                f"{length} is a ground distance, but {self.path} has no CRS. Give pixels or {option('crs')}."
            )
        return length.amount / metres


def _applied(transform: Any, xy: Floats) -> Floats:
    a, b, c, d, e, f = transform[:6]
    return np.column_stack([a * xy[:, 0] + b * xy[:, 1] + c, d * xy[:, 0] + e * xy[:, 1] + f])


@contextmanager
def bounded_cache() -> Iterator[None]:
    """For each piece of work that reads pixels, since it may run in another process."""
    import rasterio

    with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES):
        yield


@contextmanager
def using_rasters() -> Iterator[None]:
    """GDAL's cache and Python's warning filters are shared by all threads, so this goes around them."""
    rasterio = import_extra("rasterio", "raster")
    quiet = warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning)
    with bounded_cache(), quiet:
        yield


@contextmanager
def opened(path: str) -> Iterator[Any]:
    """The raster, open for reading. What GDAL raises within the block is said of this file."""
    import rasterio

    try:
        with rasterio.open(path) as file:
            yield file
    except (rasterio.errors.RasterioError, rasterio.errors.CRSError) as error:
        raise InputError(f"{path} cannot be read as a raster: {error.__cause__ or error}") from error


def open_rasters(inputs: Sequence[object], crs: str | None, mask: Path | None) -> list[Raster]:
    """The rasters, sorted by name. A name is the file's own unless it is given, so adding a raster changes no id."""
    found = [Raster.at(path, re.sub(r"[^\w.-]+", "-", name).lstrip("."), crs) for name, path in _named(inputs)]
    if mask is not None:  # it often lies in the rasters' folder
        found = [each for each in found if Path(each.path).resolve() != mask.resolve()] or found
    if not found:
        raise InputError("There is no raster among the inputs. Give GeoTIFFs, or other rasters that GDAL reads.")
    name, count = Counter(each.name.casefold() for each in found).most_common(1)[0]
    if count > 1:
        alike = [each.path for each in found if each.name.casefold() == name]
        raise InputError(
            f"{count} rasters are named {name!r}, and their tiles would be too. "
            f"Give each once, with a name of its own, as in first={alike[0]} second={alike[1]}."
        )
    if len({(each.crs is None, each.on_earth, each.transform.is_identity) for each in found}) > 1:
        lacking = next((each for each in found if not each.on_earth), found[0])
        raise InputError(
            f"{lacking.path} cannot be placed beside the other rasters. Georeference it, or give {option('crs')}."
        )
    return sorted(found, key=lambda each: each.name)


def _named(inputs: Sequence[object]) -> Iterator[tuple[str, str]]:
    for thing in inputs:
        if isinstance(thing, list | tuple):
            yield from _named(thing)
            continue
        if not isinstance(thing, str | os.PathLike):
            raise InputError(f"tile takes the paths of rasters, not a {type(thing).__name__}.")
        name, text = "", str(thing)
        if (given := re.fullmatch(r"([\w.-]+)=(.+)", text)) and not Path(text).exists():
            name, text = given.groups()
        path = Path(text).expanduser()
        if is_address(text):
            yield name or Path(text.partition("?")[0]).stem, text
        elif path.is_dir():
            files = (each for each in path.iterdir() if each.suffix.lower() in RASTER_SUFFIXES and each.name[0] != ".")
            yield from ((f"{name}-{each.stem}" if name else each.stem, str(each)) for each in files)
        elif path.exists():
            yield name or path.stem, str(path)
        else:
            raise InputError(f"{text} does not exist.")
