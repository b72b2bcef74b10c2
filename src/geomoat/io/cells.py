"""Finding columns by their header, and converting their values to text, names or numbers."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.model.arrays import Floats, Ints

Column: TypeAlias = pa.Array | pa.ChunkedArray

NO_NUMBER = ("na", "n/a", "#n/a", "nan", "null", "none", "-")
_THOUSANDS_SPACE = r"[\pZ'\x{2019}]"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


class CellError(ValueError):
    """A value that cannot be used. The caller, which knows the file and the column, turns it into an InputError."""

    def __init__(self, row: int, complaint: str) -> None:
        super().__init__(row, complaint)
        self.row, self.complaint = row, complaint


@lru_cache(1 << 16)
def header_key(name: str) -> str:
    """A header in the form in which headers are compared: lower case, with underscores and no leading #."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().lstrip("#").strip()).casefold()


def find_column(columns: Collection[str], name: str) -> str | None:
    """The column with this name, matched by `header_key`. An exact match wins, as `xmin` may stand beside `Xmin`."""
    if name in columns:
        return name
    key = header_key(name)
    alike = [column for column in columns if header_key(column) == key]
    return min(alike, key=lambda column: column.strip() != name.strip(), default=None)


def is_text(column: Column) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def as_array(column: Column) -> pa.Array:
    """The column as one contiguous array."""
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def text_bytes(texts: pa.Array) -> Ints:
    """The bytes of all the texts, end to end and without a copy. A missing text may have left some."""
    _, offsets, characters = texts.buffers()
    if characters is None or not len(texts):
        return np.empty(0, np.uint8)
    ends = np.frombuffer(offsets, "i8" if texts.type == pa.large_string() else "i4", texts.offset + len(texts) + 1)
    return np.frombuffer(characters, np.uint8)[ends[texts.offset] : ends[-1]]


def may_contain(texts: pa.Array, character: str) -> bool:
    """Whether any text may contain this ASCII character."""
    return bool((text_bytes(texts) == ord(character)).any())


def as_text(column: Column) -> pa.Array:
    """Trimmed text, null where there is none."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        if pc.all(pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))).as_py():
            column = column.cast(pa.int64())  # pandas makes floats of whole-number ids that have a gap
    if pa.types.is_dictionary(column.type):
        column = as_array(column)
        return as_text(column.dictionary).take(column.indices)
    text = as_array(column.cast(pa.string()))
    if text_bytes(text).view(np.int8).min(initial=127) <= ord(" "):  # bytes beyond ASCII are negative
        text = pc.utf8_trim_whitespace(text)
    empty = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(empty, None, text) if empty.true_count else text


def as_names(column: Column) -> pa.Array:
    """The column as class or category names: trimmed text in which `1.0` is `1` and accents are composed."""
    encoded = (as_array(column) if pa.types.is_integer(column.type) else as_text(column)).dictionary_encode()
    names = pc.replace_substring_regex(encoded.dictionary.cast(pa.string()), r"^(-?\d+)[.,]0+$", r"\1")
    return as_nfc(names).take(encoded.indices)


def unify_case(names: pa.Array) -> pa.Array:
    """The names, with one spelling for those that differ only in letter case."""
    encoded = names.dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    spelling = {name.lower(): name for name in sorted(distinct)}
    return pa.array([spelling[name.lower()] for name in distinct], pa.string()).take(encoded.indices)


def as_nfc(texts: pa.Array) -> pa.Array:
    """The texts in Unicode's NFC form. macOS stores accents decomposed, and Arrow's normalisation leaves them so."""
    accented = pc.match_substring_regex(texts, r"\pM").fill_null(False)
    joined = [unicodedata.normalize("NFC", text) for text in texts.filter(accented).to_pylist()]
    return pc.replace_with_mask(texts, accented, pa.array(joined, texts.type)) if joined else texts


def as_numbers(column: Column) -> Floats:
    """The column as floats, with NaN for missing values. Raises CellError at the first value that is not a number."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or pa.types.is_boolean(column.type):
        return np.asarray(as_array(column.cast(pa.float64(), safe=False)).to_numpy(zero_copy_only=False))
    if pa.types.is_nested(column.type):
        raise CellError(0, "it holds several values, not a number")
    text = as_text(column)
    try:
        text.slice(0, 100).cast(pa.float64())  # Arrow is slow to give up on a long column
        return as_numbers(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        return as_numbers(_standard_numbers(text).cast(pa.float64()))


def _standard_numbers(text: pa.Array) -> pa.Array:
    """Numbers with decimal commas, grouped thousands or words for a missing value, in the form that Arrow reads."""
    plain = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(NO_NUMBER)), None, text)
    is_spaced = pc.match_substring_regex(plain, rf"^\D?\d{{1,3}}({_THOUSANDS_SPACE}\d{{3}})+([.,]\d*)?$")
    plain = pc.if_else(is_spaced, pc.replace_substring_regex(plain, _THOUSANDS_SPACE, ""), plain)
    plain = pc.replace_substring(plain, "\u2212", "-")
    commas = plain.filter(pc.match_substring(plain, ","))
    if _all_match(commas, r"^-?[1-9]\d{0,2},\d{3}$"):
        row = pc.index(plain, commas[0]).as_py()
        raise CellError(row, f"the comma in {text[row].as_py()!r} may mark decimals or thousands; save it without one")
    if _all_match(commas, r"^-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"):
        plain = pc.replace_substring(plain, ",", "")
    elif len(commas):
        has_points = pc.match_substring(commas, ".").true_count
        if has_points and _all_match(plain, r"^-?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?$"):
            plain = pc.replace_substring(plain, ".", "")
        plain = pc.replace_substring(plain, ",", ".")
    row = pc.index(pc.match_substring_regex(plain, _NUMBER), False).as_py()
    if row >= 0:
        raise CellError(row, f"{text[row].as_py()[:60]!r} is not a number; correct it")
    return plain


def _all_match(texts: pa.Array, pattern: str) -> bool:
    """Whether there are texts that are not null, and all of them match."""
    return bool(pc.all(pc.match_substring_regex(texts, pattern)).as_py())


def are_whole(numbers: Floats) -> bool:
    """Whether every number is an integer or NaN."""
    return not (np.floor(numbers) < numbers).any()


def numbers_or_none(column: Column) -> Floats | None:
    """The column as numbers, if it holds some and nothing else."""
    try:
        numbers = as_numbers(column)
    except CellError:
        return None
    return None if np.isnan(numbers).all() else numbers
