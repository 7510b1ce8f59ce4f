"""Leave-one-out ridge predictions for raw columns, or for columns behind a standard scaler.

The leave-one-out residual of row i is e_i / (1 - h_i), where e_i is its residual in the fit on all
rows and h_i is its leverage, the diagonal entry of the hat matrix.
"""

from collections.abc import Iterator

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.solvers.blocks import make_chunk_slices

MIN_LEVERAGE_COMPLEMENT = 1e-3
"""The identity is inaccurate for a row whose 1 - leverage is smaller than this."""
_MAX_ITERATIONS = 30
_TOLERANCE = 1e-11


def predict_ridge_leave_one_out(
    centered: FloatArray,
    y: FloatArray,
    gram: FloatArray,
    alphas: FloatArray,
    max_condition: float,
    is_scaled: bool,
) -> FloatArray:
    """Predict each row from a ridge fit, with an intercept, on the other rows.

    Costs O(n p^2) once, and with `is_scaled` again for each alpha and term of a series.

    Parameters
    ----------
    centered : ndarray of shape (n_rows, n_features)
    y : ndarray of shape (n_rows,)
    gram : ndarray of shape (n_features, n_features)
        Equal to `centered.T @ centered`.
    alphas : ndarray of shape (n_alphas,)
    max_condition : float
        An alpha that leaves a higher condition number is not solved.
    is_scaled : bool
        Whether the columns have unit variance, and each fold standardizes them again.

    Returns
    -------
    ndarray of shape (n_alphas, n_rows)
        NaN where the row needs an explicit refit.
    """
    row_count = len(y)
    y_centered = y - y.mean()
    # Removing a row moves the means away from it, which multiplies its deviation by this factor.
    deviation_factor = row_count / (row_count - 1)
    penalties = alphas * deviation_factor if is_scaled else alphas
    residuals = np.full((len(alphas), row_count), np.nan)
    xty = y_centered @ centered
    for indices, vectors, inverse_values in _iter_inverses(gram, penalties, max_condition):
        for chunk in make_chunk_slices(row_count, len(gram) * 4, 256):
            rows = centered[chunk]
            scores = rows @ vectors
            complement = 1 - deviation_factor * (inverse_values @ np.square(scores).T)
            complement[complement < MIN_LEVERAGE_COMPLEMENT] = np.nan
            solutions = inverse_values * (xty @ vectors)
            errors = deviation_factor * (y_centered[chunk] - solutions @ scores.T) / complement
            for index in np.flatnonzero(penalties[indices]) if is_scaled else ():
                errors[index] -= _compute_rescaling_correction(
                    rows=rows,
                    inverse=(vectors * inverse_values[index]) @ vectors.T,
                    xty=xty,
                    errors=errors[index],
                    downdate_factor=deviation_factor / complement[index],
                    penalty_change=np.square(rows) * (penalties[indices[index]] / (row_count - 1)),
                )
            residuals[indices, chunk] = errors
    if is_scaled:
        # Without such a row a column is nearly constant, and the scaler amplifies rounding error.
        extremes = np.maximum(centered.max(axis=0), -centered.min(axis=0))
        is_dominated = extremes**2 > (row_count - 1) * (1 - MIN_LEVERAGE_COMPLEMENT)
        is_dominant_row = (np.abs(centered[:, is_dominated]) == extremes[is_dominated]).any(axis=1)
        residuals[:, is_dominant_row] = np.nan
    return y - residuals


def predict_kernel_leave_one_out(
    kernel: FloatArray, y: FloatArray, alphas: FloatArray, max_condition: float
) -> FloatArray:
    """Return leave-one-out predictions of shape (n_alphas, n_rows), for more columns than rows.

    `kernel` holds the inner products of the centered rows. With A = (kernel + alpha*I)^-1, the
    residual of row i is (A y)_i / A_ii. Costs O(n^3). An alpha that leaves a condition number
    above `max_condition` gets NaN.
    """
    # The intercept is an unpenalized direction. Make it the last eigenvector, and drop it.
    eigenvalues, eigenvectors = np.linalg.eigh(kernel + 2 * kernel.trace() / len(y))
    eigenvectors = eigenvectors[:, :-1]
    spectra = eigenvalues[:-1] + alphas[:, None]
    spectra[spectra[:, 0] * max_condition <= spectra[:, -1]] = np.nan
    dual_coefficients = ((y - y.mean()) @ eigenvectors / spectra) @ eigenvectors.T
    inverse_diagonals = 1 / spectra @ eigenvectors.T**2
    return y - dual_coefficients / inverse_diagonals


def _iter_inverses(
    gram: FloatArray, penalties: FloatArray, max_condition: float
) -> Iterator[tuple[IntArray, FloatArray, FloatArray]]:
    """Yield (indices, V, D) with (gram + penalties[indices[k]] * I)^-1 = V @ diag(D[k]) @ V.T."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    is_conditioned = (eigenvalues[0] + penalties) * max_condition > eigenvalues[-1] + penalties
    if is_conditioned.any():
        inverse_values = 1 / (eigenvalues + penalties[is_conditioned, None])
        yield np.flatnonzero(is_conditioned), eigenvectors, inverse_values
    for index in np.flatnonzero(~is_conditioned):
        # Equilibration removes the ill-conditioning that comes from the columns' units.
        scale = np.sqrt(gram.diagonal() + penalties[index])
        system = gram / np.outer(scale, scale)
        np.fill_diagonal(system, 1)
        eigenvalues, eigenvectors = np.linalg.eigh(system)
        if eigenvalues[0] * max_condition > eigenvalues[-1]:
            yield np.array([index]), eigenvectors / scale[:, None], 1 / eigenvalues[None]


def _compute_rescaling_correction(
    rows: FloatArray,
    inverse: FloatArray,
    xty: FloatArray,
    errors: FloatArray,
    downdate_factor: FloatArray,
    penalty_change: FloatArray,
) -> FloatArray:
    """Return the change in each prediction when its fold's penalty falls by `penalty_change`.

    `rows` and `penalty_change` have shape (n_rows, n_features). Sums a Neumann series whose terms
    shrink by a factor of about n, and gives NaN for a row where it has not converged.
    """
    influence = rows @ inverse
    right_side = penalty_change * (xty @ inverse - influence * errors[:, None])
    correction = np.zeros(len(rows))
    squared_tolerance = _TOLERANCE**2 * np.nanmean(errors**2)
    for _ in range(_MAX_ITERATIONS):
        increment = downdate_factor * np.einsum("ij,ij->i", influence, right_side)
        correction += increment
        step = right_side @ inverse
        step += influence * increment[:, None]
        # A step's energy times the leverage bounds the square of its effect on the prediction.
        energy = np.einsum("ij,ij->i", step, right_side)
        is_unconverged = energy * downdate_factor * (downdate_factor - 1) > squared_tolerance
        if not is_unconverged.any():
            break
        right_side = np.multiply(penalty_change, step, out=step)
    return np.where(is_unconverged, np.nan, correction)
