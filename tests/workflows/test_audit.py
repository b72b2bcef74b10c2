import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
import shapely
from support.brute_force import Ground

import geomoat

PLANE = {"bbox": "w,s,e,n", "crs": "none"}
FLAGS = ("--bbox", "w,s,e,n", "--crs", "none", "--no-report")


def row_of_tiles(splits, step=10, **columns):
    """Tiles 10 wide, named a, b, c..."""
    west = np.arange(len(splits)) * step
    ids = [chr(ord("a") + k) for k in range(len(splits))]
    return pa.table(
        {"name": ids, "split": splits, "w": west, "s": west * 0, "e": west + 10, "n": west * 0 + 10} | columns
    )


def saved(table, name):
    pyarrow.csv.write_csv(table, name)
    return name


def test_every_way_of_giving_the_split_finds_the_same_leak(cli):
    tiles = row_of_tiles(["train"] * 3 + ["test"] * 2, step=6)
    bare = tiles.drop_columns("split")
    Path("train.txt").write_text("a\nb\nc\n")
    Path("test.txt").write_text("d\ne\n")
    for way in (
        [saved(tiles.rename_columns({"split": "part"}), "column.csv"), "--split-column", "part"],
        [saved(bare, "bare.csv"), "--manifest", saved(tiles.select(["name", "split"]), "manifest.csv")],
        ["bare.csv", "--list", "train=train.txt", "--list", "test=test.txt"],
        ["train=" + saved(bare[:3], "one.csv"), "test=" + saved(bare[3:], "two.csv")],
    ):
        run = cli("audit", *way, "--id", "name", *FLAGS, "--json")
        assert (run.status, json.loads(run.out)["leaking"]) == (1, {"test": 1}), run.err
        assert [list(row.values()) for row in pyarrow.csv.read_csv("audit/leaks.csv").to_pylist()] == [
            ["d", "test", "overlap", "c", "train", 0, None],
            ["c", "train", "overlap", "d", "test", 0, None],
        ]


def test_each_kind_of_leak():
    splits = ["train", "train", "train", "train", "test", "test", "test", "test", "test"]
    tiles = row_of_tiles(splits, farm=list("ABCDEAFGH"), barn=list("ABCDEFBGH"))
    tiles = pa.concat_tables([tiles, tiles[8:].set_column(1, "split", [["train"]])])
    result = geomoat.audit(tiles, id="name", buffer="5", group="farm", feature_id="barn", **PLANE)
    leaks = [(row["id"], row["leak"], row["counterpart"]) for row in result.tables["leaks"].to_pylist()]
    assert leaks[:5] == [
        ("e", "buffer", "d"),
        ("f", "group", "a"),
        ("g", "shared_feature", "b"),
        ("h", "buffer", "i"),
        ("i", "same_id", "i"),
    ]
    assert result.figures["leaking"] == {"test": 5}
    assert result.figures["repeated_rows"] == 1


def test_a_leak_between_held_out_splits_fails_too():
    tiles = row_of_tiles(["train", "train", "dropped", "val", "test"], step=6)
    result = geomoat.audit(tiles, id="name", **PLANE)
    assert (result.outcome.exit_status, result.figures["leaking"]) == (1, {"val": 0, "test": 0})


def test_a_dropped_item_links_nothing():
    tiles = row_of_tiles(["train", "dropped", "test"])
    assert geomoat.audit(tiles, id="name", link_within="1", **PLANE).outcome.exit_status == 0


def test_ids_that_only_one_side_has_and_missing_classes_are_reported():
    tiles = row_of_tiles(["-"] * 5, label=list("xyxyx")).drop_columns("split")
    manifest = pa.table({"id": list("abbcdz"), "split": ["train"] * 3 + ["test", "train", "test"]})
    result = geomoat.audit(tiles, id="name", manifest=manifest, **PLANE)
    assert result.outcome.exit_status == 0
    assert result.tables["unknown_ids"].to_pylist() == [{"id": "z", "split": "test"}]
    assert result.tables["unlisted_ids"]["id"].to_pylist() == ["e"]
    assert result.figures["repeated_entries"] == 1
    assert "cannot be scored in test, which has no 'y'." in result.outcome.verdict_text


def test_copying_averages_ties():
    tiles = row_of_tiles(["train", "test", "train", "test", "train"], height=[0, 2, 4, 7, 8])
    score = geomoat.audit(tiles, id="name", value="height", **PLANE).figures["copy_nearest"]["test"]
    assert (score["r2"], score["r2_of_training_mean"]) == pytest.approx((1 - 1 / 12.5, 1 - 13 / 12.5))


def test_numbered_folds_are_each_tested_against_the_rest():
    result = geomoat.audit(row_of_tiles([0, 0, 1, 1, 2, 2], step=6), id="name", **PLANE)
    assert result.figures["leaking"] == {"0": 1, "1": 2, "2": 1}


@pytest.mark.parametrize(
    ("splits", "options", "message"),
    [
        (["train", "train"], {}, "two splits"),
        (None, {}, "no split to audit"),
        (None, {"manifest": pa.table({"id": ["y", "z"], "split": ["train", "test"]})}, "None of the split's ids"),
        (["train", "test"], {"ratios": "80/10/10"}, "ratios="),
    ],
)
def test_what_cannot_be_audited_says_why(splits, options, message):
    tiles = row_of_tiles(splits) if splits else row_of_tiles(["-", "-"]).drop_columns("split")
    with pytest.raises(geomoat.InputError, match=message):
        geomoat.audit(tiles, id="name", **PLANE, **options)


@pytest.mark.parametrize("seed", range(3))
def test_leaking_counts_agree_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    lon, lat = 179.97 + rng.uniform(0, 0.06, 400), 64 + rng.uniform(0, 0.03, 400)
    splits = rng.choice(["train", "val", "test"], 400)
    table = pa.table({"id": np.arange(400), "lon": (lon + 180) % 360 - 180, "lat": lat, "split": splits})
    truth, train = Ground(shapely.points(lon, lat)), np.flatnonzero(splits == "train")
    expected = {name: truth.too_near(np.flatnonzero(splits == name), train, 120).sum() for name in ("val", "test")}
    assert geomoat.audit(table, buffer="120m").figures["leaking"] == expected


@pytest.fixture(scope="module")
def town():
    rng = np.random.default_rng(0)
    x, y = np.mgrid[:24, :24].reshape(2, -1) * 10
    columns = {"name": [f"t{k}" for k in range(len(x))], "w": x, "s": y, "e": x + 10, "n": y + 10}
    return pa.table(
        columns | {"block": x // 20 * 100 + y // 20, "barn": x // 30 * 100 + y, "n_trees": rng.poisson(2, len(x))}
    )


@pytest.mark.parametrize(
    "options",
    [
        {"buffer": "15", "group": "block"},
        {"buffer": "0", "feature_id": "barn"},
        {"buffer": "15", "folds": 3},
        {"buffer": "5", "folds": 3, "ratios": "80/20"},
    ],
)
def test_geomoats_splits_pass_under_their_stored_settings(town, options, tmp_path):
    made = geomoat.split(town, id="name", counts="n_*", **PLANE, **options, output_dir=tmp_path / "s", no_report=True)
    result = geomoat.audit(town, manifest=tmp_path / "s")
    assert result.outcome.exit_status == 0
    assert (result.figures["buffer"], result.figures["gap"]) == (float(options["buffer"]), made.figures["gap"])
    assert geomoat.audit(town, manifest=tmp_path / "s" / "split_manifest.csv", buffer="60").outcome.exit_status == 1
