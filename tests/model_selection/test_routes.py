"""Which calls use a fast path, which fall back, and that a fallback has no side effect."""

import inspect
import pickle
from importlib import import_module

import numpy as np
import pandas as pd
import polars as pl
import pytest
from model_selection.sklearn_comparison import compare_searches, get_reasons, make_dataset
from numpy.testing import assert_allclose
from scipy.stats import loguniform
from sklearn import model_selection as sklearn_ms
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import unseen
from unseen import model_selection as unseen_ms

X, y = make_dataset()
TEXTS = [" ".join(f"word{round(value)}{index}" for index, value in enumerate(row + 9)) for row in X]


class RidgeSubclass(Ridge):
    def predict(self, X):
        return 2 * super().predict(X)


class FitCounter(TransformerMixin, BaseEstimator):
    fit_count = 0

    def fit(self, X, y=None):
        FitCounter.fit_count += 1
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X):
        return X


def test_names_and_signatures_match_sklearn():
    import_module("sklearn.experimental.enable_halving_search_cv")
    for name in sklearn_ms.__all__:
        expected = inspect.signature(getattr(sklearn_ms, name))
        assert str(inspect.signature(getattr(unseen_ms, name))) == str(expected)
    assert pickle.loads(pickle.dumps(unseen_ms.cross_validate)) is unseen_ms.cross_validate


@pytest.mark.parametrize(
    ("model", "options", "code", "values"),
    [
        (
            RidgeSubclass(),
            {},
            "fast-path-subclass",
            {"estimator": "RidgeSubclass", "parent": "Ridge"},
        ),
        (
            Ridge(positive=True),
            {},
            "fast-path-parameter",
            {"estimator": "Ridge", "parameter": "positive", "value": "True"},
        ),
        (Ridge(), {"scoring": lambda model, X, y: model.coef_[0]}, "fast-path-custom-scorer", {}),
        (Ridge(), {"verbose": 2}, "fast-path-argument", {"argument": "verbose", "value": "2"}),
    ],
)
def test_fallback_records_reason_and_does_not_consume_split_iterator(model, options, code, values):
    grid = {"alpha": [1, 30]}
    split_iterator = sklearn_ms.KFold(3).split(X)
    search = unseen_ms.GridSearchCV(model, grid, cv=split_iterator, **options).fit(X, y)
    assert not search.route.is_fast
    assert get_reasons(search.route) == {code: values}
    assert search.route.reasons[0] in str(search.route)
    assert unseen_ms.last_route() == search.route
    expected = sklearn_ms.GridSearchCV(model, grid, cv=3, **options).fit(X, y)
    assert search.best_score_ == expected.best_score_


def test_route_survives_pickling():
    search = unseen_ms.GridSearchCV(Ridge(positive=True), {"alpha": [1, 30]}, cv=2).fit(X, y)
    assert get_reasons(pickle.loads(pickle.dumps(search)).route) == get_reasons(search.route)


@pytest.mark.parametrize(("model", "is_fast"), [(Ridge(), True), (RidgeSubclass(), False)])
def test_randomized_search_draws_random_numbers_in_sklearn_order(model, is_fast):
    def run_search(module):
        rng = np.random.RandomState(0)
        cv = sklearn_ms.KFold(3, shuffle=True, random_state=rng)
        distributions = {"alpha": loguniform(0.1, 99)}
        return module.RandomizedSearchCV(
            model, distributions, n_iter=4, cv=cv, random_state=rng
        ).fit(X, y)

    search = run_search(unseen_ms)
    expected = run_search(sklearn_ms).cv_results_
    assert search.route.is_fast == is_fast
    assert search.cv_results_["params"] == expected["params"]
    assert_allclose(search.cv_results_["mean_test_score"], expected["mean_test_score"], rtol=1e-9)


def test_preprocessing_is_fitted_once_per_fold_for_any_estimator():
    FitCounter.fit_count = 0
    model = make_pipeline(FitCounter(), DecisionTreeRegressor(random_state=0))
    grid = {"decisiontreeregressor__max_depth": [1, 2, 3, 4]}
    search = compare_searches(model, grid, X, y, cv=3, refit=False)
    assert search.route.name == "shared preprocessing"
    assert FitCounter.fit_count == 3 + 3 * 4  # The drop-in's fits, then scikit-learn's.


@pytest.mark.parametrize(
    ("transformer", "estimator", "features", "target", "expected_route"),
    [
        (StandardScaler(), Ridge(), pl.DataFrame(X), pl.Series(y), "shared statistics"),
        (StandardScaler(), Ridge(), X.tolist(), y.tolist(), "shared statistics"),
        (StandardScaler(), Ridge(), pd.DataFrame(X * 9).astype(int), y > 0, "shared statistics"),
        (StandardScaler(), Ridge(), X, pd.DataFrame({"a": y, "b": -y}), "shared preprocessing"),
        (StandardScaler(), KMeans(random_state=0), X, None, "shared preprocessing"),
        (TfidfVectorizer(), Ridge(tol=1e-12), TEXTS, y, "ridge path"),
    ],
)
def test_search_supports_any_input_type(transformer, estimator, features, target, expected_route):
    grid = {"kmeans__n_clusters" if target is None else "ridge__alpha": [2, 3]}
    search = compare_searches(make_pipeline(transformer, estimator), grid, features, target, cv=2)
    assert search.route.name == expected_route


@pytest.mark.filterwarnings("ignore:One or more")
def test_fit_failures_are_reported_in_sklearn_wording():
    X, y = make_dataset()
    with pytest.warns(FitFailedWarning, match="3 fits failed out of a total of 9"):
        search = compare_searches(Ridge(), {"alpha": [-1, 1, 2]}, X, y, cv=3)
    assert search.route.is_fast
    assert search.cv_results_["rank_test_score"][0] == 3
    with pytest.raises(ValueError, match="'alpha' parameter"):
        unseen_ms.GridSearchCV(Ridge(), {"alpha": [1, 2, -1]}, error_score="raise").fit(X, y)
    X[:, 0] = np.nan
    with pytest.raises(ValueError, match="All the 10 fits failed"):
        unseen_ms.GridSearchCV(Ridge(), {"alpha": [1, 2]}).fit(X, y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "grid", "cv", "expected_route"),
    [
        (
            make_pipeline(PolynomialFeatures(), StandardScaler(), Ridge()),
            {"polynomialfeatures__degree": [1, 2], "ridge__alpha": [0.1, 9]},
            3,
            "shared statistics",
        ),
        (make_pipeline(StandardScaler(), Ridge()), {}, "loo", "closed-form leave-one-out"),
        (Lasso(max_iter=1), {"alpha": [0.001, 0.01]}, 3, "refit"),
        (LogisticRegression(tol=1e-10), {"alpha": [10, 1, 0.1]}, 3, "logistic path"),
        (LogisticRegression(max_iter=2), {"alpha": [10, 1, 0.1]}, 3, "refit"),
    ],
)
def test_select_takes_same_routes_as_drop_ins(model, grid, cv, expected_route):
    if isinstance(model, LogisticRegression):
        X, y = make_dataset(row_count=60, class_count=2)
        metric, scoring, tolerance = "log_loss", "neg_log_loss", 1e-5
    else:
        X, y = make_dataset(row_count=60)
        metric, scoring, tolerance = "mse", "neg_mean_squared_error", 1e-9
    study = unseen.select(X, y, models={"custom": (model, grid)}, cv=cv, metric=metric)
    for entry in study.to_dict()["leaderboard"]:
        model.set_params(**entry["params"])
        scores = sklearn_ms.cross_val_score(model, X, y, cv=study.folds, scoring=scoring)
        assert entry["route"] == expected_route
        assert entry["validation"] == pytest.approx(-scores.mean(), rel=tolerance)
