"""What a vanished item leaves behind: its ground, its groups and its features."""

import numpy as np
import pytest
import shapely
from support.output_folders import listing, save, splits_in, tile

from geomoat.store import history

pytestmark = pytest.mark.usefixtures("short_searches")


@pytest.fixture
def split(cli):
    def run(rows, *options, command="split"):
        done = cli(command, save("data.csv", rows), "--no-report", "--effort", 0.1, *options)
        assert done.status == 0, done.err
        return splits_in("splits")

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("split", ()),
        ("split", ("--folds", 3)),
        ("split", ("--folds", 3, "--ratios", "80/20")),
        ("withhold", ("--id", "tile_id")),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_ground_keeps_its_split_through_any_extensions(split, command, options, seed):
    rng, owners = np.random.default_rng(seed), {}
    for step in range(5):
        places = [*range(10), *(10 + rng.permutation(30)[:15])]
        rows = [tile(10 * x, id=f"t{x}" if x < 10 else f"s{step}_{x}") for x in places]
        splits = split(rows, *(("--extend", "splits") if step else ("--buffer", "100m", *options)), command=command)
        for x, row in zip(places, rows, strict=True):
            assert owners.setdefault(x, splits[row["tile_id"]]) == splits[row["tile_id"]] != "dropped"


def test_an_item_between_two_vanished_folds_joins_the_nearer(split):
    pins = {"t0_0": "fold_1", "t5_0": "fold_2", "t50_0": "fold_1", "t60_0": "fold_2"}
    split([tile(x) for x in (0, 5, 50, 60)], "--folds", 2, "--buffer", "500m", "--pin", save("pins.csv", listing(pins)))
    assert split([tile(x) for x in (3, 4, 50, 60)], "--extend", "splits") == {
        **{id: pins[id] for id in ("t50_0", "t60_0")},
        **dict.fromkeys(("t3_0", "t4_0"), "fold_2"),
    }


@pytest.mark.parametrize("most", [0, history.MOST_TRAINING_SHAPES])
def test_trained_polygons_are_reserved_as_shapes_or_as_boxes(split, monkeypatch, most):
    monkeypatch.setattr(history, "MOST_TRAINING_SHAPES", most)

    def discs(prefix, numbers):
        return [{"id": f"{prefix}{n}", "geometry": shapely.Point(5 + n / 50, 45).buffer(0.001, 2).wkt} for n in numbers]

    first = split(discs("a", range(20)), "--buffer", "100m", "--ratios", "50/50")
    later = split(discs("b", range(20)), "--extend", "splits", "--seed", 3)
    assert list(later.values()) == list(first.values())


def test_an_item_on_trained_ground_that_links_to_test_is_dropped_alone(split):
    pins = {"t0_0": "train", "t10_0": "train", "t20_0": "test"}
    old = [tile(x, site=site) for x, site in ((0, "a"), (10, "b"), (20, "c"))]
    split(old, "--buffer", "0", "--group", "site", "--ratios", "50/50", "--pin", save("pins.csv", listing(pins)))
    splits = split([*old[1:], tile(0, id="again", site="c"), tile(30, site="c")], "--extend", "splits")
    assert (splits["again"], splits["t30_0"]) == ("dropped", "test")


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("split", ("--group", "site")),
        ("split", ("--feature-id", "site")),
        ("split", ("--group", "site", "--folds", 3)),
        ("withhold", ("--group", "site")),
        ("split", ("--group", "site*site")),
        ("split", ("--group-pattern", "(.*)-")),
    ],
)
def test_a_vanished_group_or_feature_keeps_its_split(split, command, options):
    def visit(number, sites):
        spelt = "Site" if number == 1 else "site"
        return [{"plot_id": f"s{site}-{number}", "site": f"{spelt} {site}"} for site in sites]

    first = split(visit(1, range(40)), "--id", "plot_id", *options, command=command)
    for _ in range(2):
        split(visit(1, range(20)), "--extend", "splits", command=command)
    later = split(visit(1, range(20)) + visit(2, range(20, 40)), "--extend", "splits", "--seed", 4, command=command)
    assert {id.replace("-2", "-1"): name for id, name in later.items()} == first


def test_a_new_roboflow_copy_joins_a_vanished_one(split):
    def export(version, numbers):
        return [{"filename": f"im{n}_jpg.rf.{version:032x}.jpg"} for n in numbers]

    first = split(export(1, range(40)))
    later = split(export(2, range(40)), "--extend", "splits", "--seed", 4)
    assert list(later.values()) == list(first.values())
