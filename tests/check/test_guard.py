"""The guard on a row of ten tiles, each 10 wide, that can be checked by hand."""

import numpy as np
import pytest
import shapely
from brute_force import Ground
from scipy.sparse import csr_array

from geomoat import check
from geomoat.ground import Footprints, places
from geomoat.outcome import Assignment
from geomoat.problem import Separation
from geomoat.problem.separation import join, sharing
from geomoat.solve.exactly import fold_exclusions

WEST = np.arange(10) * 10.0
ROW = Footprints.from_boxes(WEST, WEST * 0, WEST + 10, WEST * 0 + 10, None)
ALONE = np.arange(10)


def drawn(picture, names=("train", "test"), **more):
    return Assignment(names, np.array([-1 if mark == "." else int(mark) for mark in picture]), **more)


def numbered(labels):
    used = np.unique(labels[labels >= 0])
    return Assignment(tuple(f"s{split}" for split in used), np.where(labels < 0, -1, np.searchsorted(used, labels)))


def test_a_tile_exactly_at_the_buffer_is_kept():
    findings = check.guard(Separation(ALONE, ROW, 20.0), drawn("000000..11"))
    assert findings.figures["gaps"] == {"train": {"test": 20}, "test": {"train": 20}}
    assert findings.reasons.to_pylist() == [None] * 6 + ["buffer"] * 2 + [None] * 2
    assert findings.distances["test to train"].tolist() == [20, 30]
    assert findings.verdict == "No leak: the least gap between splits is 20 (buffer 20)."


@pytest.mark.parametrize(("picture", "fault"), [("0000000.11", "too near"), ("00000...11", "could have taken")])
def test_leaks_and_needless_drops_are_refused(picture, fault):
    with pytest.raises(check.BrokenPromiseError, match=fault):
        check.guard(Separation(ALONE, ROW, 20.0), drawn(picture))


def test_a_published_procedure_may_drop_needlessly():
    assert check.guard(Separation(ALONE, ROW, 20.0), drawn("00000...11"), as_published=True).needless == 2


def test_groups_and_features_may_not_span_splits():
    with pytest.raises(check.BrokenPromiseError, match="group"):
        check.guard(Separation(ALONE % 9), drawn("0000000011"))
    with pytest.raises(check.BrokenPromiseError, match="feature"):
        check.guard(Separation(ALONE, features=csr_array((ALONE % 9 == 0)[:, None])), drawn("0000000011"))


def test_each_drop_has_its_reason():
    groups = np.array([0, 1, 2, 3, 4, 5, 6, 0, 7, 8])
    features = csr_array(np.isin(ALONE, [3, 9])[:, None])
    allowed = np.ones((10, 2), bool)
    allowed[1] = False
    findings = check.guard(Separation(groups, ROW, 5.0, features), drawn("0.0.00..11"), allowed, as_published=True)
    assert findings.reasons.take([1, 3, 7]).to_pylist() == ["not_allowed", "shared_feature", "group"]
    assert findings.needless == 1


def test_without_locations_or_groups_separation_is_not_checked():
    assert "separation not checked" in check.guard(Separation(ALONE), drawn("0101010101")).verdict


def test_folds_are_cut_and_only_the_test_split_drops():
    separation, names = Separation(ALONE, ROW, 10.0), ("fold_1", "fold_2", "test")
    cuts = fold_exclusions(separation, drawn("000111.222").labels, 2)
    assert [cut.tolist() for cut in cuts] == [[3], [2]]
    findings = check.guard(separation, drawn("000111.222", names, exclusions=dict(zip(names, cuts, strict=False))))
    assert findings.figures["gaps"]["fold_1"] == {"fold_2": 10, "test": 40}
    with pytest.raises(check.BrokenPromiseError, match="too near"):
        check.guard(separation, drawn("000111.222", names, exclusions={"fold_1": cuts[0], "fold_2": cuts[1][:0]}))
    with pytest.raises(check.BrokenPromiseError, match="could have taken"):
        check.guard(separation, drawn("00.111.222", names, exclusions={"fold_1": cuts[0][:0], "fold_2": cuts[1][:0]}))


def test_scattered_points_form_places():
    rng = np.random.default_rng(0)
    xy = np.mgrid[:10, :10].reshape(2, -1).T + rng.normal(0, 0.1, (100, 2))
    points = Footprints.from_points(*np.vstack([xy, xy + 100, xy - 100]).T, None)
    assert places(points, np.arange(200), 0).tolist() == [0] * 100 + [1] * 100
    assert places(points, np.arange(300), 200).max() == 0


@pytest.mark.parametrize("splits", [3, 300])
@pytest.mark.parametrize("seed", range(4))
def test_the_guard_agrees_with_brute_force(seed, splits):
    rng = np.random.default_rng(seed)
    points = shapely.points(rng.uniform(0, 0.03, (150, 2)))
    labels, truth = rng.integers(splits, size=150), Ground(points)
    separation = Separation(np.arange(150), Footprints.from_geometries(points, "EPSG:4326"), 150.0)
    with pytest.raises(check.BrokenPromiseError, match="too near"):
        check.guard(separation, numbered(labels))
    gaps = truth.all_gaps()
    labels[((gaps < 150) & (labels[:, None] != labels)).any(axis=1)] = -1
    findings = check.guard(separation, numbered(labels), as_published=True)
    assert findings.needless == len(truth.needless_drops(labels, 150 / 1.001))
    apart = (labels[:, None] > labels) & (labels >= 0)
    assert findings.figures["gap"] == pytest.approx(gaps[apart].min())


def test_groupings_join_in_order_of_first_item():
    assert join(np.array([5, 3, 5, 1, 0]), np.array([0, 1, 2, 3, 1])).tolist() == [0, 1, 0, 2, 1]
    assert sharing(csr_array([[0, 1], [0, 0], [1, 0], [1, 1]])).tolist() == [0, 1, 0, 0]


def test_groups_alone_do_not_earn_no_leak():
    verdict = check.guard(Separation(ALONE // 2), drawn("0000000011")).verdict
    assert verdict.startswith("No group spans two splits") and "separation not checked" in verdict


@pytest.mark.parametrize("picture", ["000000001", "0000000012"])
def test_every_item_is_listed_in_a_known_split(picture):
    with pytest.raises(check.BrokenPromiseError, match="every item"):
        check.guard(Separation(ALONE), drawn(picture))
