"""Reading and creating text files, in any compression and encoding."""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from geomoat.model.diagnostics import joined, option, tell
from geomoat.model.errors import InputError, UnclearInputError

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
MARK = "\ufeff"
"""The byte order mark as text. It is removed and written back explicitly, so that a file keeps its bytes.

The utf-16 and utf-32 codecs would write the machine's byte order, and no codec handles the mark of GB18030.
"""
ENCODING_OF_MARK = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # before UTF-16, whose mark it starts with
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
RARE_ENCODINGS = ("johab", "cp1258", "iso8859-3", "iso8859-4", "iso8859-10", "iso8859-14", "iso8859-16")
"""Never guessed: on a few words they win against the usual code pages by chance."""
PRIORS = {"cp1252": 0.006}
"""Added to chardet's confidence. Where a few accents fit several code pages alike, the commonest is the best guess."""
BLOCK_BYTES = 1 << 20
SAMPLED_BLOCKS = 4


class Encoding(NamedTuple):
    """A text encoding, and how it became known."""

    name: str
    """Python's name for it, or 'ascii' for text that reads the same in any."""
    is_guessed: bool = False
    is_declared: bool = False
    """Whether the name is a shapefile's own, which GDAL knows and Python may not."""


ASCII, UTF_8 = Encoding("ascii"), Encoding("utf-8")


def format_suffix(path: Path) -> str:
    """The suffix that names the format: '.csv' for both a.csv and a.csv.gz."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


def full_suffix(path: Path) -> str:
    """The suffix with that of any compression, such as '.csv.gz'."""
    return format_suffix(path) + (path.suffix.lower() if path.suffix.lower() in COMPRESSIONS else "")


def open_bytes(path: Path) -> pa.NativeFile:
    """The file's bytes, decompressed as its suffix says."""
    return pa.input_stream(str(path), COMPRESSIONS.get(path.suffix.lower()))


@contextmanager
def create_file(path: Path) -> Iterator[pa.NativeFile]:
    """A new file, compressed as its suffix says."""
    if path.exists():
        raise InputError(f"Inputs of different kinds would both be written to {path.name}. Save them in one format.")
    with pa.output_stream(str(path), COMPRESSIONS.get(path.suffix.lower())) as file:
        yield file


def read_blocks(path: Path) -> Iterator[bytes]:
    with open_bytes(path) as file:
        try:
            yield from iter(partial(file.read, BLOCK_BYTES), b"")
        except OSError as error:
            raise InputError(f"{path} is damaged, or not what its suffix says ({error}). Copy it again.") from error


def read_text(path: Path, encoding: Encoding, most: int = -1) -> str:
    with io.TextIOWrapper(open_bytes(path), encoding.name, newline="") as file:
        return file.read(most)


def file_encoding(path: Path, named: str | None) -> Encoding:
    return detect_encoding(partial(read_blocks, path), named, path)


def detect_encoding(content: Callable[[], Iterator[bytes]], named: str | None, path: Path) -> Encoding:
    """The encoding of some bytes: that of a byte order mark; else UTF-8 if it fits; else the named one; else a guess.

    UTF-8 comes before the named one because geomoat's own manifests are read in the same run as the user's tables.
    """
    start = next(content(), b"")
    marked = next((name for mark, name in ENCODING_OF_MARK.items() if start.startswith(mark)), None)
    if not marked and b"\0" not in start:
        if all(block.isascii() for block in content()):
            return ASCII
        if _fits(content(), UTF_8):
            return UTF_8
    if name := marked or named:
        if not _fits(content(), Encoding(name)):
            raise InputError(f"{path} is not all in {name}. Check {option('encoding')}, or save the file as UTF-8.")
        return Encoding(name)
    return _guess_encoding(content, start if b"\0" in start else _sample(content()), path)


def _fits(content: Iterable[bytes], encoding: Encoding) -> bool:
    """Whether the encoding decodes all the bytes. A guess must also encode them back, so that it damages nothing."""
    decoder = codecs.getincrementaldecoder(encoding.name)()
    try:
        for block in content:
            held = decoder.getstate()[0]
            text = decoder.decode(block)
            if encoding.is_guessed and text.encode(encoding.name) + decoder.getstate()[0] != held + block:
                return False
        decoder.decode(b"", final=True)
    except UnicodeError:
        return False
    return True


def _sample(content: Iterable[bytes]) -> bytes:
    """Distinct cells that are not ASCII, to guess from. Numbers and repeats, most of a table, mislead the guess."""
    cells: dict[bytes, None] = {}
    rest, sampled = b"", 0
    for block in chain(content, [b"\n"]):
        lines, rest = rest + block, b""
        if not lines.isascii():
            *found, rest = re.split(rb'[\n\r\t,;"0-9]+', lines)
            cells |= dict.fromkeys(cell.strip() for cell in found if not cell.isascii())
            if (sampled := sampled + 1) == SAMPLED_BLOCKS:
                break
    return b" ".join(cells)


def _guess_encoding(content: Callable[[], Iterator[bytes]], sample: bytes, path: Path) -> Encoding:
    """The likeliest encoding according to chardet. The user is told of the guess, or asked to confirm it."""
    import chardet

    eras = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
    candidates = chardet.detect_all(
        sample,
        ignore_threshold=True,
        encoding_era=eras,
        exclude_encodings=RARE_ENCODINGS,
        prefer_superset=True,
        compat_names=False,
    )
    name = max(candidates, key=lambda each: each["confidence"] + PRIORS.get(each["encoding"] or "", 0))["encoding"]
    if name is None or not _fits(content(), Encoding(name)):
        raise InputError(
            f"{path} is not text in UTF-8. Name its encoding with {option('encoding')}, or save it as UTF-8."
        )
    reading = f"In {name} it has {sample.decode(name, 'replace')[:40]!r}."
    if not _fits(content(), guess := Encoding(name, is_guessed=True)):
        raise UnclearInputError(f"{path} is not in UTF-8. {reading} Check that this is right.", {"encoding": name})
    tell(
        f"{path} is not in UTF-8, so its encoding was guessed. "
        f"{reading} If that is wrong, give {option('encoding', 'NAME')}."
    )
    return guess


def unencodable_error(name: str, error: UnicodeEncodeError) -> InputError:
    """The error for a character that the encoding of the named output file lacks."""
    return InputError(
        f"{name} is written in the input's encoding, which has no {error.object[error.start]!r}. "
        "Save the input as UTF-8."
    )


def pooled_encoding(encodings: Iterable[Encoding]) -> Encoding:
    """The encoding of a file with rows from several: their own if they agree, else UTF-8."""
    distinct = sorted(set(encodings) - {ASCII})
    if len(distinct) > 1 and (guesses := [each.name for each in distinct if each.is_guessed]):
        raise UnclearInputError(
            f"The inputs seem to be in {joined(each.name for each in distinct)}. Under a wrong guess, one name would "
            "read as two. Name the encoding of those that are not in UTF-8, or save them all as UTF-8.",
            *({"encoding": name} for name in guesses),
        )
    return distinct[0] if len(distinct) == 1 else UTF_8
