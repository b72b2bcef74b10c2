"""GeoJSON. It is read without GDAL, which would retype mixed properties and fill in absent ones when writing."""

import copy
import json
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from geomoat.geometry.paths import Geometries
from geomoat.io import text
from geomoat.io.cells import CellError
from geomoat.io.documents import too_deep
from geomoat.io.geometries import read_geometries
from geomoat.io.source import HEAD_ROWS, Source, TableLayout, plain_columns
from geomoat.io.tables.geoparquet import LON_LAT, reprojected
from geomoat.model.arrays import Ints
from geomoat.model.errors import InputError

_compact = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class JsonSource(Source):
    """The base of formats whose rows are JSON objects. Each object's text is kept, to be written back."""

    path: Path
    texts: pa.Array
    stored: dict[str, tuple[Ints, pa.Array]]
    """For each column, the rows that have it and their values."""

    def read(self, columns: Sequence[str]) -> pa.Table:
        return self._first_rows(len(self.texts), columns)

    def head(self) -> pa.Table:
        table = self._first_rows(min(HEAD_ROWS, len(self.texts)), self.columns)
        return table.select(plain_columns(table.schema))

    def _first_rows(self, count: int, columns: Sequence[str]) -> pa.Table:
        filled = {}
        for name in columns:
            rows, values = self.stored[name]
            places = np.full(count, -1)
            places[rows[rows < count]] = np.flatnonzero(rows < count)
            filled[name] = values.take(pa.array(places, mask=places < 0))
        return pa.table(filled)

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        first = parts[0][0]
        pooled = [(source._texts_for(first), rows) for source, rows in parts]
        for split in {split for _, rows in parts for split in rows}:
            taken = [texts.take(rows[split]) for texts, rows in pooled if split in rows]
            first._save((each for texts in taken for each in texts.to_pylist()), folder, split)

    def write_with(self, columns: Mapping[str, pa.Array], folder: Path, stem: str) -> None:
        pairs = zip(map(json.loads, self.texts.to_pylist()), pa.table(dict(columns)).to_pylist(), strict=True)
        self._save((_compact(self._with_values(record, added)) for record, added in pairs), folder, stem)

    def _texts_for(self, first: Self) -> pa.Array:
        """The objects as they are written into the first input's files."""
        return self.texts

    @abstractmethod
    def _with_values(self, record: dict[str, Any], added: dict[str, Any]) -> dict[str, Any]:
        """The object with more columns."""

    @abstractmethod
    def _save(self, texts: Iterable[str], folder: Path, stem: str) -> None:
        """Write a file of these objects."""

    def _write_text(self, content: str, folder: Path, stem: str) -> None:
        with text.create_file(folder / f"{stem}{text.full_suffix(self.path)}") as file:
            file.write(content.encode())


class GeoJsonSource(JsonSource):
    """A GeoJSON feature collection, or a single feature or geometry."""

    format = "geojson"

    def __init__(self, path: Path, document: dict[str, Any], texts: Sequence[str] = ()) -> None:
        if document["type"] != "FeatureCollection":
            feature = document if document["type"] == "Feature" else {"type": "Feature", "geometry": document}
            crs = {"crs": document["crs"]} if "crs" in document else {}
            document = {"type": "FeatureCollection", "features": [feature], **crs}
        features = document["features"]
        self.path, self.crs = path, _crs_of(document)
        self.envelope = {key: value for key, value in document.items() if key not in ("features", "bbox")}
        self.texts = pa.array(texts or map(_compact, features), pa.large_string())
        self.stored = sparse_columns(map(_properties, features))
        self.stored["geometry"] = np.arange(len(features)), self._wkb(features)
        self.columns, self.layout = tuple(self.stored), TableLayout({"geometry": "geometry", "crs": self.crs})

    @classmethod
    def open(cls, path: Path) -> Self | None:
        suffix = text.format_suffix(path)
        if suffix not in (".geojson", ".json") or not path.is_file():
            return None
        try:
            document = json.loads(b"".join(text.read_blocks(path)))
            is_geojson = suffix == ".geojson" or (isinstance(document, dict) and "type" in document)
            return cls(path, document) if is_geojson else None
        except InputError:
            raise
        except RecursionError as error:
            raise too_deep(path) from error
        except ValueError as error:
            raise InputError(f"{path} is not valid JSON: {error}. Mend it, or export it again as UTF-8.") from error
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a GeoJSON collection of features ({error!r}). Export it again.") from error

    def with_geometries(self, rows: Ints, shapes: Geometries) -> Self:
        """A copy to be written, in which these rows have new geometries."""
        changed, texts = copy.copy(self), self.texts.to_pylist()
        for row, shape in zip(rows, shapes, strict=True):
            feature = {key: value for key, value in json.loads(texts[row]).items() if key != "bbox"}
            texts[row] = _compact(feature | {"geometry": shape.__geo_interface__})
        changed.texts = pa.array(texts, pa.large_string())
        return changed

    def _wkb(self, features: Sequence[dict[str, Any]]) -> pa.Array:
        import shapely

        texts = [_compact(each["geometry"]) if each.get("geometry") else None for each in features]
        try:
            shapes = read_geometries(pa.array(texts, pa.large_string()))
        except CellError as error:
            raise InputError(f"{self.path}, feature {error.row + 1}: {error.complaint}.") from error
        return pa.array(shapely.to_wkb(shapes), pa.binary())

    def _texts_for(self, first: Self) -> pa.Array:
        if first.crs == self.crs:
            return self.texts
        import shapely

        moved = reprojected(pa.record_batch({"geometry": self.stored["geometry"][1]}), "geometry", self.crs, first.crs)
        shapes = shapely.to_geojson(shapely.from_wkb(moved["geometry"].to_numpy(zero_copy_only=False)))
        features = [
            json.loads(each) | {"geometry": json.loads(shape or "null")}
            for each, shape in zip(self.texts.to_pylist(), shapes, strict=True)
        ]
        return pa.array([_compact({key: value for key, value in each.items() if key != "bbox"}) for each in features])

    def _with_values(self, record: dict[str, Any], added: dict[str, Any]) -> dict[str, Any]:
        return record | {"properties": (record.get("properties") or {}) | added}

    def _save(self, texts: Iterable[str], folder: Path, stem: str) -> None:
        envelope = self.envelope | ({"name": stem} if "name" in self.envelope else {})
        self._write_text(
            "".join([_compact(envelope)[:-1], ',"features":[\n', ",\n".join(texts), "\n]}\n"]), folder, stem
        )


def _crs_of(document: Mapping[str, Any]) -> str:
    """The document's CRS. The 2008 specification's `crs` member is still written for layers in metres."""
    if not document.get("crs"):
        return LON_LAT
    named = document["crs"]["properties"]
    name = str(named["name"] if "name" in named else f"EPSG:{named['code']}")
    if name.lower().startswith("urn:ogc:def:crs:"):
        authority, *_, code = name.split(":")[4:]
        return f"{authority}:{code}"
    return name


def _properties(feature: dict[str, Any]) -> dict[str, Any]:
    own_id = {"id": feature["id"]} if "id" in feature else {}
    return own_id | (feature.get("properties") or {})


def sparse_columns(records: Iterable[dict[str, Any]]) -> dict[str, tuple[Ints, pa.Array]]:
    """For each key, the records that have it and their values. OpenStreetMap has many, each in few records."""
    found: dict[str, dict[int, Any]] = defaultdict(dict)
    for row, record in enumerate(records):
        for name, value in record.items():
            found[name][row] = value
    return {name: (np.fromiter(values, int), _as_array(list(values.values()))) for name, values in found.items()}


def _as_array(values: list[Any]) -> pa.Array:
    """Geometries stay JSON text, as do the values of a key that has several types."""
    first = next((value for value in values if value is not None), None)
    if not (isinstance(first, dict) and {"type", "coordinates"} <= first.keys()):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values)
    return pa.array([value if value is None or isinstance(value, str) else _compact(value) for value in values])
