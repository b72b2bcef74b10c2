import numpy as np
import pytest
from scipy.sparse import csr_array

from geomoat.compute.sparse import ROWS_AT_ONCE, largest_columns, split_totals


def test_the_largest_column_is_the_first_and_an_empty_row_has_none():
    dense = np.random.default_rng(0).poisson(0.5, (200, 5))
    assert np.array_equal(largest_columns(csr_array(dense)), np.where(dense.any(axis=1), dense.argmax(axis=1), -1))


@pytest.mark.parametrize("rows", [0, 7, 2 * ROWS_AT_ONCE + 5])
def test_totals_are_those_of_each_splits_rows(rows):
    rng = np.random.default_rng(0)
    dense, assignment = rng.integers(0, 3, (rows, 2)).astype(float), rng.integers(-1, 3, rows)
    expected = [dense[assignment == split].sum(axis=0) for split in range(3)]
    assert np.array_equal(split_totals(csr_array(dense), assignment, 3), expected)
