"""Read and count YOLO label files, with geomoat and with a plain Python loop.

Usage: python benchmarks/yolo_reading.py [FILES]
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from geomoat.io.formats import open_source

CLASSES = 80
OBJECTS_A_FILE = 7  # as in COCO
ROUNDS = 3


def generate(folder: Path, files: int) -> None:
    random = np.random.default_rng(0)
    lines = [
        f"{random.integers(CLASSES)} " + " ".join(f"{value:.6f}" for value in random.random(4)) + "\n"
        for _ in range(10_000)
    ]
    (folder / "labels").mkdir()
    for number, objects in enumerate(random.poisson(OBJECTS_A_FILE, files)):
        text = "".join(lines[line] for line in random.integers(len(lines), size=objects))
        (folder / "labels" / f"{number:012}.txt").write_text(text)


def plain_loop(folder: Path) -> dict[str, Counter[str]]:
    counts = {}
    for path in (folder / "labels").glob("*.txt"):
        with path.open() as file:
            counts[f"labels/{path.name}"] = Counter(line.split()[0] for line in file if line.strip())
    return counts


def with_geomoat(folder: Path):
    rows = open_source(folder).read(["filename", "class"])
    return rows.group_by(["filename", "class"]).aggregate([("class", "count")])


def timed(read, folder: Path):
    start, cpu = time.perf_counter(), time.process_time()
    answer = read(folder)
    return time.perf_counter() - start, time.process_time() - cpu, answer


def main() -> None:
    files = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    with tempfile.TemporaryDirectory() as name:
        generate(Path(name), files)
        runs = [[timed(read, Path(name)) for read in (plain_loop, with_geomoat)] for _ in range(ROUNDS)]
    plain, ours = (min(own, key=lambda run: run[0]) for own in zip(*runs, strict=True))
    counted = {}
    for row in ours[2].to_pylist():
        counted.setdefault(row["filename"], Counter()).update(
            {row["class"]: row["class_count"]} if row["class"] else {}
        )
    if counted != plain[2]:
        sys.exit("The two disagree.")
    print(f"{files:,} files, best of {ROUNDS}")
    for title, (seconds, cpu, _) in {"plain loop": plain, "geomoat": ours}.items():
        print(f"{title:<12}{seconds:6.2f} s ({cpu:.2f} s of CPU)")
    print(f"{plain[0] / ours[0]:.1f} times as fast")


if __name__ == "__main__":
    main()
