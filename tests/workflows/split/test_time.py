"""Splits in time, checked on the dates themselves with pandas."""

import json
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import geomoat

pytestmark = pytest.mark.usefixtures("short_searches")

SPLITS = ("train", "val", "test")
AS_VISITS = {"id": "visit", "value": "moisture", "time": "date"}


def visits(stations=30, days=120, step=5, seed=0):
    """Stations 1 km apart on a line, each visited on most days."""
    rng = np.random.default_rng(seed)
    station, day = np.indices((stations, days)).reshape(2, -1)[:, rng.random(stations * days) < 0.9]
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(day * step, "D")
    columns = {"visit": [f"v{n:05}" for n in range(len(day))], "station": station, "date": dates}
    return pd.DataFrame(columns | {"lon": 10.0, "lat": 50 + station / 111, "moisture": rng.random(len(day))})


def with_splits(table, result):
    return table.merge(result.manifest.to_pandas(), left_on="visit", right_on="id")


def spans(table):
    return table.groupby("split").date.agg(["min", "max"])


def sides(table, result, fold):
    return (table.iloc[result.indices[f"fold_{fold}_{side}"]] for side in ("train", "test"))


def days_apart(first, second):
    return np.abs(first.date.unique().to_numpy()[:, None] - second.date.unique().to_numpy()).min() / np.timedelta64(
        1, "D"
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_past_trains_and_only_the_gaps_are_dropped(seed):
    rng = np.random.default_rng(seed)
    hours, gap = rng.integers(24 * 1000, size=rng.choice([60, 400, 3000])), int(rng.integers(30))
    table = pd.DataFrame({"visit": np.arange(len(hours)).astype(str), "moisture": rng.random(len(hours))})
    table["date"] = pd.Timestamp("2019-01-01") + pd.to_timedelta(hours, "h")
    result = geomoat.split(table, **AS_VISITS, time_gap=f"{gap}d")
    found, gap = with_splits(table, result), pd.Timedelta(days=gap)
    period = spans(found)
    gaps = [period["min"][later] - period["max"][earlier] for earlier, later in pairwise(SPLITS)]
    assert min(gaps) >= gap and min(gaps) > pd.Timedelta(0)
    assert result.figures["time_gap"] == pytest.approx(min(gaps) / pd.Timedelta(days=1))
    for date in found.date[found.split == "dropped"]:
        assert any(period["min"][b] - gap < date < period["max"][a] + gap for a, b in pairwise(SPLITS))
    assert set(found.reason.dropna()) <= {"time_gap"}
    kept = found.split[found.split != "dropped"]
    for name, share in zip(SPLITS, (0.8, 0.1, 0.1), strict=True):
        assert abs((kept == name).sum() - share * len(kept)) <= max(1, 0.05 * share * len(kept))
    shuffled = geomoat.split(table.sample(frac=1, random_state=0), **AS_VISITS, time_gap=f"{gap.days}d")
    assert shuffled.manifest.equals(result.manifest)


def test_the_same_stations_in_a_later_year_drop_nothing(cli):
    visits().to_csv("visits.csv", index=False)
    run = cli("split", "visits.csv", "--value", "moisture", "--time", "date")
    assert run.status == 0 and "No leak" not in run.out and "places may recur" in run.out
    figures = json.loads(Path("splits/split.json").read_text())["figures"]
    assert figures["dropped"] == 0 and figures["checked"] == ["ids", "times"]
    assert cli("audit", "visits.csv", "--manifest", "splits").status == 0


def test_bounds_fall_between_field_seasons():
    days = [pd.Timestamp(year, 6, day) for year in range(2010, 2020) for day in range(1, 21)]
    table = pd.DataFrame({"visit": np.arange(199).astype(str), "date": days[1:], "moisture": np.arange(199)})
    assert geomoat.split(table, **AS_VISITS, time_gap="3mo").figures["sizes"] == {"train": 159, "val": 20, "test": 20}


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d %B %Y", "%Y%m%d", "%b %d, %Y"])
def test_dates_are_read_as_people_write_them(form):
    table = visits(5)
    typed = table.assign(date=table.date.dt.strftime(form))
    assert geomoat.split(typed, **AS_VISITS, time_gap="2w").manifest.equals(
        geomoat.split(table, **AS_VISITS, time_gap="14 days").manifest
    )


@pytest.mark.parametrize(
    ("dates", "options", "words"),
    [
        (["01/02/2020", "03/04/2020", "05/06/2020"], {}, "column 'date'.*may be 2020-02-01 or 2020-01-02"),
        (["13/02/2020", "03/14/2020", "15/06/2020"], {}, "column 'date'.*day first"),
        (["2020-01-01", "spring", "2020-03-01"], {}, "row 2, column 'date'.*'spring' is not a date"),
        (["2020-01-01", "", "NA"], {}, "row 2: date is missing.*2 in all"),
        (["2020-01-01", "2020-02-01", "2020-03-01"], {"time_gap": 30}, "needs a unit"),
        (["2020-01-01", "2020-02-01", "2020-03-01"], {"time_gap": "3m"}, "expected a time such as"),
        (["280119", "50219", "140319"], {}, "'280119' may be a date or a number"),
        (["28.01", "05.02", "14.03"], {}, "'28.01' may be a date or a number"),
        (["44197", "44297", "44397"], {"time_gap": "30d"}, "neither dates nor years"),
        (["2018", "2019", "2020"], {"time": None, "time_gap": "1y"}, "time_gap= needs time="),
    ],
)
def test_what_cannot_be_read_safely_is_refused(dates, options, words):
    table = pd.DataFrame({"visit": list("abc"), "date": dates, "moisture": [1, 2, 3]})
    with pytest.raises(geomoat.InputError, match=words):
        geomoat.split(table, **AS_VISITS | options)


@pytest.mark.parametrize(
    ("dates", "gap", "expected"),
    [
        (["2018", "2019", "2020"], "1y", "train"),
        (["2018", "2019", "2020"], "2y", "dropped"),
        (["2018", "2019", "2020"], 2, "dropped"),
        (["2021-01", "2021-02", "2021-03"], "1mo", "train"),
        (["2021-01-01", "2021-01-31", "2021-02-28"], "1mo", "dropped"),
        (["11.2020", "12.2020", "01.2021"], "0", "train"),
        (["5", "90", "100"], 20, "dropped"),
    ],
)
def test_years_months_and_numbers(dates, gap, expected):
    table = pd.DataFrame({"visit": list("abc"), "date": dates, "moisture": [1, 2, 3]})
    found = geomoat.split(table, **AS_VISITS, time_gap=gap, ratios="2/1", only="test:visit=c")
    assert found.manifest["split"].to_pylist() == ["train", expected, "test"]


def test_too_few_times_name_the_cause():
    with pytest.raises(geomoat.InfeasibleError, match="2 different times, from 2020-01-01 to 2020-01-06"):
        geomoat.split(visits(days=2), **AS_VISITS)


def test_an_item_lasts_from_its_first_row_to_its_last():
    table = visits(4).assign(visit=lambda rows: rows.station.astype(str) + rows.date.dt.strftime("-%Y-%m"))
    period = spans(with_splits(table, geomoat.split(table, **AS_VISITS, time_gap="10d")))
    assert all(period["min"][b] - period["max"][a] >= pd.Timedelta(days=10) for a, b in pairwise(SPLITS))


@pytest.mark.slow
@pytest.mark.parametrize("apart", [{"buffer": "1500m"}, {"group": "station"}, {"buffer": "auto"}])
def test_new_places_as_well(apart):
    table = visits()
    result = geomoat.split(table, **AS_VISITS, time_gap="10d", effort=0.2, **apart)
    found = with_splits(table, result)
    period, least = spans(found), 2 if apart.get("buffer") == "1500m" else 1
    assert all(period["min"][b] - period["max"][a] >= pd.Timedelta(days=10) for a, b in pairwise(SPLITS))
    for first, second in combinations((found.station[found.split == name].unique() for name in SPLITS), 2):
        assert np.abs(first[:, None] - second).min() >= least
    assert result.figures["size_error"] <= 0.05 and result.figures["dropped_share"] < 0.65


def test_groups_within_a_day_cost_nothing():
    table = visits().assign(flight=lambda rows: rows.date.astype(str) + (rows.station // 10).astype(str))
    assert geomoat.split(table, **AS_VISITS, group="flight").figures["dropped"] == 0


def test_any_order_holds_out_periods_that_are_like_training():
    table = visits().assign(moisture=lambda rows: rows.date.rank())
    result = geomoat.split(table, **AS_VISITS, time_gap="10d", time_order="any")
    found = with_splits(table, result)
    parts, period = {name: found[found.split == name] for name in SPLITS}, spans(found)
    assert min(days_apart(*pair) for pair in combinations(parts.values(), 2)) >= 10
    assert period["min"]["train"] < period["min"]["test"] < period["max"]["train"]
    assert not parts["train"].date.between(*period.loc["test"]).any()


def test_forward_chaining_trains_on_all_that_ended_a_gap_before(cli):
    table = visits()
    result = geomoat.split(table, **AS_VISITS, time_gap="30d", folds=4, output_dir="folds")
    assert set(result.indices) == {f"fold_{n}_{side}" for n in range(1, 5) for side in ("train", "test")}
    for fold in range(1, 5):
        train, test = sides(table, result, fold)
        assert train.equals(table[table.date <= test.date.min() - pd.Timedelta(days=30)])
        assert test.equals(table[table.date.between(test.date.min(), test.date.max())])
        assert len(test) == pytest.approx(len(table) / 5, rel=0.05)
    assert geomoat.audit(table, manifest="folds").outcome.exit_status == 0
    again = geomoat.export(table, manifest="folds").indices
    assert again.keys() == result.indices.keys() and all((again[name] == result.indices[name]).all() for name in again)


def test_whole_periods_are_left_out_in_turn():
    table = visits()
    result = geomoat.split(table, **AS_VISITS, time_gap="30d", folds=4, time_order="any")
    assert sum(len(list(sides(table, result, fold))[1]) for fold in range(1, 5)) == len(table)
    for fold in range(1, 5):
        train, test = sides(table, result, fold)
        reach = test.date.min() - pd.Timedelta(days=30), test.date.max() + pd.Timedelta(days=30)
        assert train.equals(table[~table.date.between(*reach, "neither")])


@pytest.mark.parametrize("order", ["forward", "any"])
@pytest.mark.parametrize(
    "more",
    [
        pytest.param({"buffer": "1500m"}, marks=pytest.mark.slow),
        {"group": "station"},
        {"buffer": "0", "ratios": "80/20"},
    ],
)
@pytest.mark.slow
def test_folds_in_time_and_place(cli, order, more):
    table = visits()
    options = {"time_gap": "10d", "folds": 3, "time_order": order, "effort": 0.2, "output_dir": "folds"}
    result = geomoat.split(table, **AS_VISITS, **options, **more)
    for fold in range(1, 4):
        train, test = sides(table, result, fold)
        assert len(train) > len(test) > 100 and days_apart(train, test) >= 10
        assert np.abs(train.station.unique()[:, None] - test.station.unique()).min() > (more.get("buffer") == "1500m")
        assert order == "any" or train.date.max() < test.date.min()
    assert not result.outcome.misses or all(miss.code == "poor_balance" for miss in result.outcome.misses)
    assert geomoat.audit(table, manifest="folds").outcome.exit_status == 0


def test_a_later_delivery_joins_the_last_period():
    table = visits()
    first = geomoat.split(table[table.date < "2021-06-01"], **AS_VISITS, time_gap="20d")
    grown, before = with_splits(table, geomoat.split(table, extend=first)), with_splits(table, first)
    assert (grown.set_index("visit").split[before.visit].to_numpy() == before.split).all()
    assert set(grown.split[grown.date >= "2021-06-01"]) == {"test"}


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("date>=2021-03-01", "date >= '2021-03-01'"),
        ("date>2020", "date >= '2021-01-01'"),
        ("date<=2020-06", "date < '2020-07-01'"),
        ("date<1 March 2020", "date < '2020-03-01'"),
        ("station>9", "station > 9"),
        ("station<=2.5", "station < 3"),
        ("station!=0,1,2,3", "station > 3"),
    ],
)
def test_only_takes_comparisons(condition, expected):
    table = visits(12).assign(date=lambda rows: rows.date + pd.Timedelta(hours=14))
    typed = table[["visit", "station"]].assign(date=table.date.dt.strftime("%d/%m/%Y %H:%M"))
    result = geomoat.split(typed, id="visit", independent=True, ratios="1/999", only=f"test:{condition}")
    assert table.iloc[result.indices["test"]].equals(table.query(expected))


def test_only_sets_the_start_of_a_period():
    table = visits()
    period = spans(with_splits(table, geomoat.split(table, **AS_VISITS, ratios="70/30", only="test:date>=2021-05")))
    assert (period["max"]["train"], period["min"]["test"]) == (pd.Timestamp("2021-04-30"), pd.Timestamp("2021-05-05"))


@pytest.mark.parametrize("order", ["forward", "any"])
def test_the_audit_finds_what_brute_force_finds(order):
    rng = np.random.default_rng(0)
    days, split = rng.integers(3000, size=200), rng.choice(SPLITS, 200, p=(0.6, 0.2, 0.2))
    dates = pd.Timestamp("2015-01-01") + pd.to_timedelta(days := days + 600 * (split != "train"), "D")
    table = pd.DataFrame({"visit": np.arange(200).astype(str), "date": dates, "split": split})
    result = geomoat.audit(table, id="visit", time="date", time_gap="10d", time_order=order)
    for name in SPLITS[1:]:
        own, training = days[split == name], days[split == "train"]
        is_near = (np.abs(own[:, None] - training) < 10).any(axis=1)
        expected = {
            "time_gap": is_near.sum(),
            "time_order": (order == "forward") * (~is_near & (own < training.max())).sum(),
        }
        assert result.figures["leaking_by_kind"][name] == {kind: count for kind, count in expected.items() if count}
    leak, dates = result.tables["leaks"].to_pylist()[0], table.set_index("visit").date.astype(str)
    assert leak["evidence"] == f"{dates[leak['id']]} and {dates[leak['counterpart']]}"


def test_a_test_set_before_val_is_out_of_order():
    table = pd.DataFrame({"id": list("abc"), "year": [2018, 2020, 2019], "split": SPLITS})
    (leak,) = geomoat.audit(table, time="year").tables["leaks"].to_pylist()
    assert (leak["id"], leak["leak"], leak["counterpart"]) == ("c", "time_order", "b")
