"""A layer that the disk took only part of is never published."""

import subprocess
import sys

import geopandas as gpd
import numpy as np
import pytest
import shapely

pytest.importorskip("resource")

SWEEP = """
import resource, sys, tempfile
from pathlib import Path
import pyogrio
from geomoat.io.gdal import write_layer

table = pyogrio.read_arrow(sys.argv[1])[1]
driver, name = sys.argv[2:]
layer = {"geometry_name": "geom", "geometry_type": "Polygon", "crs": "EPSG:4326"}
if driver == "XLSX":
    table, layer = table.drop("geom"), {}

def sizes(limit):
    folder = Path(tempfile.mkdtemp(dir="."))
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
    try:
        write_layer(table, folder / name, driver, **layer)
    except OSError:
        return None
    return {file.name: file.stat().st_size for file in folder.iterdir()}

whole = sizes(-1)
most = max(whole.values())
print([limit for limit in (*range(100, most - 20, most // 12), most - 20) if sizes(limit) not in (None, whole)])
"""


def discs(count):
    centres = shapely.points(np.random.default_rng(0).uniform(10, 11, (count, 2)))
    return gpd.GeoDataFrame({"id": np.arange(count)}, geometry=shapely.buffer(centres, 1e-4, quad_segs=64), crs=4326)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".fgb", ".shp"])
def test_a_run_under_a_file_size_limit_fails_and_leaves_nothing(tmp_path, suffix):
    discs(400).to_file(tmp_path / f"a{suffix}")
    limited = "import resource, geomoat.cli as c; resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, -1)); c.launch()"
    command = [sys.executable, "-c", limited, "split", f"a{suffix}", "--buffer", "0", "--no-report"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 2 and f"train{suffix} cannot be written whole" in run.stderr
    assert not (tmp_path / "splits").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("driver", "name"),
    [
        ("GPKG", "b.gpkg"),
        ("FlatGeobuf", "b.fgb"),
        ("ESRI Shapefile", "b.shp"),
        ("GeoJSON", "b.json"),
        ("XLSX", "b.xlsx"),
    ],
)
def test_a_file_is_whole_or_an_error_wherever_it_is_cut(tmp_path, driver, name):
    discs(40).assign(note="x" * 200).to_file(tmp_path / "a.gpkg")
    run = subprocess.run([sys.executable, "-c", SWEEP, "a.gpkg", driver, name], cwd=tmp_path, capture_output=True)
    assert run.stdout.strip() == b"[]", run.stderr.decode()
