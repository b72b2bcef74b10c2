"""The split that an audit is given: a column, one input per split, a manifest, or lists of ids."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from geomoat import reading
from geomoat.arrays import Flags, Ints
from geomoat.catalog import Catalog
from geomoat.check.layout import Layout
from geomoat.commands.extension import handed_down
from geomoat.commands.listed import exclusions
from geomoat.errors import InputError, listing
from geomoat.formats.tree import split_of_folder
from geomoat.output.record import Stored
from geomoat.output.tables import qualified_ids
from geomoat.settings import Settings
from geomoat.settings.values import MOST_SPLITS
from geomoat.settings.withhold import WithholdSettings

NOT_HANDED_DOWN = {"repair", "repair_test", "seed", "effort"}
FOLD_NAME = re.compile(r"(fold[ _-]?)?\d+", re.IGNORECASE)


class GivenSplit(NamedTuple):
    layout: Layout
    unlisted: Flags
    """The items that the split does not mention, not even as dropped."""
    unknown: pa.Table
    """The ids, with their splits, that the split lists and the data lacks."""
    repeats: int
    """How many entries list an item for the same split again."""


def with_stored(settings: Settings, stored: Stored | None) -> Settings:
    """The settings, where they are silent, with those that one of geomoat's own splits was made under."""
    if stored is None:
        return settings
    inherited = {name: value for name, value in handed_down(stored, settings).items() if name not in NOT_HANDED_DOWN}
    if stored.folds:
        inherited.pop("ratios", None)  # they do not name the folds
    if stored.buffer is not None and settings.buffer is None and not settings.no_locations:
        inherited["buffer"] = stored.buffer
    if stored.command == "withhold":  # there it is a buffer, and is stored as that
        inherited.pop("link_within", None)
    return settings.changed(**inherited)


def withheld_catalog(inputs: Sequence[object], settings: Settings, stored: Stored) -> Catalog:
    """Plots and missions as `withhold` read them. The missions are a second input, or else its own file."""
    from geomoat.forest import read_inventory

    blank = WithholdSettings.parse("withhold", {})
    shared = {name: value for name, value in settings.given.items() if name in blank.options("withhold")}
    options = handed_down(stored, blank) | shared
    if len(inputs) == 2 and "missions" in stored.settings:
        inputs, options["missions"] = inputs[:1], inputs[1]
    elif [str(each) for each in inputs] == [options.get("missions")]:
        inputs = []
    options |= dict.fromkeys(("balance", "sample", "only", "size_by", "trees"))
    return read_inventory(inputs, blank.changed(**options)).catalog


def given_split(catalog: Catalog, settings: Settings, stored: Stored | None) -> GivenSplit:
    if settings.manifest is not None:
        manifest = stored.folder if stored else settings.manifest
        entries = _with_kinds(catalog, reading.read_manifest(manifest, settings.encoding, catalog.ids))
    elif settings.list:
        lists = [(name, reading.read_id_list(path, settings.encoding)) for name, path in settings.list]
        entries = pa.concat_tables(pa.table({"id": ids, "split": pa.repeat(name, len(ids))}) for name, ids in lists)
    elif catalog.splits is not None:
        items, codes = catalog.splits.nonzero()
        nothing = pa.table({"id": pa.nulls(0, pa.string()), "split": pa.nulls(0, pa.string())})
        return _arranged(len(catalog), catalog.split_names, items, codes, nothing, {})
    else:
        raise InputError(
            "There is no split to audit. Give --split-column COL, --manifest FILE, lists as in --list train=train.txt, "
            "or one input per split, as in train=a.geojson test=b.geojson."
        )
    items, splits = reading.match_ids(catalog.ids, entries["id"]), entries["split"].combine_chunks().dictionary_encode()
    if (items < 0).all():
        raise InputError(
            f"None of the split's ids, such as {listing(entries['id'][:3])}, is among the data's, such as "
            f"{listing(catalog.ids[:3])}. Name the column that holds them with --id."
        )
    names, codes = splits.dictionary.to_pylist(), splits.indices.to_numpy()
    unknown = entries.select(["id", "split"]).filter(items < 0).sort_by([("id", "ascending"), ("split", "ascending")])
    return _arranged(len(catalog), names, items[items >= 0], codes[items >= 0], unknown, exclusions(catalog, stored))


def _with_kinds(catalog: Catalog, entries: pa.Table) -> pa.Table:
    """The ids of plots and missions may collide, so `withhold` knows each item by its id and its kind."""
    if "kind" not in entries.column_names or not set(entries["kind"].unique().to_pylist()) <= {"plot", "mission"}:
        return entries
    if "id" not in catalog.attributes:
        raise InputError("The manifest lists plots and missions. Give the folder that withhold wrote, with split.json.")
    return entries.set_column(0, "id", qualified_ids(entries))


def _arranged(
    count: int, names: tuple[str, ...], items: Ints, codes: Ints, unknown: pa.Table, cuts: Mapping[str, Ints]
) -> GivenSplit:
    if len(names) > MOST_SPLITS:
        raise InputError(f"The split has {len(names):,} names, such as {listing(names)}; the limit is {MOST_SPLITS:,}.")
    members, unlisted, distinct = {}, np.ones(count, bool), 0
    unlisted[items] = False
    for name in sorted(names, key=_usual_order):
        flags = np.zeros(count, bool)
        flags[items[codes == names.index(name)]] = True
        distinct += int(flags.sum())
        if name.lower() != "dropped" and flags.any():
            members[name] = np.flatnonzero(flags)
    if len(members) < 2:
        raise InputError(f"The items are in {listing(members) or 'no split'} only. An audit needs two splits or more.")
    folds = [name for name in members if FOLD_NAME.fullmatch(name)]
    if not cuts and len(folds) > 2 and "train" not in map(split_of_folder, members):
        cuts = dict.fromkeys(folds, np.empty(0, np.int64))
    cuts = {name: cuts[name] for name in members if name in cuts}
    members = {name: members[name] for name in (*cuts, *members)}
    return GivenSplit(Layout(count, members, cuts), unlisted, unknown, len(items) - distinct)


def _usual_order(name: str) -> tuple[int, int, str]:
    return {"train": 0, "val": 2, "test": 3}.get(split_of_folder(name) or "", 1), len(name), name
