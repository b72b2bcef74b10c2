"""Numbers and lists as a reader wants them."""

from collections.abc import Iterable

MOST_LISTED = 8


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value % 1 == 0 else f"{value:.3g}"


def brief(count: float) -> str:
    """Pixel counts would not fit side by side."""
    return f"{number(count / 1e6)} M" if count >= 1e7 else number(count)


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")


def counted(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def joined(words: Iterable[str], conjunction: str = "and") -> str:
    *first, last = words
    if len(first) > MOST_LISTED:
        first, last = first[:MOST_LISTED], f"{len(first) + 1 - MOST_LISTED:,} more"
    return f"{', '.join(first)} {conjunction} {last}" if first else last
