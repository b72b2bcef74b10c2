"""Ultralytics' semantic segmentation: a PNG of class numbers for each image."""

import json
import warnings
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from geomoat.compute.workers import on_threads
from geomoat.io.datasets.dataset import ObjectTable
from geomoat.io.datasets.yolo_config import IGNORED, MASKS, YoloConfig
from geomoat.io.tree import without_suffix
from geomoat.model.diagnostics import working
from geomoat.model.errors import InputError, import_extra


def mask_files(images: Sequence[str | None], config: YoloConfig) -> dict[int, str]:
    """The masks by the positions of their images. The last /images/ of a path becomes the masks' folder."""

    @cache
    def mask_folder(folder: str) -> str | None:
        before, found, after = f"{folder}/".rpartition("/images/")
        masks = f"{before}/{config.masks_dir or MASKS}/{after}"
        return masks if found and Path(masks).is_dir() else None

    files = {}
    for at, image in enumerate(images):
        folder, _, name = (image or "").rpartition("/")
        if (masks := mask_folder(folder)) and Path(file := f"{masks}{without_suffix(name)}.png").is_file():
            files[at] = file
    return files


def mask_classes(files: dict[int, str], config: YoloConfig) -> ObjectTable:
    """An object for each class of each mask, with its pixels in the column `counts`."""
    names = {0: "background", 1: config.names[0]} if config.names.keys() == {0} else config.names
    pixels: Counter[tuple[int, str]] = Counter()
    for at, values in zip(files, _pixel_counts(list(files.values())), strict=True):
        for value, count in values.items():
            if (number := config.label_mapping.get(value, value)) != IGNORED:
                pixels[at, names.get(number, str(number))] += count
    counts = pa.array([json.dumps({name: count}) for (_, name), count in pixels.items()], pa.string())
    labels = pa.array([name for _, name in pixels], pa.string())
    return ObjectTable(np.array([at for at, _ in pixels], np.int64), labels, {"counts": lambda: counts})


def _pixel_counts(files: Sequence[str]) -> list[dict[int, int]]:
    """How many pixels of each value each mask has."""
    rasterio = import_extra("rasterio", "raster")
    working(f"Reading {len(files):,} masks")

    def count(file: str) -> dict[int, int]:
        try:
            with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"), rasterio.open(file, driver="PNG") as mask:
                totals = np.bincount(mask.read(1).ravel())
        except rasterio.errors.RasterioError as error:
            raise InputError(f"{file} cannot be read as a PNG mask ({error}). Replace or remove it.") from error
        return {int(value): int(totals[value]) for value in np.flatnonzero(totals)}

    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
        return list(on_threads(count, files))
