"""A split that was published without its labels is not a set of background images."""

import csv
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from support.trainer_datasets import chip, coco, picture, put, raster, split, voc, write_json, yolo

pytestmark = pytest.mark.usefixtures("short_searches")

HIDDEN = range(100, 114)
DOTA_LINE = "1 1 9 1 9 9 1 9 plane 0\n"


def hidden(folder):
    for number in HIDDEN:
        picture(folder / f"img_{number}.png")


def yolo_folder(root):
    hidden(yolo(root) / "images/test")
    return [root]


def yolo_yaml(root):
    yolo_folder(root)
    (root / "labels/test").mkdir()
    return [put(root / "data.yaml", (root / "data.yaml").read_text("utf-8") + "test: images/test\n")]


def yolo_challenge(root):
    hidden(yolo(root) / "images/test-challenge")
    return [root]


def yolo_side_by_side(root):
    hidden(yolo(root, images="{}", labels="{}") / "test")
    return [root]


def yolo_inputs(root):
    hidden(yolo(root, images="{}/images", labels="{}/labels") / "test/images")
    return [root / "train", root / "val", root / "test"]


def coco_files(root, **annotations):
    test = {key: value for key, value in coco(HIDDEN).items() if key != "annotations"} | annotations
    return [
        write_json(root / "instances_train2017.json", coco(range(20))),
        write_json(root / "image_info_test-dev2017.json", test),
    ]


def coco_empty_list(root):
    return coco_files(root, annotations=[])


def coco_named_inputs(root):
    train, test = coco_files(root)
    return [f"train={train}", f"test={test.rename(root / 'b.json')}"]


def coco_folder(root):
    _, test = coco_files(root / "annotations")
    put(test.with_name("image_info_test2017.json"), test.read_bytes())
    return [root]


def voc_folder(root):
    hidden(voc(root) / "JPEGImages")
    put(root / "ImageSets/Main/test.txt", "".join(f"img_{number}\n" for number in HIDDEN))
    return [root]


def with_train(root, image, beside=lambda number: None):
    for number in range(20):
        picture(root / image(number))
        if number % 4:
            beside(number)
    hidden(root / "test/images")
    return [root]


def dota_folder(root):
    return with_train(
        root, "train/images/img_{}.png".format, lambda n: put(root / f"train/labelTxt/img_{n}.txt", DOTA_LINE)
    )


def mask_folder(root):
    return with_train(root, "train/images/img_{}.png".format, lambda n: picture(root / f"train/masks/img_{n}.png"))


def class_folders(root):
    return with_train(root, lambda n: f"train/{('oak', 'fir')[n % 2]}/img_{n}.png")


def numbers(ids):
    return {int(Path(name).stem.removeprefix("img_")) for name in ids}


@pytest.mark.parametrize(
    "build",
    [
        *(yolo_folder, yolo_yaml, yolo_challenge, yolo_side_by_side, yolo_inputs),
        *(coco_files, coco_empty_list, coco_named_inputs, coco_folder),
        *(voc_folder, dota_folder, mask_folder, class_folders),
    ],
)
@pytest.mark.slow
def test_it_is_left_out_and_background_images_stay(cli, tmp_path, build):
    splits = split(cli, *build(tmp_path / "data"))
    assert numbers(splits.pop("dropped")) == set(HIDDEN)
    assert {name: len(ids) for name, ids in splits.items()} == {"train": 16, "val": 2, "test": 2}
    with Path("splits/split_manifest.csv").open(encoding="utf-8") as file:
        assert {row["reason"] for row in csv.DictReader(file) if row["split"] == "dropped"} == {"unlabelled"}


@pytest.mark.parametrize("build", [yolo_yaml, coco_files, voc_folder])
def test_it_can_be_kept(cli, tmp_path, build):
    splits = split(cli, *build(tmp_path / "data"), "--keep", "test")
    assert numbers(splits["test"]) == set(HIDDEN)
    assert "dropped" not in splits


def test_a_dataset_without_any_labels_is_split_whole(cli, tmp_path):
    for number in range(20):
        picture(tmp_path / "data" / ("train" if number < 15 else "test") / f"img_{number}.png")
    assert "dropped" not in split(cli, "data")


def test_a_file_named_for_background_images_is_pooled(cli, tmp_path):
    train, other = coco_files(tmp_path / "data")
    assert "dropped" not in split(cli, train, other.rename(other.with_name("negatives.json")))


def test_an_annotation_file_without_objects_is_a_background_image(cli, tmp_path):
    assert "dropped" not in split(cli, *voc(tmp_path / "data").glob("Annotations/*.xml"))


def test_the_rest_is_balanced_as_if_they_were_absent(cli):
    for number in range(60):
        name = "train" if number < 40 else "test"
        chip(Path(f"data/images/{name}/{number}.tif"), 100 * number)
        if name == "train":
            put(Path(f"data/labels/train/{number}.txt"), f"{number % 2} 0.5 0.5 0.1 0.1\n")
    run = cli("split", "data", "--buffer", "20m", "--max-drop", "5%", "--no-report")
    assert run.status == 0, run.err
    assert "Every total meets its target" in run.out
    assert "20 items published without labels" in run.out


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
