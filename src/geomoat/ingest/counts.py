"""Class counts per item: from a row per object, a column per class, or a JSON column."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from geomoat.compute.workers import has_scheduler, on_threads, on_workers
from geomoat.ingest import spelling
from geomoat.ingest.items import Items, encode, tally
from geomoat.ingest.labels import classes_in
from geomoat.ingest.rows import Rows
from geomoat.io import cells
from geomoat.io.cells import CellError, Column
from geomoat.model.arrays import Flags, Ints
from geomoat.model.diagnostics import listing, option, tell
from geomoat.model.errors import InputError

MOST_CLASSES = 20_000
PIXEL_BOX = ("xmin", "ymin", "xmax", "ymax")
_CELLS_A_STEP = 1 << 19
_FEWEST_ITEMS_A_STEP = 1 << 10


class Counts(NamedTuple):
    classes: tuple[str, ...]
    matrix: csr_array
    """Items by classes."""


def pooled(parts: Iterable[Counts], items: int) -> Counts:
    """Several sets of counts as one, with the classes sorted. Counts of the same class add up."""
    parts = list(parts)
    names = [name for part in parts for name in part.classes]
    classes = sorted(set(names))
    if not parts:
        return Counts((), csr_array((items, 0), dtype=np.int32))
    if len(parts) == 1 and names == classes:
        return parts[0]
    indices = {name: index for index, name in enumerate(classes)}
    merge = tally(np.arange(len(names)), np.array([indices[name] for name in names], int), (len(names), len(classes)))
    return Counts(tuple(classes), (hstack([part.matrix for part in parts], "csr") @ merge).sorted_indices())


def unified(counts: Counts, declared: Iterable[Collection[str]]) -> Counts:
    """The counts with one spelling for each class. Spellings that one input declares as separate classes stay apart."""
    distinct = []
    for own in declared:
        names = cells.as_names(pa.array(own, pa.string())).drop_null().unique()
        codes = spelling.same_class(names)
        distinct += names.filter(np.bincount(codes)[codes] > 1).to_pylist()
    names = pa.array(counts.classes, pa.string())
    codes = spelling.same_class(names)
    if len(set(codes)) < len(names):  # only then are the totals worth a pass over the counts
        chosen = spelling.spellings(names, counts.matrix.sum(axis=0), spelling.same_class, "the classes", set(distinct))
        if chosen is not None:
            counts = pooled([Counts(tuple(chosen.to_pylist()), counts.matrix)], counts.matrix.shape[0])
    cases = Counter(name.lower() for name in counts.classes)
    if apart := [name for name in counts.classes if cases[name.lower()] > 1 and name not in distinct]:
        tell(f"{listing(sorted(apart, key=str.lower), 4)} look like codes in which case matters, so each is a class.")
    return counts


def of_objects(labels: pa.Array, items: Ints, total: int, column: str, amounts: Ints | None = None) -> Counts:
    """Counts of labelled objects, given the item of each."""
    classes, codes = encode(labels)
    _check_class_count(len(classes), column)
    return Counts(tuple(classes.to_pylist()), tally(items, codes, (total, len(classes)), amounts))


def _check_class_count(classes: int, column: str) -> None:
    if classes > MOST_CLASSES:
        raise InputError(
            f"{column} gives {classes:,} classes, and the limit is {MOST_CLASSES:,}. "
            f"Name another column with {option('label')}, pass {option('label', 'none')}, "
            f"or use {option('value')} for a measurement."
        )


def of_labels(rows: Rows, column: str, items: Ints, total: int) -> Counts:
    """Counts of the classes in a column, given each row's item. A row that marks an empty image counts for nothing."""
    found = rows.each(column, partial(classes_in, column), optional=True)
    labels, empty = cells.as_array(pa.chunked_array([names for _, names in found])), _empty_image_rows(rows)
    if any(row is not None for row, _ in found):
        numbers = zip(rows.divided(np.arange(len(rows))), found, strict=True)
        indices = np.concatenate([every if row is None else every[row] for every, (row, _) in numbers])
        items, empty = items[indices], empty[indices]
    return of_objects(pc.if_else(empty, None, labels) if empty.any() else labels, items, total, column)


def _empty_image_rows(rows: Rows) -> Flags:
    """The rows whose box is four zeros, which is how DeepForest writes an empty image, with a real label."""
    empty = np.full(len(rows), all(map(rows.has, PIXEL_BOX)))
    for name in reversed(PIXEL_BOX):
        if empty.any():
            empty &= pc.equal(rows.names(name, optional=True), "0").fill_null(False).to_numpy(zero_copy_only=False)
    return empty


def of_rows(rows: Rows, items: Items, label: str | None, globs: Sequence[str]) -> list[Counts]:
    """Counts from a column of labels and from columns of counts. On a cluster, each worker counts a shard."""
    columns = {column: name for glob in globs for column, name in matching(rows, glob).items()}
    _check_class_count(len(columns), option("counts", ",".join(globs)))
    nested = [column for column in columns if columns[column] == column.strip() and _is_nested(rows, column)]
    count = partial(_count, label, nested, {column: columns[column] for column in columns.keys() - nested})
    shards = rows.shards() if has_scheduler() and (label or columns) else []
    if len(shards) < 2:
        return count(rows, items)
    tasks = ((shard, items.of_row[span]) for shard, span in shards)
    counted = _sum_shards(on_workers(partial(_of_shard, count), tasks), len(items))
    _check_class_count(len(counted.classes), label or globs[0])
    return [counted]


def _count(label: str | None, nested: list[str], plain: dict[str, str], rows: Rows, items: Items) -> list[Counts]:
    parts = [of_labels(rows, label, items.of_row, len(items))] if label else []
    parts += [_of_nested(rows, items, column) for column in nested]
    if plain:
        columns = sorted(plain, key=lambda column: (plain[column], column))
        matrix = _sparse_columns(on_threads(partial(_per_item, rows, items), columns))
        parts.append(Counts(tuple(plain[column] for column in columns), matrix))
    return parts


def _of_shard(count: Callable[[Rows, Items], list[Counts]], shard: tuple[Rows, Ints]) -> tuple[Ints, Counts]:
    """The items that the shard has rows of, and what those rows count."""
    rows, of_row = shard
    present, own = np.unique(of_row, return_inverse=True)
    return present, pooled(count(rows, Items(pa.nulls(len(present)), own)), len(present))


def _sum_shards(shards: Sequence[tuple[Ints, Counts]], total: int) -> Counts:
    """The sum of the shards' counts. An item's rows may lie in several shards."""
    classes = sorted({name for _, counts in shards for name in counts.classes})
    indices, entries = {name: index for index, name in enumerate(classes)}, []
    for present, (names, matrix) in shards:
        codes = np.array([indices[name] for name in names], np.int32)
        entries.append((present.repeat(np.diff(matrix.indptr)), codes[matrix.indices], matrix.data))
    items, codes, amounts = map(np.concatenate, zip(*entries, strict=True))
    return Counts(tuple(classes), tally(items, codes, (total, len(classes)), amounts.astype(np.int64)))


def matching(rows: Rows, glob: str) -> dict[str, str]:
    """The columns that a glob or a list with commas names, each with its class: the name without the fixed part."""
    if column := cells.find_column(rows.columns, glob):
        return {column: column.strip()}
    if "," in glob:
        return {column: name for each in glob.split(",") for column, name in matching(rows, each).items()}
    before, wild, after = re.fullmatch(r"([^*?]*)(.*?)([^*?]*)", glob.strip(), re.DOTALL).groups()  # type: ignore[union-attr]
    middle = ".*".join(".".join(map(re.escape, piece.split("?"))) for piece in re.split(r"\*+", wild))
    pattern = re.compile(rf"[#\s]*{_literal_pattern(before)}({middle}){_literal_pattern(after)}", re.IGNORECASE)
    # Where inputs spell a column differently, the first spelling finds it in all of them.
    first = rows.parts[0]
    columns = [name for name in rows.columns if first.find(name) in (name, None)]
    matches = ((column, pattern.fullmatch(column.strip())) for column in columns)
    classes = {column: found[1].strip() or column.strip() for column, found in matches if found}
    if not classes:
        raise InputError(f"{option('counts', glob)} matches no column of {rows}. It has {listing(rows.columns, 12)}.")
    return dict(zip(classes, cells.as_names(pa.array(classes.values())).to_pylist(), strict=True))


def _literal_pattern(fixed: str) -> str:
    """A regular expression for the fixed part of a glob, in which an underscore also matches a space."""
    return "[_ ]".join(map(re.escape, fixed.split("_")))


def _is_nested(rows: Rows, column: str) -> bool:
    def holds_objects(values: Column) -> bool:
        return pa.types.is_nested(values.type) or (
            cells.is_text(values) and pc.starts_with(cells.as_text(values), "{").true_count > 0
        )

    return any(rows.each(column, holds_objects, optional=True))


def whole_numbers(column: Column) -> Ints:
    """A column of counts, in the smallest integer type that holds them. An empty cell counts as 0."""
    if pa.types.is_integer(column.type):
        numbers = cells.as_array(column.fill_null(0) if column.null_count else column).to_numpy()
        wrong = numbers < 0
    else:
        numbers = np.nan_to_num(cells.as_numbers(column))
        if cells.is_text(column):
            _refuse_thousands(cells.as_text(column))
        wrong = (numbers < 0) | (numbers != np.floor(numbers)) | (numbers > 2**53)
    if wrong.any():
        row = int(wrong.argmax())
        raise CellError(
            row, f"{numbers[row]:g} is not a count; correct it, or use {option('value')} for shares and measurements"
        )
    return _smallest_type(numbers)


def _refuse_thousands(texts: pa.Array) -> None:
    """Stop at text such as 1.000 among whole numbers, which is as likely a thousand as one."""
    if cells.may_contain(texts, "."):
        dotted, grouped = pc.match_substring(texts, "."), pc.match_substring_regex(texts, r"^[1-9]\d{0,2}\.\d{3}$")
        if dotted.false_count and grouped.true_count == dotted.true_count > 0:
            row = pc.index(grouped, True).as_py()
            raise CellError(
                row, f"the point in {texts[row].as_py()!r} may mark decimals or thousands; save it without one"
            )


def _smallest_type(numbers: Ints) -> Ints:
    most = int(numbers.max(initial=0))
    if most < 2**16:
        return numbers.astype(np.min_scalar_type(most))
    return numbers.astype(np.int32 if most < 2**31 else np.int64)


def _per_item(rows: Rows, items: Items, column: str) -> Ints:
    numbers = np.concatenate(rows.each(column, whole_numbers, optional=True))
    if not items.are_rows:
        return _smallest_type(np.bincount(items.of_row, numbers, len(items)))
    return numbers if items.are_rows_in_order else numbers[items.some_row]


def _sparse_columns(columns: Sequence[Ints]) -> csr_array:
    """Dense columns as a sparse matrix. It is filled a block of items at a time, to avoid a full dense copy."""
    total, step = len(columns[0]), max(_FEWEST_ITEMS_A_STEP, _CELLS_A_STEP // len(columns))
    per_item = np.zeros(total, np.min_scalar_type(len(columns)))
    for column in columns:
        per_item += column > 0
    filled = int(per_item.sum())
    data = np.empty(filled, np.result_type(np.int32, *{column.dtype for column in columns}))
    indices = np.empty(filled, np.int32 if filled < 2**31 else np.int64)
    ends = np.zeros(total + 1, indices.dtype)
    np.cumsum(per_item, dtype=ends.dtype, out=ends[1:])
    column_of_cell = np.tile(np.arange(len(columns), dtype=np.uint16), min(step, total))

    def fill(start: int) -> None:
        block = np.stack([column[start : start + step] for column in columns]).T.ravel()
        present = np.flatnonzero(block > 0)
        entries = slice(ends[start], ends[start] + len(present))
        data[entries], indices[entries] = block.take(present), column_of_cell.take(present)

    on_threads(fill, range(0, total, step))
    return csr_array((data, indices, ends), shape=(total, len(columns)))


def _of_nested(rows: Rows, items: Items, column: str) -> Counts:
    parts, entries = [], rows.each(column, _entries, optional=True)
    for (row, labels, amounts), of_row in zip(entries, rows.divided(items.of_row), strict=True):
        parts.append(of_objects(cells.as_names(labels), of_row[row], len(items), column, amounts.astype(np.int64)))
    return pooled(parts, len(items))


def _entries(column: Column) -> tuple[Ints, pa.Array, Ints]:
    """The row, class and count of every entry in a column of JSON objects, maps or structs."""
    column = cells.as_array(column)
    if pa.types.is_struct(column.type):
        row = np.tile(np.arange(len(column)), column.type.num_fields)
        labels = pa.array([field.name for field in column.type]).take(np.arange(len(row)) // max(1, len(column)))
        amounts = pa.concat_arrays([values.cast(pa.float64()) for values in column.flatten()])
    else:
        maps = column if pa.types.is_map(column.type) else _parse_json(cells.as_text(column))
        entries = maps.cast(pa.list_(maps.type.field(0).type))
        row, (labels, amounts) = entries.value_parent_indices().to_numpy(), entries.flatten().flatten()
    try:
        return row, labels, whole_numbers(amounts)
    except CellError as error:
        raise CellError(int(row[error.row]), error.complaint) from error


def _parse_json(texts: pa.Array) -> pa.MapArray:
    """JSON objects of counts as an array of maps. Each distinct text is parsed once."""
    encoded, objects = texts.dictionary_encode(), []
    for text in encoded.dictionary.to_pylist():
        try:
            # pandas saves a dict with single quotes.
            counts = json.loads(text if '"' in text else text.replace("'", '"'))
            pairs = () if text == "null" else counts.items()
            objects.append([(name.encode(), float(count or 0)) for name, count in pairs])
        except (ValueError, TypeError, AttributeError, RecursionError, OverflowError) as error:
            complaint = f'{text[:60]!r} is not counts in JSON, such as {{"tree": 3}}; correct it'
            raise CellError(pc.index(texts, text).as_py(), complaint) from error
    return pa.array(objects, pa.map_(pa.string(), pa.float64())).take(encoded.indices)
