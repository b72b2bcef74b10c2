"""Small inputs in several formats. Each function fills a new folder, and returns the path to give as the input."""

import geopandas as gpd
import pyarrow as pa
import pyarrow.parquet as pq

from support.hot_builds import town as hot_town
from support.hot_builds import write_project
from support.output_folders import save, shapes_of, town
from support.trainer_datasets import coco, picture, write_json


def coco_folder(root):
    for number in range(20):
        picture(root / "images" / f"img_{number}.png")
    return write_json(root / "all.json", coco(range(20)))


def class_folders(root):
    for number in range(20):
        picture(root / ("oak", "fir")[number % 2] / f"img_{number}.png")
    return root


def hot_build(root):
    write_project(root, 1, hot_town(0, 8, 6, 0))
    return root


def table(suffix):
    def make(root):
        tiles, path = town(8, 6), root / f"tiles{suffix}"
        root.mkdir()
        if suffix == ".csv":
            save(path, tiles)
        elif suffix == ".parquet":
            pq.write_table(pa.Table.from_pylist(tiles), path)
        else:
            gpd.GeoDataFrame({"id": range(len(tiles))}, geometry=shapes_of(tiles), crs=4326).to_file(path)
        return path

    return make
