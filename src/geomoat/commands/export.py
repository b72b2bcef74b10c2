"""`geomoat export`: the files of a saved manifest, written again or in another format."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat import output
from geomoat.arrays import Ints
from geomoat.catalog import Catalog
from geomoat.commands import listed
from geomoat.commands.extension import handed_down
from geomoat.errors import InputError, listing
from geomoat.outcome import Assignment, Outcome
from geomoat.output.record import Stored, stored_beside
from geomoat.reading import match_ids, read_catalog, read_manifest
from geomoat.result import Result, finish
from geomoat.settings import Settings
from geomoat.settings.values import split_names
from geomoat.workers import cluster


def export(*inputs: object, **options: Any) -> Result:
    """Divide the inputs as `manifest` says. The keywords are the flags of `geomoat export`."""
    return run(inputs, Settings.parse("export", options))


def run(inputs: Sequence[object], settings: Settings) -> Result:
    with cluster(settings.scheduler):
        return _run(inputs, settings)


def _run(inputs: Sequence[object], settings: Settings) -> Result:
    if settings.manifest is None:
        raise InputError("export needs --manifest: an output folder, or a file of ids and their splits.")
    stored = stored_beside(settings.manifest)
    if stored and stored.command != "withhold":  # whose options describe its plots, not any file of its
        settings = settings.changed(**handed_down(stored, settings))
    output.check_destination(settings)
    catalog = read_catalog(inputs, settings)
    output.check_destination(settings, catalog)
    table = _of_one_kind(read_manifest(settings.manifest, settings.encoding, catalog.ids), catalog)
    items = match_ids(catalog.ids, table["id"])
    assignment = _assignment(catalog, table, items, stored)

    sizes, unused = assignment.sizes, table["id"].filter(items < 0)
    kept = sum(sizes.values())
    figures = {"items": len(catalog), "kept": kept, "dropped": len(catalog) - kept, "sizes": sizes}
    counts = ", ".join(f"{name} {size:,}" for name, size in sizes.items())
    verdict = f"Divided as the manifest says: {counts}. Separation not checked again; 'geomoat audit' does that."
    notes = [f"The input lacks {len(unused):,} of the manifest's ids: {listing(unused[:6].to_pylist())}."]
    return finish(Outcome(settings, catalog, verdict, figures, assignment, notes=tuple(notes if len(unused) else ())))


def _of_one_kind(table: pa.Table, catalog: Catalog) -> pa.Table:
    """A manifest of `withhold` lists plots and missions, whose ids can collide. The input is one or the other."""
    if "kind" not in table.column_names or set(table["kind"].unique().to_pylist()) != {"plot", "mission"}:
        return table
    kinds = [table.filter(pc.equal(table["kind"], kind)) for kind in ("plot", "mission")]
    plots, missions = (np.count_nonzero(match_ids(catalog.ids, kind["id"]) >= 0) for kind in kinds)
    if plots == missions:  # 'plot_7' also fits the mission '7'
        exact = [pc.is_in(catalog.ids, kind["id"].combine_chunks()).true_count for kind in kinds]
        plots, missions = exact if any(exact) else (plots, missions)
    if plots == missions == len(catalog):
        raise InputError(
            "The input's ids name both plots and missions of the manifest. Give the rows of one kind only."
        )
    return kinds[int(missions > plots)]


def _assignment(catalog: Catalog, table: pa.Table, items: Ints, stored: Stored | None) -> Assignment:
    names = _names(table, stored)
    labels = listed.by_item(catalog, items, listed.labels_of(table["split"], names, "The manifest"), "The manifest")
    if len(unlisted := catalog.ids.filter(labels == listed.UNLISTED)):
        raise InputError(
            f"The manifest does not list {len(unlisted):,} of the input's {len(catalog):,} items: "
            f"{listing(unlisted[:6].to_pylist())}. Its own ids are like {listing(table['id'][:2].to_pylist())}. "
            "Check --id, leave them out with --where, or place them with 'geomoat split --extend'."
        )
    rows = np.zeros(len(catalog), np.int64)
    rows[items[items >= 0]] = np.flatnonzero(items >= 0)
    columns = {name: table[name].take(rows).combine_chunks() for name in table.column_names[2:]}
    if stored and "group" in columns:
        with suppress(pa.ArrowInvalid):  # the user may have edited them
            columns["group"] = columns["group"].cast(pa.int64())
    return Assignment(names, labels, columns.pop("reason", None), None, listed.exclusions(catalog, stored), columns)


def _names(table: pa.Table, stored: Stored | None) -> tuple[str, ...]:
    """They become file names, so they are checked as --ratios would check them."""
    found = [*(stored.splits if stored else ()), *sorted(table["split"].unique().to_pylist())]
    names = {name.lower(): name for name in reversed(found) if name.lower() != "dropped"}
    ordered = [name for name in dict.fromkeys(found) if name in names.values()]
    try:
        split_names(ordered if len(ordered) != 1 else [*ordered, f"_{len(ordered[0])}"])  # one split may be exported
    except ValueError as error:
        raise InputError(f"The manifest's splits: {error}.") from error
    return tuple(ordered)
