"""Tiles and their labels, compared with what rasterio and Shapely give for the same windows."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest
import rasterio
import shapely
import yaml
from PIL import Image
from pycocotools.coco import COCO
from rasterio import Affine
from rasterio.windows import Window
from support.orthomosaics import (
    NORTH_UP,
    UTM,
    discs,
    moved,
    noise,
    read_tiles,
    splits_showing,
    write_labels,
    write_raster,
)

import geomoat

pytestmark = pytest.mark.filterwarnings(
    "ignore:Use `@` matmul", "ignore::rasterio.errors.NotGeoreferencedWarning", "ignore:'crs' was not"
)
QUICK = {"size": "32px", "buffer": 0, "no_report": True, "effort": 0.05}
PLACES = {
    "north up": (NORTH_UP, UTM, None),
    "rotated": (NORTH_UP * Affine.rotation(31), UTM, "EPSG:4326"),
    "degrees": (Affine(1e-5, 0, 15, 0, -6e-6, 60), "EPSG:4326", "EPSG:3857"),
    "no crs": (Affine.identity(), None, None),
}


@pytest.fixture
def tiled(tmp_path):
    """Tile the rasters, or a default one with labels, and return the tiles that were kept."""

    def run(*rasters, folder="out", **options):
        if not rasters:
            rasters = [write_raster(tmp_path / "ortho.tif")]
            options.setdefault("labels", write_labels(tmp_path / "discs.gpkg", discs()))
        geomoat.tile(*rasters, output_dir=tmp_path / folder, **QUICK | options)
        return read_tiles(tmp_path / folder)

    return run


def cut_from(pixels, tile):
    return pixels[..., tile.row_off : tile.row_off + tile.height, tile.col_off : tile.col_off + tile.width]


def centres(tile):
    return np.meshgrid(tile.col_off + np.arange(tile.width) + 0.5, tile.row_off + np.arange(tile.height) + 0.5)


def read(path):
    with rasterio.open(path) as file:
        return file.read()


def lines_of(folder, tile):
    text = (folder / tile.split / "labels" / f"{tile.id}.txt").read_text()
    return [np.array(line.split(), float) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("seed", "place", "bands", "dtype"),
    [(0, "north up", 3, "uint8"), (1, "rotated", 5, "uint16"), (2, "degrees", 1, "float32"), (3, "no crs", 4, "int16")],
)
def test_pixels_boxes_and_masks_are_those_of_each_window(tiled, tmp_path, monkeypatch, seed, place, bands, dtype):
    monkeypatch.setattr("geomoat.tiling.grid.STRIP_BYTES", 10_000)
    monkeypatch.setattr("geomoat.tiling.contents.OBJECTS_A_BATCH", 50)
    (transform, crs, saved_in), pixels, shapes = PLACES[place], noise(bands, dtype, seed=seed), discs(seed=seed)
    raster = write_raster(tmp_path / "a.tif", pixels, transform, crs, tiled=seed % 2, blockxsize=16, blockysize=48)
    labels = write_labels(tmp_path / "labels.gpkg", shapes, transform, crs, saved_in)
    tiles = tiled(raster, labels=labels, size="40px", overlap=seed / 8, to=["yolo", "masks"], min_visible=0.4)
    out, classes = tmp_path / "out", np.arange(len(shapes)) % 2
    assert set(tiles.split) == {"train", "val", "test"}
    assert yaml.safe_load((out / "data.yaml").read_text()).get("channels", 3) == bands
    assert splits_showing(shapes, tiles).max() == splits_showing(shapely.buffer(tiles.window, 0), tiles).min() == 1
    assert splits_showing(tiles.window, tiles).max() == 1
    every = read_tiles(out, kept=False)
    assert shapely.union_all(every.window).area == 300 * 330
    assert sum(sum(json.loads(each).values()) for each in every.class_counts) == len(shapes)
    for tile in tiles.itertuples():
        with rasterio.open(out / tile.split / "images" / f"{tile.id}.tif") as file, rasterio.open(raster) as whole:
            assert np.array_equal(file.read(), cut_from(pixels, tile)) and file.dtypes[0] == dtype
            assert file.crs == whole.crs
            assert np.allclose(
                file.transform, whole.window_transform(Window(tile.col_off, tile.row_off, 40, 40)), 0, 1e-8
            )
        assert moved(tile.window, transform).normalize().equals_exact(tile.geometry.normalize(), 1e-8)
        parts = shapely.intersection(shapes, tile.window)
        shown = shapely.area(parts) >= 0.4 * shapely.area(shapes)
        corners = (shapely.bounds(parts[shown]) - [tile.col_off, tile.row_off] * 2) / 40
        boxes = np.c_[classes[shown], (corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]]
        assert np.allclose(
            sorted(map(tuple, np.round(lines_of(out, tile), 4))), sorted(map(tuple, boxes.round(4))), atol=2e-4
        )
        mask = np.zeros((40, 40))
        for at in np.argsort(-shapely.area(shapes)):
            if not parts[at].is_empty:
                mask[shapely.contains_xy(shapes[at], *centres(tile))] = classes[at] + 1
        assert np.array_equal(read(out / tile.split / "masks" / f"{tile.id}.tif")[0], mask)


def test_coco_keeps_holes_and_parts(tiled, tmp_path):
    ring = shapely.box(4, 4, 20, 28) - shapely.box(8, 8, 16, 16) | shapely.box(24, 4, 28, 10)
    shapes = np.array([moved(ring, Affine.translation(x, y)) for x in range(0, 320, 48) for y in range(0, 280, 64)])
    tiles = tiled(labels=write_labels(tmp_path / "rings.gpkg", shapes), to="coco", min_visible=0, image_format="png")
    windows, ids = dict(zip(tiles.id, tiles.itertuples(), strict=True)), []
    for split in ("train", "val", "test"):
        coco = COCO(tmp_path / "out" / f"{split}.json")
        assert len(coco.imgs) == (tiles.split == split).sum()
        ids += coco.anns
        for image in coco.imgs.values():
            tile = windows[(tmp_path / image["file_name"]).stem]
            assert np.array_equal(read(tmp_path / "out" / image["file_name"]), cut_from(noise(), tile))
            drawn = sum((coco.annToMask(each) for each in coco.imgToAnns[image["id"]]), np.zeros((32, 32)))
            assert np.array_equal(drawn, shapely.contains_xy(shapely.union_all(shapes), *centres(tile)))
            assert sum(each["area"] for each in coco.imgToAnns[image["id"]]) == drawn.sum()
    assert len(set(ids)) == len(ids) >= len(shapes)


@pytest.mark.parametrize("shape", ["polygon", "oriented"])
def test_yolo_outlines(tiled, tmp_path, shape):
    bar = moved(shapely.box(-9, -3, 9, 3), Affine.rotation(30))
    shapes = np.array([moved(bar, Affine.translation(x, y)) for x in range(16, 280, 32) for y in range(16, 250, 32)])
    found = []
    labels = write_labels(tmp_path / "bars.gpkg", shapes)
    for tile in tiled(labels=labels, yolo_shape=shape, labelled_area="all").itertuples():
        found += [shapely.Polygon(line[1:].reshape(4, 2) * 32 - 16) for line in lines_of(tmp_path / "out", tile)]
    assert len(found) == len(shapes) and shapely.hausdorff_distance(found, bar).max() < 1e-3


def test_points_and_long_lines_get_a_width_and_one_split(tiled, tmp_path):
    shapes = np.array([shapely.Point(16, 16), *(shapely.LineString([(50, y), (250, y)]) for y in (48, 112, 176, 240))])
    tiles = tiled(labels=write_labels(tmp_path / "roads.gpkg", shapes), label_width="2m", labelled_area="all")
    assert splits_showing(shapely.buffer(shapes, 2), tiles).max() == 1
    by_window = {(tile.col_off, tile.row_off): lines_of(tmp_path / "out", tile) for tile in tiles.itertuples()}
    assert np.allclose(by_window[0, 0], [[0, 0.5, 0.5, 4 / 32, 4 / 32]], atol=1e-3)
    middles = [lines for (x, y), lines in by_window.items() if 64 <= x <= 192 and y in (32, 96, 160, 224)]
    assert middles and all(np.allclose(lines[0][1:], [0.5, 0.5, 1, 4 / 32], atol=1e-3) for lines in middles)


def test_dates_in_two_systems_share_no_ground_and_can_be_restricted(tiled, tmp_path):
    from rasterio.warp import transform

    (x,), (y,) = transform(UTM, "EPSG:32634", [500_060], [5_000_000])
    later = write_raster(tmp_path / "later.tif", transform=Affine(0.5, 0, x, 0, -0.5, y), crs="EPSG:32634")
    labels = write_labels(tmp_path / "labels.gpkg", discs(150, high=(450, 300)))
    tiles = tiled(write_raster(tmp_path / "first.tif"), later, labels=labels, only="test:source=later").to_crs(UTM)
    tiles["window"] = moved(tiles.buffer(-0.01).to_numpy(), ~NORTH_UP)
    assert set(tiles.source[tiles.split == "test"]) == {"later"}
    assert splits_showing([*tiles.window, *discs(150, high=(450, 300))], tiles).max() == 1


def test_extend_keeps_tiles_and_settings_when_a_raster_is_added(tiled, tmp_path):
    before = tiled(to="coco")
    beside = write_raster(tmp_path / "east.tif", transform=NORTH_UP * Affine.translation(300, 0))
    geomoat.tile(
        tmp_path / "ortho.tif", beside, extend=tmp_path / "out", output_dir=tmp_path / "out", labelled_area="all"
    )
    after = read_tiles(tmp_path / "out").set_index("id")
    assert list(after.split[before.id]) == list(before.split) and "east" in set(after.source)
    assert len(COCO(tmp_path / "out" / "train.json").imgs) == (after.split == "train").sum()


def test_a_mask_on_another_grid_gives_its_nearest_value(tiled, tmp_path):
    codes = np.random.default_rng(0).choice(np.array([0, 3, 12, 99], "uint8"), (1, 60, 40))
    grid, pixels = NORTH_UP * Affine.translation(-3.2, -7.1) * Affine.scale(7), noise()
    pixels[:, :10] = 0
    mask = write_raster(tmp_path / "cover.tif", codes, grid, nodata=99)
    tiles = tiled(write_raster(tmp_path / "a.tif", pixels, nodata=0), masks=mask)
    for tile in tiles.itertuples():
        x, y = np.floor(~grid * NORTH_UP * centres(tile)).astype(int)
        expected = np.where(x < 40, codes[0, y, x.clip(max=39)], 99)
        expected[(expected == 99) | (cut_from(pixels, tile)[0] == 0)] = 255
        assert np.array_equal(read(tmp_path / "out" / tile.split / "masks" / f"{tile.id}.tif")[0], expected)
    every = read_tiles(tmp_path / "out", kept=False)
    assert set(every.reason[every.col_off >= 288]) == {"unlabelled"}


@pytest.mark.parametrize("marked_by", ["nodata", "alpha", "mask"])
def test_tiles_of_nodata_are_left_out(tiled, tmp_path, marked_by):
    pixels = noise(4 if marked_by == "alpha" else 3)
    pixels[..., :100] = 0
    raster = write_raster(tmp_path / "a.tif", pixels, nodata=0 if marked_by == "nodata" else None)
    if marked_by == "mask":
        with rasterio.open(raster, "r+") as file:
            file.write_mask(pixels[0] > 0)
    edge = next(tiled(raster).query("col_off == 96").itertuples())
    every = read_tiles(tmp_path / "out", kept=False)
    assert list(every.reason == "nodata") == list(every.col_off < 96)
    with rasterio.open(tmp_path / "out" / edge.split / "images" / f"{edge.id}.tif") as file:
        assert np.array_equal(file.dataset_mask() > 0, cut_from(pixels, edge)[0] > 0)


def test_only_labelled_areas_are_used(tiled, tmp_path):
    area = shapely.box(0, 0, 200, 300)
    layer = write_labels(tmp_path / "area.gpkg", np.array([area]), saved_in=4326)
    assert tiled(labelled_area=layer).col_off.max() == 160
    tile = next(tiled(labelled_area=layer, to="masks", folder="masks").query("col_off == 192").itertuples())
    mask = read(tmp_path / "masks" / tile.split / "masks" / f"{tile.id}.tif")[0]
    assert np.array_equal(mask == 255, centres(tile)[0] > 200)


def test_empty_tiles_are_limited(tiled, tmp_path):
    tiled(labels=write_labels(tmp_path / "few.gpkg", discs(30)), max_empty="20%")
    every = read_tiles(tmp_path / "out", kept=False)
    parts = shapely.area(shapely.intersection(discs(30), np.asarray(every.window)[:, None]))
    is_empty, offered = (parts < 0.25 * shapely.area(discs(30))).all(axis=1), every.reason != "empty"
    assert is_empty[~offered].all() and is_empty[offered].sum() == (~is_empty).sum() // 4


def test_only_training_tiles_overlap(tiled):
    tiles = tiled(overlap="50%", overlap_train_only=True)
    held_out, train = tiles[tiles.split != "train"], tiles[tiles.split == "train"]
    assert shapely.union_all(held_out.window).area == 32 * 32 * len(held_out) > 0
    assert shapely.union_all(train.window).area < 32 * 32 * len(train) / 2
    assert splits_showing([*tiles.window, *discs()], tiles).max() == 1


def test_the_stretch_comes_from_training_ground(tiled, tmp_path):
    pixels = noise(5, "uint16")
    options = {"image_format": "png", "bands": "4,2,1"}
    tiles = tiled(write_raster(tmp_path / "a.tif", pixels), **options)
    for tile in tiles[tiles.split != "train"].itertuples():
        cut_from(pixels, tile)[:] += 20_000
    tiled(write_raster(tmp_path / "a.tif", pixels), folder="brighter", **options)
    first, second = (
        json.loads((tmp_path / name / "tiling.json").read_text())["stretch"] for name in ("out", "brighter")
    )
    assert first == second and np.allclose(first, [[180, 8820]] * 3, atol=30)
    tile, (low, high) = next(tiles.query("split == 'train'").itertuples()), np.array(first).T
    expected = ((cut_from(pixels, tile)[[3, 1, 0]].transpose(1, 2, 0) - low) / (high - low) * 255).clip(0, 255)
    assert abs(np.asarray(Image.open(tmp_path / "out/train/images" / f"{tile.id}.png")) - expected).max() < 0.51


def test_folds_write_each_image_once(tiled, tmp_path):
    tiles, out = (
        tiled(folds=3, overlap="25%", to=["yolo", "coco"], image_format="jpg").set_index("id"),
        tmp_path / "out",
    )
    assert sorted(path.stem for path in out.rglob("*.jpg")) == sorted(tiles.index)
    config = yaml.safe_load((out / "fold_2.yaml").read_text())
    train, val = ([out / line for line in (out / config[key]).read_text().split()] for key in ("train", "val"))
    assert all(path.is_file() for path in train + val) and len(COCO(out / "fold_2_train.json").imgs) == len(train)
    sides = tiles.loc[[path.stem for path in train + val]].assign(split=["train"] * len(train) + ["val"] * len(val))
    assert splits_showing([*sides.window, *discs()], sides).max() == 1


def test_the_output_can_be_audited_and_exported(tiled, tmp_path):
    tiles, out = tiled(overlap="25%", image_format="jpg", buffer="8px", to=["yolo", "gpkg"]), tmp_path / "out"
    assert tiles[tiles.split == "train"].union_all().distance(tiles[tiles.split == "test"].union_all()) >= 4
    for result in geomoat.audit(out / "tiles.parquet", manifest=out), geomoat.audit(out / "data.yaml", buffer=0):
        assert result.outcome.exit_status == 0 and "No leak" in result.outcome.verdict_text
    assert geomoat.audit(out / "tiles.parquet").figures["sizes"] == tiles.split.value_counts().to_dict()
    assert geomoat.export(out / "tiles.parquet", manifest=out).figures["sizes"] == tiles.split.value_counts().to_dict()


@pytest.mark.slow
def test_a_cluster_writes_the_same_files(tiled, tmp_path):
    from distributed import LocalCluster

    tiled(to=["coco", "masks"])
    with LocalCluster(n_workers=1, threads_per_worker=2, dashboard_address=None, host="127.0.0.1") as cluster:
        tiled(to=["coco", "masks"], folder="spread", scheduler=cluster.scheduler_address)
    files = [path.relative_to(tmp_path / "out") for path in (tmp_path / "out").glob("t*/*/*")] + ["train.json"]
    assert len(files) > 100
    assert all((tmp_path / "out" / file).read_bytes() == (tmp_path / "spread" / file).read_bytes() for file in files)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_leaves_no_dataset(tiled, tmp_path):
    raster = write_raster(tmp_path / "a.tif")
    program = f"""
import os, sys, geomoat
def kill_at_a_late_tile(event, arguments):
    if event == "open" and str(arguments[0]).endswith("__64___96.tif"):
        os.kill(os.getpid(), 9)
sys.addaudithook(kill_at_a_late_tile)
geomoat.tile({str(raster)!r}, output_dir={str(tmp_path / "out")!r}, **{QUICK})
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == -signal.SIGKILL
    assert not (tmp_path / "out").exists() and list(tmp_path.glob(".out*/*/images/*.tif"))
    tiled(raster)
    assert not list(tmp_path.glob(".out*"))


@pytest.mark.parametrize("shape", ["box", "polygon", "oriented"])
def test_broken_and_missing_geometries_beside_wide_empty_ground(tiled, tmp_path, shape):
    bow_tie = shapely.Polygon([(4, 4), (28, 20), (28, 4), (4, 20)])
    labels = write_labels(tmp_path / "odd.gpkg", np.array([bow_tie, None, shapely.Polygon()]))
    tiles = tiled(labels=labels, to=["yolo", "coco", "masks"], yolo_shape=shape)
    assert [tile.id for tile in tiles.itertuples() if lines_of(tmp_path / "out", tile)] == ["ortho__32__0___0"]
    found = [each for split in set(tiles.split) for each in COCO(tmp_path / "out" / f"{split}.json").anns.values()]
    assert [(each["bbox"], each["area"]) for each in found] == [([4, 4, 24, 16], 192)]


@pytest.mark.parametrize("place", ["rotated", "no crs"])
def test_a_mask_without_a_georeference_lies_on_the_rasters_grid(tiled, tmp_path, place):
    codes = (noise(1) > 100) * np.uint8(255)
    mask = write_raster(tmp_path / "mask.tif", codes, Affine.identity(), None)
    for tile in tiled(write_raster(tmp_path / "a.tif", None, *PLACES[place][:2]), masks=mask).itertuples():
        assert np.array_equal(read(tmp_path / "out" / tile.split / "masks" / f"{tile.id}.tif"), cut_from(codes, tile))
    assert json.loads((tmp_path / "out" / "tiling.json").read_text())["ignore"] == 65_535


def test_pins_and_groups_by_raster(tiled, tmp_path):
    places = {name: NORTH_UP * Affine.translation(400 * at, 0) for at, name in enumerate("abcd")}
    rasters = [write_raster(tmp_path / f"{name}.tif", noise(shape=(64, 64)), place) for name, place in places.items()]
    tiles = tiled(*rasters, group="source", ratios="75/25", pin={"id": ["c__32__0___0"], "split": ["test"]})
    assert list(tiles.split == "test") == list(tiles.source == "c")


def test_a_table_of_points_is_read_as_degrees_despite_a_faulty_row(tiled, tmp_path):
    from rasterio.warp import transform

    (lon,), (lat,) = transform(UTM, "EPSG:4326", [500_008], [4_999_992])
    (tmp_path / "points.csv").write_text(f"lon,lat,class\n{lon},{lat},car\ninf,{lat},car\n")
    tile = next(tiled(labels=tmp_path / "points.csv").query("col_off == row_off == 0").itertuples())
    assert np.allclose(lines_of(tmp_path / "out", tile), [[0, 0.5, 0.5, 10 / 32, 10 / 32]], atol=1e-3)
