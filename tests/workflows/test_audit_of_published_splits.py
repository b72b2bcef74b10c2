"""Figures that were measured independently on real datasets."""

import pytest

import geomoat

URBAN = {"id": "name", "bbox": "minx,miny,maxx,maxy", "crs": "epsg", "value": "n_trees"}


def test_urban_trees_has_the_same_ground_in_every_split(data):
    folder = data / "urban-trees"
    result = geomoat.audit(folder / "tiles.csv", **URBAN)
    assert result.figures["leaking"] == {"val": 142, "test": 153}
    assert result.figures["sizes"] == {"train": 1336, "val": 149, "test": 166}
    assert result.figures["copy_nearest"]["test"]["r2"] == pytest.approx(0.79, abs=0.005)
    lists = {name: folder / f"{name}.txt" for name in ("train", "val", "test")}
    assert geomoat.audit(folder / "tiles.csv", list=lists, **URBAN).figures == result.figures


def test_urban_trees_is_repaired_around_its_test_set(data, tmp_path):
    tiles = data / "urban-trees" / "tiles.csv"
    result = geomoat.audit(tiles, **URBAN, repair=True, effort=0.1, output_dir=tmp_path / "mended", no_report=True)
    assert "test" not in result.tables["changes"]["before"].to_pylist() + result.tables["changes"]["after"].to_pylist()
    assert geomoat.audit(tiles, manifest=tmp_path / "mended").figures["offending"] == 0


def test_delmarvas_test_tiles_overlap_training_tiles(data):
    train, test = (data / "delmarva-poultry" / f"delmarva_{name}_set_tiles.geojson" for name in ("training", "testing"))
    figures = geomoat.audit(f"train={train}", f"test={test}").figures
    assert (figures["leaking"], figures["sizes"]["test"]) == ({"test": 95}, 568)


def test_ofos_withheld_missions_are_apart(data):
    result = geomoat.audit(data / "ofo" / "missions.gpkg", split_column="withhold_from_training")
    assert (result.outcome.exit_status, result.figures["leaking"]) == (0, {"true": 0})
    assert result.figures["gap"] == pytest.approx(46.5, abs=0.05)


def test_a_withheld_choice_passes_for_plots_and_missions_together(data, tmp_path):
    plots, missions, pairs = (data / "ofo" / name for name in ("plots.gpkg", "missions.gpkg", "mission_pairs.csv"))
    made = geomoat.withhold(
        plots, missions=missions, pairs=pairs, effort=0.05, output_dir=tmp_path / "w", no_report=True
    )
    for inputs in ([plots], [plots, missions]):
        figures = geomoat.audit(*inputs, manifest=tmp_path / "w").figures
        assert (figures["offending"], figures["buffer"], figures["sizes"]) == (0, 20, made.figures["sizes"])
    assert geomoat.audit(plots, manifest=tmp_path / "w", buffer="5km").figures["offending"]
