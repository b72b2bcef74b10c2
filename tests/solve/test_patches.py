import numpy as np
import pyarrow as pa
import pytest

import geomoat
from geomoat.solve import patch_levels


@pytest.mark.slow
def test_ids_that_alternate_between_a_pile_and_the_ground_around_it():
    count = 200_000
    x, y = np.random.default_rng(0).uniform(-9000, 9000, (2, count)) * (np.arange(count) % 2)
    table = pa.table({"id": np.arange(count), "x": x, "y": y})
    figures = geomoat.split(table, xy="x,y", crs="none", buffer="300", effort=0.02).figures
    assert figures["gap"] >= 300
    assert figures["dropped_share"] < 0.1


def test_cells_grow_until_their_conflicts_can_be_listed(monkeypatch):
    monkeypatch.setattr(patch_levels, "MOST_PAIRS", 1000)
    x, y = np.mgrid[:150, :150].reshape(2, -1)
    table = pa.table({"id": np.arange(len(x)), "x": x, "y": y})
    figures = geomoat.split(table, xy="x,y", crs="none", buffer="3", ratios="89.5/10/0.5", effort=0.02).figures
    assert figures["gap"] >= 3
    assert min(figures["sizes"].values()) > 0


def test_many_small_groups_that_lie_far_apart_stay_whole_and_keep_the_sizes(monkeypatch):
    monkeypatch.setattr(patch_levels, "MOST_SINGLE_ITEMS", 0)
    x, y = np.mgrid[:100, :100].reshape(2, -1)
    pair = np.random.default_rng(0).permutation(len(x)) // 2
    table = pa.table({"id": np.arange(len(x)), "x": x, "y": y, "pair": pair})
    result = geomoat.split(table, xy="x,y", crs="none", buffer="3", group="pair", effort=0.05)
    held = [set(pair[rows]) for rows in (result.indices[name] for name in ("train", "val", "test"))]
    assert sum(map(len, held)) == len(set.union(*held))
    sizes = np.array([result.figures["sizes"][name] for name in ("train", "val", "test")])
    assert sizes / sizes.sum() == pytest.approx([0.8, 0.1, 0.1], rel=0.05)
