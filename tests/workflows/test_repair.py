import itertools
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import shapely
from support.brute_force import Ground

import geomoat

NAMES = np.array(["train", "val", "test", "dropped"])
OPTIONS = {"id": "name", "xy": "x,y", "crs": "none", "buffer": "20"}


def scattered(xy, labels):
    return pa.table(
        {"name": [f"p{k:03}" for k in range(len(xy))], "x": xy[:, 0], "y": xy[:, 1], "split": NAMES[labels]}
    )


def labels_of(result):
    found = np.array([list(NAMES).index(name) for name in result.manifest["split"].to_pylist()])
    return np.where(found == 3, -1, found)


def fewest_changes(conflicts, previous, sizes_hold):
    """Over every way to place what is not in test, with no leak, no empty split and no needless drop."""
    loose, test = np.flatnonzero(previous != 2), previous == 2
    every = np.tile(previous, (3 ** len(loose), 1))
    every[:, loose] = list(itertools.product([-1, 0, 1], repeat=len(loose)))
    near = [(every == split) @ conflicts for split in range(3)]
    blocked = [near[1] | near[2], near[0] | near[2]]
    faults = sum(np.where(blocked[split], every == split, every == -1) for split in (0, 1))
    sizes = np.column_stack([(every == split).sum(axis=1) for split in range(3)])
    valid = ~faults.any(axis=1) & sizes.all(axis=1)
    if sizes_hold:
        left, before = np.sum(~test & ~near[2][0]), np.bincount(previous)
        shares = np.r_[before[:2] / before[:2].sum() * left, before[2]] / (left + before[2])
        ideal = sizes.sum(axis=1, keepdims=True) * shares
        valid &= (np.abs(sizes - ideal) <= np.maximum(1, 0.05 * ideal)).all(axis=1)
    return (every != previous).sum(axis=1)[valid].min() if valid.any() else None


@pytest.mark.parametrize("seed", range(12))
def test_small_repairs_change_as_few_as_brute_force(seed):
    rng = np.random.default_rng(seed)
    xy, previous = rng.uniform(0, 100, (11, 2)), rng.permutation([0] * 6 + [1] * 3 + [2] * 2)
    truth = Ground(shapely.points(xy), planar=True)
    conflicts = (truth.all_gaps() < 20) & ~np.eye(len(xy), dtype=bool)
    result = geomoat.audit(scattered(xy, previous), repair=True, **OPTIONS)
    labels = labels_of(result)
    assert truth.leaks(labels, 20) == []
    assert np.array_equal(labels == 2, previous == 2)
    assert result.figures["changes"] == np.sum(labels != previous)
    assert result.figures["changes"] <= fewest_changes(conflicts, previous, sizes_hold=True)


def test_the_test_set_changes_only_if_allowed():
    xy = np.column_stack([[0, 1, 50, 75, 4, 100, 200, 300, 400, 500], np.zeros(10)])
    table = scattered(xy, np.array([0, 0, 0, 0, 2, 0, 0, 1, 2, 2]))
    kept = geomoat.audit(table, repair=True, **OPTIONS)
    assert kept.tables["changes"]["after"].to_pylist() == ["dropped"] * 2
    assert kept.figures["drop_reasons"] == {"buffer": 2}
    free = geomoat.audit(table, repair=True, repair_test=True, **OPTIONS)
    assert free.tables["changes"].to_pylist() == [{"id": "p004", "before": "test", "after": "train"}]


def test_a_test_set_that_leaves_no_room_is_refused_with_the_way_out():
    with pytest.raises(geomoat.InfeasibleError, match="repair_test=True"):
        geomoat.audit(scattered(np.eye(3, 2), np.array([0, 1, 2])), repair=True, **OPTIONS)


def test_a_repair_that_would_drop_most_of_train_is_refused(cli):
    from pyarrow import csv

    rng = np.random.default_rng(0)
    csv.write_csv(scattered(rng.uniform(0, 150, (300, 2)), rng.choice([0] * 8 + [1, 2], 300)), "points.csv")
    run = cli("audit", "points.csv", *(f"--{name}={value}" for name, value in OPTIONS.items()), "--repair")
    assert run.status == 3 and "Make a new split" in run.err and "Repaired" not in run.out
    assert not Path("audit").exists()


def test_a_clean_split_is_left_alone():
    result = geomoat.audit(scattered(np.eye(3, 2) * 99, np.array([0, 1, 2])), repair=True, **OPTIONS)
    assert result.figures["changes"] == 0


def test_the_repaired_folder_passes_its_audit(cli):
    from pyarrow import csv

    rng = np.random.default_rng(0)
    csv.write_csv(scattered(rng.uniform(0, 600, (300, 2)), rng.choice([0, 0, 0, 1, 2], 300)), "points.csv")
    flags = [word for name, value in OPTIONS.items() for word in (f"--{name}", value)]
    assert cli("audit", "points.csv", *flags, "--no-report").status == 1
    assert cli("audit", "points.csv", *flags, "--repair", "-o", "mended", "--no-report").status == 0
    assert cli("audit", "points.csv", "--manifest", "mended", "--no-report").status == 0
    assert cli("audit", *(f"{name}=mended/{name}.csv" for name in NAMES[:3]), *flags, "--no-report").status == 0


def test_folds_are_repaired_by_cutting_their_training_sides():
    table = pa.table({"name": list("abcdef"), "x": [0, 30, 40, 70, 80, 110], "y": [0] * 6, "split": [1, 1, 2, 2, 3, 3]})
    result = geomoat.audit(table, repair=True, **OPTIONS)
    assert result.figures["changes"] == 0
    cuts = {name: each.excluded for name, each in result.outcome.partition.folds.items()}
    assert {fold: items.tolist() for fold, items in cuts.items()} == {"1": [2], "2": [1, 4], "3": [3]}


def test_the_notes_after_a_repair_are_those_of_the_repaired_split():
    rng = np.random.default_rng(0)
    xy = np.repeat(rng.uniform(0, 3000, (200, 2)), 3, axis=0)  # three visits to each plot
    table = scattered(xy, rng.choice(3, 600, p=[0.8, 0.1, 0.1]))
    table = table.append_column("height", [np.sin(xy / 200).sum(axis=1) + rng.normal(0, 0.1, 600)])
    options = {"id": "name", "xy": "x,y", "crs": "none", "value": "height"}

    def nearness(result):
        return [str(each) for each in result.outcome.notes if each.code in ("baseline", "within_range")]

    repaired = geomoat.audit(table, repair=True, **options)
    after = geomoat.audit(scattered(xy, labels_of(repaired)).append_column("height", table["height"]), **options)
    assert nearness(geomoat.audit(table, **options)) != nearness(repaired) == nearness(after)
    assert len(nearness(after)) == 2
