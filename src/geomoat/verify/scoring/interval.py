"""A 95% interval from a jackknife that leaves out one block of items at a time."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from geomoat.model.arrays import Floats, Ints

Scale = Literal["linear", "share", "error", "r2"]


def effective_count(sizes: Ints | Floats) -> float:
    """How many blocks of equal size would say as much as these."""
    return float(sizes.sum() ** 2 / np.square(sizes, dtype=float).sum())


def half_width(estimates: Floats, sizes: Sequence[Ints]) -> float:
    """Half of the interval, or NaN where there is none.

    `estimates` has that from all the items, and then one without each block. `sizes` has the blocks' sizes for each
    way of dividing the items, by place or by time. The variances of the ways add up.
    """
    from scipy.special import stdtrit

    if not sizes:
        return np.nan
    parts = np.split(estimates[1:] - estimates[0], np.cumsum(list(map(len, sizes)))[:-1])
    variances = np.array([part @ part * (len(part) - 1) / len(part) for part in parts])
    if not variances.sum() > 1e-24 * estimates[0] ** 2:  # blocks that all agree exactly do not make a score certain
        return np.nan
    freedoms = np.array([effective_count(each) - 1 for each in sizes])
    freedom = 1 / np.sum((variances / variances.sum()) ** 2 / freedoms)  # Welch and Satterthwaite
    return float(stdtrit(freedom, 0.975) * np.sqrt(variances.sum()))


def ends(value: float, half: float, scale: Scale) -> tuple[float, float]:
    """The interval's ends, on a scale that keeps them within the values that the metric can take."""
    from scipy.special import expit, logit

    if scale == "linear":
        return value - half, value + half
    if scale == "share" and 0 < value < 1:
        low, high = expit(logit(value) + np.array([-half, half]) / (value * (1 - value)))
        return float(low), float(high)
    if scale == "error" and value > 0:
        # A few places hold much of the error, and a sample that misses them finds both the error and its variance
        # too small. So the arm towards large errors is longer than on a log scale, and the other shorter.
        # It ends at twice the symmetric end at most: a variance that large shows that such places were sampled.
        share = half / value
        return value / (1 + share), value * min(float(np.exp(np.expm1(min(share, 3)))), 2 * (1 + share))
    if scale == "r2" and value < 1:
        error = (1 - value) ** 0.5
        low, high = ends(error, half / (2 * error), "error")
        return 1 - high**2, 1 - low**2
    return np.nan, np.nan
