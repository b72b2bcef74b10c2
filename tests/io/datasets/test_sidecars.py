"""An image's georeferencing goes with it, however its sidecars are spelt."""

from pathlib import Path

import pytest
import rasterio
from support.trainer_datasets import picture, put, split

import geomoat
from geomoat.io.links import place_files

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def world_file(east):
    return f"1\n0\n0\n-1\n{east + 0.5}\n999.5\n"


def auxiliary(east):
    return f"<PAMDataset><GeoTransform>{east}, 1, 0, 1000, 0, -1</GeoTransform></PAMDataset>"


def mapinfo(east):
    points = ",\n".join(f'({east + x},{1000 - y}) ({x},{y}) Label "p"' for x, y in ((0, 0), (16, 0), (16, 16), (0, 16)))
    return f'!table\n!version 300\n\nDefinition Table\nFile "a.tif"\nType "RASTER"\n{points}\n'


SPELLINGS = [
    *((".tif", ending, world_file) for ending in (".tfw", ".TFW", ".tifw", ".TIFW", ".WLD")),
    *((".tiff", ending, world_file) for ending in (".tfw", ".tiffw")),
    *((".png", ending, world_file) for ending in (".PGW", ".pngw")),
    *((".jpg", ending, world_file) for ending in (".JGW", ".jpgw", ".jpw")),
    *((".jpeg", ending, world_file) for ending in (".jgw", ".jpegw")),
    (".JPG", ".jgw", world_file),
    (".bmp", ".bpw", world_file),
    (".gif", ".gfw", world_file),
    (".png", ".png.aux.xml", auxiliary),
    *((".tif", ending, mapinfo) for ending in (".tab", ".TAB")),
]


def west_of(path):
    with rasterio.open(path) as image:
        return round(image.bounds.left)


@pytest.mark.parametrize("copy", [False, True])
@pytest.mark.parametrize(("suffix", "ending", "text"), [*SPELLINGS, (".tif", ".Tfw", world_file)])
def test_a_renamed_image_keeps_its_place(tmp_path, suffix, ending, text, copy):
    image = picture(tmp_path / "in" / f"a.1{suffix}")
    put(tmp_path / "in" / f"a.1{ending}", text(300))
    place_files([(image, f"b{suffix}")], tmp_path / "out", copy=copy)
    assert west_of(tmp_path / "out" / f"b{suffix}") == west_of(image) == 300


@pytest.mark.parametrize(("suffix", "ending", "text"), SPELLINGS)
@pytest.mark.slow
def test_images_are_located_by_their_sidecars(tmp_path, suffix, ending, text):
    for number in range(3):
        picture(tmp_path / f"{'abc'[number]}{suffix}")
        put(tmp_path / f"{'abc'[number]}{ending}", text(100 * number))
    assert geomoat.split(tmp_path, buffer=0, ratios="1/1/1", effort=0.05).figures["gap"] == pytest.approx(84)


def test_a_split_has_the_files_named_like_its_images_and_no_others(cli):
    endings = (".TFW", ".PRJ", ".tif.AUX.XML", ".tif.ovr")
    for number in range(6):
        picture(Path(f"in/{number}.tif"))
        for ending in (*endings, ".pgw", ".view"):
            put(Path(f"in/{number}{ending}"), world_file(100 * number))
    for name, ids in split(cli, "in", "--buffer", 0).items():
        expected = {Path(id).stem + ending for id in ids for ending in (".tif", ".pgw", ".view", *endings)}
        assert {path.name for path in Path("splits", name).iterdir()} == expected
        assert all(west_of(Path("splits", name, id)) == 100 * int(id[0]) for id in ids)
