"""What cannot be made again is on the disk before it is published, and no writer hides a failed write."""

import os
import shutil
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
from support.every_format import class_folders, coco_folder, hot_build, table
from support.output_folders import contents, save, town
from support.trainer_datasets import put, voc, yolo

import geomoat
from geomoat.model.errors import GeomoatError
from geomoat.model.stages import OutputOptions
from geomoat.store.folder import replacing

pytestmark = pytest.mark.usefixtures("short_searches")

resource = pytest.importorskip("resource")
QUICK = ("--no-report", "--effort", 0.05)


@pytest.fixture
def flushed(monkeypatch):
    """The path that each file had when it was flushed, by its inode."""
    paths, fsync = {}, os.fsync

    def noting(descriptor):
        fsync(descriptor)
        inode = os.fstat(descriptor).st_ino
        paths.setdefault(inode, next(str(p) for p in (Path(), *Path().rglob("*")) if p.lstat().st_ino == inode))

    monkeypatch.setattr(os, "fsync", noting)
    return paths


def test_the_record_of_a_split_is_flushed_before_it_is_published(cli, flushed, tmp_path):
    arguments = (
        "split",
        save(tmp_path / "tiles.csv", town(8, 6)),
        "--buffer",
        0,
        "--folds",
        3,
        "--ratios",
        "train=80,test=20",
        "-o",
        tmp_path / "out",
    )
    names = ["split_manifest.csv", "split.json", "fold_exclusions.csv", ".geomoat/files.json", ".geomoat/memory.arrow"]
    for seed in (0, 1):
        flushed.clear()
        assert cli(*arguments, *QUICK, "--seed", seed, "--overwrite").status == 0
        for name in names:
            assert "partial" in flushed[(tmp_path / "out" / name).stat().st_ino]
        assert {tmp_path.stat().st_ino, (tmp_path / "out").stat().st_ino} <= flushed.keys()
        names.append("split_manifest.previous.csv")


def test_hots_splits_are_flushed_before_they_are_published(cli, flushed):
    hot_build(Path("build"))
    config = put(Path("config.yaml"), "split: {buffer_meters: 0}")
    assert cli("hot", "-o", "build", "--config", config, "--generate-splits", "--effort", 0.05).status == 0
    assert "partial" in flushed[Path("build/splits.json").stat().st_ino]
    assert Path("build").stat().st_ino in flushed


@contextmanager
def size_limit(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


PLACED = {"buffer": 0}
RUNS = {
    **{make.__name__: (make, {"copy": True}) for make in (yolo, voc, coco_folder, class_folders)},
    "hot": (hot_build, PLACED | {"copy": True}),
    **{kind: (table(f".{kind}"), PLACED) for kind in ("csv", "parquet", "geojson")},
    **{f"to_{to}": (table(".csv"), PLACED | {"to": to}) for to in ("parquet", "geoparquet")},
    "to_stac": (table(".csv"), PLACED | {"to": "stac", "datetime": "2020"}),
    "report": (table(".csv"), PLACED | {"no_report": False, "folds": 3}),
}


@pytest.mark.parametrize("kind", RUNS)
def test_no_writer_hides_a_file_that_was_cut_short(tmp_path, kind):
    """Each is tried alone, since the first to fail would hide the others."""
    make, options = RUNS[kind]
    result = geomoat.split(make(tmp_path / "data"), effort=0.05, **{"no_report": True} | options)
    for number, write in enumerate(result.contents.all_writers()):
        writer = partial(write, result.outcome, result.outcome.request.options(OutputOptions))
        (whole := tmp_path / str(number)).mkdir()
        writer(whole)
        if largest := max(map(len, contents(whole).values()), default=0):
            for limit in (largest // 2, largest - 2):  # the last byte may be a mere line feed
                refusal = pytest.raises(GeomoatError, match="Cannot write")
                with refusal, size_limit(limit), replacing(tmp_path / "out") as staged:
                    writer(staged)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("step", ["--generate-splits", "--generate-parquet", "--generate-stac"])
def test_hot_does_not_publish_a_file_that_was_cut_short(cli, step):
    build, config = hot_build(Path("build")), put(Path("config.yaml"), "split: {buffer_meters: 0}")
    command = ("hot", "--config", config, "--effort", 0.05, "-o")
    if step != "--generate-splits":
        assert cli(*command, build, "--generate-splits").status == 0
    before = contents(build)
    assert cli(*command, shutil.copytree(build, "whole"), step).status == 0
    with size_limit(max(len(content) for name, content in contents("whole").items() if name not in before) - 1):
        run = cli(*command, build, step)
    assert (run.status, "File too large" in run.err, contents(build)) == (2, True, before)
