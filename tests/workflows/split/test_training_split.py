import numpy as np
import pytest
import yaml
from PIL import Image
from support.trainer_datasets import yolo

import geomoat
from geomoat.city import generate_city


@pytest.mark.parametrize(
    ("ratios", "trains", "held_out"),
    [("train_small=20,test=80", "train_small", "test"), ("fit=20,test=80", "fit", "test"), ("a=30,b=70", "b", "a")],
)
def test_every_stage_trains_on_the_same_split(ratios, trains, held_out, tmp_path):
    city = generate_city(400)
    result = geomoat.split(city, counts="n_*", ratios=ratios, buffer="60m", effort=0.05, output_dir=tmp_path / "out")
    assert list(result.figures["places"]) == [held_out]
    assert [curve.title for curve in result.outcome.distances] == [f"{held_out} to {trains}"]
    assert list(geomoat.audit(city, manifest=tmp_path / "out").figures["leaking"]) == [held_out]


def test_a_copied_image_does_not_earn_no_leak(cli, tmp_path):
    (tmp_path / "images").mkdir()
    for number, name in enumerate("qwertyuiopas"):
        pixels = np.random.default_rng(min(number, 10)).integers(256, size=(8, 8, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(tmp_path / "images" / f"{name}.png")
    run = cli("split", "images", "--no-report")
    assert "identical" in run.err and "separation not checked" in run.out and "No leak" not in run.out


@pytest.mark.parametrize("seed", range(4))
def test_of_two_equal_splits_the_first_trains_whatever_their_sizes_come_to(seed):
    city = generate_city(401, seed)
    result = geomoat.split(city, counts="n_*", ratios="a=50,b=50", buffer="60m", effort=0.05, seed=seed)
    assert list(result.figures["places"]) == ["b"]


def test_yolo_trains_on_the_training_split_whatever_its_name(cli, tmp_path):
    yolo(tmp_path / "dataset")
    assert cli("split", "dataset", "--ratios", "a=30,b=70", "--no-report").status == 0
    assert yaml.safe_load((tmp_path / "splits/data.yaml").read_text())["train"] == "b/images"
