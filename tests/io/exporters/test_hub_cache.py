"""`datasets` must load the split that is in the folder, whatever it has loaded before."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import clients  # noqa: F401 (keeps `datasets` offline)
from support.hot_builds import town, write_project


def hub_folder(cli, seed):
    Path("set").mkdir(exist_ok=True)
    pq.write_table(pa.table({"tile_id": [f"t{n}" for n in range(40)]}), "set/rows.parquet")
    assert cli("split", "set", "--seed", seed, "--overwrite", "--no-report", "--to", "parquet").status == 0
    return Path("splits")


def target(cli, seed):
    return hub_folder(cli, seed) / "parquet"


def hot_upload(cli, seed):
    write_project(Path("build"), 1, town(0, 8, 8, 0))
    Path("config.yaml").write_text("output_dir: build\nsplit: {buffer_meters: 0}")
    steps = ("--generate-splits", "--generate-parquet", "--overwrite", "--method", "regions")
    assert cli("hot", "--config", "config.yaml", "--seed", seed, *steps).status == 0
    shutil.copytree("build/parquet", "upload/parquet", dirs_exist_ok=True)
    shutil.copy("build/dataset_card.md", "upload/README.md")
    return Path("upload")


@pytest.mark.parametrize("write", [hub_folder, target, hot_upload])
def test_a_new_split_is_not_loaded_from_the_cache(cli, write):
    import datasets

    cards, tests = [], []
    for seed in (0, 1, 0):
        folder = write(cli, seed)
        (shard,) = folder.glob("*/test*.parquet")
        tests.append(pq.read_table(shard)["tile_id"].to_pylist())
        assert list(datasets.load_dataset(str(folder.absolute()), cache_dir="cache")["test"]["tile_id"]) == tests[-1]
        cards.append((folder / "README.md").read_bytes())
    assert tests[0] != tests[1] and cards[0] == cards[2]
