"""Footprints as GeoParquet 1.1."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from geomoat.io.exporters.layer import GEOMETRY, FeatureLayer, item_layer
from geomoat.model.outcome import Outcome
from geomoat.model.stages import OutputOptions

MEDIA_TYPE = "application/vnd.apache.parquet"
_SIDES = ("xmin", "ymin", "xmax", "ymax")


def write(outcome: Outcome, options: OutputOptions, folder: Path) -> None:
    write_geoparquet(item_layer(outcome), folder / "footprints.parquet")


def write_geoparquet(layer: FeatureLayer, path: Path) -> None:
    covering = {"bbox": {side: ["bbox", side] for side in _SIDES}}
    column: dict[str, Any] = {"encoding": "WKB", "geometry_types": layer.geometry_types, "covering": covering}
    if not layer.on_earth:
        column["crs"] = None  # an absent one would mean longitude and latitude
    geo = {"version": "1.1.0", "primary_column": GEOMETRY, "columns": {GEOMETRY: column}}
    boxes = pa.StructArray.from_arrays(list(layer.bounds.T), _SIDES)
    table = layer.table.append_column("bbox", boxes).replace_schema_metadata({"geo": json.dumps(geo)})
    repeating = [name for name in layer.table.column_names if name not in ("id", GEOMETRY)]
    pq.write_table(table, path, use_dictionary=[*repeating, *(f"bbox.{side}" for side in _SIDES)])
