"""The autocorrelation range: the distance at which the spatial part of the correlation has fallen to 5%."""

from geomoat.geometry.variogram.curve import Curve
from geomoat.geometry.variogram.estimation import estimate, with_sampled_values
from geomoat.geometry.variogram.places import FEWEST_PLACES
from geomoat.geometry.variogram.range_estimate import RangeEstimate, curve_figures

__all__ = ["FEWEST_PLACES", "Curve", "RangeEstimate", "curve_figures", "estimate", "with_sampled_values"]
