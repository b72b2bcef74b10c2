import json
from pathlib import Path

from support.trainer_datasets import coco, expected_rows, picture, put, rows, split


def test_images_may_have_filename_for_file_name(cli):
    for name, numbers in {"train": range(10), "valid": range(10, 20)}.items():
        text = json.dumps(coco(range(10))).replace('"file_name"', '"filename"')
        put(Path(f"data/{name}/_annotations.coco.json"), text)
        for number in numbers:
            picture(Path(f"data/{name}/img_{number % 10}.png"))
    assert rows("data/train") == expected_rows("img_{}.png".format, range(10))
    for name, ids in split(cli, "data").items():
        images = json.loads(Path(f"splits/{name}.json").read_text())["images"]
        assert {Path("splits/images", image["filename"]).resolve() for image in images} == {
            Path("data", each).resolve() for each in ids
        }
