"""How well a withheld set stands for its catalogue: the mismatch of the histograms, and the shares in their bands."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
import pyarrow as pa

from geomoat.arrays import Flags, Floats, Ints
from geomoat.errors import listing
from geomoat.problem.withholding import TRAIN, WITHHELD, Population, Size, weights_of
from geomoat.settings.withhold import Band

ROUNDING = 1e-9
MOST_NAMED_GROUPS = 5


def mismatch(populations: Sequence[Population], withheld: Flags) -> float:
    """The weighted mean of the populations' own."""
    return float(weights_of(populations) @ [_own_mismatch(population, withheld) for population in populations])


def _own_mismatch(population: Population, withheld: Flags) -> float:
    """OFO's distance, divided by the number withheld. With none withheld, every bin misses by its whole share."""
    count = np.count_nonzero(withheld & population.members)
    total = 0.0
    for variable in population.variables:
        held = withheld @ variable.counts
        misses = np.abs(held - variable.shares * held.sum()) / count if count else variable.shares
        total += variable.weight * float(misses.sum())
    return total


def bin_table(populations: Sequence[Population], withheld: Flags) -> pa.Table:
    """Every bin of every histogram. `expected` is the catalogue's count, scaled to the withheld set's total."""
    rows = []
    for population in populations:
        for variable in population.variables:
            whole, held = variable.counts.sum(axis=0), withheld @ variable.counts
            rows += [
                {
                    "population": population.name,
                    "variable": variable.name,
                    "bin": name,
                    "catalogue": round(whole[index]),
                    "withheld": round(held[index]),
                    "expected": round(share * held.sum(), 3),
                    "catalogue_share": round(share, 5),
                    "withheld_share": round(held[index] / max(1, held.sum()), 5),
                }
                for index, (name, share) in enumerate(zip(variable.bins, variable.shares, strict=True))
            ]
    return pa.Table.from_pylist(rows)


def share_of(size: Size, items: Flags) -> float:
    return float(size.amounts[items].sum() / size.amounts.sum())


def band_misses(sizes: Sequence[Size], withheld: Flags, groups: Ints, forced: Ints, band: Band) -> list[str]:
    """Each share that is outside its band, with the cause, and then limits that this result would meet."""
    too_large = _oversized(sizes, groups, band)[groups].any(axis=1)
    available = (forced == WITHHELD) | ((forced != TRAIN) & ~too_large)
    misses = []
    for size in sizes:
        share, low = share_of(size, withheld), band.low * size.has_floor
        if low - ROUNDING <= share <= band.high + ROUNDING:
            continue
        limit = f"over the {_percent(band.high)} limit" if share > band.high else f"under the {_percent(low)} floor"
        fixed, most, whole = share_of(size, forced == WITHHELD), share_of(size, available), size.amounts.sum()
        if share > band.high and fixed > band.high:
            cause = f"groups that are already flagged, required or pinned hold {fixed:.1%}"
        elif share < low and most < low:
            cause = f"the groups that may be withheld, and are not too large, hold only {most:.1%}"
        elif not (size.amounts % 1).any() and math.ceil(low * whole) > band.high * whole:
            cause = f"no whole number of {whole:,.0f} lies in the band"
        else:
            cause = "this method found no choice of whole groups that meets every band at once"
        misses.append(f"{share:.1%} of {size.name} are withheld, {limit}: {cause}.")
    if misses:
        floor = min([band.low, *(share_of(size, withheld) for size in sizes if size.has_floor)])
        ceiling = max([band.high, *(share_of(size, withheld) for size in sizes)])
        low, high = (math.floor(floor * 100 + ROUNDING), math.ceil(ceiling * 100 - ROUNDING))
        misses[-1] += f" This result would meet --between {low}%,{high}% --share {_percent(band.share)}."
    return misses


def oversized_notes(sizes: Sequence[Size], groups: Ints, ids: pa.Array, band: Band) -> Iterator[str]:
    """The groups that alone would pass an upper limit."""
    shares, oversized = _group_shares(sizes, groups), _oversized(sizes, groups, band)
    largest = np.argsort(-shares.max(axis=1), kind="stable")[:MOST_NAMED_GROUPS]
    for group in (group for group in largest if oversized[group].any()):
        held = " and ".join(
            f"{share:.1%} of {size.name}"
            for size, share in compress(zip(sizes, shares[group], strict=True), oversized[group])
        )
        members = ids.filter(groups == group)
        yield (
            f"Group {group} is too large ever to be withheld within {_percent(band.high)}: it holds {held}. "
            f"Its items are {listing(members, 3)} ({len(members):,} in all)."
        )


def _group_shares(sizes: Sequence[Size], groups: Ints) -> Floats:
    return np.column_stack([np.bincount(groups, size.amounts) / size.amounts.sum() for size in sizes])


def _oversized(sizes: Sequence[Size], groups: Ints, band: Band) -> Flags:
    """Groups by sizes. Every group is the same share of the groups, so that limit singles none out."""
    return (_group_shares(sizes, groups) > band.high + ROUNDING) & [size.has_floor for size in sizes]


def _percent(share: float) -> str:
    return f"{share * 100:.3g}%"
