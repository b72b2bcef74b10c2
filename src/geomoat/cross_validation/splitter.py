"""The splitter, and what it remembers so that its folds stay the same."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from hashlib import blake2b
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.cross_validation.columns import columns_of, row_count
from geomoat.cross_validation.places import GivenPlaces, PlacesInX
from geomoat.cross_validation.targets import with_groups, with_labels_of, with_ranks, with_target
from geomoat.keywords import with_options
from geomoat.model.arrays import Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, option
from geomoat.model.errors import InputError
from geomoat.model.options import Request
from geomoat.model.stages import GoalOptions, SeparationOptions
from geomoat.problem.separation import Links
from geomoat.solve.background import background_items
from geomoat.workflows.commands import SPLIT, request_for
from geomoat.workflows.inputs import split_to_extend
from geomoat.workflows.result import Result
from geomoat.workflows.split import plan

NOT_TAKEN = {"folds", "ratios", "targets", "where", "output_dir"}
MOST_RESULTS = 32
MOST_FEATURES = 16


class Made(NamedTuple):
    """Folds, with the digest of the items that they were made for."""

    digest: bytes
    result: Result


class SpatialKFold:
    """Folds that test every row once, with the buffer cut from each training side.

    The first `y` that comes with a set of rows decides its folds, and those of its subsets.

    Examples
    --------
    >>> points = [(10 + step / 100, 50.0) for step in range(6)]
    >>> folds = SpatialKFold(points, n_splits=3, crs="EPSG:4326", buffer="500m")
    >>> [(len(train), len(test)) for train, test in folds.split()]
    [(4, 2), (4, 2), (4, 2)]
    """

    shuffle = False
    """Tells scikit-learn's halving searches that every call gives the same folds."""

    @with_options(SPLIT, without=NOT_TAKEN)
    def __init__(self, places: Any = None, n_splits: int = 5, *, random_state: Any = 0, **options: Any) -> None:
        """Read the places. The folds are made by `split`.

        Parameters
        ----------
        places : path, table, GeoSeries or array_like, optional
            One row for each row of X. An array holds points (x, y), boxes (west, south, east, north) or geometries.
            By default they are in X: its geometry, or the columns that `xy` names or numbers.
        n_splits : int, default 5
            The number of folds.
        random_state : int, RandomState or None, default 0
            The seed, or a generator to draw it from once. None draws it from NumPy's global generator.
        **options

        Raises
        ------
        InputError
            If the places or an option are wrong.
        """
        if refused := sorted(NOT_TAKEN & set(options)):
            raise InputError(f"SpatialKFold tests every row in n_splits folds, so it takes no {refused[0]!r}.")
        if random_state != 0:
            if options.get("seed") is not None:
                raise InputError("random_state and seed say the same. Give one.")
            generator = np.random if random_state is None else random_state
            options["seed"] = int(generator.randint(2**31 - 1)) if hasattr(generator, "randint") else random_state
        self.n_splits, self.random_state, self.options = n_splits, random_state, options
        request = request_for(SPLIT, options | ({} if options.get("leave_one_out") else {"folds": n_splits}))
        self._places = PlacesInX(request) if places is None else GivenPlaces(places, request)
        # Clones share both. Folds of subsets follow from the first kind, so forgetting them only costs time.
        self._wholes: deque[Made] = deque(maxlen=MOST_RESULTS)
        self._subsets: deque[Made] = deque(maxlen=MOST_RESULTS)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds that `split` gives."""
        goal = self._places.request.options(GoalOptions)
        if goal.folds:
            return goal.folds * (goal.repeats or 1)
        catalog = self._places.catalog_of(X)  # making the folds now could fix them without their y
        catalog = catalog if y is None else with_target(catalog, np.asarray(y))
        catalog = catalog if groups is None else with_groups(catalog, np.asarray(groups))
        links = Links.of(catalog, self._places.request.options(SeparationOptions))
        return len(np.unique(links.groups()[~background_items(catalog, goal.background)]))

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Each fold's training and test rows. Classes or values to balance come from `y`, and links from `groups`."""
        result = self.result(X, y, groups)
        for miss in result.outcome.misses:
            warnings.warn(str(miss), stacklevel=2)
        (items,) = result.outcome.catalog.row_items
        for partition in (each.outcome.partition for each in result.repeats):
            assert partition is not None
            for name in partition.folds:
                yield (
                    np.flatnonzero(partition.training_side(name)[items]),
                    np.flatnonzero(partition.flags([name])[items]),
                )

    def result(self, X: Any = None, y: Any = None, groups: Any = None) -> Result:
        """The folds that `split` gives, with their figures, summary and map."""
        if X is not None and not row_count(X):
            raise InputError("X has no rows.")
        catalog = self._places.catalog_of(X)
        count = len(catalog.row_items[0])
        for name, given in (("y", y), ("groups", groups)):
            if given is not None and row_count(given) != count:
                other = "SpatialKFold's places have" if X is None else "X has"
                raise InputError(f"{name} has {row_count(given):,} rows, but {other} {count:,}.")
        if groups is not None:
            catalog = with_groups(catalog, np.asarray(groups))
        made = self._folds_of(catalog, X, y)
        in_order_of_x = replace(made.outcome.catalog, row_items=catalog.row_items)
        first, *later = (Result(replace(each.outcome, catalog=in_order_of_x), each.contents) for each in made.repeats)
        return Result(first.outcome, first.contents, later)

    def get_metadata_routing(self) -> Any:
        """Ask scikit-learn's metadata routing for `groups`."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.split.add_request(param="groups", alias=True)
        return request

    def _folds_of(self, catalog: Catalog, X: Any, y: Any) -> Result:
        """Remembered folds; or new ones, with the labels and the buffer of earlier folds that hold all the items."""
        digest, request = _digest(catalog), self._places.request
        for made in (*self._wholes, *self._subsets):
            if made.digest == digest:
                return made.result
        for _, whole in tuple(self._wholes):
            if (labelled := with_labels_of(catalog, whole.outcome.catalog)) is not None:
                if len(catalog) < len(whole.outcome.catalog):  # these name the folds of the whole
                    request = request.changed(pin=None, extend=None, keep=None)
                result = _plan(labelled, _at_buffer_of(whole, request))
                self._subsets.append(Made(digest, result))
                return result
        catalog = catalog if y is None else with_target(catalog, np.asarray(y))
        result = _plan(catalog, request)
        if result.outcome.range is not None and result.outcome.range.leader is None:
            result = _buffered_by_features(result, X)
        self._wholes.append(Made(digest, result))
        return result

    def __sklearn_clone__(self) -> SpatialKFold:
        return copy(self)

    def __repr__(self) -> str:
        places = f"{len(self._places.catalog):,} places, " if isinstance(self._places, GivenPlaces) else ""
        shown = (f", {name}={value!r}" for name, value in self._places.request.record().items() if name in self.options)
        return f"SpatialKFold({places}n_splits={self.n_splits}{''.join(shown)})"


def _plan(catalog: Catalog, request: Request) -> Result:
    return plan(catalog, request, split_to_extend(request))


def _at_buffer_of(result: Result, request: Request) -> Request:
    """The request with the buffer that a result found, if it looked for one."""
    outcome, footprints = result.outcome, result.outcome.catalog.footprints
    if outcome.range is None or footprints is None:
        return request
    return request.changed(buffer=footprints.as_option(result.figures["buffer"]))


def _buffered_by_features(result: Result, X: Any) -> Result:
    """Folds for a y without spatial structure. It may be a permuted one, and the folds must serve any later y."""
    catalog, request = result.outcome.catalog, result.outcome.request
    columns = ((name, np.asarray(column)) for name, column in ({} if X is None else columns_of(X)).items())
    numbers = ((name, column) for name, column in columns if column.dtype.kind in "biuf" and column.ndim == 1)
    features = dict(islice(numbers, MOST_FEATURES))
    alone = request.changed(background=None, repeats=None)  # the features take the place of the classes
    measured = _plan(with_ranks(catalog, features), alone) if features else result
    if measured.figures["buffer"]:
        result, instead = _plan(catalog, _at_buffer_of(measured, request)), "the buffer was measured on X"
    else:
        instead = "the folds have no buffer"
    miss = Diagnostic(
        "no_structure",
        "The first y shows no spatial structure, so {instead}, for every later y too.",
        f"Give {option('buffer')} to choose it yourself.",
        instead=instead,
    )
    outcome = replace(result.outcome, misses=(miss, *result.outcome.misses), range=measured.outcome.range)
    return Result(outcome, result.contents, result.repeats[1:])


def _digest(catalog: Catalog) -> bytes:
    """Stands for the items, and for where, when and with which others they are."""
    arrays: list[Any] = [] if catalog.footprints is None else [catalog.footprints.bounds]
    arrays += [] if catalog.times is None else [catalog.times.first, catalog.times.last]
    for keys in (catalog.links, catalog.features):
        arrays += [] if keys is None else keys.sorted_indices().nonzero()
    ids = pa.ListArray.from_arrays([0, len(catalog)], catalog.ids.cast(pa.string()))
    digest = blake2b(pc.binary_join(ids, "\0")[0].as_buffer())
    for array in arrays:
        digest.update(array.tobytes())
    return digest.digest()
