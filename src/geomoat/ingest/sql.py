"""Evaluate the SQL condition of --where on the rows, with DuckDB."""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.ingest.conditions import DateColumn, DateCondition, with_order
from geomoat.ingest.rows import Part
from geomoat.io import cells
from geomoat.io.cells import Column
from geomoat.io.dates import ORDERS
from geomoat.model.arrays import Flags
from geomoat.model.diagnostics import listing, option
from geomoat.model.errors import InputError, UnclearInputError, import_extra

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def _database() -> "DuckDBPyConnection":
    """A connection that can reach no file and no network."""
    import duckdb

    switched_off = ("enable_external_access", "autoinstall_known_extensions", "autoload_known_extensions")
    config: dict[str, Any] = dict.fromkeys(switched_off, False) | {"lock_configuration": True, "threads": 1}
    return duckdb.connect(config=config)


def _evaluate(expression: str, table: pa.Table) -> Column:
    """The value of an SQL expression for each row of a table."""
    import duckdb

    with _database() as database:
        return pa.table(database.from_arrow(table).select(duckdb.SQLExpression(expression))).column(0)


def _normalised(expression: str) -> str:
    """An expression in the one form in which DuckDB prints it, however it was typed."""
    import duckdb

    query = f"SELECT {duckdb.SQLExpression(expression)}"
    with _database() as database:
        normalised = database.execute("SELECT json_deserialize_sql(json_serialize_sql(?::VARCHAR))", [query]).fetchall()
    return str(normalised[0][0]).removeprefix("SELECT ")


def rows_meeting(part: Part, condition: str) -> Flags:
    """Which rows meet an SQL condition. A row for which it is unknown does not."""
    duckdb = import_extra("duckdb", "sql")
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
        answers = _evaluate(sql, pa.table({" ": pa.nulls(len(part), pa.int8()), **columns, **more}))
        if answers.type != pa.bool_() or len(answers) != len(part):
            raise InputError(f"{option('where', condition)}: expected a condition on each row, such as 'year > 2018'.")
        return np.asarray(answers.fill_null(False).to_numpy())

    try:
        return _rows_meeting_by_date(part, _normalised(condition), dates, met) if dates else met(condition, {})
    except (duckdb.Error, OSError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{option('where', condition)}: {cause} {part.source} has {listing(known, 12)}.") from error


def _rows_meeting_by_date(
    part: Part, normalised: str, dates: Mapping[str, DateColumn], met: Callable[[str, Mapping[str, Column]], Flags]
) -> Flags:
    """Which rows meet a condition on text columns of dates.

    The answer must depend neither on the order of day, month and year, nor on the meaning of text that is no date.
    """
    first, *others = {each.sql: each for each in (DateCondition(normalised, dates, order) for order in ORDERS)}.values()
    answer = met(first.sql, first.dates())
    for other in others:
        if (differs := met(other.sql, other.dates()) != answer).any():
            raise _ambiguous_date_error(part, normalised, dates, int(differs.argmax()))
    for column, _ in first.used.values():
        if (unread := np.asarray(column.unread())).any():
            answers = np.array([met(first.sql, first.dates(probe)) for probe in first.probe_dates()])
            if (matters := unread & (answers != answers[0]).any(axis=0)).any():
                row = int(matters.argmax())
                raise InputError(
                    f"{part.place(row)}, column {column.name!r}: {column.texts[row].as_py()[:60]!r} is not a date, "
                    f"so {option('where')} cannot compare it. Correct or empty it."
                )
            answer = np.where(unread, answers[0], answer)
    return answer


def _ambiguous_date_error(part: Part, normalised: str, dates: Mapping[str, DateColumn], row: int) -> InputError:
    unclear = {key: column for key, column in dates.items() if column.is_ambiguous()}
    if not unclear:
        return InputError(f"A date in {option('where')} can be read in more than one way. Write it as in '2021-06-30'.")
    column = next(iter(unclear.values()))
    return UnclearInputError(
        f"{part.place(row)}, column {column.name!r}: the date {column.texts[row].as_py()!r} can be read in more than "
        "one way, and the other rows do not settle which.",
        *({"where": with_order(normalised, unclear, order)} for order in column.readings),
    )


def _typed(column: Column) -> Column:
    """A column with text converted to numbers where it all spells numbers, except for ids such as 0001."""
    if not cells.is_text(column):
        return column
    text = cells.as_text(column)
    numbers = None if pc.match_substring_regex(text, r"^(0\d|\d{16})").true_count else cells.numbers_or_none(text)
    if numbers is None:
        return text
    typed = pa.array(numbers, from_pandas=True)
    return typed.cast(pa.int64()) if np.nanmax(np.abs(numbers)) < 2**53 and cells.are_whole(numbers) else typed
