"""How near the cross-validated error comes to the true error, for each design of sampling and each question.

python benchmarks/optimism.py [LANDSCAPES] [neighbours|forest]

A map of this area: folds from --target-area, against the model's error over the whole landscape. New places: folds with
the automatic buffer, against its error on a fresh landscape. Random folds stand beside both. With a trend, the outcome
also rises across each landscape, in a direction of its own that no predictor shows.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pyarrow as pa
from landscapes import MODELS, SAMPLINGS, at, landscape, mean_and_error, rmse, sample_points, trend

import geomoat
from geomoat.compute.workers import on_threads

FOLDS = 5
SAMPLES = 300
RANGE = 0.2
GRID = (np.mgrid[:40, :40].reshape(2, -1).T + 0.5) / 40
"""Where the model's true error is measured."""
QUESTIONS = {
    "Map of this area": {"target_area": pa.table({"x": GRID[:, 0], "y": GRID[:, 1]})},
    "New places": {"effort": 0.02},
}


def folds_of(points, y, **options):
    table = pa.table({"x": points[:, 0], "y": points[:, 1], "outcome": y})
    usual = {"id": "none", "xy": "x,y", "crs": "none", "value": "outcome", "folds": FOLDS}
    sides = geomoat.split(table, **usual, **options).indices
    return [(sides[f"fold_{fold}_train"], sides[f"fold_{fold}_test"]) for fold in range(1, FOLDS + 1)]


def cross_validated(model, x, y, folds):
    predicted = np.empty(len(y))
    for train, test in folds:
        predicted[test] = model(x[train], y[train], x[test])
    return rmse(predicted, y)


def one_landscape(model, seed):
    """By trend and sampling, then by question: the relative differences of geomoat's folds and of random ones."""
    rng, found = np.random.default_rng(seed), {}
    grounds = [(*landscape(rng, RANGE), trend(rng)) for _ in QUESTIONS]
    random = rng.permutation(SAMPLES) % FOLDS
    random_folds = [(random != fold, random == fold) for fold in range(FOLDS)]
    for sampling in SAMPLINGS:
        points = sample_points(rng, SAMPLES, sampling)
        for has_trend in (False, True):
            layers = [(predictors, outcome + has_trend * rise) for predictors, outcome, rise in grounds]
            x, y = (at(grid, points) for grid in layers[0])
            at_random, row = cross_validated(model, x, y, random_folds), []
            for options, (predictors, outcome) in zip(QUESTIONS.values(), layers, strict=True):
                truth = rmse(model(x, y, at(predictors, GRID)), at(outcome, GRID))
                ours = cross_validated(model, x, y, folds_of(points, y, seed=seed, **options))
                row += [ours / truth - 1, at_random / truth - 1]
            found[has_trend, sampling] = row
    return found


def on_one_thread(model, seed):
    """Within a piece of `on_threads`, geomoat starts no more threads. Every core has a process already."""
    return on_threads(lambda is_first: is_first and one_landscape(model, seed), [True, False])[0]


def main(landscapes=200, model="neighbours"):
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(partial(on_one_thread, MODELS[model]), range(int(landscapes))))
    print(f"Cross-validated RMSE over the true RMSE, less 1 (standard error): {landscapes} landscapes, model {model}")
    print("| Samples | Trend |", *(f"{question} | Random folds |" for question in QUESTIONS))
    print("|---|---|" + "--:|--:|" * len(QUESTIONS))
    for has_trend, sampling in sorted(results[0], key=lambda case: case[0]):
        columns = np.transpose([each[has_trend, sampling] for each in results])
        print(f"| {sampling} | {'yes' if has_trend else 'no'} |", *(f"{mean_and_error(each)} |" for each in columns))


if __name__ == "__main__":
    main(*sys.argv[1:])
