import json
from pathlib import Path

import geopandas
import numpy as np
import pyarrow as pa
import pytest
import rasterio
import shapely
from support import forests
from support.forests import splits, strip
from support.output_folders import rows_of, save

import geomoat

pytestmark = pytest.mark.usefixtures("short_searches")

FLAG = "withheld_from_training"


@pytest.fixture
def withhold(cli):
    """Write a catalogue, with any table replaced, and run on it."""

    def run(*flags, plots=None, missions=None):
        files = [
            save("plots.csv", plots or forests.plots()),
            *("--missions", save("missions.csv", missions or forests.missions())),
            *("--trees", save("trees.csv", forests.trees())),
        ]
        return cli("withhold", *files, "--no-report", "--json", "--effort", "0.02", *flags)

    return run


def test_from_raw_tables_to_flagged_files(withhold):
    run = withhold()
    figures, found = json.loads(run.out), splits()
    assert len(found) == 120
    assert all(0.15 <= figures["shares"][name] <= 0.22 for name in ("plots", "trees", "missions"))
    assert figures["shares"]["groups of plots"] <= 0.22
    assert [population["items"] for population in figures["populations"].values()] == [15, 45, 30]
    for i in range(30):
        assert found["mission", f"{i:04d}"] == found["plot", f"{i // 2 * 2:04d}"]
    for kind in ("plot", "mission"):
        rows = rows_of(f"splits/{kind}s.csv")
        assert [row.pop(FLAG) == "true" for row in rows] == [found[kind, row[f"{kind}_id"]] != "train" for row in rows]
        assert rows == rows_of(f"{kind}s.csv")
    bins = [row for row in rows_of("splits/histograms.csv") if row["variable"] == "project"]
    assert sum(int(row["catalogue"]) for row in bins) == 90


def test_row_order_does_not_matter_and_the_record_runs_again(withhold, cli):
    withhold("--thin", "a", "--never-plots", "0001")
    withhold("--thin", "a", "--never-plots", "0001", "-o", "turned", plots=forests.plots()[::-1])
    assert cli("withhold", "plots.csv", "--config", "splits/split.json", "--no-report", "-o", "again").status == 0
    assert splits() == splits("turned") == splits("again")


@pytest.mark.parametrize("method", ["search", "greedy"])
def test_named_items_bind_their_groups(withhold, method):
    flags = ["--require-missions", "0004", "--never-plots", "0006..0019", "--thin", "b", "--method", method]
    figures, found = json.loads(withhold(*flags).out), splits()
    assert found["plot", "0004"] == found["mission", "0005"] == "withheld"  # a thinned-out plot under a mission
    assert {found[kind, f"{i:04d}"] for kind in ("plot", "mission") for i in range(6, 20)} == {"train"}
    assert {found["plot", f"{i:04d}"] for i in (31, 34, 40, 43, 46, 52, 55, 58)} == {"train"}  # thinned out, alone
    assert sum(each["items"] for name, each in figures["populations"].items() if name.startswith("plots")) == 35


def test_a_required_item_in_a_group_that_is_never_withheld_names_the_pair(withhold):
    run = withhold("--require-missions", "0004", "--never-plots", "0004")
    assert run.status == 3
    assert "0004 (mission)" in run.err
    assert "0004 (plot)" in run.err


@pytest.mark.parametrize(("column", "true"), [(FLAG, "TRUE"), ("Withhold_From_Training", "1"), ("withheld_f", "T")])
def test_published_flags_stay_true_unless_fresh(withhold, column, true):
    plots = [row | {column: true if i < 30 else ""} for i, row in enumerate(forests.plots())]
    run = withhold("--never-plots", "0003", plots=plots)
    assert {splits()["plot", f"{i:04d}"] for i in range(30)} == {"withheld"}
    assert "over the 22% limit: groups that are already flagged" in run.err
    assert "never to be withheld, but withheld: '0003 (plot)'" in run.err
    assert json.loads(withhold("--fresh", "--overwrite", plots=plots).out)["shares"]["plots"] <= 0.22


@pytest.mark.parametrize("suffix", ["geojson", "shp", "parquet"])
@pytest.mark.filterwarnings("ignore:Normalized/laundered", "ignore:Column names longer")
def test_a_flagged_layer_is_read_back_as_published(cli, suffix):
    boxes = [shapely.box(5e5 + 900 * i, 4e6, 5e5 + 900 * i + 30, 4e6 + 30) for i in range(30)]
    layer = geopandas.GeoDataFrame({"plot_id": [f"{i:04d}" for i in range(30)]}, geometry=boxes, crs=32610)
    (layer.to_parquet if suffix == "parquet" else layer.to_file)(f"in.{suffix}")
    assert cli("withhold", f"in.{suffix}", "--no-report", "--require-plots", "0003..0008").status == 0
    assert cli("withhold", f"splits/plots.{suffix}", "--no-report", "-o", "again").status == 0
    reasons = {row["id"]: row["reason"] for row in rows_of("again/split_manifest.csv") if row["reason"]}
    assert reasons == {f"{i:04d}": "published" for i in range(3, 9)}
    again = (geopandas.read_parquet if suffix == "parquet" else geopandas.read_file)(f"again/plots.{suffix}")
    assert (len(again.columns), again.crs.to_epsg()) == (3, 32610)


def test_rows_that_where_leaves_out_keep_their_flag(withhold):
    plots = [row | {FLAG: i == 59} for i, row in enumerate(forests.plots())]
    assert withhold("--where", "project_name <> 'c'", plots=plots).status == 0
    left_out = [row[FLAG] for row in rows_of("splits/plots.csv") if row["project_name"] == "c"]
    assert left_out == ["false"] * 19 + ["true"]


def test_labels_and_values_are_histograms_too():
    rows = [row | {"height": int(row["plot_id"]) * 0.7} for row in forests.trees()]
    result = geomoat.withhold(pa.Table.from_pylist(rows), label="species_code", value="height", effort=0.1)
    assert set(result.tables["histograms"]["variable"].to_pylist()) == {"class", "height"}
    assert (len(result.manifest), result.outcome.misses) == (60, ())
    assert result.figures["mismatch"] < 0.02


def test_an_unclear_flag_is_refused(withhold):
    run = withhold(plots=[row | {FLAG: "maybe"} for row in forests.plots()])
    assert run.status == 2
    assert "data row 1" in run.err


@pytest.mark.parametrize(("flags", "groups"), [([], 3), (["--link-within", "0"], 4), (["--buffer", "31m"], 2)])
def test_nearness_links_and_drops_nothing(cli, flags, groups):
    spans = [(0, 20), (10, 30), (49, 60), (90, 100), (900, 920)]
    save("missions.csv", [{"mission_id": i, **strip(*span)} for i, span in enumerate(spans)])
    figures = json.loads(cli("withhold", "missions.csv", "--json", "--no-report", *flags).out)
    assert (figures["groups"], figures["dropped"], figures["shares"]) == (groups, 0, {"missions": 0.2})


def test_pairs_and_a_shared_group_column_link_far_items(withhold):
    plots = [row | {"site": "s" if i == 1 else ""} for i, row in enumerate(forests.plots())]
    missions = [row | {"site": "s" if i == 40 else ""} for i, row in enumerate(forests.missions())]
    pairs = save("pairs.csv", [{"mission_id_a": "0041", "mission_id_b": "0050"}])
    withhold("--group", "site", "--pairs", pairs, "--require-plots", "0001", plots=plots, missions=missions)
    assert {splits()["mission", name] for name in ("0040", "0041", "0050", "0051")} == {"withheld"}


def test_a_band_that_cannot_be_met_names_the_group_and_limits_that_work():
    table = pa.table({"plot_id": range(40), "trees": [900] + [2] * 39})
    outcome = geomoat.withhold(table, size_by="trees", effort=0.1).outcome
    assert "of trees are withheld, under the 15% floor" in str(outcome.misses[0])
    assert "hold only 8.0%" in str(outcome.misses[0])
    assert "92.0% of trees. Its items are '0 (plot)'" in str(outcome.notes[0])
    between = outcome.sentences(outcome.misses)[-1].split("--between ")[1].split()[0]
    assert not geomoat.withhold(table, size_by="trees", between=between, effort=0.1).outcome.misses


@pytest.mark.parametrize(("options", "share"), [({}, 0.185), ({"share": "40%"}, 0.4), ({"between": "5%,15%"}, 0.1)])
def test_share_and_band_follow_each_other(options, share):
    result = geomoat.withhold(pa.table({"plot_id": range(200)}), **options, effort=0.1)
    assert result.figures["shares"]["plots"] == pytest.approx(share)
    assert "not checked" in result.outcome.verdict_text


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--balance", "densty"], 2, "Did you mean 'density'"),
        (["--size-by", "biomass"], 2, "--size-by biomass"),
        (["--group", "site"], 2, "no column 'site'"),
        (["--thin", "NEON"], 2, "no such project"),
        (["--require-plots", "9999"], 2, "'9999'"),
        (["--share", "30%", "--between", "15%,22%"], 2, "within --between"),
        (["--method", "regions"], 2, "greedy"),
        (["--buffer", "5km"], 3, "single group"),
    ],
)
def test_bad_requests_name_the_cause(withhold, flags, status, message):
    run = withhold(*flags)
    assert (run.status, Path("splits").exists()) == (status, False)
    assert message in run.err


def test_samples_are_balanced_with_their_interactions(withhold):
    grid = rasterio.Affine(1000, 0, -500, 0, -1000, 500)
    with rasterio.open("rain.tif", "w", "GTiff", 55, 1, 1, "EPSG:3857", grid, "float32") as raster:
        raster.write(np.arange(55, dtype="float32").reshape(1, 1, 55) * 10.5)
    assert "precipitation is missing for" in withhold("--sample", "precipitation=rain.tif").err
    bins = rows_of("splits/histograms.csv")
    assert {"precipitation*composition", "precipitation*project"} <= {row["variable"] for row in bins}
    of_plots = [row for row in bins if row["variable"] == "precipitation" and row["population"].startswith("plots")]
    assert sum(int(row["catalogue"]) for row in of_plots) == 55


def test_pins_and_only(withhold):
    pins = save("pins.csv", [{"id": "0002", "split": "withheld", "kind": "mission"}])
    plots = [row | {"year": 2020 + (i < 30)} for i, row in enumerate(forests.plots())]
    missions = [row | {"year": 2021} for row in forests.missions()]
    assert withhold("--pin", pins, "--only", "withheld:year=2021", plots=plots, missions=missions).status == 0
    assert splits()["plot", "0002"] == "withheld"
    assert {splits()["plot", f"{i:04d}"] for i in range(30, 60)} == {"train"}


def test_pins_on_both_sides_of_a_chain_are_refused(withhold):
    rows = [{"id": "0002", "split": "withheld", "kind": "plot"}, {"id": "0003", "split": "train", "kind": "plot"}]
    missions = [*forests.missions(), forests.missions()[0] | {"mission_id": "long", **strip(2000, 3010)}]
    run = withhold("--pin", save("pins.csv", rows), missions=missions)
    assert run.status == 3
    assert "0002 (plot)" in run.err
    assert "0003 (plot)" in run.err


def test_keep_reads_the_flags_as_the_inputs_split(withhold):
    plots = [row | {FLAG: "false" if i < 40 else ""} for i, row in enumerate(forests.plots())]
    assert withhold("--keep", "train", plots=plots).status == 0
    assert {splits()["plot", f"{i:04d}"] for i in range(40)} == {"train"}
    assert "withheld" in {splits()["plot", f"{i:04d}"] for i in range(40, 60)}


def test_growth_moves_nothing_and_drops_only_what_links_two_splits(withhold):
    withhold("--require-plots", "0031,0041", "--never-plots", "0032,0042")
    before = splits()
    new = {"bridge": (31_000, 32_010), "west": (41_010, 41_400), "east": (41_390, 42_010), "beside": (30_950, 30_990)}
    missions = forests.missions()
    missions += [missions[0] | {"mission_id": name, **strip(*span)} for name, span in new.items()]
    assert withhold("--extend", "splits", "-o", "grown", missions=missions).status == 0
    after = splits("grown")
    assert before.items() <= after.items()
    assert [after["mission", name] for name in new] in (
        ["dropped", "withheld", "dropped", "withheld"],
        ["dropped", "dropped", "train", "withheld"],
    )  # west and east make a chain, which one drop cuts
    flagged = rows_of("grown/missions.csv")
    assert [row[FLAG] == "true" for row in flagged[-4:]] == [after["mission", name] != "train" for name in new]
    assert withhold("--extend", "grown", "-o", "again", missions=flagged).status == 0
    assert splits("again") == after


def test_extend_does_not_inherit_fresh(withhold):
    withhold("--fresh", "--never-plots", "0031")
    plots = [row | {FLAG: row["plot_id"] == "0031"} for row in forests.plots()]
    run = withhold("--extend", "splits", "-o", "grown", plots=plots)
    assert run.status == 3
    assert "0031 (plot) is already flagged as withheld" in run.err


def test_only_on_both_splits_drops_where_the_years_meet(cli):
    rows = [{"mission_id": i, "year": 2020 + (i >= 8), **strip(100 * i, 100 * i + 110)} for i in range(11)]
    limits = ["--only", "train:year=2020", "--only", "withheld:year=2021"]
    assert cli("withhold", save("missions.csv", rows), *limits, "--no-report").status == 0
    assert [splits()["mission", str(i)] for i in range(11)] == ["train"] * 7 + ["dropped"] + ["withheld"] * 3


def test_the_ground_of_a_vanished_plot_does_not_come_back_as_training_data(withhold):
    withhold("--require-plots", "0031")
    plots = [row | {"plot_id": "new"} if row["plot_id"] == "0031" else row for row in forests.plots()]
    assert withhold("--extend", "splits", "-o", "grown", plots=plots).status == 0
    assert splits("grown")["plot", "new"] == "withheld"
