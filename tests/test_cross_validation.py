import pickle
import subprocess
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from support.fields import field_at

from geomoat import GeomoatError, InputError, SpatialKFold

RNG = np.random.default_rng(0)
POINTS = RNG.uniform(0, 10_000, (400, 2))
VALUES = field_at(RNG, POINTS, "gaussian", 1200)
CLASSES = np.array(["ash", "elm", "oak"])[np.digitize(VALUES, [-1, 0.3])]


def splitter(places=POINTS, **options):
    return SpatialKFold(places, 4, **{"crs": "none", "buffer": 300, "effort": 0.1} | options)


def listed(splits):
    return [(train.tolist(), test.tolist()) for train, test in splits]


def test_each_row_is_tested_once_and_exactly_the_buffer_is_cut():
    splits = list(splitter().split(POINTS, CLASSES))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(400))
    for train, test in splits:
        assert train.tolist() == np.flatnonzero(cdist(POINTS, POINTS[test]).min(axis=1) >= 300).tolist()
        assert len(test) == pytest.approx(100, rel=0.05)
        for name in np.unique(CLASSES):
            assert np.sum(CLASSES[test] == name) == pytest.approx(np.sum(name == CLASSES) / 4, rel=0.2)


def test_a_continuous_y_is_binned_and_sets_the_buffer():
    result = splitter(buffer="auto").result(y=VALUES)
    assert result.figures["range_m"] == pytest.approx(1200, rel=0.35)
    assert result.figures["buffer"] > 300
    for _, test in splitter().split(y=VALUES):
        assert np.mean(VALUES[test] > np.quantile(VALUES, 0.8)) == pytest.approx(0.2, abs=0.05)


def test_a_table_of_counts_is_balanced():
    counts = np.random.default_rng(1).poisson([3, 0.2], (400, 2))
    for _, test in splitter(buffer=0).split(y=counts):
        assert counts[test].sum(axis=0) == pytest.approx(counts.sum(axis=0) / 4, abs=1)


def test_groups_stay_whole():
    groups = pd.Series(np.arange(400) % 40).map("plot {}".format)
    for train, test in splitter(buffer=0).split(groups=groups):
        assert not set(groups[train]) & set(groups[test])


def test_scikit_learn_takes_it():
    cv, model = splitter(buffer=30), KNeighborsClassifier()
    assert len(cross_val_score(model, POINTS, CLASSES, cv=cv)) == 4
    assert len(cross_val_predict(model, POINTS, CLASSES, cv=cv)) == 400
    search = clone(GridSearchCV(model, {"n_neighbors": [1, 9]}, cv=cv)).fit(POINTS, CLASSES, groups=np.arange(400))
    assert search.n_splits_ == 4


def test_clones_and_pickles_give_the_same_folds():
    cv = splitter(buffer=30)
    expected = listed(cv.split(y=CLASSES))
    assert listed(clone(cv).split(y=CLASSES)) == listed(pickle.loads(pickle.dumps(cv)).split(y=CLASSES)) == expected
    assert repr(cv).startswith("SpatialKFold(400 places, n_splits=4, ")


def test_row_order_does_not_matter():
    order = np.random.default_rng(1).permutation(400)
    shuffled = splitter(POINTS[order]).split(y=CLASSES[order])
    assert listed((np.sort(order[a]), np.sort(order[b])) for a, b in shuffled) == listed(splitter().split(y=CLASSES))


@pytest.mark.parametrize("form", ["series", "frame", "table", "shapes", "degrees", "boxes"])
def test_forms_of_places(form):
    metres = POINTS + np.array([495_000, 5_000_000])
    series = gpd.GeoSeries(shapely.points(metres), crs=32632, index=np.arange(400)[::-1])
    degrees = shapely.get_coordinates(series.to_crs(4326))
    places, options = {
        "series": (series, {}),
        "frame": (gpd.GeoDataFrame(geometry=series), {}),
        "table": (pd.DataFrame(degrees, columns=["lon", "lat"]), {}),
        "shapes": (series.to_numpy(), {"crs": 32632}),
        "degrees": (degrees, {"crs": "EPSG:4326"}),
        "boxes": (np.c_[metres, metres + 1], {"crs": 32632}),
    }[form]
    for train, test in SpatialKFold(places, 3, buffer="400m", effort=0.1, **options).split():
        assert 399 < cdist(metres[train], metres[test]).min() < 450


def test_refusals():
    with pytest.raises(InputError, match="X has 10 rows, but SpatialKFold has 400 places"):
        list(splitter().split(np.zeros((10, 1))))
    with pytest.raises(InputError, match="shape"):
        splitter(np.zeros((5, 3)))
    with pytest.raises(InputError, match="takes no 'ratios'"):
        splitter(ratios="80/20")
    with pytest.raises(InputError, match="crs"):
        SpatialKFold(POINTS, buffer="300m")
    with pytest.raises(GeomoatError, match="buffer"):
        list(splitter(buffer=20_000).split())


def test_it_does_not_import_scikit_learn():
    code = "import sys, geomoat; geomoat.SpatialKFold; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
