"""The `metadata` table of a Hugging Face image folder, in JSON Lines, CSV or Parquet."""

import csv
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq

from geomoat.io.cells import as_array
from geomoat.io.datasets.documents import Record
from geomoat.io.datasets.pairing import read_lines
from geomoat.io.formats import open_source
from geomoat.io.tables.batches import pooled_schema
from geomoat.io.tables.hub_features import class_names, object_classes, with_class_names
from geomoat.model.diagnostics import tell

SUFFIXES = ("jsonl", "csv", "parquet")
_NUMBERS = {r"^-?(0|[1-9]\d{0,17})$": pa.int64(), r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?$": pa.float64()}


class MetadataFile:
    """One metadata table."""

    def __init__(self, path: Path) -> None:
        self.path, self.suffix, self.source = path, path.suffix.lower(), open_source(path)
        self.schema = pq.read_schema(path) if self.suffix == ".parquet" else pa.schema([])
        names = class_names(self.schema, found) if (found := object_classes(self.schema)) else []
        self.object_names = {str(number): name for number, name in enumerate(names)}
        """The class of each number, where the objects have a ClassLabel."""

    def column(self, name: str) -> pa.Array:
        """One column, with a ClassLabel's names in place of its numbers; all null if the file lacks it."""
        if name not in self.source.columns:
            return pa.nulls(len(self.source.read(self.source.columns[:1])))
        return as_array(with_class_names(self.source.read([name])[name], self.schema, name))

    def rows(self) -> list[Record]:
        """The rows, with every value as it is stored."""
        if self.suffix == ".parquet":
            return list(pq.read_table(self.path).to_pylist())
        lines = read_lines(self.path)  # which refuses all but UTF-8, as `datasets` does
        if self.suffix == ".jsonl":
            return [json.loads(line) for line in lines if line]
        return list(self.source.read(self.source.columns).to_pylist())


def pooled_column(files: Sequence[MetadataFile], name: str, length: int) -> pa.Array:
    """One column of all the files, with empty cells up to the length."""
    chunks = [file.column(name) for file in files]
    kind = pooled_schema([pa.schema([(name, chunk.type)]) for chunk in chunks]).field(0).type
    return pa.concat_arrays([*(chunk.cast(kind) for chunk in chunks), pa.nulls(length - sum(map(len, chunks)), kind)])


def write_metadata(splits: Mapping[Path, Sequence[Record]], inputs: Sequence[MetadataFile]) -> None:
    """Write each folder's rows in the first input's form, unless `datasets` could not load them together."""
    suffix = inputs[0].suffix
    if len({file.suffix for file in inputs}) > 1:
        suffix = ".jsonl"
    if suffix == ".parquet":
        schema = pooled_schema([file.schema for file in inputs])
        for folder, rows in splits.items():
            pq.write_table(pa.Table.from_pylist(rows, schema), folder / "metadata.parquet")
        return
    names = list(dict.fromkeys(name for file in inputs for name in file.source.columns))
    for folder, rows in splits.items():
        _write_text(rows, names, folder / f"metadata{suffix}")
    with suppress(pa.ArrowException, OverflowError):  # a column of mixed types, which does not load in the input either
        if len({_inferred(folder / f"metadata{suffix}") for folder in splits}) > 1:
            _replace_with_parquet(splits, suffix)


def _write_text(rows: Sequence[Record], names: Sequence[str], path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in rows)
        else:
            writer = csv.DictWriter(file, names, lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


def _inferred(path: Path) -> object:
    """The types that `datasets` will find in a text file. It refuses splits that differ in them."""
    if path.suffix == ".jsonl":
        return _unordered(pa.struct(pyarrow.json.read_json(path).schema))
    table = pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True))
    return tuple(map(_type_in_pandas, table.columns))


def _unordered(kind: pa.DataType) -> object:
    """A value for comparing types without regard to the order of their fields."""
    if pa.types.is_struct(kind):
        return frozenset((field.name, _unordered(field.type)) for field in kind)
    return ("list", _unordered(kind.value_type)) if pa.types.is_list(kind) else kind


def _type_in_pandas(column: pa.ChunkedArray) -> pa.DataType:
    if pa.types.is_null(column.type) or (pa.types.is_integer(column.type) and column.null_count):
        return pa.float64()
    return pa.string() if pa.types.is_temporal(column.type) else column.type


def _replace_with_parquet(splits: Mapping[Path, Sequence[Record]], suffix: str) -> None:
    table = pa.Table.from_struct_array(pa.array(list(chain.from_iterable(splits.values()))))
    if suffix == ".csv":
        table = pa.table(list(map(_typed, table.columns)), table.column_names)
    starts = accumulate(map(len, splits.values()), initial=0)
    for (folder, rows), start in zip(splits.items(), starts, strict=False):
        pq.write_table(table.slice(start, len(rows)), folder / "metadata.parquet")
    for folder in splits:
        (folder / f"metadata{suffix}").unlink()
    tell(
        f"Each split has a metadata.parquet in place of metadata{suffix}. A column is empty or whole in only some "
        "splits, so `datasets` would infer different types from text and refuse to load them."
    )


def _typed(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """A text column as numbers, if no digit would be lost. Empty cells become null."""
    texts = pc.if_else(pc.equal(texts, ""), None, texts)
    fitting = (kind for pattern, kind in _NUMBERS.items() if pc.all(pc.match_substring_regex(texts, pattern)).as_py())
    return texts.cast(next(fitting, texts.type))
