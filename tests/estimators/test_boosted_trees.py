"""The boosted estimators match LightGBM, and one fit provides every round count."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge

from unseen.estimators import BoostedClassifier, BoostedRegressor
from unseen.evaluation.executor import limit_threads

LIGHTGBM_PARAMS = {"num_leaves": 4, "n_estimators": 30, "reg_lambda": 1, "verbose": -1, "n_jobs": 1}


def make_problem(class_count, seed=0, row_count=200):
    """Use few distinct values, so that float32 and float64 give the same bins."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 12, (row_count, 4)).astype(float)
    X -= X.mean(axis=0)
    y = X[:, 0] + np.abs(X[:, 1]) + rng.normal(size=row_count)
    class_edges = np.quantile(y, np.arange(1, class_count) / max(class_count, 1))
    return X, np.searchsorted(class_edges, y).astype(str) if class_count else y


def predict_scores(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


def build_booster(class_count, **params):
    return (BoostedClassifier if class_count else BoostedRegressor)(**params)


@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_mean_init_matches_lightgbm(class_count):
    X, y = make_problem(class_count)
    reference = (LGBMClassifier if class_count else LGBMRegressor)(**LIGHTGBM_PARAMS).fit(X, y)
    expected = reference.booster_.predict(X)
    expected = np.column_stack([1 - expected, expected]) if class_count == 2 else expected
    assert predict_scores(build_booster(class_count, rounds=30).fit(X, y), X) == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_linear_init_without_splits_matches_linear_model(class_count):
    X, y = make_problem(class_count)
    linear_model = (
        LogisticRegression(alpha=4 / 3, tol=1e-10, max_iter=5_000)
        if class_count
        else Ridge(4 + 200 / 50)
    )
    model = build_booster(class_count, linear_start=True, min_leaf=len(y)).fit(X, y)
    assert predict_scores(model, X) == pytest.approx(
        predict_scores(linear_model.fit(X, y), X), abs=1e-4
    )


@settings(max_examples=12)
@example(seed=4, class_count=2, linear_start=False)  # Some of its rounds find no split.
@given(st.integers(0, 10**6), st.sampled_from([0, 2, 3]), st.booleans())
def test_predict_path_matches_shorter_fits(seed, class_count, linear_start):
    X, y = make_problem(class_count, seed)
    sample_weight = np.random.default_rng(seed).uniform(1, 3, len(y))
    params = {"row_share": 0.7, "column_share": 0.75, "random_cuts": True, "seed": seed}
    model = build_booster(class_count, rounds=20, linear_start=linear_start, **params)
    with limit_threads(2):
        staged = model.fit(X, y, sample_weight).predict_path(X, [20, 3, 8])
    for rounds, stage in zip([20, 3, 8], staged, strict=True):
        with limit_threads(1):
            short_fit = clone(model).set_params(rounds=rounds).fit(X, y, sample_weight * 1_000)
        assert np.squeeze(stage) == pytest.approx(predict_scores(short_fit, X), abs=1e-6)


def test_large_target_offset_loses_no_precision():
    X, y = make_problem(0)
    unshifted, shifted = (
        BoostedRegressor().fit(X, y + shift).predict(X) - shift for shift in (0, 1e9)
    )
    assert shifted == pytest.approx(unshifted, abs=1e-4)
