"""Put scikit-learn's y and groups into a catalogue whose rows are those of X."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from geomoat.compute.ranking import ranks
from geomoat.ingest.items import tally
from geomoat.model.catalog import Catalog
from geomoat.model.errors import InputError
from geomoat.problem.histograms import MOST_CODES


def with_target(catalog: Catalog, y: Any) -> Catalog:
    """The catalogue with y in place of its own labels. Only the order of a column's values matters.

    A table of whole numbers counts one class in each column. A constant y says nothing, and is left out.
    """
    columns = y.reshape(len(y), -1)
    numeric = y.dtype.kind in "biuf"
    if columns.shape[1] == 1:
        classes, counts = _tally(catalog, y.ravel())
        if len(classes) < 2:
            return catalog
        if not numeric or len(classes) <= min(max(MOST_CODES, len(y) ** 0.5), len(y) / 2):
            return replace(catalog, classes=classes, counts=counts, values={})
        return with_ranks(catalog, {"y": y.ravel()})
    if not numeric:
        raise InputError("A y with several columns must hold numbers: counts of classes, or values.")
    names = tuple(f"y{column}" for column in range(columns.shape[1]))
    if np.all(y == np.floor(y)) and y.min() >= 0:
        items = catalog.row_items[0]
        rows = csr_array((np.ones(len(items)), (items, np.arange(len(items)))))
        return replace(catalog, classes=names, counts=rows @ csr_array(columns), values={})
    return with_ranks(catalog, dict(zip(names, columns.T, strict=True)))


def with_ranks(catalog: Catalog, columns: dict[str, Any]) -> Catalog:
    """The catalogue with each item's mean rank in these columns in place of its own labels."""
    items = catalog.row_items[0]
    values = {
        f"rank of {name}": np.bincount(items, ranks(column)) / np.bincount(items) for name, column in columns.items()
    }
    return replace(catalog, classes=(), counts=csr_array((len(catalog), 0)), values=values)


def with_labels_of(catalog: Catalog, whole: Catalog) -> Catalog | None:
    """The catalogue with the labels that its items have in another. None if that lacks any of them."""
    found = pc.index_in(catalog.ids, whole.ids)
    if found.null_count:
        return None
    items = found.to_numpy()
    values = {name: each[items] for name, each in whole.values.items()}
    return replace(catalog, classes=whole.classes, counts=whole.counts[items], values=values)


def with_groups(catalog: Catalog, groups: Any) -> Catalog:
    """The catalogue with a link between rows of the same group."""
    links = _tally(catalog, groups.ravel())[1]
    return replace(catalog, links=links if catalog.links is None else hstack([catalog.links, links], "csr"))


def _tally(catalog: Catalog, keys: Any) -> tuple[tuple[str, ...], csr_array]:
    """The distinct keys, and how many rows of each item have each. A missing key counts for none."""
    column = pa.array(keys, from_pandas=True)
    names = column.unique().drop_null().sort()
    codes = pc.index_in(column, names).fill_null(-1).to_numpy()
    return tuple(map(str, names.to_pylist())), tally(catalog.row_items[0], codes, (len(catalog), len(names)))
