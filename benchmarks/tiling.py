"""Time and peak memory of `geomoat tile`, beside a loop over windows and SAHI, each in a process of its own.

python -m benchmarks tiling                                              16,384 pixels square, 30,000 labels
python -m benchmarks tiling --side 50000 --labels 1000000 --to coco --alone
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

TILE, STEP, TEXTURE, PIXEL_M, CRS = 512, 384, 2048, 0.1, "EPSG:32633"
WEST, NORTH = 500_000, 5_000_000
LARGEST_FILE = 20_000
"""A larger raster is a VRT that repeats one file, and SAHI, which holds the whole image, is not run."""
CLASSES = ["house", "pool", "tree"]


def write_inputs(folder, side, count):
    import geopandas
    import numpy as np
    import rasterio
    import shapely
    from scipy.ndimage import gaussian_filter

    random, stored = np.random.default_rng(0), side if side <= LARGEST_FILE else 4 * TEXTURE
    texture = gaussian_filter(random.normal(size=(3, TEXTURE, TEXTURE)), (0, 4, 4))
    texture = (128 + 40 * texture / texture.std()).clip(1, 255).astype("u1")
    transform = rasterio.Affine(PIXEL_M, 0, WEST, 0, -PIXEL_M, NORTH)
    profile = {"width": stored, "height": stored, "count": 3, "dtype": "uint8", "crs": CRS, "transform": transform}
    with rasterio.open(folder / "ortho.tif", "w", tiled=True, compress="deflate", zlevel=1, **profile) as file:
        for top in range(0, stored, TEXTURE):
            for left in range(0, stored, TEXTURE):
                part = texture[:, : stored - top, : stored - left]
                file.write(part, window=((top, top + part.shape[1]), (left, left + part.shape[2])))
    if stored < side:
        (folder / "ortho.vrt").write_text(repeated("ortho.tif", stored, side))
    centres, radii = random.uniform(50, side - 50, (count, 2)), random.uniform(10, 40, count)
    outlines = shapely.buffer(shapely.points(centres), radii, quad_segs=3)
    classes = random.choice(len(CLASSES), count, p=(0.3, 0.02, 0.68))
    placed = shapely.transform(outlines, lambda xy: xy * (PIXEL_M, -PIXEL_M) + (WEST, NORTH))
    layer = geopandas.GeoDataFrame({"class": np.array(CLASSES)[classes]}, geometry=placed, crs=CRS)
    layer.to_crs(4326).to_file(folder / "labels.gpkg", SPATIAL_INDEX="NO")
    if stored == side:
        rings = shapely.get_coordinates(outlines).reshape(count, -1).tolist()
        boxes = np.c_[centres - radii[:, None], 2 * radii, 2 * radii].tolist()
        annotations = [
            {"id": at, "image_id": 1, "category_id": code, "bbox": box, "segmentation": [ring], "area": 0, "iscrowd": 0}
            for at, (code, box, ring) in enumerate(zip(classes.tolist(), boxes, rings, strict=True))
        ]
        images = [{"id": 1, "file_name": "ortho.tif", "width": side, "height": side}]
        categories = [{"id": code, "name": name} for code, name in enumerate(CLASSES)]
        coco = {"images": images, "categories": categories, "annotations": annotations}
        (folder / "labels.json").write_text(json.dumps(coco))


def repeated(file, stored, side):
    """A VRT that is covered with copies of a square file."""
    size, starts = f'xSize="{stored}" ySize="{stored}"', range(0, side, stored)
    bands = (
        f'<VRTRasterBand dataType="Byte" band="{band}">'
        + "".join(
            f'<SimpleSource><SourceFilename relativeToVRT="1">{file}</SourceFilename><SourceBand>{band}</SourceBand>'
            f'<SrcRect xOff="0" yOff="0" {size}/><DstRect xOff="{left}" yOff="{top}" {size}/></SimpleSource>'
            for top in starts
            for left in starts
        )
        + "</VRTRasterBand>"
        for band in (1, 2, 3)
    )
    return (
        f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}"><SRS>{CRS}</SRS>'
        f"<GeoTransform>{WEST},{PIXEL_M},0,{NORTH},0,{-PIXEL_M}</GeoTransform>{''.join(bands)}</VRTDataset>"
    )


def raster_in(folder):
    return max(folder.glob("ortho.*"))


def window_loop(folder):
    """Reads, clips and writes one window after another. It makes no split."""
    import geopandas
    import numpy as np
    import rasterio
    import shapely
    from PIL import Image

    labels, out = geopandas.read_file(folder / "labels.gpkg").to_crs(CRS), folder / "out"
    out.mkdir()
    with rasterio.open(raster_in(folder)) as file:
        for top in range(0, file.height - TILE + 1, STEP):
            for left in range(0, file.width - TILE + 1, STEP):
                window = rasterio.windows.Window(left, top, TILE, TILE)
                Image.fromarray(np.moveaxis(file.read(window=window), 0, 2)).save(out / f"{left}_{top}.jpg", quality=95)
                bounds = file.window_bounds(window)
                parts = labels.clip(shapely.box(*bounds))
                west, south, east, north = ((parts.bounds.to_numpy() - bounds[:2] * 2) / (TILE * PIXEL_M)).T
                box = (west + east) / 2, 1 - (south + north) / 2, east - west, north - south
                np.savetxt(out / f"{left}_{top}.txt", np.c_[parts["class"].map(CLASSES.index), *box], "%g")


def sahi(folder):
    """It makes no split, and is given the labels in pixels."""
    from PIL import Image
    from sahi.slicing import slice_coco

    Image.MAX_IMAGE_PIXELS, overlap = None, 1 - STEP / TILE
    sizes = {"slice_height": TILE, "slice_width": TILE, "overlap_height_ratio": overlap, "overlap_width_ratio": overlap}
    slice_coco(str(folder / "labels.json"), str(folder), "tiles", str(folder / "out"), out_ext=".jpg", **sizes)


def measure(title, command, folder):
    start = time.perf_counter()
    with (folder / "log").open("w") as log:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=log, stderr=log).pid, 0)
    wall, peak = time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    if status:
        sys.exit(f"{title} failed:\n{(folder / 'log').read_text()[-2000:]}")
    tiles = sum(1 for _ in (folder / "out").rglob("*.jpg"))
    print(
        f"| {title} | {tiles:,} | {wall:.1f} | {usage.ru_utime + usage.ru_stime:.1f} | {peak / 1e6:,.0f} |", flush=True
    )
    shutil.rmtree(folder / "out")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--side", type=int, default=16_384, help="of the raster, in pixels")
    parser.add_argument("--labels", type=int, default=30_000)
    parser.add_argument("--to", default="yolo", choices=["yolo", "coco", "masks"])
    parser.add_argument("--alone", action="store_true", help="run only geomoat")
    parser.add_argument("--step", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.step:
        steps = {"inputs": lambda folder: write_inputs(folder, given.side, given.labels), "loop": window_loop}
        return (steps | {"sahi": sahi})[given.step[0]](Path(given.step[1]))
    with tempfile.TemporaryDirectory() as scratch:
        folder, step = Path(scratch), [sys.executable, __file__, *sys.argv[1:], "--step"]
        subprocess.run([*step, "inputs", folder], check=True)  # elsewhere, since a child inherits the peak memory
        print("| Run | Tiles | Wall, s | CPU, s | Peak, MB |\n|---|--:|--:|--:|--:|")
        flags = f"--size {TILE}px --overlap {1 - STEP / TILE} --buffer 0 --to {given.to} --image-format jpg".split()
        files = [raster_in(folder), "--labels", folder / "labels.gpkg", "-o", folder / "out"]
        measure("geomoat tile", [sys.executable, "-m", "geomoat", "tile", *files, *flags], folder)
        if not given.alone:
            measure("loop over windows", [*step, "loop", folder], folder)
        if not given.alone and given.side <= LARGEST_FILE and find_spec("sahi"):
            measure("SAHI", [*step, "sahi", folder], folder)
    return None


if __name__ == "__main__":
    main()
