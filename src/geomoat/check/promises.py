"""The check that runs before anything is written: no leak, every pin and limit, and no needless drop."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from geomoat.arrays import DROPPED, Flags, Floats, Ints
from geomoat.check.claims import NOBODY, feature_mates, group_mates, too_near
from geomoat.check.layout import Layout
from geomoat.check.remeasure import remeasure
from geomoat.check.spacing import nearest_distances, place_counts, spacing_figures
from geomoat.errors import InfeasibleError, joined
from geomoat.outcome import Assignment
from geomoat.problem import Separation
from geomoat.problem.separation import Links

REASONS = ("not_allowed", "overlap", "buffer", "shared_feature", "group")
"""An item's reason is the first that, with those before it, shuts it out of every split."""


class BrokenPromiseError(InfeasibleError):
    def __init__(self, fault: str) -> None:
        super().__init__(
            f"The split failed its own check, so nothing was written: {fault}. "
            "This is a fault in geomoat. Please report it; another --seed may avoid it."
        )


@dataclass(frozen=True)
class Findings:
    verdict: str
    figures: Mapping[str, Any]
    distances: Mapping[str, Floats]
    reasons: pa.Array
    """Why each dropped item is dropped; null for the others."""
    needless: int
    """How many dropped items some split could have taken."""


def guard(
    separation: Separation,
    assignment: Assignment,
    allowed: Flags | None = None,
    pinned: Ints | None = None,
    links: Links | None = None,
    *,
    as_published: bool = False,
) -> Findings:
    """Raises if a promise is broken. A published procedure may drop needlessly, which is then only counted."""
    _refuse_misplaced(assignment, len(separation.groups), allowed, pinned)
    layout, footprints = Layout.of(assignment), separation.footprints
    figures, distances = measure(separation, layout)
    _refuse_shared(separation, layout)
    if links is not None:
        _refuse_torn_links(links, layout)
    if footprints is not None and figures["gap"] is not None and figures["gap"] < separation.buffer:
        for name, items in layout.members.items():
            if count := too_near(separation, items, layout.facing(name), separation.buffer).sum():
                raise BrokenPromiseError(f"{count:,} items of {name} are too near another split")
    _refuse_wrong_cuts(separation, layout)
    figures["places"] = {} if footprints is None else place_counts(footprints, layout, separation.buffer)
    dropped = np.flatnonzero(assignment.labels == DROPPED)
    causes = _causes(separation, layout, dropped, allowed)
    needless = int(np.sum(causes == len(REASONS)))
    if needless and not as_published:
        raise BrokenPromiseError(f"{needless:,} items were dropped that a split could have taken")
    codes = np.zeros(layout.count, np.int8)
    codes[dropped] = causes
    names = pa.array([*REASONS, "buffer" if separation.buffer else "overlap"])
    reasons = names.take(pa.array(codes, mask=assignment.labels != DROPPED))
    return Findings(clean_verdict(separation, layout, figures["gap"]), figures, distances, reasons, needless)


def tally(assignment: Assignment) -> dict[str, Any]:
    """How many items are in each split, and how many are dropped for each reason."""
    labels, reasons, sizes = assignment.labels, assignment.reasons, assignment.sizes
    dropped = len(labels) - sum(sizes.values())
    causes = [] if reasons is None else reasons.filter(pa.array(labels == DROPPED)).value_counts().to_pylist()
    return {
        "items": len(labels),
        "kept": len(labels) - dropped,
        "dropped": dropped,
        "dropped_share": dropped / len(labels),
        "drop_reasons": dict(sorted((cause["values"], cause["counts"]) for cause in causes)),
        "sizes": sizes,
    }


def measure(separation: Separation, layout: Layout) -> tuple[dict[str, Any], dict[str, Floats]]:
    """The figures of separation, and samples of nearest distances."""
    if separation.footprints is None:
        return {"unit": None, "buffer": None, "gap": None, "gaps": {}}, {}
    figures = spacing_figures(separation.footprints, layout, separation.buffer)
    _refuse_other_gap(separation, layout, figures["gap"])
    return figures, nearest_distances(separation.footprints, layout)


def has_groups(separation: Separation) -> bool:
    return bool(separation.groups.max(initial=-1) + 1 < len(separation.groups))


def clean_verdict(separation: Separation, layout: Layout, gap: float | None) -> str:
    """What can be said of a split in which no leak was found."""
    footprints, facts = separation.footprints, []
    splits = "any fold and its training side" if layout.cuts else "splits"
    if footprints is not None and gap is None:
        facts.append("no scene is in two splits" if footprints.frames is not None else "no footprints overlap")
    elif footprints is not None and gap is not None:
        buffer = f" (buffer {footprints.show(separation.buffer)})" if separation.buffer else ""
        facts.append(
            f"the least gap between {splits} is {footprints.show(gap)}{buffer}"
            if gap > 0
            else f"footprints touch between {splits}, but none overlap"
        )
    facts += ["no group spans two splits"] * has_groups(separation)
    facts += ["no feature is in two splits"] * (separation.features is not None)
    if footprints is not None:
        return f"No leak: {'; '.join(facts)}."
    if facts:
        return f"{joined(facts).capitalize()}; beyond that, separation not checked, as the items have no locations."
    return "Each item is in one split; separation not checked, as the items have no locations or groups."


def _refuse_misplaced(assignment: Assignment, count: int, allowed: Flags | None, pinned: Ints | None) -> None:
    labels, names = assignment.labels, assignment.names
    if len(labels) != count or labels.min() < DROPPED or labels.max() >= len(names):
        raise BrokenPromiseError("not every item is in one split or dropped")
    if empty := [name for name, size in assignment.sizes.items() if not size]:
        raise BrokenPromiseError(f"{empty[0]} is empty")
    if pinned is not None and (moved := np.count_nonzero((pinned >= 0) & (pinned != labels))):
        raise BrokenPromiseError(f"{moved:,} pinned items are not in their split")
    if allowed is not None and (barred := np.count_nonzero(~allowed[np.arange(count), labels] & (labels != DROPPED))):
        raise BrokenPromiseError(f"{barred:,} items are in a split that is closed to them")


def _refuse_other_gap(separation: Separation, layout: Layout, gap: float | None) -> None:
    """The least gap must come out the same when it is measured with other code."""
    footprints = separation.footprints
    if footprints is not None and (gap is None or gap >= 0):
        low, high = remeasure(footprints, layout, separation.buffer if gap is None else gap)
        if not low <= (np.inf if gap is None else gap) <= high:
            again = footprints.show(high) if high >= 0 else "an overlap"
            raise BrokenPromiseError(f"the least gap between splits was measured again, and came out as {again}")


def _refuse_torn_links(links: Links, layout: Layout) -> None:
    """From the links themselves, since the groups that they make are the solver's."""
    labels, keys = layout.labels, links.catalog.links
    if keys is not None:
        items, held = keys.nonzero()
        splits, held = labels[items][labels[items] != DROPPED], held[labels[items] != DROPPED]
        one_split = np.empty(keys.shape[1], labels.dtype)
        one_split[held] = splits
        if (one_split[held] != splits).any():
            raise BrokenPromiseError("linked items are in two splits")
    for split, items in enumerate(layout.members.values()) if links.distance is not None else ():
        if links.reached(items, np.flatnonzero(labels > split)).any():
            raise BrokenPromiseError("items that are linked by their distance are in two splits")


def _refuse_wrong_cuts(separation: Separation, layout: Layout) -> None:
    """Only items of other folds that conflict with a fold are cut from its training side."""
    for fold, cut in layout.cuts.items():
        tested = layout.members[fold]
        conflicts = feature_mates(separation.features, cut, tested) != NOBODY
        conflicts |= too_near(separation, cut, tested, separation.buffer)
        other_folds = [split for split, name in enumerate(layout.members) if name in layout.cuts and name != fold]
        if not (conflicts & np.isin(layout.labels[cut], other_folds)).all():
            raise BrokenPromiseError(f"items were cut from the training side of {fold} needlessly")


def _refuse_shared(separation: Separation, layout: Layout) -> None:
    kept = np.flatnonzero(layout.labels != DROPPED)
    if has_groups(separation) and np.any(
        layout.labels[group_mates(separation.groups, kept, kept)] != layout.labels[kept]
    ):
        raise BrokenPromiseError("a group spans two splits")
    for name, items in layout.members.items() if separation.features is not None else ():
        if np.any(feature_mates(separation.features, items, layout.facing(name)) != NOBODY):
            raise BrokenPromiseError(f"{name} shares a feature with another split")


def _causes(separation: Separation, layout: Layout, dropped: Ints, allowed: Flags | None) -> Ints:
    """For each dropped item: its reason's index, or one past the last if it has none."""
    causes = np.full(len(dropped), len(REASONS))
    if not len(dropped):
        return causes
    shut = np.zeros((len(dropped), len(layout.members)), bool) if allowed is None else ~allowed[dropped]
    is_fold = np.array([name in layout.cuts for name in layout.members])
    for cause, reason in enumerate(REASONS):
        left = np.flatnonzero(causes == len(REASONS))
        for split, others in enumerate(layout.members.values()):
            closes = np.arange(len(is_fold)) != split
            if is_fold[split] and reason != "group":  # conflicts between folds are cut, not dropped
                closes &= ~is_fold
            shut[left[_claimed(separation, reason, dropped[left], others)]] |= closes
        causes[left[shut[left].all(axis=1)]] = cause
    return causes


def _claimed(separation: Separation, reason: str, items: Ints, others: Ints) -> Flags:
    if reason == "overlap" or (reason == "buffer" and separation.buffer):
        return too_near(separation, items, others, separation.buffer if reason == "buffer" else 0.0)
    if reason == "shared_feature":
        return np.asarray(feature_mates(separation.features, items, others) != NOBODY)
    if reason == "group" and len(items):
        return np.asarray(group_mates(separation.groups, items, others) != NOBODY)
    return np.zeros(len(items), bool)
