"""Dates as people write them, and --where on them."""

import pandas as pd
import pyarrow as pa
import pytest
from support.table_builders import read

from geomoat.io.dates import read_dates
from geomoat.model.errors import InputError, UnclearInputError

DAYS = pd.date_range("2020-01-13", periods=60, freq="11D")
FORMS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%m/%d/%y", "%d-%b-%y", "%d%b%Y"),
    *("%d %B %Y", "%A, %B %d, %Y", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%Y:%m:%d %H:%M:%S"),
    "%Y-%m-%dT%H:%M:%S+02:00",
]


def chosen(days, condition):
    table = pd.DataFrame({"id": [f"{n:02}" for n in range(len(days))], "day": days})
    return [int(id) for id in read(table, where=condition).ids.to_pylist()]


def where(flags):
    return flags.nonzero()[0].tolist()


@pytest.mark.parametrize("form", FORMS)
def test_dates_are_compared_by_time(form):
    assert chosen(DAYS.strftime(form), "day > '2021-01-01'") == where(DAYS > "2021-01-01")


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("'2021-01-01' <= DAY -- new", DAYS >= "2021-01-01"),
        ("\"day\" < '02/03/2021'", DAYS < "2021-03-02"),
        ("day not between '2020-06-01' and date '2021-01-01'", (DAYS < "2020-06-01") | (DAYS > "2021-01-01")),
        ("day >= '2021'", DAYS.year == 2021),
        ("year(day) = 2021 and extract(month from day) < 4", (DAYS.year == 2021) & (DAYS.month < 4)),
        ("day::date > '2021-01-01' and day like '%/03/%'", (DAYS.year == 2021) & (DAYS.month == 3)),
        ("day in ('2020-01-13', '24/01/2020')", DAYS < "2020-01-25"),
        ("day = '13/01/2020' or id = '(day > ''x'')'", DAYS == "2020-01-13"),
        ("strptime(day, '%d/%m/%Y') > '2021-01-01' and day <> 'x'", DAYS > "2021-01-01"),
    ],
)
def test_conditions_on_dates_and_on_their_text(condition, expected):
    assert chosen(DAYS.strftime("%d/%m/%Y"), condition) == where(expected)


def test_ambiguous_dates_are_refused_only_where_it_matters():
    days = ["01/02/2021", "03/01/2021", "05/06/2020"]
    assert chosen(days, "day >= '2021-01-01'") == [0, 1]
    assert chosen(days, "day = '01/02/2021'") == [0]
    with pytest.raises(UnclearInputError, match="column 'day': the date '01/02/2021'") as refusal:
        chosen(days, "day > '2021-01-15'")
    assert [chosen(days, choice["where"]) for choice in refusal.value.choices] == [[0], [1]]


@pytest.mark.parametrize(
    ("days", "condition", "message"),
    [
        (["13/01/2021", "14/01/2021", "31/02/2021"], "day between '2021-01-01' and '2021-12-31'", "row 3.*not a date"),
        (["13/01/2021", "01/14/2021", "02/01/2021"], "day < '2021-01-20'", "'02/01/2021' can be read"),
        (["21-06-13", "21-06-15", "21-06-17"], "day > '2021-06-14'", "more than one way"),
        (["2021-01-05", "2021-03-01"], "day > '01/02/2021'", "A date in where="),
        (["2021-01-05", "2021-03-01"], "day > 'spring'", "Write a date"),
        (["13/01/2021"], "month_first(day) > '2021-01-01'", "does not hold such dates"),
    ],
)
def test_what_cannot_be_compared_is_named(days, condition, message):
    with pytest.raises(InputError, match=message):
        chosen(days, condition)


def test_missing_dates_meet_no_comparison():
    days = ["13/01/2021", "NA", None, "lost", "2021-02-01", "1 März 2021"]
    assert chosen(days, "day <> 'lost' and day > '2021-01-20'") == [4, 5]
    assert chosen(days, "day = '2021-01-13'") == [0]


def test_codes_that_look_like_dates_are_equal_only_as_text():
    assert chosen(["1-13-03", "13-1-03", "2-1-03"], "day = '1-13-03'") == [0]


def test_times_and_zones():
    texts = pa.array(["13 June 2021 12:05 am", "2021-06-13T01:30:15.5+02:00", "Jun 2021", "10:30:15", "plot 7", None])
    local, utc = (read_dates(texts, in_utc).readings["day_first"].to_pylist() for in_utc in (False, True))
    assert local == ["2021-06-13 00:05:00.000000", "2021-06-13 01:30:15.500000", "2021-06", None, None, None]
    assert utc[1] == "2021-06-12 23:30:15.500000"
