"""What names, headers and masks say about items."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
import rasterio
from PIL import Image
from support.trainer_datasets import chip, picture, put, raster

from geomoat import geometry
from geomoat.ingest.images import crop_footprints, find_images, image_footprints, implied_footprints
from geomoat.ingest.links import copy_links
from geomoat.ingest.masks import mask_counts
from geomoat.io.fingerprints import Fingerprints
from geomoat.io.tile_ids import tile_bounds
from geomoat.model.errors import InputError


def quadkey(x, y, z):
    return "".join(str((x >> bit & 1) + 2 * (y >> bit & 1)) for bit in reversed(range(z)))


FORMS = ["OAM-{x}-{y}-{z}", "{z}/{x}/{y}.png", "t\\{z}\\{x}\\{y}", "tile_{z}_{x}_{y}.tif", "({x}, {y}, {z})", "{q}"]


@pytest.mark.parametrize("form", FORMS)
def test_a_tile_holds_the_point_that_it_was_found_from(form):
    random = np.random.default_rng(0)
    lon, lat, zooms = random.uniform(-180, 180, 50), random.uniform(-85, 85, 50), random.integers(1, 24, 50).tolist()
    names = []
    for east, north, z in zip(lon, lat, zooms, strict=True):
        x, y = int((east + 180) / 360 * 2**z), int((1 - math.asinh(math.tan(math.radians(north))) / math.pi) / 2 * 2**z)
        names.append(form.format(x=x, y=y, z=z, q=quadkey(x, y, z)))
    west, south, east, north = tile_bounds(pa.array(names))
    assert ((west <= lon) & (lon < east) & (south < lat) & (lat <= north)).all()
    assert np.allclose(east - west, 360 / 2.0 ** np.array(zooms))


@pytest.mark.parametrize("texts", [["a"], ["19/1/1", None], ["0123", "0124"], ["2020_10_4000"], ["3" * 31]])
def test_other_texts_are_not_tiles(texts):
    assert tile_bounds(pa.array(texts)) is None


def test_a_zoom_that_could_be_at_either_end_is_not_guessed():
    with pytest.raises(InputError, match="first or last"):
        tile_bounds(pa.array(["5_1_6", "5_2_6"]))


def test_real_hot_tiles(data):
    table = pyarrow.csv.read_csv(data / "hot-banepa/tiles.csv")
    expected = [table[f"bbox_{side}"] for side in ("west", "south", "east", "north")]
    assert np.allclose(tile_bounds(table["tile_id"].combine_chunks()), expected, rtol=0, atol=1e-9)


def test_crops_at_two_rates_meet_in_the_scenes_own_pixels():
    crops = crop_footprints(pa.array(["a/P1__0.5__512___0.png", "b/P1__1__824___100.png", "P2__800__0___600"]))
    assert crops.bounds.tolist() == [[1024, 0, 3072, 2048], [824, 100, 1848, 1124], [0, 600, 800, 1400]]
    assert crops.frames[0] == crops.frames[1] != crops.frames[2]
    assert implied_footprints(pa.array(["19_10_11.png", "P1__1__0___0"]), None) is None


def test_headers_in_several_systems_keep_their_order(tmp_path):
    turned = rasterio.Affine.translation(500_100, 3_000_000) @ rasterio.Affine.rotation(45)
    paths = [
        chip(tmp_path / "a.tif", 0),
        chip(tmp_path / "b.tif", 0, "EPSG:32618"),
        raster(tmp_path / "c.tif", None, turned),
    ]
    footprints = image_footprints(paths)
    assert footprints.positions()[:, 0].round().tolist() == [-81, -75, -81]
    assert geometry.least_gap(footprints, np.array([0]), np.array([2])) == pytest.approx(83.2, abs=0.1)


def test_a_world_file_locates_a_plain_image(tmp_path):
    files = pa.array([str(picture(tmp_path / "a.png"))])
    assert implied_footprints(pa.array(["a"]), files) is None
    put(tmp_path / "a.pgw", "0.5\n0\n0\n-0.5\n10.25\n49.75\n")
    located = implied_footprints(pa.array(["a"]), files, "EPSG:4326")
    assert (located.unit, located.bounds.tolist()) == ("m", [[10, 42, 18, 50]])


def test_a_virtual_raster_is_not_followed(tmp_path):
    text = '<VRTDataset rasterXSize="1" rasterYSize="1"><VRTRasterBand dataType="Byte" band="1"/></VRTDataset>'
    with pytest.raises(InputError, match="cannot be read as an image"):
        image_footprints([put(tmp_path / "a.tif", text)])


def test_images_are_found_by_the_longest_end_of_their_paths(tmp_path):
    files = [put(tmp_path / name, "") for name in ("a/1.tif", "b/1.tif", "v1.5.tif", "v1.5.png")]
    assert find_images(pa.array(["C:\\set\\a\\1.png", "b/1", "v1.5"]), tmp_path) == files[:3]
    for ids, message in [(["1"], "could mean"), (["x/v1.5", "y/v1.5"], "fits both"), (["2"], "no image")]:
        with pytest.raises(InputError, match=message):
            find_images(pa.array(ids), tmp_path)


def test_masks_count_values_and_colours_but_not_nodata(tmp_path):
    raster(tmp_path / "a.tif", np.array([[[0, 0, 2, 255]]], np.uint8), nodata=255)
    Image.new("RGB", (3, 1), "red").save(tmp_path / "c_mask.png")
    raster(tmp_path / "d.tif", np.array([[[2, np.nan]]], np.float32))
    classes, counts = mask_counts(pa.array(["a.jpg", "b.jpg", "c.jpg", "d.jpg"]), tmp_path)
    assert classes == ("#ff0000", "0", "2")
    assert counts.toarray().tolist() == [[0, 2, 1], [0, 0, 0], [3, 0, 0], [0, 0, 1]]
    raster(tmp_path / "photo.tif", np.arange(2000, dtype=np.uint16).reshape(1, 1, -1))
    with pytest.raises(InputError, match="different pixel values"):
        mask_counts(pa.array(["photo"]), tmp_path)


def test_only_files_that_are_alike_to_the_end_are_copies(tmp_path):
    contents = [b"a" * 50_000, b"a" * 49_999 + b"b", b"", b"", b"a" * 50_000]
    files = pa.array([str(put(tmp_path / f"{at}.png", content)) for at, content in enumerate(contents)] + [None])
    ids = pa.array(list("abcdef"))
    assert copy_links(ids, Fingerprints(files), located=False).toarray().ravel().tolist() == [1, 0, 0, 0, 1, 0]
    assert copy_links(ids, Fingerprints(files), located=True) is None
