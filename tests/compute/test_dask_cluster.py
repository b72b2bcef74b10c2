"""A real scheduler and two worker processes on loopback, against the local run."""

import json
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from support.aerial import flight, ground, saved_nameless
from support.hot_builds import feature, tile_id

import geomoat
from geomoat import geometry
from geomoat.compute import workers
from geomoat.geometry import Footprints, searcher
from geomoat.io.storage import checksum

SHARDS = 6
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
OPTIONS = ["--buffer", "120m", "--effort", "0.1", "--no-report"]


class Cluster:
    def __init__(self, home, stack):
        self.home, self.stack, self.workers = home, stack, []
        self._start("scheduler", "--port", "0")

    def _start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", "scheduler.json"]
        with (self.home / "log.txt").open("a") as log:
            process = self.stack.enter_context(subprocess.Popen(command, cwd=self.home, stdout=log, stderr=log))
        self.stack.callback(process.kill)
        return process

    def with_two_workers(self):
        from distributed import Client

        self.workers = [worker for worker in self.workers if worker.poll() is None]
        how = ["--no-nanny", "--nthreads", "1", "--local-directory", self.home]
        while len(self.workers) < 2:
            self.workers.append(self._start("worker", *how, "--preload", Path(__file__).with_name("witness.py")))
        deadline = time.monotonic() + 60
        while not (self.home / "scheduler.json").exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        with Client(scheduler_file=self.home / "scheduler.json", set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            self.address = client.scheduler.address
        (self.home / "tasks.txt").write_text("")
        return self

    def done(self):
        """How many tasks of each name the workers ended, and how many workers took part."""
        names, processes = zip(*map(str.split, (self.home / "tasks.txt").read_text().splitlines()), strict=True)
        return Counter(names), len(set(processes))


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.fixture
def cluster(started, monkeypatch):
    monkeypatch.setattr(searcher, "PARTITION", 500)
    return started.with_two_workers()


def write_shards(table, folder):
    folder.mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(table)), SHARDS)):
        pq.write_table(table.take(rows), folder / f"part {number}.parquet")
    return folder


@pytest.fixture
def objects(tmp_path):
    """A row for each object on a grid of tiles, shuffled, so that a tile's rows lie in several shards."""
    rng = np.random.default_rng(0)
    tile = rng.permutation(np.append(np.arange(2500), rng.integers(2500, size=3000)))
    west, south = 10 + tile % 50 / 2000, 50 + tile // 50 / 2000
    labels = rng.choice(["house", "road", "tree"], len(tile)).astype(object)
    labels[-3:] = "bridge"
    sides = {"west": west, "south": south, "east": west + 1 / 2000, "north": south + 1 / 2000}
    columns = {"image_id": tile, "label": labels, "lot": np.where(tile * 7 % 11 < 2, "test", "train")}
    return write_shards(pa.table(columns | {f"bbox_{side}": at for side, at in sides.items()}), tmp_path / "tiles")


def files(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.mark.slow
def test_split_writes_the_same_bytes(cli, cluster, objects):
    assert cli("split", "tiles", *OPTIONS, "-o", "local").status == 0
    run = cli("split", "tiles", *OPTIONS, "-o", "remote", "--scheduler", cluster.address)
    assert run.status == 0, run.err
    assert files("remote") == files("local")
    assert f"data/train-00005-of-{SHARDS:05}.parquet" in files("remote")
    tasks, processes = cluster.done()
    assert tasks["of_shard"] == tasks["write_piece"] == tasks["checksum"] == SHARDS
    assert min(tasks["read_shard"], tasks["first_conflicting"]) >= SHARDS
    assert processes == 2


@pytest.mark.slow
def test_pixels_are_compared_alike_on_workers(cli, cluster, tmp_path):
    saved_nameless([*flight(0, 20, 60), *map(ground, range(1, 21))], tmp_path / "photos")
    remote = cli("split", "photos", "-o", "remote", "--no-report", "--scheduler", cluster.address)
    assert remote.status == 0 and "20 items showing the same ground" in remote.err, remote.err
    assert cluster.done()[0]["stored_features"] == 3
    assert cli("split", "photos", "-o", "local", "--no-report").status == 0
    assert files("remote") == files("local")


@pytest.mark.slow
def test_audit_finds_the_same_under_the_launcher(cli, cluster, objects):
    """The launcher keeps pandas from being imported, by Dask too."""
    audit = ["audit", objects.as_uri(), "--split-column", "lot", "--buffer", "20m", "--no-report", "--json"]
    local = cli(*audit, "-o", "local")
    command = [sys.executable, "-m", "geomoat", *audit, "-o", "remote", "--scheduler", cluster.address]
    remote = subprocess.run(command, capture_output=True, text=True)
    assert remote.returncode == local.status == 1, remote.stderr
    assert json.loads(remote.stdout) == json.loads(local.out)
    assert files("remote") == files("local") and "leaks.csv" in files("remote")
    assert cluster.done()[0]["first_conflicting"] and "Warning" not in remote.stderr


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["file", "fsspec+file"])
def test_export_from_an_address_writes_the_same_bytes(cli, cluster, objects, scheme):
    tiles = np.arange(2500)
    pq.write_table(pa.table({"id": tiles, "split": np.where(tiles < 2000, "train", "val")}), "manifest.parquet")
    export = ["export", "--manifest", "manifest.parquet", "--where", "label != 'road'"]
    assert cli(*export, "tiles", "-o", "local").status == 0
    run = cli(*export, f"{scheme}://{objects}", "-o", "remote", "--scheduler", cluster.address)
    assert run.status == 0, run.err
    assert files("remote") == files("local")
    assert cluster.done()[0]["write_piece"] == SHARDS


@pytest.mark.slow
def test_columns_of_counts_add_up_over_shards(cluster, tmp_path):
    counts = [None] * 15 + [json.dumps({f"class {row % 4}": row}) for row in range(45)]  # one shard has no JSON at all
    table = pa.table({"id": np.arange(60) % 25, "json": counts, "n_car": np.arange(60), "split": ["a", "b"] * 30})
    folder, options = write_shards(table, tmp_path / "counts"), {"id": "id", "counts": ["json", "n_*"]}
    local = geomoat.audit(folder, **options).outcome.catalog
    remote = geomoat.audit(folder, **options, scheduler=cluster.address).outcome.catalog
    assert remote.classes == local.classes == ("car", "class 0", "class 1", "class 2", "class 3")
    assert np.array_equal(remote.counts.toarray(), local.counts.toarray())
    assert cluster.done()[0]["of_shard"] == SHARDS


@pytest.mark.slow
@pytest.mark.parametrize("crs", ["EPSG:4326", None])
def test_partitions_with_margins_miss_no_conflict(cluster, crs):
    rng = np.random.default_rng(1)
    radii = np.where(rng.random(3000) < 0.005, 0.04, 0.002)
    points = shapely.points(rng.uniform([179.5, -0.5], [180.5, 0.5], (3000, 2)))
    footprints = Footprints.from_geometries(shapely.buffer(points, radii, quad_segs=2), crs)
    items, others = np.split(rng.permutation(3000), [2000])
    for buffer in np.array([0, 0.01, 0.03]) * (1e5 if crs else 1):
        expected = geometry.nearest_conflicts(footprints, items, others, buffer)
        with workers.using_scheduler(cluster.address):
            assert np.array_equal(geometry.conflicting(footprints, items, others, buffer), expected[1] >= 0)
            assert np.array_equal(geometry.nearest_conflicts(footprints, items, others, buffer), expected)
            assert not len(geometry.conflicting(footprints, items[:0], others, buffer))
            assert not geometry.conflicting(footprints, items, others[:0], buffer).any()
        assert 0 < np.sum(expected[1] >= 0) < len(items)


@pytest.mark.slow
def test_hot_shards_keep_their_features_and_counts(cluster, tmp_path):
    tiles = [tile_id(1000 + x, 1000) for x in range(60)]
    labels = [{"type": "FeatureCollection", "features": [feature(t, x // 4, "building")]} for x, t in enumerate(tiles)]
    columns = {"tile_id": tiles, "project_id": ["1"] * 60, "class_counts": ['{"building": 1}'] * 60}
    columns |= {"label_geojson": list(map(json.dumps, labels)), "split": ["train"] * 30 + ["test"] * 30}
    columns |= {f"bbox_{side}": np.zeros(60) for side in ("west", "south", "east", "north")}
    folder = write_shards(pa.table(columns), tmp_path / "hot")
    local = geomoat.audit(folder, buffer=0)
    remote = geomoat.audit(folder.as_uri(), buffer=0, scheduler=cluster.address)
    assert remote.figures == local.figures
    assert remote.figures["leaking_by_kind"] == {"test": {"shared_feature": 2}}
    assert remote.outcome.catalog.counts.sum() == 60
    assert cluster.done()[0]["features"] >= SHARDS


@pytest.mark.slow
def test_a_file_that_the_workers_cannot_see(cluster, tmp_path):
    with (
        pytest.raises(geomoat.InputError, match="Every worker needs the input"),
        workers.using_scheduler(cluster.address),
    ):
        workers.on_workers(checksum, [tmp_path / "elsewhere.parquet"])


@pytest.mark.slow
def test_a_bad_cell_is_named_by_its_shard_and_nothing_is_written(cli, cluster, tmp_path):
    write_shards(pa.table({"id": np.arange(60), "n_car": np.where(np.arange(60) == 23, -1, 1)}), tmp_path / "bad")
    run = cli("split", "bad", "--counts", "n_*", "--scheduler", cluster.address)
    assert run.status == 2 and "part 2.parquet, data row 4, column 'n_car'" in run.err
    assert not Path("splits").exists()


@pytest.mark.slow
def test_a_worker_that_dies_with_its_shard_written_changes_nothing(cli, cluster, objects):
    assert cli("split", "tiles", *OPTIONS, "-o", "local").status == 0
    (cluster.home / "die-after-write_piece").touch()
    run = cli("split", "tiles", *OPTIONS, "-o", "remote", "--scheduler", cluster.address)
    assert run.status == 0, run.err
    assert Counter(worker.poll() for worker in cluster.workers) == {-signal.SIGKILL: 1, None: 1}
    assert cluster.done()[0]["write_piece"] > SHARDS
    assert files("remote") == files("local")
    assert sorted(path.name for path in Path().iterdir()) == ["local", "remote", "tiles"]


@pytest.mark.parametrize("listens", [False, True])
def test_a_scheduler_that_does_not_answer(cli, objects, monkeypatch, listens):
    monkeypatch.setattr("geomoat.compute.dask_cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if listens:
            deaf.listen()
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        run = cli("split", "tiles", "--scheduler", address)
    assert run.status == 2 and f"No Dask scheduler answers at {address}" in run.err


def test_a_missing_extra(cli, objects, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    run = cli("split", "tiles", "--scheduler", "unused")
    assert run.status == 2 and "pip install '.[dask]'" in run.err


def test_what_cannot_be_at_an_address(cli, objects, tmp_path):
    (tmp_path / "a.csv").write_text("id\n1\n")
    assert "is not Parquet" in cli("split", (tmp_path / "a.csv").as_uri()).err
    assert "cannot be opened" in cli("split", (tmp_path / "absent").as_uri()).err
    assert "--output-dir takes a path" in cli("split", "tiles", "-o", (tmp_path / "out").as_uri()).err


def test_shards_that_lack_a_column_are_empty_there(tmp_path):
    folder = write_shards(pa.table({"id": np.arange(60), "label": ["tree"] * 60}), tmp_path / "uneven")
    pq.write_table(pa.table({"id": np.arange(60, 70)}), folder / "part 9.parquet")
    catalog = geomoat.split(folder.as_uri()).outcome.catalog
    assert (len(catalog), catalog.counts.sum()) == (70, 60)
