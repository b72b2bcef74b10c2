"""Footprints as a GeoPackage."""

from pathlib import Path

from geomoat.outcome import Outcome
from geomoat.output.targets.layer import item_layer, write_with_gdal


def write(outcome: Outcome, path: Path) -> None:
    write_with_gdal(item_layer(outcome), path, "GPKG")
