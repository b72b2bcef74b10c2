"""The autocorrelation range: the distance at which the spatial part of the correlation has fallen to 5%."""

from geomoat.geometry.variogram.curve import Curve
from geomoat.geometry.variogram.estimation import FEWEST_ITEMS, estimate
from geomoat.geometry.variogram.range_estimate import RangeEstimate, curve_figures

__all__ = ["FEWEST_ITEMS", "Curve", "RangeEstimate", "curve_figures", "estimate"]
