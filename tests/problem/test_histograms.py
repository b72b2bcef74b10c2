import numpy as np
import pyarrow as pa
import pytest

from geomoat import InputError
from geomoat.problem.histograms import MOST_BINS, histograms, membership, quantile_histogram


@pytest.mark.parametrize(("count", "bins"), [(5, 2), (29, 2), (30, 3), (49, 4), (50, 5), (5000, 5)])
def test_quantile_bins_follow_the_number_of_values_and_are_even(count, bins):
    values = np.append(np.random.default_rng(count).normal(size=count), [np.nan] * 20)
    histogram = quantile_histogram("height", values)
    sizes = np.bincount(histogram.codes[:count])
    assert len(histogram.bins) == len(sizes) == bins
    assert sizes.max() - sizes.min() <= 1
    assert (histogram.codes[count:] == -1).all()
    assert (np.diff(histogram.codes[np.argsort(values[:count])]) >= 0).all()


@pytest.mark.parametrize("common", [0.0, 99.0])
def test_a_value_that_most_items_share_is_a_bin_apart_from_the_rest(common):
    codes = quantile_histogram("cover", np.append(np.full(95, common), [1.5, 2.5, 3.5, 4.5, 5.5])).codes
    assert len(set(codes[:95])) == len(set(codes[95:])) == 1
    assert codes[0] != codes[-1]


def test_constant_and_empty_columns():
    assert quantile_histogram("x", np.full(9, 2.5)).bins == ("all",)
    assert quantile_histogram("x", np.full(9, np.nan)).bins == ()


def test_years_are_categories_and_measurements_are_not():
    columns = {"year": pa.array([2019.0, 2023.0, None, 2020.0] * 25), "elevation": pa.array(np.arange(100.0))}
    year, elevation = histograms(columns, ["year", "elevation"])
    assert year.bins == ("2019", "2020", "2023")
    assert year.codes[:4].tolist() == [0, 2, -1, 1]
    assert elevation.bins == ("up to 19.8", "19.8 to 39.6", "39.6 to 59.4", "59.4 to 79.2", "over 79.2")


def test_an_interaction_has_tertiles_and_leaves_out_rows_that_lack_either_side():
    columns = {"rain": pa.array([1.5, 2.5, 3.5, 4.5, 5.5, 6.5]), "soil": pa.array(["a", "b", "a", "a", None, "b"])}
    soil, both = histograms(columns, ["soil", "rain * soil"])
    assert both.bins == ("up to 3.167 | a", "up to 3.167 | b", "3.167 to 4.833 | a", "over 4.833 | b")
    assert both.codes.tolist() == [0, 1, 2, 2, -1, 3]
    assert membership([soil, both]).toarray()[[1, 4]].tolist() == [[0, 1, 0, 1, 0, 0], [0] * 6]


def test_a_column_of_ids_is_refused():
    with pytest.raises(InputError, match="group="):
        histograms({"name": pa.array(map(str, range(MOST_BINS + 1)))}, ["name"])
