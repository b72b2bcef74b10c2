"""Count repeated rows."""

import numpy as np
import pyarrow.compute as pc

from geomoat.ingest.columns import rows_are_named_by_hash
from geomoat.ingest.hashes import row_hashes
from geomoat.ingest.rows import Rows
from geomoat.model.catalog import Catalog


def repeated_rows(catalog: Catalog) -> int:
    """How many rows equal an earlier one in all but their split."""
    if rows_are_named_by_hash(catalog.options):
        hashes = catalog.ids
    else:  # only rows of one item can be equal
        items = np.concatenate(catalog.row_items)
        candidates = (items >= 0) & (np.bincount(items + 1)[items + 1] > 1)
        if not candidates.any():
            return 0
        rows = Rows(catalog.sources)
        rows.keep(candidates)
        hashes = row_hashes(rows, catalog.options)
    return int(pc.match_substring(hashes, "-").true_count)  # only a repeat has a counter
