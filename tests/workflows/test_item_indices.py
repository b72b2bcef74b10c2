"""`Result.item_indices` has one index for each item, in the input's order."""

import pandas as pd
from support import trainer_datasets as trainers

import geomoat


def check(result, ids):
    assert result.item_ids == ids
    splits = dict(zip(result.manifest["id"].to_pylist(), result.manifest["split"].to_pylist(), strict=True))
    expected = {name: [at for at, id in enumerate(ids) if splits[id] == name] for name in ("train", "val", "test")}
    assert result.item_indices == expected


def test_a_table_of_boxes_counts_each_image_where_it_first_appears():
    boxes = pd.DataFrame({"filename": [f"{at * 7 % 20}.jpg" for at in range(50)], "class": "car", "n": range(50)})
    check(geomoat.split(boxes, independent=True), list(boxes.filename.unique()))
    check(geomoat.split(boxes, independent=True, where="n > 2"), list(boxes.filename[3:].unique()))


def test_a_dataset_counts_its_images_with_the_empty_ones_in_their_places(tmp_path):
    document = trainers.coco(range(19, -1, -1))
    result = geomoat.split(trainers.write_json(tmp_path / "set.json", document), independent=True)
    check(result, [image["file_name"] for image in document["images"]])
