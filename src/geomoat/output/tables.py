"""An assignment as tables, and as the items and rows that each file holds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.arrays import DROPPED, Flags, Floats, Ints
from geomoat.catalog import Catalog
from geomoat.outcome import Assignment, Balance
from geomoat.problem.sums import sum_rows


def manifest(catalog: Catalog, assignment: Assignment) -> pa.Table:
    count = len(catalog)
    table = pa.table(
        {
            "id": catalog.ids,
            "split": split_names(assignment),
            "reason": pa.nulls(count, pa.string()) if assignment.reasons is None else assignment.reasons,
            "group": pa.nulls(count, pa.int64()) if assignment.groups is None else assignment.groups,
            **assignment.columns,
        }
    )
    return table.sort_by("id") if "id" in assignment.columns else table


def split_names(assignment: Assignment) -> pa.Array:
    return pa.array([*assignment.names, "dropped"]).take(_dropped_last(assignment))


def qualified_ids(listed: pa.Table) -> pa.Array:
    """A manifest's ids as `withhold`'s catalogue has them, such as '0052 (plot)', where the rows have a kind."""
    ids, kinds = (listed[name].combine_chunks().cast(pa.string()) for name in ("id", "kind"))
    return pc.coalesce(pc.binary_join_element_wise(ids, " (", pc.utf8_lower(kinds), ")", ""), ids)


def summary(catalog: Catalog, assignment: Assignment, balance: Balance | None) -> pa.Table:
    """A row for each split and one for what was dropped, with each measure's target in the column after it."""
    labels, splits, classes = _dropped_last(assignment), len(assignment.names), len(catalog.classes)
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
    columns = {"split": pa.array([*assignment.names, "dropped"])}
    for name, actual, target in measures:
        while name in columns or f"{name}_target" in columns:  # a class may be called 'items'
            name += "_"
        columns[name] = _amounts(actual, splits + 1)
        if target is not None:
            columns[f"{name}_target"] = _amounts(target, splits + 1)
    return pa.table(columns).slice(0, splits + bool(sizes[-1]))


def exclusions(catalog: Catalog, assignment: Assignment) -> pa.Table:
    cuts = assignment.exclusions
    folds = np.repeat(np.arange(len(cuts)), [len(items) for items in cuts.values()])
    items = np.concatenate([np.sort(items) for items in cuts.values()]).astype(np.int64)
    return pa.table({"fold": pa.array(list(cuts)).take(folds), "id": catalog.ids.take(items)})


def parts(assignment: Assignment) -> dict[str, Flags]:
    """The items of each file: a split, or the training side or the test side of a fold."""
    names, labels = assignment.names, assignment.labels
    in_folds = np.isin(labels, [names.index(fold) for fold in assignment.exclusions])
    found = {}
    for label, name in enumerate(names):
        if name in assignment.exclusions:
            training = in_folds & (labels != label)
            training[assignment.exclusions[name]] = False
            found[f"{name}_train"], found[f"{name}_test"] = training, labels == label
        else:
            found[name] = labels == label
    return found


def rows(catalog: Catalog, assignment: Assignment) -> list[dict[str, Ints]]:
    """For each source, the rows of each part."""
    chosen = parts(assignment).items()
    return [
        {name: np.flatnonzero(flags[items] & (items >= 0)) for name, flags in chosen} for items in catalog.row_items
    ]


def _dropped_last(assignment: Assignment) -> Ints:
    return np.where(assignment.labels == DROPPED, len(assignment.names), assignment.labels)


def _amounts(values: Floats, length: int) -> pa.Array:
    """Whole numbers where all are whole, and null for the rows that have no value."""
    largest = np.abs(values).max(initial=0)
    rounded = np.round(values, 3 if not 0 < largest < 1 else 4 - int(np.log10(largest)))  # a --value may be tiny
    whole = np.all(np.isfinite(rounded) & (rounded == np.round(rounded)))
    amounts = pa.array(rounded.astype(np.int64) if whole else rounded)
    return pa.concat_arrays([amounts, pa.nulls(length - len(values), amounts.type)])
