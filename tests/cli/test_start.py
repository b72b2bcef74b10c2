"""What a process of the command loads."""

import subprocess
import sys

import numpy as np
import pandas as pd

RUN = """
import sys
from geomoat.cli import launch
try:
    launch()
finally:
    print("loaded:", *{"numba.np.linalg", "scipy.spatial", "numpy.f2py.rules", "pandas"} & set(sys.modules))
"""


def test_a_small_run_loads_no_compiler_and_gives_the_same_split(cli, tmp_path):
    x, y, value = np.random.default_rng(0).random((3, 200))
    pd.DataFrame({"id": range(200), "lon": 10 + x, "lat": 50 + y, "value": value}).to_csv("plots.csv", index=False)
    command = ["split", "plots.csv", "--value", "value", "--folds", "3", "--buffer", "15km", "--no-report"]
    assert cli(*command, "-o", "here").status == 0
    run = subprocess.run(
        [sys.executable, "-c", RUN, *command, "-o", "there"], capture_output=True, text=True, check=True
    )
    assert run.stdout.endswith("loaded:\n")
    assert (tmp_path / "here/split_manifest.csv").read_text() == (tmp_path / "there/split_manifest.csv").read_text()
