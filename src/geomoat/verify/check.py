"""The check that runs before anything is written. It sees the answer and the rules, and nothing of the search."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from operator import call
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.compute.workers import on_threads
from geomoat.geometry import is_too_near
from geomoat.model.arrays import DROPPED, NOBODY, Flags, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, joined, option
from geomoat.model.errors import InfeasibleError
from geomoat.model.figures import Spacing
from geomoat.model.outcome import DistanceCurve
from geomoat.model.partition import Partition
from geomoat.problem import Restrictions, Separation
from geomoat.problem.conflicts import ConflictRule, TooNear
from geomoat.problem.separation import GROUP, Links
from geomoat.verify.remeasure import remeasure
from geomoat.verify.spacing import measure_gaps, nearest_distances, place_counts


class CheckFailedError(InfeasibleError):
    """The solver's answer breaks a rule, which is a fault in geomoat."""

    def __init__(self, fault: str) -> None:
        super().__init__(
            f"The split failed its own check, so nothing was written: {fault}. "
            f"This is a fault in geomoat. Please report it; another {option('seed')} may avoid it."
        )


class Checked(NamedTuple):
    """A partition that passed the check, with what was measured on the way."""

    partition: Partition
    """With the reason for every drop."""
    verdict: Diagnostic
    spacing: Spacing
    distances: tuple[DistanceCurve, ...]
    needless_drops: int


def check(
    separation: Separation,
    partition: Partition,
    restrictions: Restrictions | None = None,
    links: Links | None = None,
    *,
    allow_needless_drops: bool = False,
) -> Checked:
    """Check and measure a partition.

    Raises CheckFailedError for a leak, a broken pin or limit, an empty split or a needless drop.
    """
    restrictions = restrictions or Restrictions()
    _refuse_misplaced(partition, len(separation.groups), restrictions)
    footprints = separation.footprints

    def measure_and_refuse() -> tuple[Spacing, tuple[DistanceCurve, ...]]:
        spacing, distances = measure(separation, partition)
        _refuse_conflicts(separation, partition, spacing.gap)
        _refuse_disorder(separation, partition)
        if links is not None and not (separation.time and partition.folds):  # there, links are conflicts
            refuse_broken_links(links, partition)
        return spacing, distances

    def explain_drops() -> tuple[pa.Array, int]:
        _refuse_needless_exclusions(separation, partition)
        return _drop_reasons(separation, partition, restrictions.allowed)

    def count_places() -> dict[str, int]:
        return {} if footprints is None else place_counts(footprints, partition, separation.buffer)

    steps: list[Callable[[], Any]] = [measure_and_refuse, explain_drops, count_places]
    (spacing, distances), (reasons, needless), places = on_threads(call, steps)
    if needless and not allow_needless_drops:
        raise CheckFailedError(f"{needless:,} items were dropped that a split could have taken")
    given = (each for each in (partition.reasons, restrictions.reasons) if each is not None)
    reasons = pc.coalesce(*given, reasons)
    spacing = replace(spacing, places=places, checked=checkable(links.catalog) if links else None)
    verdict = clean_verdict(separation, partition, spacing.gap)
    return Checked(replace(partition, reasons=reasons), verdict, spacing, distances, needless)


def measure(separation: Separation, partition: Partition) -> tuple[Spacing, tuple[DistanceCurve, ...]]:
    """The gaps between splits, of which the least is measured twice, and samples of nearest distances."""
    footprints = separation.footprints
    if footprints is None:
        return Spacing(None, None, None, {}), ()
    spacing = measure_gaps(footprints, partition, separation.buffer)
    if spacing.gap is None or spacing.gap >= separation.buffer / 2:  # a plain leak needs no second opinion
        low, high = remeasure(footprints, partition, separation.buffer if spacing.gap is None else spacing.gap)
        if not low <= (np.inf if spacing.gap is None else spacing.gap) <= high:
            again = footprints.show(high) if high >= 0 else "an overlap"
            raise CheckFailedError(f"the least gap between splits was measured again, and came out as {again}")
    return spacing, nearest_distances(footprints, partition)


def checkable(catalog: Catalog) -> tuple[str, ...]:
    """What the items have that can be compared between splits, whether or not any two turn out to share it."""
    bases = {each.basis for each in catalog.scenes}
    has = {
        "ids": True,
        "times": catalog.times is not None,
        "footprints": catalog.footprints_to_separate is not None,
        "features": catalog.features is not None and catalog.features.nnz > 0,
        "names": "names" in bases,
        "pixels": "pixels" in bases,
        "groups": catalog.links is not None,
    }
    return tuple(name for name, is_there in has.items() if is_there)


def clean_verdict(separation: Separation, partition: Partition, gap: float | None) -> Diagnostic:
    """The verdict on a split in which no leak was found. It says 'No leak' only if the items have locations."""
    footprints = separation.footprints
    sides = "any fold and its training side" if partition.folds else "splits"
    rules = (rule for rule in reversed(separation.rules_and_groups) if not isinstance(rule, TooNear))
    facts = [rule.kind.absent.format(sides=sides) for rule in rules]
    if footprints is None and separation.time:
        template = "{checked}; separation on the ground not checked, as places may recur."
        return Diagnostic("apart_in_time", template, checked="; ".join(reversed(facts)).capitalize())
    if footprints is None and facts:
        template = "{checked}; beyond that, separation not checked, as the items have no locations."
        return Diagnostic("not_checked", template, checked=joined(facts).capitalize())
    if footprints is None:
        template = "Each item is in one split; separation not checked, as the items have no locations or groups."
        return Diagnostic("not_checked", template)
    if gap is None:
        apart = "no footprints overlap" if footprints.frames is None else "no scene is in two splits"
    elif gap > 0:
        buffer = f" (buffer {footprints.show(separation.buffer)})" if separation.buffer else ""
        apart = f"the least gap between {sides} is {footprints.show(gap)}{buffer}"
    else:
        apart = f"footprints touch between {sides}, but none overlap"
    return Diagnostic("no_leak", "No leak: {checked}.", checked="; ".join([apart, *facts]))


def _conflicting(rule: ConflictRule, items: Ints, others: Ints) -> Flags:
    """For each item: whether it conflicts with one of the others under the rule.

    This avoids the solver's code path, except for distances, which `remeasure` checks independently.
    """
    return rule.conflicts(items, others) if isinstance(rule, TooNear) else rule.counterparts(items, others)[0] != NOBODY


def _refuse_misplaced(partition: Partition, count: int, restrictions: Restrictions) -> None:
    assignment, allowed, pinned = partition.assignment, restrictions.allowed, restrictions.pinned
    if len(assignment) != count or assignment.min() < DROPPED or assignment.max() >= len(partition.splits):
        raise CheckFailedError("not every item is in one split or dropped")
    if empty := [name for name, size in partition.sizes.items() if not size]:
        raise CheckFailedError(f"{empty[0]} is empty")
    if pinned is not None and (moved := np.count_nonzero((pinned >= 0) & (pinned != assignment))):
        raise CheckFailedError(f"{moved:,} pinned items are not in their split")
    if allowed is not None and (barred := np.sum(~allowed[np.arange(count), assignment] & (assignment != DROPPED))):
        raise CheckFailedError(f"{barred:,} items are in a split that is closed to them")


def _refuse_conflicts(separation: Separation, partition: Partition, gap: float | None) -> None:
    if separation.has_groups and _spans_splits(partition, np.arange(len(partition)), separation.groups):
        raise CheckFailedError("a group spans two splits")
    for rule in separation.rules:
        if not isinstance(rule, TooNear) or (gap is not None and is_too_near(rule.footprints, gap, rule.buffer)):
            for name, items in partition.members.items():
                if count := _conflicting(rule, items, partition.opposite(name)).sum():
                    raise CheckFailedError(f"{count:,} items of {name} {rule.kind.verb} another split")


def _refuse_disorder(separation: Separation, partition: Partition) -> None:
    for name in partition.held_out if separation.time else ():
        earlier = partition.before(name)
        if count := separation.out_of_order(partition.members[name], earlier, earlier[:0]).sum():
            raise CheckFailedError(f"{count:,} items of {name} are not later than all that should come before them")


def refuse_broken_links(links: Links, partition: Partition) -> None:
    """Raise if linked items are in two splits. It reads the links, not the groups that the solver was given."""
    if links.catalog.links is not None and _spans_splits(partition, *links.catalog.links.nonzero()):
        raise CheckFailedError("linked items are in two splits")
    if links.distance is None:
        return
    for split, items in enumerate(partition.members.values()):
        if links.reached(items, np.flatnonzero(partition.assignment > split)).any():
            raise CheckFailedError("items that are linked by their distance are in two splits")


def _spans_splits(partition: Partition, items: Ints, keys: Ints) -> bool:
    """Whether some key has items in two splits."""
    splits = partition.assignment[items]
    splits, keys = splits[splits != DROPPED], keys[splits != DROPPED]
    one_split = np.empty(keys.max(initial=0) + 1, splits.dtype)
    one_split[keys] = splits
    return bool((one_split[keys] != splits).any())


def _refuse_needless_exclusions(separation: Separation, partition: Partition) -> None:
    """Raise unless every item that a fold excludes is a training item that conflicts with the fold."""
    for fold, each in partition.folds.items():
        conflicts = separation.out_of_order(each.excluded, each.excluded[:0], partition.members[fold])
        for rule in separation.rules:
            conflicts |= _conflicting(rule, each.excluded, partition.members[fold])
        if not (conflicts & partition.flags(set(each.training) - {fold})[each.excluded]).all():
            raise CheckFailedError(f"items were cut from the training side of {fold} needlessly")


def _drop_reasons(separation: Separation, partition: Partition, allowed: Flags | None) -> tuple[pa.Array, int]:
    """Each item's reason, and how many dropped items some split could have taken.

    The reason is the first rule that, with those before it, closes every split to the item.
    """
    dropped = np.flatnonzero(partition.assignment == DROPPED)
    rules = separation.rules_in_detail if len(dropped) else []
    closed = np.zeros((len(dropped), len(partition.splits)), bool) if allowed is None else ~allowed[dropped]
    reason_codes = np.where(closed.all(axis=1), 0, -1)
    is_fold = np.isin(partition.splits, partition.training if partition.folds else [])
    if separation.time:
        closed |= _closed_by_order(separation, partition, dropped)
    for code, rule in enumerate(rules, 1):
        left = np.flatnonzero(reason_codes < 0)
        for split, others in enumerate(partition.members.values()):
            closes = np.arange(len(is_fold)) != split
            if is_fold[split] and rule.kind != GROUP:  # conflicts between folds exclude items, and drop none
                closes &= ~is_fold
            closed[left[_conflicting(rule, dropped[left], others)]] |= closes
        reason_codes[left[closed[left].all(axis=1)]] = code
    names = ["not_allowed", *(rule.kind.reason for rule in rules), "buffer" if separation.buffer else "overlap"]
    codes = np.zeros(len(partition), np.int8)
    codes[dropped] = reason_codes % len(names)
    return pa.array(names).take(pa.array(codes, mask=partition.assignment != DROPPED)), int(np.sum(reason_codes < 0))


def _closed_by_order(separation: Separation, partition: Partition, items: Ints) -> Flags:
    """Items by splits: where an item would be out of order. All that trains comes first, as one period."""
    periods = [partition.training, *((name,) for name in partition.splits if name not in partition.training)]
    closed = np.zeros((len(items), len(partition.splits)), bool)
    for turn, names in enumerate(periods):
        earlier, later = (
            np.flatnonzero(partition.flags(chain(*each))) for each in (periods[:turn], periods[turn + 1 :])
        )
        closed[:, np.isin(partition.splits, names)] = separation.out_of_order(items, earlier, later)[:, None]
    return closed
