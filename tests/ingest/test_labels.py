"""Columns such as `labels`, with one class or several in each row."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.table_builders import counts_of, read

import geomoat

IDS = ["a", "b", "c"]
LISTS = [["oak", "fir", "oak"], [], ["fir"]]
COUNTS = {"a": {"fir": 1, "oak": 2}, "b": {}, "c": {"fir": 1}}


@pytest.mark.parametrize("name", ["labels", "Classes", "categories", "label_name", "category_name"])
def test_usual_names(name):
    assert read(pa.table({"id": IDS, name: ["oak", "fir", "oak"]})).classes == ("fir", "oak")


@pytest.mark.parametrize("make", [pa.table, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("name", ["labels", "label"])
def test_lists_in_memory(make, name):
    assert counts_of(read(make({"id": IDS, name: LISTS}))) == COUNTS


@pytest.mark.parametrize(
    "cells",
    [
        ["['oak', 'fir', 'oak']", "[]", "['fir']"],
        ["['oak' 'fir' 'oak']", None, "['fir']"],
        ['["oak","fir","oak"]', "[]", '["fir"]'],
        ["oak; fir; oak", "", "fir"],
        ['{"oak": 2, "fir": 1}', "{}", '{"fir": 1}'],
        [{"oak": 2, "fir": 1}, None, {"fir": 1}],
    ],
)
def test_lists_and_counts_as_they_are_saved(cells):
    assert counts_of(read(pa.table({"id": IDS, "labels": cells}))) == COUNTS


def test_a_vector_of_flags_names_classes_by_place():
    table = pa.table({"id": IDS, "labels": [[1, 0, 1], [0, 0, 0], [0, 1, 0]]})
    assert counts_of(read(table)) == {"a": {"0": 1, "2": 1}, "b": {}, "c": {"1": 1}}


@pytest.mark.parametrize(
    "cells",
    [["a.txt", "b.txt", "c.txt"], [{"bytes": b"", "path": "m"}] * 3, [[[0, 1]]] * 3, ["0 0.5 0.5 0.1 0.1"] * 3],
)
def test_files_masks_and_boxes_are_no_classes(cells):
    assert read(pa.table({"id": IDS, "labels": cells})).classes == ()


def test_lists_in_a_second_file():
    assert counts_of(read(pa.table({"id": IDS}), labels=pa.table({"id": IDS, "labels": LISTS}))) == COUNTS


def test_lists_in_parquet_are_balanced_and_written_back(tmp_path):
    table = pd.DataFrame({"id": [f"t{n}" for n in range(30)], "labels": LISTS * 10})
    table.to_parquet(tmp_path / "tiles.parquet")
    geomoat.split(tmp_path / "tiles.parquet", output_dir=tmp_path / "out", no_report=True, to="parquet")
    assert pd.read_csv(tmp_path / "out" / "split_summary.csv").oak.tolist() == [16, 2, 2]
    assert sorted(map(len, pd.read_parquet(tmp_path / "out" / "test.parquet").labels)) == [0, 1, 3]
