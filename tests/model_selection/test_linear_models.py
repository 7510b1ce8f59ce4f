"""The linear fast paths give scikit-learn's scores, on numerically flawed datasets too.

A fallback compares scikit-learn with itself, so each flaw's route is pinned on a fixed dataset.
The property tests then extend the comparison to random datasets.
"""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from model_selection.sklearn_comparison import (
    FLAWS,
    compare_searches,
    get_main_route,
    get_reasons,
    make_dataset,
    make_uneven_folds,
)
from numpy.testing import assert_allclose
from sklearn import model_selection as sklearn_ms
from sklearn.base import clone
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from unseen import model_selection as unseen_ms

pytestmark = pytest.mark.filterwarnings("ignore")

MSE = "neg_mean_squared_error"
ALPHAS = [1e-3, 0.1, 1, 30]
TRANSFORMERS = {
    "none": [],
    "scale": [StandardScaler()],
    "poly": [PolynomialFeatures()],
    "poly-scale": [PolynomialFeatures(include_bias=False), StandardScaler()],
    "scale-poly": [StandardScaler(), PolynomialFeatures()],
    "scale-poly-scale": [
        StandardScaler(),
        PolynomialFeatures(interaction_only=True),
        StandardScaler(),
    ],
}

# The routes that differ from each test's default, by flaw, preprocessing and estimator class.
K_FOLD_ROUTES = {
    ("constant", "scale-poly-scale", Ridge): "ridge path",
    ("constant", "scale-poly-scale", LinearRegression): "scikit-learn",
    ("badly scaled", "none", LinearRegression): "scikit-learn",
    ("badly scaled", "poly", LinearRegression): "scikit-learn",
}
LEAVE_ONE_OUT_FALLBACKS = {
    ("constant", "scale-poly-scale", Ridge),
    ("constant", "scale-poly-scale", LinearRegression),
    ("badly scaled", "none", LinearRegression),
    ("badly scaled", "poly", LinearRegression),
    ("outlier", "poly", Ridge),
    ("outlier", "poly", LinearRegression),
    ("outlier", "poly-scale", LinearRegression),
    ("outlier", "scale-poly", LinearRegression),
    ("outlier", "scale-poly-scale", LinearRegression),
    ("far from zero", "poly", LinearRegression),
    ("far from zero", "poly-scale", LinearRegression),
}

seeds = st.integers(0, 10**6)
flaws = st.sampled_from(FLAWS)
preprocessings = st.sampled_from(list(TRANSFORMERS))
for_each_flaw = pytest.mark.parametrize("flaw", FLAWS)
for_each_preprocessing = pytest.mark.parametrize("preprocessing", TRANSFORMERS)


def build_pipeline(preprocessing, estimator):
    return make_pipeline(*TRANSFORMERS[preprocessing], estimator)


def compare_k_fold(seed, flaw, preprocessing, estimator):
    model = build_pipeline(preprocessing, estimator)
    full_grid = {"ridge__alpha": ALPHAS, "polynomialfeatures__degree": [1, 3]}
    grid = {name: values for name, values in full_grid.items() if name in model.get_params()}
    options = {"cv": make_uneven_folds(80, seed), "return_train_score": seed % 2 == 0}
    return compare_searches(model, grid, *make_dataset(seed, flaw=flaw), **options).route


def compare_leave_one_out(seed, flaw, preprocessing, estimator):
    model = build_pipeline(preprocessing, estimator)
    X, y = make_dataset(seed, 24, 3, flaw=flaw)
    actual = unseen_ms.cross_val_predict(model, X, y, cv=unseen_ms.LeaveOneOut())
    expected = sklearn_ms.cross_val_predict(model, X, y, cv=sklearn_ms.LeaveOneOut())
    assert_allclose(actual, expected, rtol=1e-8, atol=1e-9 * y.std())
    return unseen_ms.last_route()


def compare_wide_ridge(seed, flaw, preprocessing):
    X, y = make_dataset(seed, 30, 70, flaw=flaw)
    model = build_pipeline(preprocessing, Ridge())
    options = {"cv": make_uneven_folds(30), "return_train_score": True}
    return compare_searches(model, {"ridge__alpha": ALPHAS}, X, y, **options).route


def compare_elastic_net(seed, flaw, preprocessing, l1_ratio):
    model = build_pipeline(preprocessing, ElasticNet(l1_ratio=l1_ratio, tol=1e-13, max_iter=50_000))
    grid = {"elasticnet__alpha": [0.003, 0.05, 0.3, 9]}
    X, y = make_dataset(seed, flaw=flaw)
    return compare_searches(model, grid, X, y, 1e-5, cv=make_uneven_folds(80, seed)).route


def compare_float32(seed, flaw, preprocessing):
    X, y = make_dataset(seed, flaw=flaw)
    X = X.astype(np.float32)
    model = build_pipeline(preprocessing, Ridge())
    expected_dtype = sklearn_ms.cross_val_predict(model, X, y).dtype
    assert unseen_ms.cross_val_predict(model, X, y).dtype == expected_dtype
    return compare_searches(model, {"ridge__alpha": [0.1, 30]}, X, y, 2e-4, cv=3).route


@for_each_flaw
@for_each_preprocessing
@pytest.mark.parametrize("estimator_class", [Ridge, LinearRegression])
def test_k_fold_takes_expected_route(flaw, preprocessing, estimator_class):
    route = compare_k_fold(1, flaw, preprocessing, estimator_class())
    expected = K_FOLD_ROUTES.get((flaw, preprocessing, estimator_class), "shared statistics")
    assert get_main_route(route) == expected


@for_each_preprocessing
@pytest.mark.parametrize("estimator", [Ridge(), LinearRegression()])
def test_k_fold_on_clean_data_refits_nothing(preprocessing, estimator):
    route = compare_k_fold(0, "none", preprocessing, estimator)
    assert route == unseen_ms.Route(("shared statistics",))


@settings(max_examples=40)
@given(seeds, flaws, preprocessings, st.sampled_from([Ridge(), LinearRegression()]))
def test_k_fold_matches_sklearn_on_random_data(seed, flaw, preprocessing, estimator):
    compare_k_fold(seed, flaw, preprocessing, estimator)


@for_each_flaw
@for_each_preprocessing
@pytest.mark.parametrize("estimator", [Ridge(1e-3), LinearRegression()])
def test_leave_one_out_takes_expected_route(flaw, preprocessing, estimator):
    if (flaw, preprocessing, type(estimator)) in LEAVE_ONE_OUT_FALLBACKS:
        expected = "scikit-learn"
    elif preprocessing.startswith("scale-poly"):  # The terms differ between folds.
        expected = "shared statistics"
    else:
        expected = "closed-form leave-one-out"
    assert compare_leave_one_out(0, flaw, preprocessing, estimator).name == expected


@settings(max_examples=30)
@given(seeds, flaws, preprocessings, st.sampled_from([Ridge(1e-3), Ridge(20), LinearRegression()]))
def test_leave_one_out_matches_sklearn_on_random_data(seed, flaw, preprocessing, estimator):
    compare_leave_one_out(seed, flaw, preprocessing, estimator)


@pytest.mark.parametrize(
    ("preprocessing", "column_count"), [("none", 4), ("scale", 4), ("none", 50)]
)
def test_leave_one_out_search_uses_closed_form(preprocessing, column_count):
    scoring = [MSE, "neg_mean_absolute_error", "r2", "neg_max_error"]
    options = {"cv": unseen_ms.LeaveOneOut(), "scoring": scoring, "refit": MSE}
    X, y = make_dataset(row_count=20, column_count=column_count)
    model = build_pipeline(preprocessing, Ridge())
    search = compare_searches(model, {"ridge__alpha": [0.1, 5]}, X, y, **options)
    assert search.route == unseen_ms.Route(("closed-form leave-one-out",))


@for_each_flaw
@pytest.mark.parametrize(
    ("preprocessing", "expected"), [("none", "shared kernel"), ("scale", "ridge path")]
)
def test_wide_ridge_takes_expected_route(flaw, preprocessing, expected):
    if (flaw, preprocessing) == ("outlier", "none"):
        expected = "scikit-learn"
    assert compare_wide_ridge(0, flaw, preprocessing).name == expected


@settings(max_examples=14)
@given(seeds, flaws, st.sampled_from(["none", "scale"]))
def test_wide_ridge_matches_sklearn_on_random_data(seed, flaw, preprocessing):
    compare_wide_ridge(seed, flaw, preprocessing)


@for_each_flaw
@pytest.mark.parametrize(("preprocessing", "l1_ratio"), [("none", 1.0), ("scale", 0.3)])
def test_elastic_net_takes_expected_route(flaw, preprocessing, l1_ratio):
    route = compare_elastic_net(0, flaw, preprocessing, l1_ratio)
    assert route == unseen_ms.Route(("shared statistics",))


@settings(max_examples=20)
@given(seeds, flaws, st.sampled_from(["none", "scale"]), st.sampled_from([1.0, 0.3]))
def test_elastic_net_matches_converged_sklearn_on_random_data(seed, flaw, preprocessing, l1_ratio):
    compare_elastic_net(seed, flaw, preprocessing, l1_ratio)


@pytest.mark.parametrize(
    ("row_count", "column_count", "alphas", "expected_route"),
    [
        (200, 10, np.geomspace(1e-3, 3, 20), "shared statistics"),
        (40, 60, [0.05, 0.2, 1], "shared statistics"),
        (40, 400, [0.05, 0.2, 1], "lasso path"),
    ],
)
def test_default_lasso_gives_converged_scores(row_count, column_count, alphas, expected_route):
    X, y = make_dataset(1, row_count, column_count)
    converged_lasso = Lasso(tol=1e-13, max_iter=10**6)
    search = compare_searches(Lasso(), {"alpha": alphas}, X, y, 1e-6, converged_lasso, cv=2)
    assert search.route.name == expected_route


@pytest.mark.parametrize(
    ("params", "code", "values"),
    [
        ({"max_iter": 2}, "fast-path-not-converged", {"max_iter": 2}),
        ({"tol": 0.1}, "fast-path-parameter", {"parameter": "tol", "value": "0.1"}),
    ],
)
def test_lasso_that_stops_early_falls_back(params, code, values):
    X, y = make_dataset()
    X[:, 1] = X[:, 0] + X[:, 1] / 20
    route = compare_searches(Lasso(**params), {"alpha": [1e-3, 0.01]}, X, y, 1e-12, cv=3).route
    assert not route.is_fast
    assert get_reasons(route)[code] == {"estimator": "Lasso", **values}


@for_each_flaw
@for_each_preprocessing
def test_float32_takes_expected_route(flaw, preprocessing):
    if flaw == "far from zero":
        expected = "scikit-learn" if preprocessing == "none" else "shared preprocessing"
    else:
        expected = K_FOLD_ROUTES.get((flaw, preprocessing, Ridge), "shared statistics")
    assert get_main_route(compare_float32(0, flaw, preprocessing)) == expected


@settings(max_examples=14)
@given(seeds, flaws, preprocessings)
def test_float32_matches_sklearn_up_to_rounding_on_random_data(seed, flaw, preprocessing):
    compare_float32(seed, flaw, preprocessing)


def test_nearly_perfect_fit_is_scored_from_residuals():
    X, noise = make_dataset()
    y = X @ [1, 2, 3, 4] + 1e-5 * noise
    actual = unseen_ms.cross_val_score(LinearRegression(), X, y, scoring=MSE)
    assert unseen_ms.last_route().is_fast
    expected = sklearn_ms.cross_val_score(LinearRegression(), X, y, scoring=MSE)
    assert_allclose(actual, expected, rtol=1e-8)


@pytest.mark.parametrize("function_name", ["cross_val_score", "cross_val_predict"])
def test_rank_truncation_gives_sklearn_results_and_warns(function_name):
    years = np.arange(1990.0, 2021)[:, None]
    y = (years[:, 0] - 2005) ** 2
    model = make_pipeline(PolynomialFeatures(2), LinearRegression())
    with pytest.warns(unseen_ms.RankCutWarning):
        actual = getattr(unseen_ms, function_name)(model, years, y)
    reasons = get_reasons(unseen_ms.last_route())
    assert reasons["rank-truncated"] == {"fit_count": 5, "rank": 2, "truncated_rank": 1}
    assert_allclose(actual, getattr(sklearn_ms, function_name)(model, years, y), rtol=1e-12)


@pytest.mark.parametrize("model", [Ridge(), Ridge(fit_intercept=False), Lasso(tol=1e-12)])
def test_weights_reach_scorer_in_search_but_not_in_cross_val_score(model):
    X, y = make_dataset()
    fit_params = {"sample_weight": np.linspace(0.1, 5, 80)}
    search = compare_searches(model, {"alpha": ALPHAS}, X, y, fit_params=fit_params, cv=3)
    assert search.route.is_fast
    actual = unseen_ms.cross_val_score(model, X, y, params=fit_params)
    assert unseen_ms.last_route().is_fast
    assert_allclose(actual, sklearn_ms.cross_val_score(model, X, y, params=fit_params), rtol=1e-9)


def test_weights_skip_scaler():
    fit_params = {"ridge__sample_weight": np.linspace(0.1, 5, 80)}
    model = build_pipeline("scale", Ridge())
    search = compare_searches(
        model, {"ridge__alpha": ALPHAS}, *make_dataset(), fit_params=fit_params, cv=3
    )
    assert search.route.name == "ridge path"


@pytest.mark.parametrize(
    "cv",
    [
        sklearn_ms.RepeatedKFold(n_splits=5, n_repeats=5, random_state=0),
        sklearn_ms.ShuffleSplit(9, train_size=0.5, test_size=0.2, random_state=0),
        sklearn_ms.TimeSeriesSplit(4, gap=3),
        sklearn_ms.GroupKFold(3),
        [(np.arange(200) % 150, np.arange(150, 300))],
        [(np.arange(300) < 200, np.arange(300) >= 200)],
    ],
)
def test_search_supports_any_splitter(cv):
    X, y = make_dataset(row_count=300)
    fit_params = {"groups": np.arange(300) // 7}
    search = compare_searches(Ridge(), {"alpha": [0.1, 30]}, X, y, fit_params=fit_params, cv=cv)
    assert search.route.is_fast


@pytest.mark.parametrize("shuffle", [False, True])
def test_learning_curve_matches_sklearn(shuffle):
    model = build_pipeline("scale", Ridge())
    X, y = make_dataset(row_count=200, column_count=8)
    options = {"train_sizes": [5, 20, 90, 150], "cv": 4, "shuffle": shuffle, "random_state": 1}
    results = unseen_ms.learning_curve(model, X, y, **options)
    assert unseen_ms.last_route() == unseen_ms.Route(("shared statistics",))
    expected_results = sklearn_ms.learning_curve(model, X, y, **options)
    for actual, expected in zip(results, expected_results, strict=True):
        assert_allclose(actual, expected, rtol=1e-9)


def test_validation_curve_matches_sklearn():
    model = build_pipeline("poly-scale", Ridge())
    X, y = make_dataset()
    options = {"param_name": "polynomialfeatures__degree", "param_range": range(1, 4)}
    actual = unseen_ms.validation_curve(model, X, y, **options)
    assert unseen_ms.last_route().is_fast
    assert_allclose(actual, sklearn_ms.validation_curve(model, X, y, **options), rtol=1e-9)


@pytest.mark.parametrize("search_class", [unseen_ms.GridSearchCV, sklearn_ms.GridSearchCV])
@pytest.mark.parametrize(
    "inner_cv",
    [
        3,
        sklearn_ms.KFold(3, shuffle=True, random_state=0),
        sklearn_ms.PredefinedSplit(np.arange(40) % 2),
    ],
)
def test_nested_search_matches_sklearn(search_class, inner_cv):
    X, y = make_dataset(row_count=60, column_count=25)
    search_params = {
        "estimator": build_pipeline("scale", Ridge()),
        "param_grid": {"ridge__alpha": [0.1, 5, 15, 50, 500]},
        "cv": inner_cv,
        "scoring": MSE,
    }
    options = {"cv": 3, "return_train_score": True}
    actual = unseen_ms.cross_validate(search_class(**search_params), X, y, **options)
    assert unseen_ms.last_route().name == "shared statistics"
    expected = sklearn_ms.cross_validate(sklearn_ms.GridSearchCV(**search_params), X, y, **options)
    assert list(actual) == list(expected)
    for key in ("test_score", "train_score"):
        assert_allclose(actual[key], expected[key], rtol=1e-9)


@pytest.mark.parametrize("alphas", [[1e-13, 1e-14, 3e-14, 2e-13], [2, 5, 2, 2, 5]])
def test_search_breaks_ties_like_sklearn(alphas):
    X, y = make_dataset()
    search = clone(unseen_ms.GridSearchCV(Ridge(), {"alpha": alphas})).fit(X, y)
    expected = sklearn_ms.GridSearchCV(Ridge(), {"alpha": alphas}).fit(X, y).cv_results_
    assert search.best_index_ == expected["rank_test_score"].argmin()
