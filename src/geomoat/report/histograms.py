"""Histograms that set a chosen part beside the whole."""

from typing import NamedTuple


class Bin(NamedTuple):
    """The count and the share of one bin, in the whole and in a part of it."""

    name: str
    counts: tuple[int, int]
    shares: tuple[float, float]


class Histograms(NamedTuple):
    """The histograms of one population, by title."""

    title: str
    remark: str
    panels: dict[str, list[Bin]]
