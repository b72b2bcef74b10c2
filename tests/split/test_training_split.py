import numpy as np
import pytest
from PIL import Image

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
    assert list(result.outcome.distances) == [f"{held_out} to {trains}"]
    assert list(geomoat.audit(city, manifest=tmp_path / "out").figures["leaking"]) == [held_out]


def test_a_copied_image_does_not_earn_no_leak(cli, tmp_path):
    (tmp_path / "images").mkdir()
    for number, name in enumerate("qwertyuiopas"):
        pixels = np.random.default_rng(min(number, 10)).integers(256, size=(8, 8, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(tmp_path / "images" / f"{name}.png")
    run = cli("split", "images", "--no-report")
    assert "identical" in run.err and "separation not checked" in run.out and "No leak" not in run.out
