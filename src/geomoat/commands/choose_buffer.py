"""--buffer auto: the range of the spatial correlation, or as much of it as the data affords."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from geomoat.catalog import Catalog
from geomoat.commands.attempts import Attempt, Trial, attempt, round_figure, tried, widest_below
from geomoat.errors import UnclearInputError
from geomoat.ground import Footprints
from geomoat.problem import Problem
from geomoat.progress import tell, working
from geomoat.settings import Distance
from geomoat.variogram import RangeEstimate, estimate

DEFAULT_MAX_DROP = 0.3


class Choice(NamedTuple):
    attempt: Attempt
    range: RangeEstimate
    misses: tuple[str, ...] = ()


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
    wanted = round_figure(found.range or min(found.supported, _extent(footprints)))
    if found.range:
        tell(f"The spatial correlation of {found.leader.name} reaches {show(wanted)}.")
    chosen = tried(trial, wanted, 1.0) if found.range else tried(trial, wanted)
    if not (chosen and chosen.affords(max_drop)):
        widest = widest_below(trial, wanted, max_drop)
        if not (chosen and widest.breach and chosen.affords(max_drop, widest.breach * 1.1)):
            chosen = widest
    if chosen.buffer < wanted or not found.range:  # it was only a quick try
        thorough = tried(trial, chosen.buffer, 1.0)
        chosen = thorough if thorough and thorough.affords(max(max_drop, chosen.lost), chosen.breach) else chosen
    if found.range and chosen.buffer == wanted:
        return Choice(chosen, found)
    cause = (
        f"reaches {show(wanted)}, which no layout affords with sizes held and at most {max_drop:.0%} dropped"
        if found.range
        else f"does not level off within {show(found.reach)}"
    )
    left = found.correlation_at(chosen.buffer)
    return Choice(
        chosen,
        found,
        (
            f"The splits are {show(chosen.buffer)} apart, where {left:.0%} of the spatial correlation is left. That "
            f"of {found.leader.name} {cause}, so this is the widest buffer that fits.",
        ),
    )


def drop_table(problem: Problem, buffers: Sequence[float], seed: int) -> pa.Table:
    """What each buffer would drop, by a quick search; a full one drops somewhat less."""
    problem = replace(problem, max_drop=1.0)
    found = [
        tried(lambda buffer, effort: attempt(problem.with_buffer(buffer), "search", seed, effort), buffer)
        for buffer in buffers
    ]
    return pa.table(
        {
            "buffer": pa.array(buffers, pa.float64()),
            "dropped_share": pa.array([each and each.lost for each in found], pa.float64()),
            "feasible": [bool(each and not each.breach) for each in found],
        }
    )


def _extent(footprints: Footprints) -> float:
    axes = footprints.centres[:, : 3 if footprints.on_earth else 2]
    return max(float(np.linalg.norm(np.ptp(axes, axis=0))), 1.0)


def _asking(catalog: Catalog, problem: Problem, footprints: Footprints, seed: int) -> UnclearInputError:
    buffers = [0.0, *(round_figure(_extent(footprints) * share) for share in (0.003, 0.01, 0.03, 0.1))]
    rows = drop_table(problem, buffers, seed).to_pylist()
    lines = [
        f"  {footprints.show(row['buffer']):>10}  "
        + (f"drops {row['dropped_share']:.1%}" if row["dropped_share"] is not None else "leaves a split empty")
        + ("" if row["feasible"] or row["dropped_share"] is None else ", and misses the sizes")
        for row in rows
    ]
    cheap = max((row["buffer"] for row in rows if row["feasible"] and row["dropped_share"] <= 0.1), default=0.0)
    lack = "too few items or labels" if catalog.classes or catalog.values else "no labels or values"
    return UnclearInputError(
        f"There are {lack} to measure the spatial correlation on. Name what the model will predict (--label, "
        "--counts or --value COL), or choose a buffer:\n" + "\n".join(lines),
        {"buffer": str(Distance(cheap, footprints.unit))},  # type: ignore[arg-type]
    )
