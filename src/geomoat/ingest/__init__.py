"""Read the inputs into a Catalog, and read the targets, manifests and lists of ids that go with them."""

from geomoat.ingest.catalog import read_catalog, read_footprints
from geomoat.ingest.ids import match_ids
from geomoat.ingest.side_tables import read_id_list, read_manifest, read_targets

__all__ = ["match_ids", "read_catalog", "read_footprints", "read_id_list", "read_manifest", "read_targets"]
