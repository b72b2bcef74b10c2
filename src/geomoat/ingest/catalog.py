"""From the inputs and the options to a Catalog."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from geomoat.geometry import Footprints
from geomoat.ingest import ambiguity, columns, counts, images, properties, sql
from geomoat.ingest import description as telling
from geomoat.ingest.columns import is_none
from geomoat.ingest.coordinates import crs_code
from geomoat.ingest.ids import read_ids
from geomoat.ingest.inputs import Opener, open_inputs
from geomoat.ingest.item_footprints import item_footprints
from geomoat.ingest.items import Items, encode
from geomoat.ingest.locations import place_options, row_footprints
from geomoat.ingest.masks import mask_counts
from geomoat.ingest.objects import Objects, for_second_file, read_objects
from geomoat.ingest.rows import Rows
from geomoat.io.cells import as_names, find_column
from geomoat.io.fingerprints import Fingerprints
from geomoat.io.formats import open_source
from geomoat.model.arrays import Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import Diagnostic, option, tell, working
from geomoat.model.errors import InputError
from geomoat.model.stages import ReadOptions


def read_catalog(inputs: Sequence[object], settings: ReadOptions, opener: Opener = open_source) -> Catalog:
    """The items of all the inputs. `opener` may know more formats than the general ones."""
    working("Reading the input")
    sources, input_splits = open_inputs(inputs, settings.encoding, opener)
    rows = Rows(sources)
    if not len(rows):
        raise InputError(f"{rows} has no rows.")
    ambiguity.refuse_missing_header(rows)
    inferred = _meanings(rows, settings)
    given, settings = settings, settings.adopting(inferred)
    items = _items(rows, settings)
    pa.default_memory_pool().release_unused()  # what sorting took, before NumPy asks for more
    image_files = properties.image_files(rows, items)
    footprints = _footprints(rows, items, image_files, settings)
    if footprints is not None and not settings.images:
        inferred |= place_options(rows.parts[0], settings)
    settings = settings.adopting({"xy": inferred["xy"]} if "xy" in inferred and settings.crs else {})
    objects = [read_objects(thing, items, footprints, settings) for thing in settings.labels]
    classes, matrix = _counts(rows, items, objects, settings, with_declared=given.label in (None, _own(rows, "label")))
    fingerprints = None if image_files is None else Fingerprints(image_files)
    groups = properties.groups(rows, items, settings)
    features = properties.features(rows, items, objects, settings.feature_id)
    links = properties.links(rows, items, groups.values(), fingerprints, footprints is not None, settings)
    split_names, splits = properties.splits(rows, items, input_splits, settings)
    settings = settings.adopting(inferred)
    description = telling.description(rows, items, len(classes), footprints, settings)
    tell(description)
    telling.offer_counts(rows, settings)
    row_items = _row_items(rows, items)
    return Catalog(
        ids=items.ids,
        classes=classes,
        counts=matrix,
        values=properties.values(rows, items, settings),
        attributes=properties.attributes(rows, items, footprints, settings, ()),
        footprints=footprints,
        frames=properties.frames(rows, items, footprints, settings),
        links=links,
        features=None if features is None else features.items,
        keys=groups if features is None else {str(settings.feature_id): features, **groups},
        fingerprints=fingerprints,
        projects=properties.projects(rows, items, settings.within),
        splits=splits,
        split_names=split_names,
        unlabelled=properties.unlabelled(rows, items, matrix, splits, settings),
        sources=tuple(source.with_ids(items.ids, each) for source, each in zip(sources, row_items, strict=True)),
        row_items=row_items,
        options=settings,
        inferred=inferred,
        description=description,
        notes=tuple(map(Diagnostic.plain, telling.notes(items, objects, footprints, settings))),
    )


def read_footprints(thing: object, settings: ReadOptions | None = None) -> Footprints:
    """Every shape of a layer. The settings say where its rows are only if it does not say so itself."""
    rows = Rows([open_source(thing, settings.encoding if settings else None)])
    placed = row_footprints(rows, for_second_file(rows, settings or ReadOptions())) if len(rows) else None
    if placed is None:
        raise InputError(f"{rows} has no locations. Give a layer, or a table with a geometry or lon and lat.")
    return placed[0]


def _own(rows: Rows, option: str) -> Any:
    """What the first format that knows says about an option."""
    return next(filter(None, (part.source.layout.options.get(option) for part in rows.parts)), None)


def _meanings(rows: Rows, settings: ReadOptions) -> dict[str, Any]:
    """The options that the user left to the format or to usual names."""
    open_options = ["id", "within", "split_column", "group", "feature_id"]
    lacks_labels = not (settings.label or settings.counts or settings.labels or settings.masks)
    open_options += ["label", "counts", "masks"] * lacks_labels
    found = {name: _own(rows, name) for name in open_options if not getattr(settings, name) and _own(rows, name)}
    if all(part.source.layout.known for part in rows.parts):
        return found
    if not (settings.id or "id" in found) and (column := columns.image_id(rows) or columns.unique_id(rows)):
        found["id"] = column
    label_is_value = any(find_column(columns.USUAL_LABELS, name) for name in settings.value)
    if lacks_labels and not label_is_value and not found.keys() & {"label", "counts"}:
        found |= columns.label_options(rows)
    if not settings.split_column and (usual := columns.shared(rows, columns.USUAL_SPLITS)):
        found.setdefault("split_column", usual[0])
    return found


def _items(rows: Rows, settings: ReadOptions) -> Items:
    """Applies --where. Hashes are made first, so that a row keeps its id under any condition."""
    by_hash = settings.id is None or is_none(settings.id)
    hashes = sql.row_hashes(rows, [*columns.USUAL_SPLITS, settings.split_column or "split"]) if by_hash else None
    if settings.where:
        met = np.concatenate([sql.meeting(part, settings.where) for part in rows.parts])
        if not met.any():
            raise InputError(
                f"{option('where', settings.where)} leaves no row of {rows}. Check its values and their quotes."
            )
        rows.keep(met)
        hashes = None if hashes is None else hashes.filter(met)
    return Items(*encode(read_ids(rows, str(settings.id)) if hashes is None else hashes))


def _footprints(rows: Rows, items: Items, image_files: pa.Array | None, settings: ReadOptions) -> Footprints | None:
    if not settings.needs.separation:  # the split is made, so nothing can leak
        is_needed = settings.labels or settings.needs.locations
        return _located(rows, items, image_files, settings) if is_needed and not settings.no_locations else None
    if not settings.no_locations:
        ambiguity.refuse_missing_frame(rows, items, settings)
        if (footprints := _located(rows, items, image_files, settings)) is not None:
            return footprints
        ambiguity.refuse_unused_places(rows, items, settings)
        if unused := next((name for name in ("crs", "size", "frame") if name in settings.given), None):
            raise InputError(
                f"{option(unused)} needs coordinates, and {rows} shows none. "
                f"Name them with {option('xy')} or {option('bbox')}."
            )
    ambiguity.refuse_unused_groups(rows, settings)
    return None


def _located(rows: Rows, items: Items, image_files: pa.Array | None, settings: ReadOptions) -> Footprints | None:
    crs = crs_code(settings.crs) if settings.crs and not (is_none(settings.crs) or rows.has(settings.crs)) else None
    if settings.images:
        return images.image_footprints(images.find_images(items.ids, settings.images), crs)
    if placed := row_footprints(rows, settings, items.some_row if items.are_rows else None):
        return item_footprints(rows, items, *placed, _rows_are_images(rows, items, settings))
    return images.implied_footprints(items.ids, image_files, crs)


def _rows_are_images(rows: Rows, items: Items, settings: ReadOptions) -> bool:
    """Whether a row is a whole image, not an object in one: it has no class, and few ids repeat within an input."""
    if items.are_rows or any(part.source.layout.known for part in rows.parts):
        return False
    is_image = find_column(columns.USUAL_IDS, settings.id or "") or settings.id in columns.image_columns(rows)
    return bool(is_image) and not settings.label and len(rows) <= len(items) * (len(rows.parts) + 0.25)


def _counts(
    rows: Rows, items: Items, objects: Sequence[Objects], settings: ReadOptions, with_declared: bool
) -> counts.Counts:
    parts = [each.counts for each in objects]
    if objects and not any(len(each.items) for each in objects):
        raise InputError(
            f"No object of {objects[0].rows} belongs to any item. Check the CRS of both, or use {option('labels_id')}."
        )
    label = settings.label if settings.label and not is_none(settings.label) and not objects else None
    parts += counts.of_rows(rows, items, label, settings.counts)
    if settings.masks:
        parts.append(counts.Counts(*mask_counts(items.ids, settings.masks)))
    declared = [name for part in rows.parts for name in part.source.layout.classes]
    if declared and with_declared and not (objects or settings.masks):
        names = tuple(as_names(pa.array(declared)).drop_null().to_pylist())
        parts.append(counts.Counts(names, csr_array((len(items), len(names)), dtype=np.int32)))
    every = (*rows.parts, *(part for each in objects for part in each.rows.parts))
    return counts.unified(counts.pooled(parts, len(items)), (part.declared_classes(label) for part in every))


def _row_items(rows: Rows, items: Items) -> tuple[Ints, ...]:
    every = []
    for part, of_row in zip(rows.parts, rows.divided(items.of_row), strict=True):
        if part.kept is not None:
            of_row, kept = np.full(part.total, -1, np.int32), of_row
            of_row[part.kept] = kept
        every.append(of_row)
    return tuple(every)
