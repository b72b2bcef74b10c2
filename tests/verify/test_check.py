"""The checker on a row of ten tiles, each 10 wide, that can be checked by hand."""

import numpy as np
import pytest
import shapely
from scipy.sparse import csr_array
from support.brute_force import Ground

from geomoat.compute.sparse import components_of_keys, join_groupings
from geomoat.geometry import Footprints, places
from geomoat.model.partition import Partition, rounds_of
from geomoat.problem import Goal, Problem, Restrictions, Separation
from geomoat.problem.conflicts import SHARED_FEATURE, SharedKey, TooNear
from geomoat.solve.candidate import Candidate
from geomoat.verify.check import CheckFailedError, check

WEST = np.arange(10) * 10.0
ROW = Footprints.from_boxes(WEST, WEST * 0, WEST + 10, WEST * 0 + 10, None)
ALONE = np.arange(10)


def drawn(picture, names=("train", "test"), exclusions=None):
    assignment = np.array([-1 if mark == "." else int(mark) for mark in picture])
    return Partition(names, assignment, rounds_of(names, names[0], exclusions or {}))


def numbered(labels):
    used = np.unique(labels[labels >= 0])
    names = tuple(f"s{split}" for split in used)
    return Partition(names, np.where(labels < 0, -1, np.searchsorted(used, labels)), rounds_of(names, names[0], {}))


def apart(buffer):
    return Separation(ALONE, (TooNear(ROW, buffer),))


def test_a_tile_exactly_at_the_buffer_is_kept():
    checked = check(apart(20.0), drawn("000000..11"))
    assert checked.spacing.gaps == {"train": {"test": 20}, "test": {"train": 20}}
    assert checked.partition.reasons.to_pylist() == [None] * 6 + ["buffer"] * 2 + [None] * 2
    assert [(each.title, each.distances.tolist()) for each in checked.distances] == [("test to train", [20, 30])]
    assert str(checked.verdict) == "No leak: the least gap between splits is 20 (buffer 20)."


@pytest.mark.parametrize(
    ("picture", "fault"), [("0000000.11", "within the buffer"), ("00000...11", "could have taken")]
)
def test_leaks_and_needless_drops_are_refused(picture, fault):
    with pytest.raises(CheckFailedError, match=fault):
        check(apart(20.0), drawn(picture))


def test_a_published_procedure_may_drop_needlessly():
    assert check(apart(20.0), drawn("00000...11"), allow_needless_drops=True).needless_drops == 2


def test_groups_and_features_may_not_span_splits():
    with pytest.raises(CheckFailedError, match="group"):
        check(Separation(ALONE % 9), drawn("0000000011"))
    with pytest.raises(CheckFailedError, match="feature"):
        check(
            Separation(ALONE, (SharedKey(csr_array((ALONE % 9 == 0)[:, None]), SHARED_FEATURE),)), drawn("0000000011")
        )


def test_each_drop_has_its_reason():
    groups = np.array([0, 1, 2, 3, 4, 5, 6, 0, 7, 8])
    features = csr_array(np.isin(ALONE, [3, 9])[:, None])
    allowed = np.ones((10, 2), bool)
    allowed[1] = False
    checked = check(
        Separation(groups, (TooNear(ROW, 5.0), SharedKey(features, SHARED_FEATURE))),
        drawn("0.0.00..11"),
        Restrictions(allowed),
        allow_needless_drops=True,
    )
    assert checked.partition.reasons.take([1, 3, 7]).to_pylist() == ["not_allowed", "shared_feature", "group"]
    assert checked.needless_drops == 1


def test_without_locations_or_groups_separation_is_not_checked():
    assert "separation not checked" in check(Separation(ALONE), drawn("0101010101")).verdict.cause


def test_folds_are_cut_and_only_the_test_split_drops():
    separation, names = apart(10.0), ("fold_1", "fold_2", "test")
    problem = Problem(names, csr_array(np.ones((10, 1))), Goal.of_totals(np.ones((3, 1))), separation, folds=2)
    cuts = list(Candidate(problem, drawn("000111.222").assignment).exclusions.values())
    assert [cut.tolist() for cut in cuts] == [[3], [2]]
    checked = check(separation, drawn("000111.222", names, exclusions=dict(zip(names, cuts, strict=False))))
    assert checked.spacing.gaps["fold_1"] == {"fold_2": 10, "test": 40}
    with pytest.raises(CheckFailedError, match="within the buffer"):
        check(separation, drawn("000111.222", names, exclusions={"fold_1": cuts[0], "fold_2": cuts[1][:0]}))
    with pytest.raises(CheckFailedError, match="could have taken"):
        check(separation, drawn("00.111.222", names, exclusions={"fold_1": cuts[0][:0], "fold_2": cuts[1][:0]}))


def test_scattered_points_form_places():
    rng = np.random.default_rng(0)
    xy = np.mgrid[:10, :10].reshape(2, -1).T + rng.normal(0, 0.1, (100, 2))
    points = Footprints.from_points(*np.vstack([xy, xy + 100, xy - 100]).T, None)
    assert places(points, np.arange(200), 0).tolist() == [0] * 100 + [1] * 100
    assert places(points, np.arange(300), 200).max() == 0


@pytest.mark.parametrize("splits", [3, 300])
@pytest.mark.parametrize("seed", range(4))
def test_the_checker_agrees_with_brute_force(seed, splits):
    rng = np.random.default_rng(seed)
    points = shapely.points(rng.uniform(0, 0.03, (150, 2)))
    labels, truth = rng.integers(splits, size=150), Ground(points)
    separation = Separation(np.arange(150), (TooNear(Footprints.from_geometries(points, "EPSG:4326"), 150.0),))
    with pytest.raises(CheckFailedError, match="within the buffer"):
        check(separation, numbered(labels))
    gaps = truth.all_gaps()
    labels[((gaps < 150) & (labels[:, None] != labels)).any(axis=1)] = -1
    checked = check(separation, numbered(labels), allow_needless_drops=True)
    assert checked.needless_drops == len(truth.needless_drops(labels, 150 / 1.001))
    are_apart = (labels[:, None] > labels) & (labels >= 0)
    assert checked.spacing.gap == pytest.approx(gaps[are_apart].min())


def test_groupings_join_in_order_of_first_item():
    assert join_groupings(np.array([5, 3, 5, 1, 0]), np.array([0, 1, 2, 3, 1])).tolist() == [0, 1, 0, 2, 1]
    assert components_of_keys(csr_array([[0, 1], [0, 0], [1, 0], [1, 1]])).tolist() == [0, 1, 0, 0]


def test_groups_alone_do_not_earn_no_leak():
    verdict = check(Separation(ALONE // 2), drawn("0000000011")).verdict.cause
    assert verdict.startswith("No group spans two splits") and "separation not checked" in verdict


@pytest.mark.parametrize("picture", ["000000001", "0000000012"])
def test_every_item_is_listed_in_a_known_split(picture):
    with pytest.raises(CheckFailedError, match="every item"):
        check(Separation(ALONE), drawn(picture))
