"""A run that stops names a next step that works, and a summary gives only advice that can be followed."""

import csv
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.orthomosaics import discs, write_labels, write_raster
from support.output_folders import save

QUICK = ("--no-report", "--effort", "0.05")


def offered(run):
    return [shlex.split(line)[1:] for line in run.err.splitlines() if line.startswith("  geomoat ")]


def tried(run):
    """The first flag and value that a message says to try."""
    return re.search(r"try (--\S+) (\S+)\.", run.err).groups()


def points(count, step=0.01):
    return [{"id": n, "lon": 10 + step * (n % 10), "lat": 50 + step * (n // 10)} for n in range(count)]


@pytest.mark.slow
def test_too_few_tiles_lead_to_a_size_that_works(cli):
    write_raster("a.tif")
    write_labels("a.gpkg", discs(20))
    command = ("tile", "a.tif", "--labels", "a.gpkg", "--buffer", "0", *QUICK)
    run = cli(*command, "--size", "256px")
    assert run.status == 3 and "--feature-id" not in run.err
    done = cli(*command[:-3], "--effort", "0.05", *tried(run))
    assert done.status == 0 and "data.yaml" in done.out and "train/ ..." in done.out
    page = Path("tiles/report.html").read_text(encoding="utf-8")
    assert "<h1>Split of a.tif</h1>" in page and "<code>--folds 5</code>" in page


def test_items_that_fill_only_two_splits_lead_to_two(cli):
    save("a.csv", [{"id": n, "w": n % 2 * 9, "s": 0, "e": n % 2 * 9 + 1, "n": 1} for n in range(8)])
    command = ("split", "a.csv", "--bbox", "w,s,e,n", "--crs", "none", "--buffer", "0", *QUICK)
    run = cli(*command)
    assert run.status == 3
    done = cli(*command, *tried(run))
    assert done.status == 0 and "train.csv ..." in done.out
    assert "--folds" not in done.out and "--regions" not in done.out


def test_a_wrong_column_is_named_before_any_question_repeats_it(cli):
    save("a.csv", [{"POINT_X": 10.5 + n, "POINT_Y": 50.5, "agb": n} for n in range(9)])
    run = cli("split", "a.csv", "--value", "biomass")
    assert run.status == 2 and "has no column 'biomass'" in run.err and not offered(run)


def test_the_first_offer_keeps_the_trees_of_a_plot_together(cli):
    trees = [{"plot_id": n // 6, "tree_lon": 10 + n * 1e-4, "tree_lat": 50.5, "kind": "ab"[n % 2]} for n in range(60)]
    save("a.csv", trees)
    run = cli("split", "a.csv", "--label", "kind", "--buffer", "0", *QUICK)
    assert "Several rows have the same plot_id" in run.err
    assert cli(*offered(run)[0]).status == 0
    files = (Path(f"splits/{name}.csv").read_text().splitlines() for name in ("train", "val", "test"))
    assert sum(len({row["plot_id"] for row in csv.DictReader(lines)}) for lines in files) == 10


def test_an_audit_offers_the_column_that_holds_a_split(cli):
    save("a.csv", [row | {"folder": "train" if row["id"] < 20 else "predict"} for row in points(30)])
    (command,) = offered(cli("audit", "a.csv", "--no-report"))
    assert command[-2:] == ["--split-column", "folder"] and cli(*command).status == 0


def test_an_audit_offers_the_files_that_are_named_after_splits(cli):
    Path("set").mkdir()
    for name, x in (("barns_training", 10), ("barns_testing", 11)):
        feature = {"type": "Feature", "properties": {}, "geometry": {"type": "Point", "coordinates": [x, 50]}}
        Path(f"set/{name}.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
    Path("set/all.geojson").write_text(Path("set/barns_testing.geojson").read_text())
    (command,) = offered(cli("audit", "set"))
    assert [Path(each).name for each in command[1:]] == ["barns_training.geojson", "barns_testing.geojson"]
    assert cli(*command, "--no-report").status == 0


@pytest.mark.parametrize(
    ("folder", "advice"), [("notes", r"add --labels \S*notes"), ("images", "a folder of their own")]
)
def test_advice_on_label_files_fits_where_they_lie(cli, folder, advice):
    for each in ("images", folder):
        Path("set", each).mkdir(parents=True, exist_ok=True)
    for n in range(4):
        Image.new("RGB", (8, 8), (n, 0, 0)).save(f"set/images/{'abcd'[n]}.png")
        Path(f"set/{folder}/{'abcd'[n]}.csv").write_text("label\noak\n")
    assert re.search(advice, cli("split", "set", "--independent", *QUICK).err)


def test_images_without_a_georeference_lead_to_a_command(cli):
    Path("set").mkdir()
    write_raster("set/a.tif")
    for n in range(3):
        Image.new("RGB", (8, 8), (n * 50, 0, 0)).save(f"set/{'bcd'[n]}.png")
    run = cli("split", "set", *QUICK)
    assert "Only 1 of 4" in run.err and cli(*offered(run)[0]).status == 0


def test_wide_buffers_are_offered_in_kilometres(cli):
    save("a.csv", points(30, step=3))
    assert re.fullmatch(r"\d+km", offered(cli("split", "a.csv"))[0][-1])


def test_bins_keep_their_limits_in_a_narrow_terminal(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    save("a.csv", [{"id": n, "above_ground_biomass_t_ha": 1000.25 + n} for n in range(100)])
    run = cli("split", "a.csv", "--value", "above_ground_biomass_t_ha", "--folds", "5", *QUICK)
    assert "values of above_ground_biomass_t_ha" in run.err
    table = next(part for part in run.out.split("\n\n") if "fold_5" in part).splitlines()
    assert table[2] == "  above_ground_biomass_t_ha" and table[3].startswith("    up to ")
    assert all(len(line) <= 80 and ".." not in line for line in table)


def test_classes_without_objects_are_not_counted_as_in_use(cli):
    coco = {
        "images": [{"id": n, "file_name": f"{n}.jpg", "width": 9, "height": 9} for n in range(20)],
        "annotations": [{"id": n, "image_id": n, "category_id": min(n, 1), "bbox": [0, 0, 2, 2]} for n in range(20)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(["rare", "common", "unused"])],
    }
    Path("a.json").write_text(json.dumps(coco))
    run = cli("split", "a.json", "--independent", *QUICK)
    assert "3 classes" in run.err and "1 of 2 classes in use cannot be scored" in run.out


@pytest.mark.parametrize(("command", "own", "other"), [("tile", "exact", "greedy"), ("withhold", "greedy", "exact")])
def test_help_lists_only_the_methods_of_its_command(cli, capsys, command, own, other):
    with pytest.raises(SystemExit):
        cli(command, "--help")
    said = capsys.readouterr().out
    assert f"{own} (" in said and f"{other} (" not in said


def test_the_correlation_left_is_that_of_the_range_beside_it(cli):
    random = np.random.default_rng(0)
    x, y = random.uniform(0, 1000, (2, 600))
    centres = random.uniform(0, 1000, (400, 2))
    local = np.exp(-((x[:, None] - centres[:, 0]) ** 2 + (y[:, None] - centres[:, 1]) ** 2) / 40**2)
    value = local @ random.normal(size=400) + x / 100
    save("a.csv", [{"x": a, "y": b, "v": v} for a, b, v in zip(x, y, value, strict=True)])
    run = cli("range", "a.csv", "--xy", "x,y", "--crs", "none", "--value", "v", "--json")
    figures = json.loads(run.out)
    at_range = next(each for each in figures["buffers"] if each["buffer"] >= figures["range_about_trend"])
    assert at_range["correlation_left"] <= 0.051


def test_folds_are_not_said_to_drop_what_they_only_keep_from_training(cli):
    save("a.csv", points(40))
    run = cli("split", "a.csv", "--folds", "4", "--buffer", "1200m", "--max-drop", "1%", *QUICK)
    assert re.search(r"apart takes [\d.]+% of the items out of training, more than 1%", run.err)
