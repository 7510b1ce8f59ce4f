"""The drop-in selector and its score bounds, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.feature_selection import SequentialFeatureSelector as SklearnSelector
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import (
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from unseen.feature_selection import SequentialFeatureSelector
from unseen.feature_selection.score_bounds.dispatch import build_score_bounds
from unseen.feature_selection.score_bounds.least_squares import LEAST_SQUARES_SCORINGS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

DIRECTIONS = ["forward", "backward"]
REGRESSORS = [
    LinearRegression(),
    LinearRegression(fit_intercept=False),
    Ridge(30),
    make_pipeline(StandardScaler(), Ridge(30)),
    make_pipeline(StandardScaler(), LinearRegression()),
]
CLASSIFIERS = [
    LogisticRegression(),
    LogisticRegression(alpha=50, class_weight="balanced"),
    LogisticRegression(solver="newton-cholesky"),
    make_pipeline(StandardScaler(), LogisticRegression(alpha=1 / 30)),
]
SPLITTERS = [KFold(3), TimeSeriesSplit(2), ShuffleSplit(2, test_size=0.3, random_state=1)]
PERTURBATIONS = ["none", "large-offset", "small-scale", "outlier", "near-duplicate", "float32"]
CLASSIFICATION_TASKS = [
    *((2, scoring) for scoring in (None, "neg_log_loss", "roc_auc", "f1", "precision_macro")),
    *((3, scoring) for scoring in (None, "neg_log_loss", "recall_macro")),
]


def make_regression_data(seed=0, row_count=80, feature_count=6):
    return make_regression(row_count, feature_count, n_informative=3, noise=40, random_state=seed)


def perturb_features(X, perturbation):
    match perturbation:
        case "large-offset":
            X[:, 2] += 1e7
        case "small-scale":
            X[:, 1] *= 1e-7
        case "outlier":
            X[-1, 2] += 1e8
        case "near-duplicate":
            X[:, 0] = X[:, 1] + 1e-6 * X[:, 0]
        case "float32":
            X = X.astype(np.float32)
    return X


def assert_selection_matches_sklearn(estimator, X, y, **params):
    """Return the fitted drop-in."""
    selector = SequentialFeatureSelector(estimator, **params).fit(X, y)
    expected = SklearnSelector(estimator, **params).fit(X, y)
    assert_array_equal(selector.support_, expected.support_)
    assert selector.n_features_to_select_ == expected.n_features_to_select_
    return selector


def assert_bounds_contain_scores(estimator, scoring, X, y, folds, is_addition):
    """Return the widths of the bounds, which are NaN where there is no bound."""
    selected = np.array([1, 2])
    candidates = np.array([0, 3]) if is_addition else selected
    bounds = build_score_bounds(estimator, scoring, X, y, folds)
    lower, upper = bounds.compute_bounds(selected, candidates)
    subsets = [np.setxor1d(selected, [feature]) for feature in candidates]
    scores = [
        cross_val_score(estimator, X[:, subset], y, cv=folds, scoring=scoring) for subset in subsets
    ]
    assert not (lower > scores).any()
    assert not (upper < scores).any()
    return upper - lower


@given(
    seed=st.integers(0, 1000),
    estimator=st.sampled_from(REGRESSORS),
    scoring=st.sampled_from([None, *LEAST_SQUARES_SCORINGS]),
    splitter=st.sampled_from(SPLITTERS),
    is_addition=st.booleans(),
    perturbation=st.sampled_from(PERTURBATIONS),
)
@settings(max_examples=60)
def test_least_squares_bounds_contain_sklearn_scores(
    seed, estimator, scoring, splitter, is_addition, perturbation
):
    X, y = make_regression_data(seed)
    X = perturb_features(X, perturbation)
    folds = list(splitter.split(X))
    widths = assert_bounds_contain_scores(estimator, scoring, X, y, folds, is_addition)
    if perturbation == "none":
        assert (widths < 1e-9 * y.var()).all()


@given(
    seed=st.integers(0, 1000),
    estimator=st.sampled_from(CLASSIFIERS),
    task=st.sampled_from(CLASSIFICATION_TASKS),
    is_addition=st.booleans(),
    feature_scale=st.sampled_from([1, 1, 0.05, 100]),
)
@settings(max_examples=40)
def test_logistic_bounds_contain_sklearn_scores(seed, estimator, task, is_addition, feature_scale):
    class_count, scoring = task
    X, y = make_classification(400, 6, n_informative=4, n_classes=class_count, random_state=seed)
    X[:, 1] *= feature_scale
    folds = list(StratifiedKFold(2).split(X, y))
    widths = assert_bounds_contain_scores(estimator, scoring, X, y, folds, is_addition)
    if feature_scale == 1:
        assert np.median(widths) < 0.08


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("estimator", REGRESSORS[::2])
def test_least_squares_selection_needs_no_refits(estimator, direction):
    X, y = make_regression_data()
    selector = assert_selection_matches_sklearn(estimator, X, y, direction=direction, cv=3)
    assert selector.route_.name == "least-squares sweep"
    assert selector.n_refits_ == 0


@pytest.mark.parametrize(
    ("direction", "class_count", "scoring"),
    [("forward", 2, None), ("backward", 2, "neg_log_loss"), ("backward", 3, None)],
)
def test_logistic_selection_needs_few_refits(direction, class_count, scoring):
    X, y = make_classification(300, 6, n_informative=4, n_classes=class_count, random_state=0)
    labels = np.array(["a", "b", "c"])[y]
    selector = assert_selection_matches_sklearn(
        LogisticRegression(), X, labels, direction=direction, scoring=scoring, cv=3
    )
    assert selector.route_.name == "logistic sweep"
    assert selector.n_refits_ < 15


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_selector_breaks_ties_among_dependent_features_as_sklearn_does(direction):
    X, y = make_regression_data(feature_count=3)
    X = np.column_stack([X, X[:, 0], np.ones(len(X)), X[:, 1] + X[:, 2]])
    selector = assert_selection_matches_sklearn(LinearRegression(), X, y, direction=direction, cv=2)
    assert selector.route_.name == "least-squares sweep"
    assert selector.n_refits_ > 0


def test_selector_matches_sklearn_with_more_features_than_rows():
    X, y = make_regression_data(row_count=10, feature_count=12)
    selector = assert_selection_matches_sklearn(Ridge(), X, y, direction="backward", cv=2)
    assert selector.route_.name == "least-squares sweep"


@pytest.mark.parametrize(
    "params",
    [
        {"tol": 0.01},
        {"tol": -0.01, "direction": "backward"},
        {"direction": "backward"},
        {"n_features_to_select": 0.7},
        {"n_features_to_select": 0.01},
    ],
)
def test_selector_determines_feature_count_as_sklearn_does(params):
    X, y = make_regression_data(feature_count=5)
    selector = assert_selection_matches_sklearn(Ridge(), X, y, cv=2, **params)
    assert selector.route_.name == "least-squares sweep"


@pytest.mark.parametrize(
    ("estimator", "params", "code", "values"),
    [
        (
            KNeighborsRegressor(),
            {},
            "fast-path-unregistered",
            {"estimator": "KNeighborsRegressor"},
        ),
        (make_pipeline(MinMaxScaler(), Ridge()), {}, "selector-preprocessing-unsupported", {}),
        (Ridge(positive=True), {}, "fast-path-parameter", {"parameter": "positive"}),
        (
            Ridge(),
            {"scoring": "neg_max_error"},
            "selector-scoring-unsupported",
            {"scoring": "'neg_max_error'"},
        ),
        (Ridge(), {"cv": [(np.r_[:40, :9], np.r_[40:80])]}, "selector-fold-indices-invalid", {}),
    ],
)
def test_selector_falls_back_to_sklearn_with_reason(estimator, params, code, values):
    X, y = make_regression_data(feature_count=3)
    selector = assert_selection_matches_sklearn(estimator, X, y, **{"cv": 2} | params)
    assert not selector.route_.is_fast
    (reason,) = selector.route_.reasons
    assert reason.code == code
    assert values.items() <= reason.values.items()


def test_selector_consumes_shared_random_state_as_sklearn_does():
    X, y = make_regression_data(feature_count=3)

    def draw_after_fit(selector_class):
        random_state = np.random.RandomState(0)
        selector_class(Ridge(), cv=KFold(2, shuffle=True, random_state=random_state)).fit(X, y)
        return random_state.rand()

    assert draw_after_fit(SequentialFeatureSelector) == draw_after_fit(SklearnSelector)


@pytest.mark.parametrize("target_count", [1, 2])
def test_selector_accepts_fold_generator_on_fast_path_and_fallback(target_count):
    X, y = make_regression(60, 4, n_targets=target_count, noise=20, random_state=0)
    selector = SequentialFeatureSelector(Ridge(), cv=KFold(2).split(X)).fit(X, y)
    expected = assert_selection_matches_sklearn(Ridge(), X, y, cv=2)
    assert_array_equal(selector.support_, expected.support_)
    assert selector.route_.is_fast == (target_count == 1)


@pytest.mark.parametrize(
    "params", [{"cv": 1}, {"direction": "up"}, {"tol": -1}, {"n_features_to_select": 1.5}]
)
def test_selector_raises_sklearn_errors_for_invalid_parameters(params):
    X, y = make_regression_data()
    with pytest.raises(ValueError) as expected:
        SklearnSelector(Ridge(), **params).fit(X, y)
    with pytest.raises(ValueError) as raised:
        SequentialFeatureSelector(Ridge(), **params).fit(X, y)
    assert str(raised.value) == str(expected.value)


def test_selector_keeps_feature_names_in_cloned_pipeline():
    X, y = make_regression_data()
    table = pd.DataFrame(X).add_prefix("c")
    pipeline = clone(make_pipeline(SequentialFeatureSelector(Ridge()), Ridge()))
    selector = pipeline.fit(table, pd.Series(y))[0]
    assert list(selector.get_feature_names_out()) == list(table.columns[selector.support_])
    assert selector.route_.name == "least-squares sweep"
    assert pipeline.score(table, y) > 0.5
