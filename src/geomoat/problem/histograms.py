"""Attributes as histograms: a bin for each category, quantile bins for a continuous value, and their interactions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import compress, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from geomoat.model.arrays import Floats, Ints
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError

MISSING = -1
MOST_BINS = 10_000
MOST_CODES = 20
"""Whole numbers that repeat, with no more distinct values than this, are codes or years: categories, not amounts."""
BINS_IN_INTERACTION = 3


@dataclass(frozen=True)
class Histogram:
    """The bins of one attribute, and the bin of each item."""

    name: str
    bins: tuple[str, ...]
    """Only bins that hold an item."""
    codes: Ints
    """Each item's bin, or MISSING, which leaves the item out of this histogram only."""


def histograms(attributes: Mapping[str, pa.Array], specs: Sequence[str]) -> list[Histogram]:
    """A histogram for each `COL` or `A*B`."""
    found = []
    for spec in dict.fromkeys(specs):
        if spec in attributes:
            found.append(_histogram(spec, attributes[spec]))
        else:
            sides = (_histogram(side, attributes[side], BINS_IN_INTERACTION) for side in interaction_columns(spec))
            found.append(reduce(_interaction, sides))
    return found


def interaction_columns(spec: str) -> list[str]:
    """The columns of an interaction such as `A*B`."""
    return [side.strip() for side in spec.split("*")]


def quantile_histogram(name: str, values: Floats, bins: int | None = None) -> Histogram:
    """Bins of about equal counts, closed at the top: two to five, with ten items to each. Equal values share a bin."""
    known = np.isfinite(values)
    present = values[known]
    codes = np.full(len(values), MISSING)
    if not len(present):
        return Histogram(name, (), codes)
    bins = bins or max(2, min(len(present) // 10, 5))
    edges = np.quantile(present, np.arange(1, bins) / bins)
    # An edge at the very top would divide nothing.
    below_top = present[present < present.max()]
    edges = np.unique(np.where(edges < present.max(), edges, below_top.max())) if len(below_top) else edges[:0]
    codes[known] = np.searchsorted(edges, present)
    return _occupied(name, _range_names(edges), codes)


def membership(histograms: Sequence[Histogram]) -> csr_array:
    """Items by the bins of one histogram after another. There must be at least one histogram."""
    starts = np.cumsum([0, *(len(histogram.bins) for histogram in histograms)])
    codes = np.column_stack([histogram.codes for histogram in histograms])
    known = codes != MISSING
    columns = (codes + starts[:-1])[known]
    rows = np.concatenate([[0], np.cumsum(known.sum(axis=1))])
    return csr_array((np.ones(len(columns)), columns, rows), shape=(len(codes), starts[-1]))


def _histogram(name: str, column: pa.Array, bins: int | None = None) -> Histogram:
    if is_continuous(column):
        return quantile_histogram(name, column.to_numpy(zero_copy_only=False), bins)
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column).cast(pa.int64())
    categories = pc.unique(column).drop_null().sort()
    _refuse_too_many_bins(name, len(categories))
    codes = pc.index_in(column, categories).fill_null(MISSING).to_numpy().astype(np.int64)
    return Histogram(name, tuple(map(str, categories.to_pylist())), codes)


def is_continuous(column: pa.Array) -> bool:
    """Whether a column holds amounts, which get quantile bins, rather than categories."""
    if not pa.types.is_floating(column.type):
        return False
    values = column.to_numpy(zero_copy_only=False)
    values = values[~np.isnan(values)]
    whole = (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
    return not whole or len(pc.unique(pa.array(values))) > min(MOST_CODES, len(values) // 2)


def _interaction(first: Histogram, second: Histogram) -> Histogram:
    """The joint histogram, with a bin for each pair of bins that occurs."""
    name, known = f"{first.name}*{second.name}", (first.codes != MISSING) & (second.codes != MISSING)
    codes = np.full(len(known), MISSING)
    cells, codes[known] = np.unique((first.codes * len(second.bins) + second.codes)[known], return_inverse=True)
    _refuse_too_many_bins(name, len(cells))
    pairs = (divmod(cell, len(second.bins)) for cell in cells)
    return Histogram(name, tuple(f"{first.bins[a]} | {second.bins[b]}" for a, b in pairs), codes)


def _occupied(name: str, bins: Sequence[str], codes: Ints) -> Histogram:
    """The histogram without its empty bins."""
    used = np.bincount(codes[codes != MISSING], minlength=len(bins)) > 0
    renumbered = np.append(np.cumsum(used) - 1, MISSING)
    return Histogram(name, tuple(compress(bins, used)), renumbered[codes])


def _range_names(edges: Floats) -> list[str]:
    """The names of the bins, as in 'up to 12', '12 to 45', 'over 45', with enough digits to tell the edges apart."""
    if not len(edges):
        return ["all"]
    spellings = (
        [np.format_float_positional(edge, digits, fractional=False, trim="-") for edge in edges]
        for digits in range(4, 18)
    )
    shown = next(spelling for spelling in spellings if len(set(spelling)) == len(edges))
    return [f"up to {shown[0]}", *(f"{low} to {high}" for low, high in pairwise(shown)), f"over {shown[-1]}"]


def _refuse_too_many_bins(name: str, bins: int) -> None:
    if bins > MOST_BINS:
        raise InputError(
            f"{option('balance', name)} has {bins:,} different values, and a histogram may have {MOST_BINS:,} bins. "
            f"Balance a coarser column, or use {option('group')} to keep equal values together."
        )
