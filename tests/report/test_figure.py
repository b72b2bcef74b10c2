import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from support.made_outcomes import outcome_of, towns

import geomoat
from geomoat.city import generate_city
from geomoat.geometry import Footprints
from geomoat.report.figure import plot


def drawn(outcome):
    ax = plot(outcome, Figure(figsize=(3, 3)).add_subplot())
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return ax


def test_the_map_has_every_item_in_its_splits_layer():
    ax = drawn(outcome_of(towns([(180, -17)], 100), np.repeat([0, 1, 2, -1], [70, 12, 10, 8])))
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert names == ["train (70)", "val (12)", "test (10)", "dropped (8)"]
    assert [len(shapes.get_paths()) for shapes in ax.collections[::2]] == [8, 70, 12, 10]


def test_a_range_is_plotted_as_its_variogram():
    result = geomoat.estimate_range(generate_city(400), counts="n_house")
    ax = drawn(result.outcome)
    assert ax.lines[1].get_ydata().tolist() == result.outcome.range.leader.empirical.tolist()


@pytest.mark.parametrize("footprints", [None, Footprints.from_points([5.0] * 4, [5.0] * 4, "EPSG:4326")])
def test_dollar_signs_are_not_mathematics(footprints):
    name = r"$\no{such$ x"
    ax = drawn(outcome_of(footprints, [0, 1, 0, 1], splits=(name, "_test"), classes=(name,), items=4))
    first, second = (text.get_text() for text in ax.get_legend().get_texts())
    assert first.startswith(r"\$\no{such\$ x")
    assert second.startswith("_test")
