"""Which footprints are near which. Items are index arrays into one Footprints, and distances are in its unit."""

import numpy as np
from scipy.sparse import csr_array

from geomoat.compute.workers import has_scheduler, on_threads, on_workers
from geomoat.geometry import earth
from geomoat.geometry.footprints import FRAME_GAP, Footprints
from geomoat.geometry.outlines import INSET
from geomoat.geometry.searcher import Searcher, components
from geomoat.model.arrays import Flags, Floats, Ints

SPACING_SAMPLES = 500
SPACINGS_BETWEEN_PLACES = 4


def conflicting(footprints: Footprints, items: Ints, others: Ints, buffer: float) -> Flags:
    """For each item: whether it overlaps one of the others, or is nearer than the buffer to one."""
    searcher = Searcher(footprints, others)
    if not has_scheduler():
        return searcher.any_near(items, _below(footprints, buffer))

    def with_margin(asked: Ints) -> tuple[Footprints, int, float]:
        near = searcher.around(items[asked], _up_to(footprints, buffer))
        return footprints.take(np.concatenate([items[asked], near])), len(asked), buffer

    partitions, found = searcher.partitions(items), np.empty(len(items), bool)
    found[np.concatenate(partitions)] = np.concatenate(on_workers(_first_conflicting, map(with_margin, partitions)))
    return found


def _first_conflicting(partition: tuple[Footprints, int, float]) -> Flags:
    """Which of a partition's first few footprints conflict with the rest."""
    footprints, count, buffer = partition
    return conflicting(footprints, np.arange(count), np.arange(count, len(footprints)), buffer)


def nearest(footprints: Footprints, items: Ints, others: Ints, limit: float = np.inf) -> tuple[Floats, Ints]:
    """For each item: the gap to the nearest of the others, negative for an overlap, and which that is.

    Beyond the limit, and where a frame has none of the others, they are infinity and -1.
    """
    gaps, which = Searcher(footprints, others).nearest(items, _up_to(footprints, limit))
    return _on_the_ground(footprints, gaps), which


def nearest_conflicts(footprints: Footprints, items: Ints, others: Ints, buffer: float) -> tuple[Floats, Ints]:
    """As `nearest`, among the others that each item conflicts with."""
    # Which of several equally near ones is named depends on the tree, so workers only say which items have any.
    asked = conflicting(footprints, items, others, buffer) if has_scheduler() else slice(None)
    gaps, which = np.full(len(items), np.inf), np.full(len(items), -1, np.int32)
    gaps[asked], which[asked] = Searcher(footprints, others).nearest(items[asked], _below(footprints, buffer))
    return _on_the_ground(footprints, gaps), which


def nearest_ties(footprints: Footprints, items: Ints, others: Ints) -> csr_array:
    """A matrix of items by footprints, with 1 for the nearest of the others and for all that tie with it.

    The items must ascend. An overlap ties with a gap of 0.
    """
    searcher = Searcher(footprints, others)
    gaps, which = searcher.nearest(items, _straight(footprints, np.inf))
    limits = gaps[which >= 0].clip(0) * (1 + 1e-9) + _up_to(footprints, 0)
    rows, columns = np.concatenate(list(searcher.pairs(items[which >= 0], limits))).T
    return csr_array((np.ones(len(rows)), (np.searchsorted(items, rows), columns)), (len(items), len(footprints)))


def least_gap(footprints: Footprints, items: Ints, others: Ints) -> float:
    """The least gap between two sets of items, negative for an overlap."""
    fewer, more = sorted([items, others], key=len)
    return float(least_gaps(footprints, [fewer], more)[0])


def least_gaps(footprints: Footprints, sets: list[Ints], others: Ints) -> Floats:
    """The least gap from each of several sets of items to the others."""
    searcher, limit = Searcher(footprints, others), _straight(footprints, np.inf)
    return _on_the_ground(footprints, np.array(on_threads(lambda items: searcher.least(items, limit), sets)))


def conflict_components(footprints: Footprints, buffer: float) -> Ints:
    """Each item's connected component in the conflict graph, numbered in order of first item."""
    return components(footprints, np.arange(len(footprints), dtype=np.int32), _below(footprints, buffer))


def link_components(footprints: Footprints, distance: float, items: Ints | None = None) -> Ints:
    """Each item's single-linkage cluster at this distance, numbered in order of first item."""
    items = np.arange(len(footprints)) if items is None else items
    return components(footprints, items, _up_to(footprints, distance))


def places(footprints: Footprints, items: Ints, buffer: float) -> Ints:
    """Each item's place: a cluster that a person would see on the map as one. Numbered in order of first item."""
    return link_components(footprints, place_distance(footprints, buffer), items)


def place_distance(footprints: Footprints, buffer: float) -> float:
    """The gap that separates two places: the buffer, or a few times the median gap between neighbours if more."""
    count = len(footprints)
    sample = np.random.default_rng(0).choice(count, min(SPACING_SAMPLES, (count + 3) // 4), replace=False)
    gaps = nearest(footprints, sample, np.delete(np.arange(count), sample))[0]
    repeated_point = (gaps < 0) & (footprints.reach[sample] == 0)
    gaps = gaps[np.isfinite(gaps) & ~repeated_point]
    return max(buffer, SPACINGS_BETWEEN_PLACES * float(np.median(gaps)) if len(gaps) else 0.0)


def conflict_pairs(footprints: Footprints, buffer: float, most: int) -> csr_array | None:
    """The adjacency matrix of the conflict graph; None if over `most` pairs conflict, or a sample shows far more."""
    count, items = len(footprints), np.arange(len(footprints))
    chunks, room = [], 2 * most + count  # each pair is met from both sides, and each item meets itself
    searcher, limit, too_many = Searcher(footprints, items), _below(footprints, buffer), room // 16 + 2 * count
    if sum(map(len, searcher.pairs(items[::64], limit, too_many))) > too_many:
        return None
    for pairs in searcher.pairs(items, limit, room):
        room -= len(pairs)
        if room < 0:
            return None
        chunks.append(pairs[pairs[:, 0] != pairs[:, 1]])
    rows, columns = np.concatenate(chunks).T
    return csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(count, count))


def intersecting(a: Footprints, b: Footprints) -> tuple[Ints, Ints]:
    """The pairs that share ground, sorted. Areas that only touch do not, but a point on an area's edge does."""
    both, theirs = Footprints.concatenate([a, b]), len(a) + np.arange(len(b))
    chunks: list[Ints] = []
    for points_of_a in (False, True):
        items = np.flatnonzero((a.reach < 1e-8) == points_of_a)
        for points_of_b in (False, True):
            others = theirs[(b.reach < 1e-8) == points_of_b]
            limit = _up_to(both, 0) if points_of_a != points_of_b else 0.0
            chunks += Searcher(both, others).pairs(items, limit)
    left, right = np.concatenate(chunks).astype(np.int64).T
    order = np.lexsort([right, left])
    return left[order], right[order] - len(a)


def is_too_near(footprints: Footprints, gap: float, buffer: float) -> bool:
    """Whether two footprints with this gap conflict."""
    return gap < 0 or _straight(footprints, gap) < _below(footprints, buffer)


def _straight(footprints: Footprints, distance: float) -> float:
    """The distance as the search measures it: through the Earth, or never as far as another frame."""
    if footprints.on_earth:
        return earth.chord(distance)
    return float(distance if footprints.frames is None else min(distance, FRAME_GAP / 2))


def _below(footprints: Footprints, buffer: float) -> float:
    """The limit that leaves out a gap of exactly the buffer, whichever way it was rounded."""
    return _straight(footprints, buffer * (1 - (1e-5 if footprints.on_earth else 1e-9)))


def _up_to(footprints: Footprints, distance: float) -> float:
    """The limit that takes in a gap of exactly the distance."""
    return _straight(footprints, distance * (1 + 1e-9) + (INSET if footprints.on_earth else 1e-8))


def _on_the_ground(footprints: Footprints, gaps: Floats) -> Floats:
    return earth.arcs(gaps) if footprints.on_earth else gaps
