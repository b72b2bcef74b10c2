"""`split.json`: how a split was made, from what, and how it came out."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from geomoat.ingest import match_ids, read_manifest
from geomoat.ingest.assignments import split_indices
from geomoat.io.formats import read_table
from geomoat.io.source import Source
from geomoat.io.storage import checksum
from geomoat.model.arrays import Ints
from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError
from geomoat.model.outcome import Outcome
from geomoat.model.stored import EXCLUSIONS, FORMAT_VERSION, MANIFEST, RECORD, check_format
from geomoat.store.history import SCHEMA, read_history
from geomoat.version import __version__


def write_record(outcome: Outcome, inputs: list[dict[str, Any]], folder: Path, original: Record | None) -> None:
    """Write `split.json`. It holds no time and no host, so the same run writes the same bytes."""
    request, partition = outcome.request, outcome.partition
    given, known = request.record(), request.command.options
    for source in outcome.catalog.sources:  # a later run must not guess otherwise, which would change the ids
        if (encoding := getattr(source, "encoding", None)) and encoding.is_guessed:
            given["encoding"] = encoding.name
    inferred = {name: value for name, value in outcome.catalog.inferred.items() if name in known and name not in given}
    content = {
        "format_version": FORMAT_VERSION,
        "geomoat_version": __version__,
        "command": request.command.name,
        "settings": inferred | given,
        "inferred": list(inferred),
        "inputs": inputs,
        "manifest_sha256": checksum(folder / MANIFEST) if (folder / MANIFEST).exists() else None,
        "splits": partition.splits if partition else [],
        "folds": list(partition.folds) if partition else [],
        "verdict": outcome.verdict_text,
        "misses": outcome.sentences(outcome.misses),
        "notes": outcome.sentences(outcome.all_notes),
        "figures": outcome.figures.as_json(),
    }
    if original:
        content["origin"] = original.content
    text = json.dumps(_as_json(content), indent=2, ensure_ascii=False)
    (folder / RECORD).write_text(text + "\n", "utf-8", "backslashreplace")


def describe_source(source: Source) -> dict[str, Any]:
    """An input's name, format, number of files and checksum.

    A single file's checksum is that of `sha256sum`; that of several is the checksum of their sorted checksums.
    """
    digests = sorted(source.checksums())
    joined = digests[0] if len(digests) == 1 else hashlib.sha256("\n".join(digests).encode()).hexdigest()
    name = source.path.name if source.path else None
    return {"name": name, "format": source.format, "files": len(digests), "sha256": joined if digests else None}


def _as_json(value: Any) -> Any:
    """A value as strict JSON, which has no NumPy types, no paths and no infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _as_json(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(member) for member in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


@dataclass(frozen=True)
class Record:
    """The record of the run that made a manifest."""

    folder: Path
    content: dict[str, Any]
    command: str
    options: dict[str, Any]
    """What the user chose. What was inferred is left out, to be inferred again from the input in hand."""
    splits: tuple[str, ...]
    folds: tuple[str, ...]
    figures: dict[str, Any]

    @classmethod
    def of(cls, outcome: Outcome) -> Record:
        """The record of a run that has not been written."""
        request, partition = outcome.request, outcome.partition
        splits, folds = (partition.splits, tuple(partition.folds)) if partition else ((), ())
        return cls(Path(), {}, request.command.name, request.record(), splits, folds, outcome.figures.as_json())

    @property
    def training(self) -> str | None:
        """The one split that was not held out, if the figures tell."""
        others = [name for name in self.splits if name not in (self.figures.get("places") or ())]
        return others[0] if len(others) == 1 else None

    @property
    def buffer(self) -> str | None:
        """The buffer that the run kept, whether it was given or found, as the option `buffer` takes it."""
        amount, unit = self.figures.get("buffer"), self.figures.get("unit")
        return None if amount is None or unit is None else f"{np.format_float_positional(amount, trim='-')}{unit}"

    def exclusions(self, catalog: Catalog) -> dict[str, Ints]:
        """For each fold, the items that were cut from its training side."""
        if not self.folds:
            return {}
        if not (path := self.folder / EXCLUSIONS).is_file():
            raise InputError(f"{path} is missing. Without it the folds' training sides would leak; restore it.")
        cuts = read_table(path, ["fold", "id"])
        items, folds = match_ids(catalog.ids, cuts["id"]), split_indices(cuts["fold"], self.folds, str(path))
        is_known = (items >= 0) & (folds >= 0)
        ends = np.bincount(folds[is_known], minlength=len(self.folds)).cumsum()
        by_fold = items[is_known][np.argsort(folds[is_known], kind="stable")]
        return dict(zip(self.folds, np.split(by_fold, ends[:-1]), strict=True))

    def describes(self, inputs: list[dict[str, Any]], manifest: Path) -> bool:
        """Whether its figures are those of these very inputs and this very manifest."""
        then, now = ([each["sha256"] for each in sources] for sources in (self.content["inputs"], inputs))
        return None not in now and then == now and self.content["manifest_sha256"] == checksum(manifest)


def record_beside(manifest: object) -> Record | None:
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
        return Record(path.parent, content, content["command"], chosen, splits, folds, dict(content["figures"]))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged ({error!r}). Restore it, or move it away and give the settings again."
        ) from error


class StoredSplit(NamedTuple):
    """An earlier split, to be extended."""

    manifest: Path | pa.Table
    record: Record | None
    """A bare table of ids and splits has none."""
    history: Callable[[], pa.Table]

    @property
    def name(self) -> str:
        """The split as messages name it. They never print a table."""
        return (
            option("extend", self.manifest) if isinstance(self.manifest, Path) else f"The split of {option('extend')}"
        )


def read_stored_split(given: object, encoding: str | None) -> StoredSplit:
    """An earlier split from a folder, a file or a table. A table is read at once, since it may be a stream."""
    record = record_beside(given)
    history = partial(read_history, record.folder) if record else SCHEMA.empty_table
    return StoredSplit(given if isinstance(given, Path) else read_manifest(given, encoding), record, history)
