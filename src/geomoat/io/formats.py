"""Opening an input: finds the format of a path, an address or a table in memory."""

import gc
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from geomoat.io.cells import as_text, find_column
from geomoat.io.datasets import AnyDataset
from geomoat.io.source import Source
from geomoat.io.storage import Address
from geomoat.io.tables.dataframes import DataFrameSource
from geomoat.io.tables.delimited import DelimitedSource
from geomoat.io.tables.geojson import GeoJsonSource
from geomoat.io.tables.json_lines import JsonLinesSource
from geomoat.io.tables.parquet import SUFFIXES as PARQUET_SUFFIXES
from geomoat.io.tables.parquet import ParquetSource
from geomoat.io.tables.vector import SheetSource, VectorSource
from geomoat.model.diagnostics import listing, option, suggestion
from geomoat.model.errors import InputError

RASTER_SUFFIXES = (".tif", ".tiff", ".gtif", ".gtiff", ".vrt", ".jp2", ".img", ".png", ".jpg", ".jpeg")


@contextmanager
def _garbage_collector_paused() -> Iterator[None]:
    """Pause the garbage collector, which saves 40% of the time to parse a COCO file of 400,000 objects.

    Parsing makes millions of Python objects and no cycles, and the collector would scan them again and again.
    """
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_garbage_collector_paused()
def open_source(thing: object, encoding: str | None = None) -> Source:
    """The source for a path, an address or a table in memory. `file.gpkg:name` picks a layer or a sheet."""
    if isinstance(thing, Source):
        return thing
    if not isinstance(thing, str | os.PathLike):
        return DataFrameSource(thing)
    if is_address(thing):
        return open_address(str(thing))
    path = Path(thing).expanduser()
    file, _, layer = path.name.partition(":")
    suffix = Path(file).suffix.lower()
    if layer and not path.exists() and suffix in (".gpkg", ".xlsx", ".zip") and path.with_name(file).is_file():
        path = path.with_name(file)
        return SheetSource(path, layer) if suffix == ".xlsx" else VectorSource(path, layer, encoding)
    if not path.exists():
        neighbours = [str(each) for each in path.parent.glob("*")]
        raise InputError(f"{thing} does not exist.{suggestion(str(path), neighbours)}")
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{thing} is empty. Copy or export it again.")
    source = (
        AnyDataset.open(path)
        or DelimitedSource.open(path, encoding)
        or ParquetSource.open(path)
        or GeoJsonSource.open(path)
        or JsonLinesSource.open(path)
        or SheetSource.open(path)
        or VectorSource.open(path, encoding)
    )
    if source is None and path.suffix.lower() in RASTER_SUFFIXES:
        raise InputError(
            f"{path} is one raster. To cut it into tiles and split those, run this, adding {option('labels')} or "
            f"{option('masks')} if you have them:\n  geomoat tile {shlex.quote(str(path))}"
        )
    if source is None:
        raise InputError(
            f"{path} is in no format that geomoat reads. Give a table (.csv, .tsv, .parquet, .jsonl, .xlsx), "
            "a layer (.geojson, .gpkg, .shp) or the folder of a dataset."
        )
    return source


def is_address(thing: object) -> bool:
    """Whether this is a URI, such as s3://bucket/tiles."""
    return isinstance(thing, str) and re.match(r"[\w+.-]{2,}://", thing) is not None


def open_address(uri: str) -> ParquetSource:
    """The Parquet file or the folder of shards at a URI, such as s3://bucket/tiles."""
    from geomoat.io.datasets.hub import HubFolder

    try:
        address = Address.parse(uri)
        if address.is_file():
            stored = ParquetSource(address) if address.path.lower().endswith(PARQUET_SUFFIXES) else None
        else:
            shards = [path for path in address.files() if path.lower().endswith(".parquet")]
            stored = HubFolder.of_shards(address, shards) if shards else None
    except (pa.ArrowException, OSError, ImportError) as error:
        raise InputError(f"{uri} cannot be opened ({error}). Check the address, or copy the files here.") from error
    if stored is None:
        raise InputError(f"{address} is not Parquet, which is all that is read from an address. Give a local path.")
    return stored


def read_table(thing: object, expected: Sequence[str] = ()) -> pa.Table:
    """A small side table as trimmed text, null where empty. Expected columns get exactly the expected names."""
    source = open_source(thing)
    names = {column: column.strip() for column in source.head().column_names}
    for name in expected:
        found = find_column(names, name)
        if found is None:
            raise InputError(f"{source} needs a column {name!r}. It has {listing(source.columns, 12)}.")
        names[found] = name
    return pa.table([as_text(column) for column in source.read(list(names)).columns], list(names.values()))
