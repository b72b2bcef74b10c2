"""Hive partitions: columns whose values are the names of folders, as in label=oak/year=2021/part-0.parquet."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TypeAlias, TypeVar
from urllib.parse import unquote

import pyarrow as pa

Partition: TypeAlias = Mapping[str, pa.Scalar]
"""The columns that a file's folders give to each of its rows."""
Rows = TypeVar("Rows", pa.Table, pa.RecordBatch)

_FOLDER = re.compile(r"([^=]+)=(.*)", re.DOTALL)
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NULLS = ("__HIVE_DEFAULT_PARTITION__", "NULL")


def partitions(root: Path, files: Sequence[Path], stored: Sequence[Collection[str]]) -> list[Partition]:
    """Each file's partition, less the columns that it stores. Codes such as 0081 stay text."""
    found = [
        {name: text for name, text in _texts(root, file).items() if name not in own}
        for file, own in zip(files, stored, strict=True)
    ]
    textual = {name for each in found for name, text in each.items() if text and not _WHOLE_NUMBER.fullmatch(text)}
    numeric = {name for each in found for name, text in each.items() if text} - textual
    return [
        {
            name: pa.scalar(int(text) if text else None, pa.int64())
            if name in numeric
            else pa.scalar(text, pa.string())
            for name, text in each.items()
        }
        for each in found
    ]


def _texts(root: Path, file: Path) -> dict[str, str | None]:
    """The folders below the root count, and those straight above it, since the user may name single partitions."""
    home = file.parent if file == root else root
    above = reversed(list(takewhile(_FOLDER.fullmatch, reversed(home.parts))))
    matches = filter(None, map(_FOLDER.fullmatch, (*above, *file.parent.relative_to(home).parts)))
    return {unquote(each[1]): None if each[2] in _NULLS else unquote(each[2]) for each in matches}


def with_partition(rows: Rows, partition: Partition) -> Rows:
    for name, value in partition.items():
        rows = rows.append_column(name, pa.repeat(value, rows.num_rows))
    return rows
