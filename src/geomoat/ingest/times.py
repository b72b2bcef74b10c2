"""A column as times: dates as people write them, or plain numbers such as years and frame numbers."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.ingest.items import Items
from geomoat.ingest.rows import Rows
from geomoat.io import cells
from geomoat.io.dates import read_dates
from geomoat.model.arrays import Flags, Floats
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError
from geomoat.model.times import Times

_COMPARISONS = {"<": pc.less, "<=": pc.less_equal, ">": pc.greater, ">=": pc.greater_equal}
_YEAR_LAST = r"^([0-3]?\d)([0-3]\d)((?:19|20)\d\d)$"
"""As in 28012019, which as a number would sort by its day."""
_DAY, _MONTH = r"(0[1-9]|[12]\d|3[01])", r"(0[1-9]|1[0-2])"
_DAY_OR_MONTH_FIRST = rf"^(({_DAY}{_MONTH}|{_MONTH}{_DAY}|[1-9]{_MONTH})\d\d|{_DAY}\.{_MONTH})$"
"""Such as 280119 and 28.01, which as numbers are in another order than as dates."""


def read_times(rows: Rows, items: Items, name: str) -> Times:
    """Each item's first and last time. Every row must have one, since an unknown time could lie in any period."""
    encoded = rows.text(name).dictionary_encode()
    try:
        moments, are_dates = _moments(encoded.dictionary)
    except cells.CellError as error:
        row = pc.index(encoded.indices, error.row).as_py()
        raise InputError(f"{rows.place(row)}, column {name!r}: {error.complaint}.") from error
    of_row = np.append(moments, np.nan)[encoded.indices.fill_null(-1).to_numpy()]
    if (is_unknown := ~np.isfinite(of_row)).any():
        raise InputError(
            f"{rows.place(int(is_unknown.argmax()))}: {name} is missing, so the row belongs to no period "
            f"({is_unknown.sum():,} in all). Fill it in, or leave such rows out with {option('where')}."
        )
    first, last = np.full(len(items), np.inf), np.full(len(items), -np.inf)
    np.minimum.at(first, items.of_row, of_row)
    np.maximum.at(last, items.of_row, of_row)
    return Times(first, last, are_dates)


def compared(texts: pa.Array, operator: str, bound: str) -> Flags:
    """Which texts compare so with the bound, as dates or else as numbers. A missing one does not.

    A year, a month or a day stands for all of it: '<= 2020' holds to the end of December. Raises CellError.
    """
    encoded = texts.dictionary_encode()
    if _iso_dates(encoded.dictionary) is None:
        values, limit = cells.as_numbers(encoded.dictionary), cells.as_numbers(pa.array([bound]))[0]
    else:
        is_year = len(bound) == 4 and bound.isdecimal()
        dates = _iso_dates(pa.concat_arrays([encoded.dictionary, pa.array([] if is_year else [bound], texts.type)]))
        if dates is None or (limit := bound if is_year else dates[-1].as_py()) is None:
            raise cells.CellError(0, f"{bound!r} is not a date")
        values = pc.utf8_slice_codeunits(dates[: len(encoded.dictionary)], 0, len(limit))
    return np.asarray(_COMPARISONS[operator](values, limit).take(encoded.indices).fill_null(False))


def falls_within(texts: pa.Array, periods: Iterable[str]) -> Flags:
    """Which texts are dates in one of these years, months or days. None is, unless the column holds dates."""
    found = np.zeros(len(texts), bool)
    for period in periods:
        with suppress(cells.CellError):
            if any(map(str.isdecimal, period)) and _iso_dates(texts.unique().drop_null()) is not None:
                found |= compared(texts, ">=", period) & compared(texts, "<=", period)
    return found


def _moments(texts: pa.Array) -> tuple[Floats, bool]:
    """Distinct texts as `Times` holds them, and whether they are dates."""
    if (dates := _iso_dates(texts)) is None:
        if pc.all(pc.match_substring_regex(texts, _DAY_OR_MONTH_FIRST)).as_py():
            raise cells.CellError(0, f"{texts[0].as_py()!r} may be a date or a number; write dates as 2021-06-30")
        return cells.as_numbers(texts), False
    days = pc.replace_substring_regex(dates, r"^(\d{4}-\d\d)$", r"\1-01")
    return np.asarray(days.cast(pa.timestamp("us")).cast(pa.int64()).cast(pa.float64(), safe=False)) / 1e6, True


def _iso_dates(texts: pa.Array) -> pa.Array | None:
    """Distinct texts as ISO dates in UTC, or None if they are plain numbers. Raises CellError if they are neither."""
    readings, is_mixed = read_dates(pc.replace_substring_regex(texts, _YEAR_LAST, r"\1/\2/\3"), in_utc=True)
    first, *others = readings.values()
    is_missing = pc.is_in(pc.utf8_lower(texts), pa.array(cells.NO_NUMBER, texts.type))
    if (at := pc.index(pc.and_not(first.is_null(), is_missing), True).as_py()) >= 0:
        if cells.numbers_or_none(texts) is not None or first.null_count == len(texts):
            return None
        raise cells.CellError(at, f"{texts[at].as_py()[:60]!r} is not a date; write it as 2021-06-30")
    for other in others:
        if (at := pc.index(pc.not_equal(first, other), True).as_py()) >= 0:
            doubt = f"{texts[at].as_py()!r} may be {first[at].as_py()[:10]} or {other[at].as_py()[:10]}"
            raise cells.CellError(at, f"{doubt}; write the dates year first, as 2021-06-30")
    if is_mixed:
        raise cells.CellError(0, "some dates have the day first and some the month; write them as 2021-06-30")
    return first
