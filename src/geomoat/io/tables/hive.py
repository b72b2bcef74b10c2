"""Hive partitions: columns whose values are the names of folders, as in label=oak/year=2021/part-0.parquet."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TypeAlias, TypeVar
from urllib.parse import unquote

import pyarrow as pa

PartitionValues: TypeAlias = Mapping[str, pa.Scalar]
"""The columns that a file's folders give to each of its rows."""
Rows = TypeVar("Rows", pa.Table, pa.RecordBatch)

_FOLDER = re.compile(r"([^=]+)=(.*)", re.DOTALL)
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NULLS = ("__HIVE_DEFAULT_PARTITION__", "NULL")


def partitions(root: Path, files: Sequence[Path], stored: Sequence[Collection[str]]) -> list[PartitionValues]:
    """Each file's partition values, except for the columns that it stores itself. Codes such as 0081 stay text."""
    found = [
        {name: text for name, text in _folder_values(root, file).items() if name not in own}
        for file, own in zip(files, stored, strict=True)
    ]
    textual = {name for each in found for name, text in each.items() if text and not _WHOLE_NUMBER.fullmatch(text)}
    numeric = {name for each in found for name, text in each.items() if text} - textual

    def scalar(name: str, text: str | None) -> pa.Scalar:
        if name in numeric:
            return pa.scalar(int(text) if text else None, pa.int64())
        return pa.scalar(text, pa.string())

    return [{name: scalar(name, text) for name, text in each.items()} for each in found]


def _folder_values(root: Path, file: Path) -> dict[str, str | None]:
    """The name=value pairs in a file's folders. Those just above the root count too: it may be one partition."""
    home = file.parent if file == root else root
    above = reversed(list(takewhile(_FOLDER.fullmatch, reversed(home.parts))))
    matches = filter(None, map(_FOLDER.fullmatch, (*above, *file.parent.relative_to(home).parts)))
    return {unquote(each[1]): None if each[2] in _NULLS else unquote(each[2]) for each in matches}


def with_partition(rows: Rows, partition: PartitionValues) -> Rows:
    """The rows, with a constant column for each partition value."""
    for name, value in partition.items():
        rows = rows.append_column(name, pa.repeat(value, rows.num_rows))
    return rows
