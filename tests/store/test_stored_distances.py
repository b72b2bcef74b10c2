"""A bare distance below 1 is questioned when it is typed, but not when an earlier run recorded it."""

import json
from pathlib import Path

import pytest
from support.output_folders import save


@pytest.fixture
def earlier(cli):
    save("a.csv", [{"id": n, "lon": 10 + n / 100, "lat": 50.5} for n in range(20)])
    distances = ("--buffer", "0.5m", "--link-within", "0.2m", "--size", "0.1m")
    assert cli("split", "a.csv", *distances, "-o", "old", "--no-report", "--effort", "0.05").status == 0
    record = json.loads(Path("old/split.json").read_text())
    record["settings"] |= {"buffer": "0.5", "link_within": 0.2, "size": "0.1"}
    Path("old/split.json").write_text(json.dumps(record))


@pytest.mark.parametrize(
    "command", ["split --extend old", "split --config old/split.json", "audit --manifest old", "export --manifest old"]
)
def test_a_stored_distance_stays_in_metres(cli, earlier, command):
    run = cli(*command.split(), "a.csv", "--no-report", "--json")
    assert run.status == 0
    assert command.startswith("export") or json.loads(run.out)["buffer"] == 0.5


@pytest.mark.parametrize("source", ["--extend old", "--config old/split.json"])
def test_a_typed_distance_is_still_questioned(cli, earlier, source):
    run = cli("split", "a.csv", *source.split(), "--buffer", "0.5")
    assert run.status == 2 and "--buffer 0.5 has no unit" in run.err
