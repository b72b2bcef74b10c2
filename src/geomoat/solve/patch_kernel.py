"""Annealing where patches conflict.

A step gives one patch to a split, drops whatever then conflicts with it, and gives back every dropped patch that has
become free. So each state keeps the buffer and has no needless drop, and the search cannot drop its way to balance.
Between folds nothing is dropped; a patch is counted as cut once for each other fold that it is near.
"""

from typing import NamedTuple

import numpy as np

from geomoat.compute.compiled import inner, kernel, wide
from geomoat.model.arrays import DROPPED, Flags, Floats, Ints
from geomoat.problem.cost import NOISE, traded, whole_cost
from geomoat.solve.annealing import Best, Dice, Lists, Stage, any_of, energy, keep_if_best, note_change, roll, tolerates
from geomoat.solve.candidate import DROP_BREACH

LOST, EXPOSED, CHANGED = range(3)
IN_MOAT, WAITING, MOVED, WORK = range(4)
EASY_EVICTIONS = 3
"""A step that would evict more is tried ever more rarely: it is slow, and seldom accepted."""


class Land(NamedTuple):
    """What is fixed. Patches belong to zones (a cell, a group or a feature), and conflict with all that those reach."""

    zones: Lists
    reach: Lists
    measures: Lists
    values: Floats
    holders: Lists
    sizes: Floats
    allowed: Flags
    savings: Floats
    terms: Floats
    items: float
    drop_cost: float
    max_drop: float
    cutting: bool
    main: int
    regions: int


class Layout(NamedTuple):
    """An assignment of patches, with all that follows from it."""

    labels: Ints
    held: Ints
    """Splits by zones: how many of the zone's patches are in the split."""
    near: Ints
    """Splits by patches: how many zones that hold the split reach the patch."""
    totals: Floats
    sums: Floats
    """The items lost, the items near a split summed over splits, and the cost of changes."""
    moat: Ints
    place_in_moat: Ints
    waiting: Ints
    """Dropped patches that may have become free."""
    is_waiting: Flags
    moved: Ints
    """The patches that this step moved, and their labels before it."""
    counts: Ints

    @classmethod
    def empty(cls, land: Land) -> "Layout":
        (patches, splits), zones = land.allowed.shape, len(land.reach.starts) - 1
        return cls(
            np.full(patches, DROPPED, np.int32),
            np.zeros((splits, zones), np.int32),
            np.zeros((splits, patches), np.int32),
            np.zeros(land.terms.shape[:2]),
            np.array([land.sizes.sum(), 0, land.savings.sum()]),
            np.arange(patches, dtype=np.int32),
            np.arange(patches, dtype=np.int32),
            np.empty(patches, np.int32),
            np.zeros(patches, bool),
            np.empty((4 * patches + 4, 2), np.int32),
            np.array([patches, 0, 0, 0]),
        )


@kernel
def lay_out(land: Land, layout: Layout, wanted: Ints, order: Ints) -> None:
    """Give each patch in turn the split that it wants if it can have it, then give back what is free."""
    for patch in order:
        if (
            wanted[patch] != DROPPED
            and land.allowed[patch, wanted[patch]]
            and _rivals(land, layout, patch, wanted[patch]) == 0
        ):
            _put(land, layout, patch, wide(wanted[patch]))
    for patch in order:
        if layout.labels[patch] == DROPPED:
            _put(land, layout, patch, _open_split(land, layout, patch, land.main))


@kernel
def anneal(land: Land, layout: Layout, best: Best, stages: Floats, dice: Dice) -> None:
    flood = np.empty((2, len(land.sizes)), np.int32)
    for row in stages:
        _anneal(land, layout, best, Stage(row[0], row[1], row[2], row[3]), dice, flood)


@inner
def _anneal(land: Land, layout: Layout, best: Best, stage: Stage, dice: Dice, flood: Ints) -> None:
    cost, lacking = _cost(land, layout), _places_lacking(land, layout, flood)
    keep_if_best(best, layout.labels, (cost[0] + lacking, cost[1], cost[2]))
    layout.counts[WORK] = 0
    while layout.counts[WORK] < stage.work:
        layout.counts[MOVED] = 0
        if not _step(land, layout, dice):
            continue
        layout.counts[WORK] += 2 * layout.totals.size
        new_cost, new_lacking = _cost(land, layout), lacking
        rise = energy(stage, new_cost) - energy(stage, cost)
        accepted = lacking > 0 or tolerates(stage, rise, dice)
        if accepted and land.regions > 1:  # counting places is slow, so only steps that may stand pay for it
            new_lacking = _places_lacking(land, layout, flood)
            accepted = tolerates(stage, stage.breach_weight * (new_lacking - lacking) + rise * (lacking > 0), dice)
        for position in range(layout.counts[MOVED] - 1, -1, -1):
            patch = wide(layout.moved[position, 0])
            if accepted:
                note_change(best, patch)
            else:
                _put(land, layout, patch, wide(layout.moved[position, 1]))
        if accepted:
            cost, lacking = new_cost, new_lacking
            keep_if_best(best, layout.labels, (cost[0] + lacking, cost[1], cost[2]))
        for position in range(layout.counts[WAITING]):
            layout.is_waiting[layout.waiting[position]] = False
        layout.counts[WAITING] = 0


@inner
def _cost(land: Land, layout: Layout) -> tuple[float, float, float]:
    lost = layout.sums[LOST]
    breach, uncovered, error = whole_cost(land.terms, layout.totals, 1 - lost / land.items)
    if land.cutting:
        lost = layout.sums[EXPOSED]
    else:
        breach += DROP_BREACH * max(0.0, lost / land.items - land.max_drop)
    return breach, uncovered, traded(error, land.drop_cost * lost) + layout.sums[CHANGED]


@inner
def _step(land: Land, layout: Layout, dice: Dice) -> bool:
    """Move a patch, and sometimes a second one back the other way. Returns whether anything moved."""
    splits, patches = layout.near.shape
    kind, split = roll(dice, 32), roll(dice, splits)
    at_edge = kind >= 6
    if at_edge and layout.counts[IN_MOAT] and not land.cutting:
        patch = wide(layout.moat[roll(dice, layout.counts[IN_MOAT])])
    elif kind < 2:  # rare classes would otherwise hardly be touched
        measure = roll(dice, layout.totals.shape[1])
        held = land.holders.starts[measure + 1] > land.holders.starts[measure]
        patch = any_of(land.holders, measure if held else 0, dice)
    else:
        patch = roll(dice, patches)
    origin = wide(layout.labels[patch])
    layout.counts[WORK] += 8 + splits
    if not _worth_trying(land, layout, patch, split, at_edge, dice):
        return False
    partner = -1
    if origin != DROPPED and kind & 1:
        for _ in range(16):
            other = roll(dice, patches)
            layout.counts[WORK] += 2
            if layout.labels[other] == split and _worth_trying(land, layout, other, origin, at_edge, dice):
                partner = other
                break
    for mover, destination in ((patch, split), (partner, origin)):
        if mover >= 0:
            _give(land, layout, mover, destination)
    return True


@inner
def _worth_trying(land: Land, layout: Layout, patch: int, split: int, at_edge: bool, dice: Dice) -> bool:
    if layout.labels[patch] == split or not land.allowed[patch, split]:
        return False
    if land.zones.starts[patch] == land.zones.starts[patch + 1]:
        return True
    if at_edge and layout.near[split, patch] == 0:
        return False
    rivals = _rivals(land, layout, patch, split)
    return rivals <= EASY_EVICTIONS or (
        roll(dice, rivals) * roll(dice, rivals) < EASY_EVICTIONS and roll(dice, rivals) < 2 * EASY_EVICTIONS
    )


@inner
def _rivals(land: Land, layout: Layout, patch: int, split: int) -> int:
    """How many zones stand between the patch and the split."""
    rivals = 0
    if not land.cutting:
        for other in range(len(layout.near)):
            rivals += layout.near[other, patch] * (other != split)
    return rivals


@inner
def _open_split(land: Land, layout: Layout, patch: int, preferred: int) -> int:
    """A split that a dropped patch can join, or DROPPED."""
    choice, near = DROPPED, 0
    if not land.cutting:
        for split in range(len(layout.near)):
            if layout.near[split, patch]:
                choice, near = split, near + 1
    if near:
        return choice if near == 1 and land.allowed[patch, choice] else DROPPED
    for split in range(len(layout.near)):
        if land.allowed[patch, split] and choice != preferred:
            choice = split
    return choice


@inner
def _give(land: Land, layout: Layout, patch: int, split: int) -> None:
    if not land.cutting:
        for entry in range(land.zones.starts[patch], land.zones.starts[patch + 1]):
            zone = land.zones.members[entry]
            layout.counts[WORK] += land.reach.starts[zone + 1] - land.reach.starts[zone]
            for position in range(land.reach.starts[zone], land.reach.starts[zone + 1]):
                rival = wide(land.reach.members[position])
                if layout.labels[rival] != DROPPED and layout.labels[rival] != split:
                    _move(land, layout, rival, DROPPED)
                    _wait(layout, rival)
    _move(land, layout, patch, split)
    for position in range(layout.counts[WAITING]):
        freed = wide(layout.waiting[position])
        layout.is_waiting[freed] = False
        if layout.labels[freed] == DROPPED:
            destination = _open_split(land, layout, freed, split)
            if destination != DROPPED:
                _move(land, layout, freed, destination)
    layout.counts[WAITING] = 0


@inner
def _move(land: Land, layout: Layout, patch: int, split: int) -> None:
    layout.moved[layout.counts[MOVED], 0], layout.moved[layout.counts[MOVED], 1] = patch, layout.labels[patch]
    layout.counts[MOVED] += 1
    _put(land, layout, patch, split)


@inner
def _wait(layout: Layout, patch: int) -> None:
    if not layout.is_waiting[patch]:
        layout.is_waiting[patch] = True
        layout.waiting[layout.counts[WAITING]] = patch
        layout.counts[WAITING] += 1


@inner
def _put(land: Land, layout: Layout, patch: int, split: int) -> None:
    for label, sign in ((wide(layout.labels[patch]), -1), (wide(split), 1)):
        if label == DROPPED:
            _count_in_moat(land, layout, patch, sign)
        else:
            _count_in_split(land, layout, patch, label, sign)
    layout.labels[patch] = split


@inner
def _count_in_moat(land: Land, layout: Layout, patch: int, sign: int) -> None:
    layout.sums[LOST] += sign * land.sizes[patch]
    if sign > 0:
        layout.moat[layout.counts[IN_MOAT]], layout.place_in_moat[patch] = patch, layout.counts[IN_MOAT]
    else:
        last = layout.moat[layout.counts[IN_MOAT] - 1]
        layout.moat[layout.place_in_moat[patch]], layout.place_in_moat[last] = last, layout.place_in_moat[patch]
    layout.counts[IN_MOAT] += sign


@inner
def _count_in_split(land: Land, layout: Layout, patch: int, split: int, sign: int) -> None:
    work = 8 + land.measures.starts[patch + 1] - land.measures.starts[patch]
    for entry in range(land.measures.starts[patch], land.measures.starts[patch + 1]):
        layout.totals[split, land.measures.members[entry]] += sign * land.values[entry]
    if len(land.savings):
        layout.sums[CHANGED] -= sign * land.savings[patch, split]
    # A count is at this value just after it left zero, or came back to it.
    turning, near, exposed = int(sign > 0), layout.near[split], 0.0
    if land.zones.starts[patch] < land.zones.starts[patch + 1]:
        exposed -= land.sizes[patch]  # it is near its own split, which cuts nothing
    for entry in range(land.zones.starts[patch], land.zones.starts[patch + 1]):
        zone = land.zones.members[entry]
        layout.held[split, zone] += sign
        if layout.held[split, zone] == turning:
            work += land.reach.starts[zone + 1] - land.reach.starts[zone]
            for position in range(np.uint64(land.reach.starts[zone]), np.uint64(land.reach.starts[zone + 1])):
                other = np.uint32(land.reach.members[position])  # unsigned, so that indexing needs no test
                near[other] += sign
                if near[other] == turning:
                    exposed += land.sizes[other]
                    if sign < 0 and layout.labels[other] == DROPPED:
                        _wait(layout, wide(other))
    layout.sums[EXPOSED] += sign * exposed
    layout.counts[WORK] += work


@inner
def _places_lacking(land: Land, layout: Layout, flood: Ints) -> float:
    """How far the held-out splits are from their number of places. A place counts in full from half a fair share."""
    if land.regions < 2:
        return 0.0
    seen, stack, lacking = flood[0], flood[1], 0.0
    for patch in range(len(seen)):
        seen[patch] = 0
    for split in range(len(layout.near)):
        if split == land.main:
            continue
        places, full = 0.0, max(1.0, layout.totals[split, 0] / (2 * land.regions))
        layout.counts[WORK] += len(seen)
        for first in range(len(seen)):
            if layout.labels[first] != split or seen[first]:
                continue
            seen[first], stack[0], depth, size = 1, first, 1, 0.0
            while depth:
                depth -= 1
                patch = stack[depth]
                size += land.sizes[patch]
                for entry in range(land.zones.starts[patch], land.zones.starts[patch + 1]):
                    zone = land.zones.members[entry]
                    layout.counts[WORK] += land.reach.starts[zone + 1] - land.reach.starts[zone]
                    for position in range(land.reach.starts[zone], land.reach.starts[zone + 1]):
                        other = land.reach.members[position]
                        if layout.labels[other] == split and not seen[other]:
                            seen[other], stack[depth] = 1, other
                            depth += 1
            places += min(1.0, size / full)
        if places < land.regions - NOISE:
            lacking += (land.regions - places) / land.regions
    return lacking
