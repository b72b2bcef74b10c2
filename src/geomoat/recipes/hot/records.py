"""The rows that a HOT build publishes: which tiles are kept, and their columns, with chips and masks embedded."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
import pyarrow as pa

from geomoat.io.datasets.documents import read_document
from geomoat.io.tables.hub_features import IMAGE, embed_images, with_image_features
from geomoat.model.diagnostics import joined, listing, option
from geomoat.model.errors import InfeasibleError, InputError
from geomoat.recipes.hot import tiles
from geomoat.recipes.hot.build import HotBuild
from geomoat.recipes.hot.splits_file import Splits

BATCH_TILES = 64
SCHEMA = with_image_features(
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
            f"There are labels but no chip for {len(missing):,} of {len(build.tiles):,} tiles: {listing(missing, 3)}. "
            "Download the chips, or remove those tiles' labels."
        )


def batches(build: HotBuild) -> Iterator[pa.RecordBatch]:
    check_chips(build)
    plain = build.read([name for name in SCHEMA.names if name in build.columns])
    for start in range(0, len(build.tiles), BATCH_TILES):
        batch = build.tiles[start : start + BATCH_TILES]
        columns = {
            "image": embed_images([tile.chip for tile in batch]),
            "mask": embed_images([tile.mask if tile.mask.is_file() else None for tile in batch]),
            "label_geojson": [json.dumps(read_document(tile.labels)) for tile in batch],
        }
        yield pa.RecordBatch.from_pydict(columns | plain.slice(start, len(batch)).to_pydict(), SCHEMA)


def published_splits(build: HotBuild, splits: Splits, negative_ratio: float | None) -> pa.Array:
    """The split of each of the build's rows, or null for a row that is not published."""
    names = [splits.tiles.get(tile.id) for tile in build.tiles]
    if negative_ratio is not None:
        for row in _surplus(build, names, Fraction(str(negative_ratio))):
            names[row] = None
        if emptied := sorted(set(splits.tiles.values()).difference(names)):
            raise InfeasibleError(
                f"negative_ratio: {negative_ratio:g} leaves no tile in {joined(emptied)}, where none has a label. "
                f"Raise it or remove it from the config, or split again with another {option('seed')}."
            )
    return pa.array(names, pa.string())


def _surplus(build: HotBuild, names: list[str | None], ratio: Fraction) -> list[int]:
    """Each project's empty tiles beyond its limit. Every split keeps the same share of its own, chosen by hash."""
    labelled, empty = Counter[int](), dict[int, list[int]]()
    for row, features in enumerate(build.read(["num_features"])[0].to_pylist()):
        project = build.tiles[row].project.id
        if names[row] and features:
            labelled[project] += 1
        elif names[row]:
            empty.setdefault(project, []).append(row)
    surplus = []
    for project, rows in empty.items():
        rows.sort(key=lambda row: (names[row], hashlib.sha256(build.tiles[row].id.encode()).digest()))
        kept = min(len(rows), int(ratio * labelled[project]))
        evenly_spaced = (2 * np.arange(kept) + 1) * len(rows) // max(1, 2 * kept)
        surplus += np.delete(rows, evenly_spaced).tolist()
    return surplus
