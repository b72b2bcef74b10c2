"""The check of very many folds: only the pairs of items that are near each other are measured."""

from dataclasses import replace
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from geomoat.geometry import Footprints
from geomoat.model.arrays import Ints
from geomoat.model.diagnostics import Diagnostic
from geomoat.model.figures import Spacing
from geomoat.model.partition import Partition
from geomoat.model.values import MOST_SPLITS
from geomoat.problem import Separation
from geomoat.problem.separation import Links
from geomoat.verify.check import Checked, CheckFailedError, checkable, clean_verdict, refuse_broken_links
from geomoat.verify.remeasure import ACCURACY, highest_gap


def check_leave_one_out(separation: Separation, partition: Partition, links: Links) -> Checked:
    """Raise CheckFailedError if a fold trains on an item that it conflicts with, or is linked to."""
    refuse_broken_links(replace(links, distance=None), partition)
    count, folds = len(partition), len(partition.folds)
    unused = [np.r_[partition.members[name], each.excluded] for name, each in partition.folds.items()]
    starts = np.cumsum([0, *map(len, unused)])
    is_unused = csr_array((np.ones(starts[-1], bool), np.concatenate(unused), starts), shape=(folds, count))
    is_unused.sum_duplicates()  # which sorts each row, so that a look-up need not scan it

    def trained_across(pairs: Ints) -> Ints:
        """Those of the pairs whose second item trains the model that is scored on the first."""
        pairs = pairs[partition.assignment[pairs[:, 0]] < folds]
        return pairs[~is_unused[partition.assignment[pairs[:, 0]], pairs[:, 1]]] if len(pairs) else pairs

    for rule in separation.rules:
        if (keys := rule.as_keys()) is not None and len(trained_across(np.column_stack((keys @ keys.T).nonzero()))):
            raise CheckFailedError(f"items of a fold {rule.kind.verb} its training side")
    footprints, buffer = separation.footprints, separation.buffer
    if footprints is None:
        verdict = clean_verdict(separation, partition, None)
        return Checked(partition, verdict, Spacing(None, None, None, {}, None, checkable(links.catalog)), (), 0)
    reach = buffer if links.distance is None else max(buffer, links.distance)
    if folds > MOST_SPLITS:
        pairs = trained_across(_near_pairs(footprints, reach))
    else:  # a fold may be a large group, whose own pairs are too many to list
        sides = ((partition.members[name], partition.trained_on(name)) for name in partition.folds)
        pairs = np.concatenate([_near_pairs_between(footprints, reach, *each) for each in sides])
    if highest_gap(footprints, pairs) < reach:
        raise CheckFailedError("a fold is too near its training side")
    apart = f"is at least {footprints.show(buffer)} from" if buffer else "has no footprint that overlaps"
    verdict = Diagnostic(
        "no_leak", "No leak: each of {folds:,} folds {apart} its training side.", folds=folds, apart=apart
    )
    return Checked(
        partition, verdict, Spacing(footprints.unit, buffer, None, {}, None, checkable(links.catalog)), (), 0
    )


def _near_pairs(footprints: Footprints, distance: float) -> Ints:
    """Both ways round, by SciPy's tree: the pairs whose gap may be at most the distance."""
    from scipy.spatial import KDTree

    radii = (distance + 2 * footprints.reach) * (1 + ACCURACY) + 1e-3  # the larger of a pair finds the other
    found = KDTree(footprints.centres).query_ball_point(footprints.centres, radii, return_sorted=False)
    pairs = np.column_stack([np.repeat(np.arange(len(found)), list(map(len, found))), np.concatenate(found)])
    return np.concatenate([pairs, pairs[:, ::-1]])


def _near_pairs_between(footprints: Footprints, distance: float, items: Ints, others: Ints) -> Ints:
    """The same for the pairs of one of the items and one of the others."""
    from scipy.spatial import KDTree

    tree, centres = KDTree(footprints.centres[items]), footprints.centres[others]
    radii = (distance + footprints.reach[items].max() + footprints.reach[others]) * (1 + ACCURACY) + 1e-3
    near = np.flatnonzero(np.linalg.norm(centres - centres.clip(tree.mins, tree.maxes), axis=1) <= radii)
    found = tree.query_ball_point(centres[near], radii[near], return_sorted=False)
    positions = np.fromiter(chain.from_iterable(found), int)
    return np.column_stack([items[positions], np.repeat(others[near], np.fromiter(map(len, found), int))])
