"""Labels that Parquet keeps outside plain columns, and the shards that a card's config names."""

import csv
import json
from collections import Counter
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from support.clients import load_dataset
from support.trainer_datasets import manifest, put, rows

import geomoat
from geomoat.io.formats import open_source
from geomoat.model.errors import InputError

pytestmark = pytest.mark.usefixtures("short_searches")

NAMES = ["car", "van", "bus"]
OBJECTS = [[n % 3] * (n % 4) + [0] * (n % 5 == 0) for n in range(30)]
TOTALS = Counter(NAMES[number] for each in OBJECTS for number in each)


def plots(count=30, **columns):
    lon, lat = np.random.default_rng(0).uniform(0, 0.1, (2, count))
    return pa.table({"id": [f"p{n}" for n in range(count)], "lon": 19 + lon, "lat": 52 + lat, **columns})


def save(table, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)


def card(root, **metadata):
    put(Path(root, "README.md"), f"---\n{yaml.safe_dump(metadata)}---\n")


def totals():
    with Path("splits/split_summary.csv").open(encoding="utf-8-sig") as file:
        found = list(csv.DictReader(file))
    return {name: sum(int(row[name]) for row in found) for name in found[0] if name in NAMES}


def split(*inputs, **options):
    return geomoat.split(*inputs, buffer=0, effort=0.05, no_report=True, output_dir="splits", **options)


def written():
    return pa.concat_tables(map(pq.ParquetFile.read, map(pq.ParquetFile, Path("splits").rglob("*.parquet"))))


def by_id(table, *columns):
    return {row["id"]: [row[name] for name in columns] for row in table.to_pylist()}


def declaring(table, **features):
    return table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})


@pytest.fixture(autouse=True)
def in_empty_folder(monkeypatch, tmp_path):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def detections(form):
    label = {"names": NAMES, "_type": "ClassLabel"}
    if form == "struct of lists":
        values = [{"bbox": [[0, 0, 1, 1]] * len(each), "category": each} for each in OBJECTS]
        return declaring(plots(objects=values), objects={"category": {"feature": label, "_type": "List"}})
    if form == "names":
        return plots(objects=[[{"area": 1, "label": NAMES[n]} for n in each] or None for each in OBJECTS])
    values = [[{"bbox": [0, 0, 1, 1], "category": number} for number in each] for each in OBJECTS]
    feature = [{"category": label}] if form == "older datasets" else {"feature": {"category": label}, "_type": "List"}
    return declaring(plots(objects=values), objects=feature)


@pytest.mark.parametrize("form", ["list of structs", "older datasets", "names", "struct of lists"])
@pytest.mark.parametrize("place", ["shards", "file", "memory"])
def test_objects_are_counted_in_any_form_and_written_as_they_were(form, place):
    table = detections(form)
    save(table[:11], "set/a.parquet")
    save(table[11:], "set/b.parquet")
    save(table, "one.parquet")
    split({"shards": "set", "file": "one.parquet", "memory": table}[place])
    assert totals() == TOTALS
    assert written().column_names == table.column_names
    assert by_id(written(), "objects") == by_id(table, "objects")


def test_objects_of_other_libraries_tables_are_counted():
    import datasets

    table = detections("names")
    for frame in (pl.from_arrow(table), table.to_pandas(), datasets.Dataset(table)):
        split(frame, overwrite=True)
        assert totals() == TOTALS


@pytest.mark.parametrize("withheld", ["no column", "null", "minus one"])
def test_a_test_set_without_labels_is_left_out(withheld):
    table = detections("list of structs")
    test = table[20:].drop_columns("objects")
    if withheld == "null":
        test = test.append_column("objects", pa.nulls(10, table["objects"].type))
    if withheld == "minus one":
        table = declaring(plots(label=[0, 1] * 10 + [-1] * 10), label={"names": NAMES, "_type": "ClassLabel"})
        test = table[20:]
    save(table[:20], "set/train.parquet")
    save(test, "set/test.parquet")
    dropped = [row for row in split("set").manifest.to_pylist() if row["split"] == "dropped"]
    assert {row["id"]: row["reason"] for row in dropped} == dict.fromkeys(test["id"].to_pylist(), "unlabelled")


WRITERS = {
    "pyarrow": lambda table, keys: pq.write_to_dataset(table, "set", keys),
    "pandas": lambda table, keys: table.to_pandas().to_parquet("set", partition_cols=keys),
    "polars": lambda table, keys: pl.from_arrow(table).write_parquet("set", partition_by=keys),
    "duckdb": lambda table, keys: duckdb.from_arrow(table).write_parquet("set", partition_by=keys),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_partitions_are_columns_and_are_written(writer):
    labels = ["oak", "świerk / 50%=a", None] * 10
    table = plots(label=labels, year=[2020, 2021] * 15, code=["0081"] * 15 + ["7"] * 15)
    WRITERS[writer](table, ["label", "year", "code"])
    split("set", where="year = 2021")
    expected = by_id(table[1::2], "label", "year", "code")
    assert by_id(written(), "label", "year", "code") == expected
    assert {"oak", labels[1]} <= set(pd.read_csv("splits/split_summary.csv").columns)
    assert sorted(pd.read_parquet("splits/data")["id"]) == sorted(expected)


def test_partitions_are_read_from_an_address():
    pq.write_to_dataset(plots(label=["car", "van"] * 15), "set", ["label"])
    split(Path("set").absolute().as_uri())
    assert totals() == {"car": 15, "van": 15}


def test_partitions_reach_every_output_and_load_under_a_card_that_omits_them():
    table = plots(label=["car", "van"] * 15)
    pq.write_to_dataset(table, "set/data", ["label"])
    stored = {"id": "string", "lon": "float64", "lat": "float64"}
    card("set", dataset_info={"features": [{"name": name, "dtype": kind} for name, kind in stored.items()]})
    split("set", to="parquet")
    for folder in ("splits", "splits/parquet"):
        parts = load_dataset(Path(folder).absolute()).values()
        assert {row["id"]: [row["label"]] for part in parts for row in part} == by_id(table, "label")


@pytest.mark.parametrize("pattern", ["label=*", "label=*/*.parquet"])
def test_partitions_that_are_named_one_by_one_keep_their_column(pattern):
    pq.write_to_dataset(plots(label=["car", "van"] * 15), "set", ["label"])
    split(*Path("set").glob(pattern))
    assert totals() == {"car": 15, "van": 15} == Counter(written()["label"].to_pylist())


@pytest.mark.parametrize("name", ["part-{i}.parquet", "part-0000{i}-of-00001.parquet"])
def test_a_split_partition_is_the_given_split(cli, name):
    pq.write_to_dataset(plots(split=["train"] * 24 + ["test"] * 6), "set", ["split"], basename_template=name)
    assert cli("audit", "set", "--buffer", "100km", "--no-report").status == 1
    split("set", keep="test")
    assert manifest()["test"] >= {f"p{n}" for n in range(24, 30)}


@pytest.fixture
def two_configs():
    table = plots(40)
    for number, name in enumerate(("rgb/train", "rgb/test", "sar/train", "rgb/old/train")):
        save(table.slice(10 * number, 10), f"set/{name}.parquet")


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"data_dir": "sar"}, {"train": 10}),
        ({"data_dir": "./rgb/"}, {"train": 20, "test": 10}),
        ({"data_dir": "rgb", "data_files": [{"split": "extra", "path": "train*"}]}, {"extra": 10}),
        ({"data_dir": "rgb", "data_files": "*.parquet"}, {"train": 10, "test": 10}),
        ({"data_files": "rgb/**/train.parquet"}, {"train": 20}),
        ({"data_files": ["sar/*", "rgb/test.parquet"]}, {"train": 10, "test": 10}),
        ({"data_files": [{"split": "test", "path": "*/train.parquet"}]}, {"test": 20}),
        ({"data_files": {"validation": "sar/*", "test": ["rgb/old/*", "rgb/te*"]}}, {"val": 10, "test": 20}),
    ],
)
def test_only_the_default_configs_files_are_read(two_configs, config, expected):
    card("set", configs=[{"config_name": "all", "data_files": "**"}, {"config_name": "b", "default": True, **config}])
    assert {name: count for (name,), count in rows(Path("set"), "split").items()} == expected
    if not isinstance(config.get("data_files"), dict):  # `datasets` takes a mapping only as an argument
        parts = load_dataset(Path("set").absolute()).values()
        assert {name for (name,) in rows(Path("set"), "id")} == {name for part in parts for name in part["id"]}


def test_configs_without_a_default_are_not_pooled(two_configs):
    card("set", configs=[{"config_name": name, "data_dir": name} for name in ("rgb", "sar")])
    with pytest.raises(InputError, match=r"several configs \('rgb', 'sar'\)"):
        open_source("set")


def test_the_one_config_that_was_downloaded_is_read(two_configs):
    card("set", configs=[{"config_name": name, "data_dir": name} for name in ("default", "sar")])
    assert set(rows(Path("set"), "id")) == {(f"p{n}",) for n in range(20, 30)}
