"""Class pixel counts from mask rasters."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from geomoat.ingest.images import read_rasters
from geomoat.io.tree import MASK_ENDING, find_rasters
from geomoat.model.diagnostics import listing, option, tell
from geomoat.model.errors import InputError

MOST_VALUES = 1000
_PIXELS_A_READ = 1 << 22


def mask_counts(ids: pa.Array, folder: Path) -> tuple[tuple[str, ...], csr_array]:
    """Classes, sorted by name, and items by classes. A class is a pixel value, or a colour such as '#ff0000'."""
    names = ids.to_pylist()
    found = {item: path for item, path in enumerate(find_rasters(names, folder, MASK_ENDING)) if path}
    if not found:
        raise InputError(f"{folder} has no mask named like the items ({listing(names, 3)}). Check {option('masks')}.")
    if len(found) < len(names):
        tell(f"{len(names) - len(found):,} items have no mask in {folder}, and count as unlabelled.")
    pixels = read_rasters(_pixel_counts, list(found.values()))
    classes = sorted(set().union(*pixels))
    _check_values(len(classes), folder)
    columns = {name: column for column, name in enumerate(classes)}
    cells = [
        (item, columns[name], count)
        for item, counts in zip(found, pixels, strict=True)
        for name, count in counts.items()
    ]
    item, column, count = np.array(cells, np.int64).reshape(-1, 3).T
    return tuple(classes), csr_array((count, (item, column)), shape=(len(names), len(classes)))


def _pixel_counts(raster: Any) -> Counter[str]:
    is_colour = raster.count >= 3
    if is_colour and (raster.count > 4 or raster.dtypes[0] != "uint8"):
        raise InputError(f"{raster.name} has {raster.count} bands. A mask has one band of classes, or is 8-bit RGB.")
    counts: Counter[str] = Counter()
    rows = max(1, _PIXELS_A_READ // raster.width)
    for top in range(0, raster.height, rows):
        window = (top, min(top + rows, raster.height)), (0, raster.width)
        if is_colour:
            red, green, blue = raster.read([1, 2, 3], window=window).astype(np.uint32)
            pixels = red << 16 | green << 8 | blue
        else:
            pixels = raster.read(1, window=window)
        values, totals = np.unique_counts(pixels[raster.dataset_mask(window=window) > 0])
        _check_values(max(len(values), len(counts)), raster.name)
        for value, total in zip(values.tolist(), totals.tolist(), strict=True):
            if np.isfinite(value):
                counts[f"#{value:06x}" if is_colour else f"{value:.12g}"] += total
    return counts


def _check_values(count: int, where: object) -> None:
    if count > MOST_VALUES:
        raise InputError(
            f"{where} has more than {MOST_VALUES:,} different pixel values. "
            "A mask must hold class codes or flat colours, saved without loss (PNG or TIFF)."
        )
