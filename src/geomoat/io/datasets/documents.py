"""JSON and XML files, and the plain fields of their records as columns."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NoReturn
from xml.etree import ElementTree

import pyarrow as pa

from geomoat.io.cells import CellError
from geomoat.io.datasets.dataset import Columns, texts
from geomoat.io.datasets.pairing import folder_of
from geomoat.io.documents import MOST_NESTING, read_json, too_deep
from geomoat.io.geometries import read_geometries
from geomoat.io.tree import FileTree
from geomoat.model.errors import InputError

Record = dict[str, Any]
_SAMPLE = 200


def mentions(path: Path, pattern: bytes) -> bool:
    """Whether the first 64 kB of a file match a pattern, in UTF-8, UTF-16 or UTF-32."""
    with path.open("rb") as file:
        return re.search(pattern, file.read(1 << 16).replace(b"\0", b"")) is not None


def folders_mentioning(tree: FileTree, suffix: str, pattern: bytes) -> list[str]:
    """All the files with a suffix, in each folder where some of them match. Large folders are sampled."""
    found = []
    for _, group in groupby(sorted(tree.having(suffix), key=folder_of), folder_of):
        paths = list(group)
        if any(mentions(tree.root / path, pattern) for path in paths[:: len(paths) // _SAMPLE + 1]):
            found += paths
    return found


class _PlainBuilder(ElementTree.TreeBuilder):
    def doctype(self, *_: object) -> NoReturn:
        raise ValueError("it has a DOCTYPE, which could declare entities")


def parse_xml(blocks: Iterable[bytes], path: object) -> ElementTree.Element:
    """The root element of a file's content. The parser finds the encoding, and skips any byte order mark."""
    parser = ElementTree.XMLParser(target=_PlainBuilder())
    try:
        for block in blocks:
            parser.feed(block)
        root: ElementTree.Element = parser.close()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not plain XML: {error}. Mend it, or save it again as UTF-8.") from error
    level = [root]
    for _ in range(MOST_NESTING):
        if not (level := [child for element in level for child in element if len(child)]):
            return root
    raise InputError(f"{path} is nested more than {MOST_NESTING} levels deep.")


def read_xml(path: Path) -> ElementTree.Element:
    with path.open("rb") as file:
        return parse_xml(iter(partial(file.read, 1 << 16), b""), path)


def write_json(path: Path, document: object) -> None:
    try:
        path.write_text(json.dumps(document), "ascii")
    except RecursionError as error:
        raise too_deep("The input") from error


def read_document(path: Path) -> Record:
    """The object in a JSON file; empty if the file holds any other value."""
    document = read_json(path)
    return document if isinstance(document, dict) else {}


def records(document: Record, key: str, path: object) -> list[Record]:
    """The list of objects under a key, which may be absent."""
    found = document.get(key) or []
    if not isinstance(found, list) or not all(type(record) is dict for record in found):
        raise InputError(f"In {path}, {key!r} must be a list of objects.")
    return found


def record(document: Record, key: str, path: object) -> Record:
    """The object under a key, which may be absent."""
    found = document.get(key) or {}
    if not isinstance(found, dict):
        raise InputError(f"In {path}, {key!r} must be an object.")
    return found


def as_list(value: object) -> list[Any]:
    """A list as it is, or any other value as a list of one."""
    return value if isinstance(value, list) else [value]


def as_text(value: Any) -> str | None:
    """A plain value as text, with 1.0 as '1'. Lists and objects have none."""
    if type(value) in (str, int):
        return str(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).lower() if isinstance(value, int | float) else None


def plain_columns(rows: Sequence[Record], path: Path) -> Columns:
    """A text column for each field of the records that is not a list or an object."""

    def column(name: str) -> pa.Array:
        return texts([as_text(row.get(name)) for row in rows], path)

    names = {name: None for row in rows for name, value in row.items() if type(value) not in (list, dict)}
    texts(list(names), path)  # refuses a name that is not valid Unicode
    return {name: partial(column, name) for name in names}


def geometries(by_file: Mapping[Path, Sequence[Record]]) -> pa.Array:
    """The WKB of the GeoJSON features of some files. Many small files are far quicker together."""
    import shapely

    shapes: list[str | None] = []
    paths = [path for path, rows in by_file.items() for _ in rows]
    try:
        for row in chain.from_iterable(by_file.values()):
            shapes.append(json.dumps(row["geometry"]) if row.get("geometry") else None)
        return pa.array(shapely.to_wkb(read_geometries(pa.array(shapes, pa.string()))), pa.binary())
    except (CellError, RecursionError) as error:
        path = paths[error.row if isinstance(error, CellError) else len(shapes)]
        raise InputError(f"{path} holds a geometry that is not valid GeoJSON: {error.args[-1]}") from error
