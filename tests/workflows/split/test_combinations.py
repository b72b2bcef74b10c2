"""Options that are each sound alone, used together."""

import numpy as np
import pandas as pd
import pytest
from support.splits import assert_sizes, assert_sound, boxes_of, labels_of, mosaic, split_plane

import geomoat

pytestmark = pytest.mark.usefixtures("short_searches")


def pins(**splits):
    return pd.DataFrame({"id": list(splits), "split": list(splits.values())})


def in_small_projects(count):
    return pd.DataFrame({"id": [f"i{item}" for item in range(count)], "project": np.arange(count) // 4})


@pytest.mark.parametrize("seed", range(4))
def test_a_small_project_beside_another_split_loses_only_what_it_must(seed):
    table = mosaic(16, seed)
    table["project"] = np.arange(len(table)) // 3
    result = split_plane(table, within="project", buffer=25, seed=seed, effort=0.1)
    assert_sound(boxes_of(table), labels_of(result, table["id"]), 25, planar=True)


@pytest.mark.parametrize("folds", [None, 5])
def test_pins_divide_their_own_small_project_and_no_other(folds):
    table = in_small_projects(240)
    first, second = ("fold_1", "fold_2") if folds else ("train", "test")
    result = geomoat.split(table, within="project", folds=folds, pin=pins(i0=first, i1=second, i4=second), effort=0.1)
    labels = pd.Series(labels_of(result, table["id"]))
    assert labels.min() == 0
    assert labels[0] != labels[1] == labels[4]
    assert labels[4:].groupby(table["project"]).nunique().max() == 1


def test_small_projects_are_divided_where_only_would_leave_a_split_empty():
    table = in_small_projects(200).assign(year=[2019, 2020] * 100)
    labels = labels_of(geomoat.split(table, within="project", only="test:year=2020", effort=0.1), table["id"])
    assert labels.min() == 0
    assert set(table["year"][labels == 2]) == {2020}
    assert_sizes(labels)


def test_a_fold_with_nothing_to_train_on_is_refused_with_a_buffer_that_works():
    with pytest.raises(geomoat.InfeasibleError, match=r"nothing to train on.*widest buffer that works"):
        split_plane(mosaic(5), folds=3, buffer=60)


def test_a_pin_does_not_keep_other_clusters_from_a_restricted_fold():
    pairs = np.arange(200) // 2
    table = pd.DataFrame({"id": [f"i{item}" for item in range(200)], "x": pairs * 100 + np.arange(200) % 2, "y": 0})
    table["year"] = [2019, 2020] * 100
    options = {"xy": "x,y", "crs": "none", "buffer": 5, "only": "fold_2:year=2020", "effort": 0.1}
    table.loc[pairs >= 80, "year"] = 2020
    result = geomoat.split(table, folds=2, pin=pins(i1="fold_2"), **options)
    assert_sizes(labels_of(result, table["id"]), (0.5, 0.5))


def test_items_that_only_rules_out_do_not_narrow_the_automatic_buffer():
    table = mosaic(30, sigma=1.2)
    table["usable"] = np.where(table["minx"] < 120, "no", "yes")
    result = split_plane(table, only=[f"{split}:usable=yes" for split in ("train", "val", "test")], effort=0.1)
    assert result.figures["buffer"] > 10
    assert result.figures["drop_reasons"]["buffer"] <= 0.3 * (table["usable"] == "yes").sum()


@pytest.mark.slow
def test_pins_that_narrow_the_automatic_buffer_are_named_as_a_cause():
    result = split_plane(mosaic(24, sigma=1.2), pin=pins(t0_0="train", t20_0="test"), effort=0.1)
    assert result.figures["buffer"] <= 10
    assert "from one fixed item to another" in str(result.outcome.misses[0])


@pytest.mark.parametrize(
    ("options", "miss"),
    [
        ({"test_regions": 2}, "--test-regions has no effect without --method regions."),
        ({"labels_id": "id"}, "--labels-id has no effect without --labels."),
        ({"datetime": "2020"}, "--datetime has no effect without --to stac."),
        ({"within": "blank"}, "--within blank has no effect"),
        ({"size_by": "blank"}, "--size-by blank has no effect"),
        ({"balance": "blank"}, "--balance blank has no effect"),
        ({"feature_id": "blank"}, "--feature-id blank has no effect"),
        ({"method": "regions", "max_drop": "1%"}, "more than 1%"),
    ],
)
def test_no_option_is_ignored_in_silence(options, miss):
    outcome = split_plane(mosaic(12).assign(blank=""), buffer=5, effort=0.05, **options).outcome
    assert miss in outcome.sentences(outcome.misses)[0]


@pytest.mark.parametrize("option", ["value", "size_by"])
def test_totals_beyond_whole_numbers_are_shared_out(option):
    table = in_small_projects(200).assign(mass=np.linspace(1e30, 2e30, 200))
    result = geomoat.split(table, effort=0.1, **{option: "mass"})
    assert_sizes(labels_of(result, table["id"]))
    assert result.figures["mix_error"] < 0.05
