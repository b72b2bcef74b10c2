"""The variograms of a catalogue: of every class and value, over all items and in each of the largest projects."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np
import pyarrow.compute as pc

from geomoat.geometry.earth import arcs
from geomoat.geometry.variogram.curve import Curve, fit_curve, sums_of
from geomoat.geometry.variogram.pairs import sample_pairs
from geomoat.geometry.variogram.range_estimate import RangeEstimate, combine_curves
from geomoat.model.arrays import Floats, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic

PAIRS = 500_000
FEWEST_ITEMS = 20
MOST_CLASSES = 64
MOST_PROJECTS = 12
MOST_CLASSES_IN_PROJECT = 8
FALSE_POSITIVE_RATE = 0.002
"""The chance of seeing structure at one lag in pure noise, shared among all the curves (Bonferroni)."""


def estimate(catalog: Catalog, seed: int = 0) -> RangeEstimate:
    """The autocorrelation range of the class counts and values. No pair spans two frames or two projects."""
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
    chosen = sorted(largest[:MOST_PROJECTS])
    classes = _commonest_classes(catalog, MOST_CLASSES)
    project_classes = _commonest_classes(catalog, MOST_CLASSES_IN_PROJECT)
    tests = len(classes) + len(catalog.values) + len(chosen) * (len(project_classes) + len(catalog.values))
    threshold = -NormalDist().inv_cdf(FALSE_POSITIVE_RATE / tests)

    def curves(project: str | None, items: Ints, classes: Sequence[int], most: int) -> Iterator[Curve]:
        pairs = sample_pairs(points[items], strata[items], most, rng)
        lags = arcs(pairs.lags) if footprints.on_earth else pairs.lags
        paired = items[pairs.items]
        for name, values in _variables(catalog, classes, paired):
            sums = sums_of(pairs, _standardised(values, strata[paired]))
            if curve := fit_curve(name, project, lags, sums, threshold, rng):
                yield curve

    found = list(curves(None, np.arange(len(catalog)), classes, PAIRS))
    for project in chosen:
        items = np.flatnonzero(projects == project)
        found += curves(names[project], items, project_classes, PAIRS // max(4, len(chosen)))
    notes = *_left_out("classes", len(classes), len(catalog.classes)), *_left_out("projects", len(chosen), len(largest))
    return combine_curves(found, notes)


def _left_out(what: str, count: int, of: int) -> Iterator[Diagnostic]:
    if count < of:
        template = "The range has curves for the {count} largest of {of:,} {what}."
        yield Diagnostic("some_curves", template, count=count, of=of, what=what)


def _projects(catalog: Catalog) -> tuple[list[str], Ints]:
    """The projects' names, and each item's index into them."""
    if catalog.projects is None:
        return [], np.zeros(len(catalog), np.int64)
    encoded = pc.dictionary_encode(catalog.projects, null_encoding="encode")
    names = ["(none)" if name is None else str(name) for name in encoded.dictionary.to_pylist()]
    return names, encoded.indices.to_numpy()


def _commonest_classes(catalog: Catalog, most: int) -> list[int]:
    """The classes that occur in the most items, in the catalogue's order."""
    holders = np.bincount(catalog.counts.indices, minlength=len(catalog.classes))
    return sorted(np.argsort(-holders, kind="stable")[:most].tolist())


def _variables(catalog: Catalog, classes: Sequence[int], items: Ints) -> Iterator[tuple[str, Floats]]:
    """At these items, the square root of each class's count and the rank of each value, which both tame outliers."""
    counts = catalog.counts[items][:, classes].tocsc()
    for column, index in enumerate(classes):
        yield catalog.classes[index], np.sqrt(counts[:, [column]].toarray().ravel().astype(float))
    for name, values in catalog.values.items():
        yield name, _ranks(values[items])


def _standardised(values: Floats, strata: Ints) -> Floats:
    """The values less their stratum's mean, in standard deviations. All zero if nothing varies."""
    known = ~np.isnan(values)
    means = np.bincount(strata, np.where(known, values, 0)) / np.maximum(1, np.bincount(strata, known))
    centred = values - means[strata]
    spread = np.sqrt(np.nansum(centred**2) / max(1, known.sum()))
    return np.asarray(centred / spread if spread > 1e-9 else centred * 0)


def _ranks(values: Floats) -> Floats:
    _, codes, ties = np.unique(values, return_inverse=True, return_counts=True)
    return np.where(np.isnan(values), np.nan, (np.cumsum(ties) - ties / 2)[codes])
