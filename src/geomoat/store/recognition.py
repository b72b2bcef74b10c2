"""Matches an input's items to those of an earlier split, whatever their ids are now, and finds the keys they share."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.ingest import match_ids, spelling
from geomoat.ingest.items import tally
from geomoat.ingest.links import originals
from geomoat.io.tree import IMAGE_SUFFIXES
from geomoat.model.arrays import Flags, Ints
from geomoat.model.catalog import Catalog
from geomoat.store import history

KeyedRows = tuple[Ints, pa.Array]
"""Indices of rows or items, and a key for each index. An index may occur several times, or never."""


def recognise(earlier: pa.Table, catalog: Catalog, fingerprints: pa.Array) -> Ints:
    """The item that each row of a history describes, or -1. Bytes outrank ids, since files can be numbered anew."""
    by_id, stored = match_ids(catalog.ids, earlier["id"]), stored_fingerprints(earlier)
    ids, present = earlier["id"].combine_chunks(), catalog.ids.cast(pa.string())
    items = np.where(same_contents(earlier, fingerprints, by_id), by_id, -1)
    is_known = np.asarray(pc.is_in(fingerprints, stored.drop_null()))

    def unmatched(rows: Flags, others: Flags) -> tuple[Ints, Ints]:
        return np.flatnonzero(rows & (items < 0)), np.flatnonzero(others & ~_is_matched(items, len(catalog)))

    def accept(rows: Ints, found: Ints) -> None:
        """Record the matches, except where the footprint differs: blank tiles share bytes, and scenes share names."""
        chosen = earlier.take(rows)
        fits = history.unmoved(chosen, catalog, found) | ~history.comparable(chosen, catalog)
        items[rows[fits]] = found[fits]

    for with_name in (True, False):
        rows, free = unmatched(np.asarray(stored.is_valid()), is_known)
        old, new = stored.take(rows).cast(pa.string()), fingerprints.take(free).cast(pa.string())
        if with_name:
            old = pc.binary_join_element_wise(old, file_names(ids.take(rows)), "/")
            new = pc.binary_join_element_wise(new, file_names(present.take(free)), "/")
        left, right = _unique_matches(_numbered(old), _numbered(new))
        accept(rows[left], free[right])

    is_edited = (items < 0) & (by_id >= 0) & ~is_known[by_id]
    items[is_edited] = by_id[is_edited]

    # An output folder joins the path of a file whose name is not unique, and a whole folder may have moved.
    for separator, parts in (("_", 1), ("/", 3), ("/", 2), ("/", 1)):
        rows, free = unmatched(np.asarray(stored.is_null()) | (fingerprints.null_count == len(fingerprints)), ~is_known)
        paths = pc.replace_substring(ids.take(rows), "/", separator)
        left, right = _unique_matches(file_names(paths, parts), file_names(present.take(free), parts))
        accept(rows[left], free[right])
    return items


def fingerprints_of(catalog: Catalog, earlier: pa.Table) -> pa.Array:
    """Each item's fingerprint as the history would hold it: a digest where samples did not tell its images apart."""
    if (fingerprints := catalog.fingerprints) is None:
        return pa.nulls(len(catalog), pa.uint64())
    shared = earlier["sample"].filter(earlier["digest"].is_valid()).combine_chunks()
    digests = fingerprints.digests_of(np.asarray(pc.is_in(fingerprints.samples, shared)))
    return pc.coalesce(digests, fingerprints.samples)


def stored_fingerprints(earlier: pa.Table) -> pa.Array:
    """Each row's digest, or its sample where it has none."""
    return pc.coalesce(earlier["digest"], earlier["sample"]).combine_chunks()


def same_contents(earlier: pa.Table, fingerprints: pa.Array, items: Ints) -> Flags:
    """For each row: whether its item is known to have the bytes that it had."""
    now = fingerprints.take(pa.array(items, mask=items < 0))
    return np.asarray(pc.equal(stored_fingerprints(earlier), now).fill_null(False))


def file_names(ids: pa.Array, parts: int = 1) -> pa.Array:
    """The last parts of each path, without the suffix; null for an id that names no image or label file."""
    suffixes = "|".join(sorted([*IMAGE_SUFFIXES, "txt", "xml", "json"]))
    pattern = rf"(?i)(?:^|/)(?P<name>(?:[^/]+/){{{parts - 1}}}[^/]+)\.(?:{suffixes})$"
    return pc.struct_field(pc.extract_regex(ids, pattern), "name").cast(pa.string())


def link_keys(
    catalog: Catalog, new: Ints, old: pa.Table, pattern: re.Pattern[str] | None
) -> Iterator[tuple[KeyedRows, KeyedRows]]:
    """For each kind of link, the keys of the new items and those of the old ones."""
    ids, old_ids = catalog.ids.take(new), old["id"].combine_chunks()
    yield originals(ids), originals(old_ids)
    for column, keys in catalog.keys.items():
        items, codes = keys.items[new].nonzero()
        yield _spelt_alike((items, keys.names.take(codes)), history.values_of(old, column))
    if pattern:
        yield _spelt_alike(_captures(ids, pattern), _captures(old_ids, pattern))


def _captures(ids: pa.Array, pattern: re.Pattern[str]) -> KeyedRows:
    return one_key_each(pa.array([found and found[1] for found in map(pattern.search, ids.to_pylist())], pa.string()))


def _spelt_alike(new: KeyedRows, old: KeyedRows) -> tuple[KeyedRows, KeyedRows]:
    """The keys of both sides, with one spelling for each value."""
    both = spelling.unified(pa.concat_arrays([new[1].cast(pa.string()), old[1]]), spelling.same_id)
    return (new[0], both[: len(new[1])]), (old[0], both[len(new[1]) :])


def one_key_each(keys: pa.Array) -> KeyedRows:
    return np.arange(len(keys)), keys


def splits_sharing(new: KeyedRows, old: KeyedRows, assignment: Ints, shape: tuple[int, int]) -> Flags:
    """New items by splits: whether the item has a key of an old one in the split. `assignment` is the old ones'."""
    (items, wanted), (rows, held) = new, old
    distinct = held.drop_null().unique()
    held_codes, wanted_codes = (_positions(keys.cast(held.type), distinct) for keys in (held, wanted))
    held_codes = np.where(assignment[rows] >= 0, held_codes, -1)
    by_split = tally(assignment[rows], held_codes, (shape[1], len(distinct)))
    return np.asarray((tally(items, wanted_codes, (shape[0], len(distinct))) @ by_split.T).toarray() > 0)


def _is_matched(items: Ints, count: int) -> Flags:
    """For each of `count` items: whether some row is matched to it."""
    return np.bincount(items + 1, minlength=count + 1)[1:] > 0


def _positions(keys: pa.Array, distinct: pa.Array) -> Ints:
    return np.asarray(pc.index_in(keys, distinct, skip_nulls=True).fill_null(-1))


def _unique_matches(left: pa.Array, right: pa.Array) -> tuple[Ints, Ints]:
    """The positions of the keys that occur once on each side."""
    distinct = left.drop_null().unique()
    codes, others = _positions(left, distinct) + 1, _positions(right, distinct) + 1
    on_left, on_right = (np.bincount(each, minlength=len(distinct) + 1) for each in (codes, others))
    is_single = (on_left == 1) & (on_right == 1)
    is_single[0] = False
    found = np.flatnonzero(is_single[codes])
    return found, _positions(left.take(found), right)


def _numbered(keys: pa.Array) -> pa.Array:
    """Each key with the number of its occurrence, so that copies of one file are paired off in turn."""
    turns = pc.subtract(pc.rank(keys, tiebreaker="first"), pc.rank(keys, tiebreaker="min"))
    return pc.binary_join_element_wise(keys, turns.cast(pa.string()), "/")
