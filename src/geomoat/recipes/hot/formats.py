"""Recognises HOT's two formats, a local build and its published Parquet, before the general ones are tried."""

import os
from pathlib import Path

from geomoat.io import formats
from geomoat.io.source import Source


def open_source(thing: object, encoding: str | None = None) -> Source:
    """Open any input, as one of HOT's formats if it is one."""
    is_address = formats.is_address(thing)
    if not is_address and not _may_be_hot(thing):
        return formats.open_source(thing, encoding)
    from geomoat.io.formats import open_address
    from geomoat.recipes.hot.build import HotBuild
    from geomoat.recipes.hot.published import HotParquet

    if is_address:
        stored = open_address(str(thing))
        return HotParquet(stored) if HotParquet.fits(stored) else stored
    path = Path(str(thing)).expanduser()
    return HotBuild.open(path) or HotParquet.open(path) or formats.open_source(thing, encoding)


def _may_be_hot(thing: object) -> bool:
    """Whether it is the path of a folder, or of a Parquet file that is not empty."""
    if not isinstance(thing, str | os.PathLike):
        return False
    path = Path(str(thing)).expanduser()
    return path.is_dir() or (path.suffix.lower() == ".parquet" and path.is_file() and path.stat().st_size > 0)
