"""--pin, --keep, --only and --extend, for `split` and `withhold`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.arrays import DROPPED, Flags
from geomoat.catalog import Catalog
from geomoat.commands import listed
from geomoat.commands.extension import Extension, earlier_run, inherit
from geomoat.errors import InputError, listing
from geomoat.formats.cells import as_names
from geomoat.problem import Separation
from geomoat.problem.fixed import Fixed, Limits
from geomoat.problem.overlaps import cut
from geomoat.problem.pins import check_pins
from geomoat.problem.separation import Links
from geomoat.reading import match_ids, read_manifest
from geomoat.settings import Settings

__all__ = ["Fixed", "fix", "inherit"]


def fix(catalog: Catalog, settings: Settings, splits: Sequence[str], separation: Separation) -> Fixed:
    if (
        settings.pin is None
        and settings.extend is None
        and catalog.unlabelled is None
        and not (settings.keep or settings.only)
    ):
        return Fixed(separation)
    limits = Limits(catalog.ids, splits)
    extension = Extension.read(catalog, settings, splits) if settings.extend is not None else None
    if extension:
        extension.keep_earlier(limits)
    if settings.pin is not None:
        _pin(limits, catalog, settings, extension)
    _keep(limits, catalog, settings, extension)
    _only(limits, catalog, settings, extension)
    if catalog.unlabelled is not None:
        unlabelled = np.flatnonzero(catalog.unlabelled & (limits.pinned < 0))
        limits.allow(unlabelled, np.zeros(len(splits), bool), "unlabelled", "its lack of labels")
    links, notes = Links.of(catalog, settings), []
    if extension:
        notes += extension.reserve(limits, max(separation.buffer, links.distance or 0))
        dropped = np.flatnonzero(cut(links, separation.groups, limits.allowed, limits.pinned))
        if len(dropped):
            limits.allow(dropped, np.zeros(len(splits), bool), "links_two_splits", "a link")
            separation = replace(separation, groups=links.groups(np.delete(np.arange(len(catalog)), dropped)))
    vanished = extension.vanished if extension else None
    pinned = limits.pinned if (limits.pinned >= 0).any() else None
    fixed = Fixed(separation, limits.allowed, pinned, limits.reasons, vanished, tuple(notes), settings.folds or 0)
    check_pins(catalog.ids, fixed, splits)
    return fixed


def _pin(limits: Limits, catalog: Catalog, settings: Settings, extension: Extension | None) -> None:
    table = read_manifest(settings.pin, settings.encoding, catalog.ids)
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
    """A kept split holds what the earlier manifest, or else the input, puts in it, and takes nothing more."""
    for name in settings.keep:
        label, source = listed.label_of(name, limits.splits, "--keep"), f"--keep {name}"
        if extension and (catalog.splits is None or (extension.labels == label).any()):
            members = limits.pinned == label
            late = np.flatnonzero(_published_since(name, label, extension) & (limits.pinned < 0))
            limits.allow(late, np.zeros(len(limits.splits), bool), "not_allowed", source)
        elif catalog.splits is None:
            raise InputError(
                f"{source} needs the input's own split. Name its column with --split-column, or use --pin."
            )
        else:
            members = _in_own_split(catalog, listed.label_of(name, catalog.split_names, "--keep"))
        limits.pin(np.flatnonzero(members), label, "kept", source)
        limits.allow(np.flatnonzero(~members), np.arange(len(limits.splits)) != label, "not_allowed", source)


def _in_own_split(catalog: Catalog, position: int) -> Flags:
    assert catalog.splits is not None
    return np.asarray(catalog.splits[:, [position]].toarray()[:, 0] > 0)


def _published_since(name: str, label: int, extension: Extension) -> Flags:
    """What a published split, which the earlier run kept, has gained. The split is frozen, yet these must not train."""
    catalog, stored, placed = extension.catalog, earlier_run(extension.settings), extension.labels >= 0
    position = listed.find_label(name, catalog.split_names)
    if stored and stored.settings.get("keep") and position is not None:
        members = _in_own_split(catalog, position)
        if np.array_equal(members[placed], extension.labels[placed] == label):
            return members & ~placed
    return np.zeros(len(catalog), bool)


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
