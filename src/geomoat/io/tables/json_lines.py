"""JSON Lines: a record or a GeoJSON feature a line. Lines are written back as they were read."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from geomoat.io import text
from geomoat.io.documents import too_deep
from geomoat.io.tables.geojson import GeoJsonSource, JsonSource, sparse_columns
from geomoat.model.errors import InputError

SUFFIXES = (".jsonl", ".ndjson", ".geojsonl", ".geojsons", ".geojsonseq", ".ndgeojson")
RECORD_SEPARATOR = "\x1e"
"""RFC 8142 starts each record with it, and then a record may have several lines."""


class JsonLinesSource(JsonSource):
    """A file with a JSON object on each line."""

    format = "jsonl"

    def __init__(self, path: Path, lines: Sequence[str], records: Sequence[dict[str, Any]], prefix: str) -> None:
        self.path, self.prefix, self.texts = path, prefix, pa.array(lines, pa.large_string())
        self.stored = sparse_columns(records)
        self.columns = tuple(self.stored)

    @classmethod
    def open(cls, path: Path) -> Any:
        """The file's records, as a FeatureLinesSource if all are GeoJSON features; None for another format."""
        if text.format_suffix(path) not in SUFFIXES or not path.is_file():
            return None
        try:
            content = b"".join(text.read_blocks(path)).decode("utf-8-sig")
            prefix = RECORD_SEPARATOR if content.startswith(RECORD_SEPARATOR) else ""
            lines = [line.strip() for line in content.split(prefix or "\n")]
            records = [_parse_record(line, number, path) for number, line in enumerate(lines, 1) if line]
            if not any(records):
                raise InputError(f"{path} has no rows.")
            kind = FeatureLinesSource if all(each.get("type") == "Feature" for each in records) else cls
            return kind(path, list(filter(None, lines)), records, prefix)
        except UnicodeError as error:
            raise InputError(f"{path} is not valid JSON: {error}. Export it again as UTF-8.") from error
        except RecursionError as error:
            raise too_deep(path) from error
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a sequence of GeoJSON features ({error!r}). Export it again.") from error

    def _with_values(self, record: dict[str, Any], added: dict[str, Any]) -> dict[str, Any]:
        return record | added

    def _save(self, texts: Iterable[str], folder: Path, stem: str) -> None:
        self._write_text(_as_lines(texts, self.prefix), folder, stem)


class FeatureLinesSource(GeoJsonSource):
    """A GeoJSON text sequence: a file with a feature on each line."""

    format = "geojsonseq"

    def __init__(self, path: Path, lines: Sequence[str], records: Sequence[dict[str, Any]], prefix: str) -> None:
        super().__init__(path, {"type": "FeatureCollection", "features": records, "crs": records[0].get("crs")}, lines)
        self.prefix = prefix

    def _save(self, texts: Iterable[str], folder: Path, stem: str) -> None:
        self._write_text(_as_lines(texts, self.prefix), folder, stem)


def _parse_record(line: str, number: int, path: Path) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except ValueError as error:
        raise InputError(f"{path}, line {number}: {line[:60]!r} is not valid JSON ({error}). Mend it.") from error
    if not isinstance(record, dict):
        raise InputError(f"{path}, line {number}: {line[:60]!r} is not a JSON object. Give each value a name.")
    return record


def _as_lines(texts: Iterable[str], prefix: str) -> str:
    """The JSON texts, one a line. A line break in JSON is only ever white space, so a space can replace it."""
    return "".join(prefix + each.replace("\n", " ") + "\n" for each in texts)
