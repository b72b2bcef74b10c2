"""Splits in time. Each split is a period, whose bounds are chosen by dynamic programming.

Where places must be new too, the usual search divides them, and a split keeps its own places in its own period.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from geomoat.model.arrays import DROPPED, Flags, Floats, Ints
from geomoat.model.diagnostics import option
from geomoat.model.errors import InfeasibleError
from geomoat.model.partition import TRAIN
from geomoat.problem import ITEMS, Goal, Problem, Restrictions
from geomoat.problem.build import DROP_WEIGHT
from geomoat.problem.goal import SIZE_TOLERANCE, set_size_band
from geomoat.problem.time import TooNearInTime
from geomoat.solve.candidate import Candidate, restore_drops

MOST_BOUNDS = 500
"""So many times are tried as the start of a period, evenly spread over the items."""
BREACH_WEIGHT = 10
PASSES = 3

Solve = Callable[[Problem], Candidate]


class Period(NamedTuple):
    split: int
    share: float
    """Of the items that are kept, relative to the other periods."""


def split_in_time(problem: Problem, solve: Solve) -> Candidate:
    """The best split into periods. `solve` is given problems without time, to keep places apart."""
    time = problem.separation.time
    assert time is not None
    if problem.folds:
        return Candidate(problem, _folds(problem, time, solve))
    found = [Candidate(problem, restore_drops(problem, each)) for each in _plain_splits(problem, time, solve)]
    if not found:
        raise _too_few_periods(problem, time)
    return min(found, key=lambda each: each.cost)


def _plain_splits(problem: Problem, time: TooNearInTime, solve: Solve) -> Iterator[Ints]:
    """For each order of periods: the periods first and then the places, and the places first and then the periods."""
    timeless, is_open = replace(problem, separation=problem.separation.without_time()), problem.open_splits
    splits, places = np.arange(len(problem.splits)), None
    has_places = bool(timeless.separation.rules_and_groups)
    if has_places:
        # A split keeps its share of the places times its share of the time, so most is kept with the square roots.
        with suppress(InfeasibleError):
            places = _places(timeless, splits, np.sqrt(problem.goal.target[:, ITEMS]), solve)
    for periods in _orders(problem, time.is_forward):
        if (by_time := _assign(time, periods, is_open, problem.restrictions.pinned)) is None:
            continue
        if not has_places:
            yield by_time
            continue
        with suppress(InfeasibleError):
            yield solve(timeless.restricted(allowed=by_time[:, None] == splits)).assignment
        if places is not None:
            by_both = _assign(time, periods, is_open & (places[:, None] == splits), problem.restrictions.pinned)
            yield from [] if by_both is None else [by_both]


def _orders(problem: Problem, is_forward: bool) -> Iterator[list[Period]]:
    """Training and then the others. If the order is free, also the reverse, and training around each of the others."""
    periods = list(map(Period, range(len(problem.splits)), problem.goal.target[:, ITEMS]))
    training = periods.pop(problem.training)
    if not is_forward:
        part = training._replace(share=training.share / (len(periods) + 1))
        yield [part, *(each for period in periods for each in (period, part))]
        yield [*reversed(periods), training]
    yield [training, *periods]


def _folds(problem: Problem, time: TooNearInTime, solve: Solve) -> Ints:
    """Each fold tests one period. An item that no fold tests is in the split that only trains."""
    is_open, pinned, splits = problem.open_splits, problem.restrictions.pinned, np.arange(problem.folds)
    folds = splits[np.array(problem.splits) != TRAIN]
    periods, is_tested, first_share = [Period(fold, 1) for fold in folds], is_open.copy(), 1
    if problem.folds_in_places:
        timeless = replace(problem, separation=problem.separation.without_time())
        is_tested[:, folds] &= _places(timeless, folds, np.ones(len(folds)), solve)[:, None] == folds
        pinned, first_share = None if pinned is None else np.where(np.isin(pinned, folds), pinned, -1), len(folds)
    if time.is_forward:
        periods.insert(0, Period(problem.splits.index(TRAIN), first_share))
    # Folds have no gap between them: each one cuts the gap from its training side.
    instants = replace(time, ends=np.nextafter(time.starts, np.inf))
    if (assignment := _assign(instants, periods, is_tested, pinned)) is None:
        raise _too_few_periods(problem, time)
    assignment = np.where((assignment == DROPPED) & is_open.any(axis=1), is_open.argmax(axis=1), assignment)
    return assignment if (pinned := problem.restrictions.pinned) is None else np.where(pinned >= 0, pinned, assignment)


def _places(timeless: Problem, splits: Ints, sizes: Floats, solve: Solve) -> Ints:
    """For each item, the one of these splits that its place belongs to, or DROPPED."""
    shares, pinned = sizes / sizes.sum(), timeless.restrictions.pinned
    goal = Goal.of_totals(np.outer(shares, timeless.measures.sum(axis=0, dtype=float)))
    set_size_band(goal, ITEMS, shares * len(timeless), 1)
    positions = np.full(len(timeless.splits) + 1, -1)
    positions[splits] = np.arange(len(splits))
    problem = replace(
        timeless,
        splits=tuple(timeless.splits[split] for split in splits),
        goal=goal._replace(needed=timeless.goal.needed[splits]),
        restrictions=Restrictions(pinned=None if pinned is None else positions[pinned]),
        folds=len(splits) if timeless.folds else 0,
        max_drop=1.0,
    )
    return np.append(splits, DROPPED)[solve(problem).assignment]


def _assign(time: TooNearInTime, periods: Sequence[Period], is_open: Flags, pinned: Ints | None) -> Ints | None:
    """Each item's split, or DROPPED if it lies in no period that is open to it. None if a period would be empty."""
    bounds = _possible_bounds(time, pinned)
    first, last = np.searchsorted(bounds, time.starts, "right") - 1, np.searchsorted(bounds, time.ends, "left")
    shares = np.array([period.share for period in periods]) / sum(period.share for period in periods)

    def counts(chosen: Flags) -> Floats:
        """Bounds by bounds: how many of the chosen items lie wholly between the two."""
        spans = np.bincount((first * len(bounds) + last)[chosen], minlength=len(bounds) ** 2).reshape(len(bounds), -1)
        return np.asarray(spans[::-1].cumsum(axis=0)[::-1].cumsum(axis=1), float)

    def usable(split: int) -> Floats:
        """The same for a split's items; 0 where a pin rules the period out."""
        sizes = counts(is_open[:, split])
        if pinned is not None:
            sizes[counts((pinned >= 0) & (pinned != split)) > 0] = 0
            if [period.split for period in periods].count(split) == 1:
                sizes[counts(pinned == split) < np.count_nonzero(pinned == split)] = 0
        return sizes

    # At first, as much is taken to be kept as if each split's items were spread evenly over the time.
    kept = 1 / (shares / is_open.sum(axis=0).clip(1)[[period.split for period in periods]]).sum()
    assignment = np.full(len(first), DROPPED)
    for _ in range(PASSES):  # the targets are shares of what is kept, which the pass before has found
        costs = (
            _cost(usable(period.split), share * kept, kept, len(periods))
            for period, share in zip(periods, shares, strict=True)
        )
        if (chosen := _cheapest_bounds(costs, len(bounds))) is None:
            return None
        assignment[:] = DROPPED
        for (split, _), start, end in zip(periods, chosen, chosen[1:], strict=False):
            assignment[(first >= start) & (last <= end) & is_open[:, split]] = split
        if kept == (kept := np.count_nonzero(assignment != DROPPED)):
            break
    return assignment if pinned is None or (assignment == pinned)[pinned >= 0].all() else None


def _possible_bounds(time: TooNearInTime, pinned: Ints | None) -> Floats:
    """The times at which a period may start, and last infinity. The first time of each split's pins is among them."""
    starts = np.unique(time.starts)
    if len(starts) > MOST_BOUNDS:
        starts = np.quantile(time.starts, np.linspace(0, 1, MOST_BOUNDS), method="lower")
    pins = [] if pinned is None else [time.starts[pinned == split].min() for split in np.unique(pinned[pinned >= 0])]
    return np.unique(np.r_[starts, pins, np.inf])


def _cost(sizes: Floats, target: float, kept: float, periods: int) -> Floats:
    """A period's cost at each size: its miss, more so outside the tolerance, less the drops that it saves."""
    misses = np.abs(sizes - target) / target
    breaches = np.maximum(0, misses - max(SIZE_TOLERANCE, 1 / target))
    return np.where(sizes > 0, (BREACH_WEIGHT * breaches + misses) / periods - DROP_WEIGHT * sizes / kept, np.inf)


def _cheapest_bounds(costs: Iterator[Floats], count: int) -> list[int] | None:
    """The bounds, from the first to the last, between which the periods cost least in all."""
    least, starts = np.r_[0, np.full(count - 1, np.inf)], []
    for cost in costs:
        totals = least[:, None] + cost
        starts.append(totals.argmin(axis=0))
        least = totals.min(axis=0)
    backwards = accumulate(reversed(starts), lambda end, best: int(best[end]), initial=count - 1)
    return list(backwards)[::-1] if np.isfinite(least[-1]) else None


def _too_few_periods(problem: Problem, time: TooNearInTime) -> InfeasibleError:
    span = f"{time.times.show(time.starts.min())} to {time.times.show(time.times.last.max())}"
    cause = (
        f"The items' {len(np.unique(time.starts)):,} different times, from {span}, cannot be divided into a period "
        f"for each of {len(problem.splits)} splits{f' with {time.gap} between them' if time.gap else ''}."
    )
    remedies = [f"Ask for fewer splits with {option('folds' if problem.folds else 'ratios')}."]
    if time.gap:
        remedies.append(f"Or shorten {option('time_gap')}.")
    if (time.times.last > time.starts).any():
        remedies.append(f"Items with several rows last from the first to the last; {option('id', 'none')} parts them.")
    if problem.restrictions.allowed is not None:
        remedies.append("The items that are fixed or restricted must keep to the order as well.")
    return InfeasibleError(cause, *remedies)
