import numpy as np
from scipy.sparse import csr_array

from geomoat.compute.sparse import largest_columns


def test_the_largest_column_is_the_first_and_an_empty_row_has_none():
    dense = np.random.default_rng(0).poisson(0.5, (200, 5))
    assert np.array_equal(largest_columns(csr_array(dense)), np.where(dense.any(axis=1), dense.argmax(axis=1), -1))
