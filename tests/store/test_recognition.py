"""--extend knows an image again after it was moved, renamed or copied."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image
from support.output_folders import boxes, rows_of, save, splits_in, tile, town
from support.trainer_datasets import chip, picture, put

import geomoat

pytestmark = pytest.mark.usefixtures("short_searches")


@pytest.fixture
def split(cli):
    """Split into the folder `splits`, and give each id's split, or the run if it failed."""

    def run(*arguments):
        done = cli("split", *arguments, "--no-report", "--effort", 0.1)
        return done if done.status else splits_in("splits")

    return run


def photos(name, numbers=range(30)):
    """A YOLO dataset anew, in which image n has the path `name(n)`. Gives the ids by number."""
    shutil.rmtree("data", ignore_errors=True)
    for n in numbers:
        picture(Path("data/images", name(n)), seed=n)
        put(Path("data/labels", name(n)).with_suffix(".txt"), f"{n % 2} 0.5 0.5 0.2 0.2\n")
    return {n: f"images/{name(n)}" for n in numbers}


def by_number(ids, splits):
    return {n: splits[id] for n, id in ids.items()}


def word(n):
    return np.random.default_rng(n).bytes(5).hex()


def plain(n):
    return f"train/{word(n)}.png"


def without_fingerprints():
    """Version 0.1.0 stored nothing about items without locations."""
    Path("splits/.geomoat/memory.arrow").unlink()


@pytest.mark.parametrize(
    "later",
    [
        lambda n: f"val/{word(n)}.png",
        lambda n: f"train/{word(n + 100)}.png",
        lambda n: f"val/{word(n + 100)}.png",
        lambda n: plain(n + 7),
        lambda n: f"val/{word(n)}.bmp",
    ],
    ids=["moved", "renamed", "both", "under each other's names", "moved and converted"],
)
def test_an_image_keeps_its_split(split, later):
    first = by_number(photos(plain), split("data"))
    ids = photos(later, range(40))
    assert first.items() <= by_number(ids, split("data", "--extend", "splits")).items()


def test_renamed_images_have_not_vanished_and_stay_frozen(split):
    first = by_number(photos(plain), split("data"))
    for step in (1, 2):
        ids = photos(lambda n, step=step: f"{step}/{word(n + 100 * step)}.png", range(30 + 10 * step))
        splits = by_number(ids, split("data", "--extend", "splits", "--keep", "test"))
        assert first.items() <= splits.items()
        assert list(splits.values()).count("test") == 3
        assert not Path("splits/vanished_ids.csv").exists()


@pytest.mark.parametrize("has_fingerprints", [True, False])
@pytest.mark.parametrize("entry", ["splits", "splits/data.yaml"])
def test_the_output_is_a_valid_input(split, entry, has_fingerprints):
    photos(plain)
    first = {Path(id).name: name for id, name in split("data").items()}
    if not has_fingerprints:
        without_fingerprints()
    split(entry, "--extend", "splits", "-o", "again", "--seed", 5)
    assert {Path(id).name: name for id, name in splits_in("again").items()} == first


def test_without_fingerprints_the_end_of_a_path_tells_namesakes_apart(split):
    first = by_number(photos(lambda n: f"old/{'abc'[n % 3]}/{word(n // 3)}.png"), split("data"))
    without_fingerprints()
    ids = photos(lambda n: f"new/{'abc'[n % 3]}/{word(n // 3)}.png")
    assert by_number(ids, split("data", "--extend", "splits", "--seed", 5)) == first


def test_without_fingerprints_namesakes_in_the_output_never_change_split(split):
    photos(lambda n: f"{'abc'[n % 3]}/{word(n // 3)}.png")
    split("data")
    without_fingerprints()
    split("splits", "--extend", "splits", "-o", "again", "--seed", 5)
    splits = splits_in("again")
    assert all(name in (id.split("/")[0], "dropped") for id, name in splits.items())
    unplaced = [Path(id).name for id, name in splits.items() if name == "dropped"]
    assert all(unplaced.count(name) > 1 for name in unplaced)  # each is alone in its split, and so kept the bare name


def test_new_copies_join_an_image_that_has_long_vanished(split):
    first = by_number(photos(plain), split("data"))
    gone = [min(n for n in first if first[n] == name) for name in ("train", "val", "test")]
    for _ in range(2):
        photos(plain, [n for n in first if n not in gone])
        split("data", "--extend", "splits")
    for n in gone:
        for copy in range(3):
            picture(Path("data/images/train", f"{word(1000 * copy + n + 100)}.png"), seed=n)
    splits = split("data", "--extend", "splits")
    for n in gone:
        assert {splits[f"images/train/{word(1000 * copy + n + 100)}.png"] for copy in range(3)} == {first[n]}


def test_the_original_of_an_edited_image_joins_it(split):
    first = by_number(ids := photos(plain), split("data"))
    tested = [n for n in first if first[n] == "test"]
    for n in tested:
        picture(Path("data", ids[n]), seed=500 + n)
    assert by_number(ids, split("data", "--extend", "splits")) == first
    for n in tested:
        picture(Path("data/images", plain(n + 100)), seed=n)
    splits = split("data", "--extend", "splits")
    assert {splits[f"images/{plain(n + 100)}"] for n in tested} == {"test"}


def test_files_that_differ_only_at_their_ends_are_told_apart(split):
    def bitmaps(offset, count):
        shutil.rmtree("data", ignore_errors=True)
        Path("data").mkdir()
        for n in range(count):
            Image.fromarray(np.pad(np.full((1, 1), n + 1, np.uint8), (0, 127))).save(f"data/{word(n + offset)}.bmp")
        return {n: f"{word(n + offset)}.bmp" for n in range(count)}

    first = by_number(bitmaps(0, 20), split("data"))
    splits = by_number(bitmaps(100, 40), split("data", "--extend", "splits"))
    assert first.items() <= splits.items()
    assert list(splits.values()).count("train") == 32


def test_blank_chips_are_known_by_their_ground(split):
    def chips(offset):
        shutil.rmtree("data", ignore_errors=True)
        for n in range(20):
            chip(Path("data", f"{word(n + offset)}.tif"), 1000 * n)
        return {n: f"{word(n + offset)}.tif" for n in range(20)}

    first = by_number(chips(0), split("data", "--buffer", "100m"))
    assert by_number(chips(100), split("data", "--extend", "splits", "--keep", "test")) == first


@pytest.mark.parametrize("kept", [0, 15])
def test_ids_that_change_with_nothing_to_tie_them_stop_the_run(split, kept):
    first = split(save("data.csv", boxes()))
    rows = [row | {"filename": f"x{row['filename'][::-1]}"} if n >= 2 * kept else row for n, row in enumerate(boxes())]
    run = split(save("data.csv", rows), "--extend", "splits")
    assert (run.status, f"has {30 - kept} ids that the input lacks" in run.err) == (2, True)
    assert splits_in("splits") == first


def test_the_offered_command_takes_them_as_new_for_one_run(split):
    split(save("data.csv", boxes()))
    rows = [row | {"filename": f"x{row['filename'][::-1]}"} for row in boxes()]
    offered = split(save("data.csv", rows), "--extend", "splits").err.splitlines()[-1].split()
    assert len(split(*offered[2:])) == len(rows_of("splits/vanished_ids.csv")) == 30
    rows = [row | {"filename": f"y{row['filename'][::-1]}"} for row in boxes()]
    assert split(save("data.csv", rows), "--extend", "splits").status == 2


def test_renamed_tiles_are_tied_by_their_ground(split):
    first = split(save("data.csv", town(8, 8)), "--counts", "n_*", "--buffer", "50m")
    renamed = [each | {"tile_id": f"new_{each['tile_id'][::-1]}"} for each in town(8, 8)]
    splits = split(save("data.csv", renamed), "--extend", "splits")
    assert {id.removeprefix("new_")[::-1]: name for id, name in splits.items()} == first


def test_keep_freezes_the_earlier_test_set_and_not_the_folder(split):
    def name(n):
        return f"{'test' if n % 4 == 0 else 'train'}/{word(n)}.png"

    photos(name)
    first = split("data")
    photos(name, range(50))
    splits = split("data", "--extend", "splits", "--keep", "test")
    assert {id for id in splits if splits[id] == "test"} == {id for id in first if first[id] == "test"}
    assert "dropped" not in splits.values()


def test_what_a_kept_published_split_gains_never_trains(split):
    def name(n):
        return f"{'test' if n % 10 == 0 else 'train'}/{word(n)}.png"

    photos(name)
    split("data", "--keep", "test")
    splits = by_number(photos(name, range(40)), split("data", "--extend", "splits"))
    assert [splits[n] for n in (0, 10, 20, 30)] == ["test", "test", "test", "dropped"]


@pytest.mark.parametrize(
    "form",
    [
        lambda result: result.manifest,
        lambda result: result.manifest.to_pandas(),
        lambda result: pl.DataFrame(result.manifest),
        lambda result: result,
    ],
    ids=["arrow", "pandas", "polars", "result"],
)
def test_an_earlier_split_in_memory_is_extended(tmp_path, caplog, form):
    caplog.set_level("INFO", "geomoat")
    first = geomoat.split(pd.DataFrame(boxes()))
    geomoat.split(pd.DataFrame(boxes(50)), extend=form(first), output_dir=tmp_path / "out")
    earlier = {row["id"]: row["split"] for row in first.manifest.to_pylist()}
    assert earlier.items() <= splits_in(tmp_path / "out").items()
    assert "reason" not in caplog.text


@pytest.mark.parametrize("ratios", [None, "80/20"])
def test_a_table_of_folds_is_extended_as_folds(ratios):
    first = geomoat.split(pd.DataFrame(map(tile, range(30))), folds=3, ratios=ratios, buffer="150m")
    later = geomoat.split(pd.DataFrame(map(tile, range(40))), extend=first.manifest, buffer="150m")
    assert later.indices.keys() == first.indices.keys()


def test_a_result_hands_down_its_buffer_and_its_ground():
    pins = pd.DataFrame({"id": ["t0_0", "t10_0", "t20_0", "t30_0"], "split": ["train", "val", "test", "test"]})
    first = geomoat.split(pd.DataFrame([tile(x) for x in (0, 10, 20, 30)]), pin=pins, buffer="150m")
    later = geomoat.split(pd.DataFrame([tile(x) for x in (0, 10, 30, 22)]), extend=first)
    assert later.figures["buffer"] == 150
    assert later.manifest.to_pandas().set_index("id").split["t22_0"] == "test"
