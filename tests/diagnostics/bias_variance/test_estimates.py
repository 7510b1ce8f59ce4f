"""Estimates of variance, noise and the learning curve, and the rows that their refits use."""

from typing import ClassVar
from unittest import mock

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import unseen
from unseen.diagnostics.bias_variance import context

OLS_OPTIONS = {"models": ["polynomial"], "degrees": [1], "metric": "mse", "test_size": 0, "jobs": 1}


def make_linear_data(row_count, column_count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, column_count))
    return X, X[:, 0] + rng.normal(size=row_count)


def select_and_diagnose(X, y, **options):
    return unseen.select(X, y, **options).to_dict()["diagnosis"]


def test_least_squares_variance_and_forecast_match_theory():
    diagnoses = [
        select_and_diagnose(*make_linear_data(120, 19, seed), **OLS_OPTIONS) for seed in range(4)
    ]
    variances = [diagnosis["decomposition"]["variance"] for diagnosis in diagnoses]
    assert np.mean(variances) == pytest.approx(20 / (120 - 21), rel=0.25)
    expected_mse = 1 + 20 / (240 - 21)
    for diagnosis in diagnoses:
        forecast = diagnosis["twice_the_rows"]
        assert forecast["low"] < expected_mse < forecast["high"]
        assert 0.03 < forecast["gain"] < 0.2
        assert diagnosis["decomposition"]["noise"] is None


def test_nearest_neighbor_variance_equals_noise_variance():
    diagnosis = unseen.diagnose(KNeighborsRegressor(1), *make_linear_data(400, 1), cv=3).to_dict()
    assert diagnosis["decomposition"]["variance"] == pytest.approx(1, rel=0.2)


def test_least_squares_fast_path_matches_refits(monkeypatch):
    X, y = make_linear_data(45, 3)
    options = OLS_OPTIONS | {"models": ["ridge"], "weight": 1 + np.arange(45) % 3}
    fast_path = mock.Mock(wraps=context.refit_least_squares)
    monkeypatch.setattr(context, "refit_least_squares", fast_path)
    actual = select_and_diagnose(X, y, **options)
    fast_path.assert_called()

    fast_path.reset_mock()
    monkeypatch.setattr(context, "is_least_squares", lambda candidate: False)
    expected = select_and_diagnose(X, y, **options)
    fast_path.assert_not_called()
    for key in ("train", "validation"):
        assert actual["learning_curve"][key] == pytest.approx(expected["learning_curve"][key])
    assert actual["decomposition"] == pytest.approx(expected["decomposition"])


@pytest.mark.parametrize(
    ("has_oracle", "expected_source"),
    [(False, "rows with the same inputs"), (True, "the known truth")],
)
def test_replicates_or_oracle_separate_bias_from_noise(has_oracle, expected_source):
    x = np.tile(np.linspace(-1, 1, 15), 30)
    true_mean = 3 * x**2
    y = true_mean + np.random.default_rng(0).normal(0, 0.5, 450)
    truth = true_mean if has_oracle else None
    diagnosis = unseen.diagnose(LinearRegression(), x[:, None], y, truth=truth, cv=3).to_dict()
    decomposition = diagnosis["decomposition"]
    assert decomposition["noise_from"] == expected_source
    assert decomposition["noise"] == pytest.approx(0.25, rel=0.12)
    assert decomposition["squared_bias"] == pytest.approx(np.var(true_mean), rel=0.12)


def test_noise_is_not_estimated_from_replicates_within_group():
    X, y = make_linear_data(40, 2)
    groups = np.repeat(np.arange(40), 5)
    y = y[groups] + np.random.default_rng(1).normal(0, 0.1, 200)
    diagnosis = select_and_diagnose(X[groups], y, group=groups, **OLS_OPTIONS)
    assert diagnosis["decomposition"]["noise"] is None


class SpyRegressor(RegressorMixin, BaseEstimator):
    """Records the training rows of each fit, which the first column identifies."""

    training_sets: ClassVar[list] = []

    def fit(self, X, y):
        self.mean_ = np.mean(y)
        SpyRegressor.training_sets.append(np.sort(X[:, 0]).astype(int))
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def select_with_spy(**roles):
    """Return the study, and the training row indices of every fit."""
    SpyRegressor.training_sets.clear()
    X, y = make_linear_data(240, 2)
    X[:, 0] = np.arange(240)
    study = unseen.select(X, y, models={"spy": SpyRegressor()}, keep=["x0"], cv=4, jobs=1, **roles)
    return study, list(SpyRegressor.training_sets)


def test_refits_use_whole_groups_and_no_test_rows():
    study, training_sets = select_with_spy(group=np.arange(240) // 4)
    assert len(training_sets) > 4 + 1 + 3  # Folds, the final fit and the learning curve.
    for row_indices in training_sets:
        assert set(np.bincount(row_indices // 4)) <= {0, 4}
        assert not np.isin(row_indices, study.sealed_rows).any()


def test_learning_curve_trains_on_latest_rows_before_fold():
    study, training_sets = select_with_spy(time=np.arange(240))
    fold_starts = [validation_indices.min() for _, validation_indices in study.folds]
    for row_indices in training_sets[-6:]:
        assert row_indices[-1] + 1 in fold_starts
        assert row_indices[-1] - row_indices[0] + 1 == len(row_indices)
        assert len(row_indices) < row_indices[-1]


def test_exhausted_budget_gives_verdict_without_refits():
    diagnosis = select_and_diagnose(*make_linear_data(90, 2), models=["knn"], budget=0)
    assert diagnosis["verdict"] == "balanced"
    assert diagnosis["references"] == []
    assert diagnosis["decomposition"] is None
    assert diagnosis["twice_the_rows"] is None


def test_time_series_forecast_gain_is_bounded_by_variance():
    day = np.arange(700.0)
    season = np.sin(day / 58)
    y = day / 100 + 3 * season + np.random.default_rng(0).normal(0, 0.5, 700)
    diagnosis = select_and_diagnose(season[:, None], y, time=day, models=["boosting"])
    decomposition = diagnosis["decomposition"]
    variance_fraction = decomposition["variance"] / decomposition["total"]
    assert 0 < diagnosis["twice_the_rows"]["gain"] < variance_fraction
