"""The column that says which plots and missions are withheld: read in either spelling, and written."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from geomoat.ingest.rows import Rows
from geomoat.io import cells
from geomoat.io.source import Source
from geomoat.model.arrays import Flags
from geomoat.model.catalog import Catalog
from geomoat.model.outcome import Outcome
from geomoat.model.stages import OutputOptions
from geomoat.recipes.ofo.inventory import Inventory
from geomoat.recipes.ofo.problem import SPLITS, TRAIN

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


def with_flags_as_split(inventory: Inventory, flag_name: str) -> Catalog:
    """The catalogue with the flags as its own split, for the option `keep`, unless a column names one."""
    if inventory.catalog.splits is not None:
        return inventory.catalog
    false, true = (flagged_items(inventory, flag_name, value) for value in (False, True))
    return replace(inventory.catalog, splits=csr_array(np.column_stack([false & ~true, true])), split_names=SPLITS)


def write_flagged(inventory: Inventory, flag_name: str, outcome: Outcome, options: OutputOptions, folder: Path) -> None:
    """Write the input files with the flag column.

    Whatever does not train is flagged. Rows that `where` left out keep the flag that they had.
    """
    assert outcome.partition is not None
    flags = outcome.partition.assignment != TRAIN
    for kind, layer in inventory.layers.items():
        sources = layer.catalog.sources
        for number, (source, items) in enumerate(zip(sources, layer.catalog.row_items, strict=True), 1):
            values = flags[layer.span][items]
            if (items < 0).any():
                values = np.where(items < 0, flagged_rows(Rows([source]), flag_name), values)
            stem = f"{kind}s" if len(sources) == 1 else f"{kind}s_{number}"
            source.write_with({result_column(source, flag_name): pa.array(values)}, folder, stem)
