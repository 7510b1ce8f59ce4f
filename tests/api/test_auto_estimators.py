"""`AutoRegressor` and `AutoClassifier` behave as scikit-learn estimators."""

import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from message_codes import raises_code
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from unseen import AutoClassifier, AutoRegressor


@pytest.fixture
def X():
    return np.random.default_rng(0).normal(size=(60, 2))


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("estimator_class", [AutoRegressor, AutoClassifier])
def test_scikit_learn_estimator_checks(estimator_class):
    models = "polynomial" if estimator_class is AutoRegressor else "logistic"
    expected_failures = {
        "check_sample_weight_equivalence_on_dense_data": "repeated rows give other folds"
    }
    results = check_estimator(
        estimator_class(models=models, cv=2, n_jobs=1),
        expected_failed_checks=expected_failures,
        on_skip=None,
        on_fail=None,
    )
    failures = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert failures == {}


def test_default_search_in_a_pipeline_writes_no_file(X, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pipeline = make_pipeline(StandardScaler(), AutoRegressor(cv=2, n_jobs=1))
    assert cross_val_score(pipeline, X, X[:, 0] ** 2 + X[:, 1], cv=2).min() > 0.9
    assert [*tmp_path.iterdir(), *Path(os.environ["UNSEEN_HOME"]).iterdir()] == []


def test_frame_with_categories_and_missing_values(X):
    colors = np.where(X[:, 0] > 0, "red", "blue")
    frame = pl.DataFrame({"color": colors, "size": pl.Series(X[:, 1]).scatter([2], None)})
    y = np.where(X[:, 0] > 0, "yes", "no")
    model = AutoClassifier(cv=2, n_jobs=1).fit(frame, y)
    assert model.classes_.tolist() == ["no", "yes"]
    assert model.feature_names_in_.tolist() == ["color", "size"]
    assert model.score(frame, y) == 1


def test_groups_stay_in_one_fold():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(20), 10)
    X = rng.normal(size=(20, 3))[groups] + rng.normal(scale=1e-3, size=(200, 3))
    y = rng.normal(size=20)[groups]
    model = AutoRegressor(models="knn", cv=4, n_jobs=1)
    assert model.fit(X, y).estimate_["value"] < 0.2 * y.std()
    assert model.fit(X, y, groups=groups).estimate_["value"] > 0.8 * y.std()


def test_rows_with_zero_weight_are_ignored(X):
    is_outlier = np.arange(len(X)) < 10
    y = X[:, 0] + 100 * is_outlier
    model = AutoRegressor(models="polynomial", cv=2).fit(X, y, sample_weight=~is_outlier)
    np.testing.assert_allclose(model.predict(X), X[:, 0], atol=1e-8)


def test_invalid_arguments_are_refused(X):
    with raises_code("metric-task-mismatch"):
        AutoRegressor(metric="auc").fit(X, X[:, 0])
    with raises_code("sample-weight-values"):
        AutoRegressor().fit(X, X[:, 0], sample_weight=X[:, 0])
    with raises_code("auto-single-class"):
        AutoClassifier().fit(X, np.ones(len(X)))
