"""The splitter with X in any order, with subsets of the rows, and with one y after another."""

import pickle

import geopandas as gpd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shapely
import sklearn
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score, permutation_test_score
from support.fields import field_at

from geomoat import InputError, SpatialKFold

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

COUNT, BUFFER, XY = 160, 400, ["east", "north"]
RNG = np.random.default_rng(0)
POINTS = RNG.uniform(0, 10_000, (COUNT, 2))
Y = np.exp(field_at(RNG, POINTS, "gaussian", 2500))
FRAME = pd.DataFrame({"row": np.arange(COUNT) + 0.5, "east": POINTS[:, 0], "north": POINTS[:, 1]})
ORDER = RNG.permutation(COUNT)
GROUPS = np.arange(COUNT) % 40


def splitter(places=None, **options):
    named = {"xy": XY} if isinstance(places, pd.DataFrame) and not hasattr(places, "geometry") else {}
    return SpatialKFold(places, 3, **{"crs": "none", "buffer": BUFFER, "effort": 0.02} | named | options)


def folds(cv, X, rows=None, y=Y, groups=None):
    """The folds as rows of FRAME, of which X holds `rows`."""
    rows = np.arange(COUNT) if rows is None else rows
    sides = cv.split(X, y[rows], None if groups is None else groups[rows])
    return [(sorted(rows[train]), sorted(rows[test])) for train, test in sides]


def assert_buffered(found, rows, buffer=BUFFER):
    rows = np.sort(rows)
    assert sorted(row for _, test in found for row in test) == rows.tolist()
    for train, test in found:
        assert train == rows[cdist(POINTS[rows], POINTS[test]).min(axis=1) >= buffer].tolist()


def gap(**settings):
    """The class is local, so that worker processes get it by value."""

    class Gap(RegressorMixin, BaseEstimator):
        """Predicts the distance to the nearest training row, and fails within the buffer or a shared group."""

        def __init__(self, unused=0, groups=None):
            self.unused, self.groups = unused, groups

        def fit(self, X, y):
            self.rows_ = np.asarray(X)[:, 0].astype(int)
            return self

        def predict(self, X):
            rows = np.asarray(X)[:, 0].astype(int)
            gaps = cdist(POINTS[rows], POINTS[self.rows_]).min(axis=1)
            assert gaps.min() >= BUFFER
            assert self.groups is None or not set(self.groups[rows]) & set(self.groups[self.rows_])
            return gaps

        def score(self, X, y):
            return self.predict(X).min()

    return Gap(**settings)


def search(cv, **settings):
    return GridSearchCV(gap(**settings), {"unused": [0, 1]}, cv=cv, error_score="raise")


def geo(frame):
    return gpd.GeoDataFrame(frame[["row"]], geometry=shapely.points(frame[XY].to_numpy()))


def reset(frame):
    return frame.reset_index(drop=True)


FORMS = {
    "index": (FRAME[XY], {}, lambda frame: frame[["row"]]),
    "reset index and columns": (FRAME[XY], {}, reset),
    "reset index and geometry": (geo(FRAME).geometry, {}, lambda frame: reset(geo(frame))),
    "geometry and columns": (geo(FRAME).geometry, {}, reset),
    "arrays": (POINTS, {}, pd.DataFrame.to_numpy),
    "pandas alone": (None, {"xy": XY}, reset),
    "array alone": (None, {"xy": (1, -1)}, pd.DataFrame.to_numpy),
    "geometry alone": (None, {}, geo),
    "polars alone": (None, {"xy": XY}, pl.from_pandas),
    "arrow alone": (None, {"xy": XY}, lambda frame: pa.table(reset(frame))),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.slow
def test_shuffled_and_subsetted_rows_keep_their_places(form):
    places, options, convert = FORMS[form]
    cv = splitter(places, **options)
    shuffled = folds(cv, convert(FRAME.iloc[ORDER]), ORDER)
    assert_buffered(shuffled, ORDER)
    assert folds(cv, convert(FRAME)) == shuffled
    assert_buffered(folds(cv, convert(FRAME.iloc[ORDER[:90]]), ORDER[:90]), ORDER[:90])


@pytest.mark.parametrize(
    ("places", "X", "message"),
    [
        (FRAME[XY], reset(FRAME[["row"]].iloc[ORDER[:90]]), "may have been reset"),
        (FRAME[XY].iloc[ORDER], reset(FRAME[["row"]].iloc[ORDER]), "may have been reset"),
        (FRAME[XY].set_axis(GROUPS), FRAME[["row"]].set_axis(GROUPS).iloc[ORDER], "labels repeat"),
        (FRAME[XY].iloc[:100], FRAME[["row"]].iloc[50:], "label 100"),
        (POINTS, FRAME[["row"]].iloc[ORDER], "was reordered"),
        (geo(FRAME).translate(1, 1), geo(FRAME), "geometries of X"),
        (FRAME[XY], reset(FRAME.iloc[ORDER]).astype("float32"), "coordinates in X"),
        (None, FRAME, "has no places"),
    ],
)
def test_rows_in_doubt_are_refused(places, X, message):
    with pytest.raises(InputError, match=message):
        list(splitter(places).split(X))


@pytest.mark.parametrize("name", ["plots.csv", "plots.gpkg"])
def test_places_in_a_file_are_compared_with_x(name, tmp_path):
    frame, path = FRAME.assign(east=FRAME.east.round(2) + 495_000, north=FRAME.north.round(2) + 5e6), tmp_path / name
    if path.suffix == ".csv":
        frame.to_csv(path, index=False)
        cv, X = splitter(path, xy=XY, crs=32632), pd.read_csv(path)
    else:
        geo(frame).set_crs(32632).to_file(path)
        cv, X = splitter(path, crs=None), gpd.read_file(path)
    found = folds(cv, reset(X.iloc[ORDER]), ORDER)
    assert min(cdist(POINTS[train], POINTS[test]).min() for train, test in found) > BUFFER - 1


def test_sparse_scaled_and_text_features_go_by_position():
    cv = splitter(FRAME[XY])
    forms = csr_array(np.eye(COUNT)), (FRAME - FRAME.mean()).astype("float32"), [f"plot {row}" for row in range(COUNT)]
    for X in forms:
        assert_buffered(folds(cv, X), ORDER)


@pytest.mark.parametrize("convert", [reset, pd.DataFrame.to_numpy])
def test_a_later_x_in_another_order_is_refused(convert):
    cv, X = splitter(FRAME[XY]), FRAME[["row"]]
    expected = folds(cv, convert(X))
    assert folds(cv, convert(X * 2)) == expected
    with pytest.raises(InputError, match="another order"):
        folds(cv, convert(X.assign(other=1.0).iloc[ORDER]), ORDER)


@pytest.mark.parametrize(
    ("places", "options", "X", "jobs"),
    [
        pytest.param(FRAME[XY], {}, FRAME[["row"]].iloc[ORDER[:130]], 2, marks=pytest.mark.slow),
        (None, {"xy": XY}, reset(FRAME.iloc[ORDER]), 1),
        (POINTS, {}, FRAME[["row"]].to_numpy(), 1),
    ],
)
def test_nested_search(places, options, X, jobs):
    cv, y = splitter(places, **options), Y[np.asarray(X)[:, 0].astype(int)]
    assert cross_val_score(search(cv), X, y, cv=cv, n_jobs=jobs, error_score="raise").min() >= BUFFER


def test_predictions_and_permutations_use_the_same_folds():
    cv, X, y = splitter(FRAME[XY]), FRAME[["row"]].iloc[ORDER], pd.Series(Y).iloc[ORDER]
    score, permuted, _ = permutation_test_score(gap(), X, y, cv=cv, n_permutations=4)
    assert permuted.tolist() == [score] * 4
    assert cross_val_predict(gap(), X, y, cv=cv).min() >= BUFFER


def test_groups_are_routed_and_never_ignored():
    cv, X = splitter(FRAME[XY]), FRAME[["row"]].iloc[ORDER]
    groups = (POINTS // 2000) @ [1, 10]
    assert any(set(groups[train]) & set(groups[test]) for train, test in folds(cv, X, ORDER))
    with sklearn.config_context(enable_metadata_routing=True):
        params = {"groups": groups[ORDER]}
        scores = cross_val_score(search(cv, groups=groups), X, Y[ORDER], cv=cv, params=params, error_score="raise")
    assert scores.min() >= BUFFER


def test_folds_and_inner_folds_stay_for_any_y():
    cv, inner = splitter(xy=XY, buffer="auto"), ORDER[:110]
    outer, buffer = folds(cv, FRAME), cv.result(FRAME).figures["buffer"]
    assert buffer > 100
    worker = pickle.loads(pickle.dumps(cv))
    assert folds(worker, FRAME, y=Y[ORDER]) == folds(clone(cv), FRAME[XY], y=GROUPS % 2) == outer
    found = folds(worker, FRAME.iloc[inner], inner, y=Y[ORDER])
    assert found == folds(cv, FRAME.iloc[inner], inner)
    assert_buffered(found, inner, buffer)


@pytest.mark.parametrize("y", [Y, np.ceil(Y).clip(max=4)])
def test_fresh_splitters_agree_on_increasing_functions_of_y(y):
    assert folds(splitter(POINTS), None, y=y) == folds(splitter(POINTS), None, y=np.log(y))


def test_a_first_y_without_structure_does_not_silently_remove_the_buffer():
    cv, X = splitter(POINTS, buffer="auto"), Y[:, None]
    with pytest.raises(InputError, match="buffer"):
        folds(cv, X, y=np.ones(COUNT))
    with pytest.warns(UserWarning, match="measured on X"):
        found = folds(cv, X, y=Y[ORDER])
    assert min(cdist(POINTS[train], POINTS[test]).min() for train, test in found) > 300
    assert folds(cv, X) == found


def test_random_state():
    def made(**options):
        return folds(splitter(POINTS, **options), None)

    assert made(random_state=3) == made(seed=3) != made()
    assert made(random_state=np.random.RandomState(1)) == made(random_state=np.random.RandomState(1))
    assert len({splitter(POINTS, random_state=None).options["seed"] for _ in range(3)}) > 1
    with pytest.raises(InputError, match="Give one"):
        splitter(POINTS, random_state=1, seed=2)


@pytest.mark.parametrize("apart", [True, False])
def test_forward_chaining_at_recurring_places(apart):
    visits = FRAME.iloc[:20].merge(pd.DataFrame({"year": range(2010, 2018)}), how="cross")
    cv = SpatialKFold(visits if apart else None, 3, xy=XY, crs="none", time="year", effort=0.02)
    X = reset(visits.iloc[ORDER])
    years = [(set(X.year[train]), set(X.year[test])) for train, test in cv.split(X, Y)]
    assert years == [(set(range(2010, year)), {year, year + 1}) for year in (2012, 2014, 2016)]
    assert cv.get_n_splits(X, Y) == 3
    X = X[X.year < 2014]
    years = [(set(X.year.iloc[train]), set(X.year.iloc[test])) for train, test in cv.split(X)]
    assert years == [(set(range(2010, year)), {year}) for year in (2011, 2012, 2013)]
