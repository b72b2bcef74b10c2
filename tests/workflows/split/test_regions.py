"""Choosing the buffer, and what shapes the held-out regions."""

import re

import numpy as np
import pandas as pd
import pytest
import shapely
from support.splits import assert_sizes, assert_sound, boxes_of, labels_of, mosaic, split_plane

import geomoat


def test_the_default_buffer_is_the_range():
    table = mosaic(90, sigma=1.5)
    result = split_plane(table)
    assert result.figures["buffer"] == pytest.approx(12**0.5 * 15, rel=0.25)
    assert result.figures["gap"] >= result.figures["buffer"] >= result.figures["range_m"]
    assert not result.outcome.misses


def test_without_structure_only_overlap_is_kept_apart():
    figures = split_plane(mosaic(40, sigma=0)).figures
    assert (figures["buffer"], figures["dropped"]) == (0, 0)


def test_with_nothing_to_measure_it_asks_and_the_command_that_it_prints_works(cli):
    mosaic(20).drop(columns=["n_a", "n_b"]).to_csv("tiles.csv", index=False)
    run = cli("split", "tiles.csv", "--bbox", "minx,miny,maxx,maxy", "--crs", "none", "--no-report")
    assert run.status == 2
    assert "--value" in run.err
    assert len(re.findall(r"drops \d", run.err)) >= 3
    assert cli(*run.err.splitlines()[-1].split()[1:]).status == 0


@pytest.mark.slow
def test_a_range_that_cannot_be_afforded_gives_the_widest_buffer_that_can():
    table = mosaic(40)
    result = split_plane(table, max_drop="15%")
    assert 0.08 < result.figures["dropped_share"] <= 0.15
    assert 0.05 < result.figures["correlation_at_gap"] <= 0.5
    assert re.search(
        r"is left.*but a buffer of \d+ drops over 15% of the items\.", " ".join(map(str, result.outcome.misses))
    )
    assert_sizes(labels_of(result, table.id))


def test_a_given_buffer_is_never_narrowed():
    figures = split_plane(mosaic(30), buffer=90).figures
    assert figures["gap"] >= 90
    assert figures["dropped_share"] > 0.3


@pytest.mark.slow
def test_a_lower_max_drop_buys_data_with_balance():
    table = mosaic(60, seed=3, sigma=4)
    free = split_plane(table, buffer=40, effort=1).figures
    limit = free["dropped_share"] - 0.004
    tight = split_plane(table, buffer=40, effort=1, max_drop=limit).figures
    assert tight["dropped_share"] <= limit
    assert tight["mix_error"] > free["mix_error"]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"buffer": 1000}, {"buffer": 60, "max_drop": "15%"}])
def test_a_request_that_cannot_be_met_names_a_buffer_that_can(options):
    table = mosaic(30)
    with pytest.raises(geomoat.InfeasibleError, match="widest buffer") as refusal:
        split_plane(table, **options)
    buffer = re.search(r"buffer='([\d.]+)'", str(refusal.value))[1]
    assert_sizes(labels_of(split_plane(table, **options | {"buffer": buffer}), table.id))


def test_sites_smaller_than_the_buffer_are_held_out_whole():
    table = pd.concat(mosaic(5, site, origin=(1000 * site, 0)).assign(site=site) for site in range(20))
    labels = labels_of(split_plane(table, buffer=200), table.id)
    assert pd.Series(labels).groupby(table.site.to_numpy()).nunique().max() == 1
    assert np.bincount(labels).tolist() == [400, 50, 50]


@pytest.mark.slow
def test_large_projects_give_to_every_split_and_small_ones_go_whole():
    layout = {"a": (40, (0, 0)), "beside a": (36, (400, 0)), "far": (30, (5000, 0)), "small": (4, (9000, 0))}
    table = pd.concat(mosaic(side, origin=origin).assign(project=name) for name, (side, origin) in layout.items())
    labels = labels_of(split_plane(table, buffer=25, within="project"), table.id)
    assert_sound(boxes_of(table), labels, 25, planar=True)
    assert_sizes(labels)
    shares = pd.crosstab(table.project.to_numpy()[labels >= 0], labels[labels >= 0], normalize="index")
    assert (shares.drop("small") > 0.04).all(axis=None)
    assert shares.loc["small"].max() == 1


@pytest.mark.slow
@pytest.mark.parametrize(("size", "buffer"), [(10, 25), (20, 0)])
def test_regions_are_separate_places_of_some_size(size, buffer):
    table = mosaic(50, size=size)
    result = split_plane(table, buffer=buffer, regions=4)
    labels = labels_of(result, table.id)
    assert_sizes(labels)
    for split, name in ((1, "val"), (2, "test")):
        parts = shapely.get_parts(shapely.union_all(shapely.buffer(boxes_of(table)[labels == split], buffer / 2)))
        assert (shapely.area(parts) > shapely.area(parts).sum() / 12).sum() >= 4
        assert result.figures["places"][name] >= 4


def test_a_single_test_place_is_pointed_out():
    assert "single place" in " ".join(map(str, split_plane(mosaic(30), buffer=50).outcome.notes))


def test_a_long_road_is_cut_and_welds_nothing():
    tiles = mosaic(30)
    roads = [
        tiles[tiles[axis] == at].assign(road=f"{axis}{at}") for axis in ("minx", "miny") for at in range(20, 300, 40)
    ]
    rows = pd.concat([tiles.assign(road=None), *roads]).assign(kind="x").drop(columns=["n_a", "n_b"])
    result = split_plane(rows, buffer=15, feature_id="road", counts=None)
    labels = pd.Series(labels_of(result, tiles.id), tiles.id)
    assert_sizes(labels.to_numpy())
    assert all(len(set(labels[road.id]) - {-1}) <= 1 for road in roads)
    assert result.figures["drop_reasons"]["shared_feature"] > 0
    assert result.figures["dropped_share"] < 0.3


def test_shared_features_without_locations():
    rows = pd.DataFrame({"filename": [f"{n // 2:03d}.png" for n in range(400)], "tree": (np.arange(400) + 1) // 2})
    labels = labels_of(geomoat.split(rows, feature_id="tree", effort=0.2), rows.filename.unique())
    assert not ((labels[1:] != labels[:-1]) & (labels[1:] >= 0) & (labels[:-1] >= 0)).any()
    assert (labels < 0).sum() <= 4
    assert_sizes(labels)


def test_exact_keeps_small_chains_whole():
    pairs = pd.concat([mosaic(6).assign(id=lambda table, copy=copy: table.id + copy) for copy in "ab"])
    assert split_plane(pairs, buffer=0, method="exact").figures["dropped"] == 0
