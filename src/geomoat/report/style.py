"""The report's colours and number formats."""

from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

from geomoat.model.outcome import Outcome

SERIES = ("#88CCEE", "#E69F00", "#332288", "#117733", "#CC6677", "#44AA99", "#882255", "#999933", "#AA4499")
"""Colours that colour-blind readers can tell apart: Paul Tol's muted scheme, with Okabe and Ito's orange."""
DROPPED_GREY = "#D4D4D4"
LEAK_RED = "#B2182B"
LAND, LAND_EDGE = "#F4F1E8", "#CFC9B8"
INK = "#1F2933"
USUAL_COLOURS = {"train": 0, "val": 1, "valid": 1, "validation": 1, "test": 2, "withheld": 2}


class Headline(NamedTuple):
    """A figure at the top of the report, and what it measures."""

    value: str
    meaning: str


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value % 1 == 0 else f"{value:.3g}"


def brief(count: float) -> str:
    """A count, in millions if it is as large as pixel counts are."""
    return f"{number(count / 1e6)} M" if count >= 1e7 else number(count)


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")


def left_out_name(outcome: Outcome) -> str:
    return "in no split" if outcome.figures.audit else "dropped"


def split_colours(names: Sequence[str]) -> dict[str, str]:
    """A colour for each split. Train, validation and test always get the same; past nine, colours repeat."""
    owners = {SERIES[USUAL_COLOURS[name.lower()]]: name for name in names if name.lower() in USUAL_COLOURS}
    fixed = {name: colour for colour, name in owners.items()}
    free = cycle(colour for colour in SERIES if colour not in owners)
    return {name: fixed.get(name) or next(free) for name in names}
