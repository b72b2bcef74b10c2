"""A plain install, without the libraries of the extras and of the tests. .ci/check-install runs in one."""

import sys

import numpy as np
import pyarrow as pa
import pytest

import geomoat


@pytest.fixture(autouse=True)
def plain_install(monkeypatch):
    absent = ("duckdb", "matplotlib", "sklearn")
    for name in [*absent, *(name for name in sys.modules if name.partition(".")[0] in absent)]:
        monkeypatch.setitem(sys.modules, name, None)


@pytest.fixture(scope="module")
def plots():
    x, y, noise = np.random.default_rng(0).random((3, 150))
    return pa.table({"id": np.arange(150), "lon": 5 + x / 50, "lat": 5 + y / 50, "mass": 10 * x + noise})


def test_a_condition_names_its_extra(plots):
    with pytest.raises(geomoat.InputError, match=r"needs duckdb.*pip install '\.\[sql\]'"):
        geomoat.split(plots, where="mass > 1", buffer=0)


def test_rows_without_ids_get_the_hashes_that_stored_manifests_have():
    table = pa.table({"lon": [1.5, 2, 3], "lat": [4.0, 5, 6], "note": ["é", None, "x"]})
    ids = geomoat.split(table, id="none", buffer=0).manifest["id"].to_pylist()
    assert set(ids) == {"r503232b0fd075331", "ra126d14bea3b496c", "red6b15d15b508822"}


def test_a_plot_names_its_extra(plots):
    with pytest.raises(geomoat.InputError, match=r"needs matplotlib,.*pip install '\.\[plot\]'"):
        geomoat.split(plots, buffer=0, effort=0.01).plot()


def test_a_score_and_its_report_need_no_extra(plots, tmp_path):
    folds = geomoat.split(plots, value="mass", folds=3, buffer="40m", effort=0.05)
    scores = geomoat.score(plots, manifest=folds, predictions=plots["mass"].to_numpy() + 2, output_dir=tmp_path / "out")
    (rmse,) = (
        row
        for row in scores.figures["scores"]
        if (row["set"], row["model"], row["metric"]) == ("folds", "model", "rmse")
    )
    assert rmse["value"] == pytest.approx(2)
    assert "by distance from training" in (tmp_path / "out/report.html").read_text()
