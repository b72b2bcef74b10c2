"""From an Outcome to a folder of files."""

from geomoat.output.writing import check_destination, write

__all__ = ["check_destination", "write"]
