"""Withholding as a Problem: sizes with bands, and histograms as shares of what is withheld."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack

from geomoat.model.arrays import Flags, Floats, Ints
from geomoat.model.diagnostics import option
from geomoat.model.errors import InfeasibleError
from geomoat.problem import Goal, Problem, Restrictions, Separation
from geomoat.recipes.ofo.options import Band

SPLITS = ("train", "withheld")
TRAIN, WITHHELD = range(2)


@dataclass(frozen=True)
class Size:
    """An amount per item, whose withheld share has a band."""

    name: str
    amounts: Floats
    has_floor: bool = True

    def floor(self, band: Band) -> float:
        """The least share to withhold."""
        return band.low if self.has_floor else 0.0


@dataclass(frozen=True)
class Variable:
    """A histogram that the withheld set should match."""

    name: str
    bins: tuple[str, ...]
    counts: csr_array
    """All items by bins. Those outside the population, or without a value, have an empty row."""
    weight: float
    """The weight of each bin, such that the mismatch is a mean over bins and then over variables."""

    @property
    def shares(self) -> Floats:
        totals = self.counts.sum(axis=0)
        return np.asarray(totals / totals.sum())


@dataclass(frozen=True)
class Population:
    """Items that are compared with each other: those that are withheld should be distributed like them all."""

    name: str
    members: Flags
    variables: tuple[Variable, ...]


def weights_of(populations: Sequence[Population]) -> Floats:
    """Each population's weight: its share of the items, since a tiny one cannot match well and must not decide."""
    counts = np.array([np.count_nonzero(population.members) for population in populations])
    return np.asarray(counts / counts.sum())


def share_weight(count: int) -> float:
    """The weight of missing `share`, beside the mismatch, for a population of this many items.

    A larger set always matches better, and most so in a tiny population, which would otherwise be withheld whole.
    """
    return 0.03 + 2 / count


def group_size(groups: Ints, plots: Flags) -> Size:
    """The size that counts the groups with a plot in them, each through its first plot."""
    amounts, members = np.zeros(len(groups)), np.flatnonzero(plots)
    amounts[members[np.unique(groups[members], return_index=True)[1]]] = 1
    return Size("groups of plots", amounts, has_floor=False)


@dataclass(frozen=True, kw_only=True)
class Withholding(Problem):
    """A Problem, with the sizes and the populations that its measures were made from."""

    sizes: Sequence[Size]
    populations: Sequence[Population]
    band: Band


def refuse_empty_split(groups: Ints, forced: Ints, sizes: Sequence[Size]) -> None:
    if (forced == TRAIN).all() or (forced == WITHHELD).all() or not groups.any() or not sizes:
        links = ", ".join(map(option, ("link_within", "buffer", "group")))
        fixes = ", ".join([option("fresh", True), *map(option, ("never_plots", "never_missions", "pin"))])
        raise InfeasibleError(
            "One split would be empty: the items form a single group, or none of them is free to choose. "
            f"Link fewer ({links}), or fix fewer ({fixes})."
        )


def pose(
    groups: Ints, forced: Ints, sizes: Sequence[Size], populations: Sequence[Population], band: Band
) -> Withholding:
    """The problem of all the populations at once. `forced` is the split that each item must be in, or -1."""
    measures = _GoalBuilder()
    measures.total(np.ones(len(groups)), band.share)
    for size in sizes:
        measures.total(size.amounts, band.share, size.floor(band), band.high)
    for population, weight in zip(populations, weights_of(populations), strict=True):
        size_weight = weight * share_weight(int(population.members.sum()))
        whole = measures.total(population.members.astype(float), band.share, weight=size_weight)
        for variable in population.variables:
            counted = variable.counts.sum(axis=1)
            base = whole if np.array_equal(counted, population.members) else measures.total(counted, band.share)
            measures.shares(variable, base, weight)
    separation, pins = Separation(groups), Restrictions(pinned=forced)
    return Withholding(
        SPLITS, measures.matrix(), measures.goal(), separation, pins, sizes=sizes, populations=populations, band=band
    )


class _GoalBuilder:
    """Collects the measures, each with what the withheld set should hold of it. Train is free to take the rest."""

    def __init__(self) -> None:
        self.columns: list[csr_array] = []
        self.terms: list[tuple[float, float, float, float, float, int]] = []

    def total(self, amounts: Floats, share: float, low: float = 0, high: float = np.inf, weight: float = 0) -> int:
        """Add a measure whose total has a target and limits, given as shares. Returns its index."""
        whole = float(amounts.sum())
        self.columns.append(csr_array(amounts[:, None]))
        self.terms.append(((1 - share) * whole, share * whole, weight / whole, low * whole, high * whole, -1))
        return len(self.terms) - 1

    def shares(self, variable: Variable, population: int, weight: float) -> None:
        self.columns.append(variable.counts)
        self.terms += [(share, share, variable.weight * weight, 0, np.inf, population) for share in variable.shares]

    def matrix(self) -> csr_array:
        return csr_array(hstack(self.columns), dtype=float)

    def goal(self) -> Goal:
        rest, target, weight, low, high, population = np.array(self.terms).T
        zeros = np.zeros(len(target))
        return Goal(
            target=np.array([rest, target]),
            weight=np.array([zeros, weight]),
            low=np.array([zeros, low]),
            high=np.array([zeros + np.inf, high]),
            needed=np.array([zeros, zeros]),
            slack=zeros,
            population=population.astype(np.int64),
        )
