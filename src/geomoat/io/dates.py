"""Parsing dates and times in the forms and languages in which people write them."""

import re
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.model.arrays import Floats

ORDERS = {"day_first": "dmy", "month_first": "mdy", "year_first": "ymd"}
"""The ways to read three numbers such as 01/02/03."""
EARLIEST_SHORT_YEAR = 69
"""69 is 1969 and 68 is 2068, as in POSIX."""

_MONTHS = (
    "january januar janvier enero janeiro gennaio januari",
    "february februar février febrero fevereiro febbraio februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maio maggio mei",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août agosto augustus",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dezembro dicembre",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* )?"
# Only the months' letters: with all of Unicode's, compiling the pattern takes longer than reading a small table.
_LETTERS = "".join(sorted(set(filter(str.isalpha, "".join(_MONTHS)))))
_FIELD = rf"(?:\d\d?(?:st|nd|rd|th)?|(?:1[6-9]|20)\d\d|[{_LETTERS}]{{3,10}})"
_BETWEEN = r"[ ./:,_年月-]+(?:of |de )?"
_PACKED = r"(?:19|20)\d\d[01]\d[0-3]\d|\d\d?[a-z]{3}\d\d(?:\d\d)?"
_DAY = rf"{_WEEKDAY}(?P<day>{_FIELD}(?:{_BETWEEN}{_FIELD}){{1,2}}?|{_PACKED})[.日]?"
_CLOCK = r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>[ap]\.?m\.?)?"
_ZONE = r"(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
_DATE_TIME = rf"^{_DAY}(?:(?:t|,? (?:at )?){_CLOCK} ?{_ZONE})?$"


class Dates(NamedTuple):
    """The possible readings of a column of dates."""

    readings: dict[str, pa.Array]
    """For each order that fits the texts, ISO text such as 2021-06, 2021-06-13 or 2021-06-13 09:30:00.000000.

    It sorts by time, and is null for a text that is no date. If the readings differ, the texts are ambiguous.
    """
    is_mixed: bool = False
    """Whether no order fits all the dates. Each reading then takes another order where its own does not fit."""


def read_dates(texts: pa.Array, in_utc: bool = False) -> Dates:
    """Parse a column's distinct texts as dates. Times stay local unless `in_utc` is set.

    Pass all the texts at once: one such as 13/06/2021 settles the order of day and month for the others.
    """
    try:
        texts.slice(0, 100).cast(pa.timestamp("us"))  # Arrow is slow to give up on a long column
        return Dates(dict.fromkeys(ORDERS, _iso(texts.cast(pa.timestamp("us")))))
    except pa.ArrowInvalid:
        plain = pc.utf8_lower(texts)
    if pc.match_substring_regex(plain, r"  |[^ -~]").true_count:
        plain = pc.replace_substring_regex(plain, r"\pZ+", " ")
    is_date_like = pc.match_substring_regex(plain, _DATE_TIME).fill_null(False)
    fields = pc.extract_regex(plain.filter(is_date_like), _DATE_TIME)
    days = fields.field("day").dictionary_encode()
    by_order, is_mixed = _days_by_order(days.dictionary.to_pylist())
    clock = pa.array(np.rint(_seconds(fields, in_utc) * 1e6).astype(np.int64)).cast(pa.duration("us"))
    readings = {}
    for order, each in by_order.items():
        read = pa.array(each, pa.string()).take(days.indices)
        is_month = pc.equal(pc.binary_length(read), len("2021-06"))
        moments = pc.add(pc.if_else(is_month, None, read).cast(pa.timestamp("us")), clock)
        found = pc.if_else(is_month, read, _iso(moments))
        readings[order] = pc.replace_with_mask(pa.nulls(len(texts), pa.string()), is_date_like, found)
    return Dates(readings, is_mixed)


def _iso(moments: pa.Array) -> pa.Array:
    """Timestamps as ISO text, without the time where it is midnight."""
    texts = moments.cast(pa.string())
    return pc.if_else(pc.ends_with(texts, " 00:00:00.000000"), pc.utf8_slice_codeunits(texts, 0, 10), texts)


def _seconds(fields: pa.StructArray, in_utc: bool) -> Floats:
    """The time of day, in seconds since midnight."""

    def number(name: str) -> Floats:
        digits = pc.ascii_lpad(pc.replace_substring(fields.field(name), ",", "."), 1, "0")
        return np.asarray(digits.cast(pa.float64()))

    is_am, is_pm = (np.asarray(pc.starts_with(fields.field("half"), half)) for half in "ap")
    hours = np.where(is_am | is_pm, number("hour") % 12 + 12 * is_pm, number("hour"))
    utc_offset = np.where(pc.equal(fields.field("sign"), "-"), -1, 1) * (60 * number("hours") + number("minutes"))
    return np.asarray(3600 * hours + 60 * (number("minute") - utc_offset * in_utc) + number("second"))


def _days_by_order(texts: list[str]) -> tuple[dict[str, list[str | None]], bool]:
    """The ISO days under each order that fits all the texts, and whether none does (see `Dates.is_mixed`)."""
    read = {order: [_day(text, places) for text in texts] for order, places in ORDERS.items()}
    # 13/06/21 could also be a day of 2013. That order is ruled out if it would scatter the days over more years.
    years_if_last = [day[:4] for day in read["day_first"] + read["month_first"] if day]
    years_if_first = [day[:4] for day in read["year_first"] if day]
    if 2 * len(years_if_last) >= len(years_if_first) and len(set(years_if_first)) > len(set(years_if_last)):
        del read["year_first"]
    any_day = [next(filter(None, days), None) for days in zip(*read.values(), strict=True)]
    if fitting := {order: days for order, days in read.items() if days.count(None) == any_day.count(None)}:
        return fitting, False
    return {order: [own or other for own, other in zip(read[order], any_day, strict=True)] for order in read}, True


def _day(text: str, places: str) -> str | None:
    """A day or a month as ISO text, or None. `places` orders the fields unless a long year or a month's name does."""
    fields = re.findall(r"\d+|[^\W\d_]{3,}", re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text))
    has_year_first = len(fields[0]) == 4 and fields[0].isdecimal()
    if len(fields) == 2:
        places = "ym" if has_year_first else "my"
    elif has_year_first:
        places = "ymd"
    elif not (fields[0] + fields[1]).isdecimal():
        places = "dmy" if fields[0].isdecimal() else "mdy"
    by_place = dict(zip(places, fields, strict=True))
    year, month, day = by_place["y"], by_place["m"], by_place.get("d")
    is_short_year = len(year) == 2 and day is not None
    if not (len(year) == 4 or is_short_year) or (":" in text and not has_year_first):
        return None
    try:
        full_year = int(year)
        if is_short_year:
            full_year += 1900 if full_year >= EARLIEST_SHORT_YEAR else 2000
        iso = date(full_year, _month(month), int(day or 1)).isoformat()
    except ValueError:
        return None
    return iso if day else iso[:7]


def _month(text: str) -> int:
    """A month's number, from its digits or the start of its name; 0 for any other word."""
    if text.isdecimal():
        return int(text)
    months = [number for number, names in enumerate(_MONTHS, 1) if f" {text}" in f" {names}"]
    return months[0] if len(months) == 1 else 0
