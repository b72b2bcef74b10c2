"""A dataset that holds several versions of its labels still has each image once."""

from pathlib import Path

import pytest
from support.trainer_datasets import coco, expected_rows, picture, put, rows, split, voc, voc_xml, write_json, yolo

pytestmark = pytest.mark.usefixtures("short_searches")

DOTA_VERSIONS = {
    "labelTxt-v1.0/labelTxt": "old",
    "labelTxt-v1.0/{title}_Task2_gt/{split}set_reclabelTxt": "old-upright",
    "labelTxt-v1.5/DOTA-v1.5_{split}": "new",
    "labelTxt-v1.5/DOTA-v1.5_{split}_hbb": "new-upright",
}
FLAT_VERSIONS = {"labelTxt-v1.0": "old", "labelTxt-v1.5": "new", "labelTxt-v1.5_hbb": "new-upright"}


@pytest.mark.parametrize("versions", [DOTA_VERSIONS, FLAT_VERSIONS])
@pytest.mark.parametrize(
    ("images", "downloaded"), [("", 0), ("images", 7), ("images/part{}", 20), ("images/part{}/images", 7)]
)
def test_each_dota_scene_is_one_item_with_its_newest_oriented_labels(cli, versions, images, downloaded):
    for number in range(20):
        name = "train" if number < 14 else "val"
        if number < downloaded:
            picture(Path("dota", name, images.format(number % 2 + 1), f"P{number:04}.png"))
        for folder, label in versions.items():
            file = Path("dota", name, folder.format(split=name, title=name.title()), f"P{number:04}.txt")
            put(file, f"imagesource:GoogleEarth\ngsd:0.1\n1 1 9 1 9 9 1 9 {label} 0\n")
    write_json(Path("dota/test/test_info.json"), {"images": coco([50])["images"]})
    found = sorted((Path(name).stem, label) for name, label in rows("dota").elements())
    assert found == [(f"P{number:04}", "new") for number in range(20)]
    assert sorted(map(len, split(cli, "dota").values())) == [2, 2, 16]


@pytest.mark.parametrize("other", ["Annotations_old", "Annotations-v2", "Annotations/backup"])
@pytest.mark.parametrize("with_images", [True, False])
def test_voc_reads_the_folder_that_trainers_read(tmp_path, other, with_images):
    voc(tmp_path)
    for number in range(20):
        put(tmp_path / other / f"img_{number}.xml", voc_xml(number + 1))
        if not with_images:
            (tmp_path / f"JPEGImages/img_{number}.png").unlink()
    assert rows(tmp_path) == expected_rows(
        ("JPEGImages/img_{}.png" if with_images else "Annotations/img_{}.xml").format
    )


def test_an_old_yolo_label_does_not_return_to_a_background_image(tmp_path):
    yolo(tmp_path)
    for number in range(16):
        put(tmp_path / f"labels/train_old/img_{number}.txt", "1 0.5 0.5 0.1 0.1\n")
    assert rows(tmp_path) == expected_rows(lambda n: f"images/{'train' if n < 16 else 'val'}/img_{n}.png")


@pytest.mark.parametrize(
    ("folders", "with_images"),
    [(("labels_v1", "labels_v2"), True), (("labels/v1", "labels/v2"), False), (("labels/ann", "labels/bob"), True)],
)
def test_rival_yolo_labels_are_named(cli, folders, with_images):
    for number in range(10):
        if with_images:
            picture(Path(f"data/images/{number}.png"))
        for folder in folders:
            put(Path(f"data/{folder}/{number}.txt"), "0 0.5 0.5 0.1 0.1\n")
    run = cli("split", "data")
    assert run.status == 2
    assert all(folder in run.err for folder in folders)


@pytest.mark.parametrize("with_images", [True, False])
def test_sites_whose_files_have_the_same_names_are_not_versions(tmp_path, with_images):
    for site in ("new_york", "old_town", "site_v1"):
        for number in range(3):
            put(tmp_path / f"labels/{site}/{number}.txt", "0 0.5 0.5 0.1 0.1\n")
            if with_images and (number or site == "old_town"):
                picture(tmp_path / f"images/{site}/{number}.png")
    assert len(rows(tmp_path)) == 9
