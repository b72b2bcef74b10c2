"""Ranks, without the cost of importing scipy.stats."""

import numpy as np

from geomoat.model.arrays import Floats


def ranks(values: Floats) -> Floats:
    """Each value's rank, from 1. Equal values share their mean rank, and a missing one has none."""
    _, codes, ties = np.unique(values, return_inverse=True, return_counts=True)
    return np.where(np.isnan(values), np.nan, (np.cumsum(ties) - (ties - 1) / 2)[codes])
