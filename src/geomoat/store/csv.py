"""CSV files: exact ones for programs, and guarded ones for people, who open them in spreadsheets."""

import csv
import io
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

FORMULA = r"^(\s*[=+\-@]|[\t\r])"
NUMBER = r"^[+-]?\d+(\.\d+)?$"


def write_exact(table: pa.Table, path: Path) -> None:
    """Write a table with every value as it is, in quotes only if some value needs them."""
    try:
        _write(table, path, "none")
    except pa.ArrowInvalid:  # a value has a comma, a quote or a line break; Arrow quotes all text or none
        _write(table, path, "needed")


def write_for_reading(table: pa.Table, path: Path) -> None:
    """Write a table for a spreadsheet, in which no text can run as a formula."""
    names = _escape_formulas(pa.array(table.column_names, pa.string())).to_pylist()
    write_exact(pa.table([_escape_formulas(column) for column in table.columns], names), path)


def read_assignments(manifest: Path) -> pa.Table | None:
    """The id, split and kind of a manifest that is still in the form that geomoat gave it."""
    columns = dict.fromkeys(("id", "split", "kind"), pa.string())
    convert = pyarrow.csv.ConvertOptions(
        column_types=columns, include_columns=list(columns), include_missing_columns=True
    )
    try:
        table = pyarrow.csv.read_csv(manifest, None, pyarrow.csv.ParseOptions(newlines_in_values=True), convert)
    except (pa.ArrowException, FileNotFoundError):
        return None
    return None if table["id"].null_count or table["split"].null_count else table


def _write(table: pa.Table, path: Path, quoting: str) -> None:
    header = io.StringIO()
    csv.writer(header).writerow(table.column_names)
    with pa.OSFile(str(path), "wb") as file:
        file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting, batch_size=16_384)
        pyarrow.csv.write_csv(table, file, options)


def _escape_formulas(column: pa.Array) -> pa.Array:
    """The column with an apostrophe before any text that a spreadsheet would run as a formula."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if kind not in (pa.string(), pa.large_string()):
        return column
    text = column.cast(kind)
    formula = pc.and_not(pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, NUMBER))
    return pc.if_else(formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)
