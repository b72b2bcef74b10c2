"""R² of a nearest-neighbour baseline: a model that only copies the nearest training item."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from geomoat.model.arrays import Floats, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.figures import BaselineScore
from geomoat.model.partition import Partition
from geomoat.verify.spacing import MOST_CURVES, sample

if TYPE_CHECKING:
    from geomoat.geometry import Footprints

MOST_SCORED = 10_000
MOST_PAIRS = 2_000_000
TIE_SAMPLES = 32


def baseline_scores(catalog: Catalog, partition: Partition) -> dict[str, BaselineScore]:
    """For each held-out split: R² of this baseline and of the training mean, for a value or the class counts."""
    if catalog.footprints is None or not (catalog.values or catalog.classes):
        return {}
    what, targets, known = "class counts", catalog.counts, np.ones(len(catalog), bool)
    if catalog.values:
        what, values = next(iter(catalog.values.items()))
        known = ~np.isnan(values)
        targets = csr_array(np.where(known, values - values[known].mean(), 0)[:, None])
    scores = {}
    for name in list(partition.held_out)[:MOST_CURVES]:
        tested, training = (items[known[items]] for items in (partition.members[name], partition.trained_on(name)))
        if score := _score(catalog.footprints, targets, tested, training):
            scores[name] = BaselineScore(what, **score)
    return scores


def nearest_training(footprints: Footprints, tested: Ints, training: Ints) -> tuple[Ints, csr_array]:
    """A sample of the tested items, and those by all items: the weight of each one's nearest training items.

    Training items that tie for nearest are averaged. An item whose scene holds no training item is left out.
    """
    from geomoat.geometry import nearest_ties

    if len(tested) > TIE_SAMPLES:
        usual_ties = 1 + nearest_ties(footprints, sample(tested, TIE_SAMPLES), training).nnz // TIE_SAMPLES
        tested = sample(tested, min(MOST_SCORED, max(TIE_SAMPLES, MOST_PAIRS // usual_ties)))
    nearest = nearest_ties(footprints, tested, training)
    ties = nearest.sum(axis=1)
    placed = np.flatnonzero(ties)
    return tested[placed], nearest[placed].multiply(1 / ties[placed, None]).tocsr()


def _score(footprints: Footprints, targets: csr_array, tested: Ints, training: Ints) -> dict[str, float]:
    """Both R² values; empty if the tested items do not vary."""
    placed, weights = nearest_training(footprints, tested, training)
    truth = targets[placed].astype(float)
    own_mean, squares = truth.sum(axis=0) / max(len(placed), 1), truth.power(2).sum()
    total_squares = float(squares - len(placed) * own_mean @ own_mean)
    if total_squares <= 1e-9 * squares:
        return {}
    predicted = weights @ targets
    bias: Floats = targets[training].sum(axis=0, dtype=float) / len(training) - own_mean
    return {
        "r2": 1 - float((truth - predicted).power(2).sum()) / total_squares,
        "r2_of_training_mean": -float(len(placed) * bias @ bias) / total_squares,
    }
