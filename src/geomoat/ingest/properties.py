"""What the rows say about each item beside its place and its classes: links, features, splits and attributes."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from geomoat.geometry import Footprints
from geomoat.ingest import labels, spelling
from geomoat.ingest.columns import is_none
from geomoat.ingest.copies import copy_links
from geomoat.ingest.items import Items, tally
from geomoat.ingest.keys import tally_keys
from geomoat.ingest.names import CROP
from geomoat.ingest.objects import Objects
from geomoat.ingest.rows import Rows
from geomoat.ingest.sample import sample_layer
from geomoat.io import cells
from geomoat.io.fingerprints import Fingerprints
from geomoat.model.arrays import Flags, Floats
from geomoat.model.catalog import Keys
from geomoat.model.diagnostics import listing, option, tell
from geomoat.model.errors import InputError
from geomoat.model.stages import ReadOptions


def _format_column(rows: Rows, role: str) -> pa.Array | None:
    """A column that formats name in their layouts."""
    name = next(filter(None, (getattr(part.source.layout, role) for part in rows.parts)), None)
    return rows.text(name, optional=True) if name else None


def image_files(rows: Rows, items: Items) -> pa.Array | None:
    files = _format_column(rows, "image_file")
    return None if files is None else items.only(files, "their image")


def unlabelled(
    rows: Rows, items: Items, counts: csr_array, splits: csr_array | None, settings: ReadOptions
) -> Flags | None:
    """As the formats mark them, unless the labels are in other files: then those of a split that has none there."""
    if settings.labels or settings.masks:
        if splits is None or not counts.nnz:
            return None
        has_labels = counts.sum(axis=1) > 0
        flags = (splits.sum(axis=1) > 0) & ~(splits @ (has_labels @ splits))
    elif (marks := _format_column(rows, "unlabelled")) is not None:
        flags = np.bincount(items.of_row, np.asarray(marks.is_null()), len(items)) == 0
    else:
        return None
    return flags if flags.any() else None


def frames(rows: Rows, items: Items, footprints: Footprints | None, settings: ReadOptions) -> pa.Array | None:
    if footprints is None or footprints.frames is None:
        return None
    return (
        items.commonest(spelling.unified(rows.text(settings.frame), spelling.same_group, settings.frame))
        if settings.frame
        else pc.extract_regex(items.ids, CROP).field("scene")
    )


def groups(rows: Rows, items: Items, settings: ReadOptions) -> dict[str, Keys]:
    found = {}
    for name in settings.group:
        found[name] = tally_keys(items.of_row, len(items), rows.keys(name), spelling.same_group, name)
        if not len(found[name].names):
            raise InputError(f"{option('group', name)} is empty in every row of {rows}. Name another column.")
    return found


def links(
    rows: Rows, items: Items, groups: Iterable[Keys], images: Fingerprints | None, located: bool, settings: ReadOptions
) -> csr_array | None:
    found = [keys.items for keys in groups]
    if (originals := _format_column(rows, "copies")) is not None:
        found.append(items.having(originals)[1])
    if settings.group_pattern:
        captured = _captures(items.ids, settings.group_pattern)
        count, codes = spelling.encode_keys([captured], spelling.same_group, f"what {option('group_pattern')} captures")
        found.append(tally(np.arange(len(items)), codes, (len(items), count)))
    if (alike := _alike_ids(rows, items, located, settings)) is not None:
        found.append(alike)
    if (copies := copy_links(items.ids, images, located)) is not None:
        found.append(copies)
    return csr_array(hstack(found, "csr"), dtype=bool) if found else None


def _alike_ids(rows: Rows, items: Items, located: bool, settings: ReadOptions) -> csr_array | None:
    """Ids that may be one, spelt in two ways. They may also be two files, so they stay two items and are linked."""
    may_repeat = not items.are_rows or ("id" in settings.given and not located)
    if not settings.id or is_none(settings.id) or not may_repeat or all(p.source.layout.known for p in rows.parts):
        return None
    things = spelling.same_id(items.ids)
    sizes = np.bincount(things)
    if len(sizes) == len(items):
        return None
    example = listing(items.ids.filter(things == things[(sizes[things] > 1).argmax()])[:2].to_pylist())
    tell(f"{sizes[sizes > 1].sum():,} ids in {settings.id} differ only in spelling, as {example}, and are linked.")
    return tally(np.arange(len(items)), things, (len(items), len(sizes)))


def projects(rows: Rows, items: Items, name: str | None) -> pa.Array | None:
    if not name:
        return None
    return items.commonest(spelling.unified(rows.names(name, optional=True), spelling.same_group, name))


def _captures(ids: pa.Array, pattern: re.Pattern[str]) -> pa.Array:
    """In Python, whose syntax users write; Arrow's differs from it without a word, as in what \\w matches."""
    captured = pa.array([found and found[1] for found in map(pattern.search, ids.to_pylist())], pa.string())
    if captured.null_count == len(ids):
        raise InputError(
            f"{option('group_pattern', pattern.pattern)} matches none of the ids, such as {listing(ids[:3])}."
        )
    return captured


def features(rows: Rows, items: Items, objects: Sequence[Objects], name: str | None) -> Keys | None:
    """Items by the objects that they show, from the inputs or else from the files of --labels."""
    if name is None or is_none(name):
        return None
    if objects and not all(map(rows.has, rows.factors(name))):
        found = [(each.items, [keys.take(each.members) for keys in each.rows.keys(name)]) for each in objects]
    elif rows.has(name):
        pairs = zip(rows.divided(items.of_row), rows.each(name, labels.members), strict=True)
        found = [(of_row[row], [keys]) for of_row, (row, keys) in pairs]
    else:
        found = [(items.of_row, rows.keys(name))]
    factors = [pa.concat_arrays(each) for each in zip(*(keys for _, keys in found), strict=True)]
    return tally_keys(np.concatenate([owners for owners, _ in found]), len(items), factors, spelling.same_id, name)


def splits(
    rows: Rows, items: Items, input_splits: Sequence[str | None], settings: ReadOptions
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


def values(rows: Rows, items: Items, settings: ReadOptions) -> dict[str, Floats]:
    means = {}
    for name in settings.value:
        numbers = rows.numbers(name)
        if np.isinf(numbers).any():
            raise InputError(f"{rows.place(int(np.isinf(numbers).argmax()))}: {name} is infinite. Correct or empty it.")
        if np.isnan(numbers).all():
            raise InputError(f"{option('value', name)} is empty in every row of {rows}. Name another column.")
        means[name] = items.mean(numbers)
    return means


def attributes(
    rows: Rows, items: Items, footprints: Footprints | None, settings: ReadOptions, more: Sequence[str]
) -> dict[str, pa.Array]:
    """Where the rows of an item differ: the sum of a size, the mean of another number, the commonest text."""
    found = {}
    for name, path in settings.sample:
        if footprints is None:
            raise InputError(
                f"{option('sample', name)} needs the items' locations, and there are none. "
                f"Give {option('xy')} or {option('bbox')}."
            )
        found[name] = sample_layer(footprints, name, path, settings.encoding)
    for name in dict.fromkeys(name for _, name, _ in settings.only):
        if name in found:
            found[name] = as_restricted(cells.as_names(found[name]), name, settings)
        else:
            found[name] = items.only(as_restricted(rows.names(name), name, settings), name)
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


def as_restricted(names: pa.Array, column: str, settings: ReadOptions) -> pa.Array:
    """A column of --only, spelt as its values are."""
    wanted = [value for _, name, values in settings.only if name == column for value in values]
    fixed = cells.as_names(pa.array(wanted, pa.string())).drop_null().unique().to_pylist()
    return spelling.unified(names, spelling.same_class, column, fixed)


def _attribute(rows: Rows, items: Items, name: str) -> pa.Array:
    try:
        numbers = rows.numbers(name)
    except InputError:
        return items.commonest(spelling.unified(rows.names(name), spelling.same_class, name))
    return pa.array(items.mean(np.where(np.isinf(numbers), np.nan, numbers)), from_pandas=True)
