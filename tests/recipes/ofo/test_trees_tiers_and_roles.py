from math import exp, log, nan, pi

import numpy as np
import pytest
from support import forests
from support.forests import strip
from support.output_folders import save

from geomoat import InputError
from geomoat.model.options import Request
from geomoat.recipes.ofo.inventory import read_inventory
from geomoat.recipes.ofo.options import WithholdOptions
from geomoat.recipes.ofo.roles import read_roles
from geomoat.recipes.ofo.tiers import pairing_tiers
from geomoat.recipes.ofo.trees import read_stands
from geomoat.workflows.commands import WITHHOLD

PLOTS = "plot_id,plot_area_ha\n0081,0.1\n0082,0.5\n0083,0.2\n0084,0.2\n"
TREES = """\
plot_id,species_code,dbh,height,live_dead
0081,ABCO,40,,L
0081,PIPO,60.0,30.5,
0081,PIPO,20,,L
0081,PIPO,90,,D
0082,ABCO,,21.3,L
0082,ABCO,,5.3,L
0082,ABCO,,,L
0083,QUKE,10,,L
0083,QUKE,30,,D
0999,QUKE,50,,L
"""
ESTIMATED = exp((log(20) + 0.3136489) / 0.84623571)  # 49.9 cm, for the tree of 21.3 m


def inventory_of(plots, **options):
    settings = Request.parse(WITHHOLD, options).options(WithholdOptions)
    return read_inventory([plots], settings), settings


@pytest.fixture
def stands(tmp_path):
    def read(trees=TREES, encoding="utf-8", plots=PLOTS, **options):
        (tmp_path / "plots.csv").write_text(plots)
        (tmp_path / "trees.csv").write_text(trees, encoding)
        inventory, settings = inventory_of(tmp_path / "plots.csv", trees=tmp_path / "trees.csv", **options)
        return read_stands(inventory, settings)

    return read


def test_structure_worked_by_hand(stands):
    """0081 keeps its 40 and 60 cm trees, 0082 one estimated from its height, 0083 none; 0084 was not surveyed."""
    found, tall = stands(common_species=1), pi * (ESTIMATED / 200) ** 2
    assert found.trees.tolist() == [2, 1, 0, 0]
    np.testing.assert_allclose(found.density, [20, 2, 0, nan])
    np.testing.assert_allclose(found.basal_area, [pi * (0.04 + 0.09) / 0.1, tall / 0.5, 0, nan])
    np.testing.assert_allclose(found.mean_basal_area, [pi * 0.065, tall, nan, nan])
    assert found.abundance.tolist() == [[0.5], [1], [0], [0]]  # only ABCO has more than one tree
    assert "'0999'" in str(found.notes[0])
    assert "'0084'" in str(found.notes[1])


def test_every_tree_of_a_plantation_counts(stands):
    assert stands(plantations="0082..0083").trees.tolist() == [2, 3, 2, 0]


def test_another_inventorys_columns_units_and_codes(stands):
    trees = "PLT,SPCD,DIA,HT,STATUSCD\n0081,15,10,,1\n0081,15,7.8,,1\n0081,15,30,,2\n0082,15,,100,1.0\n"
    columns = {"tree_plot_id": "PLT", "species": "SPCD", "dbh": "DIA", "height": "HT", "status": "STATUSCD"}
    found = stands(trees, **columns, dbh_unit="in", height_unit="ft", live_codes=1, plot_area="400m2")
    np.testing.assert_allclose(found.density[:2], [25, 25])
    diameters = np.array([25.4, exp((log(30.48 - 1.3) + 0.3136489) / 0.84623571)])
    np.testing.assert_allclose(found.mean_basal_area[:2], pi * (diameters / 200) ** 2)


@pytest.mark.parametrize(
    ("trees", "encoding"),
    [
        (TREES.replace(",", ";").replace(".", ","), "cp1252"),
        (TREES.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        ("Tree survey\n\n" + TREES.replace("dbh", " DBH ").replace("plot_id", "Plot ID"), "utf-8-sig"),
        (TREES.replace("\n00", "\n").replace(",L\n", ",l\n"), "utf-8"),
        (TREES.replace(",,", ",NA,"), "utf-8"),
        (TREES.replace("ABCO,40,,L", "abco.,40,,L."), "utf-8"),
    ],
)
def test_tree_tables_as_users_save_them(stands, trees, encoding):
    found, clean = stands(trees, encoding, common_species=1), stands(common_species=1)
    np.testing.assert_array_equal(found.basal_area, clean.basal_area)
    np.testing.assert_array_equal(found.abundance, clean.abundance)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trees": TREES.replace(",L\n", ",standing\n")}, "live_codes="),
        ({"trees": TREES.replace("40", "forty")}, "data row 1, column 'dbh'"),
        ({"trees": TREES.replace("dbh", "diameter")}, "no column 'dbh'"),
        ({"trees": TREES.replace("\n0", "\nP")}, "tree_plot_id="),
        ({"plots": "plot_id\n0081\n0082\n"}, "plot_area="),
        ({"min_dbh": 500}, "min_dbh="),
        ({"plantations": "0500"}, "plantations= names '0500'"),
    ],
)
def test_bad_tree_tables_name_the_cause(stands, options, message):
    with pytest.raises(InputError, match=message):
        stands(**options)


def test_a_polygons_area_is_its_ground_area(stands):
    import pyproj

    lon, lat = [10, 10.002, 10], [60, 60, 60.001]
    hectares = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(lon, lat)[0] / 1e4
    plots = 'plot_id,geometry\n0081,"POLYGON ((10 60, 10.002 60, 10 60.001, 10 60))"\n'
    assert stands(plots=plots, crs="EPSG:4326").density[0] == pytest.approx(2 / hectares, rel=1e-4)


@pytest.mark.parametrize(("listed", "expected"), [(True, [1, 2, 3, 3, 3, 4, 4]), (False, [1, 2, 2, 3, 3, 4, 4])])
def test_pairing_tiers(tmp_path, listed, expected):
    """Plot 2's missions are not listed as a pair, 3's are both nadir, 4 has one, and 5 is only half under its own."""
    flights = [(0, 120, 0), (0, 80, 25), (1, 80, -25), (1, 160, 10), (2, 120, 0), (2, 80, 25), (3, 120, 0), (3, 120, 0)]
    missions = [
        {
            "mission_id": i,
            "altitude_nominal": altitude,
            "camera_pitch": pitch,
            **strip(km * 1000 - 50, km * 1000 + 70, 60),
        }
        for i, (km, altitude, pitch) in enumerate([*flights, (4, "80, 70", 25), (5.06, 120, 0)])
    ]
    pairs = save(tmp_path / "pairs.csv", [{"hn": i, "lo": i + 1} for i in (0, 2, 6)])
    (tmp_path / "coregistered.txt").write_text("0000\n0004\n")
    inventory, settings = inventory_of(
        save(tmp_path / "plots.csv", forests.plots(7)),
        missions=save(tmp_path / "missions.csv", missions),
        pairs=pairs if listed else None,
        coregistered=tmp_path / "coregistered.txt",
    )
    assert pairing_tiers(*inventory.layers.values(), inventory.pairs, settings).tolist() == expected


@pytest.mark.parametrize("header", ["", "nadir;oblique\n"])
def test_a_list_of_pairs_needs_no_header(tmp_path, header):
    (tmp_path / "pairs.csv").write_text(f"{header}0000;0001\n4;5\n0006;9999\n")
    inventory, _ = inventory_of(save(tmp_path / "m.csv", forests.missions()), pairs=tmp_path / "pairs.csv")
    assert inventory.pairs.tolist() == [[0, 1], [4, 5]]
    assert "ignored" in str(inventory.catalog.notes[0])


def test_thinning_and_ranges_count_as_people_do(tmp_path):
    plots = [{"plot_id": f"P{i}", "project": "big" if i > 11 else "small"} for i in range(1, 15)]
    inventory, settings = inventory_of(save(tmp_path / "p.csv", plots), thin="small", never_plots="P9..P11,P77")
    roles, ids = read_roles(inventory, settings), np.array(inventory.layers["plot"].catalog.ids)
    assert set(ids[~roles.thinned]) == {"P1", "P5", "P9", "P12", "P13", "P14"}
    assert set(ids[roles.never]) == {"P9", "P10", "P11"}
    assert "'P77'" in str(roles.notes[0])
