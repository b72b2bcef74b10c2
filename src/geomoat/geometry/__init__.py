"""Footprints, and the ground distances between them, edge to edge."""

from geomoat.geometry.earth import FootprintError
from geomoat.geometry.footprints import Footprints
from geomoat.geometry.neighbours import (
    conflict_components,
    conflict_pairs,
    conflicting,
    intersecting,
    is_too_near,
    least_gap,
    least_gaps,
    link_components,
    nearest,
    nearest_conflicts,
    nearest_ties,
    place_distance,
    places,
)

__all__ = [
    "FootprintError",
    "Footprints",
    "conflict_components",
    "conflict_pairs",
    "conflicting",
    "intersecting",
    "is_too_near",
    "least_gap",
    "least_gaps",
    "link_components",
    "nearest",
    "nearest_conflicts",
    "nearest_ties",
    "place_distance",
    "places",
]
