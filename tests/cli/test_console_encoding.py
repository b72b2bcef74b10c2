"""A console that lacks a character gets an escape for it."""

import os
import subprocess
import sys

import pytest
from support.table_builders import saved


@pytest.mark.slow
@pytest.mark.parametrize(("encoding", "shown"), [("ascii", rb"\u015bwierk\xe9"), ("cp1252", b"\\u015bwierk\xe9")])
def test_the_summary_is_printed(tmp_path, encoding, shown):
    saved(tmp_path / "a.csv", [["id", "class"], *([n, ("świerké", "oak")[n % 2]] for n in range(20))])
    command = [sys.executable, "-m", "geomoat", "split", "a.csv", "--no-report"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, env=os.environ | {"PYTHONIOENCODING": encoding})
    assert run.returncode == 0 and shown in run.stdout
