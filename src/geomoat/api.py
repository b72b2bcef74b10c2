"""The public functions. Each takes the options of its command as keywords."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from geomoat import workflows
from geomoat.cross_validation import SpatialKFold
from geomoat.keywords import with_options
from geomoat.model.arrays import Ints
from geomoat.model.errors import InputError
from geomoat.model.options import Request
from geomoat.model.stages import SearchOptions
from geomoat.problem import ITEMS, Goal, Problem, Separation
from geomoat.problem.goal import set_size_band
from geomoat.solve.solver import Solver
from geomoat.workflows import commands
from geomoat.workflows.commands import method_of, request_for
from geomoat.workflows.result import Result

__all__ = [
    "Result",
    "SpatialKFold",
    "audit",
    "estimate_range",
    "export",
    "optimize_split",
    "score",
    "split",
    "tile",
    "withhold",
]


@with_options(commands.SPLIT)
def split(*inputs: object, **options: Any) -> Result:
    """Divide items into splits that are apart on the ground, balanced in classes and checked.

    Nothing is written unless `output_dir` is given.

    Parameters
    ----------
    *inputs : path or table
        Files or folders, or pandas, GeoPandas, Polars, Arrow or Hugging Face tables.
    **options

    Returns
    -------
    Result
        With the `manifest`, and each split's rows as `indices`.

    Raises
    ------
    InputError
        If the input or an option is wrong, or the input can be read in more than one way.
    InfeasibleError
        If the request cannot be met.

    Examples
    --------
    >>> import geomoat, pyarrow
    >>> plots = pyarrow.table({"lon": [10 + step / 100 for step in range(10)], "lat": [50.0] * 10})
    >>> geomoat.split(plots, ratios="80/20", buffer="500m").figures["sizes"]
    {'train': 8, 'test': 2}
    """
    return workflows.run(inputs, request_for(commands.SPLIT, options))


@with_options(commands.TILE)
def tile(*rasters: object, **options: Any) -> Result:
    """Cut large rasters and their labels into tiles, in splits that share no pixel and no object.

    Nothing is cut unless `output_dir` is given, or until the result's `write` is called.

    Parameters
    ----------
    *rasters : path
        Rasters that GDAL reads, or folders of them. 'NAME=FILE' gives one a name for its tiles.
    **options

    Returns
    -------
    Result
        With the `manifest` of the tiles.

    Raises
    ------
    InputError
        If the input or an option is wrong, or the labels seem to cover only part of the ground.
    InfeasibleError
        If the request cannot be met.
    """
    return workflows.run(rasters, request_for(commands.TILE, options))


@with_options(commands.AUDIT)
def audit(*inputs: object, **options: Any) -> Result:
    """Measure the leaks and the balance of a split made elsewhere, and with `repair` mend it.

    Parameters
    ----------
    *inputs : path or table
        Files or folders, or pandas, GeoPandas, Polars, Arrow or Hugging Face tables.
    **options

    Returns
    -------
    Result
        A leak raises nothing: see `figures["offending"]` and `tables["leaks"]`.

    Examples
    --------
    >>> import geomoat, pyarrow
    >>> plots = pyarrow.table({"lon": [10.0, 10.001, 11.0], "lat": [50.0] * 3, "split": ["train", "test", "test"]})
    >>> geomoat.audit(plots, split_column="split", buffer="500m").figures["leaking"]
    {'test': 1}
    """
    return workflows.run(inputs, request_for(commands.AUDIT, options))


@with_options(commands.RANGE)
def estimate_range(*inputs: object, **options: Any) -> Result:
    """Estimate how far the spatial correlation of the labels or values reaches, and what a buffer would cost.

    Parameters
    ----------
    *inputs : path or table
        Files or folders, or pandas, GeoPandas, Polars, Arrow or Hugging Face tables.
    **options

    Returns
    -------
    Result
        With `figures["range_m"]`, which is None where no range is supported.

    Examples
    --------
    >>> import geomoat, numpy, pyarrow
    >>> lon, lat, noise = numpy.random.default_rng(0).random((3, 500))
    >>> plots = pyarrow.table({"lon": lon, "lat": lat, "noise": noise})
    >>> geomoat.estimate_range(plots, value="noise").figures["range_status"]
    'no_structure'
    """
    return workflows.run(inputs, request_for(commands.RANGE, options))


@with_options(commands.SCORE)
def score(*inputs: object, **options: Any) -> Result:
    """Score one or more models on the held-out items, with 95% intervals that allow for spatial correlation.

    `manifest` may be a `Result`. `predictions` may be an array in the input's row order, or a dict of models.

    Parameters
    ----------
    *inputs : path or table
        What was split.
    **options

    Returns
    -------
    Result
        With the `tables` 'scores', 'differences' and 'by_distance'.

    Examples
    --------
    >>> import geomoat, pyarrow
    >>> plots = pyarrow.table({"lon": range(10), "lat": [50.0] * 10, "height": range(10)})
    >>> folds = geomoat.split(plots, value="height", folds=2, buffer="1km")
    >>> first = geomoat.score(plots, manifest=folds, predictions=[h + 2.0 for h in range(10)]).figures["scores"][0]
    >>> first["metric"], first["value"]
    ('rmse', 2.0)
    """
    return workflows.run(inputs, request_for(commands.SCORE, options))


@with_options(commands.EXPORT)
def export(*inputs: object, **options: Any) -> Result:
    """Divide the inputs as a saved `manifest` says, to write their files again or in another format.

    Parameters
    ----------
    *inputs : path or table
        Files or folders, or pandas, GeoPandas, Polars, Arrow or Hugging Face tables.
    **options

    Returns
    -------
    Result

    Examples
    --------
    >>> import geomoat, pyarrow
    >>> manifest = pyarrow.table({"id": ["a", "b", "c"], "split": ["train", "test", "train"]})
    >>> geomoat.export(pyarrow.table({"id": ["c", "b", "a"]}), manifest=manifest).indices["test"].tolist()
    [1]
    """
    return workflows.run(inputs, request_for(commands.EXPORT, options))


@with_options(commands.WITHHOLD)
def withhold(*inputs: object, **options: Any) -> Result:
    """Choose a representative part of a catalogue of ground plots and drone missions to keep from training.

    Parameters
    ----------
    *inputs : path or table
        The plots. They can be left out where there are only `missions`.
    **options

    Returns
    -------
    Result
        Its splits are 'train' and 'withheld'.

    Examples
    --------
    >>> import geomoat, pyarrow
    >>> plots = pyarrow.table({"plot_id": range(20), "lon": range(20), "lat": [50.0] * 20, "rain": range(20)})
    >>> geomoat.withhold(plots, balance="rain", share="20%").figures["sizes"]
    {'train': 16, 'withheld': 4}
    """
    return workflows.run(inputs, request_for(commands.WITHHOLD, options))


def optimize_split(
    image_class_counts: ArrayLike,
    target_image_counts: ArrayLike,
    target_class_counts: ArrayLike,
    *,
    method: str = "search",
    seed: int = 0,
    effort: float = 1.0,
) -> Ints:
    """Give each split exactly its number of images, with the least sum of |count - target| / max(1, target).

    Parameters
    ----------
    image_class_counts : array_like, images by classes
        The objects of each class in each image.
    target_image_counts : array_like, one for each split
        They add up to the number of images.
    target_class_counts : array_like, splits by classes
        The objects of each class that each split should have.
    method : {'search', 'exact'}, default 'search'
        'exact' solves a mixed-integer linear programme.
    seed : int, default 0
        Another seed gives another good split.
    effort : float, default 1
        Multiplies the steps of the search.

    Returns
    -------
    numpy.ndarray
        The index of each image's split.

    Examples
    --------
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
    set_size_band(goal, ITEMS, sizes, 1)
    measures = csr_array(np.column_stack([np.ones(len(counts)), counts]))
    problem = Problem(
        tuple(f"split {index}" for index in range(len(sizes))), measures, goal, Separation(np.arange(len(counts)))
    )
    request = Request.parse(
        commands.SPLIT._replace(methods=(commands.SEARCH, commands.EXACT)),
        {"method": method, "seed": seed, "effort": effort},
    )
    return Solver.of(method_of(request), request.options(SearchOptions)).solve(problem).assignment
