"""A run for people to look at: report.html, and a picture for Matplotlib."""

from geomoat.report.document import write_report
from geomoat.report.figure import plot

__all__ = ["plot", "write_report"]
