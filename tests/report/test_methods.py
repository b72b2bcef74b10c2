"""The paragraph for a paper says what the run did, and no more."""

import numpy as np
import pyarrow as pa
import pytest

import geomoat
from geomoat.report.methods import SPLIT_REPORT
from geomoat.report.style import percent
from geomoat.report.verdict import leak_definition

DAYS = np.datetime64("2020-01-01") + np.arange(120).repeat(4)
READINGS = pa.table({"id": np.arange(480), "day": DAYS.astype(str), "batch": np.arange(480) // 12})


def told(**options):
    outcome = geomoat.split(READINGS, id="id", time="day", effort=0.02, **options).outcome
    return " ".join(SPLIT_REPORT.methods(outcome)), outcome


def test_a_split_in_time_claims_no_search_and_gives_the_gap_as_the_cause_of_its_drops():
    text, outcome = told(time_gap="5d")
    assert "search" not in text and "seed" not in text
    dropped = outcome.figures.tally.dropped
    assert f"was 5 days. We left out {dropped} items ({dropped / 480:.1%}) that lay in or too near the period" in text
    assert "time gap" in leak_definition(outcome) and "not later than" in leak_definition(outcome)
    assert "buffer" not in leak_definition(outcome)


def test_the_mean_miss_is_the_one_that_the_terminal_prints():
    labels = np.repeat(list("abcdef"), [1, 2, 3, 5, 9, 31])
    result = geomoat.split(
        pa.table({"id": np.arange(51), "label": labels, "site": np.arange(51) // 4}),
        label="label",
        group="site",
        effort=0.02,
    )
    (note,) = (each for each in result.outcome.notes if each.code == "balance")
    assert f"targets by {percent(note.values['mean'])} on average" in " ".join(SPLIT_REPORT.methods(result.outcome))


def test_only_the_exact_method_speaks_of_a_proof():
    items = pa.table({"id": np.arange(20), "label": list("aab" * 7)[:20]})
    for method in ("search", "exact"):
        outcome = geomoat.split(items, label="label", independent=True, method=method, effort=0.02).outcome
        assert ("has a lower cost" in " ".join(SPLIT_REPORT.methods(outcome))) == (method == "exact")


def test_groups_in_time_are_searched_for_in_a_split_and_cut_from_folds():
    assert "groups among the splits was made by heuristic search, with seed 0" in told(group="batch")[0]
    text, _ = told(group="batch", folds=3)
    assert "the same batch were never in both a fold and its training side" in text
    assert "including all that were later than the fold" in text


@pytest.mark.parametrize("folds", [None, 3])
def test_periods_in_any_order_are_not_said_to_follow_training(folds):
    text, outcome = told(time_order="any", folds=folds)
    assert "train from" not in text and "later" not in text + leak_definition(outcome)
    assert "was 1 day." in text
