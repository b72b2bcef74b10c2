"""The plots or the missions: one file, read as a catalogue of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.ingest import read_catalog, spelling
from geomoat.ingest.columns import is_none
from geomoat.ingest.items import Items
from geomoat.ingest.rows import Rows
from geomoat.io.cells import find_column
from geomoat.io.source import Source
from geomoat.model.arrays import Ints
from geomoat.model.catalog import Catalog
from geomoat.model.errors import InputError
from geomoat.model.stages import ReadOptions
from geomoat.recipes.ofo import fia
from geomoat.recipes.ofo.options import WithholdOptions

PLOT, MISSION = "plot", "mission"


@dataclass(frozen=True)
class InventoryLayer:
    """The plots or the missions of an inventory."""

    kind: str
    catalog: Catalog
    id_column: str
    start: int
    """Where its items begin among those of the whole inventory."""

    def __len__(self) -> int:
        return len(self.catalog)

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self))

    @cached_property
    def rows(self) -> Rows:
        rows, in_use = Rows(self.catalog.sources), np.concatenate(self.catalog.row_items) >= 0
        if not in_use.all():
            rows.keep(in_use)
        return rows

    @cached_property
    def items(self) -> Items:
        of_row = np.concatenate(self.catalog.row_items)
        return Items(self.catalog.ids, of_row[of_row >= 0])

    def find(self, ids: pa.Array) -> Ints:
        """The item of each id, or -1. A spreadsheet turns 0052 into 52, which is forgiven where one item fits."""
        return spelling.find_ids(self.catalog.ids, ids)

    def items_named(self, rows: Rows, columns: Sequence[str]) -> Ints:
        """The items that these columns name, rows by columns. A header that is all ids is the list's first row."""
        found = np.column_stack([self.find(rows.text(name)) for name in columns])
        header = self.find(pa.array([name.strip() for name in columns]))
        return np.vstack([header, found]) if (header >= 0).all() and rows.parts[0].source.path else found


def chosen_column(rows: Rows, given: str | None, *usual: str) -> str | None:
    """The column that an option names, or else the first of the usual names that the table has."""
    if given is not None:
        return None if is_none(given) else given
    return next(filter(None, (find_column(rows.columns, name) for name in usual)), None)


def read_layer(kind: str, sources: Sequence[Source], options: ReadOptions, start: int) -> InventoryLayer:
    """Read a layer's ids, locations and labels. What may come from either file is left to the inventory."""
    has_labels = options.label or options.counts or options.labels or options.masks
    named = options.id or find_column(sources[0].columns, f"{kind}_id")
    id_column = fia.id_column(sources[0].columns, named) or named
    own = replace(
        options,
        given=options.given | {"id"} if id_column else options.given,
        id=id_column,
        label=options.label if has_labels else "none",
        group=(),
        size_by=(),
        balance=(),
        sample=(),
        only=(),
    )
    catalog = read_catalog(sources, own)
    if rounded := catalog.ids.filter(pc.match_substring_regex(catalog.ids, r"^\d[.,]\d{1,5}E\+\d\d$")):
        raise InputError(
            f"{sources[0]} has ids such as {rounded[0]}: a spreadsheet has rounded long numbers, so that several "
            f"{kind}s may have one id. Use the file as it was published."
        )
    return InventoryLayer(kind, catalog, str(id_column or catalog.inferred.get("id", f"{kind}_id")), start)


def mission_options(missions: Source, options: WithholdOptions) -> ReadOptions:
    """The options for reading missions beside plots: of those for the plots, only the ones that fit both files."""

    def fits(names: Sequence[str] | None) -> bool:
        return bool(names) and all(find_column(missions.columns, name) for name in names or ())

    return ReadOptions(
        is_second_file=True,
        id=options.mission_id,
        xy=options.xy if fits(options.xy) else None,
        bbox=options.bbox if fits(options.bbox) else None,
        geometry=options.geometry if options.geometry and fits([options.geometry]) else None,
        crs=options.crs if is_none(options.crs) or "crs" not in missions.layout.options else None,
        no_locations=options.no_locations,
        split_column=options.split_column if options.split_column and fits([options.split_column]) else None,
    )
