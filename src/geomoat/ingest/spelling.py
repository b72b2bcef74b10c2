"""Recognise names that are spelt in more than one way, such as `Site 1` and `site_01`, or one date in two forms.

A rule (`same_group`, `same_id` or `same_class`) numbers distinct names, equally for those that name one thing.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array

from geomoat.ingest.columns import IMAGE_FILE
from geomoat.ingest.ids import match_ids
from geomoat.ingest.items import encode
from geomoat.io import cells
from geomoat.io.dates import read_dates
from geomoat.model.arrays import Ints
from geomoat.model.diagnostics import joined, tell

Rule: TypeAlias = Callable[[pa.Array], Ints]

OPAQUE_SHARE = 0.25
"""A column holds codes made by a machine if this share of its names look so."""
_RANDOM_CASE = r"(^|[^a-z])[a-z]\d*[A-Z]|[a-z]\d*[A-Z]($|[^a-z])"
_HEXADECIMAL = r"(?i)\d[a-f]+\d+[a-f]"
_PLAIN_MARKS = str.maketrans(
    "\u2010\u2012\u2013\u2014\u2212\u2018\u2019", "-----''", "\u00ad\u200b\u200e\u200f\u2060\ufeff\u0307"
)
_TO_KEY = (
    (r"(^|[ _])-(\d)|-$", "\\1\u2212\\2"),  # a minus is no separator, and neither is a decimal mark
    (r"(\d)[.,](\d)", "\\1\u00b7\\2"),
    (r"[\s_/\\.,#-]+", " "),
    (r"(^|[^\d\x{b7}])0+(\d)", r"\1\2"),
    (r" (\D|$)", r"\1"),  # only numbers need keeping apart
    (r"(^|\D) ", r"\1"),
)


def keys(names: pa.Array) -> pa.Array:
    """The names without letter case, separators and leading zeros."""
    texts = _lower(names)
    for pattern, replacement in _TO_KEY:
        if pc.match_substring_regex(texts, pattern).true_count:  # far faster than replacing
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def same_group(names: pa.Array) -> Ints:
    """The rule for groups. Joining two cannot leak, so it ignores accents and reads a date in every possible way."""
    found = _date_keys(names)
    if not _fit_one_pattern(names):
        found.append(_bare_keys(names))
    return _components(len(names), found)


def same_id(names: pa.Array) -> Ints:
    """The rule for ids. As for groups, but random codes must be equal, and hashes and file names equal but for case."""
    key = _id_key(names)
    return same_group(names) if key is _bare_keys else _components(len(names), [key(names)])


def same_class(names: pa.Array) -> Ints:
    """The rule for classes. Accents count, as does case in codes such as `Bw` and `BW`. Ambiguous dates are text."""
    if _look_like(names, _RANDOM_CASE):
        return np.arange(len(names))
    is_code = pc.invert(pc.match_substring_regex(names, r"\pL{3}"))
    letters = pc.if_else(is_code, pc.replace_substring_regex(names, r"\PL", ""), "")
    dates = _date_keys(names)
    key = pc.binary_join_element_wise(keys(names), letters, "\x1f")
    return _components(len(names), [key, *dates] if len(dates) == 1 else [key])


def spellings(
    names: pa.Array, uses: Ints, rule: Rule, subject: str | None, fixed: Collection[str] = ()
) -> pa.Array | None:
    """For each distinct name, the commonest spelling of what it names; None if that changes nothing.

    `fixed` spellings are preferred, and never replaced. The user is told of the change if there is a `subject`.
    """
    wanted = pa.array(sorted(fixed), pa.string())
    every = pa.concat_arrays([names, wanted.filter(pc.invert(pc.is_in(wanted, names)))]) if fixed else names
    codes = rule(every)
    if not len(names) or codes.max() + 1 == len(every):
        return None
    is_fixed = np.asarray(pc.is_in(every, wanted))
    order = np.lexsort((np.asarray(pc.rank(every)), np.pad(uses, (0, len(every) - len(names))), is_fixed, codes))
    best = order[np.cumsum(np.bincount(codes)) - 1]
    chosen = every.take(np.where(is_fixed, np.arange(len(every)), best[codes])[: len(names)])
    changed = pc.not_equal(chosen, names)
    if subject and changed.true_count:
        pairs = pa.table({"was": names, "is": chosen}).filter(changed).sort_by("was")
        shown = [f"{pair['was']!r} as {pair['is']!r}" for pair in pairs.slice(0, 2).to_pylist()]
        if len(pairs) > 2:
            shown.append(f"{len(pairs) - 2:,} more")
        tell(f"Names in {subject} are spelt in more than one way. Reading {joined(shown)}.")
    return chosen if changed.true_count else None


def unified(names: pa.Array, rule: Rule, subject: str | None = None, fixed: Collection[str] = ()) -> pa.Array:
    """A column with one spelling for each thing."""
    encoded = names.dictionary_encode()
    uses = np.bincount(encoded.indices.drop_null(), minlength=len(encoded.dictionary))
    chosen = spellings(encoded.dictionary, uses, rule, subject, fixed)
    return names if chosen is None else chosen.take(encoded.indices)


def encode_keys(factors: Sequence[pa.Array], rule: Rule, subject: str | None) -> tuple[int, Ints]:
    """How many codes one column names, or several do together, and the number of each row's; -1 where any is null."""
    count, codes = _encode_column(factors[0], rule, subject)
    for names in factors[1:]:
        size, own = _encode_column(names, rule, subject)
        known = (codes >= 0) & (own >= 0)
        pairs, numbers = np.unique((codes.astype(np.int64) * size + own)[known], return_inverse=True)
        count, codes = len(pairs), np.full(len(own), -1, np.int32)
        codes[known] = numbers
    return count, codes


def find_ids(ids: pa.Array, wanted: pa.Array) -> Ints:
    """The item of each wanted id, or -1. As `match_ids`, but another spelling also matches if only one item fits."""
    found = match_ids(ids, wanted)
    if (found < 0).any():
        key, unmatched = _id_key(ids), cells.as_names(wanted.filter(found < 0)).dictionary_encode()
        known = key(cells.as_names(ids))
        codes = known.dictionary_encode().indices.to_numpy()
        clear = pc.if_else(np.bincount(codes)[codes] == 1, known, None)
        indices = pc.index_in(key(unmatched.dictionary), clear, skip_nulls=True)
        found[found < 0] = indices.take(unmatched.indices).fill_null(-1)
    return found


def _encode_column(names: pa.Array, rule: Rule, subject: str | None) -> tuple[int, Ints]:
    distinct, codes = encode(names)
    chosen = spellings(distinct, np.bincount(codes + 1, minlength=len(distinct) + 1)[1:], rule, subject)
    if chosen is None:
        return len(distinct), codes
    distinct, merged = encode(chosen)
    return len(distinct), np.append(merged, -1)[codes]


def _id_key(ids: pa.Array) -> Callable[[pa.Array], pa.Array]:
    """The function that reduces ids of this kind to what must be equal."""
    if _look_like(ids, IMAGE_FILE):
        return _lower
    if _look_like(ids, _RANDOM_CASE):
        return lambda names: names
    return _lower if _look_like(ids, _HEXADECIMAL) else _bare_keys


def _look_like(names: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(names, pattern).true_count >= OPAQUE_SHARE * len(names))


def _lower(names: pa.Array) -> pa.Array:
    """The names in lower case, with plain spaces, dashes and apostrophes, and nothing invisible."""
    texts = _map_non_ascii(names, lambda name: unicodedata.normalize("NFKC", name).casefold().translate(_PLAIN_MARKS))
    return pc.ascii_lower(texts)


def _bare_keys(names: pa.Array) -> pa.Array:
    """The keys without accents."""
    return _map_non_ascii(keys(names), lambda key: re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", key)))


def _map_non_ascii(texts: pa.Array, change: Callable[[str], str]) -> pa.Array:
    is_beyond = pc.invert(pc.string_is_ascii(texts)).fill_null(False)
    changed = list(map(change, texts.filter(is_beyond).to_pylist()))
    return pc.replace_with_mask(texts, is_beyond, pa.array(changed, texts.type)) if changed else texts


def _fit_one_pattern(names: pa.Array) -> bool:
    """Whether the names differ only in equally padded numbers, as tiles do. No two of their keys are equal then."""

    def like(piece: re.Match[str]) -> str:
        if not piece["number"]:
            return rf"\x{{{ord(piece[0]):x}}}"
        return rf"\d{{{len(piece[0])}}}" if re.match("0.", piece[0]) else r"(0|[1-9]\d*)"

    first = str(names[0])[:200] if len(names) else ""
    pattern = re.sub("(?s)(?P<number>[0-9]+)|.", like, first)
    return not pc.match_substring_regex(names, f"^{pattern}$").false_count


def _date_keys(names: pa.Array) -> list[pa.Array]:
    """Keys that are equal for the same date: one for each reading, which stand end to end if orders are mixed."""
    if not pc.match_substring_regex(names, r"(1[6-9]|20)\d\d\D|\D(1[6-9]|20)\d\d|\pL{3}").true_count:
        return []  # codes such as 1-2-03 only look like dates
    readings, is_mixed = read_dates(names, in_utc=True)
    first, *others = readings.values()
    distinct = [first, *(other for other in others if not other.equals(first))]
    if first.null_count == len(first):
        return []
    return [*distinct, pa.concat_arrays(distinct)] if is_mixed else distinct


def _components(count: int, keys: Sequence[pa.Array]) -> Ints:
    """A number from 0 for each of `count` names, the same for those that a chain of equal keys joins.

    An array of keys may be several readings of the names, end to end.
    """
    ties = []
    for key in keys:
        encoded, owners = key.dictionary_encode(), np.flatnonzero(key.is_valid()) % max(1, count)
        if len(encoded.dictionary) < len(owners):
            codes, some = encoded.indices.drop_null().to_numpy(), np.empty(len(encoded.dictionary), np.int64)
            some[codes] = owners
            ties.append(np.stack([owners, some[codes]]))
    if not ties:
        return np.arange(count)
    from scipy.sparse.csgraph import connected_components

    pairs = np.hstack(ties)
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1])
