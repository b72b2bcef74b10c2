"""Leave-one-out obeys the limit on what is lost, as every other split does."""

import numpy as np
import pytest

import geomoat


def test_max_drop_stops_leave_one_out_and_names_a_buffer_that_works():
    line = {"id": [f"p{number:02}" for number in range(20)], "x": np.arange(20) * 10.0, "y": np.zeros(20)}
    options = {"xy": "x,y", "crs": "none", "leave_one_out": True, "max_drop": "10%"}
    with pytest.raises(geomoat.InfeasibleError, match=r"(?s)takes 27\.0%.*works is about buffer=.?20"):
        geomoat.split(line, buffer=35, **options)
    assert not geomoat.split(line, buffer=20, **options).outcome.misses
