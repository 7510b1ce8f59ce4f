"""Univariate polynomial fits for every degree and penalty, and their errors.

`x` has shape (n_rows,), and `targets` has shape (n_samples, n_rows): one target per simulated
sample. Results have the leading axes (n_samples, n_penalties, n_degrees). NaN marks an
underdetermined fit.
"""

from typing import NamedTuple

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Folds
from unseen.lesson.simulation.students import HOURS_GRID, compute_true_scores
from unseen.solvers.least_squares.basis import Basis
from unseen.solvers.least_squares.polynomial import EncodedRows, fit_polynomials
from unseen.solvers.least_squares.univariate import predict_univariate_folds

MAX_DEGREE = 9
DEGREES = range(MAX_DEGREE + 1)
NO_PENALTY = np.zeros(1)
"""The `penalties` of ordinary least squares."""
# A residual below this fraction of the target's standard deviation is rounding error.
_EXACT_FIT_TOLERANCE = 1e-7
_TIE_TOLERANCE = 1e-9


class FittedCurves(NamedTuple):
    """The result of `fit_curves`."""

    predictions: FloatArray
    """The last axis is the evaluation points."""
    coefficients: FloatArray
    """The last axis is the power, from 0. They are in the units of x, and padded with zeros."""
    training_mse: FloatArray


def fit_curves(
    x: FloatArray, targets: FloatArray, penalties: FloatArray, x_eval: FloatArray
) -> FittedCurves:
    """Fit each row of `targets`, and evaluate the fits at `x_eval`. Costs one solve per sample."""
    shape = (len(targets), len(penalties), len(DEGREES))
    basis_coefficients = np.zeros((*shape, len(DEGREES)))
    training_mse = np.empty(shape)
    for sample_index, y in enumerate(targets):
        rows = EncodedRows(x[:, None], y, None, np.zeros(1, dtype=np.intp))
        problem, fits = fit_polynomials(rows, dict.fromkeys(DEGREES, penalties))
        # The basis depends only on x, so it is the same for every sample.
        basis = problem.basis
        for degree, coefficient_path in fits.coefficients.items():
            basis_coefficients[sample_index, :, degree, : basis.size] = coefficient_path.T
        y_pred = basis_coefficients[sample_index, ..., : basis.size] @ basis.evaluate_rows(rows.X).T
        training_mse[sample_index] = compute_squared_errors(y_pred, y).mean(axis=-1)
    is_underdetermined = np.outer(penalties == 0, np.array(DEGREES) >= len(np.unique(x)))
    basis_coefficients[:, is_underdetermined] = np.nan
    training_mse[:, is_underdetermined] = np.nan
    return FittedCurves(
        predictions=basis_coefficients[..., : basis.size] @ basis.evaluate_rows(x_eval[:, None]).T,
        coefficients=_convert_to_raw_units(basis_coefficients, basis),
        training_mse=training_mse,
    )


def _convert_to_raw_units(basis_coefficients: FloatArray, basis: Basis) -> FloatArray:
    raw_coefficients = basis_coefficients.copy()
    # Extreme units overflow at high powers. Converting each degree separately keeps the
    # lower degrees finite.
    with np.errstate(all="ignore"):
        conversion = np.array([basis.convert_to_raw_units(term) for term in np.eye(basis.size)])
        for degree in DEGREES:
            terms = slice(min(degree + 1, basis.size))
            raw_coefficients[..., degree, terms] = (
                basis_coefficients[..., degree, terms] @ conversion[terms, terms]
            )
    return raw_coefficients


def predict_curves(
    x: FloatArray, targets: FloatArray, penalties: FloatArray, x_eval: FloatArray
) -> FloatArray:
    """Return only the predictions of `fit_curves`, with one decomposition for all samples."""
    train_masks = np.ones((1, len(x)), dtype=bool)
    fold_labels = np.zeros(len(x_eval), dtype=np.intp)
    return predict_univariate_folds(
        x, targets.T, train_masks, x_eval, fold_labels, MAX_DEGREE, penalties
    )


def compute_squared_errors(y_pred: FloatArray, y_true: FloatArray) -> FloatArray:
    """Return the squared residuals, with those that are only rounding error set to 0."""
    squared_errors = (y_pred - y_true) ** 2
    threshold = _EXACT_FIT_TOLERANCE**2 * y_true.var(axis=-1, keepdims=True)
    return np.where(squared_errors < threshold, 0, squared_errors)


def compute_out_of_fold_errors(
    x: FloatArray, targets: FloatArray, penalties: FloatArray, folds: Folds
) -> FloatArray:
    """Return out-of-fold squared errors. The last axis is the validated rows, in row order."""
    (fold_labels,) = folds.labels
    train_masks = folds.train_masks
    if train_masks is None:
        train_masks = fold_labels != np.arange(len(folds))[:, None]
    is_validated = fold_labels >= 0
    y_pred = predict_univariate_folds(
        x, targets.T, train_masks, x[is_validated], fold_labels[is_validated], MAX_DEGREE, penalties
    )
    return compute_squared_errors(y_pred, targets[:, None, None, is_validated])


def compute_bias_and_variance(
    hours: FloatArray, penalties: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the squared bias, and the variance under unit noise, averaged over `HOURS_GRID`.

    Both have shape (n_penalties, n_degrees), and neither needs simulation. A prediction is a
    weighted sum of the scores, so its mean is that sum of the true scores, and its variance is
    the sum of the squared weights.
    """
    weights = predict_curves(hours, np.eye(len(hours)), penalties, HOURS_GRID)
    mean_predictions = np.tensordot(compute_true_scores(hours), weights, 1)
    bias = mean_predictions - compute_true_scores(HOURS_GRID)
    return (bias**2).mean(axis=-1), (weights**2).sum(axis=0).mean(axis=-1)


def decompose_error(
    squared_bias: FloatArray, unit_variance: FloatArray, noise_sd: float
) -> FloatArray:
    """Return squared bias, variance, noise and their total, along a new last axis."""
    variance = unit_variance * noise_sd**2
    noise = np.full_like(squared_bias, noise_sd**2)
    return np.stack([squared_bias, variance, noise, squared_bias + variance + noise], axis=-1)


def find_best_index(errors: FloatArray) -> IntArray:
    """Return the first index of the minimum along the last axis, ignoring NaN and rounding."""
    errors = np.nan_to_num(errors, nan=np.inf)
    threshold = errors.min(axis=-1, keepdims=True) * (1 + _TIE_TOLERANCE)
    return np.argmax(errors <= threshold, axis=-1)
