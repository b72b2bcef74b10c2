"""From what the user gave to a Catalog, and the small tables that go with it."""

from geomoat.ingest.catalog import read_catalog, read_footprints
from geomoat.ingest.ids import match_ids
from geomoat.ingest.side_tables import read_id_list, read_manifest, read_targets

__all__ = ["match_ids", "read_catalog", "read_footprints", "read_id_list", "read_manifest", "read_targets"]
