"""The metrics for each kind of target. They are scikit-learn's."""

import numpy as np

from geomoat.model.arrays import Floats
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
    from sklearn import metrics

    first = predicted[:, 0]
    if target.kind == "item_score":
        return {"mean": float(first.mean())}
    if target.kind == "value":
        return {
            "rmse": metrics.root_mean_squared_error(truth, first),
            "mae": metrics.mean_absolute_error(truth, first),
            "r2": metrics.r2_score(truth, first) if np.ptp(truth) else np.nan,
            "bias": float(np.mean(first - truth)),
        }
    present, shares = np.unique(truth).astype(int), predicted[:, 1:]
    # Each pair of a true and a predicted class is scored once, with its count as its weight.
    pairs, counts = np.unique((truth * len(target.classes) + first).astype(np.int64), return_counts=True)
    both = np.divmod(pairs, len(target.classes))
    found = {
        "accuracy": metrics.accuracy_score(*both, sample_weight=counts),
        "balanced_accuracy": metrics.recall_score(*both, labels=present, average="macro", sample_weight=counts),
        "macro_f1": metrics.f1_score(*both, average="macro", sample_weight=counts),
    }
    if not shares.size:
        return found
    ranked = present[:0] if len(present) < 2 else present[1:] if len(target.classes) == 2 else present
    auc = float(np.mean([metrics.roc_auc_score(truth == each, shares[:, each]) for each in ranked] or np.nan))
    if len(target.classes) > 2:
        return found | {"auc": auc}
    return {"auc": auc} | found | {"brier": metrics.brier_score_loss(truth == 1, shares[:, 1], pos_label=True)}


def scale_of(metric: str, predicted: Floats) -> Scale:
    is_share = metric == "mean" and predicted.min() >= 0 and predicted.max() <= 1
    return "share" if is_share else SCALES.get(metric, "share")
