"""The automatic buffer as a property of the data, and what the summary and the errors say about it."""

import numpy as np
import pandas as pd
import pytest
import rasterio
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from support.fields import clustered, field_at
from support.splits import mosaic, split_plane

import geomoat
from geomoat.geometry import Footprints
from geomoat.model.errors import UnclearInputError
from geomoat.problem import Goal, Problem, Separation
from geomoat.problem.conflicts import TooNear
from geomoat.report.methods import SPLIT_REPORT
from geomoat.solve.candidate import Candidate
from geomoat.solve.solver import Solver

ON_PLANE = {"xy": "x,y", "crs": "none", "id": "none"}
UTM = {"xy": "x,y", "crs": "EPSG:32633", "id": "none"}
CORNER = np.array([500_000, 5_000_000])


def plots(count=500, reach=800, slope=0.0, seed=0):
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 10_000, (count, 2))
    field = field_at(rng, points, "gaussian", reach) if reach else rng.normal(size=count)
    return pd.DataFrame({"x": points[:, 0], "y": points[:, 1], "v": field + slope * points[:, 0] / 10_000})


def split(table, **options):
    return geomoat.split(table, **ON_PLANE | {"value": "v", "effort": 0.05} | options)


def said(result):
    return {each.code: str(each) for each in (*result.outcome.misses, *result.outcome.notes)}


def methods(result):
    return " ".join(SPLIT_REPORT.methods(result.outcome))


@pytest.mark.slow
def test_seed_effort_and_row_order_change_neither_range_nor_buffer():
    table = plots(1200, reach=2500)
    runs = [split(table), split(table, seed=1, effort=0.02), split(table.iloc[::-1], seed=2)]
    assert "buffer_narrowed" in said(runs[0])
    assert len({(run.figures["range_m"], run.figures["buffer"]) for run in runs}) == 1


def test_an_affordable_range_costs_one_trial(monkeypatch):
    efforts, solve = [], Solver.solve
    monkeypatch.setattr(Solver, "solve", lambda self, problem: efforts.append(self.effort) or solve(self, problem))
    split(plots(), folds=5)
    assert efforts == [1 / 16, 0.05]


@pytest.mark.slow
@pytest.mark.parametrize(("jitter", "options"), [(0, {}), (5, {"group": "station"})])
def test_repeat_visits_are_one_piece_of_evidence(jitter, options):
    for seed in range(4):
        rng, stations = np.random.default_rng(seed), plots(40, reach=0, seed=seed).rename_axis("station")
        visits = pd.concat([stations.reset_index()] * 30)
        visits[["x", "y", "v"]] += rng.normal(size=(1200, 3)) * [jitter, jitter, 0.3]
        found = geomoat.estimate_range(visits, value="v", **ON_PLANE, **options).outcome.range
        assert (found.status, found.places) == ("no_structure", 40)


def test_a_trend_alone_buys_no_buffer():
    result = split(plots(reach=0, slope=6))
    assert (result.figures["buffer"], result.figures["dropped"]) == (0, 0)
    assert "cannot test for new places" in said(result)["trend"]
    assert "among the sampled places" in said(result)["question"]


@pytest.mark.parametrize("slope", [2.5, 8])
def test_the_buffer_is_the_range_about_a_trend(slope):
    result = split(plots(900, slope=slope))
    assert result.figures["range_about_trend"] == pytest.approx(800, rel=0.25)
    assert result.figures["buffer"] == pytest.approx(800, rel=0.25)
    assert "with such trends removed" in methods(result)


@pytest.mark.slow
def test_a_buffer_that_buys_no_independence_drops_next_to_nothing():
    result = split_plane(mosaic(40, sigma=4), max_drop="15%", effort=0.05)
    assert result.figures["dropped_share"] <= 0.05
    assert "drops over 15% of the items" in said(result)["no_new_places"]


def test_drops_that_take_most_of_a_class_from_training_are_told():
    table = plots(300, reach=0).assign(kind="common", id=range(300), year=2020)
    table.loc[:39, ["x", "y", "kind"]] = [(20_000 + 10 * step, 0, "local") for step in range(40)]
    table.loc[1:29, "year"] = 2010
    pins = pd.DataFrame({"id": [0, 39], "split": ["test", "train"]})
    result = split(table, id="id", label="kind", value=None, buffer=295, pin=pins, only="test:year=2020")
    assert "costs training 74% of 'local'" in said(result)["biased_drops"]


def test_folds_are_told_when_their_cuts_take_most_of_a_class():
    table = plots(300, reach=0).assign(kind="common", id=range(300))
    table.loc[:39, ["x", "y", "kind"]] = [(20_000 + 10 * step, 0, "local") for step in range(40)]
    options = {"id": "id", "label": "kind", "value": None, "buffer": 500, "folds": 3}
    pins = pd.DataFrame({"id": [0, 1], "split": ["fold_1", "fold_2"]})
    assert "100% of 'local'" in said(split(table, pin=pins, **options))["biased_drops"]


def test_the_cost_prefers_cuts_that_leave_every_class_in_training():
    """Two rows of 20 items, of which the first is a class. Each cut through a row costs the folds alike."""
    x, in_class = np.r_[0:20, 100:120].astype(float), np.arange(40) < 20
    separation = Separation(np.arange(40), (TooNear(Footprints.from_points(x, 0 * x, None), 50),))
    goal = Goal.of_totals(np.full((2, 2), [20, 10]))
    goal.weight[:] = 0
    problem = Problem(("fold_1", "fold_2"), csr_array(np.c_[np.ones(40), in_class]), goal, separation, folds=2)
    halves = np.arange(40) % 2
    cuts_class, cuts_rest = (Candidate(problem, np.where(cut, halves, 0)) for cut in (in_class, ~in_class))
    assert cuts_class.lost_share == cuts_rest.lost_share
    assert (cuts_class.depleted, cuts_rest.depleted) == ({1: 1.0}, {})
    assert cuts_rest.cost < cuts_class.cost


def test_advice_is_given_once_and_only_where_it_is_not_followed():
    table = plots()
    plain, folds = said(split(table)), said(split(table, folds=5))
    assert "folds=5" in plain.get("small_test", plain.get("one_place"))
    assert "new places" in plain["question"]
    assert "target_area=" in plain["question"]
    assert not any("folds=" in text for text in folds.values())
    assert not any("target_area=" in text for text in said(split(table, target_area=table[["x", "y"]])).values())


def offers(table, **options):
    with pytest.raises(UnclearInputError) as refusal:
        geomoat.split(table, **options)
    for choice in refusal.value.choices:
        geomoat.split(table, effort=0.02, **options | choice)
    return refusal.value


@pytest.mark.parametrize("options", [{}, {"xy": "east,north", "crs": "none"}])
@pytest.mark.parametrize(("column", "flag"), [("y", "value"), ("AGB_t_ha", "value"), ("presence", "label"), ("B8", "")])
@pytest.mark.slow
def test_offers_name_a_response_only_by_its_name_and_never_a_leak_first(column, flag, options):
    table = plots(60, reach=0).set_axis(["east", "north", "B2"], axis=1).add([*CORNER, 0])
    table[column] = (table.B2 > 0).astype(int) if flag == "label" else table.B2**2
    refusal = offers(table, **options)
    first = refusal.choices[0]
    if flag:
        assert first[flag] == column
    else:
        assert float(first["buffer"]) > 0
        assert "'B2', 'B8'" in refusal.cause
        assert "example" in refusal.cause


def write_raster(path, *reaches, hidden=0):
    """Bands of 40 m cells, of which so many columns in the west have no data."""
    rng, cells = np.random.default_rng(len(path.name)), np.mgrid[:250, :250].reshape(2, -1).T * 40.0
    bands = np.stack([field_at(rng, cells, "gaussian", reach).reshape(250, 250) for reach in reaches])
    bands[:, :, :hidden] = -9999
    transform = rasterio.Affine(40, 0, CORNER[0], 0, -40, CORNER[1] + 10_000)
    with rasterio.open(path, "w", "GTiff", 250, 250, len(bands), "EPSG:32633", transform, "float64", -9999) as raster:
        raster.write(bands)
    return path


def test_range_of_rasters(tmp_path):
    dem, image = write_raster(tmp_path / "dem.tif", 900, hidden=60), write_raster(tmp_path / "image.tif", 200, 500)
    result = geomoat.estimate_range(dem, image, output_dir=tmp_path / "out")
    ranges = {curve["name"]: curve["range"] for curve in result.figures["curves"]}
    assert ranges == pytest.approx({"dem": 900, "image:1": 200, "image:2": 500}, rel=0.25)
    with pytest.raises(geomoat.InputError, match="does not apply to rasters"):
        geomoat.estimate_range(dem, value="dem")
    with pytest.raises(geomoat.InputError, match="not both"):
        geomoat.estimate_range(dem, plots())


@pytest.mark.slow
def test_sampled_columns_are_measured(tmp_path):
    sample, table = f"dem={write_raster(tmp_path / 'dem.tif', 700)}", plots(1500).add([*CORNER, 0])
    assert geomoat.estimate_range(table, sample=sample, **UTM).figures["range_m"] == pytest.approx(700, rel=0.25)
    result = geomoat.split(table, sample=sample, effort=0.05, **UTM)
    assert result.figures["buffer"] == pytest.approx(700, rel=0.25)
    assert "the ranks of dem" in methods(result)


def test_a_target_area_is_the_valid_cells_of_a_raster(tmp_path):
    table = plots(600).query("x < 3000").add([*CORNER, 0])
    area = write_raster(tmp_path / "area.tif", 700, hidden=200)
    assert split(table, target_area=area, **UTM).figures["area_distance"] == pytest.approx(6050, rel=0.02)


@pytest.mark.slow
def test_folds_for_a_map_are_not_more_closely_surrounded_than_the_area():
    ratios = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        points, area = clustered(rng, 300, 25, 700), rng.uniform(0, 10_000, (1000, 2))
        table, grid = (pd.DataFrame(each, columns=["x", "y"]) for each in (points, area))
        sides = split(table.assign(v=rng.random(300)), folds=5, target_area=grid, effort=1).indices
        folds = ((points[sides[f"fold_{fold}_{side}"]] for side in ("train", "test")) for fold in range(1, 6))
        held_out = np.concatenate([KDTree(train).query(test, 8)[0] for train, test in folds])
        ratios.append(held_out.mean() / KDTree(points).query(area, 8)[0].mean())
    assert np.mean(ratios) == pytest.approx(1.01, abs=0.025)
