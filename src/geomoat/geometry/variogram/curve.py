"""One variable's variogram: whether it shows any structure, the model that fits it, and how sure its range is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geomoat.geometry.variogram.models import MODELS, fit
from geomoat.geometry.variogram.pairs import BLOCKS, Pairs
from geomoat.model.arrays import Floats

FEWEST_LAGS = 4
RESAMPLES = 100
LEAST_VARIANCE = 0.05
"""A lag whose items hold less of the variance than this lies where the class is absent, and says nothing of it."""
LONE_BLOCK_ERROR = 0.3
"""How far off a lag may be that rests on one block, which resampling cannot reveal."""
ONE_LANDSCAPE_ERROR = 0.5
"""Nor can it reveal that an area holds few patches as wide as the range: the error when that is the longest lag."""


class Sums(NamedTuple):
    """Lags by blocks, over the pairs (a, b) of deviations in which both are known."""

    pairs: Floats
    products: Floats
    """Of a x b."""
    squares: Floats
    """Of the mean of the squares of a and b. Less the products, and per pair, this is the classical semivariance."""
    chance: Floats
    """Of the squared products: the variance of `products` if neighbours were no more alike than strangers."""


@dataclass(frozen=True)
class Curve:
    """Semivariances are shares of the variance of the items at each lag, so 1 means no correlation."""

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

    @property
    def title(self) -> str:
        return self.name if self.project is None else f"{self.name} in {self.project}"

    @property
    def status(self) -> str:
        return "no_structure" if not self.structured else "found" if self.fitted_range <= self.lags[-1] else "no_sill"

    @property
    def range(self) -> float | None:
        return {"no_structure": 0.0, "found": self.fitted_range}.get(self.status)


def sums_of(pairs: Pairs, deviations: Floats) -> Sums:
    """`deviations` has one value for each of `pairs.items`, NaN where it is unknown."""
    first, second = deviations[pairs.first], deviations[pairs.second]
    known = ~np.isnan(first + second)
    products, squares = np.where(known, first * second, 0), np.where(known, (first**2 + second**2) / 2, 0)
    return Sums(*map(pairs.totals, (known.astype(float), products, squares, products**2)))


def fit_curve(
    name: str, project: str | None, lags: Floats, sums: Sums, threshold: float, rng: np.random.Generator
) -> Curve | None:
    """None if the variable varies at too few lags. `threshold` is the evidence of structure that chance won't give."""
    varies = sums.squares.sum(axis=1) > LEAST_VARIANCE * sums.pairs.sum(axis=1)
    if varies.sum() < FEWEST_LAGS:
        return None
    lags, sums = lags[varies], Sums(*(each[varies] for each in sums))
    # The first row is the data as it is; the others draw its blocks anew.
    draws = np.r_[np.ones((1, BLOCKS)), rng.multinomial(BLOCKS, np.full(BLOCKS, 1 / BLOCKS), RESAMPLES)]
    semivariances = 1 - draws @ sums.products.T / np.maximum(draws @ sums.squares.T, 1e-12)
    blocks = sums.squares.sum(axis=1) ** 2 / (sums.squares**2).sum(axis=1)
    noise = semivariances.var(axis=0) + 1 / sums.pairs.sum(axis=1) + (LONE_BLOCK_ERROR / blocks) ** 2
    fits = fit(lags, semivariances, 1 / noise)
    model, best, nugget, sill = list(MODELS)[fits.model[0]], fits.range[0], fits.nugget[0], fits.sill[0]
    structured = _evidence(sums) > threshold
    fitted = sill - (sill - nugget) * MODELS[model](lags / best) if structured else np.ones(len(lags))
    resampled = np.sqrt(np.mean(np.log(fits.range[1:] / best) ** 2))
    error = np.hypot(resampled, ONE_LANDSCAPE_ERROR * min(1, best / lags[-1]))
    return Curve(
        name, project, lags, semivariances[0], fitted, structured, model, *map(float, (nugget, sill, best, error))
    )


def _evidence(sums: Sums) -> float:
    """In standard errors, how alike the pairs are up to the lag that shows it best.

    The error comes from the products themselves, so a few rare objects that happen to lie together count for little.
    """
    products, chance = np.cumsum(sums.products.sum(axis=1)), np.cumsum(sums.chance.sum(axis=1))
    return float(np.max(products / np.sqrt(np.maximum(chance, 1e-24))))
