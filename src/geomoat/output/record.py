"""`split.json`: how a split was made, from what, and how it came out."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from geomoat.errors import InputError
from geomoat.formats.source import Source
from geomoat.formats.storage import checksum
from geomoat.outcome import Outcome
from geomoat.settings.stored import FORMAT_VERSION, MANIFEST, RECORD, check_format
from geomoat.version import __version__


def write_record(outcome: Outcome, inputs: list[dict[str, Any]], folder: Path) -> None:
    """It holds no time and no host, so the same run writes the same bytes."""
    settings, assignment = outcome.settings, outcome.assignment
    given, known = settings.record(), settings.options(settings.command)
    for source in outcome.catalog.sources:  # a later run must not guess otherwise, which would change the ids
        if (encoding := getattr(source, "encoding", None)) and encoding.is_guessed:
            given["encoding"] = encoding.name
    inferred = {name: value for name, value in outcome.catalog.inferred.items() if name in known and name not in given}
    content = {
        "format_version": FORMAT_VERSION,
        "geomoat_version": __version__,
        "command": settings.command,
        "settings": inferred | given,
        "inferred": list(inferred),
        "inputs": inputs,
        "manifest_sha256": checksum(folder / MANIFEST) if (folder / MANIFEST).exists() else None,
        "splits": assignment.names if assignment else [],
        "folds": list(assignment.exclusions) if assignment else [],
        "verdict": outcome.verdict,
        "misses": outcome.misses,
        "notes": (*outcome.catalog.notes, *outcome.notes),
        "figures": outcome.figures,
    }
    if settings.command == "export" and (stored := stored_beside(settings.manifest)):
        content["origin"] = stored.content
    text = json.dumps(_plain(content), indent=2, ensure_ascii=False)
    (folder / RECORD).write_text(text + "\n", "utf-8", "backslashreplace")


def described(source: Source) -> dict[str, Any]:
    """A single file's checksum is that of `sha256sum`; that of several is the checksum of their sorted checksums."""
    digests = sorted(source.checksums())
    joined = digests[0] if len(digests) == 1 else hashlib.sha256("\n".join(digests).encode()).hexdigest()
    name = source.path and source.path.name
    return {"name": name, "format": source.format, "files": len(digests), "sha256": joined if digests else None}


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
    """The record of the run that made a manifest."""

    folder: Path
    content: dict[str, Any]
    command: str
    settings: dict[str, Any]
    """What the user chose. What was inferred is left out, to be inferred again from the input in hand."""
    splits: tuple[str, ...]
    folds: tuple[str, ...]
    figures: dict[str, Any]

    @property
    def buffer(self) -> str | None:
        """The buffer that the run kept, whether it was given or found, as --buffer takes it."""
        amount, unit = self.figures.get("buffer"), self.figures.get("unit")
        return None if amount is None or unit is None else f"{np.format_float_positional(amount, trim='-')}{unit}"

    def describes(self, inputs: list[dict[str, Any]], manifest: Path) -> bool:
        """Whether its figures are those of these very inputs and this very manifest."""
        then, now = ([each["sha256"] for each in listed] for listed in (self.content["inputs"], inputs))
        return None not in now and then == now and self.content["manifest_sha256"] == checksum(manifest)


def stored_beside(manifest: object) -> Stored | None:
    """The record of an output folder, given by itself or by its manifest; None for anything else."""
    if not isinstance(manifest, Path):
        return None
    path = (manifest.parent if manifest.name == MANIFEST else manifest) / RECORD
    if not path.is_file():
        return None
    try:
        content = json.loads(path.read_bytes())
        check_format(content, path)
        content = content.get("origin", content)
        chosen = {name: value for name, value in content["settings"].items() if name not in content["inferred"]}
        splits, folds = tuple(content["splits"]), tuple(content["folds"])
        return Stored(path.parent, content, content["command"], chosen, splits, folds, dict(content["figures"]))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged ({error!r}). Restore it, or move it away and give the settings again."
        ) from error
