"""The choice of a buffer: the autocorrelation range, or the widest one below it that is affordable and worth its cost.

The choice rests on trials whose seed and effort are fixed, at round distances, so it is a property of the data.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from geomoat.geometry import Footprints
from geomoat.geometry.variogram import RangeEstimate
from geomoat.model.diagnostics import Diagnostic, option, tell, variable_name
from geomoat.model.errors import InfeasibleError
from geomoat.model.figures import AreaMatch
from geomoat.model.outcome import DistanceCurve
from geomoat.problem import Problem
from geomoat.solve.annealing import FIRST_EFFORT
from geomoat.solve.candidate import Candidate
from geomoat.solve.solver import Solver

DEFAULT_MAX_DROP = 0.3
MOST_CORRELATION_LEFT = 0.5
"""A buffer that leaves more of the spatial correlation than this buys no independence."""
SLIGHT_DROP = 0.05
"""What such a buffer may still drop, to keep the nearest neighbours apart."""
POOR_BALANCE = 0.2
"""Beyond this imbalance, a held-out split says little about the whole dataset."""
FAIR_BALANCE = 0.35
"""Up to this imbalance searches agree. Beyond it, what they find is largely luck."""
USELESS_BALANCE = 0.9
"""An imbalance at which a split has next to none of the labels, or twice its share. No range is worth that."""
IMBALANCE_TOLERANCE, BREACH_TOLERANCE = 1.5, 1.1
"""How much worse balance and sizes may be than they are with no buffer at all."""
SEEDS, NEAR_MISS = 3, 1.25
"""A buffer that fails by less than this factor is tried with up to so many seeds, as one search may be unlucky."""
ROUND_NUMBERS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)


class Choice(NamedTuple):
    """A split, with the diagnostics and figures from choosing its buffer or matching its target area."""

    candidate: Candidate
    misses: tuple[Diagnostic, ...] = ()
    notes: tuple[Diagnostic, ...] = ()
    range: RangeEstimate | None = None
    area: AreaMatch | None = None
    distances: tuple[DistanceCurve, ...] = ()
    is_apart: bool = True
    """False if the data could not afford a buffer that buys independence."""


class Widest(NamedTuple):
    """The trial at the widest buffer that works, if any does; and the next wider one, with what speaks against it."""

    trial: Candidate | None
    too_wide: float = 0.0
    limit: str = ""


@dataclass(frozen=True)
class BufferSearch:
    """Solves one dataset at different buffers."""

    pose: Callable[[float], Problem]
    """Gives the problem at a buffer."""
    solver: Solver
    max_drop: float
    _trials: dict[tuple[float, int], Candidate | InfeasibleError] = field(default_factory=dict)

    def solve(self, buffer: float) -> Candidate:
        """The split at this buffer, with the solver's own seed and effort. Raises InfeasibleError if there is none."""
        trial = self._trials.get((buffer, self.solver.seed))
        if isinstance(trial, Candidate) and trial.is_settled and self.solver == Solver(seed=self.solver.seed):
            return trial  # the search would make it again, and stop there
        return self.solver.solve(replace(self.pose(buffer), max_drop=self.max_drop))

    def trial(self, buffer: float, seed: int = 0) -> Candidate | InfeasibleError:
        """A quick split, or why there is none. It ignores the solver's seed and effort, and is made only once."""
        if (buffer, seed) not in self._trials:
            try:
                problem = replace(self.pose(buffer), max_drop=self.max_drop)
                self._trials[buffer, seed] = replace(self.solver, seed=seed, effort=FIRST_EFFORT).solve(problem)
            except InfeasibleError as error:
                self._trials[buffer, seed] = error
        return self._trials[buffer, seed]

    def unbuffered(self) -> Candidate:
        """The trial with no buffer, which shows what no buffer is to blame for."""
        found = self.trial(0.0)
        if isinstance(found, InfeasibleError):
            raise found
        return found

    def widest(self, buffers: Sequence[float], most_imbalance: float = np.inf) -> Widest:
        """The widest of these ascending buffers that works, by bisection."""
        first_bad = bisect_left(buffers, True, key=lambda buffer: not self._judged(buffer, most_imbalance).trial)
        failed = self._judged(buffers[first_bad], most_imbalance) if first_bad < len(buffers) else Widest(None)
        return failed._replace(trial=self._judged(buffers[first_bad - 1], most_imbalance).trial if first_bad else None)

    def finish(self, trial: Candidate, most_imbalance: float) -> Candidate:
        """The full search at a trial's buffer, or the trial itself if that search passes a limit which it met."""
        if self.solver.is_published:
            return self.solve(trial.buffer)
        try:
            full = self.solve(trial.buffer)
        except InfeasibleError:
            return trial
        is_balanced = full.imbalance <= max(most_imbalance, trial.imbalance)
        return full if is_balanced and full.affords(self.max_drop, trial.breach) else trial

    def narrower_buffer(self, problem: Problem) -> tuple[str, ...]:
        """A remedy that names the widest buffer that works, or none if the buffer is not to blame."""
        footprints, buffer = problem.separation.footprints, problem.separation.buffer
        if footprints is None or not buffer:
            return ()
        unbuffered = self.trial(0.0)
        if isinstance(unbuffered, InfeasibleError) or unbuffered.lost_share > self.max_drop:
            return ()
        widest = self.widest(round_buffers(min(buffer, footprints.extent) / 1e4, buffer)).trial or unbuffered
        setting = option("buffer", footprints.as_option(widest.buffer))
        remedy = f"The widest buffer that works is about {setting}, which costs {widest.lost_share:.0%}."
        return (remedy,) if widest.affords(self.max_drop) else ()

    def _judged(self, buffer: float, most_imbalance: float) -> Widest:
        """A trial at this buffer that keeps the limits, or else the limit that the first trial passed.

        One whose balance is not fair counts only if a second keeps the limits too.
        """
        limit, passes = "", list[Candidate]()
        for seed in range(SEEDS):
            found = self.trial(buffer, seed)
            if isinstance(found, InfeasibleError):
                return Widest(None, buffer, limit or self._why_no_split(buffer))
            if not (passed := self._limit_passed(found, most_imbalance)):
                passes.append(found)
                if found.imbalance <= FAIR_BALANCE or len(passes) > 1:
                    return Widest(min(passes, key=attrgetter("cost")))
                continue
            limit = limit or passed
            if self._limit_passed(found, most_imbalance, NEAR_MISS):
                break
        return Widest(None, buffer, limit)

    def _why_no_split(self, buffer: float) -> str:
        try:
            self.pose(buffer)
        except InfeasibleError:
            return "reaches from one fixed item to another"
        return "leaves nothing to train or to test on"

    def _limit_passed(self, found: Candidate, most_imbalance: float, factor: float = 1.0) -> str | None:
        """The first limit that a split passes by more than the factor, in words."""
        if found.lost_share > self.max_drop * factor + 1e-12:
            lost = f"over {self.max_drop * 100:.3g}% of the items"
            return f"takes {lost} out of training" if found.exclusions else f"drops {lost}"
        if found.breach > factor - 1 and found.breach > self.unbuffered().breach * BREACH_TOLERANCE * factor:
            return "misses the sizes" if found.problem.regions == 1 else "misses the sizes or the number of places"
        imbalance = found.imbalance / factor**4  # balance varies far more between searches than drops do
        if imbalance > most_imbalance and imbalance > self.unbuffered().imbalance * IMBALANCE_TOLERANCE:
            return "spoils the balance"
        return None


def default_max_drop(problem: Problem, unavoidable: float = 0.0) -> float:
    """The share that may be dropped by default. What any buffer loses, as items with no open split, comes on top."""
    allowed = problem.restrictions.allowed
    ruled_out = max(unavoidable, 0.0 if allowed is None else float(np.mean(~allowed.any(axis=1))))
    return ruled_out + DEFAULT_MAX_DROP * (1 - ruled_out)


def choose_buffer(found: RangeEstimate, footprints: Footprints, search: BufferSearch) -> Choice:
    """The split at the range, or else at the widest buffer that keeps drops, sizes and balance within limits.

    No buffer removes a trend, so the range is that of what the trend leaves.
    """
    local, show = found.about_trend or found, footprints.show
    notes, misses = found.notes, tuple(_trend(found))
    if local.leader is None:
        if not misses:
            tell("No spatial structure was found, so only overlapping items are kept apart.")
        return Choice(search.solve(0.0), misses, notes, found, is_apart=not misses)
    wanted = round_up(min(local.supported, footprints.extent))
    subject = variable_name(local.leader.name, found.ranked) + " about the trend" * (local is not found)
    reach = f"reaches {show(local.range)}" if local.range else f"does not level off within {show(local.longest_lag)}"
    at_range = search.widest([wanted] if local.range else [], USELESS_BALANCE)
    if at_range.trial:
        return Choice(search.finish(at_range.trial, USELESS_BALANCE), misses, notes, found)

    narrower = round_buffers(wanted / 100, wanted)
    useful = [each for each in narrower if local.correlation_at(each) <= MOST_CORRELATION_LEFT]
    for most_imbalance in (FAIR_BALANCE, USELESS_BALANCE):
        if (below := search.widest(useful, most_imbalance)).trial:
            break
    failed = below if below.limit else at_range
    limit = f"a buffer of {show(failed.too_wide)} {failed.limit}" if failed.limit else "the area has no room for more"
    if below.trial:
        chosen, code = search.finish(below.trial, most_imbalance), "buffer_narrowed"
        template = "The buffer is {buffer}, where {left:.0%} of the spatial correlation is left. "
        template += "The correlation of {subject} {reach}, but {limit}."
    else:
        chosen, code = _slightly_apart(search, narrower[: len(narrower) - len(useful)]), "no_new_places"
        template = "These data cannot test for new places at the scale of their spatial correlation. "
        template += "The correlation of {subject} {reach}, and no buffer that halves it would work: {limit}. "
        template += (
            "The buffer of {buffer} keeps only near neighbours apart: {left:.0%} of the spatial correlation is left."
            if chosen.buffer
            else "Only overlapping items are kept apart."
        )
    values = {"subject": subject, "reach": reach, "limit": limit}
    miss = Diagnostic(code, template, buffer=show(chosen.buffer), left=local.correlation_at(chosen.buffer), **values)
    return Choice(chosen, (*misses, miss), notes, found, is_apart=below.trial is not None)


def _trend(found: RangeEstimate) -> Iterator[Diagnostic]:
    if found.leader and found.about_trend:
        template = (
            "The {name} follows a trend across the whole area, which no buffer removes: "
            "these data cannot test for new places at that scale."
        )
        if found.about_trend.leader is None:
            template += " No other structure was found, so only overlapping items are kept apart."
        yield Diagnostic("trend", template, name=variable_name(found.leader.name, found.ranked))


def _slightly_apart(search: BufferSearch, buffers: Sequence[float]) -> Candidate:
    """The split at the widest of the buffers that costs next to nothing, or with none."""
    thrifty = replace(search, max_drop=min(search.max_drop, search.unbuffered().lost_share + SLIGHT_DROP))
    trial = thrifty.widest(buffers, POOR_BALANCE).trial
    return thrifty.finish(trial, POOR_BALANCE) if trial else search.solve(0.0)


def round_buffers(least: float, below: float) -> list[float]:
    """The round distances between two others, ascending."""
    powers = range(int(np.floor(np.log10(least))), int(np.ceil(np.log10(below))))
    return [each for power in powers for first in ROUND_NUMBERS if least <= (each := float(f"{first}e{power}")) < below]


def round_up(distance: float) -> float:
    """The distance rounded up to two significant digits, so that the buffer shown is the one that was used."""
    step = 10.0 ** (np.floor(np.log10(distance)) - 1)
    return float(f"{np.ceil(distance / step - 1e-9) * step:.2g}")
