"""How well cross-validation foretells a map's error, and how near W comes to 0, beside the usual choices.

python benchmarks/target_area.py error [RUNS] | w [RUNS] | memory
"""

import resource
import sys
import warnings

import numpy as np
from knndm import knndm, w_of
from landscapes import SAMPLINGS, SQUARE, at, forest, landscape, mean_and_error, rmse, sample_points
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict

import geomoat

FOLDS = 5
SAMPLES = 300
RANGE = 0.2
BLOCKS_ACROSS = 3


def matched_folds(points, y=None):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return list(geomoat.SpatialKFold(points, FOLDS, crs="none", target_area=SQUARE).split(y=y))


def errors_of_one_run(sampling, seed):
    """By method: the cross-validated RMSE over that of the final model on the whole map, less 1."""
    rng = np.random.default_rng(seed)
    predictors, outcome = landscape(rng, RANGE)
    points, area = sample_points(rng, SAMPLES, sampling), rng.random((5000, 2))
    x, y = at(predictors, points), at(outcome, points)
    truth = rmse(forest().fit(x, y).predict(at(predictors, area)), at(outcome, area))
    inside = (points - points.min(axis=0)) / np.ptp(points, axis=0) * BLOCKS_ACROSS * 0.999
    blocks = inside.astype(int) @ [BLOCKS_ACROSS, 1]
    methods = {
        "random folds": KFold(FOLDS, shuffle=True, random_state=seed),
        "block folds": GroupKFold(min(FOLDS, len(set(blocks)))).split(x, groups=blocks),
        "kNNDM": knndm(points, area, FOLDS, rng),
        "geomoat": matched_folds(points, y),
    }
    return {name: rmse(cross_val_predict(forest(), x, y, cv=cv), y) / truth - 1 for name, cv in methods.items()}


def error(runs=120):
    print(f"Signed mean error of the cross-validated RMSE (standard error), {runs} runs of {SAMPLES} samples")
    for sampling in SAMPLINGS:
        results = [errors_of_one_run(sampling, seed) for seed in range(runs)]
        cells = (f"{name} {mean_and_error([each[name] for each in results])}" for name in results[0])
        print(f"{sampling}: {', '.join(cells)}", flush=True)


def w(runs=3):
    print("W on 5,000 points with nothing to balance, in thousandths of the side: geomoat / kNNDM")
    for sampling in SAMPLINGS:
        cells = []
        for rng in map(np.random.default_rng, range(runs)):
            points, area = sample_points(rng, 5000, sampling), rng.random((5000, 2))
            ours, theirs = (w_of(points, area, cv) for cv in (matched_folds(points), knndm(points, area, FOLDS, rng)))
            cells.append(f"{1000 * ours:.1f} / {1000 * theirs:.1f}")
        print(f"{sampling}: {', '.join(cells)}", flush=True)


def memory():
    matched_folds(sample_points(np.random.default_rng(0), 100_000, "weakly clustered"))
    print(f"100,000 points: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB at the peak")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    {"error": error, "w": w, "memory": memory}[sys.argv[1]](*map(int, sys.argv[2:]))
