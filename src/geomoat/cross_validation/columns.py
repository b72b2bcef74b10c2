"""The columns of anything that scikit-learn takes as X: arrays, sparse matrices, and pandas, Polars or Arrow tables."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

Columns = dict[str, NDArray[Any]]

SIDES = ("west", "south", "east", "north")
MOST_REMEMBERED = 32


def row_count(table: Any) -> int:
    return int(table.shape[0]) if hasattr(table, "shape") else len(table)


def index_of(table: Any) -> Any:
    """The index of a pandas object, or else None."""
    return table.index if hasattr(table, "iloc") else None


def geometry_of(table: Any) -> Any:
    """The geometries of a GeoPandas object, or else None."""
    is_series = hasattr(table, "geom_type") and getattr(table, "ndim", 0) == 1
    return table.geometry if is_series or getattr(table, "active_geometry_name", None) else None


def columns_of(table: Any) -> dict[str, Any]:
    """Each column by its name, or in an array by its position."""
    if (names := getattr(table, "column_names", getattr(table, "columns", None))) is not None:
        return {str(name): table[name] for name in names}
    if issparse(table):
        table = table.tocsr()[:, :MOST_REMEMBERED].toarray()
    try:
        array = np.asarray(table)
    except ValueError:  # rows of different lengths
        return {}
    columns = array.reshape(len(array), -1).T if array.ndim < 3 else array.reshape(len(array), -1).T[:MOST_REMEMBERED]
    return {str(position): column for position, column in enumerate(columns)}


def comparable(columns: dict[str, Any], geometry: Any = None) -> Columns:
    """Numbers and dates as the bits of a float, so that missing values are equal, and the start of each text.

    Geometries are given by their bounds. Other objects are left out.
    """
    if geometry is not None:
        import shapely

        bounds = shapely.bounds(np.asarray(geometry)).T
        columns = {f"geometry {side}": column for side, column in zip(SIDES, bounds, strict=True)} | columns
    found: Columns = {}
    for name, column in columns.items():
        values = np.asarray(column)
        if values.ndim != 1 or not len(values):
            continue
        if values.dtype.kind in "biufM":
            values = values.astype("M8[ms]") if values.dtype.kind == "M" else values
            found[name] = (values.astype(float) + 0.0).view(np.int64)
        elif isinstance(values[0], str):
            found[name] = values.astype("U32")
    return found
