"""Judging an assignment from the assignment alone. Nothing here knows how it was found."""

from geomoat.check.claims import fold_exclusions
from geomoat.check.promises import BrokenPromiseError, Findings, guard, tally

__all__ = ["BrokenPromiseError", "Findings", "fold_exclusions", "guard", "tally"]
