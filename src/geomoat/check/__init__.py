"""Judging an assignment from the assignment alone. Nothing here knows how it was found."""

from geomoat.check.promises import BrokenPromiseError, Findings, guard, tally

__all__ = ["BrokenPromiseError", "Findings", "guard", "tally"]
