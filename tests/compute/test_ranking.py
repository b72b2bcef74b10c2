import numpy as np
from scipy.stats import rankdata

from geomoat.compute.ranking import ranks


def test_ranks_are_those_of_scipy():
    values = np.random.default_rng(0).integers(20, size=100).astype(float)
    values[::7] = np.nan
    np.testing.assert_array_equal(ranks(values), rankdata(values, nan_policy="omit"))
