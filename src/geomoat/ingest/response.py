"""Which column a model may be meant to predict, for the commands that an error offers."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa

from geomoat.io import cells
from geomoat.model.diagnostics import listing, option

_RESPONSES = (
    re.compile(r"^y$|(^|_)(target|response|outcome)$|^(target|response)_"),
    re.compile(r"^(pa|pb|p_a)$|(^|_)(pres|presence|present|occ|occurrence|occupancy)(_|$)"),
    re.compile(r"(^|_)(biomass|agbd?|yield|abundance|richness)(_|$)"),
)
"""The names that say so, the surest first."""
_NO_MEASURE = re.compile(r"(^|_)(id|fid|index|year|date|epsg|fold|x|y|lon|lat|longitude|latitude)(_|$)")
MOST_CLASSES = 10
MOST_LISTED = 8


def named_response(head: pa.Table, places: Collection[str]) -> dict[str, str]:
    """The `value` or `label` option for a column that is named as a response, if there is one that varies."""
    words = {name: _words(name) for name in head.column_names if name not in places}
    for pattern in _RESPONSES:
        for name in (name for name in words if pattern.search(words[name])):
            if (words[name] == "y" and "x" in map(_words, head.column_names)) or words[name].endswith("_id"):
                continue
            numbers, count = cells.numbers_or_none(head[name]), len(head[name].drop_null().unique())
            if 1 < count <= MOST_CLASSES and (numbers is None or cells.are_whole(numbers)):
                return {"label": name}
            if count > 1 and numbers is not None:
                return {"value": name}
    return {}


def measurements(head: pa.Table, places: Collection[str]) -> list[str]:
    """The columns of numbers that vary, and are not named as ids, dates or coordinates."""
    names = (name for name in head.column_names if name not in places and not _NO_MEASURE.search(_words(name)))
    numbers = {name: cells.numbers_or_none(head[name]) for name in names}
    return [name for name, each in numbers.items() if each is not None and len(np.unique(each[~np.isnan(each)])) > 1]


def ask_for_response(candidates: list[str]) -> str:
    """A sentence that asks what the model will predict."""
    among = f" The columns of numbers are {listing(candidates, MOST_LISTED)}." if candidates else ""
    return f"Name what the model will predict with {option('label')}, {option('counts')} or {option('value')}.{among}"


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")
