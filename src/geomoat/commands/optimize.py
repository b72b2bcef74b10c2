"""The class-aware split on plain arrays."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from geomoat.arrays import Ints
from geomoat.errors import InputError
from geomoat.problem import ITEMS, Goal, Problem, Separation
from geomoat.problem.goal import hold_size
from geomoat.solve import solve


def optimize_split(
    image_class_counts: ArrayLike,
    target_image_counts: ArrayLike,
    target_class_counts: ArrayLike,
    *,
    method: str = "search",
    seed: int = 0,
    effort: float = 1.0,
) -> Ints:
    """The index of each image's split, from images by classes, images per split, and splits by classes.

    Each split gets exactly its number of images, and the sum of |count - target| / max(1, target) is least.

    >>> optimize_split([[3, 0], [1, 1], [0, 2]], [2, 1], [[3, 2], [1, 1]]).tolist()
    [0, 1, 0]
    """
    try:
        counts, sizes, targets = (
            np.asarray(each, float) for each in (image_class_counts, target_image_counts, target_class_counts)
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"Counts and targets must be arrays of numbers: {error}") from error
    if counts.ndim != 2 or sizes.ndim != 1 or len(sizes) < 2 or targets.shape != (len(sizes), counts.shape[1]):
        raise InputError(
            "Expected images x classes, at least two splits, and splits x classes, "
            f"not the shapes {counts.shape}, {sizes.shape} and {targets.shape}."
        )
    if not all((np.isfinite(each) & (each >= 0)).all() for each in (counts, sizes, targets)) or (sizes % 1).any():
        raise InputError("Counts and targets must not be negative or missing, and numbers of images must be whole.")
    if sizes.sum() != len(counts) or not len(counts):
        raise InputError(f"The targets have {sizes.sum():,.0f} images and the data has {len(counts):,}.")
    goal = Goal.of_totals(np.column_stack([sizes, targets]))
    hold_size(goal, ITEMS, sizes, 1)
    measures = csr_array(np.column_stack([np.ones(len(counts)), counts]))
    names = tuple(f"split {index}" for index in range(len(sizes)))
    return solve(Problem(names, measures, goal, Separation(np.arange(len(counts)))), method, seed, effort).labels
