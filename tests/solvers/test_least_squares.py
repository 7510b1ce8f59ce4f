"""Cross-validation from shared statistics, against refitting each fold."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import mixed_rows, refit
from sklearn.model_selection import KFold, TimeSeriesSplit

from unseen.solvers.least_squares.cross_validation import cross_validate_polynomials
from unseen.solvers.least_squares.leave_one_out import predict_polynomial_leave_one_out
from unseen.solvers.least_squares.monomials import count_monomials, get_monomials

ALPHAS = np.array([0, 0.01, 3, 500])
DATASETS = st.builds(
    mixed_rows,
    seed=st.integers(0, 10**6),
    rows=st.integers(120, 160),
    numbers=st.integers(1, 3),
    categories=st.integers(0, 2),
    gaps=st.sampled_from([0, 0.01, 0.2]),
    weighted=st.booleans(),
)


def assert_folds_match_refits(data, folds, degrees=(0, 1, 2, 3), alphas=ALPHAS):
    """Return the count of each route."""
    result = cross_validate_polynomials(data, folds, dict.fromkeys(degrees, alphas))
    for degree in degrees:
        for fold_index, (train, validation) in enumerate(folds):
            expected = [refit(data, train, validation, degree, alpha) for alpha in alphas]
            assert_allclose(result.values[degree][fold_index], expected, rtol=1e-9, atol=1e-9)
    return result.routes


def assert_leave_one_out_matches_refits(data, degree, alphas, checked_row_count):
    """Return the mask of the rows that need no refit."""
    predictions, is_valid = predict_polynomial_leave_one_out(data, degree, alphas)
    for row in np.flatnonzero(is_valid[:checked_row_count]):
        train = np.delete(np.arange(len(data.y)), row)
        expected = [refit(data, train, [row], degree, alpha)[0] for alpha in alphas]
        assert_allclose(predictions[:, row], expected, rtol=1e-9, atol=1e-9)
    return is_valid


def make_kfold_splits(data, fold_count=4):
    return list(KFold(fold_count, shuffle=True, random_state=0).split(data.X))


@given(DATASETS)
def test_cross_validation_matches_refits_without_refitting(data):
    assert set(assert_folds_match_refits(data, make_kfold_splits(data, 3))) <= {"gram", "qr"}


def test_cross_validation_uses_gram_route_for_well_conditioned_features():
    data = mixed_rows(0, rows=400, categories=2, weighted=True)
    assert assert_folds_match_refits(data, make_kfold_splits(data)) == {"gram": 16}


def test_cross_validation_handles_feature_constant_in_early_time_folds():
    data = mixed_rows(1, rows=300)
    data.X[:, 1] = np.arange(300)
    data.X[:, 2] = np.arange(300) // 140
    folds = list(TimeSeriesSplit(4, gap=5).split(data.X))
    assert "gram" in assert_folds_match_refits(data, folds)


def test_cross_validation_uses_qr_route_for_dependent_features():
    data = mixed_rows(2, rows=200, gaps=0)
    data.X[:, 2] = data.X[:, 0] + 2 * data.X[:, 1]
    assert assert_folds_match_refits(data, make_kfold_splits(data), degrees=(1, 2)) == {"qr": 8}


def test_cross_validation_keeps_precision_with_outlier_in_validation_rows():
    data = mixed_rows(3, rows=200, gaps=0)
    folds = make_kfold_splits(data)
    train, validation = folds[0]
    data.X[validation[0], 0] = 1e8
    result = cross_validate_polynomials(data, folds, {2: ALPHAS})
    expected = [refit(data, train, validation[1:], 2, alpha) for alpha in ALPHAS]
    assert_allclose(result.values[2][0][:, 1:], expected, rtol=1e-10)


def test_solvers_handle_rare_categories_and_more_than_max_categories():
    data = mixed_rows(4, rows=300, levels=120)
    assert "refit" not in assert_folds_match_refits(data, make_kfold_splits(data), degrees=(1,))
    is_valid = assert_leave_one_out_matches_refits(data, 1, ALPHAS[1:], checked_row_count=40)
    assert is_valid.mean() > 0.5


def test_cross_validation_refits_with_more_features_than_rows():
    data = mixed_rows(5, rows=30, numbers=250)
    folds = make_kfold_splits(data)
    assert assert_folds_match_refits(data, folds, degrees=(1,), alphas=ALPHAS[1:]) == {"refit": 4}
    assert cross_validate_polynomials(data, folds, {1: ALPHAS}).undetermined[1] == {0, 1, 2, 3}


def test_cross_validation_uses_gram_route_with_more_folds_than_cached_blocks():
    data = mixed_rows(6, rows=90)
    folds = make_kfold_splits(data, 70)
    assert assert_folds_match_refits(data, folds, degrees=(1,), alphas=ALPHAS[2:3]) == {"gram": 70}


@given(DATASETS, st.integers(0, 3), st.sampled_from([ALPHAS[:1], ALPHAS[1:], ALPHAS]))
def test_leave_one_out_matches_refits(data, degree, alphas):
    is_valid = assert_leave_one_out_matches_refits(data, degree, alphas, checked_row_count=6)
    assert is_valid.mean() > 0.8


@pytest.mark.parametrize("other_values", [(0, 0), (0, 1), (5, 5)])
def test_leave_one_out_rejects_row_whose_removal_changes_terms(other_values):
    data = mixed_rows(7, gaps=0)
    data.X[:, 2] = np.resize(other_values, 60)
    data.X[0, 2] = 2
    is_valid = assert_leave_one_out_matches_refits(data, 2, ALPHAS[1:], checked_row_count=10)
    assert not is_valid[0]


@given(DATASETS, st.integers(0, 10**6))
def test_cross_validation_fit_is_independent_of_validation_rows(data, seed):
    folds = make_kfold_splits(data)
    _, validation = folds[0]
    new_value = np.random.default_rng(seed).choice([np.nan, -1e6, 1e3, 0.5])
    modified_X = data.X.copy()
    modified_X[validation[0]] = np.where(data.cardinalities, 0, new_value)

    def predict_other_rows(X):
        result = cross_validate_polynomials(replace(data, X=X), folds, {2: ALPHAS})
        return result.values[2][0][:, 1:]

    expected = predict_other_rows(data.X)
    assert_allclose(predict_other_rows(modified_X), expected, rtol=1e-9, atol=1e-9)


@given(
    features=st.lists(st.tuples(st.sampled_from([0, 1, 9]), st.booleans()), max_size=4),
    degree=st.integers(0, 4),
)
def test_count_monomials_matches_enumeration(features, degree):
    max_powers = np.array([power for power, _ in features], dtype=int)
    has_missing = np.array([is_incomplete for _, is_incomplete in features], dtype=bool)
    expected = len(get_monomials(max_powers, has_missing, degree))
    assert count_monomials(max_powers, has_missing, degree) == expected
