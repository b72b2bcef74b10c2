"""Input formats. Each shows itself as a table and writes itself back by split."""

import gc
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name

import pyarrow as pa

from geomoat.io.cells import as_text, find_column
from geomoat.io.source import Source
from geomoat.model.diagnostics import listing, suggestion
from geomoat.model.errors import InputError

# Tried in order, and imported only when reached. Each is `module:name`, where `name.open(path)` gives a Source or None.
FORMATS = [
    "datasets:AnyDataset",
    "tables.delimited:DelimitedSource",
    "tables.parquet:ParquetSource",
    "tables.geojson:GeoJsonSource",
    "tables.json_lines:JsonLinesSource",
    "tables.vector:SheetSource",
    "tables.vector:VectorSource",
]
TAKING_ENCODING = ("tables.delimited:DelimitedSource", "tables.vector:VectorSource")


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Parsing makes millions of objects and no cycles, and Python's collector would scan them again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_collecting()
def open_source(thing: object, encoding: str | None = None) -> Source:
    """The source at a path or an address, or around a table in memory."""
    if isinstance(thing, Source):
        return thing
    if not isinstance(thing, str | os.PathLike):
        from geomoat.io.tables.memory import MemorySource

        return MemorySource(thing)
    if is_address(thing):
        from geomoat.io.tables.addressed import open_address

        return open_address(str(thing))
    path = Path(thing).expanduser()
    file, _, layer = path.name.partition(":")
    suffix = Path(file).suffix.lower()
    if layer and not path.exists() and suffix in (".gpkg", ".xlsx", ".zip") and path.with_name(file).is_file():
        from geomoat.io.tables.vector import SheetSource, VectorSource

        path = path.with_name(file)
        return SheetSource(path, layer) if suffix == ".xlsx" else VectorSource(path, layer, encoding)
    if not path.exists():
        neighbours = [str(each) for each in path.parent.glob("*")]
        raise InputError(f"{thing} does not exist.{suggestion(str(path), neighbours)}")
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{thing} is empty. Copy or export it again.")
    for entry in FORMATS:
        kind = resolve_name(f"geomoat.io.{entry}")
        source: Source | None = kind.open(path, encoding) if entry in TAKING_ENCODING else kind.open(path)
        if source is not None:
            return source
    raise InputError(
        f"{path} is in no format that geomoat reads. Give a table (.csv, .tsv, .parquet, .jsonl, .xlsx), "
        "a layer (.geojson, .gpkg, .shp) or the folder of a dataset."
    )


def is_address(thing: object) -> bool:
    return isinstance(thing, str) and re.match(r"[\w+.-]{2,}://", thing) is not None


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
