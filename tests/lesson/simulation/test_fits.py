"""The simulation's fits, compared with reference values and with plain refits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from unseen.data.splitting import SplitConstraints, make_folds
from unseen.estimators import PolynomialRegression
from unseen.lesson.explorer.fixed_design import PENALTIES
from unseen.lesson.simulation import fits, students
from unseen.lesson.simulation.students import HOURS, HOURS_GRID, SCORES
from unseen.solvers import blocks
from unseen.solvers.least_squares.cross_validation import cross_validate_polynomials
from unseen.solvers.least_squares.polynomial import EncodedRows

# Computed with 60-digit arithmetic.
TRAINING_MSE = [234.1561, 52.8293124, 15.1644663, 11.6317463, 11.6305833]
TRAINING_MSE += [10.4280778, 2.04565933, 0.417116252, 0.371744977, 0]
LEAVE_ONE_OUT_MSE = [289.081605, 98.7747115, 36.3099730, 32.4348332, 186.744296]
LEAVE_ONE_OUT_MSE += [924.122183, 1569.03312, 1082.30620, 209175.751, np.nan]
DEGREE_1_COEFFICIENTS = [43.5181357, 6.16296607]
DEGREE_9_COEFFICIENTS = [902.398449, -3826.54238, 6202.03704, -5131.90371, 2476.47567]
DEGREE_9_COEFFICIENTS += [-737.99458, 137.784313, -15.7038297, 0.999087479, -0.0271890171]


def test_ten_student_fits_match_high_precision_reference():
    curves = fits.fit_curves(HOURS, SCORES[None], fits.NO_PENALTY, HOURS)
    folds = make_folds(SplitConstraints(10), "loo")
    squared_errors = fits.compute_out_of_fold_errors(HOURS, SCORES[None], fits.NO_PENALTY, folds)
    validation_mse = squared_errors.mean(axis=-1)
    assert_allclose(curves.training_mse[0, 0], TRAINING_MSE, rtol=1e-8)
    assert_allclose(validation_mse[0, 0], LEAVE_ONE_OUT_MSE, rtol=1e-8)
    assert_allclose(curves.coefficients[0, 0, 1, :2], DEGREE_1_COEFFICIENTS, rtol=1e-8)
    assert_allclose(curves.coefficients[0, 0, 9], DEGREE_9_COEFFICIENTS, rtol=1e-7)
    assert fits.find_best_index(validation_mse) == 3


def test_generate_scores_starts_with_ten_fixed_students():
    assert students.generate_scores(10, sample_count=3)[0].tolist() == SCORES.tolist()


@given(
    row_count=st.integers(14, 40),
    cv=st.sampled_from(["holdout", 5, "loo"]),
    cardinality=st.sampled_from([2, 3, 6, 1000]),
    offset=st.sampled_from([0, 2000, 1e6]),
    is_temporal=st.booleans(),
    seed=st.integers(0, 99),
)
def test_out_of_fold_errors_match_general_solver(
    row_count, cv, cardinality, offset, is_temporal, seed
):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, cardinality, row_count) + float(offset)
    targets = rng.normal(50, 5, (2, row_count))
    timestamps = np.arange(row_count, dtype=float) if is_temporal and cv != "loo" else None
    folds = make_folds(SplitConstraints(row_count, timestamps=timestamps), cv, seed=seed)
    squared_errors = fits.compute_out_of_fold_errors(x, targets, PENALTIES, folds)[1]

    rows = EncodedRows(x[:, None], targets[1], None, np.zeros(1, dtype=np.intp))
    alphas_by_degree = dict.fromkeys(fits.DEGREES, PENALTIES)
    predictions = cross_validate_polynomials(rows, folds, alphas_by_degree).values
    validated_indices = np.flatnonzero(folds.labels[0] >= 0)
    for fold_index, (train_indices, validation_indices) in enumerate(folds):
        positions = np.searchsorted(validated_indices, validation_indices)
        for degree in fits.DEGREES:
            expected = np.abs(predictions[degree][fold_index] - targets[1, validation_indices])
            if degree >= len(set(x[train_indices])):
                expected[0] = np.nan
            actual = squared_errors[:, degree, positions] ** 0.5
            assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def test_out_of_fold_errors_do_not_depend_on_chunk_size(monkeypatch):
    hours = students.generate_hours(20)
    scores = students.generate_scores(20, sample_count=2)
    folds = make_folds(SplitConstraints(20), "loo")
    expected = fits.compute_out_of_fold_errors(hours, scores, PENALTIES, folds)
    monkeypatch.setattr(blocks, "_ELEMENTS_PER_CHUNK", 20 * 9 * 3)
    actual = fits.compute_out_of_fold_errors(hours, scores, PENALTIES, folds)
    assert_allclose(actual, expected, rtol=1e-6)


@pytest.mark.parametrize(("degree", "penalty"), [(1, 0.0), (9, 0.0), (9, 10.0)])
def test_exact_decomposition_matches_monte_carlo(degree, penalty):
    hours = students.generate_hours(20)
    penalties = np.array([penalty])
    targets = students.generate_scores(20, sample_count=2000)
    curves = fits.predict_curves(hours, targets, penalties, HOURS_GRID)[:, 0, degree]
    model = PolynomialRegression(degree=degree, alpha=penalty).fit(hours[:, None], targets[7])
    assert_allclose(curves[7], model.predict(HOURS_GRID[:, None]), rtol=1e-7)

    squared_bias, unit_variance = fits.compute_bias_and_variance(hours, penalties)
    decomposition = fits.decompose_error(squared_bias, unit_variance, noise_sd=5)[0, degree]
    true_scores = students.compute_true_scores(HOURS_GRID)
    new_scores = true_scores + np.random.default_rng(0).normal(0, 5, curves.shape)
    expected = [
        ((curves.mean(axis=0) - true_scores) ** 2).mean(),
        curves.var(axis=0).mean(),
        25,
        ((curves - new_scores) ** 2).mean(),
    ]
    assert_allclose(decomposition, expected, rtol=0.08, atol=0.2)
