"""No run removes or replaces a file that it reads or links to."""

import random
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from PIL import Image
from support.every_format import class_folders, coco_folder, hot_build, table
from support.output_folders import listing, rows_of, save, splits_in, town
from support.trainer_datasets import chip, coco, picture, put, voc, write_json, yolo

import geomoat
from geomoat.model.errors import InputError

pytestmark = pytest.mark.usefixtures("short_searches")

QUICK = ("--no-report", "--effort", 0.05)
REFUSAL = "is an input of this run"


def state(root=Path()):
    """Every file's bytes, and where every link leads."""
    paths = (path for path in Path(root).rglob("*") if path.is_symlink() or path.is_file())
    return {path: path.readlink() if path.is_symlink() else path.read_bytes() for path in paths}


def assert_refused(cli, *arguments, folder="ds"):
    before = state()
    run = cli(*arguments, "-o", folder, "--overwrite", "--no-report")
    assert (run.status, REFUSAL in run.err) == (2, True), (arguments, run.err)
    assert state() == before


def first_split(cli, *arguments):
    run = cli("split", *arguments, "-o", "ds", *QUICK)
    assert run.status == 0, run.err


# How each format is made, and the parts of its output that are inputs in their turn.
DATASETS = {
    "yolo": (yolo, ["", "data.yaml", "train", "train/images"]),
    "voc": (voc, ["", "train"]),
    "coco": (coco_folder, ["", "train.json", "images"]),
    "images": (class_folders, ["", "train", "train/oak"]),
}
LOCATED = {
    "hot": (hot_build, ["train"]),
    "gpkg": (table(".gpkg"), ["train.gpkg", "train.gpkg:train"]),
    **{kind: (table(f".{kind}"), [f"train.{kind}"]) for kind in ("csv", "parquet", "geojson", "shp", "fgb")},
}


def as_it_is(path, number):
    return path


def by_a_chain_of_links(path, number):
    last = Path(f"link_{number}", path.name)
    middle = Path(f"middle_{number}", "deeper", path.name)
    for link, target in ((middle, path.absolute()), (last, ".." / middle)):
        link.parent.mkdir(parents=True)
        link.symlink_to(target)
    return last if path.suffix not in (".yaml", ".json", ".shp") and ":" not in path.name else path


def through_a_linked_folder(path, number):
    Path(f"alias_{number}").symlink_to("ds")
    return Path(f"alias_{number}", *path.parts[1:])


def as_a_tree_of_links(path, number):
    shutil.copytree("ds", f"farm_{number}", copy_function=lambda old, new: Path(new).symlink_to(Path(old).absolute()))
    return Path(f"farm_{number}", *path.parts[1:])


def by_a_detour(path, number):
    return Path("data", "..", path).absolute()


ROUTES = as_it_is, by_a_chain_of_links, through_a_linked_folder, as_a_tree_of_links, by_a_detour


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*DATASETS, *LOCATED])
def test_no_route_to_an_output_lets_a_run_replace_it(cli, kind):
    (make, parts), lots = (DATASETS | LOCATED)[kind], random.Random(kind)
    buffer = ("--buffer", 0) * (kind in LOCATED)
    source = make(Path("data"))
    original = state("data")
    first_split(cli, source, "--copy", *buffer)
    shutil.copyfile("ds/split_manifest.csv", "parts.csv")
    cases = [(part, route) for part in parts for route in ROUTES]
    for number, (part, route) in enumerate(cases):
        path = route(Path("ds", part), number)
        copy = ["--copy"] * lots.randrange(2)
        command = lots.choice(
            [
                ("split", path, "--seed", 3, *buffer, *copy),
                ("split", f"train={path}", *buffer, *copy),
                ("export", path, "--manifest", "parts.csv", *copy),
            ]
        )
        assert_refused(cli, *command, folder=lots.choice(["ds", "data/../ds", Path("ds").absolute()]))
    first_split(cli, source, "--overwrite", "--seed", 3, *buffer)
    first_split(cli, source, "--overwrite", "--seed", 4, *buffer)
    assert state("data") == original
    assert all(path.exists() for path in state("ds"))


@pytest.mark.parametrize("copy", [(), ("--copy",)])
def test_files_that_an_index_names_are_inputs(cli, copy):
    first_split(cli, yolo(Path("data")), *copy)
    images = sorted(Path("ds/train/images").iterdir())
    put(Path("lists/train.txt"), "".join(f"{image.absolute()}\n" for image in images))
    put(Path("lists/data.yaml"), "train: train.txt\nnames: [a, b, c]\n")
    put(Path("config/data.yaml"), f"path: {Path('ds').absolute()}\ntrain: train/images\nnames: [a, b, c]\n")
    document = coco(range(len(images)))
    for entry, image in zip(document["images"], images, strict=True):
        entry["file_name"] = str(image)
    write_json(Path("all.json"), document)
    save("images.csv", [{"image_path": image, "label": "oak"} for image in images])
    for source in ("lists/train.txt", "lists/data.yaml", "config/data.yaml", "all.json", "images.csv"):
        assert_refused(cli, "split", source, *copy)
    assert_refused(cli, "audit", "ds/data.yaml", "--repair")
    assert_refused(cli, "audit", "ds/data.yaml")


def test_a_dataset_with_one_link_into_the_folder_is_refused(cli):
    first_split(cli, yolo(Path("data")), "--copy")
    image = next(Path("ds/train/images").iterdir())
    Path("data/images/train/extra.png").symlink_to(image.absolute())
    for source in ("data", "data/data.yaml"):
        assert_refused(cli, "split", source)


def test_a_sidecar_that_links_into_the_folder_is_an_input(cli):
    put(yolo(Path("data")) / "images/train/img_1.prj", "")
    first_split(cli, "data", "--copy")
    Path("data/images/train/img_1.prj").unlink()
    Path("data/images/train/img_1.prj").symlink_to(next(Path("ds").absolute().rglob("img_1.prj")))
    assert_refused(cli, "split", "data/data.yaml", "--copy")


def test_files_that_options_name_are_inputs(cli):
    first_split(cli, table(".gpkg")(Path("data")), "--buffer", 0)
    Path("shortcut.gpkg").symlink_to("ds/test.gpkg")
    for path in ("ds/test.gpkg", "ds/test.gpkg:test", "shortcut.gpkg", "shortcut.gpkg:test"):
        for option in ("--labels", "--pin", "--targets", "--target-area"):
            assert_refused(cli, "split", "data/tiles.gpkg", option, path)
        assert_refused(cli, "split", "data/tiles.gpkg", "--sample", f"zone={path}")
        assert_refused(cli, "export", "data/tiles.gpkg", "--manifest", path)
        assert_refused(cli, "audit", "data/tiles.gpkg", "--list", f"test={path}", "--repair")
        for option in ("--missions", "--trees", "--pairs", "--coregistered"):
            assert_refused(cli, "withhold", "data/tiles.gpkg", option, path)
    assert_refused(cli, "range", "ds/train.gpkg")
    assert_refused(cli, "audit", "data/tiles.gpkg", "--manifest", "ds")


def test_folders_that_options_name_are_inputs(cli):
    for number in range(20):
        chip(Path(f"data/chip_{number}.tif"), 100 * number)
    first_split(cli, "data", "--copy", "--buffer", 0)
    shutil.copytree("ds/train", "farm", copy_function=lambda old, new: Path(new).symlink_to(Path(old).absolute()))
    for option in ("--images", "--masks"):
        for folder in ("ds", "ds/train", "farm"):
            assert_refused(cli, "split", "data", option, folder, "--buffer", 0)


def test_withhold_does_not_replace_its_plots(cli):
    options = ("--xy", "bbox_west,bbox_south", "--id", "tile_id", "--balance", "n_house", "--buffer", 0)
    run = cli("withhold", table(".csv")(Path("data")), *options, "-o", "ds", *QUICK)
    assert run.status == 0, run.err
    assert_refused(cli, "withhold", "ds/plots.csv", *options, "--effort", 0.05)


@pytest.mark.parametrize("column", [pa.array, lambda paths: pa.array([{"path": path} for path in paths])])
def test_python_does_not_remove_the_images_that_a_table_in_memory_names(cli, column):
    first_split(cli, class_folders(Path("data")), "--copy")
    paths = list(map(str, Path("ds").absolute().rglob("*.png")))
    images = pa.table({"id": [f"{number:x}{number * 7}" for number in range(20)], "image": column(paths)})
    before = state()
    for source in (images, "ds/train"):
        with pytest.raises(InputError, match=REFUSAL):
            geomoat.split(source, effort=0.05).write("ds", overwrite=True, no_report=True)
    assert state() == before


def test_a_link_never_takes_the_place_of_the_users_own_file(cli):
    first_split(cli, save("tiles.csv", town(8, 6)), "--buffer", 0)
    names = [picture(Path(f"ds/train/img_{number}.png")).name for number in range(5)]
    before = state()
    save("parts.csv", listing(dict.fromkeys(names, "train")))
    run = cli("export", "ds/train", "--manifest", "parts.csv", "-o", "ds", "--overwrite")
    assert (run.status, "not written by geomoat" in run.err) == (2, True)
    assert state().items() >= before.items()


def test_a_split_may_carry_on_from_the_folder_that_it_replaces(cli):
    first_split(cli, save("tiles.csv", town(8, 6)), "--buffer", 0)
    first = splits_in("ds")
    for earlier in (("--extend", "ds"), ("--extend", "ds/split_manifest.csv"), ("--config", "ds/split.json")):
        first_split(cli, "tiles.csv", *earlier)
    first_split(cli, "tiles.csv", "--pin", "ds/split_manifest.csv", "--buffer", 0)
    assert cli("export", "tiles.csv", "--manifest", "ds", "--to", "gpkg", "-o", "ds").status == 0
    assert splits_in("ds") == first
    assert len(rows_of("ds/train.csv")) == list(first.values()).count("train")


def test_the_folder_may_lie_inside_the_dataset(cli):
    yolo(Path("data"))
    Path("data/images/up").symlink_to("..")
    for seed in (0, 1):
        assert cli("split", "data", "-o", "data/ds", "--seed", seed, "--overwrite", *QUICK).status == 0


def test_hot_does_not_remove_labels_that_lie_among_its_outputs(cli):
    steps = ("hot", "-o", hot_build(Path("build")), "--generate-splits", "--generate-stac", "--effort", 0.05)
    put(Path("config.yaml"), "split: {buffer_meters: 0}")
    assert cli(*steps, "--config", "config.yaml").status == 0
    labels = next(Path("build/project_1/labels").glob("OAM-*"))
    labels.replace("build/stac/project-1/labels.geojson")
    labels.symlink_to("../../stac/project-1/labels.geojson")
    before = state()
    run = cli(*steps, "--config", "config.yaml")
    assert (run.status, REFUSAL in run.err, state()) == (2, True, before)


def test_masks_that_a_dataset_finds_in_the_folder_are_inputs(cli):
    for number in range(12):
        picture(Path(f"data/images/train/img_{number}.png"))
        Path("data/masks/train").mkdir(parents=True, exist_ok=True)
        Image.new("L", (16, 16), number % 2).save(f"data/masks/train/img_{number}.png")
    first_split(cli, put(Path("data/data.yaml"), "train: images/train\nmasks_dir: masks\nnames: [a, b]\n"), "--copy")
    shutil.rmtree("data/masks/train")
    Path("data/masks/train").symlink_to(Path("ds/train/masks").absolute())
    assert_refused(cli, "split", "data/data.yaml", "--copy")
