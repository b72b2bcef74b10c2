"""--pin, --keep, --only and --extend, for `split` and `withhold`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.arrays import DROPPED, Flags, Ints
from geomoat.catalog import Catalog
from geomoat.commands import listed
from geomoat.commands.extension import Extension, inherit
from geomoat.errors import InfeasibleError, InputError, listing
from geomoat.formats.cells import as_names
from geomoat.problem import Separation
from geomoat.problem.fixed import Fixed, Limits, bridges, mixed_groups
from geomoat.problem.separation import join, sharing
from geomoat.reading import match_ids, read_manifest
from geomoat.settings import Settings

__all__ = ["Fixed", "check_pins", "fix", "inherit"]


def fix(catalog: Catalog, settings: Settings, splits: Sequence[str], separation: Separation) -> Fixed:
    if settings.pin is None and not (settings.keep or settings.only or settings.extend):
        return Fixed(separation)
    limits = Limits(catalog.ids, splits)
    extension = Extension.read(catalog, settings, splits) if settings.extend else None
    if extension:
        extension.keep_earlier(limits)
    if settings.pin is not None:
        _pin(limits, catalog, settings, extension)
    _keep(limits, catalog, settings, extension)
    _only(limits, catalog, settings, extension)
    links, notes = _Links(catalog, settings), []
    if extension:
        notes += extension.reserve(limits, max(separation.buffer, links.distance or 0))
        dropped = bridges(links.reached, separation.groups, limits.allowed, limits.pinned)
        if len(dropped):
            limits.allow(dropped, np.zeros(len(splits), bool), "links_two_splits", "a link")
            separation = replace(separation, groups=links.regrouped(separation.groups, dropped))
    vanished = extension.vanished if extension else None
    pinned = limits.pinned if (limits.pinned >= 0).any() else None
    fixed = Fixed(separation, limits.allowed, pinned, limits.reasons, vanished, tuple(notes), settings.folds or 0)
    check_pins(catalog, fixed, splits, separation)
    return fixed


def check_pins(catalog: Catalog, fixed: Fixed, splits: Sequence[str], separation: Separation) -> None:
    """Refuse pins that break promise 1 under this separation's buffer, naming a pair."""
    if fixed.pinned is None:
        return
    pinned = fixed.pinned
    sides = np.where(pinned < 0, -1, np.maximum(pinned, fixed.folds - 1))  # folds may lie near each other
    for clash in (
        _linked(fixed.separation.groups, pinned),
        _near(separation, sides),
        _sharing_feature(separation, sides),
    ):
        if clash:
            first, second = (f"{catalog.ids[item]} is fixed in {splits[pinned[item]]}" for item in clash[0])
            raise InfeasibleError(f"{first} and {second}, but {clash[1]}")


Clash = tuple[tuple[int, int], str] | None
RELEASE = "release one of the two; 'geomoat audit --repair' mends a split with few changes."


def _linked(groups: Ints, pinned: Ints) -> Clash:
    if not len(mixed := mixed_groups(groups, pinned)):
        return None
    members = np.flatnonzero((groups == mixed[0]) & (pinned >= 0))
    pair = int(members[0]), int(members[np.argmax(pinned[members] != pinned[members[0]])])
    return pair, f"they are linked into one group. Link fewer items, or {RELEASE}"


def _near(separation: Separation, sides: Ints) -> Clash:
    if (footprints := separation.footprints) is None:
        return None
    from geomoat import ground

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


def _pin(limits: Limits, catalog: Catalog, settings: Settings, extension: Extension | None) -> None:
    table = read_manifest(settings.pin)
    ids = listed.catalog_ids(table, catalog, "--pin")
    items = match_ids(catalog.ids, ids)
    unknown = ids.filter(items < 0)
    if extension:
        unknown = unknown.filter(pc.invert(pc.is_in(unknown, extension.vanished["id"].combine_chunks())))
    if len(unknown):
        raise InputError(
            f"--pin lists ids that the input does not have ({len(unknown):,}): {listing(unknown[:6].to_pylist())}. "
            f"The input's are like {listing(catalog.ids[:2].to_pylist())}. Correct or remove them."
        )
    labels = listed.by_item(catalog, items, listed.labels_of(table["split"], limits.splits, "--pin"), "--pin")
    limits.pin(np.flatnonzero(labels >= 0), labels[labels >= 0], "pinned", "--pin")
    limits.allow(np.flatnonzero(labels == DROPPED), np.zeros(len(limits.splits), bool), "pinned", "--pin")


def _keep(limits: Limits, catalog: Catalog, settings: Settings, extension: Extension | None) -> None:
    """A kept split holds what the input, or else the earlier manifest, puts in it, and takes nothing more."""
    for name in settings.keep:
        label, source = listed.label_of(name, limits.splits, "--keep"), f"--keep {name}"
        if extension and catalog.splits is None:
            members = extension.labels == label
        elif catalog.splits is None:
            raise InputError(
                f"{source} needs the input's own split. Name its column with --split-column, or use --pin."
            )
        else:
            members = catalog.splits[:, [listed.label_of(name, catalog.split_names, "--keep")]].toarray()[:, 0] > 0
        limits.pin(np.flatnonzero(members), label, "kept", source)
        others = ~members & (extension.labels != label) if extension else ~members
        limits.allow(np.flatnonzero(others), np.arange(len(limits.splits)) != label, "not_allowed", source)


def _only(limits: Limits, catalog: Catalog, settings: Settings, extension: Extension | None) -> None:
    """Values of one column are alternatives; conditions on different columns must all hold."""
    wanted: dict[tuple[str, str], list[str]] = {}
    for split, column, values in settings.only:
        wanted.setdefault((split, column), []).extend(values)
    for (split, column), every in wanted.items():
        source, positions = f"--only {split}:{column}={','.join(every)}", np.arange(len(limits.splits))
        if settings.folds and split == "train":
            limited = positions < settings.folds
        else:
            limited = positions == listed.label_of(split, limits.splits, source)
        held = as_names(catalog.attributes[column].cast(pa.string()))
        fits = np.asarray(pc.is_in(held, as_names(pa.array(every)).cast(held.type)))
        if not fits.any() and not extension:
            known = held.unique().drop_null().sort()[:13].to_pylist()
            raise InputError(f"{source} leaves no item for {split}. The column holds {listing(known, 12)}.")
        if extension:  # it limits the new items; earlier ones stay where they are
            fits = fits | (extension.labels >= 0)
        limits.allow(np.flatnonzero(~fits), ~limited, "not_allowed", source)


class _Links:
    """The direct links between items, of which groups are chains."""

    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        self.keys, self.footprints = catalog.links, catalog.footprints
        within = settings.link_within
        self.distance = None if within is None or self.footprints is None else self.footprints.measure(within)

    def reached(self, items: Ints, others: Ints) -> Flags:
        found = np.zeros(len(items), bool)
        if self.keys is not None:
            found |= self.keys[items] @ self.keys[others].sum(axis=0) > 0
        if self.footprints and self.distance is not None and len(items) and len(others):
            from geomoat.ground import nearest

            found |= nearest(self.footprints, items, others, self.distance)[1] >= 0
        return found

    def regrouped(self, groups: Ints, dropped: Ints) -> Ints:
        """The groups when these items link nothing."""
        count = len(groups)
        items = np.setdiff1d(np.flatnonzero(np.isin(groups, groups[dropped])), dropped)
        found = [] if self.keys is None else [sharing(self.keys[items])]
        if self.footprints and self.distance is not None:
            from geomoat.ground import link_components

            found.append(link_components(self.footprints.take(items), self.distance))
        regrouped = groups.astype(np.int64)
        regrouped[dropped] = count + dropped
        regrouped[items] = 2 * count + join(*found)
        return join(regrouped)
