"""What each of several buffers would drop. The layout that serves a wide buffer serves the narrower ones too."""

from collections.abc import Sequence
from typing import NamedTuple

from geomoat.geometry import Footprints
from geomoat.problem import Problem
from geomoat.solve.buffer import BufferSearch
from geomoat.solve.candidate import Candidate, restore_drops
from geomoat.solve.solver import Solver

FEWEST_TO_REUSE = 10_000
"""With fewer items, a new search finds gaps between single items that a wider buffer could not use."""
MOST_DROP_TO_REUSE = 0.15
"""Restoring more than this share of the items would change the splits' sizes too much for their borders to stand."""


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


def buffer_costs(problem: Problem, buffers: Sequence[float], seed: int = 0) -> list[BufferCost]:
    """What each of these ascending buffers would drop, by quick searches from the widest down.

    Once a split can be reused, a narrower buffer costs what is still dropped when the items that it frees are restored.
    """
    search, left = BufferSearch(problem.with_buffer, Solver(), 1.0), list(buffers)
    shares: dict[float, float] = {}
    breaches: dict[float, float] = {}
    while left:
        if not isinstance(found := search.trial(buffer := left.pop(), seed), Candidate):
            continue
        shares[buffer], breaches[buffer] = found.lost_share, found.breach
        while left and _can_be_reused(found):
            narrower = problem.with_buffer(buffer := left.pop())
            restored = Candidate(narrower, restore_drops(narrower, found.assignment.copy()))
            shares[buffer], breaches[buffer] = restored.lost_share, found.breach
    holding = {buffer for buffer, breach in breaches.items() if breach <= min(breaches.values())}
    return [BufferCost(float(buffer), shares.get(buffer), buffer in holding) for buffer in buffers]


def _can_be_reused(found: Candidate) -> bool:
    """Folds never are, since a new search cuts about a fifth less from training."""
    return len(found.problem) >= FEWEST_TO_REUSE and not found.problem.folds and found.affords(MOST_DROP_TO_REUSE)
