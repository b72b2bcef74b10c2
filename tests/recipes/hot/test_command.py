import csv
import json
import shutil
from collections import Counter

import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
import yaml
from markdown_it import MarkdownIt
from support.clients import load_dataset, valid_collection, valid_geoparquet
from support.hot_builds import bounds, colour, feature, tile_id, town, two_towns, write_project

pytestmark = pytest.mark.usefixtures("short_searches")

SPLITS = ("train", "validation", "test")
STEPS = ("--generate-splits", "--generate-parquet", "--generate-stac")
CONFIG = "zoom: 19\nsplit:\n  buffer_meters: 60\n"


@pytest.fixture
def build(tmp_path):
    return two_towns(tmp_path / "build")


@pytest.fixture
def hot(cli, tmp_path):
    def run(*arguments, config=CONFIG, status=0):
        (tmp_path / "config.yaml").write_text(config, "utf-8")
        result = cli("hot", "--config", "config.yaml", "--output-dir", "build", "--effort", "0.05", *arguments)
        assert result.status == status, result.err
        return result

    return run


def stored(build):
    return json.loads((build / "splits.json").read_text())


def contents(folder, pattern="**/*"):
    return {file: file.read_bytes() for file in folder.glob(pattern) if file.is_file()}


def names(folder):
    return sorted(file.name for file in folder.iterdir())


def least_gap(tiles):
    boxes = geopandas.GeoSeries([shapely.box(*bounds(tile)) for tile in tiles], crs=4326)
    shapes, splits = boxes.to_crs(boxes.estimate_utm_crs()).to_numpy(), np.array(list(tiles.values()))
    return shapely.distance(shapes[:, None], shapes)[splits[:, None] != splits].min()


def shared_features(build, tiles):
    splits = {}
    for file in build.glob("project_*/labels/OAM-*"):
        for each in json.loads(file.read_text())["features"] if file.stem in tiles else ():
            splits.setdefault((each["properties"]["osm_type"], each["properties"]["osm_id"]), set()).add(
                tiles[file.stem]
            )
    return sum(len(found) > 1 for found in splits.values())


def manifest(folder):
    with (folder / "split_manifest.csv").open() as file:
        return {row["id"]: row["split"] for row in csv.DictReader(file)}


@pytest.mark.parametrize("method", ["search", "regions"])
def test_splits_keep_the_buffer_and_every_project_gives_to_every_split(hot, build, method):
    hot("--generate-splits", "--method", method)
    splits = stored(build)
    assert splits["settings"] == {
        "regions_per_project": 10,
        "validation_regions": 1,
        "test_regions": 1,
        "buffer_meters": 60,
        "exclude_shared_features": True,
    }
    assert sorted([*splits["tiles"], *splits["excluded"]]) == sorted(town(0, 26, 12, 0))
    assert set(splits["excluded"].values()) == {"buffer"}
    assert least_gap(splits["tiles"]) >= 60
    for project in build.glob("project_*"):
        assert {splits["tiles"].get(file.stem) for file in project.glob("chips/*")} >= set(SPLITS)


@pytest.mark.parametrize("exclude", ["true", "false", ""])
def test_shared_features_are_excluded_unless_the_config_says_otherwise(hot, build, exclude):
    config = f"split:\n  buffer_meters: 0\n  exclude_shared_features: {exclude}\n"
    hot("--generate-splits", "--method", "regions", config=config)
    splits = stored(build)
    assert bool(shared_features(build, splits["tiles"])) == (exclude == "false")
    assert set(splits["excluded"].values()) == (set() if exclude == "false" else {"shared_feature"})


def test_a_way_and_a_node_with_one_id_are_two_features(hot, tmp_path):
    tiles = [tile_id(x * 9, 0) for x in range(3)]
    labels = {
        tile: [feature(tile, 7, "house", kind)] for tile, kind in zip(tiles, ("way", "node", "relation"), strict=True)
    }
    write_project(tmp_path / "build", 1, labels)
    hot("--generate-splits", config="split: {buffer_meters: 0, regions_per_project: 3}")
    assert sorted(stored(tmp_path / "build")["tiles"].values()) == sorted(SPLITS)


def test_shares_come_from_the_region_counts_and_an_absent_buffer_is_estimated(hot, build):
    run = hot("--generate-splits", "--json", config="split: {regions_per_project: 8, test_regions: 2}")
    splits = stored(build)
    sizes = Counter(splits["tiles"].values())
    assert [sizes[split] / sizes.total() for split in SPLITS] == pytest.approx([5 / 8, 1 / 8, 2 / 8], rel=0.06)
    assert splits["settings"]["buffer_meters"] == json.loads(run.out)["buffer"]


def test_parquet_has_hots_schema_and_loads_with_its_images(hot, build, tmp_path):
    inputs = contents(build)
    hot(*STEPS)
    assert contents(build, "project_*/**/*") == inputs
    schema = pq.read_schema(build / "parquet" / "test.parquet")
    assert [(column.name, str(column.type)) for column in schema][2:] == [
        ("tile_id", "string"),
        *((name, "int32") for name in ("tile_x", "tile_y", "tile_z", "project_id")),
        *((name, "string") for name in ("project_url", "project_name", "country", "organisation", "imagery_url")),
        *(("feature_type", "string"), ("num_features", "int32")),
        *(("class_counts", "string"), ("label_geojson", "large_string")),
        *((f"bbox_{side}", "double") for side in ("west", "south", "east", "north")),
    ]
    shutil.copytree(build / "parquet", tmp_path / "hub" / "trees" / "parquet")
    shutil.copy(build / "dataset_card.md", tmp_path / "hub" / "trees" / "README.md")
    tiles, seen = stored(build)["tiles"], set()
    for split, rows in load_dataset(tmp_path / "hub" / "trees").items():
        for row in rows:
            tile, project = row["tile_id"], row["project_id"]
            labels = build / f"project_{project}" / "labels" / f"{tile}.geojson"
            kinds = [each["properties"]["tags"]["building"] for each in json.loads(labels.read_text())["features"]]
            assert tiles[tile] == split and row["image"].getpixel((0, 0)) == colour(tile, project)
            assert (row["mask"] is None) == bool(row["tile_x"] % 2)
            assert json.loads(row["label_geojson"]) == json.loads(labels.read_text())
            assert (json.loads(row["class_counts"]), row["num_features"]) == (Counter(kinds), len(kinds))
            assert [row[name] for name in schema.names[-4:]] == pytest.approx(bounds(tile), abs=1e-9)
            seen.add(labels)
    assert seen == {file for file in build.glob("project_*/labels/*") if file.stem in tiles}


def test_a_build_of_real_buildings_gives_valid_stac(hot, tmp_path, data):
    buildings = geopandas.read_file(data / "hot-banepa" / "osm_buildings.geojson")
    labels = {}
    with (data / "hot-banepa" / "tiles.csv").open() as file:
        for tile in (row["tile_id"] for row in csv.DictReader(file)):
            inside = buildings[["osm_id", "osm_type", "building", "geometry"]].clip(bounds(tile))
            labels[tile] = json.loads(inside.to_json(drop_id=True))["features"]
            for each in labels[tile]:
                each["properties"]["tags"] = {"building": each["properties"].pop("building")}
    build = tmp_path / "build"
    write_project(build, 17, labels)
    hot(*STEPS, config="split: {buffer_meters: 0}")
    tiles = stored(build)["tiles"]
    assert not shared_features(build, tiles)

    (item,) = valid_collection(build / "stac", data).get_items()
    assert (item.id, item.datetime.isoformat()) == ("project-17", "2024-03-01T10:20:30.500000+00:00")
    assert {split: item.properties[f"dataset:tiles_{split}"] for split in SPLITS} == Counter(tiles.values())
    listed = valid_geoparquet(item.assets["tiles"].get_absolute_href(), data)
    assert list(listed) == ["tile_id", "split", "project_id", "num_features", "class_counts", "geometry"]
    assert dict(zip(listed.tile_id, listed.split, strict=True)) == tiles
    as_parquet = valid_geoparquet(item.assets["labels_parquet"].get_absolute_href(), data)
    as_geojson = geopandas.read_file(item.assets["labels"].get_absolute_href())
    assert len(as_parquet) == sum(len(labels[tile]) for tile in tiles) > 500
    assert shapely.equals_exact(as_parquet.geometry.to_numpy(), as_geojson.geometry.to_numpy(), 1e-9).all()


def test_a_project_without_features_is_published(hot, build, data):
    write_project(build, 3, {tile_id(100 + x, 0): [] for x in range(3)})
    hot(*STEPS)
    assert valid_collection(build / "stac", data).get_item("project-3").properties["label:properties"] == ["class"]
    assert valid_geoparquet(build / "stac" / "project-3" / "labels.parquet", data).empty


def test_the_users_text_stays_text_in_the_card(hot, build):
    title = 'Trees: "big" #1\n---\n<script>alert(1)</script> | [x](http://x) *é*'
    card = {"title": title, "summary": "# Not a heading\n\n1. <b>Not</b> a list", "limitations": ["`a`", "---"]}
    hot("--generate-splits", "--generate-parquet", config=CONFIG + yaml.safe_dump({"card": card}))
    _, front, body = (build / "dataset_card.md").read_text("utf-8").split("---\n", 2)
    assert yaml.safe_load(front)["pretty_name"] == " ".join(title.split())
    page = MarkdownIt().enable("table").render(body)
    assert not any(tag in page for tag in ("<script", "<a ", "<em>", "<b>", "<code>", "<hr", "<ol"))
    assert page.count("<h1>") == 1 and "&lt;script&gt;alert(1)&lt;/script&gt; | [x](http://x) *é*" in page
    assert "method 'search' and seed 0" in body and "| Buffer | 60.0 m |" in body


def test_steps_run_alone_and_stale_outputs_go(hot, build):
    assert "--generate-splits" in hot("--generate-parquet", status=2).err
    for step in (*STEPS, "--generate-splits"):
        hot(step)
    (build / "parquet" / "notes.txt").write_text("mine")
    before = contents(build)
    assert "in no split" not in (build / "dataset_card.md").read_text("utf-8")
    assert {build / "parquet" / "train.parquet", build / "stac" / "collection.json"} <= set(before)

    assert "--overwrite" in hot(*STEPS, "--seed", 1, status=2).err
    assert contents(build) == before
    hot("--generate-splits", "--seed", 1, "--overwrite")
    assert {file.relative_to(build).as_posix() for file in set(before) ^ set(contents(build))} >= {
        *(f"parquet/{split}.parquet" for split in SPLITS),
        *("dataset_card.md", "stac/collection.json", "splits.previous.json"),
    }
    assert (build / "splits.previous.json").read_bytes() == before[build / "splits.json"]

    (build / "parquet" / "train-00001.parquet").write_text("stale")
    hot("--generate-parquet")
    assert names(build / "parquet") == ["notes.txt", "test.parquet", "train.parquet", "validation.parquet"]
    next(build.glob("project_1/labels/OAM-*")).write_text('{"type": "FeatureCollection", "features": []}')
    assert "earlier labels" in hot("--generate-stac").err
    assert names(build / "parquet") == ["notes.txt"]


def test_a_failed_run_leaves_the_build_as_it_was(hot, build):
    hot(*STEPS)
    damaged = [file for file in sorted(build.glob("project_2/labels/OAM-*")) if "Point" in file.read_text()][5:]
    for file in damaged:
        file.write_text(file.read_text().replace("Point", "Blob"))
    before, said = contents(build), hot(*STEPS, "--seed", 1, "--overwrite", status=2).err
    assert any(f"{file.name} holds a geometry that is not valid GeoJSON" in said for file in damaged)
    assert contents(build) == before and not list(build.glob(".*"))


def test_a_stored_split_must_fit_the_config_and_the_build(hot, build):
    hot("--generate-splits")
    assert "buffer_meters: 900" in hot("--generate-stac", config="split: {buffer_meters: 900}", status=2).err
    write_project(build, 3, {tile_id(99, 0): []})
    assert tile_id(99, 0) in hot("--generate-stac", status=2).err


def test_the_card_of_a_leaky_split_from_elsewhere_says_so(hot, build):
    tiles = {tile: SPLITS[at % 3] for at, tile in enumerate(town(0, 26, 12, 0))}
    splits = {"settings": {"buffer_meters": 60}, "tiles": tiles, "excluded": {}}
    (build / "splits.json").write_text(json.dumps(splits))
    hot("--generate-parquet", status=1)
    card = (build / "dataset_card.md").read_text("utf-8")
    assert "saved list" in card and "No leak" not in card and "| Least gap between two splits | 0.0 m |" in card


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("split: {buffer_metres: 900}", "Did you mean 'buffer_meters'"),
        ("split: {buffer_meters: -1}", "not negative"),
        ("split: {buffer_meters: .nan}", "not negative"),
        ("split: {test_regions: 0}", "from 1"),
        ("split: {regions_per_project: 4, test_regions: 3}", "no region for training"),
        ("split: {exclude_shared_features: maybe}", "true or false"),
        ("split:\nbuffer_meters: 900", "Indent"),
        ("Split: {buffer_meters: 900}", "as 'split'"),
        ("split: [1]", "key: value"),
        ("split: !!python/object:os.system {}", "not plain YAML"),
    ],
)
def test_a_bad_config_is_refused(hot, config, cause):
    assert cause in hot("--generate-splits", config=config, status=2).err


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        (f"labels/{tile_id(0, 0)}.geojson", "{", "not valid JSON"),
        (f"labels/{tile_id(0, 0)}.geojson", "[]", "not a GeoJSON FeatureCollection"),
        (f"labels/{tile_id(0, 0)} copy.geojson", "{}", "not named OAM"),
        ("labels/OAM-99-1-2.geojson", "{}", "give no place"),
        (f"chips/{tile_id(0, 0)}.tif", None, "no chip"),
        ("metadata.json", None, "feature_type"),
        ("metadata.json", '{"feature_type": "building"}', "needs a date"),
    ],
)
def test_a_bad_build_is_refused(hot, tmp_path, file, content, cause):
    write_project(tmp_path / "build", 1, town(0, 2, 2, 0))
    path = tmp_path / "build" / "project_1" / file
    path.unlink() if content is None else path.write_text(content)
    assert cause in hot(*STEPS, status=2).err


def test_a_build_without_features_asks_for_a_buffer(hot, tmp_path):
    write_project(tmp_path / "build", 1, {tile: [] for tile in town(0, 6, 6, 0)})
    assert "buffer_meters" in hot("--generate-splits", config="", status=2).err


def test_the_build_is_found_without_a_flag(cli, build, tmp_path):
    (tmp_path / "config.yaml").write_text(CONFIG)
    assert "at least one step" in cli("hot", "--config", "config.yaml").err
    assert "--output-dir" in cli("hot", "--config", "config.yaml", "--generate-splits").err
    (tmp_path / "config.yaml").write_text(CONFIG + "output_dir: build\n")
    assert cli("hot", "--config", "config.yaml", "--generate-splits", "--method", "regions").status == 0
    assert stored(build)["tiles"]


def test_split_and_audit_read_a_build(cli, hot, build, tmp_path):
    assert cli("split", build, "--effort", 0.05, "--no-report", "--to", "parquet").status == 0
    tiles = {tile: split for tile, split in manifest(tmp_path / "splits").items() if split != "dropped"}
    assert not shared_features(build, tiles)
    for split in ("train", "val", "test"):
        chips = (tmp_path / "splits" / split).glob("project_*/chips/*.tif")
        assert {chip.stem for chip in chips if chip.is_file()} == {tile for tile in tiles if tiles[tile] == split}
    row = load_dataset(tmp_path / "splits" / "parquet")["validation"][0]
    assert tiles[row["tile_id"]] == "val" and row["image"].size == (8, 8)

    hot("--generate-splits")
    assert cli("audit", build, "--buffer", "60m", "--no-report").status == 0
    assert cli("audit", build, "--buffer", "500m", "--no-report").status == 1


@pytest.mark.slow
def test_published_parquet_is_pooled_and_split_again(cli, hot, build, tmp_path):
    hot("--generate-splits", "--generate-parquet")
    files = sorted((build / "parquet").iterdir())
    assert cli("audit", build / "parquet", "--no-report").status == 0
    options = ("--buffer", "100m", "--effort", 0.05, "--no-report")
    assert cli("split", *files, *options, "-o", "known").status == 0
    for file in files:
        table = pq.read_table(file)
        for name in table.column_names[-4:]:
            table = table.set_column(table.column_names.index(name), name, pa.array(np.zeros(len(table))))
        pq.write_table(table, file)
    assert cli("split", build / "parquet", *options, "-o", "unknown").status == 0

    tiles = manifest(tmp_path / "unknown")
    assert tiles == manifest(tmp_path / "known") and set(tiles) == set(stored(build)["tiles"])
    kept = {tile: split for tile, split in tiles.items() if split != "dropped"}
    assert least_gap(kept) >= 100
    test = load_dataset(tmp_path / "unknown")["test"]
    assert set(test["project_id"]) == {1, 2} and test.column_names == table.column_names


def test_one_tile_in_two_published_splits_is_a_leak(cli, hot, build):
    hot("--generate-splits", "--generate-parquet")
    train, test = (pq.read_table(build / "parquet" / f"{split}.parquet") for split in ("train", "test"))
    again = train.slice(0, 1).set_column(6, "project_id", pa.array([9], pa.int32()))
    pq.write_table(pa.concat_tables([test, again]), build / "parquet" / "test.parquet")
    assert cli("audit", build / "parquet", "--no-report").status == 1


@pytest.mark.slow
@pytest.mark.parametrize(("metres", "status"), [(150, 0), (500_000, 3)])
def test_advice_names_the_keys_of_the_config_and_no_flag_of_split(build, hot, metres, status):
    run = hot("--generate-splits", config=f"split:\n  buffer_meters: {metres}\n", status=status)
    assert "--" not in run.out + run.err
    assert not status or "about buffer_meters: " in run.err
