"""LabelMe, CVAT and Label Studio."""

import json
import shutil
from collections import Counter
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.annotation_exports import NUMBERS, cvat, label_studio, labelme, names_of, result, written_classes
from support.trainer_datasets import CLASSES, audit, coco, expected_rows, picture, put, rows, split, voc, write_json

import geomoat
from geomoat.io.formats import open_source
from geomoat.model.errors import InputError

pytestmark = pytest.mark.usefixtures("short_searches")

EXPORTS = {
    "labelme": labelme,
    "labelme embedded": partial(labelme, embedded=True),
    "labelme apart": partial(labelme, labels="json", images="images", image_path="..\\images\\img_{}.png"),
    "labelme moved": partial(labelme, labels="labels", images="images", image_path="C:\\old\\img_{}.png"),
    "cvat task": cvat,
    "cvat project": partial(cvat, subset=lambda n: "Train" if n < 14 else "Validation"),
    "label studio": label_studio,
    "label studio local": partial(label_studio, address="/data/local-files/?d=survey%201/img_{}.png"),
    "label studio bucket": partial(label_studio, address="s3://bucket/2024/img_{}.png"),
    "label studio min": partial(label_studio, minimal=True),
}
TOOLS = [labelme, cvat, label_studio]


def number_of(name):
    return int(Path(name).stem.rpartition("_")[2])


def by_number(source):
    return Counter((number_of(name), kind) for name, kind in rows(source, "filename", "class").elements())


def classes_in(ids):
    return Counter(name for each in ids for name in names_of(number_of(each)))


@pytest.mark.parametrize("kind", EXPORTS)
def test_each_split_comes_back_in_its_format_with_its_images(cli, kind):
    source = open_source(EXPORTS[kind](Path("set")))
    assert by_number("set") == expected_rows(int)
    splits = split(cli, "set")
    assert sum(map(len, splits.values())) == 20
    for name, ids in splits.items():
        folder = Path("splits", name)
        assert written_classes(folder) == classes_in(ids)
        assert sorted(file.read_bytes() for file in folder.rglob("*.png")) == sorted(
            Path("set", each).read_bytes() for each in ids
        )
        again = open_source(folder)
        assert (again.format, all(again.images.files)) == (source.format, True)
        assert by_number(folder) == expected_rows(int, map(number_of, ids))
    assert {(number_of(i), name) for i, name in rows("splits", "filename", "split")} == {
        (number_of(each), name) for name, ids in splits.items() for each in ids
    }


@pytest.mark.parametrize("kind", EXPORTS)
def test_where_leaves_objects_out_of_what_is_written(cli, kind):
    EXPORTS[kind](Path("set"))
    for name, ids in split(cli, "set", "--where", "class = 'tree'", "--copy", "--independent").items():
        assert written_classes(Path("splits", name)) == {"tree": len(ids)}
        assert not any(file.is_symlink() for file in Path("splits", name).rglob("*"))


@pytest.mark.parametrize("kind", EXPORTS)
def test_an_export_gives_the_labels_of_other_images(tmp_path, kind):
    EXPORTS[kind](tmp_path / "set")
    for number in NUMBERS:
        picture(tmp_path / "others" / f"img_{number}.png")
    found = geomoat.split(tmp_path / "others", labels=tmp_path / "set").summary.to_pydict()
    assert {name: sum(found[name]) for name in CLASSES} == classes_in(f"a_{n}" for n in NUMBERS)


@pytest.mark.parametrize(("make", "file"), [(cvat, "annotations.xml"), (label_studio, "project-3.json")])
def test_the_file_gives_what_its_folder_does_and_needs_no_images(cli, make, file):
    make(Path("set"))
    assert rows(f"set/{file}", "filename", "class", "image_file") == rows("set", "filename", "class", "image_file")
    shutil.rmtree("set/images")
    for name, ids in split(cli, f"set/{file}").items():
        assert written_classes(Path("splits", name)) == classes_in(ids)


@pytest.mark.parametrize("make", TOOLS)
def test_a_test_set_without_labels_is_left_out(cli, make):
    make(Path("set/train"), range(1, 20))
    unlabelled = {picture(Path(f"set/test/img_{n}.png")).as_posix()[4:] for n in range(20, 25)}
    assert split(cli, "set")["dropped"] == unlabelled
    assert Path("splits/split_manifest.csv").read_text().count("unlabelled") == 5


@pytest.mark.parametrize("make", TOOLS)
def test_images_with_one_name_keep_their_own_labels(cli, make):
    for flight, shift in (("a", 0), ("b", 1)):
        make(Path("set", flight), range(1, 9))
        for file in Path("set", flight).rglob("*.png"):
            picture(file)
        for file in (file for file in Path("set", flight).iterdir() if shift and file.suffix in (".json", ".xml")):
            put(file, file.read_text().replace('"car"', '"van"'))

    def contents(folder):
        return Counter((Path(f).read_bytes(), kind) for f, kind in rows(folder, "image_file", "class").elements())

    split(cli, "set", "--independent")
    assert contents("splits") == contents("set")


@pytest.mark.parametrize("make", [cvat, label_studio])
def test_two_exports_of_the_same_images_are_refused(tmp_path, make):
    [file] = [file for file in make(tmp_path).iterdir() if file.is_file()]
    shutil.copy(file, file.with_stem("older"))
    with pytest.raises(InputError, match="Move one away"):
        open_source(tmp_path)


def test_other_formats_are_not_taken_for_these(tmp_path):
    write_json(tmp_path / "coco/a.json", coco(NUMBERS) | {"shapes": []})
    feature = {"type": "Feature", "properties": {"shapes": [], "annotations": []}, "geometry": None}
    write_json(tmp_path / "geo/a.json", {"type": "FeatureCollection", "features": [feature]})
    picture(tmp_path / "plain/a.png")
    write_json(tmp_path / "plain/a.json", [{"annotations": [], "image": "a.png"}])
    put(tmp_path / "plain/metadata.csv", "key,value\nsensor,RGB\n")
    voc(tmp_path / "voc")
    found = [open_source(tmp_path / name).format for name in ("coco", "geo", "geo/a.json", "plain", "voc")]
    assert found == ["COCO", "folder of GeoJSON labels", "geojson", "image folder", "Pascal VOC"]


def test_labelme_groups_are_one_object_and_flags_are_classes(cli):
    shapes = [{"label": name, "group_id": group} for name, group in [("car", 0), ("car", 0), ("van", 0), ("car", None)]]
    write_json(Path("a.json"), {"shapes": shapes, "flags": {"rain": True, "snow": False}, "imagePath": "a.png"})
    assert rows("a.json", "class") == {("car",): 2, ("van",): 1, ("rain",): 1}


def test_labelme_files_find_their_images_and_keep_unknown_fields(cli):
    EXPORTS["labelme apart"](Path("set"))
    split(cli, "set/json")
    written = list(Path("splits").glob("*/img_*.json"))
    assert len(written) == 19
    for file in written:
        old = json.loads(Path("set/json", file.name).read_bytes())
        assert json.loads(file.read_bytes()) == old | {"imagePath": f"{file.stem}.png"}
        assert file.with_suffix(".png").is_file()


def test_labelme_copies_are_known_by_their_embedded_images(cli):
    for old in ("train", "test"):
        for image in labelme(Path("set", old), embedded=True).glob("*.png"):
            image.unlink()
    assert audit(cli, "set").status == 1


def test_a_damaged_labelme_file_is_no_background_image(tmp_path):
    put(labelme(tmp_path) / "img_3.json", '{"vers')
    with pytest.raises(InputError, match=r"img_3\.json is not valid JSON"):
        open_source(tmp_path)


def test_cvat_subsets_are_splits_and_are_rewritten(cli):
    EXPORTS["cvat project"](Path("set"))
    assert {(number_of(i) < 14, name) for i, name in rows("set", "filename", "split")} == {(1, "train"), (0, "val")}
    assert open_source("set").layout.classes == (*CLASSES, "unused")
    assert rows("set", "shape_type", "state")["box", "old"] > 0
    for name in split(cli, "set"):
        root = ElementTree.parse(f"splits/{name}/annotations.xml")
        assert root.findtext("meta/project/subsets") == name
        for image in root.iterfind("image"):
            assert image.get("pilot") == image.get("id")
            assert Path("splits", name, "images", image.get("subset"), image.get("name")).is_file()


def test_cvat_for_video_is_refused_with_the_export_to_choose(cli):
    track = '<track id="0" label="car"><box frame="0" outside="0"/></track>'
    put(Path("set/annotations.xml"), f"<annotations><version>1.1</version>{track}</annotations>")
    picture(Path("set/images/frame_000000.PNG"))
    run = cli("split", "set")
    assert (run.status, "as 'CVAT for images'" in run.err) == (2, True)


def test_label_studio_tasks_come_back_unchanged(cli):
    label_studio(Path("set"))
    splits = split(cli, "set", "--group", "site")
    written = {name: json.loads(Path("splits", name, "tasks.json").read_bytes()) for name in splits}
    assert sum(len({task["data"]["site"] for task in tasks}) for tasks in written.values()) == 10
    tasks = sorted((task for tasks in written.values() for task in tasks), key=lambda task: task["id"])
    assert tasks == json.loads(Path("set/project-3.json").read_bytes())


def test_label_studio_results_with_one_id_are_one_region(cli):
    def task(number):
        box = {"id": "a", "type": "rectangle", "value": {"x": 1, "y": 1}}
        label = {"id": "a", "type": "labels", "value": {"x": 1, "y": 1, "labels": ["van"]}}
        state = {"id": "a", "type": "choices", "value": {"x": 1, "y": 1, "choices": ["parked"]}}
        relation = {"type": "relation", "from_id": "a", "to_id": "r0"}
        results = [box, label, state, result("car", 0), relation]
        return {"data": {"photo": f"https://host/{number}.jpg?key=1"}, "annotations": [{"result": results}]}

    write_json(Path("export.json"), list(map(task, range(6))))
    assert rows("export.json", "class") == {("van",): 6, ("car",): 6}
    split(cli, "export.json", "--where", "class = 'car'")
    assert json.loads(Path("splits/val/tasks.json").read_bytes())[0]["annotations"] == [{"result": [result("car", 0)]}]


def test_an_empty_cvat_export_is_no_plain_folder(tmp_path):
    put(cvat(tmp_path) / "annotations.xml", "")
    with pytest.raises(InputError, match="is empty"):
        open_source(tmp_path)


def test_label_files_that_no_format_reads_are_not_counted_as_objects(cli):
    for number in NUMBERS:
        write_json(picture(Path(f"set/{number}.png")).with_suffix(".json"), {"regions": []})
    run = cli("split", "set", "--labels", "set")
    assert (run.status, "no labels that geomoat reads" in run.err) == (2, True)


def test_label_studio_uploads_label_their_originals_wherever_those_are(tmp_path):
    shutil.move(label_studio(tmp_path / "export") / "images", tmp_path / "originals")
    found = geomoat.split(tmp_path / "originals", labels=tmp_path / "export/project-3.json").summary.to_pydict()
    assert {name: sum(found[name]) for name in CLASSES} == classes_in(f"a_{n}" for n in NUMBERS)
