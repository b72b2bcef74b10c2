import subprocess
import sys
from pathlib import Path

import pytest


def benchmarks(*arguments, scratch, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(scratch))
    command = [sys.executable, "-m", "benchmarks", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


@pytest.mark.slow
def test_each_job_of_a_case_has_a_row_of_measurements(tmp_path, monkeypatch):
    run = benchmarks("split-boxes", "help", "--size", "small", scratch=tmp_path, monkeypatch=monkeypatch)
    assert run.returncode == 0, run.stdout + run.stderr
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in run.stdout.splitlines()]
    *measured, goal = (row for row in rows if row and row[0] in ("split-boxes", "help"))
    assert [row[2] for row in measured] == ["command", "Python", "--help", "import numpy"]
    assert all(float(figure.replace(",", "")) > 0 for row in measured for figure in row[3:6])
    assert measured[0][6] == measured[1][6]
    assert measured[0][6].startswith("error 0,")
    assert goal[6].startswith(("**holds**", "**short**"))


def test_an_unknown_case_is_named(tmp_path, monkeypatch):
    run = benchmarks("nonesuch", scratch=tmp_path, monkeypatch=monkeypatch)
    assert run.returncode == 2
    assert "nonesuch" in run.stderr
