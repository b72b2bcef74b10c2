"""Images that are placed by control points, by RPCs or in a local CRS."""

import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from support.table_builders import read, saved

from geomoat import InputError, geometry
from geomoat.ingest.images import image_footprints

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
LOCAL = 'LOCAL_CS["site",UNIT["metre",1]]'
CORNERS = [(0, 0), (100, 0), (100, 100), (0, 100)]
GRID = [(column, row) for column in (0, 30, 70, 100) for row in (0, 30, 70, 100)]


def tiff(path, **place):
    path.parent.mkdir(exist_ok=True, parents=True)
    with rasterio.open(path, "w", "GTiff", 100, 100, 1, dtype="uint8", **place) as raster:
        raster.write(np.random.default_rng(list(path.name.encode())).integers(255, size=(1, 100, 100), dtype="uint8"))
    return path


def controlled(path, pixels, place, crs="EPSG:32633"):
    return tiff(path, crs=crs, gcps=[GroundControlPoint(row, column, *place(column, row)) for column, row in pixels])


def gap(*paths, crs=None):
    return geometry.least_gap(image_footprints(paths, crs), [0], [1])


@pytest.mark.parametrize(
    "pixels", [CORNERS, GRID, [(20, 20), (60, 30), (30, 70)], [(x, y) for x in range(6) for y in (0, 99)]]
)
@pytest.mark.parametrize(("own", "x", "y"), [(32633, 5e5, 5e6), (3832, 3_339_500, -2e6), (3031, -50, 50)])
@pytest.mark.parametrize("in_degrees", [False, True])
def test_control_points_place_an_image_as_its_transform_would(tmp_path, pixels, own, x, y, in_degrees):
    crs = 4326 if in_degrees else own
    move = pyproj.Transformer.from_crs(own, crs, always_xy=True).transform
    image = controlled(tmp_path / "a.tif", pixels, lambda column, row: move(x + column, y - row), f"EPSG:{crs}")
    twin, other = (
        tiff(tmp_path / f"{east}.tif", crs=f"EPSG:{own}", transform=rasterio.Affine(1, 0, x + east, 0, -1, y))
        for east in (0, 130)
    )
    assert gap(image, twin) == -1
    assert gap(image, other) == pytest.approx(gap(twin, other), abs=0.02)


def test_the_footprint_holds_a_slanted_or_a_curved_image(tmp_path):
    for pixels, place in (
        (CORNERS, lambda column, row: (5e5 + (column - 50) * (1 + row / 50), 5e6 + row)),
        (GRID, lambda column, row: (5e5 + column + row * (100 - row) / 50, 5e6 + row)),
    ):
        (outline,) = image_footprints([controlled(tmp_path / "a.tif", pixels, place)]).geometries()
        inside = place(*np.random.default_rng(0).uniform(0.5, 99.5, (2, 500)))
        assert shapely.contains_xy(
            outline, *pyproj.Transformer.from_crs(32633, 4326, always_xy=True).transform(*inside)
        ).all()


def test_control_points_in_a_line_are_refused(tmp_path):
    with pytest.raises(InputError, match="not in a line"):
        image_footprints([controlled(tmp_path / "a.tif", [(0, 0), (5, 5), (9, 9)], lambda *pixel: pixel)])


def test_an_audit_finds_images_that_overlap_by_their_control_points(cli, tmp_path):
    for name, east in (("train/a.tif", 0), ("train/b.tif", 900), ("test/c.tif", 50)):
        controlled(tmp_path / "set" / name, CORNERS, lambda column, row, east=east: (5e5 + east + column, 5e6 - row))
    assert cli("audit", "set", "--buffer", 0).status == 1


def test_rpcs_cover_the_image_at_any_height(tmp_path):
    one, lon, lat, height = np.eye(20)[:4]
    polynomials = {
        "line_num_coeff": -lat,
        "line_den_coeff": one,
        "samp_num_coeff": lon + height / 5,
        "samp_den_coeff": one,
    }
    scales = {
        "line_off": 49.5,
        "line_scale": 50,
        "samp_off": 49.5,
        "samp_scale": 50,
        "height_off": 300,
        "height_scale": 200,
    }
    scales |= {"long_off": 19, "long_scale": 0.01, "lat_off": 52, "lat_scale": 0.01}
    image = tiff(
        tmp_path / "a.tif", rpcs=RPC(**scales, **{name: terms.tolist() for name, terms in polynomials.items()})
    )
    assert image_footprints([image]).bounds[0] == pytest.approx([18.988, 51.99, 19.012, 52.01], abs=1e-5)


def test_images_in_a_local_crs_are_on_a_plane(cli, tmp_path):
    paths = [
        tiff(tmp_path / "set" / name, crs=LOCAL, transform=rasterio.Affine(1, 0, east, 0, -1, 100))
        for name, east in (("train/a.tif", 0), ("test/b.tif", 130))
    ]
    assert gap(*paths) == 30
    assert image_footprints(paths, "EPSG:32633").on_earth
    runs = [cli("audit", "set", "--buffer", buffer, "--overwrite") for buffer in (29, 31, "29m", "31m")]
    assert [run.status for run in runs] == [0, 1, 0, 1]
    plots = saved(tmp_path / "plots.csv", "id,x,y\na,3.5,97.5\n")
    sampled = read(plots, crs=LOCAL, sample=f"tone={paths[0]}", balance="tone").attributes["tone"]
    with rasterio.open(paths[0]) as raster:
        assert sampled.to_pylist() == [raster.read(1)[2, 3]]
