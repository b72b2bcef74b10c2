import logging

import numpy as np
import pytest

import geomoat
from geomoat.city import generate_city
from geomoat.solve.buffer_costs import FEWEST_TO_REUSE

pytestmark = pytest.mark.slow


def test_the_buffers_of_a_large_table_share_searches_and_cost_what_a_split_drops(caplog):
    tiles = generate_city(2 * FEWEST_TO_REUSE)
    with caplog.at_level(logging.DEBUG, "geomoat"):
        costs = geomoat.estimate_range(tiles, counts="n_*").figures["buffers"]
    assert sum("patches" in message for message in caplog.messages) == 1
    assert all(each["feasible"] for each in costs)
    assert (np.diff([each["dropped_share"] for each in costs]) > 0).all()
    split = geomoat.split(tiles, counts="n_*", buffer=f"{costs[3]['buffer']}m", effort=0.06)
    assert costs[3]["dropped_share"] == pytest.approx(split.figures["dropped_share"], rel=0.25)
