"""Read the small files that come with a dataset: targets, manifests, pins and lists of ids."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.ingest import columns
from geomoat.ingest.counts import whole_numbers
from geomoat.ingest.ids import TOTALS, match_ids, with_slashes
from geomoat.ingest.rows import Rows
from geomoat.io import cells, text
from geomoat.io.cells import find_column
from geomoat.io.formats import open_source
from geomoat.io.tree import split_of_folder
from geomoat.model.arrays import Ints
from geomoat.model.diagnostics import listing, suggestion
from geomoat.model.errors import InputError
from geomoat.model.stored import MANIFEST
from geomoat.model.values import split_names


def read_targets(
    source: object, classes: Sequence[str], encoding: str | None = None
) -> tuple[tuple[str, ...], Ints, Ints]:
    """The splits' names, their numbers of items, and splits by classes. A row named Total is not a split."""
    rows = Rows([open_source(source, encoding)])
    rows.keep(~pc.is_in(pc.utf8_lower(_required_text(rows, "split")), pa.array(TOTALS)).to_numpy(zero_copy_only=False))
    try:
        names = split_names(rows.text("split").to_pylist())
    except ValueError as error:
        raise InputError(f"{rows}, column 'split': {error}.") from error
    size = next(filter(rows.has, ["items", "images"]), "items")
    others = [name for name in rows.columns if name not in (rows.parts[0].find("split"), rows.parts[0].find(size))]
    used = [name for name in others if rows.text(name).null_count < len(rows)]
    amounts = []
    for name in (size, *_class_columns(rows, used, classes)):
        _required_text(rows, name)
        amounts.append(rows.each(name, whole_numbers)[0])
    table = np.array(amounts, np.int64)
    return names, table[0], table[1:].T


def _class_columns(rows: Rows, used: Sequence[str], classes: Sequence[str]) -> list[str]:
    """The column that holds the targets of each class."""
    headers = dict(zip(cells.as_names(pa.array(used, pa.string())).to_pylist(), used, strict=True))
    found = {name: find_column(headers, name) for name in classes}
    if unknown := [header for header in headers if header not in found.values()]:
        raise InputError(
            f"{rows} has a column {unknown[0]!r}, which is not a class of the data.{suggestion(unknown[0], classes)} "
            f"The classes are: {listing(classes, 12) or 'none'}."
        )
    if missing := [name for name, header in found.items() if header is None]:
        raise InputError(f"{rows} has no column for the class {listing(missing)}. Give every class its targets.")
    if len(headers) != len(used) or len(headers) != len(classes):
        raise InputError(f"{rows} needs exactly one column for each class: {listing(classes, 12)}.")
    return [headers[header] for header in found.values()]


def _required_text(rows: Rows, column: str) -> pa.Array:
    texts = rows.text(column)
    if texts.null_count:
        raise InputError(f"{rows.place(pc.index(texts.is_null(), True).as_py())} has no {column}. Fill it in.")
    return texts


def read_manifest(source: object, encoding: str | None = None, known_ids: pa.Array | None = None) -> pa.Table:
    """A manifest as a table of text: id and split, then reason, group and kind where it has them.

    `known_ids`, those of the data, tell which column holds the ids where its name does not.
    """
    if isinstance(source, str | os.PathLike) and (Path(source) / MANIFEST).is_file():
        source = Path(source) / MANIFEST
    rows = Rows([open_source(source, encoding)])
    id_column, split_column = _manifest_columns(rows, known_ids)
    ids, splits = _required_text(rows, id_column), cells.as_names(_required_text(rows, split_column))
    if _lacks_header(id_column, split_column, splits):
        ids = pa.concat_arrays([pa.array([id_column.strip()]), ids])
        splits = pa.concat_arrays([cells.as_names(pa.array([split_column])), splits])
    extras = [
        name for name in ("reason", "group", "kind") if rows.parts[0].find(name) not in (None, id_column, split_column)
    ]
    return pa.table(
        {"id": with_slashes(ids), "split": cells.unify_case(splits)} | {name: rows.text(name) for name in extras}
    )


def _manifest_columns(rows: Rows, known_ids: pa.Array | None) -> tuple[str, str]:
    """The column of ids and the column of splits."""
    candidates = [name for name in rows.parts[0].plain if not name.startswith("(column ")]
    named = columns.in_every_input(rows, [*columns.USUAL_SPLITS, "set", "fold"])[:1]
    splits = named or [name for name in candidates if _holds_splits(rows, name)]
    if len(candidates) == 2:
        splits = splits or [name for name in candidates if split_of_folder(name.strip())]
        if len(splits) == 1:
            split = splits[0]
        else:
            split = min(reversed(candidates), key=lambda name: columns.distinct_count(rows, name))
        return candidates[1 - candidates.index(split)], split
    ids = _id_columns(rows, [name for name in candidates if name not in splits], known_ids) if len(splits) == 1 else []
    if len(ids) != 1:
        raise InputError(
            f"{rows} needs the columns id and split. It has {listing(rows.columns, 12)}. "
            "Give two of them those names, or remove the others."
        )
    return ids[0], splits[0]


def _holds_splits(rows: Rows, column: str) -> bool:
    """Whether most of a column's values are names such as train and valid."""
    names = cells.as_text(rows.parts[0].head[column]).drop_null().to_pylist()
    return sum(split_of_folder(name) is not None or name.lower() == "dropped" for name in names) * 2 > len(names)


def _id_columns(rows: Rows, candidates: Sequence[str], known_ids: pa.Array | None) -> list[str]:
    """The columns that could be the ids: those that find the most items, and then by name or by being unique."""
    if all(map(rows.has, ("id", "reason"))):
        return columns.in_every_input(rows, ["id"])
    if known_ids is not None:
        found = {name: np.count_nonzero(np.unique(match_ids(known_ids, rows.text(name))) >= 0) for name in candidates}
        candidates = [name for name in candidates if found[name] == max(found.values())]
        if len(candidates) == 1:
            return candidates
    usual = columns.image_id(rows) or next(iter(columns.in_every_input(rows, ["id"])), None) or columns.unique_id(rows)
    if usual and usual in candidates:
        return [usual]
    unique = [name for name in candidates if columns.distinct_count(rows, name) == len(rows)]
    return [name for name in unique if cells.numbers_or_none(rows.text(name)) is None] or unique


def _lacks_header(id_column: str, split_column: str, splits: pa.Array) -> bool:
    """Whether what was taken for the header is the first row."""
    first = split_column.strip()
    is_split = first in splits.unique().to_pylist() or split_of_folder(first) is not None or first.isdigit()
    return is_split or re.search(columns.IMAGE_FILE, id_column.strip()) is not None


def read_id_list(path: Path, encoding: str | None = None) -> pa.Array:
    """The ids in a text file that has one on each line."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a text file with one id a line.")
    content = text.read_text(path, text.file_encoding(path, encoding))
    lines = pa.array(content.removeprefix(text.MARK).splitlines(), pa.string())
    return with_slashes(cells.as_text(lines).drop_null())
