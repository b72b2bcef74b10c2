"""How splits lie on the ground: the gaps between them, their nearest distances, and their separate places."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from geomoat.arrays import Floats, Ints
from geomoat.check.layout import Layout

if TYPE_CHECKING:
    from geomoat.ground import Footprints

SAMPLE = 2000
MOST_CURVES = 12
MOST_COMPARED = 64
"""With more splits than this, only the least gap of all is found, not that of each pair."""


def sample(items: Ints, most: int = SAMPLE) -> Ints:
    return items if len(items) <= most else np.sort(np.random.default_rng(0).choice(items, most, replace=False))


def spacing_figures(footprints: Footprints, layout: Layout, buffer: float) -> dict[str, Any]:
    """A gap is negative for an overlap, and None between splits that share no frame."""
    from geomoat.ground import least_gap

    gaps: dict[str, dict[str, float]] = {}
    if len(layout.members) <= MOST_COMPARED:
        gaps = _pairwise_gaps(footprints, layout)
        least = min((gap for others in gaps.values() for gap in others.values()), default=np.inf)
    else:
        least = min(least_gap(footprints, items, layout.facing(name)) for name, items in layout.members.items())
    return {
        "unit": footprints.unit,
        "buffer": buffer,
        "gap": _finite(least),
        "gaps": {a: {b: _finite(gap) for b, gap in others.items()} for a, others in gaps.items()},
    }


def place_counts(footprints: Footprints, layout: Layout, buffer: float) -> dict[str, int]:
    from geomoat.ground import link_components, place_distance

    apart, held_out = place_distance(footprints, buffer), (layout.members[name] for name in layout.held_out)
    counts = [link_components(footprints, apart, items).max(initial=-1) + 1 for items in held_out]
    return dict(zip(layout.held_out, map(int, counts), strict=True))


def _finite(gap: float) -> float | None:
    return float(gap) if np.isfinite(gap) else None


def _pairwise_gaps(footprints: Footprints, layout: Layout) -> dict[str, dict[str, float]]:
    from geomoat.ground import least_gaps

    members = layout.members
    gaps = {a: {b: np.inf for b in members if b != a} for a in members}
    by_size = sorted(members, key=lambda name: len(members[name]))
    for rank, a in enumerate(by_size):
        # Two folds meet twice, with different cuts; any other pair once.
        others = [b for b in gaps[a] if b in by_size[:rank] or (a in layout.cuts and b in layout.cuts)]
        is_cut = np.zeros(layout.count, bool)
        if a in layout.cuts:
            is_cut[layout.cuts[a]] = True
        sets = [members[b][~is_cut[members[b]]] for b in others]
        for b, gap in zip(others, least_gaps(footprints, sets, members[a]) if sets else (), strict=True):
            gaps[a][b] = gaps[b][a] = min(gaps[a][b], gap)
    return gaps


def nearest_distances(footprints: Footprints, layout: Layout) -> dict[str, Floats]:
    """From a sample of each held-out split to what its model trains on."""
    from geomoat.ground import nearest

    target = "training folds" if layout.cuts else layout.train[0]
    return {
        f"{name} to {target}": nearest(footprints, sample(layout.members[name]), layout.training(name))[0]
        for name in layout.held_out[:MOST_CURVES]
    }
