"""Small inputs for tests of output folders, and ways to read those back."""

import csv
from pathlib import Path

import numpy as np
import shapely

STEP = 0.001
"""Tiles are this many degrees wide: about 111 m at the equator, where they lie."""


def save(path, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def rows_of(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def splits_in(folder, column="split"):
    return {row["id"]: row[column] for row in rows_of(Path(folder, "split_manifest.csv"))}


def listing(splits):
    return [{"id": id, "split": split} for id, split in splits.items()]


def contents(folder):
    """Every file's bytes, by its name in the folder."""
    files = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def boxes(images=30):
    """Two objects in each image, without locations."""
    return [
        {"filename": f"{n // 2:04}.jpg", "class": "abc"[n * n % 7 % 3], "xmin": f"{n}.50"} for n in range(2 * images)
    ]


def tile(x, y=0, id=None, **more):
    sides = {"bbox_west": x, "bbox_south": y, "bbox_east": x + 1, "bbox_north": y + 1}
    return {"tile_id": id or f"t{x}_{y}", **{name: round(side * STEP, 6) for name, side in sides.items()}, **more}


def town(width=12, height=12, seed=0):
    rng = np.random.default_rng(seed)
    return [
        tile(x, y, n_house=rng.poisson(1 + x / 4), n_tree=rng.poisson(1 + y / 4))
        for x in range(width)
        for y in range(height)
    ]


def shapes_of(tiles):
    return shapely.box(*([each[f"bbox_{side}"] for each in tiles] for side in ("west", "south", "east", "north")))


def labels_of(tiles, splits):
    return np.array([{"dropped": -1, "train": 0, "val": 1, "test": 2}[splits[each["tile_id"]]] for each in tiles])
