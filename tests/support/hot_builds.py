"""Builds as HOT's hot-oam-dataset leaves them."""

import io
import json
import math

import numpy as np
from PIL import Image

ZOOM = 19
X, Y = 386000, 220000
"""Tiles here are 67.7 m across."""


def tile_id(x, y):
    return f"OAM-{X + x}-{Y + y}-{ZOOM}"


def bounds(tile):
    x, y, zoom = map(int, tile.split("-")[1:])
    west, east = (360 * column / 2**zoom - 180 for column in (x, x + 1))
    north, south = (math.degrees(math.atan(math.sinh(math.pi - math.tau * row / 2**zoom))) for row in (y, y + 1))
    return west, south, east, north


def colour(tile, project):
    x, y, _ = map(int, tile.split("-")[1:])
    return x % 256, y % 256, project % 256


def picture(fill, kind="TIFF"):
    content = io.BytesIO()
    Image.new("RGB", (8, 8), fill).save(content, kind)
    return content.getvalue()


def feature(tile, osm_id, kind, osm_type="way"):
    west, south, east, north = bounds(tile)
    point = {"type": "Point", "coordinates": [(west + east) / 2, (south + north) / 2]}
    properties = {"osm_id": osm_id, "osm_type": osm_type, "tags": {"building": kind}}
    return {"type": "Feature", "properties": properties, "geometry": point}


def write_project(build, project, labels, **metadata):
    """`labels` gives each tile's features. Tiles in even columns have a mask."""
    folder = build / f"project_{project}"
    for name in ("chips", "masks", "labels"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    facts = {"project_id": project, "name": f"Town {project}", "feature_type": "building", "country": ["Nepal"]}
    facts |= {"organisation": "HOT", "created": "2024-03-01T10:20:30.5Z", "zoom": ZOOM}
    (folder / "metadata.json").write_text(json.dumps(facts | metadata))
    (folder / "labels" / "osm-result.geojson").write_text('{"type": "FeatureCollection", "features": []}')
    for tile, features in labels.items():
        (folder / "labels" / f"{tile}.geojson").write_text(
            json.dumps({"type": "FeatureCollection", "features": features})
        )
        (folder / "chips" / f"{tile}.tif").write_bytes(picture(colour(tile, project)))
        if colour(tile, project)[0] % 2 == 0:
            (folder / "masks" / f"{tile}.tif").write_bytes(picture((1, 1, 1)))


def town(left, columns, rows, seed):
    """Houses and sheds, a third of the tiles empty, and a long building across every fourth pair of tiles."""
    random, labels = np.random.default_rng(seed), {}
    for x in range(left, left + columns):
        for y in range(rows):
            tile, number = tile_id(x, y), (x * 1000 + y) * 10
            kinds = random.choice(["house", "shed"], random.integers(3), p=[0.7, 0.3]).tolist()
            labels[tile] = [feature(tile, number + at, kind) for at, kind in enumerate(kinds)]
            if y % 4 == 0:
                labels[tile].append(feature(tile, (x // 2 * 1000 + y) * 10 + 9, "school"))
    return labels


def two_towns(build):
    """Projects 1 and 2 share two columns of tiles."""
    write_project(build, 1, town(0, 14, 12, 1))
    write_project(build, 2, town(12, 14, 12, 2))
    return build
