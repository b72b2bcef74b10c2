from pathlib import Path

import pytest
from support.output_folders import boxes, contents, save, splits_in, town

from geomoat.model import values

CONFIG = "# a comment\nratios: 60/20/20\nseed: 3\nno-report: true\ngroup_pattern: '(\\d{3})\\d'\n"
FLAGS = "--ratios", "60/20/20", "--seed", 3, "--no-report", "--group-pattern", r"(\d{3})\d"


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")], ids=["plain", "bom", "utf-16"]
)
def test_a_config_is_the_same_as_flags(cli, encoding, ending):
    Path("run.yaml").write_text(CONFIG, encoding, newline=ending)
    cli("split", save("boxes.csv", boxes(50)), *FLAGS, "-o", "flags")
    assert cli("split", "boxes.csv", "--config", "run.yaml").status == 0
    assert splits_in("splits") == splits_in("flags")


def test_flags_override_a_config(cli):
    Path("run.yaml").write_text(CONFIG)
    cli("split", save("boxes.csv", boxes(50)), "--config", "run.yaml", "--ratios", "a=1,b=1")
    assert set(splits_in("splits").values()) == {"a", "b"}


@pytest.mark.parametrize("command", ["split", "withhold", "audit", "range", "export"])
def test_an_unknown_key_gets_a_suggestion(cli, command):
    Path("run.yaml").write_text("geometrey: shape\n")
    run = cli(command, "absent.csv", "--config", "run.yaml")
    assert run.status == 2
    assert "Did you mean 'geometry'?" in run.err


@pytest.mark.parametrize(
    "arguments",
    [
        ("split", "boxes.csv", "--ratios", "train=5,dev=3,test=2", "--seed", 7),
        ("split", "town.csv", "--counts", "n_*", "--buffer", "0.12km", "--seed", 1),
        ("split", "town.csv", "--counts", "n_*"),
        ("split", "town.csv", "--counts", "n_*", "--buffer", "0", "--folds", 3),
        ("withhold", "town.csv", "--id", "tile_id", "--no-locations", "--balance", "n_tree", "--share", "20%"),
    ],
)
def test_the_stored_settings_give_the_same_manifest(cli, arguments):
    save("boxes.csv", boxes())
    save("town.csv", town())
    assert cli(*arguments, "--effort", 0.05, "--no-report").status == 0
    assert cli(*arguments[:2], "--config", "splits/split.json", "-o", "again", "--no-report").status == 0
    assert contents("again")["split_manifest.csv"] == contents("splits")["split_manifest.csv"]


@pytest.mark.parametrize("shown", ["0m", "900m", "2.5px", "0.00001", "40000m"])
def test_a_distance_is_shown_as_it_can_be_given(shown):
    assert str(values.distance(shown)) == shown
