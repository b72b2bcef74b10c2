import json

import numpy as np
import pandas as pd
import pytest
from support.fields import field_at

import geomoat


@pytest.fixture
def plots():
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 10_000, (600, 2))
    lon, lat = (points / 111_000).T
    columns = {"biomass": field_at(rng, points, "gaussian", 1000), "noise": rng.random(600), "slope": lon}
    return pd.DataFrame({"lon": lon, "lat": lat, **columns})


def test_figures_summary_and_files(cli, tmp_path, plots):
    plots.to_csv(tmp_path / "plots.csv", index=False)
    run = cli("range", "plots.csv", "--value", "biomass", "--value", "noise", "--json", "-o", "out")
    figures = json.loads(run.out)
    assert figures["range_m"] == pytest.approx(1000, rel=0.25)
    assert {curve["name"]: curve["status"] for curve in figures["curves"]} == {
        "biomass": "found",
        "noise": "no_structure",
    }
    drops = [row["dropped_share"] for row in figures["buffers"]]
    assert drops[0] == 0 < drops[-2] < drops[-1]
    assert "set by biomass" in run.err
    assert {"ranges.csv", "buffers.csv", "report.html"} <= {path.name for path in (tmp_path / "out").iterdir()}


@pytest.mark.slow
@pytest.mark.parametrize(("value", "found", "verdict"), [("noise", 0, "No spatial"), ("slope", None, "not level off")])
def test_zero_and_null(plots, value, found, verdict):
    result = geomoat.estimate_range(plots.head(100), value=value)
    assert result.figures["range_m"] == found
    assert verdict in result.outcome.verdict_text


def test_refusals(plots):
    with pytest.raises(geomoat.InputError, match=r"nothing to measure.*value="):
        geomoat.estimate_range(plots)
    with pytest.raises(geomoat.InputError, match="needs locations"):
        geomoat.estimate_range(plots[["biomass"]], value="biomass")
