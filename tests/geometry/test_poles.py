"""Shapes at the poles, given in degrees or in a polar CRS."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely
from support.brute_force import GEOD, Ground, to_lon_lat

from geomoat import geometry as ground
from geomoat.geometry import Footprints

DEGREES = "EPSG:4326"
SQUARE = shapely.box(-5000, -5000, 5000, 5000)
SHAPES = {
    "centred": SQUARE,
    "off centre": shapely.box(-300, -8000, 9000, 700),
    "corner on the pole": shapely.box(0, -9000, 9000, 0),
    "edge through the pole": shapely.box(-4000, -9000, 5000, 0),
    "beside, east": shapely.box(5000, -5000, 15_000, 5000),
    "beside, below": shapely.box(-5000, -11_000, 5000, -1000),
    "hole round the pole": SQUARE - shapely.box(-2000, -1000, 2000, 3000),
    "hole beside the pole": SQUARE - shapely.box(-2000, -4000, 2000, -1000),
    "horseshoe": SQUARE - shapely.box(-2000, -2000, 6000, 2000),
    "two parts": SQUARE | shapely.box(7000, 7000, 9000, 9000),
    "line": shapely.LineString([(-5000, 300), (5000, 900), (0, -4000), (-5000, 2000)]),
}


def gaps_to(footprint, points):
    both = Footprints.concatenate([footprint, Footprints.from_geometries(points, DEGREES)])
    return ground.nearest(both, np.arange(1, len(both)), [0])[0]


@pytest.mark.parametrize("crs", ["EPSG:3031", "EPSG:3413"])
@pytest.mark.parametrize("name", SHAPES)
def test_inside_and_distances_survive_every_form(crs, name):
    shape, rng = SHAPES[name], np.random.default_rng(len(name))
    points = to_lon_lat(shapely.points(rng.uniform(-10_000, 10_000, (60, 2))), crs)
    truth = Ground([to_lon_lat(shape, crs), *points], step=None).gaps(np.zeros(60, int), np.arange(1, 61))
    corners = to_lon_lat(shape, crs, step=np.inf)
    for given, own in ((shape, crs), (corners, DEGREES), (shapely.reverse(corners), DEGREES)):
        footprint = Footprints.from_geometries([given], own)
        assert gaps_to(footprint, points) == pytest.approx(truth, rel=1e-3, abs=0.01)
        (flat,) = footprint.geometries()
        assert flat.is_valid
        assert (
            shapely.contains(flat, [points, shapely.transform(points, lambda xy: xy + np.array([360, 0]))])
            .any(axis=0)
            .tolist()
            == (truth < 0).tolist()
        )
        assert shapely.box(*footprint.bounds[0]).buffer(1e-6).covers(flat)
        again = Footprints.from_geometries([flat], DEGREES)
        assert gaps_to(again, points) == pytest.approx(truth, rel=1e-3, abs=0.2)


@pytest.mark.parametrize("pole", [90, -90])
@pytest.mark.parametrize("first", [-180, 0])
@pytest.mark.parametrize("closed_along_pole", [False, True])
def test_a_cap_holds_its_pole(pole, first, closed_along_pole):
    ring = [(lon, pole * 8 / 9) for lon in range(first, first + 361)]
    cap = shapely.Polygon(ring + [(first + 360, pole), (first, pole)] * closed_along_pole)
    footprint = Footprints.from_geometries([shapely.Point(8, 47), cap], DEGREES).take([1])
    points = shapely.points([(33, pole * 0.999), (-120, pole * 0.9), (10, pole * 0.88)])
    assert gaps_to(footprint, points) == pytest.approx([-1, -1, GEOD.inv(10, 80, 10, 79.2)[2]], rel=1e-3)
    assert shapely.contains(footprint.geometries()[0], points).tolist() == [True, True, False]
    assert footprint.bounds[0, ::2].tolist() == [-180, 180] and pole in footprint.bounds[0]


def test_shapes_on_the_graticule_keep_their_parallels():
    band = shapely.Polygon([*((lon, 70) for lon in range(-180, 181, 10)), (180, 80), (-180, 80)])
    cell = shapely.segmentize(shapely.box(0, 89.5, 90, 89.9), 45)
    points = shapely.points([(20, 75), (20, 85), (22, 89.51)])
    inside = [(gaps_to(Footprints.from_geometries([shape], DEGREES), points) < 0).tolist() for shape in (band, cell)]
    assert inside == [[True, False, False], [False, False, True]]


@pytest.mark.parametrize("crs", [3031, 3995])
def test_an_audit_finds_a_point_in_a_tile_over_the_pole(cli, crs):
    for north, status in ((200, 1), (5200, 0)):
        shapes = [SQUARE, shapely.Point(100, north)]
        layer = gpd.GeoDataFrame({"id": ["a", "b"], "split": ["train", "test"]}, geometry=shapes, crs=pyproj.CRS(crs))
        layer.to_crs(4326).to_file(f"{north}.geojson")
        assert cli("audit", f"{north}.geojson", "--buffer", "100m", "-o", north).status == status
