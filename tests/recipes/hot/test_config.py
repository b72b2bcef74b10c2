"""The keys of HOT's config that shape what is published, and its rules for folders and small projects."""

import json
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml
from support.clients import valid_collection
from support.hot_builds import feature, tile_id, town, write_project

pytestmark = pytest.mark.usefixtures("short_searches")

STEPS = ("--generate-splits", "--generate-parquet", "--generate-stac")
BUILD = Path("dataset")


@pytest.fixture
def hot(cli):
    def run(config, *steps, status=0):
        Path("config.yaml").write_text(config + "\nsplit: {buffer_meters: 0}\n", "utf-8")
        result = cli("hot", "--config", "config.yaml", "--effort", 0.05, *(steps or STEPS))
        assert result.status == status, result.err
        return result

    return run


def sparse_town(left, count, labelled):
    tiles = [tile_id(left + n // 10, n % 10) for n in range(count)]
    return {tile: [feature(tile, left * 1000 + n, "house")] * labelled(n) for n, tile in enumerate(tiles)}


def read(name):
    return (BUILD / name).read_text("utf-8")


def test_hots_default_folder_is_found(hot):
    write_project(BUILD, 1, town(0, 5, 5, 0))
    hot("", "--generate-splits")
    assert json.loads(read("splits.json"))["tiles"]


@pytest.mark.parametrize(("ratio", "empty"), [(0, [0, 0]), (0.58, [29, 10]), (2, [100, 10])])
def test_negative_ratio_caps_each_projects_empty_tiles(hot, ratio, empty):
    write_project(BUILD, 1, sparse_town(0, 200, lambda n: n % 4 == 0))
    write_project(BUILD, 2, sparse_town(100, 100, lambda n: n % 10 > 0))
    hot("", "--generate-splits")
    before = read("splits.json")
    hot(f"negative_ratio: {ratio}")
    assert read("splits.json") == before
    splits = json.loads(before)["tiles"]

    rows = pq.read_table(BUILD / "parquet").to_pylist()
    sizes = Counter((row["project_id"], row["num_features"]) for row in rows)
    assert [sizes[1, 1], sizes[2, 1], sizes[1, 0], sizes[2, 0]] == [50, 90, *empty]
    offered = Counter(splits[tile] for tile, labels in sparse_town(0, 200, lambda n: n % 4 == 0).items() if not labels)
    kept = Counter(splits[row["tile_id"]] for row in rows if row["project_id"] == 1 and not row["num_features"])
    assert all(abs(kept[split] - count * empty[0] / 150) <= 1 for split, count in offered.items())
    in_stac = [pq.read_table(file)["tile_id"].to_pylist() for file in BUILD.glob("stac/*/tiles.parquet")]
    assert sorted(tile for each in in_stac for tile in each) == sorted(row["tile_id"] for row in rows)
    assert f"| Tiles | {len(rows)} |" in read("dataset_card.md")
    assert f"leaves out {300 - len(rows)}," in read("dataset_card.md")


def test_negative_ratio_may_not_empty_a_split(hot):
    write_project(BUILD, 1, sparse_town(0, 50, lambda n: n == 0))
    assert "leaves no tile in" in hot("negative_ratio: 0", status=3).err
    assert not (BUILD / "parquet").exists()


@pytest.mark.parametrize("version", ["0.1.0", "1.10", "2024-05_a"])
def test_the_version_is_published_as_it_was_typed(hot, version):
    write_project(BUILD, 1, town(0, 5, 5, 0))
    hot(f"dataset_version: {version}")
    assert f"| Version | {version} |" in read("dataset_card.md").splitlines()
    assert json.loads(read("stac/collection.json"))["version"] == version


def test_imagery_and_labels_are_credited(hot, data):
    write_project(BUILD, 1, town(0, 5, 5, 0))
    hot("card: {tasks: [detection]}")
    card, collection = read("dataset_card.md"), valid_collection(BUILD / "stac", data)
    assert "| Imagery | OpenAerialMap | contributors of Open Imagery Network | CC-BY-4.0 |" in card
    assert "| Labels | OpenStreetMap | OpenStreetMap contributors | ODbL-1.0 |" in card
    assert yaml.safe_load(card.split("---\n")[1])["license"] == ["cc-by-4.0", "odbl"]
    assert collection.license == "ODbL-1.0"
    assert [link.title for link in collection.get_links("license")] == ["Imagery: CC-BY-4.0", "Labels: ODbL-1.0"]
    assert collection.get_item("project-1").properties["label:tasks"] == ["detection"]


@pytest.mark.parametrize(
    ("source", "row"),
    [
        ("{name: Sandbox, attribution: Its <b>mappers}", r"Sandbox | Its \<b\>mappers | ODbL-1.0"),
        ("{name: Sandbox, license: CC0-1.0}", "Sandbox | Sandbox | CC0-1.0"),
        ("Sandbox", "Sandbox | Sandbox | ODbL-1.0"),
    ],
)
def test_another_label_source_takes_the_credit(hot, source, row):
    write_project(BUILD, 1, town(0, 5, 5, 0))
    hot(f"card:\n  label_source: {source}")
    assert f"| Labels | {row} |" in read("dataset_card.md")
    assert json.loads(read("stac/collection.json"))["license"] == row.split()[-1]
    for name in ("dataset_card.md", "stac/collection.json", "stac/project-1/project-1.json"):
        assert "Sandbox" in read(name) and "openstreetmap" not in read(name).lower()


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("negative_ratio: -1", "not negative"),
        ("Negative-Ratio: 1", "as 'negative_ratio'"),
        ("dataset_version: '1 | <b>'", "as in 0.1.0"),
        ("card: {label_source: [a]}", "'name:'"),
        ("label_source: a", "under 'card:'"),
    ],
)
def test_a_bad_value_is_refused(hot, config, cause):
    assert cause in hot(config, status=2).err


@pytest.mark.parametrize("method", ["search", "regions"])
def test_a_project_with_fewer_tiles_than_regions_goes_to_train(hot, method):
    write_project(BUILD, 1, town(0, 6, 6, 0))
    small = {project: town(50 * project, 2, 2, project) for project in range(2, 12)}
    for project, labels in small.items():
        write_project(BUILD, project, labels)
    hot("", "--generate-splits", "--method", method)
    splits = json.loads(read("splits.json"))["tiles"]
    assert {splits[tile] for labels in small.values() for tile in labels} == {"train"}
    assert set(splits.values()) == {"train", "validation", "test"}


def test_the_search_still_splits_a_build_of_small_projects_alone(hot):
    for project in range(1, 11):
        write_project(BUILD, project, town(50 * project, 2, 2, project))
    hot("", "--generate-splits")
    assert Counter(json.loads(read("splits.json"))["tiles"].values()) == {"train": 32, "validation": 4, "test": 4}
