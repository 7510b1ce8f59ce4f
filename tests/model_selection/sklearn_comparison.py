"""Datasets with numerical flaws, and the comparison of a drop-in with scikit-learn."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as sklearn_ms

from unseen import model_selection as unseen_ms

FLAWS = ["none", "constant", "collinear", "badly scaled", "outlier", "far from zero", "rare flag"]


def make_dataset(seed=0, row_count=80, column_count=4, class_count=0, flaw="none"):
    """Return X and y. With `class_count=0`, y is numeric."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, column_count))
    coefficients = rng.normal(size=min(column_count, 4))
    y = X[:, :4] @ coefficients + X[:, 0] ** 2 / 2 + rng.normal(size=row_count)
    match flaw:
        case "constant":
            X[:, 1] = 0.1
        case "collinear":
            X[:, 2] = X[:, 0] - 2 * X[:, 1]
        case "badly scaled":
            X[:, :3] *= [1e4, 1, 1e-3]
        case "outlier":
            X[row_count // 2, 0] = 1e6
            y[row_count // 3] = 1e5
        case "far from zero":
            X[:, 0] += 2_000
        case "rare flag":
            X[:, 1] = np.arange(row_count) == 7
    if class_count:
        ranks = np.argsort(np.argsort(y))
        y = ranks * class_count // row_count
    return X, y


def make_uneven_folds(row_count, seed=0):
    order = np.random.default_rng(seed).permutation(row_count)
    test_subsets = np.split(order, [3, row_count // 4, row_count // 2 + 5])
    return [(np.setdiff1d(order, test), test) for test in test_subsets]


def compare_searches(
    estimator, grid, X, y, tolerance=1e-9, reference=None, fit_params=None, **options
):
    """Return the fitted drop-in, after asserting that scikit-learn's results are the same.

    scikit-learn searches `reference` if it is given, and otherwise `estimator`.
    """
    fit_params = fit_params or {}
    search = unseen_ms.GridSearchCV(estimator, grid, **options).fit(X, y, **fit_params)
    assert type(search) is not sklearn_ms.GridSearchCV
    reference = estimator if reference is None else reference
    sklearn_search = sklearn_ms.GridSearchCV(reference, grid, **options).fit(X, y, **fit_params)
    assert list(search.cv_results_) == list(sklearn_search.cv_results_)
    for key, expected in sklearn_search.cv_results_.items():
        actual = search.cv_results_[key]
        assert type(actual) is type(expected)
        assert getattr(actual, "dtype", None) == getattr(expected, "dtype", None)
        if key.startswith("param_"):
            assert_array_equal(actual.mask, expected.mask)
        elif key.startswith(("split", "mean_test", "mean_train")):
            assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, err_msg=key)
    return search


def get_reasons(route):
    """Return the values of each reason of `route`, by code."""
    return {reason.code: reason.values for reason in route.reasons}


def get_main_route(route):
    """Return the first fast path of `route`, or "scikit-learn"."""
    return route.shortcuts[0] if route.is_fast else route.name
