"""The history that `extend` reads: each item's split, footprint, fingerprint and keys, also after it has vanished.

It is stored at every run, because an input that has lost an item can no longer say what it was.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import hstack

from geomoat.io.manifest import coded_splits
from geomoat.model.arrays import DROPPED, Flags, Floats, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.errors import InputError
from geomoat.model.outcome import Outcome
from geomoat.model.partition import Partition
from geomoat.model.stored import HISTORY, VANISHED
from geomoat.store.csv import write_for_reading

if TYPE_CHECKING:
    from geomoat.geometry import Footprints

SIDES = ("west", "south", "east", "north")
SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("id", "split", "unit", "frame")]
    + [(side, pa.float64()) for side in SIDES]
    + [("shape", pa.large_binary()), ("sample", pa.uint64()), ("digest", pa.uint64())]
    + [("keys", pa.large_list(pa.large_string())), ("renamed", pa.bool_())]
)
"""A file may lack a column, which is then null.

`unit` is null for an item without a footprint, and `shape` (WKB) for one that is stored as its box. `sample` and
`digest` are its image's `Fingerprints`, and `keys` its groups and features, as in 'site=A'. `renamed` marks, within a
run only, an item that the input has under another id.
"""
MOST_TRAINING_SHAPES = 10_000
"""WKB is slow to make. Only this many training footprints, the largest, keep their shapes; the rest are boxes."""
_BATCH_ROWS = 1 << 17
_BATCH_VERTICES = 1 << 18


def entries(**columns: object) -> pa.Table:
    """Rows of a history, null in the columns that are not given."""
    return with_all_columns(pa.table(columns))


def with_all_columns(table: pa.Table) -> pa.Table:
    """The table with every column of the schema, and no other."""
    known = table.select([name for name in table.column_names if name in SCHEMA.names])
    return pa.concat_tables([SCHEMA.empty_table(), _typed(known)], promote_options="default")


def _typed(table: pa.Table) -> pa.Table:
    return table.cast(pa.schema(map(SCHEMA.field, table.column_names)))


def history_of(outcome: Outcome, vanished: pa.Table | None, dropped_as: str | None) -> pa.Table:
    """A run's history: its items, then the vanished ones of earlier runs. It has only the columns in use."""
    return pa.concat_tables(_parts(outcome, vanished, dropped_as))


def _parts(outcome: Outcome, vanished: pa.Table | None, dropped_as: str | None) -> Iterator[pa.Table]:
    """The history in parts with one schema, so that it can be written without a whole copy. The vanished come last."""
    catalog, partition = outcome.catalog, outcome.partition
    assert partition is not None
    columns: dict[str, Any] = {"id": catalog.ids, "split": coded_splits(partition, dropped_as or "dropped")}
    if catalog.footprints is not None:
        columns |= _footprint_columns(catalog.footprints, partition)
    if catalog.frames is not None:
        columns["frame"] = catalog.frames
    if catalog.fingerprints is not None:
        columns |= {"sample": catalog.fingerprints.samples, "digest": catalog.fingerprints.digests}
    if catalog.keys:
        columns["keys"] = _key_lists(catalog)
    earlier = SCHEMA.empty_table() if vanished is None else vanished
    earlier = earlier.filter(earlier["renamed"].is_null())
    used = [name for name in earlier.column_names if earlier[name].null_count < len(earlier)]
    empty = SCHEMA.empty_table().select(list(dict.fromkeys([*columns, *used])))
    for start in range(0, len(catalog), _BATCH_ROWS):
        part = pa.table({name: values[start : start + _BATCH_ROWS] for name, values in columns.items()})
        yield pa.concat_tables([empty, _typed(part)], promote_options="default")
    yield pa.concat_tables([empty, earlier.select(used)], promote_options="default")


def write_history(outcome: Outcome, vanished: pa.Table | None, dropped_as: str | None, folder: Path) -> None:
    """Write the history, and the list of the ids that have vanished."""
    if vanished is not None and len(gone := absent(vanished, outcome.catalog)):
        write_for_reading(gone, folder / VANISHED)
    parts = _parts(outcome, vanished, dropped_as)
    first = next(parts)
    has_vanished = vanished is not None and vanished["renamed"].null_count > 0
    if first.num_columns > 2 or has_vanished:  # or the manifest says it all
        (folder / HISTORY).parent.mkdir(exist_ok=True)
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_file(str(folder / HISTORY), first.schema, options=options) as file:
            for part in chain([first], parts):
                file.write_table(part, _BATCH_ROWS)


def read_history(folder: Path) -> pa.Table:
    """A folder's history, with every column of the schema. It is empty if the folder has none."""
    if not (folder / HISTORY).exists():
        return SCHEMA.empty_table()
    try:
        return with_all_columns(pa.ipc.open_file((folder / HISTORY).read_bytes()).read_all())
    except (pa.ArrowException, ValueError, OSError) as error:
        raise InputError(f"{folder / HISTORY} is damaged ({error}). Restore it from a copy of the folder.") from error


def absent(history: pa.Table, catalog: Catalog) -> pa.Table:
    """The id and split of each item of a history that the catalogue lacks."""
    renamed = history["id"].filter(history["renamed"].is_valid())
    present = pa.concat_arrays([catalog.ids.cast(pa.string()), *renamed.chunks])
    gone = history.filter(pc.invert(pc.is_in(history["id"], present)))
    return gone.group_by(["id", "split"]).aggregate([]).sort_by([("id", "ascending"), ("split", "ascending")])


def _key_lists(catalog: Catalog) -> pa.Array:
    """Each item's groups and features, as a list."""
    names = [
        pc.utf8_replace_slice(keys.names.cast(pa.large_string()), 0, 0, _prefix(column))
        for column, keys in catalog.keys.items()
    ]
    held = hstack([keys.items for keys in catalog.keys.values()], "csr")
    return pa.LargeListArray.from_arrays(held.indptr, pa.concat_arrays(names).take(held.indices))


def values_of(history: pa.Table, column: str) -> tuple[Ints, pa.Array]:
    """The rows that had values in a column of `group` or `feature_id`, and those values."""
    lists, prefix = history["keys"].combine_chunks(), _prefix(column)
    is_own = pc.starts_with(keys := pc.list_flatten(lists), prefix)
    rows = pc.list_parent_indices(lists).filter(is_own).to_numpy()
    return rows, pc.utf8_slice_codeunits(keys.filter(is_own), len(prefix)).cast(pa.string())


def _prefix(column: str) -> str:
    return f"{column.casefold()}="


def unmoved(history: pa.Table, catalog: Catalog, items: Ints) -> Flags:
    """For each row: whether it has no footprint, or that of its item in the catalogue."""
    same = np.asarray(history["unit"].is_null())
    if catalog.footprints is not None:
        here = np.isclose(_bounds(history), catalog.footprints.bounds[items], rtol=0, atol=1e-9).all(axis=1)
        if catalog.frames is not None:
            here &= np.asarray(pc.equal(history["frame"], catalog.frames.take(items.clip(0))).fill_null(False))
        same = same | here
    return same


def comparable(history: pa.Table, catalog: Catalog) -> Flags:
    """For each row: whether it has a footprint in the catalogue's own space."""
    if catalog.footprints is None:
        return np.zeros(len(history), bool)
    found = np.asarray(pc.equal(history["unit"], catalog.footprints.unit).fill_null(False))
    if catalog.footprints.frames is not None:
        found = found & np.asarray(pc.is_in(history["frame"], _frame_names(catalog)))
    return found


def _frame_names(catalog: Catalog) -> pa.Array:
    return pa.array([], pa.string()) if catalog.frames is None else catalog.frames.cast(pa.string())


def footprints_of(history: pa.Table, catalog: Catalog) -> tuple[pa.Table, Footprints]:
    """The rows that lie in the catalogue's own space, and their footprints. The catalogue must be located."""
    import shapely

    from geomoat.geometry import Footprints, earth

    assert catalog.footprints is not None
    own, frames = catalog.footprints, None
    rows = history.filter(comparable(history, catalog)).sort_by("shape")
    if own.frames is not None:
        frames = own.frames[np.asarray(pc.index_in(rows["frame"], _frame_names(catalog)))]
    crs, shaped = earth.LON_LAT if own.on_earth else None, len(rows) - rows["shape"].null_count
    parts = [own.take(np.arange(0))]
    if shaped:
        shapes = shapely.from_wkb(np.asarray(rows["shape"][:shaped]))
        parts.append(Footprints.from_geometries(shapes, crs, None if frames is None else frames[:shaped]))
    if shaped < len(rows):
        west, south, east, north = _bounds(rows[shaped:]).T
        parts.append(Footprints.from_boxes(west, south, east, north, crs, None if frames is None else frames[shaped:]))
    return rows, Footprints.concatenate(parts[1:] or parts)


def _footprint_columns(footprints: Footprints, partition: Partition) -> dict[str, object]:
    """The history's columns for the footprints: unit, bounds and, for polygons, shape."""
    columns = {
        "unit": pa.DictionaryArray.from_arrays(np.zeros(len(footprints), np.int8), [footprints.unit]),
        **dict(zip(SIDES, footprints.bounds.T, strict=True)),
    }
    if footprints.outlines is not None:
        import shapely

        training = list(map(partition.splits.index, partition.training))
        trained = np.flatnonzero(np.isin(partition.assignment, [DROPPED, *training]))
        is_boxed = np.zeros(len(footprints), bool)
        is_boxed[trained[np.argsort(-footprints.reach[trained], kind="stable")[MOST_TRAINING_SHAPES:]]] = True
        parts = np.array_split(np.flatnonzero(~is_boxed), 1 + len(footprints.outlines.vertices) // _BATCH_VERTICES)
        shapes = pa.concat_arrays(
            [pa.array(shapely.to_wkb(footprints.take(part).geometries()), pa.large_binary()) for part in parts]
        )
        columns["shape"] = shapes.take(pa.array((~is_boxed).cumsum() - 1, mask=is_boxed))
    return columns


def _bounds(history: pa.Table) -> Floats:
    return np.column_stack([history[side].to_numpy() for side in SIDES])
