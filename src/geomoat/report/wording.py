"""Numbers as a reader wants them."""

from typing import NamedTuple


class Headline(NamedTuple):
    value: str
    meaning: str


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value % 1 == 0 else f"{value:.3g}"


def brief(count: float) -> str:
    """Pixel counts would not fit side by side."""
    return f"{number(count / 1e6)} M" if count >= 1e7 else number(count)


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")
