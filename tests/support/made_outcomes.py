"""Outcomes put together by hand, for drawing layouts that no small run would give."""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from geomoat.geometry import Footprints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic
from geomoat.model.figures import Figures, Tally
from geomoat.model.options import Request
from geomoat.model.outcome import Balance, Outcome
from geomoat.model.partition import Partition, rounds_of
from geomoat.report.document import write_report
from geomoat.report.methods import ReportKind
from geomoat.workflows.commands import SPLIT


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
    partition = Partition(tuple(splits), labels, rounds_of(splits, splits[0], {}))
    return Outcome(
        Request.parse(SPLIT, {}),
        catalog,
        (Diagnostic("made", "A verdict."),),
        Figures(Tally.of(partition)),
        partition,
        balance,
    )


def report_of(outcome, folder):
    """The path of a report of a made outcome, which has no methods to tell."""
    folder.mkdir(exist_ok=True)
    write_report(outcome, ReportKind("Made", lambda outcome: ()), folder)
    return folder / "report.html"


def towns(centres, items=400, size=50.0):
    """A square of tiles around each longitude and latitude."""
    side = int(np.sqrt(items))
    east, north = np.reshape(np.mgrid[:side, :side] - side / 2, (2, -1)) * size / 111_195
    longitudes = np.concatenate([x + east / np.cos(np.radians(y)) for x, y in centres])
    latitudes = np.concatenate([y + north for _, y in centres])
    return Footprints.from_points((longitudes + 180) % 360 - 180, latitudes, "EPSG:4326", size)
