import logging

import numpy as np
import pyarrow as pa
import pytest

import geomoat

PLANE = {"xy": "x,y", "crs": "none"}


def grid(side):
    x, y = np.mgrid[:side, :side].reshape(2, -1)
    return pa.table({"id": np.arange(len(x)), "x": x, "y": y})


def searches(caplog, table, **options):
    caplog.clear()
    with caplog.at_level(logging.DEBUG, "geomoat"):
        result = geomoat.split(table, **options)
    return result, caplog.messages.count("Trying layouts")


def test_a_longer_search_is_made_only_if_there_is_enough_to_gain(caplog):
    cheap, count = searches(caplog, grid(100), buffer="1.2", **PLANE)
    assert (count, cheap.figures["dropped_share"] < 0.05) == (1, True)
    dear, count = searches(caplog, grid(12), buffer="2.2", **PLANE)
    assert (count > 1, dear.figures["dropped_share"] > 0.05) == (True, True)


def test_more_effort_lowers_the_bar(caplog):
    assert searches(caplog, grid(20), buffer="1.2", ratios="90/10", **PLANE)[1] == 1
    assert searches(caplog, grid(20), buffer="1.2", ratios="90/10", effort=2, **PLANE)[1] > 1


@pytest.mark.parametrize(("seed", "expected"), [(0, 1), (1, 2)])
def test_an_automatic_buffer_gives_the_split_of_that_buffer_and_repeats_no_trial(caplog, seed, expected):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 1000, (2, 900))
    table = pa.table({"id": np.arange(900), "x": x, "y": y, "v": np.sin(x / 25) * np.cos(y / 25)})
    options = {"value": "v", "folds": 4, "seed": seed, **PLANE}
    automatic, count = searches(caplog, table, **options)
    assert count == expected
    assert automatic.manifest.equals(geomoat.split(table, buffer=automatic.figures["buffer"], **options).manifest)
