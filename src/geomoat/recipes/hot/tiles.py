"""What HOT's builds and its published parquet share: a row per tile and project, and OpenStreetMap features."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from geomoat.io.datasets.documents import Record, as_text, record, records
from geomoat.io.tile_ids import tile_bounds
from geomoat.model.diagnostics import listing
from geomoat.model.errors import InputError

SPLITS = ("train", "validation", "test")
BBOX = ("bbox_west", "bbox_south", "bbox_east", "bbox_north")
PROJECT_FIELDS = {
    "project_url": "project_url",
    "project_name": "name",
    "country": "country",
    "organisation": "organisation",
    "imagery_url": "imagery_url",
    "feature_type": "feature_type",
}
"""Columns, and the keys of metadata.json that fill them."""
OSM_FEATURES = "osm_features"
"""A column that geomoat adds: the features on each tile, as in 'way/206057139'."""

# A tile id has no project in it. The rows of overlapping projects make one item, so they share a split.
OPTIONS: dict[str, Any] = {
    "id": "tile_id",
    "counts": "class_counts",
    "bbox": ",".join(BBOX),
    "crs": "EPSG:4326",
    "within": "project_id",
}


def features_of(collection: object, origin: object) -> list[Record]:
    if not isinstance(collection, dict) or collection.get("type") != "FeatureCollection":
        raise InputError(f"{origin} is not a GeoJSON FeatureCollection. Build the tile's labels again.")
    return records(collection, "features", origin)


def osm_names(features: Iterable[Record], origin: object) -> list[str]:
    """The features' ids, as in 'way/7'. Ids are unique only within a type: way 7 and node 7 are two features."""
    properties = (record(feature, "properties", origin) for feature in features)
    pairs = ((as_text(each.get("osm_type")), as_text(each.get("osm_id"))) for each in properties)
    return sorted({f"{kind or ''}/{number}" for kind, number in pairs if number})


def bbox_columns(tile_ids: pa.Array, origin: object) -> dict[str, Any]:
    bounds = tile_bounds(tile_ids)
    if bounds is None:
        wrong = (tile for tile in tile_ids.to_pylist() if tile_bounds(pa.array([tile], pa.string())) is None)
        raise InputError(f"{origin} has tiles whose ids give no place: {listing(wrong)}. Expected OAM-<x>-<y>-<z>.")
    return dict(zip(BBOX, bounds, strict=True))
