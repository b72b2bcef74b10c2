"""Checks of a split against the rules, independent of the solver that found it."""
