"""The one autocorrelation range that several variograms support."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geomoat.geometry.variogram.curve import Curve
from geomoat.geometry.variogram.models import MODELS
from geomoat.model.arrays import Floats
from geomoat.model.diagnostics import Diagnostic
from geomoat.model.figures import RangeFigures

LEAST_ERROR = 0.03
Z_95 = 1.96


@dataclass(frozen=True)
class RangeEstimate:
    """A dataset's autocorrelation range and its variograms. Distances are centre to centre, in the footprints' unit."""

    status: str
    """'found', 'no_structure', 'no_sill' or 'nothing_to_measure'."""
    curves: tuple[Curve, ...] = ()
    leader: Curve | None = None
    """The curve with the longest supported range, if any has structure."""
    supported: float = 0.0
    """The leader's range, shrunk towards those of the other curves in proportion to its uncertainty."""
    about_trend: "RangeEstimate | None" = None
    """Where the leader follows a trend: the estimate with every trend taken away."""
    agreeing: int = 0
    """The number of curves, if several agree within their errors. The range is then their mean, and no one's own."""
    notes: tuple[Diagnostic, ...] = ()
    places: int = 0
    """How many places it was measured on."""
    ranked: tuple[str, ...] = ()
    """The values that it was measured on, beside the classes."""

    @property
    def range(self) -> float | None:
        return self.supported if self.status in ("found", "no_structure") else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The approximate 95% confidence interval, where a range was found."""
        return _interval(self.supported, self.leader.error) if self.leader and self.status == "found" else None

    @property
    def longest_lag(self) -> float:
        return max((float(curve.lags[-1]) for curve in self.curves), default=0.0)

    def figures_at(self, buffer: float) -> RangeFigures:
        """No buffer removes a trend, so the correlation that is left is that about the trend."""
        return replace(self.figures, correlation_at_gap=(self.about_trend or self).correlation_at(buffer))

    def correlation_at(self, gap: float) -> float:
        """The share of the leader's spatial correlation that is left at a distance: 1 at none, 0.05 at the range."""
        return float(MODELS[self.leader.model](np.array(gap / self.supported))) if self.leader else 0.0

    @property
    def figures(self) -> RangeFigures:
        name, short = self.leader.name if self.leader else None, self.about_trend.range if self.about_trend else None
        return RangeFigures(self.range, self.status, self.interval, name, self.longest_lag, range_about_trend=short)


def curve_figures(curve: Curve) -> dict[str, Any]:
    """One variogram's range, interval and fit, as a row of a table."""
    low, high = _interval(curve.fitted_range, curve.error) if curve.range else (None, None)
    fit: dict[str, Any] = {"model": curve.model, "nugget": curve.nugget / curve.sill}
    found = {"name": curve.name, "project": curve.project, "status": curve.status, "range": curve.range}
    if not curve.structured:
        fit = dict.fromkeys(fit)
    return found | {"low": low, "high": high} | fit


def combine_curves(curves: Sequence[Curve]) -> RangeEstimate:
    """The longest of the curves' ranges, after shrinkage."""
    # A project that is smaller than its range cannot say what that range is.
    informative = [curve for curve in curves if curve.structured and (curve.project is None or curve.range)]
    if not informative:
        return RangeEstimate("no_structure" if curves else "nothing_to_measure", tuple(curves))
    ranges, errors = np.array([(curve.fitted_range, max(curve.error, LEAST_ERROR)) for curve in informative]).T
    supported = np.exp(_shrunk(np.log(ranges), errors**2))
    leader, longest = informative[supported.argmax()], float(supported.max())
    if leader.about_trend:
        about_trend = combine_curves([curve.about_trend or curve for curve in curves])
        return RangeEstimate("no_sill", tuple(curves), leader, longest, about_trend)
    agreeing = len(supported) if len(supported) > 1 and np.allclose(supported, longest) else 0
    status = "found" if longest <= leader.lags[-1] else "no_sill"
    return RangeEstimate(status, tuple(curves), leader, longest, agreeing=agreeing)


def _shrunk(estimates: Floats, variances: Floats) -> Floats:
    """The estimates shrunk towards their mean by empirical Bayes, since the largest of noisy ones is biased high."""
    prior_variances = np.r_[0, np.geomspace(1e-3, 100, 100)][:, None]
    weights = 1 / (variances + prior_variances)
    means = np.average(np.broadcast_to(estimates, weights.shape), axis=1, weights=weights)[:, None]
    likeliest = np.argmax(np.sum(np.log(weights) - weights * (estimates - means) ** 2, axis=1))
    return np.asarray(estimates + (means[likeliest] - estimates) * variances * weights[likeliest])


def _interval(estimate: float, error: float) -> tuple[float, float]:
    factor = float(np.exp(Z_95 * max(error, LEAST_ERROR)))
    return estimate / factor, estimate * factor
