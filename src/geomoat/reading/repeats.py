"""Rows that say the same thing twice."""

import numpy as np
import pyarrow.compute as pc

from geomoat.catalog import Catalog
from geomoat.reading import guessing, sql
from geomoat.reading.rows import Rows
from geomoat.settings import Settings


def repeated_rows(catalog: Catalog, settings: Settings) -> int:
    """How many rows equal an earlier one in all but their split. A repeat's hash is the one with a counter."""
    settings = guessing.adopting(settings, dict(catalog.inferred))
    if settings.id is None or guessing.is_none(settings.id):
        hashes = catalog.ids
    else:  # only rows of one item can be equal
        items = np.concatenate(catalog.row_items)
        suspects = (items >= 0) & (np.bincount(items + 1)[items + 1] > 1)
        if not suspects.any():
            return 0
        rows = Rows(catalog.sources)
        rows.keep(suspects)
        hashes = sql.row_hashes(rows, [*guessing.USUAL_SPLITS, settings.split_column or "split"])
    return int(pc.match_substring(hashes, "-").true_count)
