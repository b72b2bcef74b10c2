"""STAC 1.1 documents with the label extension. Links are relative, so that the folder can be moved."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import shapely

from geomoat.io.exporters.layer import GEOMETRY, FeatureLayer
from geomoat.model.arrays import Floats

Document = dict[str, Any]

VERSION = "1.1.0"
COLLECTION = "collection.json"
LABEL = "https://stac-extensions.github.io/label/v1.0.1/schema.json"
GEOJSON = "application/geo+json"
MOST_OUTLINED = 50_000
"""The most footprints whose union is taken for an item's geometry."""


class Period(NamedTuple):
    """A span of time in UTC, with both ends included."""

    start: datetime
    end: datetime

    @classmethod
    def parse(cls, text: str) -> Self:
        """A year, a day or a moment in ISO 8601, or two with a slash between them. Raises ValueError."""
        first, slash, last = text.strip().partition("/")
        if slash:
            return cls.over([cls.parse(first), cls.parse(last)])
        if len(first) == 4:
            days = date(int(first), 1, 1), date(int(first), 12, 31)
        elif len(first) <= 10:
            days = date.fromisoformat(first), date.fromisoformat(first)
        else:
            moment = datetime.fromisoformat(first)
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
            return cls(moment, moment)
        return cls(datetime.combine(days[0], time.min, UTC), datetime.combine(days[1], time(23, 59, 59), UTC))

    @classmethod
    def over(cls, periods: Iterable[Self]) -> Self:
        """The shortest period that contains all of these."""
        starts, ends = zip(*periods, strict=True)
        return cls(min(starts), max(ends))

    def texts(self) -> list[str]:
        return [moment.isoformat().replace("+00:00", "Z") for moment in self]


def label_fields(description: str, properties: Sequence[str], counts: Mapping[str, float]) -> Document:
    """The fields of the label extension. The classes in `counts` are the values of the first property."""
    fields: Document = {"label:description": description, "label:type": "vector", "label:properties": properties}
    if counts:
        fields["label:classes"] = [{"name": properties[0], "classes": list(counts)}]
        overview = [{"name": name, "count": round(count)} for name, count in counts.items()]
        fields["label:overviews"] = [{"property_key": properties[0], "counts": overview}]
    return fields


def item(name: str, layer: FeatureLayer, period: Period, properties: Document, assets: Document) -> Document:
    """A STAC item for a layer. `write_collection` adds its version and links."""
    start, end = period.texts()
    when = {"datetime": start} if start == end else {"datetime": None, "start_datetime": start, "end_datetime": end}
    return {
        "type": "Feature",
        "id": name,
        "geometry": json.loads(shapely.to_geojson(_outline(layer))),
        "bbox": bbox(layer.bounds),
        "properties": when | properties,
        "assets": assets,
    }


def bbox(bounds: Floats) -> list[float]:
    return [*bounds[:, :2].min(axis=0).tolist(), *bounds[:, 2:].max(axis=0).tolist()]


def _outline(layer: FeatureLayer) -> Any:
    """The footprints' union. Their bounding box, where they are very many or of mixed kinds, which STAC forbids."""
    if len(layer.table) <= MOST_OUTLINED:
        shapes = shapely.make_valid(shapely.from_wkb(layer.table[GEOMETRY].to_numpy()))
        union = shapely.simplify(shapely.union_all(shapes), 0)
        if union.geom_type != "GeometryCollection":
            return shapely.orient_polygons(union)
    return shapely.box(*bbox(layer.bounds))


def write_collection(
    fields: Document, items: Sequence[Document], bounds: Floats, period: Period | None, folder: Path
) -> None:
    """Write a collection, and each item in the folder of its id. `fields` needs id, description and stac_extensions."""
    shared = {"stac_version": VERSION, "stac_extensions": fields["stac_extensions"]}
    links = [{"rel": "root", "href": f"./{COLLECTION}", "type": "application/json"}, *fields.get("links", ())]
    up = [
        {"rel": rel, "href": f"../{COLLECTION}", "type": "application/json"} for rel in ("root", "parent", "collection")
    ]
    for each in items:
        name = f"{each['id']}/{each['id']}.json"
        links.append({"rel": "item", "href": f"./{name}", "type": GEOJSON})
        _write(shared | each | {"collection": fields["id"], "links": up}, folder / name)
    extent = {
        "spatial": {"bbox": [bbox(np.asarray(bounds))]},
        "temporal": {"interval": [period.texts() if period else [None, None]]},
    }
    head = {"type": "Collection", **shared, "license": "other"}
    _write(head | fields | {"extent": extent, "links": links}, folder / COLLECTION)


def _write(document: Document, path: Path) -> None:
    path.write_text(json.dumps(document, indent=2) + "\n")
