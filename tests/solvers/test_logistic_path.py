"""Logistic paths, against their optimality conditions."""

from unittest import mock

import numpy as np
import pytest
from scipy.special import expit, softmax

from unseen.solvers.logistic.objective import LogLoss
from unseen.solvers.logistic.path import solve_logistic_path
from unseen.solvers.logistic.warm_start import WarmStart


def bin_by_rank(values, class_count):
    return np.argsort(np.argsort(values)) * class_count // len(values)


@pytest.mark.parametrize(
    ("row_count", "feature_count", "class_count", "noise"),
    [
        pytest.param(60, 3, 2, 1, id="binary"),
        pytest.param(60, 3, 4, 0, id="separable"),
        pytest.param(30, 90, 3, 1, id="wide"),
        pytest.param(9_000, 25, 2, 1, id="float32"),
        pytest.param(9_000, 25, 2, 0, id="float32-then-float64"),
        pytest.param(250, 200, 9, 1, id="diagonal-hessian"),
    ],
)
def test_logistic_path_has_zero_gradient(row_count, feature_count, class_count, noise):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, feature_count)) + 2
    sample_weight = rng.uniform(0.5, 2, row_count)
    class_codes = bin_by_rank(X[:, 0] + noise * rng.normal(size=row_count), class_count)
    penalties = np.array([1, 100, 0.05])
    path = solve_logistic_path(X, class_codes, sample_weight, penalties)
    for coefficients, intercepts, penalty in zip(*path, penalties, strict=True):
        logits = X @ coefficients.T + intercepts
        if class_count == 2:
            residuals = expit(logits) - class_codes[:, None]
        else:
            residuals = softmax(logits, axis=1) - np.eye(class_count)[class_codes]
        gradient = (residuals.T * sample_weight) @ X + penalty * coefficients
        assert np.abs(gradient).max() < 1e-6 * row_count
        assert np.abs(sample_weight @ residuals).max() < 1e-6 * row_count


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("is_similar_fold", [True, False])
def test_warm_start_saves_hessians_without_changing_solution(class_count, is_similar_fold):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 20))
    class_codes = bin_by_rank(X[:, 0] + rng.normal(size=12_000), class_count)
    penalties = np.geomspace(0.01, 1e4, 7)
    warm_start = WarmStart()
    solve_logistic_path(X[1_000:], class_codes[1_000:], None, penalties, warm_start=warm_start)
    X = X[:-1_000] if is_similar_fold else -X[:-1_000]
    class_codes = class_codes[:-1_000]
    expected_path = solve_logistic_path(X, class_codes, None, penalties)
    with mock.patch.object(
        LogLoss, "compute_hessian", autospec=True, side_effect=LogLoss.compute_hessian
    ) as compute_hessian:
        path = solve_logistic_path(X, class_codes, None, penalties, warm_start=warm_start)
    for actual, expected in zip(path, expected_path, strict=True):
        assert actual == pytest.approx(expected, abs=3e-5)
    assert compute_hessian.called != is_similar_fold
