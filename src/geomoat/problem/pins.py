"""Pins that contradict each other: linked, too near, or sharing a feature across splits."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from geomoat import ground
from geomoat.arrays import Ints
from geomoat.errors import InfeasibleError
from geomoat.problem.fixed import Fixed, mixed_groups
from geomoat.problem.problem import Separation

Clash = tuple[tuple[int, int], str] | None
RELEASE = "release one of the two; 'geomoat audit --repair' mends a split with few changes."


def check_pins(ids: pa.Array, fixed: Fixed, splits: Sequence[str]) -> None:
    """Refuse pins that break promise 1, naming a pair."""
    if fixed.pinned is None:
        return
    pinned, separation = fixed.pinned, fixed.separation
    sides = np.where(pinned < 0, -1, np.maximum(pinned, fixed.folds - 1))  # folds may lie near each other
    for clash in (
        _linked(separation.groups, pinned),
        _near(separation, sides),
        _sharing_feature(separation, sides),
    ):
        if clash:
            first, second = (f"{ids[item]} is fixed in {splits[pinned[item]]}" for item in clash[0])
            raise InfeasibleError(f"{first} and {second}, but {clash[1]}")


def _linked(groups: Ints, pinned: Ints) -> Clash:
    if not len(mixed := mixed_groups(groups, pinned)):
        return None
    members = np.flatnonzero((groups == mixed[0]) & (pinned >= 0))
    pair = int(members[0]), int(members[np.argmax(pinned[members] != pinned[members[0]])])
    return pair, f"they are linked into one group. Link fewer items, or {RELEASE}"


def _near(separation: Separation, sides: Ints) -> Clash:
    if (footprints := separation.footprints) is None:
        return None
    for side in np.unique(sides[sides >= 0])[:-1]:
        items, others = np.flatnonzero(sides > side), np.flatnonzero(sides == side)
        if len(items := items[ground.conflicting(footprints, items, others, separation.buffer)]):
            gaps, which = ground.nearest(footprints, items, others)
            worst = gaps.argmin()
            pair = int(items[worst]), int(which[worst])
            if not ground.conflicting(footprints, items[[worst]], others, 0.0).any():
                gap, buffer = footprints.show(max(gaps[worst], 0)), footprints.show(separation.buffer)
                return pair, f"they are {gap} apart, within the buffer of {buffer}. Narrow --buffer, or {RELEASE}"
            return pair, f"they overlap. You must {RELEASE}"
    return None


def _sharing_feature(separation: Separation, sides: Ints) -> Clash:
    if separation.features is None:
        return None
    items, features = separation.features.nonzero()
    if not (clash := _linked(features, sides[items])):
        return None
    first, second = items[list(clash[0])]
    return (first, second), f"they share a feature. Leave out --feature-id, or {RELEASE}"
