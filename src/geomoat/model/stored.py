"""The output folder's format: the names in it, and its version, which whatever opens a `split.json` checks first."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from geomoat.model.errors import InputError
from geomoat.version import __version__

FORMAT_VERSION = 1

MANIFEST = "split_manifest.csv"
PREVIOUS_MANIFEST = "split_manifest.previous.csv"
SUMMARY = "split_summary.csv"
EXCLUSIONS = "fold_exclusions.csv"
FOLD_IDS = "fold_ids"
LABELS = "split_labels"
AREAS = "areas"
VANISHED = "vanished_ids.csv"
RECORD = "split.json"
REPORT = "report.html"

# Hidden, so that a loader that takes every table in the folder does not take these for data.
HIDDEN = ".geomoat"
INVENTORY = f"{HIDDEN}/files.json"
HISTORY = f"{HIDDEN}/memory.arrow"


def check_format(record: Mapping[str, Any], path: Path) -> None:
    if str(version := record["format_version"]) != str(FORMAT_VERSION):
        raise InputError(
            f"{path} has format version {version}, written by geomoat {record.get('geomoat_version')}. "
            f"This is geomoat {__version__}, which reads version {FORMAT_VERSION}. Upgrade geomoat."
        )


def repeat_name(number: int) -> str:
    """The folder of a set of folds after the first, inside the first one's."""
    return f"repeat_{number}"
