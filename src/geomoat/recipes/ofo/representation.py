"""How well a withheld set stands for its catalogue: the mismatch of the histograms, and the shares in their bands."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from geomoat.model.arrays import DROPPED, Flags, Floats, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, counted, joined, listing, option
from geomoat.model.outcome import Balance
from geomoat.recipes.ofo.bin_names import BinNames
from geomoat.recipes.ofo.options import Band
from geomoat.recipes.ofo.problem import TRAIN, WITHHELD, Population, Size, Withholding, weights_of

ROUNDING = 1e-9
MOST_NAMED_GROUPS = 5


@dataclass(frozen=True)
class PopulationFigures:
    items: int
    withheld: int
    mismatch: float | None


@dataclass(frozen=True)
class WithholdFigures:
    groups: int
    between: tuple[float, float]
    shares: dict[str, float]
    populations: dict[str, PopulationFigures]
    mismatch: float | None = None


class Representation(NamedTuple):
    verdict: Diagnostic
    figures: WithholdFigures
    balance: Balance
    misses: tuple[Diagnostic, ...]
    notes: tuple[Diagnostic, ...]
    tables: dict[str, pa.Table]


def measure(problem: Withholding, assignment: Ints, catalog: Catalog, names: BinNames) -> Representation:
    """The figures, misses, notes and tables of a withheld set."""
    withheld, groups, sizes, band = assignment == WITHHELD, problem.separation.groups, problem.sizes, problem.band
    compared = [population for population in problem.populations if population.variables]
    figures = WithholdFigures(
        int(groups.max()) + 1,
        (band.low, band.high),
        {size.name: share_of(size, withheld) for size in sizes},
        {each.name: _population_figures(each, withheld) for each in problem.populations},
        mismatch(compared, withheld) if compared else None,
    )
    notes = list(oversized_notes(sizes, groups, catalog.ids, band))
    if dropped := np.count_nonzero(assignment == DROPPED):
        template = "Dropped from both splits, and flagged true so that nothing trains on them: {count:,} items."
        notes.append(Diagnostic("dropped", template, count=dropped))
    return Representation(
        _verdict(figures),
        figures,
        _balance(catalog, assignment, sizes, band),
        tuple(band_misses(sizes, withheld, groups, problem.restrictions.pins(), band)),
        tuple(notes),
        {"histograms": bin_table(compared, withheld, names)} if compared else {},
    )


def _population_figures(population: Population, withheld: Flags) -> PopulationFigures:
    own = _population_mismatch(population, withheld) if population.variables else None
    return PopulationFigures(int(population.members.sum()), int(population.members[withheld].sum()), own)


def _verdict(figures: WithholdFigures) -> Diagnostic:
    shares = ", ".join(f"{share:.1%} of {name}" for name, share in figures.shares.items())
    if figures.mismatch is None:
        ways = joined(map(option, ("trees", "sample", "balance")), "or")
        return Diagnostic("withheld", "Withheld {shares}. Nothing was balanced: give {ways}.", shares=shares, ways=ways)
    template = "Withheld {shares}, with a mismatch of {mismatch:.3g} (0 is a perfect match to the catalogue)."
    return Diagnostic("withheld", template, shares=shares, mismatch=figures.mismatch)


def _balance(catalog: Catalog, assignment: Ints, sizes: Sequence[Size], band: Band) -> Balance:
    names = ("items", *catalog.classes, *(size.name for size in sizes))
    members = np.array([assignment == TRAIN, assignment == WITHHELD], float)
    actual = np.column_stack(
        [members.sum(axis=1), members @ catalog.counts, *(members @ size.amounts for size in sizes)]
    )
    return Balance(names, actual, np.outer([1 - band.share, band.share], actual.sum(axis=0)))


def mismatch(populations: Sequence[Population], withheld: Flags) -> float:
    """The mean of the populations' mismatches, weighted by their numbers of items."""
    return float(weights_of(populations) @ [_population_mismatch(population, withheld) for population in populations])


def _population_mismatch(population: Population, withheld: Flags) -> float:
    """OFO's distance, divided by the number withheld. With none withheld, every bin misses by its whole share."""
    count = np.count_nonzero(withheld & population.members)
    total = 0.0
    for variable in population.variables:
        held = withheld @ variable.counts
        misses = np.abs(held - variable.shares * held.sum()) / count if count else variable.shares
        total += variable.weight * float(misses.sum())
    return total


def bin_table(populations: Sequence[Population], withheld: Flags, names: BinNames) -> pa.Table:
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
                    "unit": names.units.get(variable.name, ""),
                    "meaning": names.meanings.get((variable.name, name), ""),
                }
                for index, (name, share) in enumerate(zip(variable.bins, variable.shares, strict=True))
            ]
    return pa.Table.from_pylist(rows)


def share_of(size: Size, items: Flags) -> float:
    return float(size.amounts[items].sum() / size.amounts.sum())


def band_misses(sizes: Sequence[Size], withheld: Flags, groups: Ints, forced: Ints, band: Band) -> list[Diagnostic]:
    """Each share that is outside its band, with the cause, and then limits that this result would meet."""
    too_large = _oversized(sizes, groups, band)[groups].any(axis=1)
    available = (forced == WITHHELD) | ((forced != TRAIN) & ~too_large)
    misses = []
    for size in sizes:
        share, low = share_of(size, withheld), size.floor(band)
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
        template = "{share:.1%} of {size} are withheld, {limit}: {cause}."
        misses.append(Diagnostic("outside_band", template, share=share, size=size.name, limit=limit, cause=cause))
    if misses:
        floor = min([band.low, *(share_of(size, withheld) for size in sizes if size.has_floor)])
        ceiling = max([band.high, *(share_of(size, withheld) for size in sizes)])
        low, high = (math.floor(floor * 100 + ROUNDING), math.ceil(ceiling * 100 - ROUNDING))
        remedy = (
            f"This result would meet {option('between', f'{low}%,{high}%')} {option('share', _percent(band.share))}."
        )
        misses[-1] = Diagnostic(misses[-1].code, misses[-1].template, remedy, **misses[-1].values)
    return misses


def oversized_notes(sizes: Sequence[Size], groups: Ints, ids: pa.Array, band: Band) -> Iterator[Diagnostic]:
    """A note for each of the largest groups that alone would pass an upper limit."""
    shares, oversized = _group_shares(sizes, groups), _oversized(sizes, groups, band)
    largest = np.argsort(-shares.max(axis=1), kind="stable")
    largest = largest[oversized[largest].any(axis=1)]
    for group in largest[:MOST_NAMED_GROUPS]:
        held = " and ".join(
            f"{share:.1%} of {size.name}"
            for size, share in compress(zip(sizes, shares[group], strict=True), oversized[group])
        )
        members = ids.filter(groups == group)
        yield Diagnostic(
            "oversized_group",
            "Group {group} is too large ever to be withheld within {limit}: it holds {held}. Its items are {ids}.",
            group=group,
            limit=_percent(band.high),
            held=held,
            ids=listing(members, 3),
            count=len(members),
        )
    if others := len(largest[MOST_NAMED_GROUPS:]):
        template = "The same holds for {groups}."
        yield Diagnostic("oversized_groups", template, groups=counted(others, "more group"))


def _group_shares(sizes: Sequence[Size], groups: Ints) -> Floats:
    """Groups by sizes: the group's share of the whole."""
    return np.column_stack([np.bincount(groups, size.amounts) / size.amounts.sum() for size in sizes])


def _oversized(sizes: Sequence[Size], groups: Ints, band: Band) -> Flags:
    """Groups by sizes: whether the group alone passes the upper limit. The count of groups singles none out."""
    return (_group_shares(sizes, groups) > band.high + ROUNDING) & [size.has_floor for size in sizes]


def _percent(share: float) -> str:
    return f"{share * 100:.3g}%"
