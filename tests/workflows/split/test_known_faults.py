"""Faults that users of other splitters have reported."""

import numpy as np
import pandas as pd
import pytest
import shapely
from support.splits import assert_sizes, assert_sound, box_rows, labels_of, mosaic, split_plane

import geomoat


def test_a_rare_class_reaches_every_split_when_it_can():
    counts = np.zeros((200, 2), int)
    counts[:, 0], counts[:3, 1] = 1, [9, 6, 5]  # leaving val and test without any would give the lower error
    rows = box_rows(counts)
    assert sorted(labels_of(geomoat.split(rows), rows.filename.unique())[:3]) == [0, 1, 2]


def test_a_class_in_one_image_goes_to_train_and_the_miss_is_explained():
    counts = np.zeros((50, 2), int)
    counts[:, 0], counts[7, 1] = 1, 20
    rows = box_rows(counts)
    result = geomoat.split(rows)
    assert labels_of(result, rows.filename.unique())[7] == 0
    assert "class '2' (1 place)" in " ".join(map(str, result.outcome.misses))


@pytest.mark.parametrize("images", [3, 4, 5, 9])
def test_no_split_is_empty(images):
    assert min(geomoat.split(box_rows(np.ones((images, 1), int))).figures["sizes"].values()) == 1


def test_no_split_is_empty_beside_one_giant_group():
    table = pd.DataFrame({"id": range(102), "site": ["big"] * 100 + ["a", "b"]})
    result = geomoat.split(table, group="site")
    assert result.figures["sizes"] == {"train": 100, "val": 1, "test": 1}
    assert "groups of up to 100 items" in str(result.outcome.misses[0])


@pytest.mark.parametrize("seed", range(5))
def test_80_10_10_holds_with_very_unequal_groups(seed):
    sizes = np.ceil(np.random.default_rng(seed).lognormal(2, 1.2, 40)).astype(int)
    table = pd.DataFrame({"id": np.arange(sizes.sum()).astype(str), "site": np.repeat(np.arange(40), sizes)})
    assert_sizes(labels_of(geomoat.split(table, group="site", effort=0.1), table.id))


def test_points_on_cell_edges_land_in_one_split():
    y, x = np.mgrid[:16, :16].reshape(2, -1).repeat(2, axis=1) * 64.0
    table = pd.DataFrame({"id": np.arange(len(x)).astype(str), "x": x, "y": y})
    for buffer in (0, 64, 128):
        labels = labels_of(geomoat.split(table, xy="x,y", crs="none", buffer=buffer, effort=0.1), table.id)
        assert (labels[::2] == labels[1::2]).all()
        assert_sound(shapely.points(x, y), labels, buffer, planar=True)


def test_degrees_are_not_metres():
    table = pd.DataFrame({"id": range(100), "lon": np.arange(100) * 0.001, "lat": 60.0})  # 55.8 m apart
    assert geomoat.split(table, buffer="55m").figures["dropped"] == 0
    wider = geomoat.split(table, buffer="57m").figures
    assert (wider["dropped"], wider["gap"]) == (2, pytest.approx(111.6, abs=0.1))


def test_planar_data_needs_no_crs():
    assert split_plane(mosaic(20), buffer=15).figures["gap"] >= 15


def test_the_summary_agrees_with_the_files(cli):
    mosaic(20).to_csv("tiles.csv", index=False)
    flags = ["--bbox", "minx,miny,maxx,maxy", "--crs", "none", "--counts", "n_*", "--buffer", "15", "--no-report"]
    run = cli("split", "tiles.csv", *flags)
    summary, manifest = pd.read_csv("splits/split_summary.csv", index_col=0), pd.read_csv("splits/split_manifest.csv")
    for name in ("train", "val", "test"):
        rows = pd.read_csv(f"splits/{name}.csv")
        assert set(rows.id) == set(manifest.id[manifest.split == name])
        assert summary.loc[name, ["items", "a", "b"]].tolist() == [len(rows), rows.n_a.sum(), rows.n_b.sum()]
        assert f"{rows.n_a.sum():,} /" in run.out


def test_a_seed_repeats_and_another_differs():
    rows = box_rows(np.random.default_rng(0).poisson(1, (300, 3)))
    first, again, other = (geomoat.split(rows, seed=seed) for seed in (5, 5, 6))
    assert first.manifest.equals(again.manifest)
    assert not first.manifest.equals(other.manifest)
    assert other.figures["error"] == first.figures["error"] == 0
