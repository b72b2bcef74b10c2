"""Colours that colour-blind readers can tell apart: Paul Tol's muted scheme, with Okabe and Ito's orange."""

from collections.abc import Sequence
from itertools import cycle

SERIES = ("#88CCEE", "#E69F00", "#332288", "#117733", "#CC6677", "#44AA99", "#882255", "#999933", "#AA4499")
DROPPED_GREY = "#D4D4D4"
LEAK_RED = "#B2182B"
INK = "#1F2933"
CUSTOMARY = {"train": 0, "val": 1, "valid": 1, "validation": 1, "test": 2, "withheld": 2}


def split_colours(names: Sequence[str]) -> dict[str, str]:
    """Train, validation and test look the same in every report. Past nine splits the colours repeat."""
    owners = {SERIES[CUSTOMARY[name.lower()]]: name for name in names if name.lower() in CUSTOMARY}
    fixed = {name: colour for colour, name in owners.items()}
    free = cycle(colour for colour in SERIES if colour not in owners)
    return {name: fixed.get(name) or next(free) for name in names}
