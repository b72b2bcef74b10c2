"""What an audit says that it checked, and the evidence that it gives for a leak."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

from geomoat.ingest.assignments import read_given_split
from geomoat.io.exporters.card import about_split
from geomoat.model.catalog import ImagePairs, Scenes
from geomoat.model.diagnostics import Diagnostic
from geomoat.model.options import Request
from geomoat.model.stages import GivenSplitOptions
from geomoat.problem.conflicts import SameScene
from geomoat.report.methods import AUDIT_REPORT, SPLIT_REPORT
from geomoat.workflows import audit, split
from geomoat.workflows.commands import AUDIT, SPLIT

ITEMS = pa.table({"id": list("abcdefgh"), "split": ["train"] * 4 + ["test"] * 4})


def keys_of(*sets):
    """A key for each string of ids."""
    return csr_array(np.array([[item in each for each in sets] for item in "abcdefgh"], bool))


def by_names(*sets):
    return Scenes(keys_of(*sets), "names", "frames at most 10 apart")


def by_pixels(*sets, matches=()):
    items = np.array([["abcdefgh".index(item) for item in pair] for pair, _ in matches], int).reshape(-1, 2)
    inliers = np.array([count for _, count in matches], int)
    pairs = ImagePairs(items, items, np.tile(np.eye(3), (len(items), 1, 1)), inliers, str)
    return Scenes(keys_of(*sets), "pixels", "share ground through other images", pairs)


def audited(*scenes, misses=()):
    request = Request.parse(AUDIT, {"id": "id"})
    catalog = replace(audit.read([ITEMS], request), scenes=scenes, misses=misses)
    given = read_given_split(catalog, request.options(GivenSplitOptions), {}).training_on("train")
    return audit._audit(catalog, request, given, {"train": 0.5, "test": 0.5})


def write_items(*more):
    rows = ["id,split,kind", "ash,train,p", "elm,train,q", "fir,train,r", "oak,test,s", "yew,test,t", *more]
    Path("items.csv").write_text("\n".join(rows))
    return "audit", "items.csv", "--id", "id", "--json"


@pytest.mark.parametrize("repair", [(), ("--repair",)])
def test_an_audit_of_nothing_but_ids_exits_4(cli, repair):
    run = cli(*write_items(), *repair)
    assert (run.status, json.loads(run.out)["checked"]) == (4, ["ids"])
    assert "Only ids could be checked" in run.err and "--independent" in run.err and "Repaired" not in run.err
    page = Path("audit/report.html").read_text("utf-8")
    assert 'class="verdict qualified"' in page and "separation was not checked" in page
    assert cli(*write_items(), *repair, "--independent", "--overwrite").status == 0


def test_groups_of_one_item_each_were_still_checked(cli):
    run = cli(*write_items(), "--group", "kind")
    assert (run.status, json.loads(run.out)["checked"]) == (0, ["ids", "groups"])


def test_an_id_in_two_splits_is_a_leak_and_its_repair_checks_no_more(cli):
    assert cli(*write_items("oak,train,s")).status == 1
    run = cli(*write_items("oak,train,s"), "--repair")
    assert run.status == 4 and "Repaired" in run.err


@pytest.mark.parametrize(
    ("scenes", "bases"),
    [([by_pixels()], ["pixels"]), ([by_names("ab")], ["names"]), ([by_pixels(), by_names()], ["names", "pixels"])],
)
def test_what_was_compared_is_told_though_nothing_was_found(scenes, bases):
    outcome = audited(*scenes)
    assert (outcome.exit_status, outcome.figures.as_json()["checked"]) == (0, ["ids", *bases])
    request = Request.parse(SPLIT, {"id": "id", "ratios": "50/50", "effort": 0.05})
    made = split.plan(outcome.catalog, request).outcome
    assert made.figures.as_json()["checked"] == ["ids", *bases]
    texts = AUDIT_REPORT.methods(outcome), SPLIT_REPORT.methods(made), about_split(made, ""), [outcome.verdict_text]
    for text in map(" ".join, texts):
        assert [each for each in ("names", "pixels") if each in text] == bases
        assert "No leak" not in text


def test_the_methods_admit_what_could_not_be_compared():
    outcome = audited(by_pixels(), misses=(Diagnostic("undecodable", "2 images could not be decoded."),))
    assert "2 images could not be decoded." in AUDIT_REPORT.methods(outcome)


def test_each_leak_has_its_evidence_and_the_strongest_counterpart():
    matches = [("ea", 9), ("be", 40), ("eb", 12), ("ec", 30), ("fc", 0), ("gf", 80)]
    outcome = audited(by_pixels("abce", "cfg", "dh", matches=matches), by_names("dh"))
    assert outcome.verdict_text.endswith("the same ground as items in train. Checked: ids, names and pixels.")
    leaks = outcome.tables["leaks"]
    assert leaks.column_names[-1] == "evidence"
    assert [(row["id"], row["counterpart"], row["evidence"]) for row in leaks.to_pylist()] == [
        ("e", "b", "40 keypoints match"),
        ("f", "c", "the images are alike as a whole"),
        ("g", "c", "share ground through other images"),
        ("h", "d", "frames at most 10 apart"),
        ("a", "e", "9 keypoints match"),
        ("b", "e", "40 keypoints match"),
        ("c", "e", "30 keypoints match"),
        ("d", "h", "frames at most 10 apart"),
    ]


def test_the_rule_among_some_items_keeps_their_matches():
    rule = SameScene.of([by_pixels("bdf", matches=[("bf", 20), ("df", 8)])]).take(np.array([1, 3, 5]))
    found, _ = rule.counterparts(np.array([2]), np.array([0, 1]))
    assert (found.tolist(), rule.evidence(np.array([2]), found).to_pylist()) == ([0], ["20 keypoints match"])
    assert rule.counterparts(np.array([2]), np.array([], int))[0].tolist() == [-1]
