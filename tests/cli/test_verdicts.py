"""A verdict names what cannot be scored and what was not chosen, and a list that is cut keeps its worst entries."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from support import forests
from support.output_folders import save

import geomoat
from geomoat.city import generate_city
from geomoat.geometry.variogram.range_estimate import LEAST_ERROR


def words(text):
    return " ".join(text.split())


def test_classes_whose_targets_round_to_nothing_are_named_the_commonest_first(cli):
    rare = ["z", "z", *"abcdef"]
    save("a.csv", [{"id": n, "class": name} for n, name in enumerate(rare + ["oak"] * 92)])
    cli("split", "a.csv", "--ratios", "train=90,test=10", "--no-report")
    verdict = json.loads(Path("splits/split.json").read_text())["verdict"]
    assert "7 of 8 classes cannot be scored in test, which has no 'z', 'a', 'b', 'c', 'd' and 2 more." in verdict


def test_an_audit_names_the_worst_fold_first_however_late_it_comes(cli):
    rows = [{"id": f"{fold}-{n}", "fold": fold, "site": f"{fold}-{n}"} for fold in range(1, 9) for n in range(10)]
    for row in rows:
        if row["id"].endswith("-0") or row["fold"] == 8:
            row["site"] = "shared"
    save("a.csv", rows)
    run = cli("audit", "a.csv", "--split-column", "fold", "--group", "site", "--no-report")
    assert run.status == 1
    assert re.search(r"The split leaks: 10 of 10 items in split 8, .* and items in 4 more splits", words(run.out))


def test_a_long_list_of_ids_says_how_many_it_leaves_out(cli):
    save("a.csv", [{"id": f"t{n:02}", "site": n} for n in range(30)])
    save("m.csv", [{"id": f"t{n:02}", "split": ("train", "test")[n % 2]} for n in range(10)])
    run = cli("audit", "a.csv", "--manifest", "m.csv", "--group", "site", "--no-report")
    assert "in no split: 't10', 't11', 't12' and 17 more." in words(run.out)


@pytest.mark.parametrize(("flagged", "fresh", "is_said"), [(10, False, True), (10, True, False), (2, False, False)])
def test_a_withholding_that_earlier_flags_forced_says_so(cli, flagged, fresh, is_said):
    save("plots.csv", [plot | {"withheld_from_training": n < flagged} for n, plot in enumerate(forests.plots())])
    said = words(cli("withhold", "plots.csv", "--no-report", *["--fresh"] * fresh).out)
    assert bool(re.search(r"Earlier flags forced 10 of the 1\d withheld plots.* --fresh ignores", said)) == is_said
    assert ("--fresh" in said) == is_said


def test_the_range_is_told_apart_from_the_buffer_and_from_its_variogram():
    outcome = geomoat.split(generate_city(1500, 2), counts="n_*", effort=0.05).outcome
    found, show = outcome.range, outcome.catalog.footprints.show
    (note,) = (str(each) for each in outcome.notes if each.code == "range")
    assert f"is {show(found.range)}, set by class {found.leader.name!r} ({show(found.leader.range)} alone" in note


def test_a_range_that_all_variograms_share_is_put_down_to_none_of_them():
    outcome = geomoat.split(generate_city(1500, 0), counts="n_*", effort=0.05).outcome
    ranges, errors = np.transpose([(each.fitted_range, max(each.error, LEAST_ERROR)) for each in outcome.range.curves])
    mean = outcome.catalog.footprints.show(np.exp(np.average(np.log(ranges), weights=errors**-2)))
    (note,) = (str(each) for each in outcome.notes if each.code == "range")
    assert f"is {mean}, the weighted mean of 5 variograms that agree." in note
