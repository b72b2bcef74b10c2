"""Simulated landscapes in the unit square, where a model's true error can be measured everywhere."""

import numpy as np
import pyarrow as pa
import shapely
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree
from sklearn.ensemble import RandomForestRegressor

CELLS = 200
SQUARE = pa.table({"geometry": [shapely.box(0, 0, 1, 1).wkb]})
SAMPLINGS = {"random": None, "weakly clustered": (25, 0.08), "strongly clustered": (10, 0.05)}
"""The number of sites and their radius."""


def field(rng, practical_range):
    """A Gaussian field of unit variance on the grid."""
    grid = gaussian_filter(rng.normal(size=(CELLS, CELLS)), practical_range * CELLS / 12**0.5, mode="wrap")
    return (grid - grid.mean()) / grid.std()


def landscape(rng, practical_range):
    """Per cell, six predictors and an outcome. Part of the outcome is a field that no predictor holds."""
    predictors = np.stack([field(rng, practical_range * scale) for scale in (0.5, 0.7, 1, 1, 1.4, 2)], axis=-1)
    a, b, c, d = np.moveaxis(predictors, -1, 0)[:4]
    outcome = a + np.sin(1.5 * b) + 0.5 * c * d + 0.8 * field(rng, practical_range)
    return predictors, outcome + 0.4 * rng.normal(size=outcome.shape)


def trend(rng):
    """A plane with a standard deviation of 0.8, as the unexplained field has, that rises in a random direction."""
    turn, (x, y) = rng.uniform(0, 2 * np.pi), np.mgrid[:CELLS, :CELLS] / CELLS - 0.5
    return 0.8 * 12**0.5 * (np.cos(turn) * x + np.sin(turn) * y)


def at(grid, points):
    return grid[tuple((points * CELLS).astype(int).T)]


def sample_points(rng, count, sampling):
    if SAMPLINGS[sampling] is None:
        return rng.random((count, 2))
    sites, radius = SAMPLINGS[sampling]
    turn, reach = rng.uniform(0, 2 * np.pi, count), radius * np.sqrt(rng.random(count))
    centres = rng.uniform(radius, 1 - radius, (sites, 2))[np.arange(count) % sites]
    return centres + reach[:, None] * np.c_[np.cos(turn), np.sin(turn)]


def forest():
    return RandomForestRegressor(20, max_features=0.5, min_samples_leaf=2, random_state=0)


def by_forest(x, y, unseen):
    return forest().fit(x, y).predict(unseen)


def by_neighbours(x, y, unseen):
    """The five samples with the likest predictors, weighted by nearness. Like a forest it leans on near places."""
    distances, nearest = KDTree(x).query(unseen, 5)
    return np.average(y[nearest], axis=1, weights=1 / (distances + 1e-9))


MODELS = {"neighbours": by_neighbours, "forest": by_forest}
"""Each predicts the outcome for unseen predictors."""


def rmse(predicted, actual):
    return float(np.sqrt(np.mean((predicted - actual) ** 2)))


def mean_and_error(shares):
    """As in '+1.2% (0.8)': the mean and its standard error."""
    return f"{np.mean(shares):+.1%} ({100 * np.std(shares, ddof=1) / len(shares) ** 0.5:.1f})"
