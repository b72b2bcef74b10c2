"""--extend: what an earlier split hands down to the next."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.arrays import DROPPED, Ints
from geomoat.catalog import Catalog
from geomoat.commands import listed
from geomoat.errors import InputError, listing
from geomoat.output import memory
from geomoat.output.record import Stored, stored_beside
from geomoat.problem.fixed import Limits
from geomoat.progress import tell
from geomoat.reading import match_ids, read_manifest
from geomoat.settings import Settings
from geomoat.settings.options import as_words, flag
from geomoat.settings.stored import MEMORY, VANISHED
from geomoat.settings.values import split_names

AnySettings = TypeVar("AnySettings", bound=Settings)

OF_ONE_RUN = {"extend", "pin", "manifest", "list", "plots", "fresh", "scheduler"}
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


def inherit(settings: AnySettings) -> AnySettings:
    """The settings, with the earlier run's in place of those that were not given."""
    if settings.extend is None:
        return settings
    stored = stored_beside(settings.extend)
    defaults = {} if stored is None else handed_down(stored, settings)
    if stored is None:
        tell(f"{settings.extend} has no split.json beside it, so only the buffer and links that you give apply.")
    elif stored.buffer and settings.command == "split" and _leaves_buffer_open(settings):
        defaults.setdefault("buffer", stored.buffer)
    if settings.command == "split" and not (defaults.keys() | settings.given.keys()) & {"ratios", "targets", "folds"}:
        has_usual_ratios = stored and stored.command == "split" and "targets" not in stored.settings
        defaults |= {} if has_usual_ratios else {"ratios": _sizes(settings)}
    if stored and settings.group:
        earlier = settings.changed(group=stored.settings.get("group")).group
        defaults["group"] = list(dict.fromkeys([*earlier, *settings.group]))
    _tell_of(defaults, settings)
    return settings.changed(**defaults)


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
        tell(f"From {settings.extend}: {shlex.join(as_words(dict(chosen)))}")


def _sizes(settings: Settings) -> dict[str, int]:
    """The earlier splits' sizes, as ratios."""
    counts = pc.value_counts(read_manifest(settings.extend, settings.encoding)["split"]).to_pylist()
    sizes = sorted((-each["counts"], each["values"]) for each in counts if each["values"].lower() != "dropped")
    try:
        split_names([name for _, name in sizes])
    except ValueError as error:
        raise InputError(f"The splits of --extend {settings.extend}: {error}. Correct it, or give --ratios.") from error
    return {name: -size for size, name in sizes}


@dataclass(frozen=True)
class Extension:
    catalog: Catalog
    splits: Sequence[str]
    labels: Ints
    """Each item's earlier split, DROPPED, or UNLISTED for a new item."""
    homes: Ints
    """The one split that each item may be in, or a negative number if it is free."""
    unwanted: Ints
    """Items that a pin dropped."""
    vanished: pa.Table
    """The memory's rows that no present item stands for."""
    knows_ground: bool

    @classmethod
    def read(cls, catalog: Catalog, settings: Settings, splits: Sequence[str]) -> Self:
        source, stored = f"--extend {settings.extend}", stored_beside(settings.extend)
        table = read_manifest(settings.extend, settings.encoding)
        remembered = memory.read_memory(stored.folder) if stored else memory.SCHEMA.empty_table()
        ids = listed.catalog_ids(table, catalog, source)
        items, recalled = np.split(
            match_ids(catalog.ids, pa.concat_arrays([ids, *remembered["id"].chunks])), [len(ids)]
        )
        if not (items >= 0).any():
            raise InputError(
                f"{source} has none of the input's ids: it has {listing(ids[:2].to_pylist())} and the input "
                f"{listing(catalog.ids[:2].to_pylist())}. Give the old items with the new, and the same --id."
            )
        named = listed.labels_of(table["split"], splits, source)
        labels = listed.by_item(catalog, items, named, source)
        if settings.command == "withhold":  # it flags what it drops, and so has published it as withheld
            named = np.where(named == DROPPED, splits.index("withheld"), named)
        homes = listed.by_item(catalog, items, named, source)

        earlier = listed.labels_of(remembered["split"], splits, source)
        is_back = (recalled >= 0) & ((homes[recalled] == earlier) | (earlier == DROPPED))
        vanished = remembered.filter(~(is_back & memory.unmoved(remembered, catalog, recalled)))
        lost = (items < 0) & ~np.asarray(pc.is_in(ids, vanished["id"].combine_chunks()))
        names = pa.array([*splits, "dropped"]).take(named[lost] % (len(splits) + 1))
        vanished = pa.concat_tables([vanished, memory.entries(id=ids.filter(lost), split=names)])
        returned = (recalled >= 0) & (homes[recalled] < 0) & (earlier >= 0)
        homes[recalled[returned]] = earlier[returned]

        by_pin = (
            np.asarray(pc.is_in(table["reason"], pa.array(["pinned"]))) if "reason" in table.column_names else False
        )
        unwanted = items[by_pin & (items >= 0) & (named == DROPPED)]
        knows_ground = bool(stored and (stored.folder / MEMORY).exists())
        return cls(catalog, splits, labels, homes, unwanted, vanished, knows_ground)

    def keep_earlier(self, limits: Limits) -> None:
        """Items keep their splits, and one that comes back has only its old split open. A dropped item is as new."""
        placed, bound = np.flatnonzero(self.labels >= 0), np.flatnonzero((self.labels < 0) & (self.homes >= 0))
        limits.pin(placed, self.labels[placed], "earlier", "--extend")
        limits.allow(bound, self.homes[bound, None] == np.arange(len(self.splits)), "not_allowed", "--extend")
        limits.allow(self.unwanted, np.zeros(len(self.splits), bool), "pinned", "--extend")

    def reserve(self, limits: Limits, distance: float) -> list[str]:
        """Close the other splits to new items on or near the ground of vanished held-out items. Returns notes."""
        new, located = np.flatnonzero(self.labels < 0), self.vanished.filter(self.vanished["unit"].is_valid())
        if self.catalog.footprints is not None and len(located) and len(new):
            from geomoat.ground import Footprints, conflicting

            rows, ground = memory.footprints_of(located, self.catalog)
            both = Footprints.concatenate([self.catalog.footprints.take(new), ground])
            owners = listed.labels_of(rows["split"], self.splits, "--extend")
            for owner in np.unique(owners):
                near = conflicting(both, np.arange(len(new)), len(new) + np.flatnonzero(owners == owner), distance)
                source = f"the ground of a vanished {self.splits[owner]} item"
                limits.allow(new[near], np.arange(len(self.splits)) == owner, "reserved_ground", source)
        return self._notes()

    def _notes(self) -> list[str]:
        fresh, gone = np.count_nonzero(self.labels == listed.UNLISTED), memory.absent(self.vanished, self.catalog)
        notes = [f"{np.count_nonzero(self.labels >= 0):,} items keep their earlier split, and {fresh:,} are new."]
        if len(gone):
            notes.append(
                f"Earlier ids that the input no longer has ({len(gone):,}): {listing(gone['id'][:4].to_pylist(), 3)}. "
                f"They are remembered, and listed in {VANISHED}."
            )
        if len(gone) and self.catalog.footprints is not None:
            notes[-1] += (
                " The ground of those that were held out stays reserved."
                if self.knows_ground
                else f" Their ground is not known, since the earlier split has no {MEMORY}, and is not reserved."
            )
        return notes
