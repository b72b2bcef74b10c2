"""The particulars of shapefiles: their several files, the zip archive around them, and their code page."""

import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from geomoat.io.cells import as_array, is_text
from geomoat.io.text import ASCII, UTF_8, Encoding, detect_encoding, unencodable_error
from geomoat.model.errors import InputError

PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
ARCHIVES = (".zip", ".shz")
LANGUAGE_BYTE = 29
UNSPECIFIED = "LDID/87"
"""The DBF header's code for whichever code page the writer's system had. GDAL takes it for Latin-1."""
RAW_BYTES = "ISO-8859-1"
"""Maps each byte to one character, so that text passes through GDAL unchanged."""


def parts_of(path: Path) -> dict[str, Path]:
    """The files of a shapefile, by suffix."""
    named = ((suffix, path.with_suffix(case(suffix))) for suffix in PARTS for case in (str.upper, str.lower))
    return {suffix: part for suffix, part in named if part.is_file()}


@contextmanager
def unzipped(path: Path, choose: Callable[[list[str]], str]) -> Iterator[Path]:
    """A temporary copy of the shapefile that `choose` takes from those in an archive."""
    with TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                members = {name: PurePosixPath(name) for name in archive.namelist() if not name.startswith("__MACOSX")}
                layers = {each.stem: each for each in members.values() if each.suffix.lower() == ".shp"}
                if not layers or len(layers) < sum(each.suffix.lower() == ".shp" for each in members.values()):
                    raise InputError(
                        f"{path} holds no shapefile, or several of one name. Unpack it, and give a file or folder."
                    )
                chosen = layers[choose(sorted(layers))]
                for name, member in members.items():
                    if member.suffix.lower() in PARTS and member.with_suffix(chosen.suffix) == chosen:
                        with (
                            archive.open(name) as part,
                            Path(folder, f"layer{member.suffix.lower()}").open("wb") as copy,
                        ):
                            shutil.copyfileobj(part, copy)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(
                f"{path} cannot be read as a zip archive: {error}. Unpack it, or copy it again."
            ) from error
        yield Path(folder, "layer.shp")


def move_into_archive(path: Path, target: Path) -> None:
    """Move a shapefile's parts into a new zip archive. They get no date, so that it depends on their bytes alone."""
    with zipfile.ZipFile(target, "w") as archive:
        for part in parts_of(path).values():
            member = zipfile.ZipInfo(part.name)
            member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, part.stat().st_size
            member.external_attr = 0o644 << 16
            with part.open("rb") as file, archive.open(member, "w") as packed:
                shutil.copyfileobj(file, packed)
            part.unlink()


def read_shapefile(gdal: Any, file: Path, named: str | None, path: Path) -> tuple[dict[str, Any], pa.Table, Encoding]:
    """GDAL's metadata, the table and its encoding. A code page that the file declares keeps GDAL's name for it."""
    if not named and (declared := _declared_code_page(file)):
        # GDAL passes the bytes on as they are if it does not know the declared code page.
        with suppress(pa.ArrowInvalid, UnicodeError):
            meta, table = gdal.read_arrow(file)
            table.validate(full=True)
            return meta, table, Encoding(declared, is_declared=True)
    meta, table = gdal.read_arrow(file, encoding=RAW_BYTES)
    columns = (column.unique() for column in table.columns if is_text(column))
    texts = [text for each in columns for text in each.filter(pc.invert(pc.string_is_ascii(each))).to_pylist()]
    content = "\n".join([*table.column_names, *texts]).encode(RAW_BYTES)
    encoding = detect_encoding(lambda: iter([content]), named, path)
    return meta, _recoded(table, RAW_BYTES, encoding.name), encoding


def _declared_code_page(path: Path) -> str | None:
    """The code page in the .cpg file or the DBF header. None for UTF-8, which is detected from the text."""
    parts = parts_of(path)
    if ".cpg" in parts and (name := parts[".cpg"].read_text("ascii", "ignore").strip()):
        return None if name.upper().replace("-", "") in ("UTF8", "65001") else name
    if ".dbf" not in parts:
        return None
    with parts[".dbf"].open("rb") as file:
        code = int.from_bytes(file.read(LANGUAGE_BYTE + 1)[LANGUAGE_BYTE:])
    return f"LDID/{code}" if code and f"LDID/{code}" != UNSPECIFIED else None


def write_shapefile(write: Callable[..., None], table: pa.Table, path: Path, encoding: Encoding) -> None:
    """Write a table as a shapefile in this encoding, which is declared in the file unless it was guessed."""
    if encoding.is_declared or encoding in (ASCII, UTF_8):
        write(table, path, encoding=encoding.name if encoding.is_declared else "UTF-8")
        return
    try:
        table = _recoded(table, encoding.name, RAW_BYTES)
    except UnicodeEncodeError as error:
        raise unencodable_error(path.name, error) from error
    write(table, path, encoding=UNSPECIFIED)
    if not encoding.is_guessed:
        path.with_suffix(".cpg").write_text(encoding.name.upper().replace("_", "-"), "ascii")


def _recoded(table: pa.Table, source: str, target: str) -> pa.Table:
    """The table with its column names and texts encoded with one codec and decoded with the other."""

    def recoded(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
        if not is_text(column) or pc.all(pc.string_is_ascii(column), min_count=0).as_py():
            return column
        distinct = as_array(column).dictionary_encode()
        texts = [text.encode(source).decode(target) for text in distinct.dictionary.to_pylist()]
        return pa.array(texts, column.type).take(distinct.indices)

    fields = [column.with_name(column.name.encode(source).decode(target)) for column in table.schema]
    return pa.table(list(map(recoded, table.columns)), schema=pa.schema(fields))
