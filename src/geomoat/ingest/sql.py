"""The two jobs done by DuckDB: the user's --where, and the hash that names a row."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.ingest.conditions import DateColumn, Rewritten, with_order
from geomoat.ingest.ids import with_slashes
from geomoat.ingest.items import encode
from geomoat.ingest.rows import Part, Rows
from geomoat.io import cells
from geomoat.io.cells import Column
from geomoat.io.dates import ORDERS
from geomoat.model.arrays import Flags
from geomoat.model.diagnostics import listing, option
from geomoat.model.errors import InputError, UnclearInputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

HASH_DIGITS = 16
_SPELLED_NUMBER = r"^-?(0|[1-9]\d{0,14})([.,]\d+)?([eE][+-]?\d{1,2})?$"


def _database() -> "DuckDBPyConnection":
    """One that can reach no file and no network."""
    import duckdb

    switched_off = ("enable_external_access", "autoinstall_known_extensions", "autoload_known_extensions")
    settings: dict[str, Any] = dict.fromkeys(switched_off, False) | {"lock_configuration": True, "threads": 1}
    return duckdb.connect(config=settings)


def _evaluated(expression: str, table: pa.Table) -> Column:
    import duckdb

    with _database() as database:
        return pa.table(database.from_arrow(table).select(duckdb.SQLExpression(expression))).column(0)


def _printed(expression: str) -> str:
    """An expression in the one form in which DuckDB prints it, however it was typed."""
    import duckdb

    query = f"SELECT {duckdb.SQLExpression(expression)}"
    with _database() as database:
        printed = database.execute("SELECT json_deserialize_sql(json_serialize_sql(?::VARCHAR))", [query]).fetchall()
    return str(printed[0][0]).removeprefix("SELECT ")


def meeting(part: Part, condition: str) -> Flags:
    """Which rows meet an SQL condition. A row for which it is unknown does not."""
    import duckdb

    known = part.plain
    named = [name for name in known if re.search(rf"(?<!\w){re.escape(name.strip())}(?!\w)", condition, re.IGNORECASE)]
    columns: dict[str, Column] = {}
    dates: dict[str, DateColumn] = {}
    for name in sorted(named, key=lambda name: name.strip() not in condition):  # SQL cannot tell xmin from Xmin
        if (key := name.strip().lower()) not in columns:
            columns[key] = part.converted(name, _typed)
            if cells.is_text(columns[key]) and (dated := DateColumn.of(name, columns[key], condition)):
                dates[key] = dated
        elif name.strip() in condition:
            raise InputError(
                f"{option('where')} cannot tell {name!r} from the column that differs only in case. Rename one."
            )

    def met(sql: str, more: Mapping[str, Column]) -> Flags:
        answers = _evaluated(sql, pa.table({" ": pa.nulls(len(part), pa.int8()), **columns, **more}))
        if answers.type != pa.bool_() or len(answers) != len(part):
            raise InputError(f"{option('where', condition)}: expected a condition on each row, such as 'year > 2018'.")
        return np.asarray(answers.fill_null(False).to_numpy())

    try:
        return _meeting_by_date(part, _printed(condition), dates, met) if dates else met(condition, {})
    except (duckdb.Error, OSError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{option('where', condition)}: {cause} {part.source} has {listing(known, 12)}.") from error


def _meeting_by_date(
    part: Part, printed: str, dates: Mapping[str, DateColumn], met: Callable[[str, Mapping[str, Column]], Flags]
) -> Flags:
    """The answer must be the same in whichever order the dates are read, and whatever a text that is none means."""
    first, *others = {each.sql: each for each in (Rewritten(printed, dates, order) for order in ORDERS)}.values()
    answer = met(first.sql, first.dates())
    for other in others:
        if (differs := met(other.sql, other.dates()) != answer).any():
            raise _ambiguous(part, printed, dates, int(differs.argmax()))
    for column, _ in first.used.values():
        if (unread := np.asarray(column.unread())).any():
            answers = np.array([met(first.sql, first.dates(stand_in)) for stand_in in first.stand_ins()])
            if (matters := unread & (answers != answers[0]).any(axis=0)).any():
                row = int(matters.argmax())
                raise InputError(
                    f"{part.place(row)}, column {column.name!r}: {column.texts[row].as_py()[:60]!r} is not a date, "
                    f"so {option('where')} cannot compare it. Correct or empty it."
                )
            answer = np.where(unread, answers[0], answer)
    return answer


def _ambiguous(part: Part, printed: str, dates: Mapping[str, DateColumn], row: int) -> InputError:
    unclear = {key: column for key, column in dates.items() if column.is_ambiguous()}
    if not unclear:
        return InputError(f"A date in {option('where')} can be read in more than one way. Write it as in '2021-06-30'.")
    column = next(iter(unclear.values()))
    return UnclearInputError(
        f"{part.place(row)}, column {column.name!r}: the date {column.texts[row].as_py()!r} can be read in more than "
        "one way, and the other rows do not settle which.",
        *({"where": with_order(printed, unclear, order)} for order in column.readings),
    )


def _typed(column: Column) -> Column:
    """Text that spells numbers becomes numbers, but not ids such as 0001."""
    if not cells.is_text(column):
        return column
    text = cells.as_text(column)
    numbers = None if pc.match_substring_regex(text, r"^(0\d|\d{16})").true_count else cells.numbers_or_none(text)
    if numbers is None:
        return text
    typed = pa.array(numbers, from_pandas=True)
    return typed.cast(pa.int64()) if np.nanmax(np.abs(numbers)) < 2**53 and cells.are_whole(numbers) else typed


def row_hashes(rows: Rows, ignored: Collection[str]) -> pa.Array:
    """An id for each row that depends on its values alone, with a counter for rows that are alike."""
    hashes = cells.whole(pa.chunked_array([_hashes(part, ignored) for part in rows.parts]))
    distinct, codes = encode(hashes)
    if len(distinct) == len(hashes):
        return hashes
    order, repeat = np.argsort(codes, kind="stable"), np.empty(len(codes), np.int64)
    repeat[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    counters = pa.array(repeat + 1, mask=repeat == 0).cast(pa.string())
    return pc.binary_join_element_wise(hashes, counters, "-", null_handling="skip")


def _hashes(part: Part, ignored: Collection[str]) -> pa.Array:
    skipped = {part.find(name) for name in ignored}
    plain = [name for name in part.plain if name not in skipped]
    values = [
        part.converted(name, _spelling) for name in sorted(plain, key=lambda name: (cells.header_key(name), name))
    ]
    nothing = pa.repeat("", len(part))
    table = {"cells": pc.binary_join_element_wise(nothing, *values, "\x1f", null_handling="skip"), "shape": nothing}
    geometry = part.source.layout.options.get("geometry")
    if isinstance(geometry, str) and geometry not in plain:
        table["shape"] = cells.whole(part.column(geometry))
    # The letter keeps spreadsheets from taking an id such as 12e34 for a number.
    hashed = _evaluated(f"'r' || left(md5(cells || coalesce(md5(shape), '')), {HASH_DIGITS})", pa.table(table))
    return cells.whole(hashed.cast(pa.string()))


def _spelling(column: Column) -> pa.Array:
    """Text in which 1,50 and 1.5 are alike, so that saving a table again keeps its ids."""
    encoded = cells.as_text(column).dictionary_encode()
    text = encoded.dictionary
    numbers = pc.if_else(pc.match_substring_regex(text, _SPELLED_NUMBER), pc.replace_substring(text, ",", "."), None)
    return pc.coalesce(numbers.cast(pa.float64()).cast(pa.string()), cells.composed(with_slashes(text))).take(
        encoded.indices
    )
