"""CSV and TSV files. Every value is text, and is written back as it was read, in the same encoding."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from statistics import median_high
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from geomoat.compute.workers import on_threads
from geomoat.io import text
from geomoat.io.cells import may_contain
from geomoat.io.source import Source
from geomoat.io.tables.batches import conformed, pooled_schema, split_batches, with_columns
from geomoat.model.arrays import Ints
from geomoat.model.errors import InputError

SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
SEPARATORS = "\t;,|"
MOST_ROW_BYTES = 16 << 20
BLOCK_BYTES = 2 << 20
"""What one thread parses at a time."""
MOST_COLUMNS = 20_000
SNIFFED_LINES = 60


def header_position(records: Sequence[Sequence[str]]) -> int:
    """How many records stand above the header: empty ones, and titles, which fill far fewer cells than the table."""
    filled = [sum(bool(cell.strip()) for cell in record) for record in records]
    usual = median_high(count for count in filled if count) if any(filled) else 0
    for position, (record, count, following) in enumerate(zip(records, filled, [*filled[1:], 1], strict=True)):
        is_title = count * 2 <= usual or (len(record) < usual and not following)
        if count and not (is_title and record[0].strip()):
            return position
    return 0


def distinct_names(header: Sequence[str], path: Path) -> tuple[str, ...]:
    """The header, with a name for each column that has none."""
    names = tuple(name if name.strip() else f"(column {place})" for place, name in enumerate(header, 1))
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(f"{path} has {times} columns named {name!r}. Rename all but one.")
    if len(names) > MOST_COLUMNS:
        raise InputError(f"{path} has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}.")
    return names


class DelimitedSource(Source):
    """A CSV or TSV file, whose encoding, separator and header row are detected from its content."""

    format = "csv"
    by_column = False
    path: Path

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path, self.encoding = path, text.file_encoding(path, encoding)
        opening = text.read_text(path, self.encoding, 1 << 20)
        self.mark = text.MARK if opening.startswith(text.MARK) else ""
        opening = opening.removeprefix(text.MARK)
        if "\0" in opening:
            raise InputError(f"{path} has zero bytes in it, so it is damaged or is not plain text. Save it as UTF-8.")
        if not opening.strip(SEPARATORS + ' "\r\n'):
            raise InputError(f"{path} holds no table. It needs a header and rows.")
        lines = list(islice(io.StringIO(opening, ""), SNIFFED_LINES))
        readings = {separator: _records(lines, separator) for separator in SEPARATORS}
        best = max(SEPARATORS, key=lambda separator: _agreement(readings[separator].values()))
        self.separator = best if any(_agreement(readings[best].values())) else ","
        records = readings[self.separator]
        if not records:
            raise InputError(f"{path} starts with a cell too long for a header. Look for a quote that is not closed.")
        self.header_line = list(records)[header_position(list(records.values()))]
        self.header = records[self.header_line] or [""]
        self.columns = distinct_names(self.header, path)
        self.schema = pa.schema([(name, pa.string()) for name in self.columns])

    @classmethod
    def open(cls, path: Path, encoding: str | None = None) -> Self | None:
        return cls(path, encoding) if text.format_suffix(path) in SUFFIXES and path.is_file() else None

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Every row but those that are empty or repeat the header."""
        ragged = []

        def on_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
            if not row.text.strip(self.separator + " \t\x1a"):
                return "skip"
            ragged.append(row)
            return "error"

        options = self._options(on_invalid_row, use_threads=False, block_size=MOST_ROW_BYTES)
        try:
            with pyarrow.csv.open_csv(text.open_bytes(self.path), *options) as reader:
                yield from map(self._checked, reader)
        except pa.ArrowInvalid as error:
            if not ragged:
                raise InputError(f"{self.path} has no rows that can be read as CSV: {error}.") from error
            raise InputError(
                f"{self.path}, row {ragged[0].number}: {ragged[0].text[:80]!r} has {ragged[0].actual_columns} cells, "
                f"but the header has {len(self.columns)}. Mend the row, or put quotes around a value that holds "
                f"{self.separator!r}."
            ) from error

    def _options(
        self, on_invalid_row: Callable[[pyarrow.csv.InvalidRow], str] | None = None, **reading: object
    ) -> tuple[pyarrow.csv.ReadOptions, pyarrow.csv.ParseOptions, pyarrow.csv.ConvertOptions]:
        encoding = "utf8" if self.encoding == text.ASCII else self.encoding.name
        return (
            pyarrow.csv.ReadOptions(
                column_names=self.columns, skip_rows=self.header_line, encoding=encoding, **reading
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=True, invalid_row_handler=on_invalid_row
            ),
            pyarrow.csv.ConvertOptions(column_types=self.schema),
        )

    def _checked(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        self._check_quotes(batch)
        return self._without_filler(batch)

    def _check_quotes(self, batch: pa.RecordBatch) -> None:
        """Refuse a stray quote, which would silently merge the rows below it into one cell."""
        if len(self.columns) == 1:
            return
        separator = re.escape(self.separator)
        row = rf"([^{separator}\n]*{separator}){{{min(len(self.columns) - 1, 50)}}}[^\n]*\n"
        for column in batch.columns:
            if may_contain(column, "\n"):
                merged_rows = column.filter(pc.match_substring_regex(column, rf"^[^\n]*\n({row})+[^\n]*$"))
                if len(merged_rows):
                    raise InputError(
                        f"{self.path}: the quote before {merged_rows[0].as_py().splitlines()[0][:60]!r} is not closed "
                        "in its row, so the rows below it are taken for one cell. Close or remove it."
                    )

    def _without_filler(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The batch without the rows that are empty or repeat the header."""
        filler = pa.repeat(True, len(batch))
        for name, column in zip(self.header, batch.columns, strict=True):
            filler = pc.and_(filler, pc.is_in(pc.utf8_trim(column, " \t\ufeff"), pa.array(["", name.strip()])))
            if not filler.true_count:
                return batch
        return batch.filter(pc.invert(filler))

    def read(self, columns: Sequence[str]) -> pa.Table:
        batches: Iterable[pa.RecordBatch]
        try:
            parsed = pyarrow.csv.read_csv(text.open_bytes(self.path), *self._options(block_size=BLOCK_BYTES))
            batches = on_threads(self._checked, parsed.to_batches())
        except pa.ArrowInvalid:  # a ragged or very long row: only a single thread knows its number
            batches = self.batches()
        chosen = [batch.select(list(columns)) for batch in batches]
        return pa.Table.from_batches(chosen, pa.schema([self.schema.field(name) for name in columns]))

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        first = parts[0][0]
        schema = pooled_schema([source.schema for source, _ in parts])
        encoding = text.pooled_encoding(source.encoding for source, _ in parts)
        with ExitStack() as stack:
            writers = {
                split: stack.enter_context(first._writer(folder, split, schema, encoding))
                for split in {split for _, rows in parts for split in rows}
            }
            for source, rows in parts:
                for split, batch in split_batches(source.batches(), rows):
                    writers[split](conformed(batch, schema).columns)

    def write_with(self, columns: Mapping[str, pa.Array], folder: Path, stem: str) -> None:
        batches = with_columns(self.batches(), {name: values.cast(pa.string()) for name, values in columns.items()})
        first = next(batches)
        with self._writer(folder, stem, first.schema, text.pooled_encoding([self.encoding])) as write:
            for batch in chain([first], batches):
                write(batch.columns)

    @contextmanager
    def _writer(
        self, folder: Path, stem: str, schema: pa.Schema, encoding: text.Encoding
    ) -> Iterator[Callable[[Sequence[pa.Array]], None]]:
        """Create a file in this one's dialect, write its header, and yield a function that adds rows."""

        def write(columns: Sequence[pa.Array]) -> None:
            lines = _csv_lines(columns, self.separator)
            try:
                file.write(lines if encoding == text.UTF_8 else str(lines, "utf-8").encode(encoding.name))
            except UnicodeEncodeError as error:
                raise text.unencodable_error(target.name, error) from error

        target = folder / f"{stem}{text.full_suffix(self.path)}"
        with text.create_file(target) as file:
            file.write(self.mark.encode(encoding.name))
            write([pa.array([name]) for name in (*self.header, *schema.names[len(self.header) :])])
            yield write


def _records(lines: Sequence[str], separator: str) -> dict[int, list[str]]:
    """The CSV records by the line on which each ends, up to the first cell that is too long for the csv module."""
    reader, records = csv.reader(lines, delimiter=separator), {}
    with suppress(csv.Error):
        for record in reader:
            records[reader.line_num] = record
    return records


def _agreement(records: Iterable[Sequence[str]]) -> tuple[int, int]:
    """A score for a separator: how many records have the commonest width, and that width. Zero if the width is one."""
    widths = Counter(len(record) for record in records if "".join(record).strip())
    width, count = max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))
    return (count, width) if width > 1 else (0, 0)


def _csv_lines(columns: Sequence[pa.Array], separator: str) -> pa.Buffer:
    """Text columns as CSV lines in UTF-8. Arrow's own writer would put every cell in quotes."""
    cells = [_quoted(column.fill_null(""), separator) for column in columns]
    lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, separator), "", "\n")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()


def _quoted(column: pa.Array, separator: str) -> pa.Array:
    specials = separator + '"\n\r'
    if not any(may_contain(column, character) for character in specials):
        return column
    needs_quotes = pc.match_substring_regex(column, f"[{specials}]")
    inner = pc.replace_substring(column, '"', '""')
    return pc.if_else(needs_quotes, pc.binary_join_element_wise('"', inner, '"', ""), column)
