"""Writes each split's objects from the files of --labels."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from geomoat.geometry import Footprints, earth
from geomoat.geometry.paths import Geometries
from geomoat.io.cells import find_column
from geomoat.io.datasets.dataset import Dataset, images_by_split
from geomoat.io.geometries import read_geometries
from geomoat.io.links import flat_stems, place_files
from geomoat.io.source import Source
from geomoat.io.tables.dataframes import DataFrameSource
from geomoat.io.tables.geojson import GeoJsonSource
from geomoat.io.tables.geoparquet import LON_LAT
from geomoat.io.tables.vector import SheetSource, VectorSource
from geomoat.model.arrays import Flags, Ints
from geomoat.model.catalog import Catalog, LabelFile
from geomoat.model.diagnostics import Diagnostic, option
from geomoat.model.partition import Partition
from geomoat.model.stored import LABELS


def write_labels(catalog: Catalog, partition: Partition, folder: Path, *, copy: bool) -> None:
    """Write a folder of labels by split. If there are several files of labels, each has a numbered folder in it."""
    subsets = dict(sorted(partition.subsets().items(), key=lambda subset: subset[0] not in partition.training))
    for number, labels in enumerate(catalog.labels, 1):
        target = folder / LABELS / (str(number) if len(catalog.labels) > 1 else "")
        target.mkdir(parents=True)
        rows = {name: np.unique(labels.rows[flags[labels.items]]) for name, flags in subsets.items()}
        source, shared = labels.source, _shared_rows(labels, partition)
        if isinstance(source, SheetSource):  # its own writer lists only ids
            source = DataFrameSource(source.table)
        if catalog.footprints and labels.footprints and labels.footprints.reach[labels.positions(shared)].any():
            for name, flags in subsets.items():
                kept_elsewhere = ~flags[labels.items] & (partition.assignment[labels.items] >= 0)
                crossing = np.intersect1d(rows[name], labels.rows[kept_elsewhere])
                cut = _with_shapes(source, labels, *_parts_within(labels, crossing, catalog.footprints, flags))
                cut.write([(cut, {name: rows[name]})], target, copy=copy)
        elif isinstance(source, Dataset) and source.has_label_files_only:
            _copy_label_files(source, rows, target)
        else:
            source.write([(source, rows)], target, copy=copy)


def label_notes(catalog: Catalog, partition: Partition) -> Iterator[Diagnostic]:
    """A note for each file of labels that has objects in several splits."""
    remedy = f"To keep each object in one split, name the column of their ids with {option('feature_id')}."
    for labels in catalog.labels:
        if count := len(_shared_rows(labels, partition)):
            yield Diagnostic(
                "shared_objects",
                "Objects of {file} that lie in several splits: {count:,}. Each split gets the part on its own ground.",
                *[remedy] * (catalog.features is None),
                count=count,
                file=str(labels.source),
            )


def _shared_rows(labels: LabelFile, partition: Partition) -> Ints:
    """The rows whose object belongs to items of several splits."""
    splits = partition.assignment[labels.items]
    rows, splits = labels.rows[splits >= 0], splits[splits >= 0]
    some_split = np.empty(rows.max(initial=0) + 1, splits.dtype)
    some_split[rows] = splits
    return np.unique(rows[splits != some_split[rows]])


def _parts_within(labels: LabelFile, rows: Ints, footprints: Footprints, chosen: Flags) -> tuple[Ints, Geometries]:
    """The rows whose objects reach beyond the chosen items, and the parts within, in the footprints' coordinates."""
    import shapely

    from geomoat.geometry.areas import exact_shapes

    assert labels.footprints
    if not len(rows):
        return rows, np.empty(0, object)
    shapes = shapely.make_valid(exact_shapes(labels.footprints.take(labels.positions(rows))))
    pairs = np.flatnonzero(chosen[labels.items] & np.isin(labels.rows, rows))
    pairs = pairs[np.argsort(labels.rows[pairs], kind="stable")]
    items = shapely.make_valid(exact_shapes(footprints.take(labels.items[pairs])))
    ground = shapely.geometrycollections(items, indices=np.searchsorted(rows, labels.rows[pairs]))
    ground = shapely.union_all(ground[:, None], axis=1)
    cut = shapely.intersection(shapes, ground)
    # Where an object also touches the edge of the ground, the cut has stray lines or points.
    for at in np.flatnonzero(shapely.get_type_id(cut) == shapely.GeometryType.GEOMETRYCOLLECTION):
        parts = shapely.get_parts(cut[at])
        cut[at] = shapely.union_all(parts[shapely.get_dimensions(parts) == shapely.get_dimensions(cut[at])])
    # Objects stay as they are if the items cover them, or are points, which have no ground to cut to.
    is_cut = ~shapely.covers(ground, shapes) & ~shapely.is_empty(cut)
    is_cut &= shapely.get_dimensions(cut) == shapely.get_dimensions(shapes)
    return rows[is_cut], cut[is_cut]


def _with_shapes(source: Source, labels: LabelFile, rows: Ints, shapes: Geometries) -> Source:
    """The source with new geometries in these rows: a layer as it is, and any other table as GeoParquet."""
    import pyproj
    import shapely

    from geomoat.geometry.areas import exact_shapes

    assert labels.footprints
    on_earth, (name, crs) = labels.footprints.on_earth, map(source.layout.options.get, ("geometry", "crs"))
    if name and (crs or not on_earth):
        if on_earth:
            shapes = shapely.transform(shapes, partial(earth.from_lon_lat, crs=str(crs)), interleaved=False)
        if isinstance(source, VectorSource | GeoJsonSource):
            return source.with_geometries(rows, shapes)
        table = source.read(source.columns)
        every = read_geometries(table[name])
    else:
        table, crs = source.read(source.columns), LON_LAT if on_earth else None
        name, every = name or find_column(source.columns, "geometry") or "geometry", np.full(len(table), None)
        every[labels.located] = exact_shapes(labels.footprints)
    every[rows] = shapes
    table = table.select([column for column in table.column_names if column != name])
    table = table.append_column(name, pa.array(shapely.to_wkb(every), pa.binary()))
    column = {"encoding": "WKB", "crs": crs and pyproj.CRS(crs).to_json_dict()}
    geo = {"version": "1.1.0", "primary_column": name, "columns": {name: column}}
    return DataFrameSource(table.replace_schema_metadata({"geo": json.dumps(geo)}))


def _copy_label_files(source: Dataset, rows: Mapping[str, Ints], folder: Path) -> None:
    for split, members in images_by_split([(source, rows)]):
        named = zip((member.annotation for member in members), flat_stems([each.id for each in members]), strict=True)
        place_files(((file, stem + Path(file).suffix) for file, stem in named if file), folder / split, copy=True)
