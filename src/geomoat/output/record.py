"""`split.json`: how a split was made, from what, and how it came out."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geomoat.errors import InputError
from geomoat.formats.source import Source
from geomoat.outcome import Outcome
from geomoat.output.names import MANIFEST, PREVIOUS_MANIFEST, RECORD
from geomoat.version import __version__

FORMAT_VERSION = 1


def record(outcome: Outcome) -> dict[str, Any]:
    """It holds no time and no host, so the same run writes the same bytes."""
    settings, assignment = outcome.settings, outcome.assignment
    given, known = settings.record(), settings.options(settings.command)
    inferred = {name: value for name, value in outcome.catalog.inferred.items() if name in known and name not in given}
    return {
        "format_version": FORMAT_VERSION,
        "geomoat_version": __version__,
        "command": settings.command,
        "settings": inferred | given,
        "inferred": list(inferred),
        "inputs": [_described(source) for source in outcome.catalog.sources],
        "splits": assignment.names if assignment else [],
        "folds": list(assignment.exclusions) if assignment else [],
        "verdict": outcome.verdict,
        "misses": outcome.misses,
        "notes": (*outcome.catalog.notes, *outcome.notes),
        "figures": outcome.figures,
    }


def write_record(outcome: Outcome, path: Path) -> None:
    text = json.dumps(_plain(record(outcome)), indent=2, ensure_ascii=False)
    path.write_text(text + "\n", "utf-8", "backslashreplace")


def _described(source: Source) -> dict[str, Any]:
    """A single file's checksum is that of `sha256sum`; that of several is the checksum of their sorted checksums."""
    digests = sorted(_checksum(path) for path in source.files())
    joined = digests[0] if len(digests) == 1 else hashlib.sha256("\n".join(digests).encode()).hexdigest()
    name = source.path and source.path.name
    return {"name": name, "format": source.format, "files": len(digests), "sha256": joined if digests else None}


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _plain(value: Any) -> Any:
    """Strict JSON has no NumPy types, no paths and no infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


@dataclass(frozen=True)
class Stored:
    """The `split.json` beside a manifest."""

    folder: Path
    command: str
    settings: dict[str, Any]
    """What the user chose. What was inferred is left out, to be inferred again from the input in hand."""
    splits: tuple[str, ...]
    folds: tuple[str, ...]
    verdict: str
    figures: dict[str, Any]


def stored_beside(manifest: object) -> Stored | None:
    """The record of an output folder, given by itself, its manifest or its `split.json`; None for anything else."""
    if not isinstance(manifest, Path):
        return None
    folder = manifest.parent if manifest.name in (MANIFEST, RECORD) else manifest
    path = folder / RECORD
    if manifest.name == PREVIOUS_MANIFEST or not path.is_file():
        return None
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {content['format_version']}, from geomoat {content['geomoat_version']}. "
                f"This is geomoat {__version__}, which reads version {FORMAT_VERSION}. Upgrade geomoat."
            )
        chosen = {name: value for name, value in content["settings"].items() if name not in content["inferred"]}
        splits, folds = tuple(content["splits"]), tuple(content["folds"])
        return Stored(folder, content["command"], chosen, splits, folds, content["verdict"], dict(content["figures"]))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged ({error!r}). Restore it, or move it away and give the settings again."
        ) from error
