"""--extend: what an earlier split hands down to the next."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.arrays import DROPPED, Flags, Ints
from geomoat.catalog import Catalog
from geomoat.commands import listed, recognition
from geomoat.errors import InputError, UnclearInputError, listing
from geomoat.output import memory
from geomoat.output.record import Stored, stored_beside
from geomoat.problem.fixed import Limits
from geomoat.progress import tell
from geomoat.reading import read_manifest
from geomoat.result import Result
from geomoat.settings import Settings
from geomoat.settings.options import as_words, flag
from geomoat.settings.stored import MEMORY, VANISHED
from geomoat.settings.values import split_names

AnySettings = TypeVar("AnySettings", bound=Settings)

OF_ONE_RUN = {"extend", "pin", "manifest", "list", "plots", "fresh", "scheduler", "allow_vanished"}
OF_ONE_RUN |= {"method", "targets", "target_area", "max_drop", "regions"}
OF_ONE_RUN |= {"regions_per_project", "validation_regions", "test_regions"}
"""Not handed down: the manifest holds what these decided."""
ALTERNATIVES = (
    {"xy", "bbox", "geometry", "tile_id", "images", "no_locations"},
    {"label", "counts", "masks"},
    {"ratios", "targets"},
    {"buffer", "target_area"},
)
"""Giving one of a set takes the place of the stored others."""
IN_MEMORY = "(in memory)"
MANY, MANY_SHARE = 5, 0.05
"""When so many earlier items vanish, and as many appear, they are more likely renamed than replaced."""


def inherit(settings: AnySettings) -> AnySettings:
    """The settings, with the earlier run's in place of those that were not given."""
    if settings.extend is None:
        return settings
    if not isinstance(settings.extend, Path | Result):  # a table is read once, since it may be lazy or a stream
        settings = settings.changed(extend=_manifest(settings))
    stored = earlier_run(settings)
    defaults = {} if stored is None else handed_down(stored, settings)
    if stored is None:
        tell(f"{_source(settings)} comes without a split.json, so only the buffer and links that you give apply.")
    elif stored.buffer and settings.command == "split" and _leaves_buffer_open(settings):
        defaults.setdefault("buffer", stored.buffer)
    if settings.command == "split" and not (defaults.keys() | settings.given.keys()) & {"ratios", "targets", "folds"}:
        has_usual_ratios = stored and stored.command == "split" and "targets" not in stored.settings
        defaults |= {} if has_usual_ratios else _sizes(settings)
    if stored and settings.group:
        earlier = settings.changed(group=stored.settings.get("group")).group
        defaults["group"] = list(dict.fromkeys([*earlier, *settings.group]))
    _tell_of(defaults, settings)
    return settings.changed(**defaults)


def earlier_run(settings: Settings) -> Stored | None:
    """The record of the run that is extended. A bare table of ids and splits has none."""
    if not isinstance(settings.extend, Result):
        return stored_beside(settings.extend)
    outcome, assignment = settings.extend.outcome, settings.extend.outcome.assignment
    splits, folds = (assignment.names, tuple(assignment.exclusions)) if assignment else ((), ())
    return Stored(Path(), {}, outcome.settings.command, outcome.settings.record(), splits, folds, dict(outcome.figures))


def _manifest(settings: Settings, ids: pa.Array | None = None) -> pa.Table:
    given = settings.extend
    return read_manifest(given.manifest if isinstance(given, Result) else given, settings.encoding, ids)


def _memory(settings: Settings) -> pa.Table:
    if isinstance(settings.extend, Result) and (assignment := settings.extend.outcome.assignment):
        return memory.complete(memory.memory_of(settings.extend.outcome, assignment))
    stored = stored_beside(settings.extend)
    return memory.read_memory(stored.folder) if stored else memory.SCHEMA.empty_table()


def _source(settings: Settings) -> str:
    """The earlier split as messages name it, which never print a table."""
    return f"--extend {settings.extend}" if isinstance(settings.extend, Path) else "The split of --extend"


def handed_down(stored: Stored, settings: Settings) -> dict[str, Any]:
    """The stored options that apply to this command, and that the user has not given anew."""
    given = set(settings.given) - ({"buffer"} if settings.buffer is None else set())
    replaced = given.union(*(names for names in ALTERNATIVES if names & given))
    open_names = settings.options(settings.command).keys() - replaced - OF_ONE_RUN
    found = {name: value for name, value in stored.settings.items() if name in open_names}
    if str(found.get("buffer")).lower() == "auto":
        del found["buffer"]
    for name in [name for name, value in found.items() if value in (IN_MEMORY, [IN_MEMORY])]:
        tell(f"The earlier run had {flag(name)} as a table in memory. It is not used unless you give it again.")
        del found[name]
    return found


def _leaves_buffer_open(settings: Settings) -> bool:
    return settings.buffer is None and settings.target_area is None and not settings.no_locations


def _tell_of(defaults: dict[str, Any], settings: Settings) -> None:
    options = settings.options(settings.command)
    chosen = [(name, value) for name, value in defaults.items() if value != options[name].default]
    if chosen:
        origin = settings.extend if isinstance(settings.extend, Path) else "the earlier result"
        tell(f"From {origin}: {shlex.join(as_words(dict(chosen)))}")


def _sizes(settings: Settings) -> dict[str, Any]:
    """The earlier splits' sizes, as the options --ratios and --folds."""
    counts = pc.value_counts(_manifest(settings)["split"]).to_pylist()
    sizes = sorted((-each["counts"], each["values"]) for each in counts if each["values"].lower() != "dropped")
    try:
        split_names([name for _, name in sizes])
    except ValueError as error:
        raise InputError(f"{_source(settings)}: {error}. Correct it, or give --ratios.") from error
    ratios = {name: -size for size, name in sizes}
    folds = list(takewhile(ratios.__contains__, (f"fold_{number}" for number in count(1))))
    if len(folds) < 2 or "train" in ratios:
        return {"ratios": ratios}
    train = sum(map(ratios.pop, folds))
    return {"folds": len(folds)} | ({"ratios": {"train": train, **ratios}} if ratios else {})


@dataclass(frozen=True)
class Extension:
    catalog: Catalog
    settings: Settings
    splits: Sequence[str]
    labels: Ints
    """Each item's earlier split, DROPPED, or UNLISTED for a new item."""
    homes: Ints
    """The one split that each item may be in, or a negative number if it is free."""
    unwanted: Ints
    """Items that a pin dropped."""
    vanished: pa.Table
    """Earlier items that this input lacks, or has with another id, footprint or image."""
    missing: pa.Table
    """Those of the earlier manifest that this input lacks, and whose ground is not known."""
    copies: Flags
    """Items by splits: where an earlier image with the item's bytes was."""
    earlier_count: int

    @classmethod
    def read(cls, catalog: Catalog, settings: Settings, splits: Sequence[str]) -> Self:
        source, table = _source(settings), _manifest(settings, catalog.ids)
        named = listed.labels_of(table["split"], splits, source)
        # withhold flags what it drops, and so has published it as withheld
        published = (
            np.where(named == DROPPED, splits.index("withheld"), named) if settings.command == "withhold" else named
        )
        names = pa.array([*splits, "dropped"]).take(published % (len(splits) + 1))
        earlier, rows = _with_manifest(_memory(settings), listed.catalog_ids(table, catalog, source), names)
        contents = recognition.contents_of(catalog, earlier)
        items = recognition.recognise(earlier, catalog, contents)
        labels, homes = (listed.by_item(catalog, items[rows], each, source) for each in (named, published))

        former = listed.labels_of(earlier["split"], splits, source)
        returned = (items >= 0) & (homes[items] < 0) & (former >= 0)
        is_back = (items >= 0) & ((homes[items] == former) | (former == DROPPED))
        is_back &= memory.unmoved(earlier, catalog, items)
        is_back &= np.asarray(earlier["sample"].is_null()) | recognition.same_contents(earlier, contents, items)
        homes[items[returned]] = former[returned]
        has_new_id = np.asarray(pc.not_equal(earlier["id"], catalog.ids.take(items.clip(0)).cast(pa.string())))
        renamed = earlier.select(["id", "split"]).filter((items >= 0) & has_new_id)
        vanished = pa.concat_tables(
            [
                earlier.filter(~is_back),
                memory.entries(id=renamed["id"], split=renamed["split"], renamed=pa.repeat(True, len(renamed))),
            ]
        )
        missing = earlier.take(rows[items[rows] < 0])
        missing = missing.filter(~memory.comparable(missing, catalog))

        copies = np.zeros((len(catalog), len(splits)), bool)
        if catalog.fingerprints is not None:  # where both are located the ground decides, since blank tiles are alike
            stored = recognition.one_each(recognition.stored_contents(earlier))
            unplaced = np.where(memory.comparable(earlier, catalog), DROPPED, former)
            for own in (contents, catalog.fingerprints.samples):
                copies |= recognition.splits_sharing(recognition.one_each(own), stored, unplaced, copies.shape)

        by_pin = (
            np.asarray(pc.is_in(table["reason"], pa.array(["pinned"]))) if "reason" in table.column_names else False
        )
        unwanted = items[rows][by_pin & (items[rows] >= 0) & (published == DROPPED)]
        return cls(catalog, settings, splits, labels, homes, unwanted, vanished, missing, copies, len(rows))

    def keep_earlier(self, limits: Limits) -> None:
        """Items keep their splits, and one that comes back has only its old split open. A dropped item is as new."""
        placed, bound = np.flatnonzero(self.labels >= 0), np.flatnonzero((self.labels < 0) & (self.homes >= 0))
        limits.pin(placed, self.labels[placed], "earlier", "--extend")
        limits.allow(bound, self.homes[bound, None] == np.arange(len(self.splits)), "not_allowed", "--extend")
        limits.allow(self.unwanted, np.zeros(len(self.splits), bool), "pinned", "--extend")

    def reserve(self, limits: Limits, distance: float) -> list[str]:
        """Leave a new item only the split of vanished items that it is near or linked to. Returns notes."""
        new = np.flatnonzero(self.labels < 0)
        near, linked = self._near(new, distance), self._linked(new)
        namesakes = self._namesakes(new) & ~(linked | near).any(axis=1, keepdims=True)
        is_new = (self.labels[new] == listed.UNLISTED) & (self.homes[new] < 0)
        has_link = linked.any(axis=1) | (namesakes.sum(axis=1) == 1)
        if not self.settings.allow_vanished:
            self._refuse_renamed(new[is_new & ~has_link & ~near.any(axis=1)], int((is_new & has_link).sum()))
            linked |= namesakes
        for met, reason, what in (
            (near, "reserved_ground", "the ground of"),
            (linked, "links_two_splits", "a link to"),
        ):
            folds = met[:, : self.settings.folds or 0]
            folds &= folds.cumsum(axis=1) == 1  # folds may lie near each other, so one of them will do
            for label, name in enumerate(self.splits):
                only = np.arange(len(self.splits)) == label
                limits.allow(new[met[:, label]], only, reason, f"{what} an earlier {name} item")
        return self._notes()

    def _near(self, new: Ints, distance: float) -> Flags:
        """New items by splits: where the vanished items within the distance were. Of the folds, the nearest one's."""
        near = np.zeros((len(new), len(self.splits)), bool)
        if (
            self.catalog.footprints is not None
            and self.vanished["unit"].is_valid().combine_chunks().true_count
            and len(new)
        ):
            from geomoat.ground import Footprints, nearest_conflicts

            rows, ground = memory.footprints_of(self.vanished, self.catalog)
            both = Footprints.concatenate([self.catalog.footprints.take(new), ground])
            owners = listed.labels_of(rows["split"], self.splits, "--extend")
            sides = np.where(owners < 0, -1, np.maximum(owners, (self.settings.folds or 0) - 1))
            for side in np.unique(sides[sides >= 0]):
                which = nearest_conflicts(
                    both, np.arange(len(new)), len(new) + np.flatnonzero(sides == side), distance
                )[1]
                near[which >= 0, owners[which[which >= 0] - len(new)]] = True
        return near

    def _linked(self, new: Ints) -> Flags:
        """New items by splits: where earlier copies of the item were, and vanished items of its groups or features."""
        linked, old, pattern = self.copies[new], self.vanished, self.settings.group_pattern
        if len(old) and len(new):
            owners = listed.labels_of(old["split"], self.splits, "--extend")
            for keys in recognition.links(self.catalog, new, old, pattern):
                linked |= recognition.splits_sharing(*keys, owners, linked.shape)
        return linked

    def _namesakes(self, new: Ints) -> Flags:
        """New items by splits: where missing files of the item's name were. It may be one, moved and saved again."""
        ours, theirs = (
            recognition.one_each(recognition.file_names(ids))
            for ids in (self.catalog.ids.take(new), self.missing["id"].combine_chunks())
        )
        owners = listed.labels_of(self.missing["split"], self.splits, "--extend")
        return recognition.splits_sharing(ours, theirs, owners, (len(new), len(self.splits)))

    def _refuse_renamed(self, strangers: Ints, successors: int) -> None:
        """`strangers` are the new items that nothing ties to an earlier one; `successors` counts those with a link."""
        missing, ids = self.missing["id"], self.catalog.ids
        many, is_unrelated = max(MANY, MANY_SHARE * self.earlier_count), len(strangers) == len(ids)
        if is_unrelated or min(len(missing) - successors, len(strangers)) >= many:
            missing = self.vanished["id"] if is_unrelated else missing
            raise UnclearInputError(
                f"{_source(self.settings)} has {len(missing):,} ids that the input lacks, such as "
                f"{listing(missing[:2].to_pylist())}, and the input has {len(strangers):,} new ones, such as "
                f"{listing(ids.take(strangers[:2]).to_pylist())}. Neither bytes nor ground tie them together. If they "
                "are the same items, old test items would reach train: restore their ids, give the earlier --id, or "
                "make a new split without --extend. Go on only if the new items are other ones.",
                {"allow_vanished": True},
            )

    def _notes(self) -> list[str]:
        fresh, is_renamed = np.count_nonzero(self.labels == listed.UNLISTED), self.vanished["renamed"].is_valid()
        gone = memory.absent(self.vanished, self.catalog)
        notes = [f"{np.count_nonzero(self.labels >= 0):,} items keep their earlier split, and {fresh:,} are new."]
        if renamed := is_renamed.combine_chunks().true_count:
            notes.append(f"{renamed:,} items have another id than before, and were recognised by their bytes or names.")
        if len(gone):
            notes.append(
                f"Earlier ids that the input no longer has ({len(gone):,}): {listing(gone['id'][:4].to_pylist(), 3)}. "
                f"They are remembered, and listed in {VANISHED}."
            )
        if len(gone) and self.catalog.footprints is not None:
            unknown = self.missing.filter(pc.not_equal(self.missing["split"], "dropped"))["unit"].null_count
            notes[-1] += (
                f" The ground of {unknown:,} of them is not in {MEMORY}, and so is not reserved."
                if unknown
                else " Their ground stays reserved for their splits."
            )
        return notes


def _with_manifest(remembered: pa.Table, ids: pa.Array, splits: pa.Array) -> tuple[pa.Table, Ints]:
    """The memory with the manifest's items that it lacks, and the row of each item of the manifest."""
    rows = np.array(pc.index_in(ids, remembered["id"].combine_chunks()).fill_null(-1), np.int64)
    lacking = rows < 0
    rows[lacking] = len(remembered) + np.arange(np.count_nonzero(lacking))
    return pa.concat_tables([remembered, memory.entries(id=ids.filter(lacking), split=splits.filter(lacking))]), rows
