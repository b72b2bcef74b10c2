"""Items that are left out for lack of labels change neither the targets nor the allowance for drops."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from support.trainer_datasets import chip, picture, put, raster, split


def test_the_rest_is_balanced_as_if_they_were_absent(cli):
    for number in range(60):
        name = "train" if number < 40 else "test"
        chip(Path(f"data/images/{name}/{number}.tif"), 100 * number)
        if name == "train":
            put(Path(f"data/labels/train/{number}.txt"), f"{number % 2} 0.5 0.5 0.1 0.1\n")
    run = cli("split", "data", "--buffer", "20m", "--max-drop", "5%", "--no-report")
    assert run.status == 0, run.err
    assert "miss their targets by 0.0%" in run.out
    assert "20 items were published without labels" in run.out


def test_a_split_without_masks_is_left_out(cli):
    for number in range(30):
        picture(Path("data", "train" if number < 20 else "test", f"{number}.png"))
        if 0 < number < 20:
            raster(Path(f"masks/{number}.tif"), np.full((1, 4, 4), number % 2, np.uint8))
    assert split(cli, "data", "--masks", "masks")["dropped"] == {f"test/{number}.png" for number in range(20, 30)}


def test_the_marks_are_not_exported(cli):
    for number in range(10):
        picture(Path(f"data/{number}.png"))
    split(cli, "data", "--to", "parquet")
    assert "unlabelled" not in pq.read_schema(next(Path("splits/parquet").rglob("*.parquet"))).names


def test_targets_and_folds_are_of_the_labelled_images(cli):
    for number in range(30):
        picture(Path(f"data/images/{'train' if number < 20 else 'test'}/{number}.png"))
        if number < 20:
            put(Path(f"data/labels/train/{number}.txt"), "0 0.5 0.5 0.1 0.1\n")
    put(Path("targets.csv"), "split,items,0\ntrain,15,15\ntest,5,5\n")
    assert {name: len(ids) for name, ids in split(cli, "data", "--targets", "targets.csv").items()} == {
        "train": 15,
        "test": 5,
        "dropped": 10,
    }
    assert sorted(map(len, split(cli, "data", "--folds", 4, "--overwrite").values())) == [5, 5, 5, 5, 10]
