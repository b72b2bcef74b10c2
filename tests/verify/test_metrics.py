import numpy as np
import pytest
from sklearn import metrics

from geomoat.verify.scoring.metrics import measure
from geomoat.verify.scoring.targets import Target


@pytest.mark.parametrize("seed", range(3))
def test_errors_of_values_equal_scikit_learns(seed):
    truth, guess = np.random.default_rng(seed).normal(1000, 3, (2, 40))
    assert measure(Target("value", "mass", truth), truth, guess[:, None]) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(truth, guess),
            "mae": metrics.mean_absolute_error(truth, guess),
            "r2": metrics.r2_score(truth, guess),
            "bias": (guess - truth).mean(),
        }
    )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("classes", [2, 7])
def test_scores_of_classes_equal_scikit_learns_with_ties_and_absent_classes(classes, seed):
    rng = np.random.default_rng(seed)
    truth, guess = np.append([0, 1], rng.integers(classes, size=8)), rng.integers(classes, size=10)
    shares, present = rng.dirichlet(np.ones(classes), 10).round(1), np.unique(truth)
    ranked = [1] if classes == 2 else present
    expected = {
        "accuracy": metrics.accuracy_score(truth, guess),
        "balanced_accuracy": metrics.recall_score(truth, guess, labels=present, average="macro"),
        "macro_f1": metrics.f1_score(truth, guess, average="macro"),
        "auc": np.mean([metrics.roc_auc_score(truth == each, shares[:, each]) for each in ranked]),
    }
    if classes == 2:
        expected["brier"] = metrics.brier_score_loss(truth, shares[:, 1])
    target = Target("class", "kind", truth.astype(float), tuple("abcdefg"[:classes]))
    assert measure(target, target.truth, np.column_stack([guess, shares])) == pytest.approx(expected)
