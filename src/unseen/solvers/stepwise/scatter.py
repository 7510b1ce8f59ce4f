"""The scatter matrices of each fold, on its training rows and on its validation rows.

Both are centered on the training means, so no fit needs an intercept. The targets are the last
columns.
"""

from collections.abc import Sequence

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.solvers.blocks import RowBlocks, split_into_chunks, sum_arrays

type FoldIndices = Sequence[tuple[IntArray, IntArray]]
"""The training and the validation row indices of each fold."""

# Matrices with up to this many elements in all are stored even if they are larger than the data.
_ALWAYS_STORED_ELEMENTS = 500_000
_ORIGIN_SAMPLE_ROWS = 32


class StoredScatter:
    """Precomputed scatter matrices, of shape (n_folds, n_columns, n_columns)."""

    def __init__(self, matrices: FloatArray):
        self.matrices = matrices
        self.diagonal = np.einsum("fii->fi", matrices)

    def get_rows(self, columns: IntArray) -> FloatArray:
        """Return the matrix rows of `columns`, of shape (n_folds, len(columns), n_columns)."""
        return self.matrices[:, columns]

    def get_blocks(self, groups: IntArray) -> FloatArray:
        """Return each group's submatrix, of shape (n_folds, n_groups, group_size, group_size)."""
        return self.matrices[:, groups[:, :, None], groups[:, None, :]]


class LazyScatter:
    """The interface of `StoredScatter`, computed on demand, for matrices larger than the data.

    A matrix row costs O(n p) per fold, and is cached.

    Parameters
    ----------
    values : ndarray of shape (n_columns, n_rows)
    weights : ndarray of shape (n_folds, n_rows)
    centers : ndarray of shape (n_folds, n_columns)
    """

    def __init__(self, values: FloatArray, weights: FloatArray, centers: FloatArray):
        self._values = values
        self._weights = weights
        self._centers = centers
        self._sums = weights @ values.T
        self._row_cache: dict[int, FloatArray] = {}
        self.diagonal = self._compute_blocks(np.arange(len(values))[:, None])[:, :, 0, 0]

    def get_rows(self, columns: IntArray) -> FloatArray:
        rows = np.empty((len(self._weights), len(columns), len(self._values)))
        for index, column in enumerate(columns.tolist()):
            if column not in self._row_cache:
                weighted = (self._values[column] - self._centers[:, [column]]) * self._weights
                centering = weighted.sum(axis=1)[:, None] * self._centers
                self._row_cache[column] = weighted @ self._values.T - centering
            rows[:, index] = self._row_cache[column]
        return rows

    def get_blocks(self, groups: IntArray) -> FloatArray:
        if groups.shape[1] == 1:
            return self.diagonal[:, groups, None]
        return self._compute_blocks(groups)

    def _compute_blocks(self, groups: IntArray) -> FloatArray:
        uncentered = []
        for chunk in split_into_chunks(groups, groups.shape[1] ** 2 * self._values.shape[1]):
            values = self._values[chunk]
            products = values[:, :, None] * values[:, None]
            uncentered.append(np.tensordot(self._weights, products, (1, 3)))
        centers = self._centers[:, groups]
        total_weights = self._weights.sum(axis=1)[:, None, None]
        adjusted_sums = self._sums[:, groups] - total_weights * centers / 2
        centering = centers[..., None] * adjusted_sums[..., None, :]
        return np.concatenate(uncentered, axis=1) - centering - centering.swapaxes(2, 3)


class FoldScatters:
    """The training and validation scatter of every fold. Storing them costs O(n p^2) in all.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
    targets : ndarray of shape (n_rows, n_targets)
    folds : sequence of (train, validation)
        No set may contain a row twice.
    sample_weight : ndarray of shape (n_rows,), optional
    is_centered : bool, default=True
        False takes the products about zero, for fits without an intercept.

    Attributes
    ----------
    training, validation : StoredScatter or LazyScatter
    target_columns : ndarray of shape (n_targets,)
    origin : ndarray of shape (n_columns,)
        Subtracted from every row, to avoid cancellation.
    means : ndarray of shape (n_folds, n_columns)
        The training means, relative to `origin`.
    total_weights : ndarray of shape (n_folds,)
        The weight of the training rows.
    """

    training: StoredScatter | LazyScatter
    validation: StoredScatter | LazyScatter

    def __init__(
        self,
        X: FloatArray,
        targets: FloatArray,
        folds: FoldIndices,
        sample_weight: FloatArray | None = None,
        is_centered: bool = True,
    ):
        self._X = X
        self._targets = targets
        self._sample_weight = sample_weight
        self._is_centered = is_centered
        column_count = X.shape[1] + targets.shape[1]
        self.target_columns = np.arange(X.shape[1], column_count)
        self.origin = np.zeros(column_count)
        if is_centered:
            # An outlier can move a mean far enough to cancel the digits of the other rows.
            sample = slice(None, None, len(X) // _ORIGIN_SAMPLE_ROWS + 1)
            self.origin = np.median(np.hstack([X[sample], targets[sample]]), axis=0).astype(float)
        self.means = np.zeros((len(folds), column_count))
        self.total_weights = np.empty(len(folds))
        if len(folds) * column_count**2 > max(X.size, _ALWAYS_STORED_ELEMENTS):
            self._build_lazy_scatters(folds)
        else:
            self._build_stored_scatters(folds)

    def center_rows(self, fold_index: int, row_indices: IntArray) -> FloatArray:
        """Return the features and targets of `row_indices`, minus a fold's training means."""
        return self._build_augmented_rows(row_indices)[:, :-1] - self.means[fold_index]

    def _build_augmented_rows(self, row_indices: IntArray) -> FloatArray:
        """Return the features and targets relative to `origin`, and a last column of ones."""
        feature_count = self._X.shape[1]
        values = np.empty((len(row_indices), len(self.origin) + 1))
        features = values[:, :feature_count]
        np.subtract(self._X[row_indices], self.origin[:feature_count], out=features)
        values[:, feature_count:-1] = self._targets[row_indices] - self.origin[feature_count:]
        values[:, -1] = 1
        return values

    def _compute_gram(self, row_indices: IntArray) -> FloatArray:
        size = len(self.origin) + 1
        gram = np.zeros((size, size))
        min_rows = min(4 * size, len(self._X) // 16 + 1)
        for chunk in split_into_chunks(row_indices, size, min_rows):
            values = self._build_augmented_rows(chunk)
            if self._sample_weight is not None:
                values *= np.sqrt(self._sample_weight[chunk])[:, None]
            gram += values.T @ values
        return gram

    def _build_stored_scatters(self, folds: FoldIndices) -> None:
        training_sets, validation_sets = zip(*folds, strict=True)
        row_sets = [*training_sets, *validation_sets]
        matrices = np.empty((len(row_sets), len(self.origin), len(self.origin)))
        blocks = RowBlocks.from_row_sets(row_sets, len(self._X))
        for index, gram in enumerate(blocks.iter_set_statistics(self._compute_gram, sum_arrays)):
            sums = gram[-1, :-1]
            total_weight = gram[-1, -1]
            if index < len(folds):
                self.total_weights[index] = total_weight
                if self._is_centered:
                    self.means[index] = sums / total_weight
            # Centering on m is the symmetric rank-2 update m u' + u m', u = sums - weight * m / 2.
            mean = self.means[index % len(folds)]
            update = np.array([mean, sums - total_weight * mean / 2])
            correction: FloatArray = update.T @ update[::-1]
            np.subtract(gram[:-1, :-1], correction, out=matrices[index])
        self.training = StoredScatter(matrices[: len(folds)])
        self.validation = StoredScatter(matrices[len(folds) :])

    def _build_lazy_scatters(self, folds: FoldIndices) -> None:
        row_count = len(self._X)
        values = self._build_augmented_rows(np.arange(row_count))[:, :-1].T
        training_weights, validation_weights = build_fold_weights(
            folds, row_count, self._sample_weight
        )
        self.total_weights = training_weights.sum(axis=1)
        if self._is_centered:
            self.means = (training_weights @ values.T) / self.total_weights[:, None]
        self.training = LazyScatter(values, training_weights, self.means)
        self.validation = LazyScatter(values, validation_weights, self.means)


def build_fold_weights(
    folds: FoldIndices, row_count: int, sample_weight: FloatArray | None
) -> FloatArray:
    """Return each row's weight in training and in validation, of shape (2, n_folds, n_rows)."""
    weights = np.zeros((2, len(folds), row_count))
    for fold_index, (train, validation) in enumerate(folds):
        weights[0, fold_index, train] = 1
        weights[1, fold_index, validation] = 1
    return weights if sample_weight is None else weights * sample_weight
