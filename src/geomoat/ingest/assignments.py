"""Match an existing split to a catalog's items: from pins, a manifest, lists of ids or the input's own column."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.ingest.ids import match_ids
from geomoat.ingest.side_tables import read_id_list, read_manifest
from geomoat.io.cells import is_text
from geomoat.io.manifest import qualified_ids
from geomoat.io.tree import IMAGE_SUFFIXES, split_of_file, split_of_folder, suffix_of, without_split
from geomoat.model.arrays import DROPPED, Flags, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import listing, option
from geomoat.model.errors import InputError, UnclearInputError
from geomoat.model.partition import Partition, rounds_of, training_split
from geomoat.model.stages import GivenSplitOptions
from geomoat.model.values import MOST_SPLITS, split_names

UNLISTED = -2
FOLD_NAME = re.compile(r"(fold[ _-]?)?\d+", re.IGNORECASE)
MOST_COMMANDS = 10
_NOT_TABLES = IMAGE_SUFFIXES | {"txt", "xml", "shx", "dbf", "prj", "cpg", "qix", "sbn", "sbx"}


class GivenSplit(NamedTuple):
    """A split to audit, with what did not match between it and the data."""

    partition: Partition
    unlisted: Flags
    """The items that the split does not mention, not even as dropped."""
    unknown: pa.Table
    """The ids, with their splits, that the split lists and the data lacks."""
    repeats: int
    """How many entries list an item for the same split again."""

    def training_on(self, split: str) -> "GivenSplit":
        """The same, with `split` as the training split."""
        given = self.partition
        rounds = rounds_of(given.splits, split, {name: each.excluded for name, each in given.folds.items()})
        return self._replace(partition=Partition.of_lists(len(given), given.members, rounds))


def catalog_ids(table: pa.Table, catalog: Catalog, source: str) -> pa.Array:
    """A table's ids in the catalog's form. Those of `withhold` name their kind, as in '0052 (plot)'."""
    ids = table["id"].combine_chunks().cast(pa.string())
    if not {"id", "kind"} <= catalog.attributes.keys():
        return ids
    if "kind" in table.column_names and not table["kind"].null_count:
        return qualified_ids(table)
    bare = pc.value_counts(catalog.attributes["id"])
    in_both_kinds = bare.field("values").filter(pc.greater(bare.field("counts"), 1))
    if shared := ids.filter(pc.is_in(ids, in_both_kinds)).to_pylist():
        raise InputError(
            f"{source}: both a plot and a mission have the id {listing(shared)}. Add a column 'kind' that says which."
        )
    items = match_ids(catalog.attributes["id"], ids)
    return pc.coalesce(catalog.ids.take(pa.array(items, mask=items < 0)).cast(pa.string()), ids)


def find_split(name: str, splits: Sequence[str]) -> int | None:
    """The index of the split with this name, or None. Case is ignored, and 'valid' or 'validation' finds 'val'."""
    for form in (str, str.lower, lambda each: split_of_folder(each) or each):
        if len(found := [index for index, split in enumerate(splits) if form(split) == form(name)]) == 1:
            return found[0]
    return None


def split_index(name: str, splits: Sequence[str], source: str) -> int:
    """The index of the split with this name, or DROPPED. An unknown name is an error in `source`."""
    index = DROPPED if name.lower() == "dropped" else find_split(name, splits)
    if index is None:
        raise InputError(
            f"{source} names the split {name!r}, but the splits are {listing(splits, 12)}. Correct it.",
            f"Or name the splits with {option('ratios')} or {option('folds')}.",
        )
    return index


def split_indices(names: pa.ChunkedArray, splits: Sequence[str], source: str) -> Ints:
    encoded = names.combine_chunks().dictionary_encode()
    exact = {name: index for index, name in enumerate(splits)}
    found = (
        exact[name] if name in exact else split_index(name, splits, source) for name in encoded.dictionary.to_pylist()
    )
    indices = np.fromiter(found, np.int64)
    return indices.take(np.asarray(encoded.indices, np.int64))


def by_item(catalog: Catalog, items: Ints, splits: Ints, source: str) -> Ints:
    """Each item's split index, or UNLISTED, from the item and the split index of each row of a file."""
    items, splits = items[items >= 0], splits[items >= 0]
    found = np.full(len(catalog), UNLISTED)
    found[items] = splits
    if len(twice := np.unique(items[found[items] != splits])):
        raise InputError(
            f"{source} puts {listing(catalog.ids.take(twice))} in two splits. Give each id one, "
            "or mend the split with 'geomoat audit --repair'."
        )
    return found


def read_given_split(catalog: Catalog, options: GivenSplitOptions, exclusions: Mapping[str, Ints]) -> GivenSplit:
    """The split to audit: from a manifest, from lists of ids, or else from the input itself."""
    if options.manifest is not None:
        entries = _with_kinds(catalog, read_manifest(options.manifest, options.encoding, catalog.ids))
    elif options.list:
        lists = [(name, read_id_list(path, options.encoding)) for name, path in options.list]
        entries = pa.concat_tables(pa.table({"id": ids, "split": pa.repeat(name, len(ids))}) for name, ids in lists)
    elif catalog.splits is not None:
        items, codes = catalog.splits.nonzero()
        nothing = pa.table({"id": pa.nulls(0, pa.string()), "split": pa.nulls(0, pa.string())})
        return _given_split(len(catalog), catalog.split_names, items, codes, nothing, {})
    else:
        raise _no_split_error(catalog)
    items, splits = match_ids(catalog.ids, entries["id"]), entries["split"].combine_chunks().dictionary_encode()
    if (items < 0).all():
        raise InputError(
            f"None of the split's ids, such as {listing(entries['id'][:3])}, is among the data's, such as "
            f"{listing(catalog.ids[:3])}. Name the column that holds them with {option('id')}."
        )
    names, codes = splits.dictionary.to_pylist(), splits.indices.to_numpy()
    unknown = entries.select(["id", "split"]).filter(items < 0).sort_by([("id", "ascending"), ("split", "ascending")])
    return _given_split(len(catalog), names, items[items >= 0], codes[items >= 0], unknown, exclusions)


def _no_split_error(catalog: Catalog) -> InputError:
    """It offers the columns that hold names of splits, or else a folder's files that are named after splits."""
    source = catalog.sources[0]
    head = source.head()
    texts = {name: head[name].drop_null().unique().to_pylist() for name in head.column_names if is_text(head[name])}
    named = [name for name, found in texts.items() if len(found) <= MOST_SPLITS and any(map(split_of_folder, found))]
    if columns := named + [name for name in head.column_names if name.lower() == "fold" and name not in named]:
        cause = f"There is no split to audit, unless the column {columns[0]!r} holds it."
        return UnclearInputError(cause, *({"split_column": name} for name in columns))
    sets = _files_by_split(source.path) if source.path else []
    commands = [
        shlex.join(["geomoat", "audit", *(f"{split}={files[split]}" for split in sorted(files, key=_usual_order))])
        for files in sets[:MOST_COMMANDS]
    ] or ["geomoat audit train=a.geojson test=b.geojson"]
    return InputError(
        f"There is no split to audit. Give {option('split_column', 'COL')}, {option('manifest', 'FILE')}, "
        f"lists as in {option('list', 'train=train.txt')}, or one input per split, as in:\n  "
        + "\nor:\n  ".join(commands)
        + f"\nand so on for {len(sets) - MOST_COMMANDS:,} more." * (len(sets) > MOST_COMMANDS)
    )


def _files_by_split(folder: Path) -> list[dict[str, Path]]:
    """Each set of tables whose names differ only in their split; or else one set of any that are named after splits."""
    alike, mixed = dict[str, dict[str, Path]](), dict[str, Path]()
    for file in sorted(folder.glob("*.*")):
        if (split := split_of_file(file.stem)) and suffix_of(file.name) not in _NOT_TABLES:
            alike.setdefault(without_split(file.name), {}).setdefault(split, file)
            mixed.setdefault(split, file)
    return [files for files in alike.values() if len(files) > 1] or [mixed] * (len(mixed) > 1)


def _with_kinds(catalog: Catalog, entries: pa.Table) -> pa.Table:
    """The entries with the kind added to each id, if they list plots and missions, whose ids may collide."""
    if "kind" not in entries.column_names or not set(entries["kind"].unique().to_pylist()) <= {"plot", "mission"}:
        return entries
    if "id" not in catalog.attributes:
        raise InputError("The manifest lists plots and missions. Give the folder that withhold wrote, with split.json.")
    return entries.set_column(0, "id", qualified_ids(entries))


def of_one_kind(table: pa.Table, catalog: Catalog) -> pa.Table:
    """The rows of a manifest that list the input's kind of item, if it lists both plots and missions."""
    if "kind" not in table.column_names or set(table["kind"].unique().to_pylist()) != {"plot", "mission"}:
        return table
    kinds = [table.filter(pc.equal(table["kind"], kind)) for kind in ("plot", "mission")]
    plots, missions = (np.count_nonzero(match_ids(catalog.ids, kind["id"]) >= 0) for kind in kinds)
    if plots == missions:  # 'plot_7' also fits the mission '7'
        exact = [pc.is_in(catalog.ids, kind["id"].combine_chunks()).true_count for kind in kinds]
        plots, missions = exact if any(exact) else (plots, missions)
    if plots == missions == len(catalog):
        raise InputError(
            "The input's ids name both plots and missions of the manifest. Give the rows of one kind only."
        )
    return kinds[int(missions > plots)]


def _given_split(
    count: int, names: tuple[str, ...], items: Ints, codes: Ints, unknown: pa.Table, exclusions: Mapping[str, Ints]
) -> GivenSplit:
    """A split of `count` items from its entries: an item in `items`, and its index into `names` in `codes`."""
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
    if not exclusions and len(folds) > 2 and "train" not in map(split_of_folder, members):
        exclusions = dict.fromkeys(folds, np.empty(0, np.int64))
    exclusions = {name: exclusions[name] for name in members if name in exclusions}
    members = {name: members[name] for name in (*exclusions, *members)}
    rounds = rounds_of(list(members), training_split({name: len(items) for name, items in members.items()}), exclusions)
    return GivenSplit(Partition.of_lists(count, members, rounds), unlisted, unknown, len(items) - distinct)


def _usual_order(name: str) -> tuple[int, int, str]:
    return {"train": 0, "val": 2, "test": 3}.get(split_of_folder(name) or "", 1), len(name), name


def partition_of_manifest(
    catalog: Catalog,
    table: pa.Table,
    items: Ints,
    splits: Sequence[str] = (),
    training: str | None = None,
    exclusions: Mapping[str, Ints] | None = None,
) -> Partition:
    """The partition that a manifest describes. It must list every item.

    `items` is the item of each row. The later arguments come from the record of the run, if there is one.
    """
    names = _manifest_splits(table, splits)
    assignment = by_item(catalog, items, split_indices(table["split"], names, "The manifest"), "The manifest")
    if len(unlisted := catalog.ids.filter(assignment == UNLISTED)):
        raise InputError(
            f"The manifest does not list {len(unlisted):,} of the input's {len(catalog):,} items: "
            f"{listing(unlisted)}. Its own ids are like {listing(table['id'][:2].to_pylist())}. "
            f"Check {option('id')}, leave them out with {option('where')}, or place them with 'geomoat split --extend'."
        )
    rows = np.zeros(len(catalog), np.int64)
    rows[items[items >= 0]] = np.flatnonzero(items >= 0)
    columns = {name: table[name].take(rows).combine_chunks() for name in table.column_names[2:]}
    if splits and "group" in columns:
        with suppress(pa.ArrowInvalid):  # the user may have edited them
            columns["group"] = columns["group"].cast(pa.int64())
    if not training:
        sizes = np.bincount(assignment + 1, minlength=len(names) + 1)[1:]
        training = training_split(dict(zip(names, sizes, strict=True)))
    reasons = columns.pop("reason", None)
    return Partition(names, assignment, rounds_of(names, training, exclusions or {}), reasons, None, columns)


def _manifest_splits(table: pa.Table, splits: Sequence[str]) -> tuple[str, ...]:
    """The names of a manifest's splits, `splits` first. They become file names, so they are checked as --ratios is."""
    found = [*splits, *sorted(table["split"].unique().to_pylist())]
    names = {name.lower(): name for name in reversed(found) if name.lower() != "dropped"}
    ordered = [name for name in dict.fromkeys(found) if names.get(name.lower()) == name]
    try:
        split_names(ordered, fewest=1, most=max(MOST_SPLITS, len(splits)))  # leave-one-out records more
    except ValueError as error:
        raise InputError(f"The manifest's splits: {error}.") from error
    return tuple(ordered)
