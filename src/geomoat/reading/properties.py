"""What the rows say about each item beside its place and its classes: links, features, splits and attributes."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from geomoat.arrays import Flags, Floats, Ints
from geomoat.errors import InputError, listing
from geomoat.formats import cells
from geomoat.ground import Footprints
from geomoat.reading.copies import copy_links
from geomoat.reading.guessing import is_none
from geomoat.reading.items import Items, encode, tally
from geomoat.reading.names import CROP
from geomoat.reading.objects import Objects
from geomoat.reading.rows import Rows
from geomoat.reading.sample import sample_layer
from geomoat.settings import Settings


def _format_column(rows: Rows, role: str) -> pa.Array | None:
    """A column that formats name in their layouts."""
    name = next(filter(None, (getattr(part.source.layout, role) for part in rows.parts)), None)
    return rows.text(name, optional=True) if name else None


def image_files(rows: Rows, items: Items) -> pa.Array | None:
    files = _format_column(rows, "image_file")
    return None if files is None else items.only(files, "their image")


def unlabelled(rows: Rows, items: Items) -> Flags | None:
    marks = _format_column(rows, "unlabelled")
    if marks is None:
        return None
    flags = np.bincount(items.of_row, np.asarray(marks.is_null()), len(items)) == 0
    return flags if flags.any() else None


def frames(rows: Rows, items: Items, footprints: Footprints | None, settings: Settings) -> pa.Array | None:
    if footprints is None or footprints.frames is None:
        return None
    return (
        items.commonest(rows.text(settings.frame))
        if settings.frame
        else pc.extract_regex(items.ids, CROP).field("scene")
    )


def links(rows: Rows, items: Items, files: pa.Array | None, located: bool, settings: Settings) -> csr_array | None:
    keys = [rows.keys(name) for name in settings.group]
    for name, key in zip(settings.group, keys, strict=True):
        if key.null_count == len(key):
            raise InputError(f"--group {name} is empty in every row of {rows}. Name another column.")
    found = [items.having(key)[1] for key in (*keys, _format_column(rows, "copies")) if key is not None]
    if settings.group_pattern:
        captured, codes = encode(_captures(items.ids, settings.group_pattern))
        found.append(tally(np.arange(len(items)), codes, (len(items), len(captured))))
    if (copies := copy_links(items.ids, files, located)) is not None:
        found.append(copies)
    return csr_array(hstack(found, "csr"), dtype=bool) if found else None


def _captures(ids: pa.Array, pattern: re.Pattern[str]) -> pa.Array:
    """In Python, whose syntax users write; Arrow's differs from it without a word, as in what \\w matches."""
    captured = pa.array([found and found[1] for found in map(pattern.search, ids.to_pylist())], pa.string())
    if captured.null_count == len(ids):
        raise InputError(f"--group-pattern {pattern.pattern} matches none of the ids, such as {listing(ids[:3])}.")
    return captured


def features(rows: Rows, items: Items, objects: Sequence[Objects], name: str | None) -> csr_array | None:
    """Items by the objects that they show, from the inputs or else from the files of --labels."""
    if name is None or is_none(name):
        return None
    if objects and not all(map(rows.has, rows.factors(name))):
        found = [(each.items, each.rows.keys(name).take(each.members)) for each in objects]
    elif rows.has(name):
        pairs = zip(rows.divided(items.of_row), rows.each(name, _listed), strict=True)
        found = [(of_row[row], keys) for of_row, (row, keys) in pairs]
    else:
        found = [(items.of_row, rows.keys(name))]
    distinct, codes = encode(pa.concat_arrays([keys for _, keys in found]))
    return tally(np.concatenate([owners for owners, _ in found]), codes, (len(items), len(distinct))).astype(bool)


def _listed(column: cells.Column) -> tuple[Ints, pa.Array]:
    """Every value with its row, where a row may hold a list of them."""
    column = cells.whole(column)
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        return column.value_parent_indices().to_numpy(), cells.as_names(column.flatten())
    return np.arange(len(column)), cells.as_names(column)


def splits(
    rows: Rows, items: Items, input_splits: Sequence[str | None], settings: Settings
) -> tuple[tuple[str, ...], csr_array | None]:
    """Where the input itself puts each item. `name=path` outranks a column that the user did not name."""
    column = settings.split_column
    if not column and not any(input_splits):
        return (), None
    named = [
        pa.repeat(pa.scalar(name, pa.string()), len(part)) for name, part in zip(input_splits, rows.parts, strict=True)
    ]
    names = pa.concat_arrays(named)
    if column:
        own = rows.names(column, optional=True)
        names = pc.coalesce(own, names) if "split_column" in settings.given else pc.coalesce(names, own)
    distinct, members = items.having(cells.in_one_case(names))
    return (tuple(distinct.to_pylist()), members.astype(bool)) if len(distinct) else ((), None)


def values(rows: Rows, items: Items, settings: Settings) -> dict[str, Floats]:
    means = {}
    for name in settings.value:
        numbers = rows.numbers(name)
        if np.isinf(numbers).any():
            raise InputError(f"{rows.place(int(np.isinf(numbers).argmax()))}: {name} is infinite. Correct or empty it.")
        if np.isnan(numbers).all():
            raise InputError(f"--value {name} is empty in every row of {rows}. Name another column.")
        means[name] = items.mean(numbers)
    return means


def attributes(
    rows: Rows, items: Items, footprints: Footprints | None, settings: Settings, more: Sequence[str]
) -> dict[str, pa.Array]:
    """Where the rows of an item differ: the sum of a size, the mean of another number, the commonest text."""
    found = {}
    for name, path in settings.sample:
        if footprints is None:
            raise InputError(f"--sample {name} needs the items' locations, and there are none. Give --xy or --bbox.")
        found[name] = sample_layer(footprints, name, path)
    for _, name, _ in settings.only:
        found[name] = cells.as_names(found[name]) if name in found else items.only(rows.names(name), name)
    for name in settings.size_by:
        if name not in found:
            numbers = rows.numbers(name)
            found[name] = pa.array(
                items.mean(numbers) if items.agree(numbers) else items.total(numbers), from_pandas=True
            )
    for name in (*(factor for spec in settings.balance for factor in rows.factors(spec)), *more):
        if name not in found:
            found[name] = _attribute(rows, items, name)
    return found


def _attribute(rows: Rows, items: Items, name: str) -> pa.Array:
    try:
        numbers = rows.numbers(name)
    except InputError:
        return items.commonest(rows.names(name))
    return pa.array(items.mean(np.where(np.isinf(numbers), np.nan, numbers)), from_pandas=True)
