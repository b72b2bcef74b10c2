"""Recognises HOT's two formats, a local build and its published Parquet, before the general ones are tried."""

import os
from pathlib import Path

from geomoat.io import formats
from geomoat.io.source import Source


def open_source(thing: object, encoding: str | None = None) -> Source:
    is_named = isinstance(thing, str | os.PathLike)
    path, is_address = Path(str(thing) if is_named else "").expanduser(), formats.is_address(thing)
    if not (is_address or (is_named and (path.is_dir() or (path.suffix.lower() == ".parquet" and _has_bytes(path))))):
        return formats.open_source(thing, encoding)
    from geomoat.io.tables.addressed import open_address
    from geomoat.recipes.hot.build import HotBuild
    from geomoat.recipes.hot.published import HotParquet

    if is_address:
        stored = open_address(str(thing))
        return HotParquet(stored) if HotParquet.fits(stored) else stored
    return HotBuild.open(path) or HotParquet.open(path) or formats.open_source(thing, encoding)


def _has_bytes(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
