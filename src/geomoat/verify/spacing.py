"""How splits lie on the ground: the gaps between them, their nearest distances, and their separate places."""

import numpy as np

from geomoat import geometry
from geomoat.geometry import Footprints
from geomoat.model.arrays import Ints
from geomoat.model.figures import Spacing
from geomoat.model.outcome import DistanceCurve
from geomoat.model.partition import Partition

SAMPLE_SIZE = 2000
MOST_CURVES = 12
MOST_COMPARED = 64
"""With more splits than this, only the least gap of all is found, not that of each pair."""


def sample(items: Ints, most: int = SAMPLE_SIZE) -> Ints:
    """At most this many of the items, the same on every run."""
    return items if len(items) <= most else np.sort(np.random.default_rng(0).choice(items, most, replace=False))


def measure_gaps(footprints: Footprints, partition: Partition, buffer: float) -> Spacing:
    """The least gap between each pair of splits, and the least of all."""
    gaps = _pairwise_gaps(footprints, partition) if len(partition.splits) <= MOST_COMPARED else {}
    least = [gap for others in gaps.values() for gap in others.values()] or [
        geometry.least_gap(footprints, items, partition.opposite(name)) for name, items in partition.members.items()
    ]
    finite = {first: {second: _finite(gap) for second, gap in others.items()} for first, others in gaps.items()}
    return Spacing(footprints.unit, buffer, _finite(min(least)), finite)


def place_counts(footprints: Footprints, partition: Partition, buffer: float) -> dict[str, int]:
    """The number of separate places in each held-out split."""
    apart = geometry.place_distance(footprints, buffer)
    return {
        name: int(geometry.link_components(footprints, apart, partition.members[name]).max(initial=-1)) + 1
        for name in partition.held_out
    }


def nearest_distances(footprints: Footprints, partition: Partition) -> tuple[DistanceCurve, ...]:
    """For a sample of each held-out split, the distances to the nearest item that its model trains on."""
    target = "training folds" if partition.folds else partition.training[0]
    return tuple(
        DistanceCurve(
            name, target, geometry.nearest(footprints, sample(partition.members[name]), partition.trained_on(name))[0]
        )
        for name in list(partition.held_out)[:MOST_CURVES]
    )


def _finite(gap: float) -> float | None:
    return float(gap) if np.isfinite(gap) else None


def _pairwise_gaps(footprints: Footprints, partition: Partition) -> dict[str, dict[str, float]]:
    members, folds = partition.members, partition.folds
    gaps = {a: {b: np.inf for b in members if b != a} for a in members}
    by_size = sorted(members, key=lambda name: len(members[name]))
    for rank, a in enumerate(by_size):
        # A fold meets what it trains on with its own exclusions; any other pair meets once.
        own = folds[a].training if a in folds else ()
        others = [b for b in gaps[a] if b in own or (b in by_size[:rank] and partition.faces(a, b))]
        usable = partition.flags(others, a)
        sets = [members[b][usable[members[b]]] for b in others]
        for b, gap in zip(others, geometry.least_gaps(footprints, sets, members[a]) if sets else (), strict=True):
            gaps[a][b] = gaps[b][a] = min(gaps[a][b], gap)
    return gaps
