"""The problem that `split` poses: which measures are balanced, and towards what."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
from scipy.sparse import csr_array

from geomoat.compute.sparse import one_hot, side_by_side, split_totals
from geomoat.ingest import read_targets
from geomoat.model.arrays import Floats
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import joined, option
from geomoat.model.errors import InputError
from geomoat.model.partition import TRAIN
from geomoat.model.stages import GoalOptions
from geomoat.model.values import split_names
from geomoat.problem.goal import SIZE_TOLERANCE, proportional_targets, require_coverage, set_size_band
from geomoat.problem.histograms import histograms, membership, quantile_histogram
from geomoat.problem.problem import ITEMS, Goal, Problem
from geomoat.problem.separation import Separation

DEFAULT_SHARES = {"train": 0.8, "val": 0.1, "test": 0.1}
DROP_WEIGHT = 0.65
"""Dropping 1% of the items is as bad as missing every target by this many percent."""
EXTENSION_DROP_WEIGHT = 3.0
"""How many times more a drop costs when nearly all the items come from an earlier split."""


def build_problem(
    catalog: Catalog, options: GoalOptions, separation: Separation, shares: Mapping[str, float] | None = None
) -> Problem:
    """The problem for a catalogue. `shares` take the place of the options' ratios.

    Its measures are the item count, then the classes, then sizes, histogram bins and sums of values.
    """
    names, measures, sizes, summed = _measures(catalog, options)
    totals = split_totals(measures, np.zeros(len(catalog), np.int32), 1)[0]  # SciPy would copy them all as floats
    classes = slice(1, 1 + len(catalog.classes))
    given = None
    if shares is None and options.targets is not None:
        splits, given = _given_targets(catalog, options, totals[: classes.stop])
        shares = dict(zip(splits, given[:, ITEMS] / len(catalog), strict=True))
    folds_in_places = _places_recur(separation, options.folds)
    shares = shares or _shares(options, separation, folds_in_places)
    ratios = np.array(list(shares.values()))
    target = proportional_targets(totals, ratios)
    if given is not None:
        target[:, : classes.stop] = np.where(np.isnan(given), target[:, : classes.stop], given)
    goal = Goal.of_totals(target)
    set_size_band(goal, ITEMS, ratios * len(catalog), 1)
    for measure in sizes:
        set_size_band(goal, measure, ratios * totals[measure], SIZE_TOLERANCE * ratios.min() * totals[measure])
    folds, projects = fold_count(shares, options), None
    if catalog.projects is not None:
        projects = pc.rank(catalog.projects, tiebreaker="dense").to_numpy().astype(int) - 1
    problem = Problem(
        tuple(shares),
        measures,
        goal,
        separation,
        measure_names=names,
        summed_values=summed,
        drop_cost=DROP_WEIGHT * np.count_nonzero(target) / len(catalog) / max(1, folds),
        max_drop=1.0 if options.max_drop is None else options.max_drop,
        folds=folds,
        folds_in_places=folds_in_places,
        regions=options.regions,
        projects=projects,
    )
    if given is None:
        require_coverage(goal, classes, problem.training)
    return problem


def for_extension(problem: Problem, earlier_share: float) -> Problem:
    """The problem with a higher cost of drops, as far as this share of its items is fixed by an earlier split.

    The drops of every extension add up, while the next one can make up for an imbalance. Folds are left as they are.
    """
    if problem.folds:
        return problem
    return replace(problem, drop_cost=problem.drop_cost * (1 + (EXTENSION_DROP_WEIGHT - 1) * earlier_share))


def split_names_of(catalog: Catalog, options: GoalOptions, separation: Separation) -> tuple[str, ...]:
    if options.targets is None:
        return tuple(_shares(options, separation, _places_recur(separation, options.folds)))
    return read_targets(options.targets, catalog.classes, options.encoding)[0]


def fold_count(splits: Collection[str], options: GoalOptions) -> int:
    """`Problem.folds`."""
    return options.folds + (TRAIN in splits) if options.folds else 0


def _shares(options: GoalOptions, separation: Separation, folds_in_places: bool) -> dict[str, float]:
    """Each split's share of the items. Folds divide the share of train equally, and in time may leave some to it."""
    if not options.folds:
        return options.ratios or DEFAULT_SHARES
    fixed = dict(options.ratios or {TRAIN: 1.0})
    if TRAIN not in fixed:
        raise InputError(
            f"With {option('folds')}, {option('ratios')} must have a split named train: that is what the folds divide."
        )
    periods = options.folds + bool(separation.time and separation.time.is_forward)
    parts = periods * options.folds if folds_in_places else periods
    each = fixed.pop(TRAIN) / parts
    folds = {f"fold_{number}": each for number in range(1, options.folds + 1)}
    if taken := [name for name in fixed if name.lower() in folds]:
        raise InputError(f"{taken[0]} is the name of a fold. Give that split another in {option('ratios')}.")
    return ({TRAIN: each * (parts - options.folds)} if parts > options.folds else {}) | folds | fixed


def _places_recur(separation: Separation, folds: int | None) -> bool:
    """Whether testing a whole period would cut most of the other periods from training, for their places alone."""
    if separation.time is None or not folds:
        return False
    order, timeless = np.argsort(separation.time.starts, kind="stable"), separation.without_time()
    periods = (np.sort(each) for each in np.array_split(order, folds))
    others = ((np.delete(np.arange(len(order)), period), period) for period in periods)
    return bool(np.mean([timeless.conflicts(rest, period).mean() for rest, period in others if len(rest)]) > 0.5)


def _given_targets(catalog: Catalog, options: GoalOptions, totals: Floats) -> tuple[tuple[str, ...], Floats]:
    """The splits of the `targets` file, and splits by its item and class counts, checked against the data."""
    if options.ratios or options.folds:
        raise InputError(
            f"{option('targets')} gives the splits and their sizes, "
            f"so leave out {option('ratios')} and {option('folds')}."
        )
    splits, items, counts = read_targets(options.targets, catalog.classes, options.encoding)
    try:
        split_names(list(splits))
    except ValueError as error:
        raise InputError(f"In {option('targets')}: {error}.") from error
    given = np.column_stack([items, counts]).astype(float)
    names = ["items", *(f"class {name!r}" for name in catalog.classes)]
    wrong = [
        f"{name}: {asked:,.10g} in the targets for {total:,.10g} in the data"
        for name, asked, total in zip(names, given.sum(axis=0), totals, strict=True)
        if abs(asked - total) > 1e-9 * total
    ]
    if wrong:
        raise InputError(
            f"The targets do not add up to the data ({joined(wrong, most=4)}). Correct them, or use {option('ratios')}."
        )
    if not given[:, ITEMS].all():
        raise InputError(f"The targets give {splits[given[:, ITEMS].argmin()]} no items. Leave its row out.")
    return tuple(splits), given


def _measures(
    catalog: Catalog, options: GoalOptions
) -> tuple[tuple[str, ...], csr_array, range, dict[int, tuple[str, Floats]]]:
    """Names, items by measures, which measures are sizes, and which are sums of values."""
    names, blocks = ["items", *catalog.classes], [one_hot(np.zeros(len(catalog), np.int8), 1, np.uint8), catalog.counts]
    sizes = range(len(names), len(names) + len(options.size_by))
    for name in options.size_by:
        names.append(name)
        blocks.append(csr_array(size_column(catalog, name)[:, None]))
    binned = [quantile_histogram(name, values) for name, values in catalog.values.items()]
    binned += histograms(catalog.attributes, options.balance)
    if binned:
        names += [f"{histogram.name}: {part}" for histogram in binned for part in histogram.bins]
        blocks.append(membership(binned))
    summed = {}
    for name, values in catalog.values.items():  # bins alone would leave a long tail to chance
        above = np.nan_to_num(values - np.nanmin(values, initial=0))
        if above.any():
            summed[len(names)] = name, values
            names.append(f"{name}: sum")
            blocks.append(csr_array(above[:, None] * max(1, 1 / above.mean())))
    return tuple(names), side_by_side(blocks), sizes, summed


def size_column(catalog: Catalog, name: str) -> Floats:
    """The values of a `size_by` column. An item without a value adds nothing."""
    values = catalog.attributes[name].to_numpy(zero_copy_only=False)
    if values.dtype.kind not in "fiu" or (values < 0).any() or np.isinf(values).any():
        raise InputError(
            f"{option('size_by', name)} must hold numbers that are not negative. "
            f"To balance it, use {option('balance')}."
        )
    return np.asarray(np.nan_to_num(values), float)
