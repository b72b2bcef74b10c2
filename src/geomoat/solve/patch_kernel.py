"""The compiled annealing loop of the patch search.

A step assigns one patch to a split, drops whatever then conflicts with it, and restores every dropped patch that no
longer conflicts. So each state keeps the buffer and has no needless drop, and the search cannot reach balance by
dropping. Between folds nothing is dropped: a patch is excluded from training once for each other fold that it is near.
"""

import numpy as np

from geomoat.compute.compiled import inlined, inner, kernel, wide
from geomoat.model.arrays import DROPPED, Floats, Ints
from geomoat.problem.cost import NOISE, combined_error, total_cost
from geomoat.solve.annealing import (
    BestSoFar,
    CoolingStage,
    RngState,
    accepts,
    energy,
    keep_if_best,
    mark_changed,
    random_below,
    random_member,
    stage_at,
)
from geomoat.solve.candidate import DROP_BREACH
from geomoat.solve.patch_state import (
    CHANGE_COST,
    DROPPED_COUNT,
    DROPPED_ITEMS,
    EXCLUDED_ITEMS,
    QUEUE_LENGTH,
    UNDO_LENGTH,
    WORK,
    PatchGraph,
    PatchState,
)

FEW_CONFLICTS = 3
"""A step with more conflicting zones than this is tried ever more rarely: it is slow, and seldom accepted."""


@kernel
def initialise(graph: PatchGraph, state: PatchState, wanted: Ints, order: Ints) -> None:
    """Assign each patch in turn to its wanted split unless it conflicts, then place the rest wherever they fit."""
    for is_first_pass in (True, False):
        for patch in order:
            if state.assignment[patch] != DROPPED:
                continue
            split = wide(wanted[patch]) if is_first_pass else _open_split(graph, state, patch, graph.training)
            if split != DROPPED and graph.allowed[patch, split] and _count_conflicts(graph, state, patch, split) == 0:
                _place(graph, state, patch, split)


@kernel
def anneal(graph: PatchGraph, state: PatchState, best: BestSoFar, stages: Floats, rng: RngState) -> None:
    """Run these stages of a cooling schedule, updating `state` and `best` in place."""
    for row in range(len(stages)):
        stage = stage_at(stages, row)
        (present, cost), shortfall = _energy_and_cost(graph, state, stage), _region_shortfall(graph, state)
        keep_if_best(best, state.assignment, (cost[0] + shortfall, cost[1], cost[2]))
        state.counts[WORK] = 0
        while state.counts[WORK] < stage.work:
            state.counts[UNDO_LENGTH] = 0
            if not _step(graph, state, rng):
                continue
            state.counts[WORK] += 2 * state.totals.size
            (proposed, cost), new_shortfall = _energy_and_cost(graph, state, stage), shortfall
            accepted = shortfall > 0 or accepts(stage, proposed - present, rng)
            if accepted and graph.regions > 1:  # counting places is slow, so it waits until the rest is accepted
                new_shortfall = _region_shortfall(graph, state)
                untested_rise = (proposed - present) * (shortfall > 0)
                accepted = accepts(stage, stage.breach_weight * (new_shortfall - shortfall) + untested_rise, rng)
            for position in range(state.counts[UNDO_LENGTH] - 1, -1, -1):
                patch = wide(state.undo_log[position, 0])
                if accepted:
                    mark_changed(best, patch)
                elif state.assignment[patch] == DROPPED:
                    _place(graph, state, patch, wide(state.undo_log[position, 1]))
                else:
                    _drop(graph, state, patch)
            if accepted:
                present, shortfall = proposed, new_shortfall
                keep_if_best(best, state.assignment, (cost[0] + shortfall, cost[1], cost[2]))
            for position in range(state.counts[QUEUE_LENGTH]):
                state.is_queued[state.queue[position]] = False
            state.counts[QUEUE_LENGTH] = 0


@inner
def _energy_and_cost(
    graph: PatchGraph, state: PatchState, stage: CoolingStage
) -> tuple[float, tuple[float, float, float]]:
    """The state's cost as this stage weighs it, and its true three tiers."""
    lost, changes = state.sums[DROPPED_ITEMS], state.sums[CHANGE_COST]
    breach, uncovered, error = total_cost(graph.terms, state.totals, 1 - lost / graph.items)
    if graph.has_folds:
        lost = state.sums[EXCLUDED_ITEMS]
    else:
        breach += DROP_BREACH * max(0.0, lost / graph.items - graph.max_drop)
    weighted = combined_error(stage.error_weight * error, graph.drop_cost * lost) + changes
    whole = combined_error(error, graph.drop_cost * lost) + changes
    return energy(stage, (breach, uncovered, weighted)), (breach, uncovered, whole)


@inlined
def _step(graph: PatchGraph, state: PatchState, rng: RngState) -> bool:
    """Move a patch, and sometimes a second one back the other way. Returns whether anything moved."""
    splits, patches = state.near.shape
    # Of 32 kinds of step, 26 work at a split's edge, 2 pick a patch by measure and 4 pick any. Odd kinds also swap.
    kind, split = random_below(rng, wide(32)), random_below(rng, splits)
    at_edge = kind >= 6
    if at_edge and state.counts[DROPPED_COUNT] and not graph.has_folds:
        patch = wide(state.dropped[random_below(rng, state.counts[DROPPED_COUNT])])
    elif kind < 2:  # rare classes would otherwise hardly be touched
        measure = random_below(rng, state.totals.shape[1])
        has_holders = graph.holders.starts[measure + 1] > graph.holders.starts[measure]
        patch = random_member(graph.holders, measure if has_holders else 0, rng)
    else:
        patch = random_below(rng, patches)
    origin = wide(state.assignment[patch])
    state.counts[WORK] += 8 + splits
    if not _worth_trying(graph, state, patch, split, at_edge, rng):
        return False
    partner = wide(-1)
    if origin != DROPPED and kind & 1:
        for _ in range(16):
            other = random_below(rng, patches)
            state.counts[WORK] += 2
            if state.assignment[other] == split and _worth_trying(graph, state, other, origin, at_edge, rng):
                partner = other
                break
    for mover, destination in ((patch, split), (partner, origin)):
        if mover >= 0:
            _move_and_resolve(graph, state, mover, destination)
    return True


@inner
def _worth_trying(graph: PatchGraph, state: PatchState, patch: int, split: int, at_edge: bool, rng: RngState) -> bool:
    """Whether to try this move. With `at_edge`, the patch must already be near the split."""
    if state.assignment[patch] == split or not graph.allowed[patch, split]:
        return False
    if graph.zones.starts[patch] == graph.zones.starts[patch + 1]:
        return True
    if at_edge and state.near[split, patch] == 0:
        return False
    conflicts = _count_conflicts(graph, state, patch, split)
    return conflicts <= FEW_CONFLICTS or (
        random_below(rng, conflicts) * random_below(rng, conflicts) < FEW_CONFLICTS
        and random_below(rng, conflicts) < 2 * FEW_CONFLICTS
    )


@inner
def _count_conflicts(graph: PatchGraph, state: PatchState, patch: int, split: int) -> int:
    """How many zones of other splits conflict with the patch."""
    conflicts = 0
    if not graph.has_folds:
        for other in range(len(state.near)):
            conflicts += state.near[other, patch] * (other != split)
    return conflicts


@inner
def _open_split(graph: PatchGraph, state: PatchState, patch: int, preferred: int) -> int:
    """A split that a dropped patch can join, or DROPPED."""
    choice, near = DROPPED, 0
    if not graph.has_folds:
        for split in range(len(state.near)):
            if state.near[split, patch]:
                choice, near = split, near + 1
    if near:
        return choice if near == 1 and graph.allowed[patch, choice] else DROPPED
    for split in range(len(state.near)):
        if graph.allowed[patch, split] and choice != preferred:
            choice = split
    return choice


@inlined
def _move_and_resolve(graph: PatchGraph, state: PatchState, patch: int, split: int) -> None:
    """Drop a patch and those that conflict with its new split, place it there, and restore those that then fit."""
    _enqueue(state, patch)
    if not graph.has_folds:
        for entry in range(graph.zones.starts[patch], graph.zones.starts[patch + 1]):
            zone = graph.zones.members[entry]
            state.counts[WORK] += graph.reach.starts[zone + 1] - graph.reach.starts[zone]
            for position in range(graph.reach.starts[zone], graph.reach.starts[zone + 1]):
                other = wide(graph.reach.members[position])
                if state.assignment[other] != DROPPED and state.assignment[other] != split:
                    _enqueue(state, other)
    for position in range(state.counts[QUEUE_LENGTH]):
        leaving = wide(state.queue[position])
        if state.assignment[leaving] != DROPPED:
            _log(state, leaving)
            _drop(graph, state, leaving)
    for position in range(state.counts[QUEUE_LENGTH]):
        freed = wide(state.queue[position])
        state.is_queued[freed] = False
        destination = split if freed == patch else _open_split(graph, state, freed, split)
        if destination != DROPPED:
            _log(state, freed)
            _place(graph, state, freed, destination)
    state.counts[QUEUE_LENGTH] = 0


@inner
def _log(state: PatchState, patch: int) -> None:
    """Note a patch's split, so that its next change can be undone."""
    entry = state.counts[UNDO_LENGTH]
    state.undo_log[entry, 0], state.undo_log[entry, 1] = patch, state.assignment[patch]
    state.counts[UNDO_LENGTH] += 1


@inner
def _enqueue(state: PatchState, patch: int) -> None:
    if not state.is_queued[patch]:
        state.is_queued[patch] = True
        state.queue[state.counts[QUEUE_LENGTH]] = patch
        state.counts[QUEUE_LENGTH] += 1


@inner
def _drop(graph: PatchGraph, state: PatchState, patch: int) -> None:
    """Take a patch out of its split."""
    _tally_split(graph, state, patch, wide(state.assignment[patch]), wide(-1))
    state.assignment[patch] = DROPPED
    state.sums[DROPPED_ITEMS] += graph.sizes[patch]
    state.dropped[state.counts[DROPPED_COUNT]], state.dropped_position[patch] = patch, state.counts[DROPPED_COUNT]
    state.counts[DROPPED_COUNT] += 1


@inner
def _place(graph: PatchGraph, state: PatchState, patch: int, split: int) -> None:
    """Put a dropped patch into a split."""
    state.counts[DROPPED_COUNT] -= 1
    last = state.dropped[state.counts[DROPPED_COUNT]]
    state.dropped[state.dropped_position[patch]], state.dropped_position[last] = last, state.dropped_position[patch]
    state.sums[DROPPED_ITEMS] -= graph.sizes[patch]
    state.assignment[patch] = split
    _tally_split(graph, state, patch, split, wide(1))


@inner
def _tally_split(graph: PatchGraph, state: PatchState, patch: int, split: int, sign: int) -> None:
    """Add a patch to a split's running totals (`sign` 1), or take it out of them (-1)."""
    work = 8 + graph.measures.starts[patch + 1] - graph.measures.starts[patch]
    for entry in range(graph.measures.starts[patch], graph.measures.starts[patch + 1]):
        state.totals[split, graph.measures.members[entry]] += sign * graph.values[entry]
    if len(graph.savings):
        state.sums[CHANGE_COST] -= sign * graph.savings[patch, split]
    # A count equals `threshold` just after it has left zero, or come back to it.
    threshold, near, excluded = int(sign > 0), state.near[split], 0.0
    if graph.zones.starts[patch] < graph.zones.starts[patch + 1]:
        excluded -= graph.sizes[patch]  # it is near its own split, which excludes nothing
    for entry in range(graph.zones.starts[patch], graph.zones.starts[patch + 1]):
        zone = graph.zones.members[entry]
        state.zone_counts[split, zone] += sign
        if state.zone_counts[split, zone] == threshold:
            work += graph.reach.starts[zone + 1] - graph.reach.starts[zone]
            for position in range(np.uint64(graph.reach.starts[zone]), np.uint64(graph.reach.starts[zone + 1])):
                other = np.uint32(graph.reach.members[position])  # unsigned, so that indexing needs no test
                near[other] += sign
                if near[other] == threshold:
                    excluded += graph.sizes[other]
                    if sign < 0 and state.assignment[other] == DROPPED:
                        _enqueue(state, wide(other))
    state.sums[EXCLUDED_ITEMS] += sign * excluded
    state.counts[WORK] += work


@inner
def _region_shortfall(graph: PatchGraph, state: PatchState) -> float:
    """How far the held-out splits fall short of `regions` separate places, found by flood fill.

    A place counts in full once it holds half of an equal share of its split.
    """
    if graph.regions < 2:
        return 0.0
    seen, stack, shortfall = state.scratch[0], state.scratch[1], 0.0
    for patch in range(len(seen)):
        seen[patch] = 0
    for split in range(len(state.near)):
        if split == graph.training:
            continue
        places, full = 0.0, max(1.0, state.totals[split, 0] / (2 * graph.regions))
        state.counts[WORK] += len(seen)
        for first in range(len(seen)):
            if state.assignment[first] != split or seen[first]:
                continue
            seen[first], stack[0], depth, size = 1, first, 1, 0.0
            while depth:
                depth -= 1
                patch = stack[depth]
                size += graph.sizes[patch]
                for entry in range(graph.zones.starts[patch], graph.zones.starts[patch + 1]):
                    zone = graph.zones.members[entry]
                    state.counts[WORK] += graph.reach.starts[zone + 1] - graph.reach.starts[zone]
                    for position in range(graph.reach.starts[zone], graph.reach.starts[zone + 1]):
                        other = graph.reach.members[position]
                        if state.assignment[other] == split and not seen[other]:
                            seen[other], stack[depth] = 1, other
                            depth += 1
            places += min(1.0, size / full)
        if places < graph.regions - NOISE:
            shortfall += (graph.regions - places) / graph.regions
    return shortfall
