"""What a new split does to the files that are already in a build."""

from pathlib import Path

import pytest
from support.every_format import hot_build
from support.output_folders import contents
from support.trainer_datasets import put

TOOLS = (
    "samples.png",
    "stac/split_map.png",
    "stac/project-1-imagery/imagery.tif",
    "stac/project-1-imagery/project-1-imagery.json",
)
MINE = ("stac/logo.png", "stac/area.geojson", "stac/project-1/notes.json", "parquet/schema.json", "dataset_stats.json")
STEPS = ("--generate-splits", "--generate-parquet", "--generate-stac")


@pytest.fixture
def hot(cli):
    build, config = hot_build(Path("build")), put(Path("config.yaml"), "split: {buffer_meters: 0}")

    def run(*arguments):
        return cli("hot", "-o", build, "--config", config, "--effort", 0.05, *arguments).status

    assert run(*STEPS) == 0
    for name in (*TOOLS, *MINE):
        put(build / name, name)
    return run


@pytest.mark.parametrize("steps", [STEPS[:1], STEPS])
def test_what_hots_tool_made_from_the_old_split_goes_and_the_users_files_stay(hot, steps):
    before = contents("build")
    assert (hot(STEPS[0]), contents("build")) == (0, before)
    assert hot(*steps, "--seed", 1, "--overwrite") == 0
    after = contents("build")
    assert after["splits.json"] != before["splits.json"]
    assert not after.keys() & set(TOOLS)
    assert [after[name] for name in MINE] == [name.encode() for name in MINE]
    assert not Path("build/stac/project-1-imagery").exists()


def test_the_users_files_stay_when_the_outputs_cannot_be_moved_in(hot):
    Path("build/splits.previous.json/in the way").mkdir(parents=True)
    assert hot(*STEPS, "--seed", 1, "--overwrite") == 2
    assert contents("build").keys() >= set(MINE)
