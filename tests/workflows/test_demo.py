import json

import numpy as np
import pytest

from geomoat.city import generate_city
from geomoat.workflows import demo

pytestmark = pytest.mark.usefixtures("short_searches")


@pytest.mark.parametrize("tiles", [1, 50, 5000])
def test_a_city_has_the_size_asked_for_and_depends_on_its_seed(tiles):
    city = generate_city(tiles, seed=1)
    assert len(city) == len(np.unique(np.column_stack([city["bbox_west"], city["bbox_south"]]), axis=0)) == tiles
    assert city == generate_city(tiles, seed=1) != generate_city(tiles, seed=2)


@pytest.mark.slow
def test_the_demo_tells_its_story_twice_and_its_commands_give_its_results(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "generate_city", lambda seed: generate_city(1500, seed))
    folder = tmp_path / "geomoat-demo"
    assert cli("demo", "--seed", 1, "--no-report").status == 0
    run = cli("demo")
    assert run.status == 0
    assert "The split leaks" in run.err
    assert "No leak" in run.out
    assert (folder / "demo.png").read_bytes().startswith(b"\x89PNG")
    assert {path.parent.name for path in folder.rglob("report.html")} == {"audit", "splits"}

    audit = cli("audit", folder / "tiles.csv", "--counts", "n_*", "--manifest", folder / "random_split.csv", "--json")
    assert json.loads(audit.out)["leaking"] == {"val": 150, "test": 150}
    assert cli("audit", folder / "tiles.csv", "--counts", "n_*", "--manifest", folder / "splits").status == 0
