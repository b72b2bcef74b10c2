import numpy as np
import pytest
import shapely
from pyproj import Geod
from support.made_outcomes import outcome_of, towns

from geomoat.geometry import Footprints
from geomoat.report import marks
from geomoat.report.item_map import map_of
from geomoat.report.projection import projection_for
from geomoat.report.style import split_colours

CITIES = [(85.3, 27.7), (-77.0, -12.0), (180.0, -17.0), (18.0, 69.0)]


@pytest.mark.parametrize("centre", [(10, 0), (180, -17), (-60, 70), (0, 89.95), (120, -89.95)])
def test_the_scale_holds_in_every_direction(centre):
    rng, geod = np.random.default_rng(0), Geod(ellps="WGS84")
    x, y, _ = geod.fwd(*np.full((40, 2), centre).T, rng.uniform(0, 360, 40), rng.uniform(0, 9000, 40))
    item_map = map_of(outcome_of(Footprints.from_points(x, y, "EPSG:4326")))
    placed = item_map.marks.centres
    drawn = np.linalg.norm(np.diff(placed, axis=0), axis=1) / item_map.projection.scale_factor(placed[1:])
    assert drawn == pytest.approx(geod.inv(x[:-1], y[:-1], x[1:], y[1:])[2], rel=0.01)


def test_a_town_on_the_antimeridian_is_not_torn():
    item_map = map_of(outcome_of(towns([(180, 0)])))
    assert np.ptp(item_map.marks.extent, axis=0) == pytest.approx([1000, 1000], rel=0.01)
    assert item_map.sites == []


def test_each_far_city_is_a_site_that_is_named_after_its_country():
    sites = map_of(outcome_of(towns(CITIES))).sites
    assert [site.name.partition(" (")[0] for site in sites] == ["Peru", "Norway", "Nepal", "17.00°S 180.00°E"]
    assert sites[2].name == "Nepal (27.70°N 85.30°E)"
    assert [len(site.items) for site in sites] == [400] * 4


def test_sites_count_every_item_where_squares_stand_for_several(monkeypatch):
    monkeypatch.setattr(marks, "MOST_OUTLINES", 0)
    monkeypatch.setattr(marks, "MOST_SQUARES", 100)
    item_map = map_of(outcome_of(towns(CITIES).take(slice(50, None))))
    assert item_map.marks.merged
    assert [len(site.items) for site in item_map.sites] == [400, 400, 400, 350]
    assert item_map.sites[-1].items.tolist() == list(range(350))


def test_the_stations_of_one_farm_are_no_sites():
    x, y = np.repeat(np.random.default_rng(0).uniform(0, 0.01, (2, 20)), 30, axis=1)
    assert map_of(outcome_of(Footprints.from_points(x, y, "EPSG:4326"))).sites == []


def test_scattered_points_make_no_sites():
    x, y = np.random.default_rng(0).uniform(0, 5, (2, 500))
    assert map_of(outcome_of(Footprints.from_points(x, y, "EPSG:4326"))).sites == []


def test_frames_lie_side_by_side_with_their_top_rows_up():
    x, y, frames = np.tile([0, 500], 6), np.tile([0, 300], 6), np.repeat([0, 2, 3, 5, 8, 9], 2)
    item_map = map_of(outcome_of(Footprints.from_boxes(x, y, x + 100, y + 100, None, frames)))
    first, second = item_map.marks.centres[::2], item_map.marks.centres[1::2]
    assert (second - first).tolist() == [[500, -300]] * 6
    apart = np.abs(first[:, None] - first) > [600, 400]
    assert (apart.any(axis=2) | np.eye(6, dtype=bool)).all()


def test_outlines_are_drawn_part_by_part_and_simplified_when_too_detailed(monkeypatch):
    islands = shapely.MultiPolygon([shapely.Point(x, 0).buffer(1, 500) for x in (0, 5)])
    shapes = [islands, shapely.LineString([(0, 3), (5, 4)]), shapely.Point(9, 9)]
    outcome = outcome_of(Footprints.from_geometries(shapes, None), [0, 1, 2])
    assert map_of(outcome).marks.items.tolist() == [0, 0, 1, 2]
    monkeypatch.setattr(marks, "MOST_VERTICES", 100)
    simplified = map_of(outcome).marks
    assert len(simplified.outlines.vertices) <= 100
    assert simplified.extent.ravel() == pytest.approx([-1, -1, 9, 9], abs=0.05)


def test_merged_cells_are_few_and_fair_and_keep_every_priority_item(monkeypatch):
    monkeypatch.setattr(marks, "MOST_OUTLINES", 0)
    monkeypatch.setattr(marks, "MOST_SQUARES", 3000)
    footprints = towns(CITIES, 10_000)
    priority, positions = np.arange(len(footprints)) % 2500 == 7, footprints.positions()
    projection = projection_for(footprints, positions)
    merged = marks.marks_of(footprints, positions, projection, priority)
    assert merged.merged
    assert 3000 / 4 < len(merged.items) <= 3000
    assert set(np.flatnonzero(priority)) <= set(merged.items)
    assert np.mean(merged.items % 2) == pytest.approx(0.5, abs=0.05)
    placed = projection.project(positions, np.arange(len(positions)), positions)
    for point in placed[::97]:
        assert (np.abs(merged.centres - point).max(axis=1) <= merged.sides / 2 + 0.1).any()


def test_nine_splits_have_nine_colours_and_customary_names_keep_theirs():
    colours = split_colours(["a", "b", "test", "val", "validation", "c", "train", "d", "e"])
    assert len(set(colours.values())) == 9
    assert colours["test"] == split_colours(["train", "test"])["test"]
