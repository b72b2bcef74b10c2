import shutil
from pathlib import Path

import pytest
import supervision
import yaml
from support.trainer_datasets import (
    CLASSES,
    audit,
    classes_of,
    expected_rows,
    picture,
    put,
    rows,
    snapshot,
    split,
    yolo,
    yolo_labels,
)

from geomoat.io.datasets.label_files import read_joined
from geomoat.io.formats import open_source
from geomoat.model.errors import InputError

pytestmark = pytest.mark.usefixtures("short_searches")


def image_name(number):
    return f"images/{'train' if number < 16 else 'val'}/img_{number}.png"


@pytest.mark.parametrize(
    ("coordinates", "options"),
    [
        ("0.5 0.5 0.25 0.25", {}),
        ("0.1 0.1 0.9 0.1 0.5 0.9", {}),
        ("0.1 0.1 0.9 0.1 0.9 0.9 0.1 0.9", {"is_obb": True}),
    ],
)
def test_supervision_loads_each_split_whole(cli, coordinates, options):
    root = yolo(Path("set"), coordinates)
    before = snapshot(root)
    splits = split(cli, root)
    for name, ids in splits.items():
        loaded = supervision.DetectionDataset.from_yolo(
            f"splits/{name}/images", f"splits/{name}/labels", "splits/data.yaml", **options
        )
        assert loaded.classes == CLASSES
        found = {int(Path(path).stem[4:]): detections.class_id.tolist() for path, _, detections in loaded}
        assert found == {number: classes_of(number) for number in range(20) if image_name(number) in ids}
    written = {path.name: path.read_bytes() for path in Path("splits").glob("*/labels/*")}
    assert written == {path.name: content for path, content in before.items() if path.suffix == ".txt"}
    assert yaml.safe_load(Path("splits/data.yaml").read_bytes()) == {
        **{name: f"{name}/images" for name in splits},
        "nc": 3,
        "names": dict(enumerate(CLASSES)),
        "flip_idx": [0, 1],
    }
    assert snapshot(root) == before
    assert audit(cli, "splits/data.yaml").status == 0


@pytest.mark.parametrize("given", ["", "data.yaml"])
def test_the_folder_and_its_config_read_alike(tmp_path, given):
    root = yolo(tmp_path)
    assert rows(root / given) == expected_rows(image_name)
    assert all(split in name for name, split in rows(root / given, "filename", "split"))


@pytest.mark.parametrize("given", ["", "data.yaml"])
def test_roboflow_paths_start_above_the_config(tmp_path, given):
    root = yolo(tmp_path / "set", images="{}/images", labels="{}/labels")
    yolo(tmp_path, images="{}/images", labels="{}/labels")  # another dataset, where the paths seem to lead
    put(root / "data.yaml", f"train: ../train/images\nval: ../val/images\ntest: ../test/images\nnames: {CLASSES}")
    put(root / "README.roboflow.txt", "Exported.")
    assert rows(root / given) == expected_rows(lambda n: f"{'train' if n < 16 else 'val'}/images/img_{n}.png")


@pytest.mark.parametrize("given", ["", "data.yaml"])
def test_list_files_give_the_splits_and_may_overlap(cli, given):
    root = yolo(Path("set"))
    put(root / "a.txt", "\ufeff" + "".join(f"./{image_name(n)}\r\n".replace("/", "\\") for n in range(10)))
    put(root / "b.txt", "".join(f"{(root / image_name(n)).absolute()}\n" for n in range(9, 20)))
    put(root / "data.yaml", f"train: a.txt\nval: [b.txt]\nnames: {CLASSES}")
    assert set(rows(root / given, "filename", "split")) == {
        *((image_name(n), "train") for n in range(10)),
        *((image_name(n), "val") for n in range(9, 20)),
    }
    assert rows(root / given) - expected_rows(image_name) == {(image_name(9), None): 1}
    assert rows(root / "a.txt") == expected_rows(image_name, range(10))
    assert audit(cli, root / given).status == 1


def test_labels_alone(cli):
    for number in range(20):
        put(Path(f"labels/{number}.txt"), yolo_labels(number))
    splits = split(cli, "labels")
    assert {name: {path.name for path in Path("splits", name, "labels").iterdir()} for name in splits} == splits
    assert yaml.safe_load(Path("splits/data.yaml").read_bytes())["names"] == {0: "0", 1: "1", 2: "2"}
    assert rows("splits/data.yaml", "class") == rows("labels", "class")


def test_labels_beside_their_images_with_a_class_list(tmp_path):
    yolo(tmp_path, images="obj", labels="obj")
    (tmp_path / "data.yaml").unlink()
    put(tmp_path / "obj/classes.txt", "\ufeff" + "\r\n".join(CLASSES))
    picture(tmp_path / "runs/results.png")
    assert rows(tmp_path) == expected_rows("obj/img_{}.png".format)


def test_images_that_share_a_name_both_survive(cli):
    root = yolo(Path("set"))
    for number in range(1, 16):
        picture(root / f"images/val/img_{number}.png")
        put(root / f"labels/val/img_{number}.txt", "2 0.1 0.1 0.1 0.1\n")
    split(cli, root)

    def pairs(folder):
        labels = {
            image: Path(image.as_posix().replace("/images/", "/labels/")).with_suffix(".txt")
            for image in folder.rglob("*.png")
        }
        return sorted(
            (image.read_bytes(), label.read_text() if label.exists() else "") for image, label in labels.items()
        )

    assert pairs(Path("splits")) == pairs(root)


@pytest.mark.parametrize(
    ("options", "configs"),
    [
        (["--folds", "2"], {f"fold_{k}.yaml": (f"fold_{k}_train", f"fold_{k}_test") for k in (1, 2)}),
        (["--ratios", "images=70,names=30"], {"data.yaml": ("images", "names")}),
        (["--ratios", "80/20"], {"data.yaml": ("train", "test")}),
    ],
)
def test_every_config_has_train_and_val(cli, options, configs):
    split(cli, yolo(Path("set")), *options)
    shutil.move("splits", "moved")
    for name, (train, val) in configs.items():
        found = rows(Path("moved", name), "filename", "split")
        assert {(file.partition("/")[0], role) for file, role in found} == {(train, "train"), (val, "val")}
        assert rows(Path("moved", name), "class") == rows("set", "class")


def test_where_leaves_objects_out_of_the_label_files(cli):
    split(cli, yolo(Path("set")), "--where", "class = 'tree'")
    assert rows("splits", "class") == {("tree",): rows("set", "class")["tree",]}


def test_an_output_inside_the_dataset_is_not_read_as_data(cli):
    before = rows(yolo(Path()))
    assert split(cli, ".") == split(cli, ".")
    assert rows(".") == before


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\t").strip(),
        lambda text: "\n " + text.replace("\n", " \n\n"),
        lambda text: text.replace(".", ","),
        lambda text: text.replace("1 ", "1.0 ").replace("2 ", "2.000000000000000000e+00 "),
    ],
)
def test_label_files_as_people_save_them(tmp_path, resave):
    for path in yolo(tmp_path).rglob("*.txt"):
        put(path, resave(path.read_text()))
    put(tmp_path / "data.yaml", (tmp_path / "data.yaml").read_bytes().replace(b"\n", b"\r"))
    assert rows(tmp_path) == expected_rows(image_name)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("7 0.1 0.1 0.1 0.1", "Add class 7"),
        ("car 0.1 0.1 0.1 0.1", "class number"),
        ("1.5 0.1 0.1 0.1 0.1", "class number"),
        ("1e999 0.1 0.1 0.1 0.1", "class number"),
        ("1,0.1,0.1,0.1,0.1", "spaces"),
        ("1 0.1 0.1 0.1 0.1".encode("utf-16"), "UTF-8"),
    ],
)
def test_faults_name_the_file(tmp_path, content, message):
    put(yolo(tmp_path) / "labels/val/img_17.txt", content)
    with pytest.raises(InputError, match=f"img_17.txt.*{message}"):
        open_source(tmp_path)


@pytest.mark.parametrize(
    "names",
    ["!!python/object/apply:os.mkdir [made]", "[" * 1000 + "]" * 1000, "&a [*a]", "{999999999999: a}", "[2020-13-45]"],
)
def test_configs_are_plain_data(cli, names):
    put(yolo(Path("set")) / "data.yaml", f"names: {names}")
    with pytest.raises(InputError, match=r"data\.yaml"):
        open_source("set")
    assert not Path("made").exists()


@pytest.mark.parametrize("sizes", [[0, 5, 20_000, 1], [100_000, 3], []])
def test_files_of_any_size_are_joined_whole(tmp_path, sizes):
    contents = [bytes([65 + at]) * size for at, size in enumerate(sizes)]
    files = [str(put(tmp_path / f"é{at}.txt", content)) for at, content in enumerate(contents)]
    joined, offsets = read_joined(files)
    assert [joined[offsets[at] : offsets[at + 1]] for at in range(len(files))] == contents
    with pytest.raises(FileNotFoundError):
        read_joined([*files, str(tmp_path / "missing")])


def test_label_files_are_written_without_a_byte_order_mark(cli):
    root = yolo(Path("set"))
    plain = {path.name: path.read_bytes() for path in root.rglob("*.txt")}
    for path in root.rglob("*.txt"):
        put(path, "\ufeff" + path.read_text())
    split(cli, root)
    assert {path.name: path.read_bytes() for path in Path("splits").glob("*/labels/*")} == plain
