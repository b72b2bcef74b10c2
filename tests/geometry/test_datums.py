"""One datum shift for all of a datum's data, so that no distance jumps at the border of a region."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely
from support.table_builders import read, saved

from geomoat import geometry as ground
from geomoat.geometry import Footprints

CODES = [21037, 21036, 4210, 27700, 4267, 26714, 23030, 23033, 4230, 31467, 30169, 20255, 29193, 24878, 28407]
CODES += [2193, 27200, 27572, 4807, 2263, 3035, 5070, 22523, 2048, 31370, 3003, 24378, 7405, 5667]


def geodesics(crs, x, y):
    """The lengths of a path's steps on the CRS's own ellipsoid, which involves no datum shift."""
    lon, lat = pyproj.Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True).transform(x, y)
    to_degrees = np.degrees(crs.geodetic_crs.axis_info[0].unit_conversion_factor)
    return np.array(crs.get_geod().line_lengths(lon * to_degrees, lat * to_degrees))


@pytest.mark.slow
@pytest.mark.parametrize("code", CODES)
def test_no_step_of_a_path_across_the_crs_jumps(code):
    crs, rng = pyproj.CRS(code), np.random.default_rng(code)
    west, south, east, north = crs.area_of_use.bounds
    lon = rng.permutation([west, east + 360 * (east < west)])
    ends = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(lon, np.array([south, north]))
    x, y = (np.linspace(*axis, 20_000) for axis in ends)
    centres = Footprints.from_points(x, y, f"EPSG:{code}").centres
    np.testing.assert_allclose(np.linalg.norm(np.diff(centres, axis=0), axis=1), geodesics(crs, x, y), rtol=3e-4)


@pytest.mark.parametrize("code", [21037, 26714, 23030, 27700, 20255, 27572])
def test_every_crs_of_a_datum_and_every_spelling_gives_one_place(code):
    crs = pyproj.CRS(code)
    west, south, east, north = crs.area_of_use.bounds
    lon, lat = np.random.default_rng(code).uniform([west, south], [east, north], (50, 2)).T
    x, y = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(lon, lat)
    placed = Footprints.from_points(x, y, f"EPSG:{code}")
    from_regional = pyproj.Geod(ellps="WGS84").inv(lon, lat, *placed.positions().T)[2]
    assert np.median(from_regional) < 20  # not the most, since PROJ shifts nothing outside every region
    unprojected = pyproj.Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True).transform(x, y)
    spellings = [((x, y), crs.to_wkt(form)) for form in ("WKT1_GDAL", "WKT1_ESRI", "WKT2_2019")]
    for xy, spelling in [*spellings, (unprojected, crs.geodetic_crs.to_wkt())]:
        np.testing.assert_allclose(Footprints.from_points(*xy, spelling).centres, placed.centres, rtol=0, atol=0.01)
    assert (Footprints.from_points(x[-1:], y[-1:], f"EPSG:{code}").centres == placed.centres[-1]).all()


def test_a_shift_that_the_crs_states_is_used():
    crs = "+proj=utm +zone=37 +south +ellps=clrk80 +towgs84=-175,-23,-303"
    expected = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(2e5, 9476209)
    assert Footprints.from_points([2e5], [9476209], crs).positions()[0] == pytest.approx(expected, abs=1e-9)


def test_points_either_side_of_a_regions_border_keep_their_distance():
    pair = Footprints.from_points([2e5, 2e5], [9476209, 9476304], "EPSG:21037")
    assert ground.least_gap(pair, [0], [1]) == pytest.approx(95, rel=1e-3)


def test_layers_meet_the_items_where_their_coordinates_say(tmp_path):
    y = 9476000 + 20 * np.arange(30)
    plots = saved(tmp_path / "plots.csv", [["id", "x", "y"], *([f"p{north}", 200_000, north] for north in y)])
    cells = shapely.box(199_999.5, y - 0.5, 200_000.5, y + 0.5)
    layer = gpd.GeoDataFrame({"north": y * 1.0, "class": "oak"}, geometry=cells, crs=21037).to_crs(21036)
    layer.to_file(path := tmp_path / "cells.gpkg")
    catalog = read(plots, xy="x,y", crs="EPSG:21037", labels=path, sample=f"north={path}", balance="north")
    assert catalog.counts.toarray().ravel().tolist() == [1] * 30
    assert catalog.attributes["north"].to_pylist() == y.tolist()
