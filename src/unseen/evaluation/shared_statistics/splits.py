"""Splits from any source, and the out-of-fold predictions of a `SharedLinearSolver` on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.evaluation.shared_statistics.linear_models import SharedLinearSolver, Splits


@dataclass(frozen=True)
class LeaveOneOutSplits(Sequence[tuple[IntArray, IntArray]]):
    """One split for each of `test_rows`, built on demand: a list would take O(n_rows^2) memory."""

    row_count: int
    test_rows: Sequence[int]

    def __len__(self) -> int:
        return len(self.test_rows)

    def __getitem__(self, index: Any) -> Any:
        test_row = self.test_rows[index]
        return np.delete(np.arange(self.row_count), test_row), np.array([test_row])

    def __iter__(self) -> Iterator[tuple[IntArray, IntArray]]:
        return map(self.__getitem__, range(len(self)))


def has_valid_indices(splits: Splits, row_count: int) -> bool:
    """Whether each subset of each split is a non-empty array of distinct row indices."""
    if isinstance(splits, LeaveOneOutSplits):
        return True
    distinct_subsets = {id(subset): subset for split in splits for subset in split}
    return all(_is_index_set(subset, row_count) for subset in distinct_subsets.values())


def predict_out_of_fold(solver: SharedLinearSolver, splits: Splits) -> FloatArray:
    """Return shape (n_candidates, n_test_rows) in split order, with NaN where a refit is needed."""
    if not isinstance(splits, LeaveOneOutSplits):
        fits = zip(solver.fit_splits(splits), splits, strict=True)
        return np.hstack([fit.predict(test_indices) for fit, (_, test_indices) in fits])
    predictions = solver.predict_leave_one_out()
    unsolved_rows = np.flatnonzero(np.isnan(predictions).any(axis=0)).tolist()
    unsolved_splits = LeaveOneOutSplits(splits.row_count, unsolved_rows)
    for row, fit in zip(unsolved_rows, solver.fit_splits(unsolved_splits), strict=True):
        is_unsolved = np.isnan(predictions[:, row])
        predictions[is_unsolved, row] = fit.predict(np.array([row]))[is_unsolved, 0]
    return predictions


def _is_index_set(indices: Any, row_count: int) -> bool:
    is_vector = isinstance(indices, np.ndarray) and indices.dtype.kind == "i" and indices.ndim == 1
    if not is_vector or not indices.size:
        return False
    is_increasing = (indices[1:] > indices[:-1]).all()
    if is_increasing:
        return bool(indices[0] >= 0 and indices[-1] < row_count)
    is_in_range = indices.min() >= 0 and indices.max() < row_count
    return bool(is_in_range and np.bincount(indices).max() == 1)
