"""Tiled datasets, loaded by the libraries that train on them. `.ci/check-clients` installs those and runs this."""

import geopandas
import numpy as np
import pytest
import shapely
from support.orthomosaics import NORTH_UP, discs, moved, noise, read_tiles, write_labels, write_raster

import geomoat

SIDE = 64
SHAPES = discs()


@pytest.fixture
def tile(tmp_path):
    def run(**options):
        raster, labels = write_raster(tmp_path / "ortho.tif"), write_labels(tmp_path / "labels.gpkg", SHAPES)
        usual = {"size": f"{SIDE}px", "overlap": "25%", "buffer": 0, "min_visible": "40%"}
        geomoat.tile(raster, labels=labels, output_dir=tmp_path / "out", **usual | options)
        return tmp_path / "out"

    return run


@pytest.fixture(scope="module")
def ultralytics(tmp_path_factory):
    """Offline, with settings of its own. It would download the font for its plots if it found none."""
    settings = tmp_path_factory.mktemp("settings")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("YOLO_OFFLINE", "true")
        patch.setenv("YOLO_CONFIG_DIR", str(settings))
        (pytest.importorskip("ultralytics.utils").USER_CONFIG_DIR / "Arial.ttf").touch()
        yield pytest.importorskip("ultralytics.data")


def visible_parts(window):
    """Each class with the part of an object that the window shows, in the window's pixels, from left to right."""
    parts = shapely.intersection(SHAPES, window)
    shown = np.flatnonzero(shapely.area(parts) >= 0.4 * shapely.area(SHAPES))
    return shown % 2, shapely.transform(parts[shown], lambda xy: xy - window.bounds[:2])


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("detect", {}),
        ("segment", {"yolo_shape": "polygon", "image_format": "png"}),
        ("obb", {"yolo_shape": "oriented"}),
    ],
)
def test_ultralytics_loads_every_tile_with_its_pixels_and_objects(ultralytics, tile, task, options):
    folder = tile(**options)
    config, tiles = ultralytics.utils.check_det_dataset(str(folder / "data.yaml")), read_tiles(folder).set_index("id")
    assert config["names"] == {0: "car", 1: "tree"}
    for split, own in tiles.groupby("split"):
        dataset = ultralytics.YOLODataset(config[split], data=config, task=task, imgsz=SIDE, augment=False)
        assert len(dataset) == len(own)
        for index, labels in enumerate(dataset.labels):
            window = own.window[labels["im_file"].rpartition("/")[2].rpartition(".")[0]]
            left, top, right, bottom = map(int, window.bounds)
            assert (dataset[index]["img"].numpy() == noise()[:, top:bottom, left:right]).all()
            classes, parts = visible_parts(window)
            assert sorted(labels["cls"].ravel()) == sorted(classes)
            if task == "detect":
                middles, sizes = np.hsplit(labels["bboxes"] * SIDE, 2)
                loaded, parts = shapely.box(*(middles - sizes / 2).T, *(middles + sizes / 2).T), shapely.envelope(parts)
            else:
                loaded = np.array([shapely.Polygon(each * SIDE) for each in labels["segments"]], object)
            for code, part in zip(classes, parts, strict=True):
                alike = loaded[labels["cls"].ravel() == code]
                if task == "obb":  # a corner outside the tile is moved into it
                    assert shapely.area(shapely.intersection(alike, part)).max() > 0.8 * part.area
                else:
                    assert shapely.hausdorff_distance(alike, part).min() < 0.01


def test_ultralytics_loads_each_fold(ultralytics, tile):
    folder = tile(folds=3)
    tiles = read_tiles(folder).set_index("id")
    for fold in ("fold_1", "fold_2", "fold_3"):
        config = ultralytics.utils.check_det_dataset(str(folder / f"{fold}.yaml"))
        train, val = (
            tiles.loc[[name.rpartition("/")[2].removesuffix(".tif") for name in dataset.im_files]]
            for dataset in (
                ultralytics.YOLODataset(config[side], data=config, augment=False) for side in ("train", "val")
            )
        )
        assert set(val.index) == set(tiles.index[tiles.split == fold]) and len(train) > len(val) / 2
        assert shapely.union_all(train.window).intersection(shapely.union_all(val.window)).area == 0


def test_torchgeo_samples_within_the_areas_keep_the_buffer(tile):
    datasets, samplers = (pytest.importorskip(f"torchgeo.{name}") for name in ("datasets", "samplers"))
    folder = tile(size="32px", buffer="5m", to=["yolo", "areas"])
    raster = datasets.RasterDataset(folder.parent / "ortho.tif")
    areas, tiles, windows = geopandas.read_file(folder / "areas.gpkg").to_crs(raster.crs), read_tiles(folder), {}
    for split, area in areas.dissolve("split").geometry.items():
        drawn = samplers.GridGeoSampler(raster, size=12, stride=7, roi=area)
        boxes = {shapely.box(x.start, y.start, x.stop, y.stop): (x, y, time) for x, y, time in drawn}
        windows[split] = [box for box in boxes if area.covers(box)]
        own = moved(shapely.union_all(tiles.window[tiles.split == split]), NORTH_UP)
        assert shapely.union_all(windows[split]).area > own.area / 2 and own.buffer(0.02).covers(area)
        assert raster[boxes[windows[split][0]]]["image"].shape == (3, 12, 12)
    for split in ("val", "test"):
        assert shapely.distance(shapely.union_all(windows["train"]), windows[split]).min() >= 4.99
