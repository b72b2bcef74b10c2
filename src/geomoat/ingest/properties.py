"""What the rows say about each item besides its location, classes and links: its split, project and attributes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from geomoat.geometry import Footprints
from geomoat.ingest import spelling
from geomoat.ingest.images import CROP
from geomoat.ingest.items import Items
from geomoat.ingest.rows import Rows
from geomoat.ingest.sample import sample_layer
from geomoat.io import cells
from geomoat.model.arrays import Flags, Floats
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError
from geomoat.model.stages import ReadOptions


def image_files(rows: Rows, items: Items) -> pa.Array | None:
    files = rows.layout_column("image_file")
    return None if files is None else items.only(files, "their image")


def unlabelled(
    rows: Rows, items: Items, counts: csr_array, splits: csr_array | None, options: ReadOptions
) -> Flags | None:
    """The items that were published without labels, or None if there are none.

    Formats mark them. With --labels or --masks, they are the items of any split that has no label at all.
    """
    if options.labels or options.masks:
        if splits is None or not counts.nnz:
            return None
        has_labels = counts.sum(axis=1) > 0
        flags = (splits.sum(axis=1) > 0) & ~(splits @ (has_labels @ splits))
    elif (marks := rows.layout_column("unlabelled")) is not None:
        flags = np.bincount(items.of_row, np.asarray(marks.is_null()), len(items)) == 0
    else:
        return None
    return flags if flags.any() else None


def frames(rows: Rows, items: Items, footprints: Footprints | None, options: ReadOptions) -> pa.Array | None:
    """The name of each item's frame, where footprints are in pixels."""
    if footprints is None or footprints.frames is None:
        return None
    if options.frame:
        return items.commonest(spelling.unified(rows.text(options.frame), spelling.same_group, options.frame))
    return pc.extract_regex(items.ids, CROP).field("scene")


def projects(rows: Rows, items: Items, name: str | None) -> pa.Array | None:
    """Each item's value in the column of --within."""
    if not name:
        return None
    return items.commonest(spelling.unified(rows.names(name, optional=True), spelling.same_group, name))


def splits(
    rows: Rows, items: Items, input_splits: Sequence[str | None], options: ReadOptions
) -> tuple[tuple[str, ...], csr_array | None]:
    """The names of the input's own splits, and items by splits. `name=path` outranks an inferred column."""
    column = options.split_column
    if not column and not any(input_splits):
        return (), None
    named = [
        pa.repeat(pa.scalar(name, pa.string()), len(part)) for name, part in zip(input_splits, rows.parts, strict=True)
    ]
    names = pa.concat_arrays(named)
    if column:
        own = rows.names(column, optional=True)
        names = pc.coalesce(own, names) if "split_column" in options.given else pc.coalesce(names, own)
    distinct, members = items.having(cells.unify_case(names))
    return (tuple(distinct.to_pylist()), members.astype(bool)) if len(distinct) else ((), None)


def values(rows: Rows, items: Items, options: ReadOptions) -> dict[str, Floats]:
    """For each column of --value, the mean over each item's rows."""
    means = {}
    for name in options.value:
        numbers = rows.numbers(name)
        if np.isinf(numbers).any():
            raise InputError(f"{rows.place(int(np.isinf(numbers).argmax()))}: {name} is infinite. Correct or empty it.")
        if np.isnan(numbers).all():
            raise InputError(f"{option('value', name)} is empty in every row of {rows}. Name another column.")
        means[name] = items.mean(numbers)
    return means


def attributes(
    rows: Rows, items: Items, footprints: Footprints | None, options: ReadOptions, more: Sequence[str]
) -> dict[str, pa.Array]:
    """One value per item for each column that --sample, --only, --size-by, --balance or `more` names.

    Where the rows of an item differ, it gets the sum of a size, the mean of another number, or the commonest text.
    """
    found = {}
    for name, path in options.sample:
        if footprints is None:
            raise InputError(
                f"{option('sample', name)} needs the items' locations, and there are none. "
                f"Give {option('xy')} or {option('bbox')}."
            )
        found[name] = sample_layer(footprints, name, path, options.encoding)
    for name in dict.fromkeys(each.column for each in options.only):
        if name in found:
            found[name] = as_restricted(cells.as_names(found[name]), name, options)
        else:
            found[name] = items.only(as_restricted(rows.names(name), name, options), name)
    for name in options.size_by:
        if name not in found:
            numbers = rows.numbers(name)
            sizes = items.mean(numbers) if items.agree(numbers) else items.total(numbers)
            found[name] = pa.array(sizes, from_pandas=True)
    for name in (*(factor for spec in options.balance for factor in rows.factors(spec)), *more):
        if name not in found:
            found[name] = _attribute(rows, items, name)
    return found


def as_restricted(names: pa.Array, column: str, options: ReadOptions) -> pa.Array:
    """A column of --only, with its values spelt as the option spells them."""
    if any(each.column == column and each.operator not in ("=", "!=") for each in options.only):
        return names  # numbers or dates, which are compared as such
    wanted = [value for each in options.only if each.column == column for value in each.values]
    fixed = cells.as_names(pa.array(wanted, pa.string())).drop_null().unique().to_pylist()
    return spelling.unified(names, spelling.same_class, column, fixed)


def _attribute(rows: Rows, items: Items, name: str) -> pa.Array:
    try:
        numbers = rows.numbers(name)
    except InputError:
        return items.commonest(spelling.unified(rows.names(name), spelling.same_class, name))
    return pa.array(items.mean(np.where(np.isinf(numbers), np.nan, numbers)), from_pandas=True)
