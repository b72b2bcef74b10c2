"""From what the user gave to a Catalog, and the small tables that go with it."""

from geomoat.reading.assembly import read_catalog, read_footprints
from geomoat.reading.ids import match_ids
from geomoat.reading.side_tables import read_id_list, read_manifest, read_targets

__all__ = ["match_ids", "read_catalog", "read_footprints", "read_id_list", "read_manifest", "read_targets"]
