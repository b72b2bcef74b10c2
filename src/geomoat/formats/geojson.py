"""GeoJSON. It is read without GDAL, which would retype mixed properties and fill in absent ones when writing."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from geomoat.arrays import Ints
from geomoat.errors import InputError
from geomoat.formats.geoparquet import LON_LAT, reprojected
from geomoat.formats.source import HEAD_ROWS, Layout, Source, plain_columns
from geomoat.settings.documents import read_json

_compact = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class GeoJsonSource(Source):
    format = "geojson"
    path: Path

    def __init__(self, path: Path, document: dict[str, Any]) -> None:
        if document["type"] != "FeatureCollection":
            feature = document if document["type"] == "Feature" else {"type": "Feature", "geometry": document}
            document = {"type": "FeatureCollection", "features": [feature]} | {
                key: document[key] for key in {"crs"} & document.keys()
            }
        features = document["features"]
        self.path, self.crs = path, _crs_of(document)
        self.envelope = {key: value for key, value in document.items() if key not in ("features", "bbox")}
        self.features = pa.array(map(_compact, features), pa.large_string())
        self.stored = _properties(features) | {"geometry": (np.arange(len(features)), self._wkb(features))}
        self.columns, self.layout = tuple(self.stored), Layout({"geometry": "geometry", "crs": self.crs})

    @classmethod
    def open(cls, path: Path) -> Self | None:
        suffix = path.suffix.lower()
        if suffix not in (".geojson", ".json") or not path.is_file():
            return None
        try:
            document = read_json(path)
            is_meant = suffix == ".geojson" or (isinstance(document, dict) and "type" in document)
            return cls(path, document) if is_meant else None
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} cannot be read as JSON: {error}. Export it again, in UTF-8.") from error
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a GeoJSON collection of features ({error!r}). Export it again.") from error

    def _wkb(self, features: Sequence[dict[str, Any]]) -> pa.Array:
        import shapely

        texts = np.array([_compact(each["geometry"]) if each.get("geometry") else None for each in features], object)
        shapes = shapely.from_geojson(texts, on_invalid="ignore")
        if (unreadable := shapely.is_missing(shapes) & texts.astype(bool)).any():
            raise InputError(
                f"{self.path}, feature {unreadable.argmax() + 1}: {texts[unreadable.argmax()][:60]!r} is not a whole "
                "geometry. Correct it; a ring must end where it starts."
            )
        return pa.array(shapely.to_wkb(shapes), pa.binary())

    def read(self, columns: Sequence[str]) -> pa.Table:
        return self._first(len(self.features), columns)

    def head(self) -> pa.Table:
        table = self._first(min(HEAD_ROWS, len(self.features)), self.columns)
        return table.select(plain_columns(table.schema))

    def _first(self, count: int, columns: Sequence[str]) -> pa.Table:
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
        pooled = [(source._features_in(first.crs), rows) for source, rows in parts]
        for split in {split for _, rows in parts for split in rows}:
            taken = [features.take(rows[split]) for features, rows in pooled if split in rows]
            first._save((text for features in taken for text in features.to_pylist()), folder, split)

    def _features_in(self, crs: str) -> pa.Array:
        if crs == self.crs:
            return self.features
        import shapely

        moved = reprojected(pa.record_batch({"geometry": self.stored["geometry"][1]}), "geometry", self.crs, crs)
        shapes = shapely.to_geojson(shapely.from_wkb(moved["geometry"].to_numpy(zero_copy_only=False)))
        features = [
            json.loads(text) | {"geometry": json.loads(shape or "null")}
            for text, shape in zip(self.features.to_pylist(), shapes, strict=True)
        ]
        return pa.array([_compact({key: value for key, value in each.items() if key != "bbox"}) for each in features])

    def write_with(self, columns: Mapping[str, pa.Array], folder: Path, stem: str) -> None:
        pairs = zip(map(json.loads, self.features.to_pylist()), pa.table(dict(columns)).to_pylist(), strict=True)
        self._save(
            (_compact(each | {"properties": (each.get("properties") or {}) | added}) for each, added in pairs),
            folder,
            stem,
        )

    def _save(self, features: Iterable[str], folder: Path, stem: str) -> None:
        envelope = self.envelope | ({"name": stem} if "name" in self.envelope else {})
        with (folder / f"{stem}{self.path.suffix.lower()}").open("w", encoding="utf-8", newline="") as file:
            file.writelines([_compact(envelope)[:-1], ',"features":[\n', ",\n".join(features), "\n]}\n"])


def _crs_of(document: Mapping[str, Any]) -> str:
    """The 2008 specification's `crs` member is still written for layers in metres."""
    if not document.get("crs"):
        return LON_LAT
    named = document["crs"]["properties"]
    name = str(named["name"] if "name" in named else f"EPSG:{named['code']}")
    if name.lower().startswith("urn:ogc:def:crs:"):
        authority, *_, code = name.split(":")[4:]
        return f"{authority}:{code}"
    return name


def _properties(features: Sequence[dict[str, Any]]) -> dict[str, tuple[Ints, pa.Array]]:
    """For each property, the features that have it and their values. OpenStreetMap has many, each in few features."""
    found: dict[str, dict[int, Any]] = defaultdict(dict)
    for row, feature in enumerate(features):
        own_id = {"id": feature["id"]} if "id" in feature else {}
        for name, value in (own_id | (feature.get("properties") or {})).items():
            found[name][row] = value
    return {name: (np.fromiter(values, int), _column(list(values.values()))) for name, values in found.items()}


def _column(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):  # a property may have any type in each feature
        return pa.array([value if value is None or isinstance(value, str) else _compact(value) for value in values])
