"""The variograms of a catalogue: of every class and value, over all items and in each of the largest projects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.compute.ranking import ranks
from geomoat.geometry.earth import arcs
from geomoat.geometry.variogram.curve import Curve, fit_curve, sums_of
from geomoat.geometry.variogram.pairs import sample_pairs
from geomoat.geometry.variogram.places import FEWEST_PLACES, Places, means
from geomoat.geometry.variogram.range_estimate import RangeEstimate, combine_curves
from geomoat.model.arrays import Floats, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic

PAIRS = 500_000
MOST_CLASSES = 64
MOST_PROJECTS = 12
MOST_CLASSES_IN_PROJECT = 8
MOST_CATEGORIES = 8
LEAST_TREND = 0.1
"""The share of the variance that a plane must explain to count as a trend."""
FLAT = 0.02
"""An axis along which the places spread less than this share of the widest, as height does, carries no trend."""
FALSE_POSITIVE_RATE = 0.002
"""The chance of seeing structure at one lag in pure noise, shared among all the curves (Bonferroni)."""


def estimate(catalog: Catalog, groups: Ints | None = None) -> RangeEstimate:
    """The autocorrelation range of the class counts and values. No pair spans two frames or two projects.

    `groups` is each item's group, numbered from 0.
    """
    if catalog.footprints is None or len(catalog) < FEWEST_PLACES or not (catalog.classes or catalog.values):
        return RangeEstimate("nothing_to_measure")
    footprints = catalog.footprints
    points, strata = footprints.centres, np.zeros(len(catalog), np.int64)
    if footprints.frames is not None:
        points, strata = points * [1, 1, 0], footprints.frames.astype(np.int64)
    names, projects = _projects(catalog)
    if len(names) > 1:
        strata = np.unique(strata * len(names) + projects, return_inverse=True)[1]
    places = Places.of(points, strata, groups)
    if len(places) < FEWEST_PLACES:
        return RangeEstimate("nothing_to_measure")
    project_of = np.empty(len(places), np.int64)
    project_of[places.of_item] = projects
    sizes = np.bincount(project_of)
    largest = [each for each in np.argsort(-sizes, kind="stable") if FEWEST_PLACES <= sizes[each] < len(places)]
    chosen = sorted(largest[:MOST_PROJECTS])
    classes = _commonest_classes(catalog, MOST_CLASSES)
    project_classes = _commonest_classes(catalog, MOST_CLASSES_IN_PROJECT)
    tests = len(classes) + len(catalog.values) + len(chosen) * (len(project_classes) + len(catalog.values))
    threshold = -NormalDist().inv_cdf(FALSE_POSITIVE_RATE / tests)

    def curves(project: str | None, among: Ints, classes: Sequence[int], most: int) -> Iterator[Curve]:
        pairs = sample_pairs(places.points[among], places.strata[among], most, np.random.default_rng(0))
        lags = arcs(pairs.lags) if footprints.on_earth else pairs.lags
        paired = among[pairs.items]
        (items, owners), strata = places.members(paired), places.strata[paired]

        def curve_of(name: str, deviations: Floats) -> Curve | None:
            return fit_curve(name, project, lags, sums_of(pairs, deviations), threshold)

        for name, values in _variables(catalog, classes, items):
            deviations = _standardised(means(values, owners), strata)
            if not (curve := curve_of(name, deviations)):
                continue
            if curve.may_be_trend:
                residuals = _about_plane(deviations, places.points[paired], strata)
                if np.nanvar(residuals) < 1 - LEAST_TREND:
                    curve = curve.with_trend(curve_of(name, _standardised(residuals, strata)))
            yield curve

    found = list(curves(None, np.arange(len(places)), classes, PAIRS))
    for project in chosen:
        among = np.flatnonzero(project_of == project)
        found += curves(names[project], among, project_classes, PAIRS // max(4, len(chosen)))
    notes = *_left_out("classes", len(classes), len(catalog.classes)), *_left_out("projects", len(chosen), len(largest))
    return replace(combine_curves(found), notes=notes, places=len(places), ranked=tuple(catalog.values))


def with_sampled_values(catalog: Catalog) -> Catalog:
    """The catalogue with its `sample` columns as values. One of categories gives a value for each of the commonest."""
    values = dict(catalog.values)
    for name, _ in catalog.options.sample:
        column = catalog.attributes[name]
        if pa.types.is_floating(column.type):
            values[name] = column.to_numpy(zero_copy_only=False)
            continue
        counts = pa.Table.from_struct_array(pc.value_counts(column.drop_null()))
        for category in counts.sort_by([("counts", "descending"), ("values", "ascending")])["values"][:MOST_CATEGORIES]:
            values[f"{name}: {category}"] = pc.equal(column, category).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return replace(catalog, values=values)


def _left_out(what: str, count: int, of: int) -> Iterator[Diagnostic]:
    if count < of:
        template = "The range has curves for the {count} largest of {of:,} {what}."
        yield Diagnostic("some_curves", template, count=count, of=of, what=what)


def _projects(catalog: Catalog) -> tuple[list[str], Ints]:
    """The projects' names, and each item's index into them."""
    if catalog.projects is None:
        return [], np.zeros(len(catalog), np.int64)
    distinct = pc.unique(catalog.projects).sort()
    names = ["(none)" if name is None else str(name) for name in distinct.to_pylist()]
    return names, pc.index_in(catalog.projects, distinct).to_numpy()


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
        yield name, ranks(values[items])


def _standardised(values: Floats, strata: Ints) -> Floats:
    """The values less their stratum's mean, in standard deviations. All zero if nothing varies."""
    centred = values - means(values, strata)[strata]
    spread = np.sqrt(np.nansum(centred**2) / max(1, int(np.count_nonzero(~np.isnan(values)))))
    return np.asarray(centred / spread if spread > 1e-9 else centred * 0)


def _about_plane(deviations: Floats, points: Floats, strata: Ints) -> Floats:
    """What is left of the deviations once a linear trend in the coordinates is taken away."""
    known = ~np.isnan(deviations)
    axes = np.column_stack([axis - means(np.where(known, axis, np.nan), strata)[strata] for axis in points.T])
    slopes = np.linalg.lstsq(axes[known], deviations[known], rcond=FLAT)[0]
    return np.asarray(deviations - axes @ slopes)
