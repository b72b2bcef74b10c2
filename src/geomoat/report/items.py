"""The items that the page can search by id, and their leaks, as JSON for items.js."""

import json
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.io.datasets.dataset import Dataset
from geomoat.model.arrays import DROPPED, Ints
from geomoat.model.outcome import Outcome
from geomoat.report.packing import packed, packed_categories
from geomoat.report.reasons import leak_in_words, reason_in_words
from geomoat.report.style import left_out_name

MOST_LISTED = 40_000
MOST_ID_CHARACTERS = 800_000
MOST_SAMPLED_LEAKS = 4000


class Listing:
    """Every item if their ids are few enough to embed, and otherwise those of a sample of the leaks."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome, ids, leaks = outcome, outcome.catalog.ids, outcome.tables.get("leaks")
        self.is_complete = _are_few(ids)
        self.items: Ints = np.arange(len(ids) * self.is_complete)
        self.leaks = None
        if leaks is None or not len(leaks):
            return
        order, most = _in_turn(outcome, leaks), MOST_LISTED if self.is_complete else MOST_SAMPLED_LEAKS
        while not (self.is_complete or most == 1 or _are_few(_named_in(leaks.take(order[:most])))):
            most //= 2
        self.leaks = leaks.take(order[:most])
        if not self.is_complete:
            self.items = np.flatnonzero(pc.is_in(ids, _named_in(self.leaks)))

    def as_json(self) -> dict[str, Any]:
        outcome, partition = self.outcome, self.outcome.partition
        ids = outcome.catalog.ids.take(self.items)
        data: dict[str, Any] = {"ids": ids.to_pylist(), "isComplete": self.is_complete, "sources": self._sources}
        data["rows"] = self.rows_of(self.items)
        if partition and not partition.has_too_many_to_show:
            codes = partition.assignment[self.items]
            names = pa.array([*partition.splits, left_out_name(outcome)])
            data["splits"] = packed_categories(names.take(np.where(codes == DROPPED, len(names) - 1, codes)))
        if partition and partition.reasons is not None:
            reasons = packed_categories(partition.reasons.take(self.items).cast(pa.string()))
            data["reasons"] = reasons | {
                "names": [reason_in_words(outcome.conflicts, name) for name in reasons["names"]]
            }
        if self.leaks is not None:
            data["leaks"] = self._leaks(self.leaks, ids)
            data["hasEveryLeak"] = len(self.leaks) == len(outcome.tables["leaks"])
        return data

    def rows_of(self, items: Ints) -> list[str] | None:
        """Each item's first row, counted through all the inputs; -1 if it has none. None unless they are tables."""
        return packed(self._first_rows[items]) if self._sources and len(items) else None

    @cached_property
    def _sources(self) -> list[dict[str, Any]]:
        """Each input's name and number of rows, if a user could look a row up in it."""
        catalog = self.outcome.catalog
        if any(isinstance(source, Dataset) or source.format == "tiles" for source in catalog.sources):
            return []
        return [
            {"name": source.path.absolute().name if source.path else "the table", "rows": len(items)}
            for source, items in zip(catalog.sources, catalog.row_items, strict=False)
        ]

    @cached_property
    def _first_rows(self) -> Ints:
        items = np.concatenate(self.outcome.catalog.row_items)
        rows = np.full(len(self.outcome.catalog) + 1, -1)  # the last takes the rows that are in no item
        rows[items[::-1]] = np.arange(len(items))[::-1]
        return rows

    def _leaks(self, leaks: pa.Table, ids: pa.Array) -> dict[str, Any]:
        kinds, footprints = packed_categories(leaks["leak"]), self.outcome.catalog.footprints
        details = leaks["evidence"] if "evidence" in leaks.column_names else pa.nulls(len(leaks), pa.string())
        distance = next((name for name in leaks.column_names if name.startswith("distance")), None)
        if distance and footprints is not None:
            gaps = leaks[distance].combine_chunks().dictionary_encode()
            texts = [f"{footprints.show(gap)} apart" if gap else None for gap in gaps.dictionary.to_pylist()]
            details = pc.coalesce(details, pa.array(texts, pa.string()).take(gaps.indices))
        return {
            "items": packed(np.asarray(pc.index_in(leaks["id"], ids))),
            "counterparts": packed(np.asarray(pc.index_in(leaks["counterpart"], ids))),
            "splits": packed_categories(leaks["split"]),
            "counterpartSplits": packed_categories(leaks["counterpart_split"]),
            "kinds": kinds | {"names": list(map(leak_in_words, kinds["names"]))},
            "details": packed_categories(details),
            "arePast": self.outcome.figures.repair is not None,
        }


def _are_few(ids: pa.Array) -> bool:
    """Whether the ids take little enough room as JSON, where one character can take twelve."""
    if len(ids) > MOST_LISTED or ids.nbytes > MOST_ID_CHARACTERS:
        return False
    return len(json.dumps(ids.to_pylist())) <= MOST_ID_CHARACTERS


def _named_in(leaks: pa.Table) -> pa.Array:
    return pa.chunked_array([*leaks["id"].chunks, *leaks["counterpart"].chunks]).unique()


def _in_turn(outcome: Outcome, leaks: pa.Table) -> Ints:
    """The rows, taken from each held-out split in turn, so that any beginning shows them all; then the other rows."""
    assert outcome.partition is not None
    held_out = pa.array(list(outcome.partition.held_out), pa.string())
    splits = np.asarray(pc.index_in(leaks["split"], held_out).fill_null(len(held_out)))
    order, sizes = np.argsort(splits, kind="stable"), np.bincount(splits)
    turns = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return order[np.argsort(turns + len(order) * (splits[order] == len(held_out)), kind="stable")]
