"""Rewrite an SQL condition so that it compares text columns of dates as dates. Any other use of them stays text."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from geomoat.io import cells
from geomoat.io.dates import ORDERS, read_dates
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError

# These match the SQL that DuckDB prints, in which every comparison stands in brackets of its own.
_STRING = r"'(?:[^']|'')*'"
_NAME = r'"(?:[^"]|"")+"|[^\W\d]\w*'
_ORDERED = rf"\b(?:{'|'.join(ORDERS)})\((?:{_NAME})\)"
_COLUMN = rf"(?:{_ORDERED}|{_NAME})"
_TIME_TYPE = r'"?(?:DATE|DATETIME|TIMESTAMP)"?'
_OPERAND = rf"(?:CAST\({_STRING} AS {_TIME_TYPE}\)|{_STRING}|{_COLUMN})"
_EQUAL = rf"(?:!?= {_OPERAND}|(?:NOT )?IN \({_OPERAND}(?:, {_OPERAND})*\))"
_IN_ORDER = rf"(?:[<>]=? {_OPERAND}|BETWEEN {_OPERAND} AND {_OPERAND})"
_FUNCTION = r'\b(?:year|quarter|month|week|day|dayofyear|hour|date_part|date_trunc|strftime)"?'
_USE = re.compile(
    rf"\({_OPERAND} (?:(?P<equal>{_EQUAL})|(?P<in_order>{_IN_ORDER}))\)"
    rf"|(?P<call>\"?{_FUNCTION}\((?:{_STRING}, )?|CAST\((?={_COLUMN} AS {_TIME_TYPE}\)))(?P<column>{_COLUMN})(?=[,) ])"
    rf"|(?P<ordered>{_ORDERED})|{_STRING}|\"[^\"]*\"",
    re.IGNORECASE,
)
_START_OF_ISO = r"^(\d{4}(-\d\d)?)?$"
_WITH_ZONE = r"(?i):\d\d(\.\d+)? ?(z|utc|gmt|[+-]\d\d(:?\d\d)?)'"


@dataclass(frozen=True, eq=False)
class DateColumn:
    """A column of text that holds dates."""

    name: str
    texts: pa.DictionaryArray
    readings: dict[str, pa.Array]
    """The distinct texts as ISO dates, for each order of day, month and year that fits them."""

    @classmethod
    def of(cls, name: str, texts: pa.Array, condition: str) -> "DateColumn | None":
        """The column as dates, or None unless most rows that have a value have a date."""
        some = texts[:: 1 + len(texts) // 1000].unique()
        if len(some) > 100 and all(each.null_count == len(some) for each in read_dates(some).readings.values()):
            return None  # which spares a pass over millions of ids
        encoded = texts.dictionary_encode()
        distinct = encoded.dictionary
        readings = read_dates(distinct, in_utc=bool(re.search(_WITH_ZONE, condition))).readings
        is_missing = pc.is_in(pc.utf8_lower(distinct), pa.array(cells.NO_NUMBER))
        dated = next(iter(readings.values())).is_valid().take(encoded.indices).true_count
        if 2 * dated <= is_missing.take(encoded.indices).false_count:
            return None
        years = pc.if_else(pc.match_substring_regex(distinct, _START_OF_ISO), distinct, None)
        present = pc.if_else(is_missing.take(encoded.indices), None, encoded.indices)
        texts = pa.DictionaryArray.from_arrays(present, distinct)
        return cls(name, texts, {order: pc.coalesce(dates, years) for order, dates in readings.items()})

    def unread(self) -> pa.Array:
        """Which rows have a value that is no date."""
        return next(iter(self.readings.values())).is_null().take(self.texts.indices).fill_null(False)

    def is_ambiguous(self) -> bool:
        first, *others = self.readings.values()
        return not all(map(first.equals, others))


def with_order(normalised: str, columns: Mapping[str, DateColumn], order: str) -> str:
    """The condition as a user would write it to say in which order these columns' dates are."""

    def ordered(operand: re.Match[str]) -> str:
        return f"{order}({operand[0]})" if _column_name(operand[0]) in columns else operand[0]

    def use(found: re.Match[str]) -> str:
        if found["column"] and _column_name(found["column"]) in columns:
            return f"{found['call']}{order}({found['column']})"
        is_comparison = found["in_order"] or re.search(r"\d{4}", found["equal"] or "")
        return re.sub(_OPERAND, ordered, found[0], flags=re.IGNORECASE) if is_comparison else found[0]

    return _USE.sub(use, normalised)


def _column_name(operand: str) -> str:
    return operand.removeprefix('"').removesuffix('"').replace('""', '"').lower()


class DateCondition:
    """A condition rewritten to read ambiguous dates in one order. `columns` are keyed by their lower-case names."""

    def __init__(self, normalised: str, columns: Mapping[str, DateColumn], order: str) -> None:
        self._normalised, self._columns, self._order = normalised, columns, order
        self.used: dict[str, tuple[DateColumn, pa.Array]] = {}
        """The columns that the SQL needs, each with the reading of its distinct texts."""
        self.limits: list[str] = []
        """The literal dates that they are compared with by <, > or BETWEEN."""
        self.sql = _USE.sub(self._use, normalised)

    def dates(self, unread: str | None = None) -> dict[str, pa.Array]:
        """The columns that the SQL needs, with `unread` for any text that is no date."""
        return {
            alias: dates.fill_null(pa.scalar(unread, pa.string())).take(column.texts.indices)
            for alias, (column, dates) in self.used.items()
        }

    def probe_dates(self) -> Iterator[str]:
        """Dates on each side of every limit, to test whether the answer depends on text that is no date."""
        yield from ("0001-01-01", "9999-12-31", *(f"{limit}~" for limit in self.limits))

    def _use(self, found: re.Match[str]) -> str:
        """The SQL that replaces one match of `_USE`."""
        if found["equal"] or found["in_order"]:
            return self._comparison(found[0], bool(found["in_order"]))
        operand = found["column"] or found["ordered"]
        if not operand or not self._find(operand):
            return found[0]
        return f"{found['call'] or ''}TRY_CAST({self._alias(operand)} AS TIMESTAMP)"

    def _comparison(self, text: str, in_order: bool) -> str:
        operands = [each for each in re.findall(_OPERAND, text, re.I) if each not in ("BETWEEN", "AND", "NOT", "IN")]
        dated = list(filter(None, map(self._find, operands)))
        if not dated:
            return text
        strings = {each: self._literal(each, dated[0][1]) for each in operands if each.startswith("'")}
        # Codes such as 1-2-03 may only look like dates.
        is_plain = all(iso and re.search(r"\d{4}", string) for string, iso in strings.items())
        if not (in_order or is_plain or re.search(_ORDERED, text)):
            return text
        if wrong := [string for string, iso in strings.items() if iso is None]:
            raise InputError(
                f"{option('where')} compares {dated[0][0].name} with {wrong[0]}. Write a date, as in '2021-06-30'."
            )
        self.limits += [str(iso) for iso in strings.values() if in_order]
        is_typed = len(dated) + sum(each in strings for each in operands) < len(operands)

        def replaced(operand: re.Match[str]) -> str:
            if not self._find(operand[0]):
                return f"'{strings[operand[0]]}'" if operand[0] in strings else operand[0]
            return f"TRY_CAST({self._alias(operand[0])} AS TIMESTAMP)" if is_typed else self._alias(operand[0])

        return re.sub(_OPERAND, replaced, text, flags=re.IGNORECASE)

    def _find(self, operand: str) -> tuple[DateColumn, str] | None:
        """The column of dates that an operand names, and the order to read it in."""
        order, name = operand[:-1].split("(", 1) if re.fullmatch(_ORDERED, operand) else ("", operand)
        column = self._columns.get(_column_name(name))
        if order and (column is None or order not in column.readings):
            raise InputError(
                f"{option('where')} has {operand}, but {name} does not hold such dates. Leave out {order}."
            )
        if column is None:
            return None
        return column, order or (self._order if self._order in column.readings else next(iter(column.readings)))

    def _alias(self, operand: str) -> str:
        """The quoted name of the column that holds an operand's dates. Equal readings share it, and so their SQL."""
        column, order = self._find(operand)  # type: ignore[misc]
        dates = column.readings[order]
        first = next(name for name, other in column.readings.items() if other.equals(dates))
        alias = f" {first} {list(self._columns.values()).index(column)}"
        self.used[alias] = column, dates
        return f'"{alias}"'

    def _literal(self, string: str, order: str) -> str | None:
        """A quoted SQL string as an ISO date, or None if it is no date."""
        text = string[1:-1].strip()
        if re.fullmatch(_START_OF_ISO, text):
            return text
        readings = read_dates(pa.array([text]), in_utc=bool(re.search(_WITH_ZONE, self._normalised))).readings
        return readings.get(order, next(iter(readings.values())))[0].as_py()  # type: ignore[no-any-return]
