"""The sums of a --value are shown as they are, whatever the solver balances in their place."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from geomoat.report.style import brief

pytestmark = pytest.mark.usefixtures("short_searches")


@pytest.mark.parametrize(("low", "high"), [(0, 0.5), (0, 1e-6), (-9, 3), (-30, -20), (10, 500)])
def test_sums_are_true(cli, low, high):
    plots = pd.DataFrame({"id": [f"p{n}" for n in range(60)], "cover": np.random.default_rng(0).uniform(low, high, 60)})
    plots.loc[7, "cover"] = np.nan
    plots.to_csv("plots.csv", index=False)
    run = cli("split", "plots.csv", "--value", "cover", "--json", "-o", "out")
    sums = plots.merge(pd.read_csv("out/split_manifest.csv")).groupby("split").cover.sum().to_dict()
    summary = pd.read_csv("out/split_summary.csv", index_col="split")
    assert summary["cover: sum"].to_dict() == pytest.approx(sums, rel=1e-3)
    assert summary["cover: sum_target"]["train"] == pytest.approx(0.8 * plots.cover.sum(), rel=1e-2)
    assert json.loads(run.out)["sums"]["cover"] == pytest.approx(sums)
    assert f"<td>{brief(sums['test'])} <small>" in Path("out/report.html").read_text(encoding="utf-8")


def test_the_terminal_shows_small_sums(cli):
    pd.DataFrame({"id": [f"p{n}" for n in range(60)], "cover": 0.001}).to_csv("plots.csv", index=False)
    shown = " ".join(cli("split", "plots.csv", "--value", "cover", "--no-report").out.split())
    assert "cover: sum 0.048 / 0.048 0.006 / 0.006" in shown
