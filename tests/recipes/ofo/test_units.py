"""A measurement that is unlike its default unit stops the run, with a command that reads it rightly."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import fia_tables, forests

import geomoat
from geomoat.model.errors import UnclearInputError

pytestmark = pytest.mark.usefixtures("short_searches")

QUICK = "--no-report", "--effort", 0.02


def stand(dbh_unit=1.0, height_unit=1.0, median=14):
    """Trees whose sizes are divided by these numbers of centimetres and metres. A tenth have no DBH."""
    random, count = np.random.default_rng(0), 900
    dbh = median * random.lognormal(0, 0.5, count)
    height = 1.3 + 0.73 * dbh**0.85
    plot_ids = [f"{number % 60:04}" for number in range(count)]
    measured = np.where(np.arange(count) % 10, dbh / dbh_unit, np.nan)
    return pd.DataFrame({"plot_id": plot_ids, "dbh": measured, "height": height / height_unit})


def counted(trees, plots=None, **options):
    plots = pd.DataFrame(forests.plots()) if plots is None else plots
    balance = geomoat.withhold(plots, trees=trees, effort=0.02, **options).outcome.balance
    return balance.actual[:, balance.measures.index("trees")].sum()


def test_fias_table_is_asked_about_and_the_first_command_counts_its_trees(cli):
    plots, trees = fia_tables.tables()
    plots[plots.LAT != ""].to_csv("plots.csv", index=False)
    trees.to_csv("trees.csv", index=False)
    flags = "--id", "CN", "--plot-area", "0.0672ha", "--dbh", "DIA", "--status", "STATUSCD", "--live-codes", 1
    run = cli("withhold", "plots.csv", "--trees", "trees.csv", *flags, *QUICK)
    assert run.status == 2 and "'DIA' looks like inches" in run.err
    first, second = (shlex.split(line)[1:] for line in run.err.splitlines() if line.startswith("  geomoat "))
    assert (first[-2:], second[-2:]) == (["--dbh-unit", "in"], ["--dbh-unit", "cm"])
    is_counted = (trees.STATUSCD == 1) & (pd.to_numeric(trees.DIA) * 2.54 > 20)
    assert f"Counting {(is_counted & trees.PLT_CN.isin(plots.CN[plots.LAT != ''])).sum()} of" in cli(*first).err
    assert cli(*second, "-o", "other").status == 0


@pytest.mark.parametrize(
    ("trees", "units"),
    [
        (stand(dbh_unit=2.54), {"dbh_unit": "in"}),
        (stand(dbh_unit=0.1), {"dbh_unit": "mm"}),
        (stand(dbh_unit=100), {"dbh_unit": "m"}),
        (stand(height_unit=0.3048), {"height_unit": "ft"}),
        (stand(2.54, 0.3048), {"dbh_unit": "in", "height_unit": "ft"}),
    ],
)
def test_the_first_choice_is_the_true_unit(trees, units):
    with pytest.raises(UnclearInputError) as raised:
        counted(trees)
    assert raised.value.choices[0] == units
    assert counted(trees, **units) == counted(stand())


def test_large_trees_in_inches_are_known_by_their_columns_name():
    trees = stand(dbh_unit=2.54, median=60).rename(columns={"dbh": "DBH (in)"}).drop(columns="height")
    with pytest.raises(UnclearInputError, match="looks like inches"):
        counted(trees, dbh="DBH (in)")


@pytest.mark.parametrize(
    ("trees", "options"),
    [(stand(median=60), {}), (stand(), {"min_dbh": 45}), (stand(height_unit=0.3048).dropna(), {})],
)
def test_metric_trees_and_unused_heights_raise_no_question(trees, options):
    assert counted(trees, **options) > 0


@pytest.mark.parametrize(("column", "area", "unit"), [("area", 400, "m2"), ("size_acres", 0.1, "ac")])
def test_plot_areas(column, area, unit):
    plots = pd.DataFrame(forests.plots()).assign(**{column: area})
    with pytest.raises(UnclearInputError) as raised:
        counted(stand(), plots, plot_area=column)
    assert raised.value.choices[0] == {"plot_area_unit": unit}
    ways = {"plot_area": column, "plot_area_unit": unit}, {"plot_area": f"{area}{unit}"}
    first, second = (geomoat.withhold(plots, trees=stand(), effort=0.02, **way).tables["histograms"] for way in ways)
    assert first["bin"] == second["bin"]


def test_a_large_bare_area_needs_its_unit_unless_an_earlier_run_stored_it(cli):
    pd.DataFrame(forests.plots()).to_csv("plots.csv", index=False)
    stand().to_csv("trees.csv", index=False)
    command = "withhold", "plots.csv", "--trees", "trees.csv", *QUICK
    run = cli(*command, "--plot-area", 400)
    assert run.status == 2 and "--plot-area 400m2" in run.err
    assert cli(*command, "--plot-area", "400ha", "-o", "old").status == 0
    record = Path("old/split.json")
    record.write_text(record.read_text().replace('"400ha"', '"400"'))
    assert cli(*command, "--extend", "old", "-o", "new").status == 0


def test_altitudes_in_feet():
    plots, missions = pd.DataFrame(forests.plots()), pd.DataFrame(forests.missions())
    in_feet = missions.assign(altitude_nominal=missions.altitude_nominal / 0.3048)
    with pytest.raises(UnclearInputError) as raised:
        geomoat.withhold(plots, missions=in_feet, trees=stand())
    assert raised.value.choices[0] == {"nadir_altitude": "328,525", "oblique_altitude": "197,394"}
