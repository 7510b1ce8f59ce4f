"""The mean of each metric's row losses equals scikit-learn's score."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from unseen.evaluation.metrics import METRICS, TargetValues

seeds = st.integers(0, 10**6)


def compute_score(name, target, predictions):
    metric = METRICS[name]
    return metric.convert_to_score(metric.compute_loss(target, predictions[None]))[0]


@given(seeds)
def test_regression_metrics_match_sklearn(seed):
    y, predictions, weights = np.random.default_rng(seed).uniform(0.1, 2, (3, 20))
    target = TargetValues.from_arrays(y, weights)
    sklearn_metrics = {
        "rmse": metrics.root_mean_squared_error,
        "mse": metrics.mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
        "rmsle": metrics.root_mean_squared_log_error,
        "poisson_deviance": metrics.mean_poisson_deviance,
    }
    for name, sklearn_metric in sklearn_metrics.items():
        expected = sklearn_metric(y, predictions, sample_weight=weights)
        assert compute_score(name, target, predictions) == pytest.approx(expected)


@given(seeds, st.integers(2, 4))
def test_classification_metrics_match_sklearn(seed, class_count):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(40) % class_count)
    weights = rng.uniform(0.1, 2, 40)
    tied_scores = rng.integers(1, 4, (40, class_count))
    probabilities = tied_scores / tied_scores.sum(axis=1, keepdims=True)
    labels = probabilities.argmax(axis=1)
    is_binary = class_count == 2
    target = TargetValues.from_arrays(y, weights, 1 if is_binary else None)
    auc_scores = probabilities[:, 1] if is_binary else probabilities
    f1_average = "binary" if is_binary else "macro"
    expected_scores = {
        "log_loss": metrics.log_loss(y, probabilities, sample_weight=weights),
        "auc": metrics.roc_auc_score(y, auc_scores, multi_class="ovr", sample_weight=weights),
        "brier": metrics.brier_score_loss(y, probabilities, sample_weight=weights),
        "average_precision": metrics.average_precision_score(y, auc_scores, sample_weight=weights),
        "accuracy": metrics.accuracy_score(y, labels, sample_weight=weights),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, labels, sample_weight=weights),
        "f1": metrics.f1_score(y, labels, average=f1_average, sample_weight=weights),
    }
    for name, expected in expected_scores.items():
        predictions = labels if METRICS[name].prediction_type == "labels" else probabilities
        assert compute_score(name, target, predictions) == pytest.approx(expected)


def test_auc_is_averaged_within_folds():
    y = np.array([0, 1, 0, 1, 1, 1])
    positive_scores = np.array([0.1, 0.2, 0.8, 0.9, 0.0, 0.0])
    target = TargetValues.from_arrays(y, None, 1).with_fold_sizes([2, 2, 2])
    scores = np.column_stack([1 - positive_scores, positive_scores])
    assert compute_score("auc", target, scores) == pytest.approx(1)


@given(seeds)
def test_average_precision_row_losses_are_its_derivatives(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(20) % 2
    scores = rng.integers(0, 8, (1, 20, 2)) / 8
    weights = rng.uniform(0.5, 2, 20)
    metric = METRICS["average_precision"]
    target = TargetValues.from_arrays(y, weights, 1)
    loss = metric.compute_loss(target, scores)[0]
    step = 1e-6
    perturbed = [TargetValues.from_arrays(y, weights + step * unit, 1) for unit in np.eye(20)]
    derivatives = [(metric.compute_loss(other, scores)[0] - loss) / step for other in perturbed]
    influence = (metric.compute_row_losses(target, scores)[0] - loss) / weights.sum()
    assert influence == pytest.approx(derivatives, abs=1e-5)
