"""Layouts to start from: held-out splits as discs. A disc about a point outside the data cuts off an edge of it, where
a moat is short."""

import numpy as np

from geomoat.model.arrays import DROPPED, Floats, Ints
from geomoat.problem import ITEMS, Problem
from geomoat.solve.candidate import by_priority
from geomoat.solve.patches import Patches

EXTRA_DISCS = (0, 0, 1, 1, 2)
NEW_CENTRE = 0.7
"""Otherwise a split lies behind the one before it, and they share a moat."""


def disc_layout(problem: Problem, patches: Patches, random: np.random.Generator, parent: Ints | None = None) -> Ints:
    """A fresh layout, or the parent with a part of one split cleared and drawn anew somewhere else."""
    labels, splits = np.full(len(patches), problem.training, np.int32), by_priority(problem)[:-1]
    middle = np.average(patches.centres, axis=0, weights=patches.sizes)
    distances = _from_outside(patches.centres, middle, random)
    if parent is not None:
        labels, splits = np.where(parent == DROPPED, problem.training, parent), [random.choice(splits)]
        held = np.flatnonzero(labels == splits[0])
        cleared = held[np.argsort(distances[held], kind="stable")][: int(len(held) * random.uniform(0.1, 1.5))]
        labels[cleared] = problem.training
    for split in splits:
        room = problem.goal.target[split, ITEMS] - patches.sizes[labels == split].sum()
        discs = problem.regions + random.choice(EXTRA_DISCS) if parent is None else 1
        for disc, share in enumerate(random.dirichlet(np.full(discs, 2.0 * problem.regions**2))):
            if disc or parent is not None or random.random() < NEW_CENTRE:
                distances = _from_outside(patches.centres, middle, random)
            open_ = np.flatnonzero((labels == problem.training) & patches.units.allowed[:, split])
            order = open_[np.argsort(distances[open_], kind="stable")]
            sizes = patches.sizes[order]
            labels[order[np.cumsum(sizes) - sizes / 2 <= room * share]] = split
    return labels


def _from_outside(centres: Floats, middle: Floats, random: np.random.Generator) -> Floats:
    outward = centres[random.integers(len(centres), size=random.integers(1, 5))] - middle
    direction = outward[(outward**2).sum(axis=1).argmax()]
    return np.asarray(((centres - middle - direction * (1 + random.exponential(0.7))) ** 2).sum(axis=1))
