"""The Open Forest Observatory's real catalogue, from its raw files."""

from pathlib import Path

import geopandas
import pandas
import pytest

import geomoat

pytestmark = pytest.mark.slow

CONFIG = Path(__file__).resolve().parents[3] / "examples" / "ofo.yaml"


@pytest.fixture
def files(data):
    names = {"plots": "plots.gpkg", "missions": "missions.gpkg", "trees": "trees.csv", "pairs": "mission_pairs.csv"}
    return {option: data / "ofo" / name for option, name in names.items()}


@pytest.mark.parametrize("config", [None, CONFIG])
def test_every_band_holds_at_half_of_greedys_mismatch(files, config, tmp_path):
    result = geomoat.withhold(**files, config=config, fresh=True)
    greedy = geomoat.withhold(**files, config=config, fresh=True, method="greedy")
    assert all(0.15 <= result.figures["shares"][name] <= 0.22 for name in ("plots", "trees", "missions"))
    assert result.figures["shares"]["groups of plots"] <= 0.22
    assert result.figures["mismatch"] <= greedy.figures["mismatch"] / 2
    assert "too large ever to be withheld" in str(result.outcome.notes[0])

    folder = result.write(tmp_path / "out", no_report=True)
    layers = pandas.concat(geopandas.read_file(folder / name) for name in ("plots.gpkg", "missions.gpkg")).to_crs(5070)
    withheld, train = layers[layers.withheld_from_training], layers[~layers.withheld_from_training]
    assert len(withheld) == result.figures["sizes"]["withheld"]
    assert not train.sindex.query(withheld.geometry, "dwithin", distance=19.5).size
    assert "0081" in set(layers.plot_id)


@pytest.mark.parametrize(("link_within", "groups"), [(None, 208), ("40m", 205)])
def test_the_groups_of_missions_never_mix_ofos_own_flag(files, link_within, groups):
    result = geomoat.withhold(files["missions"], link_within=link_within, fresh=True, method="greedy")
    missions = geopandas.read_file(files["missions"]).merge(
        result.manifest.to_pandas(), left_on="mission_id", right_on="id"
    )
    flags = missions.groupby("group").withhold_from_training.nunique()
    assert (len(flags), flags.max()) == (groups, 1)


@pytest.mark.parametrize("options", [{}, {"config": CONFIG}, {"method": "greedy"}])
def test_published_missions_stay_withheld(files, options):
    manifest = geomoat.withhold(**files, **options, effort=0.1).manifest.to_pandas()
    published = geopandas.read_file(files["missions"]).query("withhold_from_training").mission_id
    assert len(published) == 128
    assert set(published) <= set(manifest.query("kind == 'mission' and split == 'withheld'").id)
