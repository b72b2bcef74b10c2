"""The variogram models, and their fit by weighted least squares."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geomoat.model.arrays import Floats, Ints

CORRELATION_AT_RANGE = 0.05
SPHERICAL_AT_RANGE = 0.8114
"""The share of its full range at which the spherical model has fallen to 5%."""
LONGEST_RANGE = 4
"""Ranges are tried up to this many times the longest lag."""
STEPS_PER_DOUBLING = 24
RANGE_PENALTY = 0.3
"""Added to the chi-square for each factor of e in the range. Between separate sites, where no lag is
measured, many ranges fit alike, and only the shortest is supported."""


def _spherical(lag: Floats) -> Floats:
    share = np.minimum(lag * SPHERICAL_AT_RANGE, 1)
    return np.asarray(1 - 1.5 * share + 0.5 * share**3)


MODELS: dict[str, Callable[[Floats], Floats]] = {
    "exponential": lambda lag: CORRELATION_AT_RANGE**lag,
    "spherical": _spherical,
    "gaussian": lambda lag: CORRELATION_AT_RANGE ** (lag**2),
}
"""The share of the spatial correlation that is left at a lag, given in practical ranges."""


class Fits(NamedTuple):
    """One fit for each row of semivariances: nugget + (sill - nugget) x (1 - model(lag / range))."""

    model: Ints
    range: Floats
    nugget: Floats
    sill: Floats


def fit(lags: Floats, semivariances: Floats, weights: Floats) -> Fits:
    """The best model and range for each row, by grid search: given both, the rest is linear.

    Weights are inverse variances.
    Semivariances are shares of the variance, so no sill lies under 1: a curve that levels off lower has further to go.
    """
    ranges = lags[0] * 2 ** np.arange(0, np.log2(LONGEST_RANGE * lags[-1] / lags[0]), 1 / STEPS_PER_DOUBLING)
    shapes = np.concatenate([model(lags / ranges[:, None]) for model in MODELS.values()])
    penalty = np.tile(RANGE_PENALTY * np.log(ranges), len(MODELS)) / weights.sum()
    weights = weights / weights.sum()
    correlations = 1 - semivariances
    mean, shape_mean, shape_square = (correlations @ weights)[:, None], shapes @ weights, shapes**2 @ weights
    product = np.einsum("rl,sl->rs", correlations * weights, shapes)
    slope = (product - mean * shape_mean) / np.maximum(shape_square - shape_mean**2, 1e-12)
    excess = np.maximum(slope * shape_mean - mean, 0)
    spatial = np.clip((product + excess * shape_mean) / shape_square, 0, 1 + excess)
    misfit = spatial * (spatial * shape_square - 2 * product - 2 * excess * shape_mean) + excess * (excess + 2 * mean)
    best = (misfit + penalty).argmin(axis=1)
    rows = np.arange(len(best))
    sill = 1 + excess[rows, best]
    return Fits(best // len(ranges), ranges[best % len(ranges)], sill - spatial[rows, best], sill)
