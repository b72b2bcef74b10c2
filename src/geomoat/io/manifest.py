"""An assignment as tables, and as the items and rows that each file holds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.compute.sparse import sum_rows
from geomoat.model.arrays import DROPPED, Floats, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.outcome import Balance
from geomoat.model.partition import Partition


def manifest(catalog: Catalog, partition: Partition) -> pa.Table:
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
    return pa.array([*partition.splits, "dropped"]).take(_dropped_last(partition))


def qualified_ids(listed: pa.Table) -> pa.Array:
    """A manifest's ids as `withhold`'s catalogue has them, such as '0052 (plot)', where the rows have a kind."""
    ids, kinds = (listed[name].combine_chunks().cast(pa.string()) for name in ("id", "kind"))
    return pc.coalesce(pc.binary_join_element_wise(ids, " (", pc.utf8_lower(kinds), ")", ""), ids)


def summary(catalog: Catalog, partition: Partition, balance: Balance | None) -> pa.Table:
    """A row for each split and one for what was dropped, with each measure's target in the column after it."""
    labels, splits, classes = _dropped_last(partition), len(partition.splits), len(catalog.classes)
    counts = sum_rows(catalog.counts, labels, splits + 1).toarray()
    sizes = np.bincount(labels, minlength=splits + 1)
    measures: list[tuple[str, Floats, Floats | None]] = [
        ("items", sizes.astype(float), None if balance is None else balance.target[:, 0])
    ]
    targets = (
        balance.target[:, 1:][:, :classes] if balance and balance.measures[1:][:classes] == catalog.classes else None
    )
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
    return pa.table(columns).slice(0, splits + bool(sizes[-1]))


def exclusions(catalog: Catalog, partition: Partition) -> pa.Table:
    cuts = {name: each.excluded for name, each in partition.folds.items()}
    folds = np.repeat(np.arange(len(cuts)), [len(items) for items in cuts.values()])
    items = np.concatenate([np.sort(items) for items in cuts.values()]).astype(np.int64)
    return pa.table({"fold": pa.array(list(cuts)).take(folds), "id": catalog.ids.take(items)})


def rows(catalog: Catalog, partition: Partition) -> list[dict[str, Ints]]:
    """For each source, the rows of each part."""
    chosen = partition.subsets().items()
    return [
        {name: np.flatnonzero(flags[items] & (items >= 0)) for name, flags in chosen} for items in catalog.row_items
    ]


def _dropped_last(partition: Partition) -> Ints:
    return np.where(partition.assignment == DROPPED, len(partition.splits), partition.assignment)


def _amounts(values: Floats, length: int) -> pa.Array:
    """Whole numbers where all are whole, and null for the rows that have no value."""
    largest = np.abs(values).max(initial=0)
    rounded = np.round(values, 3 if not 0 < largest < 1 else 4 - int(np.log10(largest)))  # a --value may be tiny
    whole = np.all(np.isfinite(rounded) & (rounded == np.round(rounded)))
    amounts = pa.array(rounded.astype(np.int64) if whole else rounded)
    return pa.concat_arrays([amounts, pa.nulls(length - len(values), amounts.type)])
