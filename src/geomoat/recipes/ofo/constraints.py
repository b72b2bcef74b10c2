"""Which items `withhold` keeps together, which groups it has no choice about, and why."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat import geometry
from geomoat.model.arrays import Flags, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, counted, listing, option
from geomoat.model.errors import InfeasibleError
from geomoat.model.stages import SeparationOptions
from geomoat.problem.conflicts import TooNear
from geomoat.problem.restrictions import Restrictions, items_linking_splits
from geomoat.problem.separation import Links, Separation, refuse_distances
from geomoat.recipes.ofo.layer import MISSION, PLOT
from geomoat.recipes.ofo.problem import SPLITS, TRAIN, WITHHELD
from geomoat.recipes.ofo.roles import ItemRoles

OFO_LINK_METRES = 20.0


class ConflictLinks(Links):
    """Links between footprints that conflict at the distance. Two that are exactly so far apart are not linked."""

    @classmethod
    def of(cls, catalog: Catalog, options: SeparationOptions) -> Self:
        footprints = catalog.footprints
        if footprints is None:
            refuse_distances(options)
            return cls(catalog, None)
        given = [footprints.measure(each) for each in (options.link_within, options.buffer) if each is not None]
        usual = OFO_LINK_METRES if footprints.on_earth and options.link_within is None else 0.0
        return cls(catalog, max([usual, *given]))

    def separation(self, groups: Ints) -> Separation:
        footprints = self.catalog.footprints
        return Separation(groups, () if footprints is None else (TooNear(footprints, self.distance or 0.0),))

    @staticmethod
    def _chained(footprints: geometry.Footprints, distance: float, kept: Ints | None) -> Ints:
        return geometry.conflict_components(footprints if kept is None else footprints.take(kept), distance)

    @staticmethod
    def _near(footprints: geometry.Footprints, distance: float, items: Ints, others: Ints) -> Flags:
        return geometry.conflicting(footprints, items, others, distance)


class Constraints(NamedTuple):
    """The groups of a run, and the splits that their items may be in."""

    groups: Ints
    for_solver: Restrictions
    """Its pins are the same throughout a group. An item that would link the two splits has neither open."""
    for_checker: Restrictions
    """Only what the user asked for, item by item."""
    misses: tuple[Diagnostic, ...]

    @property
    def dropped(self) -> Flags:
        return np.asarray(~self.for_solver.open_splits().any(axis=1))


def constrain(links: Links, roles: ItemRoles, asked: Restrictions, is_extension: bool) -> Constraints:
    """Group the items, and fix the split of each group that the roles or the user's restrictions decide."""
    ids, pins, allowed = links.catalog.ids, asked.pins(), asked.open_splits()
    allowed[pins >= 0] = pins[pins >= 0, None] == [TRAIN, WITHHELD]
    held = roles.required | roles.published
    allowed[held, TRAIN] = False

    groups = links.groups()
    # While a catalogue grows, a new item between the two splits is dropped. Otherwise it is the user's to settle.
    together = np.arange(len(ids)) if is_extension else groups
    _refuse_clash(ids, together, held | (pins == WITHHELD), pins == TRAIN, roles, "is fixed to train")
    dropped = items_linking_splits(links, groups, Restrictions(allowed, pins))
    if dropped.any():
        groups = links.groups(np.flatnonzero(~dropped))
    _refuse_clash(ids, groups, pins == WITHHELD, pins == TRAIN, roles, "is fixed to train")
    _refuse_clash(ids, groups, roles.required, roles.never, roles, "is never to be withheld")

    may_train, may_be_withheld = (~np.isin(groups, groups[~is_open]) for is_open in allowed.T)
    must = ~may_train & ~dropped
    outlying, uncounted = np.isin(groups, groups[roles.never]), ~np.isin(groups, groups[roles.eligible])
    forced = np.where(must, WITHHELD, np.where(~may_be_withheld | outlying | uncounted | dropped, TRAIN, -1))
    causes = {
        "not_allowed": dropped & ~allowed.any(axis=1),
        "links_two_splits": dropped,
        "published": roles.published,
        "required": roles.required,
        "pinned": pins >= 0,
        "never_withheld": roles.never & ~must,
        "group": must | outlying | ~may_be_withheld & allowed[:, WITHHELD],
        "thinned": roles.thinned,
    }
    first = np.select(list(causes.values()), range(len(causes)), -1)
    reasons = pa.array(list(causes)).take(pa.array(first, mask=first < 0))
    if asked.reasons is not None:
        reasons = pc.coalesce(pc.if_else(held | dropped & allowed.any(axis=1), None, asked.reasons), reasons)
    is_kept = np.repeat(~dropped[:, None], len(SPLITS), axis=1)
    return Constraints(
        groups,
        Restrictions(is_kept, forced, reasons=reasons),
        Restrictions(_open_as_asked(is_kept & asked.open_splits(), roles, groups), asked.pinned),
        tuple(_overruled_misses(ids, roles.never & must, bool(roles.published.any()))),
    )


def _open_as_asked(allowed: Flags, roles: ItemRoles, groups: Ints) -> Flags:
    """Items by splits: `allowed`, narrowed by the roles. A group that must be withheld outranks 'never'."""
    allowed[roles.required | roles.published, TRAIN] = False
    allowed[roles.never & ~np.isin(groups, groups[~allowed[:, TRAIN]]), WITHHELD] = False
    return allowed


def _refuse_clash(ids: pa.Array, groups: Ints, held: Flags, kept: Flags, roles: ItemRoles, why_kept: str) -> None:
    """Refuse a group with one item that must be withheld (`held`) and one that must train (`kept`)."""
    clashing = np.flatnonzero(held & np.isin(groups, groups[kept]))
    if not len(clashing):
        return
    item = int(clashing[0])
    other = int(np.argmax(kept & (groups == groups[item])))
    by_flag = roles.published[item] and not roles.required[item]
    linked = "it" if other == item else f"{ids[other]}, which overlaps or links join to it,"
    afresh = f", or pass {option('fresh', True)} to ignore the flags" if by_flag else ""
    raise InfeasibleError(
        f"{ids[item]} {'is already flagged as withheld' if by_flag else 'must be withheld'}, but {linked} {why_kept}. "
        f"Release one of the two{afresh}."
    )


def forced_by_flags(catalog: Catalog, groups: Ints, roles: ItemRoles, withheld: Flags) -> Iterator[Diagnostic]:
    """The part of a verdict which says that earlier flags, and not this run, chose most of what is withheld."""
    kinds = catalog.attributes["kind"]
    kind = PLOT if pc.any(pc.equal(kinds.filter(withheld), PLOT)).as_py() else MISSION
    withheld = withheld & np.asarray(pc.equal(kinds, kind))
    forced, total = int(np.isin(groups[withheld], groups[roles.published]).sum()), int(withheld.sum())
    if forced > total / 2:
        yield Diagnostic(
            "forced_by_flags",
            "Earlier flags forced {forced:,} of the {total}, which left little to choose.",
            f"If nobody relies on those flags yet, {option('fresh', True)} ignores them and chooses anew.",
            forced=forced,
            total=counted(total, f"withheld {kind}"),
        )


def _overruled_misses(ids: pa.Array, items: Flags, has_flags: bool) -> Iterator[Diagnostic]:
    if items.any():
        yield Diagnostic(
            "never_overruled",
            "Named as never to be withheld, but withheld: {ids}. Each is in a group that is already withheld or "
            "pinned, and test data must not slip into training.",
            *[f"{option('fresh', True)} ignores earlier flags."] * has_flags,
            ids=listing(ids.filter(items)),
        )
