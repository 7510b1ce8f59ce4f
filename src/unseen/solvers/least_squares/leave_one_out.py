"""Leave-one-out predictions of polynomial and ridge fits from one decomposition.

The hat matrix gives them exactly when the fit is invariant to the preprocessing. Otherwise removing
a row also moves the centers, imputed values and scales by O(1/n), and an iteration corrects for it.
"""

import numpy as np
from scipy import sparse

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.solvers.blocks import split_into_chunks
from unseen.solvers.least_squares.basis import Basis
from unseen.solvers.least_squares.encoding import (
    MAX_CATEGORIES,
    ColumnStatistics,
    take_numeric_columns,
)
from unseen.solvers.least_squares.polynomial import EncodedRows, PolynomialProblem
from unseen.solvers.least_squares.ridge import compute_truncated_svd

# A row cannot be downdated accurately if 1 - leverage, or the fraction of a term's variance that
# remains without it, is smaller than this.
_MIN_REMAINING_FRACTION = 1e-4
_MAX_ITERATIONS = 40
_TOLERANCE = 1e-10


def predict_polynomial_leave_one_out(
    data: EncodedRows, degree: int, alphas: FloatArray
) -> tuple[FloatArray, BoolArray]:
    """Predict each row from the polynomial ridge fit, preprocessing included, on the other rows.

    Costs O(n p^2) once, and again for each alpha and iteration of the correction.

    Parameters
    ----------
    data : EncodedRows
    degree : int
    alphas : ndarray of shape (n_alphas,)

    Returns
    -------
    predictions : ndarray of shape (n_alphas, n_rows)
    is_valid : ndarray of shape (n_rows,)
        False for the rows that need an explicit refit.
    """
    statistics = data.compute_column_statistics()
    basis = Basis.from_statistics(statistics, data.cardinalities, degree)
    full_fit = _FullFit(data, statistics, basis, alphas)
    complement = 1 - full_fit.leverage
    is_valid = (complement > _MIN_REMAINING_FRACTION).all(axis=1)
    is_valid &= ~_find_term_changing_rows(data, statistics, degree)
    residuals = full_fit.residuals / np.maximum(complement, _MIN_REMAINING_FRACTION)
    predictions = full_fit.target[:, None] - residuals
    # An unpenalized fit depends only on the span of the terms, which only products of imputed
    # values change.
    if degree > 0 and (alphas.max() > 0 or not basis.monomials.is_term.all()):
        entry_count = len(basis.monomials.shift_pattern.terms)
        row_width = 2 * max(entry_count, basis.size * len(alphas))
        for row_indices in split_into_chunks(np.flatnonzero(is_valid), row_width):
            equations = _LeaveOneOutEquations(full_fit, row_indices)
            predictions[row_indices], is_valid[row_indices] = equations.solve_predictions()
    return predictions.T + full_fit.offset, is_valid


def _find_term_changing_rows(
    data: EncodedRows, statistics: ColumnStatistics, degree: int
) -> BoolArray:
    """Mark the rows whose removal may change the set of terms.

    That happens when a column is left with under three distinct values, or when other categories
    become the most frequent.
    """
    changes_terms = np.zeros(len(data.y), dtype=bool)
    if degree == 0:
        return changes_terms
    for column in take_numeric_columns(data.X, data.cardinalities).T:
        head = column[:16]
        if len(set(head[~np.isnan(head)])) <= 3:
            values, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
            if np.isfinite(values).sum() <= 3:
                changes_terms |= counts[inverse] == 1
    category_codes: IntArray = data.X.T[data.cardinalities > 0].astype(np.intp)
    for codes, frequencies, mask in zip(
        category_codes, statistics.category_frequencies, statistics.category_masks, strict=True
    ):
        if np.count_nonzero(frequencies) > MAX_CATEGORIES:
            is_borderline = mask & (frequencies <= frequencies[~mask].max() + 1)
            changes_terms |= is_borderline[codes]
    return changes_terms


class _FullFit:
    """The fit on all rows, in k coordinates that diagonalize its normal equations.

    Attributes
    ----------
    directions : ndarray of shape (basis.size, k)
        Maps coordinates to coefficients on the basis. The first is the intercept.
    scores : ndarray of shape (n_rows, k)
    inverse_eigenvalues, solution : ndarray of shape (n_alphas, k)
    residuals, leverage : ndarray of shape (n_rows, n_alphas)
    """

    def __init__(
        self, data: EncodedRows, statistics: ColumnStatistics, basis: Basis, alphas: FloatArray
    ):
        self.data = data
        self.statistics = statistics
        self.basis = basis
        self.alphas = alphas
        self.offset = PolynomialProblem(data, basis).offset
        self.sample_weight = data.get_weights_or_ones()
        self.values = basis.evaluate_rows(data.X)
        self.target = data.y - self.offset

        total_weight = self.sample_weight.sum()
        sqrt_weight = np.sqrt(self.sample_weight)[:, None]
        weighted_target = self.sample_weight * self.target
        self.gram = (self.values * sqrt_weight).T @ (self.values * sqrt_weight)
        self.xty = weighted_target @ self.values
        mean = self.gram[0] / total_weight
        centered = (self.values - mean) * sqrt_weight
        self.scale = basis.compute_scales((centered**2).sum(axis=0) / total_weight, np.abs(mean))
        self.is_used = basis.get_term_mask(statistics) & np.isfinite(self.scale)
        standardized = centered[:, self.is_used] / self.scale[self.is_used]

        left_vectors, singular_values, right_vectors = compute_truncated_svd(standardized)
        rank = len(singular_values)
        # The correction needs every penalized direction, including the null space.
        if alphas.max() > 0 and rank < standardized.shape[1]:
            null_space = np.linalg.svd(right_vectors)[2][rank:]
            right_vectors = np.vstack([right_vectors, null_space])
        nullity = len(right_vectors) - rank
        self.directions = np.zeros((basis.size, 1 + len(right_vectors)))
        self.directions[self.is_used, 1:] = right_vectors.T / self.scale[self.is_used, None]
        self.directions[0] = np.append(1, -mean @ self.directions[:, 1:])
        scores = left_vectors * singular_values / sqrt_weight
        self.scores = np.pad(np.hstack([np.ones_like(sqrt_weight), scores]), ((0, 0), (0, nullity)))

        eigenvalues = np.pad(singular_values**2, (0, nullity)) + alphas[:, None]
        eigenvalues = np.hstack([np.full((len(alphas), 1), total_weight), eigenvalues])
        self.inverse_eigenvalues = 1 / np.where(eigenvalues > 0, eigenvalues, np.inf)
        self.solution = self.inverse_eigenvalues * (weighted_target @ self.scores)
        self.residuals = self.target[:, None] - self.scores @ self.solution.T
        self.leverage = self.sample_weight[:, None] * (self.scores**2 @ self.inverse_eigenvalues.T)


class _LeaveOneOutEquations:
    """The exact normal equations of some rows' folds, with the full fit as a preconditioner.

    Coefficients and gradients have shape (basis.size, len(row_indices), n_alphas).
    """

    def __init__(self, full_fit: _FullFit, row_indices: IntArray):
        self.full_fit = full_fit
        self.row_indices = row_indices
        self.sample_weight = full_fit.sample_weight[row_indices]
        self.values = full_fit.values[row_indices].T

        basis = full_fit.basis
        weight = self.sample_weight[:, None]
        numeric = take_numeric_columns(full_fit.data.X[row_indices], basis.cardinalities)
        deviations = np.nan_to_num(numeric - basis.center)
        remaining_weight = np.maximum(full_fit.statistics.observed_weights - weight, weight * 1e-9)
        center_shift = deviations * weight / remaining_weight
        columns, terms, entries = basis.compute_shift_entries(basis.center - center_shift)
        _, _, inverse_entries = basis.compute_shift_entries(basis.center + center_shift)
        is_in_model = full_fit.is_used | (basis.degrees == 0)
        self.to_basis = self._build_row_maps(columns, terms, entries)
        self.from_basis = self._build_row_maps(
            columns, terms, inverse_entries * is_in_model[columns]
        )
        # Each row's terms about the center of its own fold.
        self.shifted_values = _apply_row_maps(self.to_basis.T, self.values[:, :, None])[:, :, 0]

        variances = self._compute_fold_variances(columns, terms, entries)
        is_scaled = full_fit.is_used & ~basis.is_indicator
        min_variances = _MIN_REMAINING_FRACTION * full_fit.scale[is_scaled, None] ** 2
        self.is_stable = (variances[is_scaled] > min_variances).all(axis=0)
        self.penalty_weights = np.where(is_scaled[:, None], variances, full_fit.is_used[:, None])

    def solve_predictions(self) -> tuple[FloatArray, BoolArray]:
        """Return predictions of shape (len(row_indices), n_alphas), and which rows converged."""
        full_fit = self.full_fit
        leverage = full_fit.leverage[self.row_indices]
        complement = 1 - leverage
        scores = full_fit.scores[self.row_indices].T
        inverse_eigenvalues = full_fit.inverse_eigenvalues.T[:, None]
        # The Sherman-Morrison formula removes each row from the preconditioner.
        influence = scores[:, :, None] * inverse_eigenvalues
        downdate_factor = self.sample_weight[:, None] / complement
        downdate = influence * (downdate_factor * full_fit.residuals[self.row_indices])
        coefficients = self._convert_to_coefficients(full_fit.solution.T[:, None] - downdate)
        penalty = self.penalty_weights[:, :, None] * full_fit.alphas
        # A step's energy times this bounds the square of its effect on the prediction.
        sensitivity = leverage / (complement * self.sample_weight[:, None])
        squared_tolerance = _TOLERANCE**2 * full_fit.target.var()
        previous_change = np.full(len(self.row_indices), np.inf)
        for _ in range(_MAX_ITERATIONS):
            gradient = self._compute_negative_gradient(coefficients, penalty)
            gradient = _apply_row_maps(self.from_basis.T, gradient)
            gradient = np.tensordot(full_fit.directions.T, gradient, 1)
            step = gradient * inverse_eigenvalues
            step += influence * (downdate_factor * np.einsum("kr,kra->ra", scores, step))
            coefficients += self._convert_to_coefficients(step)
            change = (np.einsum("kra,kra->ra", step, gradient) * sensitivity).max(axis=1)
            has_converged = change <= squared_tolerance
            if (has_converged | (change > previous_change / 2)).all():
                break
            previous_change = change
        predictions = np.einsum("kr,kra->ra", self.shifted_values, coefficients)
        return predictions, self.is_stable & has_converged

    def _convert_to_coefficients(self, coordinates: FloatArray) -> FloatArray:
        """Map the full fit's coordinates to coefficients on each fold's terms."""
        on_basis = np.tensordot(self.full_fit.directions, coordinates, 1)
        return _apply_row_maps(self.from_basis, on_basis)

    def _compute_negative_gradient(
        self, coefficients: FloatArray, penalty: FloatArray
    ) -> FloatArray:
        full_fit = self.full_fit
        on_basis = _apply_row_maps(self.to_basis, coefficients)
        predictions = np.einsum("kr,kra->ra", self.values, on_basis)
        errors = full_fit.target[self.row_indices, None] - predictions
        gradient = full_fit.xty[:, None, None] - np.tensordot(full_fit.gram, on_basis, 1)
        gradient -= self.values[:, :, None] * (self.sample_weight[:, None] * errors)
        return _apply_row_maps(self.to_basis.T, gradient) - penalty * coefficients

    def _compute_fold_variances(
        self, columns: IntArray, terms: IntArray, entries: FloatArray
    ) -> FloatArray:
        """Return each shifted term's variance over the other rows, of shape (size, n_rows)."""
        gram = self.full_fit.gram
        entry_count = len(terms)
        sum_by_term = sparse.csr_array((np.ones(entry_count), (terms, np.arange(entry_count))))
        sum_by_term.resize(self.full_fit.basis.size, entry_count)
        entry_pairs = (sum_by_term.T @ sum_by_term).tocoo()
        entry_pairs.data = gram[columns[entry_pairs.row], columns[entry_pairs.col]]
        total_squares = sum_by_term @ (entries.T * (entry_pairs.tocsr() @ entries.T))
        total_sums = sum_by_term @ (entries * gram[0, columns]).T
        squares = total_squares - self.sample_weight * self.shifted_values**2
        sums = total_sums - self.sample_weight * self.shifted_values
        remaining_weight = gram[0, 0] - self.sample_weight
        return squares / remaining_weight - (sums / remaining_weight) ** 2

    def _build_row_maps(
        self, columns: IntArray, terms: IntArray, entries: FloatArray
    ) -> sparse.csr_array:
        """Interleave one sparse map per row into one matrix, for `_apply_row_maps`."""
        row_count = len(entries)
        size = self.full_fit.basis.size * row_count
        row_offsets = np.arange(row_count)[:, None]
        matrix_rows = (columns * row_count + row_offsets).ravel()
        matrix_columns = (terms * row_count + row_offsets).ravel()
        coordinates = (matrix_rows, matrix_columns)
        return sparse.coo_array((entries.ravel(), coordinates), shape=(size, size)).tocsr()


def _apply_row_maps(row_maps: sparse.sparray, vectors: FloatArray) -> FloatArray:
    return (row_maps @ vectors.reshape(-1, vectors.shape[-1])).reshape(vectors.shape)
