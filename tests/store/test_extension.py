import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from support import brute_force
from support.output_folders import boxes, labels_of, listing, rows_of, save, shapes_of, splits_in, tile, town

pytestmark = pytest.mark.usefixtures("short_searches")

ROW = {f"t{x}_0": split for x, split in {0: "train", 1: "train", 2: "train", 10: "val", 20: "test", 22: "test"}.items()}


@pytest.fixture
def split(cli):
    """Split these rows into the folder `splits`, and give each id's split, or the run if it failed."""

    def run(rows, *options, command="split"):
        done = cli(command, save("data.csv", rows), "--no-report", "--effort", 0.1, *options)
        return done if done.status else splits_in("splits")

    return run


def pinned_row(**more):
    save("pins.csv", listing(ROW))
    return [tile(int(id[1:-2]), **{name: value or id for name, value in more.items()}) for id in ROW]


@pytest.mark.slow
def test_growing_by_a_tenth_ten_times_moves_nothing_and_never_leaks(split):
    tiles = town(26, 16)
    order = np.argsort([each["bbox_west"] for each in tiles] + np.random.default_rng(0).normal(0, 0.004, len(tiles)))
    tiles, earlier = [tiles[n] for n in order], {}
    for step in range(11):
        present = tiles[: round(160 * 1.1**step)]
        splits = split(present, *(("--extend", "splits") if step else ("--counts", "n_*", "--buffer", "150m")))
        assert earlier.items() <= splits.items()
        ground, labels = brute_force.Ground(shapes_of(present)), labels_of(present, splits)
        assert (ground.leaks(labels, 150), ground.needless_drops(labels, 150)) == ([], [])
        earlier = {id: name for id, name in splits.items() if name != "dropped"}


def test_new_items_restore_the_sizes_of_any_manifest(split):
    old = {f"{n:04}.jpg": "train" if n < 15 else "valid" for n in range(20)}
    splits = split(boxes(40), "--extend", save("theirs.csv", listing(old)))
    assert old.items() <= splits.items()
    assert list(splits.values()).count("valid") == 10


def test_a_buffer_that_was_found_is_inherited(split):
    split(town(), "--counts", "n_*")
    found = json.loads(Path("splits/split.json").read_text())["figures"]["buffer"]
    split(town(14, 12, seed=5), "--extend", "splits")
    assert json.loads(Path("splits/split.json").read_text())["figures"]["buffer"] == found


@pytest.mark.parametrize("place", ["bbox", "utm", "frame"])
def test_the_ground_of_a_vanished_test_item_never_trains(split, place):
    def rows(*places):
        if place == "bbox":
            return [tile(x, id=id) for id, x in places]
        start, scene = (500_000, {}) if place == "utm" else (0, {"scene": "m"})
        found = [{"name": id, "x": start + 111 * x, "y": 5000, **scene} for id, x in places]
        return found + [{"name": "other", "x": 2220, "y": 5000, "scene": "a"}] * (place == "frame" and len(places) > 8)

    where = {
        "bbox": ["--buffer", "150m"],
        "utm": ["--id", "name", "--xy", "x,y", "--crs", "EPSG:32631", "--size", "111m", "--buffer", "150m"],
        "frame": ["--id", "name", "--xy", "x,y", "--frame", "scene", "--size", "111px", "--buffer", "150px"],
    }[place]
    old = [(each["tile_id"], int(each["tile_id"][1:-2])) for each in pinned_row()]
    split(rows(*old), "--pin", "pins.csv", *where)
    left = [each for each in old if each[0] != "t20_0"]
    left[-1] = ("t22_0", 40)  # this one moves, and its old ground is reserved too
    for _ in range(2):
        split(rows(*left), "--extend", "splits")
        assert rows_of("splits/vanished_ids.csv") == [{"id": "t20_0", "split": "test"}]
    new = [("again", 20), ("beside", 18), ("past", 24), ("far", 30)]
    splits = split(rows(*left, *new), "--extend", "splits")
    assert [splits[id] for id, _ in new] == ["test", "test", "test", "train"]
    assert splits.get("other", "train") == "train"


def test_a_vanished_id_comes_back_to_its_split(split):
    first = split(boxes(), "--ratios", "50/50", "--label", "none")
    tested = {id for id in first if first[id] == "test"}
    assert len(split([row for row in boxes() if row["filename"] not in sorted(tested)[1:]], "--extend", "splits")) == 16
    splits = split(boxes(60), "--extend", "splits")
    assert first.items() <= splits.items()
    assert not Path("splits/vanished_ids.csv").exists()


def test_a_new_item_between_two_splits_is_dropped_until_the_buffer_is_narrowed(split):
    old = pinned_row()
    split(old, "--pin", "pins.csv", "--buffer", "500m")
    assert split([*old, tile(6), tile(15)], "--extend", "splits")["t6_0"] == "dropped"
    assert splits_in("splits", "reason")["t6_0"] == "buffer"
    left = [*old[:1], *old[3:4], old[5], tile(6), tile(15)]
    split(left, "--extend", "splits")
    assert splits_in("splits", "reason")["t6_0"] == "buffer"
    assert split(left, "--extend", "splits", "--buffer", "300m")["t6_0"] != "dropped"


def test_only_the_new_item_that_links_two_splits_is_dropped(split):
    old = pinned_row(site=None, day=None)
    split(old, "--pin", "pins.csv", "--buffer", "0", "--group", "site", "--group", "day")
    new = [tile(50, site="t0_0", day="t20_0"), tile(60, site="t0_0", day="x"), tile(70, site="y", day="t20_0")]
    splits = split(old + new, "--extend", "splits")
    assert [splits[each["tile_id"]] for each in new] == ["dropped", "train", "test"]
    assert splits_in("splits", "reason")["t50_0"] == "links_two_splits"


def test_a_chain_of_near_items_is_cut_once(split):
    old = pinned_row()
    split(old, "--pin", "pins.csv", "--buffer", "0", "--link-within", "20m")
    splits = split(old + [tile(x) for x in range(3, 10)], "--extend", "splits")
    assert [splits[f"t{x}_0"] for x in range(3, 10)] == ["train"] * 3 + ["dropped"] + ["val"] * 3


def test_what_withhold_dropped_never_trains(split):
    old = [tile(10 * n) for n in range(20)]
    first = split(old, "--id", "tile_id", command="withhold")
    edge = next(10 * n for n in range(19) if first[f"t{10 * n}_0"] != first[f"t{10 * n + 10}_0"])
    bridge = tile(edge, id="bridge") | {"bbox_east": tile(edge + 10)["bbox_east"]}
    assert split([*old, bridge], "--extend", "splits", command="withhold") == first | {"bridge": "dropped"}
    trained = [
        each
        for each in old
        if first[each["tile_id"]] == "train" or each["tile_id"] not in (f"t{edge}_0", f"t{edge + 10}_0")
    ]
    assert split([*trained, bridge], "--extend", "splits", command="withhold")["bridge"] == "dropped"


def test_folds_are_extended(split):
    first = split(town(6, 6), "--counts", "n_*", "--buffer", "50m", "--folds", 3)
    splits = split(town(8, 6), "--extend", "splits")
    assert first.items() <= splits.items()
    assert Counter(splits.values()) == pytest.approx({"fold_1": 16, "fold_2": 16, "fold_3": 16}, abs=1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--buffer", "900m"], "t10_0 is fixed in val and t2_0 is fixed in train, but they are 779 m apart"),
        (["--buffer", "0", "--group", "site"], "t0_0 is fixed in train and t10_0 is fixed in val, but they are linked"),
        (["--buffer", "0", "--feature-id", "site"], "t10_0 is fixed in val and t0_0 is fixed in train, but they share"),
        (["--buffer", "0", "--only", "test:tile_id=t22_0"], "t20_0 is fixed in test (pinned), but --only"),
    ],
)
def test_pins_that_break_a_promise_are_named(split, options, cause):
    rows = [each | {"site": each["tile_id"].replace("t10", "t0")} for each in pinned_row()]
    run = split(rows, "--pin", "pins.csv", *options)
    assert (run.status, cause in run.err) == (3, True)


@pytest.mark.parametrize(
    ("pins", "cause"), [({"t7_0": "test"}, "does not have (1): 't7_0'"), ({"t0_0": "tset"}, "the split 'tset'")]
)
def test_a_mistyped_pin_is_refused(split, pins, cause):
    run = split(pinned_row(), "--buffer", "0", "--pin", save("typo.csv", listing(pins)))
    assert (run.status, cause in run.err) == (2, True)


def test_a_pin_cannot_move_an_old_test_item(split):
    split(pinned_row(), "--pin", "pins.csv", "--buffer", "0")
    run = split(pinned_row(), "--extend", "splits", "--pin", save("move.csv", listing({"t20_0": "train"})))
    assert (run.status, "t20_0 is fixed in test (earlier)" in run.err) == (3, True)


def test_a_kept_split_is_exactly_the_published_one(split):
    rows = [row | {"split": "Test" if row["filename"] < "0002" else "train"} for row in boxes(60)]
    for part, options in [(rows[:60], ("--keep", "test")), (rows, ("--extend", "splits"))]:
        assert [id for id, name in split(part, *options).items() if name == "test"] == ["0000.jpg", "0001.jpg"]


def test_extend_can_freeze_the_test_set(split):
    first = split(boxes(), "--label", "none")
    splits = split(boxes(60), "--extend", "splits", "--keep", "test")
    assert {id for id in splits if splits[id] == "test"} == {id for id in first if first[id] == "test"}


def test_only_limits_what_a_split_holds(split):
    rows = [{"filename": f"{n}.jpg", "year": ("2018", "2019", "2020.0")[n % 3]} for n in range(60)]
    splits = split(rows, "--only", "test:year=2020", "--only", "train:year=2018,2019", "--ratios", "60/20/20")
    years = {name: {row["year"] for row in rows if splits[row["filename"]] == name} for name in ("train", "test")}
    assert years == {"train": {"2018", "2019"}, "test": {"2020.0"}}
    assert "The column holds '2018', '2019', '2020'" in split(rows, "--only", "test:year=2021").err


def test_a_plot_and_a_mission_may_share_an_id(cli, split):
    def layer(kind, count, y):
        return [{f"{kind}_id": f"{n:04}", "lon": n / 100, "lat": y} for n in range(count)]

    def flags():
        return {(row["kind"], row["id"]): row["split"] for row in rows_of("splits/split_manifest.csv")}

    save("missions.csv", layer("mission", 20, 1))
    save(
        "pins.csv",
        [{"id": "0003", "split": "withheld", "kind": "plot"}, {"id": "0003", "split": "train", "kind": "mission"}],
    )
    split(layer("plot", 10, 0), "--missions", "missions.csv", "--pin", "pins.csv", command="withhold")
    first = flags()
    assert (first["plot", "0003"], first["mission", "0003"]) == ("withheld", "train")
    split(layer("plot", 15, 0), "--extend", "splits", command="withhold")
    assert (first.items() <= flags().items(), len(flags())) == (True, 35)
    assert cli("export", "missions.csv", "--id", "mission_id", "--manifest", "splits").status == 0
    assert splits_in("export") == {id: name for (kind, id), name in flags().items() if kind == "mission"}
    run = split(
        layer("plot", 10, 0),
        "--extend",
        "splits",
        "--pin",
        save("bare.csv", listing({"0003": "train"})),
        command="withhold",
    )
    assert "both a plot and a mission have the id '0003'" in run.err
