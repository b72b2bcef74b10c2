"""The cases that distance code usually gets wrong."""

import numpy as np
import pytest
import shapely
from scipy.sparse.csgraph import connected_components
from support.brute_force import GEOD, Ground, to_lon_lat

from geomoat import InputError, geometry
from geomoat.geometry import FootprintError, Footprints
from geomoat.model.diagnostics import as_flag
from geomoat.model.values import Distance

DEGREES, UTM = "EPSG:4326", "EPSG:32633"


def gap(a, b, crs=DEGREES):
    shapes = [shapely.from_wkt(shape) if isinstance(shape, str) else shape for shape in (a, b)]
    return geometry.least_gap(Footprints.from_geometries(shapes, crs), [0], [1])


@pytest.mark.parametrize("metres", [0.5, 900, 50_000, 1_000_000, 5_000_000])
def test_distances_are_geodesic_anywhere(metres):
    rng = np.random.default_rng(0)
    lon, lat = np.r_[179.999, 0, rng.uniform(-180, 180, 30)], np.r_[0, -90, rng.uniform(-90, 90, 30)]
    far_lon, far_lat, _ = GEOD.fwd(lon, lat, rng.uniform(0, 360, 32), np.full(32, metres))
    points = Footprints.from_points(np.r_[lon, far_lon], np.r_[lat, far_lat], DEGREES)
    assert [geometry.least_gap(points, [k], [k + 32]) for k in range(32)] == pytest.approx([metres] * 32, rel=1e-3)
    if metres < 1e5:
        assert not any(geometry.conflicting(points, [k], [k + 32], metres)[0] for k in range(32))


@pytest.mark.parametrize("crs", [UTM, "EPSG:3857", None])
@pytest.mark.parametrize(("depth", "expected"), [(0, 0), (0.008, 0), (0.012, -1)])
def test_areas_may_overlap_by_a_centimetre(crs, depth, expected):
    a, b = shapely.box(5e5, 0, 5e5 + 40, 40), shapely.box(5e5 + 40 - depth, 10, 5e5 + 80, 50)
    assert gap(a, b, crs) == pytest.approx(expected, abs=1e-4)


def test_points_may_not_coincide_but_may_lie_on_an_edge():
    assert gap("POINT (180 10)", "POINT (-180 10)") == gap("POINT (0 90)", "POINT (77 90)") == -1
    assert gap("POINT (1 0.5)", shapely.box(0, 0, 1, 1)) == 0
    assert gap("POINT Z (0.5 0.5 3000)", shapely.box(0, 0, 1, 1)) == -1


def test_overlap_is_found_on_a_plane_of_any_scale():
    assert gap(shapely.box(0, 0, 1e-3, 1e-3), shapely.box(9e-4, 0, 2e-3, 1e-3), None) == -1


@pytest.mark.parametrize(
    "shape",
    [
        "POLYGON ((179.99 0, -179.99 0, -179.99 0.01, 179.99 0.01, 179.99 0))",
        "POLYGON ((179.99 0, 180.01 0, 180.01 0.01, 179.99 0.01, 179.99 0))",
        shapely.MultiPolygon([shapely.box(179.99, 0, 180, 0.01), shapely.box(-180, 0, -179.99, 0.01)]),
    ],
)
def test_shapes_across_the_antimeridian(shape):
    assert gap(shape, "POINT (180 0.005)") == -1
    assert gap(shape, "POINT (-179.98 0.005)") == pytest.approx(1113.2, rel=1e-4)
    assert gap(shape, "POINT (0 0.005)") > 1.9e7


def test_a_box_whose_west_exceeds_its_east_crosses_the_antimeridian():
    boxes = Footprints.from_boxes([179.9, -179.95, 0], [0, 0, 0], [-179.9, -179.8, 1], [1, 1, 1], DEGREES)
    assert geometry.conflicting(boxes, [1, 2], [0], 0).tolist() == [True, False]


def test_long_edges_follow_their_crs():
    wide = shapely.Polygon([(0, 60), (10, 60), (10, 61), (5, 62), (0, 61)])
    assert gap(wide, "POINT (3.33 59.9999)") == pytest.approx(11.141, rel=1e-3)
    assert gap(wide, shapely.box(3.33, 59.999, 3.331, 60)) == pytest.approx(0, abs=0.003)
    scene, tile = shapely.box(2e5, 6e6, 3e5, 6.1e6), shapely.box(3e5, 6.0333e6, 3e5 + 10, 6.0333e6 + 10)
    assert gap(scene, tile, UTM) == pytest.approx(0, abs=0.003)


def test_an_invalid_polygon_is_the_area_it_encloses():
    bow_tie = "POLYGON ((0 0, 20 20, 20 0, 0 20, 0 0))"
    assert gap(bow_tie, "POINT (2 10)", None) == gap(bow_tie, "POINT (18 10)", None) == -1
    assert gap(bow_tie, "POINT (10 0)", None) == pytest.approx(50**0.5)
    twice = shapely.GeometryCollection([shapely.box(0, 0, 9, 9), shapely.box(1, 1, 8, 8), shapely.Point(30, 30)])
    assert gap(twice, "POINT (4 4)", None) == -1


def test_frames_never_meet():
    tiles = Footprints.from_points([0, 0, 300], [0, 0, 0], None, 256, np.array([0, 1, 0]))
    gaps, which = geometry.nearest(tiles, [1, 2], [0])
    assert (gaps.tolist(), which.tolist()) == ([np.inf, 44], [-1, 0])
    assert tiles.show(tiles.measure(Distance(512, "px"))) == "512 px"
    with pytest.raises(InputError, match="give pixels"):
        tiles.measure(Distance(5, "m"))


@pytest.mark.parametrize(("crs", "x", "y"), [(DEGREES, 10, 70), ("EPSG:3857", 0, 9e6), ("EPSG:2263", 1e6, 2e5)])
def test_sizes_are_ground_metres(crs, x, y):
    square = Footprints.from_points([x], [y], crs, 64).geometries()[0]
    assert GEOD.geometry_area_perimeter(square)[1] == pytest.approx(256, rel=1e-3)


def test_chips_cut_from_a_utm_grid_abut():
    chips = Footprints.from_points([170_000, 170_064], [1e5, 1e5], UTM, 64)
    assert geometry.least_gap(chips, [0], [1]) == 0


@pytest.mark.parametrize(
    ("shape", "crs", "fault"),
    [
        (None, DEGREES, "missing or empty"),
        (shapely.Polygon(), None, "missing or empty"),
        (shapely.Point(37, 122), DEGREES, "not on Earth"),
        (shapely.Polygon([(4e5, 5e6), (4e5, 6e6), (5e5, 5e6)]), DEGREES, "not on Earth"),
        (shapely.linestrings(np.zeros((1_000_001, 2))), None, "vertices"),
        (shapely.Polygon([(-170, -80), (170, -80), (170, 80), (-99, 70)]), DEGREES, "hemisphere"),
    ],
)
def test_a_footprint_that_cannot_be_placed_is_named(shape, crs, fault):
    with pytest.raises(geometry.FootprintError, match=fault) as raised:
        Footprints.from_geometries([shapely.Point(0, 0), shape], crs)
    assert raised.value.index == 1


def test_geometries_come_back():
    texts = [
        "POINT (8.1 47.2)",
        "MULTIPOINT (8.1 47.2, 8.2 47.3)",
        "LINESTRING (8 47, 8.0001 47.0002)",
        "POLYGON ((0 0, 0.0009 0, 0 0.0009, 0 0), (0.0001 0.0001, 0.0002 0.0001, 0.0001 0.0002, 0.0001 0.0001))",
        "GEOMETRYCOLLECTION (POINT (1 1), POLYGON ((0 0, 0.0009 0, 0 0.0009, 0 0)))",
    ]
    shapes = shapely.from_wkt(texts)
    assert shapely.equals_exact(Footprints.from_geometries(shapes, DEGREES).geometries(), shapes, normalize=True).all()


def test_objects_match_the_tiles_they_share_ground_with():
    tiles = Footprints.from_boxes([0, 10], [0, 0], [10, 20], [10, 10], None)
    shapes = [shapely.Point(10, 5), shapely.box(8, 1, 10, 2), shapely.Point(11, 5).buffer(2), shapely.Point(30, 0)]
    pairs = geometry.intersecting(tiles, Footprints.from_geometries(shapes, None))
    assert np.transpose(pairs).tolist() == [[0, 0], [0, 1], [0, 2], [1, 0], [1, 2]]


@pytest.mark.parametrize("crs", [UTM, "EPSG:3857"])
@pytest.mark.parametrize("jitter", [0, 1])
def test_piles_are_searched_exactly(crs, jitter):
    rng = np.random.default_rng(1)
    corners = [5e5, 1e5] + rng.integers(3, size=(200, 1)) * [100, 30] + rng.normal(0, jitter, (200, 2))
    boxes = shapely.box(*corners.T, *(corners + 40).T)
    footprints, truth = Footprints.from_geometries(boxes, crs), Ground(to_lon_lat(boxes, crs), step=None)
    items, others = np.flatnonzero(corners[:, 0] < 5e5 + 50), np.flatnonzero(corners[:, 0] > 5e5 + 50)
    gaps = truth.gaps(items.repeat(len(others)), np.tile(others, len(items))).reshape(len(items), -1).min(axis=1)
    assert geometry.nearest(footprints, items, others)[0] == pytest.approx(gaps, abs=1e-3)
    assert np.array_equal(geometry.conflicting(footprints, items, others, 57.5), gaps < 57.5)


def test_many_items_agree_with_a_plain_search():
    from scipy.spatial import KDTree

    rng = np.random.default_rng(2)
    xy = rng.uniform(0, 1000, (150_000, 2))
    points, chosen = Footprints.from_points(*xy.T, None), rng.random(len(xy)) < 0.7
    items, others = np.flatnonzero(~chosen), np.flatnonzero(chosen)
    assert geometry.nearest(points, items, others)[0] == pytest.approx(KDTree(xy[others]).query(xy[items])[0])
    for distance in (1.5, 4):
        graph = KDTree(xy[others]).sparse_distance_matrix(KDTree(xy[others]), distance, output_type="coo_matrix")
        assert np.array_equal(geometry.link_components(points, distance, others), connected_components(graph)[1])


@pytest.mark.parametrize(("gap", "count"), [(49, 1), (51, 2)])
def test_dense_mosaics_are_one_component_only_if_the_buffer_bridges_them(gap, count):
    y, x = np.mgrid[:60, :60].reshape(2, -1).astype(float)
    x[x >= 30] += gap - 1
    assert geometry.conflict_components(Footprints.from_points(x, y, None), 50).max() + 1 == count


def test_a_faulty_footprint_is_named_for_each_reader():
    with pytest.raises(FootprintError, match=r"^Footprint 2 is missing .* with where=\.$") as caught:
        Footprints.from_points([0, np.nan], [0, 0], None)
    sentence = caught.value.at("plots.csv").sentence(as_flag)
    assert sentence.startswith("plots.csv: Footprint 2 is missing")
    assert sentence.endswith("with --where.")
