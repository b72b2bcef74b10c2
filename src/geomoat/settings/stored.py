"""The version of the output folder's format, which everything that opens a `split.json` checks first."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from geomoat.errors import InputError
from geomoat.version import __version__

FORMAT_VERSION = 1


def check_format(record: Mapping[str, Any], path: Path) -> None:
    if str(version := record["format_version"]) != str(FORMAT_VERSION):
        raise InputError(
            f"{path} has format version {version}, written by geomoat {record.get('geomoat_version')}. "
            f"This is geomoat {__version__}, which reads version {FORMAT_VERSION}. Upgrade geomoat."
        )
