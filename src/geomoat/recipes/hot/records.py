"""A build's tiles as the rows of HOT's parquet, with chips and masks embedded."""

import json
from collections.abc import Iterator

import pyarrow as pa

from geomoat.io.datasets.documents import read_document
from geomoat.io.tables.embedded import IMAGE, declaring_images, embedded
from geomoat.model.diagnostics import listing
from geomoat.model.errors import InputError
from geomoat.recipes.hot import tiles
from geomoat.recipes.hot.build import HotBuild

BATCH_TILES = 64
SCHEMA = declaring_images(
    pa.schema(
        {"image": IMAGE, "mask": IMAGE, "tile_id": pa.string()}
        | dict.fromkeys(("tile_x", "tile_y", "tile_z", "project_id"), pa.int32())
        | dict.fromkeys(tiles.PROJECT_FIELDS, pa.string())
        | {"num_features": pa.int32(), "class_counts": pa.string(), "label_geojson": pa.large_string()}
        | dict.fromkeys(tiles.BBOX, pa.float64())
    ),
    ("image", "mask"),
)


def check_chips(build: HotBuild) -> None:
    """Refuse a build in which a tile has labels but no chip."""
    if missing := [tile.chip for tile in build.tiles if not tile.chip.is_file()]:
        raise InputError(
            f"{len(missing):,} of {len(build.tiles):,} tiles have labels but no chip: {listing(missing, 3)}. "
            "Download the chips, or remove those tiles' labels."
        )


def batches(build: HotBuild) -> Iterator[pa.RecordBatch]:
    check_chips(build)
    plain = build.read([name for name in SCHEMA.names if name in build.columns])
    for start in range(0, len(build.tiles), BATCH_TILES):
        batch = build.tiles[start : start + BATCH_TILES]
        columns = {
            "image": embedded([tile.chip for tile in batch]),
            "mask": embedded([tile.mask if tile.mask.is_file() else None for tile in batch]),
            "label_geojson": [json.dumps(read_document(tile.labels)) for tile in batch],
        }
        yield pa.RecordBatch.from_pydict(columns | plain.slice(start, len(batch)).to_pydict(), SCHEMA)
