"""Repeats, leave-one-out, and presence and background data, with every gap checked by brute force."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_predict, cross_val_score

import geomoat
from geomoat.model.stages import SeparationOptions
from geomoat.problem.separation import Links, separation_of
from geomoat.verify.check import CheckFailedError
from geomoat.verify.leave_one_out import check_leave_one_out

pytestmark = pytest.mark.usefixtures("short_searches")

PLANE = {"xy": "x,y", "crs": "none", "effort": 0.1}


def plots(count=150, seed=0):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, 1000, (2, count))
    height = np.sin(x / 40) * np.cos(y / 40) + rng.normal(0, 0.1, count)
    return pd.DataFrame({"id": [f"p{n:04}" for n in range(count)], "x": x, "y": y, "height": height})


def occurrences(seed=0):
    """Sixty presences in the west, among background everywhere."""
    table = plots(360, seed).assign(present=lambda rows: (rows.index < 60).astype(int))
    return table.assign(x=table.x / (1 + table.present))


def distances(table):
    return cdist(*[table[["x", "y"]]] * 2)


def gap(table, first, second):
    return distances(table)[np.ix_(first, second)].min()


def splits_of(result):
    return np.array(result.manifest["split"])


def test_repeats_differ_and_share_the_buffer_and_the_test_set(cli):
    table = plots()
    result = geomoat.split(table, **PLANE, value="height", folds=3, ratios="80/20", repeats=3, output_dir="folds")
    assert len(result.repeats) == 3 and (buffer := result.figures["buffer"]) > 0
    for first, second in combinations(map(splits_of, result.repeats), 2):
        assert adjusted_rand_score(first, second) < 0.9
        assert ((first == "test") == (second == "test")).all() and ((first == "dropped") == (second == "dropped")).all()
    for each, folder in zip(result.repeats, ("folds", "folds/repeat_2", "folds/repeat_3"), strict=True):
        sides = each.indices
        assert min(gap(table, sides[f"fold_{n}_train"], sides[f"fold_{n}_test"]) for n in (1, 2, 3)) >= buffer
        assert (pd.read_csv(f"{folder}/split_manifest.csv").split == splits_of(each)).all()
        assert geomoat.audit(table, manifest=folder).outcome.exit_status == 0


def test_each_repeat_is_extended_and_scored_by_its_own_folds(cli):
    table, options = plots(), {"value": "height", "folds": 3, "repeats": 2, "buffer": 40, "output_dir": "folds"}
    first = geomoat.split(table[:120], **PLANE, **options)
    grown = geomoat.split(table, extend="folds", output_dir="folds")
    for before, after in zip(first.repeats, grown.repeats, strict=True):
        assert (splits_of(after)[:120] == splits_of(before)).all()
    predictions = pd.concat(
        table.assign(repeat=n, predicted=table.height + n)[["id", "repeat", "predicted"]] for n in (1, 2)
    )
    for manifest in (grown, "folds"):
        scores = geomoat.score(table, manifest=manifest, predictions=predictions).figures["scores"]
        assert next(each["value"] for each in scores if each["metric"] == "mae") == pytest.approx(1.5)


def test_repeats_that_cannot_differ_are_reported():
    result = geomoat.split(
        plots(30).assign(site=np.arange(30) % 3), **PLANE, group="site", buffer=0, folds=3, repeats=2
    )
    assert "alike_repeats" in [miss.code for miss in result.outcome.misses]


@pytest.mark.parametrize("seed", range(3))
def test_leave_one_out_trains_on_exactly_what_is_beyond_the_buffer(seed):
    table = plots(120, seed).assign(site=np.arange(120) // (1 + seed))
    sides = geomoat.split(table, **PLANE, leave_one_out=True, group="site", buffer=90).indices
    assert len(sides) == 2 * table.site.nunique()
    for site, rows in table.groupby("site").indices.items():
        assert sides[f"fold_{site + 1}_test"].tolist() == rows.tolist()
        assert sides[f"fold_{site + 1}_train"].tolist() == np.flatnonzero(distances(table)[rows].min(0) >= 90).tolist()


def test_leave_one_out_writes_few_files_that_can_be_scored(cli):
    table = plots(1100)
    table.assign(predicted=table.height + 0.5).to_csv("plots.csv", index=False)
    run = cli("split", "plots.csv", "--xy", "x,y", "--crs", "none", "--value", "height", "--leave-one-out")
    assert run.status == 0 and "No leak: each of 1,100 folds is at least" in run.out
    assert sum(path.is_file() for path in Path("splits").rglob("*")) < 10
    assert Path("splits/report.html").read_text().count("fold_") < 10
    run = cli("score", "plots.csv", "--manifest", "splits", "--predictions", "plots.csv", "--json")
    assert run.status == 0 and '"value": 0.5' in run.out
    assert cli("export", "plots.csv", "--manifest", "splits").status == 2


def test_the_checker_refuses_a_fold_that_trains_on_a_neighbour():
    outcome = geomoat.split(plots(), **PLANE, leave_one_out=True, buffer=100).outcome
    catalog, (first, *others) = outcome.catalog, outcome.partition.rounds
    broken = replace(outcome.partition, rounds=(first._replace(excluded=first.excluded[1:]), *others))
    separation = separation_of(catalog, SeparationOptions()).with_buffer(100)
    with pytest.raises(CheckFailedError, match="too near"):
        check_leave_one_out(separation, broken, Links(catalog, None))


@pytest.mark.parametrize("sizes", [{}, {"folds": 4}, {"folds": 3, "ratios": "80/20"}])
def test_presences_are_balanced_and_background_follows_the_nearest(sizes):
    table = occurrences()
    result = geomoat.split(table, **PLANE, label="present", background=0, buffer=30, **sizes)
    alone = geomoat.split(table[:60], **PLANE, buffer=30, **sizes)
    splits, sides = splits_of(result), result.indices
    for name, size in alone.figures["sizes"].items():
        assert abs((splits[:60] == name).sum() - size) <= 2
    kept = np.flatnonzero(splits[:60] != "dropped")
    nearest = splits[kept][distances(table)[60:, kept].argmin(axis=1)]
    assert ((splits[60:] == nearest) | (splits[60:] == "dropped")).all() and (splits[60:] != "dropped").mean() > 0.8
    pairs = [(name, name.replace("_train", "_test")) for name in sides if name.endswith("_train")]
    pairs += [(name, "test") for name in sides if "test" in sides and name != "test"]
    assert min(gap(table, sides[first], sides[second]) for first, second in pairs) >= 30
    assert result.summary["items"].to_pylist()[0] == (splits == result.summary["split"][0].as_py()).sum()


def test_earlier_background_binds_new_presences():
    table = occurrences()
    first = geomoat.split(table[30:], **PLANE, label="present", background=0, buffer=30)
    grown = geomoat.split(table, extend=first)
    was_kept = splits_of(first) != "dropped"
    assert (splits_of(grown)[30:] == splits_of(first))[was_kept].all()
    assert min(gap(table, *pair) for pair in combinations(grown.indices.values(), 2)) >= 30


def test_leave_one_out_tests_only_presences():
    table = occurrences()
    sides = geomoat.split(table, **PLANE, label="present", background=0, leave_one_out=True, buffer=50).indices
    assert np.concatenate([sides[f"fold_{n}_test"] for n in range(1, 61)]).tolist() == list(range(60))
    assert sides["fold_1_train"].tolist() == np.flatnonzero(distances(table)[0] >= 50).tolist()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_splitter_takes_them_all():
    table, points = plots(60), occurrences()
    X, y, options = table[["x", "y"]], table.height, PLANE | {"buffer": 50}
    repeated = geomoat.SpatialKFold(n_splits=3, repeats=2, **options)
    assert len(cross_val_score(Ridge(), X, y, cv=repeated)) == repeated.get_n_splits() == 6
    single = geomoat.SpatialKFold(leave_one_out=True, **options)
    assert len(cross_val_predict(Ridge(), X, y, cv=single)) == single.get_n_splits(X) == 60
    folds = geomoat.SpatialKFold(n_splits=3, background=0, **PLANE)
    X, y = points[["x", "y"]], points.present.astype(float)
    assert [abs(y.iloc[test].sum() - 20) <= 1 for _, test in folds.split(X, y)] == [True] * 3
    assert cross_val_score(LogisticRegression(), X, y, cv=folds, scoring="roc_auc").shape == (3,)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"repeats": 2}, "needs folds="),
        ({"leave_one_out": True, "folds": 3}, "does not go with folds="),
        ({"time": "height", "folds": 3, "repeats": 2}, "does not go with repeats="),
        ({"background": "absent", "label": "present"}, "is not a class. The classes are '0', '1'"),
    ],
)
def test_contradictions_are_refused(options, words):
    with pytest.raises(geomoat.InputError, match=words):
        geomoat.split(occurrences(), **PLANE, buffer=0, **options)
