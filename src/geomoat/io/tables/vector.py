"""Files that GDAL reads: GeoPackage, Shapefile, FlatGeobuf and workbooks."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial, reduce
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from geomoat.geometry.paths import Geometries
from geomoat.io import text
from geomoat.io.cells import as_text
from geomoat.io.gdal import using_gdal, write_layer
from geomoat.io.source import HEAD_ROWS, Source, TableLayout
from geomoat.io.tables import shapefile
from geomoat.io.tables.batches import conformed, pooled_schema, split_batches, with_columns
from geomoat.io.tables.delimited import distinct_names, header_position
from geomoat.io.tables.geoparquet import GeometryColumn, reprojected
from geomoat.model.arrays import Ints
from geomoat.model.diagnostics import listing
from geomoat.model.errors import InputError

# Each suffix's driver and file signature. GDAL picks a driver by content, and some of its others contact servers.
DRIVERS = {
    ".gpkg": ("GPKG", b"SQLite format 3"),
    ".shp": ("ESRI Shapefile", b"\0\0'\n"),
    ".fgb": ("FlatGeobuf", b"fgb"),
    ".xlsx": ("XLSX", b"PK"),
}
CURVED = range(8, 13)
"""The codes in WKB from CircularString to MultiSurface."""
ARC_DEGREES = 1
"""Chords of this angle stay within 0.004% of the radius from their arc."""


def _driver(file: Path, path: Path) -> str:
    """The GDAL driver for the file's suffix, checked against its first bytes. `path` names the file in errors."""
    driver, signature = DRIVERS[file.suffix.lower()]
    with file.open("rb") as content:
        if content.read(len(signature)) != signature:
            raise InputError(f"{path} is not a {driver} file. Export it again, or give it its right suffix.")
    return driver


def _choose_layer(path: Path, layers: Sequence[str], name: str | None) -> str:
    """The named layer, or the only one if none is named."""
    if not layers:
        raise InputError(f"{path} has no layer or sheet with rows of the kind needed. Export it again.")
    if name in layers or (name is None and len(layers) == 1):
        return name or layers[0]
    raise InputError(
        f"{path} has {len(layers)} layers or sheets: {listing(layers, 12)}. Name one, as in '{path}:{layers[0]}'."
    )


class VectorSource(Source):
    """A layer of a GeoPackage, shapefile or FlatGeobuf. It is read once and held, as GDAL always parses all of it.

    `table` has the geometries as they are stored, and `linearised` has chords in place of any arcs.
    """

    format = "vector"
    path: Path

    def __init__(self, path: Path, layer: str | None = None, encoding: str | None = None) -> None:
        self.path, self.is_zipped = path, path.suffix.lower() in shapefile.ARCHIVES
        choose = partial(_choose_layer, path, name=layer)
        with (
            shapefile.unzipped(path, choose) if self.is_zipped else nullcontext(path.absolute()) as file,
            using_gdal(path, "cannot be read") as gdal,
        ):
            self.driver, self.fid, self.encoding = _driver(file, path), "", text.UTF_8
            if self.driver == "ESRI Shapefile":
                meta, table, self.encoding = shapefile.read_shapefile(gdal, file, encoding, path)
            else:
                layer = choose([name for name, geometry_type in gdal.list_layers(file) if geometry_type])
                self.fid = gdal.read_info(file, layer=layer)["fid_column"]
                meta, table = gdal.read_arrow(file, layer=layer, return_fids=bool(self.fid))
            stored = meta["geometry_name"] or "wkb_geometry"
            if stored not in table.column_names:
                raise InputError(f"{path} has no geometries. Export it again.")
            name = meta["geometry_name"] or (stored if "geometry" in table.column_names else "geometry")
            self.table = self.linearised = table.rename_columns({stored: name})
            self.geometry_type, self.geometry = meta["geometry_type"], GeometryColumn(name, "wkb", meta["crs"])
            if self.driver != "ESRI Shapefile" and _has_curves(table[stored]):
                place = table.schema.get_field_index(stored)
                lines = _with_chords(gdal, file, layer).cast(table[stored].type)
                self.geometry_type = "Unknown"
                self.linearised = self.table.set_column(place, self.table.field(place), lines)
        # A GeoPackage's feature ids are written back but not offered: they change when the layer is sorted and saved.
        self.columns = tuple(name for name in self.table.column_names if name != self.fid or name.lower() != "fid")
        self.layout = TableLayout(self.geometry.options())

    @classmethod
    def open(cls, path: Path, encoding: str | None = None) -> Self | None:
        is_known = path.suffix.lower() in (*DRIVERS, *shapefile.ARCHIVES)
        return cls(path, None, encoding) if is_known and path.is_file() else None

    def read(self, columns: Sequence[str]) -> pa.Table:
        return self.linearised.select(list(columns))

    def files(self) -> Sequence[Path]:
        return list(shapefile.parts_of(self.path).values()) if self.path.suffix.lower() == ".shp" else [self.path]

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        first = parts[0][0]
        name, crs = first.geometry.name, first.geometry.crs
        tables = [source.table if len(parts) == 1 else source._for_pooling(crs) for source, _ in parts]
        tables = [
            table.rename_columns({source.geometry.name: name}) for table, (source, _) in zip(tables, parts, strict=True)
        ]
        schema = pooled_schema([table.schema for table in tables])
        pieces: dict[str, list[pa.RecordBatch]] = {split: [] for _, rows in parts for split in rows}
        for table, (source, rows) in zip(tables, parts, strict=True):
            for split, batch in split_batches(table.to_batches(), rows):
                pieces[split].append(conformed(reprojected(batch, name, source.geometry.crs, crs), schema))
        geometry_type = (
            first.geometry_type
            if all(source.geometry_type == first.geometry_type for source, _ in parts)
            else "Unknown"
        )
        encoding = text.pooled_encoding(source.encoding for source, _ in parts)
        for split, batches in pieces.items():
            first._save(pa.Table.from_batches(batches, schema), geometry_type, folder, split, encoding, len(parts) == 1)

    def _for_pooling(self, crs: str | None) -> pa.Table:
        """The table to pool with others in this CRS. Arcs cannot be reprojected, so chords replace them if need be."""
        return (self.table if self.geometry.crs == crs else self.linearised).select(self.columns)

    def write_with(self, columns: Mapping[str, pa.Array], folder: Path, stem: str) -> None:
        table = pa.Table.from_batches(with_columns(self.table.to_batches(), columns))
        self._save(table, self.geometry_type, folder, stem, self.encoding)

    def with_geometries(self, rows: Ints, shapes: Geometries) -> Self:
        """A copy to be written, in which these rows have new geometries."""
        import shapely

        changed, place = copy.copy(self), self.table.schema.get_field_index(self.geometry.name)
        stored = self.table.column(place)
        wkb = stored.to_numpy()
        wkb[rows] = shapely.to_wkb(shapes)
        changed.table = self.table.set_column(place, self.table.field(place), pa.array(wkb, stored.type))
        if self.driver != "ESRI Shapefile":  # whose types allow for several parts
            changed.geometry_type = "Unknown"
        return changed

    def _save(
        self,
        table: pa.Table,
        geometry_type: str,
        folder: Path,
        stem: str,
        encoding: text.Encoding,
        keep_fids: bool = True,
    ) -> None:
        name, target = self.geometry.name, folder / f"{stem}{self.path.suffix.lower()}"
        write = partial(
            write_layer, driver=self.driver, geometry_name=name, geometry_type=geometry_type, crs=self.geometry.crs
        )
        if self.driver == "ESRI Shapefile":
            file = folder / f"{stem}.shp"
            shapefile.write_shapefile(write, table, file, encoding)
            if self.is_zipped:
                shapefile.move_into_archive(file, target)
        elif self.driver == "GPKG":
            write(table, target, layer_options={"GEOMETRY_NAME": name} | ({"FID": self.fid} if keep_fids else {}))
        else:
            write(table, target, layer_options={"SPATIAL_INDEX": "NO"})  # the index would reorder the rows


def _has_curves(wkb: pa.ChunkedArray) -> bool:
    starts = pc.binary_slice(wkb.cast(pa.large_binary()), 0, 5).unique().drop_null().to_pylist()
    codes = (int.from_bytes(start[1:], "little" if start[0] else "big") for start in starts if start)
    return any(code % 1000 in CURVED for code in codes)


def _with_chords(gdal: Any, file: Path, layer: str | None) -> pa.Array:
    """The geometries with straight edges, for Shapely. Only pyogrio's NumPy reader makes them."""
    before = gdal.get_gdal_config_option("OGR_ARC_STEPSIZE")
    gdal.set_gdal_config_options({"OGR_ARC_STEPSIZE": ARC_DEGREES})
    try:
        return pa.array(gdal.raw.read(file, layer=layer, columns=[])[2], pa.large_binary())
    finally:
        gdal.set_gdal_config_options({"OGR_ARC_STEPSIZE": before})


class SheetSource(Source):
    """One sheet of a workbook, as text. Its splits are written as lists of ids, since a copy would lose formulas."""

    format = "xlsx"
    path: Path
    row_ids: pa.Array

    def __init__(self, path: Path, layer: str | None = None) -> None:
        self.path, self.driver = path, _driver(path, path)
        with using_gdal(path, "cannot be read as a workbook") as gdal:
            names = [str(name) for name, _ in gdal.list_layers(path.resolve())]
            sheets = {name: gdal.read_arrow(path.resolve(), layer=name, HEADERS="DISABLE")[1] for name in names}
        sheet = sheets[_choose_layer(path, [name for name in names if len(sheets[name])], layer)]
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
        named = copy.copy(self)
        named.row_ids = ids.take(pa.array(row_items, mask=row_items < 0))
        return named

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        for split in {split for _, rows in parts for split in rows}:
            ids = pa.concat_arrays([source.row_ids.take(rows[split]) for source, rows in parts if split in rows])
            with text.create_file(folder / f"{split}.txt") as file:
                file.write("".join(f"{id}\n" for id in ids.unique().to_pylist()).encode())

    def write_with(self, columns: Mapping[str, pa.Array], folder: Path, stem: str) -> None:
        table = pa.Table.from_batches(with_columns(self.table.to_batches(), columns))
        write_layer(table, folder / f"{stem}.xlsx", self.driver)
