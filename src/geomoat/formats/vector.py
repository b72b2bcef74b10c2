"""Files that GDAL reads: GeoPackage, Shapefile, FlatGeobuf and workbooks."""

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

# Each driver, with how its files begin. GDAL goes by content, and some of its other formats point at servers.
DRIVERS = {
    ".gpkg": ("GPKG", b"SQLite format 3"),
    ".shp": ("ESRI Shapefile", b"\0\0'\n"),
    ".fgb": ("FlatGeobuf", b"fgb"),
    ".xlsx": ("XLSX", b"PK"),
}
SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")


@contextmanager
def _gdal(path: Path, failure: str, kind: type[Exception] = InputError) -> Iterator[Any]:
    import pyogrio

    try:
        with warnings.catch_warnings(action="ignore"):
            yield pyogrio
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, pa.ArrowException, UnicodeError) as error:
        raise kind(f"{path} {failure}: {error}") from error


def _driver(path: Path) -> str:
    driver, opening = DRIVERS[path.suffix.lower()]
    with path.open("rb") as file:
        if file.read(len(opening)) != opening:
            raise InputError(f"{path} is not a {driver} file. Export it again, or give it its right suffix.")
    return driver


def _chosen(path: Path, layers: Sequence[str], name: str | None) -> str:
    if not layers:
        raise InputError(f"{path} has no layer or sheet with rows of the kind needed. Export it again.")
    if name in layers or (name is None and len(layers) == 1):
        return name or layers[0]
    raise InputError(
        f"{path} has {len(layers)} layers or sheets: {listing(layers, 12)}. Name one, as in '{path}:{layers[0]}'."
    )


class VectorSource(Source):
    """GDAL parses a whole layer to read any of it, so the layer is read once and held."""

    format = "vector"
    path: Path

    def __init__(self, path: Path, layer: str | None = None) -> None:
        self.path, self.driver = path, _driver(path)
        with _gdal(path, "cannot be read") as gdal:
            layer = _chosen(path, [name for name, kind in gdal.list_layers(path.resolve()) if kind], layer)
            self.fid = gdal.read_info(path.resolve(), layer=layer)["fid_column"]
            meta, table = gdal.read_arrow(path.resolve(), layer=layer, return_fids=bool(self.fid))
        self.kind, stored = meta["geometry_type"], meta["geometry_name"] or "wkb_geometry"
        name = meta["geometry_name"] or (stored if "geometry" in table.column_names else "geometry")
        self.geometry = GeometryColumn(name, "wkb", meta["crs"])
        self.table = table.rename_columns({stored: name})
        # A GeoPackage's feature ids are written back but not offered: they change when the layer is sorted and saved.
        self.columns = tuple(name for name in self.table.column_names if name != self.fid or name.lower() != "fid")
        self.layout = Layout(self.geometry.options())

    @classmethod
    def open(cls, path: Path) -> Self | None:
        return cls(path) if path.suffix.lower() in DRIVERS and path.is_file() else None

    def read(self, columns: Sequence[str]) -> pa.Table:
        return self.table.select(list(columns))

    def files(self) -> Sequence[Path]:
        parts = map(self.path.with_suffix, SHAPEFILE_PARTS) if self.path.suffix == ".shp" else [self.path]
        return [part for part in parts if part.exists()]

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        first = parts[0][0]
        name, crs = first.geometry.name, first.geometry.crs
        tables = [source.table if len(parts) == 1 else source.read(source.columns) for source, _ in parts]
        tables = [
            table.rename_columns({source.geometry.name: name}) for table, (source, _) in zip(tables, parts, strict=True)
        ]
        schema = pooled_schema([table.schema for table in tables])
        pieces: dict[str, list[pa.RecordBatch]] = {split: [] for _, rows in parts for split in rows}
        for table, (source, rows) in zip(tables, parts, strict=True):
            for split, batch in dealt(table.to_batches(), rows):
                pieces[split].append(conformed(reprojected(batch, name, source.geometry.crs, crs), schema))
        kind = first.kind if all(source.kind == first.kind for source, _ in parts) else "Unknown"
        for split, batches in pieces.items():
            first._save(
                pa.Table.from_batches(batches, schema),
                kind,
                folder / f"{split}{first.path.suffix.lower()}",
                len(parts) == 1,
            )

    def write_with(self, columns: Mapping[str, pa.Array], folder: Path, stem: str) -> None:
        table = pa.Table.from_batches(with_columns(self.table.to_batches(), columns))
        self._save(table, self.kind, folder / f"{stem}{self.path.suffix.lower()}")

    def _save(self, table: pa.Table, kind: str, target: Path, keep_fids: bool = True) -> None:
        options = {
            "GPKG": {"GEOMETRY_NAME": self.geometry.name} | ({"FID": self.fid} if keep_fids else {}),
            "FlatGeobuf": {"SPATIAL_INDEX": "NO"},  # the index would reorder the rows
        }
        with _gdal(target, "cannot be written", OSError) as gdal:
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

    def __init__(self, path: Path, layer: str | None = None) -> None:
        self.path, self.driver = path, _driver(path)
        with _gdal(path, "cannot be read as a workbook") as gdal:
            names = [str(name) for name, _ in gdal.list_layers(path.resolve())]
            sheets = {name: gdal.read_arrow(path.resolve(), layer=name, HEADERS="DISABLE")[1] for name in names}
        sheet = sheets[_chosen(path, [name for name in names if len(sheets[name])], layer)]
        cells = pa.table([as_text(column) for column in sheet.columns], sheet.column_names)
        records = [[cell or "" for cell in row.values()] for row in cells.slice(0, HEAD_ROWS).to_pylist()]
        header = header_position(records)
        self.columns = distinct_names(records[header], path)
        filled = reduce(pc.or_, (column.is_valid() for column in cells.columns))
        self.table = cells.slice(header + 1).filter(filled.slice(header + 1)).rename_columns(self.columns)

    @classmethod
    def open(cls, path: Path) -> Self | None:
        return cls(path) if path.suffix.lower() == ".xlsx" and path.is_file() else None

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
        with _gdal(folder / f"{stem}.xlsx", "cannot be written", OSError) as gdal:
            gdal.write_arrow(table, folder / f"{stem}.xlsx", driver=self.driver)
