"""The column statistics that preprocessing is fitted from: means, missing values and categories.

Rows are given as an encoded matrix. A numeric column has NaN for a missing value. A categorical
column has codes from 0, and -1 for an unknown category.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray

MAX_CATEGORIES = 50
"""The maximum number of indicators for one categorical feature."""
_UNLIMITED_POWER = 1_000
# Most columns have an interior value in their first rows, which avoids scanning the rest.
_INTERIOR_PROBE_ROWS = 32


@dataclass(frozen=True)
class ColumnStatistics:
    """Per-column statistics of a set of rows. They merge exactly.

    Attributes
    ----------
    row_count : int
    observed_counts, observed_weights : ndarray of shape (n_numeric,)
        The number and the total weight of the rows where the value is not missing.
    weighted_sums, minimum, maximum : ndarray of shape (n_numeric,)
    has_interior_value : ndarray of shape (n_numeric,)
        Whether some value lies strictly between the minimum and the maximum.
    category_frequencies : tuple of ndarray
        For each categorical feature, the number of rows with each code.
    """

    row_count: int
    observed_counts: IntArray
    observed_weights: FloatArray
    weighted_sums: FloatArray
    minimum: FloatArray
    maximum: FloatArray
    has_interior_value: BoolArray
    category_frequencies: tuple[IntArray, ...]

    @classmethod
    def from_arrays(
        cls, X: FloatArray, sample_weight: FloatArray | None, cardinalities: IntArray
    ) -> Self:
        """Summarize the encoded matrix `X`, of shape (n_rows, n_features). O(n p)."""
        numeric = take_numeric_columns(X, cardinalities)
        if sample_weight is None:
            sample_weight = np.ones(len(X))
        weighted_sums = sample_weight @ numeric
        observed_counts = np.full(len(weighted_sums), len(X))
        observed_weights = np.full(len(weighted_sums), sample_weight.sum())
        incomplete = np.flatnonzero(np.isnan(weighted_sums))
        if incomplete.size:
            is_observed = ~np.isnan(numeric[:, incomplete])
            observed_counts[incomplete] = is_observed.sum(axis=0)
            observed_weights[incomplete] = sample_weight @ is_observed
            zero_filled = np.where(is_observed, numeric[:, incomplete], 0)
            weighted_sums[incomplete] = sample_weight @ zero_filled
        minimum = np.fmin.reduce(numeric, axis=0, initial=np.inf)
        maximum = np.fmax.reduce(numeric, axis=0, initial=-np.inf)
        has_interior_value = _has_value_between(numeric[:_INTERIOR_PROBE_ROWS], minimum, maximum)
        is_undecided = ~has_interior_value
        has_interior_value[is_undecided] = _has_value_between(
            numeric[:, is_undecided], minimum[is_undecided], maximum[is_undecided]
        )
        # The offset of 1 puts unknown categories in a bin that is then dropped.
        category_frequencies = tuple(
            np.bincount(X[:, column].astype(np.intp) + 1, minlength=cardinalities[column] + 1)[1:]
            for column in np.flatnonzero(cardinalities)
        )
        return cls(
            row_count=len(X),
            observed_counts=observed_counts,
            observed_weights=observed_weights,
            weighted_sums=weighted_sums,
            minimum=minimum,
            maximum=maximum,
            has_interior_value=has_interior_value,
            category_frequencies=category_frequencies,
        )

    @classmethod
    def merge(cls, parts: Sequence[ColumnStatistics]) -> Self:
        """Combine the statistics of disjoint sets of rows."""
        extremes = np.array([values for part in parts for values in (part.minimum, part.maximum)])
        minimum = extremes[::2].min(axis=0)
        maximum = extremes[1::2].max(axis=0)
        has_interior_value = np.any([part.has_interior_value for part in parts], axis=0)
        frequencies_by_feature = zip(*(part.category_frequencies for part in parts), strict=True)
        return cls(
            row_count=sum(part.row_count for part in parts),
            observed_counts=np.add.reduce([part.observed_counts for part in parts]),
            observed_weights=np.add.reduce([part.observed_weights for part in parts]),
            weighted_sums=np.add.reduce([part.weighted_sums for part in parts]),
            minimum=minimum,
            maximum=maximum,
            has_interior_value=has_interior_value | _has_value_between(extremes, minimum, maximum),
            category_frequencies=tuple(map(np.add.reduce, frequencies_by_feature)),
        )

    @property
    def center(self) -> FloatArray:
        """The mean of each numeric column, which also imputes its missing values."""
        return self.weighted_sums / np.where(self.observed_weights > 0, self.observed_weights, 1)

    @property
    def has_missing(self) -> BoolArray:
        """Whether each numeric column has both missing and observed values."""
        return (self.observed_counts > 0) & (self.observed_counts < self.row_count)

    @property
    def max_powers(self) -> IntArray:
        """The highest useful power: 0 for a constant column, and 1 for a two-valued one."""
        return np.where(self.has_interior_value, _UNLIMITED_POWER, self.minimum < self.maximum)

    @property
    def category_masks(self) -> tuple[BoolArray, ...]:
        """The categories that get an indicator: the most frequent, with ties broken by code."""
        masks = []
        for frequencies in self.category_frequencies:
            mask = (frequencies > 0) & (frequencies < self.row_count)
            mask[np.argsort(-frequencies, kind="stable")[MAX_CATEGORIES:]] = False
            masks.append(mask)
        return tuple(masks)


def merge_category_masks(fold_statistics: Sequence[ColumnStatistics]) -> tuple[BoolArray, ...]:
    """Return, for each categorical feature, the categories that have an indicator in any fold."""
    fold_masks = (statistics.category_masks for statistics in fold_statistics)
    return tuple(np.logical_or.reduce(masks) for masks in zip(*fold_masks, strict=True))


def take_numeric_columns(X: FloatArray, cardinalities: IntArray) -> FloatArray:
    """Return the numeric columns of `X`, without a copy if there are no others."""
    return X[:, cardinalities == 0] if cardinalities.any() else X


def compute_cardinalities(X: FloatArray, categorical: Sequence[int]) -> IntArray:
    """Return the number of codes of each column in `categorical`, and 0 for the other columns."""
    columns = list(categorical)
    cardinalities = np.zeros(X.shape[1], dtype=np.intp)
    cardinalities[columns] = X[:, columns].max(axis=0, initial=0) + 1
    return cardinalities


def _has_value_between(values: FloatArray, lower: FloatArray, upper: FloatArray) -> BoolArray:
    return np.asarray(((values > lower) & (values < upper)).any(axis=0))
