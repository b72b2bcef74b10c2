import hashlib
import json
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pytest
from support.output_folders import boxes, contents, rows_of, save, splits_in, town

import geomoat

SPLITS = ("train", "val", "test")


def test_the_files_agree_with_the_manifest(cli):
    rows = boxes()
    assert cli("split", save("boxes.csv", rows)).status == 0
    splits = splits_in("splits")
    assert list(splits) == sorted({row["filename"] for row in rows})
    assert Path("splits/split_manifest.csv").read_text().startswith("id,split,reason,group\n0000.jpg,")
    for name, line in zip(SPLITS, rows_of("splits/split_summary.csv"), strict=True):
        own = [row for row in rows if splits[row["filename"]] == name]
        assert rows_of(f"splits/{name}.csv") == own
        assert (line["split"], int(line["items"]), int(line["objects"])) == (name, len(own) // 2, len(own))
        assert Counter({label: int(line[label]) for label in "abc"}) == Counter(row["class"] for row in own)
        assert line["items_target"] == line["items"]
    record = json.loads(Path("splits/split.json").read_text())
    assert (record["format_version"], record["geomoat_version"]) == (1, geomoat.__version__)
    assert record["inputs"][0]["sha256"] == hashlib.sha256(Path("boxes.csv").read_bytes()).hexdigest()
    assert (record["settings"]["id"], record["figures"]["sizes"]["train"]) == ("filename", 24)
    assert Path("splits/report.html").exists()


def test_the_manifest_is_exact_and_the_summary_holds_no_formula(cli):
    ids = ["=1+1", 'a,"b"', "0001", "NA", "é\nx", "@x", "-3", "😀"]
    rows = [{"name": id, "class": label} for id in ids for label in ("=cmd()", "-1", "items")]
    assert cli("split", save("x.csv", rows), "--id", "name", "--ratios", "50/50", "--no-report").status == 0
    assert list(splits_in("splits")) == sorted(ids)
    assert {"'=cmd()", "'=cmd()_target", "-1", "items", "items_"} <= set(rows_of("splits/split_summary.csv")[0])
    assert cli("export", "x.csv", "--manifest", "splits").status == 0
    assert contents("export") == contents("splits")


def test_each_fold_has_both_sides_and_their_ids(cli):
    tiles = town(8, 8)
    options = "--counts", "n_*", "--buffer", "50m", "--folds", 3, "--ratios", "80/20", "--no-report"
    assert cli("split", save("town.csv", tiles), *options).status == 0
    splits, cuts = splits_in("splits"), rows_of("splits/fold_exclusions.csv")
    assert cuts
    for fold in ("fold_1", "fold_2", "fold_3"):
        cut = {row["id"] for row in cuts if row["fold"] == fold}
        others = {id for id, split in splits.items() if split.startswith("fold") and split != fold}
        for side, ids in {"train": others - cut, "test": {id for id in splits if splits[id] == fold}}.items():
            assert {row["tile_id"] for row in rows_of(f"splits/{fold}_{side}.csv")} == ids
            assert {row["id"] for row in rows_of(f"splits/fold_ids/{fold}_{side}.csv")} == ids
    assert cli("export", "town.csv", "--manifest", "splits").status == 0
    assert contents("export") == contents("splits")


def test_a_result_gives_tables_and_row_positions(tmp_path):
    rows = boxes()[::-1]
    result = geomoat.split(pa.Table.from_pylist(rows[:20]), pa.Table.from_pylist(rows[20:]), where="class != 'c'")
    splits = {row["id"]: row["split"] for row in result.manifest.to_pylist()}
    for name in SPLITS:
        expected = [n for n, row in enumerate(rows) if row["class"] != "c" and splits[row["filename"]] == name]
        assert result.indices[name].tolist() == expected
    assert result.summary["split"].to_pylist() == list(SPLITS)
    assert f"train {result.figures['sizes']['train']}" in repr(result)
    assert splits_in(result.write(tmp_path / "out", no_report=True)) == splits
    assert not (tmp_path / "out/report.html").exists()


@pytest.mark.parametrize("command", [("range",), ("audit", "--split-column", "side", "--buffer", "0")])
def test_a_run_that_makes_no_split_writes_none(cli, command):
    tiles = [tile | {"side": "train" if n < 100 else "test"} for n, tile in enumerate(town())]
    assert cli(*command, save("town.csv", tiles), "--counts", "n_*", "-o", "out", "--no-report").status == 0
    assert "split.json" in contents("out")
    assert not {"split_manifest.csv", "train.csv"} & set(contents("out"))
