"""The choices of --method. A new one is a function in `solve/`, and one entry here."""

from typing import NamedTuple


class Method(NamedTuple):
    solver: str | None
    """A function in `solve/` from a Problem, a seed sequence and an effort to a Solution.

    None for a published procedure, which its command runs as it is: it never leaks, and its other misses are only told.
    """
    hint: str
    """What --help says beside its name."""
    description: str
    """For the report and the dataset card, to follow 'by'."""


METHODS = {
    "search": Method("methods:search", "", "heuristic search"),
    "exact": Method("milp:solve_exactly", "MILP", "mixed-integer linear programming"),
    "regions": Method(
        None,
        "HOT's recipe",
        "the Humanitarian OpenStreetMap Team's recipe, which holds out k-means regions of each project",
    ),
    "greedy": Method(None, "OFO's", "the Open Forest Observatory's greedy search"),
}
