"""The variograms of a catalogue: of every class and value, over all items and in each of the largest projects."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np
import pyarrow.compute as pc

from geomoat.geometry.earth import arcs
from geomoat.geometry.variogram.conclusion import RangeEstimate, conclude
from geomoat.geometry.variogram.curve import Curve, fit_curve, sums_of
from geomoat.geometry.variogram.pairs import sample_pairs
from geomoat.geometry.variogram.variables import commonest_classes, deviations, variables
from geomoat.model.arrays import Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic

PAIRS = 500_000
FEWEST_ITEMS = 20
MOST_CLASSES = 64
MOST_PROJECTS = 12
MOST_CLASSES_IN_PROJECT = 8
FALSE_ALARMS = 0.002
"""The chance of seeing structure at one lag in pure noise, shared among all the curves."""


def estimate(catalog: Catalog, seed: int = 0) -> RangeEstimate:
    """How far apart items must be before they are no longer alike. Frames and projects are never compared."""
    if catalog.footprints is None or len(catalog) < FEWEST_ITEMS or not (catalog.classes or catalog.values):
        return RangeEstimate("nothing_to_measure")
    footprints, rng = catalog.footprints, np.random.default_rng(seed)
    points, strata = footprints.centres, np.zeros(len(catalog), np.int64)
    if footprints.frames is not None:
        points, strata = points * [1, 1, 0], footprints.frames.astype(np.int64)
    names, projects = _projects(catalog)
    if len(names) > 1:
        strata = np.unique(strata * len(names) + projects, return_inverse=True)[1]
    sizes = np.bincount(projects)
    largest = [each for each in np.argsort(-sizes, kind="stable") if FEWEST_ITEMS <= sizes[each] < len(catalog)]
    shown = sorted(largest[:MOST_PROJECTS])
    classes, few = commonest_classes(catalog, MOST_CLASSES), commonest_classes(catalog, MOST_CLASSES_IN_PROJECT)
    tests = len(classes) + len(catalog.values) + len(shown) * (len(few) + len(catalog.values))
    threshold = -NormalDist().inv_cdf(FALSE_ALARMS / tests)

    def curves(project: str | None, items: Ints, classes: Sequence[int], most: int) -> Iterator[Curve]:
        pairs = sample_pairs(points[items], strata[items], most, rng)
        lags = arcs(pairs.lags) if footprints.unit == "m" else pairs.lags
        paired = items[pairs.items]
        for name, values in variables(catalog, classes, paired):
            sums = sums_of(pairs, deviations(values, strata[paired]))
            if curve := fit_curve(name, project, lags, sums, threshold, rng):
                yield curve

    found = list(curves(None, np.arange(len(catalog)), classes, PAIRS))
    for project in shown:
        found += curves(names[project], np.flatnonzero(projects == project), few, PAIRS // max(4, len(shown)))
    left_out = {"classes": (len(classes), len(catalog.classes)), "projects": (len(shown), len(largest))}
    template = "The range has curves for the {count} largest of {of:,} {what}."
    notes = (
        Diagnostic("some_curves", template, count=n, of=of, what=what) for what, (n, of) in left_out.items() if n < of
    )
    return conclude(found, tuple(notes))


def _projects(catalog: Catalog) -> tuple[list[str], Ints]:
    if catalog.projects is None:
        return [], np.zeros(len(catalog), np.int64)
    encoded = pc.dictionary_encode(catalog.projects, null_encoding="encode")
    return [
        "(none)" if name is None else str(name) for name in encoded.dictionary.to_pylist()
    ], encoded.indices.to_numpy()
