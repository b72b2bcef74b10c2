"""The peak memory of splitting image parquet, and of exporting it. Each must stay under 1 GB.

Usage: python benchmarks/image_export.py [GIGABYTES]

The default is 5, which needs three times that much room in the temporary folder.
"""

import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

IMAGE_BYTES = 150_000
ROWS_A_GROUP = 7_000  # about 1 GB, so that a reader of whole row groups would fail
MOST_BYTES = 1e9
RUNS = {
    "split, as per-split files": ["split", "images.parquet", "-o", "splits"],
    "export, as per-split files": ["export", "images.parquet", "--manifest", "manifest.csv", "-o", "splits"],
    "export --to parquet": [
        "export",
        "images.parquet",
        "--manifest",
        "manifest.csv",
        "--to",
        "parquet",
        "-o",
        "splits",
    ],
}


def generate(path: Path, rows: int) -> None:
    """Random bytes stand in for images: neither compresses, and geomoat never decodes them."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    random = np.random.default_rng(0)
    image = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    schema = pa.schema({"filename": pa.string(), "label": pa.string(), "image": image})
    with pq.ParquetWriter(path, schema, write_batch_size=8) as writer:
        for start in range(0, rows, ROWS_A_GROUP):
            names = [f"{number:07}.jpg" for number in range(start, min(rows, start + ROWS_A_GROUP))]
            images = [{"bytes": random.bytes(IMAGE_BYTES), "path": name} for name in names]
            writer.write_table(pa.table([names, random.choice(list("abcde"), len(names)), images], schema=schema))


def measure(arguments: list[str], folder: Path) -> tuple[float, float]:
    """Peak resident bytes, and seconds."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "geomoat", *arguments, "--no-report"]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"geomoat {' '.join(arguments)} failed")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), time.perf_counter() - start


def main() -> None:
    rows = round((float(sys.argv[1]) if len(sys.argv) > 1 else 5) * 1e9 / IMAGE_BYTES)
    peaks = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A child's peak starts from its parent's, so this process must stay small.
        generator = multiprocessing.Process(target=generate, args=(folder / "images.parquet", rows))
        generator.start()
        generator.join()
        print(f"{rows:,} images, {(folder / 'images.parquet').stat().st_size / 1e9:.2f} GB")
        for title, arguments in RUNS.items():
            peak, seconds = measure(arguments, folder)
            written = sum(file.stat().st_size for file in (folder / "splits").rglob("*.parquet"))
            print(f"{title}: peak {peak / 1e6:,.0f} MB, wrote {written / 1e9:.2f} GB in {seconds:.0f} s")
            peaks.append(peak)
            (folder / "splits" / "split_manifest.csv").replace(folder / "manifest.csv")
            shutil.rmtree(folder / "splits")
    sys.exit(max(peaks) >= MOST_BYTES)


if __name__ == "__main__":
    main()
