"""What growth in strips costs an extended split, and what is said about it."""

import numpy as np
import pyarrow as pa
import pytest

import geomoat
from geomoat.problem import build

SIDE = 0.0005  # 56 m


def tiles(columns, rows=30):
    """A grid that grows eastwards. Its class is commoner in some rows, and which they are changes along the way."""
    x, y = np.mgrid[:columns, :rows].reshape(2, -1)
    edges = {"west": x, "south": y, "east": x + 1, "north": y + 1}
    trees = np.rint(3 + 2 * np.sin(y / 3 + x / 5)).astype(int)
    ids = [f"t{n}" for n in range(len(x))]
    return pa.table({"tile_id": ids, "n_tree": trees} | {f"bbox_{name}": edge * SIDE for name, edge in edges.items()})


def in_bands(columns, held_out_rows):
    """A split with test along the south edge and val along the north, each with one dropped row beside it."""
    table = tiles(columns)
    y = np.arange(len(table)) % 30
    from_edge = np.minimum(y, 29 - y)
    names = np.select(
        [from_edge > held_out_rows, from_edge == held_out_rows, y < 15], ["train", "dropped", "test"], "val"
    )
    return pa.table({"id": table["tile_id"], "split": names})


def extended(columns, earlier):
    ratios = {"train": 0.8, "val": 0.1, "test": 0.1}
    return geomoat.split(tiles(columns), extend=earlier, ratios=ratios, counts="n_*", buffer="50m", effort=0.02)


def test_a_strip_within_the_buffer_is_named_as_the_cause_of_wrong_sizes():
    misses = {miss.code: miss for miss in extended(11, in_bands(10, 5)).outcome.misses}
    assert misses["beside_fixed_items"].values["share"] == 1


def test_a_wide_strip_is_not_blamed_for_wrong_sizes():
    codes = {miss.code for miss in extended(16, in_bands(10, 9)).outcome.misses}
    assert "too_restricted" in codes
    assert "beside_fixed_items" not in codes


@pytest.mark.slow
def test_extensions_drop_less_than_if_each_were_the_last(monkeypatch):
    def dropped():
        manifest = in_bands(20, 3)
        for columns in (24, 28, 32, 36):
            manifest = extended(columns, manifest).manifest
        return manifest["split"].to_pylist().count("dropped")

    by_default = dropped()
    monkeypatch.setattr(build, "EXTENSION_DROP_WEIGHT", 1.0)
    assert by_default < dropped()
