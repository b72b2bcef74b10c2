import geopandas
import numpy as np
import pyarrow as pa
import pyproj
import pytest
import rasterio
import shapely

import geomoat
from geomoat import InputError
from geomoat.geometry import Footprints
from geomoat.ingest.sample import sample_layer

ALBERS = "EPSG:5070"
WEST, NORTH = -2_100_000, 2_050_000


def in_degrees(east, south):
    """From metres east and south of the layers' corner."""
    to_degrees = pyproj.Transformer.from_crs(ALBERS, 4326, always_xy=True)
    return to_degrees.transform(WEST + np.array(east, float), NORTH - np.array(south, float))


def points(east, south):
    return Footprints.from_points(*in_degrees(east, south), "EPSG:4326")


def write_raster(path, bands, crs=ALBERS, corner=(WEST, NORTH), pixel=100):
    count, height, width = bands.shape
    transform = rasterio.Affine(pixel, 0, corner[0], 0, -pixel, corner[1])
    with rasterio.open(path, "w", "GTiff", width, height, count, crs, transform, bands.dtype, nodata=-9) as raster:
        raster.write(bands)
    return path


@pytest.fixture
def regions(tmp_path):
    boxes = [shapely.box(WEST + start, NORTH - 1000, WEST + start + 1000, NORTH) for start in (0, 1000)]
    layer = geopandas.GeoDataFrame({"NAME": ["Sierra", "Valley"], "code": [5, 7]}, geometry=boxes, crs=ALBERS)
    layer.to_file(tmp_path / "regions.gpkg")
    return tmp_path / "regions.gpkg"


def test_a_raster_in_another_crs_gives_each_pixel_across_windows(tmp_path):
    pixels = np.arange(3 * 2500, dtype=np.int32).reshape(1, 3, 2500)
    rows, columns = np.random.default_rng(0).integers([3, 2500], size=(200, 2)).T
    sampled = sample_layer(points(columns * 100 + 99, rows * 100 + 1), "rain", write_raster(tmp_path / "r.tif", pixels))
    assert sampled.to_pylist() == pixels[0, rows, columns].tolist()


def test_outside_and_nodata_are_missing_and_counted_while_zero_is_a_value(tmp_path, caplog):
    path = write_raster(tmp_path / "r.tif", np.array([[[0, -9]]], np.int16))
    with caplog.at_level("INFO", "geomoat"):
        assert sample_layer(points([50, 150, 250, -50], [50] * 4), "rain", path).to_pylist() == [0, None, None, None]
    assert "3 of 4" in caplog.text
    with pytest.raises(InputError, match="no value at any item"):
        sample_layer(points([900], [900]), "rain", path)


def test_a_band_must_be_named_where_there_are_several(tmp_path):
    path = write_raster(tmp_path / "r.tif", np.array([[[1]], [[2]]], np.int16))
    assert sample_layer(points([50], [50]), "x", tmp_path / "r.tif:2").to_pylist() == [2]
    with pytest.raises(InputError, match="2 bands"):
        sample_layer(points([50], [50]), "x", path)


def test_a_grid_from_0_to_360_degrees(tmp_path):
    path = write_raster(tmp_path / "r.tif", np.array([[[1, 2]]], np.int16), "EPSG:4326", (0, 90), 180)
    assert sample_layer(Footprints.from_points([10, -120], [0, 40], "EPSG:4326"), "x", path).to_pylist() == [1, 2]


def test_polygons_in_another_crs(regions):
    items = points([999, 1001, 2001], [500] * 3)
    assert sample_layer(items, "name", regions).to_pylist() == ["Sierra", "Valley", None]
    assert sample_layer(items, "ecoregion", regions.with_name("regions.gpkg:code")).to_pylist() == ["5", "7", None]
    with pytest.raises(InputError, match="'NAME', 'code'"):
        sample_layer(items, "ecoregion", regions)


def test_the_sample_is_at_the_centroid_not_the_middle_of_the_bounds(regions):
    wedge = shapely.Polygon(np.column_stack(in_degrees([400, 400, 1900], [100, 900, 500])))
    assert sample_layer(Footprints.from_geometries([wedge], "EPSG:4326"), "name", regions).to_pylist() == ["Sierra"]


def test_split_balances_a_sampled_attribute(regions):
    lon, lat = in_degrees(np.linspace(510, 1990, 150), [500] * 150)
    table = pa.table({"id": range(150), "lon": lon, "lat": lat})
    result = geomoat.split(table, ratios="80/20", buffer=0, sample=f"name={regions}", balance="name")
    assert np.count_nonzero(result.indices["test"] < 50) == 10


def test_items_without_a_crs_are_refused(regions):
    with pytest.raises(InputError, match="crs="):
        sample_layer(Footprints.from_points([1], [1], None), "name", regions)
