"""Rasters and labels that are easy to misread."""

import shlex

import numpy as np
import pyogrio
import pytest
import shapely
import yaml
from rasterio import Affine
from support.orthomosaics import NORTH_UP, UTM, discs, noise, read_tiles, splits_showing, write_labels, write_raster

import geomoat
from geomoat.model.errors import InfeasibleError, InputError, UnclearInputError

pytestmark = pytest.mark.filterwarnings("ignore:Use `@` matmul", "ignore:'crs' was not")
QUICK = {"size": "32px", "buffer": 0, "no_report": True, "effort": 0.05}


@pytest.fixture
def tiled(tmp_path):
    """Tile the rasters, and return every tile."""

    def run(*rasters, **options):
        geomoat.tile(*rasters, output_dir=tmp_path / "out", **QUICK | options)
        return read_tiles(tmp_path / "out", kept=False)

    return run


def yolo_lines(folder):
    files = folder.glob("*/labels/*.txt")
    return {file.stem: [line.split() for line in file.read_text().splitlines()] for file in files}


@pytest.mark.parametrize(
    ("width", "height", "crs"),
    [(0.002, 0.002, UTM), (0.009, 0.004, UTM), (0.01, 0.01, UTM), (4e-8, 3e-8, "EPSG:4326"), (1e-7, 1e-7, None)],
)
def test_no_tiny_pixel_is_in_two_splits(tiled, tmp_path, width, height, crs):
    place = Affine(width, 0, 500_000 if crs == UTM else 15, 0, -height, 5_000_000 if crs == UTM else 45)
    tiled(write_raster(tmp_path / "a.tif", noise(shape=(63, 383)), place, crs), to="areas")
    tiles = read_tiles(tmp_path / "out")
    assert splits_showing(tiles.window, tiles).max() == 1
    assert len(tiles) >= 22  # tiles that only abut cost nothing
    if crs:
        areas = pyogrio.read_dataframe(tmp_path / "out" / "areas.gpkg").to_crs(crs).geometry.to_numpy()
        assert shapely.area(areas).sum() <= shapely.union_all(tiles.geometry).area * 1.001


@pytest.mark.parametrize(
    ("dtype", "border", "nodata"),
    [("float32", np.nan, None), ("float32", np.nan, -9999), ("uint8", 0, None), ("uint8", 255, None)],
)
def test_a_border_that_is_not_declared_is_nodata(tiled, tmp_path, dtype, border, nodata):
    pixels = noise(3, dtype)
    pixels[..., 230:] = border
    tiles = tiled(write_raster(tmp_path / "a.tif", pixels, nodata=nodata))
    assert list(tiles.reason == "nodata") == list(tiles.col_off >= 224)


def test_zero_in_one_band_is_a_value(tiled, tmp_path):
    assert "nodata" not in set(tiled(write_raster(tmp_path / "heights.tif", noise(1) * 0)).reason)


@pytest.mark.parametrize("west", [179.9985, -180.0015])
@pytest.mark.parametrize("saved_in", [None, "EPSG:32760"])
def test_labels_on_both_sides_of_the_antimeridian(tiled, tmp_path, west, saved_in):
    place = Affine(1e-5, 0, west, 0, -1e-5, -16)
    squares = np.array([shapely.box(x + 8, y + 8, x + 24, y + 24) for x in range(0, 320, 32) for y in (0, 96, 192)])
    labels = write_labels(tmp_path / "a.gpkg", squares, place, "EPSG:4326", saved_in)
    tiled(write_raster(tmp_path / "a.tif", noise(shape=(224, 320)), place, "EPSG:4326"), labels=labels)
    boxes = np.array([line[1:] for lines in yolo_lines(tmp_path / "out").values() for line in lines], float)
    assert boxes.shape == (30, 4) and np.allclose(boxes, 0.5, atol=1e-3)


def test_a_mask_in_the_folder_of_rasters_is_no_image(tiled, tmp_path):
    (tmp_path / "in").mkdir()
    write_raster(tmp_path / "in" / "ortho.tif")
    mask = write_raster(tmp_path / "in" / "cover.tif", noise(1) % 3)
    assert set(tiled(tmp_path / "in", masks=mask).source) == {"ortho"}


def test_numbered_classes_keep_their_order(tiled, tmp_path):
    squares = np.array([shapely.box(x + 8, 8, x + 24, 24) for x in range(0, 384, 32)])
    labels = write_labels(tmp_path / "a.gpkg", squares, classes=range(12))
    tiles = tiled(write_raster(tmp_path / "a.tif", noise(shape=(32, 384))), labels=labels)
    assert yaml.safe_load((tmp_path / "out" / "data.yaml").read_text())["names"] == {at: str(at) for at in range(12)}
    for tile in tiles.itertuples():
        assert yolo_lines(tmp_path / "out")[tile.id][0][0] == str(tile.col_off // 32)
        assert tile.class_counts.replace(" ", "") == f'{{"{tile.col_off // 32}":1}}'


def test_labels_that_no_tile_gets_are_counted(cli, tmp_path):
    shapes = np.array([shapely.box(4, 4, 9, 9), None, shapely.box(900, 4, 909, 9)])
    labels = write_labels(tmp_path / "a.gpkg", shapes)
    run = cli("tile", write_raster(tmp_path / "a.tif"), "--labels", labels, "--size", 32, "--buffer", 0, "--no-report")
    assert "No tile holds 2 of the 3 labels" in run.err


def test_a_small_raster_without_labels_is_no_background(tiled, tmp_path):
    beside = write_raster(tmp_path / "b.tif", noise(shape=(190, 190)), NORTH_UP * Affine.translation(400, 0))
    labels = write_labels(tmp_path / "a.gpkg", discs(200))
    with pytest.raises(UnclearInputError, match="b has no label"):
        tiled(write_raster(tmp_path / "a.tif"), beside, labels=labels)


def test_a_size_is_offered_only_if_it_works(cli, tmp_path):
    run = cli("tile", write_raster(tmp_path / "a.tif", noise(shape=(20, 20))), "--buffer", 0)
    assert run.status == 2 and "too small" in run.err and "geomoat tile" not in run.err
    run = cli("tile", write_raster(tmp_path / "a.tif", noise(shape=(30, 200))), "--buffer", 0, "--no-report")
    assert cli(*shlex.split(run.err.splitlines()[-1])[1:]).status == 0


def test_extend_follows_the_labelled_ground(tiled, tmp_path):
    raster, labels = write_raster(tmp_path / "a.tif"), write_labels(tmp_path / "a.gpkg", discs(30))

    def labelled_up_to(right, **options):
        area = write_labels(tmp_path / "area.gpkg", np.array([shapely.box(0, 0, right, 300)]))
        return tiled(raster, labels=labels, labelled_area=area, **options).query("split != 'dropped'").set_index("id")

    before, after = labelled_up_to(160), labelled_up_to(256, extend=tmp_path / "out")
    assert list(after.split[before.index]) == list(before.split) and after.col_off.max() == 224
    with pytest.raises(InputError, match="pass for background"):
        labelled_up_to(160, extend=tmp_path / "out")


def test_a_new_object_across_earlier_splits_names_what_works(tiled, tmp_path):
    raster, labels = write_raster(tmp_path / "a.tif"), write_labels(tmp_path / "a.gpkg", discs(30))
    tiled(raster, labels=labels)
    write_labels(labels, np.array([*discs(30), shapely.box(1, 1, 329, 299)]))
    with pytest.raises(InfeasibleError, match="new split") as raised:
        tiled(raster, extend=tmp_path / "out")
    assert "smaller" not in str(raised.value)
    tiled(raster, extend=tmp_path / "out", feature_id="none")


def test_yolo_needs_the_same_bands_in_every_tile(cli, tmp_path):
    rasters = write_raster(tmp_path / "a.tif", noise(4)), write_raster(tmp_path / "b.tif")
    labels = write_labels(tmp_path / "a.gpkg", discs(30))
    run = cli("tile", *rasters, "--labels", labels, "--size", 64, "--buffer", 0, "--no-report", "--effort", 0.05)
    assert run.status == 2 and cli(*shlex.split(run.err.splitlines()[-1])[1:]).status == 0
    assert "channels" not in (tmp_path / "tiles" / "data.yaml").read_text()
