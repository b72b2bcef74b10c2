"""Writes the tiles of a split, and the files that tell trainers about them."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from geomoat.io import manifest
from geomoat.io.datasets.yolo_config import YoloConfig
from geomoat.io.exporters import export
from geomoat.io.exporters.layer import GEOMETRY, json_counts, layer_of
from geomoat.io.tables.geoparquet import GeometryColumn, with_geo_metadata
from geomoat.model.arrays import DROPPED, Flags, Ints
from geomoat.model.diagnostics import tell
from geomoat.model.outcome import Outcome
from geomoat.model.partition import Partition
from geomoat.model.stages import EXPORTS, OutputOptions
from geomoat.tiling.catalog import TileTable, Tiling, footprints_of, outlines
from geomoat.tiling.contents import label_width, with_progress
from geomoat.tiling.cutting import Labels, Piece, Settings, cut
from geomoat.tiling.images import ImageFormat
from geomoat.tiling.options import TileOptions
from geomoat.tiling.pixels import NO_CLASS
from geomoat.tiling.rasters import Raster, using_rasters


def write_dataset(tiling: Tiling, outcome: Outcome, output: OutputOptions, folder: Path) -> None:
    partition, options = outcome.partition, outcome.request.options(TileOptions)
    assert partition is not None
    with using_rasters():
        images = ImageFormat.of(tiling.grid.rasters, options)
        images = images.fitted(tiling.grid, np.flatnonzero(partition.flags(partition.training)))
        if images.stretch is not None:
            tell(f"Stretched to 0-255 from {', '.join(f'{low:.6g} to {high:.6g}' for low, high in images.stretch)}.")
        values = _mask_values(tiling, options)
        ignore = 255 if max(values, default=0) < 255 else 65_535
        background = NO_CLASS if options.labels_only else 0
        settings = Settings(
            folder.absolute(), images, options.formats, options.yolo_shape, tiling.mask, background, ignore
        )
        names = manifest.split_names(partition)
        files = pc.binary_join_element_wise(names, "/images/", tiling.grid.ids, f".{images.suffix}", "")
        _cut_all(tiling, partition, files, options, settings)
    if partition.folds:
        for name, chosen in partition.subsets().items():
            (folder / f"{name}.txt").write_bytes(
                "".join(f"./{file}\n" for file in files.filter(chosen).to_pylist()).encode()
            )
    if "yolo" in options.formats:
        _write_yolo_config(tiling, images, partition, folder)
    stretch = None if images.stretch is None else images.stretch.tolist()
    rasters = {
        each.name: {"file": Path(each.path.partition("?")[0]).name, "bands": images.bands_of(each)}
        for each in tiling.grid.rasters
    }
    facts: dict[str, Any] = {"rasters": rasters, "stretch": stretch}
    facts |= {"mask_values": values, "ignore": ignore} if "masks" in options.formats else {}
    (folder / "tiling.json").write_text(json.dumps(facts, indent=2) + "\n")
    _write_table(tiling, outcome, partition, folder / "tiles.parquet")
    for name in dict.fromkeys(output.to):
        if name in EXPORTS:
            exact = replace(outcome.catalog, footprints=footprints_of(tiling.grid))
            export(name, replace(outcome, catalog=exact), output, folder)


def _mask_values(tiling: Tiling, options: TileOptions) -> dict[int, str]:
    if tiling.mask is not None:
        return {int(name): name for name in tiling.classes}
    return ({} if options.labels_only else {0: "background"}) | dict(enumerate(tiling.classes, 1))


def _cut_all(tiling: Tiling, partition: Partition, files: pa.Array, options: TileOptions, settings: Settings) -> None:
    kinds = {"images": True, "labels": "yolo" in options.formats, "masks": "masks" in options.formats}
    for split in partition.splits:
        for kind in filter(kinds.get, kinds):
            (settings.folder / split / kind).mkdir(parents=True)
    pieces, splits = tiling.grid.pieces(partition.assignment != DROPPED), manifest.split_names(partition)
    labels = None
    if tiling.objects is not None and tiling.seen is not None:
        labels = Labels(tiling.objects, tiling.seen, np.arange(1, len(tiling.seen.tiles) + 1))
    work = (_piece(tiling, raster, tiles, splits, labels, options) for raster, tiles in pieces)
    subsets: Mapping[str, Flags] = partition.subsets() if "coco" in options.formats else {}
    with ExitStack() as stack:
        coco = {
            name: stack.enter_context(
                _coco_file(tiling, files, np.flatnonzero(chosen), settings.folder / f"{name}.json")
            )
            for name, chosen in subsets.items()
        }
        separators = dict.fromkeys(coco, b"\n")
        answers = with_progress("Cutting tiles", partial(cut, settings), work, len(pieces))
        stack.callback(answers.close)  # no piece may still be writing when the folder is removed
        for texts, (_, tiles) in zip(answers, pieces, strict=True):
            for name, file in coco.items():
                assert texts is not None
                for text in filter(None, texts.filter(subsets[name][tiles]).to_pylist()):
                    file.write(separators[name] + text.encode())
                    separators[name] = b",\n"


def _piece(
    tiling: Tiling, raster: Raster, tiles: Ints, splits: pa.Array, labels: Labels | None, options: TileOptions
) -> Piece:
    grid = tiling.grid
    area = None if tiling.areas is None else tiling.areas[grid.sources[tiles[0]]]
    own = grid.ids.take(tiles).to_pylist(), splits.take(tiles).to_pylist(), grid.windows[tiles]
    if labels is None:
        return Piece(raster, tiles, *own, area, None, 0.0)
    return Piece(raster, tiles, *own, area, labels.of_tiles(tiles), label_width(raster, options))


@contextmanager
def _coco_file(tiling: Tiling, files: pa.Array, tiles: Ints, path: Path) -> Iterator[BinaryIO]:
    """A COCO file that is open within its list of annotations, which may be too long to hold."""
    width, height = (tiling.grid.windows[tiles, 2:] - tiling.grid.windows[tiles, :2]).T
    images = pa.table({"id": tiles + 1, "file_name": files.take(tiles), "width": width, "height": height})
    categories = [{"id": number, "name": name} for number, name in enumerate(tiling.classes, 1)]
    opening = json.dumps({"info": {}, "categories": categories, "images": images.to_pylist(), "annotations": []})
    with path.open("wb") as file:
        file.write(opening.removesuffix("]}").encode())
        yield file
        file.write(b"\n]}\n")


def _write_yolo_config(tiling: Tiling, images: ImageFormat, partition: Partition, folder: Path) -> None:
    """data.yaml, or for each fold a file that names the lists of its images."""
    import yaml

    names, bands = dict(enumerate(tiling.classes)), len(images.bands_of(tiling.grid.rasters[0]))
    channels = {"channels": bands} if images.suffix == "tif" and bands != 3 else {}
    if not partition.folds:
        YoloConfig(names=names, others=channels).write(
            sorted(partition.splits, key=lambda name: name not in partition.training), folder
        )
    others = [name for name in partition.held_out if name not in partition.folds]
    for fold in partition.folds:
        lists = {"train": f"{fold}_train.txt", "val": f"{fold}_test.txt"}
        lists |= {"test": f"{others[-1]}.txt"} if others else {}
        content = yaml.safe_dump(
            {**lists, "nc": len(names), "names": names, **channels}, allow_unicode=True, sort_keys=False
        )
        (folder / f"{fold}.yaml").write_text(content, "utf-8")


def _write_table(tiling: Tiling, outcome: Outcome, partition: Partition, path: Path) -> None:
    table, own = manifest.manifest(outcome.catalog, partition).drop_columns("group"), TileTable(tiling.grid).table
    for name in own.column_names[1:]:
        table = table.append_column(name, own[name])
    if tiling.classes:
        table = table.append_column("class_counts", json_counts(outcome.catalog))
    shapes, crs = outlines(tiling.grid)
    table = layer_of(table, [shapes]).table
    pq.write_table(table.cast(with_geo_metadata(table.schema, GeometryColumn(GEOMETRY, "wkb", crs))), path)
