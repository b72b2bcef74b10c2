"""The codes of the manifest and of leaks.csv, in words."""

from collections.abc import Iterable

from geomoat.model.outcome import ConflictKind

DROPPED_ITEMS = {
    "buffer": "lay within the buffer of another split",
    "overlap": "overlapped an item that was kept",
    "shared_feature": "showed an object that another split showed too",
    "same_scene": "showed the same ground as another split",
    "time_gap": "lay in or too near the period of another split",
    "group": "were linked to a dropped item, or to two splits",
    "not_allowed": "had no split open to them",
    "links_two_splits": "would have linked two splits",
    "reserved_ground": "lay by the ground of an earlier item of another split",
    "unlabelled": "had no labels, or lay outside the labelled ground",
    "nodata": "held too much nodata",
    "empty": "were beyond the allowed share of tiles without labels",
}
"""Each completes 'We left out items that ...'."""
REASONS = {
    "overlap": "Overlaps an item of another split",
    "not_allowed": "No split was open to it",
    "links_two_splits": "It would link two splits",
    "reserved_ground": "By the ground of an earlier item of another split",
    "unlabelled": "It has no labels, or lies outside the labelled ground",
    "nodata": "Too much of it is nodata",
    "empty": "Beyond the allowed share of tiles without labels",
    "earlier": "Fixed by an earlier split",
    "pinned": "Fixed in advance",
    "kept": "Kept in the split that the input gave it",
    "published": "Already flagged as withheld",
    "required": "Named as one to withhold",
    "never_withheld": "Named as one never to withhold",
    "thinned": "Thinned out of its project",
    "group": "Decided by the items that it is linked to",
}
LEAKS = {
    "same_id": "listed in both splits",
    "overlap": "they overlap",
    "buffer": "within the buffer",
    "shared_feature": "they share an object",
    "same_scene": "same ground",
    "group": "same group",
    "time_gap": "too near in time",
    "time_order": "in the wrong order in time",
}


def reason_in_words(kinds: Iterable[ConflictKind], reason: str) -> str:
    """Why an item was dropped, or had no choice of split."""
    return ({kind.reason: kind.why_dropped for kind in kinds} | REASONS).get(reason, reason)


def leak_in_words(reason: str) -> str:
    return LEAKS.get(reason, reason)
