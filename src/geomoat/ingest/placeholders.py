"""Detect numbers such as 0 and -9999 that were typed for a missing coordinate.

Any of them can also be a real coordinate, so it counts as a placeholder only where it is an outlier.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geomoat.model.arrays import Flags, Floats

_WHOLE = [int(digit * count) for digit in "89" for count in range(2, 11)]
_DECIMAL = [float(f"{'9' * count}.{'9' * places}") for count in (2, 3, 4) for places in (1, 2, 3)]
_LIMITS = [2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 1e20, 1e30, 3.4e38, float(np.finfo("f4").max)]
_SINGLE_PRECISION = np.array([*_DECIMAL, *_LIMITS], "f4").tolist()
USUAL = np.unique([0, -1, *np.outer([1, -1], [*_WHOLE, *_DECIMAL, *_LIMITS, *_SINGLE_PRECISION]).flat])
STEPS_APART = 10
"""A placeholder is further from every real value than this many of the usual steps between them."""
LEAST_DEGREES = 0.05
LEAST_METRES = 5000.0
LEAST_REPEATS = 3


class CoordinateSpace(NamedTuple):
    """What the coordinates are measured in."""

    on_earth: bool
    in_degrees: bool
    in_frames: bool

    def least_gap(self, value: float, axis: Floats) -> float:
        """How far from the real values on its axis a number must be to count as a placeholder."""
        if self.on_earth:
            return LEAST_DEGREES if self.in_degrees else LEAST_METRES
        gap = float(np.ptp(axis[axis != value])) / 2
        if abs(value) > 1:
            return gap
        return np.inf if self.in_frames else gap + LEAST_METRES  # pixels and local grids do start at the origin


def placeholder_rows(sides: Sequence[Floats], space: CoordinateSpace) -> Flags:
    """Which rows hold a placeholder. The sides are x and y, or west, south, east and north."""
    if not any(len(_usual_between(axis)) for axis in (sides[::2], sides[1::2])):
        return np.zeros(len(sides[0]), bool)
    found = _outlying(sides[::2], sides[1::2], space)
    if space.on_earth and not found.any():
        x, y = sides[:2] if len(sides) == 2 else _centres(sides, space)
        found = _repeated_pairs(x, y)
        if len(sides) == 4:  # a box may have been drawn round a placeholder
            found = found | _outlying([x], [y], space)
    return found


def _centres(sides: Sequence[Floats], space: CoordinateSpace) -> tuple[Floats, Floats]:
    """The centres of small boxes, and NaN for large ones, which may well be centred on the equator."""
    west, south, east, north = sides
    is_small = np.maximum(np.abs(east - west), north - south) < space.least_gap(0, west)
    return np.where(is_small, (west + east) / 2, np.nan), np.where(is_small, (south + north) / 2, np.nan)


def _usual_between(sides: Sequence[Floats]) -> Floats:
    """The usual numbers within the range of these values. Most datasets have none, and need no more work."""
    low, high = min(map(np.fmin.reduce, sides)), max(map(np.fmax.reduce, sides))
    return np.asarray(USUAL[(low <= USUAL) & (high >= USUAL)])


def _usual_in(values: Floats) -> list[float]:
    return [value for value in _usual_between([values]).tolist() if (values == value).any()]


def _outlying(xs: Sequence[Floats], ys: Sequence[Floats], space: CoordinateSpace) -> Flags:
    """The rows with a usual number that is far from the real ones along its axis, or with a pair that is far."""
    found = np.zeros(len(xs[0]), bool)
    usual = [sorted({value for side in sides for value in _usual_in(side)}) for sides in (xs, ys)]
    if not any(usual):
        return found
    points = np.array([np.concatenate(xs), np.concatenate(ys)])
    is_usual = np.array([np.isin(axis, values) for axis, values in zip(points, usual, strict=True)])
    real = [
        axis[~_whole_rows(flags, len(xs)) & np.isfinite(axis)] for axis, flags in zip(points, is_usual, strict=True)
    ]
    gaps = np.zeros(points.shape[1])
    for axis, values, others in zip(points, usual, real, strict=True):
        for value in values if len(others) else ():
            if (gap := np.abs(others - value).min()) > space.least_gap(value, axis):
                gaps[axis == value] = np.maximum(gaps[axis == value], gap)
    is_pair = is_usual[0] & is_usual[1]
    if space.on_earth and is_pair.any() and len(others := points[:, ~_whole_rows(is_pair, len(xs))].T):
        for pair in np.unique(points[:, is_pair].T, axis=0):
            if (gap := np.fmin.reduce(np.hypot(*(others - pair).T))) > space.least_gap(0, others):
                gaps[(pair == points.T).all(axis=1)] = gap
    if not gaps.any():
        return found
    first_corners = (np.unique(axis[: len(axis) // len(xs)]) for axis in real)
    steps = [float(np.median(np.diff(distinct))) for distinct in first_corners if len(distinct) > 1]
    return _whole_rows(gaps > STEPS_APART * max(steps, default=np.inf), len(xs))[: len(found)]


def _whole_rows(flags: Flags, corners: int) -> Flags:
    """From a flag per corner, the same with every corner of a row set if any one is."""
    return np.tile(flags.reshape(corners, -1).any(axis=0), corners)


def _repeated_pairs(x: Floats, y: Floats) -> Flags:
    """The rows at a pair of usual numbers, if they are over twice as many as at any other place."""
    is_pair = np.isin(x, _usual_in(x)) & np.isin(y, _usual_in(y))
    if np.unique_counts(x[is_pair] + 1j * y[is_pair]).counts.max(initial=0) < LEAST_REPEATS:
        return np.zeros(len(x), bool)
    _, place, counts = np.unique(x + 1j * y, return_inverse=True, return_counts=True, equal_nan=False)
    return np.asarray(is_pair & (counts[place] >= max(LEAST_REPEATS, 2 * counts[place[~is_pair]].max(initial=0) + 1)))
