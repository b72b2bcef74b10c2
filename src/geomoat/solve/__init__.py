"""From a Problem to an assignment."""

from geomoat.solve.methods import solve

__all__ = ["solve"]
