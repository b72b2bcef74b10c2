"""Build a Catalog from the inputs and the options. The other modules of this package are its steps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from geomoat.geometry import Footprints
from geomoat.ingest import ambiguity, columns, counts, description, images, links, pixels, properties
from geomoat.ingest.cameras import CameraFootprints, camera_footprints
from geomoat.ingest.columns import is_none
from geomoat.ingest.coordinates import crs_code
from geomoat.ingest.hashes import row_hashes
from geomoat.ingest.ids import read_items
from geomoat.ingest.item_footprints import item_footprints
from geomoat.ingest.items import Items, encode
from geomoat.ingest.locations import place_options, row_footprints
from geomoat.ingest.masks import mask_counts
from geomoat.ingest.objects import MatchedObjects, for_second_file, read_objects
from geomoat.ingest.rows import Opener, Rows, open_inputs
from geomoat.ingest.scenes import with_named_scenes
from geomoat.ingest.times import read_times
from geomoat.io.cells import as_names, find_column
from geomoat.io.fingerprints import Fingerprints
from geomoat.io.formats import open_source
from geomoat.model.arrays import Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import option, tell, working
from geomoat.model.errors import InputError
from geomoat.model.stages import ReadOptions


def read_catalog(inputs: Sequence[object], options: ReadOptions, opener: Opener = open_source) -> Catalog:
    """The items of all the inputs. `opener` may know more formats than the general ones."""
    working("Reading the input")
    sources, input_splits = open_inputs(inputs, options.encoding, opener)
    rows = Rows(sources)
    if not len(rows):
        raise InputError(f"{rows} has no rows.")
    ambiguity.refuse_missing_header(rows)
    for name in options.value:
        if not rows.has(name):
            rows.parts[0].column(name)  # raises now, before any question offers a command with this name in it
    inferred = _inferred_options(rows, options)
    with_declared = options.label in (None, _format_option(rows, "label"))
    options = options.adopting(inferred)
    items = _items(rows, options)
    pa.default_memory_pool().release_unused()  # what sorting took, before NumPy asks for more
    image_files = properties.image_files(rows, items)
    footprints = _footprints(rows, items, image_files, options)
    if footprints is not None and not options.images:
        inferred |= place_options(rows.parts[0], options)
    options = options.adopting({"xy": inferred["xy"]} if "xy" in inferred and options.crs else {})
    objects = [read_objects(table, items, footprints, options) for table in options.labels]
    classes, matrix = _counts(rows, items, objects, options, with_declared)
    fingerprints = None if image_files is None else Fingerprints(image_files)
    groups = links.groups(rows, items, options)
    features = links.features(rows, items, objects, options.feature_id)
    link_matrix = links.link_matrix(rows, items, groups.values(), fingerprints, footprints is not None, options)
    split_names, splits = properties.splits(rows, items, input_splits, options)
    options = options.adopting(inferred)
    cameras = camera_footprints(items.ids, image_files, options) if footprints is None else CameraFootprints()
    by_cameras = cameras.footprints is not None
    summary = description.describe(rows, items, len(classes), footprints, by_cameras, options)
    tell(summary)
    description.offer_counts(rows, options)
    scenes, misses = pixels.pixel_scenes(rows, items, footprints, options)
    row_items = _row_items(rows, items)
    catalog = Catalog(
        ids=items.ids,
        classes=classes,
        counts=matrix,
        values=properties.values(rows, items, options),
        attributes=properties.attributes(rows, items, footprints, options, ()),
        footprints=cameras.footprints if by_cameras else footprints,
        by_cameras=by_cameras,
        frames=properties.frames(rows, items, footprints, options),
        times=read_times(rows, items, options.time) if options.time else None,
        links=link_matrix,
        features=None if features is None else features.items,
        scenes=scenes,
        keys=groups if features is None else {str(options.feature_id): features, **groups},
        fingerprints=fingerprints,
        projects=properties.projects(rows, items, options.within),
        splits=splits,
        split_names=split_names,
        unlabelled=properties.unlabelled(rows, items, matrix, splits, options),
        sources=tuple(source.with_ids(items.ids, each) for source, each in zip(sources, row_items, strict=True)),
        row_items=row_items,
        labels=tuple(each.file for each in objects),
        options=options,
        inferred=inferred,
        description=summary,
        notes=(*description.notes(items, objects, options), *cameras.notes),
        misses=misses,
    )
    return with_named_scenes(catalog, rows, items)


def read_footprints(table: object, options: ReadOptions | None = None) -> Footprints:
    """The footprint of every row of a layer. The options apply only if the layer does not locate its rows itself."""
    rows = Rows([open_source(table, options.encoding if options else None)])
    placed = row_footprints(rows, for_second_file(rows, options or ReadOptions())) if len(rows) else None
    if placed is None:
        raise InputError(f"{rows} has no locations. Give a layer, or a table with a geometry or lon and lat.")
    return placed[0]


def _format_option(rows: Rows, name: str) -> Any:
    """The value that an input's format sets for an option: the first, if several do."""
    return next(filter(None, (part.source.layout.options.get(name) for part in rows.parts)), None)


def _inferred_options(rows: Rows, options: ReadOptions) -> dict[str, Any]:
    """Values for the options that the user left unset, from the format or from usual column names."""
    inferable = ["id", "within", "split_column", "group", "feature_id"]
    lacks_labels = not (options.label or options.counts or options.labels or options.masks)
    if lacks_labels:
        inferable += ["label", "counts", "masks"]
    found = {name: value for name in inferable if not getattr(options, name) and (value := _format_option(rows, name))}
    if all(part.source.layout.known for part in rows.parts):
        return found
    if not (options.id or "id" in found) and (column := columns.image_id(rows) or columns.unique_id(rows)):
        found["id"] = column
    label_is_value = any(find_column(columns.USUAL_LABELS, name) for name in options.value)
    if lacks_labels and not label_is_value and not found.keys() & {"label", "counts"}:
        found |= columns.label_options(rows)
    if not options.split_column and (usual := columns.in_every_input(rows, columns.USUAL_SPLITS)):
        found.setdefault("split_column", usual[0])
    return found


def _items(rows: Rows, options: ReadOptions) -> Items:
    """The items of the rows that meet --where. Hashes are made first, so a row keeps its id under any condition."""
    hashes = row_hashes(rows, options) if columns.rows_are_named_by_hash(options) else None
    if options.where:
        from geomoat.ingest.sql import rows_meeting

        met = np.concatenate([rows_meeting(part, options.where) for part in rows.parts])
        if not met.any():
            raise InputError(
                f"{option('where', options.where)} leaves no row of {rows}. Check its values and their quotes."
            )
        rows.keep(met)
        hashes = None if hashes is None else hashes.filter(met)
    return read_items(rows, str(options.id)) if hashes is None else Items(*encode(hashes))


def _footprints(rows: Rows, items: Items, image_files: pa.Array | None, options: ReadOptions) -> Footprints | None:
    """The items' footprints, or None once it is clear that splitting without locations is safe or asked for."""
    if not options.needs.separation:  # the split is made, or places may recur
        is_needed = options.labels or options.needs.locations
        return _find_footprints(rows, items, image_files, options) if is_needed and not options.no_locations else None
    if not options.no_locations:
        ambiguity.refuse_missing_frame(rows, items, options)
        if (footprints := _find_footprints(rows, items, image_files, options)) is not None:
            return footprints
        ambiguity.refuse_unused_locations(rows, items, options)
        if unused := next((name for name in ("crs", "size", "frame") if name in options.given), None):
            raise InputError(
                f"{option(unused)} needs coordinates, and {rows} shows none. "
                f"Name them with {option('xy')} or {option('bbox')}."
            )
    ambiguity.refuse_unused_groups(rows, options)
    return None


def _find_footprints(rows: Rows, items: Items, image_files: pa.Array | None, options: ReadOptions) -> Footprints | None:
    """The items' footprints from --images, from columns, or else from their own images or names."""
    crs = crs_code(options.crs) if options.crs and not (is_none(options.crs) or rows.has(options.crs)) else None
    if options.images:
        return images.image_footprints(images.find_images(items.ids, options.images), crs)
    if placed := row_footprints(
        rows, options, items.some_row if items.are_rows and not items.are_rows_in_order else None
    ):
        return item_footprints(rows, items, *placed, _rows_are_images(rows, items, options))
    return images.implied_footprints(items.ids, image_files, crs)


def _rows_are_images(rows: Rows, items: Items, options: ReadOptions) -> bool:
    """Whether a row is a whole image, not an object in one: it has no class, and few ids repeat within an input."""
    if items.are_rows or any(part.source.layout.known for part in rows.parts):
        return False
    is_image = find_column(columns.USUAL_IDS, options.id or "") or options.id in columns.image_columns(rows)
    return bool(is_image) and not options.label and len(rows) <= len(items) * (len(rows.parts) + 0.25)


def _counts(
    rows: Rows, items: Items, objects: Sequence[MatchedObjects], options: ReadOptions, with_declared: bool
) -> counts.Counts:
    """Items by classes, from every source of labels. `with_declared` adds a format's classes that have no object."""
    parts = [each.counts for each in objects]
    if objects and not any(len(each.file.items) for each in objects):
        raise InputError(
            f"No object of {objects[0].rows} belongs to any item. Check the CRS of both, or use {option('labels_id')}."
        )
    label = options.label if options.label and not is_none(options.label) and not objects else None
    parts += counts.of_rows(rows, items, label, options.counts)
    if options.masks:
        parts.append(counts.Counts(*mask_counts(items.ids, options.masks)))
    declared = [name for part in rows.parts for name in part.source.layout.classes]
    if declared and with_declared and not (objects or options.masks):
        names = tuple(as_names(pa.array(declared)).drop_null().to_pylist())
        parts.append(counts.Counts(names, csr_array((len(items), len(names)), dtype=np.int32)))
    every = (*rows.parts, *(part for each in objects for part in each.rows.parts))
    return counts.unified(counts.pooled(parts, len(items)), (part.declared_classes(label) for part in every))


def _row_items(rows: Rows, items: Items) -> tuple[Ints, ...]:
    """For each source, the item of each row; -1 for a row that --where left out."""
    every: list[Ints] = []
    for part, of_row in zip(rows.parts, rows.divided(items.of_row), strict=True):
        if part.kept is not None:
            every.append(np.full(part.total, -1, np.int32))
            every[-1][part.kept] = of_row
        else:
            every.append(of_row)
    return tuple(every)
