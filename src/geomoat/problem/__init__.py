"""From a catalogue and settings to a Problem."""

from geomoat.problem.problem import ITEMS, Goal, Problem, Separation, Solution

__all__ = ["ITEMS", "Goal", "Problem", "Separation", "Solution"]
