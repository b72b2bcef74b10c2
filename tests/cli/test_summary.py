"""The summary gives the answer, then what to do next, in plain words and with advice that can be followed."""

import json
import re
import shlex

import numpy as np
import pytest
import rasterio
from support.output_folders import save


def plots(count=60, **columns):
    rows = [{"id": f"p{n}", "lon": 8 + n % 10 / 10, "lat": 47 + n // 10 / 10} for n in range(count)]
    save("a.csv", [row | {name: value(n) for name, value in columns.items()} for n, row in enumerate(rows)])


def offered(run):
    return [shlex.split(line)[1:] for line in run.err.splitlines() if line.startswith("  geomoat ")]


def test_the_answer_comes_first_and_the_solvers_figures_are_in_the_json_alone(cli):
    plots(height=lambda n: n * n)
    run = cli("split", "a.csv", "--value", "height", "--buffer", "1km", "--json", "--effort", 0.05, "--no-report")
    answer, table, files, advice, details = run.err.split("\n\n")
    assert "No leak" in answer and "actual / target" in table and "Totals miss their targets" in details
    assert files.startswith("Written to splits\n  split_manifest.csv") and "--folds 5" in advice
    assert not re.search("error|bound|optimal|report.html", run.err)
    assert {"error", "bound", "optimal"} <= json.loads(run.out).keys()


def test_a_leaky_audit_offers_a_repair_and_a_repair_does_not(cli):
    plots(part=lambda n: n % 5 // 4, site=lambda n: min(n, 50))
    audit = "audit", "a.csv", "--split-column", "part", "--group", "site", "--no-report"
    run = cli(*audit)
    assert "2 of 12 items in split 1 share a group with items in split 0." in run.out
    assert "Add --repair" in run.out and "leaks.csv" in run.out and "split_summary.csv" not in run.out
    assert "--repair" not in cli(*audit, "--repair", "-o", "repaired").out


def test_tile_asks_for_labels_by_its_own_flags(cli):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(1, 0, 500_000, 0, -1, 5_000_000)}
    with rasterio.open("a.tif", "w", "GTiff", 160, 160, 1, dtype="uint8", **place) as raster:
        raster.write(np.ones((1, 160, 160), np.uint8))
    run = cli("tile", "a.tif", "--size", "32px")
    assert run.status == 2 and "--labels or --masks" in run.err
    assert not re.search("--counts|--value|col_off", run.err)


def test_a_remedy_with_a_flag_of_another_command_is_left_out(cli):
    plots(part=lambda n: ("train", "test")[n % 2], other=lambda n: ("test", "train")[n % 2])
    repair = "audit", "a.csv", "--repair", "--no-report", "--split-column"
    assert cli(*repair, "part").status == 0
    run = cli(*repair, "other")
    assert "holds a different split" in run.err and "--extend" not in run.err


@pytest.mark.parametrize("flag", ["--buffer", "--link-within", "--size"])
def test_a_bare_distance_below_a_metre_is_asked_about(cli, flag):
    plots()
    run = cli("split", "a.csv", "--buffer", "1m", flag, "0.01", "--no-report", "--effort", 0.05)
    assert run.status == 2
    assert [command[-2:] for command in offered(run)] == [[flag, "1113.2m"], [flag, "10m"], [flag, "0.01m"]]
    assert cli(*offered(run)[0]).status == 0


def test_a_terminal_breaks_sentences_between_words_but_no_command(cli, monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "40"}.items():
        monkeypatch.setenv(name, value)
    plots()
    run = cli("split", "a.csv", "--buffer", "0.01")
    assert "\ncould be degrees" in run.err
    assert "\n  geomoat split a.csv --buffer 0.01 --buffer 1113.2m\n" in run.err
