"""Merge the footprints of each item's rows into one."""

from dataclasses import replace

import numpy as np

from geomoat.geometry import Footprints
from geomoat.geometry.earth import LON_LAT
from geomoat.ingest.items import Items
from geomoat.ingest.rows import Rows
from geomoat.model.arrays import Ints
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError


def item_footprints(
    rows: Rows, items: Items, footprints: Footprints, located: Ints, rows_are_images: bool
) -> Footprints:
    """One footprint per item that covers all its rows: the hull of points, or the union of outlines.

    `located` is the row of each of `footprints`. If `rows_are_images`, the rows of an item must lie in one place.
    """
    owners = items.of_row[located]
    some = np.full(len(items), -1, np.int32)  # one of the footprints of each item
    some[owners] = np.arange(len(owners), dtype=np.int32)
    if some.min() < 0:
        item = int(some.argmin())
        raise InputError(
            f"{rows.place(int(items.some_row[item]))}: {items.name(item)} has no location "
            f"(items without one: {np.count_nonzero(some < 0):,}), so it cannot be kept apart from the others. "
            f"Fill it in, leave it out with {option('where')}, or pass {option('no_locations', True)}."
        )
    if len(owners) == len(items):
        return footprints if (some[1:] > some[:-1]).all() else footprints.take(some)
    if footprints.frames is not None and (mixed := footprints.frames != footprints.frames[some[owners]]).any():
        raise InputError(
            f"{items.name(owners[mixed.argmax()])} is in two frames, so it names two different images. "
            f"Give them different ids, or choose another {option('id')}."
        )
    is_spread = np.zeros(len(items), bool)
    differs = (footprints.bounds != footprints.bounds[some[owners]]).any(axis=1)
    is_spread[owners[differs]] = True
    if not is_spread.any():
        return footprints.take(some)
    if rows_are_images and footprints.reach.min() > 0.01:
        row = int(differs.argmax())
        raise InputError(
            f"{items.name(owners[row])} names two different images, at {rows.place(int(located[row]))} and "
            f"{rows.place(int(located[some[owners[row]]]))}. Give them different ids, or pass {option('id', 'none')}."
        )
    members = np.flatnonzero(is_spread[owners])
    members = members[np.argsort(owners[members], kind="stable")]
    merged = _merged(footprints.take(members), np.unique_inverse(owners[members]).inverse_indices)
    if is_spread.all():
        return merged
    pieces = [footprints.take(some[~is_spread]), merged]
    return Footprints.concatenate(pieces).take(np.argsort(np.argsort(is_spread, kind="stable")))


def _merged(footprints: Footprints, owners: Ints) -> Footprints:
    """One footprint for each run of equal owners."""
    import shapely

    shapes, firsts = footprints.geometries(), np.flatnonzero(np.diff(owners, prepend=-1))
    if (shapely.get_type_id(shapes) == 0).all():
        points = shapely.get_coordinates(shapes)
        if footprints.unit == "m":  # the short way round, where an item lies across the antimeridian
            east = np.maximum.reduceat(points[:, 0], firsts)
            points[:, 0] += 360 * (east[owners] - points[:, 0] > 180)
        merged = shapely.convex_hull(shapely.multipoints(points, indices=owners))
    else:
        collections = shapely.geometrycollections(shapely.make_valid(shapes), indices=owners)
        merged = shapely.union_all(shapely.normalize(collections)[:, None], axis=1)
    frames = None if footprints.frames is None else footprints.frames[firsts]
    built = Footprints.from_geometries(merged, LON_LAT if footprints.unit == "m" else None, frames)
    return replace(built, unit_metres=footprints.unit_metres)
