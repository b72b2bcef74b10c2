"""Match the objects in a file of --labels to the items, by id or by location."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from geomoat.geometry import Footprints, intersecting
from geomoat.ingest import columns, spelling
from geomoat.ingest.counts import Counts, of_labels
from geomoat.ingest.ids import match_ids
from geomoat.ingest.items import Items, tally
from geomoat.ingest.locations import row_footprints
from geomoat.ingest.rows import Rows
from geomoat.io.formats import open_source
from geomoat.model.catalog import LabelFile
from geomoat.model.diagnostics import listing, option
from geomoat.model.errors import InputError, UnclearInputError
from geomoat.model.stages import ReadOptions

ONE_CLASS = "object"


@dataclass(frozen=True)
class MatchedObjects:
    """The rows of one file, the items that they belong to, and the counts that they give."""

    rows: Rows
    file: LabelFile
    counts: Counts
    unmatched: int
    """How many labelled rows belong to no item."""


def read_objects(table: object, items: Items, footprints: Footprints | None, options: ReadOptions) -> MatchedObjects:
    rows = Rows([open_source(table, options.encoding)])
    layout = rows.parts[0].source.layout
    column = options.label or layout.options.get("label") or columns.label_options(rows).get("label")
    if column is None and layout.image_file:
        raise InputError(
            f"{rows} has images, but no labels that geomoat reads. "
            f"Give {option('labels')} COCO, YOLO, Pascal VOC, DOTA, "
            f"LabelMe, CVAT, Label Studio, GeoJSON or a table of objects, or use {option('masks')} for masks."
        )
    if column is None or columns.is_none(options.label):
        classes, by_row = Counts((ONE_CLASS,), csr_array(np.ones((len(rows), 1), np.int32)))
    else:
        classes, by_row = of_labels(rows, str(column), np.arange(len(rows)), len(rows))
    file = _matched(rows, items, footprints, options)
    unmatched = np.diff(by_row.indptr) > 0
    unmatched[file.rows] = False
    matrix = tally(file.items, file.rows, (len(items), len(rows))) @ by_row
    present = np.flatnonzero(matrix.sum(axis=0))
    counts = Counts(tuple(classes[index] for index in present), matrix[:, present].sorted_indices())
    return MatchedObjects(rows, file, counts, int(unmatched.sum()))


def _matched(rows: Rows, items: Items, footprints: Footprints | None, options: ReadOptions) -> LabelFile:
    """The rows matched to the items: by a column that was named, else by place, else by a column of ids."""
    part = rows.parts[0]
    column = options.labels_id or part.source.layout.options.get("id")
    if column is None and footprints is not None and (placed := row_footprints(rows, for_second_file(rows, options))):
        if placed[0].unit != footprints.unit or footprints.frames is not None:
            raise InputError(
                f"{rows} and the items are not in comparable coordinates. "
                f"Save both with a CRS, or use {option('labels_id')}."
            )
        owners, members = intersecting(footprints, placed[0])
        return LabelFile(part.source, owners, placed[1][members], *placed)
    if column is None:
        column = options.id if options.id and rows.has(options.id) else columns.image_id(rows)
    if column is None:
        raise _unmatchable_error(rows, items)
    owners = spelling.find_ids(items.ids, rows.text(str(column)))
    return LabelFile(part.source, owners[owners >= 0], np.flatnonzero(owners >= 0))


def for_second_file(rows: Rows, options: ReadOptions) -> ReadOptions:
    """Those of the user's location options that can also apply to another file, such as labels or a target area."""
    has_own_crs = "crs" in rows.parts[0].source.layout.options and not columns.is_none(options.crs)
    names = options.xy or options.bbox or (options.geometry,)
    plain = ReadOptions(is_second_file=True, crs=None if has_own_crs else options.crs)
    if all(name and rows.has(name) for name in names):
        return replace(plain, xy=options.xy, bbox=options.bbox, geometry=options.geometry)
    return plain if columns.is_none(options.crs) or rows.has("geometry") else ReadOptions(is_second_file=True)


def _unmatchable_error(rows: Rows, items: Items) -> InputError:
    cause = f"Nothing says which item each object of {rows} belongs to."
    head = rows.parts[0].head
    fitting = [name for name in head.column_names if (match_ids(items.ids, rows.text(name)) >= 0).mean() > 0.5]
    if fitting:
        return UnclearInputError(cause, *({"labels_id": name} for name in fitting))
    return InputError(
        f"{cause} Give both inputs locations, or name one of {listing(rows.columns, 12)} with {option('labels_id')}."
    )
