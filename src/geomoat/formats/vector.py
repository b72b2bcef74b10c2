"""Layers that GDAL reads: GeoJSON, GeoPackage, Shapefile and others; and spreadsheets."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy as replica
from functools import reduce
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from geomoat.arrays import Ints
from geomoat.errors import InputError, listing
from geomoat.formats.batches import conformed, dealt, pooled_schema, with_columns
from geomoat.formats.cells import as_text
from geomoat.formats.delimited import distinct_names, header_position
from geomoat.formats.geoparquet import GeometryColumn, reprojected
from geomoat.formats.source import HEAD_ROWS, Layout, Source

DRIVERS = {
    ".geojson": "GeoJSON",
    ".json": "GeoJSON",
    ".geojsonl": "GeoJSONSeq",
    ".gpkg": "GPKG",
    ".shp": "ESRI Shapefile",
    ".fgb": "FlatGeobuf",
}
# GDAL goes by content, not by suffix, and some of its formats (VRT, WFS) point at other files and at servers.
OPENINGS = {
    "GeoJSON": b"{",
    "GeoJSONSeq": b"{",
    "GPKG": b"SQLite format 3",
    "ESRI Shapefile": b"\0\0'\n",
    "FlatGeobuf": b"fgb",
}
SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")


@contextmanager
def _gdal(path: Path, failure: str) -> Iterator[Any]:
    import pyogrio

    try:
        with warnings.catch_warnings(action="ignore"):
            yield pyogrio
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, pa.ArrowException, UnicodeError) as error:
        raise InputError(f"{path} {failure}: {error}") from error


def _opening(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1 << 16).lstrip(b"\xef\xbb\xbf\x1e \t\r\n")


def _only_layer(path: Path, layers: Sequence[str]) -> str:
    if len(layers) != 1:
        raise InputError(f"{path} has {len(layers)} layers ({listing(layers)}). Save the one to use as its own file.")
    return layers[0]


class VectorSource(Source):
    """GDAL parses a whole layer to read any of it, so the layer is read once and held."""

    format = "vector"
    path: Path

    def __init__(self, path: Path) -> None:
        self.path, self.driver = path, DRIVERS[path.suffix.lower()]
        is_json = self.driver.startswith("GeoJSON")
        with _gdal(path, "cannot be read") as gdal:
            name = f"{self.driver}:{path.resolve()}" if is_json else path.resolve()
            spatial = [None] if self.driver != "GPKG" else [layer for layer, kind in gdal.list_layers(name) if kind]
            options = {"DATE_AS_STRING": "YES"} if self.driver == "GeoJSON" else {}
            meta, table = gdal.read_arrow(name, layer=_only_layer(path, spatial), **options)
        self.kind, stored = meta["geometry_type"], meta["geometry_name"] or "wkb_geometry"
        name = meta["geometry_name"] or (stored if "geometry" in table.column_names else "geometry")
        self.geometry = GeometryColumn(name, "wkb", meta["crs"])
        self.table = table.rename_columns({stored: name})
        self.columns, self.layout = tuple(self.table.column_names), Layout(self.geometry.options())

    @classmethod
    def open(cls, path: Path) -> Self | None:
        driver = DRIVERS.get(path.suffix.lower())
        if driver is None or not path.is_file():
            return None
        opening = _opening(path)
        if path.suffix.lower() == ".json" and (b'"stac_version"' in opening or b'"Feature' not in opening):
            return None
        if not opening.startswith(OPENINGS[driver]):
            raise InputError(f"{path} is not a {driver} file. Export it again, or give it its right suffix.")
        return cls(path)

    def read(self, columns: Sequence[str]) -> pa.Table:
        return self.table.select(list(columns))

    def files(self) -> Sequence[Path]:
        parts = map(self.path.with_suffix, SHAPEFILE_PARTS) if self.path.suffix == ".shp" else [self.path]
        return [part for part in parts if part.exists()]

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        first = parts[0][0]
        name, crs = first.geometry.name, first.geometry.crs
        tables = [source.table.rename_columns({source.geometry.name: name}) for source, _ in parts]
        schema = pooled_schema([table.schema for table in tables])
        pieces: dict[str, list[pa.RecordBatch]] = {split: [] for _, rows in parts for split in rows}
        for table, (source, rows) in zip(tables, parts, strict=True):
            for split, batch in dealt(table.to_batches(), rows):
                pieces[split].append(conformed(reprojected(batch, name, source.geometry.crs, crs), schema))
        kind = first.kind if all(source.kind == first.kind for source, _ in parts) else "Unknown"
        for split, batches in pieces.items():
            first._save(pa.Table.from_batches(batches, schema), kind, folder / f"{split}{first.path.suffix.lower()}")

    def write_with(self, columns: Mapping[str, pa.Array], folder: Path, stem: str) -> None:
        table = pa.Table.from_batches(with_columns(self.table.to_batches(), columns))
        self._save(table, self.kind, folder / f"{stem}{self.path.suffix.lower()}")

    def _save(self, table: pa.Table, kind: str, target: Path) -> None:
        options = {
            "GPKG": {"GEOMETRY_NAME": self.geometry.name},
            "GeoJSON": {"SIGNIFICANT_FIGURES": "17"},
            "GeoJSONSeq": {"COORDINATE_PRECISION": "17"},
            "FlatGeobuf": {"SPATIAL_INDEX": "NO"},  # the index would reorder the rows
        }
        with _gdal(target, "cannot be written") as gdal:
            gdal.write_arrow(
                table,
                target,
                driver=self.driver,
                geometry_name=self.geometry.name,
                geometry_type=kind,
                crs=self.geometry.crs,
                layer_options=options.get(self.driver),
            )


class SheetSource(Source):
    """The one sheet of a workbook, as text. It is answered with id lists, since a copy would lose its formulas."""

    format = "xlsx"
    path: Path
    row_ids: pa.Array

    def __init__(self, path: Path) -> None:
        self.path = path
        with _gdal(path, "cannot be read as a workbook") as gdal:
            sheets = {
                str(sheet): gdal.read_arrow(path.resolve(), layer=sheet, HEADERS="DISABLE")[1]
                for sheet, _ in gdal.list_layers(path.resolve())
            }
        sheet = sheets[_only_layer(path, [name for name, sheet in sheets.items() if len(sheet)])]
        cells = pa.table([as_text(column) for column in sheet.columns], sheet.column_names)
        records = [[cell or "" for cell in row.values()] for row in cells.slice(0, HEAD_ROWS).to_pylist()]
        header = header_position(records)
        self.columns = distinct_names(records[header], path)
        filled = reduce(pc.or_, (column.is_valid() for column in cells.columns))
        self.table = cells.slice(header + 1).filter(filled.slice(header + 1)).rename_columns(self.columns)

    @classmethod
    def open(cls, path: Path) -> Self | None:
        is_workbook = path.suffix.lower() in (".xlsx", ".ods") and path.is_file() and _opening(path).startswith(b"PK")
        return cls(path) if is_workbook else None

    def read(self, columns: Sequence[str]) -> pa.Table:
        return self.table.select(list(columns))

    def with_ids(self, ids: pa.Array, row_items: Ints) -> Self:
        named = replica(self)
        named.row_ids = ids.take(pa.array(row_items, mask=row_items < 0))
        return named

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        for split in {split for _, rows in parts for split in rows}:
            ids = pa.concat_arrays([source.row_ids.take(rows[split]) for source, rows in parts if split in rows])
            (folder / f"{split}.txt").write_text("".join(f"{id}\n" for id in ids.unique().to_pylist()), "utf-8")

    def write_with(self, columns: Mapping[str, pa.Array], folder: Path, stem: str) -> None:
        table = pa.Table.from_batches(with_columns(self.table.to_batches(), columns))
        with _gdal(folder / f"{stem}.xlsx", "cannot be written") as gdal:
            gdal.write_arrow(table, folder / f"{stem}.xlsx", driver="XLSX")
