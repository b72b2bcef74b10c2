"""Small rasters with labels, for tiling."""

import geopandas
import numpy as np
import rasterio
import shapely
from rasterio import Affine

UTM = "EPSG:32633"
NORTH_UP = Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)


def noise(bands=3, dtype="uint8", shape=(300, 330), seed=0):
    return np.random.default_rng(seed).integers(1, 250 if dtype == "uint8" else 9000, (bands, *shape)).astype(dtype)


def write_raster(path, pixels=None, transform=NORTH_UP, crs=UTM, **profile):
    pixels = noise() if pixels is None else pixels
    layout = dict(zip(("count", "height", "width"), pixels.shape, strict=True))
    with rasterio.open(
        path, "w", "GTiff", dtype=pixels.dtype, transform=transform, crs=crs, **layout, **profile
    ) as file:
        file.write(pixels)
    return path


def moved(shapes, transform):
    return shapely.transform(shapes, lambda xy: np.column_stack(transform * xy.T))


def discs(count=120, seed=0, low=(0, 0), high=(330, 300)):
    """In pixels."""
    random = np.random.default_rng(seed)
    return shapely.buffer(
        shapely.points(random.uniform(low, high, (count, 2))), random.uniform(2, 6, count), quad_segs=3
    )


def write_labels(path, shapes, transform=NORTH_UP, crs=UTM, saved_in=None, classes=("car", "tree")):
    """Shapes in pixels, with the classes in turn."""
    layer = geopandas.GeoDataFrame(
        {"class": np.resize(classes, len(shapes))}, geometry=moved(shapes, transform), crs=crs
    )
    (layer.to_crs(saved_in) if saved_in else layer).to_file(path)
    return path


def read_tiles(folder, kept=True):
    tiles = geopandas.read_parquet(folder / "tiles.parquet")
    tiles["window"] = shapely.box(
        tiles.col_off, tiles.row_off, tiles.col_off + tiles.width, tiles.row_off + tiles.height
    )
    return tiles[tiles.split != "dropped"] if kept else tiles


def splits_showing(shapes, tiles):
    """For each shape in pixels, how many splits show some of it."""
    shown = shapely.area(shapely.intersection(np.asarray(shapes)[:, None], np.asarray(tiles.window))) > 1e-3
    return np.array([tiles.split[each].nunique() for each in shown])
