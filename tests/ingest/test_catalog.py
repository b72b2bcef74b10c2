"""The What and Where options, and what is guessed without them."""

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pytest
import shapely
from support.table_builders import counts_of, facts, read, saved

from geomoat.ingest import counts, read_footprints
from geomoat.ingest.items import encode
from geomoat.model.errors import InputError, UnclearInputError

pytestmark = pytest.mark.usefixtures("short_searches")

FILES = ["a.jpg", "a.jpg", "b.jpg", "c.jpg"]


def choices(table, **options):
    """The options that a refusal offers. Every one of them must settle it."""
    with pytest.raises(UnclearInputError) as refusal:
        read(table, **options)
    for choice in refusal.value.choices:
        read(table, **options | choice)
    return list(refusal.value.choices)


def test_boxes_beside_a_file_name_are_pixels_and_four_zeros_are_an_empty_image():
    box = {"xmin": [1, 5, 0, 2], "ymin": [1, 5, 0, 0], "xmax": [9, 8, 0, 3], "ymax": [9, 8, 0, 3]}
    catalog = read({"id": [1, 2, 3, 4], "image_path": FILES, "label": ["t", "u", "t", "t"], **box})
    assert counts_of(catalog) == {"a.jpg": {"t": 1, "u": 1}, "b.jpg": {}, "c.jpg": {"t": 1}}
    assert catalog.description == "4 rows, 3 items by image_path, 2 classes, no locations"
    assert catalog.row_items[0].tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize("scale", [1, 640])
def test_the_centres_of_objects_are_pixels_too(scale):
    x, y = np.random.default_rng(0).random((2, 40)) * scale
    assert read({"filename": FILES * 10, "x_center": x, "y_center": y}).footprints is None


def test_frames_keep_their_names():
    table = {"tile_id": ["t", "s"], "scene": ["a", "b"], "x": [0, 0], "y": [0, 0]}
    assert read(table, xy="x,y", frame="scene", size="2px").frames.to_pylist() == ["b", "a"]
    assert read({"filename": ["P2__1024__0___0.png", "P1__1024__0___0.png"]}).frames.to_pylist() == ["P1", "P2"]


def test_any_column_of_image_names_outranks_id():
    assert read({"id": [1, 2, 3, 4], "photo": FILES}).inferred == {"id": "photo"}


def test_an_image_and_its_mask_are_one_reading():
    assert len(read({"photo": FILES, "mask": [name.replace("jpg", "png") for name in FILES]})) == 3


@pytest.mark.parametrize(
    ("table", "first"),
    [
        ({"tile_id": list("wxyz"), "scene": FILES}, {"id": "tile_id", "group": "scene"}),
        ({"id": [1, 1, 2, 3], "label": list("abab")}, {"id": "id"}),
        ({"id": [1, 2, 3, 4], "plot_id": [1, 1, 2, 2]}, {"id": "plot_id"}),
        ({"filename": FILES, "class": list("aabb"), "label": list("abab")}, {"label": "class"}),
        ({"filename": FILES, "footprint": ["POINT (8.5 47.1)"] * 4}, {"geometry": "footprint"}),
        ({"filename": FILES, "footprint": ["POINT (500000 5000000)"] * 4}, {"geometry": "footprint", "crs": "none"}),
        (
            {"filename": FILES, "GPS Longitude": [8.5] * 4, "GPS Latitude": [47.5] * 4},
            {"xy": "GPS Longitude,GPS Latitude"},
        ),
        ({"filename": FILES, "utmx": [5e5] * 4, "utmy": [4e6] * 4}, {"xy": "utmx,utmy", "crs": "none"}),
        ({"filename": FILES, "x": [8.51, 8.52, 8.6, 8.7], "y": [47.1, 47.2, 47.3, 47.4]}, {"xy": "x,y"}),
        ({"Easting": [5e5, 6e5], "Northing": [4e6, 5e6], "EPSG": [32633, 32634]}, {"crs": "EPSG"}),
        ({"filename": ["a.tif"], "xmin": [5e5], "ymin": [4e6], "xmax": [500100], "ymax": [4000100]}, {"crs": "none"}),
        ({"left": [5e5], "top": [4000100], "right": [500100], "bottom": [4e6]}, {"bbox": "left,bottom,right,top"}),
        ({"tile_id": ["18/1000/2000", "18/1001/2000"]}, {"tile_id": "tile_id"}),
        ({"tile_id": list("wxyz"), "scene": list("aabb"), "x": [0, 256] * 2, "y": [0] * 4}, {"group": "scene"}),
        (
            {"photo": list("aab"), "xmin": [1, 50, 9], "ymin": [60, 2, 8], "xmax": [70] * 3, "ymax": [70] * 3},
            {"id": "photo"},
        ),
        ({"along_x": [0.5, 30.5], "along_y": [0.5, 30.5]}, {"crs": "none"}),
        ({"GPSLongitude": [8], "GPSLatitude": [47]}, {"xy": "GPSLongitude,GPSLatitude"}),
        (
            {"lon": [8.5], "lat": [47.5], "minlon": [8], "minlat": [47], "maxlon": [9], "maxlat": [48]},
            {"bbox": "minlon,minlat,maxlon,maxlat"},
        ),
        ({"place": ['{"type": "Point", "coordinates": [8.5, 47.5]}']}, {"geometry": "place"}),
        ({"place": ["47.5123, 8.5123"]}, {"no_locations": True}),
        ({"lon": [47.5, 10], "lat": [120.5, 8]}, {"xy": "lat,lon"}),
    ],
)
def test_ambiguous_tables_stop_with_options_that_work(table, first):
    assert first.items() <= choices(table)[0].items()


def test_a_plot_map_in_metres_is_not_taken_for_degrees():
    x, y = np.random.default_rng(0).uniform(0, 50, (2, 100))
    assert choices({"x": x, "y": y}, xy="x,y") == [{"crs": "none"}, {"crs": "EPSG:4326"}]
    assert read({"x": x, "y": y}, xy="x,y", crs="none").footprints.unit == ""


def test_swapped_and_mislabelled_degrees_are_refused():
    table = {"lon": [8.5], "lat": [47.5]}
    assert choices(table, xy="lat,lon") == [{"xy": "lon,lat"}]
    assert choices(table, crs="EPSG:32632") == [{"crs": "EPSG:4326"}]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"lon": [8, 120], "lat": [47, 95]}, {}, "data row 2: longitude 120, latitude 95 is not on Earth"),
        ({"lon": [5e5], "lat": [4e6]}, {}, "give their CRS with crs="),
        ({"x": [5e5], "y": [4e6]}, {"xy": "x,y", "crs": "EPSG:999999"}, "'EPSG:999999' is unknown"),
        ({"filename": ["a", "b"], "lon": [8, None], "lat": [47, None]}, {}, "data row 2: 'b' has no location"),
        ({"filename": ["a", "a"], "lon": [8, None], "lat": [47, 48]}, {}, "data row 2 has only some of 'lon', 'lat'"),
        ({"filename": ["a.jpg", "b.jpg", "Total"]}, {}, "data row 3 is a row of totals"),
        ({"name": ["a", "b"], "wkt": ["POINT (1.5 2)", "POLYGON EMPTY"]}, {}, "'b' has no location"),
        ({"wkt": ["POINT (1.5 2)", "POLYGON ((0 0, 1"]}, {}, "data row 2, column 'wkt'"),
        ({"t": ["3/1/2", "3/1/3", "x"]}, {"tile_id": "t"}, "data row 3, column 't': 'x' is not a tile"),
        ({"utmx": [5e5], "utmy": [4e6], "n_trees": [np.inf]}, {}, "look like a place"),
        ({"wkt": ["POINT (1e999 2)"]}, {"crs": "none"}, "data row 1 has only some"),
        ({"utmx": ["5", "6", "#REF!"], "utmy": [1, 2, 3]}, {}, "'#REF!' is not a number"),
        ([{"utmx": [5e5], "utmy": [4e6]}, {"cover": [1]}], {}, "only some inputs have them"),
        ({"filename": FILES}, {"label": "clas"}, "no column 'clas'"),
        ({"filename": FILES}, {"counts": "n_*"}, "matches no column"),
        ({"filename": FILES}, {"size": "64m"}, "size= needs coordinates"),
        ({"filename": FILES}, {"group_pattern": "(x)"}, "matches none of the ids"),
        ({"filename": FILES, "year": [1, 2, 1, 1]}, {"only": "test:year=1"}, "both '1' and '2'"),
        ({"f": list("ab"), "x": [0, 0], "y": [0, 0]}, {"xy": "x,y", "frame": "f", "size": "5m"}, "give pixels"),
        ({"c": ['{"a": 1}', "{oops"]}, {"counts": "c"}, "data row 2, column 'c'.*not counts in JSON"),
        (
            {"filename": list("11234"), "west": range(5), "south": range(5), "east": [9] * 5, "north": [9] * 5},
            {},
            "two different",
        ),
    ],
)
def test_bad_input_names_the_cause(table, options, message):
    with pytest.raises(InputError, match=message):
        read(table, **options)


def test_the_limit_on_classes():
    with pytest.raises(InputError, match="limit is 20,000"):
        read({"id": range(20_001), "label": range(20_001)})


def test_count_columns_lose_the_fixed_part_of_the_glob(monkeypatch):
    monkeypatch.setattr(counts, "_CELLS_A_STEP", 4)
    catalog = read({"filename": FILES, "n_tree_px": [200, 100, 0, 2**40], "N_car_px": [0, 1, None, 0]}, counts="n_*_px")
    assert counts_of(catalog) == {"a.jpg": {"car": 1, "tree": 300}, "b.jpg": {}, "c.jpg": {"tree": 2**40}}


@pytest.mark.parametrize(
    "column",
    [
        ['{"a": 1}', '{"a": 2, "b": 1}', None, "{}"],
        ["{'a': 1}", "{'a': 2.0, 'b': 1}", "", "{'b': 0}"],
        pa.array([{"a": 1}, {"a": 2, "b": 1}, None, {}]),
        pa.array([{"a": 1}, {"a": 2, "b": 1}, None, {}], pa.map_(pa.string(), pa.int32())),
    ],
)
def test_a_column_of_counts_by_class(column):
    assert counts_of(read({"filename": FILES, "class_counts": column})) == {
        "a.jpg": {"a": 3, "b": 1},
        "b.jpg": {},
        "c.jpg": {},
    }


def test_an_item_covers_all_its_rows():
    table = {"plot": list("aaabcc"), "lon": [1, 2, 1, 5, 179.5, -179.5], "lat": [1, 1, 2, 5, 0, 0]}
    footprints = read(table, id="plot").footprints
    assert np.allclose(footprints.bounds, [[1, 1, 2, 2], [5, 5, 5, 5], [179.5, 0, 180.5, 0]])
    assert footprints.geometries()[0].area == pytest.approx(0.5)
    squares = {"plot": ["a", "a"], "wkt": [shapely.box(0, 0, 1, 1).wkt, shapely.box(5, 0, 6, 1).wkt]}
    assert read(squares, id="plot", crs="none").footprints.geometries()[0].area == 2


def test_sizes_and_a_crs_for_each_row():
    table = {"name": ["a", "b"], "x": [5e5, 5e5], "y": [0, 0], "zone": ["32631", "EPSG:32632"]}
    footprints = read(table, xy="x,y", crs="zone", size="100m").footprints
    assert np.allclose(footprints.positions(), [[3, 0], [9, 0]], atol=1e-6)
    assert np.allclose(footprints.reach, 50 * 2**0.5, rtol=1e-3)


def test_a_box_of_zeros_takes_the_place_of_its_tile():
    table = {"tile_id": ["OAM-0-0-1"], **{f"bbox_{side}": [0.0] for side in ("west", "south", "east", "north")}}
    assert np.allclose(read(table).footprints.bounds, [[-180, 0, 0, 85.0511]], atol=1e-4)


def test_links_features_and_attributes():
    table = {
        "filename": ["s1_a.jpg", "s1_a.jpg", "s1_b.jpg", "c.jpg"],
        "site": ["x", "y", "y", None],
        "year": [1, 1, 2, 2],
        "trees": [1, 2, 4, 8],
        "roads": [["r"], [], ["r", "q"], None],
    }
    catalog = read(table, group="site*year", balance="site*trees", size_by="year", feature_id="roads", within="site")
    assert catalog.ids.to_pylist() == ["c.jpg", "s1_a.jpg", "s1_b.jpg"]
    assert catalog.links.toarray().tolist() == [[0, 0, 0], [1, 1, 0], [0, 0, 1]]
    assert catalog.features.toarray().tolist() == [[0, 0], [0, 1], [1, 1]]
    assert catalog.projects.to_pylist() == [None, "x", "y"]
    attributes = {name: values.to_pylist() for name, values in catalog.attributes.items()}
    assert attributes == {"site": [None, "x", "y"], "trees": [8, 1.5, 4], "year": [2, 1, 2]}
    assert read(table, size_by="trees").attributes["trees"].to_pylist() == [8, 3, 4]
    assert read(table, group_pattern="(s.)_").links.toarray().tolist() == [[0], [1], [1]]


def test_one_input_per_split(tmp_path):
    a, b = saved(tmp_path / "train.csv", "filename\na\nb\n"), saved(tmp_path / "test.csv", "filename\nb\n")
    assert read(a, b).split_names == ("test", "train")
    catalog = read(f"x={a}", f"y={b}")
    assert (catalog.split_names, catalog.splits.toarray().tolist()) == (("x", "y"), [[1, 0], [1, 1]])


def test_where_keeps_ids_and_marks_the_rows_left_out(tmp_path):
    path = saved(tmp_path / "a.csv", "code,Year,cover\n0001,2018,0.5\n0002,2020,1.5\n0002,2020,1.5\n0003,,2\n")
    everything, some = read(path), read(path, where="year > 2018 and code like '000%' and cover > 1")
    assert some.row_items[0].tolist() == [-1, 0, 1, -1]
    assert some.ids.to_pylist() == everything.ids.take(everything.row_items[0][1:3]).to_pylist()


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("year > 3000", "leaves no row"),
        ("yaer > 1", "It has|has 'year'"),
        ("year", "expected a condition"),
        ("year > 1; select 1", "where="),
        ("year in (select year from read_csv('{path}'))", "disabled|Permission"),
    ],
)
def test_bad_conditions(tmp_path, condition, message):
    path = saved(tmp_path / "a.csv", "year\n2020\n")
    with pytest.raises(InputError, match=message):
        read(path, where=condition.format(path=path))


def test_objects_are_matched_by_place_or_by_id():
    tiles = gpd.GeoDataFrame({"name": ["a", "b"]}, geometry=shapely.box([8, 9], 47, [9, 10], 48), crs=4326)
    trees = {"lon": [8.5, 8.6, 9.5, 20], "lat": [47.5] * 4, "class": list("xyxx"), "tile": list("bbbq")}
    catalog = read(tiles.to_crs(32632), labels=pa.table(trees))
    assert counts_of(catalog) == {"a": {"x": 1, "y": 1}, "b": {"x": 1}}
    assert list(map(str, catalog.notes)) == ["No item holds 1 of the 4 objects in the table."]
    assert counts_of(read(tiles, labels=pa.table(trees), labels_id="tile")) == {"a": {}, "b": {"x": 2, "y": 1}}
    assert choices(tiles, labels=pa.table({"tile": ["a"]})) == [{"labels_id": "tile"}]
    with pytest.raises(InputError, match="No object"):
        read(tiles, labels=pa.table({"lon": [20], "lat": [20]}))
    assert len(read_footprints(tiles)) == 2


@pytest.mark.parametrize("id", ["plot", "none"])
def test_row_order_and_the_division_into_files_change_nothing(id):
    rng = np.random.default_rng(0)
    columns = {name: rng.integers(0, 5, 200) for name in ("plot", "label", "site", "lon", "lat")}
    table = pa.table(columns | {"mass": rng.choice([0.1, 0.7, 1e9], 200)})
    shuffled, options = table.take(rng.permutation(200)), {"id": id, "group": "site", "value": "mass"}
    assert facts(read(shuffled[:70], shuffled[70:], **options)) == facts(read(table, **options))


@pytest.mark.parametrize("alphabet", ["01", "0123456789-", "aZé~ 0", "".join(map(chr, range(33, 120)))])
def test_ids_are_sorted_as_python_sorts_them(alphabet):
    rng = np.random.default_rng(0)
    for longest in (3, 7, 12, 30):
        texts = ["".join(rng.choice(list(alphabet), rng.integers(1, longest))) for _ in range(1200)]
        distinct, places = encode(pa.array(texts)[3:])
        assert distinct.to_pylist() == sorted(set(texts[3:]))
        assert distinct.take(places).to_pylist() == texts[3:]
