"""Coordinates that cannot be what they seem, and those that only look so."""

import shlex

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from support.table_builders import read

from geomoat import InputError
from geomoat.model.errors import UnclearInputError

LOCAL = 'LOCAL_CS["site",UNIT["foot",0.3048]]'
AREAS = {
    "field": ("EPSG:4326", (19, 52), (19.1, 52.1)),
    "europe": ("EPSG:4326", (2, 36), (30, 68)),
    "brazil": ("EPSG:4326", (-56, -12), (-50, -6)),
    "utm": ("EPSG:32633", (4e5, 5e6), (4.1e5, 5.01e6)),
    "british grid": ("EPSG:27700", (3e5, 2e5), (5e5, 4e5)),
    "utm on a plane": ("none", (4e5, 5e6), (4.1e5, 5.01e6)),
}


def scattered(low, high, count=60):
    return np.random.default_rng(0).uniform(low, high, (count, 2))


def table(xy, form="points", side=1e-4):
    x, y = np.asarray(xy, float).T
    columns = {
        "points": {"x": x, "y": y},
        "boxes": {"minx": x, "miny": y, "maxx": x + side, "maxy": y + side},
        "empty boxes": {"minx": x, "miny": y, "maxx": x, "maxy": y},
        "squares": {"geometry": shapely.to_wkt(shapely.box(x - side, y - side, x + side, y + side), -1)},
        "wkt": {"geometry": shapely.to_wkt(shapely.points(x, y), -1)},
    }
    return pd.DataFrame({"id": [f"p{row:03}" for row in range(len(x))], **columns[form]})


def lattice(x, y, repeats=1):
    return np.tile(np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2), (repeats, 1))


@pytest.mark.parametrize("area", AREAS)
@pytest.mark.parametrize("value", [0, -9999, 9999, -99, -999.9])
@pytest.mark.parametrize("axes", [[0, 1], [0], [1]])
@pytest.mark.slow
def test_placeholders_stop_the_run_and_the_remedy_works(area, value, axes):
    crs, low, high = AREAS[area]
    xy = scattered(low, high)
    xy[[[7], [20]], axes] = value
    if area == "europe" and (value, axes) == (0, [0]):  # the Greenwich meridian is as likely a place as any
        assert len(read(table(xy), crs=crs)) == 60
        return
    with pytest.raises(UnclearInputError, match=r"row 8: .* placeholder .*such rows: 2") as raised:
        read(table(xy), crs=crs, where="id <> 'p000'")
    assert len(read(table(xy), crs=crs, **raised.value.choices[0])) == 57


@pytest.mark.parametrize("form", ["boxes", "empty boxes", "squares", "wkt"])
@pytest.mark.parametrize(("area", "value"), [("field", 0), ("field", -99), ("utm", -9999), ("utm", 0)])
def test_placeholders_in_boxes_and_geometries(form, area, value):
    crs, low, high = AREAS[area]
    xy = scattered(low, high)
    xy[7] = value
    with pytest.raises(InputError, match="row 8: ") as raised:
        read(table(xy, form, 2**-10), crs=crs)
    remedy = raised.value.choices[0] if (form, value) != ("empty boxes", 0) else {"where": "id <> 'p007'"}
    assert len(read(table(xy, form, 2**-10), crs=crs, **remedy)) == 59


@pytest.mark.parametrize(
    ("xy", "value", "rows", "crs"),
    [
        (scattered((-180, -60), (180, 70)), 0, 6, "EPSG:4326"),
        (scattered((-17, -34), (50, 36), 2000), 0, 1, "EPSG:4326"),
        (scattered((19, 52), (20, 53)), 0, 60, "EPSG:4326"),
        (scattered((0, 0), (100, 100)), -99, 1, "none"),
    ],
)
def test_placeholders_among_the_data(xy, value, rows, crs):
    xy[:rows] = value
    with pytest.raises(InputError, match="placeholder"):
        read(table(xy), crs=crs)


@pytest.mark.parametrize("form", ["points", "boxes", "squares"])
@pytest.mark.parametrize(
    ("xy", "crs"),
    [
        (lattice(np.arange(-171, 180, 9), np.arange(-81, 82, 9), 3), "EPSG:4326"),
        (lattice(np.arange(-5, 6) / 10, np.arange(-5, 6) / 10), "EPSG:4326"),
        (lattice(np.arange(10) / 100, np.arange(10) / 100, 4), "EPSG:4326"),
        (lattice(np.arange(20, 30, 0.37), [0]), "EPSG:4326"),
        (lattice(np.arange(-101, -96, 0.25), [38, 39]), "EPSG:4326"),
        (scattered((-179, -89), (179, 89), 5000).round(), "EPSG:4326"),
        ([(0, 0), *scattered((-0.2, -0.2), (0.2, 0.2), 500)], "EPSG:4326"),
        ([(0, 51.48), *scattered((-0.4, 51.3), (0.2, 51.7))], "EPSG:4326"),
        (lattice(np.arange(5e5, 6e5, 1e4), np.arange(0, 1e5, 1e4)), "EPSG:32633"),
        (lattice(np.arange(-3e5, 4e5, 1e5), np.arange(-3e5, 4e5, 1e5)), "EPSG:3031"),
        ([(0, 0), (0, 0), (0, 0), (99, 99), *scattered((20, 20), (100, 100))], "none"),
        (lattice([0, 824, 830], [0, 824, 999], 5), "none"),
    ],
)
def test_real_places_at_the_same_numbers_pass(xy, crs, form):
    assert len(read(table(xy, form), crs=crs)) == len(xy)


def test_offsets_in_frames_may_be_zero_but_not_minus_9999():
    tiles = table(lattice([0, 40_000, 40_512], [0, 512, 1024], 2)).assign(scene=np.repeat(["a", "b"], 9))
    assert len(read(tiles, xy="x,y", frame="scene")) == 18
    with pytest.raises(InputError, match="placeholder"):
        read(tiles.replace(1024, -9999), xy="x,y", frame="scene")


def test_the_command_that_is_offered_runs(cli):
    plots = table(scattered((19, 52), (19.1, 52.1))).rename(columns={"x": "Lon", "y": "Lat"})
    plots.loc[:5, ["Lon", "Lat"]], plots.loc[9, "Lat"] = 0, -99.9
    plots.to_csv("plots.csv", index=False)
    stopped = cli("split", "plots.csv", "--buffer", "100m")
    assert stopped.status == 2 and "data row 1: 0, 0 in" in stopped.err
    assert cli(*shlex.split(stopped.err.splitlines()[-1])[1:]).status == 0
    assert len(pd.read_csv("splits/split_manifest.csv")) == 53


def boxes(*sides):
    return pd.DataFrame(
        [(f"b{n}", w, 10, e, 10.1) for n, (w, e) in enumerate(sides)], columns=["id", "west", "south", "east", "north"]
    )


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:4269"])
@pytest.mark.parametrize("exchanged", [(19.1, 19), (0.05, -0.05), (-179.95, 179.95), (180, -180)])
def test_a_box_with_west_and_east_exchanged_is_refused(exchanged, crs):
    with pytest.raises(InputError, match=r"row 2: .* exchanged"):
        read(boxes((20, 20.1), exchanged), crs=crs)
    with pytest.raises(UnclearInputError) as raised:
        read(boxes((20.1, 20), exchanged), crs=crs)
    bounds = read(boxes((20.1, 20), exchanged), crs=crs, **raised.value.choices[0]).footprints.bounds
    assert bounds[0, ::2] == pytest.approx([20, 20.1], abs=1e-4)


def test_boxes_across_the_antimeridian_and_round_the_earth_pass():
    bounds = read(boxes((179.95, -179.95), (120, -120), (359.95, 0.05), (-180, 180), (-100, 100))).footprints.bounds
    assert bounds[:, 2] - bounds[:, 0] == pytest.approx([0.1, 120, 0.1, 360, 200])


@pytest.mark.parametrize("names", [("x", "y"), ("Easting", "Northing"), ("utm_e", "utm_n"), ("POINT_X", "POINT_Y")])
@pytest.mark.parametrize("others", [{}, {"lon": 15.5, "lat": 45.5}])
def test_a_crs_is_enough_to_find_the_only_projected_columns(names, others):
    plots = table(scattered((4e5, 5e6), (5e5, 6e6))).set_axis(["id", *names], axis=1).assign(**others)
    expected = read(plots, xy=",".join(names), crs=32633).footprints.bounds
    assert (read(plots, crs=32633).footprints.bounds == expected).all()


@pytest.mark.parametrize("names", [("x", "y", "easting", "northing"), ("col_off", "row_off", "a", "b")])
def test_a_crs_does_not_choose_between_columns_or_take_a_corner_for_a_point(names):
    plots = pd.DataFrame(np.tile(scattered((4e5, 5e6), (5e5, 6e6)), 2), columns=names)
    with pytest.raises(UnclearInputError, match="look like a place"):
        read(plots, crs=32633)


def test_a_layer_or_a_table_in_a_local_crs_is_on_a_plane(cli):
    pair = pd.DataFrame({"id": ["a", "b"], "x": [0, 100], "y": [0, 0], "split": ["train", "test"]})
    pair.to_csv("pair.csv", index=False)
    gpd.GeoDataFrame(pair[["id", "split"]], geometry=shapely.points(pair.x, pair.y), crs=LOCAL).to_file("pair.gpkg")
    for given in (["pair.gpkg"], ["pair.csv", "--crs", LOCAL]):
        runs = [cli("audit", *given, "--buffer", buffer, "--overwrite") for buffer in (99, 101, "30m", "31m")]
        assert [run.status for run in runs] == [0, 1, 0, 1]


def test_a_crs_does_not_turn_the_pixel_boxes_of_a_labels_file_into_places():
    tiles = pd.DataFrame({"filename": ["a.png", "b.png"], "x": [10, 500], "y": [10, 500]})
    objects = pd.DataFrame({"filename": ["b.png"], "xmin": [5], "ymin": [5], "xmax": [20], "ymax": [20]})
    assert read(tiles, crs="none", labels=objects).counts.toarray().tolist() == [[0], [1]]
