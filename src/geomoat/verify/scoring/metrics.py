"""The metrics for each kind of target. They equal scikit-learn's."""

import numpy as np

from geomoat.model.arrays import Flags, Floats
from geomoat.verify.scoring.interval import Scale
from geomoat.verify.scoring.targets import Target

TITLES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "bias": "bias",
    "auc": "AUC",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
    "brier": "Brier score",
    "mean": "mean",
}
MAIN = {"value": "rmse", "class": "accuracy", "item_score": "mean"}
"""The metric that any items of that kind have."""
SCALES: dict[str, Scale] = {"rmse": "error", "mae": "error", "r2": "r2", "bias": "linear", "mean": "linear"}
"""All others are shares."""


def measure(target: Target, truth: Floats, predicted: Floats) -> dict[str, float]:
    """The metrics, with the leading one first. One that these items leave undefined is NaN."""
    first = predicted[:, 0]
    if target.kind == "item_score":
        return {"mean": float(first.mean())}
    if target.kind == "value":
        errors = first - truth
        squared = float(np.square(errors).mean())
        return {
            "rmse": squared**0.5,
            "mae": float(np.abs(errors).mean()),
            "r2": 1 - squared / float(truth.var()) if np.ptp(truth) else np.nan,
            "bias": float(errors.mean()),
        }
    true, called, right = (
        np.bincount(classes.astype(int), minlength=len(target.classes))
        for classes in (truth, first, truth[truth == first])
    )
    present, named, shares = np.flatnonzero(true), np.flatnonzero(true + called), predicted[:, 1:]
    found = {
        "accuracy": float(right.sum() / len(truth)),
        "balanced_accuracy": float(np.mean(right[present] / true[present])),
        "macro_f1": float(np.mean(2 * right[named] / (true + called)[named])),
    }
    if not shares.size:
        return found
    ranked = present[:0] if len(present) < 2 else present[1:] if len(target.classes) == 2 else present
    auc = float(np.mean([_auc(truth == each, shares[:, each]) for each in ranked] or np.nan))
    if len(target.classes) > 2:
        return found | {"auc": auc}
    return {"auc": auc} | found | {"brier": float(np.square(shares[:, 1] - (truth == 1)).mean())}


def _auc(is_positive: Flags, scores: Floats) -> float:
    """The chance that a positive item scores above a negative one. A tie counts as half."""
    positives, negatives = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
    below, up_to = negatives.searchsorted(positives, "left"), negatives.searchsorted(positives, "right")
    return float((below + up_to).mean() / (2 * len(negatives)))


def scale_of(metric: str, predicted: Floats) -> Scale:
    is_share = metric == "mean" and predicted.min() >= 0 and predicted.max() <= 1
    return "share" if is_share else SCALES.get(metric, "share")
