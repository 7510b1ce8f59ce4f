"""The gradient and Hessian of the summed log loss of a linear model, for two classes or more."""

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.solvers.blocks import make_chunk_slices


class LogLoss:
    """The log loss as a function of coefficients of shape (n_classes - 1, n_columns).

    The rows of the coefficients are orthonormal contrasts between the classes, so they are
    identifiable and have the same L2 norm as the coefficients of all the classes.

    Parameters
    ----------
    columns : ndarray of shape (n_columns, n_rows)
        Its dtype sets the precision of the computation.
    class_codes : ndarray of shape (n_rows,)
    sample_weight : ndarray of shape (n_rows,) or None

    Attributes
    ----------
    contrasts : ndarray of shape (n_outputs, n_classes - 1)
        Two classes have one output, and more classes have one each.
    column_rms : ndarray of shape (n_columns,)
        The root mean square of each column: a coefficient's effect on a typical row's logit.
    """

    def __init__(
        self, columns: FloatArray, class_codes: IntArray, sample_weight: FloatArray | None
    ):
        self.columns = columns
        self.dtype = columns.dtype
        self.sample_weight = None if sample_weight is None else sample_weight.astype(self.dtype)
        class_count = int(class_codes.max()) + 1
        if class_count == 2:
            self.contrasts = np.ones((1, 1))
            self.indicators = class_codes[None].astype(self.dtype)
        else:
            self.contrasts = np.linalg.qr(np.eye(class_count)[:, 1:] - 1 / class_count)[0]
            self.indicators = (class_codes == np.arange(class_count)[:, None]).astype(self.dtype)
        self.column_rms = np.sqrt(np.einsum("ji,ji->j", columns, columns) / columns.shape[1])

    @property
    def total_weight(self) -> float:
        if self.sample_weight is None:
            return self.columns.shape[1]
        return float(self.sample_weight.sum())

    def compute_gradient(self, coefficients: FloatArray) -> FloatArray:
        """Return the gradient, and store the probabilities for the Hessian. O(n p n_classes)."""
        probabilities, gradients = self._evaluate_rows(coefficients[None], slice(None))
        self._probabilities = probabilities[0]
        return gradients[0]

    def compute_gradients(self, points: FloatArray) -> FloatArray:
        """Return the gradient at each of a stack of coefficients, from one pass over the rows."""
        row_width = 4 * len(points) * len(self.contrasts)
        chunks = make_chunk_slices(self.columns.shape[1], row_width, 256)
        return np.sum([self._evaluate_rows(points, chunk)[1] for chunk in chunks], axis=0)

    def compute_hessian(self) -> FloatArray:
        """Return the Hessian at the point of the last `compute_gradient`. O(n p^2 n_classes^2).

        It is square in the flattened coefficients. Only its upper triangle of blocks is filled.
        """
        contrast_count = self.contrasts.shape[1]
        column_count, row_count = self.columns.shape
        hessian = np.zeros((contrast_count, column_count, contrast_count, column_count))
        for chunk in make_chunk_slices(row_count, column_count * contrast_count, 256):
            columns = self.columns[:, chunk]
            probabilities = self._probabilities[:, chunk]
            weight = 1 if self.sample_weight is None else self.sample_weight[chunk]
            if contrast_count == 1:
                weighted = columns * np.sqrt(probabilities * (1 - probabilities) * weight)
                hessian[0, :, 0] += weighted @ weighted.T
                continue
            means = self.contrasts.T @ probabilities
            for first in range(contrast_count):
                contrast_products = self.contrasts[:, first:].T * self.contrasts[:, first]
                covariances = contrast_products @ probabilities - means[first] * means[first:]
                curvature = (covariances * weight).astype(self.dtype)
                weighted = (curvature[:, None] * columns).reshape(-1, columns.shape[1])
                blocks = (columns @ weighted.T).reshape(column_count, -1, column_count)
                hessian[first, :, first:] += blocks
        return hessian.reshape(contrast_count * column_count, -1)

    def compute_hessian_diagonal(self) -> FloatArray:
        """Approximate the diagonal of `compute_hessian`. O(n p n_classes)."""
        curvature = self.contrasts.T**2 @ (self._probabilities * (1 - self._probabilities))
        if self.sample_weight is not None:
            curvature *= self.sample_weight
        return np.einsum("ai,ji,ji->aj", curvature, self.columns, self.columns).ravel()

    def _evaluate_rows(self, points: FloatArray, rows: slice) -> tuple[FloatArray, FloatArray]:
        """Return probabilities, of shape (n_points, n_outputs, n_rows), and the gradients."""
        columns = self.columns[:, rows]
        is_binary = len(self.contrasts) == 1
        coefficients = (-points if is_binary else self.contrasts @ points).astype(self.dtype)
        # This starts as the logits, negated if binary, and is transformed in place.
        probabilities = coefficients.reshape(-1, len(columns)) @ columns
        probabilities = probabilities.reshape(*coefficients.shape[:2], -1)
        if is_binary:
            with np.errstate(over="ignore"):
                np.exp(probabilities, out=probabilities)
            probabilities += 1
            np.divide(1, probabilities, out=probabilities)
        else:
            probabilities -= probabilities.max(axis=1, keepdims=True)
            np.exp(probabilities, out=probabilities)
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        residuals = probabilities - self.indicators[:, rows]
        if self.sample_weight is not None:
            residuals *= self.sample_weight[rows]
        output_gradients = residuals.reshape(-1, residuals.shape[-1]) @ columns.T
        return probabilities, self.contrasts.T @ output_gradients.reshape(coefficients.shape)


def build_penalty_mask(shape: tuple[int, ...], fit_intercept: bool) -> FloatArray:
    """Return 1 for each penalized coefficient, and 0 for the intercepts in the last column."""
    mask = np.ones(shape)
    if fit_intercept:
        mask[:, -1] = 0
    return mask
