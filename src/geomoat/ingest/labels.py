"""Read a column of classes, in which a row may have one, none or a list."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.io import cells
from geomoat.io.cells import Column
from geomoat.model.arrays import Ints

PLURAL = r"(labels|classes|categories|_names|_ids)$"
"""In text under such a name, `oak;fir` is two classes."""
SHORTEST_MULTI_HOT = 3
_MEMBER = r"""'([^']*)'|"([^"]*)"|([^,\s][^,]*)"""


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def members(column: Column) -> tuple[Ints, pa.Array]:
    """The row of every value, and the values, of a column in which a row may hold a list."""
    column = cells.as_array(column)
    if not is_list(column.type):
        return np.arange(len(column)), cells.as_names(column)
    lengths = pc.list_value_length(column).fill_null(0)
    return np.arange(len(column)).repeat(lengths), cells.as_names(column.flatten())


def classes_in(name: str, column: Column) -> tuple[Ints | None, pa.Array]:
    """The row of every class in a column, and the classes. The rows are None if each holds at most one class.

    In multi-hot vectors, a class is named by its position.
    """
    if not is_list(column.type):
        names = cells.as_names(column)
        is_plural = bool(re.search(PLURAL, cells.header_key(name)))
        list_marks = "[;|," if is_plural else "["
        if not any(cells.may_contain(names, mark) for mark in list_marks):
            return None, names
        encoded = names.dictionary_encode()
        lists = [_parse_list(text, is_plural) for text in encoded.dictionary.to_pylist()]
        column = pa.array(lists, pa.list_(pa.string())).take(encoded.indices)
    row, names = members(column)
    shortest, longest = (length.as_py() or 0 for length in pc.min_max(pc.list_value_length(column)).values())
    if SHORTEST_MULTI_HOT <= shortest == longest and set(names.unique().to_pylist()) <= {"0", "1", "false", "true"}:
        ones = np.flatnonzero(pc.is_in(names, pa.array(["1", "true"])))
        return row[ones], pa.array(ones % longest).cast(pa.string())
    return row, names


def _parse_list(text: str, is_plural: bool) -> list[str]:
    """The members of a list as JSON, Python or NumPy prints it, or with separators if the column's name is plural."""
    if text.startswith("[") and text.endswith("]"):
        inside = text[1:-1]
        if re.fullmatch(r"[\d\s.]*", inside):
            return inside.split()
        try:
            return [str(member) for member in json.loads(text) if member is not None]
        except (ValueError, RecursionError):
            return ["".join(found) for found in re.findall(_MEMBER, inside)]
    return re.split("[;|,]", text) if is_plural else [text]
