"""The tables that describe a partition: its manifest, its summary and its folds' exclusions."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.compute.sparse import sum_rows
from geomoat.model.arrays import DROPPED, Floats, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.outcome import Balance
from geomoat.model.partition import Partition


def manifest(catalog: Catalog, partition: Partition) -> pa.Table:
    """A row for each item, with its id, split, reason and group, and any columns that the partition adds."""
    count = len(catalog)
    table = pa.table(
        {
            "id": catalog.ids,
            "split": split_names(partition),
            "reason": pa.nulls(count, pa.string()) if partition.reasons is None else partition.reasons,
            "group": pa.nulls(count, pa.int64()) if partition.groups is None else partition.groups,
            **partition.columns,
        }
    )
    return table.sort_by("id") if "id" in partition.columns else table


def split_names(partition: Partition) -> pa.Array:
    """The name of each item's split, or 'dropped'."""
    return coded_splits(partition).dictionary_decode()


def coded_splits(partition: Partition, dropped_as: str = "dropped") -> pa.DictionaryArray:
    """The same with each name stored once."""
    return pa.DictionaryArray.from_arrays(_dropped_last(partition), [*partition.splits, dropped_as])


def qualified_ids(table: pa.Table) -> pa.Array:
    """A manifest's ids, each followed by its kind where it has one, as in '0052 (plot)'."""
    ids, kinds = (table[name].combine_chunks().cast(pa.string()) for name in ("id", "kind"))
    return pc.coalesce(pc.binary_join_element_wise(ids, " (", pc.utf8_lower(kinds), ")", ""), ids)


def summary(catalog: Catalog, partition: Partition, balance: Balance | None) -> pa.Table:
    """A row for each split and one for what was dropped, with each measure's target in the column after it."""
    assignment, splits, classes = _dropped_last(partition), len(partition.splits), len(catalog.classes)
    counts = sum_rows(catalog.counts, assignment, splits + 1).toarray()
    sizes = np.bincount(assignment, minlength=splits + 1)
    measures: list[tuple[str, Floats, Floats | None]] = [
        ("items", sizes.astype(float), None if balance is None else balance.target[:, 0])
    ]
    targets = None
    if balance and balance.measures[1 : 1 + classes] == catalog.classes:
        targets = balance.target[:, 1 : 1 + classes]
    if classes:
        measures.append(("objects", counts.sum(1), None if targets is None else targets.sum(1)))
        measures += [
            (name, counts[:, c], None if targets is None else targets[:, c]) for c, name in enumerate(catalog.classes)
        ]
    if balance:
        others = range(1 if targets is None else 1 + classes, len(balance.measures))
        measures += [(balance.measures[m], balance.actual[:, m], balance.target[:, m]) for m in others]
    columns = {"split": pa.array([*partition.splits, "dropped"])}
    for name, actual, target in measures:
        while name in columns or f"{name}_target" in columns:  # a class may be called 'items'
            name += "_"
        columns[name] = _amounts(actual, splits + 1)
        if target is not None:
            columns[f"{name}_target"] = _amounts(target, splits + 1)
    table = pa.table(columns)
    return table if sizes[-1] else table.slice(0, splits)


def exclusions(catalog: Catalog, partition: Partition) -> pa.Table:
    """A row for each fold and each item that the fold excludes."""
    excluded = {name: each.excluded for name, each in partition.folds.items()}
    folds = np.repeat(np.arange(len(excluded)), [len(items) for items in excluded.values()])
    items = np.concatenate([np.sort(items) for items in excluded.values()]).astype(np.int64)
    return pa.table({"fold": pa.array(list(excluded)).take(folds), "id": catalog.ids.take(items)})


def rows_by_split(catalog: Catalog, partition: Partition) -> list[dict[str, Ints]]:
    """For each source, the rows that belong to each split, or to each side of a fold."""
    chosen = partition.subsets().items()
    return [
        {name: np.flatnonzero(flags[items] & (items >= 0)) for name, flags in chosen} for items in catalog.row_items
    ]


def _dropped_last(partition: Partition) -> Ints:
    """The assignment, with dropped items numbered as one more split."""
    return np.where(partition.assignment == DROPPED, len(partition.splits), partition.assignment)


def _amounts(values: Floats, length: int) -> pa.Array:
    """A column of the summary: rounded values, as integers if all are whole, padded with nulls to this length."""
    largest = np.abs(values).max(initial=0)
    decimals = 4 - int(np.log10(largest)) if 0 < largest < 1 else 3  # the sums of a `value` column may be tiny
    rounded = np.round(values, decimals)
    whole = np.all(np.isfinite(rounded) & (rounded == np.round(rounded)))
    amounts = pa.array(rounded.astype(np.int64) if whole else rounded)
    return pa.concat_arrays([amounts, pa.nulls(length - len(values), amounts.type)])
