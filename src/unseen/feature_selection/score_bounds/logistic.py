"""Bounds on the scores of logistic regression, one step away from a set of features.

scikit-learn stops once no component of the gradient exceeds `tol`. Its logits are then within a
known distance of those at the minimum, and only rows that near a decision boundary are uncertain.
"""

from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.evaluation.fast_paths.logistic import get_alpha
from unseen.evaluation.metrics.vectorized_scores import CLASSIFICATION_SCORES, ScoringTarget
from unseen.solvers.blocks import split_into_chunks
from unseen.solvers.stepwise.logistic import (
    LogisticProblems,
    build_class_indicators,
    build_design_columns,
    compute_class_probabilities,
    compute_logits,
)
from unseen.solvers.stepwise.scatter import FoldIndices

_NEWTON_TOLERANCE = 1e-5
# The mean gradient that may remain at the point where the Newton iteration stops.
_NEWTON_RESIDUAL_GRADIENT = 1e-5
_SCORE_ROUNDING_ERROR = 1e-12
_MAX_CONDITION = 1e7
_MIN_SKLEARN_ITERATIONS = 25
# Soon after this logit, scikit-learn's probabilities round to 0 or 1 and are clipped.
_MAX_UNCLIPPED_LOGIT = 25


class LogisticBounds:
    """`ScoreBounds` for `LogisticRegression`.

    A step takes a few Newton iterations of O(n s^2) per candidate and fold, for s features.
    """

    route = "logistic sweep"

    def __init__(
        self,
        model: Any,
        is_scaled: bool,
        scoring: str,
        X: FloatArray,
        y: np.ndarray,
        folds: FoldIndices,
    ):
        self._folds = [_LogisticFoldBounds(model, is_scaled, scoring, X, y, fold) for fold in folds]

    def compute_bounds(
        self, selected: IntArray, candidates: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        # Column 0 is the intercept, so feature j is column j + 1.
        current_columns = np.append(0, selected + 1)
        repeated = np.tile(current_columns, (len(candidates), 1))
        toggled = candidates[:, None] + 1
        if candidates[0] in selected:
            subsets = repeated[repeated != toggled].reshape(len(candidates), -1)
        else:
            subsets = np.sort(np.hstack([repeated, toggled]))
        fold_bounds = []
        coefficients = self._folds[0].build_warm_start(current_columns, subsets)
        for fold in self._folds:
            # The previous fold has almost the same minimizers, so it is the warm start.
            coefficients, hessians = fold.fit_subsets(subsets, coefficients)
            subset_elements = hessians[0].size * fold.validation_size // len(current_columns)
            chunk_bounds = [
                fold.compute_bounds(subsets[chunk], coefficients[chunk], hessians[chunk])
                for chunk in split_into_chunks(np.arange(len(subsets)), subset_elements)
            ]
            fold_bounds.append(np.hstack(chunk_bounds))
        lower, upper = np.stack(fold_bounds, axis=2)
        return lower, upper


class _LogisticFoldBounds:
    """The fits and the score bounds of one fold."""

    def __init__(
        self,
        model: Any,
        is_scaled: bool,
        scoring: str,
        X: FloatArray,
        y: np.ndarray,
        fold: tuple[IntArray, IntArray],
    ):
        train, validation = fold
        self._model = model
        self._scoring = scoring
        self.validation_size = len(validation)
        X_train = X[train]
        X_validation = X[validation]
        if is_scaled:
            scaler = StandardScaler()
            X_train = scaler.fit_transform(X_train)
            X_validation = scaler.transform(X_validation)
        classes, training_codes = np.unique(y[train], return_inverse=True)
        sample_weight = compute_sample_weight(model.class_weight, y[train])
        self._problems = LogisticProblems(
            columns=build_design_columns(X_train),
            indicators=build_class_indicators(training_codes, len(classes)),
            weights=sample_weight[None],
            penalties=np.array([get_alpha(model)]),
        )
        self._max_gradient = (model.tol + _NEWTON_RESIDUAL_GRADIENT) * sample_weight.sum()
        validation_codes = np.searchsorted(classes, y[validation])
        self._validation_columns = build_design_columns(X_validation)
        self._validation_indicators = build_class_indicators(validation_codes, len(classes))
        self._target = ScoringTarget(validation_codes, None, np.arange(len(classes)))
        self._previous_fits: dict[bytes, FloatArray] = {}

    def build_warm_start(self, current_columns: IntArray, subsets: IntArray) -> FloatArray:
        """Start each subset from the fit on `current_columns`, which the previous step made."""
        start = np.zeros((1, len(self._validation_indicators), len(self._validation_columns)))
        start[..., current_columns] = self._previous_fits.get(current_columns.tobytes(), 0)
        return np.moveaxis(start[..., subsets], 2, 0)

    def fit_subsets(self, subsets: IntArray, start: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return coefficients shaped like `start`, and Hessians of shape (n_subsets, m, m)."""
        coefficients, hessians = self._problems.fit_subsets(subsets, start, _NEWTON_TOLERANCE)
        self._previous_fits = {
            subset.tobytes(): fit for subset, fit in zip(subsets, coefficients, strict=True)
        }
        return coefficients, hessians[:, 0]

    def compute_bounds(
        self, subsets: IntArray, coefficients: FloatArray, hessians: FloatArray
    ) -> FloatArray:
        """Return the lower and the upper bounds, of shape (2, n_subsets)."""
        subset_count, subset_size = subsets.shape
        identity = np.eye(hessians.shape[1])
        is_bounded = np.isfinite(hessians.sum(axis=(1, 2)))
        hessians = np.where(is_bounded[:, None, None], hessians, identity)
        is_bounded &= self._will_sklearn_converge(coefficients, hessians)
        hessians = np.where(is_bounded[:, None, None], hessians, identity)
        values = self._validation_columns[subsets]
        logits = compute_logits(values, coefficients)[:, 0]
        # How far each gradient component, at its limit, moves the coefficients and the logits.
        coefficient_shifts = self._max_gradient * np.linalg.inv(hessians)
        logit_shifts = coefficient_shifts.reshape(subset_count, -1, subset_size) @ values
        np.abs(logit_shifts, out=logit_shifts)
        logit_errors = logit_shifts.reshape(subset_count, -1, *logits.shape[1:]).sum(axis=1)
        if self._scoring == "neg_log_loss":
            is_bounded &= np.abs(logits).max(axis=(1, 2)) < _MAX_UNCLIPPED_LOGIT
            bounds = self._bound_log_loss(logits, logit_errors, values, coefficient_shifts)
        else:
            toward_true_class = logit_errors * (2 * self._validation_indicators - 1)
            bounds = self._score_extremes(logits - toward_true_class, logits + toward_true_class)
        return np.where(is_bounded & (logit_errors.max(axis=(1, 2)) < 1), bounds, np.nan)

    def _will_sklearn_converge(self, coefficients: FloatArray, hessians: FloatArray) -> BoolArray:
        """Predict whether scikit-learn's solver reaches `tol` well within `max_iter`."""
        size = hessians.shape[1]
        eigenvalues, eigenvectors = np.linalg.eigh(hessians)
        is_conditioned = eigenvalues[:, 0] * _MAX_CONDITION > eigenvalues[:, -1]
        # It starts from zero, so a direction in which the minimizer is near zero does not slow it.
        coordinates = np.abs(coefficients.reshape(-1, 1, size) @ eigenvectors)[:, 0]
        is_relevant = eigenvalues * coordinates > self._max_gradient / 10
        min_eigenvalues = np.where(is_relevant, eigenvalues, eigenvalues[:, -1:]).min(axis=1)
        condition = eigenvalues[:, -1] / min_eigenvalues
        # L-BFGS converges like conjugate gradients, or faster while its memory holds every step.
        full_memory_iterations = 3 * size * max(1, size / 8) * np.log10(10 * condition)
        iterations = np.minimum(5 * condition**0.5, full_memory_iterations)
        if self._model.solver == "newton-cholesky":
            iterations = np.zeros_like(iterations)
        iterations = np.maximum(iterations, _MIN_SKLEARN_ITERATIONS)
        return is_conditioned & (iterations <= self._model.max_iter)

    def _score_extremes(self, worst_logits: FloatArray, best_logits: FloatArray) -> FloatArray:
        logits: FloatArray = np.concatenate([worst_logits, best_logits])
        if self._scoring == "roc_auc":
            predictions = logits[:, 0]
        elif np.size(logits, axis=1) == 1:
            predictions = (logits[:, 0] > 0).astype(np.intp)
        else:
            predictions = np.where(logits.max(axis=1) > 0, logits.argmax(axis=1) + 1, 0)
        # Only accuracy is rounded exactly as scikit-learn rounds it.
        margin = 0 if self._scoring == "accuracy" else _SCORE_ROUNDING_ERROR
        return self._score_predictions(predictions).reshape(2, -1) + np.array([[-margin], [margin]])

    def _score_predictions(self, predictions: np.ndarray) -> FloatArray:
        scores = CLASSIFICATION_SCORES[self._scoring].compute(self._target, predictions)
        return np.full(len(predictions), np.nan) if scores is None else scores

    def _bound_log_loss(
        self,
        logits: FloatArray,
        logit_errors: FloatArray,
        values: FloatArray,
        coefficient_shifts: FloatArray,
    ) -> FloatArray:
        """Bound the loss by a Taylor expansion, in which the errors of the rows mostly cancel."""
        probabilities = compute_class_probabilities(logits)
        residuals = probabilities.mT[:, 1:] - self._validation_indicators
        gradient = (residuals @ values.mT / self.validation_size).reshape(len(values), -1, 1)
        first_order = np.abs(coefficient_shifts @ gradient).sum(axis=(1, 2))
        second_order = (logit_errors**2).sum(axis=1).mean(axis=1) / 4
        margin = first_order + second_order + _SCORE_ROUNDING_ERROR
        return self._score_predictions(probabilities) + np.array([-margin, margin])
