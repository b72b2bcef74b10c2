"""Seeded inputs. Each function takes nothing to read, the path to write, and a number of items."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import shapely

from geomoat.city import METRES_PER_DEGREE, generate_city
from geomoat.problem.goal import largest_remainder

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
SIDES = ["bbox_west", "bbox_south", "bbox_east", "bbox_north"]


def _random():
    return np.random.default_rng(0)


def _names(numbers, extension=""):
    digits = pc.utf8_lpad(pa.array(numbers).cast(pa.string()), 8, "0")
    return pc.binary_join_element_wise("img_", digits, extension, "")


def _save(table, path):
    if path.suffix == ".parquet":
        return pq.write_table(table, path)
    if path.suffix == ".csv":
        return pyarrow.csv.write_csv(table, path)
    import geopandas

    frame = table.to_pandas()
    if path.suffix == ".xlsx":
        import pyogrio

        return pyogrio.write_dataframe(frame, path)
    layer = geopandas.GeoDataFrame(frame.drop(columns=SIDES), geometry=shapely.box(*frame[SIDES].T.values), crs=4326)
    return layer.to_parquet(path) if path.suffix == ".geoparquet" else layer.to_file(path)


def _put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def _put_image(path):
    """Images are compared and linked, but never decoded."""
    _put(path, np.random.default_rng(list(path.name.encode())).bytes(200))


# Tiles.


def city(_, path, items):
    """With a random split of it in manifest.csv."""
    tiles = generate_city(items)
    _save(tiles, path)
    splits = pa.array(["val", "test"] + ["train"] * 8).take(_random().integers(10, size=items))
    _save(pa.table({"id": tiles["id"], "split": splits}), path.with_name("manifest.csv"))


def twenty_classes(_, path, items):
    """Each of the city's five classes is divided into four."""
    tiles, random = generate_city(items), _random()
    for name in tiles.column_names[5:]:
        kinds = random.multinomial(tiles[name].to_numpy(), [0.6, 0.25, 0.1, 0.05]).astype(np.int32)
        for number, counts in enumerate(kinds.T):
            tiles = tiles.append_column(f"{name}{number}", pa.array(counts))
        tiles = tiles.drop_columns(name)
    _save(tiles, path)


def _held_out_square(path, items, block):
    """Zoom 20 tiles, of which a fifth are held out in blocks of this many tiles across. They lie mid-zone in UTM."""
    side, step = int(items**0.5), 360 / 2**20
    x, y = np.mgrid[:side, :side].reshape(2, -1)
    lots = _random().integers(10, size=(side, side))[x // block, y // block]
    west, south = 86.8 + x * step, 10 + y * step
    columns = {"id": _names(np.arange(len(x))), "split": pa.array(["val", "test"] + ["train"] * 8).take(lots)}
    _save(pa.table(columns | dict(zip(SIDES, (west, south, west + step, south + step), strict=True))), path)


def random_split(_, path, items):
    _held_out_square(path, items, 1)


def block_split(_, path, items):
    _held_out_square(path, items, int(items**0.5) // 10)


def survey(_, path, items):
    """Points at sites, and the area to be mapped in area.csv."""
    _save(_squares(*_sites(items, 25, 50_000, 1000), 0), path)
    _save(_squares(np.array([25_000]), np.array([25_000]), 50_000).select(SIDES), path.with_name("area.csv"))


def forest(_, path, items):
    from benchmarks.withholding import catalogue

    for name, table in catalogue(0, items).items():
        _save(table, path if name == "plots" else path.with_name(f"{name}.csv"))


# Field plots.


def _plots(items):
    """Points about 3 km apart, with a biomass that varies over some 20 km, and an elevation that explains a part."""
    random = _random()
    east, north = random.uniform(0, 3000 * items**0.5, (2, items))
    waves = random.normal(0, 1 / 8000, (2, 2, 30))
    elevation, soil = np.cos(east[:, None, None] * waves[0] + north[:, None, None] * waves[1] + range(30)).sum(2).T / 4
    place = {"lon": 5 + east / METRES_PER_DEGREE, "lat": 5 + north / METRES_PER_DEGREE}
    biomass = 200 + 20 * elevation + 20 * soil + random.normal(0, 10, items)
    return pa.table({"plot_id": np.arange(items), **place, "elevation": 900 + 200 * elevation, "biomass": biomass})


def plots(_, path, items):
    _save(_plots(items), path)


def scored_plots(_, path, items):
    """With five folds of blocks in manifest.csv, and a model's predictions in predictions.csv."""
    table, random = _plots(items), _random()
    _save(table, path)
    x, y = (((table[axis].to_numpy() - 5) * METRES_PER_DEGREE // 20_000).astype(int) for axis in ("lon", "lat"))
    folds = np.char.add("fold_", (1 + (x + 2 * y) % 5).astype(str))
    _save(pa.table({"id": table["plot_id"], "split": folds}), path.with_name("manifest.csv"))
    predicted = 110 + table["elevation"].to_numpy() / 10 + random.normal(0, 5, items)
    _save(pa.table({"plot_id": table["plot_id"], "predicted": predicted}), path.with_name("predictions.csv"))


def visits(_, path, items):
    """Each plot is visited every week for two years."""
    stations, weeks = np.divmod(np.arange(items), 100)
    table = _plots(stations[-1] + 1).take(stations)
    moisture = table["biomass"].to_numpy() / 10 + 5 * np.sin(weeks / 8) + _random().normal(0, 1, items)
    columns = {"id": np.arange(items), "date": np.datetime64("2022-01-03") + 7 * weeks, "moisture": moisture}
    _save(pa.table(columns | {axis: table[axis] for axis in ("lon", "lat")}), path)


# Shapes that nobody tuned to.


def _squares(east, north, side):
    """Centres and sides in metres from a point on the equator, with four classes."""
    edges = np.array([east - side / 2, north - side / 2, east + side / 2, north + side / 2]) / METRES_PER_DEGREE
    counts = {f"n_{number}": _random().poisson(3 / number**2, len(east)) for number in range(1, 5)}
    return pa.table({"id": _names(np.arange(len(east)))} | dict(zip(SIDES, edges + 5, strict=True)) | counts)


def _sites(items, sites, across, spread):
    random = _random()
    return random.uniform(0, across, (2, sites))[:, np.arange(items) % sites] + random.normal(0, spread, (2, items))


def corridor(_, path, items):
    """Four tiles wide, winding gently."""
    along, across = np.divmod(np.arange(items), 4)
    _save(_squares(along * 40.0, across * 40 + 5000 * np.sin(along / 1000), 40), path)


def sites(_, path, items):
    _save(_squares(*_sites(items, min(5000, items // 2), 2e6, 150), 40), path)


def mixed_sizes(_, path, items):
    """Sides from 10 m to 100 km, each size covering about as much ground as any other."""
    random = _random()
    side = 10 / np.sqrt(random.uniform(1e-8, 1, items))
    side[:5] = 1e5, 3e4, 1e4, 3e3, 1e3
    _save(_squares(*random.uniform(0, 500 * items**0.5, (2, items)), side), path)


def one_spot(_, path, items):
    """Half of the items have one footprint, and the others lie around it."""
    centres = _random().uniform(-1, 1, (2, items)) * 40 * items**0.5
    _save(_squares(*centres * (np.arange(items) % 2), 40), path)


def giant_group(_, path, items):
    """The western half of a city is one group, and every other tile its own."""
    tiles = generate_city(items)
    west = tiles["bbox_west"].to_numpy()
    _save(tiles.append_column("site", _names(np.where(west < np.median(west), items, np.arange(items)))), path)


def pairs(_, path, items):
    """Each tile of a city is in one group with the next (`near`), and in another with any tile (`far`)."""
    groups = np.arange(items) // 2
    tiles = generate_city(items).append_column("near", _names(groups))
    _save(tiles.append_column("far", _names(_random().permutation(groups))), path)


def polygons(_, path, items):
    """Ragged fields of 1,000 vertices, about 300 m across."""
    random, turn = _random(), np.linspace(0, 2 * np.pi, 1000, endpoint=False)
    east, north = random.uniform(0, 280 * items**0.5, (2, items, 1))
    radius = 150 + 30 * np.sin(7 * turn) + random.uniform(0, 5, (items, 1000))
    rings = np.stack([east + radius * np.cos(turn), north + radius * np.sin(turn)], axis=-1) / METRES_PER_DEGREE + 5
    table = _squares(east[:, 0], north[:, 0], 0).drop_columns(SIDES)
    _save(table.append_column("geometry", pa.array(shapely.to_wkb(shapely.polygons(rings)))), path)


# Images with boxes.


def _boxes(items, classes, boxes_a_draw=True):
    """Each box's image and class, in order of image: Zipf classes, and a heavy tail of boxes in an image."""
    random, frequency = _random(), np.arange(1, classes + 1) ** -1.3
    images = np.repeat(np.arange(items), 1 + random.poisson(2, items))
    labels = random.choice(classes, len(images), p=frequency / frequency.sum())
    repeats = np.ceil(random.lognormal(0.5, 1.1, len(images))).astype(int) if boxes_a_draw else 1
    return images.repeat(repeats), labels.repeat(repeats)


def _box_table(path, images, labels, names=None):
    x, y = _random().integers(0, 200, (2, len(images)))
    corners = {"xmin": x, "ymin": y, "xmax": x + 40, "ymax": y + 40}
    files = _names(images, ".tif") if names is None else pa.array(names).take(images)
    _save(pa.table({"filename": files, "class": labels + 1} | corners), path)


def four_classes(_, path, items):
    _box_table(path, *_boxes(items, 4, boxes_a_draw=False))


def study(_, path, items):
    """The tree-species study's totals, in proportion, and its three sets of targets in targets1.csv and so on.

    Its boxes are not available. Here each image has one, and the rest fall on few images, as trees of a stand do.
    """
    random = _random()
    for number in (1, 2, 3):
        given = pyarrow.csv.read_csv(EXAMPLES / f"study_dataset{number}.csv")
        counts = {name: given[name].to_numpy() for name in given.column_names[1:]}
        scale = items / counts["items"].sum()
        targets = {name: largest_remainder(round(n.sum() * scale), n / n.sum()) for name, n in counts.items()}
        _save(pa.table({"split": given["split"]} | targets), path.with_name(f"targets{number}.csv"))
    labels = random.permutation(np.arange(4).repeat([targets[name].sum() for name in "1234"]))
    images = np.arange(len(labels))
    for label in range(4):
        others, liking = items + np.flatnonzero(labels[items:] == label), np.where(labels[:items] == label, 10.0, 1)
        liking *= random.gamma(2, size=items)
        images[others] = random.choice(items, len(others), p=liking / liking.sum())
    order = np.argsort(images, kind="stable")
    _box_table(path, images[order], labels[order])


def video_frames(_, path, items):
    """Every fifth frame of videos that have 500 such frames."""
    names = [f"flight{number // 500:03}_frame_{number % 500 * 5:06}.jpg" for number in range(items)]
    _box_table(path, *_boxes(items, 4, boxes_a_draw=False), names)


def sliced_scenes(_, path, items):
    """Overlapping slices of 40 scenes, named by their edges in pixels."""
    side = int((items / 40) ** 0.5) + 1
    corners = zip(*(np.unravel_index(np.arange(items), (40, side, side)) * np.c_[[1, 400, 400]]).tolist(), strict=True)
    names = [f"scene{scene}_{x}_{y}_{x + 512}_{y + 512}.png" for scene, y, x in corners]
    _box_table(path, *_boxes(items, 4, boxes_a_draw=False), names)


def eighty_classes(_, path, items):
    _box_table(path, *_boxes(items, 80))


def eighty_counts(_, path, items):
    """The same boxes, as a row for each image and a column for each class."""
    images, labels = _boxes(items, 80)
    counts = {f"n_{c}": np.bincount(images[labels == c], minlength=items).astype(np.int32) for c in range(80)}
    _save(pa.table({"filename": _names(np.arange(items), ".tif")} | counts), path)


def thousand_classes(_, path, items):
    _box_table(path, *_boxes(items, 1000))


def _images(items):
    """Each image's name, and the classes of its boxes."""
    images, labels = _boxes(items, 20)
    each = np.split(labels, np.flatnonzero(np.diff(images)) + 1)
    return [(f"img_{number:08}", own.tolist()) for number, own in enumerate(each)]


def coco(_, path, items):
    images, labels = (column.tolist() for column in _boxes(items, 20))
    box = {"bbox": [10.5, 20.25, 40, 40], "area": 1600, "iscrowd": 0}
    document = {
        "images": [{"id": n, "file_name": f"img_{n:08}.jpg", "width": 256, "height": 256} for n in range(items)],
        "annotations": [{"id": n, "image_id": images[n], "category_id": c} | box for n, c in enumerate(labels)],
        "categories": [{"id": c, "name": f"class{c}"} for c in range(20)],
    }
    _put(path, json.dumps(document))


def yolo(_, path, items):
    _put(path / "classes.txt", "".join(f"class{c}\n" for c in range(20)))
    for name, labels in _images(items):
        _put_image(path / "images" / f"{name}.jpg")
        _put(path / "labels" / f"{name}.txt", "".join(f"{c} 0.512345 0.498765 0.125000 0.250000\n" for c in labels))


def voc(_, path, items):
    box = "<bndbox><xmin>10</xmin><ymin>20</ymin><xmax>50</xmax><ymax>60</ymax></bndbox>"
    for name, labels in _images(items):
        objects = "".join(f"<object><name>class{c}</name><difficult>0</difficult>{box}</object>\n" for c in labels)
        _put_image(path / "JPEGImages" / f"{name}.jpg")
        _put(path / "Annotations" / f"{name}.xml", f"<annotation><filename>{name}.jpg</filename>{objects}</annotation>")


def dota(_, path, items):
    for name, labels in _images(items):
        _put_image(path / "images" / f"{name}.png")
        _put(path / "labelTxt" / f"{name}.txt", "".join(f"10 20 50 20 50 60 10 60 class{c} 0\n" for c in labels))


def class_folders(_, path, items):
    for name, labels in _images(items):
        _put_image(path / f"class{labels[0]}" / f"{name}.jpg")


def hub(_, path, items):
    random = _random()
    rows = [
        {"image": {"bytes": random.bytes(5000), "path": f"{name}.jpg"}, "filename": f"{name}.jpg", "label": labels[0]}
        for name, labels in _images(items)
    ]
    (path / "data").mkdir(parents=True)
    for shard in range(4):
        _save(pa.Table.from_pylist(rows[shard::4]), path / "data" / f"train-{shard:05}-of-00004.parquet")


# Pixels.


def crops(_, path, items):
    """Pairs of overlapping images of 384 px, whose names tell nothing. No two sizes of this input share an image."""
    from PIL import Image

    random = np.random.default_rng(items)
    path.mkdir()
    for _ in range(items // 2):
        ground = Image.fromarray(random.integers(256, size=(48, 64, 3), dtype=np.uint8)).resize((512, 384))
        for left in (0, 128):
            ground.crop((left, 0, left + 384, 384)).save(path / f"{random.bytes(8).hex()}.jpg")


def ortho(_, path, items):
    """A compressed raster of about so many tiles, with their labels in labels.gpkg."""
    from benchmarks import tiling

    tiling.write_inputs(path.parent, tiling.TILE + tiling.STEP * (round(items**0.5) - 1), 15 * items)
    (path.parent / "ortho.tif").rename(path)


def ortho_with_nodata(_, path, items):
    """It declares a nodata value, and has no overviews."""
    import rasterio

    ortho(_, path, items)
    with rasterio.open(path, "r+") as file:
        file.nodata = 0


# A file for each located item.


def _tiles(items):
    return [(row["id"], [row[side] for side in SIDES]) for row in generate_city(items).to_pylist()]


def geotiffs(_, path, items):
    import rasterio

    path.mkdir()
    for name, (west, south, east, north) in _tiles(items):
        transform = rasterio.Affine((east - west) / 8, 0, west, 0, (south - north) / 8, north)
        with rasterio.open(path / f"{name}.tif", "w", "GTiff", 8, 8, 1, "EPSG:4326", transform, "uint8") as file:
            file.write(np.ones((1, 8, 8), np.uint8))


def stac(_, path, items):
    links, stac = [], {"stac_version": "1.1.0"}
    for name, bounds in _tiles(items):
        item = {"type": "Feature", "id": name, "bbox": bounds, "geometry": shapely.box(*bounds).__geo_interface__}
        item |= {"properties": {"datetime": "2024-01-01T00:00:00Z"}, "links": [], "assets": {}}
        _put(path / name / f"{name}.json", json.dumps(stac | item))
        links.append({"rel": "item", "href": f"./{name}/{name}.json"})
    _put(path / "catalog.json", json.dumps(stac | {"type": "Catalog", "id": "all", "description": "-", "links": links}))


def hot_build(_, path, items):
    """With its config in config.yaml."""
    project, side = path / "project_1", int(items**0.5) + 1
    _put(path.with_name("config.yaml"), "split: {buffer_meters: 100}\ncard: {repo_id: example/trees, title: Trees}\n")
    facts = {"project_id": 1, "name": "Town", "feature_type": "natural", "zoom": 20, "created": "2024-01-01T00:00:00Z"}
    _put(project / "metadata.json", json.dumps(facts))
    for number, (_, labels) in enumerate(_images(items)):
        x, y = 2**19 + number % side, 2**19 + number // side
        point = {"type": "Point", "coordinates": [(x + 0.5) / 2**20 * 360 - 180, 180 - (y + 0.5) / 2**20 * 360]}
        owns = [
            {"osm_id": number * 1000 + at, "osm_type": "node", "tags": {"natural": f"class{c % 4}"}}
            for at, c in enumerate(labels)
        ]
        features = [{"type": "Feature", "geometry": point, "properties": own} for own in owns]
        _put_image(project / "chips" / f"OAM-{x}-{y}-20.tif")
        _put(
            project / "labels" / f"OAM-{x}-{y}-20.geojson",
            json.dumps({"type": "FeatureCollection", "features": features}),
        )
