"""One group, class or id that is spelt in several ways."""

import json
import logging

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import trainer_datasets as trainers
from support.table_builders import counts_of, facts, read

import geomoat
from geomoat.compute.sparse import components_of_keys
from geomoat.ingest import spelling

pytestmark = pytest.mark.usefixtures("short_searches")

ALIKE = [
    ["Site 1", "site 1", "SITE\u00a01", "Site  1", "site_1", "Site-01", "site1", "Site #1", "Site\u200b 1"],
    ["1", "0001", "1.0", "\uff11"],
    ["São Tomé", "SAO TOME", "sao_tome"],
    ["2021-06-13", "13/06/2021", "13.6.21", "June 13, 2021", "20210613", "2021-06-13 00:00:00", "13-Jun-21"],
    ["2021-06-01", "01/06/2021"],
    ["2021-06-13", "13/06/2021", "06/13/2021"],
    ["a", "A"],
]
APART = [
    ["1.5", "1.05", "15", "1-5", "1.50", "-15", "150"],
    ["t_1_23", "t_12_3", "t_-1_23", "t_1_-23", "t_123"],
    ["01/02/2021", "02/01/2021"],
    ["1-13-03", "13-1-03", "1-2-03", "2-1-03"],
    ["C", "C-", "C+"],
]


def table(**columns):
    return pd.DataFrame({"id": [f"r{n:03}" for n in range(len(next(iter(columns.values()))))], **columns})


def groups(thing, **options):
    return components_of_keys(read(thing, **options).links).tolist()


@pytest.mark.parametrize("names", ALIKE)
def test_a_group_spelt_in_several_ways_is_one(names, caplog):
    with caplog.at_level(logging.INFO, "geomoat"):
        assert groups(table(site=[*names, "other"]), group="site") == [0] * len(names) + [1]
    assert "Names in site are spelt in more than one way" in caplog.text


@pytest.mark.parametrize("names", APART)
def test_different_groups_stay_apart(names):
    assert groups(table(site=names), group="site") == list(range(len(names)))


def test_each_column_of_a_pair_and_the_capture_of_a_pattern():
    pairs = table(site=["A 1", "a_1", "a1", None], day=["2021-06-13", "13/06/2021", "14/06/2021", "14/06/2021"])
    assert groups(pairs, group="site*day") == [0, 0, 1, 2]
    crops = pd.DataFrame({"id": ["Scene01-a", "scene1-b", "scene2-a"]})
    assert groups(crops, group_pattern="(.*)-") == [0, 0, 1]


def test_an_audit_finds_a_group_under_both_spellings(cli):
    table(site=["Site 1", "site 1", "Site 2"], split=["train", "test", "train"]).to_csv("a.csv", index=False)
    assert cli("audit", "a.csv", "--group", "site", "--no-report").status == 1


@pytest.mark.parametrize(
    ("ids", "expected"),
    [(["IMG_1.jpg", "img_1.JPG", "img_01.jpg"], [0, 1, 0]), (["Plot 1", "plot_01", "plot 2"], [0, 1, 0])],
)
def test_ids_of_objects_that_differ_in_spelling_are_linked(ids, expected):
    assert groups(pd.DataFrame({"key": ids * 2, "class": "oak"}), id="key") == expected


def test_features_are_joined_unless_they_are_random_codes():
    assert read(table(tree=["Way/1", "way/1", "way/2"]), feature_id="tree").features.shape[1] == 2
    codes = ["aB3x", "Ab3X", "ab3x", "AB3X", "q-Zr", "q_Zr"]
    assert read(table(tree=codes), feature_id="tree").features.shape[1] == 6
    hashes = ["3a01b2c", "3a1b02c", "3A1B02C"]
    assert read(table(tree=hashes), feature_id="tree").features.shape[1] == 2


def test_classes_take_their_commonest_spelling():
    catalog = read(table(label=["oak", "OAK", "oak", "Red fir", "red_fir", "Red fir", "dąb", "dab", "Bw", "BW"]))
    totals = dict(zip(catalog.classes, catalog.counts.sum(axis=0).tolist(), strict=True))
    assert totals == {"oak": 3, "Red fir": 3, "dąb": 1, "dab": 1, "Bw": 1, "BW": 1}


def test_classes_of_count_columns_and_of_several_files():
    assert counts_of(read(table(n_oak=[2], n_OAK=[1]), counts="n_*")) == {"r000": {"oak": 3}}
    files = [table(label=["oak"]), pd.DataFrame({"id": ["R000"], "label": ["OAK"]})]
    assert counts_of(read(table(x=[1]), labels=files, labels_id="id")) == {"r000": {"oak": 2}}


def test_classes_that_one_file_declares_stay_apart(tmp_path):
    def coco(name, numbers, *classes):
        document = trainers.coco(numbers)
        for category, new in zip(document["categories"], classes, strict=False):
            category["name"] = new
        trainers.write_json(tmp_path / name, document)
        return tmp_path / name

    assert {"car", "CAR"} <= set(read(coco("a.json", range(9), "car", "CAR")).classes)
    pooled = read(coco("a.json", range(9), "car"), coco("b.json", range(9, 18), "CAR"))
    assert len({"car", "CAR"} & set(pooled.classes)) == 1


def test_classes_that_a_class_label_declares_stay_apart(tmp_path):
    features = {"info": {"features": {"label": {"names": ["car", "CAR"], "_type": "ClassLabel"}}}}
    stored = pa.table({"id": ["a", "b"], "label": [0, 1]}, metadata={"huggingface": json.dumps(features)})
    pq.write_table(stored, tmp_path / "train.parquet")
    assert read(tmp_path).classes == ("CAR", "car")


def test_projects_attributes_and_restrictions():
    plots = table(site=["North 1", "north_1", "North 1", "South"] * 10)
    expected = ["North 1", "North 1", "North 1", "South"] * 10
    assert read(plots, within="site").projects.to_pylist() == expected
    assert read(plots, balance="site").attributes["site"].to_pylist() == expected
    only = ["test:site=NORTH 1", "train:site=south"]
    assert geomoat.split(plots, ratios="train=25,test=75", only=only).outcome.partition.sizes["test"] == 30


def test_row_order_changes_nothing():
    random, names = np.random.default_rng(0), [name for names in ALIKE + APART for name in names]
    rows = table(site=random.choice(names, 200), label=random.choice(names, 200))
    found = [facts(read(rows.sample(frac=1, random_state=seed), group="site")) for seed in range(4)]
    assert all(each == found[0] for each in found)


def test_the_short_cut_for_regular_names_misses_no_pair():
    random = np.random.default_rng(0)
    for _ in range(300):
        names = pa.array(sorted({"t{}_{}".format(*random.choice(["0", "1", "01", "00", "10"], 2)) for _ in range(3)}))
        assert len(set(spelling.same_group(names))) == len(spelling.keys(names).unique())


def test_a_frame_spelt_in_two_ways_is_one(cli):
    table(scene=["Scene 1", "scene_1"], x=[0, 10], y=0, split=["train", "test"]).to_csv("a.csv", index=False)
    assert cli("audit", "a.csv", "--xy", "x,y", "--frame", "scene", "--size", "64px", "--no-report").status == 1
