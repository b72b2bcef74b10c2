"""Faults are put into the solver and into the code that it shares with the checker. Each must be caught."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import shapely
from support.brute_force import Ground

import geomoat
from geomoat.geometry import Footprints, neighbours
from geomoat.model.partition import Partition, rounds_of
from geomoat.problem import separation
from geomoat.solve.candidate import Candidate
from geomoat.solve.solver import Solver
from geomoat.verify.check import CheckFailedError
from geomoat.verify.remeasure import remeasure

IDS = [f"p{number:02}" for number in range(60)]
FAR_APART = pa.table(
    {
        "id": IDS,
        "lon": np.arange(60) * 0.01 + 10,
        "lat": [50.0] * 60,
        "year": [2020, 2021] * 30,
        "site": [f"s{number // 2}" for number in range(60)],
        "split": ["test"] * 6 + ["train"] * 54,
    }
)
SCATTERED = pa.table({"id": [f"p{n}" for n in range(300)], "lon": np.random.default_rng(0).uniform(10, 10.05, 300)})
SCATTERED = SCATTERED.append_column("lat", [np.random.default_rng(1).uniform(50, 50.03, 300)])
OPTIONS = {"id": "id", "buffer": "300m", "effort": 0.05}


def corrupting(monkeypatch, change):
    solve = Solver.solve

    def wrong(*arguments):
        solution = solve(*arguments)
        labels = solution.assignment.copy()
        change(labels)
        return replace(solution, assignment=labels)

    monkeypatch.setattr(Solver, "solve", wrong)


def giving(item, split):
    return lambda labels: labels.put(item, split)


@pytest.mark.parametrize(
    ("options", "change", "fault"),
    [
        ({"pin": pa.table({"id": ["p07"], "split": ["test"]})}, giving(7, 0), "pinned"),
        ({"pin": pa.table({"id": ["p07"], "split": ["test"]})}, giving(7, -1), "pinned"),
        ({"pin": pa.table({"id": ["p07"], "split": ["dropped"]})}, giving(7, 0), "closed"),
        ({"only": "test:year=2021"}, giving(8, 2), "closed"),
        ({"keep": "test"}, giving(0, 0), "pinned"),
        ({"keep": "test"}, giving(30, 2), "closed"),
        ({"group": "site"}, giving([0, 1], [0, 1]), "group"),
        ({}, giving(5, -1), "could have taken"),
        ({}, lambda labels: labels.put(np.flatnonzero(labels == 1), 0), "val is empty"),
    ],
)
def test_a_wrong_answer_is_refused(monkeypatch, options, change, fault):
    geomoat.split(FAR_APART, **OPTIONS, **options)
    corrupting(monkeypatch, change)
    with pytest.raises(CheckFailedError, match=fault):
        geomoat.split(FAR_APART, **OPTIONS, **options)


def test_an_earlier_item_may_not_move(monkeypatch, tmp_path):
    geomoat.split(FAR_APART[:50], **OPTIONS, output_dir=tmp_path / "old", no_report=True)
    corrupting(monkeypatch, lambda assignment: assignment.put(0, (assignment[0] + 1) % 3))
    with pytest.raises(CheckFailedError, match="pinned"):
        geomoat.split(FAR_APART, extend=tmp_path / "old")


@pytest.mark.parametrize(
    ("options", "split"),
    [
        ({"require_plots": "p07"}, 0),
        ({"never_plots": "p07"}, 1),
        ({"pin": pa.table({"id": ["p07"], "split": ["train"]})}, 1),
    ],
)
def test_withholding_may_not_overrule_the_curator(monkeypatch, options, split):
    corrupting(monkeypatch, giving(7, split))
    with pytest.raises(CheckFailedError, match=r"closed|pinned"):
        geomoat.withhold(FAR_APART, id="id", **options)


@pytest.mark.parametrize(
    "options", [{"group": "site"}, {"link_within": "1km", "where": "site <> 's15'", "ratios": "1/1"}]
)
def test_groups_are_checked_against_the_links_themselves(monkeypatch, options):
    monkeypatch.setattr(separation.Links, "groups", lambda links, kept=None: np.arange(len(links.catalog)))
    with pytest.raises(CheckFailedError, match="linked"):
        geomoat.split(FAR_APART, **OPTIONS, **options)


@pytest.mark.parametrize(
    ("change", "fault"), [(lambda cut: cut[1:], "within the buffer"), (lambda cut: np.r_[cut, :40], "cut")]
)
def test_wrong_fold_exclusions_are_refused(monkeypatch, change, fault):
    right = Candidate.exclusions.func
    wrong = property(lambda found: {fold: change(cut) for fold, cut in right(found).items()})
    monkeypatch.setattr(Candidate, "exclusions", wrong)
    with pytest.raises(CheckFailedError, match=fault):
        geomoat.split(SCATTERED, folds=3, **OPTIONS)


@pytest.mark.parametrize("factor", [2, 0.5, 1.02])
@pytest.mark.parametrize("options", [{}, {"folds": 3}])
def test_a_fault_in_the_shared_distances_is_caught(monkeypatch, factor, options):
    straight, on_the_ground = neighbours._straight, neighbours._on_the_ground
    monkeypatch.setattr(neighbours, "_straight", lambda footprints, metres: straight(footprints, metres / factor))
    monkeypatch.setattr(neighbours, "_on_the_ground", lambda footprints, gaps: on_the_ground(footprints, gaps) * factor)
    with pytest.raises(CheckFailedError, match="measured again"):
        geomoat.split(SCATTERED, **OPTIONS, **options)


def test_a_search_that_overlooks_an_item_is_caught(monkeypatch):
    searcher = neighbours.Searcher
    monkeypatch.setattr(neighbours, "Searcher", lambda footprints, others: searcher(footprints, others[others != 1]))
    monkeypatch.setattr(searcher, "positions", lambda self, items: self.tree.positions[np.where(items == 1, 2, items)])
    table = pa.table(
        {"id": list("abcd"), "lon": [10, 10.001, 11, 12], "lat": [50] * 4, "split": ["test"] + ["train"] * 3}
    )
    with pytest.raises(CheckFailedError, match="measured again"):
        geomoat.audit(table, buffer="300m")


@pytest.mark.parametrize("seed", range(12))
def test_the_second_measurement_brackets_the_true_gap(seed):
    rng = np.random.default_rng(seed)
    span, centre = 10 ** rng.uniform(-3, 0.5), [rng.choice([0, 179.99, -100]), rng.choice([0, 45, 80, -70])]
    x, y = (centre + rng.uniform(-span, span, (16, 2))).T
    side = span / 30
    shapes = [
        shapely.points(x, y),
        shapely.box(x, y, x + side, y + side),
        shapely.buffer(shapely.points(x, y), side, quad_segs=2),
    ][seed % 3]
    gap = Ground(shapes, step=side / 20).all_gaps()[:8, 8:].min()
    partition = Partition(("train", "test"), np.arange(16) // 8, rounds_of(("train", "test"), "train", {}))
    low, high = remeasure(Footprints.from_geometries(shapes, "EPSG:4326"), partition, max(gap, 0) * 1.01)
    assert low <= gap <= high < max(gap, 0) * 1.01 + 0.06 + span * 5
