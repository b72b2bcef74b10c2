"""Buffered, balanced folds as a scikit-learn splitter. Only metadata routing imports scikit-learn."""

from geomoat.cross_validation.splitter import SpatialKFold

__all__ = ["SpatialKFold"]
