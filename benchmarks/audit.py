"""The audit of a random split of a square of tiles at 900 m, beside GeoPandas' sjoin_nearest.

python benchmarks/audit.py [TILES]
"""

import sys
import time

import geopandas
import numpy as np
import pyarrow as pa
import shapely

import geomoat

BUFFER = 900
TILE_DEGREES = 360 / 2**20


def tiles(count: int, held_out: str) -> pa.Table:
    """Zoom 20 tiles. A fifth is held out: at random, or in blocks of 100 by 100."""
    side, rng = int(count**0.5), np.random.default_rng(0)
    x, y = np.mgrid[:side, :side].reshape(2, -1)
    lots = rng.integers(10, size=len(x)) if held_out == "random" else (x // 100 * 3 + y // 100) % 10
    west, south = 84 + x * TILE_DEGREES, 10 + y * TILE_DEGREES
    sides = {"west": west, "south": south, "east": west + TILE_DEGREES, "north": south + TILE_DEGREES}
    splits = pa.array(["val", "test"] + ["train"] * 8).take(lots)
    return pa.table({"id": np.arange(len(x)), "split": splits} | {f"bbox_{name}": at for name, at in sides.items()})


def with_geopandas(table: pa.Table) -> dict[str, int]:
    """Only the held-out side of the leaks, in the UTM zone's metres."""
    boxes = shapely.box(*(table[f"bbox_{side}"].to_numpy() for side in ("west", "south", "east", "north")))
    frame = geopandas.GeoDataFrame({"split": table["split"].to_numpy()}, geometry=boxes, crs=4326)
    frame = frame.to_crs(frame.estimate_utm_crs())
    is_train = frame["split"] == "train"
    near = geopandas.sjoin_nearest(frame[~is_train], frame[is_train][["geometry"]], max_distance=BUFFER)
    return near[~near.index.duplicated()]["split"].value_counts().to_dict()


def with_geomoat(table: pa.Table) -> dict[str, int]:
    return geomoat.audit(table, buffer=f"{BUFFER}m").figures["leaking"]


def main(count: int) -> None:
    with_geomoat(tiles(400, "random"))  # loads the kernels
    for held_out in ("random", "blocks"):
        table = tiles(count, held_out)
        for audit in (with_geomoat, with_geopandas):
            start = time.perf_counter()
            leaking = dict(sorted(audit(table).items()))
            print(
                f"{held_out:7} {len(table):,} tiles {audit.__name__:15} {time.perf_counter() - start:7.2f} s {leaking}"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
