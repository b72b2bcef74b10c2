"""What a folder remembers for --extend: the footprints of held-out items, and the items that have vanished.

Footprints are stored at every run, because an input that has lost an item can no longer say where it was.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.arrays import DROPPED, Flags, Floats, Ints
from geomoat.catalog import Catalog
from geomoat.check.layout import training_splits
from geomoat.errors import InputError
from geomoat.outcome import Assignment, Outcome
from geomoat.output.csv import write_for_reading
from geomoat.settings.stored import MEMORY, VANISHED

if TYPE_CHECKING:
    from geomoat.ground import Footprints

SIDES = ("west", "south", "east", "north")
SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("id", "split", "unit", "frame")]
    + [(side, pa.float64()) for side in SIDES]
    + [("shape", pa.large_binary())]
)
"""`unit` is null for an item without a footprint, and `shape` (WKB) for one that is exactly its box."""


def entries(**columns: object) -> pa.Table:
    """Rows of the memory, null in the columns that are not given."""
    given = pa.table(columns)
    return pa.concat_tables(
        [SCHEMA.empty_table(), given.cast(pa.schema(map(SCHEMA.field, columns)))], promote_options="default"
    )


def write_memory(outcome: Outcome, assignment: Assignment, folder: Path) -> None:
    catalog, parts = outcome.catalog, []
    if catalog.footprints is not None and outcome.settings.command != "export":
        labels = assignment.labels
        if outcome.settings.command == "withhold":  # it flags what it drops, and so publishes it as withheld
            labels = np.where(labels == DROPPED, assignment.names.index("withheld"), labels)
        training = map(assignment.names.index, training_splits(assignment.sizes, assignment.exclusions))
        held = np.flatnonzero(~np.isin(labels, [DROPPED, *training]))
        parts.append(_located(catalog, catalog.footprints, held, pa.array(assignment.names).take(labels[held])))
    if outcome.vanished is not None and len(outcome.vanished):
        parts.append(outcome.vanished)
        if len(gone := absent(outcome.vanished, catalog)):
            write_for_reading(gone, folder / VANISHED)
    if any(map(len, parts)):
        (folder / MEMORY).parent.mkdir(exist_ok=True)
        table = pa.concat_tables(parts)
        options = pa.ipc.IpcWriteOptions(compression="zstd")
        with pa.ipc.new_file(str(folder / MEMORY), SCHEMA, options=options) as file:
            file.write_table(table)


def read_memory(folder: Path) -> pa.Table:
    if not (folder / MEMORY).exists():
        return SCHEMA.empty_table()
    try:
        return pa.ipc.open_file((folder / MEMORY).read_bytes()).read_all().cast(SCHEMA)
    except (pa.ArrowException, ValueError, OSError) as error:
        raise InputError(f"{folder / MEMORY} is damaged ({error}). Restore it from a copy of the folder.") from error


def absent(remembered: pa.Table, catalog: Catalog) -> pa.Table:
    """The id and split of each remembered item that the catalogue lacks."""
    gone = remembered.filter(pc.invert(pc.is_in(remembered["id"], catalog.ids.cast(pa.string()))))
    return gone.group_by(["id", "split"]).aggregate([]).sort_by([("id", "ascending"), ("split", "ascending")])


def unmoved(remembered: pa.Table, catalog: Catalog, items: Ints) -> Flags:
    """For each row: whether it has no footprint, or that of its item in the catalogue."""
    same = np.asarray(remembered["unit"].is_null())
    if catalog.footprints is not None:
        here = np.isclose(_bounds(remembered), catalog.footprints.bounds[items], rtol=0, atol=1e-9).all(axis=1)
        if catalog.frames is not None:
            here &= np.asarray(pc.equal(remembered["frame"], catalog.frames.take(items.clip(0))).fill_null(False))
        same = same | here
    return same


def footprints_of(remembered: pa.Table, catalog: Catalog) -> tuple[pa.Table, Footprints]:
    """The rows that lie in the catalogue's own space, and their footprints. The catalogue must be located."""
    import shapely

    from geomoat.ground import Footprints, earth

    assert catalog.footprints is not None
    own, frames = catalog.footprints, None
    rows = remembered.filter(pc.equal(remembered["unit"], own.unit)).sort_by("shape")
    if own.frames is not None:
        names = pa.array([], pa.string()) if catalog.frames is None else catalog.frames.cast(pa.string())
        rows = rows.filter(pc.is_in(rows["frame"], names))
        frames = own.frames[np.asarray(pc.index_in(rows["frame"], names))]
    crs, shaped = earth.LON_LAT if own.on_earth else None, len(rows) - rows["shape"].null_count
    parts = [own.take(np.arange(0))]
    if shaped:
        shapes = shapely.from_wkb(np.asarray(rows["shape"][:shaped]))
        parts.append(Footprints.from_geometries(shapes, crs, None if frames is None else frames[:shaped]))
    if shaped < len(rows):
        west, south, east, north = _bounds(rows[shaped:]).T
        parts.append(Footprints.from_boxes(west, south, east, north, crs, None if frames is None else frames[shaped:]))
    return rows, Footprints.concatenate(parts[1:] or parts)


def _located(catalog: Catalog, footprints: Footprints, items: Ints, splits: pa.Array) -> pa.Table:
    columns = dict(zip(SIDES, footprints.bounds[items].T, strict=True))
    if footprints.outlines is not None:
        import shapely

        columns["shape"] = pa.array(shapely.to_wkb(footprints.take(items).geometries()), pa.large_binary())
    if catalog.frames is not None:
        columns["frame"] = catalog.frames.take(items)
    return entries(id=catalog.ids.take(items), split=splits, unit=pa.repeat(footprints.unit, len(items)), **columns)


def _bounds(remembered: pa.Table) -> Floats:
    return np.column_stack([remembered[side].to_numpy() for side in SIDES])
