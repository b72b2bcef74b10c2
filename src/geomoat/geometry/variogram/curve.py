"""One variable's variogram: whether it shows any structure, the model that fits it, and how sure its range is."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from geomoat.geometry.variogram.models import MODELS, fit
from geomoat.geometry.variogram.pairs import BLOCKS, Pairs
from geomoat.model.arrays import Floats

FEWEST_LAGS = 4
RESAMPLES = 100
LEAST_VARIANCE = 0.05
"""A lag whose items hold less of the variance than this lies where the class is absent, and says nothing of it."""
SINGLE_BLOCK_ERROR = 0.3
"""The error of a semivariance that rests on one block, which the bootstrap cannot reveal."""
SINGLE_FIELD_ERROR = 0.5
"""The error of a log range as long as the longest lag. The data is one realisation, which the bootstrap cannot vary."""
SHORTEST_TREND = 0.2
"""A range below this share of the longest lag is not the work of a trend."""


class Sums(NamedTuple):
    """Sums by lag and block, over the pairs (a, b) of standardised values in which both are known."""

    pairs: Floats
    products: Floats
    """The sum of a x b."""
    squares: Floats
    """The sum of (a² + b²) / 2. Less the products, and per pair, this is the classical semivariance."""
    null_variance: Floats
    """The sum of (a x b)²: the variance of `products` if there were no autocorrelation."""


@dataclass(frozen=True)
class Curve:
    """An empirical variogram and its fit. Semivariances are shares of the variance at each lag: 1 is no correlation."""

    name: str
    project: str | None
    lags: Floats
    empirical: Floats
    fitted: Floats
    structured: bool
    """Whether near items are more alike than chance would make them. If not, the fields below mean nothing."""
    model: str
    nugget: float
    sill: float
    fitted_range: float
    """It may lie beyond the longest lag, where it is a guess."""
    error: float
    """The standard error of the logarithm of the range."""
    about_trend: "Curve | None" = None
    """Where the variable follows a trend across the area: the curve of what the trend leaves."""

    @property
    def title(self) -> str:
        return self.name if self.project is None else f"{self.name} in {self.project}"

    @property
    def status(self) -> str:
        if not self.structured:
            return "no_structure"
        return "found" if self.fitted_range <= self.lags[-1] and not self.about_trend else "no_sill"

    @property
    def range(self) -> float | None:
        return {"no_structure": 0.0, "found": self.fitted_range}.get(self.status)

    @property
    def may_be_trend(self) -> bool:
        return self.structured and bool(self.fitted_range > SHORTEST_TREND * self.lags[-1])

    def with_trend(self, residual: "Curve | None") -> "Curve":
        """The curve with that of its residuals from a plane, if the plane is what made its range long.

        `residual` is None if the plane leaves nothing.
        """
        residual = residual or replace(self, structured=False)
        is_trend = self.range is None or (residual.range is not None and residual.range < self.range / 2)
        return replace(self, about_trend=residual) if is_trend else self


def sums_of(pairs: Pairs, deviations: Floats) -> Sums:
    """The sums of one variable. `deviations` has a value for each of `pairs.items`, NaN where it is unknown."""
    first, second, counts = deviations[pairs.first], deviations[pairs.second], pairs.counts
    if np.isnan(deviations).any():
        known = ~np.isnan(first + second)
        first, second, counts = np.where(known, first, 0), np.where(known, second, 0), pairs.totals(known * 1.0)
    products = first * second
    return Sums(counts, pairs.totals(products), pairs.totals(first**2 + second**2) / 2, pairs.totals(products**2))


def fit_curve(name: str, project: str | None, lags: Floats, sums: Sums, threshold: float) -> Curve | None:
    """The fitted variogram, or None if the variable varies at too few lags.

    It counts as structured if its z-score is above `threshold`.
    """
    varies = sums.squares.sum(axis=1) > LEAST_VARIANCE * sums.pairs.sum(axis=1)
    if varies.sum() < FEWEST_LAGS:
        return None
    lags, sums = lags[varies], Sums(*(each[varies] for each in sums))
    # The first row is the data as it is; the others are block bootstrap resamples.
    resamples = np.random.default_rng(0).multinomial(BLOCKS, np.full(BLOCKS, 1 / BLOCKS), RESAMPLES)
    draws = np.r_[np.ones((1, BLOCKS)), resamples]
    semivariances = 1 - draws @ sums.products.T / np.maximum(draws @ sums.squares.T, 1e-12)
    blocks = sums.squares.sum(axis=1) ** 2 / (sums.squares**2).sum(axis=1)
    noise = semivariances.var(axis=0) + 1 / sums.pairs.sum(axis=1) + (SINGLE_BLOCK_ERROR / blocks) ** 2
    fits = fit(lags, semivariances, 1 / noise)
    model, best, nugget, sill = list(MODELS)[fits.model[0]], fits.range[0], fits.nugget[0], fits.sill[0]
    structured = _z_score(sums) > threshold
    fitted = sill - (sill - nugget) * MODELS[model](lags / best) if structured else np.ones(len(lags))
    resampled = np.sqrt(np.mean(np.log(fits.range[1:] / best) ** 2))
    # At its range the exponential falls half as steeply as the Gaussian, so a chance correlation moves it twice as far.
    flatness = 2 if model == "exponential" else 1
    error = np.hypot(resampled, SINGLE_FIELD_ERROR * min(1, flatness * best / lags[-1]))
    figures = float(nugget), float(sill), float(best), float(error)
    return Curve(name, project, lags, semivariances[0], fitted, structured, model, *figures)


def _z_score(sums: Sums) -> float:
    """How many standard errors the pairs' covariance lies above 0, up to the lag that shows it best.

    The error comes from the products themselves, so a few rare objects that happen to lie together count for little.
    """
    products, null_variance = np.cumsum(sums.products.sum(axis=1)), np.cumsum(sums.null_variance.sum(axis=1))
    return float(np.max(products / np.sqrt(np.maximum(null_variance, 1e-24))))
