"""Semantic masks, and the places where Ultralytics looks for a dataset's `path`."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from support.trainer_datasets import picture, put, rows, split, write_json, yolo

import geomoat

pytestmark = pytest.mark.usefixtures("short_searches")


def semantic(root, masks="masks", layout="{kind}/{split}", more="masks_dir: masks\n"):
    """Image n has n pixels of value 1, one of 2, one to ignore, and the rest 0. The test images have no masks."""
    for number in range(24):
        name = "train" if number < 16 else "val" if number < 20 else "test"
        picture(root / layout.format(kind="images", split=name) / f"img_{number}.jpg")
        if name != "test":
            pixels = np.repeat([1, 2, 255, 0], [number, 1, 1, 254 - number]).astype(np.uint8).reshape(16, 16)
            file = put(root / layout.format(kind=masks, split=name) / f"img_{number}.png", b"")
            Image.fromarray(pixels).save(file)
    folders = "".join(f"{name}: {layout.format(kind='images', split=name)}\n" for name in ("train", "val", "test"))
    put(root / "sceneCategories.txt", "img_0 street\n")
    return put(root / "data.yaml", f"{folders}names: [soil, roof, water]\n{more}")


def totals(path):
    catalog = geomoat.split(path).outcome.catalog
    return dict(zip(catalog.classes, catalog.counts.sum(axis=0).tolist(), strict=True))


@pytest.mark.parametrize("entry", ["", "data.yaml"])
@pytest.mark.parametrize(
    "options",
    [{}, {"more": ""}, {"masks": "seg", "more": "masks_dir: seg\n"}, {"layout": "{split}/{kind}"}],
    ids=["declared", "default", "named", "by split"],
)
@pytest.mark.slow
def test_masks_are_balanced_on_and_reach_the_output(cli, tmp_path, options, entry):
    source = semantic(tmp_path / "data", **options).parent / entry
    expected = {"roof": 190, "soil": 20 * 254 - 190, "water": 20}
    assert totals(source) == expected
    assert len(split(cli, source)["dropped"]) == 4
    config = yaml.safe_load(Path("splits/data.yaml").read_text())
    images = [image for key in ("train", "val", "test") for image in Path("splits", config[key]).iterdir()]
    assert len(images) == 20
    for image in images:
        mask = Path(image.as_posix().replace("/images/", f"/{config['masks_dir']}/")).with_suffix(".png")
        assert np.sum(np.asarray(Image.open(mask)) == 1) == int(image.stem.removeprefix("img_"))
    assert totals("splits/data.yaml") == totals("splits") == expected


def test_label_mapping_gives_the_classes(tmp_path):
    source = semantic(tmp_path, more="masks_dir: masks\nlabel_mapping: {0: ignore_label, 1: 2, 2: 0}\n")
    assert totals(source) == {"roof": 0, "soil": 20, "water": 190}


def test_undeclared_masks_go_with_their_images_while_objects_are_balanced(cli, tmp_path):
    before = rows(yolo(tmp_path / "data"))
    picture(tmp_path / "data/masks/train/img_3.png")
    assert rows("data") == before
    split(cli, "data")
    (mask,) = Path("splits").glob("*/masks/img_3.png")
    assert (mask.parents[1] / "labels/img_3.txt").exists()


@pytest.mark.parametrize(
    ("config", "datasets", "path"),
    [
        ("work/cars.yaml", "work/datasets", "cars"),
        ("work/cfg/cars.yaml", "datasets", "cars"),
        ("elsewhere/cfg/cars.yaml", "work/datasets", "../datasets/cars"),
        ("work/cars.yaml", "disk/sets", "cars"),
    ],
)
def test_path_is_found_in_the_datasets_folder(tmp_path, monkeypatch, config, datasets, path):
    own = yolo(tmp_path / datasets / "cars") / "data.yaml"
    file = put(tmp_path / config, f"path: {path}\n{own.read_text('utf-8')}")
    write_json(tmp_path / "settings/Ultralytics/settings.json", {"datasets_dir": str(tmp_path / "disk/sets")})
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path / "settings"))
    (tmp_path / "work").mkdir(exist_ok=True)
    monkeypatch.chdir(tmp_path / "work")
    assert rows(file, "class", "split") == rows(own, "class", "split") != Counter()
