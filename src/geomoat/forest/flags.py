"""The flag that an input already has, in either spelling."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.arrays import Flags
from geomoat.forest.inventory import Inventory
from geomoat.formats import Source, cells
from geomoat.reading.rows import Rows

SPELLINGS = ("withheld_from_training", "withhold_from_training")
SHAPEFILE_NAME_LENGTH = 10
WORDS = {True: ("true", "t", "yes", "y", "1"), False: ("false", "f", "no", "n", "0"), None: cells.NO_NUMBER}


def flag_columns(rows: Rows, flag_name: str) -> list[str]:
    """The columns that hold a flag, under any of its names, whole or as a shapefile cuts them."""
    keys = {cells.header_key(name[:end]) for name in (flag_name, *SPELLINGS) for end in (None, SHAPEFILE_NAME_LENGTH)}
    return [name for name in rows.columns if cells.header_key(name) in keys]


def result_column(source: Source, flag_name: str) -> str:
    """The column that the result goes in. One that is there already is replaced."""
    if source.path and source.path.suffix.lower() == ".shp":
        flag_name = flag_name[:SHAPEFILE_NAME_LENGTH]
    return cells.find_column(source.columns, flag_name) or flag_name


def flagged_rows(rows: Rows, flag_name: str, value: bool = True) -> Flags:
    """The rows in which some flag has this value. An empty cell has neither."""

    def have_value(column: cells.Column) -> Flags:
        words = pc.utf8_lower(cells.as_names(column)).fill_null(WORDS[None][0])
        row = pc.index(pc.is_in(words, pa.array([word for each in WORDS.values() for word in each])), False).as_py()
        if row >= 0:
            raise cells.CellError(row, f"{words[row].as_py()[:60]!r} is neither true nor false; correct it")
        return np.asarray(pc.is_in(words, pa.array(WORDS[value])))

    flagged = np.zeros(len(rows), bool)
    for name in flag_columns(rows, flag_name):
        flagged |= np.concatenate(rows.each(name, have_value, optional=True))
    return flagged


def flagged_items(inventory: Inventory, flag_name: str, value: bool = True) -> Flags:
    flagged = np.zeros(len(inventory), bool)
    for layer in inventory.layers.values():
        flagged[layer.start + layer.items.of_row[flagged_rows(layer.rows, flag_name, value)]] = True
    return flagged
