"""Meeting targets exactly where a few units hold large counts, which annealing does only by luck.

Every set of up to four units on one side is matched against every such set on the other, by a hash that adds up as the
measures do. That tries some ten billion exchanges for the price of one sort.
"""

import numpy as np

from geomoat.compute.sparse import sum_rows
from geomoat.model.arrays import Ints
from geomoat.problem import ITEMS, Goal
from geomoat.solve.units import Units

CANDIDATES, MOST_EXCHANGED = 48, 4
MOST_MEASURES, MOST_UNITS = 12, 5000
"""With more measures a match is too unlikely, and with more units annealing needs no help."""


def may_complete(units: Units, goal: Goal) -> bool:
    small = len(units) <= MOST_UNITS and len(goal.slack) <= MOST_MEASURES
    whole = not (goal.target % 1).any() and not (units.measures.data % 1).any()
    return small and whole and units.staying is None and bool((goal.population < 0).all())


def completed(units: Units, goal: Goal, labels: Ints, random: np.random.Generator) -> Ints:
    """The labels with each split brought exactly to its targets, if an exchange with the largest split does that."""
    labels, largest = labels.copy(), int(goal.target[:, ITEMS].argmax())
    salt = random.integers(0, 2**62, len(goal.slack))
    hashes = units.measures.toarray().astype(np.int64) @ salt  # overflow keeps it additive
    lacking = (goal.target - sum_rows(units.measures, labels, len(goal.target)).toarray()).astype(np.int64)
    for split in np.flatnonzero(lacking.any(axis=1) & (np.arange(len(lacking)) != largest)):
        entering = random.permutation(np.flatnonzero((labels == largest) & units.allowed[:, split]))[:CANDIDATES]
        leaving = random.permutation(np.flatnonzero((labels == split) & units.allowed[:, largest]))[:CANDIDATES]
        (gains, gained), (losses, lost) = _subsets(hashes[entering]), _subsets(hashes[leaving])
        _, first, second = np.intersect1d(gains, losses + lacking[split] @ salt, return_indices=True)
        if not len(first):
            break
        labels[entering[gained[first[0]] >> np.arange(len(entering)) & 1 == 1]] = split
        labels[leaving[lost[second[0]] >> np.arange(len(leaving)) & 1 == 1]] = largest
    return labels


def _subsets(hashes: Ints) -> tuple[Ints, Ints]:
    """The sum of each small subset, and its members as bits."""
    sums, members = np.zeros(1, np.int64), np.zeros(1, np.int64)
    for position, value in enumerate(hashes):
        room = np.bitwise_count(members) < MOST_EXCHANGED
        sums, members = np.append(sums, sums[room] + value), np.append(members, members[room] | 1 << position)
    return sums, members
