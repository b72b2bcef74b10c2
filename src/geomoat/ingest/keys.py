"""The values of a column that ties items together, such as their groups or features."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.ingest import spelling
from geomoat.ingest.items import tally
from geomoat.model.arrays import Ints
from geomoat.model.catalog import Keys


def tally_keys(owners: Ints, item_count: int, factors: Sequence[pa.Array], rule: spelling.Rule, column: str) -> Keys:
    """Items by the distinct values of a column, from each row's item and its value in each factor of `A*B`."""
    count, codes = spelling.encode_keys(factors, rule, column)
    some_row = np.empty(count + 1, np.int64)
    some_row[codes] = np.arange(len(codes))  # rows without a value land in the spare last slot
    names = pc.binary_join_element_wise(*(factor.take(some_row[:count]) for factor in factors), "*")
    return Keys(names, tally(owners, codes, (item_count, count)).astype(bool))
