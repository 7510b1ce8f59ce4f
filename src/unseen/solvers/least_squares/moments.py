"""Means and centered cross-products: the sufficient statistics of a linear fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.solvers.blocks import split_into_chunks

_EPSILON = np.finfo(np.float64).eps


@dataclass(frozen=True)
class Moments:
    """Weighted first and second moments of the features and the target, which is the last column.

    Attributes
    ----------
    row_count : int
    total_weight : float
    mean : ndarray of shape (n_features + 1,)
    scatter : ndarray of shape (n_features + 1, n_features + 1)
        Weighted sums of products about `mean`.
    """

    row_count: int
    total_weight: float
    mean: FloatArray
    scatter: FloatArray

    @classmethod
    def from_rows(
        cls,
        get_features: Callable[[IntArray], FloatArray],
        y: FloatArray,
        sample_weight: FloatArray | None,
        row_indices: IntArray,
    ) -> Self:
        """Compute the moments of `row_indices` in one pass. O(n p^2).

        `get_features` maps a chunk of row indices to their features. Products are accumulated
        about the mean of the first chunk, which avoids cancellation.
        """
        feature_count = get_features(row_indices[:1]).shape[1]
        width = feature_count + 2  # The features, the target and a constant.
        products = np.zeros((width, width))
        center = None
        for chunk in split_into_chunks(row_indices, feature_count, 1024):
            features = get_features(chunk)
            if center is None:
                weight = np.ones(len(chunk)) if sample_weight is None else sample_weight[chunk]
                center = np.append(weight @ features, weight @ y[chunk]) / weight.sum()
                buffer = np.empty_like(features, np.float64, shape=(len(chunk), width))
            values = buffer[: len(chunk)]
            np.subtract(features, center[:-1], out=values[:, :-2])
            values[:, -2] = y[chunk] - center[-1]
            values[:, -1] = 1
            if sample_weight is not None:
                values *= np.sqrt(sample_weight[chunk])[:, None]
            products += values.T @ values
        total_weight = products[-1, -1]
        sums = products[-1, :-1]
        scatter = products[:-1, :-1] - np.outer(sums, sums / total_weight)
        return cls(len(row_indices), total_weight, center + sums / total_weight, scatter)

    @classmethod
    def merge(cls, parts: Sequence[Moments]) -> Moments:
        """Combine disjoint sets of rows: the scatter between the parts plus that within them."""
        if len(parts) == 1:
            return parts[0]
        weights = np.array([part.total_weight for part in parts])
        offsets = np.array([part.mean for part in parts]) - parts[0].mean
        mean_offset = weights @ offsets / weights.sum()
        offsets -= mean_offset
        scatter = (offsets.T * weights) @ offsets
        for part in parts:
            scatter += part.scatter
        row_count = sum(part.row_count for part in parts)
        return cls(row_count, weights.sum(), parts[0].mean + mean_offset, scatter)

    @cached_property
    def std(self) -> FloatArray:
        """The standard deviation of each column."""
        return np.sqrt(np.maximum(self.scatter.diagonal(), 0) / self.total_weight)

    @cached_property
    def is_varying(self) -> BoolArray:
        """False for the columns that are constant up to the rounding error of their mean."""
        return self.std > 4 * _EPSILON * np.abs(self.mean)

    @property
    def cancellation_ratio(self) -> float:
        """The largest |mean| / std among the varying columns."""
        ratios = np.abs(self.mean[self.is_varying]) / self.std[self.is_varying]
        return float(ratios.max(initial=0))

    def take_leading_columns(self, feature_count: int) -> Moments:
        """Return the moments of the first `feature_count` features and the target."""
        if feature_count == len(self.mean) - 1:
            return self
        columns = np.append(np.arange(feature_count), -1)
        scatter = self.scatter[columns][:, columns]
        return Moments(self.row_count, self.total_weight, self.mean[columns], scatter)

    def uncenter_scatter(self) -> Moments:
        """Return the moments about zero, for a fit without an intercept."""
        scatter = self.scatter + self.total_weight * np.outer(self.mean, self.mean)
        return Moments(self.row_count, self.total_weight, np.zeros_like(self.mean), scatter)

    def compute_squared_errors(
        self, coefficients: FloatArray, intercepts: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Score linear models on these rows, as residual variance plus squared bias. O(p^2) each.

        Parameters
        ----------
        coefficients : ndarray of shape (n_features, n_models)
        intercepts : ndarray of shape (n_models,)

        Returns
        -------
        mean_squared_errors, rounding_errors : ndarray of shape (n_models,)
            The second estimates the rounding error of the first.
        """
        residual_map = np.vstack([coefficients, np.full(len(intercepts), -1.0)])
        bias = self.mean @ residual_map + intercepts
        residual_scatter = np.einsum("jm,jm->m", residual_map, self.scatter @ residual_map)
        mean_squared_errors = residual_scatter / self.total_weight + bias**2
        return mean_squared_errors, _EPSILON * (self.std**2 @ residual_map**2)


def take_matrix_rows(X: FloatArray, row_indices: IntArray) -> FloatArray:
    """Return `X[row_indices]` in the memory order of `X`, as a view if the rows are consecutive."""
    first, last = row_indices[0], row_indices[-1]
    if last - first == len(row_indices) - 1 and (np.diff(row_indices) == 1).all():
        return X[first : last + 1]
    return X.T.take(row_indices, axis=1).T if X.flags.f_contiguous else X[row_indices]
