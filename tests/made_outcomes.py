"""Outcomes put together by hand, for drawing layouts that no small run would give."""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from geomoat.catalog import Catalog
from geomoat.ground import Footprints
from geomoat.outcome import Assignment, Balance, Outcome
from geomoat.settings import Settings


def outcome_of(footprints, labels=None, splits=("train", "val", "test"), classes=("tree",), items=None, ids=None):
    rng, items = np.random.default_rng(0), items or len(footprints)
    labels = rng.integers(len(splits), size=items) if labels is None else np.asarray(labels)
    kinds = rng.integers(len(classes), size=items)
    counts = csr_array((np.ones(items), (np.arange(items), kinds)), shape=(items, len(classes)))
    actual = np.array([np.r_[np.sum(labels == split), (labels == split) @ counts] for split in range(len(splits))])
    target = np.outer(actual[:, 0] / actual[:, 0].sum(), actual.sum(axis=0))
    ids = pa.array(np.arange(items) if ids is None else ids).cast(pa.string())
    catalog = Catalog(ids, tuple(classes), counts, footprints=footprints, description=f"{items:,} items")
    balance = Balance(("items", *classes), actual, target)
    return Outcome(Settings(), catalog, "A verdict.", {}, Assignment(tuple(splits), labels), balance)


def towns(centres, items=400, size=50.0):
    """A square of tiles around each longitude and latitude."""
    side = int(np.sqrt(items))
    east, north = np.reshape(np.mgrid[:side, :side] - side / 2, (2, -1)) * size / 111_195
    longitudes = np.concatenate([x + east / np.cos(np.radians(y)) for x, y in centres])
    latitudes = np.concatenate([y + north for _, y in centres])
    return Footprints.from_points((longitudes + 180) % 360 - 180, latitudes, "EPSG:4326", size)
