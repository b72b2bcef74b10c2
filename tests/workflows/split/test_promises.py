"""The promises, against brute force, on random catalogues."""

import os

import numpy as np
import pandas as pd
import pytest
import shapely
from support.splits import assert_sizes, assert_sound, boxes_of, labels_of, mosaic, split_plane

import geomoat
from geomoat.solve import patch_levels


def scattered(rng, count):
    clusters = rng.random((rng.integers(1, 12), 2)) * 1000
    corners = clusters[rng.integers(len(clusters), size=count)] + rng.normal(0, rng.uniform(60, 300), (count, 2))
    table = pd.DataFrame(np.hstack([corners, corners + rng.uniform(0, 30, (count, 2))]))
    table.columns = ["minx", "miny", "maxx", "maxy"]
    return table.assign(
        id=[f"{index:04d}" for index in range(count)],
        site=rng.integers(0, 2 * count, count),
        year=rng.choice([2019, 2020], count),
        n_a=rng.poisson(3, count),
        n_b=rng.poisson(0.2, count),
    )


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 24))])
def test_random_catalogues(seed):
    rng = np.random.default_rng(seed)
    table, buffer = scattered(rng, int(rng.integers(40, 400))), int(rng.choice([0, 10, 30]))
    shares = [(0.8, 0.1, 0.1), (0.5, 0.5), (0.4, 0.2, 0.2, 0.2)][seed % 3]
    options = {"buffer": buffer, "ratios": dict(zip(["train", "test", "c", "d"], shares, strict=False))}
    groups = allowed = None
    if seed % 2:
        options["group"], groups = "site", table.site.to_numpy()
    if seed % 4 == 3:
        options["only"], allowed = "test:year=2020", np.ones((len(table), len(shares)), bool)
        allowed[:, 1] = table.year == 2020
    result = split_plane(table, **options)
    labels = labels_of(result, table.id)
    assert_sound(boxes_of(table), labels, buffer, groups, allowed, planar=True)
    assert_sizes(labels, shares)
    assert allowed is None or (table.year[labels == 1] == 2020).all()
    assert result.manifest.to_pandas().query("split == 'dropped'").reason.notna().all()
    assert split_plane(table.sample(frac=1, random_state=seed), **options).manifest.equals(result.manifest)


@pytest.mark.slow
@pytest.mark.parametrize(("size", "buffer"), [(10, 45), (20, 0)])
def test_datasets_too_large_to_search_item_by_item(monkeypatch, size, buffer):
    monkeypatch.setattr(patch_levels, "MOST_SINGLE_ITEMS", 1000)
    monkeypatch.setattr(patch_levels, "MOST_CELLS", 1200)
    table = mosaic(60, size=size)
    table.loc[0, ["maxx", "maxy"]] = 300  # one footprint far larger than any patch
    labels = labels_of(split_plane(table, buffer=buffer), table.id)
    assert_sound(boxes_of(table), labels, buffer, planar=True)
    assert_sizes(labels)
    assert (labels < 0).mean() < 0.2


@pytest.mark.parametrize(("lon", "lat"), [(180, -16.8), (15.6, 78.2), (30, 0), (0, 89.97)])
def test_anywhere_on_earth(lon, lat):
    rng = np.random.default_rng(0)
    offsets = rng.uniform(-0.02, 0.02, (500, 2)) / [np.cos(np.radians(lat)), 1]
    table = pd.DataFrame({"id": range(500), "lon": (lon + offsets[:, 0] + 180) % 360 - 180, "lat": lat + offsets[:, 1]})
    labels = labels_of(geomoat.split(table, buffer="300m", effort=0.2), table.id.astype(str))
    assert_sound(shapely.points(table.lon, table.lat), labels, 300)
    assert_sizes(labels)


def test_the_thread_count_changes_nothing(monkeypatch):
    table, manifests = mosaic(25), []
    for threads in (1, 5):
        monkeypatch.setattr(os, "cpu_count", lambda threads=threads: threads)
        manifests.append(split_plane(table, buffer=20).manifest)
    assert manifests[0].equals(manifests[1])


def test_tiles_that_only_share_edges_are_independent():
    result = split_plane(mosaic(20), buffer=0)
    assert result.figures["sizes"] == {"train": 320, "val": 40, "test": 40}
    assert result.figures["error"] == 0


@pytest.mark.parametrize("ratios", [None, "train=80,test=20"])
def test_folds_cut_only_their_training_side(ratios):
    table = mosaic(30)
    result = split_plane(table, buffer=25, folds=4, ratios=ratios)
    labels, boxes = labels_of(result, table.id), boxes_of(table)
    assert_sizes(labels, [0.2] * 5 if ratios else [0.25] * 4)
    assert (labels < 0).any() == bool(ratios)
    ids = result.outcome.catalog.ids.to_numpy(zero_copy_only=False)
    for fold, cut in enumerate(each.excluded for each in result.outcome.partition.folds.values()):
        near = shapely.distance(boxes, shapely.union_all(boxes[labels == fold])) < 25
        assert set(table.id[near & (labels != fold) & (labels >= 0)]) == set(ids[cut])
    assert result.figures["cut_share"] < 0.25
