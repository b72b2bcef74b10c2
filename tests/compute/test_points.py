import numpy as np
import pytest
from scipy.spatial.distance import cdist

from geomoat.compute.points import nearest_within, pairs_within


@pytest.mark.parametrize("count", [1, 40, 700])
def test_few_points_and_many_agree_with_brute_force(count):
    points, others = np.random.default_rng(count).random((2, count, 3))
    assert sorted(zip(*pairs_within(points, 0.2), strict=True)) == [
        (first, second) for first, second in np.argwhere(cdist(points, points) <= 0.2) if first < second
    ]
    distances, (least, which) = cdist(points, others), nearest_within(points, others, 0.1)
    is_near = distances.min(axis=1) < 0.1
    assert least == pytest.approx(np.where(is_near, distances.min(axis=1), np.inf))
    assert (which == distances.argmin(axis=1))[is_near].all()
    assert which.max() < count
