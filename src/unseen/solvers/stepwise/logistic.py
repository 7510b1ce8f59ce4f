"""Logistic fits on many subsets of the same columns, by batched Newton iterations.

The first class is the reference, so a fit has n_logits = n_classes - 1 logits per row.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.solvers.blocks import split_into_chunks

_MAX_ITERATIONS = 100
_MAX_ABS_LOGIT = 500
# A step whose predicted decrease in mean loss is under this is taken without evaluating the loss.
_MAX_UNCHECKED_DECREASE = 5e-3
# Keeps the intercept finite when a class has no training row.
_INTERCEPT_PENALTY = 1e-8


@dataclass(frozen=True)
class LogisticProblems:
    """Logistic regressions on the same rows under several settings, such as folds or penalties.

    Attributes
    ----------
    columns : ndarray of shape (n_columns, n_rows)
        The first is all ones, and is not penalized. See `build_design_columns`.
    indicators : ndarray of shape (n_logits, n_rows)
        See `build_class_indicators`.
    weights : ndarray of shape (n_settings, n_rows)
    penalties : ndarray of shape (n_settings,)
        The values of 1 / C.
    """

    columns: FloatArray
    indicators: FloatArray
    weights: FloatArray
    penalties: FloatArray

    def fit_subsets(
        self, subsets: IntArray, start: FloatArray, tolerance: float
    ) -> tuple[FloatArray, FloatArray]:
        """Fit every subset under every setting. An iteration costs O(n m^2) per fit.

        Parameters
        ----------
        subsets : ndarray of shape (n_subsets, subset_size)
            Column indices. Each row starts with 0.
        start : ndarray of shape (n_subsets, n_settings, n_logits, subset_size)
        tolerance : float
            The last step of a fit decreases the mean loss by less than this, which leaves an
            error of about its square.

        Returns
        -------
        coefficients : ndarray of the shape of `start`
        hessians : ndarray of shape (n_subsets, n_settings, m, m)
            Here m = n_logits * subset_size. NaN for a subset that did not converge.
        """
        elements_per_subset = subsets.shape[1] * self.weights.size
        chunk_results = [
            self._run_newton(subsets[chunk], start[chunk], tolerance)
            for chunk in split_into_chunks(np.arange(len(subsets)), elements_per_subset)
        ]
        coefficients, hessians = zip(*chunk_results, strict=True)
        return np.concatenate(coefficients), np.concatenate(hessians)

    def _run_newton(
        self, subsets: IntArray, start: FloatArray, tolerance: float
    ) -> tuple[FloatArray, FloatArray]:
        # All iterations reuse this buffer: allocating would cost a third as much as the products.
        buffer = np.empty((1 + len(self.weights), *subsets.shape, self.columns.shape[1]))
        values = self.columns.take(subsets, axis=0, out=buffer[0], mode="clip")
        penalty = self._build_penalty_matrices(subsets.shape[1])
        total_weights = self.weights.sum(axis=1)
        point = start.reshape(*start.shape[:2], -1)
        coefficients = point.copy()
        hessians = np.full((*point.shape, point.shape[2]), np.nan)
        accepted_point = point
        lowest_loss = np.full(point.shape[:2], np.inf)
        active = np.arange(len(point))
        checks_loss = False
        for _ in range(_MAX_ITERATIONS):
            logits = compute_logits(values, point.reshape(len(point), *start.shape[1:]))
            probabilities, normalizers = _compute_softmax(logits)
            penalty_gradient = (penalty @ point[..., None])[..., 0]
            gradient = self._compute_gradient(values, probabilities) + penalty_gradient
            hessian = self._compute_hessian(values, probabilities, buffer[1:]) + penalty
            step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
            decrease = (step * gradient).sum(axis=2) / total_weights
            has_overshot = np.zeros(lowest_loss.shape, bool)
            checks_loss = checks_loss or bool(decrease.max() > _MAX_UNCHECKED_DECREASE)
            if checks_loss:
                penalty_loss = (penalty_gradient * point).sum(axis=2) / 2
                loss = self._compute_loss(logits, normalizers) + penalty_loss
                has_overshot = loss > lowest_loss + tolerance * total_weights
                lowest_loss = np.minimum(loss, lowest_loss)
            # After an overshoot, backtrack halfway to the last accepted point.
            accepted_point = np.where(has_overshot[..., None], accepted_point, point)
            point = np.where(has_overshot[..., None], (accepted_point + point) / 2, point - step)
            has_converged = ((decrease < tolerance) & ~has_overshot).all(axis=1)
            coefficients[active] = point
            hessians[active[has_converged]] = hessian[has_converged]
            if has_converged.all():
                break
            if has_converged.any():
                active = active[~has_converged]
                point = point[~has_converged]
                accepted_point = accepted_point[~has_converged]
                lowest_loss = lowest_loss[~has_converged]
                values = buffer[0, : len(active)]
                self.columns.take(subsets[active], axis=0, out=values, mode="clip")
        return coefficients.reshape(start.shape), hessians

    def _build_penalty_matrices(self, subset_size: int) -> FloatArray:
        logit_count = len(self.indicators)
        class_penalty = np.eye(logit_count)
        if logit_count > 1:
            # The penalty applies to coefficients of all the classes that sum to zero.
            class_penalty -= 1 / (logit_count + 1)
        column_penalty = np.diag([_INTERCEPT_PENALTY, *[1.0] * (subset_size - 1)])
        return self.penalties[:, None, None] * np.kron(class_penalty, column_penalty)

    def _compute_loss(self, logits: FloatArray, normalizers: FloatArray) -> FloatArray:
        """Return the summed log loss of each fit. Overwrites `normalizers`."""
        row_losses = np.log(normalizers, out=normalizers)
        row_losses -= np.einsum("csmn,mn->csn", logits, self.indicators)
        return np.einsum("csn,sn->cs", row_losses, self.weights)

    def _compute_gradient(self, values: FloatArray, probabilities: FloatArray) -> FloatArray:
        residuals = probabilities - self.indicators
        residuals *= self.weights[:, None]
        gradient = residuals.reshape(len(values), -1, values.shape[2]) @ values.mT
        return gradient.reshape(*probabilities.shape[:2], -1)

    def _compute_hessian(
        self, values: FloatArray, probabilities: FloatArray, buffer: FloatArray
    ) -> FloatArray:
        subset_count, setting_count, logit_count, row_count = probabilities.shape
        size = values.shape[1]
        weighted = buffer.reshape(-1, setting_count, size, row_count)[:subset_count]
        hessian = np.empty((subset_count, setting_count, logit_count, size, logit_count, size))
        for first, second in combinations_with_replacement(range(logit_count), 2):
            curvature = (first == second) - probabilities[:, :, second]
            curvature *= probabilities[:, :, first]
            curvature *= self.weights
            np.multiply(values[:, None], curvature[:, :, None], out=weighted)
            block = weighted.reshape(subset_count, -1, row_count) @ values.mT
            block = block.reshape(subset_count, -1, size, size)
            hessian[:, :, first, :, second] = block
            hessian[:, :, second, :, first] = block
        return hessian.reshape(subset_count, setting_count, logit_count * size, -1)


def build_design_columns(X: FloatArray) -> FloatArray:
    """Return a row of ones above `X.T`, of shape (1 + n_features, n_rows)."""
    return np.vstack([np.ones(len(X)), X.T])


def build_class_indicators(class_codes: IntArray, class_count: int) -> FloatArray:
    """Return indicators of the classes after the first, of shape (n_logits, n_rows)."""
    return (class_codes == np.arange(1, class_count)[:, None]).astype(float)


def compute_logits(values: FloatArray, coefficients: FloatArray) -> FloatArray:
    """Return logits of shape (n_subsets, n_settings, n_logits, n_rows), clipped against overflow.

    `values` has shape (n_subsets, subset_size, n_rows).
    """
    logits = coefficients.reshape(len(values), -1, values.shape[1]) @ values
    np.clip(logits, -_MAX_ABS_LOGIT, _MAX_ABS_LOGIT, out=logits)
    return logits.reshape(*coefficients.shape[:3], -1)


def compute_class_probabilities(logits: FloatArray) -> FloatArray:
    """Map `logits` of shape (..., n_logits, n_rows) to shape (..., n_rows, n_classes)."""
    probabilities, normalizers = _compute_softmax(logits)
    return np.concatenate([1 / normalizers[..., None, :], probabilities], axis=-2).mT


def _compute_softmax(logits: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the probabilities of the classes after the first, and 1 + sum(exp(logits))."""
    probabilities = np.exp(logits)
    normalizers = probabilities.sum(axis=-2, initial=1)
    probabilities /= normalizers[..., None, :]
    return probabilities, normalizers
