"""Grow a dataset by 10% ten times with --extend, and set its final balance beside a fresh split's.

python benchmarks/growth.py [--seeds 3] [--steps 10] [PATTERN...]
"""

import argparse
import tempfile

import numpy as np
import pyarrow as pa
from scipy.ndimage import gaussian_filter

import geomoat

SIDE, TOWNS, STEP = 20, 26, 0.0005
"""Each town is 20 by 20 tiles of 56 m."""
BUFFER, CLASSES = "150m", 4
PATTERNS = "no locations", "new towns", "filling in", "eastwards", "outwards"


def tiles_of(rng: np.random.Generator, pattern: str) -> pa.Table:
    """10,400 tiles with clustered classes, in the order in which they are labelled."""
    if pattern == "new towns":
        x, y = np.mgrid[: SIDE * TOWNS, :SIDE].reshape(2, -1)
        east = x + x // SIDE * SIDE
    else:
        east, y = x, y = np.mgrid[:104, :100].reshape(2, -1)
    columns = {"tile_id": [f"t{n}" for n in range(len(x))]}
    columns |= {"bbox_west": east * STEP, "bbox_south": y * STEP}
    columns |= {"bbox_east": (east + 1) * STEP, "bbox_north": (y + 1) * STEP}
    for label in range(CLASSES):
        field = gaussian_filter(rng.normal(size=(x.max() + 1, y.max() + 1)), 3)
        columns[f"n_{label}"] = rng.poisson(np.exp(field[x, y] / field.std() - label))
    order = {
        "new towns": x,
        "eastwards": x,
        "outwards": np.hypot(x - x.mean(), y - y.mean()),
        "filling in": rng.random(len(x)),
        "no locations": rng.random(len(x)),
    }
    return pa.table(columns).take(np.argsort(order[pattern], kind="stable"))


def measured(pattern: str, seed: int, steps: int) -> list[list[float]]:
    tiles = tiles_of(np.random.default_rng(seed), pattern)
    options = {"counts": "n_*", "seed": seed}
    options |= {"no_locations": True, "independent": True} if pattern == "no locations" else {"buffer": BUFFER}
    with tempfile.TemporaryDirectory() as scratch:
        folder, placed = f"{scratch}/splits", set()
        for step in range(steps + 1):
            present = tiles[: round(len(tiles) / 1.1 ** (10 - 10 * step / steps))]
            chosen = {"extend": folder} if step else options
            grown = geomoat.split(present, output_dir=folder, no_report=True, **chosen)
            now = {(row["id"], row["split"]) for row in grown.manifest.to_pylist() if row["split"] != "dropped"}
            assert placed <= now, "an old item moved"
            placed = now
    return [
        [*(size / run["kept"] for size in run["sizes"].values()), run["dropped_share"], run["mix_error"]]
        for run in (grown.figures, geomoat.split(tiles, **options).figures)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=10, help="reach the same size in this many extensions")
    parser.add_argument("patterns", nargs="*", default=PATTERNS, help=", ".join(PATTERNS))
    arguments = parser.parse_args()
    print("| Growth | Split | Train | Val | Test | Dropped | Mix error |\n|---|---|---|---|---|---|---|")
    for pattern in arguments.patterns:
        means = np.mean([measured(pattern, seed, arguments.steps) for seed in range(arguments.seeds)], axis=0)
        for name, row in zip(("extended", "fresh"), means, strict=True):
            print(f"| {pattern} | {name} | " + " | ".join(f"{value:.1%}" for value in row) + " |", flush=True)


if __name__ == "__main__":
    main()
