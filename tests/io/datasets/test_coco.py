import json
from collections import Counter
from pathlib import Path

import pytest
from pycocotools.coco import COCO
from support.trainer_datasets import audit, coco, expected_rows, picture, put, rows, snapshot, split, write_json

from geomoat.io.formats import open_source
from geomoat.model.errors import InputError

pytestmark = pytest.mark.usefixtures("short_searches")


def annotations(files):
    """What files say, apart from their ids."""
    found = Counter()
    for client in map(COCO, map(str, files)):
        weather = {each["image_id"]: each["sky"] for each in client.dataset["weather"]}
        assert weather.keys() == client.imgs.keys()
        for number, image in client.imgs.items():
            objects = [
                {**each, "id": 0, "image_id": 0, "category_id": client.cats[each["category_id"]]["name"]}
                for each in client.loadAnns(client.getAnnIds([number]))
            ]
            found[json.dumps([{**image, "id": 0}, objects, weather[number]])] += 1
    return found


def roboflow(root):
    for folder, numbers in {"train": range(14), "valid": range(14, 17), "test": range(17, 20)}.items():
        document = coco(numbers)
        if folder == "valid":  # the same classes under other ids
            for record, key in [(each, "id") for each in document["categories"]] + [
                (each, "category_id") for each in document["annotations"]
            ]:
                record[key] = 3 - record[key]
        write_json(root / folder / "_annotations.coco.json", document)
        for number in numbers:
            picture(root / folder / f"img_{number}.png")
    return root


def test_the_splits_of_one_file_join_to_that_file(cli):
    document = coco(range(20))
    splits = split(cli, write_json(Path("a.json"), document))
    parts = {name: COCO(f"splits/{name}.json").dataset for name in splits}
    for name, part in parts.items():
        assert {image["file_name"] for image in part["images"]} == splits[name]
        assert {each["image_id"] for each in part["annotations"]} <= {image["id"] for image in part["images"]}
        assert (list(part), part["info"], part["categories"]) == (
            list(document),
            document["info"],
            document["categories"],
        )
    for key in ("images", "annotations", "weather"):
        assert sorted(repr(each) for part in parts.values() for each in part[key]) == sorted(map(repr, document[key]))


@pytest.mark.parametrize("copy", [[], ["--copy"]])
def test_roboflow_folders_are_pooled_although_their_ids_collide(cli, copy):
    root = roboflow(Path("set"))
    before = snapshot(root)
    assert {split for (split,) in rows(root, "split")} == {"train", "val", "test"}
    splits = split(cli, root, *copy)
    assert annotations(f"splits/{name}.json" for name in splits) == annotations(root.glob("*/*.json"))
    for name in splits["val"]:
        placed = Path("splits/images", Path(name).name)
        assert placed.read_bytes() == before[root / name]
        assert placed.is_symlink() != bool(copy)
    assert snapshot(root) == before


def test_an_image_in_two_files_is_a_leak(cli):
    write_json(Path("set/annotations/instances_train2017.json"), coco(range(10)))
    write_json(Path("set/annotations/captions_train2017.json"), {"images": [], "annotations": [{"caption": ""}]})
    second = Path("set/annotations/instances_val2017.json")
    write_json(second, coco(range(10, 14)))
    assert audit(cli, "set").status == 4
    write_json(second, coco(range(9, 14)))
    assert audit(cli, "set", "--overwrite").status == 1
    assert audit(cli, second.with_name("instances_train2017.json"), second, "--overwrite").status == 1


def test_versions_of_one_file_are_not_pooled(tmp_path):
    for name in ("train.json", "all.json"):
        write_json(tmp_path / name, coco(range(4)))
    with pytest.raises(InputError, match="in place of their folder"):
        open_source(tmp_path)


def test_supercategories_and_the_images_own_fields_are_columns(cli):
    splits = split(cli, write_json(Path("a.json"), coco(range(20))), "--label", "supercategory", "--group", "site")
    header = Path("splits/split_summary.csv").read_text("utf-8-sig")
    assert "plant" in header
    assert "tree" not in header
    assert all(
        {f"img_{n}.png", f"img_{n + 1}.png"} <= ids
        for ids in splits.values()
        for n in range(0, 20, 2)
        if f"img_{n}.png" in ids
    )


def test_names_cannot_lead_out_of_the_output_folder(cli, tmp_path):
    document = coco(range(10))
    names = ["../outside.png", str(tmp_path / "absolute.png"), "a\\b.png", "../notes.txt", "outside.png"]
    for image, name in zip(document["images"], names, strict=False):
        image["file_name"] = name
    for name in ("outside.png", "absolute.png", "set/a/b.png", "set/outside.png"):
        picture(tmp_path / name)
    put(tmp_path / "notes.txt", "private")
    write_json(tmp_path / "set/a.json", document)
    before = snapshot(tmp_path)
    splits = split(cli, "set/a.json", "--copy")
    after = snapshot(tmp_path)
    assert {path: after[path] for path in after if tmp_path / "splits" not in path.parents} == before
    assert b"private" not in [after[path] for path in after if tmp_path / "splits" in path.parents]
    for image in (image for name in splits for image in COCO(f"splits/{name}.json").imgs.values()):
        if image["id"] in (0, 1, 2, 4):
            original = tmp_path / "set" / names[image["id"]].replace("\\", "/")
            assert Path("splits/images", image["file_name"]).read_bytes() == original.read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(tmp_path, encoding):
    text = json.dumps(coco(range(20), "a\\img_{}.png"), indent=1, ensure_ascii=False).replace("\n", "\r\n")
    assert rows(put(tmp_path / "a.json", text.encode(encoding))) == expected_rows("a/img_{}.png".format)


@pytest.mark.parametrize(
    ("key", "field", "value", "message"),
    [
        ("annotations", "image_id", 99, "image_id 99"),
        ("annotations", "category_id", [], "not among the categories"),
        ("images", "id", 1, "used twice"),
        ("images", "file_name", None, "file_name"),
        ("categories", "name", "\ud800", "Unicode"),
    ],
)
def test_faults_are_named(tmp_path, key, field, value, message):
    document = coco(range(4))
    document[key][0][field] = value
    with pytest.raises(InputError, match=message):
        rows(write_json(tmp_path / "a.json", document))


def test_deep_nesting_is_refused(tmp_path):
    with pytest.raises(InputError, match="nested"):
        open_source(put(tmp_path / "a.json", '{"images": ' + "[" * 1_000_000))


@pytest.mark.slow
def test_taco_keeps_images_that_share_a_base_name(cli, data):
    splits = split(cli, data / "taco-coco", "--effort", "0.1")
    assert {name: len(ids) for name, ids in splits.items()} == {"train": 1200, "val": 150, "test": 150}
    parts = [COCO(f"splits/{name}.json").dataset for name in splits]
    original = json.loads((data / "taco-coco/annotations.json").read_bytes())
    for key in ("images", "annotations", "scene_annotations"):
        assert sorted(repr(each) for part in parts for each in part[key]) == sorted(map(repr, original[key]))
    assert audit(cli, *(f"splits/{name}.json" for name in splits)).status == 4


def test_hot_tile_names_locate_a_coco_file(cli, data):
    run = cli("split", data / "hot-banepa/detection_labels_coco.json", "--buffer", "30m", "--json", "--no-report")
    assert json.loads(run.out)["gap"] >= 30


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
