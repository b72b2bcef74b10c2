"""The option `extend`: what an earlier split fixes and reserves for the items of a new input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.ingest import assignments, read_manifest
from geomoat.model.arrays import DROPPED, Flags, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, counted, listing, option
from geomoat.model.errors import UnclearInputError
from geomoat.model.stages import RestrictionOptions
from geomoat.model.stored import HISTORY, VANISHED
from geomoat.problem import Restrictions, Separation
from geomoat.problem.pins import EarlierItems
from geomoat.problem.restrictions import items_linking_splits
from geomoat.problem.separation import Links
from geomoat.store import history, recognition
from geomoat.store.record import StoredSplit

MANY, MANY_SHARE = 5, 0.05
"""When so many earlier items vanish, and as many appear, they are more likely renamed than replaced."""


@dataclass(frozen=True)
class Extension:
    """An earlier split, matched to the items of a new input."""

    catalog: Catalog
    source: str
    """The earlier split, as messages name it."""
    options: RestrictionOptions
    splits: Sequence[str]
    folds: int
    items: EarlierItems
    vanished: pa.Table
    """Earlier items that this input lacks, or has with another id, footprint or image."""
    missing: pa.Table
    """Those of the earlier manifest that this input lacks, and whose ground is not known."""
    copies: Flags
    """Items by splits: where an earlier image with the item's bytes was."""
    earlier_count: int

    @classmethod
    def read(
        cls,
        catalog: Catalog,
        split: StoredSplit,
        splits: Sequence[str],
        options: RestrictionOptions,
        folds: int = 0,
        dropped_as: int = DROPPED,
    ) -> Self:
        """Match an earlier split to a catalogue. `dropped_as` is the split that dropped items were published in."""
        source, table = split.name, read_manifest(split.manifest, options.encoding, catalog.ids)
        named = assignments.split_indices(table["split"], splits, source)
        published = np.where(named == DROPPED, dropped_as, named)
        names = pa.array([*splits, "dropped"]).take(published % (len(splits) + 1))
        earlier, rows = _with_manifest(split.history(), assignments.catalog_ids(table, catalog, source), names)
        fingerprints = recognition.fingerprints_of(catalog, earlier)
        items = recognition.recognise(earlier, catalog, fingerprints)
        assignment, bound = (assignments.by_item(catalog, items[rows], each, source) for each in (named, published))

        former = assignments.split_indices(earlier["split"], splits, source)
        returned = (items >= 0) & (bound[items] < 0) & (former >= 0)
        is_unchanged = (items >= 0) & ((bound[items] == former) | (former == DROPPED))
        is_unchanged &= history.unmoved(earlier, catalog, items)
        is_unchanged &= np.asarray(earlier["sample"].is_null()) | recognition.same_contents(
            earlier, fingerprints, items
        )
        bound[items[returned]] = former[returned]
        has_new_id = np.asarray(pc.not_equal(earlier["id"], catalog.ids.take(items.clip(0)).cast(pa.string())))
        renamed = earlier.select(["id", "split"]).filter((items >= 0) & has_new_id)
        vanished = pa.concat_tables(
            [
                earlier.filter(~is_unchanged),
                history.entries(id=renamed["id"], split=renamed["split"], renamed=pa.repeat(True, len(renamed))),
            ]
        )
        missing = earlier.take(rows[items[rows] < 0])
        missing = missing.filter(~history.comparable(missing, catalog))

        copies = _copies(catalog, fingerprints, earlier, former, len(splits))

        is_pinned = np.zeros(len(table), bool)
        if "reason" in table.column_names:
            is_pinned = np.asarray(pc.is_in(table["reason"], pa.array(["pinned"])))
        dropped_by_pin = items[rows][is_pinned & (items[rows] >= 0) & (published == DROPPED)]
        used_keep = bool(split.record and split.record.options.get("keep"))
        found = EarlierItems(assignment, bound, dropped_by_pin, vanished["id"].combine_chunks(), used_keep)
        return cls(catalog, source, options, splits, folds, found, vanished, missing, copies, len(rows))

    def reserve(
        self, separation: Separation, restrictions: Restrictions, links: Links
    ) -> tuple[Separation, Restrictions]:
        """The separation and the restrictions, with what the vanished items reserve.

        A new item that would link two splits is dropped, and links nothing.
        """
        restrictions = self._reserved(restrictions, max(separation.buffer, links.distance or 0))
        is_dropped = items_linking_splits(links, separation.groups, restrictions)
        if is_dropped.any():
            restrictions = restrictions.limit(np.flatnonzero(is_dropped), False, "links_two_splits", "a link")
            separation = replace(separation, groups=links.groups(np.flatnonzero(~is_dropped)))
        return separation, restrictions

    def _reserved(self, restrictions: Restrictions, distance: float) -> Restrictions:
        """Leave a new item only the split of the vanished items that it is near or linked to."""
        new = np.flatnonzero(self.items.assignment < 0)
        near, linked = self._near(new, distance), self._linked(new)
        same_name = self._same_file_name(new) & ~(linked | near).any(axis=1, keepdims=True)
        is_new = (self.items.assignment[new] == assignments.UNLISTED) & (self.items.bound[new] < 0)
        has_link = linked.any(axis=1) | (same_name.sum(axis=1) == 1)
        if not self.options.allow_vanished:
            self._refuse_renamed(new[is_new & ~has_link & ~near.any(axis=1)], int((is_new & has_link).sum()))
            linked |= same_name
        for is_tied, reason, what in (
            (near, "reserved_ground", "the ground of"),
            (linked, "links_two_splits", "a link to"),
        ):
            folds = is_tied[:, : self.folds]
            folds &= folds.cumsum(axis=1) == 1  # folds may lie near each other, so one of them will do
            for split, name in enumerate(self.splits):
                only = np.arange(len(self.splits)) == split
                restrictions = restrictions.limit(
                    new[is_tied[:, split]], only, reason, f"{what} an earlier {name} item"
                )
        return restrictions

    def _near(self, new: Ints, distance: float) -> Flags:
        """New items by splits: where the vanished items within the distance were. Of the folds, the nearest one's."""
        near = np.zeros((len(new), len(self.splits)), bool)
        if (
            self.catalog.footprints_to_separate is not None
            and self.vanished["unit"].is_valid().combine_chunks().true_count
            and len(new)
        ):
            from geomoat.geometry import Footprints, nearest_conflicts

            rows, ground = history.footprints_of(self.vanished, self.catalog)
            both = Footprints.concatenate([self.catalog.footprints_to_separate.take(new), ground])
            owners = assignments.split_indices(rows["split"], self.splits, option("extend"))
            sides = np.where(owners < 0, -1, np.maximum(owners, self.folds - 1))
            for side in np.unique(sides[sides >= 0]):
                which = nearest_conflicts(
                    both, np.arange(len(new)), len(new) + np.flatnonzero(sides == side), distance
                )[1]
                near[which >= 0, owners[which[which >= 0] - len(new)]] = True
        return near

    def _linked(self, new: Ints) -> Flags:
        """New items by splits: where earlier copies of the item were, and vanished items of its groups or features."""
        linked, old, pattern = self.copies[new], self.vanished, self.catalog.options.group_pattern
        if len(old) and len(new):
            owners = assignments.split_indices(old["split"], self.splits, option("extend"))
            for keys in recognition.link_keys(self.catalog, new, old, pattern):
                linked |= recognition.splits_sharing(*keys, owners, linked.shape)
        return linked

    def _same_file_name(self, new: Ints) -> Flags:
        """New items by splits: where missing files of the item's name were. It may be one, moved and saved again."""
        ours, theirs = (
            recognition.one_key_each(recognition.file_names(ids))
            for ids in (self.catalog.ids.take(new), self.missing["id"].combine_chunks())
        )
        owners = assignments.split_indices(self.missing["split"], self.splits, option("extend"))
        return recognition.splits_sharing(ours, theirs, owners, (len(new), len(self.splits)))

    def _refuse_renamed(self, unmatched: Ints, linked_count: int) -> None:
        """Refuse an input whose new items may be earlier ones under other ids.

        `unmatched` are the new items that nothing ties to an earlier one; `linked_count` counts those with a link.
        """
        missing, ids = self.missing["id"], self.catalog.ids
        many, is_unrelated = max(MANY, MANY_SHARE * self.earlier_count), len(unmatched) == len(ids)
        if is_unrelated or min(len(missing) - linked_count, len(unmatched)) >= many:
            missing = self.vanished["id"] if is_unrelated else missing
            raise UnclearInputError(
                f"{self.source} has {counted(len(missing), 'id')} that the input lacks, such as "
                f"{listing(missing[:2].to_pylist())}, and the input has {counted(len(unmatched), 'new one')}, such as "
                f"{listing(ids.take(unmatched[:2]).to_pylist())}. Neither bytes nor ground tie them together. If they "
                "are the same items, old test items would reach train: restore their ids, "
                f"give the earlier {option('id')}, or "
                f"make a new split without {option('extend')}. Go on only if the new items are other ones.",
                {"allow_vanished": True},
            )

    def notes(self) -> Iterator[Diagnostic]:
        """How many items kept their split, are new, were renamed and have vanished."""
        assignment = self.items.assignment
        kept, new = np.count_nonzero(assignment >= 0), np.count_nonzero(assignment == assignments.UNLISTED)
        yield Diagnostic(
            "extended", "Items that keep their earlier split: {kept:,}. New items: {new:,}.", kept=kept, new=new
        )
        if renamed := self.vanished["renamed"].is_valid().combine_chunks().true_count:
            template = "Items with another id than before, recognised by their bytes or names: {count:,}."
            yield Diagnostic("renamed", template, count=renamed)
        if len(gone := history.absent(self.vanished, self.catalog)):
            yield self._vanished_note(gone["id"])

    def _vanished_note(self, ids: pa.ChunkedArray) -> Diagnostic:
        template = (
            "Earlier ids that the input no longer has ({count:,}): {ids}. They are remembered, and listed in {file}."
        )
        values = {"count": len(ids), "ids": listing(ids, 3), "file": VANISHED}
        if self.catalog.footprints_to_separate is None:
            return Diagnostic("vanished", template, **values)
        if unknown := self.missing.filter(pc.not_equal(self.missing["split"], "dropped"))["unit"].null_count:
            template += " The ground of {unknown:,} of them is not in {history}, and so is not reserved."
            return Diagnostic("vanished", template, **values, unknown=unknown, history=HISTORY)
        return Diagnostic("vanished", template + " Their ground stays reserved for their splits.", **values)


def _copies(catalog: Catalog, fingerprints: pa.Array, earlier: pa.Table, former: Ints, split_count: int) -> Flags:
    """Items by splits: where an earlier image with the item's bytes was.

    Where both are located the ground decides instead, since blank tiles are alike.
    """
    copies = np.zeros((len(catalog), split_count), bool)
    if catalog.fingerprints is not None:
        stored = recognition.one_key_each(recognition.stored_fingerprints(earlier))
        unplaced = np.where(history.comparable(earlier, catalog), DROPPED, former)
        for own in (fingerprints, catalog.fingerprints.samples):
            copies |= recognition.splits_sharing(recognition.one_key_each(own), stored, unplaced, copies.shape)
    return copies


def _with_manifest(stored: pa.Table, ids: pa.Array, splits: pa.Array) -> tuple[pa.Table, Ints]:
    """The history plus the manifest's items that it lacks, and the row of each item of the manifest."""
    rows = np.array(pc.index_in(ids, stored["id"].combine_chunks()).fill_null(-1), np.int64)
    lacking = rows < 0
    rows[lacking] = len(stored) + np.arange(np.count_nonzero(lacking))
    return pa.concat_tables([stored, history.entries(id=ids.filter(lacking), split=splits.filter(lacking))]), rows
