from pathlib import Path
from typing import NamedTuple

import pytest

from geomoat import workflows
from geomoat.cli import main

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def data():
    """The folder of real public datasets, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("../shared/data is absent")
    return DATA


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """The features of test images stay out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GEOMOAT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def short_searches():
    """A low effort unless one is given, for tests of what is read and written. A split must still pass the checker."""
    run = workflows.run

    def run_briefly(inputs, request):
        is_default = "effort" in request.command.options and "effort" not in request.given
        return run(inputs, request.changed(effort=0.02) if is_default else request)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workflows, "run", run_briefly)
        yield


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Run(status, *capsys.readouterr())

    return run
