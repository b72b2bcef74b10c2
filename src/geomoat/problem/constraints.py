"""Which groups `withhold` has no choice about, and why."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.arrays import Flags, Ints
from geomoat.errors import InfeasibleError, listing
from geomoat.forest import Roles
from geomoat.problem.fixed import Fixed
from geomoat.problem.overlaps import cut, open_to_group
from geomoat.problem.separation import Links
from geomoat.problem.withholding import TRAIN, WITHHELD


@dataclass(frozen=True)
class Constraints:
    groups: Ints
    forced: Ints
    """The split that each item must be in, or -1. It is the same throughout a group."""
    dropped: Flags
    """Items that would link the two splits, or that neither may hold."""
    reasons: pa.Array
    misses: tuple[str, ...]


def constrain(links: Links, roles: Roles, fixed: Fixed, is_extension: bool) -> Constraints:
    ids, count = links.catalog.ids, len(links.catalog)
    pins = np.full(count, -1) if fixed.pinned is None else fixed.pinned
    allowed = np.ones((count, 2), bool) if fixed.allowed is None else fixed.allowed.copy()
    allowed[pins >= 0] = pins[pins >= 0, None] == [TRAIN, WITHHELD]
    held = roles.required | roles.published
    allowed[held, TRAIN] = False

    groups = links.groups()
    # While a catalogue grows, a new item between the two splits is dropped. Otherwise it is the user's to settle.
    together = np.arange(count) if is_extension else groups
    _refuse_both(ids, together, held | (pins == WITHHELD), pins == TRAIN, roles, "is fixed to train")
    dropped = cut(links, groups, allowed, pins)
    if dropped.any():
        groups = links.groups(np.flatnonzero(~dropped))
    _refuse_both(ids, groups, pins == WITHHELD, pins == TRAIN, roles, "is fixed to train")
    _refuse_both(ids, groups, roles.required, roles.never, roles, "is never to be withheld")

    open_splits = open_to_group(groups, allowed)
    must = ~open_splits[:, TRAIN] & ~dropped
    outlying, uncounted = np.isin(groups, groups[roles.never]), ~np.isin(groups, groups[roles.eligible])
    forced = np.where(must, WITHHELD, np.where(~open_splits[:, WITHHELD] | outlying | uncounted | dropped, TRAIN, -1))
    causes = {
        "not_allowed": dropped & ~allowed.any(axis=1),
        "links_two_splits": dropped,
        "published": roles.published,
        "required": roles.required,
        "pinned": pins >= 0,
        "never_withheld": roles.never & ~must,
        "group": must | outlying | ~open_splits[:, WITHHELD] & allowed[:, WITHHELD],
        "thinned": roles.thinned,
    }
    first = np.select(list(causes.values()), range(len(causes)), -1)
    reasons = pa.array(list(causes)).take(pa.array(first, mask=first < 0))
    if fixed.reasons is not None:
        reasons = pc.coalesce(pc.if_else(held | dropped & allowed.any(axis=1), None, fixed.reasons), reasons)
    return Constraints(groups, forced, dropped, reasons, tuple(_overruled(ids, roles.never & must)))


def _refuse_both(ids: pa.Array, groups: Ints, held: Flags, kept: Flags, roles: Roles, why_kept: str) -> None:
    clashing = np.flatnonzero(held & np.isin(groups, groups[kept]))
    if not len(clashing):
        return
    item = int(clashing[0])
    other = int(np.argmax(kept & (groups == groups[item])))
    by_flag = roles.published[item] and not roles.required[item]
    linked = "it" if other == item else f"{ids[other]}, which overlaps or links join to it,"
    raise InfeasibleError(
        f"{ids[item]} {'is already flagged as withheld' if by_flag else 'must be withheld'}, but {linked} {why_kept}. "
        f"Release one of the two{', or pass --fresh to ignore the flags' * int(by_flag)}."
    )


def _overruled(ids: pa.Array, items: Flags) -> list[str]:
    if not items.any():
        return []
    return [
        f"Named as never to be withheld, but withheld: {listing(ids.filter(items).to_pylist())}. Each is in a group "
        "that is already withheld or pinned, and test data must not slip into training. --fresh ignores earlier flags."
    ]
