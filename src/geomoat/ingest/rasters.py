"""Rasters as inputs: the valid cells of a target area, and covariates to measure a range on."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from geomoat.geometry import Footprints
from geomoat.ingest.sample import RASTER_DRIVERS, open_raster, sample_bands
from geomoat.model.arrays import Floats
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import counted, option, tell, working
from geomoat.model.errors import InputError

OVERVIEW_CELLS = 4_000_000
"""Valid cells are sought on a grid of at most this many, which bounds the memory."""
AREA_CELLS = 50_000
ANCHORS, COMPANIONS = 4000, 4
"""Covariates are read at cells that are spread evenly, each with a few others near it for the short lags."""


def is_raster(thing: object) -> bool:
    return isinstance(thing, str | os.PathLike) and Path(thing).suffix.lower() in RASTER_DRIVERS


def valid_cells(path: Path) -> Footprints:
    """Points that are spread evenly over the ground where the first band has data."""
    with open_raster(path) as raster:
        return _centres(raster, _spread_cells(raster, path, AREA_CELLS))


def read_covariates(paths: Sequence[Path]) -> Catalog:
    """A fixed sample of the rasters' cells as items, with each band as a value."""
    working("Reading the rasters")
    patterns = {}
    for path in paths:
        with open_raster(path) as raster:
            cells = _centres(raster, _with_companions(raster, _spread_cells(raster, path, ANCHORS)))
            patterns[cells.bounds.tobytes()] = cells  # rasters on one grid share their cells
    footprints, values = Footprints.concatenate([patterns[key] for key in sorted(patterns)]), dict[str, Floats]()
    are_distinct = len({path.stem for path in paths}) == len(paths)
    for path in paths:
        bands, name = sample_bands(footprints, path), path.stem if are_distinct else str(path)
        values |= {f"{name}:{number}" if len(bands) > 1 else name: band for number, band in enumerate(bands, 1)}
    summary = f"{counted(len(values), 'band')}, read at {counted(len(footprints), 'cell')}"
    tell(summary)
    ids, counts = pa.array(np.arange(len(footprints))), csr_array((len(footprints), 0))
    return Catalog(ids, (), counts, values, footprints=footprints, description=summary)


def _spread_cells(raster: Any, path: Path, most: int) -> Floats:
    """The columns and rows of up to `most` valid cells. Each is as likely as its ground is large."""
    step = max(1.0, np.sqrt(raster.width * raster.height / OVERVIEW_CELLS))
    shape = int(np.ceil(raster.height / step)), int(np.ceil(raster.width / step))
    rows, columns = np.nonzero(np.isfinite(raster.read(1, out_shape=shape, masked=True)).filled(False))
    if not len(rows):
        raise InputError(f"{path} has no valid cell. Check its nodata value.")
    cells = np.floor(np.c_[(columns + 0.5) * raster.width / shape[1], (rows + 0.5) * raster.height / shape[0]])
    areas = np.ones(len(cells))
    if raster.crs and raster.crs.is_geographic:
        areas = np.cos(np.radians(_coordinates(raster, cells)[1])).clip(0)
    elif len(cells) <= most:
        return np.asarray(cells)
    shares = (np.arange(most) + np.random.default_rng(0).random(most)) / most
    return np.asarray(cells[np.searchsorted(np.cumsum(areas), shares * areas.sum()).clip(max=len(cells) - 1)])


def _with_companions(raster: Any, anchors: Floats) -> Floats:
    """The cells, and others about them at every distance from one cell to the anchors' own spacing."""
    rng, size = np.random.default_rng(0), (COMPANIONS, len(anchors))
    spacing = max(1.0, np.sqrt(raster.width * raster.height / len(anchors)))
    offsets = spacing ** rng.random(size) * np.exp(2j * np.pi * rng.random(size))
    near = np.rint(anchors + np.stack([offsets.real, offsets.imag], axis=-1)).reshape(-1, 2)
    return np.unique(np.r_[anchors, near.clip(0, [raster.width - 1, raster.height - 1])], axis=0)


def _coordinates(raster: Any, cells: Floats) -> Floats:
    return np.asarray(np.reshape(raster.transform, (3, 3))[:2] @ np.c_[cells + 0.5, np.ones(len(cells))].T)


def _centres(raster: Any, cells: Floats) -> Footprints:
    x, y = _coordinates(raster, cells)
    if raster.crs and raster.crs.is_geographic:  # climate grids often run from 0 to 360 degrees
        x = (x + 180) % 360 - 180
    return Footprints.from_points(x, y, raster.crs.to_wkt() if raster.crs else None)


def refuse_tables_beside(inputs: Sequence[object], flags: Sequence[str]) -> None:
    """Raise if rasters come with a table, or with options that say how to read one."""
    if not all(map(is_raster, inputs)):
        raise InputError(
            f"Give rasters or a table, not both. {option('sample', 'NAME=FILE')} reads a raster at a table's items."
        )
    if flags:
        raise InputError(f"{option(flags[0])} does not apply to rasters, whose bands are all measured. Leave it out.")
