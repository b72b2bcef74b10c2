"""Which split a model trains on."""

import re
from collections.abc import Mapping

_HELD_OUT = re.compile(r"(?i)(val(id|idation)?|test(ing)?|withheld)(?![a-z])")


def training_split(sizes: Mapping[str, float]) -> str:
    """The largest whose name starts with 'train'; else the largest not named as held out. A tie goes to the first."""
    return max(sizes, key=lambda name: (name.lower().startswith("train"), not _HELD_OUT.match(name), sizes[name]))
