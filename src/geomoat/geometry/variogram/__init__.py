"""The autocorrelation range: the distance at which the spatial part of the correlation has fallen to 5%."""

from geomoat.geometry.variogram.conclusion import RangeEstimate, curve_figures
from geomoat.geometry.variogram.curve import Curve
from geomoat.geometry.variogram.survey import estimate

__all__ = ["Curve", "RangeEstimate", "curve_figures", "estimate"]
