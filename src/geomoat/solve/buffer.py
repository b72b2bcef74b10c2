"""The choice of a buffer: the autocorrelation range, or the widest one below it that the data can afford."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from geomoat.geometry import Footprints
from geomoat.geometry.variogram import RangeEstimate, estimate
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, option, tell, working
from geomoat.model.errors import InfeasibleError, UnclearInputError
from geomoat.model.figures import AreaMatch
from geomoat.model.outcome import DistanceCurve
from geomoat.problem import Problem
from geomoat.solve.candidate import Candidate
from geomoat.solve.solver import Solver

QUICK = 0.06
"""The share of the effort that goes into trying one buffer."""
DEFAULT_MAX_DROP = 0.3
POOR_BALANCE = 0.2
"""Beyond this imbalance, a held-out split says little about the whole dataset."""
USELESS_BALANCE = 0.9
"""An imbalance at which a split has next to none of the labels, or twice its share. No range is worth that."""
CLOSE_ENOUGH = 1.15
"""The bisection ends when its two buffers are within this factor."""
IMBALANCE_TOLERANCE, BREACH_TOLERANCE = 1.5, 1.1
NARROWEST = 1e-5
"""As a share of the first buffer tried."""


class Choice(NamedTuple):
    """A split, with the diagnostics and figures from choosing its buffer or matching its target area."""

    candidate: Candidate
    misses: tuple[Diagnostic, ...] = ()
    notes: tuple[Diagnostic, ...] = ()
    range: RangeEstimate | None = None
    area: AreaMatch | None = None
    distances: tuple[DistanceCurve, ...] = ()


class BufferCost(NamedTuple):
    """What one buffer would drop."""

    buffer: float
    dropped_share: float | None
    """None if a split would be empty."""
    feasible: bool
    """Whether the sizes hold."""

    def describe(self, footprints: Footprints) -> str:
        share = self.dropped_share
        cost = "leaves a split empty" if share is None else f"drops {share:.1%}"
        sizes = " and misses the sizes" if share is not None and not self.feasible else ""
        return f"  {footprints.show(self.buffer):>10}  {cost}{sizes}"


@dataclass(frozen=True)
class BufferSearch:
    """Solves one dataset at different buffers."""

    pose: Callable[[float], Problem]
    """Gives the problem at a buffer."""
    solver: Solver
    max_drop: float

    def solve(self, buffer: float, effort: float = 1.0) -> Candidate:
        """The split at this buffer, for a share of the solver's effort. Raises InfeasibleError if there is none."""
        return self.solver.solve(replace(self.pose(buffer), max_drop=self.max_drop), effort)

    def attempt(self, buffer: float, effort: float = QUICK) -> Candidate | None:
        """As `solve`, but quick by default, and None if there is no split."""
        try:
            return self.solve(buffer, effort)
        except InfeasibleError:
            return None

    def widest_below(self, too_wide: float, most_imbalance: float = np.inf) -> Candidate:
        """The split at the widest narrower buffer that works, found by bisection.

        Sizes and balance may be a little worse than they are with no buffer at all.
        """
        best = self.solve(0.0, QUICK)
        most_imbalance = max(most_imbalance, IMBALANCE_TOLERANCE * best.imbalance)
        breach, floor = best.breach * BREACH_TOLERANCE, too_wide * NARROWEST
        while best.lost_share <= self.max_drop and too_wide > max(best.buffer * CLOSE_ENOUGH, floor):
            buffer = round_up((best.buffer * too_wide) ** 0.5 if best.buffer else too_wide / 4)
            if not best.buffer < buffer < too_wide:
                break
            found = self.attempt(buffer)
            if found and found.affords(self.max_drop, breach) and found.imbalance <= most_imbalance:
                best = found
            else:
                too_wide = buffer
        return best

    def narrower_buffer(self, problem: Problem) -> tuple[str, ...]:
        """A remedy that names the widest buffer that works, or none if the buffer is not to blame."""
        footprints, buffer = problem.separation.footprints, problem.separation.buffer
        if footprints is None or not buffer:
            return ()
        try:
            widest = self.widest_below(buffer)
        except InfeasibleError:
            return ()
        setting = option("buffer", footprints.as_option(widest.buffer))
        remedy = f"The widest buffer that works is about {setting}, which drops {widest.lost_share:.0%}."
        return (remedy,) if widest.affords(self.max_drop) else ()


def default_max_drop(problem: Problem, unavoidable: float = 0.0) -> float:
    """The share that may be dropped by default. What any buffer loses, as items with no open split, comes on top."""
    allowed = problem.restrictions.allowed
    ruled_out = max(unavoidable, 0.0 if allowed is None else float(np.mean(~allowed.any(axis=1))))
    return ruled_out + DEFAULT_MAX_DROP * (1 - ruled_out)


def choose_buffer(catalog: Catalog, problem: Problem, search: BufferSearch) -> Choice:
    """The split at the range, or else at the widest buffer that keeps drops, sizes and balance within limits."""
    footprints, max_drop = catalog.footprints, search.max_drop
    assert footprints is not None
    working("Measuring the spatial correlation")
    found, show = estimate(catalog, search.solver.seed), footprints.show
    if found.status == "nothing_to_measure" and catalog.by_cameras:  # a folder of photos needs no flags
        note = Diagnostic(
            "overlap_only",
            "There are too few labels to measure the spatial correlation on, so only overlap is kept apart.",
            f"{option('buffer')} adds a gap.",
        )
        return Choice(search.solve(0.0), notes=(note,))
    if found.status == "nothing_to_measure":
        raise _ask_for_buffer(catalog, problem, footprints, search.solver.seed)
    if found.leader is None:
        tell("No spatial structure was found, so only overlapping items are kept apart.")
        return Choice(search.solve(0.0), notes=found.notes, range=found)
    wanted, name = round_up(found.range or min(found.supported, _extent(footprints))), found.leader.name
    if found.range:
        tell(f"The spatial correlation of {name!r} reaches {show(wanted)}.")
        full = search.attempt(wanted, 1.0)
        if full and _is_affordable(full, search):
            return Choice(full, notes=found.notes, range=found)
    quick = search.widest_below(wanted, POOR_BALANCE)
    full = search.attempt(quick.buffer, 1.0)  # kept unless it passes a limit that the quick one met
    most_lost, most_imbalance = max(max_drop, quick.lost_share), max(POOR_BALANCE, quick.imbalance)
    chosen = full if full and full.affords(most_lost, quick.breach) and full.imbalance <= most_imbalance else quick
    miss = Diagnostic(
        "buffer_narrowed",
        "The buffer is {buffer}, where {left:.0%} of the spatial correlation is left. That of {name!r} {reach}, but a "
        "wider buffer would drop over {percent:.3g}% of the items{pins}, or spoil the sizes or the balance.",
        buffer=show(chosen.buffer),
        left=found.correlation_at(chosen.buffer),
        name=name,
        reach=f"reaches {show(wanted)}" if found.range else f"does not level off within {show(found.longest_lag)}",
        percent=max_drop * 100,
        pins="" if problem.restrictions.pinned is None else ", reach from one fixed item to another",
    )
    return Choice(chosen, (miss,), found.notes, found)


def buffer_costs(problem: Problem, buffers: Sequence[float], seed: int) -> list[BufferCost]:
    """What each buffer would drop, by a quick search; a full one drops somewhat less."""
    found = list(map(BufferSearch(problem.with_buffer, Solver(seed=seed), 1.0).attempt, buffers))
    unavoidable = min((each.breach for each in found if each), default=0.0)
    return [
        BufferCost(float(buffer), each.lost_share if each else None, bool(each and each.breach <= unavoidable))
        for buffer, each in zip(buffers, found, strict=True)
    ]


def round_up(distance: float) -> float:
    """The distance rounded up to two significant digits, so that the buffer shown is the one that was used."""
    step = 10.0 ** (np.floor(np.log10(distance)) - 1)
    return float(f"{np.ceil(distance / step - 1e-9) * step:.2g}")


def _is_affordable(full: Candidate, search: BufferSearch) -> bool:
    """Whether drops, sizes and balance are acceptable. What is as poor with no buffer at all does not count."""
    if full.imbalance >= USELESS_BALANCE and search.solve(0.0, QUICK).imbalance < USELESS_BALANCE:
        return False
    return full.affords(search.max_drop) or full.affords(search.max_drop, 1.1 * search.solve(0.0, QUICK).breach)


def _extent(footprints: Footprints) -> float:
    axes = footprints.centres[:, : 3 if footprints.on_earth else 2]
    return max(float(np.linalg.norm(np.ptp(axes, axis=0))), 1.0)


def _ask_for_buffer(catalog: Catalog, problem: Problem, footprints: Footprints, seed: int) -> UnclearInputError:
    """The error for data whose range cannot be measured, with what several buffers would drop."""
    buffers = [0.0, *(round_up(_extent(footprints) * share) for share in (0.003, 0.01, 0.03, 0.1))]
    costs = buffer_costs(problem, buffers, seed)
    cheap = max((each.buffer for each in costs if each.feasible and (each.dropped_share or 0) <= 0.1), default=0.0)
    cause = (
        "There are too few items or labels to measure the spatial correlation on. Choose a buffer:"
        if catalog.classes or catalog.values
        else "There are no labels or values to measure the spatial correlation on. Name what the model will predict "
        f"({option('label')}, {option('counts')} or {option('value')}), or choose a buffer:"
    )
    lines = (each.describe(footprints) for each in costs)
    return UnclearInputError("\n".join([cause, *lines]), {"buffer": footprints.as_option(cheap)})
