"""HOT's published parquet: one file, or a Hugging Face folder that is already in splits."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from geomoat.compute.workers import on_workers
from geomoat.io.cells import as_numbers, as_text
from geomoat.io.datasets.hub import HubFolder
from geomoat.io.storage import Stored
from geomoat.io.tables.parquet import ParquetSource, open_parquet
from geomoat.model.arrays import Ints
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError
from geomoat.recipes.hot import tiles

LABELS = "label_geojson"
_REQUIRED = {"tile_id", "project_id", "class_counts", *tiles.BBOX}
_BATCH_TILES = 256


class HotParquet(ParquetSource):
    """HOT's table as it is stored, with unknown boxes filled in and a column of each tile's features."""

    format = "HOT parquet"

    def __init__(self, stored: ParquetSource) -> None:
        self.stored = stored
        self.path, self.shards, self.schema, self.geometry = stored.path, stored.shards, stored.schema, None
        self.sizes, self.partitions = stored.sizes, stored.partitions
        features = {"feature_id": tiles.OSM_FEATURES} if LABELS in stored.columns else {}
        self.columns = (*stored.columns, *features.values())
        split = {name: value for name, value in stored.layout.options.items() if name == "split_column"}
        if "split" in stored.columns:
            split.setdefault("split_column", "split")
        self.layout = replace(stored.layout, options=tiles.OPTIONS | features | split, known=True)

    @classmethod
    def open(cls, path: Path) -> Self | None:
        folders = ("", "data/", "parquet/", "*=*/**/")
        shards = (shard for folder in folders for shard in sorted(path.glob(f"{folder}*.parquet")))
        first = ParquetSource.open(next(shards, path))
        if first is None or not cls.fits(first):
            return None
        stored = HubFolder.open(path) if path.is_dir() else first
        return cls(stored) if stored else None

    @staticmethod
    def fits(stored: ParquetSource) -> bool:
        return _REQUIRED.issubset(stored.schema.names)

    def piece(self, number: int, rows: slice) -> Self:
        return type(self)(self.stored.piece(number, rows))

    def read(self, columns: Sequence[str]) -> pa.Table:
        own: dict[str, Any] = self._boxes() if set(columns) & set(tiles.BBOX) else {}
        if tiles.OSM_FEATURES in columns:
            own[tiles.OSM_FEATURES] = pa.chunked_array(
                chain(*on_workers(_features, self.shards)), pa.list_(pa.string())
            )
        stored = self.stored.read([name for name in columns if name not in own] or ["tile_id"])
        return pa.table({name: own[name] if name in own else stored[name] for name in columns})

    def _boxes(self) -> dict[str, Any]:
        """The bounding-box columns. Four zeros mean unknown, and then the tile id gives the box."""
        table = self.stored.read(["tile_id", *tiles.BBOX])
        boxes = np.array([as_numbers(table[name]) for name in tiles.BBOX])
        if (unknown := ~np.nan_to_num(boxes).any(axis=0)).any():
            boxes[:, unknown] = list(tiles.bbox_columns(as_text(table["tile_id"]).filter(unknown), self).values())
        return dict(zip(tiles.BBOX, boxes, strict=True))

    def batches(self) -> Iterator[pa.RecordBatch]:
        return self.stored.batches()

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        stored = [(source.stored, rows) for source, rows in parts]
        type(stored[0][0]).write(stored, folder, copy=copy)


def _features(shard: Stored) -> list[pa.Array]:
    """The OSM ids of the features on each tile of a shard, in batches."""
    chunks = []
    with open_parquet(shard) as file:
        for batch in file.iter_batches(_BATCH_TILES, columns=["tile_id", LABELS], use_threads=False):
            names = [_osm_names(row.get(LABELS), row["tile_id"], shard) for row in batch.to_pylist()]
            chunks.append(pa.array(names, pa.list_(pa.string())))
    return chunks


def _osm_names(text: str | None, tile: str, shard: object) -> list[str]:
    origin = f"The {LABELS} of {tile} in {shard}"
    try:
        collection = json.loads(text) if text else None
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{origin} is not JSON ({error}). Mend it, or pass {option('feature_id', 'none')}.") from error
    return tiles.osm_names(tiles.features_of(collection, origin), origin) if collection else []
