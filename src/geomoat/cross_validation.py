"""Buffered, balanced folds as a scikit-learn splitter. It does not import scikit-learn."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from geomoat.ingest.items import tally
from geomoat.keywords import with_options
from geomoat.model.arrays import Ints
from geomoat.model.catalog import Catalog
from geomoat.model.errors import InputError
from geomoat.problem.histograms import MOST_CODES
from geomoat.workflows.commands import SPLIT, request_for
from geomoat.workflows.inputs import split_to_extend
from geomoat.workflows.result import Result
from geomoat.workflows.split import plan, read

NOT_TAKEN = {"folds", "ratios", "targets", "where", "output_dir"}
COORDINATES = {2: ("xy", ("x", "y")), 4: ("bbox", ("west", "south", "east", "north"))}


class SpatialKFold:
    """Folds that test every row once, with the buffer cut from each training side.

    Examples
    --------
    >>> points = [(10 + step / 100, 50.0) for step in range(6)]
    >>> folds = SpatialKFold(points, n_splits=3, crs="EPSG:4326", buffer="500m")
    >>> [(len(train), len(test)) for train, test in folds.split()]
    [(4, 2), (4, 2), (4, 2)]
    """

    @with_options(SPLIT, without=NOT_TAKEN)
    def __init__(self, places: Any, n_splits: int = 5, **options: Any) -> None:
        """Read the places. The folds are made by `split`.

        Parameters
        ----------
        places : path, table, GeoSeries or array_like
            One row for each row of X. An array holds points (x, y), boxes (west, south, east, north) or geometries.
        n_splits : int, default 5
            The number of folds.
        **options

        Raises
        ------
        InputError
            If the places or an option are wrong.
        """
        if refused := sorted(NOT_TAKEN & set(options)):
            raise InputError(f"SpatialKFold tests every row in n_splits folds, so it takes no {refused[0]!r}.")
        self.n_splits, self.options = n_splits, options
        table, columns = _as_table(places)
        self._request = request_for(SPLIT, columns | options | {"folds": n_splits})
        self._catalog = replace(read([table], self._request), sources=())

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Each fold's training and test rows. Classes or values to balance come from `y`, and links from `groups`."""
        result = self.result(X, y, groups)
        for miss in result.outcome.misses:
            warnings.warn(str(miss), stacklevel=2)
        sides = result.indices
        for name in dict.fromkeys(side.rpartition("_")[0] for side in sides):
            if not len(sides[f"{name}_train"]):
                raise InputError(f"The buffer leaves {name} nothing to train on. Give a narrower one.")
            yield sides[f"{name}_train"], sides[f"{name}_test"]

    def result(self, X: Any = None, y: Any = None, groups: Any = None) -> Result:
        """The folds that `split` gives, with their figures, summary and map."""
        catalog = self._catalog
        items = np.concatenate(catalog.row_items)
        for name, given in (("X", X), ("y", y), ("groups", groups)):
            if given is not None and (rows := given.shape[0] if hasattr(given, "shape") else len(given)) != len(items):
                raise InputError(
                    f"{name} has {rows:,} rows, but SpatialKFold has {len(items):,} places. "
                    "Make it from the places of exactly these rows, in the same order."
                )
        if y is not None:
            catalog = _labelled(catalog, items, np.asarray(y))
        if groups is not None:
            links = _tally(catalog, items, np.asarray(groups).ravel())[1]
            catalog = replace(catalog, links=links if catalog.links is None else hstack([catalog.links, links], "csr"))
        return plan(catalog, self._request, split_to_extend(self._request))

    def __sklearn_clone__(self) -> SpatialKFold:
        return copy(self)

    def __repr__(self) -> str:
        shown = (f", {name}={value!r}" for name, value in self._request.record().items() if name in self.options)
        return f"SpatialKFold({len(self._catalog):,} places, n_splits={self.n_splits}{''.join(shown)})"


def _as_table(places: Any) -> tuple[Any, dict[str, Any]]:
    """Something that can be read, and the options that say how."""
    if hasattr(places, "to_frame") and hasattr(places, "crs"):
        return places.to_frame("geometry"), {"id": "none"}
    if not isinstance(places, np.ndarray | list | tuple):
        return places, {}
    array = np.asarray(places)
    if array.ndim == 1 and len(array) and hasattr(array[0], "wkb"):
        import shapely

        return pa.table({"geometry": shapely.to_wkb(array)}), {"id": "none", "geometry": "geometry"}
    if array.ndim != 2 or array.shape[1] not in COORDINATES:
        raise InputError(
            f"places has the shape {array.shape}. Give a row for each item: x and y, or west, south, east and north."
        )
    option, columns = COORDINATES[array.shape[1]]
    return pa.table(dict(zip(columns, array.T, strict=True))), {"id": "none", option: columns}


def _labelled(catalog: Catalog, items: Ints, y: Any) -> Catalog:
    """The catalogue with y in place of its own labels. A table of whole numbers counts one class in each column."""
    columns = y.reshape(len(y), -1)
    numeric = y.dtype.kind in "biuf"
    whole = numeric and bool(np.all(np.isnan(y) | (y == np.floor(y))))
    if columns.shape[1] == 1 and (not numeric or (whole and len(np.unique(y)) <= max(MOST_CODES, len(y) ** 0.5))):
        classes, counts = _tally(catalog, items, y.ravel())
        return replace(catalog, classes=classes, counts=counts, values={})
    if not numeric:
        raise InputError("A y with several columns must hold numbers: counts of classes, or values.")
    names = ("y",) if columns.shape[1] == 1 else tuple(f"y{column}" for column in range(columns.shape[1]))
    rows = csr_array((np.ones(len(items)), (items, np.arange(len(items)))))
    if len(names) > 1 and whole and y.min() >= 0:
        return replace(catalog, classes=names, counts=rows @ csr_array(columns), values={})
    means = (rows @ columns.astype(float)) / np.bincount(items)[:, None]
    return replace(
        catalog, classes=(), counts=csr_array((len(catalog), 0)), values=dict(zip(names, means.T, strict=True))
    )


def _tally(catalog: Catalog, items: Ints, keys: Any) -> tuple[tuple[str, ...], csr_array]:
    """The distinct keys, and how many rows of each item have each. A missing key counts for none."""
    column = pa.array(keys, from_pandas=True)
    names = column.unique().drop_null().sort()
    codes = pc.index_in(column, names).fill_null(-1).to_numpy()
    return tuple(map(str, names.to_pylist())), tally(items, codes, (len(catalog), len(names)))
