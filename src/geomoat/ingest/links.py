"""What ties items together whatever their locations: groups, shared objects and copies of an image."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from geomoat.ingest import labels, spelling
from geomoat.ingest.columns import is_none
from geomoat.ingest.items import Items, encode, tally
from geomoat.ingest.objects import MatchedObjects
from geomoat.ingest.rows import Rows
from geomoat.io.cells import may_contain
from geomoat.io.fingerprints import Fingerprints
from geomoat.model.arrays import Ints
from geomoat.model.catalog import Keys
from geomoat.model.diagnostics import listing, option, tell, working
from geomoat.model.errors import InputError
from geomoat.model.stages import ReadOptions

_ROBOFLOW = r"(?P<original>[^/\\]+)\.rf\.[0-9A-Za-z]{20,32}(?:\.\w+)?$"


def groups(rows: Rows, items: Items, options: ReadOptions) -> dict[str, Keys]:
    """The keys of each column of --group."""
    found = {}
    for name in options.group:
        found[name] = tally_keys(items.of_row, len(items), rows.keys(name), spelling.same_group, name)
        if not len(found[name].names):
            raise InputError(f"{option('group', name)} is empty in every row of {rows}. Name another column.")
    return found


def link_matrix(
    rows: Rows, items: Items, groups: Iterable[Keys], images: Fingerprints | None, located: bool, options: ReadOptions
) -> csr_array | None:
    """Items by keys, where items that share a key must share a split. None if nothing links any."""
    found = [keys.items for keys in groups]
    if (originals := rows.layout_column("copies")) is not None:
        found.append(items.having(originals)[1])
    if options.group_pattern:
        captured = _captures(items.ids, options.group_pattern)
        count, codes = spelling.encode_keys([captured], spelling.same_group, f"what {option('group_pattern')} captures")
        found.append(tally(np.arange(len(items)), codes, (len(items), count)))
    if (respelt := _respelt_ids(rows, items, located, options)) is not None:
        found.append(respelt)
    if (copies := copy_links(items.ids, images, located)) is not None:
        found.append(copies)
    return csr_array(hstack(found, "csr"), dtype=bool) if found else None


def _respelt_ids(rows: Rows, items: Items, located: bool, options: ReadOptions) -> csr_array | None:
    """Links between ids that differ only in spelling. They could be two files, so they stay two items."""
    may_repeat = not items.are_rows or ("id" in options.given and not located)
    if not options.id or is_none(options.id) or not may_repeat or all(p.source.layout.known for p in rows.parts):
        return None
    codes = spelling.same_id(items.ids)
    sizes = np.bincount(codes)
    if len(sizes) == len(items):
        return None
    example = listing(items.ids.filter(codes == codes[(sizes[codes] > 1).argmax()])[:2].to_pylist())
    tell(f"{sizes[sizes > 1].sum():,} ids in {options.id} differ only in spelling, as {example}, and are linked.")
    return tally(np.arange(len(items)), codes, (len(items), len(sizes)))


def _captures(ids: pa.Array, pattern: re.Pattern[str]) -> pa.Array:
    """What the pattern captures of each id. Python matches it, since Arrow's syntax differs silently, as in `\\w`."""
    captured = pa.array([found and found[1] for found in map(pattern.search, ids.to_pylist())], pa.string())
    if captured.null_count == len(ids):
        raise InputError(
            f"{option('group_pattern', pattern.pattern)} matches none of the ids, such as {listing(ids[:3])}."
        )
    return captured


def features(rows: Rows, items: Items, objects: Sequence[MatchedObjects], name: str | None) -> Keys | None:
    """Items by the objects that they show, from the inputs or else from the files of --labels."""
    if name is None or is_none(name):
        return None
    if objects and not all(map(rows.has, rows.factors(name))):
        found = [(each.file.items, [keys.take(each.file.rows) for keys in each.rows.keys(name)]) for each in objects]
    elif rows.has(name):
        pairs = zip(rows.divided(items.of_row), rows.each(name, labels.members), strict=True)
        found = [(of_row[row], [keys]) for of_row, (row, keys) in pairs]
    else:
        found = [(items.of_row, rows.keys(name))]
    factors = [pa.concat_arrays(each) for each in zip(*(keys for _, keys in found), strict=True)]
    return tally_keys(np.concatenate([owners for owners, _ in found]), len(items), factors, spelling.same_id, name)


def tally_keys(owners: Ints, item_count: int, factors: Sequence[pa.Array], rule: spelling.Rule, column: str) -> Keys:
    """Items by the distinct values of a column, from each row's item and its value in each factor of `A*B`."""
    count, codes = spelling.encode_keys(factors, rule, column)
    some_row = np.empty(count + 1, np.int64)
    some_row[codes] = np.arange(len(codes))  # rows without a value land in the spare last slot
    names = pc.binary_join_element_wise(*(factor.take(some_row[:count]) for factor in factors), "*")
    return Keys(names, tally(owners, codes, (item_count, count)).astype(bool))


def copy_links(ids: pa.Array, images: Fingerprints | None, located: bool) -> csr_array | None:
    """Items by the images that they are copies of, or None if nothing is a copy.

    Located items are not compared by their bytes: real copies overlap anyway, and blank tiles are not copies.
    """
    found = {"Roboflow's copies of another image": _repeated_keys(*originals(ids))}
    if images is not None and not located:
        working("Looking for identical images")
        digests = images.digests
        found["identical to another image file"] = _repeated_keys(
            np.flatnonzero(digests.is_valid()), digests.drop_null()
        )
    links = []
    for what, (items, codes) in found.items():
        if len(items):
            tell(f"{len(items):,} images are {what}. Copies share a split.")
            links.append(tally(items, codes, (len(ids), int(codes.max()) + 1)).astype(bool))
    return csr_array(hstack(links)) if links else None


def originals(ids: pa.Array) -> tuple[Ints, pa.Array]:
    """The items that Roboflow named, and the name of the image that each was made from."""
    items = pc.indices_nonzero(pc.match_substring(ids if may_contain(ids, ".") else ids[:0], ".rf."))
    names = pc.struct_field(pc.extract_regex(ids.take(items), _ROBOFLOW), "original")
    return items.filter(names.is_valid()).to_numpy().astype(np.int64), names.drop_null()


def _repeated_keys(items: Ints, keys: pa.Array) -> tuple[Ints, Ints]:
    """The items whose key another has too, with those keys numbered."""
    codes = encode(keys.cast(pa.string()))[1]
    is_shared = np.bincount(codes)[codes] > 1
    return items[is_shared], np.unique_inverse(codes[is_shared]).inverse_indices
