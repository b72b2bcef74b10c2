"""From a catalogue and its options to a Problem: measures, a goal, conflict rules and restrictions."""

from geomoat.problem.problem import ITEMS, Goal, Problem
from geomoat.problem.restrictions import Restrictions
from geomoat.problem.separation import Separation

__all__ = ["ITEMS", "Goal", "Problem", "Restrictions", "Separation"]
