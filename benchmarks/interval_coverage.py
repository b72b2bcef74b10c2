"""How often the 95% interval of `geomoat score` holds a model's true RMSE, beside an ordinary bootstrap's.

python benchmarks/interval_coverage.py [RUNS] [FIRST_SEED]

The true error is that of the question which the folds ask. With --target-area it is the error over the whole map of
the model that is fitted to all the samples. With --buffer auto it is that model's error on other landscapes.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product

import numpy as np
import pyarrow as pa
from landscapes import SAMPLINGS, SQUARE, at, landscape, rmse, sample_points
from sklearn.neighbors import KNeighborsRegressor

import geomoat

FOLDS = 5
SAMPLES = 300
RANGE = 0.2
EFFORT = 0.1
QUESTIONS = {
    "this map": {"target_area": SQUARE},
    "new areas": {"buffer": "auto"},
}


@cache
def other_landscapes():
    """Predictors and outcomes at 100 points of each of 40 landscapes that no run samples."""
    rng = np.random.default_rng([0, 1])
    drawn = [(landscape(rng, RANGE), rng.random((100, 2))) for _ in range(40)]
    return [np.concatenate([at(grids[part], points) for grids, points in drawn]) for part in (0, 1)]


def trials(seed):
    """For each sampling and question on one landscape: the samples, folds, held-out predictions and true RMSE."""
    rng = np.random.default_rng(seed)
    grids, area = landscape(rng, RANGE), rng.random((4000, 2))
    uses = {"this map": [at(grid, area) for grid in grids], "new areas": other_landscapes()}
    for sampling in SAMPLINGS:
        points = sample_points(rng, SAMPLES, sampling)
        x, y = (at(grid, points) for grid in grids)
        table = pa.table({"id": np.arange(SAMPLES), "x": points[:, 0], "y": points[:, 1], "outcome": y})
        model = KNeighborsRegressor(8, weights="distance")
        for question, options in QUESTIONS.items():
            folds = geomoat.split(table, xy="x,y", crs="none", value="outcome", folds=FOLDS, effort=EFFORT, **options)
            predicted = np.full(SAMPLES, np.nan)
            for fold in range(1, FOLDS + 1):
                train, test = (folds.indices[f"fold_{fold}_{side}"] for side in ("train", "test"))
                predicted[test] = model.fit(x[train], y[train]).predict(x[test])
            truth = rmse(model.fit(x, y).predict(uses[question][0]), uses[question][1])
            yield (question, sampling), table, folds, predicted, truth


def one_landscape(seed):
    """By question and sampling: the true RMSE, the estimate, and the ends of the two intervals."""
    found, rng = {}, np.random.default_rng(seed)
    for case, table, folds, predicted, truth in trials(seed):
        scores = geomoat.score(table, manifest=folds, predictions=predicted).figures["scores"]
        ours = next(each for each in scores if each["metric"] == "rmse")
        squares = (predicted - table["outcome"].to_numpy()) ** 2
        resampled = np.sqrt(rng.choice(squares, (1000, SAMPLES)).mean(axis=1))
        found[case] = [truth, ours["value"], ours["low"], ours["high"], *np.quantile(resampled, [0.025, 0.975])]
    return found


def main(runs=200, first_seed=1000):
    with ProcessPoolExecutor(2) as pool:
        results = list(pool.map(one_landscape, range(first_seed, first_seed + runs)))
    print(f"{runs} landscapes, {SAMPLES} samples, {FOLDS} folds. A run without an interval counts as a miss.\n")
    print("| Question | Samples | Mean error | geomoat covers | Width | No interval | Bootstrap covers | Width |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for case in product(QUESTIONS, SAMPLINGS):
        truth, value, *ends = np.array([each[case] for each in results], float).T
        ours, usual = (
            f"{np.mean((low <= truth) & (truth <= high)):.1%} | {np.nanmedian((high - low) / truth):.0%}"
            for low, high in (ends[:2], ends[2:])
        )
        bias = np.mean(value / truth - 1)
        print(f"| {' | '.join(case)} | {bias:+.1%} | {ours} | {np.isnan(ends[0]).sum()} | {usual} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
