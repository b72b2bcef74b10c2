"""Time, comparisons, leave-one-out and background, where they meet each other and the other commands."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import geomoat
from geomoat.model.stages import SeparationOptions
from geomoat.problem.separation import Links, separation_of
from geomoat.verify.check import CheckFailedError
from geomoat.verify.leave_one_out import check_leave_one_out


@pytest.fixture
def visits(tmp_path):
    """Twelve stations, each visited six times over two years. It is also written as visits.csv."""
    rng = np.random.default_rng(0)
    station, visit = np.divmod(np.arange(72), 6)
    table = pd.DataFrame({"id": [f"v{each}" for each in range(72)], "station": station})
    table["lon"], table["lat"] = rng.uniform(10, 10.1, (2, 12))[:, station]
    table["date"] = pd.Timestamp("2019-01-14") + pd.to_timedelta(91 * visit + station, "D")
    table["seen"] = (visit % 3 == 0).astype(int)
    table.to_csv(tmp_path / "visits.csv", index=False)
    return table


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        (["--buffer", "0", "--only", "other:date>=2020"], "--only 'other:date>=2020' names"),
        (["--to", "gpkg", "--to", "film"], "--to gpkg --to film: expected"),
    ],
)
def test_an_error_shows_an_option_as_it_was_typed(cli, visits, words, shown):
    assert shown in cli("split", "visits.csv", *words).err


@pytest.mark.parametrize("condition", ["test:date=2020", "test:date!=2019", "test:date=2020-01,2020-04"])
def test_a_year_or_a_month_equals_all_its_dates(visits, condition):
    visits.loc[0, "date"] = pd.NaT
    found = geomoat.split(visits, no_locations=True, independent=True, only=condition)
    assert set(visits.date[found.indices["test"]].dt.year) == {2020}


@pytest.mark.parametrize("form", ["%d%m%Y", "%m%d%Y"])
def test_dates_without_separators_are_not_ordered_as_numbers(visits, form):
    found = geomoat.split(visits.assign(date=visits.date.dt.strftime(form).astype(int)), time="date")
    assert visits.date[found.indices["train"]].max() < visits.date[found.indices["test"]].min()


@pytest.mark.parametrize("buffer", ["0", "3km"])
def test_leave_one_out_with_background_can_be_repaired(cli, visits, buffer):
    cli("split", "visits.csv", "--label", "seen", "--background", "0", "--leave-one-out", "--buffer", "0", "-o", "each")
    repair = ("--repair", "--buffer", buffer, "--effort", "0.1", "-o", "mended")
    assert cli("audit", "visits.csv", "--manifest", "each", *repair).status == 0
    assert cli("audit", "visits.csv", "--manifest", "mended", "-o", "again").status == 0


def test_leaving_out_large_groups_does_not_list_their_pairs():
    """Over ten million pairs of trees lie within the buffer."""
    rng = np.random.default_rng(0)
    plot = np.arange(8000) // 2000
    xy = rng.uniform(0, 50, (8000, 2)) + np.array([[0, 0], [120, 0], [1000, 0], [2000, 0]])[plot] + [5e5, 5e6]
    trees = pd.DataFrame({"x": xy[:, 0], "y": xy[:, 1], "plot": plot})
    found = geomoat.split(trees, xy="x,y", crs="EPSG:32610", group="plot", leave_one_out=True, buffer="100m")
    for fold in range(1, 5):
        train, test = found.indices[f"fold_{fold}_train"], found.indices[f"fold_{fold}_test"]
        gaps = cdist(xy, xy[test]).min(axis=1) / 0.9996  # the scale of UTM on its central meridian
        assert set(np.flatnonzero(gaps > 100.01)) <= set(train) <= set(np.flatnonzero(gaps > 99.99))


def test_leave_one_out_measures_the_range_on_the_presences():
    lon, lat, size = np.random.default_rng(0).uniform(10, 10.1, (3, 90))
    table = pd.DataFrame({"lon": lon, "lat": lat, "size": size, "seen": (np.arange(90) < 60).astype(int)})
    found = geomoat.split(table, label="seen", value="size", background="0", leave_one_out=True)
    assert found.outcome.range.places == 60


def test_a_buffer_is_offered_only_where_it_would_do_something(cli, visits):
    visits[["id", "date"]].to_csv("unplaced.csv", index=False)
    assert "add --buffer auto" in cli("split", "visits.csv", "--time", "date", "-o", "placed").out
    assert "--buffer" not in cli("split", "unplaced.csv", "--time", "date", "-o", "unplaced").out


def test_a_gap_that_cannot_be_kept_comes_with_a_remedy_that_works(cli, visits):
    chained = cli("split", "visits.csv", "--time", "date", "--time-gap", "200d", "--folds", "3")
    assert "Shorten --time-gap" in chained.err
    cli("split", "visits.csv", "--time", "date", "-o", "first")
    extended = cli("split", "visits.csv", "--extend", "first", "--time-gap", "200d", "-o", "second")
    assert extended.status == 3
    assert "--repair" not in extended.err


def test_over_a_thousand_folds_exclude_exactly_what_is_within_the_buffer():
    xy = np.random.default_rng(0).uniform(0, 3000, (1100, 2)) + np.array([5e5, 5e6])
    table = pd.DataFrame({"id": [f"{each:04}" for each in range(1100)], "x": xy[:, 0], "y": xy[:, 1]})
    outcome = geomoat.split(table, xy="x,y", crs="EPSG:32610", leave_one_out=True, buffer="100m").outcome
    partition, gaps = outcome.partition, cdist(xy, xy) / 0.9996
    for name in partition.folds:
        own, trains = gaps[partition.members[name][0]], partition.training_side(name)
        assert trains[own > 100.01].all()
        assert not trains[own < 99.99].any()
    unbuffered = replace(
        partition, rounds=tuple(each._replace(excluded=each.excluded[:0]) for each in partition.rounds)
    )
    separation = separation_of(outcome.catalog, outcome.request.options(SeparationOptions))
    with pytest.raises(CheckFailedError):
        check_leave_one_out(separation, unbuffered, Links(outcome.catalog, None))
