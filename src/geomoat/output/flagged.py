"""The user's own plot and mission files, with the flag added."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from geomoat.arrays import Flags
from geomoat.forest import Inventory
from geomoat.forest.flags import flagged_rows, result_column
from geomoat.reading.rows import Rows


def write_flagged(inventory: Inventory, flags: Flags, flag_name: str, folder: Path) -> None:
    """Rows that --where left out keep the flag that they had."""
    for kind, layer in inventory.layers.items():
        sources = layer.catalog.sources
        for number, (source, items) in enumerate(zip(sources, layer.catalog.row_items, strict=True), 1):
            values = flags[layer.span][items]
            if (items < 0).any():
                values = np.where(items < 0, flagged_rows(Rows([source]), flag_name), values)
            stem = f"{kind}s" if len(sources) == 1 else f"{kind}s_{number}"
            source.write_with({result_column(source, flag_name): pa.array(values)}, folder, stem)
