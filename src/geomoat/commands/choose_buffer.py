"""--buffer auto: the range of the spatial correlation, or as much of it as the data affords."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from geomoat.catalog import Catalog
from geomoat.commands.attempts import POOR_BALANCE, QUICK, Attempt, Trial, attempt, round_figure, tried, widest_below
from geomoat.errors import UnclearInputError
from geomoat.ground import Footprints
from geomoat.problem import Problem
from geomoat.progress import tell, working
from geomoat.variogram import RangeEstimate, estimate

DEFAULT_MAX_DROP = 0.3
USELESS = 0.9
"""An imbalance at which a split has next to none of the labels, or twice its share. No range is worth that."""


class Choice(NamedTuple):
    attempt: Attempt
    range: RangeEstimate
    misses: tuple[str, ...] = ()


def default_max_drop(problem: Problem) -> float:
    """Items that the user ruled out of every split are lost at any buffer, and must not narrow it."""
    ruled_out = 0.0 if problem.allowed is None else float(np.mean(~problem.allowed.any(axis=1)))
    return ruled_out + DEFAULT_MAX_DROP * (1 - ruled_out)


def choose_buffer(catalog: Catalog, problem: Problem, trial: Trial, max_drop: float, seed: int) -> Choice:
    footprints = catalog.footprints
    assert footprints is not None
    working("Measuring the spatial correlation")
    found, show = estimate(catalog, seed), footprints.show
    if found.status == "nothing_to_measure":
        raise _asking(catalog, problem, footprints, seed)
    if found.leader is None:
        tell("No spatial structure was found, so only overlapping items are kept apart.")
        return Choice(trial(0.0, 1.0), found)
    wanted, name = round_figure(found.range or min(found.supported, _extent(footprints))), repr(found.leader.name)
    if found.range:
        tell(f"The spatial correlation of {name} reaches {show(wanted)}.")
        full = tried(trial, wanted, 1.0)
        usable = full and (full.imbalance < USELESS or trial(0.0, QUICK).imbalance >= USELESS)
        if full and usable and (full.affords(max_drop) or full.affords(max_drop, 1.1 * trial(0.0, QUICK).breach)):
            return Choice(full, found)
    chosen = _thorough(trial, widest_below(trial, wanted, max_drop, POOR_BALANCE), max_drop)
    cause = f"reaches {show(wanted)}" if found.range else f"does not level off within {show(found.reach)}"
    pins = "" if problem.pinned is None else ", reach from one fixed item to another"
    miss = (
        f"The buffer is {show(chosen.buffer)}, where {found.correlation_at(chosen.buffer):.0%} of the spatial "
        f"correlation is left. That of {name} {cause}, but a wider buffer would drop over {max_drop * 100:.3g}% of the "
        f"items{pins}, or spoil the sizes or the balance."
    )
    return Choice(chosen, found, (miss,))


def _thorough(trial: Trial, quick: Attempt, max_drop: float) -> Attempt:
    """The same buffer with the whole effort, unless that passes a limit that the quick try kept."""
    full = tried(trial, quick.buffer, 1.0)
    limits = max(max_drop, quick.lost), quick.breach
    return full if full and full.affords(*limits) and full.imbalance <= max(POOR_BALANCE, quick.imbalance) else quick


def drop_table(problem: Problem, buffers: Sequence[float], seed: int) -> pa.Table:
    """What each buffer would drop, by a quick search; a full one drops somewhat less."""
    problem = replace(problem, max_drop=1.0)
    found = [
        tried(lambda buffer, effort: attempt(problem.with_buffer(buffer), "search", seed, effort), buffer)
        for buffer in buffers
    ]
    unavoidable = min((each.breach for each in found if each), default=0.0)
    return pa.table(
        {
            "buffer": pa.array(buffers, pa.float64()),
            "dropped_share": pa.array([each and each.lost for each in found], pa.float64()),
            "feasible": [bool(each and each.breach <= unavoidable) for each in found],
        }
    )


def _extent(footprints: Footprints) -> float:
    axes = footprints.centres[:, : 3 if footprints.on_earth else 2]
    return max(float(np.linalg.norm(np.ptp(axes, axis=0))), 1.0)


def _asking(catalog: Catalog, problem: Problem, footprints: Footprints, seed: int) -> UnclearInputError:
    buffers = [0.0, *(round_figure(_extent(footprints) * share) for share in (0.003, 0.01, 0.03, 0.1))]
    rows = drop_table(problem, buffers, seed).to_pylist()
    cheap = max((row["buffer"] for row in rows if row["feasible"] and row["dropped_share"] <= 0.1), default=0.0)
    cause = (
        "There are too few items or labels to measure the spatial correlation on. Choose a buffer:"
        if catalog.classes or catalog.values
        else "There are no labels or values to measure the spatial correlation on. Name what the model will predict "
        "(--label, --counts or --value COL), or choose a buffer:"
    )
    lines = "\n".join(drop_line(row, footprints) for row in rows)
    return UnclearInputError(f"{cause}\n{lines}", {"buffer": footprints.as_option(cheap)})


def drop_line(row: Mapping[str, Any], footprints: Footprints) -> str:
    share = row["dropped_share"]
    cost = "leaves a split empty" if share is None else f"drops {share:.1%}"
    return f"  {footprints.show(row['buffer']):>10}  {cost}" + " and misses the sizes" * (
        share is not None and not row["feasible"]
    )
