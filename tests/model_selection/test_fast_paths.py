"""The fast paths within a fold give scikit-learn's scores, whatever the scorer."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from model_selection.sklearn_comparison import (
    FLAWS,
    compare_searches,
    get_reasons,
    make_dataset,
    make_uneven_folds,
)
from sklearn import ensemble, metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor

from unseen.evaluation.metrics.vectorized_scores import CLASSIFICATION_SCORES, REGRESSION_SCORES

pytestmark = pytest.mark.filterwarnings("ignore")

CONVERGED_PARAMS = {"solver": "newton-cholesky", "tol": 1e-12}
CLASSIFIER_OPTIONS = {"scoring": ["neg_log_loss", "accuracy"], "refit": False}


def compare_logistic(seed, flaw, class_count):
    X, y = make_dataset(seed, class_count=class_count, flaw=flaw)
    model = LogisticRegression(class_weight="balanced" if seed % 2 else None, **CONVERGED_PARAMS)
    grid = {"alpha": [100, 1, 0.02]}
    return compare_searches(
        model, grid, X, y, 1e-5, cv=make_uneven_folds(80), **CLASSIFIER_OPTIONS
    ).route


@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize(("seed", "class_count"), [(0, 2), (1, 3)])
def test_logistic_regression_takes_expected_route(flaw, seed, class_count):
    assert compare_logistic(seed, flaw, class_count).name == "logistic path"


@settings(max_examples=16)
@given(st.integers(0, 10**6), st.sampled_from(FLAWS), st.sampled_from([2, 3]))
def test_logistic_regression_matches_sklearn_on_random_data(seed, flaw, class_count):
    compare_logistic(seed, flaw, class_count)


@pytest.mark.parametrize(
    ("row_count", "column_count", "class_count"), [(300, 4, 3), (16_000, 20, 2)]
)
def test_default_logistic_regression_gives_converged_scores(row_count, column_count, class_count):
    X, y = make_dataset(0, row_count, column_count, class_count)
    reference = LogisticRegression(**CONVERGED_PARAMS)
    grid = {"alpha": [100, 1, 0.01]}
    search = compare_searches(
        LogisticRegression(), grid, X, y, 1e-6, reference, cv=3, **CLASSIFIER_OPTIONS
    )
    assert search.route.name == "logistic path"


@pytest.mark.parametrize(
    ("params", "code", "values"),
    [
        ({"max_iter": 3}, "fast-path-not-converged", {"max_iter": 3}),
        ({"tol": 0.1}, "fast-path-parameter", {"parameter": "tol", "value": "0.1"}),
        (
            {"solver": "liblinear"},
            "fast-path-parameter",
            {"parameter": "solver", "value": "'liblinear'"},
        ),
    ],
)
def test_logistic_solver_with_different_solution_falls_back(params, code, values):
    X, y = make_dataset(class_count=2)
    model = LogisticRegression(**params)
    route = compare_searches(
        model, {"alpha": [1, 0.01]}, X, y, 1e-12, cv=2, **CLASSIFIER_OPTIONS
    ).route
    assert not route.is_fast
    assert get_reasons(route)[code] == {"estimator": "LogisticRegression", **values}


@pytest.mark.parametrize("model", [KNeighborsRegressor(), KNeighborsClassifier()])
@pytest.mark.parametrize(
    ("row_count", "column_count", "decimals"),
    [(80, 3, 9), (80, 3, 0), (80, 20, 9), (80, 20, 0), (2_100, 5, 1)],
)
def test_neighbors_match_sklearn_with_and_without_ties(model, row_count, column_count, decimals):
    X, y = make_dataset(0, row_count, column_count, class_count=3, flaw="far from zero")
    grid = {"n_neighbors": [1, 2, 6, 30], "weights": ["uniform", "distance"]}
    search = compare_searches(
        model, grid, X.round(decimals), y, cv=2, return_train_score=decimals > 1
    )
    assert search.route.name == "one neighbour query"


@pytest.mark.parametrize(
    ("model", "class_count"),
    [
        (ensemble.GradientBoostingRegressor(subsample=0.7), 0),
        (ensemble.GradientBoostingClassifier(), 2),
        (ensemble.HistGradientBoostingClassifier(early_stopping=True, n_iter_no_change=1), 3),
        (ensemble.AdaBoostClassifier(), 2),
        (ensemble.AdaBoostClassifier(), 3),
        (ensemble.RandomForestRegressor(), 0),
        (ensemble.RandomForestClassifier(class_weight="balanced"), 3),
        (ensemble.ExtraTreesRegressor(max_features=0.5), 0),
        (ensemble.ExtraTreesClassifier(max_depth=4), 3),
        (LGBMClassifier(verbose=-1, n_jobs=1, min_child_samples=5), 2),
    ],
)
def test_smaller_ensembles_are_prefixes_of_largest(model, class_count):
    size_parameter = "n_estimators" if hasattr(model, "n_estimators") else "max_iter"
    scoring = {
        0: ["r2"],
        2: ["accuracy", "neg_log_loss", "roc_auc"],
        3: ["accuracy", "neg_log_loss"],
    }
    options = {"cv": 2, "scoring": scoring[class_count], "refit": False}
    X, y = make_dataset(row_count=120, class_count=class_count)
    model.set_params(random_state=3)
    search = compare_searches(model, {size_parameter: [2, 7, 4]}, X, y, **options)
    assert search.route.is_fast
    assert not search.route.reasons


def test_lightgbm_rounds_without_split_are_counted():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=120), np.arange(120) % 2])
    y = X[:, 0] + rng.normal(size=120) > 0
    model = LGBMClassifier(
        verbose=-1, n_jobs=1, extra_trees=True, colsample_bytree=0.5, min_child_samples=30
    )
    assert model.fit(X[40:], y[40:]).n_estimators_ < 100
    compare_searches(model, {"n_estimators": [5, 20, 100]}, X, y, cv=3, scoring="neg_log_loss")


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize(("model", "class_count"), [(SVR(), 0), (SVC(), 2), (SVC(gamma=0.1), 3)])
def test_shared_kernel_matches_sklearn(kernel, model, class_count):
    scoring = "roc_auc" if class_count == 2 else None
    X, y = make_dataset(class_count=class_count)
    search = compare_searches(
        model, {"C": [0.1, 3], "kernel": [kernel]}, X, y, cv=2, scoring=scoring
    )
    assert search.route.name == "one kernel"


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("labels", "is_fast"),
    # A scorer that raises for these labels leaves the fold to a refit, which applies error_score.
    [(None, True), ([0, 1], True), (["no", "yes"], False), ([1, 2], True), ([3, 1, 2], False)],
)
def test_every_scorer_matches_sklearn(labels, is_fast, is_weighted):
    X, y = make_dataset(class_count=len(labels or []))
    if labels:
        y = np.array(labels)[y]
        model = ensemble.ExtraTreesClassifier(max_depth=3, random_state=0)
        scoring = {name: name for name in CLASSIFICATION_SCORES}
        other_scoring = {
            "custom": metrics.make_scorer(metrics.matthews_corrcoef),
            "other": "roc_auc_ovr",
        }
    else:
        model = ensemble.ExtraTreesRegressor(max_depth=3, random_state=0)
        scoring = {name: name for name in REGRESSION_SCORES}
        other_scoring = {"custom": metrics.make_scorer(metrics.max_error), "other": "r2"}
    if is_weighted:
        options = {"scoring": scoring, "fit_params": {"sample_weight": np.linspace(1, 3, 80)}}
    else:
        options = {"scoring": scoring | other_scoring}
    search = compare_searches(model, {"n_estimators": [1, 3]}, X, y, cv=2, refit=False, **options)
    assert search.route.is_fast == is_fast


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_grid_list_can_replace_steps(n_jobs):
    model = Pipeline([("scale", StandardScaler()), ("model", Ridge())])
    grids = [
        {"model__alpha": [0.1, 10], "scale": [StandardScaler(), "passthrough"]},
        {"model": [SVR()], "model__C": [1, 3]},
        {"model": [DecisionTreeRegressor(random_state=0)], "model__max_depth": [1, None]},
    ]
    route = compare_searches(model, grids, *make_dataset(), cv=2, n_jobs=n_jobs).route
    assert route.shortcuts[:2] == ("shared statistics", "one kernel")
    assert "refit" not in route.shortcuts
    assert get_reasons(route) == {"fast-path-unregistered": {"estimator": "DecisionTreeRegressor"}}
