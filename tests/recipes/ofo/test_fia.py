"""The FIA database's own tables, and side tables that spell things otherwise."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from support import fia_tables, forests
from support.output_folders import save, splits_in

import geomoat

pytestmark = pytest.mark.usefixtures("short_searches")

MANUAL = (Path(__file__).parents[3] / "docs" / "how-to" / "procedures.md").read_text(encoding="utf-8")
COMMAND = shlex.split(re.search(r"geomoat (withhold fia_plots.*?)\n```", MANUAL, re.DOTALL)[1].replace("\\\n", ""))


def run_on(cli, plots, trees, *flags):
    plots.to_csv("fia_plots.csv", index=False)
    trees.to_csv("fia_trees.csv", index=False)
    return cli(*COMMAND, "--no-report", "--effort", 0.1, *flags)


@pytest.mark.parametrize(
    ("flags", "absent"), [((), []), (("--id", "PLT_CN"), ["PREV_PLT_CN"]), ((), ["STATECD", "UNITCD"])]
)
def test_the_manuals_command_counts_trees_and_keeps_visits_together(cli, flags, absent):
    plots, trees = fia_tables.tables()
    run = run_on(cli, plots.drop(columns=absent), trees, "--json", *flags)
    assert run.status == 0, run.err
    located = plots[plots.LAT != ""]
    split = located.CN.map(splits_in("fia"))
    assert split.notna().all()
    assert (split.groupby([located.COUNTYCD, located.PLOT]).nunique() == 1).all()
    assert json.loads(run.out)["groups"] == fia_tables.PLACES - 1
    counted = trees[(trees.STATUSCD == 1) & (pd.to_numeric(trees.DIA) * 2.54 > 20)].PLT_CN.map(splits_in("fia"))
    summary = pd.read_csv("fia/split_summary.csv", index_col="split")
    assert summary.trees.to_dict() == counted.value_counts().to_dict()
    assert pd.read_csv("fia/plots.csv", dtype=str).CN.tolist() == plots.CN.tolist()


def test_control_numbers_that_a_spreadsheet_rounded_are_refused(cli):
    plots, trees = fia_tables.tables()
    plots["CN"], trees["PLT_CN"] = (column.map(lambda cn: f"{int(cn):.2E}") for column in (plots.CN, trees.PLT_CN))
    run = run_on(cli, plots, trees)
    assert run.status == 2
    assert "spreadsheet has rounded" in run.err


def summary(plots, trees, **options):
    result = geomoat.withhold(plots, trees=trees, effort=0.1, **options)
    return result.outcome.balance.actual.tolist(), result.figures["mismatch"]


def test_a_trees_own_id_is_not_taken_for_its_plots():
    plots, trees = pd.DataFrame(forests.plots()), pd.DataFrame(forests.trees())
    with_own_ids = trees.assign(id=[f"{number:04}" for number in range(len(trees))])
    assert summary(plots.rename(columns={"plot_id": "id"}), with_own_ids) == summary(plots, trees)


def test_plots_species_and_projects_spelt_otherwise():
    plots, trees = pd.DataFrame(forests.plots()), pd.DataFrame(forests.trees())
    plots["plot_id"], trees["plot_id"] = "Plot " + plots.plot_id, "Plot " + trees.plot_id
    plots["project_name"], trees["species_code"] = "Survey " + plots.project_name, trees.species_code + " sp"
    clean = summary(plots, trees, thin="Survey a")
    plots.loc[::4, "project_name"] = plots.project_name.str.upper()
    trees.loc[::3, "plot_id"] = trees.plot_id.str.replace("Plot 00", "plot_")
    trees.loc[::4, "species_code"] = trees.species_code.str.replace(" ", "_")
    assert summary(plots, trees, thin="Survey a") == clean


def test_a_group_links_plots_and_missions_that_spell_it_otherwise(cli):
    save("plots.csv", [plot | {"site": f"Site {number}"} for number, plot in enumerate(forests.plots())])
    save("missions.csv", [each | {"site": f"site_{number:02}"} for number, each in enumerate(forests.missions())])
    flags = "--group", "site", "--no-locations", "--no-report", "--json"
    assert json.loads(cli("withhold", "plots.csv", "--missions", "missions.csv", *flags).out)["groups"] == 60
