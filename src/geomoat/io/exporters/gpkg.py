"""Footprints as a GeoPackage."""

from pathlib import Path

from geomoat.io.exporters.layer import item_layer, write_with_gdal
from geomoat.model.outcome import Outcome
from geomoat.model.stages import OutputOptions


def write(outcome: Outcome, options: OutputOptions, folder: Path) -> None:
    write_with_gdal(item_layer(outcome), folder / "footprints.gpkg", "GPKG")
