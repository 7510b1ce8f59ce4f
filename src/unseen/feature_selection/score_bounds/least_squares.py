"""Bounds on the scores of least squares and ridge, one step away from a set of features.

The scores are computed exactly from scatter matrices, so the bounds only allow for rounding error:
the machine epsilon, times the variance inflation, times the cancellation in centering.
"""

from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.evaluation.metrics.vectorized_scores import SCORES_FROM_SQUARED_ERROR
from unseen.solvers.blocks import split_into_chunks, sum_arrays
from unseen.solvers.stepwise.least_squares import StepwiseLeastSquares
from unseen.solvers.stepwise.scatter import FoldIndices, FoldScatters

_ABSOLUTE_ERROR_SCORING = "neg_mean_absolute_error"
LEAST_SQUARES_SCORINGS = (*SCORES_FROM_SQUARED_ERROR, _ABSOLUTE_ERROR_SCORING)
_EPSILON_SAFETY_FACTOR = 30
_MAX_RELATIVE_ERROR = 1e-2


class LeastSquaresBounds:
    """`ScoreBounds` for `LinearRegression` and `Ridge`.

    A step costs O(s^2 p) per fold for s selected features, and O(n s p) for the absolute error.
    """

    route = "least-squares sweep"

    def __init__(
        self,
        model: Any,
        is_scaled: bool,
        scoring: str,
        X: FloatArray,
        y: FloatArray,
        folds: FoldIndices,
    ):
        self._scoring = scoring
        self._validation_sets = [validation for _, validation in folds]
        self._validation_sizes = np.array([[len(rows)] for rows in self._validation_sets])
        self._target_variances = [float(y[rows].var(dtype=float)) for rows in self._validation_sets]
        self._scatters = scatters = FoldScatters(
            X, y[:, None], folds, is_centered=model.fit_intercept
        )
        variances = scatters.training.diagonal / scatters.total_weights[:, None]
        precision = np.float32 if X.dtype == np.float32 else float
        self._epsilon = _EPSILON_SAFETY_FACTOR * np.finfo(precision).eps
        # The scatters center products about their origin, and scikit-learn centers the raw values.
        with np.errstate(all="ignore"):
            unseen_cancellation = scatters.means**2 / variances
            sklearn_cancellation = np.sqrt((scatters.means + scatters.origin) ** 2 / variances)
            cancellation = 1 + unseen_cancellation + sklearn_cancellation
        self._cancellation = np.where(variances > 0, cancellation, np.inf)
        penalty_units = np.where(is_scaled, variances, 1)[:, :-1]
        self._penalty = getattr(model, "alpha", 0.0) * penalty_units
        self._model_input_variances = np.where(is_scaled, 1, variances)
        self._rank_tolerance = model.tol if isinstance(model, LinearRegression) else None

    def compute_bounds(
        self, selected: IntArray, candidates: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        with np.errstate(all="ignore"):
            try:
                fit = StepwiseLeastSquares(self._scatters, self._penalty, selected)
                lower, upper = self._compute_fold_bounds(fit, candidates)
            except np.linalg.LinAlgError:
                lower = upper = np.full((len(self._validation_sets), len(candidates)), np.nan)
        return lower.T, upper.T

    def _compute_fold_bounds(
        self, fit: StepwiseLeastSquares, candidates: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the bounds with shape (n_folds, n_candidates)."""
        if candidates[0] in fit.selected:
            errors = fit.compute_removal_errors(candidates[:, None])
            inflation = fit.inflation[:, None]
        else:
            errors = fit.compute_addition_errors(candidates[:, None])
            inflation = fit.compute_addition_inflation(candidates)
        feature_cancellation = _compute_subset_maxima(self._cancellation, fit.selected, candidates)
        target_cancellation = self._cancellation[:, -1:]
        relative_error = self._epsilon * inflation * (feature_cancellation + target_cancellation)
        is_bounded = relative_error < _MAX_RELATIVE_ERROR
        is_bounded &= self._has_full_rank(inflation, fit.selected, candidates)
        relative_error[~is_bounded] = np.nan
        target_squares = self._scatters.validation.diagonal[:, -1:]
        magnitude = target_squares + np.abs(errors) + fit.errors[:, None]
        if self._scoring == _ABSOLUTE_ERROR_SCORING:
            scores = -self._compute_absolute_errors(fit, candidates)
            margin = relative_error * np.sqrt(magnitude / self._validation_sizes)
            return scores - margin, scores + margin
        margin = relative_error * magnitude
        return self._convert_to_scores(errors + margin), self._convert_to_scores(errors - margin)

    def _convert_to_scores(self, squared_errors: FloatArray) -> FloatArray:
        mean_squared_errors = np.maximum(squared_errors, 0) / self._validation_sizes
        convert = SCORES_FROM_SQUARED_ERROR[self._scoring]
        return np.array(
            list(map(convert, mean_squared_errors, self._target_variances, strict=True))
        )

    def _compute_absolute_errors(
        self, fit: StepwiseLeastSquares, candidates: IntArray
    ) -> FloatArray:
        column_count = self._cancellation.shape[1]
        fold_sums = []
        for fold_index, validation in enumerate(self._validation_sets):
            chunk_sums = (
                np.abs(fit.compute_step_residuals(fold_index, chunk, candidates)).sum(axis=0)
                for chunk in split_into_chunks(validation, column_count, 256)
            )
            fold_sums.append(sum_arrays(chunk_sums))
        return np.array(fold_sums) / self._validation_sizes

    def _has_full_rank(
        self, inflation: FloatArray, selected: IntArray, candidates: IntArray
    ) -> BoolArray | bool:
        """Return whether `LinearRegression` is sure to keep all singular values, given `tol`."""
        if self._rank_tolerance is None:
            return True
        variances = self._model_input_variances
        max_variance = _compute_subset_maxima(variances, selected, candidates)
        max_precision = _compute_subset_maxima(1 / variances, selected, candidates)
        condition_bound = inflation * (max_variance * max_precision) * (len(selected) + 1)
        return condition_bound * self._rank_tolerance**2 < 1


def _compute_subset_maxima(
    values: FloatArray, selected: IntArray, candidates: IntArray
) -> FloatArray:
    """Return each fold's maximum of `values` over the selected features and one candidate."""
    selected_maximum = values[:, selected].max(axis=1, keepdims=True, initial=0)
    return np.maximum(selected_maximum, values[:, candidates])
