"""The table under the verdict stays readable."""

import numpy as np
import pytest
from rich.cells import cell_len

from geomoat.cli.table import balance_lines
from geomoat.model.outcome import Balance


def table(targets, splits=("train", "val", "test"), shares=(0.8, 0.1, 0.1), change=None):
    names = ("items", *targets)
    target = np.outer(shares, [60, *targets.values()])
    actual = target.round()
    if change:
        actual[change[0]] = change[1]
    lines = balance_lines(splits, tuple(targets), Balance(names, actual, target), 80)
    assert max(map(cell_len, lines)) <= 80
    return [" ".join(line.split()) for line in lines]


def folds(count):
    return {"splits": [f"fold_{number + 1}" for number in range(count)], "shares": [1 / count] * count}


def test_pixel_counts_are_in_millions():
    assert "road 48.0M / 48.0M 6.0M / 6.0M 6.0M / 6.0M" in table({"road": 60_000_000})


def test_a_class_that_is_a_number_is_called_a_class():
    assert "class 23 80 / 80 10 / 10 10 / 10" in table({"23": 100})


def test_of_many_classes_the_commonest_and_the_worst_are_shown():
    lines = table({f"c{size:02}": 100 * size for size in range(1, 31)}, change=((2, 1), 0))
    assert [line.split()[0] for line in lines[1:-1]] == ["items", "c01", *(f"c{size}" for size in range(21, 31))]
    assert lines[-1] == "and 19 more"


def test_five_folds_of_large_counts_give_up_their_targets():
    lines = table({"tree": 500_000}, **folds(5), change=((4, 1), 90_000))
    assert lines[-1] == "tree 100,000 100,000 100,000 100,000 90,000 -10%"


def test_many_splits_go_down_the_side_and_keep_the_worst():
    lines = table({"a": 600}, **folds(20), change=((19, 1), 3))
    assert lines[-2:] == ["fold_20 3 / 3 3 / 30", "and 8 more splits"]


@pytest.mark.parametrize("count", [2, 5, 6, 7, 10, 100])
@pytest.mark.parametrize("stem", ["a", "a very long name\nof a class " * 5, "松" * 40])
@pytest.mark.parametrize("size", [100, 9_000_000])
def test_no_line_is_too_wide_and_names_stay_distinct(count, stem, size):
    lines = table({f"{stem}{number}": size for number in range(8)}, **folds(count))
    assert len(set(lines)) == len(lines)
