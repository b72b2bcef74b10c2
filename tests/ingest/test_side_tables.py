"""Manifests that were made elsewhere, and tables that are given as options."""

from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.table_builders import saved

import geomoat
from geomoat.ingest import match_ids, read_manifest
from geomoat.model.errors import InputError


@pytest.mark.parametrize(
    "content",
    [
        "chip,usage,cloud\na,training,1.5\nb,test,2.5\nc,training,3.5\n",
        "stage,site,key\ntraining,x,a\ntest,x,b\ntraining,y,c\n",
    ],
)
def test_a_manifest_with_other_column_names(tmp_path, content):
    manifest = read_manifest(saved(tmp_path / "m.csv", content))
    assert manifest.to_pydict() == {"id": ["a", "b", "c"], "split": ["training", "test", "training"]}


def test_the_data_tells_which_column_holds_the_ids(cli, tmp_path):
    saved(tmp_path / "a.csv", "id,lon,lat\nchip_7,8.5,47.5\nchip_8,8.6,47.5\nchip_9,8.5001,47.5\n")
    path = saved(tmp_path / "m.csv", "uuid,tile,role\nx,7,train\ny,8,train\nz,9,test\n")
    assert read_manifest(path, None, pa.array(["chip_7", "chip_8", "chip_9"]))["id"].to_pylist() == ["7", "8", "9"]
    assert [cli("audit", "a.csv", "--manifest", path, "--buffer", gap, "-o", gap).status for gap in ("5m", "10m")] == [
        0,
        1,
    ]


def test_two_columns_of_splits_are_not_guessed_at(tmp_path):
    with pytest.raises(InputError, match="needs the columns id and split"):
        read_manifest(saved(tmp_path / "m.csv", "id,old,new\na,train,test\nb,test,train\n"))


@pytest.mark.parametrize(
    ("known", "listed", "expected"),
    [
        (["chip_1", "chip_10", "chip_12"], ["12", "1", "99"], [2, 0, -1]),
        (["images/chip_001.tif", "images/chip_002.tif"], ["002"], [1]),
        (["1", "2"], ["tile2.png", "tile1.png"], [1, 0]),
        (["chip_OAM-1-2", "chip_OAM-1-3"], ["OAM-1-3"], [1]),
        (["101", "102"], ["01", "02"], [-1, -1]),
        (["a_1", "b_2"], ["1", "2"], [-1, -1]),
        (["a_1", "a_2"], ["b_1", "b_2"], [-1, -1]),
        (["chip_1", "chip_2"], ["chip_1", "2"], [0, -1]),
        (["x/chip_1", "y/chip_1"], ["1"], [-1]),
        ([], ["1"], [-1]),
    ],
)
def test_a_constant_prefix_may_be_missing(known, listed, expected):
    assert match_ids(pa.array(known, pa.string()), pa.array(listed)).tolist() == expected


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, dict])
def test_options_as_tables_in_memory(tmp_path, convert):
    items = {"id": [f"chip_{n}" for n in range(20)]}
    labels = convert(items | {"class": ["oak", "fir"] * 10})
    pin = convert({"chip": [3, 4], "role": ["test", "val"]})
    geomoat.split(convert(items), labels=labels, pin=pin, effort=0.05, output_dir=tmp_path / "out")
    splits = pd.read_csv(tmp_path / "out/split_manifest.csv", index_col="id").split
    assert splits[["chip_3", "chip_4"]].tolist() == ["test", "val"]
    assert pd.read_csv(tmp_path / "out/split_summary.csv").oak.sum() == 10


def test_plots_are_not_taken_for_missions_with_their_numbers(cli, tmp_path):
    saved(tmp_path / "a.csv", "id,height\nplot_1,3\nplot_2,4\n")
    saved(tmp_path / "m.csv", "id,split,kind\nplot_1,train,plot\nplot_2,test,plot\n1,test,mission\n2,train,mission\n")
    assert cli("export", "a.csv", "--manifest", "m.csv").status == 0
    assert Path("export/test.csv").read_text() == "id,height\nplot_2,4\n"
