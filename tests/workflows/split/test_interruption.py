import signal
import subprocess
import sys

import numpy as np
import pytest
from support.splits import mosaic

LAUNCH = """
import signal
from geomoat.cli import launch
signal.signal(signal.SIGINT, signal.default_int_handler)  # a test runner in the background ignores it
launch()
"""
LOCATED = ["--bbox", "minx,miny,maxx,maxy", "--crs", "none", "--buffer", "20"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs the signals of POSIX")
@pytest.mark.parametrize(("options", "stage"), [(LOCATED, "Trying layouts"), (["--no-locations"], "Balancing")])
def test_ctrl_c_ends_a_search_that_would_take_minutes(cli, tmp_path, options, stage):
    table = mosaic(20)
    table[[f"v{column}" for column in range(4)]] = np.random.default_rng(0).random((len(table), 4))
    table.to_csv("tiles.csv", index=False)
    command = ["split", "tiles.csv", "--counts", "n_*", *(f"--size-by=v{column}" for column in range(4)), *options]
    assert cli(*command, "--effort", "0.01", "--no-report", "-o", "compiled").status == 0
    arguments = [sys.executable, "-c", LAUNCH, *command, "--effort", "300"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as run:
        try:
            assert any(stage in line for line in run.stderr)
            with pytest.raises(subprocess.TimeoutExpired):
                run.wait(0.5)
            run.send_signal(signal.SIGINT)
            status = run.wait(30)
        finally:
            run.kill()
        assert (status, run.stderr.read().strip()) == (130, "geomoat: Interrupted.")
    assert not (tmp_path / "splits").exists()
