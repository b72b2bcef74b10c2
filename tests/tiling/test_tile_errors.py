"""Where `tile` stops, and that the commands which it offers work."""

import shlex

import numpy as np
import pytest
import shapely
from rasterio import Affine
from support.orthomosaics import NORTH_UP, discs, noise, read_tiles, write_labels, write_raster

QUICK = ("--size", "32px", "--buffer", 0, "--no-report", "--effort", 0.05)


def offered(run):
    assert run.status == 2, run.err
    return [shlex.split(line)[1:] for line in run.err.splitlines() if line.startswith("  geomoat ")]


def test_split_leads_to_a_tile_command_that_works_without_labels(cli, tmp_path):
    run = cli("split", write_raster(tmp_path / "my ortho.tif"))
    for _ in ("tile", "size", "buffer"):
        run = cli(*offered(run)[0])
    assert run.status == 0 and len(list(tmp_path.glob("tiles/*/images/*.tif"))) == len(read_tiles(tmp_path / "tiles"))


@pytest.mark.parametrize(
    ("shapes", "classes", "answer"),
    [(discs(30), ("forest", "water", "urban"), "labels"), (discs(150, high=(170, 170)), ("car",), "extent")],
)
def test_partial_labels_stop_the_run(cli, tmp_path, shapes, classes, answer):
    labels = write_labels(tmp_path / "labels.gpkg", shapes, classes=classes)
    safest, other = offered(cli("tile", write_raster(tmp_path / "a.tif"), "--labels", labels, *QUICK))
    assert (safest[-1], other[-1]) == (answer, "all")
    assert cli(*safest).status == 0
    assert shapely.intersects(read_tiles(tmp_path / "tiles").window, shapely.union_all(shapes)).all()


@pytest.mark.parametrize("villages", [[(90, 90)], [(50, 50), (50, 200), (200, 50), (200, 200)]])
def test_villages_are_not_taken_for_partial_labels(cli, tmp_path, villages):
    places = np.random.default_rng(0).normal(np.repeat(villages, 200 // len(villages), axis=0), 18)
    labels = write_labels(tmp_path / "labels.gpkg", shapely.buffer(shapely.points(places), 1), classes=["house"])
    assert cli("tile", write_raster(tmp_path / "a.tif"), "--labels", labels, *QUICK).status == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("a.tif --labels far.gpkg", "a spans x 500000 to 500165"),
        ("a.tif --masks far.tif", "Nothing of"),
        ("a.tif --labels far.tif", "--masks far.tif"),
        ("a.tif --masks a.tif", "has 3 bands"),
        ("a.tif a.tif", "a name of its own"),
        ("a.tif --bands 7", "no band 7"),
        ("a.tif --to coco", "need --labels"),
        ("a.tif --overlap 100%", "at most 90%"),
        ("deep.tif --image-format jpg", "--bands 3,2,1"),
        ("far.gpkg", "cannot be read as a raster"),
        ("cut.tif", "cannot be read as a raster"),
        ("gone.tif", "does not exist"),
    ],
)
def test_bad_input_is_explained(cli, tmp_path, arguments, words):
    (tmp_path / "cut.tif").write_bytes(write_raster(tmp_path / "a.tif").read_bytes()[:100_000])
    write_raster(tmp_path / "deep.tif", noise(5, "uint16"))
    write_raster(tmp_path / "far.tif", noise(1), NORTH_UP * Affine.translation(9000, 0))
    write_labels(tmp_path / "far.gpkg", discs(5, low=(9000, 0), high=(9100, 100)))
    run = cli("tile", *arguments.split(), *QUICK)
    assert run.status == 2 and words in run.err, run.err
    assert not (tmp_path / "tiles").exists()
