import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import cross_val_predict

import geomoat

READ = {"xy": "x,y", "crs": "none"}
QUICK = {"effort": 0.05, **READ}


def villages(sites=6, each=20, seed=0):
    """Villages of equal size on a ring, each with its own level of biomass."""
    rng, site = np.random.default_rng(seed), np.arange(sites).repeat(each)
    turn = 2 * np.pi * site / sites
    x, y = 1000 * np.array([np.cos(turn), np.sin(turn)]) + rng.normal(0, 10, (2, len(site)))
    biomass = 3 * rng.normal(size=sites)[site] + rng.normal(size=len(site))
    return pd.DataFrame({"id": [f"p{n}" for n in range(len(site))], "x": x, "y": y, "biomass": biomass})


def scattered(count=150, seed=0):
    rng = np.random.default_rng(seed)
    x, y = rng.random((2, count)) * 1000
    return pd.DataFrame({"id": [f"p{n}" for n in range(count)], "x": x, "y": y, "biomass": x / 100 + rng.random(count)})


def guesses(table, spread=1.0, seed=1):
    return table.biomass.to_numpy() + np.random.default_rng(seed).normal(0, spread, len(table))


def found(result, metric, model="model", name="folds"):
    (row,) = (r for r in result.figures["scores"] if (r["set"], r["model"], r["metric"]) == (name, model, metric))
    return row


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


@pytest.fixture(scope="module")
def plots():
    return scattered()


@pytest.fixture(scope="module")
def folds(plots):
    return geomoat.split(plots, value="biomass", folds=3, buffer=40, **QUICK)


@pytest.fixture
def files(plots, folds, cli):
    plots.to_csv("plots.csv", index=False)
    folds.write("cv", no_report=True)
    plots[["id"]].assign(pred=guesses(plots)).to_csv("good.csv", index=False)
    plots[["id"]].assign(pred=guesses(plots, 3, 2)).to_csv("poor.csv", index=False)
    return lambda *more: cli("score", "plots.csv", "--manifest", "cv", *more)


def test_metrics_and_baseline_agree_with_brute_force(plots, folds):
    result = geomoat.score(plots, manifest=folds, predictions=guesses(plots))
    errors, truth, points = guesses(plots) - plots.biomass, plots.biomass.to_numpy(), plots[["x", "y"]].to_numpy()
    expected = {"rmse": rmse(errors), "mae": errors.abs().mean(), "bias": errors.mean()}
    for metric, value in (expected | {"r2": 1 - rmse(errors) ** 2 / truth.var()}).items():
        row = found(result, metric)
        assert row["low"] < row["value"] == pytest.approx(value) and row["value"] < row["high"]
    copied, distances = np.empty((2, len(plots)))
    for fold in (1, 2, 3):
        train, test = (folds.indices[f"fold_{fold}_{side}"] for side in ("train", "test"))
        gaps = cdist(points[test], points[train])
        copied[test], distances[test] = truth[train][gaps.argmin(axis=1)], gaps.min(axis=1)
    assert found(result, "rmse", "nearest training item")["value"] == pytest.approx(rmse(copied - truth))
    bins = [row for row in result.figures["by_distance"] if row["model"] == "model"]
    assert [row["value"] for row in bins] == pytest.approx(
        errors.groupby(pd.qcut(distances, 5, labels=False)).apply(rmse).tolist()
    )
    assert bins[0]["least"] == pytest.approx(distances.min())
    assert len(result.plot().lines) == 2


def test_the_interval_of_a_mean_over_equal_villages_is_students_over_their_means():
    table = villages(4)
    manifest = table[["id"]].assign(split=[f"fold_{n // 40 + 1}" for n in table.index])
    scores = table[["id"]].assign(loss=table.biomass)
    result = geomoat.score(table, manifest=manifest, predictions=scores, item_score="loss", **READ)
    means = table.biomass.to_numpy().reshape(4, -1).mean(axis=1)
    row = found(result, "mean")
    assert (row["low"], row["high"]) == pytest.approx(stats.t.interval(0.95, 3, means.mean(), stats.sem(means)))


def test_repeat_visits_and_linked_items_do_not_narrow_the_interval():
    table = scattered(12).assign(split=["fold_1", "fold_2", "fold_3"] * 4, pred=lambda t: guesses(t))
    visits = pd.concat([table.assign(id=table.id + f"_{n}", plot=table.id) for n in range(30)], ignore_index=True)

    def interval(rows, **options):
        given = {"manifest": rows[["id", "split"]], "predictions": rows[["id", "pred"]], "value": "biomass"}
        row = found(geomoat.score(rows.drop(columns=["split", "pred"]), **given, **options), "rmse")
        return row["low"], row["high"]

    assert interval(visits, **READ) == pytest.approx(interval(table, **READ))
    assert interval(visits, no_locations=True, group="plot") == pytest.approx(interval(table, no_locations=True))


def test_a_test_set_in_two_villages_gets_no_interval():
    table = villages(10)
    split = geomoat.split(table, value="biomass", ratios="80/20", buffer=200, **QUICK)
    result = geomoat.score(table, manifest=split, predictions=guesses(table))
    assert found(result, "rmse", name="test")["low"] is None
    assert [miss.code for miss in result.outcome.misses] == ["too_few_places"]
    assert result.figures["unscored"]["training"] == 160


def test_row_order_changes_nothing(plots, folds):
    table = plots.assign(pred=guesses(plots))
    first, second = (
        geomoat.score(
            plots.sample(frac=1, random_state=n), manifest=folds, predictions=table.sample(frac=1, random_state=n + 2)
        )
        for n in (0, 1)
    )
    assert first.figures == second.figures


def test_the_command_compares_models_and_writes_no_manifest(files):
    run = files("--predictions", "good.csv", "--predictions", "poor.csv", "--json")
    assert run.status == 0, run.err
    assert "good scores better than poor" in run.err
    good, poor = (pd.read_csv(f"{name}.csv").pred - pd.read_csv("plots.csv").biomass for name in ("good", "poor"))
    row = json.loads(run.out)["differences"][0]
    assert row["difference"] == pytest.approx(rmse(good) - rmse(poor)) and row["high"] < 0
    written = {path.name for path in Path("score").glob("[!.]*")}
    assert written == {"scores.csv", "differences.csv", "by_distance.csv", "report.html", "split.json"}
    page = Path("score/report.html").read_text(encoding="utf-8")
    assert "Distance from training" in page
    assert f"each of {json.loads(run.out)['sets']['folds']['blocks']} spatial clusters" in page


def test_equally_good_models_do_not_clearly_differ(plots, folds):
    result = geomoat.score(plots, manifest=folds, predictions={"a": guesses(plots), "b": guesses(plots) + 0.001})
    assert "a and b do not clearly differ" in result.outcome.verdict_text


def test_a_split_is_never_replaced(files, plots, folds):
    before = Path("cv/split.json").read_bytes()
    assert files("--predictions", "good.csv", "-o", "cv", "--overwrite").status == 2
    with pytest.raises(geomoat.InputError, match="holds a split"):
        geomoat.score(plots, manifest=folds, predictions=guesses(plots)).write("cv", overwrite=True)
    assert Path("cv/split.json").read_bytes() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(7), "no prediction for 1 of the 150 items of the folds: 'p7'"),
        (lambda t: t.assign(pred=t.pred.mask(t.index == 7)), "no prediction for 1 of"),
        (lambda t: pd.concat([t, t[7:8]]), "more than one prediction for 1 of the 150 items of the folds: 'p7'"),
        (lambda t: t.assign(pred=np.inf), "infinite"),
        (lambda t: t.assign(id="q" + t.index.astype(str) + "z"), "--predictions-id none"),
        (lambda t: t.assign(repeat=2), "a split with as many"),
        (lambda t: t.rename(columns={"pred": "biomass"}), "--predicted biomass"),
    ],
)
def test_faulty_predictions_are_named(files, change, message):
    change(pd.read_csv("good.csv")).to_csv("odd.csv", index=False)
    run = files("--predictions", "odd.csv")
    assert run.status == 2 and message in run.err


def test_offered_commands_work(files, cli):
    pd.read_csv("good.csv").set_axis(["plot", "forest"], axis=1).to_csv("odd.csv", index=False)
    run = files("--predictions", "odd.csv", "--predicted", "forest", "--no-report")
    run = cli(*run.err.split("Run:\n")[1].splitlines()[0].split()[1:])
    assert run.status == 0 and "RMSE is" in run.out


def test_an_input_without_ids_is_matched_by_its_columns(plots):
    table = pd.concat([plots, plots[:3]], ignore_index=True).drop(columns="id")
    split = geomoat.split(table, id="none", value="biomass", folds=3, buffer=0, **QUICK)
    expected = found(geomoat.score(table, manifest=split, predictions=guesses(table)), "rmse")
    saved = table.assign(pred=guesses(table), x=np.nextafter(table.x, 0)).sample(frac=1, random_state=0)
    for columns in (saved.columns, ["x", "y", "pred"]):
        assert found(geomoat.score(table, manifest=split, predictions=saved[columns]), "rmse") == pytest.approx(
            expected
        )
    table["zone"] = table.x // 500
    with pytest.raises(geomoat.InputError, match="does not tell its rows apart"):
        split = geomoat.split(table, id="none", value="biomass", folds=3, buffer=0, **QUICK)
        geomoat.score(table, manifest=split, predictions=table[["zone"]].assign(pred=1))


def test_one_probability_is_of_the_class_that_is_named(plots, folds):
    rng = np.random.default_rng(0)
    is_fir = rng.random(len(plots)) < 0.4
    table, p = plots.assign(tree=np.where(is_fir, "fir", "oak")), 0.25 * is_fir + 0.7 * rng.random(len(plots))
    auc = (p[is_fir, None] > p[~is_fir]).mean()

    def score(columns, **options):
        return geomoat.score(
            table, manifest=folds, predictions=table[["id"]].assign(**columns), label="tree", **options
        )

    for result in (score({"p_fir": p}), score({"prob": p}, positive="Fir"), score({"fir": p, "oak": 1 - p})):
        assert found(result, "auc")["value"] == pytest.approx(auc)
        assert found(result, "accuracy")["value"] == pytest.approx(np.mean((p > 0.5) == is_fir))
        assert found(result, "brier")["value"] == pytest.approx(np.mean((p - is_fir) ** 2))
    with pytest.raises(geomoat.InputError, match="positive='fir'"):
        score({"prob": p})
    confident = score({"pred": np.where(p > 0.5, "FIR", "oak"), "prob": np.maximum(p, 1 - p)})
    assert {row["metric"] for row in confident.figures["scores"] if row["model"] == "model"} == {
        "accuracy",
        "balanced_accuracy",
        "macro_f1",
    }


def test_columns_of_probabilities_follow_scikit_learns_order_of_numbers(plots):
    rng = np.random.default_rng(0)
    table = plots.drop(columns="biomass").assign(label=rng.choice([1, 2, 10], len(plots)))
    split = geomoat.split(table, folds=3, buffer=0, **QUICK)
    shares = rng.dirichlet([1, 1, 1], len(table)) / 1.4 + (table.label.values[:, None] == [1, 2, 10]) * 0.4 / 1.4
    chosen = np.array([1, 2, 10])[shares.argmax(axis=1)]
    result = geomoat.score(table, manifest=split, predictions={"shares": shares, "classes": chosen})
    right = [np.sum((chosen == each) & (table.label == each)) for each in (1, 2, 10)]
    true, guessed = ([np.sum(column == each) for each in (1, 2, 10)] for column in (table.label, chosen))
    for model in ("shares", "classes"):
        assert found(result, "accuracy", model)["value"] == pytest.approx(sum(right) / len(table))
        assert found(result, "balanced_accuracy", model)["value"] == pytest.approx(np.divide(right, true).mean())
        assert found(result, "macro_f1", model)["value"] == pytest.approx(2 * np.mean(right / np.add(true, guessed)))


def test_val_and_test_are_scored_as_far_as_they_have_predictions(plots):
    split = geomoat.split(plots, value="biomass", ratios="40/30/30", buffer=0, **QUICK)
    scores = plots[["id"]].assign(IoU=np.random.default_rng(0).beta(8, 1, len(plots)))
    result = geomoat.score(plots, manifest=split, predictions=scores.iloc[split.indices["val"]])
    row = found(result, "mean", name="val")
    assert row["value"] == pytest.approx(scores.IoU[split.indices["val"]].mean()) and row["value"] < row["high"] < 1
    assert result.figures["sets_without_predictions"] == ["test"]
    assert (
        found(geomoat.score(plots, manifest=split, predictions=scores.IoU, item_score="iou"), "mean", name="val") == row
    )


def test_repeats_are_scored_against_their_own_folds_and_averaged(files, plots, folds):
    second = geomoat.split(plots, value="biomass", folds=3, buffer=40, seed=1, **QUICK)
    second.write("cv/repeat_2", no_report=True)
    pd.concat([pd.read_csv("good.csv").assign(repeat=1), pd.read_csv("poor.csv").assign(repeat=2)]).to_csv("model.csv")
    both = geomoat.score("plots.csv", manifest="cv", predictions="model.csv")
    alone = [
        geomoat.score(plots, manifest=manifest, predictions={"model": f"{name}.csv"})
        for manifest, name in ((folds, "good"), (second, "poor"))
    ]
    for model in ("model", "nearest training item"):
        values = [found(each, "rmse", model)["value"] for each in alone]
        assert values[0] != values[1]
        assert found(both, "rmse", model)["value"] == pytest.approx(np.mean(values))
    assert (both.figures["sets"]["folds"]["items"], both.figures["sets"]["folds"]["repeats"]) == (150, 2)


def test_in_time_the_first_period_is_not_scored_and_bad_years_widen_the_interval():
    table = scattered(20).drop(columns="id").merge(pd.DataFrame({"year": range(2000, 2012)}), how="cross")
    split = geomoat.split(table, id="none", value="biomass", time="year", folds=2, **QUICK)
    errors = np.random.default_rng(0).normal(size=12)[table.year - 2000]  # the same at every place
    result = geomoat.score(table, manifest=split, predictions=table.biomass + errors)
    years, row = errors[:12][4:], found(result, "bias")
    assert row["items"] == 160
    assert (row["low"], row["high"]) == pytest.approx(stats.t.interval(0.95, 7, years.mean(), stats.sem(years)))


def test_one_very_bad_village_gives_a_wide_interval_but_not_an_absurd_one():
    table = villages(4)
    manifest = table[["id"]].assign(split=[f"fold_{n // 40 + 1}" for n in table.index])
    predicted = table.biomass + np.where(table.index < 20, 100, 1)
    row = found(geomoat.score(table, manifest=manifest, predictions=predicted, value="biomass", **READ), "rmse")
    assert row["value"] == pytest.approx(50, abs=0.1)
    assert 0 < row["low"] < 25 and 100 < row["high"] < 500


def test_ids_that_lost_their_leading_zeros_are_found(plots):
    table = plots.assign(id=[f"{n:04}" for n in range(1, 151)])
    manifest = table[["id"]].assign(split=["fold_1", "fold_2", "fold_3"] * 50)
    predictions = {"id": range(1, 151), "pred": guesses(plots)}
    result = geomoat.score(table, manifest=manifest, predictions=predictions, value="biomass", **READ)
    assert found(result, "rmse")["value"] == pytest.approx(rmse(guesses(plots) - plots.biomass))


def test_a_splitter_made_from_bare_coordinates_scores_its_table(plots):
    points = plots[["x", "y"]].to_numpy()
    splitter = geomoat.SpatialKFold(points, 3, crs="none", buffer=40, effort=0.05)
    predicted = cross_val_predict(DummyRegressor(), points, plots.biomass, cv=splitter)
    given = {"manifest": splitter.result(), "predictions": predicted, "value": "biomass"}
    result, copied = geomoat.score(plots, id="id", **given), np.empty(len(plots))
    for train, test in splitter.split(points):
        copied[test] = plots.biomass.to_numpy()[train][cdist(points[test], points[train]).argmin(axis=1)]
    assert found(result, "rmse")["value"] == pytest.approx(rmse(predicted - plots.biomass))
    assert found(result, "rmse", "nearest training item")["value"] == pytest.approx(rmse(copied - plots.biomass))
    with pytest.raises(geomoat.InputError, match="does not list"):
        geomoat.score(plots[::-1], id="id", **given)
