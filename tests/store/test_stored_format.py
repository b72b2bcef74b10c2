"""`format_1` is a folder that geomoat 0.1.0 wrote. Every later version must open it, so it is never regenerated.

Its tiles are `town(10, 4)`, split with a 50 m buffer and then extended without the test tile t0_0.
"""

import json
import shutil
from pathlib import Path

import pytest
from support.output_folders import rows_of, save, splits_in, tile

STORED = Path(__file__).with_name("format_1")
COMMANDS = [
    ("split", "--extend", "folder"),
    ("split", "--config", "folder/split.json"),
    ("audit", "--manifest", "folder"),
    ("export", "--manifest", "folder/split_manifest.csv"),
]


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)


def test_it_is_extended_with_its_buffer_and_reserved_ground(cli):
    save("grown.csv", [*rows_of("tiles.csv"), tile(-1, n_house=1, n_tree=1), tile(-5, n_house=1, n_tree=1)])
    run = cli("split", "grown.csv", "--extend", "folder", "-o", "folder", "--json", "--no-report")
    assert (run.status, json.loads(run.out)["buffer"]) == (0, 50)
    assert (splits_in(STORED / "folder") | {"t-1_0": "test"}).items() <= splits_in("folder").items()
    assert rows_of("folder/vanished_ids.csv") == [{"id": "t0_0", "split": "test"}]


def test_it_passes_its_audit(cli):
    run = cli("audit", "tiles.csv", "--manifest", "folder", "--json", "--no-report")
    assert (run.status, json.loads(run.out)["buffer"]) == (0, 50)


def test_it_is_exported(cli):
    assert cli("export", "tiles.csv", "--manifest", "folder").status == 0
    for name in ("train", "val", "test"):
        assert rows_of(f"export/{name}.csv") == rows_of(f"folder/{name}.csv")


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_a_newer_format_is_refused_by_name(cli, command):
    record = Path("folder/split.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 2, "geomoat_version": "9.1"}))
    run = cli(*command, "tiles.csv")
    assert (run.status, "format version 2, written by geomoat 9.1" in run.err) == (2, True)


@pytest.mark.parametrize("name", ["split.json", ".geomoat/memory.arrow", ".geomoat/files.json"])
def test_a_damaged_file_is_named(cli, name):
    path = Path("folder", name)
    path.write_bytes(path.read_bytes()[:100])
    run = cli("split", "tiles.csv", "--extend", "folder", "-o", "folder", "--no-report")
    assert (run.status, f"{path.name} is damaged" in run.err) == (2, True)
