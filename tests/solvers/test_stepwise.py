"""The batched stepwise solvers, against fitting each subset on each fold's own rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

from unseen.solvers.stepwise.least_squares import StepwiseLeastSquares
from unseen.solvers.stepwise.logistic import (
    LogisticProblems,
    build_class_indicators,
    build_design_columns,
    compute_class_probabilities,
    compute_logits,
)
from unseen.solvers.stepwise.scatter import FoldScatters, LazyScatter, StoredScatter

SPLITTERS = [KFold(4), TimeSeriesSplit(3), ShuffleSplit(3, test_size=0.3, random_state=0)]


def compute_refit_errors(X, Y, sample_weight, folds, columns, alpha, fit_intercept=True):
    errors = []
    for train, validation in folds:
        if len(columns):
            model = Ridge(alpha, fit_intercept=fit_intercept, solver="svd")
            model.fit(X[np.ix_(train, columns)], Y[train], sample_weight[train])
            predictions = model.predict(X[np.ix_(validation, columns)]).reshape(len(validation), -1)
        elif fit_intercept:
            predictions = np.average(Y[train], axis=0, weights=sample_weight[train])
        else:
            predictions = 0
        errors.append(sample_weight[validation] @ ((Y[validation] - predictions) ** 2).sum(axis=1))
    return np.array(errors)


@given(
    seed=st.integers(0, 1000),
    selected_group_count=st.integers(0, 2),
    group_size=st.integers(1, 2),
    target_count=st.integers(1, 2),
    alpha=st.sampled_from([0.0, 3.0]),
    splitter=st.sampled_from(SPLITTERS),
    is_wide=st.booleans(),
    is_centered=st.booleans(),
)
def test_stepwise_errors_match_refits(
    seed, selected_group_count, group_size, target_count, alpha, splitter, is_wide, is_centered
):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 500 if is_wide else 8)) + rng.normal(size=(60, 1)) + 5
    Y = X[:, :target_count] + rng.normal(size=(60, target_count))
    sample_weight = rng.uniform(0.2, 3, 60)
    folds = list(splitter.split(X))
    groups = rng.permutation(8).reshape(-1, group_size)
    selected_groups, other_groups = np.split(groups, [selected_group_count])
    selected = np.sort(selected_groups.ravel())
    scatters = FoldScatters(X, Y, folds, sample_weight, is_centered)
    assert isinstance(scatters.training, LazyScatter if is_wide else StoredScatter)
    fit = StepwiseLeastSquares(scatters, np.full((len(folds), X.shape[1]), alpha), selected)

    def compute_expected_errors(toggled_groups):
        subsets = [np.setxor1d(selected, group).astype(int) for group in toggled_groups]
        errors = [
            compute_refit_errors(X, Y, sample_weight, folds, subset, alpha, is_centered)
            for subset in subsets
        ]
        return np.transpose(errors)

    assert_allclose(fit.errors, compute_expected_errors([[]])[:, 0], rtol=1e-8)
    addition_errors = fit.compute_addition_errors(other_groups)
    assert_allclose(addition_errors, compute_expected_errors(other_groups), rtol=1e-8)
    if selected_group_count:
        removal_errors = fit.compute_removal_errors(selected_groups)
        assert_allclose(removal_errors, compute_expected_errors(selected_groups), rtol=1e-8)


def test_stepwise_errors_keep_precision_with_outlier_in_one_fold():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3)) + 1e6
    Y = X[:, :1] + rng.normal(size=(80, 1))
    folds = list(KFold(4).split(X))
    X[0, 0] += 1e8
    fit = StepwiseLeastSquares(FoldScatters(X, Y, folds), np.zeros((4, 3)), np.array([1]))
    expected = compute_refit_errors(X, Y, np.ones(80), folds, columns=[0, 1], alpha=0)
    assert_allclose(fit.compute_addition_errors(np.array([[0]]))[:, 0], expected, rtol=1e-8)


def test_inflation_equals_sum_of_variance_inflation_factors():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 4)) @ rng.normal(size=(4, 4))
    all_rows = np.arange(50)
    scatters = FoldScatters(X, X[:, :1], [(all_rows, all_rows)])
    fit = StepwiseLeastSquares(scatters, np.zeros((1, 4)), selected=np.arange(3))
    assert_allclose(fit.inflation, np.trace(np.linalg.inv(np.corrcoef(X[:, :3].T))))
    expected = np.trace(np.linalg.inv(np.corrcoef(X.T)))
    assert_allclose(fit.compute_addition_inflation(np.array([3])), expected)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("start_value", [0.0, 8.0], ids=["zero-start", "distant-start"])
def test_batched_logistic_fits_match_scikit_learn(class_count, start_value):
    rng = np.random.default_rng(class_count)
    X = rng.normal(size=(120, 4))
    weights = rng.uniform(0, 2, (2, 120))
    y = (X[:, :class_count] * 2 + rng.gumbel(size=(120, class_count))).argmax(axis=1)
    columns = build_design_columns(X)
    subsets = np.array([[0, 1, 2], [0, 2, 4]])
    penalties = np.array([0.1, 5])
    problems = LogisticProblems(columns, build_class_indicators(y, class_count), weights, penalties)
    start = np.full((2, 2, class_count - 1, 3), start_value)
    coefficients, hessians = problems.fit_subsets(subsets, start, tolerance=1e-10)
    assert np.isfinite(hessians).all()
    probabilities = compute_class_probabilities(compute_logits(columns[subsets], coefficients))
    for subset_index, setting in np.ndindex(2, 2):
        model = LogisticRegression(alpha=penalties[setting], solver="newton-cholesky", tol=1e-12)
        X_subset = X[:, subsets[subset_index, 1:] - 1]
        expected = model.fit(X_subset, y, weights[setting]).predict_proba(X_subset)
        assert_allclose(probabilities[subset_index, setting], expected, atol=1e-7)
