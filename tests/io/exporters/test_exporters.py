import csv
import json
from collections import Counter

import geopandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from support.clients import load_dataset, valid_collection, valid_geoparquet
from support.hot_builds import picture

pytestmark = pytest.mark.usefixtures("short_searches")

QUICK = ("--no-report", "--effort", 0.05)


@pytest.fixture
def split(cli, tmp_path):
    """Run a split, and return its manifest."""

    def run(*arguments):
        result = cli("split", *arguments, *QUICK)
        assert result.status == 0, result.err
        with (tmp_path / "splits" / "split_manifest.csv").open(encoding="utf-8") as file:
            return {row["id"]: row["split"] for row in csv.DictReader(file)}

    return run


@pytest.fixture
def hub(tmp_path):
    return lambda: load_dataset(tmp_path / "splits" / "parquet")


def write_tiles(path, west=10.0, **extra):
    """A 12 by 10 grid of tiles 0.001 degrees across, whose column is also the number of their oaks."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["tile", "bbox_west", "bbox_south", "bbox_east", "bbox_north", "n_oak", "n_fir", *extra])
        for x in range(12):
            for y in range(10):
                left, right = ((west + at / 1000 + 180) % 360 - 180 for at in (x, x + 1))
                box = (round(left, 6), y / 1000, round(right, 6), (y + 1) / 1000)
                writer.writerow([f"{x:02}{y:02}", *box, x, y % 2, *(value(x) for value in extra.values())])
    return path, "--id", "tile", "--counts", "n_*", "--buffer", "100m"


def in_split(manifest, name):
    return {item for item, split in manifest.items() if split == {"validation": "val"}.get(name, name)}


def test_boxes_in_a_table_become_a_row_per_image(split, hub, tmp_path):
    (tmp_path / "images").mkdir()
    lines = ["image_path,xmin,ymin,xmax,ymax,label,site"]
    for number in range(20):
        (tmp_path / "images" / f"{number}.png").write_bytes(picture((number, 0, 0), "PNG"))
        boxes = [f"{at},1,5,6.5" for at in range(number % 3)] or ["0,0,0,0"]
        lines += [f"{number}.png,{box},tree,00{number}" for box in boxes]
    (tmp_path / "boxes.csv").write_text("\n".join(lines))
    manifest = split("boxes.csv", "--to", "parquet")
    assert list(hub()) == ["train", "validation", "test"]
    for name, rows in hub().items():
        assert sorted(rows["image_path"]) == sorted(in_split(manifest, name))
        for row in rows:
            number = row["image"].getpixel((0, 0))[0]
            assert (row["image_path"], row["site"]) == (f"{number}.png", f"00{number}")
            assert row["objects"]["xmin"] == list(range(number % 3))
            assert row["objects"]["label"] == ["tree"] * (number % 3)


def test_coco_keeps_its_boxes_and_its_empty_images(split, hub, tmp_path):
    images = [{"id": n, "file_name": f"{n}.png", "width": 8, "height": 8} for n in range(12)]
    boxes = [{"id": n, "image_id": n // 2, "category_id": 1, "bbox": [n, 0, 2, 2]} for n in range(20)]
    (tmp_path / "coco").mkdir()
    for image in images:
        (tmp_path / "coco" / image["file_name"]).write_bytes(picture((image["id"], 0, 0), "PNG"))
    document = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "car"}]}
    (tmp_path / "coco" / "labels.json").write_text(json.dumps(document))
    split("coco/labels.json", "--to", "parquet")
    found = {row["image"].getpixel((0, 0))[0]: row["objects"]["bbox"] for rows in hub().values() for row in rows}
    assert found == {n: [box["bbox"] for box in boxes if box["image_id"] == n] for n in range(12)}


@pytest.mark.parametrize("form", ["struct", "binary", "path"])
def test_a_parquets_images_decode(split, hub, tmp_path, form):
    pictures = [picture((number, 0, 0), "PNG") for number in range(20)]
    for number, content in enumerate(pictures if form == "path" else ()):
        (tmp_path / f"{number}.png").write_bytes(content)
    images = [{"bytes": None if form == "path" else each, "path": f"{n}.png"} for n, each in enumerate(pictures)]
    column = pictures if form == "binary" else pa.array(images, pa.struct({"bytes": pa.binary(), "path": pa.string()}))
    pq.write_table(pa.table({"id": range(20), "image": column, "label": ["a", "b"] * 10}), tmp_path / "in.parquet")
    manifest = split("in.parquet", "--to", "parquet")
    for file in tmp_path.glob("*.png"):
        file.unlink()
    for name, rows in hub().items():
        assert {str(row["image"].getpixel((0, 0))[0]) for row in rows} == in_split(manifest, name)


def test_objects_from_a_second_file_come_as_counts(split, hub, tmp_path):
    (tmp_path / "plots.csv").write_text("id\n" + "".join(f"p{n}\n" for n in range(10)))
    (tmp_path / "trees.csv").write_text("plot,label\n" + "".join(f"p{n},oak\n" * n for n in range(10)))
    split("plots.csv", "--labels", "trees.csv", "--labels-id", "plot", "--to", "parquet")
    found = {row["id"]: json.loads(row["class_counts"]) for rows in hub().values() for row in rows}
    assert found == {f"p{n}": {"oak": n} if n else {} for n in range(10)}


def test_the_card_states_the_method_and_figures_also_after_export(cli, split, hub, tmp_path):
    arguments = write_tiles(tmp_path / "tiles.csv")
    manifest = split(*arguments, "--to", "parquet", "--method", "regions", "--seed", 3)
    assert {name: set(rows["tile"]) for name, rows in hub().items()} == {
        name: in_split(manifest, name) for name in ("train", "validation", "test")
    }
    assert hub()["test"].features["n_oak"].dtype == "int64"
    assert cli("export", "tiles.csv", "--manifest", "splits", "--to", "parquet", "--no-report").status == 0
    sizes = Counter(manifest.values())
    for folder in ("splits", "export"):
        card = (tmp_path / folder / "parquet" / "README.md").read_text("utf-8")
        assert "method 'regions' and seed 3" in card and "| Buffer | 100.0 m |" in card
        assert "| items | {train} | {val} | {test} | {dropped} |".format(**sizes) in card


def test_a_folds_training_side_leaves_out_its_buffer(split, hub, tmp_path):
    manifest = split(*write_tiles(tmp_path / "tiles.csv"), "--folds", 3, "--to", "parquet")
    with (tmp_path / "splits" / "fold_exclusions.csv").open() as file:
        cuts = list(csv.DictReader(file))
    fold = cuts[0]["fold"]
    train, test = (set(hub()[f"{fold}_{side}"]["tile"]) for side in ("train", "test"))
    assert test == in_split(manifest, fold)
    assert train == set(manifest) - test - {cut["id"] for cut in cuts if cut["fold"] == fold}


@pytest.mark.parametrize("west", [10, 179.9945])
def test_footprints_come_with_their_split_dropped_ones_included(split, tmp_path, data, west):
    manifest = split(*write_tiles(tmp_path / "tiles.csv", west), "--to", "geoparquet", "--to", "gpkg")
    assert "dropped" in manifest.values()
    folder = tmp_path / "splits"
    for layer in (
        valid_geoparquet(folder / "footprints.parquet", data),
        geopandas.read_file(folder / "footprints.gpkg"),
    ):
        assert dict(zip(layer["id"], layer.split, strict=True)) == manifest
        assert layer.crs.is_geographic and abs(layer.total_bounds).max() <= 180
        assert shapely.area(layer.geometry.to_numpy()) == pytest.approx(1e-6)
        tile = layer.set_index("id").loc["0301"]
        assert json.loads(tile.class_counts) == {"oak": 3, "fir": 1} and tile.objects == 4
        assert tile.geometry.bounds[:2] == pytest.approx((west + 0.003, 0.001))


def test_a_plane_is_not_passed_off_as_earth(cli, split, tmp_path, data):
    arguments = (*write_tiles(tmp_path / "tiles.csv")[:-1], "0", "--crs", "none")
    split(*arguments, "--to", "geoparquet", "--to", "gpkg")
    assert valid_geoparquet(tmp_path / "splits" / "footprints.parquet", data).crs is None
    assert geopandas.read_file(tmp_path / "splits" / "footprints.gpkg").crs is None
    assert "on Earth" in cli("split", *arguments, "--to", "stac", *QUICK).err


@pytest.mark.parametrize("given", [(), ("--datetime", "flown"), ("--datetime", "2020-05-01/2020-05-12")])
def test_stac_has_an_item_for_each_split(split, tmp_path, data, given):
    column = {"flown" if given else "Date": lambda x: f"2020-05-{x + 1:02}"}
    manifest = split(*write_tiles(tmp_path / "tiles.csv", 179.9945, **column), "--to", "stac", *given)
    items = {item.id: item for item in valid_collection(tmp_path / "splits" / "stac", data).get_items()}
    roles = {name: item.properties["ml-aoi:split"] for name, item in items.items()}
    assert roles == {"train": "train", "val": "validate", "test": "test"}
    for name, item in items.items():
        labels = geopandas.read_file(item.assets["labels"].get_absolute_href())
        columns = [int(tile[:2]) for tile in labels["id"]]
        assert set(labels["id"]) == in_split(manifest, name)
        assert shapely.geometry.shape(item.geometry).area == pytest.approx(len(labels) * 1e-6)
        assert {"name": "oak", "count": sum(columns)} in item.properties["label:overviews"][0]["counts"]
        last = 12 if "/" in "".join(given) else max(columns) + 1
        assert item.properties["end_datetime"] == f"2020-05-{last:02}T23:59:59Z"


def test_stac_invents_no_date(split, tmp_path, data):
    manifest = split(*write_tiles(tmp_path / "tiles.csv"), "--to", "stac", "--ratios", "train=6,calibration=2,test=2")
    collection = valid_collection(tmp_path / "splits" / "stac", data)
    assert collection.extent.temporal.intervals == [[None, None]] and not list(collection.get_items())
    roles = {name: asset.extra_fields.get("ml-aoi:split") for name, asset in collection.assets.items()}
    assert roles == {"train": "train", "calibration": None, "test": "test"}
    assert set(geopandas.read_file(collection.assets["test"].get_absolute_href())["id"]) == in_split(manifest, "test")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--to", "geopackage"), "expected one of"),
        (("--to", "gpkg", "--no-locations"), "needs locations"),
        (("--to", "stac", "--buffer", "0", "--datetime", "01/02/2024"), "--datetime 01/02/2024"),
    ],
)
def test_refusals_write_nothing(cli, tmp_path, options, cause):
    run = cli("split", *write_tiles(tmp_path / "tiles.csv")[:-2], *options, *QUICK)
    assert run.status == 2 and cause in run.err and not (tmp_path / "splits").exists()


@pytest.mark.slow
def test_every_file_of_the_geoparquet_spec_is_exported(cli, tmp_path, data):
    files = sorted((data / "geoparquet-spec").rglob("*.parquet"))
    assert len(files) == 22
    for number, file in enumerate(files):
        given = geopandas.read_parquet(file)
        key = "col" if "col" in given else "name"
        given = given[shapely.get_num_coordinates(given.geometry.to_numpy()) > 0]
        names = given[key].astype(str)
        (tmp_path / "manifest.csv").write_text("id,split\n" + "".join(f"{name},train\n" for name in names))
        where = ("--where", f"col in ({', '.join(names)})") if key == "col" else ()
        targets = [word for name in ("parquet", "geoparquet", "gpkg", "stac") for word in ("--to", name)]
        options = ("--id", key, *where, "--manifest", "manifest.csv", "--datetime", "2020", "--no-report")
        run = cli("export", file, *options, *targets, "-o", number)
        assert run.status == 0, (file, run.err)

        folder = tmp_path / str(number)
        assert geopandas.read_parquet(folder / "parquet" / "data").geom_equals(given.reset_index(drop=True)).all()
        footprints = valid_geoparquet(folder / "footprints.parquet", data).set_index("id").geometry[names]
        for measure in (shapely.bounds, shapely.area):
            assert measure(footprints.to_numpy()) == pytest.approx(measure(given.geometry.to_numpy()), abs=0.01)
        assert len(geopandas.read_file(folder / "footprints.gpkg")) == len(given)
        assert valid_collection(folder / "stac", data).get_item("train")
