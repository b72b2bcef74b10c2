"""The options `pin`, `keep`, `only` and `extend`, turned into restrictions."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.ingest import assignments, match_ids, read_manifest
from geomoat.ingest.times import compared, falls_within
from geomoat.io.cells import CellError, as_names
from geomoat.model.arrays import DROPPED, Flags, Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import listing, option
from geomoat.model.errors import InputError
from geomoat.model.partition import TRAIN
from geomoat.model.stages import RestrictionOptions
from geomoat.model.values import Condition
from geomoat.problem.restrictions import Restrictions


class EarlierItems(NamedTuple):
    """What the split that is being extended says about the items of this input."""

    assignment: Ints
    """Each item's earlier split, DROPPED, or UNLISTED for a new item."""
    bound: Ints
    """The one split that each item may be in, or a negative number if it is free."""
    dropped_by_pin: Ints
    vanished_ids: pa.Array
    used_keep: bool
    """Whether that run kept a split of its input."""


def restrictions_of(
    catalog: Catalog,
    options: RestrictionOptions,
    splits: tuple[str, ...],
    folds: int = 0,
    earlier: EarlierItems | None = None,
) -> Restrictions:
    """The restrictions that the options and the earlier split ask for. Raises if they contradict each other."""
    found = Restrictions(ids=catalog.ids, splits=splits)
    if earlier:
        found = _apply_earlier(found, earlier)
    if options.pin is not None:
        found = _apply_pins(found, catalog, read_manifest(options.pin, options.encoding, catalog.ids), earlier)
    for name in options.keep:
        found = _apply_keep(found, catalog, name, earlier)
    for items, open_splits, source in _only_limits(catalog, options, splits, folds, earlier):
        found = found.limit(items, open_splits, "not_allowed", source)
    if catalog.unlabelled is not None:
        found = found.limit(np.flatnonzero(catalog.unlabelled & (found.pins() < 0)), False, "unlabelled", "no labels")
    return found


def _apply_earlier(found: Restrictions, earlier: EarlierItems) -> Restrictions:
    """Pin items to their earlier splits. One that returns has only its old split open; a dropped one counts as new."""
    source, placed = option("extend"), np.flatnonzero(earlier.assignment >= 0)
    returned = np.flatnonzero((earlier.assignment < 0) & (earlier.bound >= 0))
    found = found.pin(placed, earlier.assignment[placed], "earlier", source)
    found = found.limit(returned, earlier.bound[returned, None] == np.arange(len(found.splits)), "not_allowed", source)
    return found.limit(earlier.dropped_by_pin, False, "pinned", source)


def _apply_pins(found: Restrictions, catalog: Catalog, table: pa.Table, earlier: EarlierItems | None) -> Restrictions:
    """Pin, or drop, the items that the `pin` table lists."""
    source = option("pin")
    ids = assignments.catalog_ids(table, catalog, source)
    items = match_ids(catalog.ids, ids)
    unknown = ids.filter(items < 0)
    if earlier:
        unknown = unknown.filter(pc.invert(pc.is_in(unknown, earlier.vanished_ids)))
    if len(unknown):
        raise InputError(
            f"{source} lists ids that the input does not have ({len(unknown):,}): {listing(unknown)}. "
            f"The input's are like {listing(catalog.ids[:2].to_pylist())}. Correct or remove them."
        )
    wanted = assignments.by_item(
        catalog, items, assignments.split_indices(table["split"], found.splits, source), source
    )
    found = found.pin(np.flatnonzero(wanted >= 0), wanted[wanted >= 0], "pinned", source)
    return found.limit(np.flatnonzero(wanted == DROPPED), False, "pinned", source)


def _apply_keep(found: Restrictions, catalog: Catalog, name: str, earlier: EarlierItems | None) -> Restrictions:
    """Freeze a split: it holds what the earlier manifest, or else the input, puts in it, and takes nothing more."""
    split, source = assignments.split_index(name, found.splits, option("keep")), option("keep", name)
    if earlier and (catalog.splits is None or (earlier.assignment == split).any()):
        members, added = found.pins() == split, _added_since(catalog, name, split, earlier)
        found = found.limit(np.flatnonzero(added & (found.pins() < 0)), False, "not_allowed", source)
    elif catalog.splits is None:
        raise InputError(
            f"{source} needs the input's own split. "
            f"Name its column with {option('split_column')}, or use {option('pin')}."
        )
    else:
        members = catalog.in_own_split(assignments.split_index(name, catalog.split_names, option("keep")))
    found = found.pin(np.flatnonzero(members), split, "kept", source)
    return found.limit(np.flatnonzero(~members), np.arange(len(found.splits)) != split, "not_allowed", source)


def _added_since(catalog: Catalog, name: str, split: int, earlier: EarlierItems) -> Flags:
    """The items that a kept split of the input has gained since the earlier run. They may neither join it nor train."""
    position, placed = assignments.find_split(name, catalog.split_names), earlier.assignment >= 0
    if earlier.used_keep and position is not None:
        members = catalog.in_own_split(position)
        if np.array_equal(members[placed], earlier.assignment[placed] == split):
            return members & ~placed
    return np.zeros(len(catalog), bool)


def _only_limits(
    catalog: Catalog, options: RestrictionOptions, splits: tuple[str, ...], folds: int, earlier: EarlierItems | None
) -> Iterator[tuple[Ints, Flags, str]]:
    """The items that fail each condition, with the splits left open to them. Values to equal are alternatives."""
    wanted: dict[object, Condition] = {}
    for each in options.only:
        key = each[:3] if each.operator == "=" else each
        wanted[key] = each._replace(values=(*wanted[key].values, *each.values)) if key in wanted else each
    for each in wanted.values():
        source, positions = option("only", str(each)), np.arange(len(splits))
        if folds and each.split == TRAIN:
            limited = positions < folds
        else:
            limited = positions == assignments.split_index(each.split, splits, source)
        cells = as_names(catalog.attributes[each.column].cast(pa.string()))
        try:
            fits = _meet(cells, each)
        except CellError as error:
            raise InputError(f"{source} compares numbers or dates, but {error.complaint}.") from error
        if not fits.any() and not earlier:
            known = cells.unique().drop_null().sort()
            raise InputError(f"{source} leaves no item for {each.split}. The column holds {listing(known, 12)}.")
        # Earlier items stay where they are.
        yield np.flatnonzero(~fits & (earlier.assignment < 0) if earlier else ~fits), ~limited, source


def _meet(cells: pa.Array, condition: Condition) -> Flags:
    """Which cells meet a condition. An empty one meets none."""
    if condition.operator not in ("=", "!="):
        return compared(cells, condition.operator, condition.values[0])
    values = as_names(pa.array(condition.values)).cast(cells.type)
    is_among: Flags = np.asarray(pc.is_in(cells, values)) | falls_within(cells, condition.values)
    return is_among if condition.operator == "=" else ~is_among & np.asarray(cells.is_valid())
