"""A model's test score under a random split and under --buffer auto, against its score on a fresh area.

python benchmarks/optimism.py [RUNS]
"""

import sys

import numpy as np
import pyarrow as pa
from landscapes import at, forest, landscape, mean_and_error, rmse, sample_points
from sklearn.model_selection import train_test_split

import geomoat

SAMPLES = 4000
RANGE = 0.1


def one_run(sampling, seed):
    """By method: test RMSE, the same model's RMSE on an independent landscape, and the share of items dropped."""
    rng = np.random.default_rng(seed)
    here, fresh = landscape(rng, RANGE), landscape(rng, RANGE)
    points, elsewhere = sample_points(rng, SAMPLES, sampling), rng.random((5000, 2))
    x, y = (at(grid, points) for grid in here)
    table = pa.table({"x": points[:, 0], "y": points[:, 1], "outcome": y})
    sides = geomoat.split(table, id="none", xy="x,y", crs="none", value="outcome", ratios="80/20").indices
    methods = {
        "random": train_test_split(np.arange(SAMPLES), test_size=0.2, random_state=seed),
        "--buffer auto": (sides["train"], sides["test"]),
    }
    scores = {}
    for name, (train, test) in methods.items():
        model = forest().fit(x[train], y[train])
        truth = rmse(model.predict(at(fresh[0], elsewhere)), at(fresh[1], elsewhere))
        scores[name] = rmse(model.predict(x[test]), y[test]), truth, 1 - (len(train) + len(test)) / SAMPLES
    return scores


def main(runs=15):
    print(f"A random forest on {SAMPLES:,} samples, {runs} runs; standard errors in brackets")
    for sampling in ("random", "weakly clustered"):
        results = [one_run(sampling, seed) for seed in range(runs)]
        for name in results[0]:
            test, truth, dropped = np.array([each[name] for each in results]).T
            print(
                f"{sampling} samples, {name} split: test RMSE {test.mean():.2f}, fresh area {truth.mean():.2f}, "
                f"error {mean_and_error(test / truth - 1)}, dropped {dropped.mean():.0%}",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
