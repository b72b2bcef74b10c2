"""What each stage of a split costs per item, on one machine and with a Dask cluster of two workers on loopback.

python benchmarks/costs_per_item.py [TILES]

It prints the table of docs/explanation/scaling.md, in CPU microseconds and peak bytes per item.
"""

import logging
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import geomoat

CLASSES, SHARDS, TILE_DEGREES = 20, 8, 360 / 2**18
STAGES = {"Reading": "Read and count", "Checking": "Check", "Writing": "Write"}
"""By the first word of the step that a run announces. Any other step is part of the search."""
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def write_tiles(count: int, folder: Path) -> None:
    """A square of zoom 18 tiles, with a column of counts for each class."""
    folder.mkdir()
    side, rng = round(count**0.5), np.random.default_rng(0)
    for number, tiles in enumerate(np.array_split(np.arange(count), SHARDS)):
        west, south = 84 + tiles % side * TILE_DEGREES, 10 + tiles // side * TILE_DEGREES
        sides = {"west": west, "south": south, "east": west + TILE_DEGREES, "north": south + TILE_DEGREES}
        columns = {"id": tiles} | {f"bbox_{name}": at for name, at in sides.items()}
        columns |= {f"n_{c}": rng.poisson(1 / (1 + c), len(tiles)).astype(np.int32) for c in range(CLASSES)}
        pq.write_table(pa.table(columns), folder / f"part-{number}.parquet")


class Meter(logging.Handler):
    """Books CPU seconds, and the driver's peak memory, to the stage that is under way."""

    def __init__(self, groups: dict[str, list[int]]) -> None:
        super().__init__()
        self.groups = {name: list(map(psutil.Process, pids)) for name, pids in groups.items()}
        self.costs, self.stage, self.last = Counter(), "Read and count", self.seconds()
        self.memory = psutil.Process().memory_info().rss
        threading.Thread(target=self.watch_memory, daemon=True).start()

    def seconds(self) -> dict[str, float]:
        return {name: sum(sum(each.cpu_times()[:2]) for each in group) for name, group in self.groups.items()}

    def watch_memory(self) -> None:
        while True:
            used = psutil.Process().memory_info().rss - self.memory
            self.costs[self.stage, "bytes"] = max(self.costs[self.stage, "bytes"], used)
            time.sleep(0.02)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.DEBUG:
            self.book()
            self.stage = STAGES.get(record.getMessage().split()[0], "Search")

    def book(self) -> Counter:
        before, self.last = self.last, self.seconds()
        for name in self.groups:
            self.costs[self.stage, name] += self.last[name] - before[name]
        return self.costs.copy()


def measured(home: Path, scheduler: str | None, groups: dict[str, list[int]]) -> Counter:
    options = {"counts": "n_*", "buffer": "900m", "no_report": True, "scheduler": scheduler}
    with tempfile.TemporaryDirectory(dir=home) as out:
        geomoat.split(home / "few", output_dir=f"{out}/few", **options)  # loads the libraries and the kernels
        logger, meter = logging.getLogger("geomoat"), Meter({"driver": [psutil.Process().pid], **groups})
        logger.setLevel(logging.DEBUG)
        logger.addHandler(meter)
        geomoat.split(home / "tiles", output_dir=f"{out}/tiles", **options)
        return meter.book()


def in_fresh_process(*arguments: object) -> Counter:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measured, *arguments).result()


def on_cluster(home: Path) -> Counter:
    from distributed import Client

    with ExitStack() as stack:

        def start(*arguments: str) -> int:
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", "scheduler.json"]
            process = stack.enter_context(subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process.pid

        groups = {"scheduler": [start("scheduler", "--port", "0")]}
        groups["workers"] = [start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
        with Client(scheduler_file=home / "scheduler.json") as client:
            client.wait_for_workers(2)
            address = client.scheduler.address
        return in_fresh_process(home, address, groups)


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        write_tiles(10_000, home / "few")
        write_tiles(count, home / "tiles")
        local, remote = in_fresh_process(home, None, {}), on_cluster(home)
    print("| Stage | Local: µs | Local: bytes | Driver: µs | Driver: bytes | Workers: µs | Scheduler: µs |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    columns = [(local, "driver"), (local, "bytes"), *((remote, n) for n in ("driver", "bytes", "workers", "scheduler"))]
    stages = ["Read and count", "Search", "Check", "Write"]
    for title, chosen in [*((stage, [stage]) for stage in stages), ("Whole run", stages)]:
        cells = [
            f"{max(costs[stage, name] for stage in chosen) / count:.0f}"
            if name == "bytes"
            else f"{sum(costs[stage, name] for stage in chosen) / count * 1e6:.1f}"
            for costs, name in columns
        ]
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
