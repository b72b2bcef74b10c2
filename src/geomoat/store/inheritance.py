"""Fills the options that a user left unset from the `split.json` of an earlier run."""

import shlex
from collections.abc import Collection
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from geomoat.ingest import read_manifest
from geomoat.model.diagnostics import option, tell
from geomoat.model.errors import InputError
from geomoat.model.options import IN_MEMORY, Request, as_words
from geomoat.model.stages import ReadOptions, SeparationOptions
from geomoat.model.values import split_names
from geomoat.store.record import Record, StoredSplit
from geomoat.tiling.options import TileOptions

ALTERNATIVES = (
    {"xy", "bbox", "geometry", "tile_id", "images", "no_locations"},
    {"label", "counts", "masks"},
    {"ratios", "targets"},
    {"buffer", "target_area"},
)
"""Giving one of a set takes the place of the stored others."""


def inherited_options(record: Record, request: Request) -> dict[str, Any]:
    """The stored options that apply to this command, and that the user has not given anew."""
    given = set(request.given)
    if request.options(SeparationOptions).buffer is None:
        given.discard("buffer")
    replaced = given.union(*(names for names in ALTERNATIVES if names & given))
    inheritable = {name for name, each in request.command.options.items() if each.is_inherited} - replaced
    if (record.command == "tile") != (request.command.name == "tile"):  # rasters on one side, a table on the other
        inheritable -= TileOptions.declared().keys()
    found = {name: value for name, value in record.options.items() if name in inheritable}
    if str(found.get("buffer")).lower() == "auto":
        del found["buffer"]
    for name in [name for name, value in found.items() if value in (IN_MEMORY, [IN_MEMORY])]:
        tell(f"The earlier run had {option(name)} as a table in memory. It is not used unless you give it again.")
        del found[name]
    return found


def audit_request(request: Request, record: Record, without: Collection[str] = ()) -> Request:
    """The request for an audit of one of geomoat's own splits, under the rules that it was made with."""
    skipped = {"seed", "effort", *without}
    if record.folds:
        skipped.add("ratios")  # they do not name the folds
    found = {name: value for name, value in inherited_options(record, request).items() if name not in skipped}
    if record.buffer and _leaves_buffer_open(request):
        found["buffer"] = record.buffer
    return request.inheriting(found)


def extension_request(request: Request, earlier: StoredSplit) -> Request:
    """The request, with the options of the run that it extends in place of those that were not given."""
    record, known = earlier.record, request.command.options
    found = inherited_options(record, request) if record else {}
    if record is None:
        tell(f"{earlier.name} comes without a split.json, so only the buffer and links that you give apply.")
    if "ratios" in known:  # a command that has no ratios takes neither its buffer nor its sizes from a result
        if record and record.buffer and _leaves_buffer_open(request):
            found.setdefault("buffer", record.buffer)
        had_default_ratios = record and record.command == request.command.name and "targets" not in record.options
        if not (had_default_ratios or (found.keys() | request.given.keys()) & {"ratios", "targets", "folds"}):
            found |= _size_options(earlier, request.options(ReadOptions).encoding)
    if record and (groups := request.options(ReadOptions).group):
        before = request.changed(group=record.options.get("group")).options(ReadOptions).group
        found["group"] = list(dict.fromkeys([*before, *groups]))
    if chosen := {name: value for name, value in found.items() if value != known[name].default}:
        origin = earlier.manifest if isinstance(earlier.manifest, Path) else "the earlier result"
        tell(f"From {origin}: {shlex.join(as_words(chosen))}")
    return request.inheriting(found)


def _leaves_buffer_open(request: Request) -> bool:
    separation = request.options(SeparationOptions)
    return (
        separation.buffer is None and separation.target_area is None and not request.options(ReadOptions).no_locations
    )


def _size_options(earlier: StoredSplit, encoding: str | None) -> dict[str, Any]:
    """The earlier splits' sizes, as the options `ratios` and `folds`."""
    counts = pc.value_counts(read_manifest(earlier.manifest, encoding)["split"]).to_pylist()
    sizes = sorted((-each["counts"], each["values"]) for each in counts if each["values"].lower() != "dropped")
    try:
        split_names([name for _, name in sizes])
    except ValueError as error:
        raise InputError(f"{earlier.name}: {error}. Correct it, or give {option('ratios')}.") from error
    ratios = {name: -size for size, name in sizes}
    folds = list(takewhile(ratios.__contains__, (f"fold_{number}" for number in count(1))))
    if len(folds) < 2 or "train" in ratios:
        return {"ratios": ratios}
    train = sum(map(ratios.pop, folds))
    return {"folds": len(folds)} | ({"ratios": {"train": train, **ratios}} if ratios else {})
