"""Small datasets in the trainers' formats, and ways to look at them."""

import csv
import json
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image

from geomoat.io.formats import open_source

CLASSES = ["car", "tree", "épicéa"]


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def picture(path, seed=None):
    """An image that is like no other, unless they have the same seed."""
    random = np.random.default_rng(zlib.crc32(str(path).encode()) if seed is None else seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(random.integers(0, 255, (16, 16, 3), np.uint8)).save(path)
    return path


def raster(path, pixels=None, transform=None, crs="EPSG:32617", **options):
    pixels = np.zeros((1, 10, 10), np.uint8) if pixels is None else pixels
    path.parent.mkdir(parents=True, exist_ok=True)
    bands, height, width = pixels.shape
    transform = rasterio.Affine(1, 0, 500_000, 0, -1, 3_000_000) if transform is None else transform
    with rasterio.open(path, "w", None, width, height, bands, crs, transform, pixels.dtype, **options) as file:
        file.write(pixels)
    return path


def chip(path, east, crs="EPSG:32617"):
    """A square of 10 m."""
    return raster(path, transform=rasterio.Affine(1, 0, 500_000 + east, 0, -1, 3_000_000), crs=crs)


def classes_of(number):
    """Every fourth image is empty."""
    return [(number + k) % len(CLASSES) for k in range(number % 4)]


def coco(numbers, name="img_{}.png"):
    """Its ids start at 0 whatever the numbers, as in Roboflow's files."""
    objects = [(at, kind) for at, number in enumerate(numbers) for kind in classes_of(number)]
    return {
        "info": {"description": "généré"},
        "images": [
            {"id": at, "file_name": name.format(n), "width": 16, "height": 16, "site": f"s{n // 2}", "extra": [n]}
            for at, n in enumerate(numbers)
        ],
        "annotations": [
            {"id": at, "image_id": image, "category_id": kind, "bbox": [1, 2, 3.5, 4], "iscrowd": 0, "x": {"y": None}}
            for at, (image, kind) in enumerate(objects)
        ],
        "categories": [
            {"id": at, "name": name, "supercategory": "plant" if at else "thing", "colour": "red"}
            for at, name in enumerate([*CLASSES, "unused"])
        ],
        "weather": [{"image_id": at, "sky": n} for at, n in enumerate(numbers)],
    }


def write_json(path, document):
    return put(path, json.dumps(document))


def yolo_labels(number, coordinates="0.5 0.5 0.25 0.25"):
    return "".join(f"{kind} {coordinates}\n" for kind in classes_of(number))


def yolo(root, coordinates="0.5 0.5 0.25 0.25", images="images/{}", labels="labels/{}"):
    """Images 0 to 15 in train and 16 to 19 in val. Image 0 has no label file, and image 4 an empty one."""
    for number in range(20):
        split = "train" if number < 16 else "val"
        picture(root / images.format(split) / f"img_{number}.png")
        if number:
            put(root / labels.format(split) / f"img_{number}.txt", yolo_labels(number, coordinates))
    folders = "".join(f"{split}: {images.format(split)}\n" for split in ("train", "val"))
    put(root / "data.yaml", f"{folders}names: [{', '.join(CLASSES)}]\nflip_idx: [0, 1]\ndownload: get.sh\n")
    return root


def voc_xml(number):
    box = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>8</xmax><ymax>9</ymax></bndbox>"
    objects = "".join(
        f"<object><name>{CLASSES[kind]}</name><difficult>{at % 2}</difficult>{box}"
        "<part><name>leaf</name></part></object>\n"
        for at, kind in enumerate(classes_of(number))
    )
    size = "<size><width>16</width><height>16</height></size>"
    return f"<annotation>\n<filename>img_{number}.png</filename>{size}<pilot>é</pilot>\n{objects}</annotation>\n"


def voc(root):
    for number in range(20):
        picture(root / "JPEGImages" / f"img_{number}.png")
        put(root / "Annotations" / f"img_{number}.xml", voc_xml(number))
    for split, numbers in {
        "train": range(12),
        "val": range(12, 16),
        "trainval": range(16),
        "test": range(16, 20),
    }.items():
        put(root / "ImageSets" / "Main" / f"{split}.txt", "".join(f"img_{number}\n" for number in numbers))
    put(root / "ImageSets" / "Main" / "car_train.txt", "img_0 -1\n")
    return root


def rows(path, *columns):
    table = open_source(path).read(columns or ["filename", "class"])
    return Counter(zip(*table.to_pydict().values(), strict=True))


def expected_rows(name, numbers=range(20)):
    return Counter((name(n), kind) for n in numbers for kind in [CLASSES[k] for k in classes_of(n)] or [None])


def manifest(folder="splits"):
    """The ids in each split."""
    splits = {}
    with (Path(folder) / "split_manifest.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            splits.setdefault(row["split"], set()).add(row["id"])
    return splits


def split(cli, *arguments):
    run = cli("split", *arguments, "--no-report")
    assert run.status == 0, run.err
    return manifest()


def audit(cli, *arguments):
    return cli("audit", *arguments, "--no-report")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
