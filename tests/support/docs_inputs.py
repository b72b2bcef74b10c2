"""Small inputs with the names and columns that the manual's examples use."""

import shutil
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import rasterio
import shapely

from geomoat.city import generate_city
from support import aerial, fia_tables, forests, hot_builds, orthomosaics
from support import trainer_datasets as trainers

EXAMPLES = Path(__file__).parents[2] / "examples"
PLOTS = 24


def write_inputs(folder):
    shutil.copytree(EXAMPLES, folder / "examples")
    for write in (_tiles, _study, _plots, _inventories, _trainers_datasets, _hot_build, _photos, _orthomosaic):
        write(folder)


def _tiles(folder):
    """Eight villages in two projects, each flown in one year, and a ninth that is added later."""
    villages = [generate_city(40, seed, (-24 + 0.05 * seed, 36)).to_pandas() for seed in range(9)]
    for number, village in enumerate(villages):
        village["id"] += f"-{number}"
        village["project"], village["year"] = "ab"[number % 2], 2018 + number % 3
    everything = pd.concat(villages, ignore_index=True)
    tiles = everything[: -len(villages[-1])]
    everything.to_csv(folder / "more_tiles.csv", index=False)
    tiles.to_csv(folder / "tiles.csv", index=False)
    tiles.to_parquet(folder / "tiles.parquet")
    parts = tiles[["id"]].assign(split=np.where(tiles.index % 40 < 8, "test", "train"))
    parts.to_csv(folder / "parts.csv", index=False)
    corners = geopandas.points_from_xy(tiles.bbox_west + 1e-5, tiles.bbox_south + 1e-5, crs=4326)
    buildings = {"osm_type": "way", "osm_id": tiles.index // 2, "class": "house"}
    geopandas.GeoDataFrame(buildings, geometry=corners).to_file(folder / "buildings.geojson")


def _study(folder):
    """Boxes with the totals of the study's first configuration."""
    random, images, first = np.random.default_rng(0), [], 0
    targets = pd.read_csv(EXAMPLES / "study_dataset1.csv", index_col="split")
    sizes = targets.pop("items")
    for size, boxes in zip(sizes, targets.sum(axis=1), strict=True):
        images += list(first + random.permutation(np.r_[:size, random.integers(size, size=boxes - size)]))
        first += size
    classes = np.repeat(np.tile(targets.columns, len(targets)), targets.to_numpy().ravel())
    names = [f"scene{image // 6}_{image % 6}.jpg" for image in images]
    boxes = pd.DataFrame({"filename": names, "class": classes, "xmin": 1, "ymin": 2, "xmax": 30, "ymax": 40})
    boxes.to_csv(folder / "annotations.csv", index=False)


def _plots(folder):
    """Plots along the equator, with OFO's side tables and layers to sample."""
    random, plots, missions = np.random.default_rng(0), _layer(forests.plots(PLOTS)), _layer(forests.missions(PLOTS))
    plots["elevation"] = 500 + 100 * np.sin(plots.index / 3)
    plots["biomass"] = plots.elevation / 4 + random.normal(0, 3, len(plots))
    plots.to_file(folder / "plots.gpkg")
    missions.to_file(folder / "missions.gpkg")
    pd.DataFrame(forests.trees(PLOTS)).to_csv(folder / "trees.csv", index=False)
    pairs = missions.mission_id.to_numpy().reshape(-1, 2)
    pd.DataFrame(pairs, columns=["mission_id_a", "mission_id_b"]).to_csv(folder / "mission_pairs.csv", index=False)
    points = {"lon": plots.bounds.minx, "lat": 0.0001, "species": random.choice(["oak", "fir"], len(plots))}
    table = plots[["plot_id", "biomass"]].assign(project=np.where(plots.index < PLOTS / 2, "a", "b"), **points)
    table.to_csv(folder / "plots.csv", index=False)
    for model in ("forest", "ridge"):
        predicted = table.biomass + random.normal(0, 5, len(table))
        table[["plot_id"]].assign(predicted=predicted).to_csv(folder / f"{model}.csv", index=False)
    days = pd.DataFrame({"date": pd.date_range("2018-01-01", "2021-12-31", freq="14D")})
    visits = table.iloc[::2].merge(days, how="cross").rename(columns={"plot_id": "station", "biomass": "moisture"})
    visits.to_csv(folder / "visits.csv", index=False)
    halves = shapely.box([-0.01, 0.1], -0.01, [0.1, 0.22], 0.01)
    geopandas.GeoDataFrame({"US_L3NAME": ["west", "east"]}, geometry=halves, crs=4326).to_file(folder / "county.gpkg")
    shutil.copy(folder / "county.gpkg", folder / "ecoregions.gpkg")
    rain = random.uniform(400, 900, (1, 2, PLOTS + 1))
    trainers.raster(folder / "rain.tif", rain, rasterio.Affine(0.01, 0, -0.01, 0, -0.01, 0.01), "EPSG:4326")


def _layer(rows):
    table = pd.DataFrame(rows)
    boxes = shapely.box(*(table.pop(f"bbox_{side}") for side in ("west", "south", "east", "north")))
    return geopandas.GeoDataFrame(table, geometry=boxes, crs=4326)


def _inventories(folder):
    plots = pd.read_csv(folder / "plots.csv", dtype={"plot_id": str})
    for name, table in zip(("fia_plots.csv", "fia_trees.csv"), fia_tables.tables(), strict=True):
        table.to_csv(folder / name, index=False)
    prepared = {"site": plots.index // 2, "trees": 10 + plots.index % 7, "density": plots.biomass}
    plots[["plot_id"]].assign(forest_type=plots.species, **prepared).to_csv(folder / "prepared.csv", index=False)


def _trainers_datasets(folder):
    trainers.write_json(folder / "annotations.json", trainers.coco(range(20)))
    trainers.yolo(folder / "dataset")
    for number in range(20):
        trainers.chip(folder / "chips" / f"{number}.tif", 1000 * number)
        trainers.put(folder / "chip_labels" / f"{number}.txt", trainers.yolo_labels(number))


def _photos(folder):
    aerial.saved_nameless(aerial.flight(0, 40, 70), folder / "photos", "jpg")


def _orthomosaic(folder):
    pixels, fine = orthomosaics.noise().repeat(8, 1).repeat(8, 2), rasterio.Affine(1 / 16, 0, 500_000, 0, -1 / 16, 5e6)
    shutil.copy(orthomosaics.write_raster(folder / "ortho.tif", pixels, fine, compress="deflate"), folder / "later.tif")
    orthomosaics.write_raster(folder / "cover.tif", orthomosaics.noise(1) // 100)
    orthomosaics.write_labels(folder / "crowns.gpkg", orthomosaics.discs())
    orthomosaics.write_labels(folder / "surveyed.gpkg", np.array([shapely.box(0, 0, 260, 300)]))


def _hot_build(folder):
    for project in range(2):
        labels = {}
        for village in range(10 * project, 10 * project + 10):
            labels |= hot_builds.town(20 * village, 2, 2, village)
        hot_builds.write_project(folder / "build", project + 1, labels)
