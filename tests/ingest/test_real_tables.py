"""With no flags, each real table is read rightly or stops with the options that read it rightly."""

import geopandas as gpd
import numpy as np
import pytest
from support.table_builders import read

from geomoat.model.errors import UnclearInputError

pytestmark = pytest.mark.slow


def read_as_offered(path, expected, **options):
    with pytest.raises(UnclearInputError) as refusal:
        read(path, **options)
    assert refusal.value.choices[0] == expected
    return [read(path, **options | choice) for choice in refusal.value.choices][0]  # noqa: RUF015 (all must work)


def totals(catalog):
    return dict(zip(catalog.classes, catalog.counts.sum(axis=0).tolist(), strict=True))


def test_reforestree(data):
    path, tiles = (
        data / "reforestree/final_dataset.csv",
        {"bbox": "tile_xmin,tile_ymin,tile_xmax,tile_ymax", "frame": "img_name"},
    )
    assert len(read_as_offered(path, tiles | {"value": "AGB"})) == 100
    catalog = read_as_offered(path, tiles, id="img_path", label="group")
    assert totals(catalog) == {"banana": 1504, "cacao": 2042, "citrus": 68, "fruit": 751, "other": 161, "timber": 137}
    assert len(set(catalog.footprints.frames)) == 6
    lower, upper = (read(path, value=name, no_locations=True).values[name].max() for name in ("ymin", "Ymin"))
    assert lower < 4000 < upper


def test_urban_trees(data):
    offered = {"bbox": "minx,miny,maxx,maxy", "crs": "epsg", "counts": "n_*"}
    catalog = read_as_offered(data / "urban-trees/tiles.csv", offered)
    assert (len(catalog), catalog.split_names) == (1651, ("test", "train", "val"))
    places = dict(zip(catalog.ids.to_pylist(), catalog.footprints.positions(), strict=True))
    assert np.allclose([places["bishop_2020_0"], places["eureka_2020_0"]], [[-118.4, 37.4], [-124.2, 40.8]], atol=0.1)


def test_delmarva(data):
    tiles, barns = (
        [data / f"delmarva-poultry/delmarva_{half}_set_{kind}.geojson" for half in ("training", "testing")]
        for kind in ("tiles", "polygons")
    )
    catalog = read(*tiles, labels=barns)
    assert (len(catalog), catalog.inferred["id"], catalog.footprints.unit) == (2551, "url", "m")
    pairs = sum(len(gpd.read_file(a).sjoin(gpd.read_file(b))) for a in tiles for b in barns)
    assert totals(catalog) == {"object": pairs}


def test_dronedeploy(data):
    offered = {"xy": "x,y", "frame": "source_file", "size": "512px", "counts": "count_*"}
    catalog = read_as_offered(data / "dronedeploy-tiles/train_metadata.csv", offered)
    read_as_offered(data / "dronedeploy-tiles/train_metadata.csv", {"frame": "source_file", "size": "512px"}, xy="x,y")
    assert (catalog.counts.sum(axis=1) == 512 * 512).all()
    assert (catalog.footprints.bounds[:, 2:] - catalog.footprints.bounds[:, :2] == 512).all()


def test_biomass_plots(data):
    offered = {"xy": "POINT_X,POINT_Y", "id": "none", "value": "AGB_T_HA"}
    catalog = read_as_offered(data / "agb-plots-global/SamplePlots.csv", offered)
    assert (len(catalog), round(catalog.values["AGB_T_HA"].max())) == (8321, 6809)


def test_forest_trees(data):
    offered = {"xy": "tree_lon,tree_lat", "id": "none", "label": "species_code", "group": "plot_id"}
    assert len(read_as_offered(data / "ofo/trees.csv", offered)) == 39_823


def test_hot_tiles(data):
    by_box, by_id = read(data / "hot-banepa/tiles.csv"), read(data / "hot-banepa/tiles.csv", tile_id="tile_id")
    assert len(by_box) == 64
    assert np.allclose(by_box.footprints.bounds, by_id.footprints.bounds, rtol=0, atol=1e-9)
