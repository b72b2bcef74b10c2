"""Repair: the split that keeps the promises and differs least from a given one."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from geomoat.io.tree import split_of_folder
from geomoat.model.arrays import Flags
from geomoat.model.diagnostics import option
from geomoat.model.errors import InfeasibleError
from geomoat.model.partition import Partition
from geomoat.problem import Problem, Restrictions, Separation
from geomoat.solve.solver import Solver

DROP_SHARE = 0.01
"""A drop costs this much more than a move, so that of two equal repairs the one that keeps more wins."""
LEAST_KEPT = 0.5
"""A repair that leaves a smaller share of the training items is worse than a new split."""


def final_test_split(given: Partition) -> str | None:
    """The split named like test, or the only one that never trains."""
    candidates = [name for name in given.splits if name not in given.training]
    named = [name for name in candidates if split_of_folder(name) == "test"] or candidates
    return named[0] if len(named) == 1 else None


def repair_restrictions(given: Partition, unlisted: Flags, frozen: str | None) -> Restrictions:
    """The restrictions of a repair: items that the split does not mention stay out, and `frozen` stays as it is."""
    allowed, previous = np.repeat(~unlisted[:, None], len(given.splits), axis=1), given.assignment.copy()
    if frozen is None:
        return Restrictions(allowed, previous=previous)
    split = given.splits.index(frozen)
    previous[given.members[frozen]] = split
    allowed[:, split] = previous == split
    return Restrictions(allowed, np.where(previous == split, split, -1), previous)


def reachable_shares(
    shares: Mapping[str, float], separation: Separation, restrictions: Restrictions
) -> Mapping[str, float]:
    """The shares to aim for: a frozen split's is its part of what can be kept, and the others divide the rest."""
    if restrictions.pinned is None:
        return shares
    frozen = np.flatnonzero(restrictions.pinned >= 0)
    free = np.flatnonzero((restrictions.pinned < 0) & restrictions.open_splits().any(axis=1))
    name, left = list(shares)[restrictions.pinned.max()], int(np.sum(~separation.conflicts(free, frozen)))
    if left < len(shares) - 1:
        raise InfeasibleError(
            f"Nearly every other item leaks against {name}, so it cannot stay as it is. "
            f"Pass {option('repair_test', True)} to let it change, or make a new split with geomoat split."
        )
    own = len(frozen) / (len(frozen) + left)
    return {split: own if split == name else share / (1 - shares[name]) * (1 - own) for split, share in shares.items()}


def with_fewest_changes(problem: Problem, solver: Solver, given: Partition, frozen: str | None) -> Partition:
    """The repaired partition. Balance only breaks ties: all of it is worth less than one change."""
    goal = problem.goal._replace(weight=problem.goal.weight / problem.goal.weight.size / 10)
    repaired = solver.solve(replace(problem, goal=goal, change_cost=1.0, drop_cost=DROP_SHARE)).partition()
    before, after = (min(len(each.trained_on(name)) for name in each.held_out) for each in (given, repaired))
    if after < LEAST_KEPT * before:
        remedies = [f"Or pass {option('repair_test', True)} to let {frozen} change too."] if frozen else []
        raise InfeasibleError(
            f"This split is beyond repair: ending its leaks would leave {after:,} of {before:,} training items. "
            "Make a new split with geomoat split.",
            *remedies,
        )
    return repaired


def changes_table(ids: pa.Array, restrictions: Restrictions, repaired: Partition) -> pa.Table:
    """The id of each item that the repair moves or drops, with its split before and after."""
    assert restrictions.previous is not None
    changed, names = (
        np.flatnonzero(restrictions.previous != repaired.assignment),
        pa.array(["dropped", *repaired.splits]),
    )
    before, after = (names.take(each[changed] + 1) for each in (restrictions.previous, repaired.assignment))
    return pa.table({"id": ids.take(changed), "before": before, "after": after})
