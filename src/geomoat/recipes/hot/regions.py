"""HOT's recipe: cluster each project into regions, hold some out, and drop what lies too near them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from geomoat import geometry
from geomoat.compute.clustering import k_means
from geomoat.model.arrays import DROPPED, Floats, Ints
from geomoat.model.diagnostics import option
from geomoat.model.errors import InfeasibleError, InputError
from geomoat.problem.problem import ITEMS, Problem
from geomoat.recipes.hot.options import RegionOptions
from geomoat.solve.candidate import Candidate


def hold_out_regions(
    problem: Problem, seed: np.random.SeedSequence, effort: float, options: RegionOptions
) -> Candidate:
    """Split by HOT's recipe. A region count that is None comes from the split's share of the items."""
    footprints, separation = problem.separation.footprints, problem.separation
    if footprints is None:
        raise InputError(
            f"{option('method', 'regions')} needs locations. Give them, or use {option('method', 'search')}."
        )
    _refuse_unsupported(problem)
    ranked = _by_priority(problem)
    counts = _region_counts(
        problem, ranked, options.regions_per_project, options.validation_regions, options.test_regions
    )
    chosen = np.repeat(ranked, counts)[_regions(problem, footprints.centres, options.regions_per_project, seed)]

    assignment = chosen.copy()
    for rank, split in enumerate(ranked[1:], 1):
        # Measured from the whole of each higher region, before its own drops, and in every project.
        items, higher = np.flatnonzero(chosen == split), np.flatnonzero(np.isin(chosen, ranked[:rank]))
        assignment[items[geometry.conflicting(footprints, items, higher, separation.buffer)]] = DROPPED
    reasons = pa.nulls(len(problem), pa.string())
    for rule in separation.rules:
        if (keys := rule.as_keys()) is not None:
            was_kept = assignment != DROPPED
            _drop_shared_features(assignment, ranked, keys)
            reasons = pc.if_else(was_kept & (assignment == DROPPED), rule.kind.reason, reasons)

    for split in ranked:
        if split not in assignment:
            raise InfeasibleError(
                f"The recipe leaves nothing in {problem.splits[split]}: all of it is within "
                f"{footprints.show(separation.buffer)} of a held-out region, or shares a feature with one. "
                f"Use a narrower buffer, another {option('seed')}, or {option('method', 'search')}, "
                "which chooses regions that fit."
            )
    return Candidate(problem, assignment, reasons=reasons)


def _refuse_unsupported(problem: Problem) -> None:
    limits = problem.restrictions
    is_pinned = limits.pinned is not None and (limits.pinned >= 0).any()
    is_limited = limits.allowed is not None and not limits.allowed.all()
    is_restricted = is_pinned or is_limited or limits.previous is not None
    unsupported = {
        option("folds"): problem.folds > 0,
        "more than three splits": len(problem.splits) > 3,
        f"{option('pin')}, {option('keep')}, {option('only')} or {option('extend')}": is_restricted,
        f"{option('regions')} (its own options are {option('test_regions')} and "
        f"{option('validation_regions')})": problem.regions > 1,
    }
    for name, asked in unsupported.items():
        if asked:
            raise InputError(
                f"{option('method', 'regions')} is a fixed recipe and cannot honour {name}. "
                f"Use {option('method', 'search')}."
            )


def _by_priority(problem: Problem) -> list[int]:
    """The splits in order: test, validation if any, train. If none is named test, the last held-out one is test."""
    held_out = [split for split in reversed(range(len(problem.splits))) if split != problem.training]
    return [*sorted(held_out, key=lambda split: problem.splits[split].lower() != "test"), problem.training]


def _region_counts(
    problem: Problem, ranked: list[int], regions: int, validation: int | None, test: int | None
) -> list[int]:
    """The number of regions in each project for each split of `ranked`."""
    if validation is not None and len(ranked) == 2:
        raise InputError(
            f"{option('validation_regions')} needs three splits. Leave it out, or give {option('ratios', '80/10/10')}."
        )
    shares = problem.goal.target[:, ITEMS] / problem.goal.target[:, ITEMS].sum()
    counts = [
        given or max(1, round(shares[split] * regions))
        for split, given in zip(ranked[:-1], (test, validation), strict=False)
    ]
    if sum(counts) >= regions:
        raise InputError(
            f"Holding out {sum(counts)} of {regions} regions leaves none for training. "
            f"Set {option('regions_per_project')} to {sum(counts) + 1} or more."
        )
    return [*counts, regions - sum(counts)]


def _regions(problem: Problem, centres: Floats, count: int, seed: np.random.SeedSequence) -> Ints:
    """Each item's region within its project. A group counts as one point, in its first item's project.

    A project in fewer places than there are regions lies wholly in the last region, which is for training.
    Earth-centred metres stand in for UTM: they agree within a zone, and stay right for data wider than one.
    """
    groups = problem.separation.groups
    _, first, sizes = np.unique(groups, return_index=True, return_counts=True)
    points = np.column_stack([np.bincount(groups, axis) / sizes for axis in centres.T])
    projects = np.zeros(len(first), int) if problem.projects is None else problem.projects[first]
    order = np.argsort(projects, kind="stable")
    regions = np.empty(len(first), int)
    most = 0
    for members in np.split(order, np.flatnonzero(np.diff(projects[order])) + 1):
        clusters = k_means(points[members], count, seed)
        regions[members] = clusters if clusters.max() + 1 == count else count - 1
        most = max(most, clusters.max() + 1)
    if most < count:
        raise InfeasibleError(
            f"{'The data' if problem.projects is None else 'The largest project'} has items or groups in only {most} "
            f"places, too few for {count} regions. Use fewer regions per project, or {option('method', 'search')}, "
            "which holds out small projects whole."
        )
    return regions[groups]


def _drop_shared_features(assignment: Ints, ranked: list[int], features: csr_array) -> None:
    """Drop the items that share a feature with a kept item of a split of higher priority."""
    present = (features != 0).astype(np.int64)
    for split in ranked[:-1]:
        taken = present.T @ (assignment == split)
        assignment[(present @ taken > 0) & (assignment != split)] = DROPPED
