"""The outlines and names of countries on the map."""

import numpy as np
import pytest
import shapely
from support.made_outcomes import outcome_of, towns

from geomoat.geometry import Footprints
from geomoat.report.item_map import map_of
from geomoat.report.land import countries, countries_near


def test_the_countries_are_installed_with_their_names_and_holes():
    rings = {each.name: each.rings for each in countries()}
    assert len(rings) > 170 and "Côte d'Ivoire" in rings
    assert len(rings["South Africa"]) == 2


@pytest.mark.parametrize(
    ("place", "names"), [((28.2, -29.6), ["Lesotho"]), ((-9.6, 38.8), ["Portugal"]), ((-30, 0), [])], ids=str
)
def test_a_place_is_named_after_the_country_that_it_is_in_or_just_off(place, names):
    assert countries_near(np.array([place])) == names


def test_only_the_land_around_the_items_is_embedded():
    land = map_of(outcome_of(towns([(85.3, 27.7), (82.9, 28.2)], 4))).land
    assert "Nepal" in land and len(land) < 6
    assert not map_of(outcome_of(towns([(85.3, 27.7)]))).land


@pytest.mark.parametrize(
    ("x", "y", "name"),
    [([178, -172], [-17.8, -14], "Fiji"), ([-179, 160], [67.5, 65], "Russia"), ([0, 100], [-85, -75], "Antarctica")],
)
def test_land_lies_under_its_items_across_the_antimeridian_and_at_a_pole(x, y, name):
    item_map = map_of(outcome_of(Footprints.from_points(x, y, "EPSG:4326"), [0, 1]))
    assert any(shapely.contains_xy(shapely.Polygon(ring), *item_map.marks.centres[0]) for ring in item_map.land[name])
