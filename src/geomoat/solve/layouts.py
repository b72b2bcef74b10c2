"""Random layouts to start a search from. A layout is an assignment of patches: where on the ground each split lies."""

import numpy as np

from geomoat.model.arrays import DROPPED, Floats, Ints
from geomoat.problem import ITEMS, Problem
from geomoat.solve.candidate import by_priority
from geomoat.solve.patches import Patches

EXTRA_DISCS = (0, 0, 1, 1, 2)
"""A split starts as `regions` discs, and one of these numbers more."""
NEW_CENTRE = 0.7
"""The chance that a split gets a centre of its own. Otherwise it lies behind the last one, and they share a buffer."""


def disc_layout(problem: Problem, patches: Patches, random: np.random.Generator, parent: Ints | None = None) -> Ints:
    """A layout with the held-out splits as discs, or the parent with a part of one split redrawn elsewhere."""
    assignment, splits = np.full(len(patches), problem.training, np.int32), by_priority(problem)[:-1]
    distances = _distances_to_outer_point(patches, random)
    if parent is not None:
        assignment, splits = np.where(parent == DROPPED, problem.training, parent), [random.choice(splits)]
        held = np.flatnonzero(assignment == splits[0])
        cleared = held[np.argsort(distances[held], kind="stable")][: int(len(held) * random.uniform(0.1, 1.5))]
        assignment[cleared] = problem.training
    for split in splits:
        room = problem.goal.target[split, ITEMS] - patches.sizes[assignment == split].sum()
        discs = problem.regions + EXTRA_DISCS[random.integers(len(EXTRA_DISCS))] if parent is None else 1
        for disc, share in enumerate(random.dirichlet(np.full(discs, 2.0 * problem.regions**2))):
            if disc or parent is not None or random.random() < NEW_CENTRE:
                distances = _distances_to_outer_point(patches, random)
            open_ = np.flatnonzero((assignment == problem.training) & patches.units.allowed[:, split])
            order = open_[np.argsort(distances[open_], kind="stable")]
            sizes = patches.sizes[order]
            assignment[order[np.cumsum(sizes) - sizes / 2 <= room * share]] = split
    return assignment


def _distances_to_outer_point(patches: Patches, random: np.random.Generator) -> Floats:
    """Squared distances, less a constant, to a random point towards or beyond the edge of the data.

    A disc about such a point has a short border.
    """
    offsets, squares = patches.from_middle
    drawn = random.integers(len(squares), size=random.integers(1, 5))
    point = offsets[drawn[squares[drawn].argmax()]] * (1 + random.exponential(0.7))
    return np.asarray(squares - offsets @ (2 * point))
