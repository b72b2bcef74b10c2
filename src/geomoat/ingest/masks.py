"""Class pixel counts from mask rasters."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from geomoat.ingest.images import read_rasters
from geomoat.io.masks import check_values, pixel_counts
from geomoat.io.tree import MASK_ENDING, find_rasters
from geomoat.model.diagnostics import counted, listing, option, tell
from geomoat.model.errors import InputError


def mask_counts(ids: pa.Array, folder: Path) -> tuple[tuple[str, ...], csr_array]:
    """Classes, sorted by name, and items by classes. A class is a pixel value, or a colour such as '#ff0000'."""
    names = ids.to_pylist()
    found = {item: path for item, path in enumerate(find_rasters(names, folder, MASK_ENDING)) if path}
    if not found:
        raise InputError(f"{folder} has no mask named like the items ({listing(names, 3)}). Check {option('masks')}.")
    if len(found) < len(names):
        tell(f"Taken as unlabelled, for lack of a mask in {folder}: {counted(len(names) - len(found), 'item')}.")
    pixels = read_rasters(pixel_counts, list(found.values()))
    classes = sorted(set().union(*pixels))
    check_values(len(classes), folder)
    columns = {name: column for column, name in enumerate(classes)}
    cells = [
        (item, columns[name], count)
        for item, counts in zip(found, pixels, strict=True)
        for name, count in counts.items()
    ]
    item, column, count = np.array(cells, np.int64).reshape(-1, 3).T
    return tuple(classes), csr_array((count, (item, column)), shape=(len(names), len(classes)))
