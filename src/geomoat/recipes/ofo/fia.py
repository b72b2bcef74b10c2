"""The tables of the US Forest Inventory and Analysis (FIA) database, in which each row of PLOT is one visit."""

from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa

from geomoat.ingest import spelling
from geomoat.ingest.items import Items
from geomoat.ingest.rows import Rows
from geomoat.io import cells
from geomoat.io.cells import find_column
from geomoat.model.arrays import Ints

OWN_ID, PLOT_ID, PREVIOUS_VISIT = "CN", "PLT_CN", "PREV_PLT_CN"
PLACE = ("STATECD", "UNITCD", "COUNTYCD", "PLOT")


def id_column(columns: Collection[str], given: str | None) -> str | None:
    """The column of plot ids in an FIA table, or None. PLOT calls CN what every other table calls PLT_CN."""
    means_plot = find_column([PLOT_ID], given) if given else find_column(columns, PREVIOUS_VISIT)
    return (find_column(columns, PLOT_ID) or find_column(columns, OWN_ID)) if means_plot else None


def visits(rows: Rows, items: Items) -> Iterator[tuple[Ints, int, Ints]]:
    """Keys that visits to one plot share: the rows, how many keys there are, and the rows' keys.

    Published coordinates are blurred, and cannot be relied on to show it.
    """
    every = np.arange(len(rows))
    if rows.has(PREVIOUS_VISIT):
        both = pa.concat_arrays(
            [cells.as_names(items.ids).take(items.of_row), rows.names(PREVIOUS_VISIT, optional=True)]
        )
        yield np.tile(every, 2), *spelling.encode_keys([both], spelling.same_id, PREVIOUS_VISIT)
    if all(map(rows.has, PLACE)):
        numbers = [rows.names(name, optional=True) for name in PLACE]
        yield every, *spelling.encode_keys(numbers, spelling.same_group, "the plots' numbers")
