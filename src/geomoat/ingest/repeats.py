"""Rows that say the same thing twice."""

import numpy as np
import pyarrow.compute as pc

from geomoat.ingest import columns, sql
from geomoat.ingest.rows import Rows
from geomoat.model.catalog import Catalog


def repeated_rows(catalog: Catalog) -> int:
    """How many rows equal an earlier one in all but their split. A repeat's hash is the one with a counter."""
    settings = catalog.options
    if settings.id is None or columns.is_none(settings.id):
        hashes = catalog.ids
    else:  # only rows of one item can be equal
        items = np.concatenate(catalog.row_items)
        suspects = (items >= 0) & (np.bincount(items + 1)[items + 1] > 1)
        if not suspects.any():
            return 0
        rows = Rows(catalog.sources)
        rows.keep(suspects)
        hashes = sql.row_hashes(rows, [*columns.USUAL_SPLITS, settings.split_column or "split"])
    return int(pc.match_substring(hashes, "-").true_count)
