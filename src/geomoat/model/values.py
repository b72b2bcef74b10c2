"""Parsers from what users type to what the code uses. Each raises ValueError with the form that it expects.

The type of a parser's argument is the type that the keyword shows in Python.
Parsers are no closures, since a `SpatialKFold` must pickle with its options.
"""

import codecs
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple

Unit = Literal["m", "px", ""]

MOST_SPLITS = 1000
RESERVED = (
    *("dropped", "split", "split_manifest", "split_manifest.previous", "split_summary"),
    *("fold_exclusions", "report", "vanished_ids", "split_labels", "areas"),
)
LONGEST = 1e9
METRES = {"m": 1.0, "km": 1000.0, "cm": 0.01, "ft": 0.3048, "mi": 1609.344}
SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
MONTHS = {"mo": 1, "y": 12}
_TIME_UNITS = {"s": "second", "min": "minute", "h": "hour", "d": "day", "w": "week", "mo": "month", "y": "year"}


@dataclass(frozen=True)
class Distance:
    """Ground metres, pixels, or a bare number in whatever unit the coordinates are measured in."""

    amount: float
    unit: Unit

    def __str__(self) -> str:
        """As a user would give it, and so without an exponent."""
        return f"{Decimal(f'{self.amount:.10g}'):f}{self.unit}"


@dataclass(frozen=True)
class Duration:
    """Seconds, calendar months, or a bare number in whatever unit the times are in."""

    amount: float
    unit: Literal["s", "mo", ""]
    in_words: str

    def __str__(self) -> str:
        return self.in_words


class Condition(NamedTuple):
    """What one split may hold, as in test:year>=2020."""

    split: str
    column: str
    operator: str
    values: tuple[str, ...]
    """Several only for = and !=."""

    def __str__(self) -> str:
        return f"{self.split}:{self.column}{self.operator}{','.join(self.values)}"


def number(value: float | str) -> float:
    try:
        parsed = float(value)
    except (TypeError, ValueError):
        parsed = math.nan
    if not 0 <= parsed < math.inf or isinstance(value, bool):
        raise ValueError("expected a number that is not negative")
    return parsed


def whole(least: int, most: float = math.inf) -> Callable[[Any], int]:
    return partial(_whole, least=least, most=most)


def _whole(value: int | str, least: int, most: float) -> int:
    if not re.fullmatch(r"\d+", str(value).strip()) or not least <= int(value) <= most:
        raise ValueError(f"expected a whole number from {least}" + (f" to {most}" if most < math.inf else " up"))
    return int(value)


def distance(value: str | float) -> Distance:
    found = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?|\.\d+)\s*(px|m|km|cm|ft|mi|)", str(value).strip().lower())
    if not found:
        raise ValueError("expected a distance such as 900m, 2.5km, 512px or 0")
    amount, unit = number(found[1]), found[2]
    if amount > LONGEST:
        raise ValueError(f"expected a distance of at most {LONGEST:,.0f}")
    return Distance(amount * METRES[unit], "m") if unit in METRES else Distance(amount, "px" if unit else "")


def distance_or_auto(value: str | float) -> Distance | None:
    return None if str(value).strip().lower() == "auto" else distance(value)


def duration(value: str | float) -> Duration:
    found = re.fullmatch(r"(\d{1,12}(?:\.\d+)?)\s*([a-z]*)", str(value).strip().lower())
    if found and not found[2]:
        return Duration(float(found[1]), "", found[1])
    for unit, word in _TIME_UNITS.items():
        if found and found[2] in (unit, word, f"{word}s"):
            amount, words = float(found[1]), f"{found[1]} {word}{'s' * (found[1] != '1')}"
            if unit in SECONDS:
                return Duration(amount * SECONDS[unit], "s", words)
            if (amount * MONTHS[unit]).is_integer() and amount < 1e5:
                return Duration(amount * MONTHS[unit], "mo", words)
    raise ValueError("expected a time such as 90min, 12h, 30d, 2w, 6mo or 1y")


def share(value: float | str) -> float:
    text = str(value).strip()
    parsed = number(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if parsed > 1:
        raise ValueError("expected a share such as 30% or 0.3")
    return parsed


def switch(value: bool) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "false", "no", "off"):
        raise ValueError("expected true or false")
    return word in ("true", "yes", "on")


def text(value: str) -> str:
    return _single(value)


def _single(value: object) -> str:
    if isinstance(value, Mapping | list | tuple):
        raise ValueError("expected one value")
    return str(value)


def path(value: str | PathLike[str]) -> Path:
    return Path(_single(value)).expanduser()


def encoding(value: str) -> str:
    """Python's own name for an encoding, which may be given as windows-1250, CP1250 or 1250."""
    try:
        "a".encode(text(value))  # base64 and the like are codecs too, but not of text
    except (LookupError, ValueError) as error:
        raise ValueError("expected an encoding such as cp1250, cp1251, cp932, gbk or latin-1") from error
    return codecs.lookup(text(value)).name


def table(value: object) -> Any:
    """A path, or from Python a table in memory."""
    return path(value) if isinstance(value, str | Path) else value


def choice(*known: str) -> Callable[[Any], str]:
    return partial(_choice, known=known)


def _choice(value: str, known: Sequence[str]) -> str:
    if str(value).lower() not in known:
        raise ValueError(f"expected one of {', '.join(known)}")
    return str(value).lower()


def parts(value: Any) -> list[Any]:
    """The members of a list, or of text with commas."""
    return list(value) if isinstance(value, list | tuple) else [part.strip() for part in str(value).split(",")]


def columns(count: int) -> Callable[[Any], tuple[str, ...]]:
    return partial(_columns, count=count)


def _columns(value: str | Sequence[str], count: int) -> tuple[str, ...]:
    names = tuple(map(str, parts(value)))
    if len(names) != count:
        raise ValueError(f"expected {count} column names with commas between them")
    return names


def pattern(value: str | re.Pattern[str]) -> re.Pattern[str]:
    try:
        compiled = re.compile(value)
    except (re.error, TypeError) as error:
        raise ValueError(f"not a regular expression ({error})") from error
    if not compiled.groups:
        raise ValueError(r"put brackets around the part that names the group, as in '(.*)_\d+'")
    return compiled


def named_file(value: str) -> tuple[str, Path]:
    name, _, file = str(value).partition("=")
    if not name or not file:
        raise ValueError("expected NAME=FILE")
    return name.strip(), path(file)


def condition(value: str) -> Condition:
    found = re.fullmatch(r"([^:]+):([^=<>]+?)(!=|<=|>=|<|>|==?)(.+)", str(value))
    if not found:
        raise ValueError("expected SPLIT:COLUMN=VALUE, as in test:year=2020, or a comparison, as in 'test:year>=2020'")
    operator = found[3].replace("==", "=")
    bounds = parts(found[4]) if operator in ("=", "!=") else [found[4].strip()]
    return Condition(found[1].strip(), found[2].strip(), operator, tuple(bounds))


def split_names(names: list[str], fewest: int = 2, most: int = MOST_SPLITS) -> tuple[str, ...]:
    """Names become file names, so they are plain words that differ in more than case."""
    if not fewest <= len(names) <= most:
        raise ValueError(f"expected {fewest} to {most} splits, not {len(names)}")
    for name in names:
        if not re.fullmatch(r"\w[\w.-]{0,63}", name) or name.lower() in RESERVED:
            raise ValueError(f"{name!r} cannot name a split: use letters, digits, _ and -, and none of {RESERVED}")
    if len({name.lower() for name in names}) < len(names):
        raise ValueError("a split is named twice")
    return tuple(names)


def ratios(value: str | Sequence[float] | Mapping[str, float]) -> dict[str, float]:
    """Each split's share. A split whose ratio is 0 is left out."""
    given = [f"{name}={amount}" for name, amount in value.items()] if isinstance(value, Mapping) else value
    terms = [
        str(term).rpartition("=") for term in parts(re.sub("[/:]", ",", given) if isinstance(given, str) else given)
    ]
    names = [name.strip() for name, _, _ in terms]
    if not any(names):
        names = {2: ["train", "test"], 3: ["train", "val", "test"]}.get(len(terms), names)
    if not all(names):
        raise ValueError("expected 80/20, 80/10/10, or a name for every split, as in train=60,val=20,test=20")
    amounts = [number(amount.strip().removesuffix("%")) for _, _, amount in terms]
    used = [(name, amount) for name, amount in zip(names, amounts, strict=True) if amount]
    split_names([name for name, _ in used])
    return {name: amount / sum(amounts) for name, amount in used}
