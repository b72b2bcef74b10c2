import shutil
from pathlib import Path

import pytest
from support.output_folders import save, splits_in

import geomoat

PLOTS = [{"id": f"p{n}", "lon": n % 6 / 10, "lat": 50 + n // 6 / 10} for n in range(30)]


@pytest.fixture
def made(cli):
    geomoat.split(save("plots.csv", PLOTS), folds=3, repeats=3, buffer="100m", output_dir="splits", no_report=True)


def test_every_set_of_folds_is_exported_and_can_be_exported_again(cli, made):
    assert cli("export", "plots.csv", "--manifest", "splits", "-o", "once").status == 0
    again = geomoat.export("plots.csv", manifest="once", output_dir="twice")
    assert len(again.repeats) == 3
    assert splits_in("splits/repeat_2") != splits_in("splits")
    for name in ("", "repeat_2", "repeat_3"):
        assert splits_in(f"twice/{name}") == splits_in(f"splits/{name}")
        for file in Path("splits", name).glob("fold_?_*.csv"):
            assert Path("twice", name, file.name).read_bytes() == file.read_bytes()
    assert len(list(Path("twice/repeat_3").glob("fold_?_*.csv"))) == 6


def test_a_missing_set_of_folds_is_named(made):
    shutil.rmtree("splits/repeat_3")
    found = geomoat.export("plots.csv", manifest="splits")
    assert len(found.repeats) == 2
    assert "repeat_3 is missing" in str(found.outcome.misses[0])


def test_one_later_set_of_folds_is_exported_alone(made):
    assert len(geomoat.export("plots.csv", manifest="splits/repeat_2").repeats) == 1
