"""HOT's STAC layout: a collection with an item for each project."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely

from geomoat.io.datasets.documents import Record, as_text, geometries, read_document, record
from geomoat.io.exporters import card, geoparquet
from geomoat.io.exporters import stac_documents as documents
from geomoat.io.exporters.layer import FeatureLayer, layer_of
from geomoat.io.exporters.stac_documents import Document, Period
from geomoat.model.errors import InputError
from geomoat.recipes.hot.build import HotBuild, Project, Tile
from geomoat.recipes.hot.card import title_of
from geomoat.recipes.hot.config import OPENAERIALMAP, HotConfig
from geomoat.recipes.hot.tiles import BBOX, SPLITS, features_of

STAC = "stac"
_TILE_COLUMNS = ("tile_id", "project_id", "num_features", "class_counts")
_LABEL_COLUMNS = ("tile_id", "split", "class", "osm_type", "osm_id", "tags")
TILES_AT_ONCE = 256
_ASSETS = {
    "labels": {"href": "./labels.geojson", "type": documents.GEOJSON, "roles": ["labels", "labels-vector"]},
    "labels_parquet": {"href": "./labels.parquet", "type": geoparquet.MEDIA_TYPE, "roles": ["labels", "labels-vector"]},
    "tiles": {"href": "./tiles.parquet", "type": geoparquet.MEDIA_TYPE, "roles": ["data"]},
}


def creation_date(project: Project) -> Period:
    """The date of a project's creation, which its STAC item needs."""
    try:
        return Period.parse(project.text("created") or "")
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"A STAC item needs a date, and {project.folder / 'metadata.json'} has none. "
            'Add one in this form: "created": "2024-05-31T12:00:00Z".'
        ) from error


def write_catalogue(build: HotBuild, published: pa.Array, config: HotConfig, folder: Path) -> None:
    """Write the STAC collection. `published` is the split of each of the build's rows, or null to leave it out."""
    table = build.read([*_TILE_COLUMNS, *BBOX]).add_column(1, "split", published)
    layer = layer_of(table.drop_columns(list(BBOX)), [shapely.box(*(table[side].to_numpy() for side in BBOX))])
    kept, projects = np.asarray(table["split"].is_valid()), table["project_id"].to_numpy()
    items, periods = [], []
    for project in build.projects:
        if (chosen := kept & (projects == project.id)).any():
            tiles = [build.tiles[row] for row in np.flatnonzero(chosen)]
            items.append(_project_item(project, tiles, layer.filter(chosen), config, folder / STAC))
            periods.append(creation_date(project))
    title, texts = title_of(build, config), config.card
    credits = {"Imagery": OPENAERIALMAP, "Labels": config.label_source}
    fields = {
        "id": str(texts.get("repo_id") or title).replace("/", "-"),
        "title": title,
        "description": card.escape(texts.get("summary") or title),
        "stac_extensions": [documents.LABEL],
        **({"version": config.dataset_version} if config.dataset_version else {}),
        "license": config.label_source.license,
        "providers": [
            {"name": each.name, "description": card.escape(f"{part} © {each.attribution}"), "roles": ["licensor"]}
            for part, each in credits.items()
        ],
        "links": [
            {
                "rel": "license",
                "href": f"https://spdx.org/licenses/{each.license}.html",
                "title": f"{part}: {each.license}",
            }
            for part, each in credits.items()
        ],
    }
    documents.write_collection(fields, items, layer.bounds[kept], Period.over(periods), folder / STAC)


def _project_item(
    project: Project, tiles: Sequence[Tile], layer: FeatureLayer, config: HotConfig, stac: Path
) -> Document:
    """Write a project's assets, and return its STAC item."""
    name = f"project-{project.id}"
    (stac / name).mkdir(parents=True)
    geoparquet.write_geoparquet(layer, stac / name / "tiles.parquet")
    splits = layer.table["split"].to_pylist()
    counts, sizes = _write_labels(tiles, splits, stac / name), Counter(splits)
    source, tag = config.label_source.name, project.text("feature_type")
    description = card.escape(f"{source} features by their {tag} tag, cut to tiles.")
    properties = {
        "title": project.text("name") or name,
        **documents.label_fields(description, ["class"], dict(sorted(counts.items()))),
        **({"label:tasks": config.tasks} if config.tasks else {}),
        **{f"dataset:tiles_{split}": sizes[split] for split in SPLITS},
    }
    return documents.item(name, layer, creation_date(project), properties, _ASSETS)


def _write_labels(tiles: Sequence[Tile], splits: Sequence[str], folder: Path) -> Counter[str]:
    """Write the tiles' features as GeoJSON and as GeoParquet. Returns the count of each class."""
    tables, shapes, separator = [], [], "\n"
    with (folder / "labels.geojson").open("w") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for start in range(0, len(tiles), TILES_AT_ONCE):
            some = range(len(tiles))[start : start + TILES_AT_ONCE]
            by_file = {tiles[each].labels: list(_features(tiles[each], splits[each])) for each in some}
            features = list(chain.from_iterable(by_file.values()))
            for feature in features:
                file.write(separator + json.dumps(feature))
                separator = ",\n"
            columns = {key: [_text(each["properties"].get(key)) for each in features] for key in _LABEL_COLUMNS}
            tables.append(pa.table(columns, pa.schema(dict.fromkeys(_LABEL_COLUMNS, pa.string()))))
            shapes.append(geometries(by_file))
        file.write("\n]}\n")
    table = pa.concat_tables(tables)
    layer = layer_of(table, (shapely.from_wkb(wkb.to_numpy(zero_copy_only=False)) for wkb in shapes))
    geoparquet.write_geoparquet(layer, folder / "labels.parquet")
    return Counter(table["class"].to_pylist())


def _features(tile: Tile, split: str) -> Iterator[Record]:
    path = tile.labels
    for feature in features_of(read_document(path), path):
        added = {"tile_id": tile.id, "split": split, "class": tile.project.class_of(feature, path)}
        yield feature | {"properties": record(feature, "properties", path) | added}


def _text(value: object) -> str | None:
    return json.dumps(value) if isinstance(value, dict) else as_text(value)
