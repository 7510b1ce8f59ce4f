"""One-way analysis of variance over the levels of a grouping."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import fdtrc

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting.ordering import compute_dense_ranks
from unseen.diagnostics.leakage.dataset import standardize_columns

_MIN_LEVELS = 3


@dataclass(frozen=True)
class AnovaResult:
    """Both arrays have one entry per tested column."""

    intraclass_correlation: FloatArray
    """The fraction of the variance that lies between levels."""
    p_values: FloatArray


class RepeatedLevels:
    """The levels of a grouping that have at least two rows.

    Parameters
    ----------
    codes : ndarray of shape (n_rows,)
        The level of each row.
    coordinates : ndarray of shape (n_rows, n_columns), optional
        The numeric values that define the levels. If given, an effect counts only as far as it
        also separates adjacent levels. A group effect does; a smooth function of a binned number
        does not.

    Attributes
    ----------
    row_indices : ndarray
        The rows of these levels, sorted by level.
    sizes, starts : ndarray of shape (n_levels,)
        The length and offset of each level in `row_indices`.
    """

    def __init__(self, codes: IntArray, coordinates: FloatArray | None = None):
        sizes = np.bincount(codes)
        order = np.argsort(codes.astype(np.min_scalar_type(len(sizes))), kind="stable")
        self.row_indices = order[sizes[codes[order]] > 1]
        self.sizes = sizes[sizes > 1]
        self.starts = np.cumsum(self.sizes) - self.sizes
        self._coordinates = coordinates

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def first_rows(self) -> IntArray:
        """One row of each level."""
        return self.row_indices[self.starts]

    def pair_rows_within_levels(self) -> tuple[IntArray, IntArray]:
        """Return the row indices of all pairs of consecutive rows of one level."""
        offsets = np.delete(np.arange(len(self.row_indices)), self.starts)
        return self.row_indices[offsets - 1], self.row_indices[offsets]

    def pair_rows_across_levels(self) -> tuple[IntArray, IntArray]:
        """Return each row's index, and the index of a row in the next level."""
        next_levels = np.roll(np.arange(len(self)), -1).repeat(self.sizes)
        offsets = np.arange(len(self.row_indices)) % self.sizes[next_levels]
        return self.row_indices, self.row_indices[self.starts[next_levels] + offsets]

    def compute_anova(self, values: FloatArray) -> AnovaResult:
        """Test each column of the standardized `values`, of shape (n_rows, n_columns)."""
        level_count = len(self)
        if level_count < _MIN_LEVELS:
            return AnovaResult(np.zeros(values.shape[1]), np.ones(values.shape[1]))
        centered = values[self.row_indices]
        centered -= centered.mean(axis=0)
        level_means = np.add.reduceat(centered, self.starts) / self.sizes[:, None]
        between_sum_of_squares = self.sizes @ level_means**2
        within_sum_of_squares = np.maximum((centered**2).sum(axis=0) - between_sum_of_squares, 0)
        within_dof = len(self.row_indices) - level_count
        between_dof = float(level_count - 1)
        within_mean_square = within_sum_of_squares / within_dof + 1e-12
        between_mean_square = between_sum_of_squares / between_dof
        if self._coordinates is not None:
            between_mean_square = self._discount_smooth_effect(
                self._coordinates, level_means, between_mean_square, within_mean_square
            )
            between_dof = between_dof * 2 / 3
        excess_mean_square = np.maximum(between_mean_square - within_mean_square, 0)
        level_variance = excess_mean_square / self._effective_size
        return AnovaResult(
            intraclass_correlation=level_variance / (level_variance + within_mean_square),
            p_values=fdtrc(between_dof, within_dof, between_mean_square / within_mean_square),
        )

    @property
    def _effective_size(self) -> float:
        """The level size by which an unbalanced design scales the between-level variance."""
        row_count = self.sizes.sum()
        return float((row_count - self.sizes @ self.sizes / row_count) / (len(self) - 1))

    def _discount_smooth_effect(
        self,
        coordinates: FloatArray,
        level_means: FloatArray,
        between_mean_square: FloatArray,
        within_mean_square: FloatArray,
    ) -> FloatArray:
        """Cap `between_mean_square` by the differences of adjacent levels; 0 if it is smooth."""
        first, second = self._pair_adjacent_levels(coordinates)
        weights = 1 / (1 / self.sizes[first] + 1 / self.sizes[second])
        squared_differences = (level_means[first] - level_means[second]) ** 2
        adjacent_mean_square = weights @ squared_differences / len(first)
        # Independent levels differ as much from their neighbors as from any other level.
        excess = between_mean_square - within_mean_square
        expected_excess = excess * 2 * weights.mean() / self._effective_size
        min_ratio = np.clip(1 - 2.5 / len(self) ** 0.5, 0.45, 0.75)
        is_rough = adjacent_mean_square - within_mean_square >= min_ratio * expected_excess
        return np.where(is_rough, np.minimum(adjacent_mean_square, between_mean_square), 0)

    def _pair_adjacent_levels(self, coordinates: FloatArray) -> tuple[IntArray, IntArray]:
        points = standardize_columns(coordinates[self.first_rows])
        if points.shape[1] == 1:
            order = np.argsort(points[:, 0])
            return order[:-1], order[1:]
        _, neighbors = KDTree(points).query(points, k=2)
        return np.arange(len(points)), neighbors[:, 1]


def compute_joint_codes(values: FloatArray) -> IntArray:
    """Return dense codes of the distinct rows of `values`, of shape (n_rows, n_columns)."""
    codes = compute_dense_ranks(values[:, 0])
    for column in values.T[1:]:
        column_codes = compute_dense_ranks(column)
        codes = compute_dense_ranks(codes * (column_codes.max() + 1) + column_codes)
    return codes


def center_within_levels(codes: IntArray, values: FloatArray) -> FloatArray:
    """Subtract from each row of `values`, of shape (n_rows, n_columns), the mean of its level."""
    sizes = np.maximum(np.bincount(codes), 1)
    level_means = np.array([np.bincount(codes, column) / sizes for column in values.T]).T
    return values - level_means[codes]
