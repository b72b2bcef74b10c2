"""The rows of a Hugging Face dataset, from any input. Only some megabytes of images are in memory at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.io.cells import as_array, find_column, is_text, numbers_or_none
from geomoat.io.datasets.dataset import Dataset
from geomoat.io.exporters.layer import json_counts
from geomoat.io.source import Source, images_beside
from geomoat.io.tables.embedded_images import image_columns
from geomoat.io.tables.geoparquet import GeometryColumn, reprojected
from geomoat.io.tables.hub_features import IMAGE, embed_images, with_image_features
from geomoat.io.tables.parquet import BATCH_BYTES, ParquetSource
from geomoat.io.tree import IMAGE_SUFFIXES, MASK_ENDING, find_rasters, image_file, suffix_of
from geomoat.model.arrays import Ints
from geomoat.model.diagnostics import option, tell
from geomoat.model.errors import InputError
from geomoat.model.outcome import Outcome

Files = Sequence[Path | None]


class BatchSource(ParquetSource):
    """A source whose batches are made on demand, for the Parquet writer."""

    def __init__(
        self, schema: pa.Schema, make: Callable[[], Iterable[pa.RecordBatch]], geometry: GeometryColumn | None = None
    ) -> None:
        self.path, self.shards, self._make = None, (), make
        self._declare(schema, geometry)

    def batches(self) -> Iterator[pa.RecordBatch]:
        return iter(self._make())


def examples(outcome: Outcome) -> list[tuple[BatchSource, Ints]]:
    """The dataset's rows as sources of batches, each with the item of every row."""
    streams, others = [], []
    for source, items in zip(outcome.catalog.sources, outcome.catalog.row_items, strict=True):
        if own := source.examples():
            streams.append((BatchSource(*own), items))
        elif isinstance(source, ParquetSource) and _is_complete(outcome, source):
            streams.append((_as_stored(outcome, source), items))
        else:
            others.append((source, items))
    return [*streams, _assemble(outcome, others)] if others else streams


def _is_complete(outcome: Outcome, source: ParquetSource) -> bool:
    """Whether a Parquet input's rows can be written as they are, with nothing to add from other files."""
    return bool(image_columns(source.schema)) or not (outcome.catalog.options.labels or _find_images(outcome, [source]))


def _column_for(role: str, outcome: Outcome, source: Source) -> str | None:
    """The source's column for an option such as `id`, whether it was given, inferred or known from the format."""
    options = outcome.catalog.options
    name = getattr(options, role)
    if role not in options.given:
        name = source.layout.options.get(role) or name
    return find_column(source.columns, str(name)) if name else None


def _as_stored(outcome: Outcome, source: ParquetSource) -> BatchSource:
    """A Parquet input's own rows with their images embedded, and without the column of their earlier split."""
    images, old_split_column = image_columns(source.schema), _column_for("split_column", outcome, source)
    fields = [column.with_type(IMAGE) if column.name in images else column for column in source.schema]
    schema = pa.schema([column for column in fields if column.name != old_split_column], source.schema.metadata)
    path = source.path or Path()
    home = path if path.is_dir() else path.parent

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in source.batches():
            for name in set(images) & set(batch.schema.names):
                batch = batch.set_column(batch.schema.get_field_index(name), name, _with_bytes(batch[name], home))
            yield batch

    return BatchSource(with_image_features(schema, images), batches, source.geometry)


def _with_bytes(images: pa.Array, home: Path) -> pa.Array:
    """The images, with the bytes of those that were stored as only a path, which would not be found elsewhere."""
    content, paths = images, pa.nulls(len(images), pa.string())
    if pa.types.is_struct(images.type):
        content, paths = pc.struct_field(images, "bytes"), pc.struct_field(images, "path")
    whole_images = pa.StructArray.from_arrays(
        [content.cast(pa.binary()), paths.cast(pa.string())], fields=list(IMAGE), mask=images.is_null()
    )
    elsewhere = pc.and_(content.is_null(), paths.is_valid())
    if not elsewhere.true_count:
        return whole_images
    files = [home / path if path else None for path in pc.if_else(elsewhere, paths, None).to_pylist()]
    if missing := [file for file in files if file and not image_file(file.parent, file.name)]:
        raise InputError(f"The input refers to {missing[0]}, which is not an image file. Put the image there.")
    return pc.if_else(elsewhere, embed_images(files), whole_images)


def _assemble(outcome: Outcome, parts: Sequence[tuple[Source, Ints]]) -> tuple[BatchSource, Ints]:
    """The sources' rows as one table, and each row's item. If there are images on disk, there is a row per image."""
    sources, items = [source for source, _ in parts], np.concatenate([items for _, items in parts])
    table, geometry = _pooled_table(outcome, sources)
    images = _find_images(outcome, sources)
    if not images:
        if any(suffix_of(name) in IMAGE_SUFFIXES for name in outcome.catalog.ids[:1].to_pylist()):
            tell(f"The parquet has no images, since none were found. Name their folder with {option('images')}.")
        table = _with_counts(outcome, table, items)
        return BatchSource(table.schema, table.to_batches, geometry), items
    if absent := images["image"].count(None):
        tell(f"The parquet has null for {absent:,} of {len(outcome.catalog):,} images, which could not be found.")
    table, items = _by_item(outcome, table, items, _column_for("label", outcome, sources[0]))
    table = _with_counts(outcome, table, items)
    table = table.rename_columns([f"{name}_name" if name in images else name for name in table.column_names])
    schema = with_image_features(pa.schema([*((name, IMAGE) for name in images), *table.schema]), images)
    files = {name: [found[item] for item in items.tolist()] for name, found in images.items()}
    geometry = geometry if geometry and geometry.name in schema.names else None
    return BatchSource(schema, partial(_with_images, table, files), geometry), items


def _with_counts(outcome: Outcome, table: pa.Table, items: Ints) -> pa.Table:
    """The table with each item's class counts, if the objects come from `labels` and so are in no row of the input."""
    if not outcome.catalog.options.labels or "class_counts" in table.column_names:
        return table
    return table.append_column("class_counts", json_counts(outcome.catalog).take(pa.array(items, mask=items < 0)))


def _pooled_table(outcome: Outcome, sources: Sequence[Source]) -> tuple[pa.Table, GeometryColumn | None]:
    """All the rows, with numbers as numbers and geometries in the first source's CRS."""
    tables, first = [], None
    for source in sources:
        skipped = (source.layout.image_file, _column_for("split_column", outcome, source))
        columns = source.schema.names if isinstance(source, ParquetSource) else source.columns
        unlabelled_column = "unlabelled" if isinstance(source, Dataset) else source.layout.unlabelled
        table = source.read([name for name in columns if name not in (*skipped, unlabelled_column)])
        name, crs = source.layout.options.get("geometry"), source.layout.options.get("crs")
        if name in table.column_names and not is_text(table[name]):
            own = GeometryColumn(str(name), "wkb", str(crs) if crs else None)
            first = first or own
            table = pa.Table.from_batches([reprojected(b, own.name, own.crs, first.crs) for b in table.to_batches()])
        tables.append(table.replace_schema_metadata())
    try:
        table = pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise InputError(f"The inputs cannot share a parquet file ({error}). Give that column one type.") from error
    names = {_column_for(role, outcome, source) for role in ("id", "label", "tile_id") for source in sources}
    typed = {name: table[name] if name in names else _with_numbers(table[name]) for name in table.column_names}
    return pa.table(typed), first


def _with_numbers(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """A column of text as numbers, if it has only numbers. Codes such as 0081, or too long for a float, stay text."""
    if not is_text(column) or pc.any(pc.match_substring_regex(column.cast(pa.string()), r"^\s*(0\d|\d{16})")).as_py():
        return column
    numbers = numbers_or_none(column)
    if numbers is None:
        return column
    typed = pa.array(numbers, mask=np.isnan(numbers))
    return typed if pc.any(pc.match_substring_regex(column, r"\d[.,eE]|\.\d|(?i:inf)")).as_py() else typed.cast("int64")


def _find_images(outcome: Outcome, sources: Sequence[Source]) -> dict[str, list[Path | None]]:
    """Each item's image, and its mask if there are masks. Empty if no image is on disk."""
    catalog, options = outcome.catalog, outcome.catalog.options
    files: dict[int, Path] = {}
    for source, items in zip(catalog.sources, catalog.row_items, strict=True):
        if source in sources and not options.images:
            files = _image_files(source, items, catalog.ids) | files
    if not files and not options.images:
        return {}
    names = catalog.ids.to_pylist()
    if options.images:
        images = {"image": find_rasters(names, options.images)}
    else:
        images = {"image": [files.get(item) for item in range(len(names))]}
    if options.masks:
        images["mask"] = find_rasters(names, options.masks, MASK_ENDING)
    return images


def _image_files(source: Source, row_items: Ints, ids: pa.Array) -> dict[int, Path]:
    """Each item's image file: the format's own, or the one that its id names, beside the table or in images/."""
    items, rows = np.unique(row_items, return_index=True)
    items, rows = items[items >= 0], rows[items >= 0]
    if source.layout.image_file:
        named = source.read([source.layout.image_file])[0].take(rows).to_pylist()
        return {item: Path(file) for item, file in zip(items.tolist(), named, strict=True) if file}
    items, files = images_beside(source.path, ids, items)
    return dict(zip(items.tolist(), map(Path, files), strict=True))


def _by_item(outcome: Outcome, table: pa.Table, row_items: Ints, label: str | None) -> tuple[pa.Table, Ints]:
    """A row per item. Where an item has several rows, what differs between them goes into lists under `objects`."""
    rows = np.argsort(row_items, kind="stable")[np.count_nonzero(row_items < 0) :]
    items, first, owners = np.unique(row_items[rows], return_index=True, return_inverse=True)
    table = table.take(rows)
    varying = [name for name in table.column_names if name == label or _varies(as_array(table[name]), first[owners])]
    if len(items) == len(rows) or not varying:
        return table.take(first), items
    is_object = np.ones(len(rows), bool)
    if label:  # an image without objects still has a row
        is_object = np.asarray(table[label].is_valid()) & (outcome.catalog.counts.sum(axis=1)[items] > 0)[owners]
    offsets = np.append(0, np.cumsum(np.bincount(owners[is_object], minlength=len(items))))
    lists = [pa.ListArray.from_arrays(offsets, as_array(table[name].filter(is_object))) for name in varying]
    alike = table.drop_columns(varying).take(first)
    alike = alike.rename_columns(["objects_given" if name == "objects" else name for name in alike.column_names])
    return alike.append_column("objects", pa.StructArray.from_arrays(lists, varying)), items


def _varies(column: pa.Array, first_rows: Ints) -> bool:
    """Whether any value differs from that in the first row of its item. Always true of a nested column."""
    return pa.types.is_nested(column.type) or not column.equals(column.take(first_rows))


def _with_images(table: pa.Table, files: Mapping[str, Files]) -> Iterator[pa.RecordBatch]:
    """The table in batches of about BATCH_BYTES, with a column of embedded images for each list of files."""
    sizes = np.sum([[file.stat().st_size if file else 0 for file in column] for column in files.values()], axis=0)
    starts = np.unique(np.cumsum(sizes) // BATCH_BYTES, return_index=True)[1].tolist()
    for start, end in zip(starts, [*starts[1:], len(table)], strict=True):
        piece = table.slice(start, end - start)
        for name, column in files.items():
            piece = piece.append_column(name, embed_images(column[start:end]))
        yield from piece.to_batches()
