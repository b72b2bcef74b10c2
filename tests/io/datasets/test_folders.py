"""Folders of images, GeoTIFF chips and DOTA."""

import json
from pathlib import Path

import numpy as np
import pytest
from support.trainer_datasets import CLASSES, audit, chip, classes_of, expected_rows, picture, put, raster, rows, split

import geomoat
from geomoat.io.formats import open_source
from geomoat.model.errors import InputError

pytestmark = pytest.mark.usefixtures("short_searches")


def placed(name):
    folder = Path("splits", name)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def summary():
    return Path("splits/split_summary.csv").read_text("utf-8-sig")


def test_class_folders_come_back_as_class_folders(cli):
    files = [
        picture(Path("set", old, name, f"{n}.png")) for old in ("train", "valid") for name in CLASSES for n in range(5)
    ]
    put(Path("set/train/car/._0.png"), "macOS leaves these")
    Path("set/train/loop").symlink_to(Path("set").absolute())
    for name, ids in split(cli, "set").items():
        found = sorted((path.partition("/")[0], content) for path, content in placed(name).items())
        assert found == sorted((file.parent.name, file.read_bytes()) for file in files if file.as_posix()[4:] in ids)
        assert {kind for kind, _ in found} == set(CLASSES)


@pytest.mark.parametrize("name", ["{}_{}.png", "photo{}_png.rf.{:032x}.png"])
def test_copies_share_a_split(cli, name):
    for original in range(10):
        for copy, old in enumerate(("train", "test")):
            picture(Path("set", old, name.format(original, copy)), None if ".rf." in name else original)
    assert audit(cli, "set").status == 1
    for ids in split(cli, "set").values():
        assert ids == {
            f"{old}/{name.format(n, copy)}"
            for n in range(10)
            for copy, old in enumerate(("train", "test"))
            if f"train/{name.format(n, 0)}" in ids
        }


def test_masks_are_counted_and_follow_their_images(cli):
    for number in range(10):
        picture(Path(f"set/images/{number}.png"))
        raster(Path(f"set/masks/{number}_mask.tif"), np.full((1, 4, 4), 7 + number % 2, np.uint8))
    for name, ids in split(cli, "set", "--masks", "set/masks", "--ratios", "60/40").items():
        assert placed(name).keys() == ids | {f"masks/{Path(image).stem}_mask.tif" for image in ids}
    assert "48" in summary()


def test_chips_are_located_by_their_headers_and_blank_ones_are_not_copies(cli):
    for number in range(30):
        chip(Path(f"chips/{number}.tif"), 10 * number)
        put(Path(f"chips/{number}.tif.aux.xml"), "<PAMDataset/>")
    splits = split(cli, "chips", "--buffer", "15m")
    numbers = {name: {int(Path(each).stem) for each in ids} for name, ids in splits.items() if name != "dropped"}
    assert min(abs(a - b) for a in numbers["train"] for b in numbers["val"] | numbers["test"]) == 3
    assert placed("val").keys() == {name + end for name in splits["val"] for end in ("", ".aux.xml")}


def test_an_image_without_a_place_among_chips_is_an_error(cli):
    for number in range(5):
        chip(Path(f"chips/{number}.tif"), 100 * number)
    picture(Path("chips/photo.png"))
    run = cli("split", "chips")
    assert (run.status, "photo.png" in run.err) == (2, True)


def test_dota_crops_that_overlap_are_kept_apart(cli):
    def name(number):
        return f"P{number // 5}__1024__{number % 5 * 824}___0"

    for number in range(20):
        objects = "".join(f"1 2 3.5 4 5 6 7 8 {CLASSES[kind]} 0\r\n" for kind in classes_of(number))
        put(Path(f"set/labelTxt/{name(number)}.txt"), f"\ufeffimagesource:GoogleEarth\r\ngsd:0.1\r\n{objects}")
    assert rows("set") == expected_rows(lambda number: f"labelTxt/{name(number)}.txt")
    splits = split(cli, "set", "--buffer", "0")
    splits.pop("dropped", None)
    of = {each: split for split, ids in splits.items() for each in ids}
    for number in (number for number in range(20) if number % 5):
        assert len({of.get(f"labelTxt/{name(n)}.txt") for n in (number - 1, number)} - {None}) < 2
    assert {split: set(Path(f"splits/{split}.txt").read_text().split()) for split in splits} == splits
    put(Path(f"set/labelTxt/{name(3)}.txt"), "1 2 3 car")
    with pytest.raises(InputError, match=f"{name(3)}.txt has the line"):
        open_source("set")


def test_deep_folders_are_refused(tmp_path):
    picture(tmp_path.joinpath(*"a" * 40, "a.png"))
    with pytest.raises(InputError, match="nested"):
        open_source(tmp_path)


def test_deepforest_rows_come_back_and_a_row_of_zeros_is_no_object(cli):
    lines = [f"{n}.tif,{'1,2,3,4' if n % 2 else '0,0,0,0'},Tree,{n:03}" for n in range(20)]
    put(Path("a.csv"), "\n".join(["image_path,xmin,ymin,xmax,ymax,label,note", *lines]))
    splits = split(cli, "a.csv", "--ratios", "50/50")
    assert sorted(line for name in splits for line in Path(f"splits/{name}.csv").read_text().split()[1:]) == sorted(
        lines
    )
    assert summary().splitlines()[1].split(",")[1:].count("5") >= 2


def test_deepforest_geotiffs(cli, data):
    folder = data / "deepforest-geotiffs"
    labels = [word for file in folder.glob("*.csv") for word in ("--labels", file)]
    options = "--ratios", "50/50", "--buffer", "1km", "--json", "--no-report"
    figures = json.loads(cli("split", folder, *labels, "--labels-id", "image_path", *options).out)
    assert figures["sizes"] == {"train": 2, "test": 2}
    assert "61" in summary()
    assert audit(cli, "train=splits/train", "test=splits/test", "--buffer", "1km").status == 0
    figures = json.loads(cli("split", *folder.glob("*.csv"), "--images", folder, "-o", "two", *options).out)
    assert 3e6 < figures["gap"] < 4e6  # from California to Florida


@pytest.mark.slow
def test_urban_trees_labels_go_by_name_although_the_ground_recurs(cli, data):
    images, labels = data / "urban-trees/images", data / "urban-trees/json"
    result = geomoat.split(images, labels=labels, buffer="200m", ratios="50/33/17")
    catalog = result.outcome.catalog
    trees = {f"{file.stem}.tif": len(json.loads(file.read_bytes())["features"]) for file in labels.iterdir()}
    assert dict(zip(catalog.ids.to_pylist(), catalog.counts.sum(axis=1), strict=True)) == trees
    splits = split(cli, images, "--labels", labels, "--buffer", "200m")
    assert sorted(len({name.partition("_")[0] for name in ids}) for ids in splits.values()) == [1, 1, 1]
    Path("published").mkdir()
    for name in ("images", "json", "train.txt", "val.txt", "test.txt"):
        Path("published", name).symlink_to(data / "urban-trees" / name)
    assert audit(cli, "published").status == 1


@pytest.mark.parametrize(
    ("files", "found"),
    [
        (["train/a", "bus/a"], {("train/a", "train"), ("bus/a", "bus")}),
        (["mask/a", "no_mask/a", "cap/a"], {("mask/a", "mask"), ("no_mask/a", "no_mask"), ("cap/a", "cap")}),
        (["train/x/a", "train/y/a", "test/a"], {("train/x/a", "x"), ("train/y/a", "y"), ("test/a", None)}),
        (["x/a", "x/a_mask", "y/b_mask"], {("x/a", "x"), ("y/b_mask", "y")}),
    ],
)
def test_classes_that_look_like_splits_or_masks(tmp_path, files, found):
    for name in files:
        put(tmp_path / f"{name}.png", "")
    assert {(name.removesuffix(".png"), kind) for name, kind in rows(tmp_path)} == found
